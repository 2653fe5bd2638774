package org.pingless.inspect

import org.pingless.inspect.http.Http2Reader
import kotlin.random.Random

/** Any bytes from both ends, at the start of each protocol. Nothing throws, and no memory stays held. */
internal object ConversationFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(input: ByteArray) {
        for (opening in listOf("", "POST / HTTP/1.1\r\n", Http2Reader.PREFACE, UPGRADE)) {
            Scene().talk {
                send(opening)
                if (opening == UPGRADE) answer(UPGRADED)
                for (piece in input.cut(Random(input.size))) {
                    fromApp(piece)
                    fromServer { piece }
                }
            }
        }
    }
}
