"""Dask on YARN.

from distributed import Client
from yarnctl.dask import YarnCluster

with YarnCluster(environment="environment.tar.gz", n_workers=4) as cluster, Client(cluster) as client:
    print(client.submit(sum, [1, 2]).result())
"""

try:
    from ._cluster import YarnCluster
except ModuleNotFoundError as missing:
    if missing.name not in ("dask", "distributed"):
        raise
    raise ModuleNotFoundError('yarnctl.dask needs Dask: pip install "dask[distributed]"', name=missing.name) from None

__all__ = ["YarnCluster"]
