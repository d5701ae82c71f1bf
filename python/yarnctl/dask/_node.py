"""Runs a Dask scheduler or worker in a container. It is shipped alone, so it may import only Dask."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from typing import Any

from distributed import Nanny, Scheduler, Security
from distributed.core import Status
from distributed.utils import import_term

ADDRESS_KEY = "dask.scheduler"
OPTIONS_VARIABLE = "YARNCTL_DASK_OPTIONS"

# A stopped scheduler stays this long for its clients, so that they get the verdict and not a lost connection.
_LINGER = 3
# A retired worker stays this long for the master to stop it. If it left first, scaling down would take another.
_AWAIT_RELEASE = 10
_AWAIT_SCHEDULER = 60
# What the agent and the nanny take from the container, in MiB.
_OVERHEAD = 128


def make_security(certificate: str, key: str) -> Security:
    """Dask's TLS rests on the application's own key: whoever holds that can run code in it anyway."""
    settings = {"tls_ca_file": certificate}
    for role in ("client", "scheduler", "worker"):
        settings.update({f"tls_{role}_cert": certificate, f"tls_{role}_key": key})
    return Security(require_encryption=True, **settings)


def _security(protocol: str) -> Security | None:
    if protocol != "tls":
        return None
    with subprocess.Popen(["yarnctl", "bridge"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as call:
        assert call.stdin is not None
        assert call.stdout is not None
        call.stdin.write(b'{"op": "endpoint", "app": "current"}\n')
        reply = json.loads(call.stdout.readlines()[-1])
    if "error" in reply:
        sys.exit(reply["error"]["message"])
    return make_security(reply["result"]["certificate"], reply["result"]["private_key"])


def _kv(*arguments: str) -> str:
    done = subprocess.run(["yarnctl", "kv", *arguments], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)  # it has said why
    return done.stdout.strip()


async def _serve(server: Any) -> asyncio.Event:
    """Wait until the server has closed or SIGTERM has come, and return the event that is set by the latter."""
    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    ends = [asyncio.ensure_future(server.finished()), asyncio.ensure_future(terminated.wait())]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    return terminated


async def _scheduler(options: dict[str, Any]) -> None:
    async with Scheduler(
        host=os.environ["YARNCTL_ADDRESS"],
        port=options["port"],
        protocol=options["protocol"],
        security=_security(options["protocol"]),
        dashboard=True,
        dashboard_address="127.0.0.1:0",  # it has no login, so it is reached through the master
    ) as scheduler:
        _kv("put", "current", ADDRESS_KEY, scheduler.address, "--own")
        await _serve(scheduler)
        deadline = time.monotonic() + _LINGER
        while scheduler.client_comms and time.monotonic() < deadline:
            await asyncio.sleep(0.05)


async def _worker(options: dict[str, Any]) -> None:
    address = _kv("get", "current", ADDRESS_KEY, "--wait")
    protocol, memory = address.partition("://")[0], int(os.environ["YARNCTL_MEMORY_MB"])
    settings = {
        "name": os.environ["YARNCTL_INSTANCE"],
        "nthreads": int(os.environ["YARNCTL_VCORES"]),
        "memory_limit": (memory - min(_OVERHEAD, memory // 4)) << 20,
        "local_directory": os.getcwd(),
        "death_timeout": _AWAIT_SCHEDULER,
        "protocol": protocol,
        "security": _security(protocol),
        "dashboard_address": "127.0.0.1:0",
        **options["worker_options"],
    }
    if "interface" not in settings:
        settings.setdefault("host", os.environ["YARNCTL_ADDRESS"])
    worker_class = import_term(options["worker_class"]) if options["worker_class"] else Nanny
    async with worker_class(address, **settings) as worker:
        terminated = await _serve(worker)
        if worker.status == Status.failed:
            sys.exit("the worker has failed")
    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(terminated.wait(), _AWAIT_RELEASE)


if __name__ == "__main__":
    roles = {"scheduler": _scheduler, "worker": _worker}
    if sys.argv[-1] not in roles:
        sys.exit("usage: dask-yarn services scheduler|worker")
    sys.path[0] = os.getcwd()  # where the spec's files are; this file's real folder is in the node's cache
    asyncio.run(roles[sys.argv[-1]](json.loads(os.environ[OPTIONS_VARIABLE])))
