"""Times the two MIPs under constraints, on one thread.

Usage: python benchmarks/mip.py [TABLE ...] [--seeds N] [--only TEXT]

The tables are `rules`, `own` and `shapes` (the default), `hard`, `unaided` and `handover`.
"""

import argparse
import time
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import lcp_mip
from lcp_mip.core.clock import Clock
from lcp_mip.solvers.highs.adapter import maximize
from lcp_mip.solvers.path.fronts import best_pair

CREDIT = Path(__file__).parents[1] / "instances" / "credit.csv"
FAIR = {
    "max_deferral": 0.3,
    "max_ai_share": {"0": 0.35},
    "action_parity": {"group": 0.03},
    "at_most": {"harm": "today"},
}


def generated(seed, cases, features=10, actions=2, humans=1, levels=None, edge=0.5):
    """Each reward follows a feature or two, under unit noise. Four groups follow two features."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(cases, max(features, 6)))
    X = x.round(3) if levels is None else x.argsort(axis=0).argsort(axis=0) * levels // cases
    signal = [0.5 * (-1) ** k * x[:, k % 4] + 0.3 * (x[:, k % 4 + 2] > 0) for k in range(actions)]
    gamma = np.column_stack(signal) + rng.normal(size=(cases, actions))
    human = 0.4 * x[:, (4 + np.arange(humans)) % 6] + edge + rng.normal(size=(cases, humans))
    logged = (gamma + 2 * rng.normal(size=gamma.shape)).argmax(axis=1)
    group = np.digitize(0.7 * x[:, 0] + 0.2 * x[:, 1] + rng.normal(size=cases), [-0.9, 0, 0.9])
    harm = 0.3 + 0.1 * np.arange(actions) * (1 + x[:, [5]]) + rng.normal(0, 0.5, gamma.shape)
    columns = {"action": logged, "group": group}
    columns |= {f"also:harm:gamma:{k}": harm[:, k] for k in range(actions)}
    columns |= {f"also:harm:human:h{k}": harm[np.arange(cases), logged] for k in range(humans)}
    table, staff = pd.DataFrame(X[:, :features]), pd.DataFrame(human).add_prefix("h")
    return lcp_mip.Instance(table.add_prefix("x"), gamma, staff, cases=pd.DataFrame(columns))


def timed(work):
    """The result, and the wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def solving(instance, **options):
    return lambda: lcp_mip.solve(instance, threads=1, time_limit=300, **options)


def rules(seed):
    for actions in (2, 3):
        instance = generated(seed, 20_000, actions=actions)
        yield f"20,000 cases, {actions} actions, four rules", solving(instance, **FAIR)
    yield "the same with --no-harm", solving(instance, **FAIR, no_harm="group")


def hard(seed):
    deep, staff = {"router": "tree:2"}, generated(seed, 2000, humans=20)
    yield "20 capacities", solving(staff, **deep, capacity={f"h{k}": 0.1 for k in range(20)})
    yield "20 humans and a cap", solving(staff, **deep, max_ai_share={"0": 0.02})
    skilled = generated(seed, 2000, edge=1.5)
    yield "a budget and a cap", solving(skilled, **deep, max_deferral=0.1, max_ai_share={"0": 0.1})
    for cap in (0.15, 0.22):
        caps = {"max_ai_share": {str(k): cap for k in range(6)}, "max_deferral": 0.2}
        yield f"six caps of {cap}", solving(generated(seed, 2000, actions=6), **caps)
    tight = FAIR | {"action_parity": {"group": 0.002}}
    yield "parity of 0.002", solving(generated(seed, 2000, actions=3), **tight)


def named_cases(flow, rules, instance):
    rules.named = pyo.Constraint([3, 14, 15], rule=lambda _, case: flow.deferred(case) == 1)


def either_or(flow, rules, instance):
    count = len(instance)
    approved = sum(flow.ai(case, instance.actions[0]) for case in range(count))
    deferred = sum(flow.deferred(case) for case in range(count))
    rules.wary = pyo.Var(domain=pyo.Binary)
    rules.few = pyo.Constraint(expr=approved <= 0.15 * count + count * rules.wary)
    rules.many = pyo.Constraint(expr=deferred >= 0.4 * count * rules.wary)


