"""Propensities that the user gives, checked against the actions that were taken."""

from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind, text_of
from lcp_mip.core.frames import as_frame, to_pandas
from lcp_mip.core.names import position

_DEVIATIONS = 5  # chance goes this far once in a million logs
_ROUNDING = 0.05  # of an expected count; a smaller gap may come from rounded propensities


def read_propensities(given: Any, actions: tuple[str, ...], action: Positions) -> Floats:
    """(cases, actions), with NaN where the propensity is not given and does not follow."""
    given, count = to_pandas(given), len(action)
    if np.shape(given) not in ((), (count,), (count, len(actions))):
        raise InputError("propensity needs a column, a number per case, or one per case and action")
    table = as_frame(np.full(count, given) if np.ndim(given) == 0 else given, prefix="propensity ")
    if isinstance(given, pd.DataFrame):
        names = [text_of(name) for name in given.columns]
        table = table.iloc[:, [position(name, names, "propensity column") for name in actions]]
    values = np.column_stack([as_kind(table[name], "number") for name in table.columns])
    logged = np.arange(count), action
    taken = values[logged] if values.shape[1] > 1 else values[:, 0]
    bad = ~((taken > 0) & ((values >= 0) & (values <= 1)).all(axis=1))
    if bad.any():
        raise InputError(
            f"column {table.columns[0]!r}, row {bad.argmax() + 1}: the logged action's probability "
            f"must be above 0 and at most 1, got {taken[bad.argmax()]:g}"
        )
    if values.shape[1] > 1:
        return values
    known = np.full((count, len(actions)), np.nan)
    if len(actions) == 2:
        known[:] = 1 - values
    known[logged] = taken
    return known


def refuse_contradicted(
    known: Floats,
    actions: tuple[str, ...],
    action: Positions,
    weight: Floats,
    clusters: Positions | None,
) -> None:
    """Refuses propensities under which the logged actions could not have come about."""
    weight = weight / weight.mean()
    taken = known[np.arange(len(action)), action]

    def exceeds(more: Any, less: Any, variance: Any = 0.0) -> bool:
        """Whether the first sum is above the second by more than chance and rounding explain."""
        gaps = weight * (more - less)
        gap, sums = gaps.sum(), gaps if clusters is None else np.bincount(clusters, gaps)
        spread = np.sqrt(max(sums @ sums, (weight**2 * variance).sum()))
        return bool(gap > max(_DEVIATIONS * spread, _ROUNDING * (weight * less).sum()))

    def refusal(fact: str) -> InputError:
        return InputError(
            f"the given propensities contradict the log: {fact}. --propensity needs the chance of "
            "the action that each case got, not of one fixed action; leave it out to estimate them"
        )

    for a, name in enumerate(actions):
        took = (action == a).astype(float)
        chance = known[:, a]
        if took.any() and np.isnan(chance).any() and _is_fixed(taken, action):
            chance = np.full(len(action), taken[took.argmax()])
        variance = chance * (1 - chance)
        if not np.isnan(chance).any() and (
            exceeds(took, chance, variance) or exceeds(chance, took, variance)
        ):
            raise refusal(
                f"{weight @ took:,.0f} cases got {name!r}, and they imply {weight @ chance:,.0f}"
            )
        # A case stands for 1 / p cases like it, and an action cannot stand for more than all.
        if exceeds(took / taken, 1.0):
            raise refusal(
                f"by them the cases that got {name!r} stand for {weight @ (took / taken):,.0f} "
                f"cases, and there are {len(action):,}"
            )
    # Cases whose likeliest action was passed over must turn up too, each with a chance below 1/2.
    if exceeds(np.where(taken > 0.5, (1 - taken) / taken, 0.0), taken < 0.5):
        raise refusal("too few cases got an action that they call unlikely")


def _is_fixed(taken: Floats, action: Positions) -> bool:
    """Whether each action has one propensity, as in a simple trial."""
    return bool((pd.Series(taken).groupby(action).nunique() == 1).all())
