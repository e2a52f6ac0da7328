"""Teams with moved thresholds, against the oracle's score of every single move."""

from dataclasses import replace

import numpy as np
import pytest

from lcp_mip.core.rules import AtMost, Split, SumAtMost, weighted_sum
from tests import oracle
from tests.reduction.efforts import limit_work
from tests.solvers.catalogue import SEEDS, check_team, draw, solve


def with_one_move(rule, table):
    """Every rule that differs from this one in a single threshold."""
    if not isinstance(rule, Split):
        return
    if isinstance(test := rule.test, AtMost | SumAtMost):
        is_sum = isinstance(test, SumAtMost)
        values = weighted_sum(test.terms, table) if is_sum else table[test.feature].dropna()
        for threshold in np.unique(values)[:-1]:
            yield replace(rule, test=replace(test, threshold=threshold + 1e-9))
    yield from (replace(rule, yes=other) for other in with_one_move(rule.yes, table))
    yield from (replace(rule, no=other) for other in with_one_move(rule.no, table))


def drawn(seed, weighted):
    data = draw(seed, "real real text", cases=40, humans=2, weighted=weighted)
    return replace(data, X=data.X.assign(x1=data.X.x1.mask(np.arange(40) % 7 == 0)))


@pytest.mark.filterwarnings("ignore::lcp_mip.DriftWarning")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("router", "policy", "options"),
    [
        ("tree:1", "tree:2", {}),
        ("tree:2", "tree:1", {"capacity": {"h0": 0.2}, "min_deferral": 0.3}),
        ("tree:1", "tree:1", {"max_ai_share": {"0": 0.2}, "leaf_penalty": 0.01}),
        ("linear:2", "linear:2", {"max_deferral": 0.4}),
        (None, "tree:3", {}),
    ],
)
def test_no_single_move_improves_the_team(monkeypatch, seed, router, policy, options):
    limit_work(monkeypatch, 1e-9, features=10.0)
    data = drawn(seed, weighted=router == "tree:1")
    if router == "linear:2":  # there, a threshold also moves the gaps
        data = replace(data, X=data.X.fillna({"x1": 0.0}))
    result = solve("path", data, router, policy, **options, max_bins="auto")
    binned = solve("path", data, router, policy, **options, max_bins=result.max_bins)
    check_team(result, data, router, policy, **options)
    assert result.status == "optimal" and result.max_bins != "all"
    assert result.objective >= binned.objective - 1e-12
    team, table = result.team, result.team.read(data.X)
    others = [replace(team, router=rule) for rule in with_one_move(team.router, table)]
    others += [replace(team, policy=rule) for rule in with_one_move(team.policy, table)]
    scored = [oracle.score(data, other.predict(data.X), **options) for other in others]
    assert all(value <= result.value + 1e-9 for value, kept in scored if kept)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("router", [None, "tree:1", "tree:2"])
def test_moves_keep_the_leaf_size(monkeypatch, seed, router):
    limit_work(monkeypatch, 1e-9, features=10.0)
    data = drawn(seed, weighted=False)
    result = solve("search", data, router, "tree:2", min_leaf=5, max_bins="auto")
    check_team(result, data, router, "tree:2", min_leaf=5)
    assert result.finer_thresholds
