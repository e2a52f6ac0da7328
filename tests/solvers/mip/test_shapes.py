"""Rules on nodes, charges and other solvers' answers, against a brute force over nodes."""

import os
import shutil
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from pyomo import environ as pyo

import lcp_mip
from lcp_mip.core.rules import Split, feature_names, leaves
from tests import oracle
from tests.solvers.catalogue import SEEDS, draw, instance_of, near
from tests.solvers.search.draws import stop_after

pytestmark = pytest.mark.filterwarnings("error:HiGHS has to solve")
each_seed = pytest.mark.parametrize("seed", SEEDS)
NAMES = ["x0", "x1", "x2"]


def every_tree(X, depth, labels, node=1):
    """(each case's label, each case's leaf, the feature by node), needless splits included."""
    trees = [(np.full(len(X), label), np.full(len(X), node), {}) for label in range(labels)]
    if depth and labels > 1:
        sides = [every_tree(X, depth - 1, labels, 2 * node + k) for k in (0, 1)]
        for name, column in X.items():
            for holds in (column.to_numpy() <= value for value in np.unique(column)[:-1]):
                trees += [
                    (*np.where(holds, yes[:2], no[:2]), {node: name} | yes[2] | no[2])
                    for yes, no in product(*sides)
                    if depth > 1 or yes[0][0] != no[0][0]
                ]
    return trees


class EveryTeam:
    """The expressions of a flow model, as arrays by router and policy."""

    def __init__(self, data, router=1, policy=2, **options):
        self.data, self.options, self.actions = data, options, data.gamma.shape[1]
        routers = every_tree(data.X, router, 1 + data.human.shape[1])
        self.trees = {"router": routers, "policy": every_tree(data.X, policy, self.actions)}
        route, action = (np.array([tree[0] for tree in own]) for own in self.trees.values())
        self.taken = np.where(route[:, None] == 0, action, self.actions + route[:, None] - 1)

    def by_tree(self, rule, value):
        values = np.array([value(tree[2]) for tree in self.trees[rule]], float)
        return values[:, None] if rule == "router" else values[None]

    def split(self, rule, node, feature=None):
        return self.by_tree(rule, lambda at: node in at and feature in (None, at[node]))

    def splits(self, feature=None, rule=None):
        def count(at):
            return sum(feature in (None, name) for name in at.values())

        return sum(self.by_tree(own, count) for own in self.trees if rule in (None, own))

    def ai(self, case, action):
        return 1.0 * (self.taken[..., case] == action)

    def deferred(self, case):
        return 1.0 * (self.taken[..., case] >= self.actions)

    def mean(self, table):
        return np.average(table[np.arange(len(table)), self.taken], 2, self.data.weight)

    def full_leaves(self, least):
        def full(rule, cases):
            return [
                all(
                    (leaf[cases] == child).sum() >= least
                    for child in {2 * node + k for node in at for k in (0, 1)} - at.keys()
                )
                for _, leaf, at in self.trees[rule]
            ]

        policies = [full("policy", route == 0) for route, *_ in self.trees["router"]]
        return np.array(policies) & np.array(full("router", slice(None)))[:, None]

    def best(self, rules=(), charge=0.0):
        options, kept = self.options, np.ones(self.taken.shape[:2], bool)
        for rule in rules:
            kept &= rule
        for table, low, high in oracle.limits(self.data, **options):
            kept &= (low - 1e-9 <= (used := self.mean(table))) & (used <= high + 1e-9)
        if "min_leaf" in options:
            kept &= self.full_leaves(options["min_leaf"])
        penalty = options.get("leaf_penalty", 0) * (self.splits() + 2)
        objective = self.mean(oracle.rewards(self.data)) - penalty - charge
        return objective[kept].max() if kept.any() else None


def flow_of(data, router=1, policy=2, **options):
    classes = {"router": f"tree:{router}", "policy": f"tree:{policy}"}
    flow = lcp_mip.flow_model(instance_of(data), threads=1, **classes, **options)
    flow.model.rules = pyo.ConstraintList()
    return flow


