"""docker-compose.yml, as Compose reads it. platforms/containers runs it."""

import json
import re
import shutil
import subprocess

import pytest
from bubblewrap import DOCKERFILE, ROOT, TOOLS
from commands import succeed


def read_by_compose(clone):
    command = [TOOLS / "docker-compose", "config", "--format", "json"]
    return subprocess.run(command, cwd=clone, env={}, capture_output=True, text=True)


@pytest.fixture
def clone(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    return tmp_path


@pytest.fixture
def services(clone):
    succeed("configure", "--host", "study.example.org", "--institution", "Us", "--contact", "us@example.org", cwd=clone)
    done = read_by_compose(clone)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("variables", ["", "PINGLESS_HOST=study.example.org", "PINGLESS_SETTINGS=/study/study.toml"])
def test_without_the_guided_step_it_says_what_to_run(clone, variables):
    (clone / ".env").write_text(variables)
    done = read_by_compose(clone)
    assert (done.returncode, "run deploy/setup.sh" in done.stderr) == (1, True)


def test_it_is_pinned_confined_and_checked(services):
    images = [each["image"] for each in services.values() if "image" in each]
    images += [base for base in re.findall(r"^FROM (\S+)", DOCKERFILE, re.M) if base not in services]
    assert len(images) == 4
    assert all(re.search(r":\d+\.\d+\.\d+", name) for name in images)
    for each in services.values():
        assert each["cap_drop"] == ["ALL"]
        if each["restart"] == "no":
            assert each["network_mode"] == "none"
        else:
            assert re.fullmatch(r"[1-9]\d*:[1-9]\d*", each["user"])
            assert "healthcheck" in each
            assert "cap_add" not in each


def test_only_the_proxy_is_open_to_other_machines(services):
    ports = {
        (name, port.get("host_ip"), port["published"])
        for name, each in services.items()
        for port in each.get("ports", ())
    }
    assert ports == {("proxy", None, "80"), ("proxy", None, "443"), ("dashboards", "127.0.0.1", "8088")}


@pytest.mark.parametrize(("name", "lock"), [("caddy", "services.lock"), ("python", "python.lock")])
def test_a_base_image_is_the_tested_release_or_a_later_patch_of_it(name, lock):
    tested = re.search(rf"^{name}=(\d+\.\d+)\.(\d+)", (ROOT / "tools" / lock).read_text(), re.M)
    used = re.search(rf"^FROM {name}:(\d+\.\d+)\.(\d+)", DOCKERFILE, re.M)
    assert used[1] == tested[1]
    assert int(used[2]) >= int(tested[2])
