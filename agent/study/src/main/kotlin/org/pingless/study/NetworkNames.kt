package org.pingless.study

import okio.Buffer
import okio.ByteString
import okio.ByteString.Companion.toByteString
import org.pingless.schema.IdentifyNetworkResponse
import org.pingless.schema.Isp
import org.pingless.schema.Session
import org.pingless.store.DeviceClock
import org.pingless.study.sql.Database
import org.pingless.study.sql.Member
import java.security.SecureRandom

/** A proof covers a week, which leaves four days in which to get the next. */
private const val RENEW_AFTER_MS = 3 * 86_400_000L

// The limits of session.proto and study.proto.
private const val MOST_PROOFS = 40L
private const val MOST_SEAL_BYTES = 64
private const val SALT_BYTES = 10
private const val DEVICE_ID_BYTES = 16

/** What the study's server calls a network. Show [attribution] wherever [isp] is shown. */
data class NetworkName(val isp: Isp?, val attribution: String)

/** Ties one answer of the server to [member], without telling the server who asks. */
internal class NetworkQuestion(member: Member) {
    val salt = ByteArray(SALT_BYTES).also(SecureRandom()::nextBytes).toByteString()
    val commitment: ByteString = Buffer().writeUtf8("pingless.v1.network").writeByte(0)
        .write(member.public_key.toByteString().sha256().substring(0, DEVICE_ID_BYTES)).write(salt).sha256()
}

/** The network's name, unless it is time to ask again. */
internal fun Database.recentName(tag: String, clock: DeviceClock): NetworkName? =
    networkQueries.byTag(tag).executeAsOneOrNull()
        ?.takeIf { row -> row.asked_since_boot_ms?.let { clock.sinceBootMs() - it < RENEW_AFTER_MS } == true }
        ?.let { IdentifyNetworkResponse.ADAPTER.decode(it.answer) }?.run { NetworkName(isp, attribution) }

/** A new session's [facts], with its network's ISP and latest proof if there are any. */
internal fun Database.named(facts: Session, tag: String): Session {
    val row = networkQueries.byTag(tag).executeAsOneOrNull() ?: return facts
    return facts.with(IdentifyNetworkResponse.ADAPTER.decode(row.answer).isp, row.proof?.toByteString(), 0)
}

/** Names the sessions on that network so far. Later ones get the name as they are stored. */
internal fun Database.nameNetwork(
    member: Member,
    tag: String,
    question: NetworkQuestion,
    answer: IdentifyNetworkResponse,
    clock: DeviceClock,
): NetworkName {
    // Every batch repeats these, so a server cannot be allowed to make them large.
    val isp = answer.isp?.let { Isp(it.asn, it.name.cutTo(255), it.country.cutTo(2)) }
    val proof = answer.seal.takeIf { it.size in 1..MOST_SEAL_BYTES }
        ?.let { Buffer().write(question.salt).write(it).readByteString() }
    val attribution = answer.attribution.cutTo(1000)
    val kept = IdentifyNetworkResponse(isp, attribution).encode()
    networkQueries.add(tag, kept, proof?.toByteArray(), clock.sinceBootMs())
    networkQueries.trim()
    // Records that wait need the proofs of their own days, which lie at least RENEW_AFTER_MS apart.
    val waitedMs = member.waiting_since_ms?.let { clock.wallMs() - it } ?: 0
    val earlier = (waitedMs / RENEW_AFTER_MS + 1).coerceIn(1, MOST_PROOFS - 1).toInt()
    for (row in networkQueries.sessionsOn(tag).executeAsList()) {
        networkQueries.setSessionFacts(Session.ADAPTER.decode(row.facts).with(isp, proof, earlier).encode(), row.id)
    }
    return NetworkName(isp, attribution)
}

/** Forgets what a study has answered. Its proofs would let it and the device's next study recognise a member. */
internal fun Database.forgetNetworks() {
    networkQueries.clear()
    for (row in networkQueries.taggedSessions().executeAsList()) {
        val facts = Session.ADAPTER.decode(row.facts)
        if (facts.isp_proofs.isEmpty()) continue
        networkQueries.setSessionFacts(facts.copy(isp_proofs = emptyList()).encode(), row.id)
    }
}

/** Adds [proof] to so many [earlier] ones. A session whose ISP is proved keeps it, whatever a later answer says. */
private fun Session.with(answered: Isp?, proof: ByteString?, earlier: Int): Session = when {
    answered == null || (answered != isp && isp_proofs.isNotEmpty()) -> this
    else -> copy(isp = answered, isp_proofs = isp_proofs.takeLast(earlier) + listOfNotNull(proof))
}

private fun String.cutTo(length: Int) = take(length).trimEnd(Char::isHighSurrogate)
