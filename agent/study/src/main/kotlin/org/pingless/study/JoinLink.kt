package org.pingless.study

import okhttp3.HttpUrl
import okhttp3.HttpUrl.Companion.toHttpUrlOrNull
import org.pingless.store.AgentException
import java.net.URLDecoder

/** A study's link: `pingless://join?grpc=URL&web=URL`, with `&invite=CODE` where needed. */
class JoinLink internal constructor(
    val grpc: HttpUrl,
    val web: HttpUrl,
    val invitationCode: String,
    internal val authorities: String? = null,
) {
    /** Whether the study runs without TLS, which the volunteer must be told before consenting. */
    val isTrial: Boolean get() = !grpc.isHttps || !web.isHttps

    /** This link for a server whose certificate comes from one of the authorities in [pem]. No others are trusted. */
    fun trusting(pem: String): JoinLink {
        if (!grpc.isHttps) refuse("it is an http link, so no certificate would be checked")
        // Only the certificates are kept: the file may hold a private key too.
        return JoinLink(grpc, web, invitationCode, certificatesIn(pem).also(::trustManager))
    }

    /** This link, with the invitation code and authorities of an [earlier] one to the same study where it has none. */
    fun completedBy(earlier: JoinLink) = when (grpc) {
        earlier.grpc ->
            JoinLink(grpc, web, invitationCode.ifEmpty { earlier.invitationCode }, authorities ?: earlier.authorities)

        else -> this
    }

    companion object {
        private const val MAX_LENGTH = 4096
        private val SHAPE = Regex("pingless://join/?\\?([^#]*)(#.*)?", RegexOption.IGNORE_CASE)

        /** Values may be percent-encoded or bare. Unknown parameters are ignored, as a later server may add some. */
        fun parse(text: String): JoinLink {
            if (text.length > MAX_LENGTH) refuse("it is longer than $MAX_LENGTH characters")
            val query = SHAPE.matchEntire(text.trim()) ?: refuse("it does not begin with pingless://join?")
            val values = query.groupValues[1].split('&')
                .groupBy({ it.substringBefore('=') }, { it.substringAfter('=', "") })

            fun value(name: String) = values[name]?.let { decode(it.singleOrNull() ?: refuse("it has $name twice")) }

            fun url(name: String): HttpUrl {
                val url = (value(name) ?: refuse("it has no $name address")).toHttpUrlOrNull()
                    ?: refuse("its $name address is not an http or https URL")
                // "https://trusted.example@other.example" would mislead whoever reads it.
                if (url.username.isNotEmpty() || url.password.isNotEmpty()) refuse("its $name address has a user name")
                return url
            }
            return JoinLink(url("grpc"), url("web"), value("invite").orEmpty())
        }

        private fun decode(value: String): String = try {
            // A plus stands for a space only in forms.
            URLDecoder.decode(value.replace("+", "%2B"), "UTF-8")
        } catch (_: IllegalArgumentException) {
            refuse("it has a broken percent escape")
        }

        private fun refuse(detail: String): Nothing = throw AgentException(StudyReason.BAD_LINK, detail)
    }
}
