"""`pingless dashboards`: real Superset, in a real browser."""

import csv
import itertools
import json
import re
import select
import subprocess
import uuid
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

import httpx
import psycopg
import pytest
from commands import eventually, fail, finish, start, summary
from pictures import picture
from playwright.sync_api import expect
from services import free_port

from pingless import dashboards
from pingless.dashboards.bundle import chart_id
from pingless.dashboards.catalogue import shipped
from pingless.installer.superset import install
from pingless.storage.database import Database

AWKWARD = """<img src=x onerror="document.title='run'"> O'Néill & Co!(1)%20%% a\\:b chosen('radio') [a](/b) </pre>"""
DASHBOARDS = {dashboard.name: dashboard for dashboard in shipped()}
SUBJECTS = {"isp": "Avelorn Mobile", "app": "example.marvelo.news", "domain": "api.marvelo.example"}
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 1600}
EVERYTHING = "All time · all countries · all networks"
PATIENCE_MS = 180_000
_numbers = itertools.count(1)


@contextmanager
def superset(url, state, *flags):
    process = start("dashboards", "--database-url", url, "--state", state, *flags)
    try:
        assert select.select([process.stdout], [], [], 600)[0]
        lines = process.stdout.readline() + process.stdout.readline()
        found = re.fullmatch(r"Dashboards: (\S+)\nLog in as admin with the password (.+)\n", lines)
        assert found, finish(process).stderr
        yield SimpleNamespace(
            process=process, url=found[1], origin=found[1].partition("/superset")[0], password=found[2]
        )
    finally:
        process.terminate()
    assert finish(process).returncode == 0


@contextmanager
def logged_in(browser, running):
    with browser.new_context(base_url=running.origin, viewport=LAPTOP) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        # An answer that was still on its way could put the cookie from before the login back.
        page.goto("/login/", wait_until="networkidle")
        page.fill("#username", "admin")
        page.fill("#password", running.password)
        page.keyboard.press("Enter")
        page.wait_for_url("**/welcome/**", wait_until="commit")
        yield page


def api(page, method, path, **data):
    token = page.request.get("/api/v1/security/csrf_token/").json()["result"]
    answer = page.request.fetch(f"/api/v1/{path}", method=method, headers={"X-CSRFToken": token}, data=data or None)
    assert answer.ok, answer.text()
    return answer.json()


class Visitor(httpx.Client):
    """Keeps cookies as a browser does. Each comes from an address of its own, unless it is given one."""

    def __init__(self, running, address=None, **options):
        headers = {"X-Forwarded-For": address or f"192.0.2.{next(_numbers)}", "Connection": "close"}
        super().__init__(base_url=running.origin, headers=headers, trust_env=False, timeout=120, **options)

    def log_in(self, user, password):
        self.csrf = re.search(r'name="csrf_token"[^>]*value="([^"]+)"', self.get("/login/").text)[1]
        return self.post("/login/", data={"username": user, "password": password, "csrf_token": self.csrf})

    def ask_for_tokens(self, user, password):
        login = {"username": user, "password": password, "provider": "db", "refresh": True}
        return self.post("/api/v1/security/login", json=login)

    def is_let_in(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return {200: True, 401: False}[self.get("/api/v1/me/", headers=headers).status_code]

    def run(self, sql):
        query = {"database_id": 1, "schema": "dashboards", "sql": sql}
        return self.post("/api/v1/sqllab/execute/", json=query, headers={"X-CSRFToken": self.csrf})


@pytest.fixture(scope="module")
def study(simulated):
    install()
    with psycopg.connect(simulated) as connection:
        connection.execute("UPDATE measurements SET isp = %s WHERE isp = 'Lumbrisa Wireless'", [AWKWARD])
        connection.execute("UPDATE measurements SET hosting = %s WHERE hosting = 'Umberlath Servers'", [AWKWARD])
        connection.execute(
            "UPDATE measurements SET rtt_ms = rtt_ms + 300 "
            "WHERE isp = 'Avelorn Mobile' AND time::date BETWEEN current_date - 12 AND current_date - 9"
        )
    return simulated


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("superset")


def drawn(page, name, selection, may_be_empty=()):
    """Waits until the dashboard says that it shows this selection, and for every chart. Returns them."""
    expect(page.locator(".pingless .selected").first).to_have_text(selection, timeout=PATIENCE_MS)
    charts = page.locator(".dashboard-component-chart-holder")
    trouble = page.locator("[role=alert], .ant-empty, pre:not(.pingless)")
    done = charts.filter(has=page.locator("tbody tr, .pingless").or_(trouble), has_not=page.locator(".loading"))
    expect(done).to_have_count(len(DASHBOARDS[name].charts), timeout=PATIENCE_MS)
    assert [text for text in charts.filter(has=trouble).all_inner_texts() if not text.startswith(may_be_empty)] == []
    return charts


def table(chart):
    return chart.locator("tbody tr").evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText))")


