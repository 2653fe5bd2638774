package org.pingless.measure.tls

/** The last label has a letter, which rules out the addresses that some clients send in place of a name. */
private val HOST_NAME = Regex("(?=.{1,253}$)([a-z0-9_-]{1,63}\\.)*(?![0-9]+$)[a-z0-9_-]{1,63}")

/** [text] in lower case and without a final dot, or null if it is no host name. */
fun hostName(text: String) = text.lowercase().removeSuffix(".").takeIf(HOST_NAME::matches)
