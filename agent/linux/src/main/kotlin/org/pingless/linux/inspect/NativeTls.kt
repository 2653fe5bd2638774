package org.pingless.linux.inspect

import org.conscrypt.Conscrypt
import org.pingless.linux.run.RunFailure
import java.security.Security

/** Makes Conscrypt this process's TLS, as it is Android's. Java's own takes five times as long over a handshake. */
internal fun useNativeTls() {
    try {
        Security.insertProviderAt(Conscrypt.newProvider(), 1)
    } catch (failure: UnsatisfiedLinkError) {
        throw RunFailure("cannot load the TLS library (${failure.message})")
    }
}
