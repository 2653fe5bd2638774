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
import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.DomainSource
import org.pingless.schema.Kind
import org.pingless.schema.NetworkType
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.Session
import org.pingless.schema.Timing
import org.robolectric.Shadows.shadowOf
import java.net.InetAddress

internal const val HOUR_MS = 3_600_000L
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

/** Stores [records] by the way that the service does. */
internal fun ScreenTest.measure(records: List<Measurement>, network: Session = WIFI) =
    app.records.newWriter(network, networkKey = null).use { records.forEach(it::submit) }

internal fun ScreenTest.stored() = buildList { app.records.openStore().use { it.forEachRecord(::add) } }
