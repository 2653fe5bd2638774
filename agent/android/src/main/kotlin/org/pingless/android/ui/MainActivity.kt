package org.pingless.android.ui

import android.content.Intent
import android.os.Bundle
import androidx.activity.ComponentActivity
import androidx.activity.compose.setContent
import androidx.activity.enableEdgeToEdge
import androidx.activity.viewModels
import androidx.lifecycle.createSavedStateHandle
import androidx.lifecycle.viewmodel.initializer
import androidx.lifecycle.viewmodel.viewModelFactory
import org.pingless.android.pingless
import org.pingless.android.ui.components.PinglessTheme
import org.pingless.android.ui.connections.ConnectionsModel
import org.pingless.android.ui.network.NetworkModel
import org.pingless.android.ui.results.OthersModel
import org.pingless.android.ui.results.ResultsModel
import org.pingless.android.ui.settings.StorageModel
import org.pingless.android.ui.study.StudyModel

class MainActivity : ComponentActivity() {
    private val catalogue by lazy { AppCatalogue(application, pingless.apps) }

    // The default factory keeps the first application that it meets, and a test has a new one each time.
    private val models = viewModelFactory {
        initializer { Navigator(createSavedStateHandle()) }
        initializer {
            with(pingless) { ResultsModel(records, clock, network.current, catalogue, createSavedStateHandle()) }
        }
        initializer { with(pingless) { NetworkModel(records, clock, network.current, catalogue) } }
        initializer { with(pingless) { ConnectionsModel(measuring, clock, catalogue) } }
        initializer { with(pingless) { OthersModel(participation, records) } }
        initializer { with(pingless) { StudyModel(application, participation, settings, network.current, traffic) } }
        initializer { with(pingless) { StorageModel(application, records, participation, traffic) } }
    }
    private val navigator: Navigator by viewModels { models }
    private val results: ResultsModel by viewModels { models }
    private val network: NetworkModel by viewModels { models }
    private val connections: ConnectionsModel by viewModels { models }
    private val others: OthersModel by viewModels { models }
    private val study: StudyModel by viewModels { models }
    private val storage: StorageModel by viewModels { models }

    override fun onCreate(savedInstanceState: Bundle?) {
        enableEdgeToEdge()
        super.onCreate(savedInstanceState)
        // Android repeats the first intent after a rotation, and when the app is opened from the recent ones.
        if (savedInstanceState == null && intent.flags and Intent.FLAG_ACTIVITY_LAUNCHED_FROM_HISTORY == 0) show(intent)
        setContent {
            PinglessTheme {
                val (tunnel, settings) = pingless.measuring to pingless.settings
                Screens(tunnel, settings, navigator, results, network, connections, others, study, storage, ::finish)
            }
        }
    }

    override fun onNewIntent(intent: Intent) {
        super.onNewIntent(intent)
        show(intent)
    }

    private fun show(intent: Intent) {
        if (intent.action == Intent.ACTION_VIEW) intent.dataString?.let(navigator::openLink)
    }
}
