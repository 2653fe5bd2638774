package org.pingless.android.network

import org.pingless.schema.Session
import kotlin.math.abs

/** A signal wavers by a few decibels while the phone lies still. */
private const val SIGNAL_STEP_DB = 8

/** The session that records made on [network] belong to. The store adds the ISP, by the network's key. */
internal fun sessionOn(network: CurrentNetwork, utcOffsetMin: Int): Session =
    network.session.copy(utc_offset_min = utcOffsetMin, isp = null)

/** Whether the facts on one and the same network have changed. The signal does not count: it follows the screen. */
internal fun endsSession(began: Session, now: Session) = now.copy(signal_dbm = began.signal_dbm) != began

/** The signal that records get. It stays at [lastDbm] while the reading only wavers, also across a time without one. */
internal fun steadySignal(lastDbm: Int?, readingDbm: Int?): Int? =
    if (lastDbm != null && readingDbm != null && abs(readingDbm - lastDbm) < SIGNAL_STEP_DB) lastDbm else readingDbm
