"""Runs this project's own functions, with a larger worker for the tasks that need one. See docs/dask.md.

Start it in this folder, from a virtualenv or a conda environment that has Dask: python groups.py
"""

import primes
from distributed import Client, get_worker

from yarnctl.dask import YarnCluster


def sieve(limit: int) -> str:
    return f"{primes.count_below(limit)} primes below {limit}, counted on {get_worker().name}"


with YarnCluster() as cluster, Client(cluster) as client:
    parts = [client.submit(primes.count_between, low, low + 10_000) for low in range(0, 100_000, 10_000)]
    print(sum(client.gather(parts)), "primes below 100000")

    cluster.add_worker_group("big", memory="3 GiB", resources={"big": 1})
    for line in client.gather(client.map(sieve, [10**5, 10**6, 10**7, 10**8], resources={"big": 1})):
        print(line)
