package org.pingless.android.tunnel

/**
 * Whether the phone is to measure and, if not, why. It is stored under its [name], and outlasts the process.
 *
 * @param initialState is shown until the service reports progress, which it does only for [On].
 */
internal sealed class DesiredState(val name: String, val initialState: MeasuringState) {
    data object NeverStarted : DesiredState("", MeasuringState.Off)

    data object On : DesiredState("ON", MeasuringState.Starting)

    data object Paused : DesiredState("PAUSED", MeasuringState.Paused)

    data class Stopped(val reason: StopReason) : DesiredState(reason.name, MeasuringState.Stopped(reason))

    companion object {
        fun named(name: String?): DesiredState =
            (listOf(On, Paused) + StopReason.entries.map(::Stopped)).find { it.name == name } ?: NeverStarted
    }
}
