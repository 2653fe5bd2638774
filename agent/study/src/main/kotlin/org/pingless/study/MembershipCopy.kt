package org.pingless.study

import okio.ByteString.Companion.decodeBase64
import okio.ByteString.Companion.toByteString
import org.pingless.store.DeviceClock
import org.pingless.study.sql.Database
import org.pingless.study.sql.Member
import java.io.File
import java.io.IOException
import java.nio.file.Files
import java.nio.file.StandardCopyOption
import java.nio.file.attribute.PosixFilePermissions
import java.util.Properties

/**
 * Keeps what a device needs in order to leave its study in a small file beside the store, so that it can leave even if
 * the store is damaged. The file is changed only under the store's write lock.
 */
class MembershipCopy(folder: File) {
    private val file = File(folder, "membership.properties")
    private val unfinished = File("$file.new").toPath()

    val exists: Boolean get() = read() != null

    /** Whether the file says what the store does. */
    internal fun matches(member: Member?) = read() == member?.let(::fieldsOf)

    /** Copies the store's membership to the file or, into a store that has none, the file's. */
    internal fun settle(database: Database, clock: DeviceClock): Member? = with(database.memberQueries) {
        val member = current().executeAsOneOrNull()
        if (member != null) return member.also(::write)
        val saved = read() ?: return null
        add(
            key_alias = saved.getValue("key_alias"),
            public_key = saved.getValue("public_key").decodeBase64()?.toByteArray() ?: return null,
            withdrawal_code = saved.getValue("withdrawal_code"),
            grpc_url = saved.getValue("grpc_url"),
            web_url = saved.getValue("web_url"),
            study_name = saved.getValue("study_name"),
            consent_version = saved.getValue("consent_version"),
        )
        val authorities = saved.getValue("authorities").ifEmpty { null }
        setLink(saved.getValue("web_url"), saved.getValue("invitation_code"), authorities)
        // The old store's batch numbers are lost. It cannot have sent more than one a second since 1970, so numbering
        // goes on from there.
        val lastBatch = clock.wallMs() / 1000
        setLastBatch(lastBatch, 0)
        advance(last_record = 0, last_session = mostSessionsIn(lastBatch))
        current().executeAsOne()
    }

    internal fun delete() {
        Files.deleteIfExists(unfinished)
        Files.deleteIfExists(file.toPath())
    }

    /** Reads the file. Null if it is missing, unreadable or incomplete. */
    private fun read(): Map<String, String>? = try {
        val saved = Properties().apply { file.inputStream().use(::load) }
        FIELDS.keys.associateWith { saved.getProperty(it) ?: return null }
    } catch (_: IOException) {
        null
    } catch (_: IllegalArgumentException) {
        null
    }

    private fun write(member: Member) {
        Files.deleteIfExists(unfinished)
        Files.createFile(unfinished, PRIVATE).toFile().outputStream().use {
            Properties().apply { putAll(fieldsOf(member)) }.store(it, null)
            it.fd.sync()
        }
        Files.move(unfinished, file.toPath(), StandardCopyOption.ATOMIC_MOVE)
    }

    private fun fieldsOf(member: Member) = FIELDS.mapValues { (_, field) -> member.field() }

    private companion object {
        val PRIVATE = PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------"))
        val FIELDS = mapOf<String, Member.() -> String>(
            "key_alias" to { key_alias },
            "public_key" to { public_key.toByteString().base64() },
            "withdrawal_code" to { withdrawal_code },
            "grpc_url" to { grpc_url },
            "web_url" to { web_url },
            "study_name" to { study_name },
            "consent_version" to { consent_version },
            "invitation_code" to { invitation_code },
            "authorities" to { authorities.orEmpty() },
        )
    }
}
