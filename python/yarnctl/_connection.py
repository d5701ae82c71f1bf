"""One connection to an application's master, over mutual TLS."""

from __future__ import annotations

import os
import re
import select
import socket
import ssl
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from . import _socks

_CONNECT_WITHIN = 5
# Seconds within which a connection that has answered is not checked again.
_JUST_USED = 0.005
# The most that one TLS record holds.
_RECORD = 16 << 10
_REQUEST = b"POST /yarnctl.v1.%s HTTP/1.1\r\nHost: -\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
_LENGTH = re.compile(rb"\r\nContent-Length: (\d+)")

_In = TypeVar("_In")
_Out = TypeVar("_Out")


@dataclass(frozen=True)
class Endpoint:
    address: str
    certificate: str = field(repr=False)
    private_key: str = field(repr=False)
    socks: str = ""


def tls_context(endpoint: Endpoint) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # the check in connect is stricter
    # The ssl module reads keys from files alone. This one is private, and gone at once.
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(endpoint.certificate + "\n" + endpoint.private_key)
        file.flush()
        context.load_cert_chain(file.name)
    return context


class Connection:
    """Speaks just the HTTP that a master does, since http.client takes several times as long as the rest of a call.

    It does its own waiting, because a socket with a timeout makes five system calls where three do. Each gives up the
    interpreter's lock, which is what threads that call together spend their time on.
    """

    def __init__(self, endpoint: Endpoint, context: ssl.SSLContext) -> None:
        host, _, port = endpoint.address.rpartition(":")
        address = host.strip("[]"), int(port)
        if endpoint.socks:
            plain = _socks.connect(endpoint.socks, *address, _CONNECT_WITHIN)
        else:
            plain = socket.create_connection(address, _CONNECT_WITHIN)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = context.wrap_socket(plain)
        self._socket.setblocking(False)
        self._input = bytearray()
        self._within = 0.0
        self._pid = os.getpid()
        self._closing = False
        self._used_at = time.monotonic()
        pem = endpoint.certificate
        first = pem[pem.index(ssl.PEM_HEADER) : pem.index(ssl.PEM_FOOTER)] + ssl.PEM_FOOTER
        if self._socket.getpeercert(binary_form=True) != ssl.PEM_cert_to_DER_cert(first):
            self.close()
            raise ConnectionError("the peer does not hold this application's key")

    def close(self) -> None:
        self._socket.close()

    def usable(self) -> bool:
        """An idle connection has nothing to read unless it has been closed. A fork must not share one."""
        if self._closing or self._pid != os.getpid():
            return False
        return time.monotonic() - self._used_at < _JUST_USED or not self._is_ready(select.POLLIN, 0)

    def post(self, method: str, body: bytes, within: float) -> tuple[int, bytes]:
        """Return the answer's status and body. `within` bounds each wait for the master."""
        self._within = within
        unsent = memoryview(_REQUEST % (method.encode(), len(body), body))
        while unsent:
            unsent = unsent[self._when_ready(self._socket.send, unsent) :]
        self._await(select.POLLIN)
        head = self._read_through(b"\r\n\r\n")
        self._closing = b"\r\nConnection: close\r\n" in head
        length = _LENGTH.search(head)
        answer = self._read(int(length[1])) if length else self._read_chunks()
        self._used_at = time.monotonic()
        return int(head.split(None, 2)[1]), answer

    def _read_chunks(self) -> bytes:
        chunks: list[bytes] = []
        while not chunks or chunks[-1]:
            chunks.append(self._read(int(self._read_through(b"\r\n"), 16)))
            self._read_through(b"\r\n")
        return b"".join(chunks)

    def _read_through(self, end: bytes) -> bytes:
        while (at := self._input.find(end)) < 0:
            self._receive()
        return self._read(at + len(end))

    def _read(self, length: int) -> bytes:
        while len(self._input) < length:
            self._receive()
        data = bytes(self._input[:length])
        del self._input[:length]
        return data

    def _receive(self) -> None:
        if not (data := self._when_ready(self._socket.recv, _RECORD)):
            raise ConnectionError("the connection was closed")
        self._input += data

    def _when_ready(self, transfer: Callable[[_In], _Out], argument: _In) -> _Out:
        while True:
            try:
                return transfer(argument)
            except ssl.SSLWantReadError:
                event = select.POLLIN
            except ssl.SSLWantWriteError:
                event = select.POLLOUT
            self._await(event)

    def _await(self, event: int) -> None:
        if not self._is_ready(event, self._within):
            raise TimeoutError("timed out")

    def _is_ready(self, event: int, within: float) -> bool:
        poll = select.poll()
        poll.register(self._socket, event)
        return bool(poll.poll(within * 1000))
