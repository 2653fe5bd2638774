package org.pingless.study

import org.pingless.schema.GetPublishedResponse
import org.pingless.store.AgentException
import org.pingless.store.DeviceClock
import org.pingless.store.RecordWriter
import org.pingless.store.Store
import org.pingless.store.eraseRecords
import org.pingless.store.networkTag
import org.pingless.study.sql.Member
import java.util.UUID

/**
 * A device's dealings with a study. Calls block, and fail with an [AgentException].
 *
 * @param store must have been opened with [StudySharing].
 * @param defaultRoute carries the calls that are given no route.
 * @param systemRoots gives the authorities to trust, in PEM, where the platform's own verifier does not know them.
 */
class Participant(
    store: Store,
    private val copy: MembershipCopy,
    private val keys: DeviceKeys,
    private val clock: DeviceClock,
    private val device: DeviceFacts,
    private val defaultRoute: () -> Route = { Route() },
    private val systemRoots: () -> String? = { null },
) {
    private val tables = StudyTables(store)

    val membership: Membership? get() = member()?.let { Membership(it, clock) }

    /**
     * Fetches what the volunteer must see before [join]. The request says nothing about the device.
     * For a member it also brings [Membership.standing] up to date.
     */
    fun fetchTerms(link: JoinLink): Terms {
        val member = member()
        val terms = connect(member?.complete(link) ?: link).use { it.getStudy() }
        if (member != null) tables.write { review(member.key_alias, terms) }
        return terms
    }

    /**
     * Records the volunteer's consent to [terms], first or changed. Repeating it keeps the key and the
     * withdrawal code. Both are stored before the server hears of them, so a device whose answer was lost can leave.
     */
    fun join(link: JoinLink, terms: Terms): Membership {
        val earlier = member()
        val member = earlier ?: createMember(link, terms)
        val fullLink = member.complete(link)
        val challenge = try {
            connect(fullLink).use { it.enrol(member, terms.consent_version, fullLink.invitationCode) }
        } catch (failure: AgentException) {
            if (earlier == null && !failure.mayHaveTakenEffect) end(member, onlyUnconfirmed = true)
            throw failure
        }
        val joined = tables.write {
            val current = member(member.key_alias)
            if (current.consent_boot == null) {
                memberQueries.confirm(clock.bootId, clock.sinceBootMs(), recordQueries.lastId().executeAsOne())
            }
            accept(current, terms)
            memberQueries.setLink(fullLink.web.toString(), fullLink.invitationCode, fullLink.authorities)
            memberQueries.setHalted(null)
            clearFailure()
            checkNotNull(copy.settle(this, clock))
        }
        if (challenge.size > 0) connect(fullLink).use { it.attest(joined, challenge) }
        return Membership(joined, clock)
    }

    /**
     * Uploads all that is waiting, and returns once the server has acknowledged it. After a failure the rest keeps
     * waiting.
     *
     * @param renumber overrides [StudyReason.SERVER_AHEAD], at the risk of sending what another copy has sent.
     */
    fun upload(renumber: Boolean = false, onProgress: (UploadProgress) -> Unit = {}): UploadProgress {
        val member = requireMember()
        if (member.consent_boot == null) throw AgentException(StudyReason.JOIN_UNCONFIRMED)
        return upload(member, defaultRoute(), renumber, Long.MAX_VALUE, onProgress)
    }

    /**
     * An [upload] for a scheduler. It makes no request, and returns null, while a few recent records can wait for more,
     * the device is backing off, or its standing is not [Standing.ACTIVE]. It stops before a batch that would take it
     * past [byteBudget], or when [onProgress] throws.
     */
    fun uploadIfDue(
        route: Route = defaultRoute(),
        byteBudget: Long = Long.MAX_VALUE,
        onProgress: (UploadProgress) -> Unit = {},
    ): UploadProgress? {
        val member = member()?.takeIf { it.isUploadDue(clock) } ?: return null
        return upload(member, route, renumber = false, byteBudget, onProgress)
    }

    /** The batch that an upload would send first; null if there is none. */
    fun nextUpload(): NextUpload? = member()?.takeIf { it.standing.isTakingPart }?.let { outbox(it).preview() }

    /** The last 1,000 batches, newest first. */
    fun history(): List<SentBatch> = tables.read { sentQueries.newestFirst(::SentBatch).executeAsList() }

    /**
     * Asks the server for the ISP of [route], and gives it to every session that a [RecordWriter] records under
     * [networkKey] in this boot. Call it again now and then while on that network: it makes a request only when the
     * last proof is three days old. Outside a running study it makes none, and returns null.
     */
    fun identifyNetwork(networkKey: String, route: Route = defaultRoute()): NetworkName? {
        val member = member()?.takeIf { it.standing.isTakingPart && !it.seemsEnded(clock) } ?: return null
        val tag = networkTag(clock.bootId, networkKey)
        tables.read { recentName(tag, clock) }?.let { return it }
        val question = NetworkQuestion(member)
        val answer = connect(member.link, route, isDirect = true).use { it.identifyNetwork(question) }
        return tables.write { nameNetwork(member(member.key_alias), tag, question, answer, clock) }
    }

    /** The study's latest published figures, whole. The request is the same from every device. */
    fun published(): GetPublishedResponse {
        val member = requireMember()
        return connect(member.link).use { it.getPublished() }
    }

    /** Deletes the device's data on the server and, only once that is certain, its key and all its records here. */
    fun leave() {
        val member = requireMember()
        try {
            connect(member.link).use { it.leave(member) }
        } catch (failure: AgentException) {
            if (failure.reason != StudyReason.NOT_ENROLLED && failure.reason != StudyReason.WITHDRAWN) throw failure
        }
        end(member, eraseRecords = true)
    }

    /** Ends the membership without telling the server. The device's records stay, and no later study gets them. */
    fun forget() = end(requireMember())

    private fun member(): Member? {
        val stored = tables.read { memberQueries.current().executeAsOneOrNull() }
        if (copy.matches(stored)) return stored
        return try {
            tables.write { copy.settle(this, clock) }
        } catch (failure: AgentException) {
            // A member must be able to leave while there is no room for the copy.
            stored ?: throw failure
        }
    }

    private fun requireMember() = member() ?: throw AgentException(StudyReason.NOT_JOINED)

    private fun outbox(member: Member) = Outbox(tables, member.key_alias, device.agentVersion)

    /**
     * @param resumeAs lets the server link this connection to that member's others. It is only for uploads, which
     *   are signed anyway.
     */
    private fun connect(
        link: JoinLink,
        route: Route = defaultRoute(),
        isDirect: Boolean = false,
        resumeAs: Member? = null,
    ): StudyCalls {
        val tls = if (link.grpc.isHttps) {
            val roots = link.authorities ?: systemRoots()?.let(::certificatesIn)
            if (resumeAs == null) TlsClient(roots) else TlsClient.keptFor(resumeAs.key_alias, roots)
        } else {
            null
        }
        val server = StudyServer(link.grpc, tls, route, isDirect) { bytes ->
            // A full disk must not hide the server's answer.
            runCatching { tables.countTraffic(clock.wallMs(), bytes, route.isMetered) }
        }
        return StudyCalls(server, keys, clock, device)
    }

    private fun upload(
        member: Member,
        route: Route,
        renumber: Boolean,
        byteBudget: Long,
        onProgress: (UploadProgress) -> Unit,
    ) = connect(member.link, route, resumeAs = member).use {
        Uploader(tables, clock, it, outbox(member), member).run(renumber, byteBudget, onProgress)
    }

    /** [link], which must be this study's, completed by the one that was joined with. */
    private fun Member.complete(link: JoinLink): JoinLink {
        if (grpc_url != link.grpc.toString()) throw AgentException(StudyReason.IN_ANOTHER_STUDY, study_name)
        return link.completedBy(this.link)
    }

    private fun createMember(link: JoinLink, terms: Terms): Member = tables.write {
        val current = memberQueries.current()
        if (current.executeAsOneOrNull() == null) {
            val alias = UUID.randomUUID().toString()
            memberQueries.add(
                key_alias = alias,
                public_key = keys.attempt { create(alias) }.encoded,
                withdrawal_code = WithdrawalCode.draw(),
                grpc_url = link.grpc.toString(),
                web_url = link.web.toString(),
                study_name = terms.name,
                consent_version = terms.consent_version,
            )
            memberQueries.setTerms(terms.name, terms.consent_version, terms.encode())
            memberQueries.setLink(link.web.toString(), link.invitationCode, link.authorities)
        }
        checkNotNull(copy.settle(this, clock))
    }

    private fun end(member: Member, eraseRecords: Boolean = false, onlyUnconfirmed: Boolean = false) {
        val ended = tables.delete {
            val current = memberQueries.current().executeAsOneOrNull()
            if (current?.key_alias != member.key_alias) return@delete false
            if (onlyUnconfirmed && current.consent_boot != null) return@delete false
            memberQueries.clear()
            pendingBatchQueries.clear()
            backlogQueries.clear()
            sentQueries.clear()
            forgetNetworks()
            waitingQueries.clearSessionNumbers()
            waitingQueries.clearCoverageThrough(Long.MAX_VALUE)
            if (eraseRecords) eraseRecords(tables.sharing)
            copy.delete()
            true
        }
        if (ended) keys.attempt { delete(member.key_alias) }
    }
}
