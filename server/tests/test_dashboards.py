"""`pingless dashboards`: real Superset, in a real browser."""

import itertools
import json
import re
import select
import subprocess
from contextlib import contextmanager
from importlib import resources
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
from commands import eventually, fail, finish, start, summary
from pictures import picture
from playwright.sync_api import expect
from services import free_port

from pingless import dashboards
from pingless.dashboards.catalogue import shipped
from pingless.installer.superset import install
from pingless.storage.database import Database

AWKWARD = """<img src=x onerror="document.title='run'"> O'Néill & Co!(1)%20"""
DASHBOARDS = {dashboard.slug: dashboard for dashboard in shipped()}
PATIENCE_MS = 180_000
_numbers = itertools.count(1)


@contextmanager
def superset(url, state, *flags):
    process = start("dashboards", "--database-url", url, "--state", state, *flags)
    try:
        assert select.select([process.stdout], [], [], 600)[0]
        lines = process.stdout.readline() + process.stdout.readline()
        found = re.fullmatch(r"Dashboards: (\S+)\nLog in as admin with the password (\w+)\n", lines)
        assert found, finish(process).stderr
        yield SimpleNamespace(
            process=process, url=found[1], origin=found[1].partition("/superset")[0], password=found[2]
        )
    finally:
        process.terminate()
    assert finish(process).returncode == 0


@contextmanager
def logged_in(browser, running):
    with browser.new_context(base_url=running.origin, viewport={"width": 1500, "height": 1750}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        # An answer that was still on its way could put the cookie from before the login back.
        page.goto("/login/", wait_until="networkidle")
        page.fill("#username", "admin")
        page.fill("#password", running.password)
        page.keyboard.press("Enter")
        page.wait_for_url("**/welcome/**")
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


def drawn(page, slug):
    """Waits for every chart of the dashboard, and returns them."""
    charts = page.locator(".dashboard-component-chart-holder .chart-container")
    expect(charts).to_have_count(len(DASHBOARDS[slug].charts), timeout=PATIENCE_MS)
    content = page.locator("tbody tr, canvas, .header-line, .datamaps-subunit")
    trouble = page.locator("[role=alert], .ant-empty")
    expect(charts.filter(has=content.or_(trouble))).to_have_count(charts.count(), timeout=PATIENCE_MS)
    assert charts.filter(has=trouble).all_inner_texts() == []
    assert not re.search("No (results|data|records|matching)", " ".join(charts.all_inner_texts()), re.IGNORECASE)
    return charts


def table(chart):
    return chart.locator("tbody tr").evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText))")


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


@pytest.mark.parametrize("slug", DASHBOARDS)
def test_every_chart_shows_data_and_nothing_comes_from_elsewhere(page, running, slug):
    answered, strangers = [], []

    def refused(request):
        # The page's own policy stops Superset's tracking pixel. Any other failure was a try to get out.
        if urlsplit(request.url).hostname != "127.0.0.1" and request.failure != "csp":
            strangers.append(request.url)

    page.on("response", note := lambda response: answered.append((response.status, response.url)))
    page.on("requestfailed", refused)
    page.goto(f"/superset/dashboard/{slug}/")
    charts = drawn(page, slug)
    page.wait_for_timeout(1200)
    last = charts.last.bounding_box()
    shown = {"x": 0, "y": 0, "width": 1500, "height": last["y"] + last["height"] + 40}
    page.screenshot(path=picture(f"dashboard-{slug.removeprefix('pingless-')}"), clip=shown)
    page.remove_listener("response", note)
    page.remove_listener("requestfailed", refused)
    assert "SYNTHETIC DATA" in charts.first.inner_text()
    assert [each for each in answered if each[0] >= 400 or running.origin not in each[1]] == []
    assert strangers == []
    assert page.locator(".chart-container img").count() == 0


