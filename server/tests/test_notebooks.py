"""Runs every notebook, unchanged, on a simulation and its snapshot, and on studies that lack much or all."""

import ast
import re
import signal
from datetime import UTC, date, datetime
from pathlib import Path

import httpx
import nbformat
import pytest
from bench.server.plain_effects import Trait
from bench.server.plain_studies import plain_study
from bench.server.scratch_studies import imported
from commands import eventually, finish, start
from nbclient import NotebookClient
from studies import insert

from pingless import analysis
from pingless.simulation import Scenario, simulate
from pingless.storage.database import Database

NOTEBOOKS = sorted((Path(__file__).parents[2] / "analysis-notebooks").glob("*.ipynb"))
NO_DATA = "Too little data"


def code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]


@pytest.fixture(autouse=True)
def no_study_named(monkeypatch):
    for name in ("DATA", "DATABASE_URL", "SNAPSHOT"):
        monkeypatch.delenv(f"PINGLESS_{name}", raising=False)


def shown(notebooks=NOTEBOOKS):
    """What each cell shows, from this process. That spares the seconds that a kernel takes to start."""
    for path in notebooks:
        names = {}
        for cell in code_cells(path):
            statements = ast.parse(cell.source).body
            last = statements.pop() if isinstance(statements[-1], ast.Expr) else None
            exec(compile(ast.Module(statements, []), path.name, "exec"), names)
            if last:
                yield eval(compile(ast.Expression(last.value), path.name, "eval"), names)
        names["study"].close()


def words(result):
    if not hasattr(result, "savefig"):
        return repr(result)
    return " ".join(text.get_text() for text in [*result.texts, *result.axes[0].texts])


def test_the_notebooks_are_valid_short_and_hold_no_results():
    assert len(NOTEBOOKS) == 7
    for path in NOTEBOOKS:
        nbformat.validate(nbformat.read(path, as_version=4))
        for cell in code_cells(path):
            assert not cell.outputs
            assert len(cell.source.splitlines()) <= 8


def test_a_simulation_in_jupyter_and_its_snapshot(db, url, tmp_path, monkeypatch):
    simulate(Database(url), Scenario(rows=30_000, devices=400, days=14, start=date(2025, 3, 3)))
    # One kernel serves them all, and forgets its names after each.
    cells = [cell for path in NOTEBOOKS for cell in [*code_cells(path), nbformat.v4.new_code_cell("%reset -f")]]
    for number, cell in enumerate(cells):
        cell.id = str(number)
    with monkeypatch.context() as patch:
        patch.setenv("PINGLESS_DATABASE_URL", url)
        patch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
        NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=600, startup_timeout=300).execute()
    outputs = [output for cell in cells for output in cell.outputs]
    assert [output for output in outputs if output.output_type != "execute_result"] == []

    analysis.write_snapshot(analysis.Study.of(Database(url)), tmp_path / "snapshot")
    monkeypatch.setenv("PINGLESS_SNAPSHOT", str(tmp_path / "snapshot"))
    texts = []
    for output, result in zip(outputs, shown(), strict=True):
        texts.append(words(result))
        assert "Synthetic data" in texts[-1]
        assert NO_DATA not in texts[-1]
        if hasattr(result, "savefig"):
            assert len(output.data["image/png"]) > 10_000
            if "Attempts by network" in texts[-1]:
                bars = [each.get_text().removeprefix("Cellular, ") for each in result.axes[0].get_yticklabels()]
                assert bars == ["Wi-Fi", "2G", "3G", "4G", "5G"]
        else:
            assert rounded(output.data["text/plain"]) == pytest.approx(rounded(texts[-1]), abs=0.11)
    for expected in ("Farrowgate Hosting against", "Jorvani Mobile against", "answers the SYN there: Tessomar"):
        assert any(expected in text for text in texts)


def rounded(table):
    """Its words and numbers. A last digit may differ, where the engines round a half each their own way."""
    return [float(word) if re.fullmatch(r"-?\d+\.\d", word) else word for word in table.replace(",", "").split()]


def shown_of(opening, notebooks, monkeypatch):
    """All cells share one instant, and so read the study once."""
    with opening as study, study.instant(), monkeypatch.context() as patch:
        patch.setattr(analysis, "open_study", lambda: analysis.Study(study.engine))
        return list(shown(notebooks))


