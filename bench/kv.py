"""Prints, as JSON, the key-value reads and writes a second of one Python client, for yarnctl and for Skein.

Run it with an interpreter that has both packages, in a shell with a cluster's variables. The two take turns, and
each figure is the median of its rounds. yarnctl's writes are saved to HDFS before they return; Skein's are not.
"""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import skein

import yarnctl

SPEC = {
    "name": "bench-kv",
    # Skein's JVM needs this much to stay within YARN's limit on virtual memory.
    "master": {"resources": {"memory": 2048, "vcores": 1}},
    "services": {"idle": {"resources": {"memory": 128, "vcores": 1}, "script": "sleep 3600"}},
}
VALUE = bytes(100)
ROUNDS, SECONDS, THREADS = 5, 1.0, 16


def rate(operation, threads):
    def repeat(deadline):
        count = 0
        while time.perf_counter() < deadline:
            operation()
            count += 1
        return count

    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(repeat, [start + SECONDS] * threads)) / (time.perf_counter() - start)


def measure(store):
    store["key"] = VALUE
    return {
        "reads_per_second": rate(lambda: store["key"], 1),
        "writes_per_second": rate(lambda: store.__setitem__("key", VALUE), 1),
        f"writes_per_second_{THREADS}_threads": rate(lambda: store.__setitem__("key", VALUE), THREADS),
    }


def main():
    with yarnctl.Client().submit(SPEC) as ours, skein.Client(log=False) as driver:
        theirs = driver.submit_and_connect(skein.ApplicationSpec.from_dict(SPEC))
        try:
            # The first round is dropped: it warms up Skein's JVM.
            rounds = [{"yarnctl": measure(ours.kv), "Skein": measure(theirs.kv)} for _ in range(ROUNDS + 1)][1:]
        finally:
            theirs.shutdown()
    medians = {
        name: {figure: round(statistics.median(each[name][figure] for each in rounds)) for figure in figures}
        for name, figures in rounds[0].items()
    }
    print(json.dumps(medians, indent=2))


if __name__ == "__main__":
    main()
