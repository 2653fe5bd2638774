package org.pingless.linux.cli

import com.github.ajalt.clikt.core.CliktError
import org.pingless.store.Store
import org.pingless.store.runsByLabel

internal const val MAX_LABEL_LENGTH = 100
private const val LABELS_SHOWN = 20

/** How many stored runs have [label]. A label that none has is an error, which lists those that there are. */
internal fun Store.runsLabelled(label: String): Long {
    val runs = runsByLabel()
    return runs[label] ?: throw CliktError(
        "no stored run has the label $label; " + when {
            runs.isEmpty() -> "make one with: pingless-agent run --label NAME -- COMMAND"
            else -> "the latest labels are ${runs.keys.take(LABELS_SHOWN).joinToString()}"
        },
    )
}
