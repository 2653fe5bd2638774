package org.pingless.store.answers

import org.pingless.measure.Measurement
import org.pingless.schema.App
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.LoadDirection
import org.pingless.schema.NetworkType
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.ResolverScope
import org.pingless.schema.Session
import org.pingless.store.CONNECT
import org.pingless.store.START_MS
import org.pingless.store.ip
import org.pingless.store.stats.Observation
import kotlin.math.exp
import kotlin.math.ln
import kotlin.math.pow
import kotlin.random.Random
import kotlin.random.asJavaRandom

/** Where a phone's look-ups go. Over TLS their names are hidden, and over HTTPS they leave no record. */
internal enum class Dns { ROUTER, PROVIDER, OVER_TLS, OVER_HTTPS }

/** A network at one moment. Each time is in milliseconds, and is what that part adds to a round trip. */
internal data class Conditions(
    val network: NetworkType,
    val dns: Dns,
    val radioMs: Double,
    val lineMs: Double,
    val signalDbm: Int,
    /** The share of look-ups that the router answers from its own cache. */
    val routerHits: Double,
    /** The share of look-ups for an app's name that the resolver has to fetch. For a browser's it is twice that. */
    val misses: Double,
    val downloadQueueMs: Double,
    val uploadQueueMs: Double,
    /** The median of an erratic delay on the Wi-Fi. */
    val interferenceMs: Double = 0.0,
    /** The median of a queue on the line that others have filled. */
    val congestionMs: Double = 0.0,
    val resolverMs: Double = 0.0,
    val lostLookUps: Double = 0.0,
    val distanceMs: Double = 0.0,
    /** For the servers of [SimulatedPhone.SUBJECT] alone. */
    val subjectMs: Double = 0.0,
    /** What it takes to reach a proxy that accepts TCP connections, if there is one. */
    val proxyMs: Double? = null,
    /** What the Wi-Fi adds while the screen is off. */
    val dozingMs: Double = 0.0,
    val usage: Usage = Usage.MIXED,
)

internal enum class Usage { MIXED, BROWSING, ASLEEP, POLLING }

/** A made-up phone with its own apps and home network. The same [seed] gives the same records. */
internal class SimulatedPhone(seed: Int) {
    val random = Random(seed)
    private val gaussian = random.asJavaRandom()
    private val records = ArrayList<Observation>()
    private var attachments = 0
    var nowMs = START_MS
        private set

    val home = Conditions(
        network = NetworkType.NETWORK_TYPE_WIFI,
        dns = listOf(
            Dns.ROUTER,
            Dns.ROUTER,
            Dns.ROUTER,
            Dns.ROUTER,
            Dns.PROVIDER,
            Dns.OVER_TLS,
            Dns.OVER_HTTPS,
        ).random(random),
        radioMs = between(1.5, 7.0),
        lineMs = between(2.0, 35.0),
        signalDbm = random.nextInt(-66, -42),
        routerHits = if (random.nextInt(3) == 0) 0.0 else between(0.05, 0.45),
        misses = between(0.05, 0.25),
        downloadQueueMs = between(3.0, 35.0),
        uploadQueueMs = between(3.0, 35.0),
    )
    val cellular = home.copy(
        network = NetworkType.NETWORK_TYPE_CELLULAR,
        dns = home.dns.takeIf { it != Dns.ROUTER } ?: Dns.PROVIDER,
        radioMs = between(15.0, 45.0),
        lineMs = between(5.0, 20.0),
        signalDbm = -100,
    )

    private class Server(val name: String, val distanceMs: Double, val speaksQuic: Boolean)

    /** Most servers are in a nearby cache, and one in seven is on another coast. */
    private fun server(name: String) =
        Server(name, if (random.nextInt(7) == 0) between(40.0, 85.0) else between(1.0, 25.0), random.nextInt(4) == 0)

