"""A user's access to a cluster."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ._application import Application, open_submissions
from ._arguments import SpecSource, Time, as_list, as_time, spec_arguments
from ._bridge import Bridge, Call, print_note
from ._records import Listing, Report

# Seconds without a renewal after which a master ends an application that is not detached. It matters only when
# the submitting program has died together with its machine.
LEASE = 90.0


def validate(spec: SpecSource) -> dict[str, Any]:
    """Check a spec's text, with no cluster, and return it with its defaults filled in. Raises SpecError."""
    resolved: dict[str, Any] = Bridge({}, None).call("validate", **spec_arguments(spec))
    return resolved


class Client:
    """Submits, lists and finds applications. It finds the cluster and your ticket as Hadoop's commands do.

    It holds nothing open, so it needs no closing.

    Args:
        conf_dir: The folder of Hadoop's site files, in place of HADOOP_CONF_DIR.
        keytab: A keytab to log in to Kerberos with, in place of your ticket.
        principal: The name to log in as.
        renew_tokens: Give the keytab to applications, so that they can outlive their tokens.
        socks: The host:port of a SOCKS proxy that leads to the cluster, such as ssh -D, in place of YARNCTL_SOCKS.
        staging_dir: The folder that your specs give as staging_dir, to find the runs that YARN has forgotten.
        local: Run applications as processes on this machine, with no Hadoop.
        notify: Is told of uploads, warnings and what a wait is for. By default they go to standard error.
    """

    def __init__(
        self,
        *,
        conf_dir: str | os.PathLike[str] | None = None,
        keytab: str | os.PathLike[str] | None = None,
        principal: str | None = None,
        renew_tokens: bool = False,
        socks: str | None = None,
        staging_dir: str | None = None,
        local: bool = False,
        notify: Callable[[str], object] | None = print_note,
    ) -> None:
        options = {
            "confDir": conf_dir and os.path.abspath(conf_dir),
            "keytab": keytab and os.path.abspath(keytab),
            "principal": principal,
            "renewTokens": renew_tokens,
            "socks": socks,
            "stagingDir": staging_dir,
            "local": local,
        }
        self._bridge = Bridge(options, notify)

    def submit(self, spec: SpecSource, *, detach: bool = True, run_id: str | None = None) -> Application:
        """Check a spec, upload its files and hand it to YARN, without waiting for it to start.

        Args:
            spec: The path of a file, a dict, or a Spec.
            detach: If False, the application is stopped when this process ends, however it ends.
            run_id: If the run with this id is going or has succeeded, submit nothing and return that one.
        """
        if run_id is not None and not detach:
            raise ValueError("a run with an id may be another program's too, so it cannot have detach=False")
        app = self._finish_submit(self._start_submit(spec, leased=not detach, run_id=run_id))
        if detach:
            app.detach()
        return app

    def _start_submit(self, spec: SpecSource, *, leased: bool, run_id: str | None = None) -> Call:
        """Until the call is released, closing it calls off the upload or stops the application."""
        return self._bridge.start("submit", lease=LEASE if leased else 0, runID=run_id, **spec_arguments(spec))

    def _finish_submit(self, submission: Call) -> Application:
        try:
            app = Application(self._bridge, submission.receive()[1])
        except BaseException:
            submission.close()
            raise
        open_submissions[app.id] = submission
        return app

    def connect(self, app: str) -> Application:
        """Find an application by its id, or by the name of one of yours.

        A name means the one that is running or queued, or the newest if none is. If several are, this returns the
        newest of them, and whatever would change it raises InvalidError, which lists their ids.
        """
        if not app:
            raise ValueError("give an application's id or name")
        found = self._bridge.call("find", app=app)
        return Application(self._bridge, found["id"], found.get("ambiguity", ""))

    def list(
        self,
        *,
        states: Iterable[str] = (),
        user: str = "",
        name: str = "",
        queue: str = "",
        tags: Iterable[str] = (),
        since: Time | None = None,
        any_type: bool = False,
    ) -> Sequence[Report]:
        """List the applications that YARN or your history remembers, newest first.

        `states` may be "succeeded", "failed" and "killed" too. `since`, a time or an age in seconds, leaves out those
        that had ended by then. `any_type` includes Spark's and others'.
        """
        options = {
            "states": [state.upper() for state in as_list(states)],
            "user": user,
            "name": name,
            "queue": queue,
            "tags": as_list(tags),
            "since": as_time(since),
            "anyType": any_type,
        }
        return Listing(Report._from_json(each) for each in self._bridge.call("list", list=options))

    def __repr__(self) -> str:
        options = self._bridge.options
        where = options["confDir"] or os.environ.get("HADOOP_CONF_DIR") or "the default cluster"
        return f"<Client for {'this machine' if options['local'] else where}>"
