"""The spec of a Dask cluster."""

from __future__ import annotations

import copy
import json
import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

import dask.config

from .._arguments import SpecSource
from .._client import validate
from .._errors import InvalidError
from . import _launcher, _node, _project
from ._node.application import OPTIONS_VARIABLE
from ._node.handover import STOP_SCRIPT

SCHEDULER, WORKER = "dask.scheduler", "dask.worker"

_LAUNCHER = "yarnctl_dask.py"
_FILES = {_LAUNCHER: _launcher.__file__, "_yarnctl_dask": os.path.dirname(_node.__file__)}
# Time for a worker to hand its results over.
_GRACE = "2m"
# Unless told otherwise, a long-lived cluster outlasts the odd failure, and a broken one ends quickly.
_DEFAULT_RESTARTS = {"max_restarts": 10, "restart": {"window": "10m", "max_delay": "2s"}}


def setting(given: Any, name: str, default: Any = None) -> Any:
    """Return an argument if it was given, and otherwise dask-yarn's entry in Dask's configuration."""
    found = dask.config.get(f"yarn.{name}", None) if given is None else given
    return default if found is None else found


def is_worker_service(service: str) -> bool:
    return service == WORKER or service.startswith(WORKER + ".")


def _enter(environment: str | None) -> tuple[str, str, dict[str, Any]]:
    """Return the script that enters an environment, its interpreter, and the files that it needs."""
    if environment is None:
        return "", "python3", {}  # the spec's `python` is on the PATH, and a bare node may have no other name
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
    deploy_mode = setting(given["deploy_mode"], "deploy-mode", "remote")
    if deploy_mode not in ("remote", "local"):
        raise InvalidError(f'deploy_mode must be "remote" or "local", not {deploy_mode!r}')
    enter, python, files = _enter(None if environment is None else os.fspath(environment))
    workdir = setting(given["workdir"], "workdir")
    if workdir is None and environment is None:
        workdir = _project.current_workdir()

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
        "instances": setting(given["n_workers"], "worker.count", 1 if environment is None else 0),
        "stop": {"grace": _GRACE},
        "env": setting(given["worker_env"], "worker.env"),
    }
    return {
        "name": setting(given["name"], "name", "dask"),
        **{name: setting(given[name], name) or None for name in ("queue", "tags", "user")},
        "python": _project.current_python() if environment is None else None,
        "workdir": None if workdir is None else os.fspath(workdir),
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
        import_from = _project.import_folders(service.get("workdir") or resolved.get("workdir") or "none")
        service["files"] = {**(service.get("files") or {}), **_FILES}
        _set_options(service, {**options, "import_from": import_from})
        service["script"] = f'dask-yarn() {{ exec python {_LAUNCHER} "$@"; }}\n' + service["script"]
    stop = services[WORKER].setdefault("stop", {})
    stop["script"] = f"bash -c {shlex.quote(stop['script'])}\n{STOP_SCRIPT}" if stop.get("script") else STOP_SCRIPT
    return resolved


def _set_options(service: dict[str, Any], options: Mapping[str, Any]) -> None:
    service["env"] = {**(service.get("env") or {}), OPTIONS_VARIABLE: json.dumps(options)}


def group_service(name: str) -> str:
    """Return the name of a worker group's service."""
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise InvalidError(f"{name!r} cannot name a worker group; use only letters, digits, - and _")
    return f"{WORKER}.{name}"


def with_group(spec: SpecSource, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Add a service to a cluster's spec: its workers', changed by the arguments of add_worker_group."""
    resolved = validate(spec)
    services = resolved["services"]
    if group_service(name) in services:
        raise InvalidError(f"the cluster has a group {name!r} already; scale cluster.worker_groups[{name!r}] instead")
    service = copy.deepcopy(services[WORKER])
    service["instances"] = given["n_workers"]
    service["resources"].update({key: given[key] for key in ("memory", "vcores", "gpus") if given[key] is not None})
    service["env"].update(given["env"] or {})
    if given["node_label"] is not None:
        service["node_label"] = given["node_label"]
    if given["restarts"] is not None:
        service["max_restarts"] = given["restarts"]
        service.get("restart", {}).pop("window", None)
    _set_options(service, _group_options(name, service, given))
    services[group_service(name)] = service
    return resolved


def _group_options(name: str, service: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = json.loads(service["env"][OPTIONS_VARIABLE])
    options["worker_class"] = given["worker_class"] or options["worker_class"]
    worker = options["worker_options"]
    # What was chosen for workers of another size would not suit these.
    for argument, option in (("memory", "memory_limit"), ("vcores", "nthreads")):
        if given[argument] is not None:
            worker.pop(option, None)
    resources = {name: service["resources"]["vcores"]} if given["resources"] is None else given["resources"]
    for resource, amount in resources.items():
        if not isinstance(amount, (int, float)) or amount <= 0:
            raise InvalidError(f"the amount of the resource {resource!r} must be a number above 0, not {amount!r}")
    worker["resources"] = dict(resources)
    worker.update(given["worker_options"] or {})
    return options
