"""Applicants, and teams with random scorecards in every shape that a rule can read them."""

import numpy as np
import pandas as pd

from lcp_mip import Instance, Team
from lcp_mip.core.rules import AI, AtMost, Equals, IsMissing, Leaf, Split
from lcp_mip.core.scorecard import CardLine, Clause, Cutoff, LeadAtMost, Scorecard, Slope, Winner

TERMS = (
    Slope("age", 20, 5, 12),
    Slope("debt", 0.1, 0.1, 6, 2),
    (Clause(AtMost("debt", 0.45), False),),
    (Clause(IsMissing("debt")),),
    (Clause(Equals("married", "no"), False),),
    (Clause(Equals("town", "York"), False),),
    (Clause(Equals("town", "Hull", missing=True), False),),
    (Clause(Equals("town", "Bath", missing=True)), Clause(AtMost("age", 40.5))),
    (Clause(Equals("town", "York"), False), Clause(AtMost("debt", 0.25, missing=True), False)),
)


def applicants(count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 95, count),
            "debt": np.where(rng.random(count) < 0.1, np.nan, rng.integers(0, 20, count) / 20),
            "married": rng.choice(["no", "yes"], count),
            "town": rng.choice(["York", "Hull", "Bath", None], count),
        }
    )


def instance_of(actions, humans=("staff",)):
    cases = applicants(500)
    zeros = (pd.DataFrame(0.0, cases.index, list(names)) for names in (actions, humans))
    return Instance(cases, *zeros)


def random_card(rng, role, options, one_total):
    """Its totals are near each other, so that ties are common."""
    points = rng.integers(-2, 3, (len(TERMS), options))
    points[:, 0] *= not one_total
    lines = tuple(
        CardLine(term, tuple(own.tolist())) for term, own in zip(TERMS, points, strict=True)
    )
    means = Scorecard(role, (0,) * options, lines).totals(applicants(100)).mean(axis=1)
    return Scorecard(role, tuple((-means).astype(int).tolist()), lines)


def random_team(seed, actions):
    rng, count = np.random.default_rng(seed), len(actions)
    humans = ("Ann", "Bo") if seed % 4 == 3 else ("staff",)
    card = random_card(rng, "policy", count, count == 2 and seed % 5 > 0)
    own = random_card(rng, "router", len(humans) + 1, len(humans) == 1)

    def split(card, option, yes, no):
        return Split(LeadAtMost(card, option, int(rng.integers(-1, 4))), yes, no)

    every, action = tuple(range(count)), int(rng.integers(count))
    sides = [every, tuple(k for k in every if k != action), (action,), every[::-1]]
    among, instead = (sides[k] for k in rng.permutation(4)[:2])
    cutoff = Cutoff(action, int(rng.integers(-2, 3)), instead)
    policy = [
        Winner(card, tuple(map(Leaf, every)), every),
        Winner(card, tuple(map(Leaf, every)), among, cutoff),
        split(card, 1, Leaf(0), Leaf(1)),
    ][seed % 3]
    router = [
        split(card, None, Leaf(0), Leaf(AI)),
        Split(AtMost("age", 30.5), Leaf(0), split(card, action, Leaf(AI), Leaf(0))),
        split(own, 1, Leaf(AI), Leaf(0)),
        split(own, 0, split(own, 1, Leaf(1), Leaf(0)), Leaf(AI)),
    ][seed % 4]
    return Team.on(instance_of(actions, humans), router, policy)
