package org.pingless.inspect.findings

import io.netty.util.NetUtil
import org.pingless.inspect.scan.Allowance
import org.pingless.inspect.scan.Matcher
import org.pingless.inspect.scan.Search
import java.net.InetSocketAddress

/** Files what is found in one flow under its app and its server. */
internal data class FlowFindings(
    private val findings: Findings,
    private val matcher: () -> Matcher,
    val app: String?,
    val server: InetSocketAddress,
    val domain: String?,
    val isEncrypted: Boolean = false,
) {
    /** A name can itself carry a watched value, so its labels are dropped until it does not. */
    private val shownDomain by lazy {
        domain?.let { name ->
            val rest = generateSequence(name) { it.substringAfter('.', "") }.first { !matcher().isIn(it) }
            if (rest == name) name else "*.$rest".removeSuffix(".")
        }
    }
    private val destination
        get() = Destination(shownDomain, if (domain == null) NetUtil.toAddressString(server.address) else null)

    /** Starts the search of a message. */
    fun search(): Search {
        val names = HashSet<String>()
        return Search(
            matcher(),
            onMatch = { name, layers ->
                val leak = Leak(System.currentTimeMillis(), app, shownDomain, server, name, layers, isEncrypted)
                findings.add(leak, destination, isRepeat = !names.add(name))
            },
            onGap = { unread(if (it == Allowance.Gap.LIMIT) Unread.LIMIT else Unread.UNKNOWN_COMPRESSION) },
        )
    }

    fun unread(reason: Unread) = findings.add(UnreadRow(app, destination, reason))

    fun countRequest() = findings.addRequest(app)

    /** Notes the long values in [text], but for those that are watched and so have a name already. */
    fun noteLongValues(text: ByteArray) {
        if (app != null) findings.addLongValues(app, destination, longValuesIn(text).filterNot(matcher()::isIn))
    }
}
