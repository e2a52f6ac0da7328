"""A log, checked once: what was known, who did what, and what followed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind, stored_features, text_of
from lcp_mip.core.frames import as_frame, require_same_order
from lcp_mip.core.hidden import Hidden
from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.names import counted
from lcp_mip.core.permits import says_yes
from lcp_mip.core.record import ScoringRecord
from lcp_mip.io.tables import read_columns
from lcp_mip.scoring.arms import MIN_HUMAN_CASES, read_humans
from lcp_mip.scoring.association import restating_column
from lcp_mip.scoring.clusters import find_clusters
from lcp_mip.scoring.counts import case_by_case
from lcp_mip.scoring.deployment import refuse_deployed
from lcp_mip.scoring.design import Design
from lcp_mip.scoring.folds import cluster_codes, fold_numbers
from lcp_mip.scoring.models.own import weight_keyword
from lcp_mip.scoring.models.sample import Sample
from lcp_mip.scoring.options import ScoreOptions
from lcp_mip.scoring.propensities import KnownPropensities, read_propensities
from lcp_mip.scoring.rewards import (
    Rewards,
    note_missing,
    read_outcome,
    read_rewards,
    refuse_spending,
    refuse_unseen,
)
from lcp_mip.scoring.roles import Roles, roles_of

LARGE = 12_500  # cases; a longer log gets the quicker models, and threads


@dataclass(frozen=True, eq=False)
class Log:
    """Every array and frame has one row per case.

    `reward` is net of the action's `cost`, and NaN where missing. `certain` holds the rewards that
    need no model and `known` the given propensities; both are by action, with NaN for the rest.
    Where people answered side by side or skipped cases, `answered` holds what each earned, `reward`
    their mean, and `action` the first one's answer. `also` holds the second outcomes, and `unread`
    the columns that are only tested for confounding. A `later` log is scored as another was, and
    may hold too few cases of an action or a person.
    """

    options: ScoreOptions
    roles: Roles
    recipe: ScoringRecord
    later: bool
    actions: tuple[str, ...]
    action_values: tuple[Any, ...]
    humans: tuple[str, ...]
    notes: tuple[str, ...]
    confounders: pd.DataFrame
    cases: pd.DataFrame
    also: pd.DataFrame
    unread: pd.DataFrame
    clustered_by: str | None
    design: Design
    action: Positions
    human: Positions
    reward: Floats
    weight: Floats
    cost: Floats
    certain: Floats
    answered: Floats | None
    known: Floats | None

    @classmethod
    def of(cls, source: Any, options: ScoreOptions, earlier: Sequence[str] = ()) -> "Log":
        """The log in this table or file. For a later log, `earlier` are the first one's actions."""
        require_same_order({"the log": source, "propensity": options.propensity})
        table = log_table(source, options)
        refuse_deployed(table)
        options = replace(options, propensity=_column_or_number(options.propensity, table))
        table, given = case_by_case(table, options, earlier)
        roles = roles_of(table, options)
        notes: list[str] = []
        rewards = read_rewards(table, roles, options, notes, earlier)
        refuse_spending(rewards)
        reward = rewards.reward
        staff, human = _staff(table, roles, rewards, notes)
        limits.require_shape(len(table), 0, len(rewards.actions), len(staff))
        also = {name: read_outcome(table[name], remedy="code it as one") for name in roles.also}
        confounders = _confounders(table, roles)
        cases = pd.DataFrame({n: table[c] for n, c in roles.carried.items()}, index=table.index)
        weight = _weight(cases, roles)
        known = None
        if given is not None:
            given = table[roles.single["propensity"]] if isinstance(given, str) else given
            known = read_propensities(given, rewards.actions, rewards.action)
        clustered_by = roles.single.get("cluster")
        if not clustered_by and (
            found := find_clusters(table, roles, confounders, rewards, human, known, weight)
        ):
            cases["case:cluster"], clustered_by, note = found
            notes.append(note)
        if options.label is None or also:
            _refuse_restated_action(confounders, rewards)
        if known is not None:
            trial = KnownPropensities(
                known, rewards.actions, rewards.action, weight, cluster_codes(cases)
            )
            costs = (rewards.recipe["action_cost"] or {}).values()
            cost_columns = sorted({cost for cost in costs if isinstance(cost, str)})
            trial.refuse_contradicted(confounders, stored_features(table[cost_columns]))
        if not earlier:
            refuse_unseen(also, rewards)
        outcomes = also if options.label is not None else {roles.single["reward"]: reward, **also}
        for name, values in outcomes.items():
            if gaps := note_missing(name, values, rewards, options.missing_reward):
                notes.append(gaps)
        skips, inputs = options.label is not None and np.isnan(rewards.earned).any(), confounders
        if options.label is not None and (skips or also):  # the truth bears on what people do
            inputs = inputs.join(as_kind(table[roles.single["label"]], "text"))
        models = options.reward_model, options.propensity_model
        has_own_model = not all(isinstance(model, str) for model in models)
        log = cls(
            options=options,
            roles=roles,
            recipe=_recipe(options, roles, rewards),
            later=bool(earlier),
            actions=rewards.actions,
            action_values=rewards.action_values,
            humans=staff,
            notes=tuple(notes),
            confounders=confounders,
            cases=cases,
            also=pd.DataFrame(also, index=table.index),
            unread=table[list(roles.unread)],
            clustered_by=clustered_by,
            design=Design.of(inputs, table if has_own_model else None),
            action=rewards.action,
            human=human,
            reward=reward,
            weight=weight,
            cost=rewards.cost,
            certain=rewards.certain,
            answered=rewards.earned if len(roles.answers) > 1 or skips else None,
            known=known,
        )
        if options.missing_reward == "drop" and outcomes:
            log = log.take(~np.isnan(list(outcomes.values())).any(axis=0))
        if not log.informative.any() or log.also.isna().all().any():
            raise InputError("an outcome is missing in every case of the log")
        log.require_cases(options.folds, f"{options.folds} folds need")
        return log

    def take(self, rows: Any) -> "Log":
        """The cases at these positions, or under this mask."""
        parts: dict[str, Any] = {"design": self.design.take(rows)}
        for entry in fields(self):
            value = getattr(self, entry.name)
            if isinstance(value, pd.DataFrame):
                parts[entry.name] = value.iloc[rows].reset_index(drop=True)
            elif isinstance(value, np.ndarray):
                parts[entry.name] = value[rows]
        return replace(self, **parts)

    def instance(
        self,
        gamma: Floats,
        human: Floats,
        cases: Mapping[str, Any],
        hidden: Hidden | None = None,
        doubts: Mapping[str, str] | None = None,
    ) -> Instance:
        """These cases with scores by action, rewards by human, and further `case:` columns."""
        if self.answered is None:
            logged = pd.Categorical.from_codes(self.action, pd.Index(self.actions))
            cases = {"case:action": logged, **cases}
        return Instance(
            self.features,
            pd.DataFrame(gamma, columns=list(self.actions)),
            pd.DataFrame(human, columns=list(self.humans)),
            cases=pd.DataFrame({**self.cases, **cases}, index=self.cases.index),
            action_values=self.action_values,
            scoring=self._record(hidden or Hidden(), doubts or {}),
            not_ids=self.roles.features,
            allowed=self.recipe.allowed,
        )

    def _record(self, hidden: Hidden, doubts: Mapping[str, str]) -> ScoringRecord:
        """The recipe, with what these cases show."""
        rewards = np.append(self.reward[self.informative], self.certain[:, ~self.estimated])
        never = False if self.known is None else (self.known[self.weight > 0] == 0).any(axis=0)
        return replace(
            self.recipe,
            impossible=tuple(self.actions[a] for a in np.flatnonzero(never & self.estimated)),
            linked_by=self.clustered_by,
            hidden=hidden.strength,
            hidden_test=hidden,
            doubts=doubts,
            reward_range=(float(rewards.min()), float(rewards.max())),
        )

    def folds(self, seed: int, count: int | None = None) -> Positions:
        """Each case's fold, stratified by action, person and whether the reward is there."""
        strata = (self.action + len(self.actions) * self.informative) * len(self.humans)
        clusters = cluster_codes(self.cases)
        return fold_numbers(strata + self.human, clusters, count or self.options.folds, seed)

    def sample(self, X: Any, arm: Positions, arms: int, reward: Floats | None = None) -> Sample:
        """These cases as a model's training sample."""
        weight = self.weight if np.ptp(self.weight) else None
        seed = self.options.seed % 2**32
        is_large = len(self) > LARGE
        return Sample(X, arm, arms, reward, weight, cluster_codes(self.cases), seed, is_large)

    def require_cases(self, fewest: int, purpose: str) -> None:
        """Refuses a log with too few rewards of an action whose reward must be estimated."""
        counts = np.where(self.estimated, self.rewarded_cases, fewest)
        if self.later or counts.min() >= fewest:
            return
        name = self.actions[counts.argmin()]
        remedy = "merge it with another action, remove its cases, or lower --folds"
        if not counts.min():
            remedy = f"if it always has the same outcome X, pass --known-reward {name}=X"
        raise InputError(
            f"action {name!r} in column {self.roles.single['action']!r} has "
            f"{counted(counts.min(), 'case')} with a reward, and {purpose} {fewest}; {remedy}"
        )

    @property
    def barred(self) -> Mask:
        """(cases, actions): where the AI may not take the action."""
        flags = np.zeros((len(self), len(self.actions)), dtype=bool)
        for action, name in (self.recipe.allowed or {}).items():
            carried = CASE + name.removeprefix(CASE)
            column = self.confounders[name] if name in self.confounders else self.cases[carried]
            flags[:, self.actions.index(action)] = ~says_yes(column.rename(name))
        return flags

    @property
    def informative(self) -> Mask:
        """Per case, whether it has a reward and a weight."""
        return ~np.isnan(self.reward) & (self.weight > 0)

    @property
    def rewarded_cases(self) -> Positions:
        """Per action, its informative cases."""
        return np.bincount(self.action[self.informative], minlength=len(self.actions))

    @property
    def estimated(self) -> Mask:
        """Per action, whether its reward must be estimated."""
        return np.isnan(self.certain[0])

    @property
    def features(self) -> pd.DataFrame:
        return self.confounders[list(self.roles.features)]

    @property
    def left_out(self) -> list[str]:
        """Sentences on what the rules or the models do not get."""
        notes = list(self.roles.notes)
        if self.estimated.any():
            for model in self.options.reward_model, self.options.propensity_model:
                if np.ptp(self.weight) and not isinstance(model, str) and not weight_keyword(model):
                    notes.append(f"{type(model).__name__} takes no weights, and got none.")
        return notes

    def __len__(self) -> int:
        return len(self.action)


