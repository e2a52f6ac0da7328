"""Simulated logs with known truths, for honesty.py and regret.py.

Five features are uniform from -1 to 1. The reward is x2 + x3², plus the effect if treated, plus
standard normal noise. Humans treat more often as x2 rises, so the raw comparison is confounded.
"""

import numpy as np
import pandas as pd

from lcp_mip import Team
from lcp_mip.core.value import assess, decisions_on
from lcp_mip.paper.population import Population, choice_of

MODELS = ("step", "linear", "xor", "expert")


def population(model: str, cases: int, rng: np.random.Generator) -> Population:
    X = rng.uniform(-1, 1, (cases, 5))
    x0, x1, x2, x3, _ = X.T
    # Where x0 > 0.2 the expert's effect follows four features, and humans are right nine times in
    # ten. Elsewhere it follows one, and they are no better than in the other models.
    hard, total = x0 > 0.2, X[:, 1:].sum(axis=1)
    effect = {
        "null": np.zeros(cases),
        "step": np.where(x0 > 0.2, 0.5, -0.5),
        "linear": x0 + 0.5 * x1,
        "xor": np.sign(x0 * x1),
        "expert": np.sign(np.where(hard, total, x1)),
    }[model]
    choice = 0.5 + 0.25 * x2
    if model == "expert":
        choice = np.where(hard, choice_of(total > 0, np.full(cases, 0.9)), choice)
    base = x2 + x3**2
    outcomes = np.column_stack([base, base + effect])
    return Population(pd.DataFrame(X).add_prefix("x"), outcomes, choice, noise=1.0)


def log_of(model: str, cases: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, 1])
    return population(model, cases, rng).log(rng)


class Truth:
    """True values, as means over many fresh cases."""

    def __init__(self, model: str, cases: int = 20_000) -> None:
        self.instance = population(model, cases, np.random.default_rng(0)).truth()
        self.human = float(self.instance.human.mean())
        self.oracle = float(self.instance.gamma.max(axis=1).mean())

    def value(self, team: Team) -> float:
        return assess(decisions_on(team, self.instance), self.instance, team.conditions).value