def two_features(flow, rules, instance):
    names = list(instance.features)
    rules.used = pyo.Var(names, domain=pyo.Binary)
    rules.link = pyo.Constraint(names, rule=lambda _, x: flow.splits(x) <= 4 * rules.used[x])
    rules.two = pyo.Constraint(expr=sum(rules.used.values()) <= 2)


def blind(flow, rules, instance):
    rules.blind = pyo.Constraint(
        expr=flow.splits("age" if "age" in instance.features else "x1") == 0
    )


def two_splits(flow, rules, instance):
    rules.short = pyo.Constraint(expr=flow.splits() <= 2)


OWN = {
    "named cases go to a person": [named_cases],
    "few approvals or many deferrals": [either_or],
    "at most two features": [two_features],
    "no split on a feature": [blind],
    "all four": [named_cases, either_or, two_features, blind],
    "at most two splits": [two_splits],
}


def own(seed):
    large = generated(seed, 10_000, levels=16, edge=0.1)
    for name, instance in (("credit", lcp_mip.read_instance(CREDIT)), ("10,000 cases", large)):
        yield f"{name}: --formulation flow", solving(instance, formulation="flow")
        flow, wall, _ = timed(lambda: lcp_mip.flow_model(instance, threads=1, time_limit=300))  # noqa: B023
        print(f"| {name}: building `flow_model` | {wall:.1f} | | | | | |")
        for title, additions in OWN.items():

            def solve(flow=flow, additions=additions, instance=instance):
                flow.model.del_component("rules")
                flow.model.rules = pyo.Block()
                for add in additions:
                    add(flow, flow.model.rules, instance)
                return flow.solve()

            yield f"{name}: {title}", solve


NODES = [("router", 1), ("policy", 1), ("policy", 2), ("policy", 3)]


def not_below(flow, rules, pairs):
    for (upper, lower), child in product(pairs, (2, 3)):
        rules.add(flow.split("policy", 1, upper) + flow.split("policy", child, lower) <= 1)


def used(flow, rules, names):
    flow.model.used = pyo.Var(names, domain=pyo.Binary)
    for name in names:
        rules.add(flow.splits(name) <= 4 * flow.model.used[name])
    return flow.model.used


def not_together(flow, rules, names):
    for one, other in permutations(NODES, 2):
        rules.add(flow.split(*one, names[0]) + flow.split(*other, names[1]) <= 1)


def overtime(flow, rules, cases):
    flow.model.extra = pyo.Var(domain=pyo.NonNegativeReals)
    rules.add(sum(map(flow.deferred, range(cases))) <= 0.2 * cases + flow.model.extra)
    flow.charge(0.3 * flow.model.extra / cases)


def shapes(seed):
    """Rules on nodes, and charges. In the second table, x0 and x1 matter only together."""
    cases, names = 10_000, [f"x{k}" for k in range(10)]
    plain = generated(seed, cases, levels=16, edge=0.1)
    high = plain.features.to_numpy() > 7
    crossed = plain.gamma + np.outer(high[:, 0] ^ high[:, 1], [3, -3]) - [1.5, -1.5]
    crossed = lcp_mip.Instance(plain.features, crossed, pd.DataFrame({"h0": plain.human[:, 0]}))
    both = ("x0", "x1"), ("x1", "x0")
    additions = {
        "x1 not below x0": lambda f, r: not_below(f, r, both[:1]),
        "neither below the other": lambda f, r: not_below(f, r, both),
        "features in a fixed order": lambda f, r: not_below(f, r, combinations(names, 2)),
        "x9 at the root": lambda f, r: r.add(f.split("policy", 1, "x9") == 1),
        "x0 only in the router": lambda f, r: r.add(f.splits("x0", "policy") == 0),
        "x0 and x1 not together, by nodes": lambda f, r: not_together(f, r, both[0]),
        "the same by binaries": lambda f, r: r.add(sum(used(f, r, both[0]).values()) <= 1),
        "a price for each feature": lambda f, r: f.charge(
            sum(0.003 * (10 - k) * v for k, v in enumerate(used(f, r, names).values()))
        ),
        "a price for each split": lambda f, r: f.charge(
            sum(0.003 * (10 - k) * f.splits(name) for k, name in enumerate(names))
        ),
        "paid overtime": lambda f, r: overtime(f, r, cases),
    }
    capped = {"max_deferral": 0.3, "max_ai_share": {"0": 0.25}}
    tables = ("plain", plain, {}), ("crossed", crossed, {}), ("two limits", plain, capped)
    for (name, instance, limits), (title, add) in product(tables, additions.items()):

        def solve(instance=instance, limits=limits, add=add):
            flow = lcp_mip.flow_model(instance, threads=1, time_limit=300, **limits)
            flow.model.rules = pyo.ConstraintList()
            add(flow, flow.model.rules)
            return flow.solve()

        yield f"{name}: {title}", solve


