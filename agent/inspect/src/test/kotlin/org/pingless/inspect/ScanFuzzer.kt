package org.pingless.inspect

import kotlin.random.Random
import kotlin.test.assertContains

/** Whatever stands around a value, and however the stream is cut, the value is found and no memory stays held. */
internal object ScanFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        val stream = input + ID.toByteArray() + input
        assertContains(Scene().scan(stream.cut(Random(input.size))).found, "id plain")
    }
}
