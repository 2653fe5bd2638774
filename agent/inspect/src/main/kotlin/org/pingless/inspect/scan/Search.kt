package org.pingless.inspect.scan

/**
 * The search of one message: a request, a WebSocket message, a datagram or an unknown stream. It tells of each value
 * once for each encoding, and of each kind of gap once.
 */
internal class Search(
    val matcher: Matcher,
    private val onMatch: (name: String, layers: List<String>) -> Unit,
    onGap: (Allowance.Gap) -> Unit,
) {
    private val found = HashSet<Pair<String, List<String>>>()
    private val gaps = HashSet<Allowance.Gap>()

    val allowance = Allowance { if (gaps.add(it)) onGap(it) }

    /** Searches a stream from which these [compressions] have been taken off. */
    fun stream(compressions: List<String> = emptyList()): Sink =
        Scanner(this, compressions, EmbeddedStreams(this, compressions, compressions.size))

    /** Searches a stream, and opens nothing within it. */
    fun streamAsItIs(): Sink = Scanner(this, emptyList(), null)

    fun whole(bytes: ByteArray) = stream().use { it.write(bytes) }

    fun report(name: String, layers: List<String>) {
        if (found.add(name to layers)) onMatch(name, layers)
    }
}

/** Searches a stream that lay under [layers], across the pieces that it comes in. It keeps only an overlap. */
internal class Scanner(
    private val search: Search,
    private val layers: List<String>,
    private val embedded: EmbeddedStreams?,
) : Sink {
    private var overlap = ByteArray(0)
    private var isFirst = true

    override fun write(bytes: ByteArray) {
        if (bytes.isEmpty()) return
        val window = Window(overlap + bytes, overlap.size + bytes.size, isFirst, isLast = false)
        find(window)
        embedded?.add(window, bytes)
        val dropped = maxOf(0, window.size - search.matcher.overlap)
        overlap = window.bytes.copyOfRange(dropped, window.size)
        if (dropped > 0) isFirst = false
    }

    override fun close() = embedded.use { find(Window(overlap, overlap.size, isFirst, isLast = true)) }

    private fun find(window: Window) = search.matcher.find(window) { name, inner ->
        search.report(name, layers + inner)
    }
}
