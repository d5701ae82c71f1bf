"""The handle on a submitted application."""

from __future__ import annotations

import base64
import contextlib
import functools
import html
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ._arguments import SpecSource, Time, as_list, as_nanoseconds, as_time, spec_arguments
from ._bridge import Bridge, Call
from ._errors import EndedError, FailedError, InvalidError, YarnctlError
from ._master import MasterLink
from ._records import Instance, Listing, LogLine, Output, SpecChange, Status, Task, Transition
from .kv import Store

if TYPE_CHECKING:
    import pyarrow

_A = TypeVar("_A", bound="Application")

# The submissions whose applications end with this process, by id. They last even if their handles are dropped.
open_submissions: dict[str, Call] = {}

# A notebook that shows an object must not hang on a cluster that is down.
_SHOW_WITHIN = 5


def _locate(bridge: Bridge, app_id: str, timeout: float | None) -> Any:
    return bridge.call("endpoint", app=app_id, timeout=timeout)


class Application:
    """An application on the cluster, from `Client.submit` or `Client.connect`. Threads may share it.

    As a context manager, it stops the application at the end of the block.
    """

    def __init__(self, bridge: Bridge, app_id: str, ambiguity: str = "") -> None:
        self._bridge = bridge
        self._ambiguity = ambiguity
        self._master = MasterLink(functools.partial(_locate, bridge, app_id))
        self.id = app_id
        self.kv = Store(app_id, self._master, ambiguity)

    def _call(self, op: str, **arguments: object) -> Any:
        return self._bridge.call(op, app=self.id, **arguments)

    def _change(self, op: str, **arguments: object) -> Any:
        self._refuse_if_ambiguous()
        return self._call(op, **arguments)

    def _refuse_if_ambiguous(self) -> None:
        if self._ambiguity:
            raise InvalidError(self._ambiguity)

    def status(self) -> Status:
        """Return its state, its services, and why it is waiting or why it failed."""
        return Status._from_json(self._call("status"))

    def instances(self, service: str | None = None) -> list[Instance]:
        """List its instances, or those of one service, ended ones included."""
        return Listing(Instance._from_json(i) for i in self._call("instances") if service in (None, i["service"]))

    def wait(self, timeout: float | None = None, *, until: Literal["end", "running"] = "end") -> Status:
        """Wait for its end, or until it runs. Raises FailedError, with the verdict, if it does not succeed.

        With `until="running"`, it raises EndedError if it was stopped instead.
        TimedOutError and Ctrl-C leave it running.
        """
        if until not in ("end", "running"):
            raise ValueError(f'until must be "end" or "running", not {until!r}')
        return Status._from_json(self._call("wait", timeout=timeout, forRunning=until == "running"))

    def logs(
        self,
        target: str = "",
        *,
        rank: int | None = None,
        task: int | None = None,
        failed: bool = False,
        master: bool = False,
        all_files: bool = False,
        follow: bool = False,
        tail: int | None = None,
        since: Time | None = None,
        grep: str = "",
    ) -> Iterator[LogLine]:
        """Yield the lines that its scripts wrote, in the order of time, or the master's own.

        `target` is a service or an instance. `rank` and `failed` narrow the instances, and `all_files` adds their
        containers' other files. `task` picks the tries of one task instead.
        With `follow`, carry on until the application or that instance has ended.
        `tail` counts the last lines of each log, `since` is a time or an age in seconds, and `grep` is a regular
        expression in RE2's syntax.
        """
        options = {
            "target": target,
            "rank": rank,
            "task": task,
            "failed": failed,
            "master": master,
            "allFiles": all_files,
            "follow": follow,
            "tail": tail,
            "since": as_time(since),
            "grep": grep,
        }
        return (LogLine._from_json(line) for line in self._bridge.stream("logs", app=self.id, logs=options))

    def transitions(self) -> Iterator[Transition]:
        """Yield each instance as it is now, and again whenever it changes state, until the application ends."""
        return (Transition._from_json(each) for each in self._bridge.stream("transitions", app=self.id))

    def events(self) -> pyarrow.Table:
        """Return when each instance was requested, granted, localized, started and ended, where, and why."""
        return self._table("events")

    def usage(self) -> pyarrow.Table:
        """Return samples of each instance's memory and CPU."""
        return self._table("usage")

    def tasks(self, service: str = "", *, failed: bool = False) -> list[Task]:
        """List its tasks, or those that have failed for good."""
        return Listing(Task._from_json(t) for t in self._call("tasks", tasks={"service": service, "failed": failed}))

    def task_table(self, service: str = "", *, failed: bool = False) -> pyarrow.Table:
        """Return `tasks()` as a table, with a column param_NAME for each parameter."""
        return self._table("task_table", tasks={"service": service, "failed": failed})

    def _table(self, name: str, **arguments: object) -> pyarrow.Table:
        try:
            import pyarrow.ipc
        except ImportError as error:
            raise ImportError(f"{name}() needs pyarrow: install it, or yarnctl with its extra [arrow]") from error
        return pyarrow.ipc.open_file(base64.b64decode(self._call(name, **arguments))).read_all()

    def outputs(self, service: str = "", *, failed: bool = False) -> list[Output]:
        """List the files that it keeps. `failed` adds what tasks left in a last try that did not succeed."""
        listed = self._call("outputs", outputs={"service": service, "failed": failed})
        return Listing(Output._from_json(each) for each in listed)

    def get_outputs(
        self, folder: str | os.PathLike[str], service: str = "", *, failed: bool = False, overwrite: bool = False
    ) -> list[Output]:
        """Copy `outputs()` to FOLDER/SERVICE/INDEX/PATH. A file there that differs stays, and raises InvalidError."""
        options = {"service": service, "failed": failed, "overwrite": overwrite}
        copied = self._call("get_outputs", folder=os.path.abspath(folder), outputs=options)
        return Listing(Output._from_json(each) for each in copied)

    def spec(self) -> dict[str, Any]:
        """Return the spec that it runs or ran, with its defaults filled in. It can be submitted."""
        resolved: dict[str, Any] = self._call("submitted")["spec"]
        return resolved

    def rerun(self, *, failed: bool = False, fresh: bool = False, set: Iterable[str] = ()) -> Application:
        """Submit it again, with the very same code and environment unless `fresh`.

        `failed` runs only what did not succeed, and the stages after it. `set` changes the spec, as "path=value".
        """
        options = {"failed": failed, "fresh": fresh, "set": as_list(set)}
        return Application(self._bridge, self._call("rerun", rerun=options))

    def update(
        self,
        spec: SpecSource,
        *,
        parallel: int = 1,
        settle: timedelta | float = 10,
        only: Iterable[str] = (),
        dry_run: bool = False,
    ) -> list[SpecChange]:
        """Change it to a spec, `parallel` instances at a time, and return what differed once that has ended.

        Each new instance must be ready for `settle` seconds, or all is put back and this raises RolledBackError.
        `only` names the services to add, change or remove.
        """
        options = {"parallel": parallel, "settle": as_nanoseconds(settle), "only": as_list(only), "dryRun": dry_run}
        changes = self._change("update", update=options, **spec_arguments(spec))
        return Listing(SpecChange._from_json(each) for each in changes)

    def restart(self, service: str, *, parallel: int = 1, settle: timedelta | float = 10) -> None:
        """Replace a service's instances as `update` does, with the same version."""
        self._change("restart", target=service, update={"parallel": parallel, "settle": as_nanoseconds(settle)})

    def set_link(self, name: str, url: str) -> None:
        """Put a link on its web page, in place of any of that name. The master passes requests on to the URL."""
        self._change("set_link", name=name, url=url)

    def remove_link(self, name: str) -> None:
        """Take a link off its web page."""
        self._change("remove_link", name=name)

    def scale(self, service: str, count: int, *, remove: Iterable[str] = ()) -> list[Instance]:
        """Set a service's number of instances, and return those added or told to stop. `remove` go first.

        Ranks that have finished count, and do not run again.
        """
        changed = self._change("scale", target=service, count=count, victims=as_list(remove))
        return Listing(Instance._from_json(each) for each in changed)

    def add_instance(self, service: str, env: Mapping[str, str] | None = None) -> Instance:
        """Add one instance to a service, with variables of its own that its replacements keep."""
        return Instance._from_json(self._change("add", target=service, env=env))

    def set_progress(self, fraction: float) -> None:
        """Record how far it has come, from 0 to 1."""
        self._change("progress", progress=fraction)

    def move(self, queue: str) -> None:
        """Move it to another queue."""
        self._change("move", queue=queue)

    def forward(self, target: str, port: int | str, *, local_port: int = 0, shared: bool = False) -> Forward:
        """Make a TCP port of an instance, or of a service's first instance, reachable on this machine's loopback.

        With a port's name, connections are spread over the service's ready instances.
        Only your own Unix user can connect, unless it is `shared`.
        """
        arguments = {"target": target, "port": str(port), "localPort": local_port, "shared": shared}
        return Forward(self._bridge.start("forward", app=self.id, **arguments))

    def stop(
        self, status: Literal["SUCCEEDED", "FAILED", "KILLED"] = "SUCCEEDED", message: str = "", *, wait: bool = True
    ) -> None:
        """End it gracefully, unless it has ended already. One of its own scripts never waits for that."""
        self._change("stop", status=status.upper(), message=message)
        self._release_submission()
        if wait and os.environ.get("YARNCTL_APP_ID") != self.id:
            with contextlib.suppress(FailedError):  # the stop has worked whatever the outcome
                self.wait()

    def kill(self, instance: str | None = None) -> None:
        """Have YARN end it at once. With an instance, stop only that one, which is not replaced."""
        if instance is None:
            self._change("kill")
            self._release_submission()
        else:
            self._change("kill_instance", target=instance)

    def detach(self) -> None:
        """Let an application that was submitted with `detach=False` outlive this process after all."""
        if (submission := open_submissions.pop(self.id, None)) is not None:
            submission.release()

    def _release_submission(self) -> None:
        with contextlib.suppress(EndedError):
            self.detach()

    def __enter__(self: _A) -> _A:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if kind is None:
            self.stop()
            return
        with contextlib.suppress(YarnctlError):  # the first exception is the one to see
            self.stop("KILLED", f"Stopped because the program that started it raised {kind.__name__}.", wait=False)

    def __repr__(self) -> str:
        return f"<Application {self.id}>"

    def _repr_html_(self) -> str:
        try:
            return Status._from_json(self._call("status", timeout=_SHOW_WITHIN))._repr_html_()
        except YarnctlError as error:
            return f"<pre>{html.escape(f'{self.id}: {error}')}</pre>"


class Forward:
    """A forwarded port. It lasts until it is closed or dropped, or the application or this process ends.

    A pickled or forked copy has the address, and closing it does nothing.
    """

    def __init__(self, call: Call) -> None:
        self._close: Callable[[], object] | None = weakref.finalize(self, call.close)
        try:
            self.address: str = call.receive()[1]
        except BaseException:
            self.close()
            raise
        self.port = int(self.address.rpartition(":")[2])

    def close(self) -> None:
        if self._close is not None:
            self._close()

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_close": None}

    def __enter__(self) -> Forward:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Forward {self.address}>"

    def _repr_html_(self) -> str:
        return f'<a href="http://{self.address}/" target="_blank">{self.address}</a>'
