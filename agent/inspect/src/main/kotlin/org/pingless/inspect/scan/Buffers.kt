package org.pingless.inspect.scan

import io.netty.buffer.UnpooledByteBufAllocator
import java.util.concurrent.atomic.AtomicLong

/** The memory that all readers together may hold. Whoever finds it short stops reading, and lets the traffic pass. */
internal object Buffers {
    const val MAX_BYTES = 48L shl 20

    val allocator = UnpooledByteBufAllocator(false, true)

    /** For what is held outside the allocator's buffers. */
    val reserved = AtomicLong()

    val usedBytes get() = allocator.metric().run { usedHeapMemory() + usedDirectMemory() } + reserved.get()

    val areShort get() = usedBytes > MAX_BYTES
}
