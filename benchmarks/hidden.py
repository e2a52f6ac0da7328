"""How often hidden information is reported, and what the team then earns, on simulated lending.

python benchmarks/hidden.py test MODEL CASES RUNS
python benchmarks/hidden.py fit MODEL CASES RUNS [L]

Ten officers of different leniency approve or decline loans, and a declined loan earns 0. Where
x0 <= 0 the profit follows x1. Elsewhere it follows a signal that the log lacks, and the best team
leaves those cases to officers who see it; its true gain is 0.2.

    private  the officers see the signal
    open     they do not
    mixes    they do not, and lenient officers get the cases with high x1 and x2
    skill    they do not, and strict officers make better use of x1

`test` runs the test alone. `fit` runs the whole fit: with the officers' column, or at the strength
L without it.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import lcp_mip
from lcp_mip.scoring.cross_fitting import read_log
from lcp_mip.scoring.staff_test import LEVEL, staff_evidence, strongest

COLUMNS: dict[str, Any] = {"action": "approved", "reward": "profit"}


def lending(model: str, cases: int, seed: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A log, each loan's expected profit, and its chance of approval."""
    rng = np.random.default_rng([seed, cases])
    x = rng.uniform(-1, 1, (8, cases))
    signal, lot = rng.normal(size=(2, cases))
    if model == "mixes":
        lot += x[1] + (x[2] > 0)
    officer = pd.qcut(lot, 10, labels=False)
    profit = np.where(x[0] > 0, 1.5 * signal, 0.8 * np.sign(x[1]))
    odds = (officer - 4.5) * 1.2 / 4.5
    if model == "private":
        odds += 1.1 * np.sign(signal) * (x[0] > 0)
    if model == "skill":
        odds += (9 - officer) / 3 * x[1]
    approved = rng.random(cases) < expit(odds)
    log = pd.DataFrame(x.T).add_prefix("x").assign(officer=officer, approved=approved * 1)
    log["profit"] = approved * (profit + rng.normal(0, 0.5, cases))
    return log, profit, expit(odds)


def tested(model: str, cases: int, seed: int) -> dict[str, float]:
    log = read_log(lending(model, cases, seed)[0], human="officer", **COLUMNS)
    return {"reported": strongest(staff_evidence(log, lambda: None))[1] < LEVEL}


def fitted(model: str, cases: int, seed: int, hidden: str | None = None) -> dict[str, float]:
    options: Any = {"exclude": "officer", "hidden": hidden} if hidden else {"human": "officer"}
    found = lcp_mip.fit(lending(model, cases, seed)[0], threads=1, **COLUMNS, **options)
    fresh, profit, chance = lending(model, 100_000, seed)
    # A deferred case counts as decided by the staff's average, whichever officer gets it.
    approved = found.team.predict(fresh)["action"].to_numpy(float, na_value=np.nan)
    gain = float(np.nansum((approved - chance) * profit) / len(fresh))
    low, record = found.heldout.gain_over_human.low, found.diagnostics.hidden
    return {
        "reported": record.detected,
        "strength": record.strength,
        "true gain": gain,
        "lower limit": low,
        "limit holds": low <= gain,
    }


if __name__ == "__main__":
    job, model, cases, runs, *strength = sys.argv[1:]
    trial = {"test": tested, "fit": fitted}[job]
    results = [trial(model, int(cases), seed, *strength) for seed in range(int(runs))]
    print(*sys.argv[1:], pd.DataFrame(results).astype(float).mean().round(3).to_dict())
