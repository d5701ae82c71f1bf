import sys

import pytest

import yarnctl

FIT = """
import pathlib, sys, yarnctl
me = yarnctl.current()
print(sys.argv[1:], me.task, me.params)
pathlib.Path("out").write_text(sys.argv[1])
sys.exit(me.task == 1 and not pathlib.Path(sys.argv[2]).exists())
"""


def test_a_sweep_its_table_and_a_rerun_of_what_failed(local_client, tmp_path, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    (project / "fit.py").write_text(FIT)
    (project / "rows.csv").write_text("Learning rate\n007\n$(id)\n")
    monkeypatch.chdir(project)
    mended = tmp_path / "mended"
    words = [sys.executable, "fit.py", "{Learning rate}", mended]
    spec = yarnctl.command(words, tasks=project / "rows.csv", retries=1, outputs="out", python="none")
    app = local_client.submit(spec)
    with pytest.raises(yarnctl.FailedError) as failure:
        app.wait()
    assert failure.value.verdict.task == 1
    assert app.status().services["main"].tasks == yarnctl.TaskCounts(2, 1, 1, 0, 0)
    assert [(t.index, t.params, t.tries) for t in app.tasks(failed=True)] == [(1, {"Learning rate": "$(id)"}, 2)]
    table = app.task_table().to_pydict()
    assert (table["state"], table["param_Learning rate"]) == (["SUCCEEDED", "FAILED"], ["007", "$(id)"])
    assert [line.text for line in app.logs(task=0)] == [f"['007', '{mended}'] 0 {{'learning_rate': '007'}}"]
    assert app.spec()["services"]["main"]["tasks"]["retries"] == 1
    assert [each.id for each in local_client.list(states="failed", since=3600)] == [app.id]
    assert local_client.list(states="succeeded") == []

    mended.touch()
    again = app.rerun(failed=True, fresh=True)
    again.wait()
    assert [(each.index, each.path) for each in again.get_outputs(tmp_path / "home")] == [(0, "out"), (1, "out")]
    assert (tmp_path / "home/main/1/out").read_text() == "$(id)"
    assert again.outputs("main")[0].size == 3


def test_a_run_id_submits_once(local_client):
    service = yarnctl.Service(script="true", resources=yarnctl.Resources(memory=128, vcores=1), tasks=2)
    spec = yarnctl.Spec(services={"w": service})
    first = local_client.submit(spec, run_id="tonight")
    assert local_client.submit(spec, run_id="tonight").id == first.id
    first.wait()
    assert local_client.submit(spec, run_id="tonight").id == first.id
    with pytest.raises(ValueError, match="detach=False"):
        local_client.submit(spec, run_id="tonight", detach=False)
