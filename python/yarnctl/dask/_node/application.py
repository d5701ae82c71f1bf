"""What the client and the containers agree on, and the containers' calls to their application. It needs no Dask."""

from __future__ import annotations

import json
import subprocess
import sys

OPTIONS_VARIABLE = "YARNCTL_DASK_OPTIONS"
ADDRESS_KEY = "dask.scheduler"
# Holds the client's Dask settings. They may hold secrets, so they are not in the spec, which outlasts the application.
SETTINGS_KEY = "dask.settings"


def yarnctl(*arguments: str) -> str:
    """Run a command and return its output. One that fails has said why in the log."""
    return subprocess.run(["yarnctl", *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def application_key() -> tuple[str, str]:
    """Return the certificate and the private key."""
    with subprocess.Popen(["yarnctl", "bridge"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as call:
        assert call.stdin is not None
        assert call.stdout is not None
        call.stdin.write(b'{"op": "endpoint", "app": "current"}\n')
        reply = json.loads(call.stdout.readlines()[-1])
    if "error" in reply:
        sys.exit(reply["error"]["message"])
    return reply["result"]["certificate"], reply["result"]["private_key"]
