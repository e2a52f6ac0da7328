"""The flow model with the search as presolve, against brute force and against the unaided model."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from pyomo import environ as pyo
from pyomo.gdp import Disjunction

import lcp_mip
from lcp_mip.core.rules import leaves
from lcp_mip.reduction.flow_model import flow_model
from lcp_mip.solvers.flow import solve as flow_solve
from tests import oracle
from tests.solvers.catalogue import SEEDS, check, draw, instance_of, near
from tests.solvers.search.draws import stop_after

pytestmark = pytest.mark.parametrize("seed", SEEDS)
CLASSES = {"router": "tree:1", "policy": "tree:2"}


@pytest.fixture
def no_unaided_solve(monkeypatch):
    monkeypatch.delattr(flow_solve, "optimize")


def flow_of(data, **options):
    return flow_model(instance_of(data), **{**CLASSES, "threads": 1, **options})


def best(data, **options):
    found = oracle.optimum(data, **CLASSES, **options)
    return -np.inf if found is None else found


def either_or(flow, count):
    approved, deferred = (
        sum(flow.ai(k, 1) for k in range(count)),
        sum(map(flow.deferred, range(count))),
    )
    flow.model.wary = pyo.Var(domain=pyo.Binary)
    flow.model.few = pyo.Constraint(expr=approved <= 0.15 * count + count * flow.model.wary)
    flow.model.many = pyo.Constraint(expr=deferred >= 0.6 * count * flow.model.wary)


def two_features(flow, names, most_splits=4):
    model = flow.model
    model.used = pyo.Var(names, domain=pyo.Binary)
    model.link = pyo.Constraint(
        names, rule=lambda _, x: flow.splits(x) <= most_splits * model.used[x]
    )
    model.two = pyo.Constraint(expr=sum(model.used.values()) <= 2)


@pytest.mark.usefixtures("no_unaided_solve")
class TestWithoutTheUnaidedModel:
    def test_no_rules_of_ones_own(self, seed):
        data = draw(seed, cases=16, humans=2, weighted=True)
        options = {"presolve": "on", "max_deferral": 0.3, "max_ai_share": {"1": 0.2}}
        result = check("flow", data, "tree:1", "tree:2", **options)
        assert 0 < result.model_size["integers"] < result.model_size["variables"] < 300

    def test_named_cases_go_to_a_person(self, seed):
        flow = flow_of(data := draw(seed, cases=20))
        flow.model.named = pyo.Constraint([0, 1], rule=lambda _, k: flow.deferred(k) == 1)
        both = lcp_mip.Share("named", human=10 * (np.arange(20) < 2)[:, None], at_least=1)
        assert flow.solve().value == near(data, best(data, constraints=[both]))
        assert pyo.value(flow.deferred(0) + flow.deferred(1)) == 2

    def test_two_features_for_a_deep_router(self, seed, steer):
        steer(by_policy=True)
        data, options = (
            draw(seed, cases=20),
            {"router": "tree:3", "policy": "tree:1", "min_leaf": 2},
        )
        two_features(flow := flow_of(data, **options), list(data.X), most_splits=8)
        pairs = (replace(data, X=data.X[list(pair)]) for pair in combinations(data.X, 2))
        assert flow.solve().value == near(data, max(oracle.optimum(d, **options) for d in pairs))

    def test_either_few_approvals_or_many_deferrals(self, seed):
        data = draw(seed, cases=20)
        data.gamma[:, 1] += 1
        either_or(flow := flow_of(data), 20)
        few, many = best(data, max_ai_share={"1": 0.15}), best(data, min_deferral=0.6)
        assert flow.solve().value == near(data, max(few, many))
        assert flow.model.wary.value == (many > few) or many == near(data, few)

    def test_at_most_two_features(self, seed):
        data = draw(seed, "levels levels? text binary", cases=20)
        two_features(flow := flow_of(data), list(data.X))
        pairs = [replace(data, X=data.X[list(pair)]) for pair in combinations(data.X, 2)]
        result = flow.solve()
        assert result.value == near(data, max(map(best, pairs)))
        assert all(flow.model.used[feature.name].value == 1 for feature in result.team.features)

    def test_no_split_on_a_feature_that_has_a_copy(self, seed):
        data = draw(seed, cases=20)
        flow = flow_of(replace(data, X=data.X.assign(copy=data.X["x1"])))
        flow.model.blind = pyo.Constraint(expr=flow.splits("x0") + flow.splits("x1") == 0)
        assert flow.solve().value == near(data, best(replace(data, X=data.X[["x1", "x2"]])))

    def test_a_limit_on_all_splits(self, seed):
        flow = flow_of(data := draw(seed, cases=20))
        flow.model.short = pyo.Constraint(expr=flow.splits() <= 1)
        one = [oracle.optimum(data, f"tree:{k}", f"tree:{1 - k}") for k in (0, 1)]
        assert flow.solve().value == near(data, max(one))

    def test_a_limit_on_the_splits_of_a_router_with_two_humans(self, seed):
        # A split between the humans earns more than a leaf, but may be one too many.
        data = draw(3 + seed, cases=20, humans=2)
        flow = flow_of(data, router="tree:2", policy="tree:1")
        flow.model.short = pyo.Constraint(expr=flow.splits(rule="router") <= 2)
        routers = [rule for rule in oracle.rules(data.X, "tree:2", 3, 1) if len(rule) <= 3]
        assert flow.solve().value == near(data, oracle.optimum(data, routers, "tree:1"))

    def test_a_router_that_must_split_though_humans_are_worse(self, seed):
        data = draw(seed, "levels", cases=20)
        data.human[:] -= 3
        flow = flow_of(data)
        flow.model.must = pyo.Constraint(expr=flow.splits("x0", "router") == 1)
        assert flow.solve().value == near(data, best(data, min_deferral=0.01, max_deferral=0.99))

    def test_rules_that_cannot_hold(self, seed):
        flow = flow_of(draw(seed, cases=20))
        flow.model.half = pyo.Var(domain=pyo.Integers)
        decided = sum(flow.ai(k) + flow.deferred(k) for k in range(3))
        flow.model.even = pyo.Constraint(expr=decided == 2 * flow.model.half)
        assert flow.solve().status == "infeasible"

    def test_marks_for_never(self, seed):
        plain = draw(seed, cases=20)
        marked = (np.arange(20) < 3)[:, None] & [True, False]
        data = replace(plain, gamma=np.where(marked, -1e20, plain.gamma))
        either_or(flow := flow_of(data), 20)
        both = best(data, max_ai_share={"1": 0.15}), best(data, min_deferral=0.6)
        assert flow.solve().value == near(plain, max(both))


def add_random_rules(flow, data, rng):
    """Rows over cases, splits and variables of every kind, with signs of both kinds."""
    model, cases = flow.model, len(data.X)
    model.flag = pyo.Var(range(2), domain=pyo.Binary)
    model.count = pyo.Var(domain=pyo.Integers, bounds=(-1, 3))
    model.amount = pyo.Var(bounds=(0, 1.5))
    model.free = pyo.Var()
    model.rules = pyo.ConstraintList()
    terms = [
        *(flow.ai(k, k % 2) for k in range(4)),
        *(flow.deferred(k) for k in range(3, 6)),
        *(flow.splits(x, rule) for x in data.X for rule in (None, "router")),
        flow.splits(rule="policy"),
        sum(flow.ai(k, 1) for k in range(cases)) / 4,
        sum(rng.normal() * flow.deferred(k, "h0") for k in range(cases)),
        *model.flag.values(),
        *(model.count, model.amount, model.free),
    ]
    for _ in range(rng.integers(2, 6)):
        body = sum(
            int(rng.choice([-2, -1, 1, 1, 3])) * terms[k] for k in rng.choice(len(terms), 3, False)
        )
        limit = int(rng.integers(-1, 3))
        model.rules.add(body == limit if rng.random() < 0.25 else body <= limit)


@pytest.mark.parametrize("trial", range(8))
def test_any_rules_equal_the_unaided_model(seed, trial):
    data = draw(8 * seed + trial, "levels levels", 9, humans=1 + trial % 2, weighted=trial % 3 == 0)
    classes = [CLASSES, {"policy": "tree:1"}, {"router": "tree:2", "policy": "tree:1"}][trial % 3]
    options = [{}, {"min_leaf": 2}, {"max_ai_share": {"0": 0.4}}, {"leaf_penalty": 0.03}][trial % 4]
    results = []
    for presolve in ("on", "off"):
        flow = flow_of(data, presolve=presolve, **classes, **options)
        add_random_rules(flow, data, np.random.default_rng([seed, trial]))
        results.append(flow.solve())
        if results[-1].team:
            rows = flow.model.component_data_objects(pyo.Constraint)
            assert min(row.slack() for row in rows) > -1e-7
    assert results[0].status == results[1].status
    if results[0].team:
        assert results[0].objective == near(data, results[1].objective)


@pytest.mark.filterwarnings("ignore:HiGHS has to solve")
def test_rules_on_the_models_own_variables_hold_too(seed):
    data = draw(seed, cases=8)
    stumps = oracle.optimum(data, "tree:1", "tree:1")
    flow = flow_of(data, leaf_penalty=1e-7)
    policy = flow.model.policy
    below = [split for (node, *_), split in policy.split.items() if node > 1]
    flow.model.flat = pyo.Constraint(expr=sum(below) == 0)
    assert flow.solve().value == near(data, stumps)
    flow.model.flat.deactivate()
    policy.whole[1, "yes"].fix(1)
    assert len(leaves(flow.solve().team.policy)) == 1


def test_a_warm_start_cannot_go_with_fixed_variables(seed):
    data = draw(seed, cases=8)
    flow = flow_of(data, warm_start=flow_of(data).solve().team)
    flow.model.router.whole[1, "human0"].fix(1)
    with pytest.raises(lcp_mip.InputError, match="warm_start has no effect"):
        flow.solve()


@pytest.mark.parametrize("presolve", ["on", "off"])
@pytest.mark.parametrize("big", [1e6, 1e10, 1e16])
def test_a_big_m_never_lets_a_rule_be_broken(seed, presolve, big):
    data = draw(seed, "levels", cases=8)
    data.gamma[:, 1] += 5
    flow = flow_of(data, presolve=presolve, policy="tree:1")
    approved, model = sum(flow.ai(k, 1) for k in range(8)), flow.model
    model.wary = pyo.Var(domain=pyo.Binary)
    model.few = pyo.Constraint(expr=approved <= 6 + big * model.wary)
    model.many = pyo.Constraint(expr=flow.deferred(0) >= 1 - big * (1 - model.wary))
    try:
        flow.solve()
    except lcp_mip.InputError as error:
        assert big > 1e6 and "big-M" in str(error)
    else:
        assert pyo.value(approved) < 6.5 or pyo.value(flow.deferred(0)) > 0.5


def test_a_disjunction(seed):
    data = draw(seed, cases=20)
    flow = flow_of(data)
    approved, deferred = sum(flow.ai(k, 1) for k in range(20)), sum(map(flow.deferred, range(20)))
    flow.model.either = Disjunction(expr=[[approved <= 3], [deferred >= 12]])
    pyo.TransformationFactory("gdp.bigm").apply_to(flow.model)
    both = best(data, max_ai_share={"1": 0.15}), best(data, min_deferral=0.6)
    assert flow.solve().value == near(data, max(both))


def test_the_bound_is_true_at_every_stop(seed, monkeypatch):
    data = draw(seed, "levels levels levels binary", cases=20)
    two_features(flow := flow_of(data), list(data.X))
    with monkeypatch.context() as patch:
        steps = stop_after(patch, np.inf)
        full = flow.solve()
    for count in np.linspace(1, len(steps), 5).astype(int):
        with monkeypatch.context() as patch:
            stop_after(patch, count)
            result = flow.solve()
        assert result.bound >= full.value - 1e-9
        assert result.team is None or len(result.team.features) <= 2
        assert result.status == "interrupted" or result.value == near(data, full.value)
