package org.pingless.checks

import com.android.apksig.ApkVerifier
import com.android.apksig.internal.apk.AndroidBinXmlParser
import com.android.bundle.Config.UncompressNativeLibraries.PageAlignment
import com.android.tools.build.bundletool.commands.ValidateBundleCommand
import com.android.tools.build.bundletool.model.AppBundle
import com.android.tools.profgen.Apk
import com.android.tools.profgen.ArtProfile
import com.android.tools.profgen.ObfuscationMap
import com.android.tools.profgen.dumpProfile
import org.apache.commons.compress.archivers.zip.ZipArchiveEntry
import org.apache.commons.compress.archivers.zip.ZipFile
import java.io.File
import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.security.KeyStore
import java.util.jar.JarFile
import java.util.zip.ZipEntry
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertNull
import kotlin.test.assertTrue

/** Reads the APK and the bundle that are about to be published. */
class PackagesTest {
    private class Element(val name: String, val attributes: Map<String, String>)

    @Test
    fun `the APK is under 5 MB`() = assertTrue(apk.length() < 5_000_000, "${apk.length()} bytes")

    @Test
    fun `both run from Android 10 and target Android 16`() {
        val sdk = element("uses-sdk")
        assertEquals("29" to "36", sdk["minSdkVersion"] to sdk["targetSdkVersion"])
        val bundled = withBundle { it.baseModule.androidManifest }
        assertEquals(29 to 36, bundled.effectiveMinSdkVersion to bundled.effectiveTargetSdkVersion)
    }

    @Test
    fun `the app cannot be debugged, and holds no test activity`() {
        assertNull(element("application")["debuggable"])
        assertEquals(emptyList(), named("activity").filterNot { it.startsWith("org.pingless.") })
    }

    @Test
    fun `no library that could make a request starts with the app`() {
        val started = named("meta-data").filter { it.endsWith("Initializer") }.map { it.substringAfterLast('.') }
        // The first is OkHttp's, and only keeps the context.
        val harmless = setOf("PlatformInitializer", "ProcessLifecycleInitializer", "ProfileInstallerInitializer")
        assertEquals(harmless, started.toSet())
    }

    @Test
    fun `every native library is there for all three processors`() {
        val names = libraries.map { it.name.substringAfterLast('/') }.toSet()
        assertContains(names, "libjnidispatch.so")
        val processors = listOf("arm64-v8a", "armeabi-v7a", "x86_64")
        val expected = processors.flatMap { abi -> names.map { "lib/$abi/$it" } }.toSet()
        assertEquals(expected, libraries.map { it.name }.toSet())
        val bundled = withBundle { bundle -> bundle.baseModule.entries.map { it.path.toString() } }
        assertEquals(expected, bundled.filter { it.startsWith("lib/") }.toSet())
    }

    @Test
    fun `native libraries can be mapped on 16 KB pages`() {
        for (library in libraries) {
            assertEquals(ZipEntry.STORED, library.method, library.name)
            assertEquals(0, library.dataOffset % PAGE, "${library.name} in the zip")
            val alignments = loadAlignments(content.getValue(library))
            assertTrue(alignments.isNotEmpty() && alignments.all { it >= PAGE }, "${library.name}: $alignments")
        }
        val asked = withBundle { it.bundleConfig.optimizations.uncompressNativeLibraries.alignment }
        assertEquals(PageAlignment.PAGE_ALIGNMENT_16K, asked)
    }

    @Test
    fun `each permission is needed by something that shrinking has left`() {
        val left = code + named("action")
        for (permission in named("uses-permission").map { it.substringAfterLast('.') }) {
            val need = NEEDS[permission]
            assertTrue(need != null && need in left, "nothing is known to need $permission")
        }
    }

    @Test
    fun `nothing is left that needs the permission which the manifest removes`() {
        assertTrue(".DYNAMIC_RECEIVER_NOT_EXPORTED_PERMISSION" !in code)
    }

    @Test
    fun `the baseline profile has every method of the relay and the readers, wherever shrinking has put it`() {
        val bytes = content.filterKeys { it.name == "assets/dexopt/baseline.prof" }.values.single()
        val rules = buildString { dumpProfile(this, ArtProfile(bytes.inputStream())!!, Apk(apk), ObfuscationMap.Empty) }
        val hot = rules.lines().filter { it.startsWith("HSP") }.map { it.drop(3).substringBefore('(') }.toSet()
        val methods = sourceNames(File(System.getProperty("mapping")))
        for (part in listOf("org.pingless.relay.", "org.pingless.measure.", "org.xbill.DNS.", "okio.")) {
            val own = methods.filter { (_, source) -> source.startsWith(part) }
            assertTrue(own.size > 100, "$part has ${own.size} methods")
            assertEquals(emptyList(), own.filter { (dex, _) -> dex !in hot })
        }
    }

    @Test
    fun `an app that no store installed hands its profile to Android itself`() {
        assertContains(named("meta-data"), "androidx.profileinstaller.ProfileInstallerInitializer")
        assertTrue("dexopt/baseline.prof" in code)
        // From Android 12 on the profile has another format, into which the installer converts it with this file.
        assertContains(content.keys.map { it.name }, "assets/dexopt/baseline.profm")
    }

