"""`gain_over_human` has one rival in every command."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip import Instance, compare, cross_fit, evaluate, fit, frontier
from lcp_mip.core.clock import Clock
from lcp_mip.validation.folds import forward_folds
from tests.scoring.logs import QUICK

COST = {"Ann": 0.1, "Bo": 0.3, "Cy": 0.0}
SKILL = {"Ann": 0.0, "Bo": 2.0, "Cy": -1.0}
OPTIONS = {"router": "tree:1", "policy": "tree:1", "cost": COST}


@pytest.fixture(scope="module")
def dealt():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"x": rng.integers(4, size=600), "action": rng.integers(2, size=600)})
    log["who"] = rng.choice(list(SKILL), 600)
    log["reward"] = log["who"].map(SKILL) + 3 * log["action"] * (log["x"] > 1)
    log["reward"] += rng.normal(size=600)
    return cross_fit(log, human="who", **QUICK)


def as_logged(cases):
    return (cases.cases["case:reward"] - cases.cases["case:human"].astype(str).map(COST)).mean()


def best_person(cases):
    return cases.human[:, cases.humans.index("Bo")].mean() - COST["Bo"]


@pytest.mark.parametrize("rival", [as_logged, best_person])
def test_every_command_measures_the_gain_over_the_same_people(dealt, rival):
    assert best_person(dealt) > as_logged(dealt) + 1
    instance = dealt
    if rival is best_person:  # nothing says who decided
        instance = Instance.from_table(dealt.to_table().drop(columns="case:human"))
    (fold,) = forward_folds(instance, 2, 0, Clock())
    whole, held = pytest.approx(rival(instance)), pytest.approx(rival(fold.test))

    found = fit(instance, **OPTIONS)
    assert found.heldout.human.value == whole
    assert found.heldout.team.value - found.heldout.gain_over_human.value == whole

    checked = evaluate(found.team, instance)
    assert checked.human.value == whole and checked.value - checked.gain_over_human.value == whole
    name = "the humans alone" if rival is as_logged else "the best human alone"
    assert all(name in str(x).splitlines()[0] for x in (found, evaluate(found.team, fold.test)))
    assert checked.saved_cost == pytest.approx(found.heldout.saved_cost)
    parts = checked.saved_cost + checked.gain_in_outcomes.value
    by_leaf = sum(leaf.share * leaf.gain_over_human.value for leaf in checked.leaves["router"])
    assert [parts, by_leaf] == pytest.approx([checked.gain_over_human.value] * 2)

    curve = frontier(instance, budgets=[1], folds=2, **OPTIONS)
    (point,) = curve.points
    assert curve.human.value == held and point.heldout.value - point.gain_over_human.value == held

    staff = compare(instance, folds=2, **OPTIONS).methods["human"]
    assert staff.value == whole and staff.heldout.value == held
    gain = point.gain_over_human
    assert (-staff.difference.high, -staff.difference.low) == pytest.approx((gain.low, gain.high))