def test_a_wifi_study_fills_the_charts_of_isps(monkeypatch):
    rows = plain_study(1, (8, 8, 8), [Trait({}, {"wifi_share": 1.0})], days=5).assign(outcome="ok")
    # As in many homes, every look-up goes to the router.
    results = shown_of(imported(rows.replace({"resolver": {"isp": "local"}})), NOTEBOOKS[1:4], monkeypatch)
    lacking = [words(each).splitlines()[0] for each in results if NO_DATA in words(each)]
    assert lacking == ["Findings", "Its resolver, against other ISPs' own"]


def test_pings_fill_the_charts_and_what_they_lack_takes_one_line(monkeypatch):
    rows = plain_study(1, (8, 8, 8), days=5, columns=["time", "device", "kind", "hosting", "isp", "ip", "rtt_ms"])
    pings = rows[rows["kind"] == "tcp"].assign(kind="ping", outcome="ok", source="atlas")
    results = shown_of(imported(pings), [NOTEBOOKS[1], NOTEBOOKS[3]], monkeypatch)
    assert [words(each) for each in results if hasattr(each, "savefig") and NO_DATA in words(each)] == []
    *of_dns, ranking = (
        each for each in shown_of(imported(pings), [NOTEBOOKS[2]], monkeypatch) if hasattr(each, "savefig")
    )
    assert NO_DATA not in words(ranking)
    assert (of_dns[0]._repr_png_(), repr(of_dns[0])) == (None, "DNS queries: too little data.")


def test_a_sparse_study(db, url, monkeypatch):
    named = {"app": "curl", "domain": "a.example", "hosting": "Host", "isp": "Net", "country": "DE"}
    rows = [
        {},
        named | {"network": "cellular", "radio": "4g", "tls_version": "1.3", "tls_resumed": False, "rtt_ms": 0},
        named | {"device": "two", "outcome": "timeout", "rtt_ms": None, "country": "ZZ", "app": "微信"},
        {"kind": "dns", "network": "ethernet"},
    ]
    insert(db, rows, time=datetime(2025, 3, 3, tzinfo=UTC))
    texts = []
    for result in shown_of(analysis.open_study(url=url), NOTEBOOKS, monkeypatch):
        texts.append(words(result))
        if NO_DATA not in texts[-1]:
            assert result._repr_png_() if hasattr(result, "savefig") else result._repr_html_()
    assert 5 < sum(NO_DATA in text for text in texts) < len(texts) - 15
    assert not any("Synthetic" in text for text in texts)


def test_an_empty_study(db, url, monkeypatch):
    texts = [words(result) for result in shown_of(analysis.open_study(url=url), NOTEBOOKS, monkeypatch)]
    # Only the three charts of activity have rows, which are zero.
    assert sum(NO_DATA not in text for text in texts) == 3


def test_one_command_opens_them_and_keeps_the_researchers_changes(db, url, tmp_path):
    folder = tmp_path / "mine"
    folder.mkdir()
    (folder / NOTEBOOKS[0].name).write_text("changed")
    environment = {"JUPYTER_RUNTIME_DIR": str(tmp_path / "run"), "JUPYTER_CONFIG_DIR": str(tmp_path / "config")}
    # Only a kernel would use it. There is no Java here, so the command would fail if it did.
    environment |= {"PINGLESS_SPARK": "local", "JAVA_HOME": "/nowhere"}
    process = start("notebooks", folder, "--no-browser", "--port", "0", "--database-url", url, env=environment)
    try:
        address = next(
            found for line in process.stderr if (found := re.search(r"(http://127\S+)/lab(\?token=\w+)", line))
        )
        # Jupyter prints its address a moment before it listens.
        patient = httpx.HTTPTransport(retries=9)
        with httpx.Client(base_url=address[1], transport=patient, trust_env=False, timeout=120) as client:
            listing = client.get(f"/api/contents{address[2]}").json()["content"]
        assert sorted(entry["name"] for entry in listing) == [path.name for path in NOTEBOOKS]
        assert httpx.get(f"{address[1]}/api/contents", trust_env=False, timeout=120).status_code == 403
    finally:
        process.send_signal(signal.SIGINT)
        assert finish(process).returncode == 0
    eventually(lambda: not list((tmp_path / "run").glob("jpserver-*.json")))
    assert (folder / NOTEBOOKS[0].name).read_text() == "changed"
