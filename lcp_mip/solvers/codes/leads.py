"""The code columns of a scorecard: each option's lead, and that of the highest."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Positions
from lcp_mip.core.classes import Scorecards
from lcp_mip.core.rules import Leaf, Rule, Split, Tree
from lcp_mip.core.scorecard import Cutoff, LeadAtMost, Winner, highest, lead
from lcp_mip.solvers.codes.bins import binned
from lcp_mip.solvers.codes.columns import Column


class Totals:
    """The totals of a class's scorecard on a table.

    In a policy of more than two actions, a label stands for one of the `contests`: the actions
    among which the highest total wins. All compete, unless a cut-off lets one win or sit out.
    """

    def __init__(self, rules: Scorecards, table: pd.DataFrame) -> None:
        assert rules.learned, "`with_scorecards` comes first"
        self._card, self._cut = rules.learned.card, rules.cut
        self._values = rules.learned.crossed if rules.crossed else self._card.totals(table)
        self._distinct: dict[int | None, int] = {}
        self.contests = [everyone := tuple(range(len(self._values)))]
        for action in rules.cut or ():
            self.contests += [(action,), everyone[:action] + everyone[action + 1 :]]

    def leads(self, for_router: bool) -> Sequence[int | None]:
        """Whose leads are columns; None is the highest total. Of two, each mirrors the other."""
        if not self._card.lines:
            return ()
        options = range(len(self._values) == 2, len(self._values))
        return [None, *options] if for_router else options if self._cut is None else self._cut

    def distinct(self, option: int | None) -> int:
        if option not in self._distinct:
            self._distinct[option] = len(pd.unique(lead(self._values, option)))
        return self._distinct[option]

    def column(self, option: int | None, max_bins: int | None) -> Column:
        bins = binned(lead(self._values, option).astype(float), max_bins)

        def test(code: int) -> LeadAtMost:
            return LeadAtMost(self._card, option, int(np.floor(bins.threshold(code))))

        return Column(bins.codes, bins.levels, test, partial(self.column, option, None))

    def winners(self) -> Positions:
        """(cases, contests): the action that each label stands for."""
        return np.column_stack([highest(self._values, among) for among in self.contests])

    def stump(self, policy: Rule) -> Rule:
        """The inverse of `policy`. A rule that is no stump over these labels is left as it is."""
        label = {among: Leaf(k) for k, among in enumerate(self.contests)}
        if isinstance(policy, Leaf):
            return label.get((policy.label,), policy if self._card.lines else Leaf(0))
        if not (isinstance(policy, Winner) and policy.card == self._card and policy.among in label):
            return policy
        if policy.cutoff is None:
            return label[policy.among]
        action, threshold, instead = policy.cutoff
        test = LeadAtMost(self._card, action, threshold)
        return Split(test, label[instead], label[policy.among]) if instead in label else policy

    def policy(self, tree: Tree) -> Rule:
        """What a readable stump over those labels stands for."""
        leaves = tuple(map(Leaf, range(len(self._values))))
        if isinstance(tree, Leaf):
            among = self.contests[tree.label]
            if len(among) == 1 or not self._card.lines:
                return Leaf(int(highest(self._values[:, :1], among)[0]))
            return Winner(self._card, leaves, among)
        test, yes, no = tree.test, tree.yes, tree.no
        assert isinstance(test, LeadAtMost) and test.option is not None
        assert isinstance(yes, Leaf) and isinstance(no, Leaf)
        cutoff = Cutoff(test.option, test.threshold, self.contests[yes.label])
        return Winner(self._card, leaves, self.contests[no.label], cutoff)
