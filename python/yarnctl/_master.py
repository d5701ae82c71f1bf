"""Direct calls to an application's master, as JSON over mutual TLS, for those too frequent to start a process each."""

from __future__ import annotations

import contextlib
import http
import json
import os
import select
import socket
import ssl
import tempfile
import time
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _errors, _socks

_CONNECT_WITHIN = 5
# Longer than the master holds a write that it cannot save, or keeps a large value waiting for its turn.
_ANSWER_WITHIN = 60
_TRIES = 4
# Seconds within which a connection that has answered is not checked again.
_JUST_USED = 0.005
_REQUEST = b"POST /yarnctl.v1.%s HTTP/1.1\r\nHost: -\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"

_ERRORS_BY_CODE: dict[str, type[Exception]] = {
    "invalid_argument": _errors.InvalidError,
    "resource_exhausted": _errors.LimitError,
    "out_of_range": _errors.BehindError,
    "not_found": KeyError,
    "aborted": _errors.UnreachableError,
}


@dataclass(frozen=True)
class Endpoint:
    address: str
    certificate: str = field(repr=False)
    private_key: str = field(repr=False)
    socks: str = ""


def _context(endpoint: Endpoint) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # the check in connect is stricter
    # The ssl module reads keys from files alone. This one is private, and gone at once.
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(endpoint.certificate + "\n" + endpoint.private_key)
        file.flush()
        context.load_cert_chain(file.name)
    return context


class _Connection:
    """Speaks just the HTTP that a master does, since http.client takes several times as long as the rest of a call."""

    def __init__(self, endpoint: Endpoint, context: ssl.SSLContext) -> None:
        host, _, port = endpoint.address.rpartition(":")
        address = host.strip("[]"), int(port)
        if endpoint.socks:
            plain = _socks.connect(endpoint.socks, *address, _CONNECT_WITHIN)
        else:
            plain = socket.create_connection(address, _CONNECT_WITHIN)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = context.wrap_socket(plain)
        self._input = self._socket.makefile("rb")
        self._pid = os.getpid()
        self._closing = False
        self._used_at = time.monotonic()
        pem = endpoint.certificate
        first = pem[pem.index(ssl.PEM_HEADER) : pem.index(ssl.PEM_FOOTER)] + ssl.PEM_FOOTER
        if self._socket.getpeercert(binary_form=True) != ssl.PEM_cert_to_DER_cert(first):
            self.close()
            raise ConnectionError("the peer does not hold this application's key")

    def close(self) -> None:
        self._input.close()
        self._socket.close()

    def usable(self) -> bool:
        """An idle connection has nothing to read unless it has been closed. A fork must not share one."""
        if self._closing or self._pid != os.getpid():
            return False
        if time.monotonic() - self._used_at < _JUST_USED:
            return True
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return not poll.poll(0)

    def post(self, method: str, body: bytes, within: float) -> tuple[int, bytes]:
        if self._socket.gettimeout() != within:
            self._socket.settimeout(within)
        self._socket.sendall(_REQUEST % (method.encode(), len(body), body))
        status = int(self._line().split()[1])
        length = None
        while (header := self._line()) != b"\r\n":
            if header.startswith(b"Content-Length:"):
                length = int(header.partition(b":")[2])
            elif header == b"Connection: close\r\n":
                self._closing = True
        answer = self._chunks() if length is None else self._read(length)
        self._used_at = time.monotonic()
        return status, answer

    def _chunks(self) -> bytes:
        chunks: list[bytes] = []
        while not chunks or chunks[-1]:
            chunks.append(self._read(int(self._line(), 16)))
            self._line()
        return b"".join(chunks)

    def _line(self) -> bytes:
        if not (line := self._input.readline()).endswith(b"\n"):
            raise ConnectionError("the connection was closed")
        return line

    def _read(self, length: int) -> bytes:
        if len(data := self._input.read(length)) < length:
            raise ConnectionError("the connection was closed")
        return data


def _close_all(connections: list[_Connection]) -> None:
    with contextlib.suppress(IndexError):  # other threads take from the list too
        while True:
            connections.pop().close()


class MasterLink:
    """Follows an application from one master to the next. Threads may share it."""

    def __init__(self, locate: Callable[[float | None], Mapping[str, str]]) -> None:
        self._locate = locate
        self._found: tuple[Endpoint, ssl.SSLContext] | None = None
        self._idle: list[_Connection] = []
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
            found = self._found = endpoint, _context(endpoint)
        return found

    def _take(self, deadline: float | None) -> _Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                break  # connecting here would put the IndexError into the traceback of every failure
            if connection.usable():
                return connection
            connection.close()
        return _Connection(*self._find(deadline))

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
