package org.pingless.linux.state

import app.cash.sqldelight.driver.jdbc.sqlite.JdbcSqliteDriver
import org.pingless.store.AgentException
import org.pingless.store.Store
import org.pingless.store.StoreReason
import org.pingless.study.DeviceFacts
import org.pingless.study.MembershipCopy
import org.pingless.study.Participant
import org.pingless.study.StudySharing
import java.io.IOException
import java.nio.file.AccessDeniedException
import java.nio.file.FileAlreadyExistsException
import java.nio.file.FileSystemException
import java.nio.file.Files
import java.nio.file.Path
import java.nio.file.StandardCopyOption.REPLACE_EXISTING
import java.nio.file.attribute.PosixFilePermissions
import java.util.Properties

internal val PRIVATE_FILE = PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------"))
private val PRIVATE_FOLDER = PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------"))

/** The jar's manifest holds the version; classes run from a build folder have none. */
internal val AGENT_VERSION: String = StateFolder::class.java.`package`.implementationVersion ?: "unreleased"

/** The folder that holds the store and the key. Nothing on disk is touched until the store is opened. */
internal class StateFolder(val path: Path) {
    private val file = path.resolve("store.sqlite")

    /** Where a damaged store is kept, for whoever wants to try to recover its records. */
    val damagedStore: Path = path.resolve("store.damaged")
    val membershipCopy = MembershipCopy(path.toFile())
    val keys = KeyFiles(path)

    fun openStore(): Store {
        try {
            Files.createDirectories(path, PRIVATE_FOLDER)
            createPrivately(file)
        } catch (failure: IOException) {
            val detail = when (failure) {
                is FileAlreadyExistsException -> "it is not a folder"
                is AccessDeniedException -> "permission denied"
                is FileSystemException -> failure.reason ?: "it cannot be created"
                else -> failure.message
            }
            throw AgentException(StoreReason.STORE_FAILED, detail, failure)
        }
        val settings = Properties().apply {
            setProperty("busy_timeout", "30000")
            setProperty("secure_delete", "true")
            // Or rewriting the store would copy every record to /var/tmp.
            setProperty("temp_store", "MEMORY")
        }
        // As a URI, so that a question mark in the path stays part of it.
        return Store(JdbcSqliteDriver("jdbc:sqlite:${file.toUri()}", settings), StudySharing)
    }

    /** Makes way for a new store. The damaged one becomes [damagedStore] if it [isKept]. */
    fun discardStore(isKept: Boolean) {
        for (suffix in listOf("-journal", "")) {
            val part = Path.of("$file$suffix").takeIf(Files::exists) ?: continue
            if (isKept) Files.move(part, Path.of("$damagedStore$suffix"), REPLACE_EXISTING) else Files.delete(part)
        }
    }

    fun deleteDamagedStore() {
        for (suffix in listOf("-journal", "")) Files.deleteIfExists(Path.of("$damagedStore$suffix"))
    }

    fun <T> withParticipant(action: (Participant) -> T): T = openStore().use { action(participant(it)) }

    fun participant(store: Store): Participant {
        val kernel = Regex("\\d+\\.\\d+").find(System.getProperty("os.version"))?.value.orEmpty()
        val device = DeviceFacts("linux", kernel, "", AGENT_VERSION)
        return Participant(store, membershipCopy, keys, LinuxClock, device, systemRoots = ::systemRoots)
    }

    /**
     * Creates [file] for its owner alone, as the folder may be open to others. SQLite gives its journal the same mode.
     */
    private fun createPrivately(file: Path) {
        try {
            Files.createFile(file, PRIVATE_FILE)
        } catch (_: FileAlreadyExistsException) {
            // An earlier or a concurrent command made it.
        }
    }

    companion object {
        /** The folder under XDG_STATE_HOME. The XDG specification says to ignore a relative path there. */
        fun default(environment: (String) -> String? = System::getenv): StateFolder {
            val home = environment("HOME")?.ifEmpty { null } ?: System.getProperty("user.home")
            val base = environment("XDG_STATE_HOME")?.takeIf { it.startsWith("/") } ?: "$home/.local/state"
            return StateFolder(Path.of(base, "pingless-agent"))
        }
    }
}
