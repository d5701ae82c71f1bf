import sys

import pytest

import yarnctl
from yarnctl import Resources, Service, Spec


def test_tables_and_links(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with yarnctl.Client(local=True).submit(Spec("history", {"w": Service("sleep 600", Resources(256, 1))})) as app:
        assert any(change.instance.state == "RUNNING" for change in app.transitions())
        app.set_link("Board", "http://127.0.0.1:1/")
        app.remove_link("Board")
        with pytest.raises(yarnctl.NotFoundError):
            app.remove_link("Board")
    assert app.events()["event"].to_pylist()[-3:] == ["started", "ended", "finished"]
    assert set(app.usage()["asked_memory_bytes"].to_pylist()) == {256 << 20}

    monkeypatch.setitem(sys.modules, "pyarrow.ipc", None)
    with pytest.raises(ImportError, match=r"\[arrow\]"):
        app.usage()
