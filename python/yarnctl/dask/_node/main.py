"""The start of a container's processes. Dask reads some settings as it is imported, so that comes late."""

from __future__ import annotations

import asyncio
import json
import os
import subprocess
import sys
from typing import Any

from .application import OPTIONS_VARIABLE, SETTINGS_KEY, application_key, yarnctl


def main() -> None:
    role = sys.argv[-1]
    if role not in ("scheduler", "worker"):
        sys.exit("usage: dask-yarn services scheduler|worker")
    options = json.loads(os.environ[OPTIONS_VARIABLE])
    sys.path[1:1] = [os.path.abspath(folder) for folder in options["import_from"]]
    if options["has_settings"]:
        _inherit_settings()
    try:
        sys.exit(_run(role, options))
    except subprocess.CalledProcessError as error:
        if error.cmd[0] != "yarnctl":
            raise
        sys.exit(error.returncode)  # it has said why


def _inherit_settings() -> None:
    """Dask lays this variable over the node's files, and any other DASK_ variable over that."""
    try:
        settings = yarnctl("kv", "get", "current", SETTINGS_KEY, "--wait", "--timeout", "1m")
    except subprocess.CalledProcessError:  # as after a retry under max_attempts, which empties the store
        print("yarnctl: the client's Dask settings have not come, so the node's apply", file=sys.stderr)
    else:
        os.environ.setdefault("DASK_INTERNAL_INHERIT_CONFIG", settings)


def _run(role: str, options: dict[str, Any]) -> int:
    from . import security
    from .scheduler import run_scheduler
    from .worker import run_worker

    certificate, key = application_key()
    os.environ[security.SECRET_VARIABLE] = security.dashboard_secret(os.environ["YARNCTL_APP_ID"], key)
    security.guard_every_dashboard()
    run = run_scheduler if role == "scheduler" else run_worker
    return asyncio.run(run(options, security.make_security(certificate, key)))


def prepare_nannys_worker() -> None:
    from .failures import record_close_reasons
    from .security import guard_every_dashboard

    guard_every_dashboard()
    record_close_reasons()
