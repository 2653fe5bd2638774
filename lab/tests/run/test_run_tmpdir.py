"""The agent keeps its temporary files in TMPDIR, and needs no /tmp."""

import os
import shutil
import subprocess

import pytest

from labnet.programs import launcher

FETCH = "curl -fsS near.example.com/small"
HELLO = "Hello from the Pingless lab.\n"


def run(program, folder, script, tmp_options="rw", **environment):
    """Runs `script` under the agent, on a host whose /tmp is new and empty. The project's own folder may be in /tmp."""
    # Whatever is created in a folder, however briefly, changes its time.
    host = f"""
        exec 8</tmp && mount --no-mtab -t tmpfs tmpfs /tmp &&
        for entry in "$KEEP" "$KEEP_TOO"; do
            case $entry in /tmp/*) mkdir -p "$entry" &&
                mount --no-mtab --no-canonicalize --rbind "/proc/self/fd/8/${{entry#/tmp/}}" "$entry" ;; esac
        done &&
        touch -d @0 /tmp && mount --no-mtab -o remount,bind,{tmp_options} /tmp && "$@" 8<&- && stat -c %Y /tmp
    """
    build = launcher("pingless-agent").parents[1]
    kept = {"KEEP": str(build.parent), "KEEP_TOO": str((build / "tools/jdk").resolve().parent)}
    line = [program, "run", "--state", folder / "state", "--", "sh", "-c", script]
    inherited = {name: value for name, value in os.environ.items() if name not in ("TMPDIR", "XDG_RUNTIME_DIR")}
    return subprocess.run(
        ["unshare", "--mount", "sh", "-c", host, "sh", *line],
        env=inherited | kept | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


@pytest.fixture
def tmpdir_with_a_space(tmp_path):
    (tmp_path / "two words").mkdir()
    return tmp_path / "two words"


def test_files_go_to_tmpdir_and_none_is_left(pingless_agent, tmp_path, tmpdir_with_a_space):
    done = run(pingless_agent, tmp_path, f'{FETCH}; ls "$TMPDIR" | cut -c-9', TMPDIR=tmpdir_with_a_space)
    assert done.stdout == f"{HELLO}pingless-\n0\n", done.stderr
    assert list(tmpdir_with_a_space.iterdir()) == []


def test_native_libraries_are_unpacked_into_tmpdir(pingless_agent, tmp_path, tmpdir_with_a_space):
    """That happens only if the unpacked ones are missing from lib/."""
    built, copy = pingless_agent.resolve().parents[1], tmp_path / "agent"
    shutil.copytree(built / "bin", copy / "bin")
    (copy / "lib").mkdir()
    for jar in built.glob("lib/*.jar"):
        (copy / "lib" / jar.name).symlink_to(jar)
    (copy / "jre").symlink_to(built / "jre")
    cache = tmp_path / "cache"
    done = run(copy / "bin/pingless-agent", tmp_path, FETCH, TMPDIR=tmpdir_with_a_space, XDG_CACHE_HOME=cache)
    assert done.stdout == f"{HELLO}0\n", done.stderr
    assert "pingless-agent" not in done.stderr
    # JNA's own choice is the user's cache.
    assert not cache.exists()


@pytest.mark.parametrize("tmpdir", [None, "", "missing", "."], ids=["unset", "empty", "missing", "relative"])
def test_read_only_tmp(pingless_agent, tmp_path, monkeypatch, tmpdir):
    monkeypatch.chdir(tmp_path)
    done = run(pingless_agent, tmp_path, FETCH, "ro", **({} if tmpdir is None else {"TMPDIR": tmpdir}))
    assert done.stdout == f"{HELLO}0\n", done.stderr
    assert "curl" in done.stderr
    assert "pingless-agent" not in done.stderr


def test_missing_tmpdir_is_not_created_and_does_not_lead_back_to_tmp(pingless_agent, tmp_path):
    assert run(pingless_agent, tmp_path, FETCH, TMPDIR=tmp_path / "missing").stdout == f"{HELLO}0\n"
    assert not (tmp_path / "missing").exists()
