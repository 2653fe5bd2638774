package org.pingless.android.ui

import android.Manifest
import android.app.Activity
import android.content.ActivityNotFoundException
import android.content.Context
import android.content.Intent
import android.net.Uri
import android.os.Build
import android.provider.Settings
import androidx.activity.compose.rememberLauncherForActivityResult
import androidx.activity.result.contract.ActivityResultContracts
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.res.stringResource
import org.pingless.android.R
import org.pingless.android.tunnel.TunnelControl
import org.pingless.android.ui.components.Confirmation

/** Returns what starts measuring, by way of whichever questions the app and Android have to ask first. */
@Composable
internal fun rememberStarter(tunnel: TunnelControl): () -> Unit {
    var isAskingToReplace by rememberSaveable { mutableStateOf(false) }
    val notifications = rememberLauncherForActivityResult(ActivityResultContracts.RequestPermission()) {}

    // Android shows this only until it is granted, or refused twice. Measuring works either way.
    fun askToNotify() {
        if (Build.VERSION.SDK_INT >= 33) notifications.launch(Manifest.permission.POST_NOTIFICATIONS)
    }
    val vpnPrompt = rememberLauncherForActivityResult(ActivityResultContracts.StartActivityForResult()) {
        val isGranted = it.resultCode == Activity.RESULT_OK
        tunnel.onPermissionResult(isGranted)
        if (isGranted) askToNotify()
    }

    fun start() {
        val prompt = tunnel.start() ?: return askToNotify()
        try {
            vpnPrompt.launch(prompt)
        } catch (_: ActivityNotFoundException) {
            // Some makers remove the prompt, and VPNs with it.
            tunnel.onPermissionResult(false)
        }
    }
    if (isAskingToReplace) {
        Confirmation(
            stringResource(R.string.replace_vpn_title),
            stringResource(R.string.replace_vpn_text),
            stringResource(R.string.replace_vpn_action),
            onClose = { isAskingToReplace = false },
            onConfirm = ::start,
        )
    }
    return { if (tunnel.anotherVpnIsActive()) isAskingToReplace = true else start() }
}

/** Opens one of Android's settings pages, or their front page on a phone that lacks it. */
internal fun Context.openSettings(action: String, subject: Uri? = null) = try {
    startActivity(Intent(action, subject))
} catch (_: ActivityNotFoundException) {
    startActivity(Intent(Settings.ACTION_SETTINGS))
}