    private val apps = List(random.nextInt(6, 14)) { index ->
        App("app$index", kind = OwnerKind.OWNER_KIND_APP) to
            List(random.nextInt(2, 7)) { server("s$it.app$index.example") }
    }

    /** A number whose logarithm is evenly spread. */
    fun between(low: Double, high: Double) = exp(random.nextDouble(ln(low), ln(high)))

    fun minutes(low: Int, high: Int) = between(low.toDouble(), high.toDouble())

    fun joinAnotherNetwork() = attachments++

    /** The phone is used on and off for [minutes], and all through the last twelve of them. */
    fun live(minutes: Double, conditions: Conditions) {
        val endMs = nowMs + (minutes * MINUTE_MS).toLong()
        val isAsleep = conditions.usage == Usage.ASLEEP || conditions.usage == Usage.POLLING
        val lastUseMs = if (isAsleep) endMs else endMs - 12 * MINUTE_MS
        while (nowMs < endMs) {
            val restUntilMs = minOf(lastUseMs, nowMs + (minutes(3, 60) * MINUTE_MS).toLong())
            while (nowMs < restUntilMs) {
                burst(conditions, if (conditions.usage == Usage.POLLING) POLLER else anyApp(), isScreenOn = false)
                nowMs = minOf(restUntilMs, nowMs + between(20_000.0, 200_000.0).toLong())
            }
            if (!isAsleep) use(conditions, minOf(endMs, nowMs + (minutes(2, 15) * MINUTE_MS).toLong()))
        }
    }

    fun answers() = answersFrom(records.sortedByDescending { it.record.timeMs }, nowMs, "$attachments")

    private fun anyApp() = apps[(random.nextDouble().pow(2) * apps.size).toInt()]

    private fun use(conditions: Conditions, untilMs: Long) {
        var transferUntilMs = 0L
        var direction: LoadDirection? = null
        while (nowMs < untilMs) {
            if (nowMs >= transferUntilMs) {
                direction = DIRECTIONS.random(random).takeIf { random.nextInt(20) == 0 }
                transferUntilMs = if (direction == null) 0 else nowMs + between(10_000.0, 120_000.0).toLong()
            }
            val isBrowsing = random.nextInt(10) < if (conditions.usage == Usage.BROWSING) 9 else 2
            val app = if (isBrowsing) {
                BROWSER to List(8) {
                    server("site${random.nextInt(3_000)}.example")
                }
            } else {
                anyApp()
            }
            burst(conditions, app, isScreenOn = true, direction)
            nowMs += between(2_000.0, 45_000.0).toLong()
        }
    }

