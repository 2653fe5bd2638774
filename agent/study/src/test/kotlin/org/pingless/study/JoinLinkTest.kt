package org.pingless.study

import org.pingless.store.AgentException
import org.pingless.store.assertRefused
import java.net.URLEncoder
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class JoinLinkTest {
    private val good = "pingless://join?grpc=https://a.example:8443&web=https%3A%2F%2Fb.example&invite=X"

    @Test fun `any link reads back, encoded or bare, in any order`() {
        val random = Random(1)
        repeat(2_000) {
            val (grpc, web) = List(2) {
                val host = listOf("study.example", "127.0.0.1", "[2001:db8::1]").random(random)
                "${listOf("http", "https").random(random)}://$host:${random.nextInt(1024, 65536)}/"
            }
            val encodeInvite = random.nextBoolean()
            val invite = List(random.nextInt(9)) { ("aZ9+=/" + if (encodeInvite) "&%# é" else "").random(random) }
                .joinToString("")

            fun written(value: String, encode: Boolean = random.nextBoolean()) =
                if (encode) URLEncoder.encode(value, "UTF-8").replace("+", "%20") else value
            val parts = listOf("grpc=${written(grpc)}", "web=${written(web)}", "later=%") +
                "invite=${written(invite, encodeInvite)}"
            val link = JoinLink.parse(" pingless://join?${parts.shuffled(random).joinToString("&")}\n")
            assertEquals(listOf(grpc, web, invite), listOf("${link.grpc}", "${link.web}", link.invitationCode))
            assertEquals(grpc.startsWith("http:") || web.startsWith("http:"), link.isTrial)
        }
    }

    @Test fun `a damaged link is read or refused, and nothing else happens`() {
        val random = Random(2)
        val refused = (1..20_000).count {
            val text = StringBuilder(good)
            repeat(random.nextInt(1, 5)) {
                val at = random.nextInt(text.length)
                text.replace(at, at + random.nextInt(3), "%&=?#:/@[]\\.-0f \u0000\né\ud800".random(random).toString())
            }
            try {
                JoinLink.parse(text.toString())
                false
            } catch (refusal: AgentException) {
                assertEquals(StudyReason.BAD_LINK, refusal.reason)
                true
            }
        }
        assertTrue(refused in 1 until 20_000)
    }

    @Test fun `a refusal names its cause`() = mapOf(
        "" to "it does not begin with pingless://join?",
        "https://a.example" to "it does not begin with pingless://join?",
        good.substringBefore('&') to "it has no web address",
        "$good&grpc=http://c.example" to "it has grpc twice",
        good.replace("https://", "file://") to "its grpc address is not an http or https URL",
        good.replace("a.example", "a.example@c.example") to "its grpc address has a user name",
        "$good%2" to "it has a broken percent escape",
        good + "x".repeat(5_000) to "it is longer than 4096 characters",
    ).forEach { (text, cause) ->
        assertEquals(cause, assertRefused(StudyReason.BAD_LINK) { JoinLink.parse(text) }.detail)
    }
}
