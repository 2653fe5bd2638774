package org.pingless.measure

import org.pingless.schema.App
import org.pingless.schema.DomainSource
import org.pingless.schema.Kind
import org.pingless.schema.OwnerKind
import kotlin.test.Test
import kotlin.test.assertEquals

class AttributionTest {
    private fun own(domain: String) = KnownName(domain, DomainSource.DOMAIN_SOURCE_OWN_DNS)

    private fun shared(domain: String) = KnownName(domain, DomainSource.DOMAIN_SOURCE_SHARED_DNS)

    private fun expect(vararg names: KnownName?, script: Scene.() -> Unit) {
        val connections = recordsOf(script).filter { it.kind == Kind.KIND_TCP }
        val found = connections.map { record -> record.domain?.let { KnownName(it, record.domainSource) } }
        assertEquals(names.toList(), found)
    }

    private fun Scene.minutesPass(minutes: Int) = at(minutes * 60_000L)

    @Test
    fun `a connection has the name that was asked for, not the CNAME`() = expect(own("a.example"), own("a.example")) {
        val path = socket()
        send(path, query("a.example"))
        receive(path, answer("a.example", SERVER, address("2001:db8::1"), alias = "cdn.example"))
        connect(MAIL)
        connect(socket(MAIL, address("2001:db8::1"), 443))
    }

    @Test
    fun `apps that share a server each have their own latest name, and others none`() =
        expect(own("b.example"), own("c.example"), null, null) {
            resolve(MAIL, "a.example")
            resolve(MAIL, "b.example")
            resolve(CHAT, "c.example")
            listOf(MAIL, CHAT, BROWSER, null).forEach { connect(it) }
        }

    @Test
    fun `the only name is lent, and marked`() = expect(shared("a.example"), shared("a.example"), own("a.example")) {
        resolve(MAIL, "a.example")
        listOf(CHAT, null, MAIL.copy(instance = 9)).forEach { connect(it) }
    }

    @Test
    fun `a name is lent to a SYN that is read in the same turn as the answer`() = expect(shared("a.example")) {
        resolve(MAIL, "a.example")
        at(-1)
        connect(CHAT)
    }

    @Test
    fun `a browser's names are never lent`() = expect(own("a.example"), null, null) {
        resolve(BROWSER, "a.example")
        listOf(BROWSER, MAIL, null).forEach { connect(it) }
    }

    @Test
    fun `a name is not lent by an owner that may have asked for a browser`() {
        for (asker in listOf(null, Owner(App(name = "dns", kind = OwnerKind.OWNER_KIND_SYSTEM_RESOLVER), 4))) {
            expect(null, null) {
                resolve(asker, "visited.example")
                listOf(MAIL, null).forEach { connect(it) }
            }
        }
    }

    @Test
    fun `a browser's look-up neither ends nor renews the loan of another app's name`() =
        expect(shared("a.example"), null) {
            resolve(MAIL, "a.example")
            minutesPass(40)
            resolve(BROWSER, "a.example")
            connect(CHAT)
            minutesPass(40)
            connect(CHAT)
        }

    @Test
    fun `a second name, even a browser's, stops the lending for an hour`() = expect(null, shared("a.example")) {
        resolve(BROWSER, "b.example")
        repeat(2) {
            minutesPass(40)
            resolve(MAIL, "a.example")
            connect(CHAT)
        }
    }

    @Test
    fun `names are forgotten after an hour`() = expect(null, null) {
        resolve(MAIL, "a.example")
        minutesPass(61)
        listOf(MAIL, CHAT).forEach { connect(it) }
    }

    @Test
    fun `a later answer does not rename a connection`() = expect(own("a.example")) {
        resolve(MAIL, "a.example")
        val attempt = recorder.connecting(socket(MAIL, SERVER, 443), now)
        resolve(MAIL, "b.example")
        attempt?.settled(CONNECTED)
    }

    @Test
    fun `the root names nothing`() = expect(null) {
        resolve(MAIL, ".")
        connect(MAIL)
    }

    @Test
    fun `an answer whose query is not known names nothing, and puts other names in doubt`() =
        expect(null, own("a.example"), null, null, own("a.example")) {
            receive(socket(), answer("a.example", SERVER))
            connect(CHAT)
            resolve(MAIL, "a.example")
            receive(socket(), answer("a.example", SERVER))
            connect(MAIL)
            receive(socket(), answer("b.example", SERVER))
            receive(socket(), answer("a.example", SERVER))
            listOf(MAIL, CHAT).forEach { connect(it) }
            resolve(MAIL, "a.example")
            connect(MAIL)
        }

    @Test
    fun `an answer whose asker is unknown may have been the app's latest`() {
        val records = recordsOf {
            resolve(MAIL, "one.example")
            resolve(null, "two.example")
            connect(MAIL)
        }
        assertEquals(null, records.last().domain)
    }
}
