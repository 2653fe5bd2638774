"""The public results site, in a real browser that runs no script."""

import csv
import io
import random
from datetime import date
from functools import partial
from urllib.parse import urlsplit

import feedparser
import httpx
import psycopg
import pytest
from commands import run, serving
from months import app_row, isp_row, store_month
from pictures import picture
from psycopg.conninfo import make_conninfo
from studies import at_version

from pingless.diagnosis.findings import FIELDS
from pingless.disclosure import notices
from pingless.files.spreadsheets import from_cell
from pingless.service.web.results import addresses, wording
from pingless.service.web.results.ranking import ranked
from pingless.simulation import Scenario, simulate
from pingless.storage.database import open_database

AWKWARD = ["..", "=cmd|' /C calc'!A0", '<b>a/b?c#d%2F~20+</b> & "é"', "bell\x07 \u202eevil]]>", "W" * 255, "table.csv"]
CREDIT = "Names from <Example> Lookup."
# So small a study would have too few attempts under load.
BUSY = """
    CREATE TEMP TABLE busy AS SELECT * FROM measurements WHERE kind = 'tcp' AND load = 'idle';
    UPDATE busy SET load = 'heavy', load_direction = 'download', rtt_ms = rtt_ms + 40 + device_id % 50;
    INSERT INTO measurements OVERRIDING USER VALUE TABLE busy;
    UPDATE busy SET load_direction = 'upload', rtt_ms = rtt_ms + 70;
    INSERT INTO measurements OVERRIDING USER VALUE TABLE busy
"""
CRAMPED_LABELS = """[...document.querySelectorAll("svg text:not(.goes-on)")].filter(label => {
    const box = each => each?.matches("text") && each.getBoundingClientRect()
    const [own, next] = [box(label), box(label.nextElementSibling)]
    return own.height < 12 || (next && next.left < own.right && next.right > own.left && next.top === own.top)
}).map(label => label.textContent)"""
OLD = [
    isp_row("Quick", 20.0, 18.0, 22.0),
    isp_row("Middling", 40.0, 35.0, 48.0),
    isp_row("Old name", 45.0, 41.0, 50.0),
    isp_row("Slow", 90.0, 70.0, 9000.0),
    isp_row("Tiny", 5.0, devices=5),
    isp_row("Carrier", 10.0, 9.0, 11.0, network="cellular"),
    isp_row("Resolver", 1.0, 1.0, 1.0, kind="dns"),
    isp_row("Probed", 2.0, 2.0, 2.0, source="atlas"),
    app_row("org.example"),
    app_row("org.example", isp="Old name", country="DE", asns=[64500], other_names=[]),
]


