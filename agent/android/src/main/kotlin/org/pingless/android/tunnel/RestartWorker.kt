package org.pingless.android.tunnel

import android.content.Context
import androidx.work.ExistingPeriodicWorkPolicy
import androidx.work.PeriodicWorkRequestBuilder
import androidx.work.WorkManager
import androidx.work.Worker
import androidx.work.WorkerParameters
import org.pingless.android.pingless
import java.time.Duration

/** Starts the service again after a kill. Android promises to do that itself, but many phones do not. */
internal class RestartWorker(context: Context, parameters: WorkerParameters) : Worker(context, parameters) {
    override fun doWork(): Result {
        val measuring = applicationContext.pingless.measuring
        if (measuring.needsService) measuring.resume() else cancel(applicationContext)
        return Result.success()
    }

    companion object {
        const val NAME = "restart"

        /** The shortest that Android allows. */
        private val PERIOD = Duration.ofMinutes(15)

        fun schedule(context: Context) {
            val request = PeriodicWorkRequestBuilder<RestartWorker>(PERIOD).setInitialDelay(PERIOD).build()
            WorkManager.getInstance(context).enqueueUniquePeriodicWork(NAME, ExistingPeriodicWorkPolicy.KEEP, request)
        }

        private fun cancel(context: Context) = WorkManager.getInstance(context).cancelUniqueWork(NAME)
    }
}
