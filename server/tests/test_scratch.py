"""Scratch folders and unfinished files never outlast their process."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from commands import PATIENCE_S, eventually
from traces import files_with

from pingless.files import atomic, scratch
from pingless.files.places import Place
from pingless.service import processes
from pingless.storage.database import Database

WRITERS = {
    "scratch": "with scratch.scratch_folder(target.parent) as folder, (folder / 'rows').open('wb') as file",
    "folder": "with atomic.creating_folder(target) as folder, (folder / 'rows').open('wb') as file",
    "file": "with atomic.replacing(target) as file",
    "named file": "atomic._unnamed_file = lambda _: None\nwith atomic.replacing(target) as file",
}


@contextmanager
def writing(opening, target, **variables):
    """A process that has written a mark and waits."""
    program = (
        "import sys, pathlib\nfrom pingless.files import atomic, scratch\n"
        f"target = pathlib.Path(sys.argv[1])\n{opening}:\n"
        "    file.write(b'leaver'); file.flush(); print(flush=True); input()"
    )
    command = [sys.executable, "-c", program, target]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | variables, start_new_session=True, **pipes) as process:
        assert process.stdout.readline()
        yield process


def cut_the_power(process):
    for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        os.kill(int(child), signal.SIGKILL)
    process.kill()
    process.wait()


@pytest.mark.parametrize("kind", WRITERS)
def test_nothing_is_left_by_a_process_that_is_killed(tmp_path, kind):
    with writing(WRITERS[kind], tmp_path / "out") as process:
        scratch.sweep()
        assert bool(files_with(tmp_path, "leaver")) == (kind != "file")
        os.killpg(process.pid, signal.SIGKILL)
    eventually(lambda: not any(tmp_path.iterdir()))


@pytest.mark.parametrize("has_home", [True, False])
def test_what_a_power_cut_leaves_is_swept(tmp_path, has_home):
    with writing(
        WRITERS["folder"], tmp_path / "out", **({} if has_home else {"XDG_STATE_HOME": os.devnull})
    ) as process:
        cut_the_power(process)
    assert files_with(tmp_path, "leaver")
    scratch.sweep()
    assert not any(tmp_path.iterdir())


def test_what_is_left_in_an_object_store_is_swept(store, monkeypatch):
    for name, value in store.items():
        monkeypatch.setenv(name, value)
    opening = (
        "import io\nfrom pingless.files.places import Place\n"
        "with scratch.scratch_in_store('s3://study/swept') as name, io.BytesIO() as file:\n"
        "  Place('s3://study/swept').write(name + '/rows', file)\n  if True"
    )
    with writing(opening, "") as process:
        cut_the_power(process)
    assert Place("s3://study/swept").names()
    scratch.sweep(stores=True)
    assert not Place("s3://study/swept").names()


@pytest.mark.parametrize("is_deaf", [False, True])
def test_a_server_that_stops_leaves_nothing_of_its_work(tmp_path, monkeypatch, is_deaf):
    (tmp_path / "job.py").write_text(
        "import pathlib, signal, sys\nfrom pingless.files import scratch\n"
        f"signal.signal(signal.SIGTERM, signal.{'SIG_IGN' if is_deaf else 'default_int_handler'})\n"
        "try:\n  with scratch.scratch_folder(pathlib.Path(sys.argv[1])) as folder:\n"
        "    (folder / 'rows').touch(); __import__('time').sleep(600)\n"
        "finally:\n  pathlib.Path(sys.argv[1], 'unwound').touch()"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(processes, "_GRACE_S", 0.1 if is_deaf else PATIENCE_S)
    (folder := tmp_path / "scratch").mkdir()

    async def stop_it():
        job = asyncio.create_task(processes.run_module(Database(""), "job", str(folder)))
        await asyncio.to_thread(eventually, lambda: list(folder.glob("*/rows")))
        job.cancel()
        await asyncio.wait([job])

    asyncio.run(stop_it())
    assert [path.name for path in folder.iterdir()] == ([] if is_deaf else ["unwound"])


def test_a_damaged_claim_removes_nothing_else(tmp_path):
    (tmp_path / "mine").mkdir()
    claim = Path(os.environ["XDG_STATE_HOME"], "pingless/scratch/pingless-scratch-0.claim")
    claim.parent.mkdir(parents=True, exist_ok=True)
    for said in (tmp_path / "mine", "/", "\0"):
        claim.write_text(str(said))
        scratch.sweep(stores=True)
    assert (tmp_path / "mine").exists()
    claim.unlink(missing_ok=True)


@pytest.mark.parametrize("is_unnamed", [True, False])
def test_a_file_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch, is_unnamed):
    if not is_unnamed:
        monkeypatch.setattr(atomic, "_unnamed_file", lambda _: None)
    target = tmp_path / "out"
    target.write_bytes(b"old")
    with pytest.raises(ZeroDivisionError), atomic.replacing(target) as file:
        file.write(bytes(1 // 0))
    assert target.read_bytes() == b"old"
    with atomic.replacing(target) as file:
        file.write(b"new")
    assert (target.read_bytes(), target.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (b"new", 0o600, [target])
