"""The overlap gate (section 9 of the paper): a region in which humans always did one thing."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.clock import Clock, never_stop
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.monotone import Monotone
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.record import record_of
from lcp_mip.core.rules import OPEN, Leaf, Split, Tree, leaf_of, leaves, with_leaves
from lcp_mip.reduction.coding import Coding
from lcp_mip.reduction.simplify import simplified
from lcp_mip.scoring.association import strongest_columns
from lcp_mip.scoring.overlap import is_evidence, rare_rate
from lcp_mip.solvers.codes.axes import AxisCodes
from lcp_mip.solvers.codes.families import Families, Grid
from lcp_mip.solvers.parallel.schedule import Runner
from lcp_mip.solvers.problem import Problem
from lcp_mip.solvers.search.search import solve_search

_MIN_CASES = 20
_FEATURES, _BINS, _CASES = 6, 256, 200_000  # these keep the search to a fraction of a second
_UNFLAGGED = 0.25  # the worth of gating a case that took the action but might not have
_learned: WeakKeyDictionary[Instance, Tree | None] = WeakKeyDictionary()


def learn_gate(instance: Instance) -> Tree | None:
    """The tree of depth 2 that gates most such cases with few exceptions, or None.

    It reads the features, `case:action` and `case:unsupported:`, and never a score.
    """
    if instance in _learned:  # a fit solves each of its instances many times
        return _learned[instance]
    with Clock() as clock:
        gate = _gate_of(instance, clock)
    if not clock.reason:  # what Ctrl-C cut short must not serve a later solve
        _learned[instance] = gate
    return gate


def in_order(gate: Tree | None, monotone: Monotone | None) -> Tree | None:
    """The gate with those leaves opened at which it could undo a monotone policy's promise."""
    if gate is None or monotone is None:
        return gate
    labels, steps = [leaf.label for leaf in leaves(gate)], list(monotone.steps(gate))
    for _ in labels:  # opening one leaf can put another out of order
        for action, start, end in steps:
            if labels[start] == action != labels[end]:
                labels[start] = OPEN
            if labels[start] == OPEN and labels[end] != action:
                labels[end] = OPEN
    return _relabelled(gate, map(Leaf, labels))


def refuse_impossible(instance: Instance, kept: NDArray[np.intp]) -> None:
    """Refuses to go on if a team could take an action whose given propensity is 0.

    `kept` is each case's action at the gate, or OPEN. A low score would only discourage that.
    """
    for a, name in enumerate(instance.actions):
        if name not in record_of(instance).impossible:
            continue
        exposed = instance.unsupported[:, a] & ~instance.barred[:, a] & np.isin(kept, (OPEN, a))
        if exposed.any():
            raise InputError(
                f"the given propensities rule out action {name!r} for some cases, and a rule could "
                f"still give it to {exposed.sum():,} of them, such as row {exposed.argmax() + 1}; "
                f"pass --allowed {name}=COL, with a yes/no column that says where it is possible"
            )


def _gate_of(instance: Instance, clock: Clock) -> Tree | None:
    logged, supported = instance.logged_action, ~instance.unsupported | instance.barred
    if logged is None or supported.all():
        return None
    took = logged[:, None] == np.arange(len(instance.actions))
    sole = took & supported & (supported.sum(axis=1) == 1)[:, None]
    kept = np.flatnonzero(sole.sum(axis=0) >= _MIN_CASES)
    if not len(kept):
        return None
    took, sole = took[:, kept], sole[:, kept]
    tree = _best_region(instance, took, sole, clock)
    leaf = leaf_of(tree, instance.features, len(instance))

    def checked(position: int, label: int) -> Leaf:
        rows = leaf == position
        holds = label > 0 and _is_habit(took[:, label - 1], sole[:, label - 1], rows)
        return Leaf(int(kept[label - 1]) if holds else OPEN)

    labels = (checked(k, found.label) for k, found in enumerate(leaves(tree)))
    return _relabelled(tree, labels)


def _relabelled(tree: Tree, labels: Iterator[Leaf]) -> Tree | None:
    """None if no leaf keeps an action."""
    gate = _merged(with_leaves(tree, labels))
    return None if gate == Leaf(OPEN) else gate


def _best_region(
    instance: Instance, took: NDArray[np.bool_], sole: NDArray[np.bool_], clock: Clock
) -> Tree:
    """A policy tree over the actions "leave open" (label 0) and "keep" each column of `took`."""
    count, features = len(instance), instance.features.drop(columns=list(instance.ids))
    rows = np.arange(count)
    if count > _CASES:
        rows = np.sort(np.random.default_rng(0).choice(count, _CASES, replace=False))
    exception = [-0.5 / rare_rate(max(1 - share, 1 / count), count) for share in took.mean(axis=0)]
    gain = np.where(took[rows], np.where(sole[rows], 1.0, _UNFLAGGED), exception)
    shares: dict[str, float] = {}
    for flags in sole[rows].T:
        found = strongest_columns(features, rows, flags.astype(np.float64), _FEATURES)
        shares |= {name: max(share, shares.get(name, share)) for name, share in found.items()}
    names = sorted(shares, key=lambda name: -shares[name])[:_FEATURES]
    scores = np.column_stack([np.zeros(len(rows)), gain])
    options, labels = SolveOptions(router=None, policy="tree:2"), scores.shape[1]
    coding = Coding(
        Families(AxisCodes(features[names].iloc[rows]), 0, never_stop), options, labels, 0
    )
    problem = Problem(
        *coding.splits(Grid(_BINS, names), threads=1, bounded=True),
        scores - scores.max(axis=1, keepdims=True),
        labels,
        penalty=max(_MIN_CASES / 2, gain.clip(min=0).sum() / 200),
    )
    trees = solve_search(problem, Runner(clock)).trees
    return problem.policy.readable(simplified(problem, *trees)[1]) if trees else Leaf(0)


def _is_habit(took: NDArray[np.bool_], sole: NDArray[np.bool_], rows: NDArray[np.bool_]) -> bool:
    """Whether these cases are many, mostly flagged, and all but a few took the action."""
    cases, others = int(rows.sum()), 1 - took.mean()
    return bool(
        cases >= _MIN_CASES
        and is_evidence(cases, others)
        and sole[rows].mean() >= 0.5
        and 1 - took[rows].mean() <= rare_rate(others, len(took))
    )


def _merged(tree: Tree) -> Tree:
    if isinstance(tree, Leaf):
        return tree
    yes, no = _merged(tree.yes), _merged(tree.no)
    return yes if yes == no else Split(tree.test, yes, no)
