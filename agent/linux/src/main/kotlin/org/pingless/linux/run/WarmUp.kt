package org.pingless.linux.run

import okio.ByteString.Companion.decodeHex
import org.pingless.measure.Device
import org.pingless.measure.Measurement
import org.pingless.measure.MeasurementSink
import org.pingless.measure.Recorder
import org.pingless.relay.api.FlowPath
import org.pingless.relay.api.Handshake
import org.pingless.relay.api.PathResult
import java.net.InetAddress
import java.net.InetSocketAddress

/** A question for the address of "a.", and an answer to it. */
private const val QUERY = "000101000001000000000000 0161000001 0001"
private const val ANSWER = "000181800001000100000000 0161000001 0001 c00c00010001000000000004c0000201"

/** The header of a QUIC Initial, which is enough to have its keys derived, and the start of a TLS hello. */
private const val INITIAL = "c0 00000001 08 0000000000000000 00 00 20"
private const val HELLO = "16 0301 0006 01 000002 0303"

/**
 * Takes a made-up look-up and connections through a recorder whose records are thrown away; nothing is sent.
 * A JVM spends tens of milliseconds the first time it runs this code, and the command's first sockets would be
 * gone before their owner was looked for.
 */
internal fun warmUp(device: Device) {
    val nowhere = object : MeasurementSink {
        override fun add(measurement: Measurement) = Unit

        override fun dropped(count: Int) = Unit
    }
    val (dns, web) = listOf(53, 443).map { port ->
        InetSocketAddress(InetAddress.getByName("192.0.2.1"), port).let { FlowPath(it, it, it) }
    }
    Recorder(device, nowhere).use { recorder ->
        recorder.datagramSent(dns, bytes(QUERY), System.nanoTime())
        recorder.datagramReceived(dns, bytes(ANSWER), System.nanoTime())
        recorder.datagramSent(web, bytes(INITIAL).copyOf(1200), System.nanoTime())
        recorder.connecting(web, System.nanoTime())?.apply {
            settled(Handshake(PathResult.CONNECTED, false, 1, 1, 1, false))
            streamed(fromApp = true, bytes(HELLO), System.nanoTime())
        }
    }
}

private fun bytes(hex: String) = hex.replace(" ", "").decodeHex().toByteArray()
