"""The server, installed as its users do into an empty environment outside the checkout."""

import json
import os
import re
import select
import subprocess
import sys
from contextlib import contextmanager
from importlib.metadata import version

import httpx
import pytest
from bubblewrap import ROOT

CHECKOUT_FILES = ROOT / "server/src/pingless"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "a researcher").mkdir()
    return folder


@pytest.fixture(scope="module")
def superset_state(tmp_path_factory):
    """Both installations share it, since Superset takes long to prepare a new one."""
    return tmp_path_factory.mktemp("superset")


def _from_the_wheel(environment, constraints):
    (wheel,) = ROOT.glob("dist/*.whl")
    uv = (ROOT / "build/tools/python/bin/uv", "--system-certs")
    run(*uv, "venv", "--python", sys.executable, environment)
    run(*uv, "pip", "install", "--python", environment, "--constraints", constraints, wheel)


def _from_git(environment, constraints):
    repository = environment.with_name("repository")
    git = ("git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=Test", "-c", "user.email=t@t.test")
    run("git", "init", "--bare", repository)
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "The working tree")
    run(sys.executable, "-m", "venv", environment)
    url = f"git+file://{repository}#subdirectory=server"
    run(environment / "bin/pip", "install", "--no-compile", "--constraint", constraints, url)


@pytest.fixture(scope="module", params=[_from_the_wheel, _from_git], ids=["wheel", "git"])
def installed(request, tmp_path_factory):
    """Its dependencies are those that the package asks for, held to the locked versions."""
    folder = tmp_path_factory.mktemp("installed")
    pins = re.findall(r"^(\S+==.*) \\$", (ROOT / "tools/requirements.txt").read_text(), re.M)
    (folder / "constraints.txt").write_text("\n".join(pins))
    request.param(folder / "environment", folder / "constraints.txt")
    return folder / "environment"


@pytest.fixture
def as_user(installed, home):
    """Options for a process that knows nothing of the checkout."""
    path = [folder for folder in os.environ["PATH"].split(":") if not folder.startswith(str(ROOT))]
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PINGLESS", "PYTHON"))}
    return {"cwd": home, "env": kept | {"PATH": ":".join([f"{installed}/bin", *path]), "XDG_DATA_HOME": str(home)}}


@contextmanager
def started(*command, **options):
    """Gives its first line, and then stops it as a service manager does."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            assert select.select([process.stdout], [], [], 600)[0]
            yield process.stdout.readline()
        finally:
            process.terminate()
        assert process.wait() == 0


def test_it_has_every_file_of_the_package_and_no_link(installed, as_user):
    def files(top):
        walk = os.walk(top, followlinks=True)
        found = {os.path.relpath(f"{folder}/{name}", top) for folder, _, names in walk for name in names}
        return {path for path in found if not re.search(r"__pycache__|(^|/)\.", path)}

    (package,) = installed.glob("lib/*/site-packages/pingless")
    assert files(package) == files(CHECKOUT_FILES)
    assert not any(path.is_symlink() for path in package.rglob("*"))
    assert run("python", "-c", "import pingless.analysis as a; print(a.__file__)", **as_user).startswith(str(package))
    assert run("pingless", "--version", **as_user) == f"pingless {version('pingless')}\n"


def test_it_imports_summarises_reports_serves_and_starts_the_dashboards(as_user, home, tmp_path, superset_state):
    rows = [f"2026-01-0{day}T12:00:00Z,{device},tcp,Net,{device + day}" for device in range(9) for day in (1, 2, 3)]
    (home / "rows.csv").write_text("\n".join(["time,device,kind,isp,rtt_ms", *rows]))
    run("pingless", "import", "rows.csv", **as_user)
    assert (home / "pingless/postgres-17").is_dir()
    (row,) = json.loads(run("pingless", "summary", "--by", "isp", "--format", "json", **as_user))
    assert (row["isp"], row["attempts"], row["device_median_ms"]) == ("Net", 27, 6)

    for name, start in (("report.pdf", b"%PDF"), ("report.html", b"<!doctype html")):
        run("pingless", "report", "--isp", "Net", "-o", tmp_path / name, **as_user)
        assert (tmp_path / name).read_bytes().lower().startswith(start.lower())

    with started("pingless", "serve", "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0", **as_user) as line:
        site = re.fullmatch(r"Join: pingless://join\?grpc=\S+&web=(\S+)\n", line)[1]
        assert "pingless://join" in httpx.get(site, trust_env=False).text

    with started("pingless", "dashboards", "--http", "127.0.0.1:0", "--state", superset_state, **as_user) as line:
        page = httpx.get(line.removeprefix("Dashboards: ").strip(), trust_env=False, follow_redirects=True)
        assert (page.status_code, page.url.path) == (200, "/login/")
