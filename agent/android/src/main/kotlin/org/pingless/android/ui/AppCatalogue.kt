package org.pingless.android.ui

import android.content.Context
import android.content.pm.ApplicationInfo
import android.content.pm.PackageManager
import android.util.LruCache
import androidx.compose.foundation.Image
import androidx.compose.foundation.background
import androidx.compose.foundation.layout.Box
import androidx.compose.foundation.layout.size
import androidx.compose.foundation.shape.CircleShape
import androidx.compose.material3.Icon
import androidx.compose.material3.MaterialTheme.colorScheme
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.key
import androidx.compose.runtime.produceState
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.graphics.ImageBitmap
import androidx.compose.ui.graphics.asImageBitmap
import androidx.compose.ui.unit.dp
import androidx.core.graphics.drawable.toBitmap
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext
import org.pingless.android.R
import org.pingless.android.owners.InstalledApps
import org.pingless.android.ui.components.Glyphs
import java.util.concurrent.ConcurrentHashMap

/** The labels and icons of the apps that records name. A first look-up asks the system, so it blocks. */
internal class AppCatalogue(private val context: Context, private val apps: InstalledApps) {
    private val labels = ConcurrentHashMap<String, String>()
    private val icons = LruCache<String, ImageBitmap>(100)

    /** The name to show for an app. One that is uninstalled or hidden from this app is shown by its package name. */
    fun label(name: String?): String = when {
        name == null -> context.getString(R.string.app_unknown)
        name.startsWith("android.uid.") -> context.getString(R.string.app_system, name.removePrefix("android.uid."))
        name == "com.google.uid.shared" -> context.getString(R.string.app_google_services)
        else -> labels.getOrPut(name) { installed(name)?.loadLabel(context.packageManager)?.toString() ?: name }
    }

    fun labels(names: List<String?>): Map<String?, String> = names.distinct().associateWith(::label)

    fun launchable() = apps.launchable()

    fun isInstalled(name: String) = installed(name) != null

    fun cachedIcon(name: String): ImageBitmap? = icons[name]

    fun icon(name: String): ImageBitmap? = icons[name] ?: try {
        val pixels = (ICON_DP * context.resources.displayMetrics.density).toInt()
        context.packageManager.getApplicationIcon(name).toBitmap(pixels, pixels).asImageBitmap()
            .also { icons.put(name, it) }
    } catch (_: PackageManager.NameNotFoundException) {
        null
    }

    private fun installed(name: String): ApplicationInfo? = try {
        context.packageManager.getApplicationInfo(name, 0)
    } catch (_: PackageManager.NameNotFoundException) {
        null
    }
}

private const val ICON_DP = 40

@Composable
internal fun AppIcon(catalogue: AppCatalogue, name: String?) = key(name) {
    val icon by produceState(name?.let(catalogue::cachedIcon)) {
        value = withContext(Dispatchers.IO) { name?.let(catalogue::icon) }
    }
    val size = Modifier.size(ICON_DP.dp)
    when (val bitmap = icon) {
        null -> Box(size.background(colorScheme.surfaceContainerHighest, CircleShape), Alignment.Center) {
            Icon(Glyphs.phone, null, tint = colorScheme.onSurfaceVariant)
        }

        else -> Image(bitmap, null, size)
    }
}
