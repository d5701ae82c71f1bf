"""Adding to Dask's KilledWorker what the master knows of the worker's death."""

from __future__ import annotations

import asyncio
import contextlib

import distributed
from dask.utils import format_bytes

from .._application import Application
from .._errors import YarnctlError
from ._follow import await_end
from ._layout import WORKER
from ._threads import in_thread

# The scheduler sees a death first. The master hears of it from the worker's agent, or from YARN.
_AWAIT_CAUSE = 10


class KilledWorker(distributed.KilledWorker):  # type: ignore[misc]
    """Dask's exception, with the cause in its text."""

    explanation = ""

    def __str__(self) -> str:
        return f"the task {self.task!r} was on {self.allowed_failures + 1} workers as they died. {self.explanation}"


class Deaths:
    """Explains the deaths of an application's workers. One death may fail many futures, and is looked up once."""

    def __init__(self, app: Application) -> None:
        self._app = app
        self._explanations: dict[str, str] = {}

    async def explain(self, error: distributed.KilledWorker) -> distributed.KilledWorker:
        """Return an exception that gives the cause, or the same one if that is not known."""
        name = error.last_worker.name
        if name not in self._explanations:
            self._explanations[name] = ""
            with contextlib.suppress(YarnctlError, asyncio.TimeoutError):
                self._explanations[name] = await asyncio.wait_for(in_thread(self._look_up, name), _AWAIT_CAUSE)
        if not self._explanations[name]:
            return error
        explained = KilledWorker(*error.args)
        explained.explanation = self._explanations[name]
        return explained

    def _look_up(self, name: str) -> str:
        ended = await_end(self._app, name, _AWAIT_CAUSE)
        if ended is None:
            return ""
        instance, service = ended
        failure = instance.get("failure", {})
        lines = [f"The last was {name}: {failure.get('summary') or instance.get('exitMessage', 'it ended')}."]
        if failure.get("cause") == "memory":
            group = service["name"].removeprefix(WORKER + ".")
            setting = "worker_memory" if service["name"] == WORKER else f"the memory of the worker group {group!r}"
            size = format_bytes(int(service["memoryMb"]) << 20)
            lines.append(f"Raise {setting}, which is {size}, or use smaller partitions.")
        elif "hint" in failure:
            lines.append(failure["hint"])
        return "\n".join([*lines, f"Its log: yarnctl logs {self._app.id} {name}"])
