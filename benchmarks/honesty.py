"""Is what `fit` says true of the team that it saves?

python benchmarks/honesty.py [--runs 40] [--first-seed 0] [--cases 2000] [MODEL ...]
"""

import argparse

import numpy as np
import pandas as pd
from simulations import GAIN, NO_GAIN, Cases, cases_of, fresh_cases

from lcp_mip import fit


def trial(model: str, cases: int, seed: int, fresh: Cases) -> dict[str, float]:
    log = cases_of(model, cases, seed).log
    found = fit(log, action="action", reward="reward", seed=seed, threads=1)
    action = found.team.predict(fresh.features)["action"]
    true, said = fresh.gain(action.to_numpy(float, na_value=np.nan)), found.heldout.gain_over_human
    return {
        "true gain": true,
        "expected": said.value,
        "low": said.low,
        "covers": said.low <= true <= said.high,
        "claims": said.low > 0,
    }


def main(models: list[str], runs: int, first_seed: int, cases: int) -> None:
    print(f"Means over {runs} logs of {cases} cases")
    for model in models or (*NO_GAIN, *GAIN):
        fresh = fresh_cases(model)
        seeds = range(first_seed, first_seed + runs)
        trials = pd.DataFrame(trial(model, cases, seed, fresh) for seed in seeds)
        figures = "  ".join(f"{name} {mean:.3f}" for name, mean in trials.mean().items())
        regret = fresh.best_gain - trials["true gain"]
        print(f"{model:10}{figures}  regret {regret.mean():.3f} ({regret.sem():.3f})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL")
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=2000)
    main(**vars(parser.parse_args()))
