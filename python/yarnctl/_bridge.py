"""Calls of the yarnctl binary, which does everything that concerns Hadoop: one process for each."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO, Any, cast

from . import _errors

# Seconds to wait for a cancelled call's process. The first wait is short, so that Ctrl-C returns at once. A process
# that has an application to stop gets the second, in a background thread.
_EXIT_WITHIN = 0.2
_CLEANUP_WITHIN = 60


@functools.cache
def binary() -> str:
    """Find the binary that was installed with this package, which need not be on PATH."""
    packages = Path(__file__).parent.parent
    places = [packages / "bin"]  # pip install --target
    places += [root / "bin" for root in list(packages.parents)[2:3]]  # ROOT/lib/pythonX.Y/site-packages
    found = os.environ.get("YARNCTL_BINARY") or shutil.which("yarnctl", path=os.pathsep.join(map(str, places)))
    found = found or shutil.which("yarnctl")
    if found is None:
        raise _errors.YarnctlError("the yarnctl binary is missing; install the package again, or set YARNCTL_BINARY")
    return found


def _variables_with_own_environment() -> dict[str, str]:
    """Return this process's variables, with the environment that it runs in as the active one.

    A notebook's kernel, or a program started as .venv/bin/python, has not activated its own.
    """
    variables = dict(os.environ)
    if sys.prefix != sys.base_prefix:
        variables["VIRTUAL_ENV"] = sys.prefix
    elif os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        variables.pop("VIRTUAL_ENV", None)
        variables.pop("CONDA_DEFAULT_ENV", None)
        variables["CONDA_PREFIX"] = sys.prefix
    return variables


def print_note(message: str) -> None:
    print(f"yarnctl: {message}", file=sys.stderr)


def _encode(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value)
    for method in ("to_dict", "item"):  # parts of a spec, and NumPy's numbers
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"yarnctl cannot take a {type(value).__name__} here")


@dataclass(frozen=True)
class Bridge:
    """The settings that all the calls of a client share."""

    options: Mapping[str, object]
    notify: Callable[[str], object] | None

    def __reduce__(self) -> tuple[object, ...]:
        """A callback belongs to its process, so a copy has the default one or none."""
        return Bridge, (self.options, None if self.notify is None else print_note)

    def start(self, op: str, **arguments: object) -> Call:
        request = json.dumps({"op": op, "options": self.options, **arguments}, default=_encode, ensure_ascii=False)
        return Call(request.encode(), self.notify)

    def call(self, op: str, **arguments: object) -> Any:
        with self.start(op, **arguments) as call:
            return call.receive()[1]

    def stream(self, op: str, **arguments: object) -> Iterator[Any]:
        with self.start(op, **arguments) as call:
            while (reply := call.receive())[0] == "item":
                yield reply[1]


class Call:
    """A running call. It ends when it is told to, and also when this process does."""

    def __init__(self, request: bytes, notify: Callable[[str], object] | None) -> None:
        self._notify = notify
        self._pid = os.getpid()
        try:
            # In a session of its own, so that a signal to our process group does not end what is meant to last.
            self._process = subprocess.Popen(
                [binary(), "bridge"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
                env=_variables_with_own_environment(),
            )
        except OSError as error:
            raise _errors.YarnctlError(f"cannot run the yarnctl binary: {error}") from None
        self._input, self._output = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        self._write_line(request)

    def _write_line(self, line: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):  # it has ended already
            self._input.write(line + b"\n")
            self._input.flush()

    def receive(self) -> tuple[str, Any]:
        """Return the next reply, as ("item", value) or ("result", value)."""
        for line in self._output:
            ((kind, value),) = json.loads(line).items()
            if kind == "error":
                raise _errors.from_json(value)
            if kind != "note":
                return kind, value
            if self._notify is not None:
                self._notify(value)
        raise _errors.YarnctlError(f"{binary()} ended without an answer, with exit code {self._process.wait()}")

    def release(self) -> None:
        """End a submission, and leave its application running."""
        if self._pid != os.getpid():
            return  # as in close
        with self:
            self._write_line(b"release")
            self.receive()

    def close(self) -> None:
        """End the call. Another thread may be receiving from it."""
        if self._pid != os.getpid():
            return  # this is a forked child, and the call belongs to its parent
        self._write_line(b"cancel")
        with contextlib.suppress(OSError):
            self._input.close()
        try:
            self._process.wait(_EXIT_WITHIN)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(RuntimeError):  # the interpreter is exiting, and the process ends by itself
                threading.Thread(target=self._reap, daemon=True).start()
        else:
            self._output.close()

    def _reap(self) -> None:
        self._output.close()  # in case it is blocked on a full pipe
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLEANUP_WITHIN)
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> Call:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
