package org.pingless.linux.state

import org.pingless.study.DeviceKeys
import java.io.FileOutputStream
import java.nio.channels.FileChannel
import java.nio.file.Files
import java.nio.file.Path
import java.security.KeyFactory
import java.security.KeyPairGenerator
import java.security.PublicKey
import java.security.Signature
import java.security.spec.ECGenParameterSpec
import java.security.spec.PKCS8EncodedKeySpec
import kotlin.io.path.listDirectoryEntries

/** Private keys as PKCS #8 files that only their owner can read. */
internal class KeyFiles(private val folder: Path) : DeviceKeys {
    override fun create(alias: String): PublicKey {
        val generator = KeyPairGenerator.getInstance("EC").apply { initialize(ECGenParameterSpec("secp256r1")) }
        val pair = generator.generateKeyPair()
        FileOutputStream(Files.createFile(path(alias), PRIVATE_FILE).toFile()).use {
            it.write(pair.private.encoded)
            it.fd.sync()
        }
        FileChannel.open(folder).use { it.force(true) }
        return pair.public
    }

    override fun sign(alias: String, message: ByteArray): ByteArray = Signature.getInstance("SHA256withECDSA").run {
        initSign(KeyFactory.getInstance("EC").generatePrivate(PKCS8EncodedKeySpec(path(alias).toFile().readBytes())))
        update(message)
        sign()
    }

    override fun delete(alias: String) {
        Files.deleteIfExists(path(alias))
    }

    fun deleteAll() = folder.listDirectoryEntries("*.key").forEach(Files::delete)

    private fun path(alias: String) = folder.resolve("$alias.key")
}
