"""Time and memory of scoring, and the share of that time that threads do not share.

python benchmarks/scoring.py CASES
"""

import resource
import sys
import time

import numpy as np
import pandas as pd

from lcp_mip.scoring.cross_fitting import score
from lcp_mip.scoring.log import LARGE


def wide_log(cases: int) -> pd.DataFrame:
    """Twenty features and three actions."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, cases))
    liking = np.array([np.zeros(cases), 0.5 * X[0], 0.8 * (X[1] > 0)])
    action = (liking + rng.gumbel(size=(3, cases))).argmax(axis=0)
    effect = (action == 1) * (X[3] > 0) + (action == 2) * X[4] * X[5]
    reward = X[2] + np.sin(X[0]) + effect + rng.normal(size=cases)
    return pd.DataFrame(X.T, copy=False).add_prefix("x").assign(action=action, reward=reward)


if __name__ == "__main__":
    log = wide_log(int(sys.argv[1]))
    score(wide_log(LARGE + 1), action="action", reward="reward")  # loads the kernels
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    clocks = time.perf_counter, time.process_time, time.thread_time
    began = np.array([clock() for clock in clocks])
    score(log, action="action", reward="reward")
    wall, total, serial = [clock() for clock in clocks] - began
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(
        f"{len(log):,} cases: {wall:.1f} s, {total:.1f} CPU s ({serial / total:.0%} in the main "
        f"thread); {added / 1024:,.0f} MB beyond the log"
    )
