"""Every constraint, alone and combined, against brute force."""

from dataclasses import replace

import numpy as np
import pytest

import lcp_mip
from tests import oracle
from tests.solvers.catalogue import SEEDS, SOLVERS, check, draw, instance_of, near, rescaled, solve

pytestmark = pytest.mark.parametrize("seed", SEEDS)
each_mip = pytest.mark.parametrize("solver", ["path", "flow"])

SHARES = {
    "max_deferral": 0.25,
    "min_deferral": 0.6,
    "capacity": {"h0": 0.2},
    "max_ai_share": {"1": 0.125},
    "max_share": {"0": 0.4},
    "parity": {"case:group": 0.15},
    "action_parity": {"case:group": 0.2},
    "no_harm": "group",
    "at_least": {"harm": 0.2},
    "at_most": {"harm": "today"},
}
FAIR = ["action_parity", "no_harm", "at_least", "at_most"]
LEAVES = {"min_leaf": 3, "leaf_penalty": 0.04}
CLASSES = [
    ("tree:1", "tree:1"),
    ("tree:1", "tree:2"),
    ("tree:2", "tree:1"),
    ("linear:2:1", "linear:2:1"),
    ("tree:2", "tree:2"),
    (None, "tree:2"),
    ("tree:0", "tree:2"),
    ("tree:1", "tree:0"),
    (None, "tree:3"),
]


def cases_for(solver):
    return 8 if solver == "flow" else 16


def classes_for(solver, seed):
    """Every pair of classes, but for the slow flow model one in turn."""
    return [CLASSES[seed % len(CLASSES)]] if solver == "flow" else CLASSES


@each_mip
@pytest.mark.parametrize("name", SHARES)
def test_each_share_alone(solver, seed, name):
    data = draw(seed, cases=cases_for(solver), weighted=seed % 2 == 1)
    for router, policy in classes_for(solver, seed):
        if router or name not in ("max_deferral", "min_deferral", "capacity", "parity"):
            check(solver, data, router, policy, **{name: SHARES[name]})


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("names", ["min_leaf", "leaf_penalty", "min_leaf leaf_penalty"])
def test_leaf_limits(solver, seed, names):
    data = draw(seed, cases=cases_for(solver), humans=1 + seed % 2, weighted=seed % 2 == 1)
    for router, policy in classes_for(solver, seed):
        check(solver, data, router, policy, **{name: LEAVES[name] for name in names.split()})


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("router", [None, "tree:1"])
def test_leaves_as_large_as_the_instance(solver, seed, router):
    data = draw(seed, cases=8)
    assert check(solver, data, router, "tree:1", min_leaf=8).status == "optimal"
    assert check(solver, data, router, "tree:1", min_leaf=9).status == "infeasible"


@each_mip
@pytest.mark.parametrize("trial", range(12))
def test_random_combinations(solver, seed, trial):
    rng = np.random.default_rng([seed, trial])
    humans, actions = rng.integers(1, 3), rng.integers(2, 4)
    columns = rng.choice(["levels levels", "levels? binary", "text levels"])
    data = draw(
        12 * seed + trial, columns, cases_for(solver), actions, humans, *rng.random(2) < 0.5
    )
    offered = {
        "max_deferral": rng.choice([0.25, 0.5, 0.75]),
        "min_deferral": rng.choice([0.125, 0.25]),
        "capacity": {f"h{k}": rng.uniform(0.1, 0.6) for k in range(humans)},
        "max_ai_share": {str(k): rng.uniform(0.1, 0.5) for k in range(rng.integers(1, 3))},
        "max_share": {"1": rng.uniform(0.2, 0.6)} if humans == 1 else {},
        "parity": {"case:group": rng.uniform(0.1, 0.6)},
        "min_leaf": rng.integers(2, 5),
        "leaf_penalty": rng.uniform(0, 0.1),
        "cost": rng.uniform(-0.2, 0.2),
    }
    options = {name: value for name, value in offered.items() if rng.random() < 0.5}
    options |= {name: SHARES[name] for name in FAIR if rng.random() < 0.3}
    check(solver, data, *CLASSES[trial % (4 if solver == "flow" else 5)], **options)


@each_mip
@pytest.mark.parametrize("ends", [(None, 0.1), (0.3, None), (-0.05, 0.05)])
def test_own_share(solver, seed, ends):
    data = draw(seed, cases=cases_for(solver), humans=2, weighted=True)
    rng = np.random.default_rng(seed)
    ai, human = rng.normal(size=data.gamma.shape), rng.normal(size=data.human.shape)
    own = lcp_mip.Share("spend", ai=ai, human=human, at_least=ends[0], at_most=ends[1])
    for router, policy in classes_for(solver, seed)[:3]:
        check(solver, data, router, policy, constraints=[own])


@each_mip
@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e8)])
def test_budget_and_cap_at_any_reward_scale(solver, seed, scale, offset):
    data = rescaled(draw(seed, "adjacent levels constant", cases_for(solver)), scale, offset)
    for router, policy in classes_for(solver, seed)[:5]:
        if not policy.startswith("linear"):  # there, sums of adjacent floats are ties
            check(solver, data, router, policy, max_deferral=0.4, max_ai_share={"1": 0.25})


