package org.pingless.android.ui

import android.graphics.Bitmap
import android.graphics.Canvas
import android.graphics.Color
import android.graphics.Paint
import androidx.compose.ui.graphics.asAndroidBitmap
import androidx.compose.ui.semantics.SemanticsActions
import androidx.compose.ui.semantics.SemanticsProperties
import androidx.compose.ui.test.SemanticsMatcher
import androidx.compose.ui.test.captureToImage
import androidx.compose.ui.test.hasClickAction
import androidx.compose.ui.test.hasScrollToIndexAction
import androidx.compose.ui.test.onRoot
import androidx.compose.ui.test.performScrollToIndex
import androidx.compose.ui.text.TextLayoutResult
import androidx.core.graphics.createBitmap
import kotlinx.coroutines.runBlocking
import org.junit.Rule
import org.junit.Test
import org.pingless.android.network.CurrentNetwork
import org.pingless.android.tunnel.StopReason
import org.pingless.measure.FlowProtocol
import org.pingless.relay.api.Speed
import org.pingless.schema.GetPublishedResponse
import org.pingless.schema.Isp
import org.pingless.schema.Kind
import org.pingless.schema.Load
import org.pingless.schema.LoadDirection
import org.pingless.schema.Outcome
import org.pingless.schema.OwnerKind
import org.pingless.schema.PrivateDns
import org.pingless.schema.PublishedGroup
import org.pingless.schema.Radio
import org.robolectric.annotation.Config
import java.io.File
import java.net.InetAddress
import java.util.concurrent.CompletableFuture
import kotlin.math.exp
import kotlin.test.assertEquals

/** Walks through the screens, checks that each can be read, and leaves its picture in build/screenshots. */
@Config(sdk = [36])
internal class PicturesTest : ScreenTest() {
    @get:Rule val study = syntheticStudy()

    @Test fun light() = tour("light")

    @Test
    @Config(qualifiers = "+night")
    fun dark() = tour("dark")

    @Test
    @Config(qualifiers = "+h1500dp", fontScale = 2f)
    fun `twice the font size`() = tour("large")

    private fun tour(look: String) {
        fun picture(name: String, text: String, isFromTop: Boolean = true) {
            see(text)
            if (isFromTop) compose.onNode(hasScrollToIndexAction()).performScrollToIndex(0)
            save("$name-$look")
            assertLegible(name)
        }
        openApp(isFirstRun = true)
        picture("welcome", "How fast")
        tap("Agree and start measuring")
        runService()
        app.measuring.stop(StopReason.ANOTHER_VPN)
        context.network.value = CurrentNetwork(
            CELLULAR.copy(radio = Radio.RADIO_5G, private_dns = PrivateDns.PRIVATE_DNS_STRICT),
            carrierName = "Example Mobile",
        )
        see("Example Mobile")
        picture("stopped", "No measurements yet")
        context.network.value = CurrentNetwork(WIFI.copy(isp = Isp(name = "Example Fibre")))
        tap("Start")
        runService()
        measureTwoDays()
        picture("apps", "Reel")
        tap("Reel")
        picture("app", "typically takes")
        picture("domains", "No answer", isFromTop = false)
        tap("Back")
        useTheNetwork()
        picture("answer", "lags during downloads")
        tap("Network")
        picture("network", "lags during downloads")
        picture("under-load", "The grade goes by", isFromTop = false)
        tap("Connections")
        picture("connections", "open now")
        tap(LONG_DOMAIN)
        picture("connection", "Download speed")
        repeat(2) { pressBack() }
        tap("DNS")
        picture("dns", "Who answers")
        picture("dns-log", "No such name · ", isFromTop = false)
        tap("Back")
        tap("Data by app")
        picture("data", "received")
        tap("Back")
        tap("Study")
        picture("no-study", "You are not in a study")
        receiveLink(study.linkWithoutInvitation)
        picture("invitation", "Fetch the terms")
        tap("Fetch the terms")
        picture("consent", "Agree and join", isFromTop = false)
        tap("Back")
        see("You are not in a study")
        join(study)
        val browser = install("Compass", kind = OwnerKind.OWNER_KIND_BROWSER)
        measure(listOf(connection(install("Mail"), 23, domain = "imap.mail.example"), connection(browser, 41)))
        picture("study", "Upload now")
        tap("Next upload")
        tap("No name is sent")
        picture("next-upload", "rtt_ms")
        tap("Back")
        tap("Upload now")
        see("Uploaded", "2 records")
        tap("Past uploads")
        picture("history", "2 records")
        tap("Back")
        tap("Agreed terms")
        picture("terms", "Example Institute")
        tap("Back")
        measure(listOf(connection(install("Mail"), 31)), WIFI.copy(isp = Isp(name = "Example Fibre")))
        val others = PublishedGroup("example.mail", "Example Fibre", devices = 25, median_ms = 27)
        study.published = GetPublishedResponse("2030-06", synthetic = true, groups = listOf(others))
        tap("Apps")
        tap("Mail")
        tap("Compare")
        picture("others", "Compare again", isFromTop = false)
        tap("Back")
        tap("Settings")
        picture("settings", "Excluded apps")
        picture("data-use", "Relayed data is", isFromTop = false)
        tap("Excluded apps")
        tap("Bank")
        picture("exclusions", "Bank")
        tap("Back")
        tap("Privacy")
        picture("privacy", "In a study")
        tap("Back")
        context.network.value = CurrentNetwork(CELLULAR, carrierName = "Example Mobile")
        context.clock.skippedMs += 5 * 24 * HOUR_MS
        runBlocking { app.participation.refresh() }
        tap("Apps")
        picture("overdue", "Allow cellular")
    }

