"""What the cuts solved so far prove about the root cuts of every column."""

import threading

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.search.kernels.lines import LEFT, RIGHT, Line, parts_at
from lcp_mip.solvers.search.kernels.similarity import Placed, every_cut, raise_bounds_compiled
from lcp_mip.solvers.search.kernels.sums import cut_sums, every_row
from lcp_mip.solvers.search.task import Task


class KnownBounds:
    """Lower bounds on the policy's loss on both sides of each cut, shared by all threads."""

    def __init__(self, task: Task, splits: Splits) -> None:
        units, self._first_cut = task.units, splits.first_cut.tolist()
        self._placed = Placed.of(splits, units.reach * units.size)
        table = np.column_stack([units.base, self._placed.reach])
        base, reach = cut_sums(splits, every_row(task.cases), table).T
        self._base, self._total = np.stack([base[1:], base[0] - base[1:]]), reach[0]
        self._candidates = every_cut(splits, reach[1:].copy())
        self._lock = threading.Lock()

    def along(self, column: int) -> Floats:
        """The bounds of a column's cuts, as `Line.known`."""
        cuts = self._cuts(column)
        return self._candidates.bounds[:, cuts] + self._base[:, cuts]

    def learn(self, line: Line) -> None:
        """Take over the bounds that a search of this line has raised."""
        cuts = self._cuts(line.column)
        learnt = line.known - self._base[:, cuts]
        for code in (learnt > self._candidates.bounds[:, cuts]).any(axis=0).nonzero()[0].tolist():
            cut = int((line.cut_codes == code).argmax())
            side = LEFT if 2 * line.ends[cut] < len(line.order) else RIGHT
            rows, bounds = parts_at(line, cut)[side], (learnt[side, code], learnt[1 - side, code])
            with self._lock:
                raise_bounds_compiled(self._candidates, self._placed, rows, self._total, *bounds)

    def _cuts(self, column: int) -> slice:
        return slice(self._first_cut[column] - 1, self._first_cut[column + 1] - 1)