def add(flow, rules):
    for rule in rules:
        flow.model.rules.add(rule)
    return flow


def check(result, best, data, flow):
    assert result.status == ("infeasible" if best is None else "optimal")
    if result.team:
        assert result.objective == near(data, best) and result.bound == result.objective
        assert result.value == near(data, oracle.score(data, result.team.predict(data.X))[0])
        assert pyo.value(flow.model.objective) == pytest.approx(flow.factor * best)


def solved_by_cbc(flow):
    if not shutil.which("cbc") and not os.environ.get("CI"):
        pytest.skip("cbc is not installed")
    pyo.SolverFactory("cbc").solve(flow.model, options={"ratio": 0, "allow": 0})
    return flow


RULES = {
    "not below": lambda m: [
        m.split("policy", 1, upper) + m.split("policy", k, lower) <= 1
        for (upper, lower), k in product(permutations(NAMES[:2]), (2, 3))
    ],
    "fixed root": lambda m: [m.split("policy", 1, "x2") == 1],
    "only in the router": lambda m: [m.split("router", 1, "x0") == 1, m.splits("x0") == 1],
    "one side": lambda m: [m.split("policy", 2) == 0, m.split("policy", 3, "x1") == 1],
    "needless splits": lambda m: [m.splits("x2") >= 4],
    "with a case": lambda m: [m.split("policy", 1) <= m.deferred(0)],
    "no such shape": lambda m: [m.split("policy", 3) >= 1, m.split("policy", 1) <= 0.5],
}


@each_seed
@pytest.mark.parametrize("presolve", ["on", "off"])
@pytest.mark.parametrize("name", RULES)
def test_rules_on_nodes(name, presolve, seed):
    data = draw(seed, cases=20 if presolve == "on" else 8)
    flow, every = flow_of(data, presolve=presolve), EveryTeam(data)
    check(add(flow, RULES[name](flow)).solve(), every.best(RULES[name](every)), data, flow)


def price_a_feature(flow, prices):
    flow.model.used = used = pyo.Var(NAMES, domain=pyo.Binary)
    add(flow, (flow.splits(name) <= 4 * used[name] for name in NAMES))
    for price, name in zip(prices, NAMES, strict=True):
        flow.charge(price * used[name])
    return lambda m: sum(p * (m.splits(x) > 0) for p, x in zip(prices, NAMES, strict=True))


def price_overtime(flow, prices):
    """Each deferral past two among the first eight cases."""
    flow.model.extra = extra = pyo.Var(domain=pyo.NonNegativeReals)
    add(flow, [sum(map(flow.deferred, range(8))) <= 2 + extra]).charge(prices[0] * extra)
    return lambda m: prices[0] * np.maximum(sum(map(m.deferred, range(8))) - 2, 0)


def price_shifts(flow, prices):
    """A shift takes three cases."""
    flow.model.shifts = shifts = pyo.Var(domain=pyo.NonNegativeIntegers)
    add(flow, [sum(map(flow.deferred, range(8))) <= 3 * shifts]).charge(prices[0] * shifts)
    return lambda m: prices[0] * np.ceil(sum(map(m.deferred, range(8))) / 3)


def price_a_gap(flow, prices):
    """The difference between two groups' approvals, and a reward for idle hands."""

    def gap(m):
        return sum((-1) ** k * m.ai(k, 1) for k in range(8)) - 0.5

    flow.model.gap, flow.model.idle = size, idle = pyo.Var(), pyo.Var(bounds=(None, 2.5))
    add(flow, [gap(flow) <= size, -size <= gap(flow), idle <= 4 - flow.splits()])
    flow.charge(prices[0] * size - prices[1] * idle + 1)
    return lambda m: prices[0] * abs(gap(m)) - prices[1] * np.minimum(4 - m.splits(), 2.5) + 1


