package org.pingless.study

import java.security.KeyPair
import java.security.KeyPairGenerator
import java.security.Signature
import java.security.spec.ECGenParameterSpec
import java.util.concurrent.ConcurrentHashMap

/** Keys that are kept in memory. */
class TestKeys : DeviceKeys {
    val pairs = ConcurrentHashMap<String, KeyPair>()

    @Volatile var chainFor: (challenge: ByteArray) -> List<ByteArray> = { emptyList() }

    override fun attest(challenge: ByteArray) = chainFor(challenge)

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
