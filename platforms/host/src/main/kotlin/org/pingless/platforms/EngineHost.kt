package org.pingless.platforms

import com.google.gson.Gson
import com.sun.jna.NativeLibrary
import org.pingless.measure.AppSocket
import org.pingless.measure.Device
import org.pingless.measure.FlowProgress
import org.pingless.measure.Measurement
import org.pingless.measure.MeasurementSink
import org.pingless.measure.Owner
import org.pingless.measure.Recorder
import org.pingless.relay.Relay
import org.pingless.relay.api.RelaySettings
import org.pingless.schema.App
import org.pingless.schema.OwnerKind
import org.pingless.store.RecordWriter
import java.net.InetAddress
import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.util.concurrent.Executors
import kotlin.system.exitProcess

/** The one argument, as JSON. */
private class Options {
    /** The folder of a [Volunteer], if the records are to be stored too. */
    var state: String? = null
    var apps = listOf<AppPorts>()
}

/** A test gives each program local ports of its own, by which it is known here. */
private class AppPorts(val name: String, val isBrowser: Boolean, val firstPort: Int, val lastPort: Int)

/**
 * Hosts the relay and the recorder as the app does, with nothing that Android 10 or a 32-bit process lacks. It makes
 * the TUN `tun0` and prints a line about its runtime. Then it prints each record as JSON, until its input ends.
 */
fun main(arguments: Array<String>) {
    val options = Gson().fromJson(arguments.single(), Options::class.java)
    val writer = options.state?.let { RecordWriter(Volunteer(it)::openStore, HostClock, onFailure = ::die) }
    val recorder = Recorder(PortDevice(options.apps), PrintingSink(writer))
    val relay = Relay(RelaySettings(connectExecutor = Executors.newSingleThreadExecutor()), recorder)
    relay.stopped.exceptionally(::die)
    recorder.stopped.exceptionally(::die)
    recorder.onNetwork(isCellular = false)
    relay.attach(openTun("tun0"))
    relay.status().get()
    println("ready on ${System.getProperty("java.vm.name")}")
    while (System.`in`.read() >= 0) continue
    relay.close()
    recorder.close()
    writer?.close()
    exitProcess(0)
}

private class PortDevice(private val apps: List<AppPorts>) : Device {
    override fun owners(sockets: List<AppSocket>) = sockets.map { socket ->
        apps.find { socket.local.port in it.firstPort..it.lastPort }?.let {
            val kind = if (it.isBrowser) OwnerKind.OWNER_KIND_BROWSER else OwnerKind.OWNER_KIND_APP
            Owner(App(name = it.name, kind = kind), instance = it.firstPort)
        }
    }

    override fun isOnLink(address: InetAddress) = false

    override fun sinceBootNanos() = System.nanoTime()
}

/** The names and units are those of `pingless-agent run --jsonl`. */
private class PrintingSink(private val writer: RecordWriter?) : MeasurementSink {
    private val gson = Gson()

    override fun add(measurement: Measurement) = with(measurement) {
        val fields = HashMap<String, Any?>()
        fields["kind"] = kind.name.removePrefix("KIND_").lowercase()
        fields["app"] = app?.name
        fields["domain"] = domain
        fields["port"] = port
        fields["outcome"] = outcome.name.removePrefix("OUTCOME_").lowercase()
        fields["rtt_ms"] = rttUs?.let { it / 1000.0 }
        fields["timing"] = timing.name.removePrefix("TIMING_").lowercase()
        fields["tls_version"] = tlsVersion.name.removePrefix("TLS_VERSION_").replace('_', '.')
        println(gson.toJson(fields))
        writer?.submit(measurement) ?: Unit
    }

    override fun carried(progress: FlowProgress) = writer?.submit(progress) ?: Unit

    override fun dropped(count: Int) = die(IllegalStateException("$count records were dropped"))
}

private const val READ_AND_WRITE = 2
private const val TUNSETIFF = 0x400454CA
private const val TUN_WITHOUT_HEADER: Short = 0x1001

internal fun openTun(name: String): Int {
    val libc = NativeLibrary.getInstance("c")
    val tun = libc.getFunction("open").invokeInt(arrayOf<Any>("/dev/net/tun", READ_AND_WRITE))
    val request = ByteBuffer.allocate(40).order(ByteOrder.nativeOrder())
        .put(name.toByteArray()).putShort(16, TUN_WITHOUT_HEADER).array()
    check(libc.getFunction("ioctl").invokeInt(arrayOf<Any>(tun, TUNSETIFF, request)) == 0) { "cannot make a TUN" }
    return tun
}

internal fun die(failure: Throwable) {
    failure.printStackTrace()
    Runtime.getRuntime().halt(1)
}
