"""Sums a dataframe on workers that come and go with the load. See docs/dask.md.

yarnctl pack .venv -o environment.tar.gz    # an environment with dask[dataframe,distributed]
python dataframe.py environment.tar.gz
"""

import sys

import dask.dataframe as dd
import pandas as pd
from distributed import Client

from yarnctl.dask import YarnCluster

sales = pd.DataFrame({"shop": [n % 3 for n in range(90_000)], "amount": range(90_000)})

with YarnCluster(environment=sys.argv[1], worker_memory="2 GiB") as cluster, Client(cluster):
    print("Dashboard:", cluster.dashboard_link)
    cluster.adapt(minimum=1, maximum=2)
    totals = dd.from_pandas(sales, npartitions=6).groupby("shop").amount.sum().compute()
    print("Totals:", totals.sort_index().tolist())
