"""A script's view of the application that it runs in."""

from __future__ import annotations

import functools
import os

from ._application import Application
from ._bridge import Bridge
from ._errors import EndedError, NotFoundError
from ._records import Instance, Listing, Transition


def _variables(prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix).lower(): value for name, value in os.environ.items() if name.startswith(prefix)}


class Current(Application):
    """The application that this script runs in, and the script's place in it.

    Attributes:
        service: The name of its service.
        instance: Its own name, such as "worker_7".
        rank: Its slot in the service, from 0. A replacement keeps it.
        size: The number of ranks when it started.
        restarts: How many instances held its rank before it.
        address: Its IP address.
        ports: The numbers of its service's `ports`, by name in lower case and with "_" for "-".
        task: The index of the task that it runs, or None.
        params: That task's values, by column in lower case and with "_" for all but letters and digits.
    """

    def __init__(self) -> None:
        if "YARNCTL_APP_ID" not in os.environ:
            raise NotFoundError("current() works only in a script that yarnctl runs; use Client().connect(id) here")
        super().__init__(Bridge({}, None), os.environ["YARNCTL_APP_ID"])
        self.service = os.environ["YARNCTL_SERVICE"]
        self.instance = os.environ["YARNCTL_INSTANCE"]
        self.rank = int(os.environ["YARNCTL_RANK"])
        self.size = int(os.environ["YARNCTL_SIZE"])
        self.restarts = int(os.environ["YARNCTL_RESTARTS"])
        self.address = os.environ["YARNCTL_ADDRESS"]
        self.ports = {name: int(number) for name, number in _variables("YARNCTL_PORT_").items()}
        self.task = int(os.environ["YARNCTL_TASK"]) if "YARNCTL_TASK" in os.environ else None
        self.params = _variables("YARNCTL_PARAM_")

    def peers(self, service: str | None = None, *, count: int = 0, timeout: float | None = None) -> list[Instance]:
        """List the running instances of this script's service, or of another, by rank.

        With `count`, first wait until that many run.
        """
        service = service or self.service
        running = {i.id: i for i in self.instances(service) if i.state == "RUNNING"}
        if len(running) < count:
            for change in self._bridge.stream("transitions", app=self.id, timeout=timeout):
                instance = Transition._from_json(change).instance
                running.pop(instance.id, None)
                if instance.service == service and instance.state == "RUNNING":
                    running[instance.id] = instance
                if len(running) >= count:
                    break
            else:
                raise EndedError(f"{self.id} ended before {count} instances of {service} were running")
        return Listing(sorted(running.values(), key=lambda instance: instance.rank))

    def __repr__(self) -> str:
        return f"<Current {self.instance}, rank {self.rank} of {self.size}, in {self.id}>"


@functools.cache
def current() -> Current:
    """Return the application that this script runs in. Raises NotFoundError outside one."""
    return Current()
