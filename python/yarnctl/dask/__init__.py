"""Dask on YARN.

from distributed import Client
from yarnctl.dask import YarnCluster

with YarnCluster(n_workers=4) as cluster, Client(cluster) as client:
    print(client.submit(sum, [1, 2]).result())
"""

try:
    from ._cluster import YarnCluster
    from ._groups import WorkerGroup
except ModuleNotFoundError as missing:
    if missing.name not in ("dask", "distributed"):
        raise
    raise ModuleNotFoundError('yarnctl.dask needs Dask: pip install "dask[distributed]"', name=missing.name) from None

__all__ = ["WorkerGroup", "YarnCluster"]
