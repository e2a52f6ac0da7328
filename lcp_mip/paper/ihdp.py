"""Section 5.3: simulated rewards and humans on the real IHDP covariates."""

import numpy as np
import pandas as pd

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind
from lcp_mip.paper.population import Population, Seed, choice_of

_COVARIATES = 25


def ihdp_population(covariates: pd.DataFrame, seed: Seed) -> Population:
    """The paper's X₁ is the second column. The seed draws β, which sets the level of rewards."""
    features = pd.DataFrame({name: as_kind(covariates[name], "number") for name in covariates})
    if features.shape[1] != _COVARIATES or features.isna().any(axis=None):
        raise InputError(
            f"the IHDP table needs its {_COVARIATES} covariates and no other column, with no empty "
            f"cell; this one has {features.shape[1]} columns and "
            f"{features.isna().to_numpy().sum():,} empty cells"
        )
    X = features.to_numpy()
    rng = np.random.default_rng(seed)
    beta = rng.choice([0, 0.1, 0.2, 0.3, 0.4], size=_COVARIATES, p=[0.6, 0.1, 0.1, 0.1, 0.1])
    untreated, effect = X @ beta, 10 * (X[:, 1] ** 2 - 3)
    choice = choice_of(effect > 0, np.where(X[:, 1] > 0, 0.8, 0.4))
    return Population(features, np.column_stack([untreated, untreated + effect]), choice)