    @Test
    fun `the study's app has nothing that reads content or opens TLS`() {
        val parts = listOf("org.pingless.inspect.", "io.netty.", "com.hankcs.", "org.bouncycastle.asn1.", "org.brotli.")
        val methods = sourceNames(File(System.getProperty("mapping"))).map { (_, source) -> source }
        assertTrue(methods.any { it.startsWith("org.pingless.study.") })
        assertEquals(emptyList(), methods.filter { method -> parts.any(method::startsWith) })
        // Shrinking renames classes, but leaves their texts.
        assertEquals(emptyList(), listOf("Pingless Inspect", "pingless-inspect", "io.netty").filter { it in code })
    }

    @Test
    fun `bundletool accepts the bundle`() {
        ValidateBundleCommand.builder().setBundlePath(aab.toPath()).build().execute()
    }

    @Test
    fun `both are signed with the publisher's key if there is one, and else with the debug key`() {
        val verdict = ApkVerifier.Builder(apk).build().verify()
        assertTrue(verdict.isVerified, verdict.allErrors.toString())
        val signer = verdict.signerCertificates.single()
        JarFile(aab).use { jar ->
            val entry = jar.getJarEntry("base/dex/classes.dex")
            jar.getInputStream(entry).readBytes()
            assertEquals(signer, entry.certificates.first())
        }
        val keys = System.getenv("PINGLESS_KEYSTORE")
        if (keys.isNullOrEmpty()) return assertContains(signer.subjectX500Principal.name, "CN=Android Debug")
        val password = System.getenv("PINGLESS_KEYSTORE_PASSWORD").toCharArray()
        val store = KeyStore.getInstance(File(System.getProperty("root")).resolve(keys), password)
        assertEquals(store.getCertificate(System.getenv("PINGLESS_KEY_ALIAS")), signer)
    }

    private fun element(name: String) = manifest.single { it.name == name }.attributes

    private fun named(element: String) = manifest.filter { it.name == element }.map { it.attributes.getValue("name") }

    private fun <T> withBundle(read: (AppBundle) -> T) =
        java.util.zip.ZipFile(aab).use { read(AppBundle.buildFromZip(it)) }

    /** The `p_align` of each `PT_LOAD` header of an ELF file. */
    private fun loadAlignments(bytes: ByteArray): List<Int> = with(ByteBuffer.wrap(bytes)) {
        order(ByteOrder.LITTLE_ENDIAN)
        val is64Bit = get(4).toInt() == 2
        val first = getInt(if (is64Bit) 32 else 28)
        val size = getShort(if (is64Bit) 54 else 42)
        val count = getShort(if (is64Bit) 56 else 44).toInt()
        List(count) { first + it * size }.filter { getInt(it) == 1 }.map { getInt(it + if (is64Bit) 48 else 28) }
    }

    private companion object {
        const val PAGE = 16384

        /** For each permission that the app may hold, a name in its code or an action in its manifest that needs it. */
        val NEEDS = mapOf(
            "ACCESS_NETWORK_STATE" to "getNetworkCapabilities",
            "CHANGE_NETWORK_STATE" to "requestNetwork",
            "FOREGROUND_SERVICE" to "startForeground",
            "FOREGROUND_SERVICE_SYSTEM_EXEMPTED" to "Landroid/net/VpnService;",
            "INTERNET" to "recvmmsg",
            "POST_NOTIFICATIONS" to "android.permission.POST_NOTIFICATIONS",
            "RECEIVE_BOOT_COMPLETED" to "android.intent.action.BOOT_COMPLETED",
            "WAKE_LOCK" to "newWakeLock",
        )

        val apk = File(System.getProperty("apk"))
        val aab = File(System.getProperty("aab"))
        val content: Map<ZipArchiveEntry, ByteArray> = ZipFile.builder().setFile(apk).get().use { zip ->
            zip.entries.toList().associateWith { zip.getInputStream(it).readBytes() }
        }
        val libraries = content.keys.filter { it.name.startsWith("lib/") }
        val code = content.filterKeys { it.name.endsWith(".dex") }.values
            .joinToString { String(it, Charsets.ISO_8859_1) }

        val manifest = buildList {
            val bytes = content.filterKeys { it.name == "AndroidManifest.xml" }.values.single()
            val xml = AndroidBinXmlParser(ByteBuffer.wrap(bytes))
            while (xml.next() != AndroidBinXmlParser.EVENT_END_DOCUMENT) {
                if (xml.eventType != AndroidBinXmlParser.EVENT_START_ELEMENT) continue
                val known = (0 until xml.attributeCount).filter {
                    xml.getAttributeValueType(it) != AndroidBinXmlParser.VALUE_TYPE_UNSUPPORTED
                }
                add(Element(xml.name, known.associate { xml.getAttributeName(it) to xml.getAttributeStringValue(it) }))
            }
        }
    }
}
