"""Moving a worker's results to other workers before its container is stopped."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import pickle
import signal
import sys
import time
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import Any

from distributed.core import Status

from .application import yarnctl
from .waiting import on_signal

# Holds the launcher's process id for as long as it has something to hand over.
_PID_FILE = ".dask-launcher"

# SIGTERM goes to every process and kills a nanny's worker at once, so the service's stop.script asks first.
STOP_SCRIPT = f"""\
{{ read -r pid <{_PID_FILE} && kill -USR2 "$pid"; }} 2>/dev/null || exit 0
while [ -e {_PID_FILE} ] && kill -0 "$pid" 2>/dev/null; do sleep 0.05; done
"""

# Together these fit in the workers' stop.grace. A task that takes longer starts again elsewhere.
_AWAIT_TASKS = 30
_AWAIT_RECIPIENT = 75
_POLL_EVERY = 0.5


@contextlib.asynccontextmanager
async def handing_over_at_stop(worker: Any, folder: str) -> AsyncIterator[None]:
    """Answer STOP_SCRIPT for a running worker or nanny."""
    asked = on_signal(signal.SIGUSR2)
    pid_file = Path(folder, _PID_FILE)

    async def answer() -> None:
        await asked.wait()
        try:
            await _Handover(worker).run()
        except Exception as error:  # whatever it is, the stop must go on
            _note(f"its results were not handed over, and will be computed again if they are needed: {error}")
        pid_file.unlink(missing_ok=True)

    pid_file.write_text(f"{os.getpid()}\n")
    answering = asyncio.ensure_future(answer())
    try:
        yield
    finally:
        answering.cancel()
        pid_file.unlink(missing_ok=True)


def _note(message: str) -> None:
    print(f"yarnctl: the Dask worker is leaving: {message}", file=sys.stderr, flush=True)


class _Handover:
    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self._address = worker.worker_address

    async def run(self) -> None:
        """Dask's own retirement loses what finishes meanwhile, so the worker first stops taking tasks."""
        await self._move_results(leave=False)
        deadline = time.monotonic() + _AWAIT_TASKS
        unfinished = await self._count_unfinished()
        while unfinished and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_EVERY)
            before = unfinished
            unfinished = await self._count_unfinished()
            if 0 < unfinished < before:  # YARN may not wait for the rest
                await self._move_results(leave=False)
        await self._move_results(leave=True)

    async def _count_unfinished(self) -> int:
        assigned = await self._worker.scheduler.processing(workers=[self._address])
        call = {"function": pickle.dumps(_count_started), "args": pickle.dumps([assigned[self._address]])}
        reply = await self._worker.rpc(self._address).run(**call)
        return int(reply["result"])

    async def _move_results(self, *, leave: bool) -> None:
        if await self._retire(leave):
            return
        if not await asyncio.to_thread(_start_recipient):
            raise RuntimeError("no other worker can take them")
        deadline = time.monotonic() + _AWAIT_RECIPIENT
        while not await self._retire(leave):
            if time.monotonic() > deadline:
                raise RuntimeError(f"no other worker could take them within {_AWAIT_RECIPIENT} s")
            await asyncio.sleep(2 * _POLL_EVERY)

    async def _retire(self, leave: bool) -> bool:
        return bool(
            await self._worker.scheduler.retire_workers(workers=[self._address], remove=leave, close_workers=leave)
        )


def _count_started(assigned: Iterable[Any], dask_worker: Any) -> int:
    """Count the tasks that have started here, of those that the scheduler still waits for. It runs in the worker."""
    tasks = dask_worker.state.tasks
    started = sum(key in tasks and tasks[key].state in ("executing", "long-running", "memory") for key in assigned)
    may_start_more = dask_worker.status != Status.closing_gracefully
    return int(started + may_start_more)


def _start_recipient() -> bool:
    """If YARN is taking this container, swap its successor, which would start only after it, for a new rank."""
    instances = json.loads(yarnctl("ps", "current", "--json"))
    (own,) = (i for i in instances if i["id"] == os.environ["YARNCTL_INSTANCE"])
    if "YARN gave notice" not in own["message"]:
        return False
    _note("it waits for another worker to take its results")
    same_rank = [i for i in instances if (i["service"], i["rank"]) == (own["service"], own["rank"])]
    for successor in same_rank:
        if successor is not own and "ended_at" not in successor:
            yarnctl("add", "current", own["service"])
            yarnctl("kill", "current", successor["id"])
    return True
