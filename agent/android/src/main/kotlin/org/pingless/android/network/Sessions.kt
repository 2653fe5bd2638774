package org.pingless.android.network

import org.pingless.schema.Session
import kotlin.math.abs

/** A signal wavers by a few decibels while the phone lies still. */
private const val SIGNAL_STEP_DB = 8

/** The session that records made on [network] belong to. The store adds the ISP, by the network's key. */
internal fun sessionOn(network: CurrentNetwork?, utcOffsetMin: Int): Session =
    (network?.session ?: Session()).copy(utc_offset_min = utcOffsetMin, isp = null)

/** Whether the facts on one and the same network have moved so far from [began] that a new session begins. */
internal fun endsSession(began: Session, now: Session): Boolean {
    val (then, signal) = began.signal_dbm to now.signal_dbm
    val onlyWavers = then != null && signal != null && abs(signal - then) < SIGNAL_STEP_DB
    return (if (onlyWavers) now.copy(signal_dbm = then) else now) != began
}
