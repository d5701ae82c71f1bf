"""The cluster manager."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import os
import threading
from collections.abc import Generator, Iterable, Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

from distributed import Scheduler, Security
from distributed.core import Status, rpc
from distributed.deploy.cluster import Cluster
from distributed.utils import Log, Logs, format_dashboard_link

from .._application import Application, Forward
from .._arguments import SpecSource, as_list
from .._bridge import Call
from .._client import Client
from .._connection import Endpoint
from .._errors import InvalidError, UnreachableError, YarnctlError
from . import _layout, _local, _settings
from ._clients import clients_of, close_client, explain_killed_workers, hold_clients_for_verdict
from ._follow import follow, logger, wanted_workers
from ._groups import DefaultGroupAdaptive, WorkerGroup, await_workers, service_of
from ._layout import SCHEDULER, WORKER, setting
from ._node.application import ADDRESS_KEY, SETTINGS_KEY
from ._node.security import dashboard_secret, make_security
from ._threads import in_thread

# Closing must not hang on a scheduler that has gone silent.
_DISCONNECT_WITHIN = 5


def _dashboard_link(host: str, port: int, secret: str) -> str:
    """Put the secret before the page's name, in whatever form Dask's configuration gives the link."""
    link = str(format_dashboard_link(host, port))
    if link.endswith(str(port)) or not urlsplit(link).path:
        link += "/"
    root, _, page = link.rpartition("/")
    return f"{root}/{secret}/{page}"


class YarnCluster(Cluster):  # type: ignore[misc]
    """A Dask cluster on YARN. Arguments that are left out come from `yarn.*` in Dask's configuration.

    The scheduler and the workers get the Dask settings that this process has when it makes the cluster.

    Args:
        environment: An archive of a Python environment that has Dask, or venv://PATH, conda://PATH or
            python://PATH for one that every node has. By default, the one that this process runs in is sent.
        workdir: The project's folder, which workers start in a copy of and import from, or "none". By default it is
            the current folder, or "none" if there is an `environment`.
        n_workers: How many workers to start with. By default 1, or 0 if there is an `environment`.
        worker_vcores, scheduler_vcores: The cores of each; 1 by default. A worker has a thread for each.
        worker_memory, scheduler_memory: MiB, or text such as "4 GiB"; 2 GiB by default.
        worker_gpus, scheduler_gpus: The GPUs of each.
        worker_restarts: How many failed workers are replaced before the cluster fails, or -1 for no limit.
            By default, 10 in any 10 minutes. A crash of a worker's process counts, as does Dask's kill for memory.
        worker_env: Environment variables for the workers.
        worker_class: The full name of the class that runs a worker; "distributed.Nanny" by default.
        worker_options: More arguments for that class, of kinds that JSON can hold.
        deploy_mode: "remote" runs the scheduler in a container, and "local" in this process.
        name, queue, tags, user: As in a spec.
        host: The address of a local scheduler. By default, the one from which this machine reaches the cluster.
        port: The scheduler's port; any free one by default.
        dashboard_address: Where this machine serves the dashboard, such as ":8787". It is on loopback, unless a
            local scheduler is given a host here. Open it by `dashboard_link`, which holds its secret.
        security: False turns TLS off, which lets anyone who can reach the scheduler run code as you.
        detach: Keep the cluster running after `close` and after this process, until `shutdown`.
        yarn_client: The yarnctl.Client to use, as for a keytab.
        asynchronous, loop: As for any Dask cluster.
    """

    def __init__(
        self,
        environment: str | os.PathLike[str] | None = None,
        n_workers: int | None = None,
        worker_vcores: int | None = None,
        worker_memory: int | str | None = None,
        worker_restarts: int | None = None,
        worker_env: Mapping[str, str] | None = None,
        scheduler_vcores: int | None = None,
        scheduler_memory: int | str | None = None,
        deploy_mode: Literal["remote", "local"] | None = None,
        name: str | None = None,
        queue: str | None = None,
        tags: Iterable[str] | None = None,
        user: str | None = None,
        host: str | None = None,
        port: int | None = None,
        dashboard_address: str | None = None,
        *,
        workdir: str | os.PathLike[str] | None = None,
        worker_gpus: int | None = None,
        scheduler_gpus: int | None = None,
        worker_class: str | None = None,
        worker_options: Mapping[str, Any] | None = None,
        security: bool = True,
        detach: bool = False,
        yarn_client: Client | None = None,
        asynchronous: bool = False,
        loop: Any = None,
        _source: SpecSource | Application | None = None,
    ) -> None:
        given = dict(locals())
        if not isinstance(security, bool):
            raise TypeError("security must be True or False: the cluster uses its application's own key")
        self._yarn = yarn_client or Client()
        self._settings = "" if isinstance(_source, Application) else _settings.for_nodes()
        self._options = {
            "has_settings": bool(self._settings),
            "protocol": "tls" if security else "tcp",
            "port": setting(port, "port", 0),
            "worker_class": setting(worker_class, "worker.worker_class"),
            "worker_options": dict(setting(worker_options, "worker.worker_options", {})),
        }
        self._host = setting(host, "host")
        self._dashboard = urlsplit("//" + setting(dashboard_address, "dashboard-address", ":0"))
        self._app = _source if isinstance(_source, Application) else None
        self._detached = detach or self._app is not None
        self._spec: dict[str, Any] = {}
        if not isinstance(_source, Application):
            if _source is None and environment is None:
                _source = setting(None, "specification")
            self._spec = _layout.complete(_source or _layout.from_arguments(given), self._options)
            if detach and SCHEDULER not in self._spec["services"]:
                raise InvalidError(
                    'a cluster whose scheduler is in this process cannot detach; use deploy_mode="remote"'
                )

        self.workers: set[str] = set()
        self.worker_groups: dict[str, WorkerGroup] = {}
        self._default_group = WorkerGroup(self, WORKER)
        self._security: Security | None = None
        self._secret = ""
        self._submission: Call | None = None
        self._forward: Forward | None = None
        self._scheduler_forward: Forward | None = None
        self._local_scheduler: Scheduler | None = None
        self._failure: Exception | None = None
        self._starting: asyncio.Future[None] | None = None
        self._disconnecting: asyncio.Future[None] | None = None
        self._following: asyncio.Future[None] | None = None
        self._closed = threading.Event()
        self._pid = os.getpid()
        super().__init__(asynchronous=asynchronous, loop=loop, name=self._spec.get("name"))
        if not asynchronous:
            self._loop_runner.start()
            try:
                self.sync(self._started)
            except BaseException:
                self.sync(self._abandon)
                self._loop_runner.stop()
                raise

    @classmethod
    def from_specification(cls, spec: SpecSource, **options: Any) -> YarnCluster:
        """Start a cluster from a spec with the services dask.worker and, unless it is to be local, dask.scheduler.

        Their scripts enter an environment and run `dask-yarn services worker` or `dask-yarn services scheduler`.
        """
        return cls(_source=spec, **options)

    @classmethod
    def from_application_id(cls, app_id: str, **options: Any) -> YarnCluster:
        """Connect to a cluster that is running. `close` leaves it running, and `shutdown` ends it."""
        app = (options.get("yarn_client") or Client()).connect(app_id)
        app._refuse_if_ambiguous()  # Dask's own calls would change it unchecked
        return cls(_source=app, **options)

    @property
    def application(self) -> Application:
        """The YARN application that the cluster is."""
        if self._app is None:
            raise RuntimeError("the cluster has not started; await it first")
        return self._app

    @property
    def status(self) -> Status:
        # A failed cluster does not count as closing or closed, so that a new Client gets as far as the verdict.
        disconnecting = self._disconnecting is not None and not self._disconnecting.done()
        return Status.failed if disconnecting and self._failure is not None else self._status

    @status.setter
    def status(self, status: Status) -> None:
        self._status = status

    @property
    def app_id(self) -> str:
        return self.application.id

    @property
    def security(self) -> Security | None:
        """What a distributed.Client needs to connect. `Client(cluster)` takes it from here."""
        self._raise_failure()
        if self.status == Status.created:
            raise RuntimeError("the cluster has not started; await it first")
        return self._security

    @property
    def dashboard_link(self) -> str:
        if self._forward is not None:
            return _dashboard_link("127.0.0.1", self._forward.port, self._secret)
        if self._local_scheduler is not None:
            host = self._dashboard.hostname or "127.0.0.1"
            host = self._local_scheduler.ip if host == "0.0.0.0" else host
            return _dashboard_link(host, self._local_scheduler.http_server.port, self._secret)
        return ""

    def _raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure.with_traceback(None)

    def __await__(self) -> Generator[Any, None, YarnCluster]:
        return self._started().__await__()

    async def _started(self) -> YarnCluster:
        if self._starting is None:
            self._starting = asyncio.ensure_future(self._start())
        try:
            await self._starting
        except BaseException:
            await self._abandon()
            raise
        return self

    async def _start(self) -> None:
        if self._app is None:
            self._submission = self._yarn._start_submit(self._spec, leased=not self._detached)
            self._app = await in_thread(self._yarn._finish_submit, self._submission)
        app = self._app
        endpoint = await in_thread(self._await_master)
        if self._settings:
            await in_thread(app.kv.put, SETTINGS_KEY, self._settings)
        keys = make_security(endpoint.certificate, endpoint.private_key)
        self._secret = dashboard_secret(app.id, endpoint.private_key)
        services = (await in_thread(app.status)).services
        if WORKER not in services:
            raise InvalidError(f"{app.id} is not a Dask cluster: it has no service {WORKER}")
        for service in filter(_layout.is_worker_service, services.keys() - {WORKER}):
            self.worker_groups[service.removeprefix(WORKER + ".")] = WorkerGroup(self, service)
        if self._spec and SCHEDULER not in services:
            scheduler = await _local.start_scheduler(
                self._host, endpoint.address, self._options, keys, self._dashboard, self._secret
            )
            self._local_scheduler = scheduler
            await in_thread(app.kv.put, ADDRESS_KEY, scheduler.address)
        address = (await in_thread(app.kv.wait, ADDRESS_KEY)).decode()
        self._security = keys if address.startswith("tls://") else Security()
        if endpoint.socks and SCHEDULER in services:
            # Dask knows no proxies, so its connections go through the master.
            at = urlsplit(address)
            self._scheduler_forward = await in_thread(app.forward, SCHEDULER, at.port or 0)
            address = f"{at.scheme}://{self._scheduler_forward.address}"
        self.scheduler_comm = rpc(address, connection_args=self._security.get_connection_args("client"))
        self.workers = await in_thread(wanted_workers, app)
        self._scaling = asyncio.Lock()
        await super()._start()
        explain_killed_workers(self)
        if SCHEDULER in services:
            hold_clients_for_verdict(self)
            port = self.scheduler_info["services"]["dashboard"]
            try:
                self._forward = await in_thread(app.forward, SCHEDULER, port, local_port=self._dashboard.port or 0)
            except InvalidError as error:
                logger.warning("There is no dashboard: %s", error)
        if self._detached:
            await in_thread(app.detach)
        else:
            atexit.register(self._stop_at_exit)
        self._following = asyncio.ensure_future(self._follow())

    def _await_master(self) -> Endpoint:
        """Wait for as long as the application is queued. The client's `notify` says what for."""
        while True:
            try:
                return self.application._master.endpoint()
            except UnreachableError:
                if self._closed.is_set() or self.application.status().state == "RUNNING":
                    raise

    async def _follow(self) -> None:
        failure = await in_thread(follow, self.application, lambda names: setattr(self, "workers", names), self._closed)
        if failure is not None and not self._closed.is_set():
            self._failure = failure
            logger.error("The Dask cluster has ended: %s", failure)
            await self._disconnect_once()

    def scale(self, n: int) -> Any:
        """Set the number of workers, not counting added groups. Those that go hand their results over first."""
        return self._default_group.scale(n)

    def scale_down(self, workers: Iterable[str]) -> Any:
        """Retire workers by name. One whose results have nowhere to go is kept."""
        return self.sync(self._scale_down, set(as_list(workers)))

    async def _scale_down(self, names: set[str]) -> None:
        for service in sorted(filter(_layout.is_worker_service, set(map(service_of, names)))):
            await WorkerGroup(self, service)._scale_down(names)

    def adapt(self, Adaptive: type[Any] = DefaultGroupAdaptive, **options: Any) -> Any:
        """Scale with the load, between `minimum` and `maximum`. Added groups are left as they are."""
        return super().adapt(Adaptive, **options)

    @property
    def plan(self) -> set[str]:
        return self._default_group.workers

    requested = plan

    def add_worker_group(
        self,
        name: str,
        *,
        memory: int | str | None = None,
        vcores: int | None = None,
        gpus: int | None = None,
        node_label: str | None = None,
        resources: Mapping[str, float] | None = None,
        n_workers: int = 1,
        restarts: int | None = None,
        env: Mapping[str, str] | None = None,
        worker_class: str | None = None,
        worker_options: Mapping[str, Any] | None = None,
    ) -> Any:
        """Add another kind of worker, and return its WorkerGroup. What is left out is as for the cluster's own.

        Args:
            name: Its key in `worker_groups`. Its service is dask.worker.NAME.
            memory, vcores, gpus: The size of each worker.
            node_label: The label of the nodes to run on.
            resources: The Dask resources of each worker, which tasks ask for. By default, one NAME for each core.
            n_workers: How many to start with.
            restarts: As `worker_restarts`. A group's failures are counted apart from the others'.
            env, worker_options: Added to `worker_env` and the cluster's `worker_options`.
            worker_class: As for the cluster.
        """
        return self.sync(self._add_worker_group, name, dict(locals()))

    async def _add_worker_group(self, name: str, given: Mapping[str, Any]) -> WorkerGroup:
        group = WorkerGroup(self, _layout.group_service(name))
        app = self.application
        async with self._scaling:
            self._raise_failure()
            await in_thread(
                lambda: app.update(_layout.with_group(app.spec(), name, given), only=[group.service], settle=0)
            )
            self.worker_groups[name] = group
            self.workers = await in_thread(wanted_workers, app)
        return group

    async def _wait_for_workers(self, n_workers: int = 0, timeout: float | str | None = None) -> None:
        await await_workers(self, lambda: self.workers, n_workers, timeout)

    def logs(self, scheduler: bool = True, workers: bool = True) -> Any:
        """Return the output of each container by instance, also of those that have ended."""

        def read() -> Logs:
            lines: dict[str, list[str]] = {}
            for line in self.application.logs():
                role = WORKER if _layout.is_worker_service(line.service) else line.service
                if {SCHEDULER: scheduler, WORKER: workers}.get(role, True):
                    lines.setdefault(line.instance, []).append(line.text)
            return Logs({instance: Log("\n".join(texts)) for instance, texts in lines.items()})

        return in_thread(read) if self.asynchronous else read()

    def close(self, timeout: float | None = None) -> Any:
        """Close its clients and end the cluster. One that is detached keeps running."""
        done = super().close(timeout)
        if not self.asynchronous:
            self._loop_runner.stop()
        return done

    def shutdown(self, status: Literal["SUCCEEDED", "FAILED", "KILLED"] = "SUCCEEDED", diagnostics: str = "") -> Any:
        """End the cluster, even a detached one, with a final status and a message for YARN."""

        async def end() -> None:
            await self._disconnect_once()
            await in_thread(self.application.stop, status, diagnostics)
            await self._close()

        if self.asynchronous:
            return asyncio.ensure_future(end())
        if self.status == Status.closed:
            return self.application.stop(status, diagnostics)
        self.sync(end)
        return self.close()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None and issubclass(kind, KeyboardInterrupt) and self.status != Status.closed:
            self.sync(self._abandon)  # which does not wait for YARN
        self.close()

    async def _close(self) -> None:
        if self._following is None:
            await self._abandon()
        elif self.status != Status.closed:
            await self._disconnect_once()
            self.status = Status.closed
            if not self._detached:
                await in_thread(self.application.stop)

    async def _abandon(self) -> None:
        """Close at once. The submission's process stops the application, unless it has been released."""
        if self._starting is not None:
            self._starting.cancel()
        await self._disconnect_once()
        self.status = Status.closed
        if self._submission is not None:
            await in_thread(self._submission.close)

    async def _disconnect_once(self) -> None:
        """End all that this process runs for the cluster, once."""
        if self._disconnecting is None:
            self._closed.set()
            self._disconnecting = asyncio.ensure_future(self._disconnect())
        await asyncio.shield(self._disconnecting)

    async def _disconnect(self) -> None:
        atexit.unregister(self._stop_at_exit)
        clients = clients_of(self, self.scheduler_address)
        steps = [asyncio.gather(*(close_client(client, self._failure) for client in clients)), super()._close()]
        if self._local_scheduler is not None:
            steps.append(self._local_scheduler.close())
        for step in steps:
            with contextlib.suppress(Exception):  # Dask logs it, and the application must end all the same
                await asyncio.wait_for(step, _DISCONNECT_WITHIN)
        self.status = Status.closing if self._failure is None else Status.failed
        for forward in (self._forward, self._scheduler_forward):
            if forward is not None:
                await in_thread(forward.close)

    def _stop_at_exit(self) -> None:
        if self._pid == os.getpid():
            self._closed.set()
            with contextlib.suppress(YarnctlError):  # the submission's process will see to it
                self.application.stop(wait=False)
