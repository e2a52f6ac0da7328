"""Brute force: list every router and every policy, and score every pair.

It works from the definitions on raw columns, and shares no code with the package. A rule is a
tuple of leaves, and a leaf is (bit mask of its cases, label). A policy's labels are the actions.
A router's are 0 for the AI, then the humans.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Data:
    """Actions are named "0", "1", ... and humans "h0", "h1", ...; `action` is the logged one.

    `harm` is a second outcome, by action and then human. `gated` cases keep their logged action.
    Where action 1 is `barred`, asking for it hands the case to the human who earns most.
    """

    X: pd.DataFrame
    gamma: np.ndarray
    human: np.ndarray
    weight: np.ndarray
    cost: np.ndarray
    action: np.ndarray
    group: np.ndarray
    harm: np.ndarray | None = None
    gated: np.ndarray | None = None
    barred: np.ndarray | None = None

    @property
    def logged_harm(self):
        """The second outcome as it was logged: the humans took the cases in turn."""
        by_human = self.harm[:, self.gamma.shape[1] :]
        cases = np.arange(len(by_human))
        return by_human[cases, cases % by_human.shape[1]] if by_human.size else None


def bits(cases):
    return sum(1 << int(case) for case in np.flatnonzero(cases))


def is_text(column):
    return any(isinstance(value, str) for value in column)


def as_numbers(column):
    return np.array([np.nan if pd.isna(value) else float(value) for value in column])


def tree_splits(X):
    """`x <= t` or `x = level`, with missing values on either side or alone."""
    for _, column in X.items():
        missing = column.isna().to_numpy()
        if is_text(column):
            values = np.array(column.astype(object).fillna(""))
            sides = [(values == level) & ~missing for level in set(values[~missing])]
        else:
            values = as_numbers(column)
            sides = [values <= threshold for threshold in set(values[~missing])]
        yield from map(bits, [missing, *sides, *(side | missing for side in sides)])


def threshold_splits(projection):
    """Every threshold on a projection. Values that differ only by rounding are ties."""
    ordered = np.sort(projection)
    return [bits(projection <= low) for low in ordered[:-1][np.diff(ordered) > 1e-10]]


def linear_splits(X, most, max_weight=2):
    columns = []
    for _, column in X.items():
        if is_text(column):
            columns += [as_numbers(column.isin([level])) for level in set(column.dropna())]
        elif column.notna().any():
            values = as_numbers(column)
            columns.append(np.where(np.isnan(values), np.nanmedian(values), values))
    standard = [(values - values.mean()) / values.std() for values in columns if np.ptp(values)]
    for chosen in itertools.combinations(standard, min(most, len(standard))):
        for weights in itertools.product(range(-max_weight, max_weight + 1), repeat=len(chosen)):
            if any(weights):
                yield from threshold_splits(np.dot(weights, chosen))


def trees(splits, depth, labels, count, min_leaf=1):
    """The smallest tree for each way to label the cases; under `min_leaf`, every set of leaves.

    A policy's leaf of fewer than `min_leaf` cases could hold no AI-routed case, and the tree
    without it is as good, so neither rule needs such a leaf.
    """
    splits = sorted(set(splits))

    def behaviour(tree):
        if min_leaf > 1:
            return frozenset(tree)
        return sum(cases << label * count for cases, label in tree)

    @cache
    def on(cases, depth):
        found = [((cases, label),) for label in range(labels)]
        sides = {min(cases & split, cases & ~split) for split in splits} if depth else ()
        for side in sides:
            if min(side.bit_count(), (cases ^ side).bit_count()) >= max(min_leaf, 1):
                found += [a + b for a in on(side, depth - 1) for b in on(cases ^ side, depth - 1)]
        found.sort(key=len, reverse=True)
        return list({behaviour(tree): tree for tree in found}.values())

    return on((1 << count) - 1, depth)


def rules(X, spec, labels, min_leaf):
    """Every rule of a class. A list is the class of exactly those rules."""
    if isinstance(spec, list):
        return spec
    if spec is None:
        return trees([], 0, 1, len(X))
    kind, *sizes = spec.split(":")
    if kind == "tree":
        return trees(tree_splits(X), int(sizes[0]), labels, len(X), min_leaf)
    return trees(linear_splits(X, *map(int, sizes)), 1, labels, len(X), min_leaf)


def rewards(data, cost=0.0, **_):
    """(cases, actions + humans): each case's reward under each decision."""
    names = [f"h{k}" for k in range(data.human.shape[1])]
    charges = [cost.get(name, 0.0) if isinstance(cost, dict) else cost for name in names]
    human = data.human - data.cost[:, None] - np.array(charges)
    return by_decision(data, data.gamma, human, fixed=data.gamma)


