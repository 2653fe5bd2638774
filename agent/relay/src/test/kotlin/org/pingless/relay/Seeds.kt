package org.pingless.relay

import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.random.Random

/** Checks [property] for each seed, and names the one that fails. */
internal fun forSeeds(count: Int, property: (Random) -> Unit) = repeat(count) { seed ->
    try {
        property(Random(seed))
    } catch (failure: Throwable) {
        throw AssertionError("seed $seed: $failure", failure)
    }
}

internal fun Random.chance(probability: Double) = nextDouble() < probability

internal fun <T> Random.oneOf(vararg choices: T) = choices.random(this)

/** A sequence number, often shortly before the unsigned or the signed wrap. */
internal fun Random.nextSequence(within: Int) = oneOf(0, Int.MIN_VALUE, nextInt()) - nextInt(within)

internal fun relayMemory(size: Int): ByteBuffer = ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN)

/** A fuzzer's bytes as a row of numbers, with zeros after the end. */
internal class Choices(private val bytes: ByteArray) {
    private var at = 0

    val remain get() = at < bytes.size

    fun byte() = bytes.getOrElse(at++) { 0 }.toInt() and 0xff

    fun short() = (byte() shl 8) or byte()

    fun int() = (short() shl 16) or short()

    fun <T> oneOf(vararg choices: T) = choices[byte() % choices.size]
}
