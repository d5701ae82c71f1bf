"""What ends a worker or a scheduler, and what that costs. Functions that go to workers are local, to be sent whole."""

import os
import signal
import subprocess
import time
from concurrent.futures import CancelledError
from contextlib import contextmanager

import dask
import pytest
from distributed import Client, KilledWorker, get_worker, wait

import yarnctl
from yarnctl.dask import YarnCluster

WORKER = "dask.worker"


@pytest.fixture
def options(options, local_client):
    return {**options, "yarn_client": local_client, "n_workers": 1, "deploy_mode": "local", "host": "127.0.0.1"}


@pytest.fixture
def hoard():
    def hoard():
        held = []
        while len(held) < 60:
            held.append(b"x" * (10 << 20))
            time.sleep(0.02)
        time.sleep(60)

    return hoard


def worker_pid(client):
    client.wait_for_workers(1, timeout=120)
    (pid,) = client.run(os.getpid).values()
    return pid


def failures(cluster):
    return [(i.message, i.exit_code) for i in cluster.application.instances(WORKER) if i.charged]


@pytest.mark.parametrize("after", [0, 1], ids=["while it starts", "later"])
def test_crashes_spend_the_budget(options, after):
    def crash():
        time.sleep(after)
        signal.raise_signal(signal.SIGSEGV)

    with YarnCluster(**options, worker_restarts=1) as cluster, Client(cluster) as client:
        with pytest.raises(yarnctl.FailedError, match=r"(?s)used up its restarts.*killed by SIGSEGV.* in crash"):
            client.submit(crash).result(timeout=120)
        assert cluster.application.status().services[WORKER].failures == 2
        ends = [e for e in cluster.application.events().to_pylist() if e["event"] == "ended"]
        assert [(e["cause"], "SIGSEGV" in e["message"]) for e in ends] == [("exit", True)] * 2


def test_a_kill_for_memory_has_that_cause(options, hoard):
    options["worker_memory"] = 512
    with YarnCluster(**options, worker_restarts=0) as cluster, Client(cluster) as client:
        with pytest.raises(yarnctl.FailedError, match=r"killed by Dask for exceeding its memory \(used") as raised:
            client.submit(hoard).result(timeout=120)
        assert raised.value.verdict.cause == "memory"
        assert "memory" in [e["cause"] for e in cluster.application.events().to_pylist() if e["event"] == "ended"]


def test_a_task_that_is_given_up_says_what_killed_its_workers(options, hoard):
    options["worker_memory"] = 512
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}):
        cluster = YarnCluster(**options)
    with cluster, Client(cluster) as client:
        words = r"(?s)dask.worker_0: .*memory \(used .*, limit 384.00 MiB\).*Raise worker_memory, which is 512.00 MiB"
        with pytest.raises(KilledWorker, match=words):
            dask.delayed(len)(dask.delayed(hoard)()).compute()
        usage = [os.environ["YARNCTL_BINARY"], "--local", "usage", cluster.app_id]
        assert "raise worker_memory to" in subprocess.check_output(usage, text=True)
        with pytest.raises(KilledWorker, match=r"dask.worker_1: killed by SIGSEGV"):
            client.submit(signal.raise_signal, signal.SIGSEGV).result(timeout=120)


@pytest.mark.parametrize("worker_class", ["distributed.Nanny", "distributed.Worker"])
def test_a_worker_that_is_stopped_hands_its_results_over(options, eventually, tmp_path, worker_class):
    def once(name):
        (tmp_path / name).touch(exist_ok=False)
        while name == "running" and get_worker().status.name != "closing_gracefully":
            time.sleep(0.05)
        time.sleep(1 if name == "running" else 0)  # long enough for Dask's own retirement to miss it
        return name

    options.update(n_workers=2, worker_restarts=0, worker_class=worker_class)
    with YarnCluster(**options) as cluster, Client(cluster) as client:
        cluster.wait_for_workers(2, timeout=120)
        there = {"workers": [f"{WORKER}_0"], "allow_other_workers": True}
        finished = client.submit(once, "finished", **there)
        wait(finished, timeout=120)
        running = client.submit(once, "running", **there)
        eventually((tmp_path / "running").exists)
        cluster.application.kill(f"{WORKER}_0")
        eventually(lambda: cluster.application.instances(WORKER)[0].ended_at)
        assert cluster.observed == {f"{WORKER}_1"}
        assert client.gather([finished, running]) == ["finished", "running"]


