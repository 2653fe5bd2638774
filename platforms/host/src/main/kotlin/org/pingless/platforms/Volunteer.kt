package org.pingless.platforms

import app.cash.sqldelight.driver.jdbc.sqlite.JdbcSqliteDriver
import org.pingless.store.DeviceClock
import org.pingless.store.Store
import org.pingless.study.DeviceFacts
import org.pingless.study.DeviceKeys
import org.pingless.study.JoinLink
import org.pingless.study.MembershipCopy
import org.pingless.study.Participant
import org.pingless.study.StudySharing
import java.io.File
import java.security.KeyFactory
import java.security.KeyPairGenerator
import java.security.PublicKey
import java.security.Signature
import java.security.spec.ECGenParameterSpec
import java.security.spec.PKCS8EncodedKeySpec
import java.util.Properties
import kotlin.system.exitProcess

/** Arguments: `FOLDER join LINK AUTHORITY_FILE`, or `FOLDER upload`. */
fun main(arguments: Array<String>) {
    val volunteer = Volunteer(arguments[0])
    val store = volunteer.openStore()
    val device = DeviceFacts("android", "10", "ART", "test")
    val participant = Participant(store, MembershipCopy(File(arguments[0])), volunteer, HostClock, device)
    when (arguments[1]) {
        "join" -> {
            val link = JoinLink.parse(arguments[2]).trusting(File(arguments[3]).readText())
            participant.join(link, participant.fetchTerms(link))
        }

        "upload" -> participant.uploadIfDue() ?: error("no upload was due")

        else -> error("unknown command: ${arguments[1]}")
    }
    store.close()
    exitProcess(0)
}

/** A store and keys in one folder, in place of Android's SQLite driver and its Keystore. */
internal class Volunteer(private val folder: String) : DeviceKeys {
    fun openStore(): Store {
        // A dex file carries no list of services, from which the driver would be found.
        Class.forName("org.sqlite.JDBC")
        return Store(JdbcSqliteDriver("jdbc:sqlite:$folder/store.sqlite", Properties()), StudySharing)
    }

    override fun create(alias: String): PublicKey {
        val pair = KeyPairGenerator.getInstance("EC").apply { initialize(ECGenParameterSpec("secp256r1")) }.genKeyPair()
        File(folder, alias).writeBytes(pair.private.encoded)
        return pair.public
    }

    override fun sign(alias: String, message: ByteArray): ByteArray = Signature.getInstance("SHA256withECDSA").run {
        initSign(KeyFactory.getInstance("EC").generatePrivate(PKCS8EncodedKeySpec(File(folder, alias).readBytes())))
        update(message)
        sign()
    }

    override fun delete(alias: String) {
        File(folder, alias).delete()
    }
}

/** A test neither sleeps nor reboots, so the monotonic clock serves. */
internal object HostClock : DeviceClock {
    override val bootId = "one boot"

    override fun sinceBootMs() = System.nanoTime() / 1_000_000

    override fun wallMs() = System.currentTimeMillis()
}
