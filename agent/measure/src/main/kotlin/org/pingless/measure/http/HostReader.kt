package org.pingless.measure.http

import org.pingless.measure.tls.hostName

/**
 * Finds the Host header in the first request of a plain HTTP connection (RFC 9112), however it was split. It keeps no
 * other part of the request: the path and the other headers are stepped over a byte at a time.
 *
 * A request to a proxy has a URL or an authority in place of a path. It gives no name, because the round trip that was
 * timed is the proxy's and not that host's.
 */
internal class HostReader {
    private enum class Part { METHOD, PATH_START, PATH, VERSION, HEADER_NAME, OTHER_HEADER, HOST, END }

    private var part = Part.METHOD

    /** How many bytes of the current part have been read. */
    private var position = 0
    private val value = StringBuilder()

    /** Null unless the header has been read whole and holds a name, which an address is not. */
    var host: String? = null
        private set

    val isSettled get() = part == Part.END

    fun add(bytes: ByteArray) {
        for (byte in bytes) {
            if (isSettled) return
            val next = partAfter((byte.toInt() and 0xff).toChar())
            position = if (next == part) position + 1 else 0
            part = next
        }
    }

    private fun partAfter(char: Char): Part = when (part) {
        Part.METHOD -> when {
            char == ' ' && position > 0 -> Part.PATH_START
            char in 'A'..'Z' || char == '-' -> Part.METHOD
            else -> Part.END
        }

        Part.PATH_START -> if (char == '/' || char == '*') Part.PATH else Part.END

        Part.PATH -> when (char) {
            ' ' -> Part.VERSION
            '\n' -> Part.END
            else -> Part.PATH
        }

        // What follows the version, up to the end of its line, is stepped over like a header.
        Part.VERSION -> matching(VERSION, char, whenWhole = Part.OTHER_HEADER) ?: Part.END

        Part.HEADER_NAME -> when {
            char == '\r' || char == '\n' -> Part.END
            else -> matching(HOST_HEADER, char.lowercaseChar(), whenWhole = Part.HOST) ?: Part.OTHER_HEADER
        }

        Part.OTHER_HEADER -> if (char == '\n') Part.HEADER_NAME else Part.OTHER_HEADER

        Part.HOST -> addToHost(char)

        Part.END -> Part.END
    }

    /** The next part, if [char] is the next character of [text]. */
    private fun matching(text: String, char: Char, whenWhole: Part) = when {
        char != text[position] -> null
        position == text.lastIndex -> whenWhole
        else -> part
    }

    private fun addToHost(char: Char): Part {
        if (char == '\n') host = hostName(value.trim().replace(PORT, "")) else value.append(char)
        return if (char == '\n' || value.length > MAX_VALUE_SIZE) Part.END else Part.HOST
    }

    companion object {
        /** Whether a stream that begins with this byte could be a request. */
        fun mayBegin(first: Byte) = first.toInt().toChar() in 'A'..'Z'

        private const val VERSION = "HTTP/1."
        private const val HOST_HEADER = "host:"
        private val PORT = Regex(":[0-9]*$")

        /** The longest name, with a port and some spaces. */
        private const val MAX_VALUE_SIZE = 300
    }
}
