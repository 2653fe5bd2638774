"""The library's public names. A name that has been released may not go."""

import ast
import importlib
import inspect
import json
import re
from pathlib import Path

import pytest

from pingless import analysis, exchange, reports, simulation

ROOT = Path(__file__).parents[2]
PUBLIC = {
    "pingless.analysis": "Filter PinglessError PooledSourcesWarning Study activity census compare compare_isps "
    "compare_periods compare_protocols compare_versions diagnose distribution failure_rates goodput latency "
    "loaded_delay open_study per_device ranking syn_proxies time_spent trend write_snapshot",
    "pingless.analysis.charts": "bars cdf country_map hours intervals spread table timeline",
    "pingless.exchange": "Imported Layout export_file export_public import_file list_imports open_database undo_import",
    "pingless.reports": "Report app_report country_report isp_report read_settings write_report",
    "pingless.simulation": "FAULTS Fault Scenario TROUBLES generate open_database simulate",
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_module_has_exactly_these_names_and_explains_each_function(name):
    module = importlib.import_module(name)
    assert sorted(module.__all__) == PUBLIC[name].split()
    assert [each for each in module.__all__ if not inspect.getdoc(getattr(module, each))] == []


def examples():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        yield from re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    for notebook in ROOT.glob("analysis-notebooks/*.ipynb"):
        for cell in json.loads(notebook.read_text())["cells"]:
            if cell["cell_type"] == "code":
                yield re.sub(r"(?m)^%.*", "", "".join(cell["source"]))


def test_the_manual_and_the_notebooks_use_only_public_names():
    modules = {name.rpartition(".")[2]: name for name in PUBLIC}
    used = set()
    for node in (node for example in examples() for node in ast.walk(ast.parse(example))):
        match node:
            case ast.ImportFrom(module, names) if module.startswith("pingless"):
                used |= {f"{module}.{each.name}" for each in names}
            case ast.Attribute(ast.Name(module), name) if module in modules:
                used.add(f"{modules[module]}.{name}")
    assert len(used) > 20
    assert used <= {*PUBLIC, *(f"{module}.{name}" for module, names in PUBLIC.items() for name in names.split())}


def test_public_names_alone_simulate_a_study_and_write_its_report_and_export(new_study, tmp_path):
    fault = simulation.Fault("access", 60, isp="Avelorn Mobile")
    with simulation.open_database(url=new_study) as database:
        simulation.simulate(database, simulation.Scenario(rows=20_000, devices=300, faults=(fault,)))
    (tmp_path / "study.toml").write_text('name = "A study"\nconsent_text = "We time connections."\n')
    with analysis.open_study(url=new_study) as study:
        report = reports.isp_report(study, "Avelorn Mobile")
        assert exchange.export_file(study, tmp_path / "all.parquet") == 20_000
    reports.write_report(report, reports.read_settings(tmp_path / "study.toml"), tmp_path / "report.html")
    assert [finding.cause for finding in report.findings] == ["access"]
    assert "A study" in (tmp_path / "report.html").read_text()
