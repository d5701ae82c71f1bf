"""What the generated classes of `_spec` have in common."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any


def _plain(value: object) -> Any:
    if isinstance(value, Part):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, timedelta):
        return value.total_seconds()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@dataclass
class Part:
    """A spec, or one of its sections. A field that is None has its default."""

    def _given(self) -> dict[str, Any]:
        values = ((each.name, getattr(self, each.name)) for each in dataclasses.fields(self))
        return {name: value for name, value in values if value is not None}

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that were given, ready for JSON or YAML."""
        return {name.removesuffix("_"): _plain(value) for name, value in self._given().items()}

    def __repr__(self) -> str:
        shown = (f"{name}={'...' if name == 'key_bytes' else repr(value)}" for name, value in self._given().items())
        return f"{type(self).__name__}({', '.join(shown)})"
