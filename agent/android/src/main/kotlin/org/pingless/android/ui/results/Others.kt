package org.pingless.android.ui.results

import androidx.compose.material3.OutlinedButton
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import androidx.compose.ui.res.stringResource
import androidx.lifecycle.ViewModel
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import androidx.lifecycle.viewModelScope
import org.pingless.android.R
import org.pingless.android.storage.Records
import org.pingless.android.study.Participation
import org.pingless.android.ui.FailureNotice
import org.pingless.android.ui.Task
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Fact
import org.pingless.android.ui.components.Heading
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.Titled
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.latency
import org.pingless.schema.GetPublishedResponse
import org.pingless.study.Comparison
import org.pingless.study.JoinLink
import org.pingless.study.compareWith

internal class Compared(val study: JoinLink?, val published: GetPublishedResponse, val rows: List<Comparison>)

/** Fetches the study's published figures when the volunteer asks. One download serves every app's screen. */
internal class OthersModel(private val participation: Participation, private val records: Records) : ViewModel() {
    val study = participation.state
    val task = Task(viewModelScope)
    var compared by mutableStateOf<Compared?>(null)
        private set

    fun fetch() = task.run {
        val link = study.value.membership?.link
        val published = participation.read { it.published() }
        compared = Compared(link, published, records.read { it.compareWith(published) })
    }
}

/** This phone's median beside other volunteers' on the same provider. Outside a study it shows nothing. */
@Composable
internal fun Others(app: String, model: OthersModel) {
    val study by model.study.collectAsStateWithLifecycle()
    val link = study.membership?.link ?: return
    val compared = model.compared?.takeIf { it.study?.grpc == link.grpc }
    Heading(stringResource(R.string.others))
    model.task.failure?.let { FailureNotice(R.string.others_failed, it.reason) }
    Panel {
        if (compared == null) Aside(stringResource(R.string.others_text)) else Figures(compared, app)
        if (model.task.isRunning) {
            Busy()
        } else {
            val label = if (compared == null) R.string.others_fetch else R.string.others_fetch_again
            OutlinedButton(model::fetch) { Text(stringResource(label)) }
        }
    }
}

@Composable
private fun Figures(compared: Compared, app: String) {
    val published = compared.published
    val rows = compared.rows.filter { it.others.app == app }
    if (rows.isEmpty()) {
        return Aside(
            stringResource(if (published.month.isEmpty()) R.string.others_unpublished else R.string.others_none),
        )
    }
    for (row in rows) {
        Titled(row.others.isp, counted(R.plurals.others_devices, row.others.devices.toLong()))
        Fact(stringResource(R.string.others_yours), latency(row.medianMs))
        Fact(stringResource(R.string.others_theirs), latency(row.others.median_ms.toDouble()))
    }
    if (published.synthetic) Text(stringResource(R.string.others_synthetic))
    Aside("${stringResource(R.string.others_method, published.month)} ${published.attribution}".trim())
}
