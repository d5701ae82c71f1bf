"""Arguments that several calls take, as the binary wants them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, Union

from ._spec import Spec

SpecSource = Union[str, "os.PathLike[str]", Mapping[str, Any], Spec]
# A moment, or an age, which as a number is in seconds.
Time = Union[datetime, timedelta, float]


def spec_arguments(spec: SpecSource) -> dict[str, object]:
    return {"path": os.path.abspath(spec)} if isinstance(spec, (str, os.PathLike)) else {"spec": spec}


def as_list(given: Iterable[str]) -> list[str]:
    """List several names, or a single one, which would otherwise be taken letter by letter."""
    return [given] if isinstance(given, str) else list(given)


def as_time(time: Time | None) -> str | None:
    if time is None:
        return None
    if not isinstance(time, datetime):
        time = datetime.now(timezone.utc) - _as_timedelta(time)
    return time.astimezone(timezone.utc).isoformat()


def as_nanoseconds(span: timedelta | float) -> int:
    return round(_as_timedelta(span).total_seconds() * 1e9)


def _as_timedelta(span: timedelta | float) -> timedelta:
    return span if isinstance(span, timedelta) else timedelta(seconds=span)
