"""Runs the scheduler."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
import time
from typing import Any

from distributed import Scheduler, Security

from .application import ADDRESS_KEY, yarnctl
from .waiting import AWAIT_RELEASE, TERMINATED, first, on_signal

# Holds the instance of the first scheduler that served. Unlike the address, it outlasts that instance.
_SERVED_KEY = "dask.served-by"
# A stopped scheduler stays this long for its clients, so that they get the verdict and not a lost connection.
_LINGER = 3


def _end_if_replacement() -> None:
    """A second scheduler would know nothing of the first's clients and tasks, which would wait for it for ever."""
    if os.environ["YARNCTL_RESTARTS"] == "0":
        return
    if not json.loads(yarnctl("kv", "ls", "current", _SERVED_KEY, "--json")):
        return  # no one has heard of the earlier ones
    earlier = yarnctl("kv", "get", "current", _SERVED_KEY)
    ends = {instance["id"]: instance["message"] for instance in json.loads(yarnctl("ps", "current", "--json"))}
    message = (
        f"the Dask scheduler {earlier} has ended ({ends.get(earlier) or 'no reason is known'}), "
        "and all tasks and results are lost with it. Start a new cluster.\n"
        f"Its log: yarnctl logs {os.environ['YARNCTL_APP_ID']} {earlier}"
    )
    yarnctl("stop", "current", "--status", "failed", "--message", message)
    time.sleep(AWAIT_RELEASE)
    sys.exit(message)


async def run_scheduler(options: dict[str, Any], keys: Security) -> int:
    _end_if_replacement()
    async with Scheduler(
        host=os.environ["YARNCTL_ADDRESS"],
        port=options["port"],
        protocol=options["protocol"],
        security=keys if options["protocol"] == "tls" else None,
        dashboard=True,
        dashboard_address="127.0.0.1:0",  # it is plain HTTP, so it is reached through the master
    ) as scheduler:
        yarnctl("kv", "put", "current", _SERVED_KEY, os.environ["YARNCTL_INSTANCE"])
        yarnctl("kv", "put", "current", ADDRESS_KEY, scheduler.address, "--own")
        terminated = on_signal(signal.SIGTERM)
        await first(scheduler.finished(), terminated.wait())
        deadline = time.monotonic() + _LINGER
        while scheduler.client_comms and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
    return TERMINATED if terminated.is_set() else 0
