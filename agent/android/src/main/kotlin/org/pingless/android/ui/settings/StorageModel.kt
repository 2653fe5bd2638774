package org.pingless.android.ui.settings

import android.app.Application
import android.content.ClipData
import android.content.Context
import android.content.Intent
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import androidx.core.content.FileProvider
import androidx.lifecycle.AndroidViewModel
import androidx.lifecycle.viewModelScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import org.pingless.android.R
import org.pingless.android.storage.Records
import org.pingless.android.storage.TrafficMeter
import org.pingless.android.study.Participation
import org.pingless.android.ui.Task
import org.pingless.store.AgentException
import org.pingless.store.Store
import org.pingless.store.StoreReason
import org.pingless.store.writeCsv
import org.pingless.store.writeFlowsCsv
import java.io.File
import java.io.IOException
import java.util.concurrent.TimeUnit

/** Exports and erases the records. The two share a task, so that neither runs during the other. */
internal class StorageModel(
    application: Application,
    private val records: Records,
    private val participation: Participation,
    val trafficMeter: TrafficMeter,
) : AndroidViewModel(application) {
    val task = Task(viewModelScope)

    /** The share sheet for a finished export, until the screen has opened it. */
    var shareSheet by mutableStateOf<Intent?>(null)

    /** A string that says how the last task ended, where nothing else shows it. */
    var outcome by mutableStateOf<Int?>(null)

    init {
        // The app that was given the file may read it later, so it is kept for a while.
        viewModelScope.launch(Dispatchers.IO) {
            val oldestMs = System.currentTimeMillis() - TimeUnit.HOURS.toMillis(1)
            Export.entries.map { it.file(application) }.filter { it.lastModified() < oldestMs }.forEach(File::delete)
        }
    }

    fun export(export: Export) = task.run {
        outcome = null
        val file = export.file(getApplication())
        records.flush()
        val count = records.read { store ->
            try {
                file.parentFile?.mkdirs()
                file.bufferedWriter().use { export.write(store, it) }
            } catch (failure: Exception) {
                // Whether it failed or was cancelled, half an export is of no use.
                file.delete()
                if (failure !is IOException) throw failure
                throw AgentException(StoreReason.STORE_FAILED, failure.message, failure)
            }
        }
        if (count == 0L) outcome = R.string.export_empty else shareSheet = shareSheet(getApplication(), file)
    }

    fun erase() = task.run {
        outcome = null
        records.erase()
        participation.refresh()
        deleteExport(getApplication())
        outcome = R.string.erased
    }
}

/** Android wants a class of the app's own in the manifest. */
class ExportProvider : FileProvider()

/** A CSV file that can be shared. [write] returns the number of its rows. */
internal enum class Export(private val fileName: String, val write: Store.(Appendable) -> Long) {
    RECORDS("pingless.csv", Store::writeCsv),
    FLOWS("pingless-data-use.csv", Store::writeFlowsCsv),
    ;

    fun file(context: Context) = File(context.cacheDir, "export/$fileName")
}

/** Deletes the exported files. They are copies of the records, so they go when those do. */
internal suspend fun deleteExport(context: Context) =
    withContext(Dispatchers.IO) { Export.entries.forEach { it.file(context).delete() } }

private fun shareSheet(context: Context, file: File): Intent {
    val uri = FileProvider.getUriForFile(context, "${context.packageName}.export", file)
    val send = Intent(Intent.ACTION_SEND).setType("text/csv").putExtra(Intent.EXTRA_STREAM, uri)
        .addFlags(Intent.FLAG_GRANT_READ_URI_PERMISSION)
    send.clipData = ClipData.newRawUri(file.name, uri)
    return Intent.createChooser(send, null)
}
