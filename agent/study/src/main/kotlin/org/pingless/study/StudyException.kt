package org.pingless.study

/** Why something could not be done. The host puts it into words. */
enum class Reason {
    /** The text is not a study's link. */
    BAD_LINK,

    /** A later release wrote the store. */
    STORE_TOO_NEW,

    /** The store cannot be read or written, as on a full disk. */
    STORE_FAILED,

    /** The store's file is corrupt. In a new store, [MembershipCopy] brings the membership back. */
    STORE_DAMAGED,

    /** The device's key cannot be made, read or deleted. */
    KEY_FAILED,
    NOT_JOINED,

    /** The server never confirmed the enrolment, or not to this store. Joining again or leaving settles it. */
    JOIN_UNCONFIRMED,
    IN_ANOTHER_STUDY,

    /** No connection was made, so nothing was sent. */
    UNREACHABLE,

    /** TLS could not be set up, or the certificate is not trusted. Nothing was sent. */
    TLS_FAILED,

    /** The request was sent and no valid answer came. The server may have acted on it. */
    NO_ANSWER,

    /** The server is up but cannot work at present. */
    UNAVAILABLE,
    SIGNATURE_REFUSED,
    MESSAGE_REFUSED,
    OVER_LIMIT,
    NOT_ENROLLED,
    WITHDRAWN,
    CONSENT_CHANGED,

    /** The server holds batch numbers that this store never sent: the store is an older or a second copy. */
    SERVER_AHEAD,

    /** The study's end date has passed. Leaving still works. */
    STUDY_ENDED,

    /** The study needs an invitation code, and the link has none or a wrong one. */
    INVITATION_REFUSED,

    /** What was given as a certificate authority holds no certificate. */
    BAD_CERTIFICATE_FILE,
}

/** [detail] is for a person to read. It may come from a server, so it is untrusted text. */
class StudyException(val reason: Reason, val detail: String? = null, cause: Throwable? = null) :
    Exception(listOfNotNull(reason, detail).joinToString(": "), cause) {
    /** How long the server asked the device to wait, if it refused the call for coming too soon. */
    var retryAfterMs: Long? = null
        internal set
}
