package org.pingless.linux.budget

/** The limits of a budget file. */
internal class Budget(
    val overall: List<Limit>,
    /** Each destination is held to these by itself. */
    val eachDomain: List<Limit>,
    /** The destinations that match a pattern are held to its limits together. */
    val domains: Map<DomainPattern, List<Limit>>,
    val thirdParties: ThirdPartyLimit?,
)

/** The highest value that a [measure] may have. */
internal class Limit(val measure: Measure, val highest: Double)

/** How many destinations outside [firstParty] may be connected to. */
internal class ThirdPartyLimit(val highest: Double, val firstParty: List<DomainPattern>)

/** A domain or an address. With [hasSubdomains], also the names under it. */
internal data class DomainPattern(val name: String, val hasSubdomains: Boolean) {
    fun matches(destination: String) = destination == name || (hasSubdomains && destination.endsWith(".$name"))

    override fun toString() = if (hasSubdomains) "*.$name" else name
}

/** Something that can be limited, under its [key] in the file. A time has a [stage], and a count has none. */
internal class Measure private constructor(val key: String, val stage: Stage?, val of: (Figures) -> Double?) {
    companion object {
        val CONNECTIONS = count("connections") { connections }

        val ALL = Stage.entries.flatMap { stage ->
            mapOf("median" to 0.5, "p95" to 0.95, "max" to 1.0).map { (name, fraction) ->
                Measure("${stage.key}_${name}_ms", stage) { it[stage].percentileMs(fraction) }
            }
        } + listOf(
            CONNECTIONS,
            count("failures") { failures },
            count("connect_failures") { this[Stage.CONNECT].failures },
            count("dns_failures") { this[Stage.DNS].failures },
        )

        private fun count(key: String, of: Figures.() -> Long) = Measure(key, null) { it.of().toDouble() }
    }
}
