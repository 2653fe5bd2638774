package org.pingless.measure

/** A map that forgets its least recently used entry once it has more than [capacity]. */
fun <K, V> recentlyUsed(capacity: Int): MutableMap<K, V> = object : LinkedHashMap<K, V>(16, 0.75f, true) {
    override fun removeEldestEntry(eldest: Map.Entry<K, V>) = size > capacity
}
