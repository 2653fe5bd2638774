package org.pingless.android.study

import android.content.Context
import androidx.work.Constraints
import androidx.work.CoroutineWorker
import androidx.work.ExistingPeriodicWorkPolicy
import androidx.work.NetworkType
import androidx.work.PeriodicWorkRequestBuilder
import androidx.work.WorkManager
import androidx.work.WorkerParameters
import org.pingless.android.pingless
import java.time.Duration

/** The work that Android runs when it suits the battery. WorkManager keeps it across reboots and updates. */
internal class Schedule(private val context: Context) {
    private val work get() = WorkManager.getInstance(context)

    fun startUploads(mayUseCellular: Boolean) {
        val constraints = Constraints.Builder()
            .setRequiredNetworkType(if (mayUseCellular) NetworkType.CONNECTED else NetworkType.UNMETERED)
            .setRequiresBatteryNotLow(true)
            .build()
        val request = PeriodicWorkRequestBuilder<UploadWorker>(Duration.ofHours(1)).setConstraints(constraints).build()
        work.enqueueUniquePeriodicWork(UPLOADS, ExistingPeriodicWorkPolicy.UPDATE, request)
    }

    fun stopUploads() {
        work.cancelUniqueWork(UPLOADS)
    }

    /** Schedules the deletion of old records. It goes on during a pause, since records must expire then too. */
    fun startRetention() {
        val request = PeriodicWorkRequestBuilder<RetentionWorker>(Duration.ofHours(6)).build()
        work.enqueueUniquePeriodicWork(RETENTION, ExistingPeriodicWorkPolicy.KEEP, request)
    }

    companion object {
        const val UPLOADS = "uploads"
        const val RETENTION = "retention"
    }
}

/**
 * Uploads if that is due, which in most hours it is not. It never asks for a retry: the store keeps the back-off, and
 * the next period comes anyway.
 */
internal class UploadWorker(context: Context, parameters: WorkerParameters) : CoroutineWorker(context, parameters) {
    override suspend fun doWork(): Result {
        applicationContext.pingless.participation.uploadIfDue()
        return Result.success()
    }
}

internal class RetentionWorker(context: Context, parameters: WorkerParameters) : CoroutineWorker(context, parameters) {
    override suspend fun doWork(): Result {
        with(applicationContext.pingless) {
            records.keepOnly(settings.choices.value.retentionDays)
            participation.remindIfOverdue()
        }
        return Result.success()
    }
}
