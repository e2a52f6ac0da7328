"""A monotone policy in terms of codes: which stumps are allowed, and which pairs of subtrees.

An *atom* is a class of one feature's values that no cut separates, seen in the cases or not. A
*part* is the atoms on one side of a cut. Trees are rows of `tree_rows.py`.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.monotone import UNSEEN, Monotone, answer
from lcp_mip.core.rules import AtMost, IsMissing
from lcp_mip.solvers.codes.columns import Column, Not, Splits
from lcp_mip.solvers.tree_rows import TreeRows, halves, joined, labels_where

Pair = tuple[int, int]
_Box = dict[int, Mask]  # by feature, the atoms that reach a leaf
_known: WeakKeyDictionary[Splits, dict[Monotone, "Order"]] = WeakKeyDictionary()


class Atoms(NamedTuple):
    """A feature's `columns` and their `codes` by atom. Those that are `present`, no gap, rise."""

    columns: Positions
    codes: NDArray[np.int64]
    present: Mask


class Witness(NamedTuple):
    """Two cases, as the cuts that hold for them. A tree that gives `action` to one owes it both."""

    action: int
    given: Mask
    owed: Mask


@dataclass(frozen=True, eq=False)
class Order:
    """`bars` is (columns, sides, labels): infinite where a stump may not have that label there.

    A `gap` column asks only whether its feature is missing. Each of the `trends` is an action, a
    place in `features` and a sign. Only trees of depth 2 or more have those two.
    """

    bars: Floats
    levels: NDArray[np.int64]
    gap: Mask
    features: Sequence[Atoms]
    trends: Sequence[tuple[int, int, int]]

    @classmethod
    def of(cls, splits: Splits, monotone: Monotone, labels: int) -> "Order":
        known = _known.setdefault(splits, {})
        if monotone not in known:
            known[monotone] = _order_of(splits, monotone, labels)
        return known[monotone]

    @cached_property
    def ordered(self) -> Mask:
        """By column, whether its splits restrict the labels below them."""
        return np.asarray(self.bars.any(axis=(1, 2)))

    @cached_property
    def feature(self) -> Positions:
        """By column."""
        feature = np.zeros(len(self.levels), np.intp)
        for place, atoms in enumerate(self.features):
            feature[atoms.columns] = place
        return feature

    @cached_property
    def chained(self) -> Mask:
        """By feature, whether one column has all its cuts."""
        return np.array([len(atoms.columns) == 1 for atoms in self.features])

    @cached_property
    def cut_bars(self) -> Floats:
        """`bars` by cut. Cut 0 is no split."""
        return np.concatenate([np.zeros_like(self.bars[:1]), self.bars[self._cuts[0]]])

    @cached_property
    def _cuts(self) -> tuple[Positions, Positions]:
        """The columns and the codes of the cuts from 1 on."""
        counts = self.levels - 1
        column = np.arange(len(counts)).repeat(counts)
        return column, np.arange(len(column)) - (counts.cumsum() - counts)[column]

    def shifts(self, loss: Floats) -> tuple[Floats, Positions]:
        """What a case adds by moving to a root's yes side: at least and at most, over action 0.

        Below an ordered root that is added to the whole tree's loss, as the case changes its label
        in a way that the root allows. Below any other, it is added to the yes side's.
        Returns (kinds, 2, cases), and each column's kind.
        """
        kinds, kind = np.unique(self.bars, axis=0, return_inverse=True)
        shifts = np.empty((len(kinds), 2, len(loss)))
        for (least, most), (yes, no) in zip(shifts, kinds, strict=True):
            if yes.any() or no.any():
                least[:] = np.minimum((loss + yes).min(axis=1) - (loss - no).max(axis=1), 0)
                most[:] = np.maximum((loss - yes).max(axis=1) - (loss + no).min(axis=1), 0)
            else:
                least[:], most[:] = loss.min(axis=1) - loss[:, 0], loss.max(axis=1) - loss[:, 0]
        return shifts, kind.ravel()

    def pairs(
        self,
        root: int,
        trees: Sequence[TreeRows],
        losses: Sequence[Floats],
        ceiling: Callable[[int], float],
        choose: Callable[[Positions, Positions], Pair | None] | None = None,
    ) -> Iterator[Pair]:
        """Pairs of a yes and a no subtree that make a monotone tree; the best is among them.

        Each side's `losses` rise, and a pair's must stay under the `ceiling`, which is told how
        many subtrees are looked at next. The best of some pairs is the first, or one to `choose`.
        If it is not monotone, its witness rules out many pairs, and the rest are searched again.
        """

        def witness(pair: Pair) -> Witness | None:
            return self.witness(joined(root, trees[0][[pair[0]]], trees[1][[pair[1]]])[0])

        def first_loss(part: list[Positions]) -> float:
            return float(losses[0][part[0][0]] + losses[1][part[1][0]])

        stack = [[np.arange(len(own)) for own in losses]] if all(map(len, losses)) else []
        while stack:
            part = stack.pop()
            if (slack := ceiling(sum(map(len, part))) - first_loss(part)) <= 0:
                continue
            yes, no = part = [
                own[: own.searchsorted(loss.searchsorted(loss[own[0]] + slack, side="right"))]
                for own, loss in zip(part, losses, strict=True)
            ]
            pair: Pair | None = yes[0], no[0]
            if not (found := witness((yes[0], no[0]))) and choose:
                found = witness(pair) if (pair := choose(yes, no)) else None
            if found:
                rest = (own for own in _without(found, root, trees, part) if all(map(len, own)))
                stack += sorted(rest, key=first_loss, reverse=True)
            elif pair:
                yield pair

    def witness(self, tree: TreeRows) -> Witness | None:
        """Two cases that show a tree not to be monotone. They lie mid-leaf, to rule out others."""
        ends = list(self._leaves(tree.tolist(), {}))
        for (action, moved, sign), (label, start), (other, end) in product(self.trends, ends, ends):
            if not (label == action != other and moved in start and moved in end):
                continue
            shared = {k: start.get(k, True) & end.get(k, True) for k in {*start, *end} - {moved}}
            old, new = (box[moved] & self.features[moved].present for box in (start, end))
            if not all(map(np.any, (old, new, *shared.values()))):
                continue
            if sign * (_middle(new) - _middle(old)) > 0:
                return Witness(action, *(self._holds(shared | {moved: at}) for at in (old, new)))
        return None

    def _leaves(self, tree: list[int], box: _Box) -> Iterator[tuple[int, _Box]]:
        if len(tree) == 1:
            yield tree[0], box
        elif not tree[0]:
            yield from self._leaves(halves(tree)[0], box)
        else:
            column, code = (own[tree[0] - 1] for own in self._cuts)
            atoms = self.features[feature := int(self.feature[column])]
            holds = atoms.codes[atoms.columns.searchsorted(column)] <= code
            for below, part in zip(halves(tree), (holds, ~holds), strict=True):
                yield from self._leaves(below, box | {feature: part & box.get(feature, True)})

    def _holds(self, box: dict[int, Any]) -> Mask:
        """By cut, whether it holds for the case in the middle of the box."""
        codes = np.empty_like(self.levels)
        for feature, atoms in enumerate(self.features):
            atom = _middle(box[feature]) if feature in box else len(atoms.present) // 2
            codes[atoms.columns] = atoms.codes[:, atom]
        return np.append(True, codes[self._cuts[0]] <= self._cuts[1])

    @cached_property
    def nesting(self) -> tuple[NDArray[np.int64], ...]:
        """Each cut's place among its feature's; and for each part, those that just contain it.

        Parts are numbered `2 * cut + side`. A part's list begins at its entry of the second array,
        and names parts by `2 * place + side`: the smallest on each side of each column.
        """
        first_cut = np.cumsum(np.append(1, self.levels - 1))
        place, parts, above = np.zeros(first_cut[-1], np.int64), [], []
        for columns, codes, _ in self.features:
            last = self.levels[columns] - 2  # cut
            before = (last + 1).cumsum() - (last + 1)
            # The no sides of a column are the yes sides of its mirror image.
            chains = np.vstack([codes, last[:, None] + 1 - codes])
            side, own = np.divmod(np.arange(len(chains)), len(columns))
            for chain, ranks in enumerate(chains):
                k, order = own[chain], ranks.argsort()
                steps = np.arange(last[k] + 1)
                place[first_cut[columns[k]] + steps] = before[k] + steps
                ends = ranks[order].searchsorted(steps, side="right") - 1
                needed = np.maximum.accumulate(chains[:, order], axis=1)[:, ends]
                other, step = np.nonzero(needed <= last[own, None])
                code = np.abs(side[other] * last[own[other]] - needed[other, step])
                cut = first_cut[columns[k]] + np.abs(side[chain] * last[k] - step)
                parts.append(2 * cut + side[chain])
                above.append(2 * (before[own[other]] + code) + side[other])
        part = np.concatenate(parts)
        first = np.append(0, np.bincount(part, minlength=2 * first_cut[-1]).cumsum())
        return place, first, np.concatenate(above)[part.argsort(kind="stable")]


