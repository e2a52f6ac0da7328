"""How much one column, taken alone, says about a target or the action."""

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.features import FEW_LEVELS, is_text, numbers

_CASES = 20_000  # enough to rank columns
_SHUFFLES = 99  # so that pure noise passes once in a hundred logs
_TYPOS = 0.01  # the share of an action's cases in which a copy of it may differ
_EVIDENCE = 20  # cases of an action, and of all others, beyond one for each level


def strongest_columns(
    table: pd.DataFrame, rows: Positions, target: Floats, count: int
) -> dict[str, float]:
    """The `count` columns whose levels or deciles best explain the target, with adjusted R².

    `target` holds one number for each of the table's `rows`.
    """
    sample = _sample(len(rows))
    targets = target[sample, None]
    shares = {
        str(name): float(_explained(level_groups(column), targets)[0])
        for name, column in table.iloc[rows[sample]].items()
    }
    return _largest(shares, count)


def real_predictors(
    table: pd.DataFrame, rows: Positions, target: Floats, count: int
) -> dict[str, float]:
    """`strongest_columns`, but only those that explain more than any does of a shuffled target.

    No formula says what noise explains of a rare outcome, where a few cases carry all the variance.
    A `target` may have several columns, whose variances are then added up.
    """
    target = np.column_stack([target])
    sample, rng = _sample(len(rows)), np.random.default_rng(0)
    orders = np.column_stack([sample, *(rng.permutation(sample) for _ in range(_SHUFFLES))])
    parts, variances = [part[orders] for part in target.T], target.var(axis=0) + 1e-300
    shares, chance = {}, 0.0
    for name, column in table.iloc[rows[sample]].items():
        group = _pooled_groups(column)
        own, *others = np.average([_explained(group, part) for part in parts], 0, variances)
        shares[str(name)], chance = float(own), np.fmax(chance, np.max(others))
    return _largest({name: share for name, share in shares.items() if share > chance}, count)


def most_swaying(table: pd.DataFrame, action: Positions) -> tuple[str, float] | None:
    """The column that alone moves the odds of the logged action most, and by what factor.

    The factor's logarithm is the root mean square over the cases, less the part that is chance.
    None if no column moves them beyond chance, by Pearson's test at 1% over all the columns.
    """
    from scipy.special import chdtri, logit  # slow to load

    sample, factors = _sample(len(action)), {}
    taken, actions = pd.factorize(action[sample])
    for name, column in table.iloc[sample].items():
        group, levels = pd.factorize(_pooled_groups(column))
        took = np.bincount(group * len(actions) + taken, minlength=len(levels) * len(actions))
        took = took.reshape(len(levels), len(actions))
        sizes, share = took.sum(axis=1, keepdims=True), took.sum(axis=0) / took.sum()
        pearson = np.sum((took - sizes * share) ** 2 / (sizes * share))
        freedom = (len(levels) - 1) * (len(actions) - 1)
        if freedom and pearson > chdtri(freedom, 0.01 / table.shape[1]):
            prior = 1 / np.minimum(share, 1 - share)  # one more case of the rarer kind
            shift = logit((took + prior * share) / (sizes + prior)) - logit(share)
            square = np.average(shift**2, weights=took) * (1 - freedom / pearson)
            factors[str(name)] = float(np.exp(np.sqrt(square)))
    return next(iter(_largest(factors, 1).items()), None)


def _sample(cases: int) -> Positions:
    if cases <= _CASES:
        return np.arange(cases)
    return np.random.default_rng(0).choice(cases, _CASES, replace=False)


def _explained(group: Positions, targets: Floats) -> Floats:
    """The groups' adjusted R² for each column of `targets`, which all hold the same numbers."""
    from scipy.sparse import csc_array  # slow to load

    sizes, cases = np.bincount(group), len(group)
    freedom = cases - np.count_nonzero(sizes)
    if not (freedom and np.ptp(targets[:, 0])):
        return np.full(targets.shape[1], np.nan)
    members = csc_array((np.ones(cases), group, np.arange(cases + 1)))
    sums = members @ targets - targets[:, 0].mean() * sizes[:, None]
    between, variance = 1 / np.maximum(sizes, 1) @ sums**2, targets[:, 0].var(ddof=1)
    return 1 - (cases - 1 - between / variance) / freedom


def _largest(figures: dict[str, float], count: int) -> dict[str, float]:
    known = [name for name, figure in figures.items() if not np.isnan(figure)]
    return {name: figures[name] for name in sorted(known, key=lambda n: -figures[n])[:count]}


def _pooled_groups(column: pd.Series) -> Positions:
    """`level_groups`, with the smallest as one: a lone case would seem to explain its outcome."""
    group = level_groups(column)
    small = np.bincount(group) < min(_EVIDENCE, len(group) / _EVIDENCE)
    return np.where(small[group], len(small), group)


def restating_column(table: pd.DataFrame, action: Positions) -> tuple[str, int] | None:
    """A column that tells whether a case got some action, and that action.

    It may be a recoding, or a dose or date that is 0 or blank for everyone else.
    """
    rows = slice(None, None, 1 + len(action) // _CASES)
    action, totals = action[rows], np.bincount(action[rows])
    fewer = np.minimum(totals, len(action) - totals)
    for name, column in table.iloc[rows].items():
        group = pd.factorize(column, use_na_sentinel=False)[0]
        if group.max() >= max(FEW_LEVELS, 3 * len(totals)):
            group = np.where(column.isna(), 2, group == np.bincount(group).argmax())
        levels = group.max() + 1
        took = np.bincount(group * len(totals) + action, minlength=levels * len(totals))
        took = took.reshape(levels, -1)
        errors = np.minimum(took, took.sum(axis=1, keepdims=True) - took).sum(axis=0)
        if (told := (errors <= _TYPOS * fewer) & (fewer >= _EVIDENCE + levels)).any():
            return str(name), int(told.argmax())
    return None


def level_groups(column: pd.Series) -> Positions:
    """A number for each level of a stored column, or for each decile. Gaps get 0."""
    if is_text(column):
        return np.add(column.cat.codes.to_numpy(), 1, dtype=np.intp)
    values = numbers(column)
    present = np.sort(values[~np.isnan(values)])
    cuts = np.unique(present[len(present) * np.arange(1, 10) // 10]) if len(present) else present
    # Both sides, so that a value common enough to be a cut is a group of its own.
    group = np.searchsorted(cuts, values) + np.searchsorted(cuts, values, side="right")
    return np.where(np.isnan(values), 0, group + 1)