def bars(chart):
    """Each bar's name and median."""
    rows = chart.locator(".row").evaluate_all(
        "rows => rows.map(row => [...row.children].map(cell => cell.textContent))"
    )
    return [(name, float(value.removesuffix(" ms").replace(",", ""))) for name, _, value, _ in rows]


def slowest_first(study, by, *flags):
    """The rows of `pingless summary` that have an interval."""
    rows = summary("--by", by, *flags, "--database-url", study)
    return sorted((row for row in rows if row[by] and row["low_ms"]), key=lambda row: -row["device_median_ms"])


def medians(rows, by):
    return [(row[by], pytest.approx(row["device_median_ms"], abs=0.051)) for row in rows]


@pytest.fixture(scope="module")
def ranking(study):
    return slowest_first(study, "isp")


@pytest.fixture(scope="module")
def running(study, state):
    """As behind a proxy, whose headers the tests send themselves."""
    address = f"127.0.0.1:{free_port()}"
    with superset(study, state, "--http", address, "--public-url", f"http://{address}") as running:
        yield running


@pytest.fixture(scope="module")
def page(browser, running):
    with logged_in(browser, running) as page:
        yield page


# Names what sticks out of its box or the window, and the labels of an axis that touch.
CUT_OFF = """() => {
    const box = each => each.getBoundingClientRect(), all = selector => [...document.querySelectorAll(selector)];
    const shown = ".pingless, .value, .tick, .label, .quiet" + (innerWidth > 800 ? ", th, td" : "");
    const outside = all(`.dashboard-chart :is(${shown})`).filter(each => {
        const own = box(each), room = box(each.closest(".chart-slice"));
        return own.width && (own.left < room.left - 1 || own.right > Math.min(room.right, innerWidth) + 1);
    });
    const touching = all(".plot").flatMap(plot => [...plot.querySelectorAll(".label:not(:empty)")].filter(
        (each, n, labels) => n && box(labels[n - 1]).right + 2 > box(each).left
    ));
    return [...outside, ...touching].map(each => each.textContent.trim().slice(0, 40));
}"""
FIRST_PICTURE = ".pingless :is(.plot, .ranking)"


# Loading a page takes seconds, so the test of a ranking checks the one on which it begins.
@pytest.mark.parametrize("name", [name for name in DASHBOARDS if name != "isps"])
def test_every_chart_shows_data_whole_and_nothing_comes_from_elsewhere(page, running, study, name):
    visit_and_check(page, running, study, name)