def _without(
    witness: Witness, root: int, trees: Sequence[TreeRows], part: list[Positions]
) -> list[list[Positions]]:
    """The pairs that the witness leaves, in at most two parts."""
    first, second = int(not witness.given[root]), int(not witness.owed[root])
    gives = labels_where(witness.given, trees[first][part[first]]) == witness.action
    pays = labels_where(witness.owed, trees[second][part[second]]) == witness.action

    def only(*kept: tuple[int, Mask]) -> list[Positions]:
        return [own[dict(kept).get(side, slice(None))] for side, own in enumerate(part)]

    if first == second:
        return [only((first, pays | ~gives))]
    return [only((first, ~gives)), only((first, gives), (second, pays))]


def _middle(atoms: Mask) -> int:
    places = np.flatnonzero(atoms)
    return int(places[len(places) // 2])


def _order_of(splits: Splits, monotone: Monotone, labels: int) -> Order:
    bars, gap = np.zeros((len(splits.levels), 2, labels)), np.zeros(len(splits.levels), bool)
    by_feature: dict[str, list[int]] = {}
    for place, column in enumerate(splits.columns[: len(bars)]):
        test: Any = column.direction or column.test(0)
        if isinstance(test, IsMissing):  # it may be only the first cut of a number with gaps
            test, gap[place] = column.test(column.levels - 2), column.levels == 2
        test, step = (test.test, -1) if isinstance(test, Not) else (test, 1)
        for side, barred in enumerate(monotone.barred(test)[::step]):
            bars[place, side, list(barred)] = np.inf
        if splits.depth > 1:
            by_feature.setdefault(test.feature, []).append(place)
    features = [_atoms(splits, np.array(columns), gap) for columns in by_feature.values()]
    places = {name: place for place, name in enumerate(by_feature)}
    trends = [(a, places[name], sign) for a, name, sign in monotone.trends if name in places]
    return Order(bars, splits.levels, gap, features, trends)


def _atoms(splits: Splits, places: Positions, gap: Mask) -> Atoms:
    """Those of the cases, and of the values that only new cases may have."""
    columns = [splits.columns[place] for place in places]
    atom = np.zeros(splits.codes.shape[1], np.int64)
    for column in columns:
        atom = atom * column.levels + column.codes
        atom = (np.bincount(atom) > 0).cumsum()[atom] - 1 if len(columns) > 1 else atom
    case = np.zeros(atom.max() + 1, np.intp)
    case[atom] = np.arange(len(atom))
    tests = [column.test(0) for column in columns]
    values: list[Any] = [None]
    if not any(isinstance(test, AtMost) for test in tests):
        values.append(UNSEEN)
    for test in tests:  # a warm start's threshold may lie anywhere between two cases
        if isinstance(test, AtMost):
            values += [test.threshold, math.nextafter(test.threshold, math.inf)]
    unseen = [[_code(column, value) for value in values] for column in columns]
    codes = np.hstack([unseen, splits.codes[np.ix_(places, case)]]).astype(np.int64)
    present = codes[gap[places]].all(axis=0) & (np.arange(codes.shape[1]) > 0)
    order = codes.sum(axis=0).argsort(kind="stable")
    return Atoms(places, codes[:, order], present[order])


def _code(column: Column, value: Any) -> int:
    def holds(code: int) -> bool:
        test = column.test(code)
        return not answer(test.test, value) if isinstance(test, Not) else answer(test, value)

    return bisect_left(range(column.levels - 1), True, key=holds)
