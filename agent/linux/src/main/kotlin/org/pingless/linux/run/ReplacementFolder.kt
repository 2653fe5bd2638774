package org.pingless.linux.run

import okio.ByteString
import java.io.IOException
import java.nio.file.Files
import java.nio.file.InvalidPathException
import java.nio.file.Path
import java.nio.file.attribute.PosixFilePermissions

/** A private temporary folder for the files that are mounted over the host's. The namespace's holder deletes it. */
internal class ReplacementFolder {
    private val names = HashMap<String, String>()

    /** The command may need no temporary folder, so `run` does not depend on the usual one. */
    val path: Path = System.getProperty("java.io.tmpdir").let { usual ->
        listOfNotNull(usual, System.getenv("XDG_RUNTIME_DIR")?.ifEmpty { null }, "/dev/shm")
            .firstNotNullOfOrNull(::createIn)
            ?: throw RunFailure("cannot make a private folder in $usual; set TMPDIR to a folder that you can write to")
    }

    /** Stores the replacement for the file at [target], and returns its name in this folder. */
    fun write(target: String, content: ByteString): String {
        val file = path.resolve(names.getOrPut(target) { "${names.size}" })
        try {
            if (Files.exists(file)) {
                if (Files.readAllBytes(file).contentEquals(content.toByteArray())) return "${file.fileName}"
                setMode(file, "rw-r--r--")
            }
            // A mount holds on to the file itself, so it is rewritten and not replaced.
            Files.write(file, content.toByteArray())
            setMode(file, "r--r--r--")
        } catch (failure: IOException) {
            throw RunFailure("cannot write $file (${failure.message})")
        }
        return "${file.fileName}"
    }

    private fun createIn(parent: String): Path? = try {
        val folder = Files.createTempDirectory(Path.of(parent).toAbsolutePath(), "pingless-")
        // A file system without modes, such as FAT, may let others change what the command trusts.
        val isPrivate = Files.getPosixFilePermissions(folder).all { it.name.startsWith("OWNER") }
        if (!isPrivate) Files.delete(folder)
        folder.takeIf { isPrivate }
    } catch (_: IOException) {
        null
    } catch (_: InvalidPathException) {
        null
    }

    private fun setMode(file: Path, mode: String) =
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString(mode))
}
