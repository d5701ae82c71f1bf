"""The script of a Dask container. It is shipped as yarnctl_dask.py, beside the package _node."""

import importlib
import os
import sys

if __name__ == "__main__":
    sys.path.insert(0, os.getcwd())  # where the spec's files are
    importlib.import_module("_yarnctl_dask.main").main()
elif __name__ == "__mp_main__":  # as multiprocessing loads this file in a nanny's worker
    importlib.import_module("_yarnctl_dask.main").prepare_nannys_worker()
