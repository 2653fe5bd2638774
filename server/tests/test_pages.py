"""The study's pages, in a real browser the size of a small phone."""

import hashlib
import io
import json
import random
from urllib.parse import parse_qs, urlsplit

import httpx
import PIL.Image
import psycopg
import pytest
import zxingcpp
from commands import serving
from phones import Phone
from pictures import picture
from playwright.sync_api import expect
from traces import marked_batch, tables_with

from pingless.deletion.withdrawal import hash_code

AWKWARD = "<script>document.title='run'</script> & <b>"


def settings(folder, **values):
    values = {"name": "Example study", "institution": "Example Institute", "contact": "team@study.example"} | values
    values.setdefault("consent_text", f"We measure how long apps wait.\n\n{AWKWARD}")
    (folder / "study.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items()))
    return folder / "study.toml"


@pytest.fixture
def phone(browser):
    with browser.new_context(viewport={"width": 340, "height": 700}, is_mobile=True, has_touch=True) as context:
        yield context.new_page()


def test_a_volunteer_reads_the_study_and_gets_the_app_and_the_link(new_study, phone, tmp_path):
    (tmp_path / "app.apk").write_bytes(b"the app")
    file = settings(tmp_path, invitation_codes=["secret-code"], retention_days=90)
    with serving("--database-url", new_study, "--settings", file, "--apk", tmp_path / "app.apk") as server:
        requests = []
        phone.on("request", lambda request: requests.append(request.url))
        for name, words in {
            "": AWKWARD,
            "privacy": "after 90 days",
            "withdraw": "for good",
            "api": "/api/v1/summary",
        }.items():
            phone.goto(f"{server.web_url}/{name}")
            phone.screenshot(path=picture(f"page-{name or 'study'}"), full_page=True)
            assert words in phone.inner_text("main") and "team@study.example" in phone.inner_text("body")
            assert "secret-code" not in phone.content()
            assert phone.evaluate("document.documentElement.scrollWidth") <= 340
        assert all(url.startswith(server.web_url) for url in requests) and phone.context.cookies() == []

        field, opening = phone.get_by_label("Your invitation code"), phone.get_by_role("link", name="Open in the app")

        def enter(code, button):
            field.fill(code)
            with phone.expect_navigation():
                phone.get_by_role("button", name=button).tap()

        phone.goto(server.web_url)
        enter("secret code", "Continue")
        expect(phone.get_by_role("alert")).to_be_in_viewport(ratio=1)
        assert field.input_value() == "secret code"
        enter("wrong-code", "Continue")
        expect(opening).to_be_in_viewport(ratio=1)
        enter("Invitation code: \u201csecret-code\u201d.", "Change the code")
        for name in ("Privacy", "Withdraw", "API", "Study"):
            with phone.expect_navigation():
                phone.get_by_role("link", name=name, exact=True).tap()
        assert opening.get_attribute("href") == server.join_line.split()[1]
        # The manual shows this picture, so it goes without the text that tests escaping.
        phone.get_by_text(AWKWARD).evaluate("text => text.innerText = text.innerText.split('\\n')[0].split('<')[0]")
        phone.screenshot(path=picture("page-invited"), full_page=True)
        scanned = zxingcpp.read_barcode(PIL.Image.open(io.BytesIO(phone.get_by_alt_text("QR code").screenshot())))
        assert scanned.text == f"{server.web_url}/?invite=secret-code"
        with phone.expect_download() as download:
            phone.get_by_role("link", name="Install the app").tap()
        assert download.value.path().read_bytes() == b"the app"

        phone.goto(f"{server.web_url}/?invite=x%26grpc=https://other.example")
        assert opening.count() == 0

        phone.goto(f"{server.web_url}/api")
        for words in ("token issue NAME", f"'{server.web_url}/api/v1/summary?by=", "YYYY-MM-DD", "By default: tcp."):
            assert words in phone.inner_text("main")
        phone.goto(f"{server.web_url}/privacy/?invite=secret-code")
        assert (phone.url, phone.inner_text("h1")) == (f"{server.web_url}/privacy?invite=secret-code", "Privacy policy")
        assert httpx.get(f"{server.web_url}//\\name/", trust_env=False).headers["Location"] == "/%5Cname"


def test_a_withdrawal_code_deletes_its_device_alone_even_after_the_study(new_study, phone, tmp_path):
    with serving("--database-url", new_study) as server:
        stays, leaves = Phone(server).enrol(), Phone(server, "ABCDE12345FGHJK67890").enrol()
        stays.upload(marked_batch("stayer"))
        leaves.upload(marked_batch("leaver"))
        phone.goto(server.web_url)
        assert "ask whoever runs it" in phone.inner_text("main") and "Install" not in phone.inner_text("main")
    flags = ["--settings", settings(tmp_path, end_date="2020-01-01"), "--ledger", tmp_path / "ledger"]
    with serving("--database-url", new_study, *flags, "--rate", "leave=6/hour") as server:
        phone.goto(server.web_url)
        assert "has ended" in phone.inner_text("main") and "pingless://" not in phone.content()

        def submit(code):
            phone.goto(f"{server.web_url}/withdraw")
            phone.get_by_label("Your withdrawal code").fill(code)
            with phone.expect_navigation():
                phone.get_by_role("button", name="Delete my data").tap()
            return phone.inner_text("main")

        assert "not a withdrawal code" in submit(f'">{AWKWARD}')
        assert phone.get_by_label("Your withdrawal code").input_value() == f'">{AWKWARD}'
        assert "No device in this study" in submit("0" * 20)
        assert httpx.post(f"{server.web_url}/withdraw", data={"code": "0" * 5000}, trust_env=False).status_code == 413
        assert tables_with(new_study, "leaver")
        with psycopg.connect(new_study) as hanging:
            hanging.execute("LOCK enrolments")
            assert "database is unavailable" in submit("Withdrawal code: abcde-12345-fghjk-6789o.")
        with phone.expect_navigation():
            phone.get_by_role("button", name="Delete my data").tap()
        assert "has been deleted" in phone.inner_text("main")
        phone.reload()
        assert "has been deleted" in phone.inner_text("main")
        assert leaves.id.hex() in (tmp_path / "ledger").read_text()
        assert "try again in" in submit(stays.code)
    assert not tables_with(new_study, "leaver") and tables_with(new_study, "stayer")


def test_a_withdrawal_code_is_found_in_whatever_was_pasted_with_it():
    chance = random.Random(1)
    for _ in range(300):
        groups = ["".join(chance.choices("0123456789ABCDEFGHJKMNPQRSTVWXYZ", k=5)) for _ in range(4)]
        before = chance.choice(["", "Withdrawal code", "withdrawal code: ", "(the withdrawal code is ", "Code:\n", '"'])
        pasted = before + chance.choice(["-", " ", "", "\u2013"]).join(groups) + chance.choice(["", ".", ")", '".\n'])
        assert hash_code(chance.choice([str.lower, str])(pasted)) == hashlib.sha256("".join(groups).encode()).digest()


def test_the_links_are_the_servers_own_whatever_host_a_caller_claims(new_study):
    with serving("--database-url", new_study, "--install-url", "https://store.example/app?a=1&b=2") as server:
        text = httpx.get(server.web_url, headers={"Host": "other.example"}, trust_env=False).text
        link = text.partition('href="pingless://')[2].partition('"')[0].replace("&amp;", "&")
        assert parse_qs(urlsplit(link).query) == {"grpc": [server.grpc_url], "web": [server.web_url]}
        assert 'href="https://store.example/app?a=1&amp;b=2"' in text
        assert httpx.get(f"{server.web_url}/pingless.apk", trust_env=False).status_code == 404
