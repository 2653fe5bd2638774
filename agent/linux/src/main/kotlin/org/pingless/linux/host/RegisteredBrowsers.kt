package org.pingless.linux.host

import java.io.File

/** Programs that run another, which is named among their arguments. */
internal val LAUNCHER = Regex("env|flatpak|snap|run|(ba|da|z)?sh|(python|perl|ruby|lua|node|java|gjs)[0-9.]*")

private val OPENS_PAGES = listOf("x-scheme-handler/http", "WebBrowser")
private val ALTERNATIVES = listOf("www-browser", "x-www-browser").map { "/etc/alternatives/$it" }
private val WORD = Regex("\"([^\"]*)\"|\\S+")

/** The names of the programs that the desktop's entries, Debian's alternatives or `BROWSER` offer for web pages. */
internal fun registeredBrowsers(environment: (String) -> String? = System::getenv): Set<String> {
    fun listed(name: String, default: String) = environment(name).orEmpty().ifEmpty { default }.split(':')
    val data = listed("XDG_DATA_HOME", "${environment("HOME")}/.local/share") +
        listed("XDG_DATA_DIRS", "/usr/local/share:/usr/share")
    val entries = data.flatMap { File(it, "applications").walk().maxDepth(2).filter { file -> file.isDesktopEntry } }
    val commands = entries.flatMap(::browserCommands) + listed("BROWSER", "") + ALTERNATIVES
    val path = listed("PATH", "/usr/bin")
    return commands.mapNotNull(::programOf).flatMap { program ->
        // A process shows the file that a link leads to.
        val file = path.map { File(it).resolve(program) }.find(File::exists)
        listOfNotNull(File(program).name, file?.canonicalFile?.name)
    }.filterNot(LAUNCHER::matches).toSet()
}

private val File.isDesktopEntry get() = name.endsWith(".desktop") && isFile

private fun browserCommands(entry: File): List<String> {
    val lines = readText(entry.path).lines()
    fun values(key: String) = lines.filter { it.substringBefore('=').trim() == key }.map { it.substringAfter('=') }
    val kinds = values("MimeType") + values("Categories")
    return if (kinds.any { kind -> OPENS_PAGES.any { it in kind } }) values("Exec") else emptyList()
}

private fun programOf(command: String): String? = WORD.findAll(command)
    .map { it.groups[1]?.value ?: it.value }
    .find { it.isNotEmpty() && it[0] !in "-%" && '=' !in it && !LAUNCHER.matches(File(it).name) }
