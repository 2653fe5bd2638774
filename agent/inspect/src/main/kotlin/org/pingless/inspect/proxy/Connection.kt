package org.pingless.inspect.proxy

import io.netty.buffer.ByteBuf
import io.netty.buffer.ByteBufUtil
import io.netty.util.NetUtil
import org.pingless.inspect.findings.FlowFindings
import org.pingless.inspect.findings.Unread
import org.pingless.inspect.http.Conversation
import org.pingless.inspect.http.HarFile
import org.pingless.inspect.tls.Engines
import org.pingless.inspect.tls.Refusals
import org.pingless.measure.tls.ClientHello
import org.pingless.measure.tls.HelloReader
import java.security.cert.CertificateException
import java.util.concurrent.CompletableFuture
import java.util.concurrent.Future
import java.util.concurrent.TimeUnit
import javax.net.ssl.SSLException

/**
 * One of an app's TCP connections. Its first bytes decide whether it is read as it is, opened, or passed through.
 *
 * TLS is opened server first. Only once the server has proved the name that the app asked for does the app get a
 * certificate, for that name alone. Otherwise the app is put through to the server and makes its own handshake, so it
 * meets exactly the certificate, and the failure, that it would have met.
 *
 * @param engines is null unless this app's TLS is to be opened.
 */
internal class Connection(
    private val app: Side,
    private var server: Side,
    private var flow: FlowFindings,
    private val engines: Engines?,
    private val refusals: Refusals,
    private val har: HarFile?,
) {
    private val loop = app.channel.eventLoop()
    private val helloReader = HelloReader()
    private var seenBytes = 0
    private var conversation: Conversation? = null
    private var onFirstWord: (() -> Unit)? = null
    private var onSilence: (() -> Unit)? = null

    /** Completes once the server has been sent all that the app will ever send, or never can be. */
    val delivered = CompletableFuture<Unit>()

    /** A stream that starts like a hello and then waits is some other protocol. */
    private var helloTimeout: Future<*>? = null

    fun start() {
        app.onDelivered = {
            onSilence?.invoke()
            onSilence = null
            delivered.complete(Unit)
        }
        app.channel.closeFuture().addListener { loop.execute(::onAppClosed) }
        app.onHeld = ::onFirstBytes
        server.onHeld = ::readAsItIs
        if (server.held.isNotEmpty() || server.hasEnded) readAsItIs()
    }

    private fun onAppClosed() {
        reading { conversation.also { conversation = null }?.close() }
        server.channel.closeFuture().addListener { delivered.complete(Unit) }
    }

    private fun onFirstBytes() {
        helloReader.add(app.held.copyOfRange(seenBytes, app.held.size))
        seenBytes = app.held.size
        val hello = helloReader.hello
        when {
            hello != null -> onHello(hello)
            helloReader.isNotTls || app.hasEnded -> readAsItIs()
            helloTimeout == null -> helloTimeout = loop.schedule(::readAsItIs, HELLO_PATIENCE_S, TimeUnit.SECONDS)
        }
    }

    private fun stopWaiting() {
        helloTimeout?.cancel(false)
        app.onHeld = {}
        server.onHeld = {}
    }

    private fun readAsItIs() {
        stopWaiting()
        join(Conversation(flow, har))
    }

    private fun onHello(hello: ClientHello) {
        stopWaiting()
        hello.serverName?.let { name ->
            flow = flow.copy(domain = name)
            flow.search().whole(name.toByteArray())
        }
        val host = hello.serverName ?: NetUtil.toAddressString(flow.server.address)
        val key = Refusals.Key(flow.app, host, flow.server.port)
        if (engines == null) return passThrough(Unread.NOT_CHOSEN)
        refusals[key]?.let { return passThrough(it) }
        val engine = try {
            engines.towardsServer(host, key.port, hello)
        } catch (_: IllegalArgumentException) {
            return passThrough(Unread.HANDSHAKE_FAILED)
        }
        server.startTls(engine).addListener { handshake ->
            val causes = generateSequence(handshake.cause(), Throwable::cause)
            when {
                causes.any { it is CertificateException } -> redial(Unread.BAD_CERTIFICATE)

                engines.wasAskedForCertificate(engine) -> {
                    refusals.add(key, Unread.CLIENT_CERTIFICATE)
                    redial(Unread.CLIENT_CERTIFICATE)
                }

                handshake.isSuccess -> open(engines, key, engine.applicationProtocol)

                else -> redial(Unread.HANDSHAKE_FAILED)
            }
        }
    }

    private fun open(engines: Engines, key: Refusals.Key, protocol: String?) {
        // A phone's key store, which signs the certificate, can fail in many ways.
        val engine = runCatching { engines.towardsApp(key.host, protocol) }.getOrNull()
            ?: return redial(Unread.HANDSHAKE_FAILED)
        val noteSilence = { if (refusals.onSilence(key)) flow.unread(Unread.PINNED) }
        app.startTls(engine).addListener { handshake ->
            if (handshake.isSuccess) {
                val openedAt = System.nanoTime()
                onSilence = { if (System.nanoTime() - openedAt < PIN_CHECK_NANOS) noteSilence() }
                onFirstWord = {
                    onSilence = null
                    refusals.onSpoken(key)
                }
                join(Conversation(flow.copy(isEncrypted = true), har))
            } else {
                if (handshake.cause() is SSLException) {
                    refusals.add(key, Unread.PINNED)
                    flow.unread(Unread.PINNED)
                } else {
                    noteSilence()
                }
                server.close()
                app.close()
            }
        }
    }

    /** The first connection to the server is used up, so the app's hello goes out on a new one. */
    private fun redial(reason: Unread) {
        server.close()
        val (side, connecting) = dial(loop, flow.server)
        server = side
        connecting.addListener {
            if (it.isSuccess) {
                passThrough(reason)
            } else {
                flow.unread(reason)
                side.close()
                app.reset()
            }
        }
    }

    private fun passThrough(reason: Unread) {
        flow.unread(reason)
        join(null)
    }

    private fun join(reader: Conversation?) {
        conversation = reader
        app.passTo(server, ::fromApp)
        server.passTo(app) { bytes -> reading { conversation?.fromServer { ByteBufUtil.getBytes(bytes) } } }
    }

    private fun fromApp(bytes: ByteBuf) {
        onFirstWord?.invoke()
        onFirstWord = null
        reading { conversation?.fromApp(ByteBufUtil.getBytes(bytes)) }
    }

    /** Whatever goes wrong in reading, the traffic flows on. */
    private inline fun reading(step: () -> Unit) {
        try {
            step()
        } catch (_: Exception) {
            flow.unread(Unread.UNKNOWN_PROTOCOL)
            runCatching { conversation?.close() }
            conversation = null
        }
    }

    private companion object {
        const val HELLO_PATIENCE_S = 5L

        /** An app that checks pins hangs up at once. One that hangs up later had only no use for the connection. */
        const val PIN_CHECK_NANOS = 3_000_000_000
    }
}