def log_table(source: Any, options: ScoreOptions) -> pd.DataFrame:
    """The table of a log, given as one or as a file."""
    if isinstance(source, str | PathLike):
        given = [options.label, *np.atleast_1d(options.action)]
        names = [str(name) for name in given if name is not None]
        names += [part.strip() for name in names for part in name.split(",")]
        text = [str(n) for n in (options.id, options.cluster, options.human) if n is not None]
        source = read_columns(source, text=text, names=names)
    table = as_frame(source)
    if table.empty:
        raise InputError("the log has no cases")
    limits.require_at_most(len(table), limits.MAX_CASES, "cases", "score a sample")
    return table


def _column_or_number(given: Any, table: pd.DataFrame) -> Any:
    """On the command line a number comes as text."""
    if isinstance(given, str) and given not in table.columns:
        with suppress(ValueError):
            return float(given)
    return given


def _staff(
    table: pd.DataFrame, roles: Roles, rewards: Rewards, notes: list[str]
) -> tuple[tuple[str, ...], Positions]:
    """The humans' names, and who decided each case."""
    if "human" in roles.single:
        return read_humans(table[roles.single["human"]], ~np.isnan(rewards.reward), notes)
    answers = np.count_nonzero(~np.isnan(rewards.earned), axis=0)
    for name, count in zip(roles.answers, answers.tolist(), strict=True):
        if "label" in roles.single and count < min(MIN_HUMAN_CASES, len(table)):
            raise InputError(
                f"column {name!r} has gaps and {counted(count, 'answer')}; one who skips cases "
                f"needs {MIN_HUMAN_CASES}. Fill in the gaps, or leave that column out"
            )
    return roles.answers if len(roles.answers) > 1 else ("all",), np.zeros(len(table), np.intp)


