"""TestPythonPackage, in internal/e2e, runs these tests, with a cluster's variables and YARNCTL_BINARY."""

import time

import pytest

import yarnctl


@pytest.fixture
def client():
    return yarnctl.Client()


@pytest.fixture
def eventually():
    def wait(condition, within=120):
        deadline = time.monotonic() + within
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.1)

    return wait
