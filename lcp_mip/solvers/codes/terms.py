"""Features as the standardised terms of a linear rule."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import never_stop
from lcp_mip.core.features import is_text, numbers
from lcp_mip.core.rules import Term


def terms_of(features: pd.DataFrame, check: Callable[[], None] = never_stop) -> list[Term]:
    """A term for each number and each text level that varies; a missing number is the median."""
    terms = []
    for name, column in features.items():
        check()
        if is_text(column):
            counts = column.value_counts(sort=False)
            levels = [level for level, count in counts.items() if 0 < count < len(column)]
            if len(levels) == 2 and not column.hasnans:
                del levels[0]  # one indicator says it all
            terms += [Term(str(name), 1.0, str(level)) for level in levels]
        else:
            values = numbers(column)
            values = values[~np.isnan(values)]
            if len(values) and values.min() < values.max():
                terms.append(Term(str(name), 1.0, fill=float(np.median(values))))
    return terms


def standardised_terms(
    features: pd.DataFrame, check: Callable[[], None] = never_stop
) -> tuple[list[Term], Floats, Floats, Floats]:
    """The terms, their standardised values as (cases, terms), their means and deviations."""
    terms = terms_of(features, check)
    limits.require_codes(len(features), len(terms))
    matrix = np.empty((len(features), len(terms)), order="F")
    mean, deviation = np.empty(len(terms)), np.empty(len(terms))
    for k, term in enumerate(terms):
        check()
        values = term.values(features)
        unit = 2.0 ** (np.frexp(np.abs(values).max())[1] - 1)  # exact, and keeps squares finite
        values = values / unit
        centred = values - values.mean()
        spread = centred.std()
        matrix[:, k], mean[k], deviation[k] = centred / spread, values.mean() * unit, spread * unit
    return terms, matrix, mean, deviation
