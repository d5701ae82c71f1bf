"""The exceptions. Each one's text says what failed, why, and what to do next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ._records import Problem, Status, Verdict


class YarnctlError(Exception):
    """The base of all of yarnctl's exceptions."""


class InvalidError(YarnctlError, ValueError):
    """A request makes no sense, such as a negative count."""


class SpecError(InvalidError):
    """The spec has mistakes, which `problems` lists."""

    problems: Sequence[Problem] = ()


class RefusedError(SpecError):
    """The spec is valid, but cannot run on this cluster. Nothing was submitted."""


class LimitError(InvalidError):
    """A key, a value, a call or the whole store would be too large."""


class NotFoundError(YarnctlError, LookupError):
    """There is no such application, service or instance."""


class UnreachableError(YarnctlError, ConnectionError):
    """There is no Hadoop configuration, or the cluster or the application's master does not answer."""


class DeniedError(YarnctlError, PermissionError):
    """There is no usable login, or the user lacks a right."""


class TimedOutError(YarnctlError, TimeoutError):
    """A wait has run out. The application is left as it is."""


class BehindError(YarnctlError):
    """A watch has missed changes that the store no longer remembers."""


class RolledBackError(YarnctlError):
    """An update or a restart has failed, and `verdict` says why. The application runs on as it did before."""

    verdict: Verdict


class EndedError(YarnctlError):
    """The application has ended, or is ending. `status` is None if YARN had not been asked yet."""

    status: Status | None = None


class FailedError(EndedError):
    """The application has failed, and `verdict` says why."""

    verdict: Verdict


class KilledError(FailedError):
    """The application was killed."""


_KINDS: dict[str, type[YarnctlError]] = {
    "spec": SpecError,
    "refused": RefusedError,
    "invalid": InvalidError,
    "not_found": NotFoundError,
    "unreachable": UnreachableError,
    "denied": DeniedError,
    "timeout": TimedOutError,
    "rolled_back": RolledBackError,
}


def ended(message: str, verdict: Verdict | None, status: Status | None = None) -> EndedError:
    error = EndedError(message)
    if verdict is not None:
        error = (KilledError if verdict.cause == "killed" else FailedError)(status.diagnostics if status else message)
        error.verdict = verdict
    error.status = status
    return error


def from_json(data: Mapping[str, Any]) -> YarnctlError:
    if data.get("kind") == "ended":
        status = Status._from_json(data["status"]) if "status" in data else None
        return ended(data["message"], status.verdict if status else None, status)
    error = _KINDS.get(data.get("kind", ""), YarnctlError)(data["message"])
    if isinstance(error, SpecError):
        error.problems = [Problem._from_json(each) for each in data["problems"]]
    if isinstance(error, RolledBackError):
        error.verdict = Verdict._from_json(data["verdict"])
    return error
