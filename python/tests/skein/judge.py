"""A pytest plugin for the outside suites: it leaves out what excluded.txt names, and lets nothing else be skipped."""

import gc
from pathlib import Path

import pytest


def _names(pattern, test):
    return test.startswith(pattern[:-1]) if pattern.endswith("*") else test == pattern


def pytest_collection_modifyitems(config, items):
    lines = Path(__file__).with_name("excluded.txt").read_text().splitlines()
    patterns = [line for line in lines if line and not line.startswith("#")]
    excluded = [item for item in items if any(_names(pattern, item.nodeid) for pattern in patterns)]
    items[:] = [item for item in items if item not in excluded]
    config.hook.pytest_deselected(items=excluded)


@pytest.fixture(autouse=True)
def _collect_between_tests():
    """dask-yarn deadlocks if an old cluster is collected while a new one starts: both take one lock of Dask's."""
    gc.disable()
    yield
    gc.collect()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"skipped, yet not in excluded.txt: {report.longrepr}"
