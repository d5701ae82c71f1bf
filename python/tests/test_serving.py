import multiprocessing
import pickle
import urllib.request
from pathlib import Path

import pytest

import yarnctl

EXAMPLE = Path(__file__).parents[2] / "examples/serve/spec.yaml"


def ask(forward):
    with urllib.request.urlopen(f"http://{forward.address}/") as response:
        return response.read().decode().split()[0]


@pytest.fixture
def app(client):
    with client.submit(EXAMPLE) as submitted:
        submitted.wait(120, until="running")
        yield submitted


def test_update_rollback_and_restart(app):
    spec = app.spec()
    with app.forward("api", "http") as forward:
        assert ask(forward) == "v1"
        spec["services"]["api"]["env"]["MODEL"] = "v2"
        assert app.update(spec, settle=0, parallel=3) == [yarnctl.SpecChange("api", "env.MODEL", "changed")]
        assert ask(forward) == "v2"
        spec["services"]["api"]["env"]["MODEL"] = "broken"
        with pytest.raises(yarnctl.RolledBackError, match="there is no model broken") as failure:
            app.update(spec, settle=0.5)
        assert pickle.loads(pickle.dumps(failure.value)).verdict.exit_code == 1
        assert (app.status().version, app.status().update.phase) == (2, "ROLLED_BACK")
        app.restart("api", settle=0, parallel=3)
        assert ask(forward) == "v2"
        assert [each.version for each in app.instances() if each.state == "RUNNING"] == [2, 2, 2]


def use(client, app, store, forward):
    store["by"] = store["by"] + b" and a copy"
    assert client.connect(app.id).status().state == app.status().state == "RUNNING"
    assert ask(forward) == "v1"
    forward.close()
    app.detach()


def test_used_handles_survive_pickling_and_forking(app):
    client = yarnctl.Client(notify=lambda _: None)
    app.kv["by"] = b"me"
    with app.forward("api", "http") as forward:
        handles = (client, app, app.kv, forward)
        pickled = pickle.dumps(handles)
        assert b"PRIVATE KEY" not in pickled
        use(*pickle.loads(pickled))
        child = multiprocessing.get_context("fork").Process(target=use, args=handles)
        child.start()
        child.join(120)
        assert child.exitcode == 0
        assert app.kv["by"] == b"me and a copy and a copy"
        assert ask(forward) == "v1"
    assert pickle.loads(pickle.dumps(app.status())).services["api"].running == 3
