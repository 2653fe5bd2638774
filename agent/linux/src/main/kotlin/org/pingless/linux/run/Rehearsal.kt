package org.pingless.linux.run

import okio.ByteString.Companion.decodeHex
import org.pingless.measure.Device
import org.pingless.measure.Measurement
import org.pingless.measure.MeasurementSink
import org.pingless.measure.Recorder
import org.pingless.relay.FlowPath
import org.pingless.relay.Handshake
import org.pingless.relay.PathResult
import java.net.InetAddress
import java.net.InetSocketAddress

/** A question for the address of "a.", and an answer to it. */
private const val QUERY = "000101000001000000000000 0161000001 0001"
private const val ANSWER = "000181800001000100000000 0161000001 0001 c00c00010001000000000004c0000201"

/**
 * Takes a made-up look-up and connection through a recorder whose records are thrown away; nothing is sent.
 * A JVM spends tens of milliseconds the first time it runs this code, and the command's first sockets would be
 * gone before their owner was looked for.
 */
internal fun rehearse(device: Device) {
    val nowhere = object : MeasurementSink {
        override fun add(measurement: Measurement) = Unit

        override fun dropped(count: Int) = Unit
    }
    val endpoint = InetSocketAddress(InetAddress.getByName("192.0.2.1"), 1)
    val path = FlowPath(endpoint, endpoint, endpoint)
    Recorder(device, nowhere).use { recorder ->
        recorder.datagramSent(path, QUERY.replace(" ", "").decodeHex().toByteArray(), System.nanoTime())
        recorder.datagramReceived(path, ANSWER.replace(" ", "").decodeHex().toByteArray(), System.nanoTime())
        recorder.connecting(path, System.nanoTime())?.settled(Handshake(PathResult.CONNECTED, false, 1, 1, 1, false))
    }
}
