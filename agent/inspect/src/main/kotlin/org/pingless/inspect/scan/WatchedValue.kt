package org.pingless.inspect.scan

import io.netty.util.NetUtil
import java.net.InetAddress

/**
 * A private value to look for. Findings carry its [name], which several values may share. The value itself is in no
 * message, and this class has no `toString` that would show it.
 */
class WatchedValue(val name: String, internal val value: String, internal val kind: Kind = Kind.TEXT) {
    enum class Kind {
        TEXT,

        /** The first digits of a number, such as a latitude, which an app may send with more. */
        LEADING_DIGITS,

        /** One of hundreds, such as a contact's number. To save memory, it is sought under fewer encodings. */
        ONE_OF_MANY,
    }

    init {
        require(name.isNotBlank()) { "a watched value needs a name" }
        require(canBeWatched(value)) { "the value of $name must have $MIN_BYTES to $MAX_BYTES bytes" }
    }

    companion object {
        /** Anything shorter is in most traffic by chance. */
        const val MIN_BYTES = 4
        const val MAX_BYTES = 4096

        fun canBeWatched(value: String) = value.isNotBlank() && value.toByteArray().size in MIN_BYTES..MAX_BYTES
    }
}

/** A device's own addresses, as programs write them. Loopback is every device's, and is left out. */
fun addressValues(addresses: Collection<InetAddress>): List<WatchedValue> = addresses.filterNot { it.isLoopbackAddress }
    .flatMap { setOf(NetUtil.toAddressString(it), it.hostAddress.substringBefore('%')) }
    .filter(WatchedValue::canBeWatched).map { WatchedValue("ip_address", it) }
