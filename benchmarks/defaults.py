"""Times ordinary requests under the default `--max-bins auto`, each in a process of its own.

Usage: python benchmarks/defaults.py [NAME ...] [--all] [--threads N]

Each should be proved optimal or infeasible within 30 s and 3 GB. It prints Markdown.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

import lcp_mip


def generated(cases, features, actions=2, humans=1, levels=(), binary=False, edge=0.3):
    """Each reward follows one feature, under noise twice as strong. Text says nothing."""
    rng = np.random.default_rng([cases, features, actions, humans])
    numbers = rng.normal(size=(cases, features))
    X = pd.DataFrame(numbers > 0.5 if binary else numbers.round(2)).astype(float).add_prefix("f")
    for k, count in enumerate(levels):
        X[f"text{k}"] = pd.Series(rng.integers(0, count, cases)).map("level {}".format)
    labels = np.arange(actions + humans)
    rewards = numbers[:, labels % 4] * (-1) ** (labels // 4) / 2
    rewards += rng.normal(size=rewards.shape) + edge * (labels >= actions)
    human = pd.DataFrame(rewards[:, actions:]).add_prefix("h")
    group = pd.DataFrame({"group": np.digitize(numbers[:, 0] + rng.normal(size=cases), [-1, 0, 1])})
    return lcp_mip.Instance(X, rewards[:, :actions], human, cases=group)


def trees(router, policy, **limits):
    return {"router": router and f"tree:{router}", "policy": f"tree:{policy}", **limits}


def capacities(humans, share):
    return {"capacity": {f"h{k}": share for k in range(humans)}}


LINEAR = {"router": "linear:2", "policy": "linear:2"}
QUICK = {
    "3,000 features": ({"cases": 1500, "features": 3000}, {}),
    "a million cases": ({"cases": 1_000_000, "features": 12}, {}),
    "text of 600 levels": ({"cases": 20_000, "features": 6, "levels": (600, 30)}, {}),
    "24 actions": ({"cases": 8000, "features": 15, "actions": 24}, {}),
    "depths (2,2), 30 capacities": (
        {"cases": 4000, "features": 12, "humans": 30},
        trees(2, 2, **capacities(30, 0.15)),
    ),
    "depths (2,2), 12 humans, a cap": (
        {"cases": 1500, "features": 8, "humans": 12, "edge": 0},
        trees(2, 2, max_ai_share={"1": 0.05}),
    ),
    "depths (2,3)": ({"cases": 8000, "features": 40}, trees(2, 3)),
    "depths (3,2)": ({"cases": 3000, "features": 15}, trees(3, 2)),
    "linear:2, text of 60 levels": ({"cases": 4000, "features": 8, "levels": (60,)}, LINEAR),
    "caps that cannot hold": (
        {"cases": 3000, "features": 8, "actions": 5},
        {"max_ai_share": dict.fromkeys("01234", 0.18), "max_deferral": 0.2},
    ),
}
MORE = {
    "400 yes/no features": ({"cases": 30_000, "features": 400, "binary": True}, {}),
    "200,000 cases, 200 features": ({"cases": 200_000, "features": 200}, {}),
    "60 humans": ({"cases": 20_000, "features": 15, "humans": 60}, {}),
    "60 capacities": ({"cases": 5000, "features": 10, "humans": 60}, capacities(60, 0.3)),
    "depths (2,2), 200,000 cases": ({"cases": 200_000, "features": 20}, trees(2, 2)),
    "depths (2,2), 10 actions": ({"cases": 3000, "features": 12, "actions": 10}, trees(2, 2)),
    "depths (2,2), text": ({"cases": 5000, "features": 6, "levels": (200, 20)}, trees(2, 2)),
    "depths (2,2), parity": (
        {"cases": 3000, "features": 10, "humans": 3},
        trees(2, 2, parity={"group": 0.02}, max_deferral=0.3, min_leaf=50),
    ),
    "depths (2,1)": ({"cases": 3000, "features": 10}, trees(2, 1)),
    "depths (1,4)": ({"cases": 4000, "features": 20}, trees(1, 4)),
    "depths (3,3)": ({"cases": 2000, "features": 10}, trees(3, 3)),
    "depths (3,2), a budget": ({"cases": 2000, "features": 10}, trees(3, 2, max_deferral=0.2)),
    "depths (3,2), a leaf size": ({"cases": 3000, "features": 15}, trees(3, 2, min_leaf=50)),
    "depths (3,2), parity": (
        {"cases": 3000, "features": 10},
        trees(3, 2, parity={"group": 0.02}, min_leaf=30),
    ),
    "depths (3,1), 3 capacities, a cap": (
        {"cases": 3000, "features": 10, "humans": 3},
        trees(3, 1, max_ai_share={"0": 0.1}, **capacities(3, 0.2)),
    ),
    "depths (3,1), yes/no features, a leaf size": (
        {"cases": 100, "features": 6, "binary": True},
        trees(3, 1, min_leaf=2),
    ),
    "depths (4,1), a budget": ({"cases": 2000, "features": 10}, trees(4, 1, max_deferral=0.2)),
    "depths (4,2)": ({"cases": 2000, "features": 10}, trees(4, 2)),
    "80 actions, each capped": (
        {"cases": 5000, "features": 10, "actions": 80},
        {"max_ai_share": dict.fromkeys(map(str, range(80)), 0.2)},
    ),
    "depth 6 alone": ({"cases": 5000, "features": 30}, trees(None, 6)),
    "depths (1,3), a cap": ({"cases": 4000, "features": 15}, trees(1, 3, max_ai_share={"0": 0.1})),
    "500 features, a cap": ({"cases": 2000, "features": 500}, {"max_ai_share": {"0": 0.1}}),
    "caps that only finer bins keep": (
        {"cases": 5000, "features": 30, "actions": 3},
        {"max_ai_share": dict.fromkeys("012", 0.302), "max_deferral": 0.1},
    ),
    "linear:3": ({"cases": 3000, "features": 25}, {"router": "linear:3", "policy": "linear:3"}),
    "linear:2 router": ({"cases": 10_000, "features": 40}, {"router": "linear:2"}),
    "sets of levels": (
        {"cases": 10_000, "features": 8, "levels": (7, 8, 80)},
        {"levels": "groups"},
    ),
}


def measured(name, threads):
    shape, options = (QUICK | MORE)[name]
    instance = generated(**shape)
    began, worked = time.perf_counter(), time.process_time()
    result = lcp_mip.solve(instance, **options, threads=threads)
    seconds = f"{time.perf_counter() - began:.1f} | {time.process_time() - worked:.1f}"
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    features = len(result.features) if result.features else "all"
    size = f"{shape['cases']:,} × {instance.features.shape[1]:,}"
    found = f"{result.status} | {result.max_bins} | {features}"
    return f"| {name} | {size} | {found} | {seconds} | {gigabytes:.2f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--all", action="store_true", help="also the longer list of requests")
    parser.add_argument("--threads", type=int, help="default: every core")
    arguments = parser.parse_args()
    print("| request | cases × features | status | bins | features | seconds | CPU seconds | GB |")
    print("|---|---|---|---|---|---|---|---|")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name in arguments.names or (QUICK | MORE if arguments.all else QUICK):
            print(pool.submit(measured, name, arguments.threads).result(), flush=True)


if __name__ == "__main__":
    main()