@each_mip
@pytest.mark.parametrize("shortfall", [0, 1e-10, 1e-8])
def test_limits_hold_to_the_tolerance(solver, seed, shortfall):
    data = draw(seed, cases=cases_for(solver), weighted=True)
    free = solve("search", data, "tree:1", "tree:1", cost=-0.2)
    by_ai = (free.team.predict(data.X)["action"] == "1").to_numpy()
    used = {"max_deferral": free.deferral_rate, "cap": np.average(by_ai, weights=data.weight)}
    budget, cap = (max(share - shortfall, 0) for share in used.values())
    check(solver, data, "tree:1", "tree:1", cost=-0.2, max_deferral=budget)
    check(solver, data, "tree:1", "tree:1", cost=-0.2, max_ai_share={"1": cap})


@each_mip
def test_infeasible_limits_name_a_conflict(solver, seed):
    data = draw(seed, cases=cases_for(solver))
    limits = {"max_deferral": 0.5, "max_ai_share": {"0": 0.2, "1": 0.2}}
    result = check(solver, data, "tree:1", "tree:1", parity={"case:group": 1.0}, **limits)
    assert result.status == "infeasible"
    assert result.conflict and not any("parity" in name for name in result.conflict)


@each_mip
@pytest.mark.parametrize("names", [*FAIR, "max_share", "action_parity no_harm at_most"])
def test_with_the_gate_and_several_humans(solver, seed, names):
    humans = 1 if names == "max_share" else 2
    data = draw(seed, "levels binary", 400, actions=2 + seed % 2, humans=humans, weighted=True)
    gated = (data.X["x0"] == -1).to_numpy()
    data = replace(data, action=np.where(gated, 1, data.action), gated=gated)
    data.human[gated] -= 1  # so that the gate itself does no harm
    limits = {"action_parity": {"group": 0.05}, "at_least": {"harm": 0.02}}
    limits = SHARES | limits | {"max_share": {"1": "today"}}
    options = {name: limits[name] for name in names.split()}
    result = check(solver, data, "tree:1", "tree:1", cost=0.05, **options)
    assert result.team is None or result.team.gate is not None


@each_mip
@pytest.mark.parametrize("scale", [1e-14, 1e8, 1e30])
def test_a_limit_on_amounts_of_any_size(solver, seed, scale):
    data = draw(seed, "levels binary", 3000)
    amounts = np.random.default_rng(seed).lognormal(size=(3000, 1)) * [0, 1]
    data.gamma[:, 1] += 0.3

    def best(limit):
        lent = lcp_mip.Share("lent", ai=amounts * scale, at_most=limit)
        return solve(solver, data, "tree:1", "tree:1", constraints=[lent])

    plain = lcp_mip.Share("lent", ai=amounts, at_most=0.7)
    first = best(0.7 * scale)
    assert first.value == near(data, oracle.optimum(data, "tree:1", "tree:1", constraints=[plain]))
    assert best(first.uses[0].used).value == first.value
    assert best(first.uses[0].used * (1 - 1e-5)).value < first.value


@each_mip
@pytest.mark.parametrize("never", [-1e20, -1e90])
@pytest.mark.parametrize("rule", [{"max_ai_share": {"0": 0.05, "1": 0.2}}, {"no_harm": "group"}])
def test_scores_that_mean_never(solver, seed, never, rule):
    plain = draw(seed, "levels levels", 40)
    marked = np.random.default_rng(seed).random((40, 2)) < 0.05
    data = replace(plain, gamma=np.where(marked, never, plain.gamma))
    result = solve(solver, data, "tree:1", "tree:1", **rule)
    assert result.value == near(plain, oracle.optimum(data, "tree:1", "tree:1", **rule))


@pytest.mark.parametrize("cap", [0.15, 0.3])
def test_more_capped_actions_than_leaves(seed, cap):
    data = draw(seed, "levels levels", 24, actions=4, weighted=seed % 2 == 1)
    limits = {"max_ai_share": dict.fromkeys("0123", cap), "max_deferral": 0.5}
    result = check("path", data, "tree:1", "tree:1", **limits)
    if cap == 0.15:  # two leaves hold 0.3, though a mixture of teams could hold 0.6
        assert result.status == "infeasible" and result.model_size["integers"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--action-parity sex=0.1", 2, "no column 'sex'"),
        ("--no-harm group,sex", 2, "--no-harm sex: no column"),
        ("--at-most arm=0.1", 2, "did you mean 'harm'"),
        ("--at-most harm=yesterday", 2, "a finite number or the word today"),
        ("--max-share 7=today", 2, "no action '7'"),
        ("--at-most harm=0 --at-least harm=0.1 --no-harm group", 3, "--at-least harm=0.1"),
    ],
)
def test_refusals_name_the_rule(seed, arguments, status, words, cli):
    lcp_mip.write_instance(instance_of(draw(seed)), "instance.csv")
    assert words in cli("solve", "instance.csv", *arguments.split(), status=status).output


def test_the_search_refuses_shares(seed):
    with pytest.raises(lcp_mip.InputError, match="mip"):
        solve("search", draw(seed), "tree:1", "tree:1", max_deferral=0.3)


def test_an_infeasible_class_on_coarse_bins_points_to_finer_ones(seed):
    instance = instance_of(draw(seed, "real", 20))
    few = {"min_deferral": 0.1, "max_deferral": 0.2}
    coarse = lcp_mip.solve(instance, max_bins=2, **few)
    assert coarse.status == "infeasible" and "--max-bins all" in " ".join(coarse.notes)
    assert lcp_mip.solve(instance, max_bins="all", **few).status == "optimal"
