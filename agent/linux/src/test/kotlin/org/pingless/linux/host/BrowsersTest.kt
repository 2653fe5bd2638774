package org.pingless.linux.host

import org.pingless.schema.App
import org.pingless.schema.OwnerKind
import kotlin.test.Test
import kotlin.test.assertEquals

class BrowsersTest {
    @Test fun `browsers are known under the names that distributions give them`() {
        for (name in listOf("firefox-esr", ".firefox-wrapped", "chrome", "chromium.bin", "WebKitNetworkProcess")) {
            assertEquals(App(name, kind = OwnerKind.OWNER_KIND_BROWSER), appOf("/usr/lib/x/$name"))
        }
    }

    @Test fun `other programs are apps, even after an upgrade has replaced their file`() {
        for (name in listOf("curl", "operator", "zenity", "python3.11")) {
            assertEquals(App(name, kind = OwnerKind.OWNER_KIND_APP), appOf("/usr/bin/$name (deleted)"))
        }
    }
}
