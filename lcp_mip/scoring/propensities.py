"""Propensities that the user gives, checked against the actions that were taken."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind, is_text, text_of
from lcp_mip.core.frames import as_frame, to_pandas
from lcp_mip.core.names import position
from lcp_mip.scoring.association import level_groups
from lcp_mip.scoring.groupings import Grouping
from lcp_mip.scoring.rewards import spending

_DEVIATIONS = 5  # chance goes this far once in a million logs
_ROUNDING = 0.05  # of an expected count; a smaller gap may come from rounded propensities
_MISREAD = 2.5  # standard errors, where another reading of the numbers fits better
_FALSE_ALARMS = 0.002  # over all of a log's columns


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
    known, firsts = np.full((count, len(actions)), np.nan), np.unique(action, return_index=True)[1]
    if len(actions) == 2:
        known[:] = 1 - values
    elif _is_fixed(taken, action):
        known[:, action[firsts]] = taken[firsts]
    known[logged] = taken
    return known


def _is_fixed(taken: Floats, action: Positions) -> bool:
    """Whether each action has one propensity, as in a simple trial."""
    return bool((pd.Series(taken).groupby(action).nunique() == 1).all())


class KnownPropensities:
    """The logged actions beside their `known` propensities."""

    def __init__(
        self,
        known: Floats,
        actions: tuple[str, ...],
        action: Positions,
        weight: Floats,
        clusters: Positions | None,
    ) -> None:
        self._actions, self._weight, self._clusters = actions, weight / weight.mean(), clusters
        self._took = np.eye(len(actions))[action]
        self._taken = known[np.arange(len(action)), action]
        self._chance, self._fixed = known, _is_fixed(self._taken, action)
        self._everyone = Grouping(np.zeros_like(action))

    def refuse_contradicted(self, confounders: pd.DataFrame, costs: pd.DataFrame) -> None:
        """Refuses propensities under which the logged actions could not have come about."""
        if fact := self._miscounted() or self._of_one_action():
            raise InputError(
                f"the given propensities contradict the log: {fact}. --propensity needs the chance "
                "of the action that each case got, not of one fixed action; leave it out to "
                "estimate them. If actions were drawn for whole groups, give --cluster"
            )
        if name := self._predicting(costs):
            raise spending(name, "predicts the action beyond the given propensities")
        if name := self._predicting(confounders):
            raise InputError(
                f"column {name!r} predicts the action beyond the given propensities, which rule "
                "that out for anything known beforehand. If it was recorded after the decision, "
                "--exclude it. If actions were drawn for whole groups, give --cluster. Otherwise "
                "the propensities are wrong: leave out --propensity to estimate them"
            )

    def _miscounted(self) -> str | None:
        weight, taken = self._weight, self._taken

        def exceeds(more: Any, less: Any, variance: Any = 0.0) -> bool:
            """Whether the first sum is above the second, beyond chance and rounding."""
            beyond_rounding = (weight * (more - less)).sum() > _ROUNDING * (weight * less).sum()
            return beyond_rounding and self._deviations(more - less, variance) > _DEVIATIONS

        for name, took, chance in zip(self._actions, self._took.T, self._chance.T, strict=True):
            variance = chance * (1 - chance)
            if not np.isnan(chance).any() and (
                exceeds(took, chance, variance) or exceeds(chance, took, variance)
            ):
                got, implied = weight @ took, weight @ chance
                return f"{got:,.0f} cases got {name!r}, and they imply {implied:,.0f}"
            # A case stands for 1 / p cases like it, and an action cannot stand for more than all.
            if exceeds(took / taken, 1.0):
                return (
                    f"by them the cases that got {name!r} stand for {weight @ (took / taken):,.0f} "
                    f"cases, and there are {len(taken):,}"
                )
        # Cases whose likeliest action was passed over must turn up too, with a chance below 1/2.
        if exceeds(np.where(taken > 0.5, (1 - taken) / taken, 0.0), taken < 0.5):
            return "too few cases got an action that they call unlikely"
        return None

    def _of_one_action(self) -> str | None:
        """Near one half no count tells, so two readings of the numbers are compared by fit."""
        if len(self._actions) > 2 or self._fixed:
            return None

        def misfit(took: Floats, chance: Floats) -> float:
            """By how much less the action follows its chance than it should."""
            lean = chance - 0.5
            return self._deviations((chance - took) * lean, chance * (1 - chance) * lean**2)

        as_given = misfit(self._took[:, 0], self._chance[:, 0])
        for name, took in zip(self._actions, self._took.T, strict=True):
            if as_given > max(_MISREAD, abs(misfit(took, self._taken))):
                return f"they fit it better as each case's chance of {name!r}"
        return None

    def _predicting(self, confounders: pd.DataFrame) -> str | None:
        """The column that most clearly predicts an action, at one of its levels or by its rank."""
        whole = ~np.isnan(self._chance).any(axis=0)
        # Where chances are not given, an action may be impossible: only a surplus contradicts.
        expected = np.where(whole, self._chance, 1.0)
        surplus = self._took * np.where(whole, 1.0, 1 / self._taken[:, None]) - expected
        variance = np.where(whole, expected * (1 - expected), 0.0)
        # A surplus over all cases is no column's doing.
        surplus -= variance * (self._weight @ surplus) / (self._weight @ variance + 1e-300)
        found, tests = {}, 1
        for name, column in confounders.items():
            group = level_groups(column)
            deviations = self._by_group(Grouping(group), surplus, variance).ravel()
            if not is_text(column) and whole.any():
                sizes = np.bincount(group)
                rank = (sizes.cumsum() - sizes / 2)[group, None] / len(group) - 0.5
                trend = self._by_group(self._everyone, surplus * rank, variance * rank**2)
                deviations = np.append(deviations, np.abs(trend[0, whole]))
            found[str(name)], tests = deviations.max(), tests + len(deviations)
        clearest = max(found, key=lambda name: found[name], default=None)
        return clearest if clearest and found[clearest] > -ndtri(_FALSE_ALARMS / tests) else None

    def _deviations(self, gaps: Floats, variance: Any) -> float:
        spread = np.broadcast_to(variance, gaps.shape)
        return float(self._by_group(self._everyone, gaps[:, None], spread[:, None])[0, 0])

    def _by_group(self, groups: Grouping, gaps: Floats, variance: Floats) -> Floats:
        """(groups, k): the gaps' sums in standard errors, as seen or, if larger, as expected."""
        weight = self._weight[:, None]
        expected = groups.sums(weight**2 * variance)
        groups, (sums,) = groups.merged(self._clusters, weight * gaps)
        return groups.sums(sums) / np.sqrt(np.maximum(groups.sums(sums**2), expected) + 1e-300)
