package org.pingless.linux.run

import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class SshIncludesTest {
    @Test fun `only Include lines count, in any case and block`() {
        val text = "# Include a\nHost x\n\tINCLUDE b c # d\r\nIncludes e\ninclude = f#g\nInclude\nUser include h"
        assertEquals(listOf("b", "c", "f#g"), sshIncludes(text))
    }

    @Test fun `what is not known before the connection matches anything`() {
        fun pattern(argument: String) = sshIncludePattern(argument, "/etc/ssh", mapOf("SET" to "/a$1")::get)
        assertEquals("/etc/ssh/*/100%.conf", pattern("%h/100%%.conf"))
        assertEquals("/a$1/*", pattern("\${SET}/\${UNSET}"))
        assertEquals("~/b", pattern("~/b"))
    }

    @Test fun `any paths come back from any way of quoting them`() {
        val random = Random(1)
        repeat(2000) {
            val paths = List(random.nextInt(1, 4)) { "/" + noise(random, "ab *#='\"\\é") }
            val line = paths.joinToString(" \t") { path ->
                val quote = listOf("", "'", "\"").random(random)
                quote + path.replace(Regex(if (quote == "") "['\"\\\\ ]" else "['\"\\\\]"), "\\\\$0") + quote
            }
            assertEquals(paths, sshIncludes("Include $line # a comment"), line)
        }
    }

    @Test fun `whatever the file holds, every pattern starts at the root or at a home`() {
        val random = Random(2)
        repeat(2000) {
            for (argument in sshIncludes("Include " + noise(random, "a \t\n#='\"\\%\${}~/\u0000"))) {
                assertTrue(sshIncludePattern(argument, "/etc") { null }[0] in "/~", argument)
            }
        }
    }

    private fun noise(random: Random, alphabet: String) =
        List(random.nextInt(20)) { alphabet.random(random) }.joinToString("")
}
