package org.pingless.android.tunnel

import android.content.pm.PackageManager
import android.net.IpPrefix
import android.net.VpnService
import android.os.Build
import android.os.ParcelFileDescriptor
import android.system.OsConstants
import org.pingless.android.R
import org.pingless.android.network.Prefix

/** Makes a TUN, which takes the place of this app's last one. Null if this app is not the phone's VPN. */
internal fun VpnService.establish(plan: TunnelPlan): ParcelFileDescriptor? = with(Builder()) {
    setSession(getString(R.string.tunnel_name))
    Notifications(this@establish).openApp()?.let(::setConfigureIntent)
    setMtu(plan.mtu)
    plan.addresses.forEach { addAddress(it, Prefix.of(it).length) }
    // A family that the TUN lacks would be blocked outright.
    allowFamily(OsConstants.AF_INET6)
    if (Build.VERSION.SDK_INT >= 33) {
        plan.routes.forEach { addRoute(it.address, it.length) }
        plan.holes.forEach { excludeRoute(IpPrefix(it.address, it.length)) }
    } else {
        plan.routesAroundHoles.forEach { addRoute(it.address, it.length) }
    }
    plan.resolvers.forEach(::addDnsServer)
    plan.searchDomains.forEach(::addSearchDomain)
    plan.proxy?.let(::setHttpProxy)
    for (name in plan.disallowedApps) {
        try {
            addDisallowedApplication(name)
        } catch (_: PackageManager.NameNotFoundException) {
            // It has been uninstalled.
        }
    }
    if (plan.allowsBypass) allowBypass()
    // These two make the VPN as metered as the default network is, and no more.
    setMetered(false)
    setUnderlyingNetworks(null)
    establish()
}
