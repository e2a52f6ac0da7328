"""A team: a router, a policy and perhaps an overlap gate."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.audit import audit_draws, audit_share
from lcp_mip.core.drift import Drift, DriftWarning, beyond_chance
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature, stored_features
from lcp_mip.core.frames import Table, as_frame, has_names, to_pandas
from lcp_mip.core.hook import late_bound
from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.levels import Spellings, level_key, respelled
from lcp_mip.core.metadata import ActionValue
from lcp_mip.core.names import counted, listing, position
from lcp_mip.core.options import Conditions
from lcp_mip.core.permits import permit
from lcp_mip.core.record import ScoringRecord
from lcp_mip.core.rounding import shortened
from lcp_mip.core.rules import (
    AI,
    FIXED,
    OPEN,
    FromColumn,
    Role,
    Rule,
    Tree,
    feature_names,
    labels_at,
    labels_of,
    leaf_of,
    leaves,
)
from lcp_mip.core.scorecard import Scorecard, cards_in
from lcp_mip.core.staff import fallback_of
from lcp_mip.core.value_labels import numerals, recoded

EDITED = (
    "this team was edited by hand, so it is not proved optimal, it may miss its constraints, and "
    "its leaves' figures are gone; `lcp-mip evaluate` measures it"
)
Reached = Mapping[Role, NDArray[np.intp]]


class Decisions(NamedTuple):
    """Per case: the route (a human's position, AI or FIXED), and an action's position.

    Where a human decides, the action is the one that the AI would have taken.
    """

    route: NDArray[np.intp]
    action: NDArray[np.intp]


def decided_alike(first: Decisions, second: Decisions) -> NDArray[np.bool_]:
    """Whether the same human decides the case, or else the same action is taken."""
    automatic = (first.route < 0) & (second.route < 0)
    return np.where(automatic, first.action == second.action, first.route == second.route)


def human_routes(humans: tuple[str, ...]) -> tuple[str, ...]:
    """What each human's route is called: a name is given only where there are several."""
    return ("human",) if len(humans) == 1 else humans


@dataclass(frozen=True)
class Team:
    """Rules that say who decides each case, and what the AI does with its own.

    `fit` and `solve` make a team, and `load_team` opens a saved one. Print it to read its rules.

    Parameters
    ----------
    router
        Who decides. None where the AI decides every case.
    policy
        The AI's action.
    actions, humans
        The names that the leaves' labels stand for.
    features
        The columns that the rules read, as they were in training.
    gate
        Where humans always did one thing, which is then kept. None if there is no such region.
    conditions
        The costs and limits that the team was chosen under.
    trained_on, trained_cases
        The fingerprint of the instance that chose the team, and its number of cases. The second
        serves `drift` where the leaves have no counts.
    action_values
        The actions in the log's own type. None if only their names are known.
    scoring
        How the log was scored: its columns, its reward and the reward's direction.
    edited
        Whether the team's file was changed by hand. Such a team is not proved optimal.
    allowed
        By action, the yes/no column that says where the AI may take it.
    fallback
        The position in `humans` of who decides where the rules ask for an action that is barred.

    Examples
    --------
    >>> import lcp_mip
    >>> instance = lcp_mip.read_instance("instances/stylized.csv")
    >>> team = lcp_mip.solve(instance, policy="tree:1").team
    >>> [feature.name for feature in team.features]
    ['x']
    """

    router: Rule | None
    policy: Rule
    actions: tuple[str, ...]
    humans: tuple[str, ...]
    features: tuple[Feature, ...]
    gate: Tree | None = None
    conditions: Conditions = field(default_factory=Conditions)
    trained_on: str | None = field(default=None, compare=False)
    trained_cases: int | None = field(default=None, compare=False)
    action_values: tuple[ActionValue, ...] | None = field(default=None, compare=False)
    scoring: ScoringRecord | None = field(default=None, compare=False)
    edited: bool = field(default=False, compare=False)
    allowed: Mapping[str, str] = field(default_factory=dict, hash=False)
    fallback: int = 0

    @classmethod
    def on(
        cls,
        instance: Instance,
        router: Rule | None,
        policy: Rule,
        gate: Tree | None = None,
        conditions: Conditions | None = None,
    ) -> "Team":
        """The team of these rules, with the instance's names, and with long weights shortened."""
        cases = _readable(instance, instance.allowed)
        names = cases.columns.tolist()
        used = [name for rule in (gate, router, policy) for name in feature_names(rule)]
        used += instance.allowed.values()
        places = {name: position(name, names, "feature") for name in dict.fromkeys(used)}
        if respelt := {name: cases[names[k]] for name, k in places.items() if name != names[k]}:
            cases = pd.concat([cases, pd.DataFrame(respelt)], axis=1)
        features = {name: Feature.of(cases[name], place) for name, place in places.items()}
        if isinstance(policy, FromColumn):
            features[policy.feature] = _with_actions(features[policy.feature], instance.actions)
        ordered = {name for name, feature in features.items() if feature.kind == "ordered"}
        return cls(
            shortened(router, cases, ordered),
            shortened(policy, cases, ordered),
            instance.actions,
            instance.humans,
            tuple(features.values()),
            shortened(gate, cases, ordered),
            conditions or Conditions(),
            trained_on=instance.fingerprint,
            trained_cases=len(instance),
            action_values=instance.action_values,
            scoring=instance.scoring,
            allowed=instance.allowed,
            fallback=fallback_of(instance),
        )

    @property
    def rules(self) -> dict[Role, Rule]:
        """Those that the team has, in the order in which a case meets them."""
        rules: dict[Role, Rule | None] = {"gate": self.gate, "router": self.router}
        return {role: rule for role, rule in rules.items() if rule} | {"policy": self.policy}

    @property
    def scorecards(self) -> dict[Role, Scorecard]:
        """The tables of points that the rules read: the policy's, and the router's own."""
        return {card.role: card for rule in (self.policy, self.router) for card in cards_in(rule)}

    def feature(self, name: str) -> Feature:
        """What the team remembers of a column that its rules read."""
        return self.features[position(name, [f.name for f in self.features], "feature")]

    def read(self, X: Table | Instance, *, warn: bool = True) -> pd.DataFrame:
        """A table with the rules' columns, matched by name and stored as in training."""
        if isinstance(X, Instance):
            table = _readable(X, self.allowed)
            if all(f.name in table and f.describes(table[f.name]) for f in self.features):
                return table
        else:
            X = to_pandas(X)
            table = as_frame(recoded(X, self.features))
            if not has_names(X) and not all(feature.numbered for feature in self.features):
                raise InputError(
                    f"this team needs named columns ({listing([f.name for f in self.features])}), "
                    "and an array has none; pass a data frame"
                )
        names, columns = list(table.columns), {}
        for feature in self.features:
            column = table[names[position(feature.name, names, "column")]]
            if feature.kind in ("text", "ordered"):
                column = respelled(column, feature.levels)
                if isinstance(self.policy, FromColumn) and feature.name == self.policy.feature:
                    self.policy.chosen(column.to_frame(feature.name))  # refuses unknown actions
                elif warn:
                    if isinstance(X, Instance):
                        _refuse_bare_codes(column, feature)
                    _warn_of_unseen(column, feature)
            columns[feature.name] = feature.read(column)
        return pd.DataFrame(columns, index=table.index, copy=False)

    def decide(self, X: Table | Instance, *, warn: bool = True) -> Decisions:
        """Each case's route and action, as positions."""
        return decisions_at(self, self.read(X, warn=warn))

    def predict(
        self,
        X: Table | Instance,
        *,
        audit: float | None = None,
        seed: int | None = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        """Who decides each case, and the action where that is not a person.

        A `DriftWarning` says when the cases are unlike those that chose the team.

        Parameters
        ----------
        X
            The cases: a pandas, Polars or Arrow table, or an instance. Columns go by name.
        audit
            For a pilot: send this share of the AI's cases to people, drawn at random.
        seed
            Seed of that draw. The same cases and seed give the same draw. The default is 0, except
            that a small table whose decisions hardly differ is drawn afresh each time.
        explain
            Add the column `reason`: the tests that held, and the lines of a scorecard or the terms
            of a sum that counted most for the decision.

        Returns
        -------
        pandas.DataFrame
            A row per case. `route` is "ai", "fixed" for the gate, or "human", which a team of
            several people replaces by a name. `action` has the type that it had in the log, and is
            missing where a person decides. With `audit`, the column `audit` is the probability
            with which the case goes to a person.

        Examples
        --------
        >>> import lcp_mip
        >>> instance = lcp_mip.read_instance("instances/stylized.csv")
        >>> team = lcp_mip.solve(instance, policy="tree:1").team
        >>> list(team.predict(instance, audit=0.1).columns)
        ['route', 'action', 'audit']
        """
        share = audit_share(audit, seed)
        cases = self.read(X)
        reached = leaves_reached(self, cases)
        route, action = decisions_at(self, cases, reached)
        more, audited = {}, np.zeros(len(cases), dtype=bool)
        if share is not None:
            more["audit"] = np.select([route == AI, route == FIXED], [share, 0.0], 1.0)
            audited = (route == AI) & (audit_draws(route, action, seed) < share)
            route = np.where(audited, len(self.humans), route)  # the last of `routes`: anyone
        if explain:
            reasons = late_bound("report.reasons:reasons")
            more["reason"] = reasons(self, cases, reached, route, audited)
        if drifted := self._drift(cases, reached):
            text = late_bound("report.rules:drift_text")(drifted, self)
            warnings.warn(text, DriftWarning, stacklevel=2)
        routes = pd.array(["fixed", "ai", *human_routes(self.humans), "human"], dtype="str")
        actions = self._typed_actions().take(np.where(route >= 0, -1, action), allow_fill=True)
        return pd.DataFrame(
            {"route": routes.take(route - FIXED), "action": actions, **more},
            index=X.index if isinstance(X, pd.DataFrame) else None,
        )

    def drift(self, X: Table | Instance) -> list[Drift]:
        """The shares that have moved since training: of leaves, of lines, and of columns' gaps.

        Parameters
        ----------
        X
            The cases, as for `predict`.

        Returns
        -------
        list of Drift
            The largest change first. Empty where `predict` gives no warning of drift.

        Examples
        --------
        >>> import lcp_mip
        >>> instance = lcp_mip.read_instance("instances/stylized.csv")
        >>> team = lcp_mip.solve(instance, policy="tree:1").team
        >>> team.drift({"x": [None] * 100})[0]
        Drift(training=0.0, now=1.0, column='x', rule=None, leaf=None, line=None)
        """
        cases = self.read(X, warn=False)
        return self._drift(cases, leaves_reached(self, cases))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the team as JSON, for `load_team` and the commands.

        Parameters
        ----------
        path
            The file to write. It is replaced whole, or not at all.

        Examples
        --------
        >>> import tempfile
        >>> import lcp_mip
        >>> team = lcp_mip.solve(lcp_mip.read_instance("instances/tiny.csv")).team
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     team.save(f"{folder}/team.json")
        """
        late_bound("io.teams:save_team")(self, path)

    def to_dict(self) -> dict[str, Any]:
        return late_bound("io.teams:team_to_dict")(self)

    def __str__(self) -> str:
        return late_bound("report.rules:team_text")(self)

    def _repr_html_(self) -> str:
        return late_bound("report.html:team_html")(self)

    def _typed_actions(self) -> pd.api.extensions.ExtensionArray:
        """The actions in a type of pandas that can also hold a gap."""
        values: Any = self.action_values or self.actions
        named = all(isinstance(value, str) for value in values)
        return pd.array(values, dtype="str") if named else pd.array(values)

    def _drift(self, cases: pd.DataFrame, reached: Reached) -> list[Drift]:
        count, first = len(cases), leaves(self.gate or self.router or self.policy)
        recorded = [leaf.cases for leaf in first if leaf.cases is not None]
        covers_all = len(recorded) == len(first) and not self.allowed
        trained = sum(recorded) if covers_all else self.trained_cases
        if not count or not trained:
            return []
        shares = [
            Drift(training=f.gaps, now=float(cases[f.name].isna().mean()), column=f.name)
            for f in self.features
            if f.gaps is not None
        ]
        for role, places in leaves_met(self, cases, reached).items():
            if len(own := leaves(self.rules[role])) == 1:
                continue
            counts = np.bincount(places[places >= 0], minlength=len(own)).tolist()
            shares += [
                Drift(training=leaf.cases / trained, now=counts[k] / count, rule=role, leaf=k)
                for k, leaf in enumerate(own)
                if leaf.cases is not None
            ]
        for role, card in self.scorecards.items():
            for k, line in enumerate(card.lines):
                if line.mean is not None and not self.edited:
                    before, now = line.mean / line.most, line.counts(cases).mean() / line.most
                    shares.append(Drift(training=before, now=float(now), rule=role, line=k))
        return beyond_chance(shares, trained, count)


def leaves_reached(team: Team, cases: pd.DataFrame) -> Reached:
    """For each rule that the team has, the leaf of each case that its `read` gave."""
    return {role: leaf_of(rule, cases, len(cases)) for role, rule in team.rules.items()}


def leaves_met(team: Team, cases: pd.DataFrame, reached: Reached | None = None) -> Reached:
    """As `leaves_reached`, but -1 where a case does not get as far as the rule.

    The gate meets every case, the router those left open, and the policy the AI's.
    """
    reached = reached or leaves_reached(team, cases)
    route = decisions_at(team, cases, reached).route
    meets: dict[Role, Any] = {"gate": True, "router": route != FIXED, "policy": route == AI}
    return {role: np.where(meets[role], places, -1) for role, places in reached.items()}


def decisions_at(team: Team, cases: pd.DataFrame, reached: Reached | None = None) -> Decisions:
    """The decisions on the cases that the team's `read` gave. Their leaves may be known already."""
    reached = reached or leaves_reached(team, cases)
    labels = {role: labels_at(rule, reached[role]) for role, rule in team.rules.items()}
    action = labels["policy"]
    route = labels["router"] if team.router else np.full(len(action), AI)
    if team.gate:
        is_open = labels["gate"] == OPEN
        route = np.where(is_open, route, FIXED)
        action = np.where(is_open, action, labels["gate"])
    for name, column in team.allowed.items():
        barred = labels_of(permit(team.feature(column)), cases, len(cases)) == 0
        asked = (route < 0) & (action == team.actions.index(name))
        route = np.where(asked & barred, team.fallback, route)
    return Decisions(route, action)


def _readable(instance: Instance, allowed: Mapping[str, str]) -> pd.DataFrame:
    """The features, and those of the `allowed` columns that the instance only carries."""
    carried = {
        name: instance.cases[CASE + name]
        for name in allowed.values()
        if name not in instance.features and CASE + name in instance.cases
    }
    return instance.features.join(stored_features(carried)) if carried else instance.features


def _with_actions(feature: Feature, actions: tuple[str, ...]) -> Feature:
    """A text column of actions may hold any of them, whichever it held in training."""
    if feature.kind != "text":
        return feature
    seen = Spellings(feature.levels).by_key
    unseen = [a for a in actions if a not in feature.levels and level_key(a) not in seen]
    return replace(feature, levels=(*feature.levels, *unseen))


def _refuse_bare_codes(column: pd.Series, feature: Feature) -> None:
    """An instance keeps no value labels, so nothing says which level a code stands for."""
    found, levels = set(column.dropna().unique()), feature.levels
    if found <= set(levels) or not numerals(found):
        return
    if len(words := [level for level in levels if not numerals([level])]) > len(levels) / 2:
        raise InputError(
            f"column {feature.name!r} holds numbers, where the team knows {listing(words)}; if "
            "they are codes of Stata or SPSS, give the log itself, or score it with --text"
        )


def _warn_of_unseen(column: pd.Series, feature: Feature) -> None:
    unseen = column[column.notna() & ~column.isin(feature.levels)]
    if len(unseen):
        fate = "counts as missing" if feature.kind == "ordered" else "equals no level in the rules"
        warnings.warn(
            f"column {feature.name!r}: {counted(len(unseen), 'case has', 'cases have')} a level "
            f"unseen in training ({listing(list(unseen.unique()))}), which {fate}",
            stacklevel=4,
        )
