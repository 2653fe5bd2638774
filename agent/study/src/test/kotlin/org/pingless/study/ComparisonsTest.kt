package org.pingless.study

import org.pingless.schema.App
import org.pingless.schema.GetPublishedResponse
import org.pingless.schema.Isp
import org.pingless.schema.PublishedGroup
import org.pingless.schema.Session
import org.pingless.store.CONNECT
import org.pingless.store.OpenSession
import kotlin.test.Test
import kotlin.test.assertEquals

class ComparisonsTest : StudyScene() {
    @Test fun `an ISP is found among the published figures by its number, whatever it is called`() {
        for ((asn, name) in listOf(64500 to "Old", 64500 to "New", 64501 to "Other", 7 to "No")) {
            val session = OpenSession(Session(isp = Isp(asn, name, "DE")))
            device.append(device.attempt(CONNECT.copy(app = App("a")), session))
        }
        val groups = listOf(
            PublishedGroup(app = "a", isp = "Named", country = "DE", asns = listOf(64500)),
            PublishedGroup(app = "a", isp = "Old", country = "DE"),
            PublishedGroup(app = "a", isp = "Other", country = "DE"),
        )
        val found = device.openStore().compareWith(GetPublishedResponse(groups = groups))
        assertEquals(listOf("Named" to 2L, "Other" to 1L), found.map { it.others.isp to it.samples })
    }
}
