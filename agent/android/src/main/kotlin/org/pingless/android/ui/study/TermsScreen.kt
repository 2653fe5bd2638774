package org.pingless.android.ui.study

import android.text.format.DateUtils
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.lazy.LazyListScope
import androidx.compose.foundation.lazy.items
import androidx.compose.material3.MaterialTheme.typography
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.res.stringResource
import androidx.compose.ui.unit.dp
import androidx.lifecycle.compose.collectAsStateWithLifecycle
import okhttp3.HttpUrl
import org.pingless.android.R
import org.pingless.android.ui.components.Aside
import org.pingless.android.ui.components.Fact
import org.pingless.android.ui.components.Heading
import org.pingless.android.ui.components.Notice
import org.pingless.android.ui.components.Page
import org.pingless.android.ui.components.Panel
import org.pingless.android.ui.components.counted
import org.pingless.android.ui.components.moment
import org.pingless.study.JoinLink
import org.pingless.study.Terms
import java.util.concurrent.TimeUnit
import org.pingless.schema.Fact as FurtherFact

/** The terms as they were accepted. */
@Composable
internal fun TermsScreen(model: StudyModel, onBack: () -> Unit) {
    val state by model.state.collectAsStateWithLifecycle()
    Page(stringResource(R.string.terms_title), onBack) { state.membership?.let { terms(it.terms, it.link) } }
}

/** The study's own words, and then what the app sends whatever they say. */
internal fun LazyListScope.terms(terms: Terms, link: JoinLink) {
    item {
        Panel {
            Text(terms.name, style = typography.titleLarge)
            if (terms.institution.isNotEmpty()) Fact(stringResource(R.string.study_institution), terms.institution)
            if (terms.contact.isNotEmpty()) Fact(stringResource(R.string.study_contact), terms.contact)
            Fact(stringResource(R.string.study_server), link.grpc.authority)
            val kept = when (terms.retention_days) {
                0 -> stringResource(R.string.study_kept_until_leaving)
                else -> counted(R.plurals.days, terms.retention_days.toUInt().toLong())
            }
            Fact(stringResource(R.string.study_kept), kept)
            if (terms.ends_at_s > 0) {
                val parts = DateUtils.FORMAT_SHOW_DATE or DateUtils.FORMAT_SHOW_YEAR
                Fact(stringResource(R.string.study_ends), moment(TimeUnit.SECONDS.toMillis(terms.ends_at_s), parts))
            }
        }
        if (link.isTrial) TrialNotice()
        Heading(stringResource(R.string.terms_text))
    }
    items(terms.consent_text.split(BLANK_LINE).filter { it.isNotBlank() }) {
        Text(it.trim(), Modifier.padding(4.dp, 5.dp), style = typography.bodyMedium)
    }
    item {
        Heading(stringResource(R.string.terms_sent))
        Text(stringResource(R.string.terms_sent_text), Modifier.padding(4.dp, 5.dp), style = typography.bodyMedium)
    }
    items(terms.facts.mapNotNull { it.description }) {
        Text(stringResource(it), Modifier.padding(4.dp, 5.dp), style = typography.bodyMedium)
    }
    if (terms.domains.isEmpty()) return
    item { Heading(stringResource(R.string.terms_domains)) }
    items(terms.domains.chunked(50)) { Aside(it.joinToString(), Modifier.padding(horizontal = 4.dp)) }
}

private val FurtherFact.description: Int?
    get() = when (this) {
        FurtherFact.FACT_LOAD -> R.string.terms_fact_load
        FurtherFact.FACT_TRANSFERS -> R.string.terms_fact_transfers
        FurtherFact.FACT_STUN -> R.string.terms_fact_stun
        FurtherFact.FACT_ENCRYPTED_DNS -> R.string.terms_fact_encrypted_dns
        FurtherFact.FACT_HTTP_HOST -> R.string.terms_fact_http_host
        FurtherFact.FACT_ATTESTATION -> R.string.terms_fact_attestation
        FurtherFact.FACT_UNSPECIFIED -> null
    }

private val BLANK_LINE = Regex("""\r?\n[ \t]*\r?\n""")

@Composable
internal fun TrialNotice() = Notice(stringResource(R.string.trial_title), stringResource(R.string.trial_text))

/** The host and port to show. An international name stays in Punycode, so that it cannot pass for another. */
internal val HttpUrl.authority: String get() = toString().substringAfter("://").substringBefore('/')
