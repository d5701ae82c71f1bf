import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psutil
import pytest

import yarnctl
from yarnctl import Resources, Service, Spec, kv
from yarnctl._connection import Connection, tls_context

SCRIPT = """
import yarnctl
me = yarnctl.current()
me.kv.put(f"up/{me.rank}", me.instance, owner=me.instance)
print("peers", [peer.rank for peer in me.peers(count=me.size)], flush=True)
me.kv.wait(f"leave/{me.rank}")
"""


def spec(script, **fields):
    return Spec("python-test", {"w": Service(script, Resources(256, 1), **fields)})


def test_scripts_coordinate(client):
    env = {"PYTHONPATH": os.environ["PYTHONPATH"], "SCRIPT": SCRIPT}
    with client.submit(spec(f'{sys.executable} -c "$SCRIPT"', instances=2, env=env)) as app:
        assert app.kv.wait("up/0", timeout=120) == b"w_0"
        assert next(app.logs("w_0", follow=True)).text == next(app.logs("w_1", follow=True)).text == "peers [0, 1]"
        (line,) = app.logs("w", rank=1, tail=1, since=3600, grep="^peers")
        assert str(line) == "[w_1] peers [0, 1]"
        assert [each.instance for each in app.logs("w_1", since=line.time)] == ["w_1"]
        assert list(app.logs("w_1", since=line.time + timedelta(milliseconds=1))) == list(app.logs(failed=True)) == []
        assert "launch_container.sh" in {each.file for each in app.logs("w_0", all_files=True)}
        assert client.connect("python-test").id == app.id
        assert app.id in [report.id for report in client.list(states=["running"])]
        assert "<td" in app._repr_html_()
        assert "w_1" in app.instances()._repr_html_()
        changes = app.kv.watch(prefix="up/")
        app.kv["leave/0"] = b""
        assert next(changes)[:2] == ("up/0", None)
        assert [i.id for i in app.scale("w", 0, remove="w_1")] == ["w_1"]
        with pytest.raises(yarnctl.NotFoundError):
            app.scale("x", 1)
    assert app.status().final_status == "SUCCEEDED"
    with pytest.raises(yarnctl.EndedError):
        app.kv["up/1"]


def test_store(client):
    with client.submit(spec("sleep 600")) as app:
        store = app.kv
        store.update({"a/1": b"1", "a/2": "é"}, b=b"")
        assert dict(store) == {"a/1": b"1", "a/2": "é".encode(), "b": b""}
        assert store.select(start="a/2", end="b") == {"a/2": "é".encode()}
        assert (store.swap("b", b"2"), store.setdefault("b", b"3"), store.pop("b"), store.get("b")) == (
            b"",
            b"2",
            b"2",
            None,
        )
        assert store.transaction([kv.value("a/1") < b"2", kv.owner("a/1") != "w_0"], [kv.delete("a/1")]).succeeded
        assert not store.transaction([kv.exists("a/1")], [kv.put("c", b"")]).succeeded
        assert list(store) == ["a/2"]
        with pytest.raises(KeyError):
            del store["c"]
        with pytest.raises(yarnctl.TimedOutError):
            store.wait("c", timeout=0.1)
        with pytest.raises(yarnctl.LimitError, match="16 MiB"):
            store["large"] = bytes((16 << 20) + 1)
        store["large"] = large = os.urandom(16 << 20)

        for process in psutil.process_iter(["cmdline", "cwd"]):
            if (process.info["cmdline"] or [])[1:] == ["master"] and app.id in (process.info["cwd"] or ""):
                process.kill()
        assert store["large"] == large
        assert app.status().attempt == 2


def test_threads_get_their_own_answers_of_any_size(local_client):
    values = {f"key/{size}": os.urandom(size) for size in [0, 1, *range(1400, 1600, 10), 12_000, 13_000, 3 << 20]}
    with local_client.submit(spec("sleep 600")) as app, ThreadPoolExecutor(16) as pool:
        list(pool.map(app.kv.put, values, values.values()))
        assert list(pool.map(app.kv.get, values)) == list(values.values())
        assert app.kv.transaction().revision == len(values)


def test_an_answer_that_is_late_is_given_up(local_client):
    with local_client.submit(spec("sleep 600")) as app:
        endpoint = app._master.endpoint()
        connection = Connection(endpoint, tls_context(endpoint))
        with pytest.raises(TimeoutError):
            connection.post("StoreService/GetChanges", b'{"waitMs": 10000}', within=0.1)
        connection.close()


def test_failure_carries_the_verdict(client):
    app = client.submit(spec("echo no luck; exit 3"))
    with pytest.raises(yarnctl.FailedError, match="no luck"):
        app.kv.wait("never")
    with pytest.raises(yarnctl.FailedError) as raised:
        app.wait()
    verdict = pickle.loads(pickle.dumps(raised.value)).verdict
    assert (verdict.cause, verdict.instance, verdict.exit_code) == ("exit", "w_0", 3)


def test_interrupt_returns_at_once_and_leaves_nothing(client, eventually):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    with client.submit(spec("echo ready; sleep 600")) as app:
        for block in (app.wait, lambda: list(app.logs(follow=True)), lambda: app.kv.wait("never")):
            threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
            start = time.monotonic()
            with pytest.raises(KeyboardInterrupt):
                block()
            assert time.monotonic() - start < 3
            eventually(lambda: not psutil.Process().children(), within=5)
        assert not app.status().ended


def test_a_watch_ends_with_the_application_and_later_errors_stand_alone(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with yarnctl.Client(local=True).submit(spec("sleep 600")) as app:
        changes = app.kv.watch()
    assert list(changes) == []
    with pytest.raises(yarnctl.EndedError) as raised:
        app.kv["key"]
    assert raised.value.__context__ is None
