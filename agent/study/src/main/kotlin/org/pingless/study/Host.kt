package org.pingless.study

import java.net.InetAddress
import java.security.PublicKey
import javax.net.SocketFactory

/** Keeps P-256 keys by name. A private key never has to leave it, so hardware can hold it. */
interface DeviceKeys {
    /** Makes a key pair that will outlast a power cut. */
    fun create(alias: String): PublicKey

    /** Signs [message] with SHA256withECDSA, and returns the signature in DER. */
    fun sign(alias: String, message: ByteArray): ByteArray

    /** Deletes a key, if it exists. */
    fun delete(alias: String)

    /**
     * Makes a key with this attestation [challenge], and returns its certificates in DER, from its own to the root.
     * The key itself is not kept. A host that has no attestation returns none.
     */
    fun attest(challenge: ByteArray): List<ByteArray> = emptyList()
}

/** What a study is told about the device, as `Enrolment` in the schema defines it. */
class DeviceFacts(val platform: String, val platformVersion: String, val model: String, val agentVersion: String)

/** A network to make calls on. Without [sockets] and [resolve] it is the system's default. */
class Route(
    val sockets: SocketFactory? = null,
    val resolve: ((host: String) -> List<InetAddress>)? = null,
    val isMetered: Boolean = false,
)
