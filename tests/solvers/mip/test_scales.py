"""The user's rules at every scale, against a brute force that reads each rule in plain Python.

A rule adds its constraints to a flow model, and returns the test of a team that it stands for.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from pyomo import environ as pyo

import lcp_mip
from tests import oracle
from tests.solvers.catalogue import SEEDS, draw, instance_of, near
from tests.solvers.mip.test_export import optimum_of

CASES = 12
SCALES = [1e-6, 1e-3, 1, 1e4, 1e7, 1e8, 1e12]
each_way = pytest.mark.parametrize("presolve", ["on", "off"])
pytestmark = pytest.mark.parametrize("seed", SEEDS)


def direct(m, add, s):
    add(s.spent <= 4 * s.scale)
    return lambda t: t.spent <= 4 * s.scale


def through_a_variable(m, add, s):
    m.x = pyo.Var(domain=pyo.NonNegativeReals)
    add(m.x == s.spent, m.x <= 4 * s.scale)
    return lambda t: t.spent <= 4 * s.scale


def a_chain_that_changes_units(m, add, s):
    m.x = pyo.Var(range(4))
    add(m.x[0] == s.spent, m.x[1] == 1e-7 * m.x[0], 1e-3 * m.x[2] == 1e8 * m.x[1])
    add(m.x[3] == m.x[2] + 1e4 * s.lent, m.x[3] <= 5e4 * s.scale)
    return lambda t: t.spent + t.lent <= 5 * s.scale


def a_running_balance(m, add, s):
    m.left = pyo.Var(range(CASES + 1), bounds=(0, None))
    add(m.left[0] == 4 * s.scale)
    add(*(m.left[k + 1] == m.left[k] - part for k, part in enumerate(s.parts)))
    return lambda t: t.spent <= 4 * s.scale


def bounded_variables(m, add, s):
    m.x, m.y = pyo.Var(bounds=(2 * s.scale, 5 * s.scale)), pyo.Var(bounds=(-1e15, 2 * s.scale))
    add(m.x == s.spent, m.y == s.lent)
    return lambda t: 2 * s.scale <= t.spent <= 5 * s.scale and t.lent <= 2 * s.scale


def far_from_zero(m, add, s):
    m.x = pyo.Var()
    add(m.x == 1e8 * s.scale - s.spent, m.x >= (1e8 - 4) * s.scale)
    return lambda t: t.spent <= 4 * s.scale


def a_deviation(m, add, s):
    m.over, m.under = pyo.Var(bounds=(0, None)), pyo.Var(bounds=(0, None))
    add(m.over - m.under == s.spent - s.lent, (m.over + m.under) / s.scale <= 1.5)
    return lambda t: abs(t.spent - t.lent) <= 1.5 * s.scale


def variables_with_no_range(m, add, s):
    m.x, m.y = pyo.Var(), pyo.Var()
    add(m.x - 1e5 * m.y == s.spent, m.x - 1e5 * m.y <= 4 * s.scale)
    return lambda t: t.spent <= 4 * s.scale


def scales_that_differ(m, add, s):
    m.x, m.count = pyo.Var(), pyo.Var()
    add(m.x == s.spent, m.count == 1e-4 * s.approved, m.x / s.scale + 1e4 * m.count <= 5.5)
    return lambda t: t.spent / s.scale + t.approved <= 5.5


def whole_lots(m, add, s):
    m.lots = pyo.Var(range(2), domain=pyo.NonNegativeIntegers)
    add(s.spent <= 2 * s.scale * m.lots[0], s.lent <= 2 * s.scale * m.lots[1])
    add(m.lots[0] + m.lots[1] <= 3)
    return lambda t: np.ceil(t.spent / s.scale / 2) + np.ceil(t.lent / s.scale / 2) <= 3


def a_whole_sum(m, add, s):
    m.x, limit = pyo.Var(domain=pyo.Integers), np.ceil(4 * s.scale)
    add(m.x == s.rounded, m.x <= limit)
    return lambda t: t.rounded <= limit


def either_or(big):
    def rule(m, add, s):
        m.x, m.z, M = pyo.Var(), pyo.Var(domain=pyo.Binary), big * s.scale
        add(m.x == s.spent, m.x <= 2 * s.scale + M * m.z, s.lent >= 6 * s.scale - M * (1 - m.z))
        return lambda t: t.spent <= 2 * s.scale or t.lent >= 6 * s.scale

    rule.__name__ = f"either_or_{big:g}"
    return rule


def an_overdraft_with_a_fee(m, add, s):
    m.over, m.z = pyo.Var(bounds=(0, None)), pyo.Var(domain=pyo.Binary)
    add(s.spent <= 2 * s.scale + m.over, m.over <= 1e14 * s.scale * m.z, s.approved >= 7 * m.z)
    return lambda t: t.spent <= 2 * s.scale or t.approved >= 7


def an_outlier(m, add, s):
    m.x = pyo.Var()
    add(m.x == s.spent + 1e13 * s.parts[0], m.x <= 4 * s.scale)
    return lambda t: t.spent <= 4 * s.scale and not t.parts[0]


def a_speck(m, add, s):
    m.x = pyo.Var()
    add(m.x == sum(s.parts[1:]) + 1e-10 * s.parts[0], m.x <= 4 * s.scale)
    return lambda t: sum(t.parts[1:]) <= 4 * s.scale


def nothing_fits(m, add, s):
    m.x = pyo.Var()
    add(m.x == s.spent, m.x >= 0.1 * s.scale, m.x <= 0.2 * s.scale)
    return lambda t: False


RULES = [
    direct,
    through_a_variable,
    a_chain_that_changes_units,
    a_running_balance,
    bounded_variables,
    far_from_zero,
    a_deviation,
    variables_with_no_range,
    scales_that_differ,
    whole_lots,
    a_whole_sum,
    either_or(20),
    either_or(1e9),
    an_overdraft_with_a_fee,
    an_outlier,
    a_speck,
    nothing_fits,
]


def check(rule, seed, scale, presolve):
    data = draw(seed, "levels levels", CASES)
    data.human[:] += 0.7
    amounts = np.random.default_rng(seed).uniform(0.5, 1.5, CASES) * scale

    def sums(deferred, approved):
        parts = [float(a) * d for a, d in zip(amounts, deferred, strict=True)]
        return SimpleNamespace(
            scale=scale,
            parts=parts,
            spent=sum(parts),
            rounded=sum(float(a) * d for a, d in zip(np.ceil(amounts), deferred, strict=True)),
            lent=sum(float(a) * d for a, d in zip(amounts, approved, strict=True)),
            approved=sum(approved),
        )

    flow = lcp_mip.flow_model(instance_of(data), policy="tree:1", presolve=presolve, threads=1)
    rows = flow.model.rules = pyo.ConstraintList()
    terms = sums([flow.deferred(k) for k in range(CASES)], [flow.ai(k, 1) for k in range(CASES)])
    keeps = rule(flow.model, lambda *added: [rows.add(row) for row in added], terms)

    stumps = [
        np.array([sum(label * (cases >> k & 1) for cases, label in stump) for k in range(CASES)])
        for stump in oracle.rules(data.X, "tree:1", 2, 1)
    ]
    teams = [np.where(router, 2, policy) for router in stumps for policy in stumps]
    rewards = oracle.rewards(data)
    values = [rewards[range(CASES), t].mean() for t in teams if keeps(sums(t == 2, t == 1))]

    result = flow.solve()
    assert result.status == ("optimal" if values else "infeasible")
    if values:
        assert result.value == near(data, max(values))
        decided = result.team.predict(data.X)
        assert keeps(sums(decided.route == "human", decided.action.isin([1, "1"])))
    return flow


@each_way
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
def test_a_rule_at_every_scale(rule, seed, presolve):
    for k, scale in enumerate(SCALES):
        check(rule, len(SCALES) * seed + k, scale, presolve)


@each_way
@pytest.mark.parametrize("scale", [1e-6, 1e12])
def test_variables_get_their_values_in_the_users_units(seed, scale, presolve):
    model = check(bounded_variables, seed, scale, presolve).model
    assert 2 * scale <= model.x.value <= 5 * scale
    assert [row.slack() / scale for row in model.rules.values()] == pytest.approx([0, 0], abs=1e-12)
    assert all(row.active for row in model.rules.values())


def missed_by_a_hair(m, add, s):
    m.x, limit = pyo.Var(), 4 - 1e-11
    add(m.x == s.scale * s.approved, m.x <= limit * s.scale)
    return lambda t: t.approved <= limit


def small_terms_decide(m, add, s):
    add(1e12 * (s.approved - 3) * s.scale + s.spent <= 4 * s.scale)
    return lambda t: (t.approved, t.spent) <= (3, 4 * s.scale)


def vast_bounds(m, add, s):
    m.x = pyo.Var(range(2), bounds=(-1e15 * s.scale, 1e15 * s.scale))
    m.spent = pyo.Var()
    add(m.spent == s.spent, m.x[0] - m.x[1] == m.spent, m.x[0] - m.x[1] <= 4 * s.scale)
    return lambda t: t.spent <= 4 * s.scale


@each_way
@pytest.mark.parametrize(
    "rule", [missed_by_a_hair, small_terms_decide, vast_bounds, either_or(1e13), either_or(1e17)]
)
def test_what_cannot_be_kept_exactly_is_refused(rule, seed, presolve):
    for k, scale in enumerate([1e-6, 1, 1e12]):
        try:
            check(rule, 3 * seed + k, scale, presolve)
        except lcp_mip.InputError as error:
            assert "cannot be kept exactly" in str(error) and "rules[" in str(error)


def with_random_rules(data, seed, spread, presolve):
    """The seed fixes the rules. Each row and real variable has a unit of up to 10 ** ±spread."""
    flow = lcp_mip.flow_model(instance_of(data), policy="tree:1", presolve=presolve, threads=1)
    model, rng = flow.model, np.random.default_rng(seed)
    units = iter((10 ** (spread * rng.uniform(-1, 1, 20))).tolist())
    model.real, model.rules = pyo.VarList(), pyo.ConstraintList()
    model.flag, model.count = pyo.Var(domain=pyo.Binary), pyo.Var(domain=pyo.Integers)
    own = [model.flag, model.count]
    for low, high in [(0, np.inf), (-np.inf, np.inf), (-1, 1.5), (-np.inf, 2)]:
        variable, unit = model.real.add(), next(units)
        variable.bounds = low * unit, high * unit
        own.append(variable / unit)
    team = [flow.splits(), flow.deferred(0), flow.ai(1, 0)]
    team += [sum(rng.normal() * flow.deferred(k) for k in range(CASES)) for _ in range(2)]
    for _ in range(rng.integers(3, 9)):
        terms = [team[rng.integers(5)], *(own[k] for k in rng.choice(6, 2, replace=False))]
        body = sum(int(rng.choice([-2, -1, 1, 3])) * term for term in terms[rng.integers(2) :])
        body = next(units) * (body - int(rng.integers(-1, 3)))
        model.rules.add(body == 0 if rng.random() < 0.3 else body <= 0)
    return flow


@each_way
@pytest.mark.parametrize("trial", range(10))
def test_units_change_no_answer(seed, trial, presolve, tmp_path):
    data = draw(10 * seed + trial, "levels levels", CASES)
    with_random_rules(data, [seed, trial], 0, presolve).write(tmp_path / "plain.lp")
    best = optimum_of(tmp_path / "plain.lp")
    result = with_random_rules(data, [seed, trial], 12, presolve).solve()
    assert result.status == ("infeasible" if best is None else "optimal")
    assert result.value == pytest.approx(best)
