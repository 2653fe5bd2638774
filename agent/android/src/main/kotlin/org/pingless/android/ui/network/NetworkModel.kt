package org.pingless.android.ui.network

import androidx.lifecycle.ViewModel
import kotlinx.coroutines.flow.StateFlow
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.storage.Records
import org.pingless.android.ui.AppCatalogue
import org.pingless.android.ui.Follower
import org.pingless.schema.NetworkType
import org.pingless.store.DeviceClock
import org.pingless.store.answers.Basis
import org.pingless.store.answers.Explanation
import org.pingless.store.answers.Wording
import org.pingless.store.dataUse
import org.pingless.store.latestRecords
import org.pingless.store.networkTag
import org.pingless.store.stats.AppData
import org.pingless.store.stats.LookUps
import org.pingless.store.stats.Selection
import org.pingless.store.stats.UnderLoad
import org.pingless.store.stats.byApp
import java.time.Instant
import java.time.temporal.ChronoUnit

/** What the latest records say. The [answers] are about the network with this [networkKey] alone. */
internal class Verdict(
    val networkKey: String?,
    val answers: List<Pair<Explanation, Basis>>,
    val underLoad: List<UnderLoad>,
)

/** [content], with the label of each app that it names. */
internal class Labelled<T>(val content: T, val labels: Map<String?, String>)

/** The data that [apps] used in a [selection]. [bytesByNetwork] has each network's total and, under null, all's. */
internal class DataByApp(
    val selection: Selection,
    val sinceMs: Long,
    val apps: List<AppData>,
    val bytesByNetwork: Map<NetworkType?, Long>,
)

/** The answers, the look-ups and the data use on display. */
internal class NetworkModel(
    records: Records,
    private val clock: DeviceClock,
    val network: StateFlow<CurrentNetwork?>,
    val catalogue: AppCatalogue,
) : ViewModel() {
    /** It rests longer than the others, since words that keep changing cannot be read. */
    val verdict = Follower<Verdict>(records, leastRestMs = 10_000)
    val lookUps = Follower<Labelled<LookUps>>(records)
    val data = Follower<Labelled<DataByApp>>(records)

    suspend fun followVerdict(networkKey: String?): Nothing = verdict.follow {
        val latest = latestRecords()
        val wording = Wording(isAndroid = true, catalogue::label)
        val answers = networkKey?.let { latest.answers(clock.wallMs(), networkTag(clock.bootId, it)) }.orEmpty()
        Verdict(networkKey, answers.map { wording.explain(it) to it.basis }, latest.underLoad())
    }

    suspend fun followLookUps(): Nothing = lookUps.follow {
        val found = latestRecords().lookUps()
        Labelled(found, catalogue.labels(found.log.map { it.record.app?.name }))
    }

    suspend fun followData(selection: Selection): Nothing = data.follow {
        // A long connection's bytes are known only by the hour, so a period must begin at a whole one.
        val startMs = Instant.ofEpochMilli(
            selection.period.startMs(clock.wallMs()),
        ).truncatedTo(ChronoUnit.HOURS).toEpochMilli()
        val lengthMs = clock.wallMs() + 1 - startMs
        val use = dataUse(startMs, startMs + lengthMs, lengthMs)
        val totals = (use.groupBy { it.network } + (null to use)).mapValues { (_, own) ->
            own.sumOf {
                it.bytesUp +
                    it.bytesDown
            }
        }
        val apps = use.filter { selection.network == null || it.network == selection.network }.byApp()
        Labelled(DataByApp(selection, startMs, apps, totals), catalogue.labels(apps.map { it.app }))
    }
}
