"""Yes/no columns that say to which cases an action is open."""

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Mask
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature, as_kind, stored_features
from lcp_mip.core.names import name_key
from lcp_mip.core.rules import AtMost, InSet, Leaf, Split, labels_of

_YES, _NO = ("yes", "y", "true", "t", "1"), ("no", "n", "false", "f", "0")


def permit(feature: Feature) -> Split:
    """The rule whose label is 1 where this column says yes. A gap says no."""
    if feature.kind in ("text", "ordered"):
        yes = tuple(level for level in feature.levels if name_key(level) in _YES)
        return Split(InSet(feature.name, yes), Leaf(1), Leaf(0))
    return Split(AtMost(feature.name, 0.5, missing=True), Leaf(0), Leaf(1))


def says_yes(column: pd.Series) -> Mask:
    """Per case, whether the column says yes. Anything but a yes, a no or a gap is an error."""
    cases = stored_features(column.to_frame())
    name = cases.columns[0]
    words = as_kind(cases[name], "text")
    if strange := [level for level in words.cat.categories if name_key(level) not in _YES + _NO]:
        raise InputError(
            f"--allowed needs a yes/no column, but {name!r}, row "
            f"{np.argmax(words == strange[0]) + 1}, holds {strange[0]!r}"
        )
    return labels_of(permit(Feature.of(cases[name])), cases, len(cases)) == 1
