"""What a cluster takes from the process that makes it: the environment, the project and Dask's settings."""

import importlib
import os
import sys
from datetime import timedelta

import dask
import pytest
from distributed import Client

import yarnctl
from yarnctl.dask import YarnCluster, _project, _settings

SECRET = "hunter2-hunter2"


def test_no_arguments_bring_the_project_and_the_settings(local_client, tmp_path, monkeypatch):
    scripts = tmp_path / "project" / "scripts"
    scripts.mkdir(parents=True)
    (scripts / "own_module.py").write_text("import sys\ndef where(): return __file__, sys.prefix\n")
    monkeypatch.chdir(scripts.parent)
    monkeypatch.syspath_prepend(scripts)
    # As in a notebook, whose kernel is not in the environment that its server was started from.
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "another"))
    settings = {
        "distributed.worker.memory.spill": 0.5,
        "distributed.scheduler.allowed-failures": 7,
        "distributed.comm.offload": "1MiB",  # which Dask reads as it is imported
        "distributed.nanny.environ.TOKEN": SECRET,
        "array.chunk-size": "1MiB",
    }

    def on_worker(dask_worker):
        from distributed.comm.utils import OFFLOAD_THRESHOLD

        spill = dask_worker.memory_manager.memory_spill_fraction
        return spill, OFFLOAD_THRESHOLD, os.environ["TOKEN"], dask.config.get("array.chunk-size")

    with dask.config.set(settings):
        cluster = YarnCluster(yarn_client=local_client, worker_env={"DASK_ARRAY__CHUNK_SIZE": "2MiB"})
    with cluster, Client(cluster) as client:
        file, prefix = client.submit(importlib.import_module("own_module").where).result(timeout=120)
        assert file.endswith("/workdir/scripts/own_module.py")
        assert prefix == sys.prefix
        assert list(client.run(on_worker).values()) == [(0.5, 1 << 20, SECRET, "2MiB")]
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.allowed_failures) == 7
        shown = str(cluster._spec) + "".join(cluster.logs().values())
        assert SECRET not in shown
        assert cluster.application.kv["dask.settings"].decode() not in shown


def test_an_environment_in_the_configuration_wins(local_client):
    configured = {"yarn.environment": "python:///no/python"}
    with dask.config.set(configured), pytest.raises(yarnctl.FailedError, match="/no/python"):
        YarnCluster(yarn_client=local_client)


def test_a_home_is_not_sent_unless_it_has_rules(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert _project.current_workdir() == "none"
    assert "workers cannot import from it" in caplog.text
    (tmp_path / ".yarnctlignore").touch()
    assert _project.current_workdir() == "."


def test_only_changed_settings_that_suit_a_node_are_passed_on(monkeypatch, caplog):
    monkeypatch.setattr(dask.config, "config", dask.config.merge(*dask.config.defaults))
    assert _settings.for_nodes() == ""
    settings = {
        "scheduler": "threads",
        "temporary_directory": "/only/here",
        "coiled.token": SECRET,
        "distributed.comm.tls.client.key": SECRET,
        "distributed.dashboard.link": "/proxy/{port}",
        "distributed.logging": {"version": 1, "handlers": {"file": {"filename": "/only/here"}}},
        "mine.connection": {"pool": ValueError(SECRET)},
        "logging": {"distributed.worker": "debug"},
        "distributed.scheduler.worker-ttl": timedelta(minutes=10),
        "distributed.worker.memory.pause": False,
    }
    dask.config.set(settings, config=dask.config.config)
    assert dask.config.deserialize(_settings.for_nodes()) == {
        "logging": {"distributed.worker": "debug"},
        "distributed": {"scheduler": {"worker-ttl": "600.0s"}, "worker": {"memory": {"pause": False}}},
    }
    assert "mine.connection.pool is not passed on" in caplog.text
    assert SECRET not in caplog.text

    dask.config.config["table"] = "x" * 100_000
    with pytest.raises(yarnctl.LimitError, match="because of 'table'"):
        _settings.for_nodes()
