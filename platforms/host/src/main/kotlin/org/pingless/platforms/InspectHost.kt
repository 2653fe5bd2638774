package org.pingless.platforms

import org.pingless.inspect.Inspector
import org.pingless.inspect.findings.Findings
import org.pingless.inspect.http.HarFile
import org.pingless.inspect.scan.WatchedValue
import org.pingless.inspect.tls.Authority
import org.pingless.inspect.tls.keyStoreOf
import org.pingless.inspect.tls.toPem
import org.pingless.relay.Relay
import org.pingless.relay.api.RelaySettings
import java.io.File
import java.security.cert.CertificateFactory
import java.time.Duration
import java.util.concurrent.Executors
import kotlin.system.exitProcess

/**
 * Hosts the relay and the inspector on the TUN `tun0`. Its arguments are a file of real roots, a folder for its
 * authority and a HAR, and a value to watch. It prints each leak, and once its input has ended, what went unread.
 */
fun main(arguments: Array<String>) {
    honourSslParameters()
    val (rootsFile, folder, value) = arguments
    val roots = File(rootsFile).inputStream().use(CertificateFactory.getInstance("X.509")::generateCertificates)
    val authority = Authority.create(Duration.ofDays(1))
    File(folder, "authority.pem").writeText(authority.certificate.toPem())
    val findings = Findings { println("${it.domain} ${it.encoding}") }
    val har = HarFile(File(folder, "all.har"), "0", onFailure = ::die)
    val watched = listOf(WatchedValue("value", value))
    val inspector = Inspector(watched, authority, keyStoreOf(roots), findings, har, { "app" }, { true })
    val settings = RelaySettings(connectExecutor = Executors.newSingleThreadExecutor(), flowTaker = inspector)
    val relay = Relay(settings, inspector)
    relay.stopped.exceptionally(::die)
    relay.attach(openTun("tun0"))
    relay.status().get()
    println("ready on ${System.getProperty("java.vm.name")}")
    while (System.`in`.read() >= 0) continue
    relay.close()
    inspector.close()
    for (row in findings.report().unread.keys) println("${row.to.label} ${row.reason}")
    exitProcess(0)
}

/**
 * Android's own build of Conscrypt takes ALPN and the check of names from `SSLParameters`. The build for Linux that
 * stands in for it does so only from Java 9 on, and ART calls itself Java 0.9.
 */
private fun honourSslParameters() = Class.forName("org.conscrypt.Platform").getDeclaredField("JAVA_VERSION")
    .apply { isAccessible = true }.setInt(null, 9)
