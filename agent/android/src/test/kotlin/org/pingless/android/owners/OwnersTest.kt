package org.pingless.android.owners

import android.content.Intent
import android.content.IntentFilter
import android.net.ConnectivityManager
import kotlinx.coroutines.launch
import org.junit.Test
import org.pingless.android.network.Link
import org.pingless.android.phone.PhoneTest
import org.pingless.android.phone.webLinks
import org.pingless.measure.AppSocket
import org.pingless.measure.Owner
import org.pingless.schema.App
import org.pingless.schema.OwnerKind.OWNER_KIND_APP
import org.pingless.schema.OwnerKind.OWNER_KIND_BROWSER
import org.pingless.schema.OwnerKind.OWNER_KIND_SYSTEM_RESOLVER
import java.io.File
import java.net.InetSocketAddress
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertEquals

internal class OwnersTest : PhoneTest() {
    private val launcher = IntentFilter(Intent.ACTION_MAIN).apply { addCategory(Intent.CATEGORY_LAUNCHER) }

    @Test fun `an owner is named only as far as is certain`() {
        phone.install("com.example.news", 10_001, version = "7.2", opens = webLinks("news.example.com"))
        phone.install("com.example.browser", 10_002, sharedName = "com.example.alone", opens = webLinks())
        phone.install("com.example.mail", 10_003, sharedName = "com.example.suite")
        phone.install("com.example.calendar", 10_003, sharedName = "com.example.suite")
        phone.install("com.example.settings", 1000, sharedName = "android.uid.system")
        phone.install("com.android.providers.downloads", 10_004)
        val expected = mapOf(
            10_001 to App("com.example.news", "7.2", OWNER_KIND_APP),
            10_002 to App("com.example.browser", "1.0", OWNER_KIND_BROWSER),
            10_003 to App("com.example.suite", "", OWNER_KIND_APP),
            10_004 to App("com.android.providers.downloads", "1.0", OWNER_KIND_BROWSER),
            1000 to App("android.uid.system", "", OWNER_KIND_APP),
            1051 to App("dns", "", OWNER_KIND_SYSTEM_RESOLVER),
            0 to null,
            10_999 to null,
        )
        assertEquals(expected, expected.mapValues { app.apps.owning(it.key) })
        assertEquals(setOf("com.example.mail", "com.example.suite"), app.apps.recordedAs(setOf("com.example.mail")))
    }

    @Test fun `a browser lends its privacy to the apps that share its UID`() {
        val packages = listOf(Installed("a", "1", "shared", isBrowser = false), Installed("b", "1", "shared", true))
        assertEquals(App("shared", "", OWNER_KIND_BROWSER), appOf(1_010_001, packages))
    }

    @Test fun `names are ready before they are needed, and change only when Android announces it`() {
        phone.install("com.example.news", 10_001, version = "1", opens = launcher)
        val names = AppNames(phone.context, app.apps)
        val changes = AtomicInteger()
        app.scope.launch { names.follow(onPackageChange = { changes.incrementAndGet() }) }
        phone.await("the names") {
            phone.announcePackage(10_999)
            changes.get() > 0
        }

        // A look-up from here on would find the update.
        phone.install("com.example.news", 10_001, version = "2", opens = webLinks())
        phone.context.clock.skippedMs += 3_600_000
        assertEquals(App("com.example.news", "1", OWNER_KIND_APP), names.owning(10_001))
        phone.announcePackage(10_001)
        phone.await("the update") { names.owning(10_001) == App("com.example.news", "2", OWNER_KIND_BROWSER) }
    }

    @Test fun `the manifest lets the app see each package that it must leave outside`() {
        val manifest = File("src/main/AndroidManifest.xml").readText()
        val named = Regex("""<package android:name="(.+?)"""").findAll(manifest).map { it.groupValues[1] }
        assertEquals(FAIL_BEHIND_A_VPN, named.toSet())
    }

    @Test fun `a refused or failed look-up spoils no other`() {
        phone.install("com.example.news", 10_001)
        vpn.ownerOf = { protocol, local, _ ->
            if (local.port == 1) throw SecurityException("not the active VPN")
            if (protocol == 6) 10_001 else -1
        }
        val remote = InetSocketAddress("203.0.113.1", 443)
        val sockets = listOf(1 to true, 2 to true, 3 to false)
            .map { (port, isTcp) -> AppSocket(isTcp, InetSocketAddress("198.19.255.2", port), remote) }
        val connectivity = phone.context.getSystemService(ConnectivityManager::class.java)
        val owners = AndroidDevice(connectivity, AppNames(phone.context, app.apps), app.clock, ::Link).owners(sockets)
        assertEquals(listOf(null, Owner(App("com.example.news", "1.0", OWNER_KIND_APP), 10_001), null), owners)
    }

    @Test fun `the apps to exclude are those with a launcher icon, but for this one`() {
        phone.install("com.example.news", 10_001, opens = launcher)
        phone.install("com.example.hidden", 10_002)
        assertEquals(listOf("com.example.news"), app.apps.launchable())
    }
}
