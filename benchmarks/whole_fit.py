"""The default `fit` beside EconML's policy tree, from a log to a rule: wall time and peak memory.

python benchmarks/whole_fit.py [CASES ...]

Each fit has a fresh process, in which small fits come first. The peer is a greedy tree of depth 2,
with histogram boosting for both models in five folds, as many as `fit` scores in. Its boosting
stops early, and it is handed its text as indicators. It gives no router and no verdict.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

SIZES = 20_000, 100_000, 400_000, 1_000_000
WARM_UP = 1_500, 13_000  # cases; large logs have kernels of their own


def loans(cases):
    """Ten numbers and two texts. The staff know most where x4 is high."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(cases, 10)).round(2)).add_prefix("x")
    X["region"] = rng.choice(["north", "east", "south", "west", "coast", "hills"], cases)
    X["client"] = rng.choice(["new", "known"], cases)
    effect = np.where(X.x0 > -0.3, 0.8, -0.6) + 0.5 * (X.x1 > 1) - 0.4 * (X.region == "coast")
    action = rng.random(cases) < 0.5 + np.where(X.x4 > 0.5, 0.3, 0.1) * np.sign(effect)
    return X, action.astype(int), action * effect + 0.5 * X.x2 + rng.normal(size=cases)


def ours(X, action, reward):
    import lcp_mip

    log = X.assign(action=action, reward=reward)
    return lambda: lcp_mip.fit(log, action="action", reward="reward")


def econml(X, action, reward):
    from econml.policy import DRPolicyTree
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    warnings.simplefilter("ignore", FutureWarning)  # EconML's use of scikit-learn
    tree = DRPolicyTree(
        model_regression=HistGradientBoostingRegressor(early_stopping=True, random_state=0),
        model_propensity=HistGradientBoostingClassifier(early_stopping=True, random_state=0),
        cv=5,
        max_depth=2,
        random_state=0,
    )
    numbers = pd.get_dummies(X, drop_first=True).to_numpy(float)
    return lambda: tree.fit(np.asarray(reward), np.asarray(action), X=numbers)


def measured(entrant, cases):
    """Wall seconds, and the peak gigabytes of the whole process."""
    for few in WARM_UP:
        entrant(*loans(few))()
    fit = entrant(*loans(cases))
    began = time.perf_counter()
    fit()
    return time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(sizes):
    print("| cases | `fit`, s | EconML, s | `fit`, GB | EconML, GB |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for cases in sizes:
            seconds, peaks = zip(*pool.map(measured, [ours, econml], [cases] * 2), strict=True)
            print(f"| {cases:,} |", *(f"{x:.1f} |" for x in seconds + peaks), flush=True)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or SIZES)
