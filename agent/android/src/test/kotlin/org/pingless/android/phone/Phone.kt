package org.pingless.android.phone

import android.app.Notification
import android.app.NotificationManager
import android.content.ComponentName
import android.content.Intent
import android.content.IntentFilter
import android.content.pm.ApplicationInfo
import android.content.pm.PackageInfo
import android.net.ConnectivityManager
import android.net.Network
import android.net.NetworkCapabilities
import android.net.Uri
import android.os.Looper
import android.system.OsConstants
import androidx.work.WorkInfo
import androidx.work.WorkManager
import androidx.work.testing.TestListenableWorkerBuilder
import app.cash.sqldelight.db.QueryResult
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.job
import kotlinx.coroutines.runBlocking
import org.junit.rules.ExternalResource
import org.pingless.android.TestApplication
import org.pingless.android.storage.StoreFile
import org.pingless.android.study.Schedule
import org.pingless.android.study.UploadWorker
import org.pingless.android.tunnel.MeasuringState
import org.pingless.android.tunnel.TAG
import org.pingless.android.tunnel.TunnelService
import org.pingless.measure.Measurement
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Session
import org.pingless.study.StudySharing
import org.robolectric.Robolectric
import org.robolectric.RuntimeEnvironment
import org.robolectric.Shadows.shadowOf
import org.robolectric.android.controller.ServiceController
import org.robolectric.shadow.api.Shadow
import org.robolectric.shadows.ShadowLog
import org.robolectric.shadows.ShadowService
import org.robolectric.util.ReflectionHelpers.setStaticField
import java.net.InetAddress
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertContains
import kotlin.test.assertNull
import kotlin.test.fail
import kotlin.time.Duration.Companion.seconds
import kotlin.time.TimeSource

/** Plays Android around the real app: it starts and destroys the service, and announces networks. */
internal class Phone : ExternalResource() {
    val context get() = RuntimeEnvironment.getApplication() as TestApplication
    val app get() = context.container
    val vpn = VpnSystem { context.clock.sinceBootMs() }
    private val connectivity
        get() = Shadow.extract<ConnectivityShadow>(context.getSystemService(ConnectivityManager::class.java))
    private var controller: ServiceController<TunnelService>? = null
    private var starts = 0
    private val crashes = CopyOnWriteArrayList<Throwable>()
    private val storeDriver by lazy { StoreFile(context, StudySharing.schema) {}.driver() }

    val service: TunnelService? get() = controller?.get()
    val serviceShadow: ShadowService? get() = service?.let { Shadow.extract(it) }
    val state get() = app.measuring.state.value
    val request get() = checkNotNull(vpn.tun) { "there is no tunnel" }.request

    private val connected: MutableMap<Int?, Network> by lazy { mutableMapOf(HOME.id to HOME.network) }

    @Volatile private var default: TestNetwork? = HOME

    /** The default network. Setting another loses the one before. */
    var network: TestNetwork?
        get() = default
        set(now) = synchronized(this) {
            default?.takeIf { it.id != now?.id }?.let(::lose)
            preferNetwork(now)
        }

    /** Makes [now] the default network, while the one before stays connected. */
    @Synchronized
    fun preferNetwork(now: TestNetwork?) {
        val before = default
        default = now
        if (now != null && connected.put(now.id, now.network) == null) {
            connectivity.listeners.forEach { it.onAvailable(now.network) }
        }
        connectivity.callbacks.forEach { announce(it, before, now) }
    }

    @Synchronized
    fun lose(network: TestNetwork) {
        connected.remove(network.id)
        connectivity.listeners.forEach { it.onLost(network.network) }
    }

    override fun before() {
        Thread.setDefaultUncaughtExceptionHandler { _, failure -> crashes.add(failure) }
        VpnSystem.current = vpn
        // Robolectric may leave both at zero.
        if (OsConstants.AF_INET6 == OsConstants.AF_INET) setStaticField(OsConstants::class.java, "AF_INET6", 10)
        connectivity.onListening = { listener ->
            synchronized(this) { connected.values.forEach(listener::onAvailable) }
        }
        connectivity.onRegistered = { synchronized(this) { announce(it, null, network) } }
    }