def visit_and_check(page, running, study, name):
    answered, strangers = [], []

    def refused(request):
        # The page's own policy stops Superset's tracking pixel. Any other failure was a try to get out.
        if urlsplit(request.url).hostname != "127.0.0.1" and request.failure != "csp":
            strangers.append(request.url)

    if name in ("isp", "findings"):
        # The dashboards' command looks for incidents by itself.
        with psycopg.connect(study, autocommit=True) as connection:
            eventually(
                lambda: connection.execute("SELECT FROM incident_state WHERE refreshed_at < now()").rowcount, 0.5
            )
    page.on("response", note := lambda response: answered.append((response.status, response.url)))
    page.on("requestfailed", refused)
    subject = {name: SUBJECTS[name]} if name in SUBJECTS else {}
    page.set_viewport_size(LAPTOP)
    page.goto(f"/pingless/{name}?{urlencode(subject)}")
    charts = drawn(page, name, re.compile(f"{SUBJECTS.get(name, '')}.*{EVERYTHING}"))
    page.remove_listener("response", note)
    page.remove_listener("requestfailed", refused)
    assert "SYNTHETIC DATA" in charts.first.inner_text()
    assert [each for each in answered if each[0] >= 400 or running.origin not in each[1]] == []
    assert strangers == []
    assert page.locator(".chart-container img").count() == 0
    CHECKS.get(name, lambda _: None)(charts)

    assert page.locator(FIRST_PICTURE).first.bounding_box()["y"] < 550
    assert page.evaluate(CUT_OFF) == []
    page.set_viewport_size(LAPTOP | {"height": 1200})
    page.screenshot(path=picture(f"dashboard-{name}"))
    page.set_viewport_size(PHONE)
    eventually(lambda: page.evaluate(CUT_OFF) == [], patience_s=30)
    first = page.locator(FIRST_PICTURE).first.bounding_box()
    assert first["width"] > 240
    page.screenshot(path=picture(f"dashboard-{name}-phone"))
    assert first["y"] < 900


def counts_its_countries(charts):
    countries = charts.filter(has_text="Devices by country").locator(".name").all_inner_texts()
    assert len(countries) > 5
    assert f"Countries\n{len(set(countries) - {'(unknown)'})}\n" in charts.nth(1).inner_text()
    assert "heavy load" in charts.filter(has_text="Exclusions").inner_text()


def marks_the_incident(charts):
    assert 3 <= charts.nth(1).locator(".step.incident").count() <= 6
    assert charts.nth(1).locator("svg[viewBox] polyline.peers").first.get_attribute("points")
    assert charts.locator(".bar").first.bounding_box()["width"] > 20
    assert "`" not in " ".join(charts.all_inner_texts())


def dates_and_links_each_finding(charts):
    assert "Avelorn Mobile" in charts.filter(has_text="Incidents:").locator(".name a").all_inner_texts()
    findings = charts.locator(".finding")
    assert findings.count() >= 6
    assert all(re.search(r"From .*\d", text) for text in findings.locator(".quiet").all_inner_texts())
    link = findings.get_by_role("link", name="Jorvani Mobile").first
    assert link.get_attribute("href") == "/pingless/isp?isp=Jorvani%20Mobile&period=All%20time"


CHECKS = {"health": counts_its_countries, "isp": marks_the_incident, "findings": dates_and_links_each_finding}


def choose(page, name, text):
    page.get_by_role("combobox", name=name).click(force=True)
    page.keyboard.type(text)
    page.locator(".ant-select-item-option:visible", has_text=re.compile(f"^{text}$")).click()
    page.get_by_role("button", name="Apply").click()


def exported(page, chart):
    chart.get_by_role("button", name="More Options").click()
    page.get_by_role("menuitem", name="Download").hover()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Export to .CSV").click()
    return list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))


