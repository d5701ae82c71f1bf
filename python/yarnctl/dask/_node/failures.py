"""Telling a worker's failure from an end that was asked for."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from dask.utils import format_bytes
from distributed import Worker
from distributed.core import Status

from .waiting import AWAIT_RELEASE

# Names the file in which a worker says why it closed.
REASON_VARIABLE = "YARNCTL_DASK_CLOSE_REASON"
# Reasons for a worker to close: ours for any retirement, and Dask's when the scheduler has removed it otherwise.
_RETIRED = "retired"
REMOVED = "scheduler-remove-worker"
# A signal to the whole container reaches all of its processes within this time.
_SIGNAL_SPREAD = 1


class Failure(NamedTuple):
    """An end of the worker that nobody asked for. The master takes the summary from the log, and knows its words."""

    summary: str
    exit_code: int = 1
    # How many seconds to wait for SIGTERM, which would show that the end was asked for after all.
    doubt: float = 0


def record_close_reasons() -> None:
    """Have a worker leave word of why it closes. Its process exits with 0 for good reasons and bad alike."""
    close = Worker.close

    async def close_with_record(worker: Worker, *arguments: Any, **options: Any) -> Any:
        if worker.status not in (Status.closing, Status.closed, Status.failed):
            reason = _RETIRED if worker.status == Status.closing_gracefully else options.get("reason", "worker-close")
            with contextlib.suppress(OSError):  # its end then counts as a failure
                Path(os.environ[REASON_VARIABLE]).write_text(reason)
        return await close(worker, *arguments, **options)

    Worker.close = close_with_record


def take_close_reason() -> str:
    """Return why the worker closed, or nothing if it died without closing."""
    path = Path(os.environ[REASON_VARIABLE])
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""
    finally:
        path.unlink(missing_ok=True)


def classify_end(close_reason: str, code: int) -> Failure | None:
    """Classify a worker's end by why it closed and by its process's exit code, which is negative for a signal."""
    if close_reason.endswith("connection-broken"):
        return Failure("it lost its connection to the scheduler")
    if close_reason in ("worker-heartbeat-missing", REMOVED):  # a heartbeat can overtake the news of a retirement
        return Failure("the scheduler dropped it", doubt=AWAIT_RELEASE)
    if close_reason.endswith(("fail-hard", "heartbeat-error")):
        return Failure(f"Dask closed it after an error ({close_reason})")
    if close_reason == _RETIRED or (close_reason and code == 0):
        return None
    if code >= 0:
        return Failure(f"its process exited with code {code}", code or 1)
    name = {each.value: each.name for each in signal.Signals}.get(-code, f"signal {-code}")
    doubt = _SIGNAL_SPREAD if -code == signal.SIGTERM else 0
    return Failure(f"killed by {name} (exit code {128 - code})", 128 - code, doubt)


def without_restarts(nanny_class: Any, fail: Callable[[Failure], None]) -> Any:
    """Return a nanny that reports a death of its worker. Dask's own would restart it for ever, unseen by the master."""

    class ReportingNanny(nanny_class):  # type: ignore[misc]
        _kill_reason = ""
        _killed_at_size = 0

        def log_event(self, topic: Any, msg: Any) -> None:
            if topic == "worker-restart-memory":
                self._killed_at_size = msg["rss"]
            super().log_event(topic, msg)

        async def kill(self, *arguments: Any, **options: Any) -> None:
            if self.is_alive():
                self._kill_reason = options.get("reason") or "nanny-kill"
            await super().kill(*arguments, **options)

        async def close(self, *arguments: Any, **options: Any) -> Any:
            if self.status == Status.running and options.get("reason", "").startswith("nanny-instantiate"):
                fail(Failure("its process could not be started again"))
            return await super().close(*arguments, **options)

        async def _on_worker_exit(self, code: int) -> None:
            killed_by_nanny = bool(self._kill_reason)
            if failure := self._classify_exit(code):
                fail(failure)
                return
            # A stop has overtaken a retired worker. A new one would take tasks, and lose them to that stop.
            if code == -signal.SIGTERM and self.status == Status.running and not killed_by_nanny:
                self.close_gracefully()
            await super()._on_worker_exit(code)

        def _classify_exit(self, code: int) -> Failure | None:
            close_reason = take_close_reason()
            kill_reason, self._kill_reason = self._kill_reason, ""
            if self._killed_at_size:
                used, limit = format_bytes(self._killed_at_size), format_bytes(self.memory_manager.memory_limit)
                return Failure(f"killed by Dask for exceeding its memory (used {used}, limit {limit})")
            if kill_reason.startswith("check-worker-ttl"):
                return Failure("it stopped answering the scheduler")
            raised_at_start = self.status in (Status.init, Status.starting) and code in (0, -signal.SIGTERM)
            return None if kill_reason or raised_at_start else classify_end(close_reason, code)

    return ReportingNanny
