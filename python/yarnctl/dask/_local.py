"""A scheduler in this process, for deploy_mode="local"."""

from __future__ import annotations

import socket
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, urlsplit

from distributed import Scheduler, Security

from .._errors import UnreachableError
from ._node.security import guard_dashboard
from ._threads import in_thread


async def start_scheduler(
    host: str | None, master: str, options: Mapping[str, Any], keys: Security, dashboard: SplitResult, secret: str
) -> Scheduler:
    """Without a host, it listens on the address from which this machine reaches the master."""
    scheduler = Scheduler(
        host=host or await in_thread(_own_address, master),
        port=options["port"],
        protocol=options["protocol"],
        security=keys if options["protocol"] == "tls" else None,
        dashboard=True,
        dashboard_address=f"{dashboard.hostname or '127.0.0.1'}:{dashboard.port or 0}",
    )
    guard_dashboard(scheduler, secret)
    return await scheduler


def _own_address(peer: str) -> str:
    """Return this machine's address on the route to a host:port. Nothing is sent."""
    target = urlsplit("//" + peer)
    try:
        found = socket.getaddrinfo(target.hostname, target.port, type=socket.SOCK_DGRAM)
        family, kind, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        with socket.socket(family, kind) as probe:
            probe.connect(address)
            return str(probe.getsockname()[0])
    except OSError as error:
        raise UnreachableError(
            f"this machine has no route of its own to {target.hostname} ({error}), so workers could not reach a "
            'scheduler here; use deploy_mode="remote"'
        ) from None
