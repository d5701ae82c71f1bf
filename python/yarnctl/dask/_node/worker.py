"""Runs a worker."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
from typing import Any

from distributed import Nanny, Security
from distributed.core import Status
from distributed.utils import import_term

from .application import ADDRESS_KEY, yarnctl
from .failures import (
    REASON_VARIABLE,
    REMOVED,
    Failure,
    classify_end,
    record_close_reasons,
    take_close_reason,
    without_restarts,
)
from .handover import handing_over_at_stop
from .waiting import AWAIT_RELEASE, TERMINATED, first, on_signal

_AWAIT_SCHEDULER = 60
# What the agent and the nanny take from the container, in MiB. The advice of `yarnctl usage` counts on this.
_OVERHEAD = 128


def _worker_settings(options: dict[str, Any], keys: Security, protocol: str) -> dict[str, Any]:
    memory = int(os.environ["YARNCTL_MEMORY_MB"])
    settings = {
        "name": os.environ["YARNCTL_INSTANCE"],
        "nthreads": int(os.environ["YARNCTL_VCORES"]),
        "memory_limit": (memory - min(_OVERHEAD, memory // 4)) << 20,
        "local_directory": os.getcwd(),
        "death_timeout": _AWAIT_SCHEDULER,
        "protocol": protocol,
        "security": keys if protocol == "tls" else None,
        "dashboard_address": "127.0.0.1:0",
        **options["worker_options"],
    }
    if "interface" not in settings:
        settings.setdefault("host", os.environ["YARNCTL_ADDRESS"])
    return settings


async def run_worker(options: dict[str, Any], keys: Security) -> int:
    address = yarnctl("kv", "get", "current", ADDRESS_KEY, "--wait")
    settings = _worker_settings(options, keys, address.partition("://")[0])
    folder = os.getcwd()
    os.environ[REASON_VARIABLE] = os.path.join(folder, ".dask-close-reason")
    os.environ.setdefault("PYTHONFAULTHANDLER", "1")  # so that a crash of a nanny's worker says where
    record_close_reasons()
    failures: list[Failure] = []
    failed = asyncio.Event()

    def fail(failure: Failure) -> None:
        failures.append(failure)
        failed.set()

    worker_class = import_term(options["worker_class"]) if options["worker_class"] else Nanny
    has_nanny = isinstance(worker_class, type) and issubclass(worker_class, Nanny)
    if has_nanny:
        worker_class = without_restarts(worker_class, fail)
    try:
        async with worker_class(address, **settings) as worker:
            terminated = on_signal(signal.SIGTERM)
            async with handing_over_at_stop(worker, folder):
                await first(worker.finished(), failed.wait(), terminated.wait())
            if worker.status == Status.failed:
                fail(Failure("Dask gave it up"))
    except Exception:
        if not failures:
            raise
        return _report(failures[0])  # it died while it was starting, and Dask's error does not say of what

    if not has_nanny and not terminated.is_set():
        close_reason = take_close_reason()
        if close_reason == REMOVED:  # which is how Client.restart asks a worker with no nanny to come back
            os.chdir(folder)
            os.execv(sys.executable, [sys.executable, *sys.argv])
        if close_reason and (failure := classify_end(close_reason, 0)):
            fail(failure)
    await first(terminated.wait(), within=failures[0].doubt if failures else AWAIT_RELEASE)
    if terminated.is_set():
        return TERMINATED
    return _report(failures[0]) if failures else 0


def _report(failure: Failure) -> int:
    print(f"yarnctl: the Dask worker has failed: {failure.summary}", file=sys.stderr, flush=True)
    return failure.exit_code
