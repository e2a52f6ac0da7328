"""The true regret of EconML's policy tree and causal forest, on the logs of honesty.py.

python benchmarks/regret.py [--runs 40] [--cases 2000] [MODEL ...]

Regret is the value of the best action for every case, less the method's; honesty.py prints that of
`fit`. The peers keep their defaults but for the tree's depth. This needs EconML, and not lcp-mip.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from econml.dml import CausalForestDML
from econml.policy import DRPolicyTree
from simulations import GAIN, Cases, cases_of, fresh_cases


def regrets(model: str, cases: int, seed: int, fresh: Cases) -> dict[str, float]:
    drawn = cases_of(model, cases, seed)
    logged = drawn.log["reward"], drawn.log["action"]
    known = {"X": drawn.features, "sample_weight": drawn.log.get("case:weight")}
    tree = DRPolicyTree(max_depth=2, random_state=seed).fit(*logged, **known)
    forest = CausalForestDML(discrete_treatment=True, n_jobs=1, random_state=seed)
    treated = {
        "humans": np.full(len(fresh.effect), np.nan),
        "DRPolicyTree": tree.predict(fresh.features),
        "causal forest": forest.fit(*logged, **known).effect(fresh.features) > 0,
    }
    return {name: fresh.best_gain - fresh.gain(actions) for name, actions in treated.items()}


def main(models: list[str], runs: int, cases: int) -> None:
    print(f"Mean regret (standard error) over {runs} logs of {cases} cases")
    for model in models or GAIN:
        fresh = fresh_cases(model)
        found = pd.DataFrame(regrets(model, cases, seed, fresh) for seed in range(runs))
        cells = (f"{name} {each.mean():.3f} ({each.sem():.3f})" for name, each in found.items())
        print(f"{model:10}", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL")
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--cases", type=int, default=2000)
    warnings.simplefilter("ignore", FutureWarning)  # EconML's use of scikit-learn
    main(**vars(parser.parse_args()))
