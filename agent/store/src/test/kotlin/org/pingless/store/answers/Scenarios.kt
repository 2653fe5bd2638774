package org.pingless.store.answers

import org.pingless.schema.LoadDirection

/** What an answer claims, without its figures. */
internal enum class Claim { WIFI, WIFI_OR_LINE, DNS, DOWNLOADS, UPLOADS, SUBJECT_APP, OTHER }

internal val Answer.claim
    get() = when (this) {
        is Answer.SlowWifi -> if (mayBeTheLine) Claim.WIFI_OR_LINE else Claim.WIFI

        is Answer.SlowDns -> Claim.DNS

        is Answer.SlowApps -> if (apps.map { it.name } ==
            listOf(SimulatedPhone.SUBJECT)
        ) {
            Claim.SUBJECT_APP
        } else {
            Claim.OTHER
        }

        is Answer.Lag -> when (delay.direction) {
            LoadDirection.LOAD_DIRECTION_DOWNLOAD -> Claim.DOWNLOADS
            LoadDirection.LOAD_DIRECTION_UPLOAD -> Claim.UPLOADS
            else -> Claim.OTHER
        }
    }

/**
 * A phone's story, and the answer that it deserves. A decoy deserves none.
 *
 * @property isWifiOrLine says that one of the two is slow, so that the answer which names both is true, if vague.
 */
internal class Scenario(
    val name: String,
    val deserved: Claim? = null,
    val isWifiOrLine: Boolean = false,
    val story: SimulatedPhone.() -> Unit,
)

private typealias Trouble = SimulatedPhone.() -> Conditions

private val WEAK_WIFI: Trouble = {
    home.copy(signalDbm = random.nextInt(-88, -72), interferenceMs = between(50.0, 300.0))
}
private val CROWDED_WIFI: Trouble = { home.copy(interferenceMs = between(50.0, 300.0)) }
private val DOWNLOAD_QUEUE: Trouble = { home.copy(downloadQueueMs = between(100.0, 1_000.0)) }
private val UPLOAD_QUEUE: Trouble = { home.copy(uploadQueueMs = between(100.0, 1_000.0)) }
private val SLOW_RESOLVER: Trouble = { home.copy(resolverMs = between(150.0, 600.0)) }
private val SLOW_APP: Trouble = { home.copy(subjectMs = between(160.0, 600.0)) }
private val BUSY_LINE: Trouble = { home.copy(congestionMs = between(50.0, 400.0)) }
private val TROUBLES = listOf(WEAK_WIFI, CROWDED_WIFI, DOWNLOAD_QUEUE, UPLOAD_QUEUE, SLOW_RESOLVER, SLOW_APP)

/** The network has been like this since the phone joined it. */
private fun always(trouble: Trouble): SimulatedPhone.() -> Unit = { live(minutes(30, 480), trouble()) }

/** The network was healthy at first. */
private fun lately(trouble: Trouble): SimulatedPhone.() -> Unit = {
    live(minutes(30, 480), home)
    live(minutes(15, 120), trouble())
}

internal val SCENARIOS = listOf(
    Scenario("Weak Wi-Fi, lately", Claim.WIFI, isWifiOrLine = true, lately(WEAK_WIFI)),
    Scenario("Weak Wi-Fi, always", Claim.WIFI, isWifiOrLine = true, always(WEAK_WIFI)),
    Scenario("Crowded Wi-Fi, lately", Claim.WIFI, isWifiOrLine = true, lately(CROWDED_WIFI)),
    Scenario("Crowded Wi-Fi, always", Claim.WIFI, isWifiOrLine = true, always(CROWDED_WIFI)),
    Scenario("A queue in downloads", Claim.DOWNLOADS, story = always(DOWNLOAD_QUEUE)),
    Scenario("A queue in uploads", Claim.UPLOADS, story = always(UPLOAD_QUEUE)),
    Scenario(
        "A queue on cellular",
        Claim.DOWNLOADS,
        story = always {
            cellular.copy(downloadQueueMs = between(100.0, 1_000.0))
        },
    ),
    Scenario("A slow resolver, lately", Claim.DNS, story = lately(SLOW_RESOLVER)),
    Scenario("A slow resolver, always", Claim.DNS, story = always(SLOW_RESOLVER)),
    Scenario(
        "A resolver that loses look-ups",
        Claim.DNS,
        story = lately {
            home.copy(lostLookUps = between(0.7, 0.95))
        },
    ),
    Scenario("One app slow, lately", Claim.SUBJECT_APP, story = lately(SLOW_APP)),
    Scenario("One app far away", Claim.SUBJECT_APP, story = always(SLOW_APP)),
    Scenario("Healthy Wi-Fi", story = always { home }),
    Scenario("Healthy cellular, with wake-ups", story = always { cellular }),
    Scenario("A weak signal that does no harm", story = lately { home.copy(signalDbm = random.nextInt(-85, -70)) }),
    Scenario("Far from all servers", story = always { home.copy(distanceMs = between(80.0, 250.0)) }),
    Scenario(
        "A carrier's proxy, far from servers",
        story = always {
            cellular.copy(proxyMs = 5.0, distanceMs = between(80.0, 250.0))
        },
    ),
    Scenario(
        "A satellite, with a proxy",
        isWifiOrLine = true,
        story = always {
            home.copy(lineMs = 600.0, proxyMs = 1.0)
        },
    ),
    Scenario("A line that others fill, lately", isWifiOrLine = true, story = lately(BUSY_LINE)),
    Scenario("A line that others fill, always", isWifiOrLine = true, story = always(BUSY_LINE)),
    Scenario("A full line, and a harmless weak signal", isWifiOrLine = true) {
        val signalDbm = random.nextInt(-82, -70)
        live(minutes(30, 480), home.copy(signalDbm = signalDbm))
        live(minutes(15, 120), BUSY_LINE().copy(signalDbm = signalDbm))
    },
    Scenario("Browsing rare sites", story = lately { home.copy(usage = Usage.BROWSING, misses = 0.35) }),
    Scenario("An app that polls an uncached name", story = lately { home.copy(usage = Usage.POLLING) }),
    Scenario("Wi-Fi that dozes", story = lately { home.copy(usage = Usage.ASLEEP, dozingMs = between(50.0, 200.0)) }),
    Scenario("A bad minute, just now") {
        live(minutes(30, 480), home)
        live(1.0, listOf(CROWDED_WIFI, BUSY_LINE, SLOW_RESOLVER).random(random)())
    },
    Scenario("A trouble that has ended") {
        live(minutes(30, 480), listOf(WEAK_WIFI, CROWDED_WIFI, SLOW_RESOLVER, SLOW_APP).random(random)())
        live(minutes(10, 60), home)
    },
    Scenario("A trouble on the Wi-Fi before") {
        live(minutes(30, 480), TROUBLES.random(random)())
        joinAnotherNetwork()
        live(minutes(1, 60), home)
    },
)

/** [VAGUE] names both the Wi-Fi and the line. One false claim makes a phone's answers [WRONG], whatever else they say. */
internal enum class Verdict { RIGHT, VAGUE, SILENT, WRONG }

internal fun Scenario.judge(seeds: IntRange): Map<Verdict, Int> = seeds.groupingBy { seed ->
    val claims = SimulatedPhone(31 * seed + name.hashCode()).apply(story).answers().map { it.claim }
    when {
        claims.any { it != deserved && !(it == Claim.WIFI_OR_LINE && isWifiOrLine) } -> Verdict.WRONG
        deserved in claims -> Verdict.RIGHT
        claims.isEmpty() -> Verdict.SILENT
        else -> Verdict.VAGUE
    }
}.eachCount()
