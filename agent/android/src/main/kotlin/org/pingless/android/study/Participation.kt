package org.pingless.android.study

import android.content.Context
import android.os.Build
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.cancel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.delay
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.flow.collectLatest
import kotlinx.coroutines.flow.combine
import kotlinx.coroutines.flow.distinctUntilChangedBy
import kotlinx.coroutines.flow.launchIn
import kotlinx.coroutines.flow.update
import kotlinx.coroutines.launch
import kotlinx.coroutines.sync.Mutex
import kotlinx.coroutines.sync.withLock
import kotlinx.coroutines.withContext
import org.pingless.android.BuildConfig
import org.pingless.android.Choices
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.network.NetworkWatch
import org.pingless.android.storage.Records
import org.pingless.android.storage.TrafficMeter
import org.pingless.android.storage.monthStartMs
import org.pingless.store.AgentException
import org.pingless.store.DeviceClock
import org.pingless.study.DeviceFacts
import org.pingless.study.DeviceKeys
import org.pingless.study.JoinLink
import org.pingless.study.Membership
import org.pingless.study.MembershipCopy
import org.pingless.study.NextUpload
import org.pingless.study.Participant
import org.pingless.study.Route
import org.pingless.study.Standing
import org.pingless.study.StudyReason
import org.pingless.study.Terms
import org.pingless.study.UploadProgress
import org.pingless.study.ownBytes

internal data class ParticipationState(
    /** False until [Participation.refresh] has run once. */
    val isLoaded: Boolean = false,
    val membership: Membership? = null,
    /** Null unless an upload is under way. */
    val uploading: UploadProgress? = null,
    /** Why the last upload failed, or why the store cannot be read. */
    val lastFailure: AgentException? = null,
) {
    val isActive get() = membership?.standing == Standing.ACTIVE
}