@pytest.fixture(scope="module")
def study(url):
    """A study that published January before an upgrade."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE upgraded")
    with psycopg.connect(at_version(make_conninfo(url, dbname="upgraded"), "0010"), autocommit=True) as connection:
        store_month(connection, "2024-01", OLD, CREDIT)
        with serving("--database-url", make_conninfo(url, dbname="upgraded")) as server:
            server.connection, server.pingless = connection, partial(run, make_conninfo(url, dbname="upgraded"))
            yield server


@pytest.fixture(scope="module")
def page(browser):
    with browser.new_context(viewport={"width": 390, "height": 800}, java_script_enabled=False) as context:
        yield context.new_page()


def get(server, path):
    return httpx.get(server.web_url + path, trust_env=False, timeout=60)


def follow(page, name, **how):
    with page.expect_navigation():
        page.get_by_role("link", name=name, **how).first.click()


def downloaded(page):
    address = page.get_by_role("link", name="Download CSV").evaluate("link => link.href")
    return list(csv.DictReader(io.StringIO(httpx.get(address, trust_env=False).text, newline="")))


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_reader_finds_a_country_an_isp_an_app_a_finding_and_a_release(new_study, page):
    with open_database(url=new_study) as database:
        simulate(database, Scenario(devices=240, rows=60_000, days=91, start=date(2024, 1, 1)))
        with database.connect() as connection:
            connection.execute(BUSY)
    run(new_study, "publish", "2024-01", "2024-02", "2024-03", "--public-url", "https://study.example")
    listed = run(new_study, "publish", "--findings", "--since", "2024-03-01").stdout
    run(new_study, "publish", *listed.partition(":")[0].split(), "--since", "2024-03-01")

    def look(name, *words):
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 900})
            page.screenshot(path=picture(f"results-{name}-{width}"), full_page=True)
            assert fits(page) and not page.evaluate(CRAMPED_LABELS)
            if (name, width) in (("country", 1280), ("isp", 390)):
                # The manual shows these two first screens.
                page.screenshot(path=picture(f"results-{name}"))
        text = page.inner_text("main")
        assert [each for each in ("Synthetic data: simulated", *words) if each not in text] == []
        assert "an earlier method" not in text
        assert page.locator("svg").count() and not page.locator("script").count()
        assert page.locator("svg:not([aria-hidden], [aria-label], [aria-hidden] *)").count() == 0

    with serving("--database-url", new_study, "--simulation") as server:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(server.web_url)
        follow(page, "what the study has found")
        look("overview", "has published 3 months", "Latest findings")
        assert [row["month"] for row in downloaded(page)] == ["2024-01", "2024-02", "2024-03"]
        follow(page, "United States")
        look("country", "On Wi-Fi", "On mobile networks", "a typical device waited")
        largest = downloaded(page)[0]
        follow(page, largest["isp"], exact=True)
        look("isp", f"In March 2024, a typical device waited {largest['device_median_ms']}\xa0ms", "when idle to")
        assert largest in downloaded(page) and {row["source"] for row in downloaded(page)} == {"synthetic"}
        follow(page, "example.")
        look("app", "when idle to", "of the average device's attempts failed", "half of the devices")
        assert page.locator(".trend").first.locator("circle").count() == len(downloaded(page)) == 3
        follow(page, "Findings", exact=True)
        follow(page, listed.split(": ")[1].split(", ")[0])
        look("finding", "What its owner can do")
        (entry,) = feedparser.parse(get(server, "/results/feed.atom").content).entries
        assert (entry.link, entry.title[:11]) == (page.url, "SYNTHETIC: ")
        page.goto(f"{server.web_url}/results/2024-03")
        look("month", "(synthetic data) [Data set]", "https://study.example/results/2024-03")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download all").click()
        with psycopg.connect(new_study) as connection:
            query = "SELECT sha256 FROM publication_files WHERE content = %b"
            ((checksum,),) = connection.execute(query, [download.value.path().read_bytes()])
        assert checksum in page.inner_text("main")
        assert all(url.startswith(server.web_url) for url in requests) and page.context.cookies() == []


def test_a_ranking_compares_like_with_like_and_only_as_finely_as_the_intervals_allow(study, page):
    def places():
        return [" ".join(name.split()) for name in page.locator(".bars .name").all_inner_texts()]

    page.goto(f"{study.web_url}/results/countries/DE?month=2024-01")
    assert places() == ["1 Carrier", "1 Quick", "2\u20133 Middling", "2\u20133 Old name", "4 Slow", "Tiny"]
    text = page.inner_text("main")
    assert "Germany" in text and "Quick was the fastest of the 4 ISPs" in text and CREDIT in text
    assert (
        "Synthetic" not in text and page.locator(".bars [aria-hidden] > svg > text").last.text_content() == "200\xa0ms"
    )
    follow(page, "DNS")
    assert places() == ["1 Resolver"]
    follow(page, "RIPE Atlas probes")
    assert places() == ["1 Probed"] and "probes that send test traffic" in page.inner_text("main")
    assert [(row["isp"], row["source"], row["credit"]) for row in downloaded(page)] == [("Probed", "atlas", CREDIT)]


def test_a_place_is_every_one_that_the_intervals_allow():
    chance = random.Random(1)
    for _ in range(200):
        lows = [chance.randrange(20) for _ in range(chance.randrange(1, 8))]
        rows = [isp_row(str(number), low, low, low + chance.randrange(8)) for number, low in enumerate(lows)]
        for row, best, worst in ranked(rows):
            assert best == 1 + sum(other["high_ms"] < row["low_ms"] for other in rows)
            assert worst == len(rows) - sum(other["low_ms"] > row["high_ms"] for other in rows)


def test_an_isp_keeps_its_trend_under_a_new_name_and_a_retracted_month_leaves_every_page(study, page):
    renamed = [isp_row("New name", 80.0, 70.0, 90.0, asns=[64500]), isp_row("Quick", 21.0, 19.0, 23.0)]
    # One has the same AS number abroad, and the other was split off.
    others = [isp_row("Abroad", country="FR", asns=[64500]), isp_row("Part", other_names=["Quick"])]
    store_month(study.connection, "2024-03", [*renamed, *others, app_row("org.brief")])

    def trend(path):
        return [row["isp"] for row in csv.DictReader(get(study, f"/results/isps/{path}/table.csv").iter_lines())]

    for name in ("Old+name", "New+name"):
        page.goto(f"{study.web_url}/results/isps/DE/{name}")
        assert page.inner_text("h1") == "New name" and trend(f"DE/{name}") == ["Old name", "New name"]
        assert "That is slower than the 45\xa0ms of January 2024" in page.inner_text("main")
    assert "Until January 2024 it was published as Old name" in page.inner_text("main")
    assert [trend(path) for path in ("DE/Quick", "DE/Part", "FR/Abroad")] == [["Quick"] * 2, ["Part"], ["Abroad"]]

    study.pingless("publish", "2024-03")
    paths = ["2024-03", "2024-03/isps.csv", "apps/org.brief", "isps/DE/New+name", "countries/FR", "isps?month=2024-03"]
    assert [get(study, f"/results/{path}").status_code for path in paths] == [200] * 6
    study.pingless("publish", "--retract", "2024-03")
    assert [get(study, f"/results/{path}").status_code for path in paths] == [404] * 6
    assert trend("DE/Old+name") == ["Old name"] and "2024-03" not in get(study, "/results").text


def test_a_month_from_before_the_upgrade_is_as_it_was_and_can_get_a_package_of_the_same_figures(study):
    plain = [{name: value for name, value in row.items() if name not in ("asns", "other_names")} for row in OLD]
    assert get(study, "/api/v1/published/2024-01").json()["rows"] == plain
    assert "without a data package" in get(study, "/results/2024-01").text
    assert "as the first time" in study.pingless("publish", "2024-01").stdout
    assert get(study, "/api/v1/published/2024-01").json()["rows"] == plain
    assert get(study, "/results/2024-01/apps.csv").text.splitlines() == [
        "month,source,kind,app,devices,samples,device_median_ms,low_ms,high_ms",
        '"2024-01","agent","tcp","org.example",10,100,50,,',
    ]


def test_a_month_of_the_earlier_method_is_marked_and_is_no_part_of_a_trend(study, page):
    for month, ms in (("2021-01", 90.0), ("2021-02", 50.0)):
        store_month(study.connection, month, [isp_row("Net", ms, ms, ms, country="NZ")], is_fair=month == "2021-02")
    marked = "The figures for January 2021 come from an earlier method"
    for path in ("2021-0", "countries/NZ?month=2021-0"):
        assert ["an earlier method" in get(study, f"/results/{path}{month}").text for month in "12"] == [True, False]
    page.goto(f"{study.web_url}/results/isps/NZ/Net")
    assert marked in page.inner_text("main") and "cannot be compared with the 90\xa0ms" in page.inner_text("main")
    assert page.locator(".trend circle").count() and not page.locator(".trend g line:not(.interval)").count()


def test_any_name_stays_text_in_addresses_pages_spreadsheets_and_the_feed(study, page):
    rows = [row for name in AWKWARD for row in (isp_row(name, country=None), app_row(name), app_row(name, isp=name))]
    store_month(study.connection, "2023-01", rows)
    shown = [name.replace("\x07", "\ufffd").replace("\u202e", "\ufffd") for name in AWKWARD]
    for table, column in (("isps", "isp"), ("apps", "app")):
        page.goto(f"{study.web_url}/results/{table}?month=2023-01")
        links = dict(page.locator("tbody th a").evaluate_all("all => all.map(link => [link.innerText, link.href])"))
        assert sorted(links) == sorted(shown) and fits(page)
        for name, text in zip(AWKWARD, shown, strict=True):
            page.goto(links[text])
            assert page.inner_text("h1") == text and fits(page) and not page.locator("main b").count()
            ((cell,),) = [[row[column] for row in downloaded(page)]]
            assert from_cell(cell) == name and cell[0] != "="

    finding = dict.fromkeys(FIELDS) | {"cause": "isp", "symptom": "delay", "sources": ["agent"], "credit": CREDIT}
    finding |= {"first_month": "2024-01", "last_month": "2024-01"}
    for number, name in enumerate(AWKWARD):
        notices.publish(
            study.connection, f"finding {number:08}", finding | {"isp": name, "sentence": name, "check": ""}
        )
    feed = feedparser.parse(get(study, "/results/feed.atom").content)
    assert (feed.bozo, feed.version) == (False, "atom10")
    assert {entry.summary for entry in feed.entries} == {
        f"{text} It rests on data from January 2024. Source: Volunteers. {CREDIT}" for text in shown
    }
    page.goto(f"{study.web_url}/results/findings")
    assert fits(page) and not page.locator("main b").count()

    gone = next(entry for entry in feed.entries if entry.summary.startswith("=cmd"))
    study.pingless("publish", "--retract", "--finding", "00000001")
    after = get(study, "/results/feed.atom")
    assert {entry.id: entry.title for entry in feedparser.parse(after.content).entries}[gone.id] == "Retracted"
    assert get(study, urlsplit(gone.link).path).status_code == 410
    assert "=cmd" not in after.text + get(study, "/results/findings").text


@pytest.mark.parametrize(
    ("extent", "words"),
    [
        ({"since": "2024-02-09"}, ""),
        ({"since": "2024-02-09", "until": "2024-02-11"}, " from 2024-02-09 to 2024-02-11"),
        ({"since": "2024-02-09", "until": "2024-02-09"}, " on 2024-02-09"),
        ({"until": "2024-02-09", "local_hours": [19, 22]}, " at certain hours until 2024-02-09"),
        ({"share": 0.3}, " for some devices"),
    ],
)
def test_a_headline_does_not_make_a_passing_or_partial_trouble_seem_general(extent, words):
    finding = dict.fromkeys(FIELDS) | {"isp": "Net, Inc.", "symptom": "delay"} | extent
    assert wording.headline(finding) == f"Net, Inc.: slow{words}"


def test_every_name_has_an_address_of_its_own_and_no_address_breaks_the_site(study):
    chance = random.Random(1)
    for _ in range(2000):
        name = "".join(chance.choices("./\\%~+ ?#2Fé\n\U0001f600", k=chance.randrange(1, 6)))
        segment = addresses.segment(name)
        assert addresses.name_in(segment) == name
        assert httpx.URL(f"https://study.example/{segment}/").path == f"/{segment}/"
    odd = [
        "%00",
        "~00",
        "~FF",
        "%ED%A0%80",
        "2024-01",
        "DE",
        "apps",
        "isps",
        "countries",
        "findings",
        "table.csv",
        "-1",
    ]
    with httpx.Client(base_url=study.web_url, trust_env=False) as client:
        for _ in range(150):
            path = "/".join(chance.choices(odd, k=chance.randrange(3)))
            query = f"{chance.choice(['month', 'source', 'kind', 'q', 'page'])}={chance.choice(odd)}"
            assert client.get(f"/results/{path}?{query}").status_code in (200, 308, 404, 422), (path, query)


def test_a_large_month_is_read_a_page_at_a_time(study, page):
    rows = [row for number in range(1500) for row in (app_row(f"app.{number:04}"), isp_row(f"Net {number:04}"))]
    store_month(study.connection, "2022-01", rows)
    assert get(study, "/api/v1/published/2022-01").json()["rows"] == rows
    # A file whose pieces cannot be read ends in a broken connection, and does not pass for whole.
    study.connection.execute("ALTER TABLE published_rows RENAME figures TO lost")
    with pytest.raises(httpx.TransportError):
        get(study, "/api/v1/published/2022-01")
    study.connection.execute("ALTER TABLE published_rows RENAME lost TO figures")
    for path in ("2022-01", "countries/DE?month=2022-01", "apps?month=2022-01"):
        assert len(get(study, f"/results/{path}").raise_for_status().content) < 100_000
    page.goto(f"{study.web_url}/results/apps?month=2022-01")
    page.get_by_label("Part of a name").fill("APP.1")
    with page.expect_navigation():
        page.get_by_role("button", name="Search").click()
    follow(page, "Next page")
    assert page.locator("tbody th").all_inner_texts() == [f"app.{number}" for number in range(1100, 1200)]
