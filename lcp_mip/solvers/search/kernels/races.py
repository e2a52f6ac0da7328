"""Which cuts a node of a narrow search tries, and how wide the searches below them are.

A node of width w tries w cuts, those with the purest sides. Above depth 3 they race in heats:
each is followed by searches of width 1, the best eighth again by ones of width 8, and so on up to
w. So a wide search looks far ahead, at little more than w times the cost of a greedy one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core.arrays import Floats
from lcp_mip.core.compiling import inlined, routine
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT
from lcp_mip.solvers.search.kernels.similarity import NodeCuts, Placed
from lcp_mip.solvers.search.kernels.sums import Rows
from lcp_mip.solvers.search.kernels.vectors import unsigned

_HEAT = 8  # one in so many cuts goes on
_SPREAD = 4  # the cuts of the first heat rule out their neighbours: in all, two in so many
_TRIED, _BELOW = range(2)


class Races(NamedTuple):
    """Room for the one race of each depth that is under way; the depth is the first index."""

    scores: Floats  # by candidate: its promise in this heat, or -inf once it is out
    results: Floats  # likewise, for the next heat
    heat: NDArray[np.int64]  # how many cuts it has tried, and the width below them
    # Any node may use these between the calls for its children.
    gains: Floats  # (cells, actions)
    totals: Floats  # (2, actions)

    @classmethod
    def empty(cls, depths: int, cells: int, actions: int) -> "Races":
        scores, results = np.empty((2, depths, cells))
        heat, gains = np.empty((depths, 2), np.int64), np.zeros((cells, actions))
        return cls(scores, results, heat, gains, totals=np.empty((2, actions)))


@routine
def start_race(
    races: Races,
    depth: int,
    candidates: NodeCuts,
    placed: Placed,
    loss: Floats,
    rows: Rows,
    by_gini: bool,
) -> None:
    """Score each cut by how pure its sides are in what the actions gain over a case's worst.

    For classes this is Gini's index, or else Hellinger's, which parts many classes more evenly.
    """
    gains, totals, left, total = races.gains, races.totals[0], races.totals[1], 0.0
    scores, results, column = races.scores[depth], races.results[depth], candidates.column
    races.heat[depth, _TRIED], races.heat[depth, _BELOW] = 0, 1
    for action in range(unsigned(len(totals))):
        totals[action] = 0.0
        for cut in candidates.cut:
            gains[cut, action] = 0.0
    for row in rows:
        for action in range(unsigned(len(totals))):
            gain = placed.reach[row] - loss[row, action]
            if gain:
                totals[action], total = totals[action] + gain, total + gain
                for own in candidates.columns:
                    gains[placed.cells[row, own], action] += gain
    for k in range(len(candidates.cut)):
        same, held, yes, no = k > 0 and column[k] == column[k - 1], 0.0, 0.0, 0.0
        for action in range(unsigned(len(totals))):
            gain = (left[action] if same else 0.0) + gains[candidates.cut[k], action]
            left[action], held, rest = gain, held + gain, totals[action] - gain
            yes += gain * gain if by_gini else math.sqrt(gain)
            no += rest * rest if by_gini else math.sqrt(rest)
        if by_gini:
            scores[k] = yes / (held + 1.0) + no / (total - held + 1.0)
        else:
            scores[k] = -yes * math.sqrt(held) - no * math.sqrt(total - held)
        results[k] = -np.inf


@routine
def next_runner(
    races: Races, depth: int, width: int, candidates: NodeCuts, allowance: float
) -> tuple[int, int]:
    """The next candidate whose bound is below the allowance, or -1; and the width below it."""
    scores, results, heat = races.scores[depth], races.results[depth], races.heat[depth]
    while True:
        below = heat[_BELOW]
        if heat[_TRIED] * below < width:
            near = len(candidates.cut) // (_SPREAD * width) if below == 1 else 0
            chosen = _take_best(candidates, scores, allowance, near)
            if chosen >= 0:
                heat[_TRIED] += 1
                return chosen, below if depth > 3 else 0
        if depth == 3 or below >= width:
            return -1, 0
        heat[_TRIED], heat[_BELOW] = 0, min(_HEAT * below, width)
        for k in range(len(candidates.cut)):
            scores[k], results[k] = results[k], -np.inf


@inlined
def _take_best(candidates: NodeCuts, scores: Floats, allowance: float, near: int) -> int:
    left, right, column = candidates.bounds[LEFT], candidates.bounds[RIGHT], candidates.column
    count, chosen, top = len(candidates.cut), -1, -np.inf
    for k in range(count):
        if scores[k] > top and left[k] + right[k] < allowance:
            chosen, top = k, scores[k]
    for k in range(max(chosen - near, 0), min(chosen + near + 1, count) if chosen >= 0 else 0):
        if column[k] == column[chosen]:  # its neighbours would give much the same tree
            scores[k] = -np.inf
    return chosen