    override fun after() {
        context.clock.onRelayThread = {}
        vpn.isLockdown = false
        app.measuring.pause()
        await("the service's end") { service == null }
        runBlocking { app.scope.coroutineContext.job.cancelAndJoin() }
        Thread.setDefaultUncaughtExceptionHandler(null)
        crashes.firstOrNull()?.let { fail("On a phone this would have ended the process", it) }
    }

    fun accept() = app.settings.update { it.copy(disclosureAccepted = true) }

    fun startMeasuring() {
        accept()
        assertNull(app.measuring.start())
        await("measuring") { (state is MeasuringState.On && vpn.tun != null) || !app.measuring.isWanted }
        if (!app.measuring.isWanted) giveUp("measuring")
    }

    /** As Android does for an always-on VPN and, with no intent, for a service that it has killed. */
    fun startService(intent: Intent?) {
        val running = controller ?: Robolectric.buildService(TunnelService::class.java).create()
        controller = running
        running.get().onStartCommand(intent, 0, ++starts)
    }

    fun destroyService() {
        controller?.destroy()
        controller = null
    }

    /** Runs the main thread and the service's starts and stops until [condition] holds. */
    fun await(what: String, condition: () -> Boolean) {
        val deadline = TimeSource.Monotonic.markNow() + PATIENCE
        while (true) {
            shadowOf(Looper.getMainLooper()).idle()
            if (serviceShadow?.isStoppedBySelf == true) destroyService()
            generateSequence { shadowOf(context).nextStartedService }
                .filter { it.component?.className == TunnelService::class.java.name }.forEach(::startService)
            vpn.noticeClosedTuns()
            if (condition()) return
            if (deadline.hasPassedNow()) giveUp(what)
            Thread.sleep(5)
        }
    }

    /** Waits until a running tunnel has acted on the present network and time. */
    fun awaitTurn() {
        val others = synchronized(this) { connected.keys - network?.id }
        await("the news") {
            app.network.current.value.let {
                it?.handle == network?.network && it?.isValidated == network?.isValidated &&
                    (it == null || it.otherKeys.size == others.size)
            }
        }
        // The tunnel asks about lockdown once a turn. The first turn from here may have begun before the news.
        val turns = vpn.lockdownQuestions.get()
        await("the tunnel's turn") { vpn.lockdownQuestions.get() >= turns + 3 }
    }

    fun skip(ms: Long) {
        context.clock.skippedMs += ms
        awaitTurn()
    }

    fun awaitEnd(expected: MeasuringState) = await("$expected, with no service") {
        state == expected && service == null
    }

    fun connectAnotherVpn() {
        vpn.holder = VpnSystem.Holder.ANOTHER_APP
        showVpnFor(looks = Int.MAX_VALUE)
    }

    /** Puts a VPN among the networks until they have been listed so often, and returns what is left of that count. */
    @Suppress("DEPRECATION")
    fun showVpnFor(looks: Int): AtomicInteger {
        val other = HOME.copy(id = 200, transport = NetworkCapabilities.TRANSPORT_VPN)
        connectivity.addNetwork(
            other.network,
            context.getSystemService(ConnectivityManager::class.java).activeNetworkInfo,
        )
        connectivity.setNetworkCapabilities(other.network, other.abilities)
        val left = AtomicInteger(looks)
        connectivity.onListed = { if (left.getAndDecrement() == 0) connectivity.removeNetwork(other.network) }
        return left
    }

    fun notification(id: Int): Notification? =
        shadowOf(context.getSystemService(NotificationManager::class.java)).getNotification(id)

