package org.pingless.study

import org.pingless.store.TestDevice
import java.io.File
import java.security.KeyPair
import java.security.KeyPairGenerator
import java.security.Signature
import java.security.spec.ECGenParameterSpec
import java.util.concurrent.ConcurrentHashMap

internal class TestKeys : DeviceKeys {
    val pairs = ConcurrentHashMap<String, KeyPair>()

    override fun create(alias: String) = KeyPairGenerator.getInstance("EC")
        .apply { initialize(ECGenParameterSpec("secp256r1")) }.generateKeyPair().also { pairs[alias] = it }.public

    override fun sign(alias: String, message: ByteArray): ByteArray = Signature.getInstance("SHA256withECDSA").run {
        initSign(pairs.getValue(alias).private)
        update(message)
        sign()
    }

    override fun delete(alias: String) {
        pairs.remove(alias)
    }
}

/** A device that can join a study. */
internal class StudyDevice(folder: File, capacity: Long = 100_000) : TestDevice(folder, capacity, StudySharing) {
    val copy = MembershipCopy(folder)
    val keys = TestKeys()

    fun participant() = Participant(openStore(), copy, keys, clock, DeviceFacts("linux", "6.1", "", "9.9"))
}
