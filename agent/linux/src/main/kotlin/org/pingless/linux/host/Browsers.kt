package org.pingless.linux.host

import org.pingless.schema.App
import org.pingless.schema.OwnerKind

/** Executables that fetch web pages for a person, also with a suffix as in `firefox-esr` or `chromium.bin`. */
private val BROWSER = Regex(
    listOf(
        "brave", "chrome", "chromium", "dillo", "elinks", "epiphany", "falkon", "firefox", "floorp", "google-chrome",
        "headless_shell", "icecat", "konqueror", "ladybird", "librewolf", "links2?", "luakit", "lynx", "microsoft-edge",
        "midori", "msedge", "mullvadbrowser", "netsurf", "nyxt", "opera", "palemoon", "qtwebengineprocess",
        "qutebrowser", "requestserver", "seamonkey", "servo", "thorium", "ungoogled-chromium", "vivaldi", "w3m",
        "waterfox", "webkitnetworkprocess", "wpenetworkprocess", "yandex_browser", "zen",
    ).joinToString("|", prefix = "\\.?(", postfix = ")([-._].*)?"),
    RegexOption.IGNORE_CASE,
)

/** The app for what /proc/PID/exe points to. */
internal fun appOf(executable: String): App {
    val name = executable.removeSuffix(" (deleted)").substringAfterLast('/')
    return App(
        name = name,
        kind = if (BROWSER.matches(name)) OwnerKind.OWNER_KIND_BROWSER else OwnerKind.OWNER_KIND_APP,
    )
}