    fun install(
        name: String,
        uid: Int,
        version: String = "1.0",
        sharedName: String? = null,
        opens: IntentFilter? = null,
        systemService: String? = null,
    ) {
        val packages = shadowOf(context.packageManager)
        val info = PackageInfo().also {
            it.packageName = name
            it.versionName = version
            it.sharedUserId = sharedName
            it.applicationInfo = ApplicationInfo().apply { packageName = name }.also { app -> app.uid = uid }
        }
        if (systemService != null) info.applicationInfo?.flags = ApplicationInfo.FLAG_SYSTEM
        val others = context.packageManager.getPackagesForUid(uid).orEmpty()
        packages.installPackage(info)
        packages.setPackagesForUid(uid, *(others.toSet() + name).toTypedArray())
        if (systemService != null) {
            val service = ComponentName(name, "$name.Service")
            packages.addServiceIfNotPresent(service)
            packages.addIntentFilterForService(service, IntentFilter(systemService))
        }
        val activity = ComponentName(name, "$name.Main").takeIf { opens != null } ?: return
        packages.addActivityIfNotPresent(activity)
        packages.addIntentFilterForActivity(activity, opens)
    }

    /** As Android does when a package of this UID has been installed or updated. */
    fun announcePackage(uid: Int) = context.sendBroadcast(
        Intent(Intent.ACTION_PACKAGE_ADDED, Uri.fromParts("package", "any", null)).putExtra(Intent.EXTRA_UID, uid),
    )

    /** Stores a made-up connection, as if measured. */
    fun record(ageMs: Long = 0) {
        context.clock.skippedMs += 1_000
        val connection = Measurement(
            timeMs = context.clock.wallMs() - ageMs,
            kind = Kind.KIND_TCP,
            outcome = Outcome.OUTCOME_OK,
            address = InetAddress.getByName("203.0.113.1"),
            port = 443,
            domain = "news.example.com",
        )
        app.records.newWriter(Session(), networkKey = null).use { it.submit(connection) }
    }

    /** The sessions in the store, oldest first. */
    fun sessions(): List<Session> = storeDriver.executeQuery(null, "SELECT facts FROM session ORDER BY id", { rows ->
        QueryResult.Value(buildList { while (rows.next().value) add(Session.ADAPTER.decode(rows.getBytes(0)!!)) })
    }, 0).value

    /** The stretches of coverage in the store, oldest first, with their lengths in seconds. */
    fun coverage(): List<Pair<Session, Long>> {
        val sql = "SELECT facts, end_s - start_s FROM coverage JOIN session ON session.id = session ORDER BY start_s"
        return storeDriver.executeQuery(null, sql, { rows ->
            val all = ArrayList<Pair<Session, Long>>()
            while (rows.next().value) all.add(Session.ADAPTER.decode(rows.getBytes(0)!!) to rows.getLong(1)!!)
            QueryResult.Value(all)
        }, 0).value
    }

    fun scheduled(name: String): WorkInfo? =
        WorkManager.getInstance(context).getWorkInfosForUniqueWork(name).get().find { !it.state.isFinished }

    /** Runs the scheduled upload's worker once, whatever its constraints. */
    fun runScheduledUpload() {
        assertContains(checkNotNull(scheduled(Schedule.UPLOADS)).tags, UploadWorker::class.java.name)
        runBlocking { TestListenableWorkerBuilder.from(context, UploadWorker::class.java).build().doWork() }
    }

    private fun giveUp(what: String): Nothing =
        fail("$what never came; the state is $state", ShadowLog.getLogsForTag(TAG).lastOrNull()?.throwable)

    private fun announce(callback: ConnectivityManager.NetworkCallback, before: TestNetwork?, now: TestNetwork?) {
        if (now == null) return callback.onLost(before?.network ?: return)
        if (now.id != before?.id) callback.onAvailable(now.network)
        callback.onCapabilitiesChanged(now.network, now.abilities)
        callback.onLinkPropertiesChanged(now.network, now.properties)
    }
}

private val PATIENCE = 60.seconds

/** What a browser declares or, with a [host], an app that opens its own site's links. */
internal fun webLinks(host: String? = null) = IntentFilter(Intent.ACTION_VIEW).apply {
    addCategory(Intent.CATEGORY_DEFAULT)
    addCategory(Intent.CATEGORY_BROWSABLE)
    addDataScheme("https")
    host?.let { addDataAuthority(it, null) }
}
