"""Runs JupyterLab in a container, and ends it once nobody has used it for YARNCTL_NOTEBOOK_IDLE seconds."""

import os
import time

from jupyterlab.labapp import LabApp
from tornado.ioloop import PeriodicCallback

idle_limit = float(os.environ["YARNCTL_NOTEBOOK_IDLE"])
server = LabApp.initialize_server(
    argv=[
        "--no-browser",
        "--allow-root",
        "--ServerApp.ip=" + os.environ["YARNCTL_ADDRESS"],
        "--ServerApp.port=" + os.environ["YARNCTL_PORT_HTTP"],
        "--ServerApp.port_retries=0",
        # Over TCP, any user of the node could listen to what a kernel prints.
        "--KernelManager.transport=ipc",
    ]
)
used_at = time.time()


def note_use(**_: object) -> None:
    global used_at
    used_at = time.time()


def stop_if_idle() -> None:
    """An open tab polls the server, so only kernels, terminals and saved files count as use."""
    kernels = [server.kernel_manager.get_kernel(each) for each in server.kernel_manager.list_kernel_ids()]
    if any(kernel.execution_state == "busy" for kernel in kernels):
        note_use()
    terminals = getattr(server.web_app.settings.get("terminal_manager"), "terminals", {}).values()
    last_use = max([used_at, *(each.last_activity.timestamp() for each in [*kernels, *terminals])])
    if time.time() - last_use > idle_limit:
        server.log.warning("Ending, after %g seconds without use", idle_limit)
        timer.stop()
        server.stop()


server.contents_manager.register_post_save_hook(note_use)
timer = PeriodicCallback(stop_if_idle, 1000 * min(idle_limit / 4, 10))
if idle_limit > 0:
    server.io_loop.add_callback(timer.start)
server.start()
