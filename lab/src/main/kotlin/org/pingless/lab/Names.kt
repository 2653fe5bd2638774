package org.pingless.lab

import org.xbill.DNS.DClass
import org.xbill.DNS.Flags
import org.xbill.DNS.Message
import org.xbill.DNS.Name
import org.xbill.DNS.Rcode
import org.xbill.DNS.Record
import org.xbill.DNS.Section
import org.xbill.DNS.Type
import org.xbill.DNS.Zone

/** What the lab's resolver knows: one zone that stands for the whole DNS. */
internal class Names(topology: Topology) {
    private val failing = Name.fromString("servfail.example.com.")
    private val records = mutableListOf<Record>()

    init {
        add("", Type.SOA, "resolver.example.com. lab.example.com. 1 3600 600 86400 $TTL_SECONDS")
        add("", Type.NS, "resolver.example.com.")
        for (path in topology.paths) {
            add(path.domain, path.server)
            add("*.${path.domain}", path.server)
        }
        val near = topology.path("near").server
        add("www.example.org", Type.CNAME, "edge.example.net.")
        add("edge.example.net", topology.path("mid").server)
        add("one.example.org", topology.path("far").server)
        add("two.example.org", topology.path("far").server)
        add("ipv4.example.org", Type.A, near.ipv4)
        add("ipv6.example.org", Type.AAAA, near.ipv6)
        // Behind this many long aliases, an answer outgrows any datagram that the server sends.
        val aliases = listOf("truncated.example.org") + ('a'..'f').map { letter ->
            "${"$letter".repeat(56)}.".repeat(4) + "example.net"
        }
        aliases.zipWithNext { alias, target -> add(alias, Type.CNAME, "$target.") }
        add(aliases.last(), near)
    }

    private val zone = Zone(Name.root, *records.toTypedArray())

    fun answer(query: Message): Message {
        val answer = Message(query.header.id)
        answer.header.setFlag(Flags.QR.toInt())
        answer.header.setFlag(Flags.RA.toInt())
        if (query.header.getFlag(Flags.RD.toInt())) answer.header.setFlag(Flags.RD.toInt())
        val question = query.question
        question?.let { answer.addRecord(it, Section.QUESTION) }
        answer.header.rcode = when {
            question == null -> Rcode.FORMERR
            question.name.subdomain(failing) -> Rcode.SERVFAIL
            else -> resolve(question.name, question.type, answer)
        }
        return answer
    }

    private fun resolve(name: Name, type: Int, answer: Message): Int {
        val found = zone.findRecords(name, type)
        if (found.isCNAME) {
            answer.addRecord(found.cname, Section.ANSWER)
            return resolve(found.cname.target, type, answer)
        }
        if (found.isSuccessful) {
            found.answers().flatMap { it.rrs() }.forEach { answer.addRecord(it, Section.ANSWER) }
        } else {
            answer.addRecord(zone.soa, Section.AUTHORITY)
        }
        return if (found.isNXDOMAIN) Rcode.NXDOMAIN else Rcode.NOERROR
    }

    private fun add(name: String, host: Host) {
        add(name, Type.A, host.ipv4)
        add(name, Type.AAAA, host.ipv6)
    }

    private fun add(name: String, type: Int, data: String) {
        records += Record.fromString(Name.fromString("$name."), type, DClass.IN, TTL_SECONDS, data, Name.root)
    }

    private companion object {
        const val TTL_SECONDS = 60L
    }
}
