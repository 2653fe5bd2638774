package org.pingless.measure

import org.pingless.schema.App
import java.net.InetAddress
import java.net.InetSocketAddress

/**
 * What only the host can know. Owners and links are asked for on the measuring thread, never on the relay's. If
 * that throws, the owners count as unknown and the address as off the link.
 */
interface Device {
    /** The owner of each socket as of now, in the same order; null where it is not certain. */
    fun owners(sockets: List<AppSocket>): List<Owner?>

    /** Whether [address] is on a network that the device is attached to, with no router between. */
    fun isOnLink(address: InetAddress): Boolean

    /** CLOCK_BOOTTIME, which runs on during sleep. It is asked on any thread, and must neither block nor throw. */
    fun sinceBootNanos(): Long
}

/** Turns the host's exceptions into "unknown", since one refused look-up must not end all measuring. */
internal class ForgivingDevice(private val device: Device) : Device by device {
    override fun owners(sockets: List<AppSocket>) = try {
        device.owners(sockets)
    } catch (_: Exception) {
        sockets.map { null }
    }

    override fun isOnLink(address: InetAddress) = try {
        device.isOnLink(address)
    } catch (_: Exception) {
        false
    }
}

/** An app's socket, by the addresses of a packet that it has just sent. */
data class AppSocket(val isTcp: Boolean, val local: InetSocketAddress, val remote: InetSocketAddress)

/**
 * The app that holds a socket. [instance] tells apart those that share a name, and so have different DNS answers: it is
 * the process id on Linux, and the UID on Android.
 */
data class Owner(val app: App, val instance: Int)

/** Takes records from the measuring thread. It must not block or throw. */
interface MeasurementSink {
    fun add(measurement: Measurement)

    fun carried(progress: FlowProgress) {}

    /** Attempts went unrecorded because measuring fell behind. */
    fun dropped(count: Int)
}
