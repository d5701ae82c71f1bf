"""What a cluster with no `environment` takes from this process: its Python, and its project."""

from __future__ import annotations

import logging
import sys
from pathlib import Path

logger = logging.getLogger("yarnctl.dask")


def current_python() -> str:
    """Workers must match this process. A notebook's kernel, unlike a shell, often runs in one that is not active."""
    is_environment = sys.prefix != sys.base_prefix or Path(sys.prefix, "conda-meta").is_dir()
    return sys.prefix if is_environment else "auto"


def current_workdir() -> str:
    """A home is refused as a workdir, yet notebooks often start there, and their own functions need no files."""
    here = Path.cwd()
    if Path.home().resolve().is_relative_to(here) and not (here / ".yarnctlignore").exists():
        logger.warning(
            "%s is your home folder, or holds it, so it is not sent and workers cannot import from it. "
            "If they must, work in a folder of the project's own, or name one as workdir",
            here,
        )
        return "none"
    return "."


def import_folders(workdir: str) -> list[str]:
    """Return the folders within a workdir from which this process imports, such as that of its script."""
    if workdir == "none":
        return []
    root = Path(workdir.removeprefix("file://")).resolve()
    environment = Path(sys.prefix).resolve()
    folders = (Path(entry).resolve() for entry in sys.path)
    return [str(f.relative_to(root)) for f in folders if root in f.parents and not f.is_relative_to(environment)]
