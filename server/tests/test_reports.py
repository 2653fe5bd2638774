"""`pingless report`, read as its reader would read each format."""

import html
import os
import random
import re
import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from commands import fail, succeed, summary
from psycopg.rows import dict_row
from report_readers import TERMS, laid_out, pdf_pages, results, section, written
from studies import enrol, insert

from pingless import analysis, reports
from pingless.analysis import Filter
from pingless.disclosure.report_figures import keys_of, releasable
from pingless.errors import PinglessError
from pingless.reports.pictures import picture as picture_of

AWKWARD = """=1+1;<script>document.title='run'</script> #panic("x") $a$ *b*"""
START = datetime(2024, 3, 1, tzinfo=UTC)


def made(url, make, name):
    with analysis.open_study(url=url) as study:
        return make(study, name)


@pytest.fixture(scope="module")
def samples(simulated):
    """Reports on the simulated study, which share one diagnosis."""
    with analysis.open_study(url=simulated) as study, study.instant():
        (proxied,) = set(analysis.syn_proxies(study)["isp"])
        isps = {"route": "Elvantis Broadband", "core": "Jorvani Mobile", "proxied": proxied}
        made = {key: reports.isp_report(study, name) for key, name in isps.items()}
        made["app"] = reports.app_report(study, "example.marvelo.news")
        return made | {"country": reports.country_report(study, "US")}


def test_an_isp_learns_on_the_first_page_what_is_slow_and_then_where(simulated, samples, tmp_path):
    report = samples["route"]
    texts, pages, rows = written(report, tmp_path, "isp")
    (finding,) = report.findings
    assert (finding.cause, finding.hosting, round(finding.excess_ms, -1)) == ("peering", "Pyrellon Cloud", 130)
    for words in (finding.sentence, finding.check, "AS64508", "team@study.example", "Since", "How sure", "Other ISPs"):
        assert words in pages[0]
    assert "What was tested" in " ".join(pages[:2]) and "Method and limits" in " ".join(pages[2:])
    assert all("Synthetic data" in text for text in (*texts, *pages))

    differences = {
        row["hosting"]: float(row["difference_ms"]) for row in section(rows, "hosting") if row["difference_ms"]
    }
    assert differences.pop("Pyrellon Cloud") == pytest.approx(130, abs=15)
    assert max(map(abs, differences.values())) < 25
    assert {row["hosting"] for row in section(rows, "prefixes")} == {"Pyrellon Cloud"}
    assert all(section(rows, name) for name in ("networks", "trend", "apps", "resolvers", "ip_versions", "hours"))
    assert all(row["peer_ms"] for name in ("trend", "hours", "tail", "finding_1") for row in section(rows, name))
    with analysis.open_study(url=simulated) as study, study.instant():
        own = Filter(since=report.first_day, until=report.last_day).narrow(isp="Elvantis Broadband")
        for name, by in (("apps", "app"), ("hosting", "hosting"), ("trend", "day"), ("hours", "local_hour")):
            assert_summarys(report, name, analysis.latency(study, by, own).dropna(subset=by))


def assert_summarys(report, name, expected):
    (figures,) = (each.figures for each in report.sections if each.name == name)
    expected = releasable(expected)
    both = figures.merge(expected.astype(dict.fromkeys(keys_of(expected), "object")))
    assert len(both) == len(figures) == len(expected) > 2


def test_a_point_is_labelled_with_the_devices_that_were_compared(new_study):
    unshared = {"domain": "own.example", "hosting": "Host 0"}
    imported(new_study, [("A", 7, 40, {}), ("A", 30, 40, unshared), ("B", 20, 40, {})])
    report = made(new_study, reports.isp_report, "A")
    (hosting,) = (each for each in report.sections if each.name == "hosting")
    assert hosting.figures.iloc[0][["hosting", "devices", "compared_devices"]].tolist() == ["Host 0", 30, 5]
    texts = re.findall(">([^<]*)</text>", picture_of(hosting.chart, hosting.figures, report, [5]).svgs[0])
    assert texts.count("5") >= 4 and "30" not in texts


