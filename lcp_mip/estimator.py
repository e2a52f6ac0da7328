"""`fit` as a scikit-learn estimator."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from lcp_mip.core.errors import InputError
from lcp_mip.core.frames import as_frame, has_names, require_same_order, to_pandas
from lcp_mip.core.instance import CASE
from lcp_mip.core.keywords import EstimatorKeywords, with_options
from lcp_mip.core.value_labels import recoded
from lcp_mip.fitting.fit import fit
from lcp_mip.fitting.options import FitOptions
from lcp_mip.report.verdict import verdict
from lcp_mip.scoring.cross_fitting import scorer_like
from lcp_mip.scoring.diagnostics import diagnose
from lcp_mip.scoring.options import ScoreOptions
from lcp_mip.validation.evaluation import Evaluation, evaluate

_UNSET = dict.fromkeys(EstimatorKeywords.__annotations__)
_PER_CASE = ("action", "sample_weight", "groups", "propensity", "human")
_ROLES = {"sample_weight": "weight", "groups": "cluster"}
_OUTCOMES = ("action", "reward", "label")  # unknown when a case is decided, so never features


class TeamEstimator(BaseEstimator):
    """Learns a team from logged decisions; higher rewards are better.

    Parameters
    ----------
    policy, router, ...
        The keywords of `lcp_mip.fit`, whose columns are columns of `X`. None leaves one at its
        default, so `policy`, `router` and `min_leaf` are chosen from the data; for no router,
        pass "none". What has a value per case is an argument of the method `fit` instead.
    label : bool
        Whether `y` holds each case's right answer, in place of a reward.
    random_state : int, RandomState or None
        Stands for `seed`.

    Attributes
    ----------
    team_ : Team
    heldout_ : HeldoutValues or None
        What the team is worth on new cases; None with `heldout=False`.
    fit_ : Fit
        All that `lcp_mip.fit` returned.

    Examples
    --------
    >>> import lcp_mip
    >>> log = lcp_mip.read_table("instances/logs/stylized.csv")
    >>> model = lcp_mip.TeamEstimator(policy="tree:1").fit(log[["x"]], log.reward, log.action)
    >>> list(model.predict(log[["x"]]).columns)
    ['route', 'action']
    """

    # With metadata routing on, these arrive without a `set_fit_request`.
    __metadata_request__fit: ClassVar = dict.fromkeys(_PER_CASE, True)
    __metadata_request__score: ClassVar = dict.fromkeys(_PER_CASE, True)

    @with_options(EstimatorKeywords, ScoreOptions, FitOptions, defaults=_UNSET)
    def __init__(
        self,
        policy: Any = None,
        router: Any = None,
        *,
        label: bool | None = None,
        heldout: bool = True,
        random_state: Any = 0,
        **options: Unpack[EstimatorKeywords],
    ) -> None:
        self.policy, self.router, self.label = policy, router, label
        self.heldout, self.random_state = heldout, random_state
        self.__dict__.update(_UNSET | options)

    def fit(
        self,
        X: Any,
        y: Any,
        action: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        propensity: Any = None,
        human: Any = None,
    ) -> Self:
        """`y` holds the rewards; without `action`, it has two columns: action and reward.

        Cases of one of the `groups` stay in one fold. `propensity` is the known probability of
        the logged action, and `human` names who decided. Everything is matched by position.
        With `label`, `action` may have a column for each of several people.
        """
        table = _frame(X)
        log, roles = self._log(
            X,
            table,
            y,
            action,
            sample_weight=sample_weight,
            groups=groups,
            propensity=propensity,
            human=human,
        )
        options = self._set("policy", "router", "heldout", *_UNSET)
        found = fit(log, **roles, **options, seed=_seed(self.random_state))
        if found.stopped == "interrupted":  # or a grid search would go on to its next fit
            raise KeyboardInterrupt
        if found.team is None:
            raise InputError(" ".join([verdict(found), ", ".join(found.result.conflict)]).strip())
        assert found.diagnostics is not None
        for note in (*found.notes, *found.diagnostics.cautions):
            warnings.warn(note, stacklevel=2)

        self.fit_, self.team_, self.heldout_ = found, found.team, found.heldout
        self.n_features_in_ = table.shape[1]
        self._columns = list(table.columns)
        if has_names(X):
            self.feature_names_in_ = np.array(self._columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def predict(self, X: Any, *, explain: bool = False) -> pd.DataFrame:
        """One row per case: `route`, and `action`, which is missing where a human decides.

        `explain` adds each case's `reason`.
        """
        table = self._as_in_fit(X)
        decisions = self.team_.predict(table, explain=explain)
        return decisions.set_axis(X.index) if isinstance(X, pd.DataFrame) else decisions

    def evaluate(self, X: Any, y: Any, action: Any = None, **per_case: Any) -> Evaluation:
        """The team on other logged cases, given as in `fit` and cross-fitted among themselves.

        They are scored as the team's own log was, but always doubly robustly, so that teams of any
        `estimator` can be compared.
        """
        log, roles = self._log(X, self._as_in_fit(X), y, action, **per_case)
        # A team's record of its scoring cannot hold the user's own models.
        changes = self._set("reward_model", "propensity_model")
        changes |= dict.fromkeys(("weight", "cluster", "propensity", "human")) | roles
        assert self.team_.scoring is not None
        carry = self.team_.conditions.group_columns()
        scorer = scorer_like(log, self.team_.scoring, **changes, estimator="dr", carry=carry)
        found = evaluate(self.team_, scorer.instance(), **self._set("constraints"))
        cautions = [note for note in diagnose(scorer).cautions if note != found.doubt]
        return replace(found, notes=(*cautions, *found.notes))

    def score(
        self,
        X: Any,
        y: Any,
        action: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        propensity: Any = None,
        human: Any = None,
    ) -> float:
        """The team's mean reward on these cases, net of cost: the `value` of `evaluate`."""
        per_case = {"groups": groups, "propensity": propensity, "human": human}
        return self.evaluate(X, y, action, sample_weight=sample_weight, **per_case).value

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        inputs = tags.input_tags
        inputs.allow_nan = inputs.string = inputs.categorical = inputs.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "team_")

    def _set(self, *names: str) -> dict[str, Any]:
        """Those of these parameters that are not left at their defaults."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _as_in_fit(self, X: Any) -> pd.DataFrame:
        """Columns go by name if they have names both here and in `fit`, else by position."""
        check_is_fitted(self)
        table = _frame(recoded(X, self.team_.features))
        if has_names(X) and hasattr(self, "feature_names_in_"):
            return table
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but TeamEstimator is expecting "
                f"{self.n_features_in_} features as input"
            )
        return table.set_axis(self._columns, axis=1)

    def _log(
        self, X: Any, table: pd.DataFrame, y: Any, action: Any, **per_case: Any
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        """One table of everything, and the column that plays each role. `table` is `X`'s frame."""
        require_same_order({"X": X, "y": y, "action": action, **per_case})
        if action is None:
            action, y = _action_and_outcome(y)
        log, roles = table.copy(), dict[str, Any]()
        for argument, values in {"y": y, "action": action, **per_case}.items():
            if values is None and argument != "y":
                continue
            role = ("label" if self.label else "reward") if argument == "y" else argument
            role = _ROLES.get(role, role)
            if np.shape(to_pandas(values))[:1] != (len(table),):
                raise InputError(f"{argument} needs one value for each of the {len(table):,} cases")
            columns = as_frame(values, prefix="person ")
            for name, column in columns.items():
                if role in _OUTCOMES and name in table and table[name].equals(column):
                    raise InputError(f"X holds the {role} {name!r}; drop that column from X")
            if columns.shape[1] == 1:
                log[CASE + role], roles[role] = columns.iloc[:, 0], CASE + role
            elif role == "action" and self.label:
                log[columns.columns], roles[role] = columns, list(columns.columns)
            else:
                raise InputError(f"{argument} needs one column, and has {columns.shape[1]}")
        return log, roles


def _frame(X: Any) -> pd.DataFrame:
    return as_frame(X.toarray() if sparse.issparse(X) else X)


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def _action_and_outcome(y: Any) -> tuple[pd.Series, pd.Series]:
    y = to_pandas(y)
    if np.ndim(y) != 2 or np.shape(y)[1] != 2:
        raise InputError("give the logged actions as action=, or y as (action, reward) columns")
    pair = as_frame(y)
    if [name.strip().lower() for name in pair.columns] == ["reward", "action"]:
        pair = pair.iloc[:, ::-1]
    return pair.iloc[:, 0], pair.iloc[:, 1]
