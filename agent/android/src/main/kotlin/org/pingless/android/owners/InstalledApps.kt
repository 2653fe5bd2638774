package org.pingless.android.owners

import android.content.Context
import android.content.Intent
import android.content.pm.PackageInfo
import android.content.pm.PackageManager
import android.net.ConnectivityManager
import android.net.Uri
import android.telephony.VisualVoicemailService
import org.pingless.schema.App

/** Apps that are known to fail behind any VPN, and that no intent finds. The manifest's `<queries>` name them too. */
internal val FAIL_BEHIND_A_VPN = setOf(
    // Android Auto
    "com.google.android.projection.gearhead",
    // RCS
    "com.google.android.apps.messaging",
    "com.google.android.ims",
    // Carriers' voicemail
    "com.att.mobile.android.vvm",
    "com.comcast.modesto.vvm.client",
    "com.dish.vvm",
    "com.metropcs.service.vvm",
    "com.mizmowireless.vvm",
    "com.samsung.attvvm",
    "com.tmobile.vvm.application",
    "com.vna.service.vvm",
)

/**
 * What the package manager lets this app see: what the manifest's `<queries>` name, and the system's own.
 * Every method blocks.
 */
internal class InstalledApps(private val context: Context) {
    private val packages get() = context.packageManager

    /** The packages that a volunteer may exclude. */
    fun launchable(): List<String> =
        (activities(Intent(Intent.ACTION_MAIN).addCategory(Intent.CATEGORY_LAUNCHER)) - context.packageName).sorted()

    /** The sign-in page for captive portals, Android Auto, and the carrier's calling, messaging and voicemail. */
    fun neverTunnelled(): Set<String> = activities(Intent(ConnectivityManager.ACTION_CAPTIVE_PORTAL_SIGN_IN)) +
        systemServices(IMS_SERVICE) + systemServices(VisualVoicemailService.SERVICE_INTERFACE) +
        FAIL_BEHIND_A_VPN.filter { infoOf(it) != null }

    fun owning(uid: Int): App? = owning(uid, lazy(::browsers))

    /** The resolver, the system and every app with a launcher icon, by UID. */
    fun likelyOwners(): Map<Int, App?> {
        val browsers = lazy(::browsers)
        val uids = launchable().mapNotNull { infoOf(it)?.applicationInfo?.uid } + SYSTEM_UIDS
        return uids.distinct().associateWith { owning(it, browsers) }
    }

    /** The names under which the traffic of these packages may be recorded: their own, or a shared UID's. */
    fun recordedAs(names: Set<String>): Set<String> = names + names.mapNotNull { infoOf(it)?.sharedUserId }

    private fun owning(uid: Int, browsers: Lazy<Set<String>>): App? {
        val installed = namesOf(uid).map { name ->
            val info = infoOf(name) ?: return appOf(uid, emptyList())
            Installed(name, info.versionName.orEmpty(), info.sharedUserId, isBrowser = name in browsers.value)
        }
        return appOf(uid, installed)
    }

    private fun namesOf(uid: Int): List<String> = try {
        packages.getPackagesForUid(uid).orEmpty().asList()
    } catch (_: SecurityException) {
        // The UID is from another profile.
        emptyList()
    }

    private fun infoOf(name: String): PackageInfo? = try {
        packages.getPackageInfo(name, 0)
    } catch (_: PackageManager.NameNotFoundException) {
        null
    }

    /** Finds the browsers: a link without a host matches only the apps that open any page. */
    private fun browsers() = listOf("http", "https").flatMap { scheme ->
        activities(Intent(Intent.ACTION_VIEW, Uri.fromParts(scheme, "", null)).addCategory(Intent.CATEGORY_BROWSABLE))
    }.toSet()

    /** The packages with an activity for [intent]. Without MATCH_ALL, a default browser hides the others. */
    private fun activities(intent: Intent) =
        packages.queryIntentActivities(intent, PackageManager.MATCH_ALL).map { it.activityInfo.packageName }.toSet()

    private fun systemServices(action: String) =
        packages.queryIntentServices(Intent(action), PackageManager.MATCH_SYSTEM_ONLY).map {
            it.serviceInfo.packageName
        }

    private companion object {
        const val IMS_SERVICE = "android.telephony.ims.ImsService"
    }
}
