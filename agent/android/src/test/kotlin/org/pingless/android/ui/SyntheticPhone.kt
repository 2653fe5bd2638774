package org.pingless.android.ui

import android.content.ComponentName
import android.content.Intent
import android.content.IntentFilter
import android.content.pm.ApplicationInfo
import android.content.pm.PackageInfo
import android.graphics.Canvas
import android.graphics.Color
import android.graphics.Paint
import androidx.core.graphics.createBitmap
import androidx.core.graphics.drawable.toDrawable
import org.pingless.measure.Flow
import org.pingless.measure.FlowProgress
import org.pingless.measure.FlowProtocol
import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.DomainSource
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.LoadDirection
import org.pingless.schema.NetworkType
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.ResolverScope
import org.pingless.schema.Session
import org.pingless.schema.Timing
import org.pingless.schema.TlsVersion
import org.robolectric.Shadows.shadowOf
import java.net.InetAddress

internal const val MINUTE_MS = 60_000L
internal const val HOUR_MS = 60 * MINUTE_MS
internal val WIFI = Session(network = NetworkType.NETWORK_TYPE_WIFI)
internal val CELLULAR = Session(network = NetworkType.NETWORK_TYPE_CELLULAR)

/** Installs an app called [label], with a launcher icon, and returns it as records name it. */
internal fun ScreenTest.install(
    label: String,
    color: Long = 0xFF3F51B5,
    kind: OwnerKind = OwnerKind.OWNER_KIND_APP,
): App {
    val name = "example.${label.substringBefore(' ').lowercase()}"
    val packages = shadowOf(context.packageManager)
    val application = ApplicationInfo().apply {
        packageName = name
        nonLocalizedLabel = label
    }
    packages.installPackage(
        PackageInfo().apply {
            packageName = name
            applicationInfo = application
        },
    )
    val launcher = ComponentName(name, "$name.Main")
    packages.addActivityIfNotPresent(launcher)
    packages.addIntentFilterForActivity(
        launcher,
        IntentFilter(Intent.ACTION_MAIN).apply {
            addCategory(Intent.CATEGORY_LAUNCHER)
        },
    )
    val icon = createBitmap(96, 96)
    val paint = Paint(Paint.ANTI_ALIAS_FLAG)
    Canvas(icon).apply {
        drawCircle(48f, 48f, 48f, paint.also { it.color = color.toInt() })
        paint.color = Color.WHITE
        paint.textSize = 48f
        paint.textAlign = Paint.Align.CENTER
        drawText(label.take(1), 48f, 65f, paint)
    }
    packages.setApplicationIcon(name, icon.toDrawable(context.resources))
    return App(name, "1.0", kind)
}

internal fun ScreenTest.connection(app: App?, ms: Number, agoMs: Long = 0, domain: String? = "api.server.example") =
    Measurement(
        timeMs = context.clock.wallMs() - agoMs,
        kind = Kind.KIND_TCP,
        outcome = Outcome.OUTCOME_OK,
        address = InetAddress.getByName("198.51.100.7"),
        port = 443,
        app = app,
        domain = domain,
        domainSource = DomainSource.DOMAIN_SOURCE_SNI,
        rttUs = (ms.toDouble() * 1000).toLong(),
        timing = Timing.TIMING_KERNEL_TCP,
        waitUs = (ms.toDouble() * 1000).toLong() + 200,
    )

/** A look-up at the home's router. */
internal fun ScreenTest.lookUp(app: App?, ms: Number, name: String?, agoMs: Long = 0) =
    connection(app, ms, agoMs, name).copy(
        kind = Kind.KIND_DNS,
        address = InetAddress.getByName("192.168.1.1"),
        port = 53,
        dnsType = name?.let { 1 },
        resolverScope = ResolverScope.RESOLVER_SCOPE_LINK,
    )

/** Ten minutes of connections that take 20 ms on an idle link, and 320 ms during a download. */
internal fun ScreenTest.lagging(app: App, domain: String = "api.server.example") = (0..9).flatMap { minute ->
    val idle = connection(app, 20, minute * MINUTE_MS, domain).copy(load = Load.LOAD_IDLE)
    listOf(
        idle,
        idle.copy(rttUs = 320_000, load = Load.LOAD_HEAVY, loadDirection = LoadDirection.LOAD_DIRECTION_DOWNLOAD),
    )
}

internal fun ScreenTest.flow(id: Long, app: App?, domain: String?, bytesDown: Long, agoMs: Long = 0) = Flow(
    id = id,
    timeMs = context.clock.wallMs() - agoMs,
    lastMs = context.clock.wallMs() - agoMs,
    protocol = FlowProtocol.TCP,
    app = app,
    domain = domain,
    address = InetAddress.getByName("198.51.100.7"),
    port = 443,
    bytesUp = 1_000,
    bytesDown = bytesDown,
    rttUs = 23_000,
    tlsVersion = TlsVersion.TLS_VERSION_1_3,
)

internal fun ScreenTest.transfer(flows: List<Flow>, network: Session = WIFI) =
    app.records.newWriter(network, networkKey = null).use { writer ->
        flows.forEach { writer.submit(FlowProgress(it, it.bytesUp, it.bytesDown)) }
    }

/** Stores [records] by the way that the service does. */
internal fun ScreenTest.measure(records: List<Measurement>, network: Session = WIFI, networkKey: String? = null) =
    app.records.newWriter(network, networkKey).use { records.forEach(it::submit) }

internal fun ScreenTest.stored() = buildList { app.records.openStore().use { it.forEachRecord(::add) } }
