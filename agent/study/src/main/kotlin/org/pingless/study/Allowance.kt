package org.pingless.study

import org.pingless.measure.Measurement
import org.pingless.schema.Fact
import org.pingless.store.sql.ForStudy

/**
 * What a study's terms let it have beyond the privacy filter's own rules: names under its [domains], and its [facts].
 * A record keeps to the terms under which it was measured, and to those under which it is sent.
 */
internal class Allowance(domains: List<String> = emptyList(), private val facts: List<Fact> = Fact.entries) {
    private val domains = DomainList(domains)

    constructor(terms: Terms) : this(terms.domains, terms.facts)

    /** What these terms leave of a [disclosed] record, if anything. */
    fun narrow(record: Measurement): Measurement? =
        (if (domains.allows(record.domain)) record else record.unnamed()).limitedTo(facts)

    /** The value of `record.for_study` for a record that is measured under these terms. */
    fun mark(record: Measurement): Long {
        if (record.disclosed()?.limitedTo(facts) == null) return ForStudy.NO
        val naming = if (domains.allows(record.domain)) ForStudy.YES else ForStudy.UNNAMED
        return facts.fold(naming) { mark, fact -> mark or fact.bit }
    }
}

/** What the terms that gave a [disclosed] record its [mark] left of it. */
internal fun Measurement.asMarked(mark: Long): Measurement? =
    (if (mark and ForStudy.UNNAMED == 0L) this else unnamed()).limitedTo(Fact.entries.filter { mark and it.bit != 0L })

/** A fact's bit in a mark. The two lowest bits are those of [ForStudy]. */
private val Fact.bit get() = if (this == Fact.FACT_UNSPECIFIED) 0 else ForStudy.UNNAMED shl value
