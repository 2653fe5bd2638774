package org.pingless.android

import android.app.Activity
import android.os.ParcelFileDescriptor
import androidx.test.core.app.ActivityScenario
import androidx.test.ext.junit.runners.AndroidJUnit4
import androidx.test.platform.app.InstrumentationRegistry
import kotlinx.coroutines.delay
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeoutOrNull
import org.junit.After
import org.junit.Test
import org.junit.runner.RunWith
import org.pingless.android.storage.KeystoreKeys
import org.pingless.android.tunnel.MeasuringState
import org.pingless.measure.Measurement
import org.pingless.schema.Kind
import org.pingless.schema.Outcome
import org.pingless.schema.Timing
import java.security.Signature
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertNotNull
import kotlin.test.assertNull
import kotlin.test.assertTrue

/**
 * What only a phone can show: JNA on bionic, the real VpnService, the owner look-up and the Keystore.
 * The app is outside its own tunnel, so the traffic comes from adb's shell.
 * docs/reference/phone-check.md says how to run it.
 */
@RunWith(AndroidJUnit4::class)
class RealPhoneTest {
    private val instrumentation = InstrumentationRegistry.getInstrumentation()
    private val context = instrumentation.targetContext
    private val app = context.pingless
    private val host = checkNotNull(InstrumentationRegistry.getArguments().getString("host")) {
        "Give the argument host: a server that answers ping and listens on port 443."
    }

    @After
    fun pause() = app.measuring.pause()

    @Test
    fun aConnectionIsTimedByTheKernelAndGivenItsOwner() {
        startMeasuring()
        val since = System.currentTimeMillis() - 1000
        shell("toybox timeout 5 toybox nc $host 443")

        val record = await("a record of the shell's connection") {
            records().find { it.kind == Kind.KIND_TCP && it.timeMs >= since && "shell" in it.app?.name.orEmpty() }
        }
        assertEquals(Outcome.OUTCOME_OK, record.outcome)
        assertEquals(Timing.TIMING_KERNEL_TCP, record.timing)
        assertTrue(assertNotNull(record.rttUs) in 1..5_000_000)
    }

    @Test
    fun thePhoneIsOnlineWhileMeasuringAndAfterAPause() {
        startMeasuring()
        assertContains(shell("ping -c 3 $host"), "bytes from")

        app.measuring.pause()
        await("the tunnel to close") {
            Unit.takeUnless { app.measuring.anotherVpnIsActive() || "tun0" in shell("ip -o link") }
        }
        assertContains(shell("ping -c 3 $host"), "bytes from")
    }

    @Test
    fun theKeystoreSignsAsTheServerExpects() {
        val keys = KeystoreKeys()
        val message = "a batch".toByteArray()
        val verifier = Signature.getInstance("SHA256withECDSA")
        verifier.initVerify(keys.create("phone check"))
        try {
            verifier.update(message)
            assertTrue(verifier.verify(keys.sign("phone check", message)))
        } finally {
            keys.delete("phone check")
        }
    }

    private fun startMeasuring() {
        // What a yes to Android's VPN prompt does.
        shell("appops set ${context.packageName} ACTIVATE_VPN allow")
        app.settings.update { it.copy(disclosureAccepted = true) }
        val launch = assertNotNull(context.packageManager.getLaunchIntentForPackage(context.packageName))
        ActivityScenario.launch<Activity>(launch).use {
            assertNull(app.measuring.start())
            await("measuring to start") { app.measuring.state.value as? MeasuringState.On }
        }
    }

    private suspend fun records(): List<Measurement> {
        app.records.flush()
        return app.records.read { buildList { it.forEachRecord(::add) } }
    }

    private fun shell(command: String): String =
        ParcelFileDescriptor.AutoCloseInputStream(instrumentation.uiAutomation.executeShellCommand(command))
            .use { it.reader().readText() }

    private fun <T : Any> await(what: String, find: suspend () -> T?): T = runBlocking {
        val found = withTimeoutOrNull(60_000) {
            var found = find()
            while (found == null) {
                delay(250)
                found = find()
            }
            found
        }
        assertNotNull(found, "Waited a minute for $what. The state is ${app.measuring.state.value}.")
    }
}
