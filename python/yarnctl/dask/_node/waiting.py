"""Waiting for an end."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Awaitable
from typing import Any

# A process that was told to end has not finished its work.
TERMINATED = 128 + signal.SIGTERM
# A process whose work is over stays this long for the master to stop it. If a retired worker left first, scaling down
# would take another.
AWAIT_RELEASE = 10


def on_signal(number: int) -> asyncio.Event:
    received = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(number, received.set)
    return received


async def first(*waits: Awaitable[Any], within: float | None = None) -> None:
    tasks = [asyncio.ensure_future(wait) for wait in waits]
    await asyncio.wait(tasks, timeout=within, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