    private fun measureTwoDays() {
        val random = java.util.Random(3)
        val apps = listOf(
            Triple(install("Reel", 0xFFD8433B), 42, 900),
            Triple(install("Chatter", 0xFF2E9E5B), 19, 700),
            Triple(install("Atlas", 0xFF3672D9), 78, 500),
            Triple(install("Bazaar", 0xFFE08A1E), 168, 400),
            Triple(install("Bank", 0xFF6B4FBB), 31, 200),
        )
        val records = apps.flatMap { (app, typicalMs, count) ->
            val own = "${app.name.substringAfter('.')}.example"
            val domains = listOf(
                "video.$own" to 0.9,
                "video.$own" to 0.9,
                "api.$own" to 1.1,
                "ads.banner.example" to 2.2,
            )
            List(count) {
                val hoursAgo = 48 * random.nextDouble()
                val (domain, distance) = domains[random.nextInt(domains.size)]
                val isCellular = random.nextInt(4) == 0
                val peakHour = typicalMs % 11
                val rush = 1 + 1.1 * exp(-(hoursAgo - peakHour).let { it * it } / 8)
                val drift = if (hoursAgo > 24) listOf(0.8, 1.1, 1.6)[typicalMs / 7 % 3] else 1.0
                val ms =
                    typicalMs * distance * rush * drift * exp(0.15 * random.nextGaussian()) * 0.8 +
                        if (isCellular) 25 else 0
                val tcp = connection(
                    app,
                    ms,
                    (hoursAgo * HOUR_MS).toLong(),
                    domain,
                ).copy(tlsHandshakeUs = (1300 * ms).toLong())
                isCellular to when {
                    distance > 2 && random.nextInt(20) == 0 ->
                        tcp.copy(outcome = Outcome.OUTCOME_TIMEOUT, rttUs = null, tlsHandshakeUs = null)

                    distance < 1 && random.nextBoolean() -> tcp.copy(kind = Kind.KIND_QUIC)

                    else -> tcp
                }
            }
        }
        val (cellular, wifi) = records.partition { it.first }
        measure(cellular.map { it.second }, CELLULAR)
        measure(wifi.map { it.second } + connection(null, 11).copy(kind = Kind.KIND_DNS))
        see("DNS time", "11 ms")
    }

