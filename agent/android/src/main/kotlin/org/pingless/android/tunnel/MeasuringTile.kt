package org.pingless.android.tunnel

import android.annotation.SuppressLint
import android.content.Intent
import android.os.Build
import android.service.quicksettings.Tile
import android.service.quicksettings.TileService
import kotlinx.coroutines.Job
import kotlinx.coroutines.MainScope
import kotlinx.coroutines.launch
import org.pingless.android.R
import org.pingless.android.pingless

/** Pauses and resumes from Quick Settings. Whatever needs an answer from the volunteer opens the app instead. */
internal class MeasuringTile : TileService() {
    private val measuring get() = pingless.measuring
    private var showing: Job? = null

    override fun onStartListening() {
        showing?.cancel()
        showing = MainScope().launch { measuring.state.collect(::show) }
    }

    override fun onStopListening() {
        showing?.cancel()
    }

    override fun onClick() {
        // Anyone who holds a locked phone may stop the recording, but only its owner starts it.
        if (measuring.isWanted) measuring.pause() else unlockAndRun(::start)
    }

    private fun start() {
        val mustAsk = !pingless.settings.choices.value.disclosureAccepted || measuring.anotherVpnIsActive()
        if (mustAsk || measuring.start() != null) openApp()
    }

    private fun show(state: MeasuringState) {
        val tile = qsTile ?: return
        tile.state = if (measuring.isWanted) Tile.STATE_ACTIVE else Tile.STATE_INACTIVE
        tile.subtitle = getString(
            when (state) {
                is MeasuringState.On -> R.string.tile_measuring
                MeasuringState.Starting -> R.string.tile_starting
                MeasuringState.Paused -> R.string.tile_paused
                MeasuringState.Off, is MeasuringState.Stopped -> R.string.tile_off
            },
        )
        tile.updateTile()
    }

    @Suppress("DEPRECATION")
    @SuppressLint("StartActivityAndCollapseDeprecated") // Before API 34 there is no other.
    private fun openApp() {
        if (Build.VERSION.SDK_INT >= 34) return startActivityAndCollapse(Notifications(this).openApp() ?: return)
        val intent = packageManager.getLaunchIntentForPackage(packageName) ?: return
        startActivityAndCollapse(intent.addFlags(Intent.FLAG_ACTIVITY_NEW_TASK))
    }
}