def test_a_ranking_is_the_summary_when_filtered_searched_exported_followed_cleared_and_reloaded(page, running, study):
    cellular = "All time · all countries · cellular"
    visit_and_check(page, running, study, "isps")
    page.set_viewport_size(LAPTOP)
    choose(page, "Network", "cellular")
    charts, expected = drawn(page, "isps", cellular), slowest_first(study, "isp", "--network", "cellular")
    assert bars(charts.nth(1)) == medians(expected[:12], "isp")
    rows = table(charts.last)
    for cells, row in zip(rows, expected, strict=False):
        # Superset's table drops the attributes from what looks like a tag.
        assert cells[0].rpartition("O'")[2] == row["isp"].rpartition("O'")[2]
        figures = [row[each] for each in ("device_median_ms", "low_ms", "high_ms", "devices")]
        assert [float(cell.replace(",", "")) for cell in cells[1:5]] == pytest.approx(figures, abs=0.051)
    assert {row[-1] for row in rows[len(expected) :]} == {"Too few devices to rank"}

    choose(page, "Search", "LL")
    charts = drawn(page, "isps", f"Rankings of names with LL · {cellular}")
    matching = [row for row in expected if "ll" in row["isp"].lower()]
    assert len(matching) > 1
    assert bars(charts.nth(1))[: len(matching)] == medians(matching, "isp")
    lines = exported(page, charts.nth(1))
    # Superset's CSV doubles a backslash.
    assert [(line["name"].replace("\\\\", "\\"), float(line["value"])) for line in lines] == bars(charts.nth(1))
    assert lines[0]["selection"] == f"SYNTHETIC DATA · Rankings of names with LL · {cellular}"

    charts.nth(1).get_by_text(AWKWARD).click()
    charts = drawn(page, "isp", f"{AWKWARD} · {cellular}", may_be_empty=("Delay while", "Goodput"))
    expected = summary("--by", "radio", "--isp", AWKWARD, "--network", "cellular", "--database-url", study)
    shown = bars(charts.filter(has_text="By network"))
    assert sorted(ms for _, ms in shown) == pytest.approx(
        sorted(row["device_median_ms"] for row in expected), abs=0.051
    )
    assert page.title() != "run"
    top_row = charts.first.get_by_role("link", name="DNS").get_attribute("href")
    assert top_row == "/pingless/dns?period=All%20time&network=cellular"

    hosting = medians(slowest_first(study, "hosting"), "hosting")
    # A reload shows the filters that the server was last told of.
    with page.expect_response(
        lambda told: "filter_state" in told.url and "cellular" not in (told.request.post_data or "")
    ):
        page.get_by_role("button", name="Clear all").click()

    def shown_for_all():
        charts = drawn(page, "isp", f"All ISPs · {EVERYTHING}")
        return [each for each in bars(charts.filter(has_text="Hosting networks, slowest")) if each[0] != "(unknown)"]

    assert shown_for_all() == hosting
    page.reload()
    assert shown_for_all() == hosting


def test_a_chart_that_is_opened_alone_shows_all(page, ranking):
    isps = DASHBOARDS["isps"]
    page.goto(api(page, "GET", f"chart/{chart_id(isps, isps.charts[1])}")["result"]["url"])
    expect(page.locator(".pingless .selected")).to_have_text(f"SYNTHETIC DATA · {EVERYTHING}", timeout=PATIENCE_MS)
    assert bars(page.locator(".pingless")) == medians(ranking[:12], "isp")


@pytest.mark.parametrize(
    ("filters", "outcome"),
    [
        ([], "all"),
        ([("country", "IN", [])], "all"),
        ([("country", "==", "All"), ("isp", "IN", ["A filter that this page lacks"])], "all"),
        # As a cross-filter sends it.
        ([("ISP", "IN", ["Jorvani Mobile"])], "one"),
        ([("country", "IN", ["nowhere' OR 'a' = 'a"])], "none"),
        ([("country", "IN", ["IN", "US"])], "Choose one country"),
        ([("period", "IN", ["All time"]), ("period", "==", "Last 7 days")], "Choose one period"),
        ([("network", "NOT IN", ["wifi"])], "can only be one value"),
        ([("radio", "IS NOT NULL", None)], "can only be one value"),
    ],
)
def test_whatever_an_edited_address_asks_for_is_right_or_refused(page, ranking, filters, outcome):
    isps = DASHBOARDS["isps"]
    request = json.loads(api(page, "GET", f"chart/{chart_id(isps, isps.charts[-1])}")["result"]["query_context"])
    request["queries"][0]["filters"] = [dict(zip(("col", "op", "val"), each, strict=True)) for each in filters]
    answer = page.request.post("/api/v1/chart/data", data=request)
    expected = {"all": ranking, "one": [row for row in ranking if row["isp"] == "Jorvani Mobile"], "none": []}
    if outcome in expected:
        rows = [(row["ISP"], row["Median, ms"]) for row in answer.json()["result"][0]["data"] if not row["Note"]]
        assert rows == medians(expected[outcome], "isp")
    else:
        assert (answer.status, outcome in answer.text()) == (400, True)


