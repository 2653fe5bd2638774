package org.pingless.android.tunnel

import android.app.Notification
import android.content.ContextWrapper
import android.content.Intent
import androidx.work.testing.TestListenableWorkerBuilder
import org.junit.Test
import org.pingless.android.phone.PhoneTest
import org.pingless.android.tunnel.MeasuringState.On
import org.pingless.android.tunnel.MeasuringState.Stopped
import org.pingless.store.DeviceClock
import java.util.concurrent.TimeUnit.HOURS
import java.util.concurrent.TimeUnit.MINUTES
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertNotNull
import kotlin.test.assertNull

/** Measuring comes back after a kill, or the volunteer is told. */
internal class RestartTest : PhoneTest() {
    private val interruptionMs get() = app.measuring.interruptions.lengthMs.value

    @Test fun `a job every 15 minutes brings the service back, until measuring is paused`() {
        phone.startMeasuring()
        phone.await("the job") { phone.scheduled(RestartWorker.NAME) != null }
        val job = assertNotNull(phone.scheduled(RestartWorker.NAME))
        assertEquals(MINUTES.toMillis(15), job.periodicityInfo?.repeatIntervalMillis)
        assertContains(job.tags, RestartWorker::class.java.name)

        killAndRestartAfter(MINUTES.toMillis(15))
        assertNull(interruptionMs)

        app.measuring.pause()
        phone.awaitEnd(MeasuringState.Paused)
        runJob()
        phone.await("the job's end") { phone.scheduled(RestartWorker.NAME) == null }
        assertNull(phone.service)
    }

    @Test fun `a long gap is remembered, but not a pause or a long run`() {
        phone.startMeasuring()
        app.measuring.pause()
        phone.awaitEnd(MeasuringState.Paused)
        phone.context.clock.skippedMs += HOURS.toMillis(5)
        phone.startMeasuring()
        phone.skip(HOURS.toMillis(5))
        app.measuring.noteRunning(isStart = false)
        killAndRestartAfter(0)
        assertNull(interruptionMs)

        killAndRestartAfter(HOURS.toMillis(3))
        assertEquals(3, interruptionMs?.div(HOURS.toMillis(1)))
        assertEquals(interruptionMs, Interruptions(phone.context, app.clock).lengthMs.value)
    }

    @Test fun `after a reboot the gap counts only if Android did not start the app`() {
        fun afterBoot(id: String) = Interruptions(
            phone.context,
            object : DeviceClock by app.clock {
                override val bootId = id

                override fun sinceBootMs() = HOURS.toMillis(2)
            },
        )
        afterBoot("first").onStart()
        assertNull(afterBoot("second").apply { onBoot() }.apply { onStart() }.lengthMs.value)
        assertNull(afterBoot("third").apply { onStart() }.apply { onBoot() }.lengthMs.value)
        assertEquals(HOURS.toMillis(2), afterBoot("fourth").apply { onStart() }.lengthMs.value)
    }

    @Test fun `if Android refuses the start, a notification says so`() {
        phone.startMeasuring()
        val refusing = object : ContextWrapper(phone.context) {
            override fun startForegroundService(service: Intent) = error("not allowed from the background")
        }
        val measuring = Measuring(refusing, app.settings.choices, app.scope, app.clock)
        measuring.resume()
        assertEquals(Stopped(StopReason.START_BLOCKED), measuring.state.value)
        val notification = assertNotNull(phone.notification(Notifications.STOPPED))
        val text = notification.extras.getCharSequence(Notification.EXTRA_TEXT)
        assertContains(text.toString(), "in the background")
    }

    private fun killAndRestartAfter(gapMs: Long) {
        phone.destroyService()
        phone.await("the TUN's end") { vpn.tun == null && phone.state == MeasuringState.Starting }
        phone.context.clock.skippedMs += gapMs
        runJob()
        phone.await("measuring") { vpn.tun != null && phone.state is On }
    }

    private fun runJob() = TestListenableWorkerBuilder.from(phone.context, RestartWorker::class.java).build().doWork()
}
