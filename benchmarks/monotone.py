"""What --monotone costs in time: python benchmarks/monotone.py

Each row is a solve on one thread, with no trends, with those that the scores follow, and with
their opposites. A monotone solve includes the free one, by which it reports what the trends cost.
"""

import time

import numpy as np
import pandas as pd
from timing import print_table

import lcp_mip

SHAPES = (1_000, 10), (10_000, 10)
OTHER_OPTIONS = (
    {"router": None},
    {"policy": "linear:2"},
    {"policy": "scorecard"},
    {"max_deferral": 0.1},
    {"max_ai_share": {"approve": 0.1}},
    {"min_leaf": 30},
    {"router": None, "policy": "tree:3"},
)


def simulated(cases, features):
    """Approving gains with x0 and loses with x1, and the humans are better where x2 is high."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(cases, features))).add_prefix("x")
    noise = rng.normal(size=(cases, 3))
    effect = X.x0 - 0.7 * X.x1 + 0.5 * (X.x3 > 0)
    gamma = pd.DataFrame({"decline": noise[:, 0], "approve": effect + noise[:, 1]})
    return lcp_mip.Instance(X, gamma, noise[:, 2] + (X.x2 > 0.5))


def problems():
    """A name, an instance, the signs that its scores follow, and options."""
    credit, signs = lcp_mip.read_instance("instances/credit.csv"), {"x0": 1, "x1": -1}
    for options in ({}, *OTHER_OPTIONS):
        yield "credit", credit, {"months": -1, "amount": -1}, options
    for cases, features in SHAPES:
        yield f"{cases:,} × {features}", simulated(cases, features), signs, {}
    for options in OTHER_OPTIONS:
        yield "2,000 × 8", simulated(2_000, 8), signs, options


def timed(instance, signs, options):
    """CPU seconds and bins. The quickest of some runs counts, as the first may compile."""
    times, monotone = [], signs and {"approve": signs}
    while len(times) < 2 or sum(times) < 1:
        began = time.process_time()
        result = lcp_mip.solve(instance, threads=1, monotone=monotone, **options)
        times.append(time.process_time() - began)
    return min(times), result.max_bins


def rows():
    for name, instance, followed, options in problems():
        free, free_bins = timed(instance, None, options)
        cells = []
        for signs in (followed, {column: -sign for column, sign in followed.items()}):
            seconds, bins = timed(instance, signs, options)
            cells.append(f"{seconds / free:.1f}×" + f" ({bins} bins)" * (bins != free_bins))
        yield name, ", ".join(f"{key} {value}" for key, value in options.items()), free, *cells


if __name__ == "__main__":
    head = "cases", "options", "free, CPU s", "followed", "opposed"
    print_table("Monotone policies", head, rows())
