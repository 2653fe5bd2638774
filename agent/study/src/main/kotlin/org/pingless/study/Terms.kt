package org.pingless.study

import org.pingless.schema.GetStudyResponse

/** What a study asks of its volunteers: the consent text, who runs it, its limits, and whether it has ended. */
typealias Terms = GetStudyResponse
