"""What --monotone costs in time: python benchmarks/monotone.py

Each row is a default solve, on one thread, with trends that the scores follow or oppose.
"""

import time

import numpy as np
import pandas as pd
from timing import print_table

import lcp_mip

SHAPES = (500, 5), (1_000, 10), (10_000, 10), (100_000, 10)


def simulated(cases, features):
    """Action 1 gains with x0 and loses with x1, and the humans are better where x2 is high."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(cases, features))
    effect = X[:, 0] - 0.7 * X[:, 1] + 0.5 * (X[:, 3] > 0)
    noise = rng.normal(size=(cases, 3))
    gamma = np.column_stack([np.zeros(cases), effect]) + noise[:, :2]
    return lcp_mip.Instance(pd.DataFrame(X).add_prefix("x"), gamma, noise[:, 2] + (X[:, 2] > 0.5))


def problems():
    credit = lcp_mip.read_instance("instances/credit.csv")
    yield "credit", credit, "followed", {"approve": {"months": -1, "amount": -1}}
    yield "credit", credit, "opposed", {"approve": {"months": 1, "amount": 1}}
    for cases, features in SHAPES:
        name, instance = f"{cases:,} × {features}", simulated(cases, features)
        yield name, instance, "followed", {"1": {"x0": 1, "x1": -1}}
        yield name, instance, "opposed", {"1": {"x0": -1, "x1": 1}}
        yield name, instance, "all opposed", {"1": {f"x{k}": 2 * (k == 1) - 1 for k in range(features)}}


def timed(instance, **options):
    began = time.process_time()
    result = lcp_mip.solve(instance, threads=1, **options)
    return time.process_time() - began, result


def rows(**options):
    for name, instance, kind, monotone in problems():
        if kind == "followed":
            timed(instance, monotone=monotone, max_bins=4, **options)  # loads the kernels
            free, _ = timed(instance, **options)
        seconds, result = timed(instance, monotone=monotone, **options)
        yield name, kind, result.max_bins, free, seconds, seconds / free


if __name__ == "__main__":
    head = "cases", "trends", "bins", "free, CPU s", "monotone, CPU s", "times"
    print_table("Monotone policies", head, rows())
