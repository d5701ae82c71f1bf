"""Learning of a cluster's workers and of its end the moment that the master does, and telling Dask's clients."""

from __future__ import annotations

import asyncio
import concurrent.futures
import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar

from distributed import Client

from .. import _errors
from .._application import Application
from .._records import Verdict
from ._layout import WORKER

logger = logging.getLogger("yarnctl.dask")

_T = TypeVar("_T")

_HOLD = 5
_SLACK = 15
_RETRY_EVERY = 2
_ENDED = ("INSTANCE_STATE_SUCCEEDED", "INSTANCE_STATE_FAILED", "INSTANCE_STATE_KILLED")


def in_thread(function: Callable[..., _T], *arguments: Any, **keywords: Any) -> asyncio.Future[_T]:
    """Like asyncio.to_thread, whose threads would keep the interpreter from exiting."""
    future: concurrent.futures.Future[_T] = concurrent.futures.Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments, **keywords))
        except BaseException as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)


def _is_wanted(instance: Mapping[str, Any]) -> bool:
    leaving = "stop" in instance or "succeededBy" in instance
    return instance["service"] == WORKER and instance["state"] not in _ENDED and not leaving


def wanted_workers(app: Application) -> set[str]:
    """Ask the master which workers hold a place, whether or not they have started."""
    state = app._master.call("MasterService/GetState", {}, repeatable=True)["state"]
    return {instance["id"] for instance in state.get("instances", ()) if _is_wanted(instance)}


def follow(app: Application, show: Callable[[set[str]], object], stop: threading.Event) -> Exception | None:
    """Pass the wanted workers to `show` as they change. Return why the application has ended, or None if stopped."""
    revision, wanted = 0, set[str]()
    while not stop.is_set():
        request = {"afterRevision": revision, "waitMs": _HOLD * 1000}
        try:
            reply = app._master.call("MasterService/GetState", request, repeatable=True, within=_HOLD + _SLACK)
        except (_errors.EndedError, _errors.NotFoundError) as error:
            return error
        except _errors.YarnctlError as error:
            logger.warning("Cannot reach %s, and will keep trying: %s", app.id, error)
            stop.wait(_RETRY_EVERY)
            continue
        state = reply["state"]
        if outcome := state["application"].get("outcome"):
            verdict = outcome.get("verdict")
            verdict = verdict and Verdict._from_json({**verdict, "exit_code": verdict.get("exitCode")})
            return _errors.ended(outcome.get("diagnostics", f"{app.id} has ended"), verdict)
        for instance in state.get("instances", ()):
            if instance["id"] in wanted and "failure" in instance:
                logger.warning("%s failed: %s", instance["id"], instance["failure"].get("summary", ""))
            (wanted.add if _is_wanted(instance) else wanted.discard)(instance["id"])
        revision = reply["revision"]
        show(set(wanted))
    return None


def clients_of(cluster: Any, address: str) -> list[Client]:
    return [
        client
        for client in list(Client._instances)
        if client.status != "closed"
        and (client.cluster is cluster or getattr(client.scheduler, "address", 0) == address)
    ]


async def dismiss(client: Any, error: Exception | None) -> None:
    """Close a client. Whoever waits on it, or uses it later, gets the error, for which Dask has no public way."""

    def refuse(_: object) -> NoReturn:
        assert error is not None
        raise error.with_traceback(None)

    def fail_futures() -> None:
        for state in list(client.futures.values()):
            state.set_error(error, None)
        client.futures.clear()  # or closing would cancel them, and hide the error

    async def on_its_loop() -> None:
        if error is None:
            await client._close()
            return
        fail_futures()
        await client._close()
        client._send_to_scheduler = refuse
        fail_futures()

    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(on_its_loop(), client.loop.asyncio_loop))
