package org.pingless.measure

private val STEPS_KBPS =
    listOf(1) + generateSequence(1) { it * 10 }.take(8).flatMap { listOf(10 * it, 25 * it, 50 * it) }

/** The lower end of the coarse step that a speed is in. schema/cases/goodput.toml holds the server to the same. */
fun goodputStep(kbps: Int): Int = STEPS_KBPS.lastOrNull { it <= kbps } ?: STEPS_KBPS.first()
