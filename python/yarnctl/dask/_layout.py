"""The spec of a Dask cluster."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Mapping
from typing import Any

import dask.config

from .._client import SpecSource, validate
from .._errors import InvalidError
from . import _node

SCHEDULER, WORKER = "dask.scheduler", "dask.worker"

_LAUNCHER = "yarnctl_dask.py"
# Unless told otherwise, a long-lived cluster outlasts the odd failure, and a broken one ends quickly.
_DEFAULT_RESTARTS = {"max_restarts": 10, "restart": {"window": "10m", "max_delay": "2s"}}


def setting(given: Any, name: str, default: Any = None) -> Any:
    """Return an argument if it was given, and otherwise dask-yarn's entry in Dask's configuration."""
    found = dask.config.get(f"yarn.{name}", None) if given is None else given
    return default if found is None else found


def _enter(environment: str) -> tuple[str, str, dict[str, Any]]:
    """Return the script that enters an environment, its interpreter, and the files that it needs."""
    scheme, _, path = environment.partition("://")
    if scheme == "python":
        return "", shlex.quote(path), {}
    if scheme == "venv":
        return f"source {shlex.quote(path)}/bin/activate || exit", "python", {}
    if scheme == "conda":
        quoted = shlex.quote(path)
        activate = f'eval "$(conda shell.bash hook)" && conda activate {quoted} || exit'
        if os.path.isabs(path):  # a container's PATH rarely has conda on it
            activate = f'if command -v conda >/dev/null; then {activate}; else PATH={quoted}/bin:"$PATH"; fi'
        return activate, "python", {}
    return (
        "source environment/bin/activate || exit",
        "python",
        {"environment": {"source": environment, "type": "archive"}},
    )


def from_arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """Build a spec from the arguments of YarnCluster."""
    environment = setting(given["environment"], "environment")
    if environment is None:
        raise InvalidError(
            "give the workers an environment: an archive made by `yarnctl pack`, "
            "or venv://PATH, conda://PATH or python://PATH if every node has it"
        )
    deploy_mode = setting(given["deploy_mode"], "deploy-mode", "remote")
    if deploy_mode not in ("remote", "local"):
        raise InvalidError(f'deploy_mode must be "remote" or "local", not {deploy_mode!r}')
    enter, python, files = _enter(os.fspath(environment))

    def service(role: str) -> dict[str, Any]:
        defaults = {"memory": "2 GiB", "vcores": 1, "gpus": 0}
        resources = {
            name: setting(given[f"{role}_{name}"], f"{role}.{name}", value) for name, value in defaults.items()
        }
        return {"resources": resources, "files": files, "script": f"{enter}\nexec {python} {_LAUNCHER} {role}\n"}

    restarts = setting(given["worker_restarts"], "worker.restarts")
    worker = {
        **service("worker"),
        **(_DEFAULT_RESTARTS if restarts is None else {"max_restarts": restarts}),
        "instances": setting(given["n_workers"], "worker.count", 0),
        "env": setting(given["worker_env"], "worker.env"),
    }
    return {
        "name": setting(given["name"], "name", "dask"),
        **{name: setting(given[name], name) or None for name in ("queue", "tags", "user")},
        "services": {WORKER: worker, SCHEDULER: service("scheduler")} if deploy_mode == "remote" else {WORKER: worker},
    }


def complete(spec: SpecSource, options: Mapping[str, Any]) -> dict[str, Any]:
    """Check a spec, and give its Dask services their launcher, under dask-yarn's name for it too."""
    resolved = validate(spec)
    services = resolved.get("services") or {}
    if WORKER not in services:
        raise InvalidError(f"the spec of a Dask cluster needs a service named {WORKER}")
    for name in services.keys() & {SCHEDULER, WORKER}:
        service = services[name]
        service["files"] = {**(service.get("files") or {}), _LAUNCHER: _node.__file__}
        service["env"] = {**(service.get("env") or {}), _node.OPTIONS_VARIABLE: json.dumps(options)}
        service["script"] = f'dask-yarn() {{ exec python {_LAUNCHER} "$@"; }}\n' + service["script"]
    return resolved