def test_a_developer_learns_of_its_own_faults_apart_from_the_isps(simulated, samples, tmp_path):
    report = samples["app"]
    _, pages, rows = written(report, tmp_path, "app")
    assert [(each.cause, each.domain) for each in report.findings] == [("domain", "api.marvelo.example")]
    assert "Jorvani Mobile" in pages[0].partition("a cause elsewhere")[2]
    assert all(section(rows, name) for name in ("by_country", "by_isp", "by_app_version", "failures", "tls"))
    assert [row["party"] for row in section(rows, "parties")] == ["first", "third"]
    assert len(section(rows, "stages")) == 4
    with analysis.open_study(url=simulated) as study:
        own = Filter(since=report.first_day, until=report.last_day).narrow(app="example.marvelo.news")
        assert_summarys(
            report, "domains", analysis.latency(study, ["domain", "party", "hosting"], own.excluding(domain=None))
        )
    savings = {row["comparison"]: float(row["difference_ms"]) for row in section(rows, "savings")}
    assert savings["TLS 1.3 against 1.2, full"] < 0 and savings["QUIC against TCP with TLS 1.3"] < 0


def test_a_regulator_reads_on_the_first_page_which_isps_differ(samples, tmp_path):
    first = pdf_pages(replace(samples["country"], sections=[], exhibits=[]), tmp_path, "country")[0]
    assert "United States" in first and "Hollowmere Net is the slowest" in first and "Synthetic data" in first
    # Corvessa's users go to far servers, and most of Dunmarrow's are on 3G. Neither is the ISP's doing.
    assert re.search(r"On 4G, \d ISPs take \d+ to \d+ ms. Their intervals overlap", first)


def test_the_command_takes_a_filter_and_says_so(simulated, tmp_path):
    (tmp_path / "study.toml").write_text('name = "Named study"\nconsent_text = "x"\ncontact = "ask@study.example"\n')
    flags = ["--settings", tmp_path / "study.toml", "--database-url", simulated, "--hosting", "Nimbrel Cloud"]
    flags += ["--hosting", "Ostrelyne CDN", "--without", "ip_version=6", "--country", "us"]
    result = succeed("report", "--isp", "Elvantis Broadband", "-o", tmp_path / "r.HTML", *flags)
    page = html.unescape((tmp_path / "r.HTML").read_text())
    assert result.stdout.partition(" Wrote")[0] in page and "ask@study.example" in page
    assert "Only where hosting is Nimbrel Cloud or Ostrelyne CDN, and country is US, and ip_version is not IPv6" in page
    assert "Pyrellon" not in page


def test_a_proxys_connect_times_are_not_cleared(samples):
    report = samples["proxied"]
    assert "cannot tell" in report.verdict and "proxy" in " ".join(report.caveats)


def test_nor_is_a_subject_that_was_never_tested(simulated):
    with psycopg.connect(simulated) as connection:
        connection.execute("UPDATE sessions SET roaming = true WHERE isp = 'Corvessa Mobile'")
        connection.execute("UPDATE measurements SET domain = NULL, hosting = NULL WHERE app = 'example.ostwick.shop'")
    with analysis.open_study(url=simulated) as study, study.instant():
        assert "cannot tell" in reports.isp_report(study, "Corvessa Mobile").verdict
        assert "cannot tell" in reports.app_report(study, "example.ostwick.shop").verdict


@pytest.fixture
def small(new_study):
    """One ISP of six devices and one of four. Four of the six also use a rare app, and one has a stray time."""
    chance = random.Random(1)
    usual = {"app": AWKWARD, "domain": "a.example; touch run", "hosting": AWKWARD, "ip": "192.0.2.7", "port": 443}
    rare = {"app": "rare.app", "domain": "rare.example", "hosting": "Rare Hosting", "ip": "198.51.100.9", "port": 443}
    rows = [
        {"device": f"secret-{isp == AWKWARD}-{device}", "isp": isp, "rtt_ms": chance.uniform(20, 30)} | destination
        for isp, devices in ((AWKWARD, 5), ("Tiny Net", 4))
        for device in range(devices)
        for destination in [usual] * 3 + [rare] * (device < 4 and isp == AWKWARD)
    ]
    rows += [usual | {"device": "secret-stray", "isp": AWKWARD, "rtt_ms": 4321.875}]
    rows += [row | {"domain": "rare.example"} for row in rows if row["isp"] == "Tiny Net"]
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        insert(db, rows, time=START, country="SG", network="wifi")
    return new_study


