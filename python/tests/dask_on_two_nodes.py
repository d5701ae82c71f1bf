"""TestDaskOnTwoNodes, in internal/testing/e2e, runs these on a cluster of their own, with two nodes of 8 GiB."""

import os
import subprocess
import time
from pathlib import Path

import dask
import pytest
from distributed import Client, KilledWorker, wait

from yarnctl.dask import YarnCluster

WORKER = "dask.worker"


@pytest.fixture
def decommission():
    def exclude(host, within):
        Path(os.environ["TEST_EXCLUDE_FILE"]).write_text(host + "\n")
        command = f'source "$TEST_CLUSTER/env-admin" && yarn rmadmin -refreshNodes -g {within} -server'
        subprocess.run(["bash", "-c", command], check=True)

    return exclude


def survives_a_decommission(cluster, decommission, within, eventually, folder):
    """Take a node from under a computation, in which each task that runs to its end leaves a line."""
    tally, go = folder / "tally", folder / "go"
    tally.touch()

    def square(n):
        time.sleep(0 if go.exists() else 0.2)
        with tally.open("a") as lines:
            lines.write(f"{n} {os.environ['YARNCTL_INSTANCE']}\n")
        return n * n

    def finished():
        return [line.split() for line in tally.read_text().splitlines()]

    def instance(name):
        return next(i for i in cluster.application.instances() if i.id == name)

    with Client(cluster) as client:
        cluster.wait_for_workers(len(cluster.workers), timeout=120)
        schedulers = {i.host for i in cluster.application.instances("dask.scheduler")}
        leaving = next(i for i in cluster.application.instances(WORKER) if i.host not in schedulers)
        scattered = client.scatter("cannot be computed again", workers=[leaving.id])
        squares = client.map(square, range(1000))
        eventually(lambda: [name for _, name in finished()].count(leaving.id) >= 5)
        try:
            decommission(leaving.host, within)
            eventually(lambda: instance(leaving.id).ended_at)
            assert len(finished()) < 1000
            go.touch()
            wait(squares, timeout=120)
        finally:
            decommission("", within)
        assert client.gather(squares) == [n * n for n in range(1000)]
        assert sorted(int(n) for n, _ in finished()) == list(range(1000))
        assert scattered.result() == "cannot be computed again"
        assert "YARN gave notice" in instance(leaving.id).message
        assert cluster.application.status().services[WORKER].failures == 0


def test_results_go_to_the_worker_on_the_other_node(options, decommission, eventually, tmp_path):
    # One fits on a node. So its successor finds no room, and it is stopped only because the notice is short.
    options["worker_memory"] = "5 GiB"
    with YarnCluster(**options, n_workers=2) as cluster:
        survives_a_decommission(cluster, decommission, 120, eventually, tmp_path)


def test_the_only_worker_waits_for_a_new_one(options, decommission, eventually, tmp_path):
    with YarnCluster(**options, n_workers=1, deploy_mode="local") as cluster:
        survives_a_decommission(cluster, decommission, 600, eventually, tmp_path)
        assert len(cluster.workers) == 1
    assert cluster.application.status().final_status == "SUCCEEDED"


def test_a_kill_by_yarn_is_in_the_exception(options):
    def hoard():
        held = b"x" * (1200 << 20)
        time.sleep(60)
        return len(held)

    settings = {"distributed.scheduler.allowed-failures": 0, "distributed.worker.memory.terminate": False}
    with dask.config.set(settings):
        cluster = YarnCluster(**options, n_workers=1)
    words = r"(?s)by YARN.*limit 1 GB.*Raise worker_memory, which is 1.00 GiB"
    with cluster, Client(cluster) as client, pytest.raises(KilledWorker, match=words):
        client.submit(hoard).result(timeout=120)
