package java.lang.management

/** Android lacks this package, from which the lab's relay host learns the size of the heap. */
object ManagementFactory {
    @JvmStatic fun getMemoryMXBean() = MemoryMXBean { MemoryUsage() }
}

fun interface MemoryMXBean {
    fun getHeapMemoryUsage(): MemoryUsage
}

class MemoryUsage {
    init {
        // Android's System.gc() only notes the wish. This call carries it out, and collects nothing otherwise.
        System.runFinalization()
    }

    val used = Runtime.getRuntime().run { totalMemory() - freeMemory() }
}
