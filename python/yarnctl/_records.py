"""What the cluster reports, with the fields of the command line's JSON."""

from __future__ import annotations

import dataclasses
import html
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

_R = TypeVar("_R", bound="_Record")


def html_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        texts = (html.escape("" if cell is None else str(cell)) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts) + "</tr>"

    return "<table>" + row("th", header) + "".join(row("td", cells) for cells in rows) + "</table>"


def _time(text: str) -> datetime:
    # Older Pythons take neither "Z" nor a fraction of any length.
    text = re.sub(r"\.(\d+)", lambda digits: "." + digits[1].ljust(6, "0")[:6], text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


@dataclass(frozen=True)
class _Record:
    @classmethod
    def _from_json(cls: type[_R], data: Mapping[str, Any]) -> _R:
        values = {}
        for each in dataclasses.fields(cls):
            value = data.get(each.name)
            if value is not None and each.name in _CONVERTERS:
                value = _CONVERTERS[each.name](value)
            if value is not None or each.default is dataclasses.MISSING:
                values[each.name] = value
        return cls(**values)

    def _repr_html_(self) -> str:
        rows = [(each.name, getattr(self, each.name)) for each in dataclasses.fields(self)]
        return html_table([type(self).__name__, ""], [row for row in rows if row[1] not in (None, "", [])])


class Listing(list[_R]):
    """A list that Jupyter shows as a table."""

    def _repr_html_(self) -> str:
        names = [each.name for each in dataclasses.fields(self[0]) if each.repr] if self else ["none"]
        return html_table(names, ([getattr(record, name) for name in names] for record in self))


@dataclass(frozen=True)
class Problem(_Record):
    """One mistake in a spec. `line` is 0 where there is no text to point to."""

    message: str
    field: str = ""
    suggestion: str = ""
    file: str = ""
    line: int = 0
    column: int = 0


@dataclass(frozen=True)
class Verdict(_Record):
    """Why an application did not succeed. Fields that do not apply are empty."""

    cause: str
    service: str = ""
    instance: str = ""
    node: str = ""
    exit_code: int | None = None
    message: str = ""
    hint: str = ""
    task: int | None = None


@dataclass(frozen=True)
class Report(_Record):
    """What the ResourceManager knows of an application."""

    id: str
    name: str
    user: str
    queue: str
    state: str
    final_status: str
    started_at: datetime = field(repr=False)
    ended_at: datetime | None = field(repr=False)
    type: str = field(repr=False)
    tags: list[str] = field(repr=False)
    attempt: int = field(repr=False)
    progress: float = field(repr=False)
    diagnostics: str = field(repr=False)
    containers: int = field(repr=False)
    memory_mb: int = field(repr=False)
    vcores: int = field(repr=False)

    @property
    def ended(self) -> bool:
        return self.state in ("FINISHED", "FAILED", "KILLED")


@dataclass(frozen=True)
class TaskCounts(_Record):
    """The counts of a service's tasks. `failed` have no retries left, and `seconds_left` is 0 if it is not known."""

    total: int
    succeeded: int
    failed: int
    running: int
    seconds_left: float


@dataclass(frozen=True)
class ServiceStatus(_Record):
    """The counts of a service's instances. `failures` are those charged to `max_restarts`.

    `stage` is WAITING, SKIPPED or DONE_EARLIER for one that does not run now, and `reason` says why.
    `grown_memory` is what a retry was given after a memory kill, and so what to ask for next time.
    """

    wanted: int
    running: int
    pending: int
    failures: int
    max_restarts: int
    tasks: TaskCounts | None = None
    stage: str = ""
    reason: str = ""
    grown_memory: str | None = None


@dataclass(frozen=True)
class UpdateStatus(_Record):
    """The latest update or restart. `phase` is ROLLING, ROLLING_BACK, DONE, ROLLED_BACK or ABANDONED."""

    version: int
    phase: str
    restart: bool
    verdict: Verdict | None


@dataclass(frozen=True)
class Status(Report):
    """A report, with what the application's master knows or knew."""

    services: dict[str, ServiceStatus]
    waiting_reason: str
    verdict: Verdict | None
    warnings: list[str] = field(repr=False)
    tokens_end_at: datetime | None = field(repr=False)
    outputs: list[str] = field(repr=False)
    version: int = field(repr=False)
    update: UpdateStatus | None = field(repr=False)

    def _repr_html_(self) -> str:
        status = self.final_status if self.ended else self.state
        head = html_table(
            ["application", "name", "user", "queue", "status"], [[self.id, self.name, self.user, self.queue, status]]
        )
        services = html_table(
            ["service", *(each.name for each in dataclasses.fields(ServiceStatus))],
            ([name, *vars(counts).values()] for name, counts in self.services.items()),
        )
        remarks = "\n".join(filter(None, [self.waiting_reason, *self.warnings, self.diagnostics]))
        return f"{head}{services}<pre>{html.escape(remarks)}</pre>"


@dataclass(frozen=True)
class Instance(_Record):
    """One launch of a service's script."""

    id: str
    service: str = field(repr=False)
    rank: int
    state: str
    node: str
    exit_code: int | None
    message: str
    container_id: str = field(repr=False)
    address: str = field(repr=False)
    ports: Mapping[str, int] = field(repr=False, hash=False)
    ready: bool = field(repr=False)
    charged: bool = field(repr=False)
    restarts: int = field(repr=False)
    started_at: datetime | None = field(repr=False)
    ended_at: datetime | None = field(repr=False)
    version: int = field(default=1, repr=False)
    task: int | None = field(default=None, repr=False)

    @property
    def host(self) -> str:
        """The name of its node, without the port of YARN's that `node` has."""
        return re.sub(r":\d+$", "", self.node).strip("[]")


@dataclass(frozen=True)
class Task(_Record):
    """One of a service's tasks. All that follows `state` is of its last try, except `tries`."""

    service: str
    index: int
    params: Mapping[str, str] = field(hash=False)
    state: str
    tries: int
    exit_code: int | None
    message: str
    instance: str = field(repr=False)
    node: str = field(repr=False)
    started_at: datetime | None = field(repr=False)
    ended_at: datetime | None = field(repr=False)


@dataclass(frozen=True)
class Output(_Record):
    """A file that yarnctl keeps. `index` is that of the task that left it, or else the rank."""

    service: str
    index: int
    path: str
    size: int
    uri: str = field(repr=False)


@dataclass(frozen=True)
class SpecChange(_Record):
    """One difference that an update makes. `field` is empty if the service is added or removed."""

    service: str
    field: str
    detail: str


@dataclass(frozen=True)
class Transition(_Record):
    """An instance has entered a new state."""

    time: datetime
    instance: Instance

    @classmethod
    def _from_json(cls, data: Mapping[str, Any]) -> Transition:
        return cls(_time(data["time"]), Instance._from_json(data["instance"]))


@dataclass(frozen=True)
class LogLine(_Record):
    """A line of an instance's output. It prints as the command line prints it."""

    instance: str
    service: str
    rank: int
    text: str
    unterminated: bool = field(default=False, repr=False)
    time: datetime | None = field(default=None, repr=False)
    file: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"[{self.instance}{self.file and ' '}{self.file}] {self.text}"


_CONVERTERS: dict[str, Any] = {
    "time": _time,
    "started_at": _time,
    "ended_at": _time,
    "tokens_end_at": _time,
    "verdict": Verdict._from_json,
    "tasks": TaskCounts._from_json,
    "update": UpdateStatus._from_json,
    "services": lambda services: {name: ServiceStatus._from_json(each) for name, each in services.items()},
}
