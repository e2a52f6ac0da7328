"""What the cuts solved so far prove about the root cuts of every column."""

import threading

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT, Line, parts_at
from lcp_mip.solvers.search.kernels.similarity import Placed, every_cut, raise_bounds
from lcp_mip.solvers.search.kernels.sums import Rows, cut_sums, every_row
from lcp_mip.solvers.search.task import Task


class KnownBounds:
    """Lower bounds on the policy's loss on both sides of each cut, shared by all threads.

    They hold even if the cases that are not `counted` lose only their base.
    """

    def __init__(self, task: Task, splits: Splits) -> None:
        self._units, self._splits, self._first_cut = task.units, splits, splits.first_cut.tolist()
        self._placed, self._total = Placed.of(splits, np.zeros(task.cases)), 0.0
        base = cut_sums(splits, every_row(task.cases), task.units.base)
        self._base = np.stack([base[1:], base[0] - base[1:]])
        self._candidates = every_cut(splits, np.zeros(splits.cuts))
        self.counted = np.zeros(task.cases, np.bool_)
        self._lock = threading.Lock()

    def count(self, rows: Rows) -> None:
        """Count these cases too. No bound is lost by that."""
        with self._lock:
            rows = rows.compress(~self.counted.take(rows))
            self._placed.reach[rows] = self._units.reach.take(rows) * self._units.size
            reach = cut_sums(self._splits, rows, self._placed.reach)
            self._candidates.reach[:] += reach[1:]
            self._total += reach[0]
            self.counted[rows] = True

    def along(self, column: int) -> Floats:
        """The bounds of a column's cuts, as `Line.known`."""
        cuts = self._cuts(column)
        return self._candidates.bounds[:, cuts] + self._base[:, cuts]

    def learn(self, line: Line) -> None:
        """Take over the bounds that a search of this line has raised."""
        cuts = self._cuts(line.column)
        learnt = line.known - self._base[:, cuts]
        raised = (learnt > self._candidates.bounds[:, cuts]).any(axis=0)
        for code in np.flatnonzero(raised).tolist():
            cut = int((line.cut_codes == code).argmax())
            side = LEFT if 2 * line.ends[cut] < len(line.order) else RIGHT
            rows, bounds = parts_at(line, cut)[side], (learnt[side, code], learnt[1 - side, code])
            with self._lock:
                rows = rows.compress(self.counted.take(rows))
                raise_bounds(self._candidates, self._placed, rows, self._total, *bounds)

    def _cuts(self, column: int) -> slice:
        return slice(self._first_cut[column] - 1, self._first_cut[column + 1] - 1)
