package org.pingless.linux.cli

import org.pingless.linux.state.PRIVATE_FILE
import java.io.FileOutputStream
import java.io.IOException
import java.nio.file.Files
import java.nio.file.Path

/** A file of JSON lines. They are a browsing history, so a new file is readable by its owner alone. */
internal class JsonLinesFile(private val path: String, private val complain: (String) -> Unit) : AutoCloseable {
    private val out = run {
        runCatching { Files.createFile(Path.of(path), PRIVATE_FILE) }
        FileOutputStream(path)
    }
    private var hasFailed = false

    /** A failure is told once, and does not end the run. */
    fun write(line: String) {
        try {
            if (!hasFailed) out.write("$line\n".toByteArray())
        } catch (failure: IOException) {
            complain("cannot write $path any further (${failure.message})")
            hasFailed = true
        }
    }

    override fun close() = out.close()
}