def test_the_manuals_query_runs_in_sql_lab(page):
    manual = (Path(__file__).parents[2] / "docs/reference/dashboards.md").read_text()
    page.set_viewport_size(LAPTOP)
    page.goto("/sqllab?new=true")
    expect(page.get_by_text("dashboards", exact=True).first).to_be_visible(timeout=PATIENCE_MS)
    page.locator(".ace_content").click()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(re.search(r"```sql\n(.*?)\n```", manual, re.DOTALL)[1])
    page.keyboard.press("Control+Enter")
    expect(page.locator(".ag-row[row-index='0'] .ag-cell").first).to_have_text("1", timeout=PATIENCE_MS)
    assert "ecpg" not in page.locator("body").inner_text()
    assert page.locator(".ace_error, .ant-alert-error").count() == 0


@pytest.fixture
def colleague(page):
    """A new user with the roles that the manual names, and no other box ticked."""
    roles = [
        each["id"] for each in api(page, "GET", "security/roles/")["result"] if each["name"] in ("Alpha", "sql_lab")
    ]
    name = f"colleague{next(_numbers)}"
    names = {"username": name, "first_name": name, "last_name": name, "email": f"{name}@example.org"}
    made = api(page, "POST", "security/users/", **names, password="first secret", active=False, roles=roles)
    return SimpleNamespace(login=(name, "first secret"), path=f"security/users/{made['id']}")


def test_a_colleague_can_open_a_new_dashboard(page, running, colleague):
    made = api(page, "POST", "dashboard/", dashboard_title="Mine", slug="mine")["id"]
    rows = api(page, "GET", "dashboard/pingless-dns/datasets")["result"][0]["id"]
    api(page, "POST", "chart/", slice_name="Mine", datasource_id=rows, datasource_type="table", dashboards=[made])
    visitor = Visitor(running)
    visitor.log_in(*colleague.login)
    assert visitor.get("/api/v1/dashboard/mine").status_code == 200


def test_sql_lab_runs_queries_and_nothing_else(running, colleague, study):
    visitor = Visitor(running)
    visitor.log_in(*colleague.login)
    counting = "SELECT count(*) AS n, 'a;%b{{ 1 }}' AS text FROM attempts;"
    assert visitor.run(counting).json()["data"] == [{"n": 50_000, "text": "a;%b{{ 1 }}"}]
    assert visitor.run("EXPLAIN SELECT * FROM about").json()["data"]
    with psycopg.connect(study, autocommit=True) as owner:
        (chunk,) = owner.execute("SELECT show_chunks('measurements')::text").fetchone()
    dropping = visitor.run(f"SELECT _timescaledb_functions.drop_chunk('{chunk}'); COMMIT")
    assert "read-only here" in dropping.text
    assert "permission denied" in visitor.run("SELECT pg_advisory_lock(1)").text
    for statement in ("COMMIT", "SET TIME ZONE 'Asia/Kolkata'"):
        assert "only a query can be run" in visitor.run(f"{statement}; SELECT 1").text
    assert visitor.run(counting).json()["data"][0]["n"] == 50_000


