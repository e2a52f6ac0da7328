"""A team: a router, a policy and perhaps an overlap gate."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import MISSING_TEXT, Feature, as_frame, as_kind, has_names
from lcp_mip.core.hook import late_bound
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import counted, listing, name_key, position
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import AI, FIXED, OPEN, Rule, Tree, feature_names, labels_of


class Decisions(NamedTuple):
    """Per case: the route (a human's position, AI or FIXED), and an action's position.

    Where a human decides, the action is the one that the AI would have taken.
    """

    route: NDArray[np.intp]
    action: NDArray[np.intp]


def human_routes(humans: tuple[str, ...]) -> tuple[str, ...]:
    """What each human's route is called: a name is given only where there are several."""
    return ("human",) if len(humans) == 1 else humans


@dataclass(frozen=True)
class Team:
    """`router` is None where the AI decides every case. `features` are those the rules read.

    `trained_on` is the fingerprint of the instance that chose the team.
    """

    router: Rule | None
    policy: Rule
    actions: tuple[str, ...]
    humans: tuple[str, ...]
    features: tuple[Feature, ...]
    gate: Tree | None = None
    conditions: Conditions = field(default_factory=Conditions)
    trained_on: str | None = field(default=None, compare=False)
    action_values: tuple[Any, ...] | None = field(default=None, compare=False)
    scoring: Mapping[str, Any] | None = field(default=None, compare=False)
    edited: bool = field(default=False, compare=False)

    @classmethod
    def on(
        cls,
        instance: Instance,
        router: Rule | None,
        policy: Rule,
        gate: Tree | None = None,
        conditions: Conditions | None = None,
    ) -> "Team":
        """The team of these rules, with the instance's names."""
        columns = list(instance.features.columns)
        used = dict.fromkeys(name for r in (gate, router, policy) for name in feature_names(r))
        places = {name: position(name, columns, "feature") for name in used}
        features = tuple(
            Feature.of(instance.features[columns[place]].rename(name), place)
            for name, place in places.items()
        )
        return cls(
            router,
            policy,
            instance.actions,
            instance.humans,
            features,
            gate,
            conditions or Conditions(),
            trained_on=instance.fingerprint,
        )

    def read(self, X: Any, *, warn: bool = True) -> pd.DataFrame:
        """A table with the rules' columns, matched by name and stored as in training."""
        table = X.features if isinstance(X, Instance) else as_frame(X)
        if isinstance(X, Instance) and all(
            feature.name in table and feature.describes(table[feature.name])
            for feature in self.features
        ):
            return table
        names = list(table.columns)
        if not (isinstance(X, Instance) or has_names(X) or all(f.numbered for f in self.features)):
            raise InputError(
                f"this team needs named columns ({listing([f.name for f in self.features])}), "
                "and an array has none; pass a data frame"
            )
        columns = {}
        for feature in self.features:
            column = as_kind(table[names[position(feature.name, names, "column")]], feature.kind)
            if feature.kind == "text":
                column = _respelled(column, feature, warn)
            columns[feature.name] = column
        return pd.DataFrame(columns, index=table.index, copy=False)

    def decide(self, X: Any, *, warn: bool = True) -> Decisions:
        cases = self.read(X, warn=warn)
        count = len(cases)
        action = labels_of(self.policy, cases, count)
        route = np.full(count, AI) if self.router is None else labels_of(self.router, cases, count)
        if self.gate is not None:
            kept = labels_of(self.gate, cases, count)
            route, action = np.where(kept == OPEN, (route, action), (np.full(count, FIXED), kept))
        return Decisions(route, action)

    def predict(self, X: Any) -> pd.DataFrame:
        """One row per case: `route`, and `action`, which is missing where a human decides."""
        route, action = self.decide(X)
        routes = ("fixed", "ai", *human_routes(self.humans))
        actions = pd.array([*self.actions, None], dtype="str")
        return pd.DataFrame(
            {
                "route": pd.array(routes, dtype="str").take(route - FIXED),
                "action": actions.take(np.where(route >= 0, len(self.actions), action)),
            },
            index=X.index if isinstance(X, pd.DataFrame) else None,
        )

    def save(self, path: str | PathLike[str]) -> None:
        late_bound("io.teams:save_team")(self, path)

    def __str__(self) -> str:
        return late_bound("report.rules:team_text")(self)

    def _repr_html_(self) -> str:
        return late_bound("report.html:team_html")(self)


def _respelled(column: pd.Series, feature: Feature, warn: bool) -> pd.Series:
    """The column with levels spelt as in training, where only case or spacing differ.

    A file's mark for a gap is a gap here too, as in `lcp-mip predict` and in SQL.
    """
    known = set(feature.levels)
    strange = [level for level in column.cat.categories if level not in known]
    if not strange:
        return column
    folded = [name_key(level) for level in feature.levels]
    spelling: dict[str, str | None] = {
        s: None for s in strange if s.strip().lower() in MISSING_TEXT
    }
    spelling |= {
        level: feature.levels[folded.index(name_key(level))]
        for level in strange
        if folded.count(name_key(level)) == 1
    }
    unseen = column[column.isin([level for level in strange if level not in spelling])]
    if warn and len(unseen):
        warnings.warn(
            f"column {feature.name!r}: {counted(len(unseen), 'case has', 'cases have')} a level "
            f"unseen in training ({listing(list(unseen.unique()))}) and "
            f"{'takes' if len(unseen) == 1 else 'take'} the 'not equal' branch",
            stacklevel=5,
        )
    return as_kind(column.map(lambda level: spelling.get(level, level), na_action="ignore"), "text")
