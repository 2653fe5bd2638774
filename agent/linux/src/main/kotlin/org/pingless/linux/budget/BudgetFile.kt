package org.pingless.linux.budget

import com.fasterxml.jackson.core.JacksonException
import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.dataformat.toml.TomlMapper
import org.pingless.linux.run.RunFailure
import org.pingless.linux.run.parseAddress
import org.pingless.store.addressText
import java.io.FileInputStream
import java.io.IOException
import java.net.IDN

private const val MAX_BYTES = 1 shl 20
internal const val THIRD_PARTY_DOMAINS = "third_party_domains"
private const val FIRST_PARTY = "first_party"
private const val DOMAINS = "domains"
private const val EACH_DOMAIN = "each_domain"
private val TOP_KEYS = listOf(THIRD_PARTY_DOMAINS, FIRST_PARTY, DOMAINS, EACH_DOMAIN)
private val TOML = TomlMapper()
private val NAME = Regex("([a-z0-9_-]+\\.)*[a-z0-9_-]+")

private class Mistake(message: String) : Exception(message)

/** Reads a budget, or throws a [RunFailure] that says what is wrong. A misspelt key is an error, or it would pass. */
internal fun readBudget(path: String): Budget = try {
    val bytes = FileInputStream(path).use { it.readNBytes(MAX_BYTES + 1) }
    if (bytes.size > MAX_BYTES) throw Mistake("it is larger than 1 MB")
    budgetOf(TOML.readTree(bytes.decodeToString().removePrefix("\uFEFF")))
} catch (failure: JacksonException) {
    val line = failure.location?.let { " near line ${it.lineNr}" }.orEmpty()
    throw RunFailure("the budget $path is not valid TOML in UTF-8$line: ${failure.originalMessage}")
} catch (failure: IOException) {
    throw RunFailure("cannot read the budget ${failure.message}")
} catch (mistake: Mistake) {
    throw RunFailure("the budget $path cannot be used: ${mistake.message}")
}

private fun budgetOf(file: JsonNode): Budget {
    val domains = HashSet<DomainPattern>()
    val budget = Budget(
        overall = limitsOf(file, place = "at the top", otherKeys = TOP_KEYS),
        eachDomain = file[EACH_DOMAIN]?.let { limitsOfTable(it, EACH_DOMAIN) }.orEmpty(),
        domains = file[DOMAINS]?.let { table(it, DOMAINS) }?.properties().orEmpty().associate { (name, limits) ->
            if (limits.any { it.isObject }) throw Mistake("put a domain in quotes, as in [$DOMAINS.\"example.com\"]")
            val pattern = patternOf(name).also { if (!domains.add(it)) throw Mistake("$it has two tables") }
            pattern to limitsOfTable(limits, "$DOMAINS.\"$name\"")
        },
        thirdParties = thirdPartiesOf(file),
    )
    val isEmpty = with(budget) { overall.isEmpty() && eachDomain.isEmpty() && thirdParties == null }
    return budget.takeUnless { isEmpty && domains.isEmpty() } ?: throw Mistake("it sets no limit")
}

private fun table(node: JsonNode, name: String) =
    node.takeIf { it.isObject } ?: throw Mistake("$name must be a table, written as [$name]")

private fun limitsOfTable(node: JsonNode, name: String) =
    limitsOf(table(node, name), "under [$name]").ifEmpty { throw Mistake("[$name] sets no limit") }

private fun limitsOf(table: JsonNode, place: String, otherKeys: List<String> = emptyList()) =
    table.properties().filter { it.key !in otherKeys }.map { (key, value) ->
        if (key in TOP_KEYS) throw Mistake("$key is $place, but belongs at the top, before any table")
        val measure = Measure.ALL.find { it.key == key } ?: run {
            val known = Measure.ALL.map { it.key } + otherKeys
            throw Mistake("$key $place is not a key of a budget. The keys are ${known.joinToString()}")
        }
        Limit(measure, numberOf(value, "$key $place", isCount = measure.stage == null))
    }

private fun numberOf(node: JsonNode, name: String, isCount: Boolean): Double {
    val isNumber = if (isCount) node.isIntegralNumber else node.isNumber
    val wanted = if (isCount) "a whole number" else "a number of milliseconds"
    return node.doubleValue().takeIf { isNumber && it.isFinite() && it >= 0 }
        ?: throw Mistake("$name must be $wanted, 0 or more and without quotes, but is ${node.toString().take(40)}")
}

private fun thirdPartiesOf(file: JsonNode): ThirdPartyLimit? {
    val highest = file[THIRD_PARTY_DOMAINS]?.let { numberOf(it, THIRD_PARTY_DOMAINS, isCount = true) }
    val own = file[FIRST_PARTY]
    if (highest == null) return own?.let { throw Mistake("$FIRST_PARTY has no effect without $THIRD_PARTY_DOMAINS") }
    if (own == null || !own.isArray || !own.all { it.isTextual }) {
        throw Mistake("$THIRD_PARTY_DOMAINS needs a list of your own domains, as in $FIRST_PARTY = [\"example.com\"]")
    }
    return ThirdPartyLimit(highest, own.map { patternOf(it.asText()).copy(hasSubdomains = true) })
}

private fun patternOf(text: String): DomainPattern {
    parseAddress(text)?.let(::addressText)?.let { return DomainPattern(it, hasSubdomains = false) }
    val name = runCatching { IDN.toASCII(text.removePrefix("*.").removeSuffix(".")).lowercase() }.getOrNull()
    return name?.takeIf(NAME::matches)?.let { DomainPattern(it, hasSubdomains = text.startsWith("*.")) }
        ?: throw Mistake("\"${text.take(80)}\" is not a domain such as example.com or *.example.com, nor an address")
}