# It reads statements from its input, and gives each to the connection with no parser of Superset's in between.
AS_SUPERSET = """
import json, sys, psycopg2
from types import SimpleNamespace
from pingless_read_only import only_reading
_, options = only_reading(SimpleNamespace(username=sys.argv[2]), {"connect_args": {}})
connection = psycopg2.connect(sys.argv[1], user=sys.argv[2], **options["connect_args"])
for statement in json.load(sys.stdin):
    try:
        connection.cursor().execute(statement)
        print("ran")
    except psycopg2.Error:
        print("refused")
    connection.commit()
"""


def test_what_any_role_may_do_to_itself_cannot_be_done_through_superset(running, study):
    changes = [
        "ALTER ROLE CURRENT_USER PASSWORD 'mine'",
        "ALTER ROLE CURRENT_USER SET statement_timeout = 0",
        "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC",
        "NOTIFY study",
    ]
    escapes = ["SET default_transaction_read_only = off", "COMMIT", "COMMIT AND CHAIN", "SET TRANSACTION READ WRITE"]
    statements = [step for escape in escapes for change in changes for step in (escape, change)]
    for change in changes:
        statements += [f"SELECT 1; COMMIT; BEGIN READ WRITE; {change}; COMMIT; SELECT 1"]
        statements += [f"DO $$ BEGIN COMMIT; SET TRANSACTION READ WRITE; {change}; COMMIT; END $$"]
    # The reader may execute this one, as it may them all where the study's user is no superuser.
    statements += [
        "SELECT _TimescaleDB_functions.to_timestamp(0)",
        'SELECT U&"\\005ftimescaledb_functions".to_timestamp(0)',
    ]
    role = """
        SELECT rolname, rolpassword, (SELECT setconfig FROM pg_db_role_setting WHERE setrole = r.oid),
            (SELECT count(*) FROM pg_default_acl)
        FROM pg_authid AS r, pg_database AS d
        WHERE rolname = 'pingless_reader_' || d.oid AND datname = current_database()
    """
    with psycopg.connect(study, autocommit=True) as owner:
        before = owner.execute(role).fetchone()
        owner.execute("LISTEN study")
        command = [install() / "bin/python", "-B", "-c", AS_SUPERSET, Database(study).shared_conninfo, before[0]]
        given = json.dumps([*statements, "SELECT ';'"])
        answers = subprocess.check_output(command, input=given, text=True, cwd=resources.files(dashboards) / "inside")
        assert answers.split() == ["refused"] * len(statements) + ["ran"]
        assert owner.execute(role).fetchone() == before
        assert list(owner.notifies(timeout=0)) == []


def test_a_copy_of_the_cookie_dies_at_logout_and_other_logins_go_on(running, colleague):
    laptop, phone = Visitor(running), Visitor(running)
    for visitor in (laptop, phone):
        visitor.log_in(*colleague.login)
    copy = Visitor(running, cookies=httpx.Cookies(dict(laptop.cookies)))
    assert copy.is_let_in()
    laptop.get("/logout/")
    assert [each.is_let_in() for each in (laptop, copy, phone)] == [False, False, True]


@pytest.mark.parametrize(
    "changes", [[{"password": "second secret"}], [{"active": False}, {"active": True}]], ids=["password", "disabled"]
)
def test_cookies_and_tokens_die_for_good_when_their_user_is_changed(page, running, colleague, changes):
    visitor, script = Visitor(running), Visitor(running)
    visitor.log_in(*colleague.login)
    tokens = script.ask_for_tokens(*colleague.login).json()

    def working():
        renewal = script.post(
            "/api/v1/security/refresh", headers={"Authorization": f"Bearer {tokens['refresh_token']}"}
        )
        return [visitor.is_let_in(), script.is_let_in(tokens["access_token"]), renewal.is_success]

    api(page, "PUT", colleague.path, first_name="Renamed")
    assert working() == [True] * 3
    for change in changes:
        api(page, "PUT", colleague.path, **change)
    assert working() == [False] * 3
    visitor.log_in(colleague.login[0], changes[0].get("password", colleague.login[1]))
    assert visitor.is_let_in()


