import os

import pytest
from distributed import Client, get_worker, wait

import yarnctl
from yarnctl.dask import YarnCluster


def test_a_group_has_its_own_size_scale_and_budget(options, eventually):
    def where(_=None):
        return get_worker().name, os.environ["YARNCTL_MEMORY_MB"], os.environ.get("KIND")

    with YarnCluster(**options, n_workers=1, worker_restarts=0) as cluster, Client(cluster) as client:
        before = client.submit(where)
        wait(before, timeout=120)
        for name, arguments, words in (
            ("a/b", {}, "cannot name a worker group"),
            ("big", {"resources": {"big": "1"}}, "must be a number"),
            ("big", {"memory": "much"}, "memory"),
        ):
            with pytest.raises(yarnctl.InvalidError, match=words):
                cluster.add_worker_group(name, **arguments)
        big = cluster.add_worker_group("big", memory=1536, restarts=1, env={"KIND": "large"})
        with pytest.raises(yarnctl.InvalidError, match="has a group 'big' already"):
            cluster.add_worker_group("big")
        tasks = client.map(where, range(8), resources={"big": 1})
        wait(tasks, timeout=120)
        assert set(client.gather(tasks)) == {("dask.worker.big_0", "1536", "large")}
        assert before.result() == ("dask.worker_0", "1024", None)
        assert cluster.observed == {"dask.worker_0", "dask.worker.big_0"}

        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        eventually(lambda: cluster.workers == {"dask.worker.big_0"})
        cluster._adaptive.stop()
        assert before.result() == ("dask.worker_0", "1024", None)

        # The cluster's own budget is 0, so this would end it.
        client.run(lambda dask_worker: dask_worker.loop.call_later(0.1, os._exit, 1) and None)
        eventually(lambda: big.observed == {"dask.worker.big_1"})
        services = cluster.application.status().services
        assert (services[big.service].failures, services["dask.worker"].failures) == (1, 0)

        with YarnCluster.from_application_id(cluster.app_id) as again:
            again.worker_groups["big"].scale(0)
        eventually(lambda: not cluster.workers)
