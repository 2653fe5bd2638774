package org.pingless.linux.run

import org.pingless.linux.host.Mtu
import org.pingless.linux.kernel.Posix
import kotlin.test.Test
import kotlin.test.assertEquals

/** This is not among the lab's tests, because the lab has only one user id. */
class NamespaceTest {
    private fun output(command: List<String>) =
        ProcessBuilder(command).redirectErrorStream(true).start().inputReader().readText()

    @Test fun `the command can become whichever user and group it could become directly`() {
        val script = "id -u; id -g; setpriv --reuid 1 --regid 1 --clear-groups id -u 2>/dev/null || echo refused"
        val command = listOf("sh", "-c", script)
        Namespace(Mtu.ETHERNET, ipv6 = null).use { namespace ->
            Posix.close(namespace.tun)
            val inside = namespace.enter(command.map(String::toByteArray)).map(ByteArray::decodeToString)
            assertEquals(output(command), output(inside))
        }
    }
}
