"""Direct calls to an application's master, as JSON over mutual TLS, for those too frequent to start a process each."""

from __future__ import annotations

import contextlib
import http
import json
import ssl
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from . import _errors
from ._connection import Connection, Endpoint, tls_context

# Longer than the master holds a write that it cannot save, or keeps a large value waiting for its turn.
_ANSWER_WITHIN = 60
_TRIES = 4

_ERRORS_BY_CODE: dict[str, type[Exception]] = {
    "invalid_argument": _errors.InvalidError,
    "resource_exhausted": _errors.LimitError,
    "out_of_range": _errors.BehindError,
    "not_found": KeyError,
    "aborted": _errors.UnreachableError,
}


def _close_all(connections: list[Connection]) -> None:
    with contextlib.suppress(IndexError):  # other threads take from the list too
        while True:
            connections.pop().close()


class MasterLink:
    """Follows an application from one master to the next. Threads may share it."""

    def __init__(self, locate: Callable[[float | None], Mapping[str, str]]) -> None:
        self._locate = locate
        self._found: tuple[Endpoint, ssl.SSLContext] | None = None
        self._idle: list[Connection] = []
        weakref.finalize(self, _close_all, self._idle)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy finds the master and its key anew, so a pickle holds no secret."""
        return MasterLink, (self._locate,)

    def endpoint(self) -> Endpoint:
        return self._find(None)[0]

    def _find(self, deadline: float | None) -> tuple[Endpoint, ssl.SSLContext]:
        found = self._found
        if found is None:
            # At least a second, so that even a timeout of 0 looks once.
            timeout = None if deadline is None else round(max(deadline - time.monotonic(), 1), 1)
            endpoint = Endpoint(**self._locate(timeout))
            found = self._found = endpoint, tls_context(endpoint)
        return found

    def _take(self, deadline: float | None) -> Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                break  # connecting here would put the IndexError into the traceback of every failure
            if connection.usable():
                return connection
            connection.close()
        return Connection(*self._find(deadline))

    def call(
        self,
        method: str,
        request: Mapping[str, object],
        *,
        repeatable: bool,
        within: float = _ANSWER_WITHIN,
        deadline: float | None = None,
    ) -> Any:
        """Make a call. `within` bounds a master's answer, and `deadline` the wait for there to be a master."""
        body = json.dumps(request).encode()
        for _ in range(_TRIES):
            connection = None
            try:
                connection = self._take(deadline)
                status, answer = connection.post(method, body, within)
            except BaseException as error:
                if connection is not None:
                    connection.close()
                if isinstance(error, _errors.YarnctlError) or not isinstance(error, OSError):
                    raise
                problem = str(error) or type(error).__name__
            else:
                self._idle.append(connection)
                reply = json.loads(answer)
                if status == http.HTTPStatus.OK:
                    return reply
                problem = reply.get("message", "")
                if reply.get("code") != "unavailable":
                    raise _ERRORS_BY_CODE.get(reply.get("code"), _errors.YarnctlError)(problem)
            self._found = None
            _close_all(self._idle)
            if connection is not None and not repeatable:
                self._find(deadline)  # raises if the application has ended, which is the more useful error
                raise _errors.UnreachableError(
                    f"the master was lost in mid-call, so it may or may not have acted ({problem})"
                )
        raise _errors.UnreachableError(f"the application's master does not answer: {problem}")
