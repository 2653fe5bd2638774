package org.pingless.relay

import java.io.File
import kotlin.test.Test
import kotlin.test.assertEquals

class PackageOrderTest {
    /** A package may import only those before it. The last is the root, which holds [Relay]. */
    private val order =
        listOf("api", "buffer", "wire", "kernel", "loop", "tcp", "traffic", "flow", "stream", "datagram", "")
    private val root = File("src/main/kotlin/org/pingless/relay")
    private val relayImport = Regex("""import org\.pingless\.relay\.(?:([a-z]+)\.)?.*""")

    @Test
    fun `packages import each other one way`() {
        val sources = root.walk().filter(File::isFile).groupBy { it.parentFile.toRelativeString(root) }
        assertEquals(order.toSet(), sources.keys)
        val backwards = sources.flatMap { (own, files) ->
            files.flatMap { file ->
                file.readLines().mapNotNull(relayImport::matchEntire)
                    .filter { order.indexOf(it.groupValues[1]) > order.indexOf(own) }
                    .map { "${file.name}: ${it.value}" }
            }
        }
        assertEquals(emptyList(), backwards)
    }
}
