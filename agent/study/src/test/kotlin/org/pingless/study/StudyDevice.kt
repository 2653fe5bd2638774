package org.pingless.study

import org.pingless.store.TestDevice
import java.io.File

/** A device that can join a study. */
internal class StudyDevice(folder: File, capacity: Long = 100_000) : TestDevice(folder, capacity, StudySharing) {
    val copy = MembershipCopy(folder)
    val keys = TestKeys()

    fun participant() = Participant(openStore(), copy, keys, clock, DeviceFacts("linux", "6.1", "", "9.9"))
}
