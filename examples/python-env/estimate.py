"""Estimate pi from random points, with different points on each rank."""

import os
from pathlib import Path

import numpy as np

rank = int(os.environ["YARNCTL_RANK"])
points = np.random.default_rng(rank).random((1_000_000, 2))
pi = 4 * np.mean((points**2).sum(axis=1) < 1)

Path("result.txt").write_text(f"{pi}\n")
print(f"rank {rank}: pi is about {pi:.2f}, by numpy from {Path(np.__file__).parent}")
