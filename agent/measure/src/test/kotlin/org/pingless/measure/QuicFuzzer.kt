package org.pingless.measure

import org.pingless.schema.Kind
import kotlin.test.assertTrue

/** Any bytes as datagrams, and as the frames of authentic Initials, which a fuzzer could not forge by itself. */
internal object QuicFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        val scene = Scene()
        val assembler = RecordAssembler(scene, scene)
        val deviceState = DeviceState(Conditions(scene), 0, false)
        val path = scene.socket(MAIL, SERVER, 443)
        val events = turns(input).take(16).flatMapIndexed { index, (fromApp, bytes) ->
            val frames = bytes.copyOf(bytes.size.coerceIn(4, 4000))
            listOf(bytes, if (fromApp) clientInitial(frames, index) else serverInitial(frames)).map {
                if (fromApp) Event.Sent(path, it, scene.at(10)) else Event.Received(path, it, scene.at(10))
            }
        }
        assembler.process(
            EventQueue.Batch(
                events.onEach {
                    it.deviceState = deviceState
                },
                false,
                0,
                isLast = true,
            ),
            deviceState,
        )
        val records = scene.finish()
        assertTrue(records.size <= 1 && records.all { it.kind == Kind.KIND_QUIC }, "$records")
    }
}
