package org.pingless.store

import org.pingless.schema.App
import org.pingless.schema.Kind
import org.pingless.schema.NetworkType
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.Session
import java.util.Random
import kotlin.math.exp

/**
 * Stores [count] records of a made-up phone, spread evenly over the [spanMs] that begin now, and moves the clock to
 * the end of that time. The phone has [apps] apps with [domains] domains each, and changes network every 50 records.
 */
fun TestDevice.simulateUse(store: Store, count: Int, spanMs: Long, apps: Int, domains: Int) {
    val random = Random(1)
    val startMs = clock.uptimeMs
    val networks = listOf(NetworkType.NETWORK_TYPE_WIFI, NetworkType.NETWORK_TYPE_CELLULAR)
    var stay = OpenSession(Session())
    (0 until count).asSequence().map { index ->
        if (index % 50 == 0) stay = OpenSession(Session(network = networks[index / 50 % 2]))
        clock.uptimeMs = startMs + spanMs * (index + 1) / count
        val app = random.nextInt(apps)
        val rttUs = ((15_000 + 3_000 * app) * exp(0.5 * random.nextGaussian())).toLong()
        val record = CONNECT.copy(
            timeMs = clock.wallMs(),
            app = App("com.maker$app.app", "1.0", OwnerKind.OWNER_KIND_APP),
            domain = "host${random.nextInt(domains)}.maker$app.example",
            rttUs = rttUs,
            waitUs = null,
        )
        val varied = when (random.nextInt(100)) {
            in 0..29 -> record.copy(kind = Kind.KIND_DNS)
            in 30..49 -> record.copy(kind = Kind.KIND_QUIC)
            50 -> record.copy(outcome = Outcome.OUTCOME_TIMEOUT, rttUs = null)
            else -> record.copy(tlsHandshakeUs = rttUs + random.nextInt(20_000))
        }
        attempt(varied, stay)
    }.chunked(1_000).forEach { store.append(clock.bootId, it) }
}
