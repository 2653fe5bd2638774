package org.pingless.android.tunnel

import org.pingless.measure.Flow
import org.pingless.measure.Measurement
import org.pingless.measure.isLan
import org.pingless.measure.isToResolver
import org.pingless.schema.Flag
import org.pingless.schema.Kind
import org.pingless.schema.OwnerKind
import java.net.InetAddress

private const val ENCRYPTED_DNS_PORT = 853

/** Android tests Private DNS by asking for a random name that ends so. */
private val PROBE_NAMES = listOf("-dnsotls-ds.metric.gstatic.com", "-dnsohttps-ds.metric.gstatic.com")

/**
 * Whether a record is kept. The tunnel also carries what is no app's experience of the internet: Android's failed
 * tries at encrypted DNS, other traffic to a resolver on the LAN and, under lockdown, the LAN and the [exclusions].
 * An attempt that began before its network could be measured has the flag for a change of network.
 */
internal fun isRecorded(record: Measurement, resolvers: List<InetAddress>, exclusions: Exclusions): Boolean {
    val app = record.app
    return when {
        exclusions.mayCover(app) || Flag.FLAG_NETWORK_CHANGED in record.flags -> false
        record.kind == Kind.KIND_DNS -> PROBE_NAMES.none(record.domain.orEmpty()::endsWith)
        record.isToResolver -> record.tlsHandshakeUs != null
        app?.kind == OwnerKind.OWNER_KIND_SYSTEM_RESOLVER -> false
        record.address.isLan || Flag.FLAG_ON_LINK in record.flags -> false
        else -> record.address !in resolvers || (app != null && record.port != ENCRYPTED_DNS_PORT)
    }
}

/** Whether a flow is shown and stored. As with records, the [exclusions] and the LAN are not. */
internal fun isKept(flow: Flow, exclusions: Exclusions): Boolean {
    val isOnLan = (flow.address.isLan && !flow.address.isAnyLocalAddress) || flow.isOnLink
    return !isOnLan && !exclusions.mayCover(flow.app)
}
