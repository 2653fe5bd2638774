package org.pingless.measure

import org.pingless.schema.Flag

/** The device's state at one instant, as far as it bears on whether a time can be trusted. */
internal class DeviceState(private val conditions: Conditions, val asleepNanos: Long, val isRadioWaking: Boolean) {
    private val networkChanges = conditions.networkChanges

    /**
     * The flags of an attempt that began in this state and ended in [end]. A record is filed under the network on which
     * it is written, so a change of network counts even if it came after [end].
     */
    fun flagsUntil(end: DeviceState): Set<Flag> = setOfNotNull(
        Flag.FLAG_NETWORK_CHANGED.takeIf { conditions.networkChanges != networkChanges },
        Flag.FLAG_SLEPT.takeIf { end.asleepNanos - asleepNanos > MIN_SLEEP_NANOS },
        Flag.FLAG_RADIO_WAKE_UP.takeIf { isRadioWaking },
    )

    private companion object {
        /** Two clocks cannot be read at one instant, and a thread may be held up between them. */
        const val MIN_SLEEP_NANOS = 100_000_000
    }
}

/** Follows network changes, sleep and the cellular radio. The two traffic methods belong to the relay's thread. */
internal class Conditions(private val device: Device) {
    @Volatile var networkChanges = 0
        private set

    @Volatile private var isCellular = false

    @Volatile private var wakingUntil = Long.MIN_VALUE
    private var lastTraffic = device.sinceBootNanos()

    /**
     * Reads the device's state. The time asleep is the time since boot less [System.nanoTime], which stops during
     * sleep.
     */
    fun now(): DeviceState {
        val sinceBoot = device.sinceBootNanos()
        return DeviceState(this, sinceBoot - System.nanoTime(), isCellular && sinceBoot < wakingUntil)
    }

    @Synchronized
    fun onNetwork(isCellular: Boolean) {
        this.isCellular = isCellular
        networkChanges++
    }

    /** Notes that an idle radio is waking: what is sent now is delayed, until something has come back. */
    fun onTrafficFromApps() {
        if (!isCellular) return
        val now = device.sinceBootNanos()
        if (now - lastTraffic >= RADIO_IDLE_NANOS) wakingUntil = now + MAX_WAKE_UP_NANOS
        lastTraffic = now
    }

    fun onTrafficFromNetwork() {
        if (!isCellular) return
        lastTraffic = device.sinceBootNanos()
        wakingUntil = Long.MIN_VALUE
    }

    private companion object {
        /** Carriers release an idle radio after 5 to 20 seconds. The flag only marks, so it takes the shortest. */
        const val RADIO_IDLE_NANOS = 5_000_000_000
        const val MAX_WAKE_UP_NANOS = 3_000_000_000
    }
}