    /** A few connections at once, which share their luck. */
    private fun burst(
        now: Conditions,
        app: Pair<App, List<Server>>,
        isScreenOn: Boolean,
        direction: LoadDirection? = null,
    ) {
        val session = Session(network = now.network, signal_dbm = now.signalDbm.takeIf { isScreenOn })
        val luck = spread(0.4)
        val queueMs = random.nextDouble(0.5, 1.1) * when (direction) {
            null -> 0.0
            LoadDirection.LOAD_DIRECTION_DOWNLOAD -> now.downloadQueueMs
            else -> now.uploadQueueMs
        }
        val isWaking = now.network == NetworkType.NETWORK_TYPE_CELLULAR && random.nextInt(3) > 0 && direction == null
        var wakeUpMs = if (isWaking) between(80.0, 500.0) else 0.0
        fun firstHopMs() = now.radioMs * spread(0.3) + now.interferenceMs * luck * spread(0.7) +
            if (isScreenOn) 0.0 else now.dozingMs * random.nextDouble(2.0)
        fun lineMs() = now.lineMs + queueMs + now.congestionMs * luck * spread(0.2)
        fun add(record: Measurement, ms: Double?) {
            val timed = record.copy(
                timeMs = nowMs + random.nextInt(800),
                app = app.first,
                rttUs = ms?.let { (1000 * (it + wakeUpMs)).toLong() },
                flags = record.flags + setOfNotNull(Flag.FLAG_RADIO_WAKE_UP.takeIf { wakeUpMs > 0 }),
                load = if (direction !=
                    null
                ) {
                    Load.LOAD_HEAVY
                } else if (random.nextInt(4) == 0) {
                    Load.LOAD_LIGHT
                } else {
                    Load.LOAD_IDLE
                },
                loadDirection = direction ?: LoadDirection.LOAD_DIRECTION_UNSPECIFIED,
            )
            records.add(Observation(timed, session, "$attachments"))
            wakeUpMs = 0.0
        }
        for (server in app.second.shuffled(random).take(random.nextInt(1, if (isScreenOn) 7 else 3))) {
            if (now.dns != Dns.OVER_HTTPS && (app === POLLER || random.nextInt(5) < 3)) {
                val isCached = now.dns == Dns.ROUTER && app !== POLLER && random.nextDouble() < now.routerHits
                val isMissed = app === POLLER || random.nextDouble() < now.misses * if (app.first == BROWSER) 2 else 1
                val fetchMs = if (app === POLLER) {
                    280.0
                } else if (isMissed) {
                    between(20.0, 400.0)
                } else {
                    0.0
                }
                val isLost = !isCached && random.nextDouble() < now.lostLookUps
                for (type in listOf(1, 28)) {
                    val ms = firstHopMs() + if (isCached) 0.5 else lineMs() + 1 + now.resolverMs * spread(0.3) + fetchMs
                    add(lookUp(now.dns, server.name, type, isLost), ms.takeUnless { isLost })
                }
            }
            val distanceMs = server.distanceMs + now.distanceMs + if (app.first.name == SUBJECT) now.subjectMs else 0.0
            fun pathMs() = firstHopMs() + lineMs() + distanceMs * spread(0.05)
            val connection = CONNECT.copy(domain = server.name)
            if (server.speaksQuic) {
                add(connection.copy(kind = Kind.KIND_QUIC), pathMs())
            } else {
                val firstByteUs = (1000 * (pathMs() + between(0.5, 8.0))).toLong()
                add(connection.copy(tlsFirstByteUs = firstByteUs), now.proxyMs?.plus(firstHopMs()) ?: pathMs())
            }
        }
    }

    private fun lookUp(dns: Dns, name: String, type: Int, isLost: Boolean) = CONNECT.copy(
        kind = Kind.KIND_DNS,
        outcome = if (isLost) Outcome.OUTCOME_TIMEOUT else Outcome.OUTCOME_OK,
        address = if (dns == Dns.ROUTER) ROUTER else CONNECT.address,
        resolverScope = if (dns ==
            Dns.ROUTER
        ) {
            ResolverScope.RESOLVER_SCOPE_LINK
        } else {
            ResolverScope.RESOLVER_SCOPE_PUBLIC
        },
        domain = name.takeIf { dns != Dns.OVER_TLS },
        dnsType = type.takeIf { dns != Dns.OVER_TLS },
        flags = if (dns == Dns.OVER_TLS) setOf(Flag.FLAG_INFERRED, Flag.FLAG_DNS_OVER_TLS) else emptySet(),
    )

    private fun spread(sigma: Double) = exp(sigma * gaussian.nextGaussian())

    companion object {
        /** The app that is used most. */
        const val SUBJECT = "app0"
        private val BROWSER = App("browser", kind = OwnerKind.OWNER_KIND_BROWSER)

        /** An app whose name is never in any cache. */
        private val POLLER =
            App("poller", kind = OwnerKind.OWNER_KIND_APP) to listOf(Server("poll.example", 5.0, false))
        private val ROUTER = ip("192.168.1.1")
        private val DIRECTIONS = listOf(LoadDirection.LOAD_DIRECTION_DOWNLOAD, LoadDirection.LOAD_DIRECTION_UPLOAD)
    }
}