    /** Gives each of the network's screens something to show, with the longest names that they are likely to meet. */
    private fun useTheNetwork() {
        val (reel, chatter) = listOf(install("Reel", 0xFFD8433B), install("Chatter", 0xFF2E9E5B))
        val tickets = install("Northern Regional Railways Tickets", 0xFF00838F)
        val film = flow(1, reel, LONG_DOMAIN, bytesDown = 412_000_000, agoMs = 4 * MINUTE_MS).copy(
            protocol = FlowProtocol.QUIC,
            address = InetAddress.getByName("2001:db8:85a3:1319:8a2e:370:7348:ffff"),
            lastMs = context.clock.wallMs(),
            download = Speed(kbps = 38_400, rttUs = null),
        )
        val flows = listOf(
            film,
            flow(2, chatter, "chat.chatter.example", bytesDown = 184_000, agoMs = 40 * MINUTE_MS),
            flow(3, chatter, "media.chatter.example", bytesDown = 96_000_000, agoMs = 2 * MINUTE_MS),
            flow(4, tickets, "api.railways.example", bytesDown = 2_300_000),
            flow(5, null, null, bytesDown = 640, agoMs = 9 * MINUTE_MS).copy(protocol = FlowProtocol.UDP),
        )
        app.measuring.askForFlows = { CompletableFuture.completedFuture(flows) }
        transfer(flows)
        transfer(listOf(flow(6, reel, null, bytesDown = 58_000_000)), CELLULAR)
        val uploads = List(4) {
            connection(chatter, 48, domain = "chat.chatter.example")
                .copy(load = Load.LOAD_HEAVY, loadDirection = LoadDirection.LOAD_DIRECTION_UPLOAD)
        }
        val lookUps = List(40) { lookUp(flows[it % 4].app, 9 + it % 7, flows[it % 4].domain, it * MINUTE_MS) } +
            lookUp(tickets, 84, "beta.railways.example", 3 * MINUTE_MS).copy(outcome = Outcome.OUTCOME_NXDOMAIN)
        val network = checkNotNull(context.network.value)
        measure(lagging(chatter, "chat.chatter.example") + uploads + lookUps, networkKey = network.key)
    }

    /** No text is cut off or broken inside a short word, and TalkBack has a name for every control. */
    private fun assertLegible(screen: String) {
        val texts = SemanticsMatcher.keyIsDefined(SemanticsActions.GetTextLayoutResult)
        val spoiled = compose.onAllNodes(texts, useUnmergedTree = true).fetchSemanticsNodes()
            .flatMap { node ->
                buildList<TextLayoutResult> { node.config[SemanticsActions.GetTextLayoutResult].action?.invoke(this) }
            }
            .filter { layout ->
                val text = layout.layoutInput.text
                layout.didOverflowHeight || layout.isLineEllipsized(layout.lineCount - 1) ||
                    (text.length < 13 && ' ' !in text && layout.lineCount > 1)
            }
        assertEquals(emptyList(), spoiled.map { it.layoutInput.text.text }, screen)
        val unnamed = nodes(hasClickAction())
            .filter { SemanticsProperties.Text !in it.config && SemanticsProperties.ContentDescription !in it.config }
        assertEquals(emptyList(), unnamed.map { it.boundsInRoot }, screen)
    }

    private fun save(name: String) {
        // A tap's ripple takes a moment to fade.
        compose.mainClock.advanceTimeBy(2_000)
        val screen = compose.onRoot().captureToImage().asAndroidBitmap()
        val picture = createBitmap(screen.width, screen.height + BANNER_PX)
        val paint = Paint(Paint.ANTI_ALIAS_FLAG).apply {
            color = Color.WHITE
            textSize = 17f
            textAlign = Paint.Align.CENTER
        }
        Canvas(picture).apply {
            drawColor(Color.DKGRAY)
            drawText("Synthetic data", screen.width / 2f, 21f, paint)
            drawBitmap(screen, 0f, BANNER_PX.toFloat(), null)
        }
        val folder = File("build/screenshots").apply { mkdirs() }
        File(folder, "$name.png").outputStream().use { picture.compress(Bitmap.CompressFormat.PNG, 100, it) }
    }
}

private const val BANNER_PX = 30
private const val LONG_DOMAIN = "rr4---sn-5hne6nzk.eu-west-1.edge-cache.video.reel.example"
