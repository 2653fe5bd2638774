package org.pingless.study

import org.pingless.store.Reason

/** Why something could not be done with a study. */
enum class StudyReason : Reason {
    /** The text is not a study's link. */
    BAD_LINK,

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
