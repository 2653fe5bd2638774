"""A pytest plugin that fits the relay's suite, lab/tests/relay, to another platform."""

import importlib
from pathlib import Path

import pytest

DALVIKVM = Path(__file__).parent / "art/dalvikvm.sh"

# A case is left out if its name, or one of its parameters, is listed for the platform. The way `direct` uses no relay.
# The way `run` uses the Linux agent, which is not in the APK.
LEFT_OUT_ON_ART = {"direct", "run"}
# User-Mode Linux is too slow for the millions of system calls of this case.
LEFT_OUT_ON_OLD_KERNELS = {"direct", "test_nothing_is_left_after_100000_connections"}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--on", choices=["art", "old-kernel"], required=True, help="the platform under the relay")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    if config.getoption("on") == "art":
        importlib.import_module("relay_host").JAVA[:] = [DALVIKVM]
        labels = LEFT_OUT_ON_ART
    else:
        labels = LEFT_OUT_ON_OLD_KERNELS
    left_out = [case for case in items if _labels(case) & labels]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [case for case in items if case not in left_out]


def _labels(case: pytest.Function) -> set[str]:
    parameters = case.callspec.params.values() if hasattr(case, "callspec") else []
    return {case.originalname, *map(str, parameters)}
