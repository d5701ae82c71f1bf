"""On PYTHONPATH in every test: Dask finds its address by a probe toward a public one, unless it is given a host."""

import ipaddress
import socket
import sys


def _refuse_strangers(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
        if host not in ("localhost", socket.gethostname()) and not ipaddress.ip_address(host).is_loopback:
            raise RuntimeError(f"a test tried to connect to {host}")


sys.addaudithook(_refuse_strangers)
