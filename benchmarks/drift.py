"""How often does `predict` warn of drift: with none, after a shift, and with gaps filled in?

python benchmarks/drift.py [--teams 20] [--samples 25]
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd

from lcp_mip import Instance, solve

TRAINING_SIZES, SAMPLE_SIZES = (300, 5_000), (1, 10, 100, 1_000, 20_000)
CHANGES = {
    "none": lambda cases: cases,
    "a shifted": lambda cases: cases.assign(a=cases["a"] + 0.5),
    "b filled": lambda cases: cases.fillna({"b": 0.0}),
}


def population(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """Four normal features, of which `b` lacks a fifth of its values, and a skewed text one."""
    cases = pd.DataFrame(rng.normal(size=(count, 4)), columns=list("abcd"))
    ward = pd.Categorical.from_codes(rng.geometric(0.5, count).clip(max=4) - 1, list("wxyz"))
    return cases.assign(b=cases["b"].mask(rng.random(count) < 0.2), ward=ward)


def noisy_team(rng: np.random.Generator, count: int):
    """Noise makes the search choose small leaves, whose shares in training mislead the most."""
    cases = population(rng, count)
    gain = np.sign(cases["a"]) + 2 * cases["b"].isna() + rng.normal(0, 2, count)
    gamma = pd.DataFrame({"wait": 0.0, "call": gain})
    human = (cases["ward"] == "x") + rng.normal(0, 2, count)
    return solve(Instance(cases, gamma, human), max_bins=32, threads=1).team


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teams", type=int, default=20)
    parser.add_argument("--samples", type=int, default=25, help="of each size, for each team")
    options = parser.parse_args()
    rng, rows = np.random.default_rng(0), []
    for trained, _ in product(TRAINING_SIZES, range(options.teams)):
        team = noisy_team(rng, trained)
        for count, _ in product(SAMPLE_SIZES, range(options.samples)):
            cases = population(rng, count)
            rows += [
                (name, trained, count, bool(team.drift(change(cases))))
                for name, change in CHANGES.items()
            ]
    found = pd.DataFrame(rows, columns=["change", "training cases", "new cases", "warned"])
    shares = found.pivot_table("warned", ["change", "training cases"], "new cases", sort=False)
    print(shares.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
