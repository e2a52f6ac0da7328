"""One tree of the flow formulation: its variables, its rows, and the rule they stand for.

Nodes are numbered as in a heap: the root is 1, and node n has the children 2n and 2n + 1. A node
sends a group of cases to one of its *exits*. An upper node's exits are "yes" and "no", its
children; a bottom node's exits are the labels.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyomo import core as pyo
from pyomo.core.expr import LinearExpression

from lcp_mip.core.rules import Leaf, Split, Tree
from lcp_mip.solvers.codes.columns import Cut, Splits


class FlowTree:
    """The variables are held in `block`. All but `flow` are binary.

    - `whole[node, exit]`: the node does not split, and sends everything to that exit. So an early
      leaf is a chain of "yes" exits down to a label.
    - `split[node, yes, no]`: the node splits, between these two exits.
    - `cut[node, yes, no, column, code]`: it does so on that column, at that code or a higher one.
    - `flow[group, node, exit]`: the group leaves the node by that exit.
    """

    def __init__(self, splits: Splits, labels: dict[str, int]) -> None:
        self.block = pyo.Block(concrete=True)
        self.splits, self.labels = splits, labels
        depth = splits.depth if len(labels) > 1 and splits.cuts else 0
        counts = (splits.levels - 1).tolist() if depth else []
        self.cuts: dict[int, int] = {column: n for column, n in enumerate(counts) if n}
        self.nodes = range(1, 2 ** max(depth, 1))
        self.bottom = self.nodes[len(self.nodes) // 2 :]

    def exits(self, node: int) -> list[str]:
        return list(self.labels) if node in self.bottom else ["yes", "no"]

    def wholes(self, node: int) -> list[str]:
        return list(self.labels) if node in self.bottom else ["yes"]

    def pairs(self, node: int) -> list[tuple[str, ...]]:
        """Two leaves of one label would be one leaf, so a split's exits differ."""
        if not self.cuts:
            return []
        return list(permutations(self.labels, 2)) if node in self.bottom else [("yes", "no")]

    def is_split(self, node: int) -> Any:
        return sum(self.block.split[node, *pair] for pair in self.pairs(node))

    def reaches(self, group: int, label: str) -> list[Any]:
        """The flows whose sum is 1 if the group gets this label."""
        return [self.block.flow[group, node, label] for node in self.bottom]

    def splits_on(self, node: int, column: int) -> list[Any]:
        """The binaries whose sum is 1 if the node splits on this column."""
        return [self.block.cut[node, *pair, column, 0] for pair in self.pairs(node)]

    def size(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """At most how many (variables, coefficients) the tree takes, and each group adds."""
        pairs = sum(len(self.pairs(node)) for node in self.nodes)
        exits = sum(len(self.exits(node)) for node in self.nodes)
        binaries = exits + pairs * (1 + sum(self.cuts.values()))
        coefficients = 4 * exits + pairs * (1 + 2 * len(self.cuts))
        return binaries * np.array([1, 4]), np.array([exits, coefficients])

    def add_variables(self, groups: int) -> None:
        block = self.block
        wholes = [(node, exit) for node in self.nodes for exit in self.wholes(node)]
        exits = [(node, exit) for node in self.nodes for exit in self.exits(node)]
        pairs = [(node, *pair) for node in self.nodes for pair in self.pairs(node)]
        cuts = [(column, code) for column, count in self.cuts.items() for code in range(count)]
        block.whole = pyo.Var(wholes, domain=pyo.Binary)
        block.split = pyo.Var(pairs, domain=pyo.Binary)
        # These two are many, so each is made when a row first uses it, between looks at the clock.
        block.cut = pyo.Var(pairs, cuts, domain=pyo.Binary, dense=False)
        block.flow = pyo.Var(range(groups), exits, domain=pyo.UnitInterval, dense=False)

    def one_choice(self) -> Iterator[Any]:
        """A node in use makes one choice. Only a split puts a "no" child to use, or splits on."""
        whole = self.block.whole
        for node in self.nodes:
            chosen = self.is_split(node) + sum(whole[node, exit] for exit in self.wholes(node))
            if node == 1:
                yield chosen == 1
            elif node % 2:
                yield chosen == self.is_split(node // 2)
            else:
                yield chosen == self.is_split(node // 2) + whole[node // 2, "yes"]
                yield self.is_split(node) <= self.is_split(node // 2)

    def one_cut(self) -> Iterator[Any]:
        """A split has one column, whose binaries fall from 1 to 0 after its code."""
        cut = self.block.cut
        for key, split in self.block.split.items():
            yield split == sum(cut[*key, column, 0] for column in self.cuts)
            for column, count in self.cuts.items():
                for code in range(1, count):
                    yield cut[*key, column, code] <= cut[*key, column, code - 1]

    def capacity(self, members: NDArray[np.intp]) -> Iterator[Any]:
        """A group takes an exit only as far as the node's choice sends it there.

        `members` holds one case of each group.
        """
        block = self.block
        for group, case in enumerate(members):
            codes = self.splits.codes[:, case].tolist()
            met = [(column, codes[column]) for column, n in self.cuts.items() if codes[column] < n]
            for node in self.nodes:
                opened: dict[str, list[Any]] = {exit: [] for exit in self.exits(node)}
                for exit in self.wholes(node):
                    opened[exit].append(block.whole[node, exit])
                for yes, no in self.pairs(node):
                    holds = [block.cut[node, yes, no, *cut] for cut in met]
                    opened[yes] += holds
                    opened[no] += [block.split[node, yes, no], *(-cut for cut in holds)]
                for exit, terms in opened.items():
                    yield block.flow[group, node, exit] <= LinearExpression(terms)

    def conservation(self, supply: Iterator[Any]) -> Iterator[Any]:
        """What enters a node leaves it; each group's `supply` enters the root."""
        flow = self.block.flow
        for group, entering in enumerate(supply):
            for node in self.nodes:
                if node > 1:
                    entering = flow[group, node // 2, "no" if node % 2 else "yes"]
                yield sum(flow[group, node, exit] for exit in self.exits(node)) == entering

    def leaf_sizes(self, sizes: Sequence[int], least: int) -> Iterator[Any]:
        """Both exits of a split take `least` cases. A policy needs no split that takes none."""
        block = self.block
        for node in self.nodes if self.cuts else ():
            for exit in self.exits(node):
                used = [block.split[node, *pair] for pair in self.pairs(node) if exit in pair]
                taken = sum(size * block.flow[g, node, exit] for g, size in enumerate(sizes))
                yield taken >= least * sum(used)

    def assign(self, tree: Tree, members: Any, entering: NDArray[np.bool_], node: int = 1) -> None:
        """Set the variables to a tree of cuts, given the groups that enter it.

        No two sibling leaves are alike, and `members` holds one case of each group.
        """
        block, names = self.block, {label: name for name, label in self.labels.items()}
        if node == 1:
            for variables in (block.whole, block.split, block.cut, block.flow):
                variables.set_values(dict.fromkeys(variables, 0), skip_validation=True)
        sides: list[Any] = [tree] if isinstance(tree, Leaf) else [tree.yes, tree.no]
        exits = [names[side.label] for side in sides] if node in self.bottom else self.exits(node)
        if isinstance(tree, Leaf):
            block.whole[node, exits[0]], parts = 1, [entering]
        else:
            assert isinstance(tree.test, Cut)
            holds = tree.test.holds(self.splits.codes)[members]
            block.split[node, *exits], parts = 1, [entering & holds, entering & ~holds]
            for code in range(tree.test.code + 1):
                block.cut[node, *exits, tree.test.column, code] = 1
        for k, part in enumerate(parts):
            for group in np.flatnonzero(part).tolist():
                block.flow[group, node, exits[k]].set_value(1, skip_validation=True)
            if node not in self.bottom:
                self.assign(sides[k], members, part, 2 * node + k)

    def decode(self, node: int = 1) -> Tree:
        """The tree of cuts that the binaries' values stand for."""

        def beyond(exit: str) -> Tree:
            if node in self.bottom:
                return Leaf(self.labels[exit])
            return self.decode(2 * node + (exit == "no"))

        for exit in self.wholes(node):
            if self.block.whole[node, exit].value > 0.5:
                return beyond(exit)
        chosen = [key for key, cut in self.block.cut.items() if key[0] == node and cut.value > 0.5]
        _, yes, no, column, code = max(chosen)
        return Split(Cut(column, code), beyond(yes), beyond(no))
