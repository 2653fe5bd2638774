package org.pingless.measure

import kotlin.random.Random

/** Checks [property] for each seed, and names the one that fails. */
internal fun forSeeds(count: Int, property: (Random) -> Unit) = repeat(count) { seed ->
    try {
        property(Random(seed))
    } catch (failure: Throwable) {
        throw AssertionError("seed $seed: $failure", failure)
    }
}
