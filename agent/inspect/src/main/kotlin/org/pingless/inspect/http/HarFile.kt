package org.pingless.inspect.http

import com.squareup.moshi.JsonWriter
import okio.Buffer
import java.io.File
import java.io.IOException
import java.io.RandomAccessFile

/**
 * An HTTP Archive 1.2. It is the only place where content is ever stored. Each entry is written with the file's
 * ending behind it, so the file is whole at any time. [onFailure] is told once, if no more can be added.
 */
class HarFile(
    path: File,
    version: String,
    private val maxBytes: Long = Long.MAX_VALUE,
    private val onFailure: (IOException) -> Unit,
) : AutoCloseable {
    private val file = RandomAccessFile(path, "rw")
    private var end = 0L
    private var isEmpty = true
    private var hasFailed = false

    init {
        file.setLength(0)
        append(
            """{"log":{"version":"1.2","creator":{"name":"Pingless","version":"$version"},"entries":[""".toByteArray(),
        )
    }

    @Synchronized
    internal fun add(exchange: Exchange) {
        if (hasFailed) return
        val entry = Buffer().writeUtf8(if (isEmpty) "\n" else ",\n")
        JsonWriter.of(entry).use { it.writeEntry(exchange) }
        try {
            if (end + entry.size > maxBytes) throw IOException("it has reached ${maxBytes shr 20} MiB")
            append(entry.readByteArray())
            isEmpty = false
        } catch (failure: IOException) {
            hasFailed = true
            // On a full disk, half an entry may have taken the ending's place.
            runCatching {
                file.setLength(end)
                append(ByteArray(0))
            }
            onFailure(failure)
        }
    }

    @Synchronized
    override fun close() = file.close()

    private fun append(bytes: ByteArray) {
        file.seek(end)
        file.write(bytes + "\n]}}\n".toByteArray())
        end += bytes.size
    }

    internal companion object {
        const val MAX_BODY_BYTES = 4 shl 20
    }
}
