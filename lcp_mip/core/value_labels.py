"""The labels that Stata and SPSS give to codes.

One file can make levels of a column that the next leaves as numbers. So a table carries its labels
along, and a team reads each column in the form that it was trained on.
"""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from lcp_mip.core.features import Feature, as_kind, as_ordered, kind_of, text_of
from lcp_mip.core.names import name_key

Labels = Mapping[Any, str]
_KEY = "lcp_mip.value_labels"


def attach(table: pd.DataFrame, labels: Mapping[str, Labels]) -> None:
    """Keeps these columns' labels with the table, as text, since pandas copies `attrs` often."""
    if labels:
        table.attrs[_KEY] = json.dumps({name: list(own.items()) for name, own in labels.items()})


def recoded(table: Any, features: Sequence[Feature]) -> Any:
    """The table with labels where a team knows labels, and with codes where it knows codes."""
    if not isinstance(table, pd.DataFrame) or _KEY not in table.attrs:
        return table
    known = {name_key(f.name): f for f in features if f.name not in table}
    known |= {f.name: f for f in features}
    changed = {}
    for name, pairs in json.loads(table.attrs[_KEY]).items():
        feature = known.get(name) or known.get(name_key(name))
        if feature is None or list(table.columns).count(name) != 1:
            continue
        column, labels = table[name], dict(pairs)
        if kind_of(column) == "number":
            if feature.levels:
                changed[name] = labelled(column, labels, feature)
        elif feature.levels:
            bare = _bare(labels, feature)
            changed[name] = _codes(column, {c: labels[c] for c in labels if text_of(c) in bare})
        elif feature.kind in ("number", "boolean") and not numerals(labels.values()):
            changed[name] = as_kind(_codes(column, labels), "number")
    return table.assign(**changed)


def numerals(labels: Collection[str]) -> bool:
    """Whether the labels are themselves numbers, such as "10" and "20"."""
    return bool(pd.to_numeric(pd.Series(list(labels)), errors="coerce").notna().all())


def labelled(
    codes: pd.Series, labels: Labels, feature: Feature | None, ordered: bool = False
) -> pd.Series:
    """Each code as its label. One that has none, or that the team knew without, stays as it is."""
    bare = _bare(labels, feature)
    levels = {code: text_of(code) for code in codes.dropna().unique()}
    levels |= {code: label for code, label in labels.items() if text_of(code) not in bare}
    column = as_kind(codes.map(levels), "text")
    if not ordered:
        return column
    ranked = (levels[code] for code in sorted(levels))
    return as_ordered(column, list(dict.fromkeys(filter(None, ranked))))


def _bare(labels: Labels, feature: Feature | None) -> set[str]:
    """The team's levels that are no labels, and so may be codes."""
    return set(feature.levels if feature else ()) - set(labels.values())


def _codes(column: pd.Series, labels: Labels) -> pd.Series:
    """Each label as its code. One that two codes share stays as it is."""
    uses = Counter(labels.values())
    codes = {label: text_of(code) for code, label in labels.items() if uses[label] == 1}
    return as_kind(column, "text").map(lambda level: codes.get(level, level), na_action="ignore")
