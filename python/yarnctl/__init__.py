"""Run services on Hadoop YARN from a short spec.

import yarnctl

app = yarnctl.Client().submit("spec.yaml")
for line in app.logs(follow=True):
    print(line)
app.wait()  # raises FailedError, with the verdict, unless it succeeded
"""

from . import kv, skein
from ._application import Application, Forward
from ._client import Client, validate
from ._command import command
from ._current import Current, current
from ._errors import (
    BehindError,
    DeniedError,
    EndedError,
    FailedError,
    InvalidError,
    KilledError,
    LimitError,
    NotFoundError,
    RefusedError,
    RolledBackError,
    SpecError,
    TimedOutError,
    UnreachableError,
    YarnctlError,
)
from ._records import (
    Instance,
    LogLine,
    Output,
    Problem,
    Report,
    ServiceStatus,
    SpecChange,
    Status,
    Task,
    TaskCounts,
    Transition,
    UpdateStatus,
    Verdict,
)
from ._spec import (
    Access,
    ACLs,
    File,
    Live,
    Master,
    Network,
    Ready,
    Resources,
    Restart,
    Security,
    Service,
    Spec,
    Stop,
    Tasks,
)

__version__ = "0.1.0"

__all__ = [
    "ACLs",
    "Access",
    "Application",
    "BehindError",
    "Client",
    "Current",
    "DeniedError",
    "EndedError",
    "FailedError",
    "File",
    "Forward",
    "Instance",
    "InvalidError",
    "KilledError",
    "LimitError",
    "Live",
    "LogLine",
    "Master",
    "Network",
    "NotFoundError",
    "Output",
    "Problem",
    "Ready",
    "RefusedError",
    "Report",
    "Resources",
    "Restart",
    "RolledBackError",
    "Security",
    "Service",
    "ServiceStatus",
    "Spec",
    "SpecChange",
    "SpecError",
    "Status",
    "Stop",
    "Task",
    "TaskCounts",
    "Tasks",
    "TimedOutError",
    "Transition",
    "UnreachableError",
    "UpdateStatus",
    "Verdict",
    "YarnctlError",
    "command",
    "current",
    "kv",
    "skein",
    "validate",
]
