"""Monotone policies, against a brute force that tries every tree on every combination of values."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lcp_mip.core.rules import labels_of
from tests import oracle
from tests.solvers.catalogue import SEEDS, check_result, draw, solve

ONE = {"1": {"x0": 1}}
TWO = {"1": {"x0": 1, "x1": -1}}
RIVALS = {"0": {"x0": 1}, "1": {"x0": -1, "x1": 1}}


def combinations(values):
    """A row for each combination of the columns' values, and the shape of that grid."""
    table = pd.DataFrame(list(itertools.product(*values.values())), columns=list(values))
    return table, [len(own) for own in values.values()]


def seen_values(X):
    """Rising, and then a gap if the column has one."""
    return {
        name: sorted(set(column.dropna())) + [np.nan] * int(column.hasnans)
        for name, column in X.items()
    }


def is_monotone(labels, values, monotone):
    """By the leading axes of `labels`, whose others are those of the grid of `values`."""
    labels = labels.reshape(-1, *map(len, values.values()))
    kept = np.ones(len(labels), bool)
    for action, signs in monotone.items():
        for name, sign in signs.items():
            axis, present = 1 + list(values).index(name), np.flatnonzero(pd.notna(values[name]))
            given = (labels == int(action)).take(present, axis).astype(int)
            kept &= (sign * np.diff(given, axis=axis) >= 0).reshape(len(labels), -1).all(axis=1)
    return kept


def monotone_trees(data, depth, monotone, min_leaf):
    """As the oracle's rules on the cases. Twice the grid makes it keep every set of leaves."""
    values, copies = seen_values(data.X), 1 + (min_leaf > 1)
    grid, shape = combinations(values)
    splits = oracle.tree_splits(pd.concat([grid] * copies))
    trees = oracle.trees(splits, depth, data.gamma.shape[1], copies * len(grid), copies)
    places = [
        pd.Index(own, dtype=object).get_indexer(
            data.X[name].astype(object).where(data.X[name].notna(), np.nan)
        )
        for name, own in values.items()
    ]
    points = np.ravel_multi_index(places, shape)
    masks = {mask for tree in trees for mask, _ in tree}
    inside = {mask: np.array([mask >> k & 1 for k in range(len(grid))]) for mask in masks}
    on_cases = {mask: oracle.bits(own[points]) for mask, own in inside.items()}
    labels = np.array([sum(inside[mask] * label for mask, label in tree) for tree in trees])
    kept = itertools.compress(trees, is_monotone(labels, values, monotone))
    return list({tuple((on_cases[mask], label) for mask, label in tree) for tree in kept})


def assert_monotone(team, X, monotone):
    """Also between the values seen and beyond them, and for new levels and new gaps."""
    values = {}
    for name, column in X.items():
        if oracle.is_text(column):
            values[name] = [*sorted(set(column.dropna())), "new", None]
        elif column.dtype == "boolean":
            values[name] = [False, True, None]
        else:
            seen = np.unique(column.dropna().astype(float))
            steps = np.outer(np.diff(seen), [0.3, 0.7]) + seen[:-1, None]
            values[name] = [*np.unique([*seen, *steps.ravel(), seen[0] - 9, seen[-1] + 9]), np.nan]
    cases = team.read(combinations(values)[0], warn=False)
    assert is_monotone(labels_of(team.policy, cases, len(cases)), values, monotone).all()


def opposed(data, seed):
    """Every other problem rewards just what the order forbids."""
    against = np.nan_to_num(oracle.as_numbers(data.X["x0"])) * (seed % 2)
    return replace(data, gamma=data.gamma - np.outer(against, np.arange(data.gamma.shape[1]) == 1))


def check(data, router, depth, monotone, **options):
    policy = f"tree:{depth}"
    result = solve("path", data, router, policy, monotone=monotone, **options)
    trees = monotone_trees(data, depth, monotone, options.get("min_leaf", 1))
    best = oracle.optimum(data, router, trees, **options)
    check_result(result, best, data, router, policy, **options)
    if result.team:
        assert_monotone(result.team, data.X, monotone)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("engine", ["tables", "scans"])
@pytest.mark.parametrize("router", [None, "tree:1"])
@pytest.mark.parametrize(
    ("columns", "actions", "monotone", "options"),
    [
        ("levels levels levels", 2, ONE, {}),
        ("levels levels binary", 2, TWO, {"leaf_penalty": 0.01}),
        ("levels? levels? binary", 2, ONE, {}),
        ("levels? levels?", 3, TWO, {}),
        ("binary text?", 2, ONE, {}),
        ("levels text", 3, {"1": {"x0": -1}}, {}),
        ("levels levels", 4, RIVALS, {}),
        ("levels levels? binary", 2, TWO, {"min_leaf": 4}),
        ("levels levels", 3, ONE, {"min_leaf": 3, "max_deferral": 0.4}),
    ],
)
def test_the_search_finds_the_best_monotone_tree(
    seed, engine, router, columns, actions, monotone, options, steer
):
    steer(engine=engine)
    data = opposed(
        draw(seed, columns, 40, actions, weighted=seed % 3 == 2, tied=seed % 5 == 4), seed
    )
    check(data, router, 2, monotone, **options)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("columns", "actions", "router", "depth", "options"),
    [
        ("real? levels", 3, None, 1, {}),
        ("real levels?", 2, "tree:1", 1, {"min_leaf": 3}),
        ("levels levels? binary", 2, "tree:1", 1, {"max_ai_share": {"1": 0.2}}),
        ("levels levels? binary", 2, "tree:1", 2, {"max_ai_share": {"1": 0.2}}),
        ("levels? levels", 3, None, 2, {"max_ai_share": {"0": 0.2, "2": 0.3}}),
        ("levels levels", 2, "tree:1", 2, {"action_parity": {"group": 0.1}, "min_leaf": 3}),
        ("levels levels", 2, "tree:2", 1, {}),
        ("levels binary binary", 2, "tree:2", 2, {"max_deferral": 0.4}),
        ("levels binary", 2, "tree:3", 1, {}),
        ("levels binary binary", 2, None, 3, {}),
        ("levels? binary boolean?", 2, None, 3, {"leaf_penalty": 0.005}),
        ("binary binary binary", 3, None, 3, {"max_ai_share": {"0": 0.3}}),
        ("levels binary binary", 2, "tree:1", 3, {}),
    ],
)
def test_other_depths_and_limits(seed, columns, actions, router, depth, options):
    data = opposed(draw(seed, columns, 24, actions, tied=seed % 5 == 4), seed)
    check(data, router, depth, TWO if seed % 4 < 2 else ONE, **options)
