package org.pingless.android.tunnel

import org.pingless.android.owners.InstalledApps
import org.pingless.measure.AppSocket
import org.pingless.measure.Device
import org.pingless.measure.Owner
import org.pingless.schema.App
import org.pingless.schema.OwnerKind

/**
 * Works out which apps stay outside the tunnel. Asking the package manager is slow, so its answers are kept.
 *
 * @param packageChanges counts the installations, updates and removals so far.
 */
internal class ExcludedApps(private val apps: InstalledApps, private val packageChanges: () -> Int) {
    private var changesSeen = -1
    private var neverTunnelled = emptySet<String>()
    private var chosen = emptySet<String>()
    private var chosenAsRecorded = emptySet<String>()

    /** The package names of those that the volunteer chose, and of those that fail behind a VPN. */
    val packages get() = neverTunnelled + chosen

    fun exclusions(lockdown: Boolean) = Exclusions(chosenAsRecorded, areTunnelled = lockdown)

    /** Takes in the volunteer's present choice. It blocks if that or a package has changed. */
    fun update(nowChosen: Set<String>) {
        val changes = packageChanges()
        if (changes != changesSeen) neverTunnelled = apps.neverTunnelled()
        if (nowChosen != chosen) chosenAsRecorded = apps.recordedAs(nowChosen)
        changesSeen = changes
        chosen = nowChosen
    }
}

/**
 * The apps that the volunteer has excluded, as records name them. [areTunnelled] is true under lockdown, when their
 * traffic goes through the tunnel all the same.
 */
internal class Exclusions(private val apps: Set<String> = emptySet(), private val areTunnelled: Boolean = false) {
    /**
     * Whether [app] may be an excluded one. The system's resolver asks for any app, and an unknown owner may be any.
     */
    fun mayCover(app: App?) = when {
        app == null || app.kind == OwnerKind.OWNER_KIND_SYSTEM_RESOLVER -> areTunnelled && apps.isNotEmpty()
        else -> app == HIDDEN.app || app.name in apps
    }
}

/** Stands for any excluded app. It is marked as a browser, so that its DNS answers name no other app's connections. */
private val HIDDEN = Owner(App(kind = OwnerKind.OWNER_KIND_BROWSER), instance = -1)

internal class ExcludingDevice(private val device: Device, private val exclusions: () -> Exclusions) :
    Device by device {
    override fun owners(sockets: List<AppSocket>) =
        device.owners(sockets).map { if (exclusions().mayCover(it?.app)) HIDDEN else it }
}
