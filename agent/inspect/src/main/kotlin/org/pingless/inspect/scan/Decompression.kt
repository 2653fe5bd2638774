package org.pingless.inspect.scan

import io.netty.buffer.ByteBuf
import io.netty.buffer.ByteBufInputStream
import io.netty.buffer.ByteBufUtil
import io.netty.handler.codec.compression.JdkZlibDecoder
import io.netty.handler.codec.compression.ZlibWrapper
import org.brotli.dec.BrotliInputStream
import java.io.IOException

/** How many layers of compression are opened, one within another. */
internal const val MAX_NESTING = 2

/** The most that is collected of something which can only be decoded whole. */
internal const val MAX_COLLECTED_BYTES = 1 shl 20

/** What one message may still decompress to. [onGap] hears whenever a part of the message goes unread. */
internal class Allowance(val onGap: (Gap) -> Unit) {
    enum class Gap { LIMIT, UNREADABLE }

    private var left = MAX_BYTES

    val isSpent get() = left < 0

    fun spend(bytes: Int): Boolean {
        left -= bytes
        if (isSpent) onGap(Gap.LIMIT)
        return !isSpent
    }

    companion object {
        const val MAX_BYTES = 64L shl 20
    }
}

/** Undoes the HTTP content [codings], the outermost first. Null if that cannot be done, which [allowance] is told. */
internal fun decompressing(codings: List<String>, allowance: Allowance, next: Sink): Sink? {
    val gap = when {
        codings.size > MAX_NESTING -> Allowance.Gap.LIMIT
        codings.any { it !in setOf("gzip", "deflate", "br") } -> Allowance.Gap.UNREADABLE
        else -> null
    }
    if (gap != null) return null.also { allowance.onGap(gap) }
    return codings.foldRight(next) { coding, inner ->
        when (coding) {
            "gzip" -> Inflating(JdkZlibDecoder(true, 0), { allowance }, inner)
            "deflate" -> Inflating(JdkZlibDecoder(ZlibWrapper.ZLIB_OR_NONE, 0), { allowance }, inner)
            else -> unbrotli(allowance, inner)
        }
    }
}

/** Inflates a stream as it comes. If that [isGuess], a failure only means that the bytes were something else. */
internal class Inflating(
    private val zlib: JdkZlibDecoder,
    private val allowance: () -> Allowance,
    private val next: Sink,
    private val isGuess: Boolean = false,
) : Sink {
    private val decoder: Decoder = Decoder(zlib) { pass(it as ByteBuf) }

    val hasFailed get() = decoder.hasFailed
    val isOver get() = hasFailed || zlib.isClosed

    override fun write(bytes: ByteArray) {
        // Deflate makes up to a thousand bytes of one, so a bomb is stopped between slices.
        for (from in bytes.indices step SLICE_BYTES) {
            if (!isOver) decoder.write(bytes, from, minOf(SLICE_BYTES, bytes.size - from))
        }
        if (hasFailed && !isGuess && !allowance().isSpent) allowance().onGap(Allowance.Gap.UNREADABLE)
    }

    private fun pass(inflated: ByteBuf) {
        if (allowance().spend(inflated.readableBytes())) {
            next.write(ByteBufUtil.getBytes(inflated))
        } else {
            decoder.hasFailed =
                true
        }
    }

    override fun close() = next.use { decoder.close() }

    private companion object {
        const val SLICE_BYTES = 2048
    }
}

/** Collects the start of a stream, and gives it to [onClose], which is also told whether that is all of it. */
internal class Collecting(private val onClose: (ByteBuf, isWhole: Boolean) -> Unit) : Sink {
    private val collected = Buffers.allocator.heapBuffer(0, MAX_COLLECTED_BYTES)

    var isFull = false
        private set

    override fun write(bytes: ByteArray) {
        val room = if (isFull || Buffers.areShort) 0 else collected.maxWritableBytes()
        if (bytes.size > room) isFull = true
        collected.writeBytes(bytes, 0, minOf(room, bytes.size))
    }

    override fun close() {
        try {
            onClose(collected, !isFull)
        } finally {
            collected.release()
        }
    }
}

/** Brotli's decoder pulls its input, so it runs once the body is there. */
private fun unbrotli(allowance: Allowance, next: Sink) = Collecting { compressed, isWhole ->
    next.use {
        if (!isWhole) allowance.onGap(Allowance.Gap.LIMIT)
        try {
            if (!compressed.isReadable) return@use
            val input = BrotliInputStream(ByteBufInputStream(compressed))
            val piece = ByteArray(16384)
            generateSequence { input.read(piece) }.takeWhile { it > 0 && allowance.spend(it) }
                .forEach { next.write(piece.copyOf(it)) }
        } catch (_: IOException) {
            if (isWhole) allowance.onGap(Allowance.Gap.UNREADABLE)
        }
    }
}
