"""From tables over all cases to the solvers' rows over the cases outside the gate."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core import limits
from lcp_mip.core.arrays import Floats
from lcp_mip.core.constraints import Share
from lcp_mip.core.instance import Instance
from lcp_mip.core.rules import OPEN
from lcp_mip.core.staff import handed_back
from lcp_mip.solvers.problem import Row

_ALLOWED = 0.99  # of a tolerance; the rest is for rounding, between a solver's sums and the check's


def rows_of(
    shares: Sequence[Share], instance: Instance, kept: NDArray[np.intp], humans: int
) -> tuple[Row, ...]:
    """A row for each limit of each share.

    `kept` is each case's action at the gate, or OPEN. The router chooses among so many `humans`.
    """
    count = sum((share.at_most is not None) + (share.at_least is not None) for share in shares)
    uses = count * np.count_nonzero(kept == OPEN) * (len(instance.actions) + humans)
    what = "constraint terms (cases by actions and humans by limits)"
    limits.require_at_most(int(uses), limits.MAX_USES, what, "merge groups, or solve on a sample")
    rows, cases = [], len(instance)
    for share in shares:
        use, gated = weighted(share.counts(instance), instance, kept, humans)
        slack, scale = _ALLOWED * share.tolerance(cases) * cases, share.typical_count() * cases
        for sign, end in ((1, share.at_most), (-1, share.at_least)):
            if end is not None:
                limit = sign * (end * cases - gated) + slack
                table = np.ascontiguousarray(_cut_down(sign * use, limit, scale).T)
                rows.append(Row(share.name, table, limit))
    return tuple(rows)


def weighted(
    tables: Sequence[Floats], instance: Instance, kept: NDArray[np.intp], humans: int
) -> tuple[Floats, float]:
    """Tables for the AI, the humans and the gate, in cases of average weight.

    Returns the open cases' entries as (labels, cases), and the sum of the gated cases'.
    """
    ai, human, fixed = tables
    ai, fixed = handed_back(instance, ai, human), handed_back(instance, fixed, human)
    weight = instance.weight / instance.weight.mean()
    table = np.empty((ai.shape[1] + humans, len(ai)))
    table[: ai.shape[1]], table[ai.shape[1] :] = ai.T, human.T[:humans]
    table *= weight
    gated = np.flatnonzero(kept != OPEN)
    if not len(gated):
        return table, 0.0
    return table[:, kept == OPEN], float(weight[gated] @ fixed[gated, kept[gated]])


def _cut_down(use: Floats, limit: float, scale: float) -> Floats:
    """Lowers huge uses, which would hide the others in a sum, to ones that still break the row."""
    least = use.min(axis=0)
    return np.minimum(use, least + 2 * max(limit - float(least.sum()), scale))
