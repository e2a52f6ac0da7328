"""The code columns of a scorecard: each option's lead, and that of the highest."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from lcp_mip.core.rules import Leaf, Rule, Tree
from lcp_mip.core.scorecard import Cutoff, LeadAtMost, Learned, Winner, highest, lead
from lcp_mip.solvers.codes.bins import binned
from lcp_mip.solvers.codes.columns import Column


class Totals:
    """A learned scorecard's totals on a table: its own, or the `crossed` ones."""

    def __init__(self, learned: Learned, table: pd.DataFrame, crossed: bool) -> None:
        self.card = learned.card
        self.values = learned.crossed if crossed else self.card.totals(table)

    def options(self, sureness: bool) -> Sequence[int | None]:
        """Whose leads are columns. Of two options, the first one's only mirrors the second's."""
        if not self.card.lines:
            return ()
        count = len(self.values)
        return [*[None] * sureness, *range(count == 2, count)]

    def distinct(self, option: int | None) -> int:
        return self._distinct[option]

    def column(self, option: int | None, max_bins: int | None) -> Column:
        bins = binned(lead(self.values, option).astype(float), max_bins)

        def test(code: int) -> LeadAtMost:
            return LeadAtMost(self.card, option, int(np.floor(bins.threshold(code))))

        return Column(bins.codes, bins.levels, test, partial(self.column, option, None))

    @cached_property
    def _distinct(self) -> dict[int | None, int]:
        return {k: len(pd.unique(lead(self.values, k))) for k in self.options(sureness=True)}


def contests(actions: int, depth: int) -> Iterator[tuple[int, ...]]:
    """What a scorecard policy's labels stand for: the actions among which the highest total wins.

    All compete, unless a cut-off is searched. On each side of that, one may win or sit out.
    """
    everyone = tuple(range(actions))
    yield everyone
    for action in everyone if depth else ():
        yield from ((action,), everyone[:action] + everyone[action + 1 :])


def contest_winners(totals: Totals, depth: int) -> np.ndarray:
    """(cases, labels): the action that each label stands for."""
    every = contests(len(totals.values), depth)
    return np.column_stack([highest(totals.values, among) for among in every])


def as_winner(tree: Tree, totals: Totals, depth: int) -> Rule:
    """The policy that a readable tree over those labels stands for."""
    actions = len(totals.values)
    among, leaves = list(contests(actions, depth)), tuple(map(Leaf, range(actions)))
    if isinstance(tree, Leaf):
        own = among[tree.label]
        if len(own) == 1 or not totals.card.lines:
            return Leaf(int(highest(totals.values[:, :1], own)[0]))
        return Winner(totals.card, leaves, own)
    test, yes, no = tree.test, tree.yes, tree.no
    assert isinstance(test, LeadAtMost) and isinstance(yes, Leaf) and isinstance(no, Leaf)
    assert test.option is not None
    cutoff = Cutoff(test.option, test.threshold, among[yes.label])
    return Winner(totals.card, leaves, among[no.label], cutoff)
