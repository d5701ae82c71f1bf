"""An application's key-value store, and the conditions and steps of its transactions.

from yarnctl import kv

won = app.kv.transaction([kv.missing("leader")], [kv.put("leader", b"me", owner="worker_0")]).succeeded
"""

from __future__ import annotations

import base64
import time
from collections.abc import ItemsView, Iterable, Iterator, Mapping, MutableMapping, ValuesView
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._errors import BehindError, EndedError, FailedError, InvalidError, LimitError, TimedOutError
from ._master import MasterLink
from ._records import html_table
from ._steps import (
    Condition,
    Step,
    Unset,
    Value,
    as_key,
    delete,
    exists,
    get,
    key_range,
    missing,
    owner,
    put,
    set_owner,
    value,
)

__all__ = [
    "Change",
    "Condition",
    "Item",
    "Result",
    "Step",
    "Store",
    "TransactionResult",
    "delete",
    "exists",
    "get",
    "missing",
    "owner",
    "put",
    "set_owner",
    "value",
]

# How long the master holds a watch's call open when nothing changes, and how much longer it may take to answer.
_HOLD = 10
_SLACK = 40
_MAX_CALL = 40 << 20
_SHOWN = 50
_TRANSACT = "StoreService/Transact"


class Item(NamedTuple):
    """A key with its value, and the instance with whose end it is deleted."""

    key: str
    value: bytes
    owner: str | None


class Change(NamedTuple):
    """A put or, if `value` is None, a deletion. The changes of one transaction have the same revision."""

    key: str
    value: bytes | None
    owner: str | None
    revision: int


@dataclass(frozen=True)
class Result:
    """The items that a step found, as they were before it."""

    count: int
    items: list[Item]


@dataclass(frozen=True)
class TransactionResult:
    """Whether the conditions held, a result for each step that ran, and the store's revision afterwards."""

    succeeded: bool
    results: list[Result]
    revision: int


def _item(data: Mapping[str, str]) -> Item:
    return Item(data.get("key", ""), base64.b64decode(data.get("value", "")), data.get("owner"))


