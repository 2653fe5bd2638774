"""An installation of the last release, which its README set up as a trial, is upgraded as CHANGELOG.md says."""

import re
import subprocess

from bubblewrap import ROOT
from machine import DB_IP, VOLUMES, build, copy_working_tree
from volunteers import HOST_NAME, ISPS

LAST_RELEASE = "99d4308"


def test_records_members_and_the_ledger_survive(machine):
    released = subprocess.run(["git", "archive", LAST_RELEASE], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "--extract"], cwd=machine.clone, input=released, check=True)
    build(machine.clone, LAST_RELEASE, "proxy", "server")
    # podman 4.3 would split this check at its spaces.
    machine.run(r"""sed -i -E 's/\[CMD, python, -c, (".*")\]/python -c \1/' docker-compose.yml""")
    machine.add_variables(PINGLESS_HOST=HOST_NAME)
    machine.use(LAST_RELEASE)
    machine.run("docker compose up --wait server proxy")
    member, leaver = map(machine.volunteer, ISPS)
    leaver.run(*leaver.agent("leave", "--yes"))
    in_volume = VOLUMES / "pingless_files/_data/withdrawals.ledger"
    # The second stands for a withdrawal that a database has lost.
    tombstones = {*re.findall("^[0-9a-f]{32}$", in_volume.read_text(), re.M), "ab" * 16}
    assert len(tombstones) == 2
    machine.run("docker compose stop server")
    with in_volume.open("a") as ledger:
        ledger.write("ab" * 16)

    machine.run("rm -r ./*")
    copy_working_tree(machine.clone)
    machine.add_variables(PINGLESS_DOWNLOAD_URL=f"http://{DB_IP}:8000")
    machine.use("current")
    assert "run deploy/setup.sh" in machine.attempt("docker compose up --wait").stderr
    machine.run("deploy/setup.sh --institution Us --contact us@example.org")
    machine.run("docker compose up --wait server proxy")

    assert machine.attempts_by_isp() == {(None, None): 3}
    assert tombstones <= set((machine.clone / "deploy/study/ledger/withdrawals.ledger").read_text().split())
    assert not in_volume.exists()
    assert "2 withdrawn" in machine.run("docker compose exec -T server pingless status")
    # The study has a consent text of its own now.
    assert member.join(machine.log("server")) == member.code
    member.measure(2)
    member.run(*member.agent("upload"))
    assert machine.attempts_by_isp() == {(None, None): 3, ("Carrier", "DE"): 2}
