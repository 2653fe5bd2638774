package org.pingless.linux.run

import java.io.File

private val searchPath get() = (System.getenv("PATH") ?: "/bin:/usr/bin").split(':').map { it.ifEmpty { "." } }

/** The path of a system tool, which may be in a folder that only root has on its PATH. */
internal fun systemTool(name: String, debianPackage: String): String =
    (searchPath + listOf("/usr/bin", "/bin", "/usr/sbin", "/sbin")).map { File(it, name) }.find { it.isRunnable }?.path
        ?: throw RunFailure("`$name` is missing; install the package $debianPackage")

internal fun programsOnPath(name: String) = searchPath.map { File(it, name) }.filter { it.isRunnable }

/** Fails as a shell would if [name] cannot be run. */
internal fun checkRunnable(name: String) {
    // The JVM cannot name a file whose name is not valid text, so that one is left for exec to judge.
    if ('\ufffd' in name) return
    val candidates = if ('/' in name) listOf(File(name)) else searchPath.map { File(it, name) }.filter { it.isFile }
    when {
        candidates.any { it.isRunnable } -> return
        candidates.any { it.exists() } -> throw RunFailure("$name: not an executable file", status = 126)
        else -> throw RunFailure("$name: command not found", status = 127)
    }
}

private val File.isRunnable get() = isFile && canExecute()
