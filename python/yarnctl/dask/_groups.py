"""Scaling, for each kind of worker by itself."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from dask.utils import parse_timedelta
from distributed import Adaptive, exceptions

from .._errors import EndedError
from ._follow import logger, wanted_workers
from ._threads import in_thread

if TYPE_CHECKING:
    from ._cluster import YarnCluster

_POLL_EVERY = 0.1


def service_of(worker: str) -> str:
    """A worker has the name of its instance."""
    return str(worker).rpartition("_")[0]


class WorkerGroup:
    """Workers of one kind, from `YarnCluster.add_worker_group`. `service` is their name in `yarnctl ps` and `logs`."""

    def __init__(self, cluster: YarnCluster, service: str) -> None:
        self._cluster = cluster
        self.service = service

    @property
    def workers(self) -> set[str]:
        """The names of the workers that are wanted, whether or not they have started."""
        return self._own(self._cluster.workers)

    @property
    def observed(self) -> set[str]:
        """The names of those that the scheduler has."""
        return self._own(self._cluster.observed)

    def scale(self, n: int) -> Any:
        """Set the number of workers. Those that go hand their results to the others first, of any group."""
        if self._cluster.asynchronous:
            return asyncio.ensure_future(self._scale(n))
        return self._cluster.sync(self._scale, n)

    def wait_for_workers(self, n_workers: int, timeout: float | str | None = None) -> Any:
        """Wait until the scheduler has that many of them."""
        return self._cluster.sync(await_workers, self._cluster, lambda: self.workers, n_workers, timeout)

    def __repr__(self) -> str:
        return f"<WorkerGroup {self.service}, {len(self.observed)} of {len(self.workers)} workers>"

    def _own(self, names: Iterable[str]) -> set[str]:
        return {name for name in names if service_of(name) == self.service}

    async def _wanted(self) -> set[str]:
        self._cluster._raise_failure()
        return self._own(await in_thread(wanted_workers, self._cluster.application))

    async def _scale(self, n: int) -> None:
        async with self._cluster._scaling:
            wanted = await self._wanted()
            surplus = max(len(wanted) - n, 0) if n >= 0 else 0
            to_remove = sorted(wanted - self.observed)[:surplus]
            if len(to_remove) < surplus:
                idlest_first = await self._cluster.scheduler_comm.workers_to_close(target=0, attribute="name")
                to_remove += [name for name in idlest_first if name in wanted and name not in to_remove]
                del to_remove[surplus:]
            if kept := await self._retire(to_remove):
                logger.warning("The results on %s have nowhere to go, and will be computed again", sorted(kept))
            await self._resize(n, to_remove)

    async def _scale_down(self, names: set[str]) -> None:
        async with self._cluster._scaling:
            self._cluster._raise_failure()
            names = self._own(names)
            gone = names - await self._retire(names)
            wanted = await self._wanted()
            if gone & wanted:
                await self._resize(len(wanted - gone), gone & wanted)

    async def _retire(self, names: Iterable[str]) -> set[str]:
        """Retire workers, and return those that could not be."""
        if not (names := set(names)):
            return names
        scheduler = self._cluster.scheduler_comm
        await scheduler.retire_workers(names=list(names), remove=True, close_workers=True)
        left = (await scheduler.identity(n_workers=-1))["workers"]
        return names & {worker["name"] for worker in left.values()}

    async def _resize(self, n: int, to_remove: Iterable[str]) -> None:
        app = self._cluster.application
        # A worker that has retired is a finished rank, which an ordinary scale would count.
        request = {"service": self.service, "count": n, "victims": list(to_remove), "live": True}
        await in_thread(app._master.call, "MasterService/Scale", request, repeatable=True)
        self._cluster.workers = await in_thread(wanted_workers, app)


async def await_workers(
    cluster: YarnCluster, wanted: Callable[[], set[str]], count: int, timeout: float | str | None
) -> None:
    deadline = None if timeout is None else time.monotonic() + parse_timedelta(timeout)
    while True:
        cluster._raise_failure()
        if cluster._closed.is_set():
            raise EndedError("the cluster has been closed")
        if (arrived := len(cluster.observed & wanted())) >= count:
            return
        if deadline is not None and time.monotonic() > deadline:
            raise _too_few_workers(arrived, count, timeout)
        await asyncio.sleep(_POLL_EVERY)


def _too_few_workers(arrived: int, wanted: int, timeout: float | str | None) -> Exception:
    """Return Dask's own kind of TimeoutError, which its older releases lack."""
    kind: type[Exception] | None = getattr(exceptions, "WorkerStartTimeoutError", None)
    if kind is None:
        return TimeoutError(f"Only {arrived}/{wanted} workers arrived after {timeout}")
    return kind(arrived, wanted, timeout)


class DefaultGroupAdaptive(Adaptive):  # type: ignore[misc]
    """Scales the cluster's own workers. The scheduler's advice counts those of the added groups too."""

    @property
    def observed(self) -> set[str]:
        return set(self.cluster._default_group.observed)

    async def target(self) -> int:
        advised = int(await super().target())
        everyone = self.cluster.observed
        if everyone == self.observed:
            return advised
        if advised >= len(everyone):
            return len(self.observed) + advised - len(everyone)
        return len(self.observed - set(await self.scheduler.workers_to_close(attribute="name")))

    async def workers_to_close(self, target: int) -> list[str]:
        if self.cluster.observed == self.observed:
            return list(await super().workers_to_close(target))
        own = self.observed
        idlest_first = [name for name in await super().workers_to_close(0) if name in own]
        return idlest_first[: max(len(own) - target, 0)]