@pytest.mark.parametrize("make", [reports.isp_report, reports.app_report, reports.country_report])
def test_no_format_has_a_device_a_measurement_or_a_small_group_and_names_stay_text(small, tmp_path, make):
    report = made(small, make, "SG" if make is reports.country_report else AWKWARD)
    texts, _, rows = written(report, tmp_path)
    for text in texts:
        assert not re.search(r"secret|[Rr]are|Tiny|198\.51|4,?32[12]", text)
    assert all(AWKWARD.replace(" ", "") in text.replace(" ", "") for text in texts[:2])
    assert "<script" not in (tmp_path / "report.html").read_text()
    assert min(float(row["devices"]) for row in rows if row["devices"]) >= 5
    cells = [part for row in rows for cell in row.values() for part in cell.split(";")]
    assert [cell for cell in cells if re.match(r"[=+@]|-\D", cell)] == []


def test_the_commands_run_and_no_name_can_add_to_them(small, samples, tmp_path):
    for program in ("curl", "mtr", "dig"):
        (tmp_path / program).write_text(f'#!/bin/sh\nprintf "%s\\n" "Query time {program} $*"\n')
        (tmp_path / program).chmod(0o755)

    def output(report):
        path = {"PATH": f"{tmp_path}:{os.defpath}"}
        shell = ["sh", "-ec", report.sections[-1].command]
        return subprocess.run(shell, cwd=tmp_path, env=path, capture_output=True, text=True, check=True).stdout

    assert "a.example" not in output(made(small, reports.isp_report, AWKWARD))
    assert not (tmp_path / "run").exists()
    lines = output(samples["core"]).splitlines()
    assert [sum(f" {program} " in line for line in lines) for program in ("curl", "mtr", "dig")] == [20, 1, 20]
    assert re.search(r"--resolve (\S+\.example):443:\S+ https://\1/$", lines[0])


def test_what_cannot_be_reported_is_refused_with_its_cause(small, tmp_path):
    def refusal(*flags, name="r.pdf"):
        return fail("report", *flags, "-o", tmp_path / name, "--database-url", small)

    assert "under 5 devices" in refusal("--isp", "Tiny Net")
    assert "--isp, --app or --country" in refusal()
    assert "one subject" in refusal("--isp", "A", "--isp", "B")
    assert ".html, .pdf or .csv" in refusal("--isp", AWKWARD, name="r.docx")
    assert list(tmp_path.iterdir()) == []
    with analysis.open_study(url=small) as study:
        for words, make, *arguments in (
            ("the nearest are 'Tiny Net'", reports.isp_report, "tiny"),
            ("the nearest are 'SG'", reports.country_report, "SF"),
            ("in this period", reports.app_report, "rare.app", START.date() + timedelta(1)),
        ):
            with pytest.raises(PinglessError, match=words):
                make(study, *arguments)


def test_prefixes_are_the_same_from_a_database_and_a_snapshot(new_study, tmp_path):
    expected = {
        "192.0.2.200": "192.0.2.0/24",
        "2001:db8:a:b::1": "2001:db8:a::/48",
        "2001:db8::1": "2001:db8::/48",
        "2001:db8:0:1:2:3:4:5": "2001:db8::/48",
        "2001:0:50::": "2001:0:50::/48",
        "2001:db0:10::1": "2001:db0:10::/48",
        "::1": "::/48",
    }
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        insert(db, [{"ip": address} for address in expected], time=START)
    succeed("snapshot", tmp_path / "frozen", "--database-url", new_study)
    for place in (["--database-url", new_study], ["--snapshot", tmp_path / "frozen"]):
        assert {row["ip"]: row["prefix"] for row in summary("--by", "ip,prefix", *place)} == expected


