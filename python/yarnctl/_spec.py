"""A spec as typed objects, with the fields of docs/spec.md. They check nothing: the binary's parser does.

A field that is None has its default.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Union

# Seconds, or text such as "1h30m".
Duration = Union[float, str, timedelta]
Source = Union[str, "os.PathLike[str]", "File"]


def _plain(value: object) -> Any:
    if isinstance(value, _Part):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, timedelta):
        return value.total_seconds()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@dataclass
class _Part:
    def _given(self) -> dict[str, Any]:
        values = ((each.name, getattr(self, each.name)) for each in dataclasses.fields(self))
        return {name: value for name, value in values if value is not None}

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that were given, ready for JSON or YAML."""
        return {name: _plain(value) for name, value in self._given().items()}

    def __repr__(self) -> str:
        shown = (f"{name}={'...' if name == 'key_bytes' else repr(value)}" for name, value in self._given().items())
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(repr=False)
class Resources(_Part):
    """The size of a container. Memory is a number of MiB, or text such as "4 GiB"."""

    memory: float | str | None = None
    vcores: int | None = None
    gpus: int | None = None
    fpgas: int | None = None


@dataclass(repr=False)
class File(_Part):
    """A file or an archive to put in a container's folder."""

    source: str | os.PathLike[str]
    type: str | None = None
    visibility: str | None = None
    size: int | None = None
    timestamp: int | None = None
    checksum: str | None = None


@dataclass(repr=False)
class Restart(_Part):
    """How a failed instance is replaced."""

    window: Duration | None = None
    delay: Duration | None = None
    max_delay: Duration | None = None
    in_place: bool | None = None
    fatal_exit_codes: Sequence[int] | None = None
    free_exit_codes: Sequence[int] | None = None


@dataclass(repr=False)
class Stop(_Part):
    """How a running instance is ended on purpose."""

    grace: Duration | None = None
    script: str | None = None


@dataclass(repr=False)
class Ready(_Part):
    """How to tell that an instance can serve: a port, an HTTP path on it, or a script."""

    port: str | int | None = None
    http: str | None = None
    script: str | None = None
    interval: Duration | None = None
    timeout: Duration | None = None


@dataclass(repr=False)
class Live(_Part):
    """How to tell that an instance has hung: a silence, or a probe that keeps failing."""

    silence: Duration | None = None
    port: str | int | None = None
    http: str | None = None
    script: str | None = None
    interval: Duration | None = None
    failures: int | None = None


@dataclass(repr=False)
class Service(_Part):
    """A script, and the number of copies of it to keep running."""

    script: str | None = None
    resources: Resources | None = None
    instances: int | None = None
    commands: Sequence[str] | None = None
    files: Mapping[str, Source] | None = None
    env: Mapping[str, str] | None = None
    depends: Sequence[str] | None = None
    max_restarts: int | None = None
    allow_failures: bool | None = None
    restart: Restart | None = None
    stop: Stop | None = None
    node_label: str | None = None
    nodes: Sequence[str] | None = None
    racks: Sequence[str] | None = None
    relax_locality: bool | None = None
    outputs: Mapping[str, str] | None = None
    hadoop_env: bool | None = None
    image: str | None = None
    gang: bool | None = None
    ports: Mapping[str, str] | None = None
    ready: Ready | None = None
    live: Live | None = None


@dataclass(repr=False)
class Security(_Part):
    """Your own certificate and key for the master's API, each as a file or as PEM text."""

    cert_file: Source | None = None
    key_file: Source | None = None
    cert_bytes: str | None = None
    key_bytes: str | None = None


@dataclass(repr=False)
class Master(_Part):
    """The container of the application master."""

    script: str | None = None
    resources: Resources | None = None
    commands: Sequence[str] | None = None
    files: Mapping[str, Source] | None = None
    env: Mapping[str, str] | None = None
    log_level: str | None = None
    log_config: Source | None = None
    security: Security | None = None


@dataclass(repr=False)
class ACLs(_Part):
    """Who besides the owner may see and change the application."""

    enable: bool | None = None
    view_users: Sequence[str] | None = None
    view_groups: Sequence[str] | None = None
    modify_users: Sequence[str] | None = None
    modify_groups: Sequence[str] | None = None
    ui_users: Sequence[str] | None = None


@dataclass(repr=False)
class Network(_Part):
    """Which of each node's networks to use."""

    interface: str | None = None
    cidr: str | None = None
    rdma: str | None = None
    port_range: str | None = None


@dataclass(repr=False)
class Access(_Part):
    """What the owner may do inside the application's containers."""

    exec: bool | None = None
    forward: bool | None = None


@dataclass(repr=False)
class Spec(_Part):
    """One application. Relative paths start from the working directory."""

    name: str | None = None
    services: Mapping[str, Service] | None = None
    master: Master | None = None
    queue: str | None = None
    user: str | None = None
    node_label: str | None = None
    tags: Sequence[str] | None = None
    file_systems: Sequence[str] | None = None
    max_attempts: int | None = None
    timeout: Duration | None = None
    start_timeout: Duration | None = None
    staging_dir: str | None = None
    node_hints: bool | None = None
    acls: ACLs | None = None
    succeed_with: str | None = None
    framework: str | None = None
    network: Network | None = None
    access: Access | None = None