def by_decision(data, ai=0.0, human=0.0, fixed=0.0):
    """(cases, actions + humans). A gated case counts `fixed` under every decision."""
    ai, fixed = (np.zeros(data.gamma.shape) + part for part in (ai, fixed))
    table = np.hstack([ai, np.zeros(data.human.shape) + human])
    if data.barred is not None:
        fallback = ai.shape[1] + np.argmax(data.weight @ data.human)
        table[data.barred, 1] = fixed[data.barred, 1] = table[data.barred, fallback]
    if data.gated is not None:
        table[data.gated] = fixed[data.gated, data.action[data.gated], None]
    return table


def limits(data, **options):
    """(table, low, high) per limit: the weighted mean of table[case, decision] lies between."""
    actions, humans = data.gamma.shape[1], data.human.shape[1]
    members = [data.group == name for name in sorted(set(data.group[data.weight > 0]))]
    in_groups = [(member / np.average(member, weights=data.weight))[:, None] for member in members]
    gaps = [first - second for first, second in itertools.combinations(in_groups, 2)]

    def table(*counts, **named):
        return by_decision(data, *counts, **named)

    def given(name):
        return options.get(name, {}).items()

    def taking(action):
        return table(
            np.eye(actions)[action], data.action[:, None] == action, np.eye(actions)[action]
        )

    def number(limit, today):
        return np.average(today, weights=data.weight) if limit == "today" else limit

    yield table(human=1), options.get("min_deferral", 0), options.get("max_deferral", 1)
    for name, most in given("capacity"):
        yield table(human=np.eye(humans)[int(name[1:])]), 0, most
    for name, most in given("max_ai_share"):
        yield table(ai=np.eye(actions)[int(name)]), 0, most
    for name, most in given("max_share"):
        yield taking(int(name)), 0, number(most, data.action == int(name))
    for (_, most), gap in itertools.product(given("parity"), gaps):
        yield table(human=1) * gap, -most, most
    for (_, most), gap, action in itertools.product(given("action_parity"), gaps, range(actions)):
        yield taking(action) * gap, -most, most
    for in_group in in_groups if options.get("no_harm") else ():
        staff = rewards(replace(data, gated=None), **options)[:, actions:]
        best = max(staff.T, key=lambda own: own @ data.weight)
        yield (rewards(data, **options) - best[:, None]) * in_group, 0, np.inf
    for name in {"at_least", "at_most"} & options.keys():
        ai, human = np.hsplit(data.harm, [actions])
        end = number(options[name]["harm"], data.logged_harm)
        yield table(ai, human, ai), *((end, np.inf) if name == "at_least" else (-np.inf, end))
    for own in options.get("constraints", ()):
        low = -np.inf if own.at_least is None else own.at_least
        yield (
            table(own.ai, own.human, own.fixed),
            low,
            np.inf if own.at_most is None else own.at_most,
        )


def optimum(data, router, policy, min_leaf=1, leaf_penalty=0.0, **options):
    """The best objective in the class, or None if no team is feasible."""
    (count, actions), cases = data.gamma.shape, np.arange(len(data.X))
    routers = rules(data.X, router, 1 + data.human.shape[1], min_leaf)
    policies = rules(data.X, policy, actions, min_leaf)

    @cache
    def members(mask):
        return np.array([mask >> case & 1 for case in range(count)])

    def labels(rule):
        return sum(members(mask) * label for mask, label in rule)

    route, action = np.array(list(map(labels, routers))), np.array(list(map(labels, policies)))
    by_ai = (route == 0).astype(float)

    def mean(table):
        """(routers, policies)"""
        table = table * (data.weight / data.weight.sum())[:, None]
        deferred = (table[cases, actions + route - 1] * (1 - by_ai)).sum(axis=1)
        return deferred[:, None] + by_ai @ table[cases, action].T

    feasible = np.ones((len(routers), len(policies)), dtype=bool)
    for table, low, high in limits(data, **options):
        used = mean(table)
        feasible &= (low - TOLERANCE <= used) & (used <= high + TOLERANCE)
    if min_leaf > 1:
        for k, rule in enumerate(routers):
            feasible[k] &= all(mask.bit_count() >= min_leaf for mask, _ in rule)
        for k, rule in enumerate(policies):
            held = by_ai @ np.array([members(mask) for mask, _ in rule]).T
            feasible[:, k] &= ((held == 0) | (held >= min_leaf)).all(axis=1)
    router_leaves = [0 if router is None else len(rule) for rule in routers]
    leaves = np.add.outer(router_leaves, [len(rule) for rule in policies])
    objective = mean(rewards(data, **options)) - leaf_penalty * leaves
    return objective[feasible].max() if feasible.any() else None


def score(data, predictions, **options):
    """The value of a table of `route` and `action`, and whether it keeps every share's limit."""
    actions = data.gamma.shape[1]
    taken = [
        int(action)
        if route in ("ai", "fixed")
        else actions + (0 if route == "human" else int(route[1:]))
        for route, action in zip(predictions["route"], predictions["action"], strict=True)
    ]

    def mean(table):
        return np.average(table[np.arange(len(taken)), taken], weights=data.weight)

    kept = all(
        low - TOLERANCE <= mean(table) <= high + TOLERANCE
        for table, low, high in limits(data, **options)
    )
    return mean(rewards(data, **options)), kept