def price_choices(flow, prices):
    def charge(m):
        on_nodes = prices[0] * m.splits("x0") - prices[1] * m.split("policy", 1, "x1")
        return on_nodes + prices[2] * (m.ai(0, 1) - 3 * m.deferred(1)) - 0.25

    flow.charge(charge(flow))
    return charge


CHARGES = [price_a_feature, price_overtime, price_shifts, price_a_gap, price_choices]


@each_seed
@pytest.mark.parametrize("presolve", ["on", "off"])
@pytest.mark.parametrize("charging", CHARGES)
def test_charges(charging, presolve, seed):
    data = draw(seed, cases=20 if presolve == "on" else 8, weighted=seed % 2)
    data.human[:] += 0.5
    flow, every = flow_of(data, presolve=presolve), EveryTeam(data)
    charge = charging(flow, np.random.default_rng(seed).uniform(0.02, 0.2, 3).tolist())
    check(flow.solve(), every.best(charge=charge(every)), data, flow)


@each_seed
@pytest.mark.parametrize("presolve", ["on", "off"])
@pytest.mark.parametrize(("scale", "price"), [(1e-9, 0.05), (1e9, 0.05), (1, 1e9), (1, 1e-9)])
@pytest.mark.parametrize("charging", [price_a_feature, price_overtime])
def test_charges_of_any_size(charging, scale, price, presolve, seed):
    data = draw(seed, cases=8)
    data = replace(data, gamma=scale * data.gamma, human=scale * (data.human + 0.5))
    flow, every = flow_of(data, policy=1, presolve=presolve), EveryTeam(data, policy=1)
    charge = charging(flow, [scale * price, scale * 0.05, 0])
    assert flow.solve().objective == near(data, every.best(charge=charge(every)))


def random_terms(m, depths, rng):
    """A sum over three nodes or cases."""
    total = 0
    for _ in range(3):
        rule = ["router", "policy"][rng.integers(2) if depths[0] else 1]
        node = int(rng.integers(1, 2 ** depths[rule == "policy"]))
        feature, case = [None, "x0", "x1"][rng.integers(3)], int(rng.integers(8))
        terms = *[m.split(rule, node, feature)] * 4, m.splits(feature), m.ai(case, 1)
        total = total + int(rng.choice([-1, 1, 1, 2])) * terms[rng.integers(len(terms))]
    return total


@each_seed
@pytest.mark.parametrize("depths", [(1, 2), (2, 1), (0, 3), (3, 1)])
@pytest.mark.parametrize(
    "options", [{}, {"min_leaf": 2}, {"max_ai_share": {"0": 0.3}, "leaf_penalty": 0.02}]
)
def test_any_rules_and_charges_on_nodes(depths, options, seed):
    columns = "binary binary" if 3 in depths else "levels binary"
    data = draw(seed, columns, 16, humans=1 + (depths == (1, 2)), tied=seed % 2)
    every = EveryTeam(data, *depths, **options)
    for trial in range(3):

        def drawn(m, trial=trial):
            rng = np.random.default_rng([seed, trial, len(options)])
            rules = [random_terms(m, depths, rng) <= rng.integers(-1, 2).item() for _ in range(2)]
            return rules, 0.07 * trial * random_terms(m, depths, rng)

        rules, charge = drawn(flow := flow_of(data, *depths, **options))
        add(flow, rules).charge(charge)
        check(flow.solve(), every.best(*drawn(every)), data, flow)


@each_seed
def test_two_deep_trees_go_unaided_and_say_so(seed):
    data = draw(seed, "binary binary", 8)
    data.human[:] -= 9
    flow, every = flow_of(data, 2, 2), EveryTeam(data, 2, 2)
    add(flow, [flow.split("router", 2) == 1])
    with pytest.warns(UserWarning, match="unaided, because .* both trees are deep") as said:
        result = flow.solve()
    check(result, every.best([every.split("router", 2) == 1]), data, flow)
    assert [str(warning.message) for warning in said] == [result.notes[-1]]


