"""Fit y = 3x + 1 by gradient descent, and save the result as model.json."""

import argparse
import json
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--steps", type=int, required=True)
args = parser.parse_args()

points = [(x / 50, 3 * x / 50 + 1) for x in range(50)]
slope = intercept = 0.0
for _ in range(args.steps):
    errors = [(x, slope * x + intercept - y) for x, y in points]
    slope -= args.lr * 2 * sum(x * error for x, error in errors) / len(points)
    intercept -= args.lr * 2 * sum(error for _, error in errors) / len(points)

loss = sum((slope * x + intercept - y) ** 2 for x, y in points) / len(points)
print(f"lr {args.lr}, {args.steps} steps: loss {loss:.6f}")
Path("model.json").write_text(json.dumps({**vars(args), "slope": slope, "intercept": intercept, "loss": loss}))