def _check_size(in_base64: int) -> None:
    if (size := in_base64 * 3 // 4) > _MAX_CALL:
        raise LimitError(f"{size >> 20} MiB is too much for one call; put large data on HDFS and store its path")


class Store(MutableMapping[str, bytes]):
    """An application's key-value store, in the order of its keys. A str given as a value is stored as UTF-8.

    Each method is one atomic call. A write returns once it would survive the loss of the master.
    """

    def __init__(self, app_id: str, master: MasterLink, ambiguity: str = "") -> None:
        self._app_id = app_id
        self._ambiguity = ambiguity
        self._master = master

    def transaction(
        self, conditions: Iterable[Condition] = (), on_success: Iterable[Step] = (), on_failure: Iterable[Step] = ()
    ) -> TransactionResult:
        """Run `on_success` if all the conditions hold, and otherwise `on_failure`: wholly or not at all."""
        return self._transact(conditions, on_success, on_failure, None)

    def _transact(
        self, conditions: Iterable[Condition], success: Iterable[Step], failure: Iterable[Step], deadline: float | None
    ) -> TransactionResult:
        tests, then, otherwise = ([part._json for part in parts] for parts in (conditions, success, failure))
        steps: list[Mapping[str, Any]] = then + otherwise
        _check_size(sum(len(step["put"].get("value", "")) for step in steps if "put" in step))
        only_reads = all("get" in step for step in steps)
        if not only_reads:
            self._check_writable()
        repeatable = only_reads or (not tests and all("put" in step and step["detail"] == "COUNT" for step in steps))
        request = {"conditions": tests, "onSuccess": then, "onFailure": otherwise}
        reply = self._master.call(_TRANSACT, request, repeatable=repeatable, deadline=deadline)
        results = [
            Result(result.get("count", 0), [_item(each) for each in result.get("items", ())])
            for result in reply.get("results", ())
        ]
        return TransactionResult(reply.get("succeeded", False), results, int(reply.get("revision", 0)))

    def _check_writable(self) -> None:
        if self._ambiguity:
            raise InvalidError(self._ambiguity)

    def _do(self, step: Step) -> Result:
        return self._transact((), (step,), (), None).results[0]

    def item(self, key: str) -> Item:
        """Return a key's value and owner, or raise KeyError."""
        for item in self._do(get(as_key(key))).items:
            return item
        raise KeyError(key)

    def put(self, key: str, value: Value, *, owner: str | Unset | None = Unset.UNSET) -> None:
        """Set a key. One that has an owner, such as "worker_3", is deleted when that instance ends."""
        # The commonest write has no use for a transaction's results, which are a good part of its cost.
        step = put(key, value, owner=owner)._json
        _check_size(len(step["put"]["value"]))
        self._check_writable()
        self._master.call(_TRANSACT, {"onSuccess": [step]}, repeatable=True)

    def swap(self, key: str, value: Value, *, owner: str | Unset | None = Unset.UNSET) -> bytes | None:
        """Set a key, and return the value that it had."""
        return next((item.value for item in self._do(put(key, value, owner=owner, returns="items")).items), None)

    def select(self, *, prefix: str = "", start: str = "", end: str = "") -> dict[str, bytes]:
        """Return the keys with a prefix, or those from `start` up to but without `end`, with their values."""
        return {item.key: item.value for item in self._do(get(prefix=prefix, start=start, end=end)).items}

    def list_keys(self, *, prefix: str = "", start: str = "", end: str = "") -> list[str]:
        """Like `select`, without the values."""
        return [item.key for item in self._do(get(prefix=prefix, start=start, end=end, returns="keys")).items]

    def count(self, *, prefix: str = "", start: str = "", end: str = "") -> int:
        """Count the keys that `select` would return."""
        return self._do(get(prefix=prefix, start=start, end=end, returns="count")).count

    def delete(self, key: str | None = None, *, prefix: str = "", start: str = "", end: str = "") -> int:
        """Delete a key, or those that `select` would return, and return how many there were."""
        if key is None and not (prefix or start or end):
            raise TypeError("give a key, a prefix or a range; clear() deletes every key")
        return self._do(delete(key, prefix=prefix, start=start, end=end)).count

    def wait(self, key: str, timeout: float | None = None) -> bytes:
        """Return a key's value as soon as there is one. Raises EndedError if the application ends first."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            found = self._transact((), (get(as_key(key)),), (), deadline)
            for item in found.results[0].items:
                return item.value
            try:
                for change in self._changes({"key": key}, found.revision, deadline):
                    if change.value is not None:
                        return change.value
            except BehindError:
                continue
            raise TimedOutError(f"timed out after {timeout:g}s; {key!r} has not appeared in {self._app_id}")

    def watch(
        self, key: str | None = None, *, prefix: str = "", start: str = "", end: str = "", after: int | None = None
    ) -> Iterator[Change]:
        """Yield every change to the keys, in order, from this call on or else `after` a revision.

        It ends when the application does, with FailedError unless that succeeded. A consumer that is too slow
        gets BehindError.
        """
        revision = self.transaction().revision if after is None else after

        def until_the_end() -> Iterator[Change]:
            try:
                yield from self._changes(key_range(key, prefix, start, end), revision, None)
            except FailedError:
                raise
            except EndedError:
                return

        return until_the_end()

    def _changes(self, keys: Mapping[str, str], revision: int, deadline: float | None) -> Iterator[Change]:
        while (hold := _HOLD if deadline is None else min(_HOLD, deadline - time.monotonic())) > 0:
            request = {"range": keys, "afterRevision": revision, "waitMs": int(hold * 1000) + 1}
            reply = self._master.call(
                "StoreService/GetChanges", request, repeatable=True, within=hold + _SLACK, deadline=deadline
            )
            for change in reply.get("changes", ()):
                for event in change["events"]:
                    item = _item(event["item"])
                    yield Change(
                        item.key, None if "deleted" in event else item.value, item.owner, int(change["revision"])
                    )
            revision = int(reply.get("revision", 0))

    def __getitem__(self, key: str) -> bytes:
        return self.item(key).value

    def __setitem__(self, key: str, value: Value) -> None:
        self.put(key, value)

    def __delitem__(self, key: str) -> None:
        if not self.delete(as_key(key)):
            raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self._do(get(key, returns="count")).count > 0

    def __iter__(self) -> Iterator[str]:
        return iter(self.list_keys())

    def __len__(self) -> int:
        return self.count()

    def items(self) -> ItemsView[str, bytes]:
        return self.select().items()

    def values(self) -> ValuesView[bytes]:
        return self.select().values()

    def clear(self) -> None:
        self._do(delete())

    def pop(self, key: str, default: Any = Unset.UNSET) -> Any:
        for item in self._do(delete(as_key(key), returns="items")).items:
            return item.value
        if default is Unset.UNSET:
            raise KeyError(key)
        return default

    def setdefault(self, key: str, default: Value = b"") -> bytes:
        return self.transaction([missing(key)], [put(key, default), get(key)], [get(key)]).results[-1].items[0].value

    def update(self, other: Any = (), /, **more: Value) -> None:
        self.transaction(on_success=[put(key, data) for key, data in dict(other, **more).items()])

    def __repr__(self) -> str:
        return f"<Store of {self._app_id}>"

    def _repr_html_(self) -> str:
        items = self._do(get(returns="keys")).items
        rows = [(item.key, item.owner) for item in items[:_SHOWN]]
        return html_table(["key", "owner"], rows + [(f"and {len(items) - _SHOWN} more", None)] * (len(items) > _SHOWN))
