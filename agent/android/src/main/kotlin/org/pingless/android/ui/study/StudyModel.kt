package org.pingless.android.ui.study

import android.app.Application
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import androidx.lifecycle.AndroidViewModel
import androidx.lifecycle.viewModelScope
import kotlinx.coroutines.flow.StateFlow
import org.pingless.android.Preferences
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.storage.TrafficMeter
import org.pingless.android.study.Participation
import org.pingless.android.study.SUGGESTED_ALLOWANCE_BYTES
import org.pingless.android.ui.Task
import org.pingless.android.ui.settings.deleteExport
import org.pingless.store.AgentException
import org.pingless.study.JoinLink
import org.pingless.study.StudyReason
import org.pingless.study.Terms

/** The volunteer's dealings with a study. No request is made but in answer to a tap. */
internal class StudyModel(
    application: Application,
    val participation: Participation,
    private val settings: Preferences,
    val network: StateFlow<CurrentNetwork?>,
    val trafficMeter: TrafficMeter,
) : AndroidViewModel(application) {
    private var signUp: SignUp? = null
    val state = participation.state
    val choices = settings.choices
    val uploading = Task(viewModelScope)
    val leaving = Task(viewModelScope)

    fun upload() = uploading.run { participation.uploadNow() }

    fun allowCellularAndUpload() {
        allowCellular(SUGGESTED_ALLOWANCE_BYTES)
        upload()
    }

    /** What joining offers for cellular: an allowance that was chosen before, or else the suggested one. */
    val offeredAllowance: Long
        get() = settings.choices.value.cellularBytesPerMonth.takeIf { it > 0 } ?: SUGGESTED_ALLOWANCE_BYTES

    fun leave() = leaving.run {
        participation.leave()
        deleteExport(getApplication())
    }

    fun forget() = leaving.run(participation::forget)

    /** The sign-up for [link] or, without one, for the present study's latest terms. Links never share one. */
    fun signUp(link: JoinLink?): SignUp {
        val key = link?.let { listOf(it.grpc, it.web, it.invitationCode) }
        return signUp?.takeIf { it.key == key } ?: SignUp(key, link).also { signUp = it }
    }

    /** Forgets a sign-up, so that even the same link begins again by asking whether to fetch the terms. */
    fun end(ended: SignUp) {
        if (signUp === ended) signUp = null
    }

    private fun allowCellular(bytesPerMonth: Long) = settings.update { it.copy(cellularBytesPerMonth = bytesPerMonth) }

    inner class SignUp(val key: Any?, private val link: JoinLink?) {
        val task = Task(viewModelScope)
        var terms by mutableStateOf<Terms?>(null)
            private set
        var isTicked by mutableStateOf(false)

        /** The answer to the question about cellular. It has no default, as either could cost something. */
        var cellularBytesPerMonth by mutableStateOf<Long?>(null)
        var isDone by mutableStateOf(false)
            private set

        fun fetchTerms() = task.run {
            isTicked = false
            terms = if (link == null) participation.fetchChangedTerms() else participation.fetchTerms(link)
        }

        fun agree(shown: Terms) = task.run {
            cellularBytesPerMonth?.let(::allowCellular)
            try {
                if (link == null) participation.acceptChangedTerms(shown) else participation.join(link, shown)
            } catch (failure: AgentException) {
                // The text changed while it was being read, so it has to be fetched and read again.
                if (failure.reason == StudyReason.CONSENT_CHANGED) terms = null
                throw failure
            }
            leaving.failure = null
            isDone = true
        }
    }
}
