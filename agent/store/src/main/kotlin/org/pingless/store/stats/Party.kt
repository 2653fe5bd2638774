package org.pingless.store.stats

import com.google.common.net.InternetDomainName

/** Whether a domain is its app's own, going by their names. */
enum class Party { FIRST, THIRD }

/** The rule of docs/reference/parties.md for one app. The server has it in SQL, tested with the same cases. */
class PartyRule(app: String) {
    /** The first is taken for the maker. */
    private val words = wordsOf(app)

    fun of(domain: String): Party {
        val labels = domain.lowercase().trimEnd('.').split('.')
        val suffix = Suffix(labels)
        // In alice.github.io, github is registered and alice is the holder. Under a registry's suffix they are one.
        val registered = labels.getOrElse(labels.size - suffix.registryLabels - 1) { "" }
        val holder = labels.getOrElse(labels.size - suffix.listedLabels - 1) { "" }.ifEmpty { registered }
        val maker = words.firstOrNull() ?: return Party.THIRD
        val name = holder.replace("-", "")
        val isFirst = words.any { registered.replace("-", "").extends(it) } ||
            // Anyone can take any name under a company's suffix, so only the maker's counts there.
            (if (holder == registered) words else listOf(maker)).any { name == it || name.extends(it) } ||
            (maker.length >= 3 && maker == holder.substringBefore('-'))
        return if (isFirst) Party.FIRST else Party.THIRD
    }

    private fun String.extends(word: String) = word.length >= 3 &&
        ((startsWith(word) && drop(word.length) in AFFIXES) || (endsWith(word) && dropLast(word.length) in AFFIXES))
}

/** How many labels a name's public suffix has: by the whole list, and by the registries' rules alone. */
private class Suffix(labels: List<String>) {
    // Guava refuses names that apps do ask for. A label that it refuses is in no rule, so any other can stand in.
    private val name = labels.takeLast(LONGEST_RULE).joinToString(".") { if (PLAIN_LABEL.matches(it)) it else "x--x" }
        .takeIf(InternetDomainName::isValid)?.let(InternetDomainName::from)
    val listedLabels = name?.publicSuffix()?.parts()?.size ?: 1
    val registryLabels = name?.registrySuffix()?.parts()?.size ?: 1
}

private fun wordsOf(app: String): List<String> {
    // The Play Store's name predates Google's own prefix.
    if (app == "com.android.vending") return listOf("google")
    val labels = app.lowercase().split('.')
    val suffixLabels = Suffix(labels.asReversed()).listedLabels
    val prefixLabels = when {
        suffixLabels in 2..<labels.size -> suffixLabels

        // A longer first label may be a top-level domain and still the maker, as in bbc.mobile.news.
        labels.size > 1 && labels[0].length == 2 -> 1

        else -> 0
    }
    val words = labels.drop(prefixLabels)
        .flatMap { label -> label.split('-', '_', ' ').let { listOf(it.joinToString("")) + it } }
        .filter { it.isNotEmpty() && it !in GENERIC }
    return words.filterIndexed { index, word -> index == 0 || (word.length >= 4 && word !in NOUNS) }
}

private const val LONGEST_RULE = 8
private val PLAIN_LABEL = Regex("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")

private fun wordSet(words: String) = words.trim().split(Regex("\\s+")).toSet()

/** These name nobody. */
private val GENERIC = wordSet(
    """
    com org net edu gov info biz xyz dev www air android androidx linux app apps application appimage bin exe cli
    client daemon desktop mobile phone tablet main core lite free pro plus beta debug release prod service services
    system remote http https helper api cdn web
    """,
)

/** These can name a maker, but after one they only say what the app does. */
private val NOUNS = wordSet(
    """
    audio bank book books browser calendar camera chat clock cloud contacts docs drive email files fitness game games
    health home launcher live mail maps market media messages messenger mobi music news notes online photo photos play
    player radio reader search shop shopping social sport sports store travel video videos wallet weather
    """,
)

private val AFFIXES =
    wordSet("api apis app apps assets cdn content images img mail media mobile services static usercontent video")
