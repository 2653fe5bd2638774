package org.pingless.android.owners

import org.pingless.schema.App
import org.pingless.schema.OwnerKind

/** One of the packages that run under a UID. */
internal data class Installed(val name: String, val version: String, val sharedName: String?, val isBrowser: Boolean)

/** AID_DNS, which owns the resolver's sockets unless it has handed them to the asking app. */
private const val RESOLVER_UID = 1051
private const val FIRST_APP_UID = 10_000
private const val UIDS_PER_USER = 100_000

/** Root, the system server and the resolver, which have sockets on every phone. */
internal val SYSTEM_UIDS = listOf(0, 1000, RESOLVER_UID)

/** The download manager fetches what a browser was asked for, so it gets a browser's privacy. */
private const val DOWNLOADS = "com.android.providers.downloads"

/** Who to name for a socket of [uid], or null if that is not certain. */
internal fun appOf(uid: Int, packages: List<Installed>): App? {
    val id = uid % UIDS_PER_USER
    if (id == RESOLVER_UID) return App(name = "dns", kind = OwnerKind.OWNER_KIND_SYSTEM_RESOLVER)
    // The kernel also gives root's UID to a socket that was closed.
    if (id <= 0) return null
    val isBrowser = packages.any { it.isBrowser || it.name == DOWNLOADS }
    val kind = if (isBrowser) OwnerKind.OWNER_KIND_BROWSER else OwnerKind.OWNER_KIND_APP
    // Native services run under the system's UIDs too, so there even a lone package is not the only user.
    val only = packages.singleOrNull()?.takeIf { id >= FIRST_APP_UID }
    if (only != null) return App(only.name, only.version, kind)
    return packages.firstNotNullOfOrNull { it.sharedName }?.let { App(name = it, kind = kind) }
}
