package org.pingless.android.ui

import android.content.Intent
import android.os.Bundle
import android.os.Parcel
import androidx.compose.ui.semantics.SemanticsProperties
import androidx.compose.ui.test.ComposeTimeoutException
import androidx.compose.ui.test.SemanticsMatcher
import androidx.compose.ui.test.SemanticsNodeInteraction
import androidx.compose.ui.test.hasClickAction
import androidx.compose.ui.test.hasContentDescription
import androidx.compose.ui.test.hasScrollToIndexAction
import androidx.compose.ui.test.hasSetTextAction
import androidx.compose.ui.test.hasText
import androidx.compose.ui.test.isDialog
import androidx.compose.ui.test.isDisplayed
import androidx.compose.ui.test.isPopup
import androidx.compose.ui.test.junit4.v2.createEmptyComposeRule
import androidx.compose.ui.test.onFirst
import androidx.compose.ui.test.performClick
import androidx.compose.ui.test.performScrollToNode
import androidx.compose.ui.test.performTextReplacement
import androidx.core.net.toUri
import org.junit.After
import org.junit.Before
import org.junit.Rule
import org.junit.runner.RunWith
import org.pingless.android.tunnel.MeasuringState
import org.pingless.android.tunnel.TunnelService
import org.robolectric.Robolectric
import org.robolectric.RobolectricTestRunner
import org.robolectric.RuntimeEnvironment
import org.robolectric.Shadows.shadowOf
import org.robolectric.android.controller.ActivityController
import org.robolectric.annotation.Config
import org.robolectric.annotation.GraphicsMode
import org.robolectric.shadows.ShadowVpnService
import kotlin.test.assertEquals
import kotlin.test.fail

/** The real activity over the real store, worked as a volunteer would: by what it says. */
@RunWith(RobolectricTestRunner::class)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
@Config(application = ScreenApplication::class, qualifiers = "w360dp-h740dp-hdpi")
internal abstract class ScreenTest {
    @get:Rule val compose = createEmptyComposeRule()
    val context get() = RuntimeEnvironment.getApplication() as ScreenApplication
    val app get() = context.container
    private var controller: ActivityController<MainActivity>? = null
    val activity: MainActivity get() = checkNotNull(controller).get()

    @Before fun allowVpn() = ShadowVpnService.setPrepareResult(null)

    @After fun closeApp() {
        controller?.close()
        controller = null
    }

    fun openApp(intent: Intent = Intent(Intent.ACTION_MAIN), isFirstRun: Boolean = false) {
        if (!isFirstRun) app.settings.update { it.copy(disclosureAccepted = true) }
        controller = Robolectric.buildActivity(MainActivity::class.java, intent).setup()
    }

    /** Checks that the service was asked to start, and answers as it does once the tunnel is up. */
    fun runService() {
        see("Starting")
        assertEquals(TunnelService::class.java.name, shadowOf(context).nextStartedService.component?.className)
        app.measuring.report(MeasuringState.On(lockdown = false, alwaysOn = false), holdsTunnel = true)
        see("Measuring")
    }

    fun linkIntent(link: String) = Intent(Intent.ACTION_VIEW, link.toUri())

    fun receiveLink(link: String) {
        checkNotNull(controller).newIntent(linkIntent(link))
    }

    fun hideApp() {
        checkNotNull(controller).pause().stop()
    }

    fun rotate() {
        checkNotNull(controller).recreate()
    }

    /** Only what fits in a parcel reaches the new activity, as after the death of the process. */
    fun restoreFromSavedState() {
        val intent = activity.intent
        val state = Bundle()
        checkNotNull(controller).pause().stop().saveInstanceState(state).destroy()
        val parcel = Parcel.obtain().apply { writeBundle(state) }.apply { setDataPosition(0) }
        controller = Robolectric.buildActivity(MainActivity::class.java, intent)
            .setup(parcel.readBundle(javaClass.classLoader))
    }

    fun pressBack() = compose.runOnIdle { activity.onBackPressedDispatcher.onBackPressed() }

    /** Waits, and scrolls, until one element shows all of [texts]. */
    fun see(vararg texts: String) = find(texts.map { says(it, substring = true) }.reduce(SemanticsMatcher::and))

    fun tap(text: String) {
        find(says(text, substring = false) and hasClickAction()).performClick()
    }

    fun type(text: String) = find(hasSetTextAction()).performTextReplacement(text)

    fun assertAbsent(text: String) = assertEquals(emptyList(), nodes(says(text, substring = true)))

    fun waitFor(condition: () -> Boolean) = compose.waitUntil(PATIENCE_MS) {
        compose.mainClock.advanceTimeBy(100)
        compose.waitForIdle()
        condition()
    }

    /** The first text of each element on display that says [text], from the top down. */
    fun rowsWith(text: String) = nodes(says(text, substring = true)).sortedBy { it.positionInRoot.y }
        .map { it.config[SemanticsProperties.Text].first().text }

    fun nodes(matcher: SemanticsMatcher) =
        compose.onAllNodes(matcher).fetchSemanticsNodes(atLeastOneRootRequired = false)

    private fun says(text: String, substring: Boolean) = text.replace(" ms", "\u00A0ms").let {
        hasText(it, substring) or hasContentDescription(it, substring)
    }

    private fun find(matcher: SemanticsMatcher): SemanticsNodeInteraction {
        val found = compose.onAllNodes(matcher).onFirst()
        fun isShown() = nodes(matcher).isNotEmpty() && found.isDisplayed()
        try {
            waitFor {
                // The element may not have arrived yet, or may be outside the list.
                if (!isShown() && nodes(isDialog() or isPopup()).isEmpty()) {
                    runCatching { compose.onNode(hasScrollToIndexAction()).performScrollToNode(matcher) }
                }
                isShown()
            }
        } catch (failure: ComposeTimeoutException) {
            val texts = nodes(SemanticsMatcher.keyIsDefined(SemanticsProperties.Text))
            fail("No ${matcher.description} among ${texts.map { it.config[SemanticsProperties.Text] }}", failure)
        }
        return found
    }
}

private const val PATIENCE_MS = 30_000L
