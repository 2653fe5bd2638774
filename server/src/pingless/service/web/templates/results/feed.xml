<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="en">
<id>{{ uuid5(study_id, "findings").urn }}</id>
<title type="text">Findings: {{ terms.name }}</title>
<author><name>{{ terms.institution or terms.name }}</name></author>
<updated>{{ in_utc(notices[0].updated_at if notices else now) }}</updated>
<link rel="self" type="application/atom+xml" href="{{ origin }}/results/feed.atom"/>
<link rel="alternate" type="text/html" href="{{ origin }}/results/findings"/>
{% for notice in notices %}
{% set finding = notice.finding %}
<entry>
<id>{{ notice.id.urn }}</id>
<published>{{ in_utc(notice.published_at) }}</published>
<updated>{{ in_utc(notice.updated_at) }}</updated>
<link rel="alternate" type="text/html" href="{{ origin }}/results/findings/{{ notice.id }}"/>
<category term="{{ notice.reference.split()[0] }}"/>
{% if finding %}
{% set is_synthetic = "synthetic" in finding.sources %}
<title type="text">{{ "SYNTHETIC: " * is_synthetic }}{{ say.headline(finding) }}</title>
<summary type="text">{{ [is_synthetic and SYNTHETIC, finding.sentence, finding.check, say.basis(finding), finding.credit] | select | join(" ") }}</summary>
{% else %}
{# Under the same id, so that a feed reader replaces its copy. #}
<title type="text">Retracted</title>
<summary type="text">The study has retracted what it published here.</summary>
{% endif %}
</entry>
{% endfor %}
</feed>
