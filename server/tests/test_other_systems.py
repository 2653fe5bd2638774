"""ARM Linux, macOS and Windows, as far as x86-64 Linux can tell."""

import json
import os
import re
import subprocess
import sys
import tomllib
from importlib import resources
from pathlib import Path

import pytest
from commands import serving, succeed
from phones import Phone, make_batch

from pingless.cli.main import COMMANDS

ROOT = Path(__file__).parents[2]
SERVER_LOCK = ROOT / "tools/requirements.txt"
AS_ON = [sys.executable, Path(__file__).with_name("other_system.py")]
# Windows reads and writes text in a code page unless told otherwise. This makes that ASCII, which fails loudly.
NO_UTF8 = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def uv(*arguments):
    command = [ROOT / "build/tools/python/bin/uv", "--system-certs", "--quiet", "pip", *arguments]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    return subprocess.check_output([*command, "--python", sys.executable], env=environment, text=True)


def without_wheel(lock, platform):
    resolved = uv("compile", "--no-deps", "--python-platform", platform, "--format", "pylock.toml", lock)
    packages = tomllib.loads(resolved)["packages"]
    assert len(packages) > 50
    return {package["name"] for package in packages if not package.get("wheels")}


@pytest.mark.parametrize(
    "platform", ["aarch64-manylinux_2_36", "aarch64-apple-darwin", "x86_64-apple-darwin", "x86_64-pc-windows-msvc"]
)
def test_the_server_installs_without_a_compiler(platform):
    assert without_wheel(SERVER_LOCK, platform) == set()


def test_superset_installs_on_arm_without_a_compiler():
    # These two hold nothing to compile.
    only_python = {"odfpy", "wtforms-json"}
    assert (
        without_wheel(resources.files("pingless.installer") / "superset.txt", "aarch64-manylinux_2_36") == only_python
    )


def test_the_pgpq_that_arm_gets_writes_the_same_bytes(tmp_path):
    (pin,) = re.findall(r"^(pgpq==\S+) ; platform_machine == 'aarch64'", SERVER_LOCK.read_text(), re.MULTILINE)
    uv("install", "--no-deps", "--target", tmp_path, pin)
    encoded = [
        subprocess.check_output([sys.executable, "-c", ENCODING], env=environment, text=True).split()
        for environment in ({"PYTHONPATH": str(tmp_path)}, {})
    ]
    (arm_version, arm_hash), (version, expected) = encoded
    assert (f"pgpq=={arm_version}", arm_hash) == (pin, expected)
    assert version != arm_version


# Every type that measurements and rollups travel as, with nulls, whole and in slices.
ENCODING = """
import hashlib, importlib.metadata, random
import pyarrow as pa
from pingless.storage.bulk import _BINARY_TYPES, as_binary_copy

random.seed(1)
def value(kind):
    if random.random() < 0.2:
        return None
    if pa.types.is_list(kind):
        return [value(kind.value_type) for _ in range(random.randrange(4))]
    number = random.randrange(-30000, 30000)
    texts = {pa.string(): "\\\\u00e9" * (number % 5), pa.binary(): bytes(number % 5), pa.bool_(): number > 0}
    return texts.get(kind, number / 7 if kind == pa.float64() else number)

kinds = [*_BINARY_TYPES.values(), pa.string(), *map(pa.list_, (pa.string(), pa.int64(), pa.float64()))]
rows = pa.record_batch({str(n): pa.array([value(kind) for _ in range(200)], kind) for n, kind in enumerate(kinds)})
pieces = as_binary_copy(rows.schema, [rows, rows.slice(3, 50), rows.slice(101), rows.slice(7, 0)])
print(importlib.metadata.version("pgpq"), hashlib.sha256(b"".join(pieces)).hexdigest())
"""


def on(system, folder, *commands, **variables):
    """Each command's status and output. Its words are split at spaces."""
    result = subprocess.run(
        [*AS_ON, system],
        input=json.dumps([command.split() for command in commands]),
        env={"HOME": str(folder), **NO_UTF8, **variables},
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return dict(zip(commands, json.loads(result.stdout), strict=True))


# Windows lacks all that macOS does.
def test_a_researchers_commands_work_on_windows(new_study, tmp_path):
    (tmp_path / "lab.csv").write_text("time,device,app,rtt_ms\n2025-06-01T12:00:00Z,bench,café,12.5\n", "utf-8")
    by_app = "summary --by app --format json"
    results = on(
        "win32",
        tmp_path,
        "import lab.csv --set kind=tcp",
        "ledger withdrawals.ledger",
        "delete bench --yes --ledger withdrawals.ledger",
        "simulate --devices 30 --rows 1500 --days 14",
        "status",
        "devices",
        "archive --to archive --older-than 0",
        "snapshot frozen",
        by_app,
        f"{by_app} --snapshot frozen",
        "diagnose --snapshot frozen",
        "export -o rows.csv",
        "backup -o study.backup",
        "restore study.backup --replace --ledger withdrawals.ledger",
        "token issue colleague",
        PINGLESS_DATABASE_URL=new_study,
    )
    assert "".join(f"{command}: {result['err']}" for command, result in results.items() if result["status"]) == ""
    on_linux = succeed(*by_app.split(), "--snapshot", tmp_path / "frozen").stdout
    assert results[by_app]["out"] == results[f"{by_app} --snapshot frozen"]["out"] == on_linux != "[]\n"


def test_a_server_takes_an_upload_on_macos(new_study):
    with serving("--database-url", new_study, wrapper=[*AS_ON, "darwin"]) as server:
        assert Phone(server).enrol().upload(make_batch()) == (1, 3, 0)


@pytest.mark.parametrize("system", ["darwin", "win32"])
def test_what_cannot_work_says_so_in_a_line(system, tmp_path):
    refused = {
        "summary --by app": "the private database runs on Linux only: give --database-url",
        "setup": "the private database runs on Linux only: give --database-url",
        "dashboards --database-url postgresql://": "`pingless dashboards` runs on Linux only",
        "dashboards --install": "`pingless dashboards` runs on Linux only",
    }
    if system == "win32":
        refused |= {name: f"`pingless {name}` does not run on Windows" for name in ("serve", "maintain")}
    helps = [f"{name} --help" for name in COMMANDS if name not in refused]
    results = on(system, tmp_path, *refused, *helps)
    for command, cause in refused.items():
        (line,) = results[command]["err"].splitlines()
        assert (results[command]["status"], line[: len(cause) + 10]) == (1, f"pingless: {cause}")
    assert [command for command in helps if results[command]["status"]] == []
    assert list(tmp_path.iterdir()) == []