@pytest.mark.parametrize("cause", ["'rules", "'the charge'", "fixed or bounded"])
def test_the_warning_comes_before_highs_starts(cause, monkeypatch):
    flow = flow_of(draw(0))
    whole = flow.model.policy.whole[1, "yes"]
    {
        "'rules": lambda: add(flow, [whole == 1]),
        "'the charge'": lambda: flow.charge(-9 * whole),
        "fixed or bounded": lambda: whole.fix(1),
    }[cause]()
    with pytest.warns(UserWarning, match=cause):
        assert len(leaves(flow.solve().team.policy)) == 1
    monkeypatch.delattr("lcp_mip.solvers.flow.solve.optimize")
    with pytest.raises(UserWarning, match=cause):
        flow.solve()


@pytest.mark.parametrize("side", [2, 3])
@pytest.mark.parametrize("kind", ["gaps", "sets"])
def test_node_2_is_where_the_printed_test_holds(kind, side):
    """Both kinds have cuts whose low codes are where the test fails."""
    level, other = np.arange(48) % 4, np.arange(48) // 4 % 2
    values = {"gaps": np.array([1, 2, 3, np.nan]), "sets": np.array(list("abcd"))}[kind]
    X = pd.DataFrame({"x0": values[level], "x1": other})
    gain = np.where(level < 3, 2 * other - 1, 1)
    instance = lcp_mip.Instance(X, np.column_stack([0 * gain, gain]))
    flow = lcp_mip.flow_model(instance, router=None, levels="groups")
    flow.model.root = pyo.Constraint(expr=flow.split("policy", 1, "x0") == 1)
    flow.model.flat = pyo.Constraint(expr=flow.split("policy", side) == 0)
    policy = flow.solve().team.policy
    assert feature_names(policy)[0] == "x0"
    assert [isinstance(own, Split) for own in (policy.yes, policy.no)] == [side == 3, side == 2]


def test_splits_that_no_rule_needs_are_dropped():
    data = draw(0, cases=20)
    data.gamma[:, 1] += 9
    flow = flow_of(data)
    result = add(flow, [flow.split("policy", 1, "x2") == 1]).solve()
    assert len(leaves(result.team.policy)) == 2 == 1 + pyo.value(flow.splits(rule="policy"))


@each_seed
def test_the_bound_after_charges_is_true_at_every_stop(seed, monkeypatch):
    flow, every = flow_of(data := draw(seed, cases=20)), EveryTeam(data)
    charge = price_a_gap(add(flow, RULES["fixed root"](flow)), [0.05, 0.3])
    best = every.best(RULES["fixed root"](every), charge(every))
    with monkeypatch.context() as patch:
        steps = stop_after(patch, np.inf)
        check(flow.solve(), best, data, flow)
    for count in np.linspace(1, len(steps), 6).astype(int):
        with monkeypatch.context() as patch:
            stop_after(patch, count)
            result = flow.solve()
        assert result.bound >= best - 1e-9
        if result.team:
            assert result.objective == pytest.approx(pyo.value(flow.model.objective))


@each_seed
@pytest.mark.parametrize("charging", [price_a_feature, price_a_gap])
def test_cbcs_answer_becomes_a_checked_team(charging, seed):
    data, options = draw(seed, cases=8), {"max_deferral": 0.4}
    flow, every = flow_of(data, **options), EveryTeam(data, **options)
    charge = charging(add(flow, RULES["not below"](flow)), [0.05, 0.1, 0.02])
    result = solved_by_cbc(flow).result()
    assert result.objective == near(data, every.best(RULES["not below"](every), charge(every)))
    assert result.value == near(data, oracle.score(data, result.team.predict(data.X))[0])
    assert (result.status, result.bound, result.uses[0].met) == ("heuristic", None, True)
    assert "another solver's team" in str(result) and "HiGHS" not in str(result)


