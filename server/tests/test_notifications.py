"""Notifications, through Apprise to real receivers on loopback."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from apprise.plugins.slack import NotifySlack
from commands import fail, succeed
from receivers import mailbox, webhook
from traces import tables_with

from pingless.diagnosis import FIELDS
from pingless.errors import PinglessError
from pingless.incidents import store
from pingless.incidents.notifying import notify
from pingless.incidents.revising import Incident

NOW = datetime.now(UTC)


def incident(name, isp="A", days_ago=0, source="agent"):
    finding = {"symptom": "delay", "isp": isp, "sentence": f"{isp} is 80 ms slower.", "check": "Look."}
    began = NOW - timedelta(days_ago, hours=5)
    return Incident(began, None, began.date(), dict.fromkeys(FIELDS) | finding, name, "open", [source])


def closed(each):
    return replace(each, status="closed", ended=each.began + timedelta(hours=2), data_until=None)


def wait_an_hour(db):
    db.execute("UPDATE incidents SET news_at = news_at - interval '1 hour'")


@pytest.fixture
def save(database):
    def saved(*incidents):
        with database.connect() as connection:
            store.save(connection, store.incidents(connection), incidents, NOW)

    return saved


@pytest.fixture
def hook():
    with webhook() as hook:
        hook.url = f"json://{hook.address}/hook"
        hook.titles = lambda: [each["title"] for each in hook.received]
        yield hook


def test_each_destination_hears_of_each_change_once_and_a_failure_is_made_up_for(database, db, url, save, hook):
    one, other = incident("one"), incident("other", "B")
    with mailbox() as box:
        urls = [f"json://name:pass-w0rd@{hook.address}/hooks/t0ken-abc", "nonsense://s3cret", box.url]
        hook.status = 500
        save(one)
        with pytest.raises(PinglessError, match=r"destination 1 \(JSON\).*500.*destination 2") as failure:
            notify(database, urls)
        hook.status = 200
        del urls[1]
        assert [notify(database, urls), notify(database, urls)] == [1, 0]
        for change in (
            replace(one, finding=one.finding | {"excess_ms": 90}),
            closed(one),
            other,
            replace(other, status="retracted"),
        ):
            save(change)
            notify(database, urls)
        wait_an_hour(db)
        notify(database, urls)
    assert hook.titles() == [each["Subject"] for each in box.received]
    assert hook.titles() == [
        "Incident one is open: A, slow",
        "Incident one is closed: A, slow",
        "Incident other is open: B, slow",
        "Incident other is retracted: B, slow",
    ]
    secrets = ("pass-w0rd", "t0ken", "s3cret")
    assert not tables_with(url, *secrets) and not any(secret in str(failure.value) for secret in secrets)


def test_evidence_that_comes_and_goes_is_told_once_it_has_settled(database, db, save, hook):
    one = incident("one")
    for change in [one, replace(one, status="retracted")] * 3 + [closed(one), one] * 3:
        save(change)
        notify(database, [hook.url])
    assert (len(hook.received), database.run(store.news)) == (2, [])
    wait_an_hour(db)
    assert database.run(store.news) and notify(database, [hook.url]) == 1
    assert [title.split()[3] for title in hook.titles()] == ["open:", "closed:", "open:"]


def test_history_is_not_news_and_much_news_is_one_message(database, save, hook):
    unheard = incident("unheard")
    save(unheard, closed(incident("old", days_ago=50)), incident("imported", days_ago=9, source="import"))
    save(replace(unheard, status="retracted"))
    assert notify(database, [hook.url]) == 0
    save(closed(incident("late", days_ago=30)), *(incident(f"many{n}", source="synthetic") for n in range(30)))
    assert [notify(database, [hook.url]) for _ in range(2)] == [1, 0]
    assert hook.titles() == ["SYNTHETIC: News of 31 incidents"]
    assert "And 11 more." in hook.received[0]["message"]


def test_a_name_from_a_device_stays_text(database, save, hook, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{hook.address}/services")
    save(incident("one", "<!channel> @here [a](https://b.example) <b>*c* =?utf-8?q?d?=\r\nBcc: e@example.org\u202e"))
    with mailbox() as box:
        assert notify(database, ["slack://T1/B2/token", f"mmost://{hook.address}/token", hook.url, box.url]) == 4
    (mail,) = box.received
    assert mail["Bcc"] is None and "=?" not in mail["Subject"] and "utf-8?q?d" in mail["Subject"]
    for text in [*(json.dumps(each, ensure_ascii=False) for each in hook.received), mail.get_body().get_content()]:
        assert "channel" in text
        assert not any(sign in text for sign in ("<!", "@here", "](", "https://", "<b>", "*c*", "\u202e"))


def test_the_command_sends_a_test_message_and_takes_no_url_as_an_argument(db, url, hook, tmp_path):
    (tmp_path / "urls").write_text(f"# The team's channel\n{hook.url}\n")
    command = "incidents", "notify", "--test", "--database-url", url
    assert succeed(*command, "--notify-file", tmp_path / "urls").stdout == "Sent 1 message.\n"
    assert hook.titles() == ["Test of notifications"]
    assert hook.url not in fail(*command, "--notify-file", hook.url)
