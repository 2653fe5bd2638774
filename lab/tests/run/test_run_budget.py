"""The app developer's check: `run --budget`, `run --label` and `compare`, on curl."""

import json
import subprocess

BUDGET = """
failures = 0
first_party = ["near.example.com"]
third_party_domains = 0

[domains."*.near.example.com"]
connections = 6
tls_median_ms = 60_000
"""


def fetches(*domains):
    return ["curl", "-4sI", "--http1.1", "-H", "Connection: close", *(f"https://{domain}/" for domain in domains)]


def test_a_change_that_breaks_the_budget_fails_and_compare_shows_it(agent, tmp_path):
    (tmp_path / "budget.toml").write_text(BUDGET)
    budget, own = ["--budget", str(tmp_path / "budget.toml")], ["api.near.example.com"] * 6
    before = agent.run(*fetches(*own), options=["--label", "main", *budget])
    assert (before.returncode, before.stderr.splitlines()[-1]) == (0, "The budget is met.")
    after = agent.run(*fetches(*own, "far.example.com"), options=["--label", "my change", *budget])
    assert after.returncode == 123
    assert "Third-party domains: far.example.com\n" in after.stderr
    assert "my change" not in json.dumps(after.records)

    rows = json.loads(subprocess.check_output(agent.command("compare", "--format", "json", "main", "my change")))
    counts = {row["domain"]: (row["first"], row["second"]) for row in rows if row["figure"] == "connections"}
    assert counts == {None: (6, 7), "api.near.example.com": (6, 6), "far.example.com": (0, 1)}


def test_a_bad_budget_is_refused_before_the_command_starts(agent, tmp_path):
    (tmp_path / "budget.toml").write_text("failure = 0")
    refused = agent.run("touch", tmp_path / "ran", options=["--budget", str(tmp_path / "budget.toml")])
    assert (refused.returncode, (tmp_path / "ran").exists()) == (125, False)
    assert "failure at the top is not a key" in refused.stderr