def test_values_that_are_no_feasible_team_are_refused():
    def refused(cause):
        before = [v.value for v in flow.model.component_data_objects(pyo.Var)]
        with pytest.raises(lcp_mip.InputError, match=cause):
            flow.result()
        assert [v.value for v in flow.model.component_data_objects(pyo.Var)] == before

    data = draw(0, cases=8)
    data.human[:] += 9
    flow, free = flow_of(data, max_deferral=0.5), flow_of(data)
    refused("no values")
    assert solved_by_cbc(flow).result().deferral_rate <= 0.5
    add(flow, [flow.deferred(0) == 1 - round(pyo.value(flow.deferred(0)))])
    refused(r"breaks 'rules\[1\]'")
    flow.model.rules.deactivate()
    flow.model.router.flow[0, 1, "ai"].value = 0.5
    refused("hold no team")
    free.solve()
    variables = (each.model.component_data_objects(pyo.Var) for each in (flow, free))
    for own, other in zip(*variables, strict=True):
        own.value = other.value
    refused("breaks '--max-deferral")
    for variable in flow.model.component_data_objects(pyo.Var):
        variable.value = 0
    refused("hold no team")


def test_misuse_is_named():
    flow, other = flow_of(draw(0)), flow_of(draw(0))
    for call, cause in [
        (lambda: flow.split("policy", 4), "no node 4 can split in --policy tree:2; nodes 1 to 3"),
        (lambda: flow.split("router", 0), "only node 1"),
        (lambda: flow.split("policy", 1.0), "no node 1.0"),
        (lambda: flow_of(draw(0), 0).split("router", 1), "tree:0 leaves no split to choose"),
        (lambda: flow.split("gate", 1), "no rule 'gate'"),
        (lambda: flow.split("policy", 1, "age"), "no feature 'age'"),
        (lambda: flow.charge("x0"), "got a str"),
        (lambda: flow.charge(flow.splits() <= 1), "a charge is a linear expression"),
        (lambda: flow.charge(flow.splits() * flow.ai(0)), "'the charge' is not linear"),
        (lambda: flow.charge(float("nan") * flow.splits()), "not a finite number"),
        (lambda: flow.charge(other.splits()), "not in this model"),
    ]:
        with pytest.raises(lcp_mip.InputError, match=cause):
            call()
    assert flow.solve().objective == other.solve().objective
    flow.model.gift = pyo.Var(domain=pyo.NonNegativeReals)
    flow.charge(-flow.model.gift)
    with pytest.raises(lcp_mip.InputError, match="'gift' has no lower limit"):
        flow.solve()


@pytest.mark.parametrize("policy", ["column:x0", "scorecard"])
def test_a_feature_that_the_policy_reads_without_a_split_cannot_be_counted(policy):
    """Else `splits("x0") == 0` would hold for a team that reads x0."""
    X = pd.DataFrame({"x0": np.arange(90) % 3, "x1": np.arange(90) // 45})
    instance = lcp_mip.Instance(X, np.eye(3)[X.x0], np.zeros(90))
    flow = lcp_mip.flow_model(instance, policy=policy, router="tree:1")
    with pytest.raises(lcp_mip.InputError, match="the policy reads 'x0'"):
        flow.splits("x0")
    flow.model.rule = pyo.Constraint(expr=flow.splits("x0", "router") + flow.splits("x1") == 0)
    assert feature_names(flow.solve().team.policy)[0] == "x0"


def test_a_price_may_change_between_solves():
    flow, every = flow_of(data := draw(0, cases=20)), EveryTeam(data)
    flow.model.price = pyo.Param(mutable=True, initialize=0.0)
    flow.charge(flow.model.price * flow.splits())
    flow.charge(2)
    for flow.model.price in (0.0, 0.05, 9.0):
        check(
            flow.solve(), every.best(charge=flow.model.price.value * every.splits() + 2), data, flow
        )
