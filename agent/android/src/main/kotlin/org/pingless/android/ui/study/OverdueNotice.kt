package org.pingless.android.ui.study

import android.text.format.DateUtils
import androidx.compose.material3.Text
import androidx.compose.material3.TextButton
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.ui.res.stringResource
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import org.pingless.android.R
import org.pingless.android.study.Obstacle
import org.pingless.android.study.SUGGESTED_ALLOWANCE_BYTES
import org.pingless.android.study.obstacle
import org.pingless.android.ui.WhileVisible
import org.pingless.android.ui.advice
import org.pingless.android.ui.components.Busy
import org.pingless.android.ui.components.Notice
import org.pingless.android.ui.components.byteSize
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.moment
import org.pingless.study.BACKLOG_DAYS
import org.pingless.study.Membership

/** Says why records have been waiting for days, with a button that gets them sent. Otherwise it shows nothing. */
@Composable
internal fun OverdueNotice(model: StudyModel, onRenew: () -> Unit) {
    val state by model.state.collectAsStateWithLifecycle()
    val membership = state.membership?.takeIf { model.participation.isOverdue() } ?: return
    val choices by model.choices.collectAsStateWithLifecycle()
    val network by model.network.collectAsStateWithLifecycle()
    val traffic by model.trafficMeter.traffic.collectAsStateWithLifecycle()
    WhileVisible { model.trafficMeter.refresh() }
    val obstacle = membership.obstacle(network, choices.cellularBytesPerMonth, traffic.ownCellularBytesThisMonth)
    val failure = model.uploading.failure?.reason ?: membership.lastFailure.takeIf { obstacle == Obstacle.FAILURE }
    val why = stringResource(failure?.advice ?: obstacle.explanation)
    Notice(stringResource(R.string.overdue_title), "$why\n\n${stakes(membership)}") {
        when {
            model.uploading.isRunning || state.uploading != null -> Busy(stringResource(R.string.uploading))

            obstacle == Obstacle.NEW_TERMS -> TextButton(onRenew) { Text(stringResource(R.string.renew_action)) }

            obstacle == Obstacle.WIFI_ONLY -> TextButton(model::allowCellularAndUpload) {
                Text(stringResource(R.string.overdue_allow, byteSize(SUGGESTED_ALLOWANCE_BYTES)))
            }

            else -> TextButton(model::upload) { Text(stringResource(R.string.upload_now)) }
        }
    }
}

@Composable
private fun stakes(membership: Membership): String {
    val waiting = stringResource(
        R.string.overdue_waiting,
        moment(checkNotNull(membership.waitingSinceMs), DateUtils.FORMAT_SHOW_DATE),
        counted(R.plurals.records, membership.waitingRecords),
        byteSize(CALL_BYTES + membership.waitingRecords * RECORD_BYTES),
        counted(R.plurals.days, BACKLOG_DAYS),
    )
    if (membership.lostRecords == 0L) return waiting
    return "$waiting ${stringResource(R.string.overdue_lost, counted(R.plurals.records, membership.lostRecords))}"
}

private val Obstacle.explanation
    get() = when (this) {
        Obstacle.NEW_TERMS -> R.string.overdue_new_terms
        Obstacle.ROAMING -> R.string.overdue_roaming
        Obstacle.WIFI_ONLY -> R.string.overdue_wifi_only
        Obstacle.ALLOWANCE_USED -> R.string.overdue_allowance_used
        Obstacle.FAILURE, Obstacle.NOT_SCHEDULED -> R.string.overdue_not_scheduled
    }

// Rounded up, since a real phone has more names to send than the benchmark's made-up one.
private const val RECORD_BYTES = 20
private const val CALL_BYTES = 10_000