def _confounders(table: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    confounders = stored_features(table[list(roles.confounders)])
    for name in set(roles.id_like) & set(roles.confounders):
        confounders[name] = as_kind(confounders[name], "text")
    return confounders


def _weight(cases: pd.DataFrame, roles: Roles) -> Floats:
    """The weights, once the carried columns have passed an instance's checks."""
    try:
        return Instance(cases.iloc[:, :0], np.zeros((len(cases), 2)), cases=cases).weight
    except InputError as error:
        message = str(error)
        for carried, own in roles.carried.items():
            message = message.replace(f"column {carried!r}", f"column {own!r}")
        raise InputError(message) from None


def _refuse_restated_action(confounders: pd.DataFrame, rewards: Rewards) -> None:
    if found := restating_column(confounders, rewards.action):
        raise InputError(
            f"column {found[0]!r} restates the action: it tells which cases got "
            f"{rewards.actions[found[1]]!r}. If it records the decision, leave it out with "
            "--exclude. If it dictated the decision, the log cannot compare that action with others"
        )


def _recipe(options: ScoreOptions, roles: Roles, rewards: Rewards) -> ScoringRecord:
    """The options as plain data, with columns and actions as the log spells them."""
    named: dict[str, Any] = roles.single | rewards.recipe
    named["action"] = roles.answers if len(roles.answers) > 1 else roles.answers[0]
    if isinstance(options.propensity, float | int):
        named["propensity"] = float(options.propensity)
    for name in ("reward_model", "propensity_model"):
        model = getattr(options, name)
        named[name] = model if isinstance(model, str) else "own"
    return ScoringRecord(
        **named,
        good=None if options.good is None else text_of(options.good),
        minimize=options.minimize,
        also=roles.also,
        features=roles.features,
        confounders=roles.confounders,
        keep=roles.kept,
        missing_reward=options.missing_reward,
        estimator=options.estimator,
        clip=options.clip,
        folds=options.folds,
        seed=options.seed,
        unread=roles.unread,
        actions=rewards.actions,
        known_propensity=options.propensity is not None,
    )
