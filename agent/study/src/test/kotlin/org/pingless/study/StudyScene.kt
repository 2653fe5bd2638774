package org.pingless.study

import org.junit.Rule
import org.junit.rules.TemporaryFolder
import kotlin.test.AfterTest

/** A device, and a server that it has yet to join. */
abstract class StudyScene {
    @get:Rule val folder = TemporaryFolder()
    internal val server = TestServer()
    internal val device by lazy { StudyDevice(folder.root) }
    internal val participant by lazy { device.participant() }
    internal val membership get() = checkNotNull(participant.membership)

    @AfterTest fun stop() = server.stop()

    internal fun join() = participant.join(server.link, participant.fetchTerms(server.link))

    /** The methods that [action] calls on the server. */
    internal fun callsOf(action: () -> Unit): List<String> {
        val before = server.calls.size
        action()
        return server.methods.drop(before)
    }
}
