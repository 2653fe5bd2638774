package org.pingless.linux.run

private val INCLUDE = Regex("""\s*(?:include[\s=]|"include")\s*=?(.*)""", RegexOption.IGNORE_CASE)
private val TOKEN = Regex("""%.|\$\{([^}]*)}""")

/** The arguments of the Include lines of an ssh_config(5). ssh checks those in every Host and Match block. */
internal fun sshIncludes(text: String): List<String> =
    text.lines().mapNotNull(INCLUDE::matchEntire).flatMap { splitArguments(it.groupValues[1]) }

/**
 * A glob(7) pattern for every file that [argument] can name. What depends on the connection, such as `%h`, or on
 * a variable that the command may yet set, becomes a wildcard.
 */
internal fun sshIncludePattern(argument: String, base: String, environment: (String) -> String?): String {
    val expanded = argument.replace(TOKEN) {
        when (it.value) {
            "%%" -> "%"
            "%d" -> System.getProperty("user.home")
            else -> it.groups[1]?.value?.let(environment) ?: "*"
        }
    }
    return if (expanded.startsWith('/') || expanded.startsWith('~')) expanded else "$base/$expanded"
}

/** Spaces separate arguments unless they are quoted or escaped, and `#` at the start of one begins a comment. */
private fun splitArguments(line: String): List<String> {
    val arguments = ArrayList<String>()
    var at = 0
    while (true) {
        while (at < line.length && line[at] in " \t") at++
        if (at == line.length || line[at] == '#') return arguments.filter(String::isNotEmpty)
        var quote: Char? = null
        arguments += buildString {
            while (at < line.length && (quote != null || line[at] !in " \t")) {
                val character = line[at++]
                val escapable = if (quote == null) "'\"\\ " else "'\"\\"
                when {
                    character == '\\' && at < line.length && line[at] in escapable -> append(line[at++])
                    character == quote -> quote = null
                    quote == null && character in "'\"" -> quote = character
                    else -> append(character)
                }
            }
        }
    }
}
