"""A spec that runs one command, as `yarnctl run -- COMMAND` does."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence

from ._arguments import as_list
from ._bridge import Bridge
from ._spec import Resources, Service, Spec, Tasks


def command(
    words: Sequence[str | os.PathLike[str]],
    *,
    instances: int | None = None,
    memory: int | str = "2 GiB",
    vcores: int = 1,
    gpus: int = 0,
    max_restarts: int = 0,
    env: Mapping[str, str] | None = None,
    queue: str = "default",
    name: str | None = None,
    workdir: str | os.PathLike[str] = ".",
    python: str | os.PathLike[str] = "auto",
    tasks: int | str | os.PathLike[str] | None = None,
    retries: int = 0,
    outputs: Iterable[str] = (),
    secrets: Iterable[str] = (),
) -> Spec:
    """Return a spec whose one service, `main`, runs a command in a copy of the project. Each word arrives as it is.

    With `tasks`, a number or a file, it runs once for each, and {task} and {COLUMN} stand for that task's values.
    """
    if isinstance(words, (str, bytes)) or not words:
        raise ValueError('give the command as a list of words, such as ["python", "train.py"]')
    # A script loses the carriage returns at its lines' ends, so they are spelt out.
    quoted = shlex.join(os.fspath(word) for word in words).replace("\r", r"'$'\r''")
    service = Service(
        script=f"exec -- {quoted}",
        resources=Resources(memory=memory, vcores=vcores, gpus=gpus),
        instances=instances,
        max_restarts=max_restarts,
        env=dict(env or {}),
        outputs=as_list(outputs) or None,
        secrets=as_list(secrets) or None,
    )
    if tasks is not None:
        if isinstance(tasks, (str, os.PathLike)):
            service.tasks = Tasks(from_=os.fspath(tasks), retries=retries)
        else:
            service.tasks = Tasks(count=tasks, retries=retries)
        service.script = Bridge({}, None).call("task_script", path=service.tasks.from_, words=list(words))
    elif retries:
        raise ValueError("retries is for tasks; without those, use max_restarts")
    elif instances is None:
        service.instances = 1
    return Spec(
        name=name or os.path.basename(os.getcwd()),
        queue=queue,
        workdir=os.fspath(workdir),
        python=os.fspath(python),
        services={"main": service},
    )
