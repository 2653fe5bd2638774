package org.pingless.android.ui

import org.pingless.schema.Upload
import org.pingless.study.Terms
import org.pingless.study.TestServer

internal fun syntheticStudy() = TestServer(
    Terms(
        name = "Synthetic latency study",
        institution = "Example Institute",
        contact = "team@study.example",
        consent_text = "We measure how long apps wait for the network.\n\nYou can leave at any time.",
        consent_version = "1",
        retention_days = 180,
    ),
)

/** Joins by the link, and lets enough time pass for new records to count as made under consent. */
internal fun ScreenTest.join(study: TestServer) {
    receiveLink(study.linkWithoutInvitation)
    tap("Fetch the terms")
    tap("Wi-Fi only")
    tap("I have read this and agree to take part.")
    tap("Agree and join")
    see("Upload now")
    context.clock.skippedMs += 60_000
}