def test_every_other_death_is_a_failure(options, eventually):
    def on_worker(action):
        def after_replying(dask_worker):
            dask_worker.loop.call_later(0.5, action, dask_worker)

        return lambda: client.run(after_replying)

    def miss_heartbeats():
        async def check(dask_scheduler):
            dask_scheduler.worker_ttl = 1
            for worker in dask_scheduler.workers.values():
                worker.last_seen = 0
            await dask_scheduler.check_worker_ttl()

        client.run_on_scheduler(check)

    def launcher_pid():
        (pid,) = client.run(os.getppid).values()
        return pid

    deaths = {
        "killed by SIGUSR1": lambda: os.kill(worker_pid(client), signal.SIGUSR1),
        "exited with code 0": on_worker(lambda _: os._exit(0)),
        "lost its connection to the scheduler": on_worker(lambda worker: worker.batched_stream.comm.abort()),
        "stopped answering the scheduler": miss_heartbeats,
        "killed by SIGTERM": lambda: os.kill(launcher_pid(), signal.SIGTERM),
    }
    with YarnCluster(**options) as cluster, Client(cluster) as client:
        for count, (words, cause) in enumerate(deaths.items()):
            eventually(lambda count=count: cluster.observed == {f"{WORKER}_{count}"})
            cause()
            eventually(lambda count=count: len(failures(cluster)) > count, within=60)
            assert words in failures(cluster)[count][0]


@pytest.mark.parametrize("worker_class", ["distributed.Nanny", "distributed.Worker"])
def test_restarts_and_retirements_are_free(options, eventually, worker_class):
    def renew(dask_worker):
        dask_worker.loop.add_callback(dask_worker.close_gracefully, restart=True, reason="worker-lifetime-reached")

    with YarnCluster(**options, worker_restarts=0, worker_class=worker_class) as cluster, Client(cluster) as client:
        client.wait_for_workers(1, timeout=120)
        client.restart(timeout=120)
        if worker_class == "distributed.Nanny":
            (before,) = client.run(renew)
            eventually(lambda: set(client.nthreads()) - {before})
        assert client.submit(abs, -1).result(timeout=120) == 1
        client.retire_workers(list(client.nthreads()))
        cluster.application.wait(timeout=120)
        assert [i.state for i in cluster.application.instances(WORKER)] == ["SUCCEEDED"]


def test_a_retired_worker_that_a_stop_overtakes_is_not_started_again(options, eventually):
    def terminate_before_the_nanny_is_told(dask_worker):
        dask_worker.rpc = lambda _: signal.raise_signal(signal.SIGTERM)

    with YarnCluster(**options, worker_restarts=0) as cluster, Client(cluster) as client:
        client.wait_for_workers(1, timeout=120)
        (retired,) = client.run(terminate_before_the_nanny_is_told)
        client.retire_workers([retired])
        eventually(lambda: cluster.application.instances(WORKER)[0].ended_at or client.nthreads(), within=60)
        assert [i.state for i in cluster.application.instances(WORKER)] == ["SUCCEEDED"]


def test_scaling_down_and_closing_are_free(options, eventually):
    options["n_workers"] = 2
    with YarnCluster(**options, worker_restarts=0) as cluster:
        cluster.wait_for_workers(2, timeout=120)
        cluster.scale(1)
        eventually(lambda: any(i.ended_at for i in cluster.application.instances(WORKER)))
    assert cluster.application.status().final_status == "SUCCEEDED"
    assert [i.state for i in cluster.application.instances(WORKER)] == ["KILLED"] * 2


def test_a_worker_without_a_nanny_that_loses_its_scheduler_is_replaced(options, eventually):
    with YarnCluster(**options, worker_class="distributed.Worker") as cluster, Client(cluster) as client:
        client.wait_for_workers(1, timeout=120)
        client.run_on_scheduler(lambda dask_scheduler: [c.comm.abort() for c in dask_scheduler.stream_comms.values()])
        eventually(lambda: cluster.observed == {f"{WORKER}_1"}, within=60)
        assert "lost its connection to the scheduler" in failures(cluster)[0][0]