def unaided(seed):
    flow = {"formulation": "flow", "presolve": "off"}
    for cases, features, policy in ((500, 5, "tree:1"), (100, 3, "tree:2")):
        instance = generated(seed, cases, features, levels=8)
        yield f"{cases} × {features}, policy {policy}", solving(instance, policy=policy, **flow)


def handover(seed):
    """Choosing the best feasible pair of columns, by probing and by HiGHS."""
    rng = np.random.default_rng(seed)
    for count, rows in ((100, 2), (100, 14), (3000, 2), (3000, 14), (3000, 38)):
        sides = np.sort(rng.random((2, count, 1)), axis=1), rng.normal(size=(2, count, rows))
        yes, no = np.concatenate(sides, axis=2)
        room = np.full(rows, np.quantile(yes[:, 1:] + no[:, 1:], (10 / count**2) ** (1 / rows)))
        model = pyo.ConcreteModel()
        model.take = pyo.Var(range(2), range(count), domain=pyo.Binary)
        model.one = pyo.Constraint(range(2), rule=lambda m, side: sum(m.take[side, :]) == 1)
        sums = [
            sum(c * v for c, v in zip(entries.tolist(), model.take.values(), strict=True))
            for entries in np.concatenate([yes, no]).T
        ]
        model.rows = pyo.ConstraintList()
        for use, limit in zip(sums[1:], room.tolist(), strict=True):
            model.rows.add(use <= limit)
        model.gain = pyo.Objective(expr=-sums[0], sense=pyo.maximize)
        # With every price at 0, the priced loss is the loss, and nothing bounds it.
        pair = *(np.hstack([side, side[:, :1]]) for side in (yes, no)), np.r_[np.inf, room, np.inf]
        best_pair(*pair, Clock().stop)
        probing = timed(lambda: best_pair(*pair, Clock().stop))[1]  # noqa: B023
        with Clock(20) as clock:
            outcome, highs, _ = timed(lambda: maximize(model, clock, {"threads": 1}))  # noqa: B023
        status = "optimal" if outcome.optimal else "stopped"
        print(f"| {2 * count:,} | {rows} | {probing:.5f} | {highs:.2f} ({status}) |")


def main():
    tables = {table.__name__: table for table in (rules, own, shapes, hard, unaided, handover)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["rules", "own", "shapes"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    solving(generated(0, 60), max_bins=4, **FAIR)()  # loads the kernels
    for name in arguments.tables:
        if name == "handover":
            print("\n| columns | rows | probing, s | HiGHS, s |\n|---|---|---|---|")
            handover(0)
            continue
        print(f"\n| {name} | seconds | CPU seconds | status | bins | value | HiGHS's variables |")
        print("|---|---|---|---|---|---|---|")
        for seed in range(arguments.seeds):
            for title, work in tables[name](seed):
                if arguments.only in title:
                    result, wall, cpu = timed(work)
                    value = "" if result.value is None else f"{result.value:.4f}"
                    size = result.model_size["variables"] if result.model_size else 0
                    cells = title, f"{wall:.1f}", f"{cpu:.1f}", result.status, result.max_bins
                    print("| " + " | ".join(map(str, (*cells, value, size))) + " |", flush=True)


if __name__ == "__main__":
    main()
