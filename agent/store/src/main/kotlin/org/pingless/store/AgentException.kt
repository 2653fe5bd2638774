package org.pingless.store

/** Why something could not be done. Each module has an enumeration of its own, and the host puts it into words. */
interface Reason {
    val name: String
}

/** Why the store cannot be used. */
enum class StoreReason : Reason {
    /** A later release wrote the store. */
    STORE_TOO_NEW,

    /** The store cannot be read or written, as on a full disk. */
    STORE_FAILED,

    /** The store's file is corrupt. */
    STORE_DAMAGED,
}

/**
 * A failure that the user should be told of.
 *
 * @param detail is for a person to read. It may come from a server, so it is untrusted text.
 * @param retryAfterMs is how long to wait, if the request was refused for coming too soon.
 */
class AgentException(
    val reason: Reason,
    val detail: String? = null,
    cause: Throwable? = null,
    val retryAfterMs: Long? = null,
) : Exception(listOfNotNull(reason, detail).joinToString(": "), cause)
