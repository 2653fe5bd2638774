package org.pingless.lab

import app.cash.sqldelight.driver.jdbc.sqlite.JdbcSqliteDriver
import org.pingless.measure.Measurement
import org.pingless.schema.NetworkType
import org.pingless.schema.Radio
import org.pingless.schema.Session
import org.pingless.store.DeviceClock
import org.pingless.store.RecordWriter
import org.pingless.store.Store
import org.pingless.study.DeviceFacts
import org.pingless.study.DeviceKeys
import org.pingless.study.JoinLink
import org.pingless.study.MembershipCopy
import org.pingless.study.Participant
import org.pingless.study.StudySharing
import org.pingless.study.ownBytes
import java.io.File
import java.security.KeyPairGenerator
import java.security.Signature
import java.security.spec.ECGenParameterSpec
import kotlin.random.Random

private const val HOUR_MS = 3_600_000L
private val WIFI = Session(network = NetworkType.NETWORK_TYPE_WIFI, metered = false, utc_offset_min = 60)
private val CELLULAR = WIFI.copy(
    network = NetworkType.NETWORK_TYPE_CELLULAR,
    radio = Radio.RADIO_4G,
    carrier_code = "00101",
    roaming = false,
    metered = true,
)

/** Where the phone is from each of these hours on. It stays attached to its carrier, but joins each Wi-Fi anew. */
private val JOURNEY = mapOf(0 to "home", 13 to "carrier", 14 to "work", 22 to "carrier")

/**
 * Takes a store's records through a phone's day in a few seconds, with the calls that the app would make. For each
 * connection it prints the call, and the bytes that the agent charged for it.
 *
 * Arguments: `STORE_FILE NEW_FOLDER LINK AUTHORITY_FILE`. The records must span at most a day.
 */
internal class PhoneDay(private val records: List<Measurement>, private val folder: File) : DeviceClock {
    private val startMs = records.first().timeMs

    @Volatile private var nowMs = startMs
    private val store = openStore()
    private val device = DeviceFacts("android", "16", "Synthetic phone", "0.1.0")
    private val participant = Participant(store, MembershipCopy(folder), OneKey(), this, device)

    override val bootId = "one boot"

    override fun sinceBootMs() = nowMs - startMs + HOUR_MS

    override fun wallMs() = nowMs

    fun live(link: JoinLink) {
        val terms = noted("GetStudy") { fetchTerms(link) }
        noted("Enrol") { join(link, terms) }
        val chance = Random(1)
        val hours = records.groupBy { (it.timeMs - startMs) / HOUR_MS }
        RecordWriter(::openStore, this, null, onFailure = { throw it }).use { writer ->
            for (hour in 0..23) {
                JOURNEY[hour]?.let { place ->
                    writer.changeNetwork(if (place == "carrier") CELLULAR else WIFI, place)
                    noted("IdentifyNetwork") { identifyNetwork(place) }
                }
                if (hour == 0) settleIn(writer)
                writer.changeSignal(chance.nextInt(-110, -50))
                for (record in hours[hour.toLong()].orEmpty()) {
                    nowMs = maxOf(nowMs, record.timeMs)
                    writer.submit(record.copy(app = record.app?.run { copy(version = versionOf(name)) }))
                }
                nowMs = startMs + (hour + 1) * HOUR_MS
                writer.flush()
                noted("Upload") { if (hour < 23) uploadIfDue() else upload() }
            }
        }
        noted("GetPublished") { published() }
    }

    /** A member's first upload comes at once, and belongs to joining rather than to each day. */
    private fun settleIn(writer: RecordWriter) {
        nowMs += 1000
        writer.changeNetwork(WIFI, JOURNEY[0])
        writer.flush()
        noted("FirstUpload") { uploadIfDue() }
    }

    private fun openStore() = Store(JdbcSqliteDriver("jdbc:sqlite:$folder/store.sqlite"), StudySharing)

    private fun <T> noted(call: String, action: Participant.() -> T): T {
        val before = store.ownBytes().unmetered
        return participant.action().also {
            val charged = store.ownBytes().unmetered - before
            if (charged > 0) println("$call $charged")
        }
    }

    /** Linux programs state no version, but a phone's apps do. */
    private fun versionOf(app: String) = Random(app.hashCode()).run { List(3) { nextInt(30) }.joinToString(".") }

    private class OneKey : DeviceKeys {
        private val pair = KeyPairGenerator.getInstance("EC")
            .apply { initialize(ECGenParameterSpec("secp256r1")) }.generateKeyPair()

        override fun create(alias: String) = pair.public

        override fun sign(alias: String, message: ByteArray): ByteArray =
            Signature.getInstance("SHA256withECDSA").apply { initSign(pair.private) }.apply { update(message) }.sign()

        override fun delete(alias: String) = Unit
    }

    companion object {
        @JvmStatic
        fun main(arguments: Array<String>) {
            val (source, folder, link, authority) = arguments
            val records = Store(JdbcSqliteDriver("jdbc:sqlite:$source"), StudySharing)
                .use { store -> buildList { store.forEachRecord(::add) } }
            PhoneDay(records.sortedBy { it.timeMs }, File(folder))
                .live(JoinLink.parse(link).trusting(File(authority).readText()))
            // OkHttp's threads would keep the process for another minute.
            Runtime.getRuntime().halt(0)
        }
    }
}
