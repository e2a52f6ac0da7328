"""Section 10: a classification table as decisions, where naming the right class earns 1."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, cross_val_predict

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind, kind_of, stored_features
from lcp_mip.paper.population import Population, Seed, choice_of
from lcp_mip.solvers.codes.terms import standardised_terms

_STRONG, _WEAK = 0.9, 0.2


class Classification:
    """A table whose last column is the label: two classes, or numbers to split at the median."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.features = stored_features(table.iloc[:, :-1].replace("?", np.nan))
        self.label = _two_classes(table.iloc[:, -1])
        self._matrix = standardised_terms(self.features)[1]
        if not self._matrix.shape[1]:
            raise InputError("the table has no feature that varies")

    def population(self, seed: Seed, confounded: bool) -> Population:
        """Humans who are strong on one side of a random hyperplane, and weak on the other.

        As the paper has it they aim at the true label. No feature records that, so their log is
        confounded. Otherwise they aim at the best guess from the features.
        """
        index = self._matrix @ np.random.default_rng(seed).random(self._matrix.shape[1])
        accuracy = np.where(index > np.median(index), _STRONG, _WEAK)
        choice = choice_of(self.label if confounded else self._guess, accuracy)
        return Population(self.features, np.eye(2)[self.label.astype(np.intp)], choice)

    @cached_property
    def _guess(self) -> NDArray[np.bool_]:
        # Out of fold, so that a case's own label cannot reach its guess.
        model = HistGradientBoostingClassifier(max_iter=60, early_stopping=False, random_state=0)
        folds = KFold(5, shuffle=True, random_state=0)
        return cross_val_predict(model, self._matrix, self.label, cv=folds)


def _two_classes(label: pd.Series) -> NDArray[np.bool_]:
    if label.hasnans:
        raise InputError(f"column {label.name!r}, row {label.isna().argmax() + 1}: empty label")
    if label.nunique() == 2:
        return as_kind(label, "text").cat.codes.to_numpy() == 1
    if kind_of(label) == "number" and label.max() > label.median():
        return (label > label.median()).to_numpy()
    raise InputError(
        f"the last column, {label.name!r}, is the label: it needs two classes or numbers, "
        f"and has {label.nunique():,} distinct values"
    )
