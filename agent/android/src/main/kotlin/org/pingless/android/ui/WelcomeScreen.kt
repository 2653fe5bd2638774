package org.pingless.android.ui

import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.layout.safeDrawingPadding
import androidx.compose.foundation.lazy.LazyListScope
import androidx.compose.material3.Surface
import androidx.compose.material3.Text
import androidx.compose.material3.TextButton
import androidx.compose.runtime.Composable
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.platform.LocalContext
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.text.LinkAnnotation
import androidx.compose.ui.text.buildAnnotatedString
import androidx.compose.ui.text.withLink
import androidx.compose.ui.unit.dp
import org.pingless.android.R
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Glyphs
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Placard
import org.pingless.android.ui.components.Point
import org.pingless.android.ui.components.ReadableColumn
import org.pingless.android.ui.components.WideButton

/** The disclosure that comes before any measuring. The answers follow the text, so none is given unseen. */
@Composable
internal fun WelcomeScreen(onDecline: () -> Unit, onAgree: () -> Unit) = Surface {
    ReadableColumn(Modifier.safeDrawingPadding()) {
        item { Placard(Glyphs.pulse, stringResource(R.string.welcome_title), stringResource(R.string.welcome_text)) }
        disclosure()
        item {
            Column(horizontalAlignment = Alignment.CenterHorizontally) {
                WideButton(R.string.welcome_agree, onClick = onAgree)
                TextButton(onDecline) { Text(stringResource(R.string.not_now)) }
            }
        }
    }
}

@Composable
internal fun AboutScreen(onBack: () -> Unit) {
    val context = LocalContext.current
    val version = context.packageManager.getPackageInfo(context.packageName, 0).versionName.orEmpty()
    Page(stringResource(R.string.about_title), onBack) {
        disclosure()
        item {
            Point(Glyphs.flask, stringResource(R.string.about_study_title), stringResource(R.string.about_study_text))
            val policy = stringResource(R.string.privacy_policy_url)
            if (policy.isNotEmpty()) {
                val label = stringResource(R.string.privacy_policy)
                Text(buildAnnotatedString { withLink(LinkAnnotation.Url(policy)) { append(label) } })
            }
            Aside(stringResource(R.string.about_version, version), Modifier.padding(top = 16.dp))
        }
    }
}

private fun LazyListScope.disclosure() = listOf(
    Triple(Glyphs.globe, R.string.welcome_vpn_title, R.string.welcome_vpn_text),
    Triple(Glyphs.phone, R.string.welcome_records_title, R.string.welcome_records_text),
    Triple(Glyphs.never, R.string.welcome_never_title, R.string.welcome_never_text),
    Triple(Glyphs.lock, R.string.welcome_stays_title, R.string.welcome_stays_text),
).forEach { (glyph, title, text) -> item { Point(glyph, stringResource(title), stringResource(text)) } }
