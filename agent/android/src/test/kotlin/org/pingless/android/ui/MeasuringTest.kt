package org.pingless.android.ui

import android.Manifest
import android.app.Activity
import android.content.Intent
import android.net.ConnectivityManager
import android.net.NetworkCapabilities
import android.os.Build
import android.provider.Settings
import org.junit.Test
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.tunnel.MeasuringState
import org.pingless.android.tunnel.StopReason
import org.pingless.schema.Isp
import org.pingless.schema.Kind
import org.pingless.schema.PrivateDns
import org.pingless.schema.Radio
import org.robolectric.Shadows.shadowOf
import org.robolectric.shadows.ShadowNetwork
import org.robolectric.shadows.ShadowNetworkCapabilities
import org.robolectric.shadows.ShadowVpnService
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue

internal class MeasuringTest : ScreenTest() {
    private fun agreeAndAnswerPrompt(result: Int) {
        ShadowVpnService.setPrepareResult(Intent("the VPN prompt"))
        openApp(isFirstRun = true)
        see("It runs as a VPN")
        tap("Agree and start measuring")
        val prompt = shadowOf(activity).nextStartedActivity
        if (result == Activity.RESULT_OK) ShadowVpnService.setPrepareResult(null)
        shadowOf(activity).receiveResult(prompt, result, null)
    }

    @Test fun `one tap and Android's two prompts start measuring`() {
        agreeAndAnswerPrompt(Activity.RESULT_OK)
        runService()
        assertEquals(
            listOf(Manifest.permission.POST_NOTIFICATIONS).takeIf { Build.VERSION.SDK_INT >= 33 },
            shadowOf(activity).lastRequestedPermission?.requestedPermissions?.asList(),
        )
    }

    @Test fun `a refused prompt is explained`() {
        agreeAndAnswerPrompt(Activity.RESULT_CANCELED)
        see("Android did not allow the VPN", "choose OK")
        assertNull(shadowOf(context).nextStartedService)
        tap("VPN settings")
        assertEquals(Settings.ACTION_VPN_SETTINGS, shadowOf(activity).nextStartedActivity.action)
    }

    @Test fun `declining closes the app and starts nothing`() {
        openApp(isFirstRun = true)
        tap("Not now")
        assertTrue(activity.isFinishing)
        assertFalse(app.settings.choices.value.disclosureAccepted)
        assertNull(shadowOf(context).nextStartedService)
    }

    @Test fun `another VPN is replaced only after a yes`() {
        val other = ShadowNetwork.newInstance(200)
        val abilities = ShadowNetworkCapabilities.newInstance()
        shadowOf(abilities).addTransportType(NetworkCapabilities.TRANSPORT_VPN)
        with(shadowOf(context.getSystemService(ConnectivityManager::class.java))) {
            addNetwork(other, null)
            setNetworkCapabilities(other, abilities)
        }
        openApp()
        tap("Start")
        see("Switch off your other VPN?")
        tap("Cancel")
        assertNull(shadowOf(context).nextStartedService)
        tap("Start")
        tap("Switch to Pingless")
        runService()
    }

    @Test fun `each stop says what to do, and whether the network still works`() {
        openApp()
        for (reason in StopReason.entries) {
            tap("Start")
            runService()
            app.measuring.stop(reason)
            see("Tap Start", "work as usual")
        }
        tap("Start")
        runService()
        app.measuring.report(MeasuringState.Stopped(StopReason.RELAY_FAILED, lockdown = true), holdsTunnel = false)
        see("Tap Start", "your apps have no network")
    }

    @Test fun `it says why nothing is recorded`() {
        openApp()
        tap("Start")
        runService()
        assertAbsent("Nothing is recorded")
        context.network.value = CurrentNetwork(WIFI, isValidated = false)
        see("needs a sign-in", "Nothing is recorded")
        context.network.value = CurrentNetwork(WIFI)
        app.measuring.report(MeasuringState.On(false, false, isChangingNetwork = true), holdsTunnel = true)
        see("until your apps have been quiet")
    }

    @Test fun `after an interruption a card leads to the battery settings, until it is dismissed`() {
        openApp()
        tap("Start")
        runService()
        app.measuring.noteRunning(isStart = true)
        context.clock.skippedMs += 3 * HOUR_MS
        app.measuring.noteRunning(isStart = true)
        see("Measuring was interrupted", "about 3 hours")
        tap("Battery settings")
        val opened = shadowOf(activity).nextStartedActivity
        assertEquals(Settings.ACTION_APPLICATION_DETAILS_SETTINGS, opened.action)
        assertEquals("package:${context.packageName}", opened.dataString)
        tap("Dismiss")
        assertAbsent("Measuring was interrupted")
    }

    @Test fun `measuring is paused and resumed`() {
        openApp()
        tap("Start")
        runService()
        tap("Pause")
        see("Paused")
        tap("Resume")
        runService()
    }

    @Test fun `the network, its provider and its DNS time are at the top`() {
        measure(listOf(connection(null, 12).copy(kind = Kind.KIND_DNS)))
        openApp()
        see("Wi-Fi", "Provider unknown")
        context.network.value =
            CurrentNetwork(WIFI.copy(isp = Isp(name = "Example Fibre")), ispAttribution = "Names from Example Data")
        see("Wi-Fi", "Example Fibre")
        see("Names from Example Data")
        see("DNS time", "12 ms")
        context.network.value = CurrentNetwork(
            CELLULAR.copy(radio = Radio.RADIO_5G, private_dns = PrivateDns.PRIVATE_DNS_STRICT),
            carrierName = "Example Mobile",
        )
        see("Cellular · 5G", "Example Mobile")
        see("DNS time", "Hidden")
        see("Private DNS encrypts look-ups")
        context.network.value = null
        see("No network")
    }
}
