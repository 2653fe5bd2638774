package org.pingless.android.storage

import android.security.keystore.KeyGenParameterSpec
import android.security.keystore.KeyProperties
import org.pingless.study.DeviceKeys
import java.security.KeyPairGenerator
import java.security.KeyStore
import java.security.KeyStoreException
import java.security.PrivateKey
import java.security.PublicKey
import java.security.Signature
import java.security.spec.ECGenParameterSpec

/** Keys that never leave the Android Keystore. They need no unlocked screen, since uploads run without one. */
internal class KeystoreKeys : DeviceKeys {
    override fun create(alias: String) = generate(alias, challenge = null)

    override fun attest(challenge: ByteArray): List<ByteArray> = try {
        generate(ATTESTED, challenge)
        keystore().getCertificateChain(ATTESTED).orEmpty().map { it.encoded }
    } finally {
        delete(ATTESTED)
    }

    private fun generate(alias: String, challenge: ByteArray?): PublicKey {
        val specification = KeyGenParameterSpec.Builder(alias, KeyProperties.PURPOSE_SIGN)
            .setAlgorithmParameterSpec(ECGenParameterSpec("secp256r1"))
            .setDigests(KeyProperties.DIGEST_SHA256)
            .setAttestationChallenge(challenge)
            .build()
        val generator = KeyPairGenerator.getInstance(KeyProperties.KEY_ALGORITHM_EC, PROVIDER)
        generator.initialize(specification)
        return generator.generateKeyPair().public
    }

    override fun sign(alias: String, message: ByteArray): ByteArray {
        val key = keystore().getKey(alias, null) as? PrivateKey ?: throw KeyStoreException("the key is gone")
        return Signature.getInstance("SHA256withECDSA").run {
            initSign(key)
            update(message)
            sign()
        }
    }

    override fun delete(alias: String) = keystore().deleteEntry(alias)

    private fun keystore() = KeyStore.getInstance(PROVIDER).apply { load(null) }

    private companion object {
        const val PROVIDER = "AndroidKeyStore"
        const val ATTESTED = "attested"
    }
}