/** The phone's place in a study. Any thread may call; what the volunteer asks for fails with an [AgentException]. */
internal class Participation(
    context: Context,
    private val keys: DeviceKeys,
    private val clock: DeviceClock,
    private val choices: StateFlow<Choices>,
    private val networks: NetworkWatch,
    private val records: Records,
    private val traffic: TrafficMeter,
    private val schedule: Schedule,
    private val anotherVpnIsActive: () -> Boolean,
) {
    private val reminder = OverdueReminder(context)
    private val latest = MutableStateFlow(ParticipationState())
    private val membershipCopy by lazy { MembershipCopy(context.noBackupFilesDir) }
    private val changing = Mutex()
    private val refreshing = Mutex()
    val state = latest.asStateFlow()

    suspend fun <T> read(query: (Participant) -> T): T = records.read { store ->
        val model = "${Build.MANUFACTURER} ${Build.MODEL}"
        val device = DeviceFacts("android", Build.VERSION.RELEASE, model, BuildConfig.VERSION_NAME)
        query(Participant(store, membershipCopy, keys, clock, device, ::defaultRoute))
    }

    /** Reads the membership again, and has uploads scheduled just while the study takes them. */
    suspend fun refresh(): Unit = refreshing.withLock {
        try {
            val membership = read { it.membership }
            val failure = membership?.lastFailure?.let(::AgentException)
            latest.update { it.copy(isLoaded = true, membership = membership, lastFailure = failure) }
        } catch (failure: AgentException) {
            return latest.update { it.copy(isLoaded = true, lastFailure = failure) }
        }
        val mayUseCellular = choices.value.cellularBytesPerMonth > 0
        if (latest.value.isActive) schedule.startUploads(mayUseCellular) else schedule.stopUploads()
        if (!isOverdue()) reminder.hide()
    }

    /** Whether records have been waiting for days. */
    fun isOverdue() = latest.value.membership?.isOverdue(clock.wallMs()) == true

    suspend fun remindIfOverdue() {
        refresh()
        if (isOverdue()) reminder.show(clock.wallMs())
    }

    suspend fun nextUpload(): NextUpload? {
        records.flush()
        return read { it.nextUpload() }
    }

    suspend fun fetchTerms(link: JoinLink): Terms = read { it.fetchTerms(link) }

    suspend fun join(link: JoinLink, terms: Terms): Unit = change { it.join(link, terms) }

    suspend fun fetchChangedTerms(): Terms = read { it.fetchTerms(it.link) }

    suspend fun acceptChangedTerms(terms: Terms): Unit = change { it.join(it.link, terms) }

    /** Uploads at the volunteer's request, whatever the allowance and the back-off. */
    suspend fun uploadNow(renumber: Boolean = false) {
        networks.await()
        upload { onProgress -> upload(renumber, onProgress) }
    }

    suspend fun leave(): Unit = records.despiteDamage { change(Participant::leave) }

    suspend fun forget(): Unit = change(Participant::forget)

    /** The scheduled upload. A failure shows in [state]. */
    suspend fun uploadIfDue() {
        try {
            val network = networks.await() ?: return
            val spent = records.read { it.ownBytes(monthStartMs(clock.wallMs())).metered }
            val budget = uploadBudget(network, choices.value.cellularBytesPerMonth, spent)
            if (budget > 0) uploadWhileOn(network, budget)
        } catch (_: AgentException) {
            refresh()
        }
    }

    /**
     * Uploads until the phone leaves [network]. Under another VPN the upload cannot be bound to its network, and would
     * otherwise carry on over cellular.
     */
    private suspend fun uploadWhileOn(network: CurrentNetwork, budget: Long) = coroutineScope {
        val watching = networks.current.launchIn(this)
        launch {
            upload { onProgress ->
                uploadIfDue(routeOver(network), budget) { progress ->
                    val now = networks.current.value
                    if (now?.key != network.key || now.isCharged != network.isCharged) cancel()
                    onProgress(progress)
                }
            }
        }.join()
        watching.cancel()
    }

    /** Asks the study which ISP each network belongs to, until cancelled. Without a study it asks nothing. */
    suspend fun nameNetworks() {
        refresh()
        combine(networks.current, state) { network, study -> network?.takeIf { it.isValidated && study.isActive } }
            .distinctUntilChangedBy { it?.key }
            .collectLatest { network ->
                while (network != null) {
                    for (waitMs in NAMING_WAITS_MS) {
                        delay(waitMs)
                        if (tryNaming(network)) break
                    }
                    delay(PROOF_CHECK_MS)
                }
            }
    }

    private suspend fun tryNaming(network: CurrentNetwork): Boolean = try {
        read { it.identifyNetwork(network.key, boundTo(network)) }?.let { networks.setName(network.key, it) }
        true
    } catch (_: AgentException) {
        false
    }

    /** Runs an upload, and shows its progress in [state]. Cancelling it takes effect between two batches. */
    private suspend fun upload(send: Participant.((UploadProgress) -> Unit) -> Unit) {
        val caller = currentCoroutineContext()
        change { participant ->
            try {
                participant.send { progress ->
                    caller.ensureActive()
                    latest.update { it.copy(uploading = progress) }
                }
            } finally {
                latest.update { it.copy(uploading = null) }
            }
        }
    }

    /**
     * Runs one [action] at a time, and then reads the membership again: even a failed or cancelled call may change it.
     */
    private suspend fun change(action: (Participant) -> Unit) = changing.withLock {
        try {
            records.flush()
            read(action)
        } finally {
            withContext(NonCancellable) {
                refresh()
                traffic.refresh()
            }
        }
    }

    private fun defaultRoute() = networks.current.value?.let(::routeOver) ?: Route()

    /** The route for an upload. Binding keeps it off cellular if Wi-Fi fails midway, but would bypass another VPN. */
    private fun routeOver(network: CurrentNetwork) =
        if (anotherVpnIsActive()) Route(isMetered = network.isCharged) else boundTo(network)

    private fun boundTo(network: CurrentNetwork) = Route(
        sockets = network.handle?.socketFactory,
        resolve = network.handle?.let { handle -> { host -> handle.getAllByName(host).asList() } },
        isMetered = network.isCharged,
    )

    private val Participant.link get() = membership?.link ?: throw AgentException(StudyReason.NOT_JOINED)

    private companion object {
        /**
         * The wait before each try to name a network. Only time awake counts, so a sleeping phone is not woken for
         * this.
         */
        val NAMING_WAITS_MS = listOf(0L, 10_000L, 60_000L, 600_000L, 3_600_000L)

        /** After so much time awake, the network's proof may be due for renewal. */
        const val PROOF_CHECK_MS = 3_600_000L
    }
}