def test_a_filtered_ranking_is_the_summary_and_a_click_leads_to_the_detail(page, study):
    page.goto("/superset/dashboard/pingless-isps/")
    drawn(page, "pingless-isps")
    page.get_by_role("combobox", name="Network").click(force=True)
    page.locator(".ant-select-item-option", has_text="cellular").click()
    page.get_by_role("button", name="Apply filters").click()
    expect(page.locator(".chart-container").last).not_to_contain_text("Wi-Fi", timeout=PATIENCE_MS)
    expect(page.locator(".chart-container a[href*='63%65%6c']").first).to_be_attached(timeout=PATIENCE_MS)
    ranking = drawn(page, "pingless-isps").nth(1)

    expected = {row["isp"]: row for row in summary("--by", "isp", "--network", "cellular", "--database-url", study)}
    shown = {name: cells[:4] for name, *cells in table(ranking) if cells[1] != "N/A"}
    assert AWKWARD in shown and len(shown) > 10
    for name, cells in shown.items():
        figures = [expected[name][each] for each in ("device_median_ms", "low_ms", "high_ms", "devices")]
        assert [float(cell.replace(",", "")) for cell in cells] == pytest.approx(figures, abs=0.051)

    ranking.get_by_text(AWKWARD).click()
    page.wait_for_url("**/pingless-isp/**")
    by_network = table(drawn(page, "pingless-isp").nth(3))
    flags = ["--isp", AWKWARD, "--network", "cellular", "--database-url", study]
    expected = summary("--by", "radio", *flags)
    assert sorted(int(row[-1]) for row in by_network) == sorted(row["devices"] for row in expected)
    assert page.title() != "run"


def test_the_timeline_has_the_incidents_that_the_dashboards_find_by_themselves(running, study):
    (timeline,) = (chart for chart in DASHBOARDS["pingless-findings"].charts if chart.type == "timeline")
    with psycopg.connect(study, autocommit=True, options="-c search_path=dashboards") as connection:
        eventually(lambda: connection.execute("SELECT FROM incident_refresh WHERE refreshed_at < now()").rowcount, 0.5)
        bars = connection.execute(
            f"""SELECT "Subject", "Symptom" FROM ({timeline.sql}) AS bars WHERE period = 'All time'"""
        )
        assert {("The period", "Days with data"), ("Avelorn Mobile", "Slow")} <= set(bars)


@pytest.fixture
def colleague(page):
    """A new user with the roles that the manual names."""
    roles = [
        each["id"] for each in api(page, "GET", "security/roles/")["result"] if each["name"] in ("Alpha", "sql_lab")
    ]
    name = f"colleague{next(_numbers)}"
    names = {"username": name, "first_name": name, "last_name": name, "email": f"{name}@example.org"}
    made = api(page, "POST", "security/users/", **names, password="first secret", active=True, roles=roles)
    return SimpleNamespace(login=(name, "first secret"), path=f"security/users/{made['id']}")


def test_sql_lab_runs_queries_and_nothing_else(running, colleague, study):
    visitor = Visitor(running)
    visitor.log_in(*colleague.login)
    counting = "SELECT count(*) AS n, 'a;%b' AS text FROM attempts;"
    assert visitor.run(counting).json()["data"] == [{"n": 50_000, "text": "a;%b"}]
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
def test_the_next_run_restores_shipped_dashboards_and_keeps_own_ones(browser, page, running, study, state):
    api(page, "POST", "dashboard/", dashboard_title="Mine", slug="mine")
    shipped_id = api(page, "GET", "dashboard/pingless-dns")["result"]["id"]
    api(page, "PUT", f"dashboard/{shipped_id}", dashboard_title="Changed")
    charts = api(page, "GET", "chart/")["count"]
    running.process.terminate()
    running.process.wait()

    with superset(study, state, "--http", "127.0.0.1:0") as again, logged_in(browser, again) as page:
        titles = {each["dashboard_title"] for each in api(page, "GET", "dashboard/")["result"]}
        assert titles == {"Mine", *(dashboard.title for dashboard in DASHBOARDS.values())}
        assert (again.password, api(page, "GET", "chart/")["count"]) == (running.password, charts)
        page.goto("/superset/dashboard/pingless-dns/")
        drawn(page, "pingless-dns")
        # With no proxy in front, a caller's word for its address counts for nothing.
        assert [Visitor(again).ask_for_tokens("admin", "guess").status_code for _ in range(11)] == [401] * 10 + [429]
    assert (state / "secrets.json").stat().st_mode & 0o077 == (state / "superset.db").stat().st_mode & 0o077 == 0
