package org.pingless.android.ui

import androidx.lifecycle.SavedStateHandle
import androidx.lifecycle.ViewModel
import kotlinx.coroutines.flow.StateFlow
import java.io.Serializable

/** The first four are the tabs. Going back from a screen leads to its [parent]. */
internal enum class Screen(val parent: Screen?) {
    APPS(null),
    NETWORK(APPS),
    STUDY(APPS),
    SETTINGS(APPS),
    APP(APPS),
    CONNECTIONS(NETWORK),
    CONNECTION(CONNECTIONS),
    DNS(NETWORK),
    DATA(NETWORK),
    JOIN(STUDY),
    RENEW(STUDY),
    TERMS(STUDY),
    NEXT_UPLOAD(STUDY),
    HISTORY(STUDY),
    EXCLUSIONS(SETTINGS),
    ABOUT(SETTINGS),
}

/** A screen and what it is about: an app's name, a connection's key, or the text of a link to join by. */
internal data class Place(val screen: Screen, val subject: String? = null) : Serializable

/** Where the volunteer is, which outlasts the process. */
internal class Navigator(private val saved: SavedStateHandle) : ViewModel() {
    val place: StateFlow<Place> = saved.getStateFlow(PLACE, Place(Screen.APPS))

    fun open(screen: Screen, subject: String? = null) {
        saved[PLACE] = Place(screen, subject)
    }

    /** Only shows the link. An overlong one is cut to a length that is still refused, as saved state must be small. */
    fun openLink(text: String) = open(Screen.JOIN, text.take(MAX_LINK))

    fun back() = open(place.value.screen.parent ?: Screen.APPS)
}

internal const val MAX_LINK = 5_000
private const val PLACE = "place"
