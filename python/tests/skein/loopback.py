"""Loaded by every Python of the suites' virtualenv, in containers too.

Dask 2022 finds its address by pointing a datagram socket at a public one, and dask-yarn gives no way to name a host
instead. This points such sockets at loopback.
"""

import os
import socket

os.environ["DISABLE_IPV6"] = "1"  # or Dask's test helpers try it on every interface

_connect = socket.socket.connect


def _connect_nearby(self, address):
    if self.type == socket.SOCK_DGRAM and isinstance(address, tuple):
        address = ("::1" if self.family == socket.AF_INET6 else "127.0.0.1", address[1])
    return _connect(self, address)


socket.socket.connect = _connect_nearby
