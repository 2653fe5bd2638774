package org.pingless.linux.host

import org.pingless.schema.App
import org.pingless.schema.OwnerKind

/** Executables that fetch web pages for a person, also with a suffix as in `firefox-esr` or `chromium.bin`. */
private val KNOWN = Regex(
    listOf(
        "brave", "browsh", "cha", "chrome", "chromium", "dillo", "edbrowse", "elinks", "epiphany", "falkon", "firefox",
        "floorp", "google-chrome", "headless_shell", "icecat", "konqueror", "ladybird", "librewolf", "links2?",
        "luakit", "lynx", "microsoft-edge", "midori", "msedge", "mullvadbrowser", "netsurf", "nyxt", "opera",
        "palemoon", "qtwebengineprocess", "qutebrowser", "requestserver", "seamonkey", "servo", "thorium",
        "ungoogled-chromium", "vivaldi", "w3m", "waterfox", "webkitnetworkprocess", "wpenetworkprocess",
        "yandex_browser", "zen",
    ).joinToString("|", prefix = "\\.?(", postfix = ")([-._].*)?"),
    RegexOption.IGNORE_CASE,
)

/** How the files of web engines begin, and those of the libraries through which every toolkit opens a window. */
private val SHOWS_PAGES = listOf(
    "icudtl.dat", "libcef.so", "libQt5WebEngine", "libQt6WebEngine", "libwebkit", "libWPEWebKit", "libxul.so",
    "libwayland-client.so", "libX11.so", "libxcb.so",
).map { "/$it" }

/**
 * Tells which programs may be browsers, whose sites must not be uploaded. No list has every browser, so doubt counts
 * as one: any program with a window or a web engine, and whatever a browser has started to fetch for it.
 *
 * @param registered has the names under which this system knows its browsers.
 * @param isMeasured says whether a process belongs to the run. The user's terminal and desktop do not.
 */
internal class Browsers(
    private val registered: Set<String>,
    private val nanoTime: () -> Long = System::nanoTime,
    private val isMeasured: (pid: Int) -> Boolean,
) {
    /** A connect waits for its owner, so a process and its ancestors are not read from /proc for each one. */
    private val apps = HashMap<Holder, App>()

    /** Whether a process is itself a browser. Siblings share the verdicts on their ancestors. */
    private val verdicts = HashMap<Holder, Boolean?>()
    private var forgottenAt = nanoTime()

    /** Names the app that [holder] is, and says whether it counts as a browser. Null if it has ended unjudged. */
    fun appOf(holder: Holder): App? {
        // Process ids come round again, and a program can load an engine late.
        if (nanoTime() - forgottenAt > MEMORY_NANOS) {
            apps.clear()
            verdicts.clear()
            forgottenAt = nanoTime()
        }
        return apps.getOrPut(holder) { judge(holder) ?: return null }
    }

    private fun judge(holder: Holder): App? {
        fun verdict(process: Holder) = verdicts.getOrPut(process) { mayBrowse(process) }
        if (verdict(holder) == null) return null
        val isBrowser = generateSequence(holder, ::parentOf).any { verdict(it) == true }
        return App(holder.name, kind = if (isBrowser) OwnerKind.OWNER_KIND_BROWSER else OwnerKind.OWNER_KIND_APP)
    }

    private fun mayBrowse(process: Holder): Boolean? {
        val names = listOfNotNull(process.name, scriptOf(process))
        if (names.any { KNOWN.matches(it) || it in registered }) return true
        val mapped = readText("/proc/${process.pid}/maps").ifEmpty { return null }
        return SHOWS_PAGES.any { it in mapped }
    }

    private fun scriptOf(process: Holder): String? {
        if (!LAUNCHER.matches(process.name)) return null
        val arguments = readText("/proc/${process.pid}/cmdline").split('\u0000').drop(1)
        return arguments.firstOrNull { !it.startsWith("-") }?.substringAfterLast('/')
    }

    private fun parentOf(process: Holder): Holder? {
        // The state and the parent follow the name, which may itself hold brackets.
        val fields = readText("/proc/${process.pid}/stat").substringAfterLast(") ").split(' ')
        val pid = fields.getOrNull(1)?.toIntOrNull()?.takeIf(isMeasured) ?: return null
        return Holder(pid, executableOf(pid).orEmpty())
    }

    private companion object {
        const val MEMORY_NANOS = 100_000_000
    }
}