def imported(url, groups):
    """Each group is an ISP, how many devices it has, their usual time, and what else their rows say."""
    chance = random.Random(2)
    rows = [
        {"device": f"{isp}{device}", "isp": isp, "rtt_ms": ms and ms + chance.uniform(0, 5)}
        | {"domain": f"d{turn % 4}.example", "hosting": f"Host {turn % 4}", "time": START + timedelta(turn // 4)}
        | facts
        for isp, devices, ms, facts in groups
        for device in range(devices)
        for turn in range(24)
    ]
    with psycopg.connect(url, autocommit=True, row_factory=dict_row) as db:
        insert(db, rows, country="IN", network="wifi", app="com.example", source="import")
    return url


def test_a_finding_rests_on_no_comparison_with_a_few_devices(new_study):
    dns = {"kind": "dns", "resolver": "isp"}
    groups = [("A", 25, 200, {}), ("B", 20, 40, {}), ("C", 20, 40, {}), ("A", 25, 20, dns), ("B", 3, 13, dns)]
    report = made(imported(new_study, groups), reports.isp_report, "A")
    assert [(each.cause, each.evidence.dns, each.evidence.first_hop) for each in report.findings] == [
        ("isp", None, None)
    ]
    # These rows have no address and no port.
    assert re.search(r"https://d\d\.example/", report.sections[-1].command)


def test_a_subject_whose_connections_fail_is_told_so(new_study):
    failing = {"domain": "api.example", "outcome": "timeout"}
    imported(new_study, [("A", 25, 40, {}), ("B", 20, 40, {}), ("C", 20, 40, {}), ("A", 25, None, failing)])
    with analysis.open_study(url=new_study) as study, study.instant():
        both = reports.isp_report(study, "A"), reports.app_report(study, "com.example")
    for report in both:
        said = " ".join([*report.standouts, *(each.sentence for each in [*report.findings, *report.others_findings])])
        assert re.search(r"api\.example.*100%|100%.*api\.example", said)
        assert re.search("some figures are poor|one problem", report.verdict)


def test_a_developer_is_not_told_of_a_fault_in_a_part_of_an_isp_that_its_users_are_not_on(new_study):
    mobile = {"network": "cellular", "radio": "4g", "app": "com.mobile"}
    on_wifi = [("A", 25, 200, {}), ("B", 20, 40, {}), ("C", 20, 40, {})]
    imported(new_study, [*on_wifi, *[(isp, 40, 40, mobile) for isp in "ABC"] * 2])
    with analysis.open_study(url=new_study) as study, study.instant():
        (fault,) = reports.app_report(study, "com.example").others_findings
        assert fault.names == {"isp": "A", "network": "wifi"}
        assert reports.app_report(study, "com.mobile").others_findings == []


def test_two_periods_cannot_be_subtracted_to_leave_a_few_devices(new_study):
    def report(since=None, until=None):
        days = (day and START.date() + timedelta(day) for day in (since, until))
        with analysis.open_study(url=new_study) as study:
            made = reports.isp_report(study, "A", *days)
        tables = {each.name: each.figures.to_csv() for each in made.sections if each.figures is not None}
        tables["tested"] = made.tested.drop(columns="result").to_csv()
        return (made.first_day.day, made.last_day.day), made.facts, tables

    usual = [{"device": device, "rtt_ms": 20} for device in range(6)]
    newcomer = {"device": "new", "rtt_ms": 900}
    on_day = {1: usual[:1], 2: usual, 3: [newcomer], 5: [*usual, newcomer], 6: [newcomer]}
    rows = [row | {"time": START + timedelta(day)} for day, some in on_day.items() for row in some]
    with psycopg.connect(new_study, autocommit=True, row_factory=dict_row) as db:
        insert(db, rows, isp="A", app="app", domain="a.example", hosting="Host")
        insert(db, [newcomer], isp="A", time=START + timedelta(5), kind="dns", resolver="isp", outcome="timeout")
        insert(db, usual, isp="A", time=START + timedelta(2), kind="dns", resolver="isp")
    before, after = report(until=4), report()
    assert before == report(until=2)
    assert (before[0], after[0], report(since=2)[0]) == ((2, 3), (2, 6), (4, 6))
    # The newcomer is in the longer one, and moves no count, bound or rate.
    assert before[1] == after[1] and before[2] | {"trend": None} == after[2] | {"trend": None}
    with pytest.raises(PinglessError, match="give a longer one"):
        report(since=2, until=3)


def test_no_format_passes_a_terminals_escapes(new_study, tmp_path):
    name = "A\x1b]0;title\x07\x9b2J\r\u202e"
    report = made(imported(new_study, [(name, 6, 40, {"hosting": name})]), reports.isp_report, name)
    written(report, tmp_path)
    for suffix in ("csv", "html"):
        assert not set("\x1b\x07\x9b\r\u202e") & set((tmp_path / f"report.{suffix}").read_bytes().decode())


def test_the_method_describes_the_rows_and_not_the_roster(new_study, tmp_path):
    ping = {"kind": "ping", "ip": "192.0.2.1", "source": "atlas"}
    imported(new_study, [("A", 12, 90, ping), ("B", 12, 40, ping), ("C", 6, 40, {})])
    with psycopg.connect(new_study) as db:
        db.execute("INSERT INTO devices (source, name) VALUES ('agent', 'silent')")
    with analysis.open_study(url=new_study) as study:
        with pytest.raises(PinglessError, match="give --source atlas"):
            reports.isp_report(study, "A")
        report = reports.isp_report(study, "A", where=Filter().narrow(source="atlas"))
        of_files = reports.isp_report(study, "C")
    texts, pages, rows = written(report, tmp_path)
    assert float(section(rows, "networks")[0]["difference_ms"]) == pytest.approx(50, abs=2)
    assert "Pings, median" in pages[0] and "ping -c 20 192.0.2.1" in texts[1]
    for text in texts:
        assert "RIPE Atlas probes are small machines that send test traffic" in text
        assert not re.search("TCP connect|[Vv]olunteer|no test traffic|curl|[Ii]mported", text)
    assert results(report)["DNS look-ups, median"] == "Not tested: few or none were recorded"
    method = " ".join(text for _, text in laid_out(of_files)["method"])
    assert of_files.sources == ["import"] and "Imported rows" in method and not re.search("olunteer|Atlas", method)


def test_a_report_on_volunteers_says_which_count_and_how_far_its_finding_rests_on_proof(new_study, tmp_path):
    with psycopg.connect(new_study, autocommit=True) as db:
        enrol(db, [f"{isp}{device}" for isp in "ABC" for device in range(22)], grade="attested")
        enrol(db, [f"A{device}" for device in range(22, 30)], days=1)
    agents = {"source": "agent", "isp_grade": "proved"}
    weak = agents | {"isp_grade": "carrier_code"}
    groups = [
        ("A", 30, 200, weak),
        ("A", 10, 200, agents),
        ("B", 22, 40, agents),
        ("C", 22, 40, agents),
        ("C", 22, 40, weak),
    ]
    with analysis.open_study(url=imported(new_study, groups)) as study, study.instant():
        report, country = reports.isp_report(study, "A"), reports.country_report(study, "IN")
    texts, _, rows = written(report, tmp_path)
    for text in texts:
        assert "20 are attested phones" in text and "counts only once it has uploaded on three days" in text
        assert "For 10 or more of its devices, only the carrier code" in text and "Imported" not in text
    (row,) = section(rows, "finding")
    assert (row["devices"], row["attested_devices"], row["holds_on_attested"]) == ("20", "20", "true")
    assert float(row["devices_to_overturn"]) in (10, 15) and ("Devices", "20 or more") in report.facts
    assert [each.rpartition(": ")[2] for each in country.caveats if "carrier code" in each] == ["A."]


def test_a_speed_is_a_step_that_five_devices_share(new_study):
    def transfers(kbps, direction="download"):
        return {"kind": "transfer", "load_direction": direction, "goodput_kbps": kbps}

    groups = [
        ("A", 6, None, transfers(8000)),
        ("A", 4, None, transfers(500, "upload")),
        ("B", 6, None, transfers(2000)),
    ]
    imported(new_study, [("A", 6, 40, {}), ("B", 6, 40, {}), *groups, *[("A", 3, None, transfers(16000))] * 2])
    (table,) = (
        each["table"]
        for each in laid_out(made(new_study, reports.isp_report, "A"))["sections"]
        if each["title"] == "Large transfers"
    )
    assert table["rows"] == [("Downloads", "This ISP", "5", "8"), ("Downloads", "Other ISPs", "5", "2")]


def test_no_filter_sets_a_few_devices_apart(new_study):
    def on(domain):
        return {"domain": domain, "hosting": "Host"}

    groups = [("A", 20, 40, on("a.example")), ("A", 10, 40, on("b.example")), ("A", 2, 900, on("rare.example"))]
    imported(new_study, [*groups, ("A", 3, 40, on("a.example") | {"radio": "3g"}), ("B", 20, 40, on("a.example"))])
    refused = {
        "domain=rare.example": Filter().excluding(domain="rare.example"),
        "domain=rare.example sets": Filter().narrow(domain=["a.example", "rare.example"]),
        "the choice of domain": Filter().narrow(domain=["a.example", "b.example"]),
        "--without domain": Filter().excluding(domain="b.example"),
        "radio=": Filter().narrow(domain="a.example", radio=None),
        "cannot be kept to heavy load": Filter().narrow(load="heavy"),
        "may name no device": Filter().excluding(device="one without records here"),
        "has under 5 devices": Filter().narrow(radio="3g"),
    }
    with analysis.open_study(url=new_study) as study, study.instant():
        for words, where in refused.items():
            with pytest.raises(PinglessError, match=words):
                reports.isp_report(study, "A", where=where)
        assert ("Devices", "10 or more") in reports.isp_report(
            study, "A", where=Filter().narrow(domain="b.example")
        ).facts


def test_all_writes_each_subjects_own_report_under_a_safe_name_of_its_own(new_study, tmp_path):
    apps = ["../../Évil: app", "Com.Example", "网"]
    groups = [("A Net", 25, 200, {}), ("B", 20, 40, {}), ("Tiny", 4, 40, {})]
    imported(new_study, [*groups, *(("B", 6, 40, {"app": name}) for name in apps)])
    folder = tmp_path / "new/reports"
    lines = succeed("report", "--all", "--format", "csv", "-o", folder, "--database-url", new_study).stdout.splitlines()
    assert [line.partition(":")[0] for line in lines] == [f"{number} of 7" for number in range(1, 8)]
    assert sorted(re.sub("~[0-9a-f]+", "~", each.name) for each in tmp_path.rglob("*.csv")) == [
        *("app-com.example~.csv", "app-com.example~.csv", "app-evil-app.csv", "app-~.csv"),
        *("country-in.csv", "isp-a-net.csv", "isp-b.csv"),
    ]
    succeed("report", "--country", "in", "-o", tmp_path / "country-in.csv", "--database-url", new_study)
    with analysis.open_study(url=new_study) as study, study.instant():
        reports.write_report(reports.isp_report(study, "B"), TERMS, tmp_path / "isp-b.csv")
        reports.write_report(reports.app_report(study, apps[0]), TERMS, tmp_path / "app-evil-app.csv")
    for file in ("country-in.csv", "isp-b.csv", "app-evil-app.csv"):
        alone, among_all = ((place / file).read_text().partition("verdict")[2] for place in (tmp_path, folder))
        assert alone == among_all != ""
    assert "cannot make the folder" in fail("report", "--all", "-o", folder / "isp-b.csv", "--database-url", new_study)
