package org.pingless.android.ui.study

import androidx.compose.foundation.clickable
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.lazy.LazyListScope
import androidx.compose.foundation.lazy.itemsIndexed
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.produceState
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.text.font.FontFamily
import androidx.compose.ui.unit.dp
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import org.pingless.android.R
import org.pingless.android.study.Participation
import org.pingless.android.ui.FailureNotice
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Fact
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.Heading
import org.pingless.android.ui.components.ListRow
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.Placard
import org.pingless.android.ui.components.Titled
import org.pingless.android.ui.components.byteSize
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.dotted
import org.pingless.android.ui.components.latency
import org.pingless.android.ui.components.moment
import org.pingless.android.ui.components.number
import org.pingless.android.ui.results.label
import org.pingless.measure.Measurement
import org.pingless.schema.LoadDirection
import org.pingless.store.AgentException
import org.pingless.store.fieldsOf
import org.pingless.study.NextUpload
import java.text.NumberFormat

/** The next batch, decoded from the very bytes that would be sent. */
@Composable
internal fun NextUploadScreen(participation: Participation, onBack: () -> Unit) =
    StudyPage(R.string.next_title, participation, onBack, { nextUpload() }) { next ->
        if (next == null) {
            item { Placard(Glyphs.check, stringResource(R.string.next_none), stringResource(R.string.next_none_text)) }
            return@StudyPage
        }
        item { Totals(next) }
        if (next.records.isNotEmpty()) item { Heading(stringResource(R.string.next_records)) }
        itemsIndexed(next.records) { index, record ->
            Unfolding(index, next.records.size, record.title(), record.gist()) { fieldsOf(record) }
        }
        item { Heading(stringResource(R.string.next_networks)) }
        itemsIndexed(next.sessions) { index, session ->
            val title = stringResource(session.network.label)
            val isp = session.isp?.name?.ifEmpty { null }
            Unfolding(index, next.sessions.size, title, isp) { fieldsOf(session = session) }
        }
    }

@Composable
internal fun HistoryScreen(participation: Participation, onBack: () -> Unit) =
    StudyPage(R.string.history_title, participation, onBack, { read { it.history() } }) { batches ->
        if (batches.isEmpty()) {
            item {
                Placard(Glyphs.flask, stringResource(R.string.history_none), stringResource(R.string.history_none_text))
            }
        }
        itemsIndexed(batches) { index, batch ->
            ListRow(index, batches.size) {
                val rejected = counted(R.plurals.rejected, batch.rejectedRecords).takeIf { batch.rejectedRecords > 0 }
                val size = byteSize(batch.bytes)
                Titled(moment(batch.timeMs), dotted(counted(R.plurals.records, batch.records), size, rejected))
            }
        }
    }

/** A page about what [query] finds in the store. It is read again after each upload. */
@Composable
private fun <T> StudyPage(
    title: Int,
    participation: Participation,
    onBack: () -> Unit,
    query: suspend Participation.() -> T,
    content: LazyListScope.(T) -> Unit,
) {
    val lastUploadMs = participation.state.collectAsStateWithLifecycle().value.membership?.lastUploadMs
    val found by produceState<Result<T>?>(null, lastUploadMs) {
        value = try {
            Result.success(participation.query())
        } catch (failure: AgentException) {
            Result.failure(failure)
        }
    }
    Page(stringResource(title), onBack) {
        if (found == null) item { Busy() }
        found?.fold({ content(it) }) { item { FailureNotice(R.string.store_failed, (it as AgentException).reason) } }
    }
}

@Composable
private fun Totals(next: NextUpload) = Panel {
    Text(stringResource(R.string.next_text), style = typography.bodyMedium)
    val size = dotted(counted(R.plurals.records, next.records.size.toLong()), byteSize(next.bytes))
    Fact(stringResource(R.string.next_size), size)
    Fact(stringResource(R.string.next_waiting), counted(R.plurals.records, next.waitingRecords))
    Fact(stringResource(R.string.next_covered), counted(R.plurals.minutes, (next.coveredSeconds + 59) / 60))
    Fact(stringResource(R.string.next_dropped), number(next.droppedRecords))
    Aside(stringResource(R.string.next_also))
}

@Composable
private fun Measurement.title() = domain ?: stringResource(R.string.next_no_name)

@Composable
private fun Measurement.gist() = dotted(
    app?.name ?: stringResource(R.string.app_unknown),
    moment(timeMs),
    goodputKbps?.let { speed(it) } ?: rttUs?.let { latency(it / 1000.0) } ?: stringResource(outcome.label),
)

@Composable
private fun Measurement.speed(kbps: Int) = stringResource(
    if (loadDirection == LoadDirection.LOAD_DIRECTION_UPLOAD) R.string.next_upload else R.string.next_download,
    NumberFormat.getInstance().format(kbps / 1000.0),
)

@Composable
private fun Unfolding(index: Int, count: Int, title: String, detail: String?, fields: () -> Map<String, Any?>) {
    var isOpen by rememberSaveable { mutableStateOf(false) }
    val label = stringResource(if (isOpen) R.string.fields_hide else R.string.fields_show)
    ListRow(index, count, action = Modifier.clickable(onClickLabel = label) { isOpen = !isOpen }) {
        Column {
            Titled(title, detail)
            if (isOpen) {
                val lines = fields().filterValues { it != null }.entries.joinToString("\n") { (name, value) ->
                    "$name: ${if (value is List<*>) value.joinToString() else value}"
                }
                Text(
                    lines,
                    Modifier.padding(top = 8.dp),
                    fontFamily = FontFamily.Monospace,
                    style = typography.bodySmall,
                )
            }
        }
    }
}