@contextmanager
def client_of_a_doomed_scheduler(cluster):
    client = Client(cluster)
    try:
        yield client
    finally:
        try:
            client.close()
        except RuntimeError as error:
            # distributed's connection pool raises this if it is closed while a try to connect is being cancelled.
            if "Cannot change state of expiring Timeout" not in str(error):
                raise


@pytest.mark.parametrize("restarts", [1, 5], ids=["not replaced", "replaced"])
def test_the_death_of_the_scheduler_ends_the_application(options, local_client, restarts):
    run = f"exec {options['environment'].removeprefix('python://')} yarnctl_dask.py"
    common = {"resources": {"memory": 1024, "vcores": 1}, "max_restarts": 5, "restart": {"delay": "100ms"}}
    services = {
        # The first fails before anyone knows of it, which does no harm.
        "dask.scheduler": {
            **common,
            "max_restarts": restarts,
            "script": f"test $YARNCTL_RESTARTS = 0 && exit 1; {run} scheduler",
        },
        WORKER: {**common, "script": f"{run} worker"},
    }
    with YarnCluster.from_specification({"services": services}, yarn_client=local_client) as cluster:
        with client_of_a_doomed_scheduler(cluster) as client:
            client.wait_for_workers(1, timeout=120)
            future = client.submit(time.sleep, 600)
            os.kill(client.run_on_scheduler(os.getpid), signal.SIGKILL)
            for block in (lambda: future.result(timeout=60), lambda: client.submit(abs, -1).result(timeout=60)):
                with pytest.raises(yarnctl.FailedError, match=r"dask.scheduler_1.*SIGKILL"):
                    block()
        with pytest.raises(yarnctl.FailedError, match=r"dask.scheduler_1.*SIGKILL"):
            cluster.application.wait(timeout=120)


def test_a_scheduler_that_dies_in_mid_connect_is_explained_too(options, monkeypatch):
    async def fail(*_, **__):
        raise ValueError("IOStream is not idle; cannot convert to SSL")  # Tornado's, for a reset right after connecting

    options.update(deploy_mode="remote", n_workers=0)
    with YarnCluster(**options) as cluster, client_of_a_doomed_scheduler(cluster) as client:
        future = client.submit(abs, -1)
        scheduler = client.run_on_scheduler(os.getpid)
        monkeypatch.setattr("tornado.tcpclient.TCPClient.connect", fail)
        os.kill(scheduler, signal.SIGKILL)
        with pytest.raises(yarnctl.FailedError, match=r"dask.scheduler_0.*SIGKILL"):
            future.result(timeout=60)


def test_a_client_that_fails_in_closing_leaves_no_application(options, monkeypatch):
    close = Client._close

    async def close_badly(client):
        await close(client)
        raise RuntimeError("Cannot change state of expiring Timeout")

    with YarnCluster(**{**options, "n_workers": 0}) as cluster, Client(cluster), monkeypatch.context() as patch:
        patch.setattr(Client, "_close", close_badly)
        cluster.close()
        assert cluster.application.status().final_status == "SUCCEEDED"


def test_a_client_whose_connection_broke_reconnects(options):
    def cut(dask_scheduler):
        for stream in dask_scheduler.client_comms.values():
            stream.comm.abort()

    options.update(deploy_mode="remote", n_workers=0)
    with YarnCluster(**options) as cluster, Client(cluster) as client:
        future = client.submit(abs, -1)
        client.run_on_scheduler(cut)
        with pytest.raises(CancelledError, match="scheduler-connection-lost"):
            future.result(timeout=30)
        assert client.run_on_scheduler(lambda: 1) == 1


def test_workers_that_do_not_come_time_out(options):
    with YarnCluster(**{**options, "n_workers": 0}) as cluster, pytest.raises(TimeoutError, match="0/1 workers"):
        cluster.wait_for_workers(1, timeout=0.1)
