package org.pingless.store.stats

import java.io.ByteArrayOutputStream
import java.nio.ByteBuffer
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals

class HistogramTest {
    private val random = Random(1)

    private fun numbers() = List(random.nextInt(300)) { random.nextInt(1 shl random.nextInt(31)) }

    private fun Histogram.bytes() = ByteArrayOutputStream().also(::writeTo).toByteArray()

    @Test fun `histograms that were stored give the sorted values, merged or apart`() = repeat(100) {
        val lists = List(3) { numbers() }
        val apart = lists.map { Histogram.readFrom(ByteBuffer.wrap(Histogram.of(it).bytes())) }
        val merged = listOf(apart.reduce { sum, next -> sum.merge(next, 1) })
        val sorted = lists.flatten().sorted()
        assertEquals(sorted, sorted.indices.map(apart::valueAt))
        assertEquals(sorted, sorted.indices.map(merged::valueAt))
    }

    @Test fun `taking values away leaves no trace of them`() = repeat(100) {
        val (kept, gone) = numbers() to numbers()
        assertContentEquals(Histogram.of(kept).bytes(), Histogram.of(kept + gone).merge(Histogram.of(gone), -1).bytes())
    }
}
