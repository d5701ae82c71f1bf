"""Learning of a cluster's workers and of its end the moment that the master does."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from .. import _errors
from .._application import Application
from .._records import Verdict
from ._layout import is_worker_service

logger = logging.getLogger("yarnctl.dask")

# How long the master holds a call open when nothing changes, and how much longer it may take to answer.
_HOLD = 5
_SLACK = 15
_RETRY_EVERY = 2
_ENDED = ("INSTANCE_STATE_SUCCEEDED", "INSTANCE_STATE_FAILED", "INSTANCE_STATE_KILLED")


def _is_wanted(instance: Mapping[str, Any]) -> bool:
    leaving = "stop" in instance or "successor" in instance
    return is_worker_service(instance["service"]) and instance["state"] not in _ENDED and not leaving


def wanted_workers(app: Application) -> set[str]:
    """Ask the master which workers are wanted, in every group, whether or not they have started."""
    state = app._master.call("MasterService/GetState", {}, repeatable=True)["state"]
    return {instance["id"] for instance in state.get("instances", ()) if _is_wanted(instance)}


def await_end(app: Application, instance_id: str, within: float) -> tuple[Any, Any] | None:
    """Return an instance that has ended, and its service, as the master has them. Return None if it does not end."""
    deadline = time.monotonic() + within
    revision = 0
    services: dict[str, Any] = {}
    while (left := deadline - time.monotonic()) > 0:
        request = {"afterRevision": revision, "waitMs": int(left * 1000)}
        reply = app._master.call("MasterService/GetState", request, repeatable=True, within=left + 1, deadline=deadline)
        services.update({service["name"]: service for service in reply["state"].get("services", ())})
        for instance in reply["state"].get("instances", ()):
            if instance["id"] == instance_id and instance["state"] in _ENDED:
                return instance, services[instance["service"]]
        revision = reply["revision"]
    return None


def follow(app: Application, show: Callable[[set[str]], object], stop: threading.Event) -> Exception | None:
    """Pass the wanted workers to `show` as they change. Return why the application has ended, or None if stopped."""
    revision = 0
    wanted = set[str]()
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
            if _is_wanted(instance):
                wanted.add(instance["id"])
            else:
                wanted.discard(instance["id"])
        revision = reply["revision"]
        show(set(wanted))
    return None
