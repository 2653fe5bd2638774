package org.pingless.store

import kotlin.random.Random

/** One run that its user has given a [label]. Several runs may share a label. It is kept beside the run's sessions. */
class LabelledRun(val label: String) {
    internal val id = Random.nextLong()
}

/** How many stored runs have each label. */
fun Store.runsByLabel(): Map<String, Long> =
    read { sessionQueries.runsByLabel { label, runs -> label to runs }.executeAsList() }.toMap()
