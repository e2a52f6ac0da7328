"""Seeded random instances, and the one check that every solver's answer must pass."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.rules import Split, leaf_of, leaves
from tests import oracle

SOLVERS = {
    "search": {"solver": "search"},
    "path": {"solver": "mip"},
    "flow": {"solver": "mip", "formulation": "flow", "presolve": "off"},
}
SEEDS = range(int(os.environ.get("LCP_MIP_SEEDS", "2")))  # set it higher for a longer hunt


def _with_gaps(rng, values):
    return [None if rng.random() < 0.25 else value for value in values]


COLUMNS = {
    "real": lambda rng, n: rng.normal(size=n),
    "levels": lambda rng, n: rng.integers(-1, 3, n),
    "binary": lambda rng, n: rng.integers(0, 2, n),
    "boolean": lambda rng, n: rng.random(n) < 0.5,
    "constant": lambda rng, n: np.full(n, 0.1),
    "empty": lambda rng, n: np.full(n, np.nan),
    "adjacent": lambda rng, n: 1 + rng.integers(0, 4, n) * np.finfo(float).eps,
    "extreme": lambda rng, n: rng.choice([-1.7e308, -5e-324, 0.0, 1.6e308, 1.7e308], n),
    "text": lambda rng, n: rng.choice(["a", "b", "c"], n),
    "levels?": lambda rng, n: np.array(_with_gaps(rng, rng.integers(-1, 2, n)), dtype=float),
    "real?": lambda rng, n: np.array(_with_gaps(rng, rng.normal(size=n)), dtype=float),
    "constant?": lambda rng, n: np.array(_with_gaps(rng, np.ones(n)), dtype=float),
    "boolean?": lambda rng, n: pd.array(_with_gaps(rng, rng.random(n) < 0.5), dtype="boolean"),
    "text?": lambda rng, n: _with_gaps(rng, rng.choice(["a", "b", "c"], n).tolist()),
}


def draw(
    seed, columns="levels levels binary", cases=14, actions=2, humans=1, weighted=False, tied=False
):
    """`columns` names kinds in COLUMNS; those with "?" have missing values."""
    rng = np.random.default_rng([seed, cases, actions, humans, *columns.encode()])
    X = pd.DataFrame({f"x{k}": COLUMNS[kind](rng, cases) for k, kind in enumerate(columns.split())})
    scores = rng.normal(size=(cases, actions + humans))
    scores = scores.round() if tied else scores
    weight = rng.uniform(0.2, 3, cases) * (np.arange(cases) % 5 != 4)
    return oracle.Data(
        X,
        gamma=scores[:, :actions],
        human=scores[:, actions:],
        weight=weight if weighted else np.ones(cases),
        cost=rng.uniform(-0.1, 0.3, cases) if weighted else np.zeros(cases),
        action=rng.integers(0, actions, cases),
        group=rng.choice(["a", "b", "c"][: 2 + seed % 2], cases),
        harm=rng.normal(size=scores.shape),
    )


def rescaled(data, scale, offset=0.0):
    gamma, human = data.gamma * scale + offset, data.human * scale + offset
    return replace(data, gamma=gamma, human=human, cost=data.cost * scale)


def instance_of(data):
    human = pd.DataFrame(data.human).add_prefix("h") if data.human.size else None
    cases = pd.DataFrame({"action": data.action, "group": data.group})
    if data.harm is not None:
        names = [f"gamma:{k}" for k in range(data.gamma.shape[1])]
        names += [f"human:h{k}" for k in range(data.human.shape[1])]
        cases[[f"also:harm:{name}" for name in names]] = data.harm
        if data.human.shape[1] > 1:
            cases["also:harm:logged"] = data.logged_harm
    if data.gated is not None:
        for action in range(data.gamma.shape[1]):
            cases[f"unsupported:{action}"] = data.gated & (data.action != action)
    if data.barred is not None:
        cases["may"] = ~data.barred
    return lcp_mip.Instance(
        data.X, data.gamma, human, weight=data.weight, cost=data.cost, cases=cases
    ).allowing(None if data.barred is None else {1: "may"})


def solve(solver, data, router, policy, **options):
    options = {"max_bins": "all", "threads": 1, **SOLVERS[solver], **options}
    return lcp_mip.solve(instance_of(data), router=router, policy=policy, **options)


def depth_of(rule):
    return 1 + max(depth_of(rule.yes), depth_of(rule.no)) if isinstance(rule, Split) else 0


def near(data, value):
    """Equal within 1e-9 of the rewards' spread, plus their own rounding."""
    rewards = oracle.rewards(data)
    return pytest.approx(value, rel=0, abs=1e-9 * np.ptp(rewards) + 4e-15 * np.abs(rewards).max())


def check_team(result, data, router, policy, min_leaf=1, leaf_penalty=0.0, **options):
    """The team is in the class, keeps every limit, and is worth what the result says."""
    table = data.X if data.barred is None else data.X.assign(may=~data.barred)
    team, predictions = result.team, result.team.predict(table)
    if data.barred is not None:
        assert "1" not in set(predictions["action"][data.barred].dropna())
    value, kept = oracle.score(data, predictions, **options)
    assert kept
    assert result.value == near(data, value)
    rules = [(team.policy, policy)] + ([] if router is None else [(team.router, router)])
    count = sum(len(leaves(rule)) for rule, _ in rules)
    assert result.objective == near(data, value - leaf_penalty * count)
    by_ai = (predictions["route"] == "ai").to_numpy()
    deferred = ~by_ai & (predictions["route"] != "fixed").to_numpy()
    assert result.deferral_rate == pytest.approx(np.average(deferred, weights=data.weight))
    for rule, spec in rules:
        if isinstance(spec, str):
            assert depth_of(rule) <= (int(spec[5:]) if spec.startswith("tree") else 1)
    if min_leaf > 1:
        cases = team.read(table)
        held = np.bincount(leaf_of(team.policy, cases, len(cases))[by_ai])
        assert ((held == 0) | (held >= min_leaf)).all()
        if router is not None:
            leaf = leaf_of(team.router, cases, len(cases))
            assert np.bincount(leaf, minlength=len(leaves(team.router))).min() >= min_leaf


def check_result(result, best, data, router, policy, **options):
    if best is None:
        assert (result.status, result.team) == ("infeasible", None)
        return
    assert result.status == "optimal"
    check_team(result, data, router, policy, **options)
    assert result.objective == near(data, best)
    assert result.bound == near(data, best)


def check(solver, data, router, policy, **options):
    """The solver's answer equals brute force."""
    result = solve(solver, data, router, policy, **options)
    best = oracle.optimum(data, router, policy, **options)
    check_result(result, best, data, router, policy, **options)
    return result
