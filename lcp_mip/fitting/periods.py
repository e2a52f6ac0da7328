"""The earlier cases that choose a team, and the later ones that value it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Mask
from lcp_mip.core.errors import InputError, located
from lcp_mip.core.features import Feature, is_text, numbers, stored_features
from lcp_mip.core.instance import CASE, Instance
from lcp_mip.scoring.folds import cluster_codes
from lcp_mip.scoring.groupings import Grouping, standardised

_SHARED = 2.0  # standard errors


def later_cases(instance: Instance, test_from: Mapping[str, Any]) -> Mask:
    """The cases from the given value on. Text, such as `2024-03`, is in alphabetical order."""
    ((name, value),) = test_from.items()
    with located(f"--test-from {name}={value}"):
        column = stored_features(instance.column(str(name)).to_frame("when"))["when"].rename(name)
        if column.hasnans:
            raise InputError(f"row {column.isna().argmax() + 1} is empty")
        later = _from(column, value)
        if later.all() or not later.any():
            raise InputError(f"no case comes {'before' if later.all() else 'at or after'} it")
    return later


def apart(instance: Instance, later: Mask, seed: int) -> tuple[Mask, Mask]:
    """The cases that choose the team, and those that value it.

    If a cluster's cases share their luck, its earlier ones would tell the team of its later ones.
    So each cluster that spans both periods then serves only one of them, drawn at random.
    """
    cluster = cluster_codes(instance.cases)
    if cluster is None:
        return ~later, later
    gains = instance.gamma - instance.gamma.mean(axis=1, keepdims=True)
    if Grouping(cluster).sharing(standardised(gains, instance.weight)).max() < _SHARED:
        return ~later, later
    spans = np.isin(cluster, np.intersect1d(cluster[later], cluster[~later]))
    values = (np.random.default_rng(seed).permutation(cluster.max() + 1) % 2 == 1)[cluster]
    return ~later & ~(spans & values), later & ~(spans & ~values)


def without_features(instance: Instance, names: Iterable[str]) -> Instance:
    """A rule that split on time would send every future case one way."""
    other = instance.take(slice(None))
    dropped = [str(instance.column(str(name)).name).removeprefix(CASE) for name in names]
    other.features = other.features.drop(columns=dropped, errors="ignore")
    other.ids = tuple(name for name in instance.ids if name not in dropped)
    return other


def _from(column: pd.Series, value: Any) -> Mask:
    if is_text(column):
        texts, first = column.astype("str"), str(value)
        if not texts.str.match(r"\d{4}").all() or not first[:4].isdigit():
            raise InputError("the column must hold numbers, ordered levels, or dates from the year")
        return (texts >= first).to_numpy()
    first = numbers(Feature.of(column).read(pd.Series([value], name=column.name)))[0]
    if np.isnan(first):
        raise InputError("the column has no such value")
    return numbers(column) >= first
