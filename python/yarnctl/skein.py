"""Skein's own Python client, with yarnctl as its driver.

import yarnctl

with yarnctl.skein.client() as client:
    app = client.submit_and_connect("spec.yaml")
"""

from __future__ import annotations

import contextlib
import os
import subprocess
from typing import Any

from ._bridge import binary

__all__ = ["client"]


def client(
    *,
    security: Any = None,
    keytab: str | os.PathLike[str] | None = None,
    principal: str | None = None,
    log: str | os.PathLike[str] | bool | None = None,
    log_level: str | None = None,
) -> Any:
    """Return a connected `skein.Client`, whose driver ends when it is closed. It needs no Java.

    The arguments are those of `skein.Client`. The driver writes to this process's standard error, unless `log` is a
    file, or False for nowhere.
    """
    try:
        import skein  # type: ignore[import-not-found, import-untyped, unused-ignore]
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}; yarnctl.skein needs Skein's client: pip install skein") from None

    security = security or skein.Security.from_default()
    level = skein.model.LogLevel(log_level or os.environ.get("SKEIN_LOG_LEVEL", "INFO"))
    command = [binary(), "skein", "serve", "--", f"-Dskein.log.level={level}"]
    if keytab is not None:
        command += ["--keytab", os.path.abspath(keytab)]
    if principal is not None:
        command += ["--principal", principal]
    env = {
        **os.environ,
        "SKEIN_CERTIFICATE": security._get_bytes("cert").decode(),
        "SKEIN_KEY": security._get_bytes("key").decode(),
        "SKEIN_CALLBACK_PORT": "",
    }
    with contextlib.ExitStack() as stack:
        stderr: Any = subprocess.DEVNULL if log is False else None
        if log is not None and not isinstance(log, bool):
            stderr = stack.enter_context(open(log, "w"))
        # In a session of its own, so that interrupting a cell does not end it.
        driver = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=env, start_new_session=True
        )
    with contextlib.ExitStack() as unless_connected:
        unless_connected.enter_context(driver)
        assert driver.stdout is not None
        with driver.stdout:
            address = driver.stdout.readline().decode().strip()
        if not address:
            raise skein.DriverError("the driver did not start; its log, by default standard error, says why")
        connected = skein.Client(address=address, security=security)
        connected._proc = driver  # which Skein's client ends when it is closed
        unless_connected.pop_all()
    return connected
