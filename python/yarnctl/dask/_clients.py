"""Telling Dask's clients why their cluster has ended, or a task's worker has."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import time
import weakref
from typing import Any, NoReturn

from distributed import Client, KilledWorker
from distributed.core import clean_exception

from ._killed import Deaths

# How long a client whose scheduler has gone waits for the verdict. That may take a container for a new scheduler.
_AWAIT_VERDICT = 60
_ASK_WITHIN = 1
_POLL_EVERY = 0.1

_clusters: weakref.WeakSet[Any] = weakref.WeakSet()
_deaths: weakref.WeakKeyDictionary[Any, Deaths] = weakref.WeakKeyDictionary()


def clients_of(cluster: Any, address: str) -> list[Client]:
    return [
        client
        for client in list(Client._instances)
        if client.status != "closed"
        and (client.cluster is cluster or getattr(client.scheduler, "address", 0) == address)
    ]


def hold_clients_for_verdict(cluster: Any) -> None:
    """Keep the cluster's clients from cancelling their futures, with no cause, the moment that its scheduler dies."""
    _delay_reconnecting()
    _clusters.add(cluster)


@functools.cache
def _delay_reconnecting() -> None:
    """Dask tells a cluster nothing of its clients, so there is no other hook. Those of other clusters pass through."""
    reconnect = Client._reconnect

    async def reconnect_unless_ended(client: Any) -> None:
        if any(client in clients_of(cluster, cluster.scheduler_address) for cluster in list(_clusters)):
            await _await_verdict(client)
            if client.status != "connecting":
                return
        await reconnect(client)

    Client._reconnect = reconnect_unless_ended


async def _await_verdict(client: Any) -> None:
    """Wait until the cluster has closed the client, unless the scheduler answers and so only a connection broke."""
    deadline = time.monotonic() + _AWAIT_VERDICT
    while client.status == "connecting" and time.monotonic() < deadline:
        # Dask's errors for a scheduler that dies in mid-connect are of many kinds, ValueError among them.
        with contextlib.suppress(Exception):
            await asyncio.wait_for(client.scheduler.identity(), _ASK_WITHIN)
            return
        await asyncio.sleep(_POLL_EVERY)


def explain_killed_workers(cluster: Any) -> None:
    """Have the clients that are made from now on say why a task's workers died."""
    _intercept_errors()
    _deaths[cluster] = Deaths(cluster.application)


@functools.cache
def _intercept_errors() -> None:
    """A client awaits its handler before it reads on, so the future cannot change meanwhile."""
    handle = Client._handle_task_erred

    async def handle_explained(client: Any, deaths: Deaths, key: Any, error: KilledWorker, traceback: Any) -> None:
        handle(client, key, await deaths.explain(error), traceback)

    def handle_or_explain(client: Any, key: Any = None, exception: Any = None, traceback: Any = None) -> Any:
        if key in client.futures:
            _, exception, traceback = clean_exception(exception, traceback)
        if type(exception) is KilledWorker:
            for cluster, deaths in list(_deaths.items()):
                if client in clients_of(cluster, cluster.scheduler_address):
                    return handle_explained(client, deaths, key, exception, traceback)
        return handle(client, key, exception, traceback)

    Client._handle_task_erred = handle_or_explain


async def close_client(client: Any, error: Exception | None) -> None:
    """Close a client. Whoever waits on it, or uses it later, gets the error, for which Dask has no public way."""

    def refuse(_: object) -> NoReturn:
        assert error is not None
        raise error.with_traceback(None)

    send = client._send_to_scheduler

    def refuse_work(message: dict[str, Any]) -> None:
        """Closing sends messages of its own, and would cancel the work that came meanwhile."""
        if message["op"] == "update-graph":
            refuse(message)
        send(message)

    def fail_futures() -> None:
        for state in list(client.futures.values()):
            state.set_error(error, None)
        client.futures.clear()  # or closing would cancel them, and hide the error

    async def on_its_loop() -> None:
        if error is None:
            await client._close()
            return
        client._send_to_scheduler = refuse_work
        fail_futures()
        try:
            await client._close()
        finally:
            client._send_to_scheduler = refuse
            fail_futures()

    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(on_its_loop(), client.loop.asyncio_loop))
