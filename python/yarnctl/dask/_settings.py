"""The part of this process's Dask configuration that the scheduler and the workers get."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import dask.config

from .._errors import LimitError

logger = logging.getLogger("yarnctl.dask")

_CLIENT_ONLY = {
    # Where and how this process computes, shows things and keeps its files.
    *("scheduler", "scheduler-address", "scheduler-file", "pool", "num-workers", "visualization"),
    *("temporary-directory", "config", "root-config", "internal-inherit-config"),
    *("logging-file-config", "distributed.logging-file-config", "distributed.admin.pdb-on-err"),
    *("distributed.client", "distributed.adaptive", "distributed.deploy", "distributed.dashboard.link"),
    # The cluster has addresses and keys of its own.
    *("distributed.scheduler.contact-address", "distributed.scheduler.dashboard.tls"),
    *("distributed.comm.default-scheme", "distributed.comm.require-encryption"),
    *(f"distributed.comm.tls.{name}" for name in ("ca-file", "client", "scheduler", "worker")),
    # Cluster managers, whose sections often hold credentials.
    *("yarn", "cloudprovider", "coiled", "gateway", "jobqueue", "kubernetes", "labextension"),
}
# They end in one variable, for which Linux allows 128 KiB.
_MAX_SIZE = 120 << 10
_UNSET = object()


def for_nodes() -> str:
    """Return the settings that differ from Dask's defaults, as Dask serializes them, or "" if there are none."""
    changed = _changed(dask.config.config, dask.config.merge(*dask.config.defaults), "")
    text = str(dask.config.serialize(changed)) if changed else ""
    if len(text) > _MAX_SIZE:
        largest = max(changed, key=lambda name: len(json.dumps(changed[name])))
        raise LimitError(
            f"Dask's settings are too large to pass to the workers, mostly because of {largest!r}: "
            f"{len(text)} bytes, of at most {_MAX_SIZE}. Put that in a file, or set it after the start"
        )
    return text


def _changed(settings: Mapping[str, Any], defaults: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    changed = {}
    for name, value in settings.items():
        path = f"{prefix}{name}"
        default = defaults.get(name, _UNSET)
        if _is_client_only(path, value):
            continue
        if isinstance(value, Mapping):
            if inner := _changed(value, default if isinstance(default, Mapping) else {}, path + "."):
                changed[name] = inner
        elif type(value) is not type(default) or value != default:
            try:
                changed[name] = json.loads(json.dumps(value, default=_as_text))
            except (TypeError, ValueError):  # whose text might show the value
                logger.warning("The Dask setting %s is not passed on to the cluster: JSON cannot hold it", path)
    return changed


def _is_client_only(path: str, value: Any) -> bool:
    # Levels are passed on. A full configuration names handlers and files of this machine.
    if path in ("logging", "distributed.logging"):
        return isinstance(value, Mapping) and "version" in value
    return path.replace("_", "-") in _CLIENT_ONLY


def _as_text(value: Any) -> str:
    return f"{value.total_seconds()}s" if isinstance(value, timedelta) else str(os.fspath(value))
