package org.pingless.linux.cli

import org.pingless.linux.kernel.Posix
import java.io.FileDescriptor
import java.io.FileOutputStream
import java.io.PrintStream

private const val CLEAR_LINE = "\r\u001b[K"

/** The standard streams. They are UTF-8 whatever the locale, as JSON must be. */
internal class Terminal(
    val out: PrintStream = PrintStream(FileOutputStream(FileDescriptor.out), true, Charsets.UTF_8),
    val err: PrintStream = PrintStream(FileOutputStream(FileDescriptor.err), true, Charsets.UTF_8),
    private val readLine: () -> String? = ::readlnOrNull,
    private val isTerminal: (descriptor: Int) -> Boolean = { Posix.isatty(it) == 1 },
) {
    private var showsProgress = false

    fun complain(message: String) {
        clearProgress()
        err.println("pingless-agent: ${message.inert()}")
    }

    /** Asks a question. Only a yes typed at a terminal counts. */
    fun confirm(question: String): Boolean {
        if (!isTerminal(0)) return false
        err.print("${question.inert()} [y/N] ")
        val answer = readLine() ?: "".also { err.println() }
        return answer.trim().lowercase() in setOf("y", "yes")
    }

    /** Replaces the line shown before. */
    fun showProgress(line: String) {
        showsProgress = isTerminal(2)
        if (showsProgress) err.print(CLEAR_LINE + line)
    }

    fun clearProgress() {
        if (showsProgress) err.print(CLEAR_LINE)
        showsProgress = false
    }
}

/** Controls, line separators and the marks that reorder text. Joiners stay, since some scripts need them. */
private val ACTIVE_CHARACTERS = Regex("[\\p{Cc}\\p{Zl}\\p{Zp}\\u061c\\u200e\\u200f\\u202a-\\u202e\\u2066-\\u2069]")

/** This text as one line that cannot move the cursor, restyle the terminal or reorder its neighbours. */
internal fun String.inert(): String = replace(ACTIVE_CHARACTERS) { "\\u%04x".format(it.value[0].code) }
