package org.pingless.android.network

import android.net.LinkProperties
import android.net.Network
import android.net.NetworkCapabilities
import android.net.NetworkCapabilities.NET_CAPABILITY_CAPTIVE_PORTAL
import android.net.NetworkCapabilities.NET_CAPABILITY_NOT_METERED
import android.net.NetworkCapabilities.NET_CAPABILITY_NOT_ROAMING
import android.net.NetworkCapabilities.NET_CAPABILITY_VALIDATED
import android.net.ProxyInfo
import android.net.Uri
import android.telephony.TelephonyManager
import org.pingless.schema.NetworkType
import org.pingless.schema.PrivateDns
import org.pingless.schema.Radio
import org.pingless.schema.Session
import java.net.Inet6Address
import java.net.NetworkInterface

/** What the modem says, in Android's own terms. [technology] is one of `TelephonyManager.NETWORK_TYPE_*`. */
internal data class Cell(
    val technology: Int = TelephonyManager.NETWORK_TYPE_UNKNOWN,
    /** Whether an LTE connection has a 5G carrier added. */
    val hasSecondary5g: Boolean = false,
    val carrierCode: String = "",
    val carrierName: String = "",
    val signalDbm: Int? = null,
)

/** Plausible strengths. Android reports an unknown one as the smallest or largest integer, or on Wi-Fi as -127. */
private val WIFI_DBM = -126..-1
private val CELLULAR_DBM = -140..-20
private val CARRIER_CODE = Regex("[0-9]{5,6}")

/** What Android has said of a network. */
internal class NetworkReport(
    val network: Network,
    val abilities: NetworkCapabilities,
    val properties: LinkProperties,
    val mtu: Int,
)

internal val Network.key get() = networkHandle.toString()

/** Translates what Android says of a network. [cell] is null unless the network is cellular. */
internal fun describe(report: NetworkReport, cell: Cell?, isSignalFresh: Boolean, connected: Set<Network>) =
    CurrentNetwork(
        session = sessionOf(report.abilities, report.properties, cell).let {
            if (isSignalFresh) it else it.copy(signal_dbm = null)
        },
        carrierName = cell?.carrierName?.ifBlank { null },
        key = report.network.key,
        isValidated = with(report.abilities) {
            hasCapability(NET_CAPABILITY_VALIDATED) && !hasCapability(NET_CAPABILITY_CAPTIVE_PORTAL)
        },
        link = linkOf(report.properties, report.mtu, isCellular = cell != null),
        handle = report.network,
        otherKeys = (connected - report.network).map { it.key }.toSet(),
    )

/** The network's MTU if it has set one, and otherwise that of its interface. */
internal fun mtuOf(properties: LinkProperties): Int = properties.mtu.takeIf { it > 0 } ?: try {
    properties.interfaceName?.let(NetworkInterface::getByName)?.mtu?.takeIf { it > 0 } ?: ETHERNET_MTU
} catch (_: Exception) {
    // The interface has just gone, or this Android hides it from apps.
    ETHERNET_MTU
}

internal fun typeOf(abilities: NetworkCapabilities) = when {
    abilities.hasTransport(NetworkCapabilities.TRANSPORT_WIFI) -> NetworkType.NETWORK_TYPE_WIFI
    abilities.hasTransport(NetworkCapabilities.TRANSPORT_CELLULAR) -> NetworkType.NETWORK_TYPE_CELLULAR
    abilities.hasTransport(NetworkCapabilities.TRANSPORT_ETHERNET) -> NetworkType.NETWORK_TYPE_ETHERNET
    else -> NetworkType.NETWORK_TYPE_OTHER
}

private fun sessionOf(abilities: NetworkCapabilities, properties: LinkProperties, cell: Cell?) = Session(
    network = typeOf(abilities),
    radio = cell?.let(::radioOf) ?: Radio.RADIO_UNSPECIFIED,
    carrier_code = cell?.carrierCode?.takeIf(CARRIER_CODE::matches).orEmpty(),
    signal_dbm = when (cell) {
        null -> abilities.signalStrength.takeIf { it in WIFI_DBM }
        else -> cell.signalDbm?.takeIf { it in CELLULAR_DBM }
    },
    roaming = !abilities.hasCapability(NET_CAPABILITY_NOT_ROAMING),
    metered = !abilities.hasCapability(NET_CAPABILITY_NOT_METERED),
    private_dns = when {
        properties.privateDnsServerName != null -> PrivateDns.PRIVATE_DNS_STRICT
        properties.isPrivateDnsActive -> PrivateDns.PRIVATE_DNS_OPPORTUNISTIC
        else -> PrivateDns.PRIVATE_DNS_OFF
    },
)

private fun linkOf(properties: LinkProperties, mtu: Int, isCellular: Boolean) = Link(
    addresses = properties.linkAddresses.map { it.address }.toSet(),
    neighbours = properties.linkAddresses.filter { !isCellular }
        .map { Prefix.of(it.address, it.prefixLength) }.distinct().sortedBy(Prefix::toString),
    routesIpv6 = properties.routes.any { it.isDefaultRoute && it.destination.address is Inet6Address },
    resolvers = properties.dnsServers.toList(),
    resolversEncrypt = properties.isPrivateDnsActive && properties.privateDnsServerName == null,
    searchDomains = properties.domains.orEmpty().split(' ', ',').filter(String::isNotEmpty),
    proxy = properties.httpProxy?.let(::withoutScript),
    mtu = mtu,
)

/**
 * The proxy to give the VPN, which cannot have a PAC script. Android runs a network's script behind a local proxy, and
 * may say on which port.
 */
private fun withoutScript(proxy: ProxyInfo): ProxyInfo? = when {
    proxy.pacFileUrl == null || proxy.pacFileUrl == Uri.EMPTY -> proxy
    proxy.port > 0 -> ProxyInfo.buildDirectProxy(proxy.host, proxy.port)
    else -> null
}

/** LTE with carrier aggregation, which older modems report and the SDK hides. */
private const val LTE_AGGREGATED = 19

@Suppress("DEPRECATION") // The CDMA family is deprecated, and still reported by older phones.
internal fun radioOf(cell: Cell) = when (cell.technology) {
    TelephonyManager.NETWORK_TYPE_GPRS, TelephonyManager.NETWORK_TYPE_EDGE, TelephonyManager.NETWORK_TYPE_GSM,
    TelephonyManager.NETWORK_TYPE_CDMA, TelephonyManager.NETWORK_TYPE_1xRTT, TelephonyManager.NETWORK_TYPE_IDEN,
    -> Radio.RADIO_2G

    TelephonyManager.NETWORK_TYPE_UMTS, TelephonyManager.NETWORK_TYPE_HSDPA, TelephonyManager.NETWORK_TYPE_HSUPA,
    TelephonyManager.NETWORK_TYPE_HSPA, TelephonyManager.NETWORK_TYPE_HSPAP, TelephonyManager.NETWORK_TYPE_TD_SCDMA,
    TelephonyManager.NETWORK_TYPE_EVDO_0, TelephonyManager.NETWORK_TYPE_EVDO_A, TelephonyManager.NETWORK_TYPE_EVDO_B,
    TelephonyManager.NETWORK_TYPE_EHRPD,
    -> Radio.RADIO_3G

    TelephonyManager.NETWORK_TYPE_LTE, LTE_AGGREGATED -> if (cell.hasSecondary5g) Radio.RADIO_5G else Radio.RADIO_4G

    TelephonyManager.NETWORK_TYPE_NR -> Radio.RADIO_5G

    else -> Radio.RADIO_UNSPECIFIED
}
