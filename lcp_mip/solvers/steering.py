"""The one hook by which tests reach the solvers' paths that small problems would never take.

The solvers pass each choice that should bear only on their speed through `chosen`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar, get_args

Choice = Literal[
    "method",  # for a router of depth 2 or more: "quadrants", "routers" or "policies"
    "engine",  # for subtrees of depth 2, where it suits: "tables", "bitsets", "scans" or "sweeps"
    "deep_engine",  # for subtrees of depth 3, where it suits: "recursion" or "crossings"
    "screen",  # whether an engine that ignores the leaf size is asked first
    "one_table",  # whether a tree of depth 2 alone is read from one pair table
    "one_split",  # whether a team of one split on bins is read from histograms
    "share_bounds",  # whether a solved root cut bounds the other columns, where the engine allows
    "seed",  # whether a smaller class is solved first
    "coarse_bins",  # the bins on which a search is bounded and seeded at once; 0 for none
    "widen",  # whether narrow searches for a deep tree come first
    "at_once",  # whether the whole search for a deep tree is one subproblem
    "hard_cases",  # whether it counts only hard cases, where it can
    "new_hard_cases",  # the fewest that a wrong tree adds
    "group_states",  # the most states of a group of columns in a pair table
    "table_chunk",  # how many states are gathered together for one
    "store_tensors",  # whether the search over pairs of roots keeps the sums of each inner root
    "step",  # how many cuts or columns of inner roots a kernel takes between looks at the clock
    "steps",  # how many such steps a subproblem gets before it gives way, whatever the clock says
    "workers",  # what runs a job's batches in place of `Threads`
    "share_work",  # whether workers run a job, on threads or on a cluster
    "before_batch",  # what is called with each batch before it is sent to a cluster
    "connect",  # the seconds to wait for a cluster's scheduler
    "by_policy",  # whether the path MIP lists policies, for a router of depth 3 or more
    "reprice",  # whether the path MIP prices smaller trees and known routers first
    "bins_kernel",  # whether a kernel bins a feature's values
    "highs_apart",  # whether HiGHS runs in a process of its own
    "highs_report",  # the seconds between its reports
]
Value = TypeVar("Value")
_imposed: dict[str, Any] = {}


def chosen(choice: Choice, usual: Value) -> Value:
    return _imposed.get(choice, usual)


@contextmanager
def steered(**choices: Any) -> Iterator[None]:
    """Impose these choices on every thread of this process. None leaves one to the solvers."""
    global _imposed
    if unknown := choices.keys() - get_args(Choice):
        raise TypeError(f"the solvers have no choice {unknown.pop()!r}")
    before = _imposed
    _imposed = {name: value for name, value in (before | choices).items() if value is not None}
    try:
        yield
    finally:
        _imposed = before