def test_guesses_are_limited_for_their_network_and_lock_nobody_else_out(running):
    right = ("admin", running.password)
    regular = Visitor(running, "2001:db8::1")
    regular.log_in(*right)
    regular.get("/logout/")
    # The proxy adds the last address. Whatever comes before it is the caller's own claim.
    guessers = [Visitor(running, f"198.51.100.{n}, 2001:db8:0:{n}::1") for n in range(11)]
    assert [each.ask_for_tokens("admin", "guess").status_code for each in guessers[:9]] == [401] * 9
    assert guessers[9].log_in("admin", "guess").status_code == 302
    for refusal in (guessers[10].log_in(*right), guessers[10].ask_for_tokens(*right)):
        assert (refusal.status_code, refusal.text[:24]) == (429, "Too many wrong passwords")
        assert 0 < int(refusal.headers["Retry-After"]) <= 600
    assert not guessers[10].is_let_in()
    for visitor in (regular, Visitor(running, "2001:db8:0:100::1")):
        visitor.log_in(*right)
        assert visitor.is_let_in()


def test_https_is_demanded_of_this_host_alone(running):
    answer = Visitor(running).get("/login/", headers={"X-Forwarded-Proto": "https"})
    assert re.fullmatch(r"max-age=\d+", answer.headers["Strict-Transport-Security"])


def test_nothing_is_shown_without_the_login(browser, running):
    with browser.new_context() as stranger:
        assert "/login/" in stranger.request.get(running.url).url
        assert stranger.request.get(f"{running.origin}/api/v1/chart/1/data/").status == 401


def test_a_second_run_on_the_same_folder_is_refused(running, study, state):
    assert "running already" in fail("dashboards", "--database-url", study, "--state", state, "--http", "127.0.0.1:0")


# Last, since it stops the Superset that the others share.
def test_the_next_run_restores_shipped_dashboards_and_keeps_own_ones(page, running, study, state):
    api(page, "POST", "dashboard/", dashboard_title="Kept", slug="kept")
    shipped_id = api(page, "GET", "dashboard/pingless-dns")["result"]["id"]
    api(page, "PUT", f"dashboard/{shipped_id}", dashboard_title="Changed")
    charts = api(page, "GET", "chart/")["count"]
    # As an earlier release left them. Someone has made a chart of their own from the second dataset.
    for name, own in (("unused", []), ("used", [uuid.uuid4()])):
        made = {"uuid": str(uuid.uuid5(uuid.NAMESPACE_URL, name)), "sql": "SELECT 1 AS n"}
        dataset = api(page, "POST", "dataset/", database=1, table_name=f"Pingless, {name}", **made)["id"]
        for each in (made["uuid"], *own):
            api(page, "POST", "chart/", slice_name=name, datasource_id=dataset, datasource_type="table", uuid=str(each))
    api(page, "PUT", "security/users/1", password="a new secret")
    running.process.terminate()
    running.process.wait()

    with superset(study, state, "--http", "127.0.0.1:0") as again:
        assert again.password == "that you set"
        admin = Visitor(again)
        admin.log_in("admin", "a new secret")
        titles = {each["dashboard_title"] for each in admin.get("/api/v1/dashboard/").json()["result"]}
        assert titles - {"Mine"} == {"Kept", *(dashboard.title for dashboard in DASHBOARDS.values())}
        assert admin.get("/api/v1/chart/").json()["count"] == charts + 1
        first = admin.get("/api/v1/dashboard/pingless-dns/charts").json()["result"][0]["id"]
        assert admin.get(f"/api/v1/chart/{first}/data/").json()["result"][0]["rowcount"]
        # With no proxy in front, a caller's word for its address counts for nothing.
        assert [Visitor(again).ask_for_tokens("admin", "guess").status_code for _ in range(11)] == [401] * 10 + [429]
    assert (state / "secrets.json").stat().st_mode & 0o077 == (state / "superset.db").stat().st_mode & 0o077 == 0
