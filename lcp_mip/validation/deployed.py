"""A log that was written after deployment, as an instance.

Its `route` says who decided each case. In a pilot, `audit` is the chance with which the case was
sent to a person, so the AI and the people can be compared as in a randomised trial.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind, numbers
from lcp_mip.core.frames import as_strings
from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.levels import respelled
from lcp_mip.core.names import counted, name_key, position
from lcp_mip.core.record import ScoringRecord
from lcp_mip.core.rules import AI
from lcp_mip.core.staff import AUDIT, STANDS_FOR
from lcp_mip.core.team import Team
from lcp_mip.scoring.groupings import Grouping
from lcp_mip.scoring.recipe import label_column
from lcp_mip.validation.pilot import strata_of

_MOST_ASTRAY = 0.05  # beyond this share of the AI's cases, the log's outcomes are not this team's
_CHANCE = 5.0  # standard errors by which the number of audited cases may miss its mean


class _Trial(NamedTuple):
    """Per case: its chance of going to a person (1 if it was not randomised), and if it did."""

    audit: Floats
    by_person: Mask
    strata: Positions
    weight: Floats

    def scores(self, outcome: Floats) -> tuple[Floats, Floats]:
        """Each case's score under the AI and under people; outside the trial, its outcome."""
        ai, people = outcome.copy(), outcome.copy()
        rows = self.audit < 1
        audit, by_person, seen = self.audit[rows], self.by_person[rows], outcome[rows]
        for scores, arm, chance in ((ai, ~by_person, 1 - audit), (people, by_person, audit)):
            usual = _mean_of_others(seen, self.weight[rows] * arm, self.strata[rows])
            scores[rows] = usual + arm * (seen - usual) / chance
        return ai, people


def deployed_instance(
    team: Team, scoring: ScoringRecord, log: pd.DataFrame, carry: Sequence[str]
) -> tuple[Instance, list[str]]:
    """The log's cases, and the notes on them. Only a pilot's instance has `STANDS_FOR`.

    Every action gets the score of the team's own, since the log speaks of no other.
    """
    from lcp_mip.scoring.counts import counted_rows
    from lcp_mip.scoring.cross_fitting import logged_outcomes  # loads scikit-learn

    if scoring.count and name_key(scoring.count) in map(name_key, log.columns):
        log = log.iloc[counted_rows(_column(log, scoring.count))].reset_index(drop=True)
    features = team.read(log)
    features = features.join(log[[n for n in dict.fromkeys(carry) if n not in features]])
    route, action = team.decide(features, warn=False)
    decider, audit = _decider(log), _audit(log)
    by_person = ~decider.isin(["ai", "fixed"]).to_numpy()
    planned = pd.Series(np.array(team.actions, dtype=object)[action])
    columns = scoring.action_columns
    taken = _taken(log, columns, decider, team).fillna(planned[~by_person])
    reward = logged_outcomes(log.assign(**{columns[0]: taken}), scoring, columns[0])

    randomised = (route == AI) & (audit > 0) & (audit < 1)
    astray = ~by_person & ((route >= 0) | (taken != planned).to_numpy())
    astray |= (route == AI) & (~randomised if randomised.any() else by_person)
    known = ~np.isnan(reward)
    notes = [*_astray_notes(astray, (route == AI).sum()), *_missing_notes(~known, scoring)]

    cases = _case_columns(log, team, scoring)
    cases["case:reward"], cases["case:action"] = reward, taken
    actions = list(dict.fromkeys([*team.actions, *taken]))
    zeros = pd.DataFrame(0.0, index=log.index, columns=actions)
    unscored = Instance(features, zeros, cases=cases).take(known)
    trial = _Trial(
        audit=np.where(randomised, audit, 1.0)[known],
        by_person=by_person[known],
        strata=strata_of(team, unscored),
        weight=unscored.weight,
    )
    further: dict[str, Floats] = {}
    if randomised.any():
        _require_random(trial)
        further[AUDIT] = trial.audit
        further[STANDS_FOR] = np.where(trial.audit < 1, trial.by_person / trial.audit, 1.0)
    for name in log.columns.intersection(list(scoring.also) if randomised.any() else []):
        if not np.isnan(outcome := numbers(as_kind(log[name], "number"))[known]).any():
            ai, people = trial.scores(outcome)
            further |= {f"case:also:{name}:gamma:{each}": ai for each in actions}
            further |= {f"case:also:{name}:human:{each}": people for each in team.humans}
    ai, people = trial.scores(reward[known])
    ends = np.nanmin(reward), np.nanmax(reward)
    instance = Instance(
        unscored.features,
        pd.DataFrame(dict.fromkeys(actions, ai)),
        pd.DataFrame(dict.fromkeys(team.humans, people)),
        cases=unscored.cases.assign(**further),
        scoring=replace(scoring, hidden=1.0, doubts={}, reward_range=ends),
    )
    return instance, notes


def _mean_of_others(values: Floats, weight: Floats, strata: Positions) -> Floats:
    """Per case, the weighted mean of the other cases of its stratum, or else of all others.

    A case's own assignment has no part in it, which keeps the scores unbiased.
    """
    near, overall = (
        Grouping.of(groups).mean_of_others(values[:, None], weight[:, None])[:, 0]
        for groups in (strata, np.zeros_like(strata))
    )
    return np.where(np.isnan(near), np.nan_to_num(overall), near)


def _decider(log: pd.DataFrame) -> pd.Series:
    """Each case's `route`, as a name's key."""
    route = as_strings(_column(log, "route")).map(name_key, na_action="ignore")
    if (empty := route.isna() | (route == "")).any():
        raise InputError(f"column 'route', row {empty.argmax() + 1}: who decided is not recorded")
    return route


def _taken(log: pd.DataFrame, columns: Sequence[str], decider: pd.Series, team: Team) -> pd.Series:
    """What was done. With a column per person: the answer of the routed one, else the first."""
    answers = {name: _actions(log, name, team) for name in columns}
    taken = pd.Series(None, index=log.index, dtype=object)
    for name, answer in answers.items():
        taken = taken.mask(answer.notna() & (taken.isna() | (decider == name_key(name))), answer)
    return taken


def _actions(log: pd.DataFrame, name: str, team: Team) -> pd.Series:
    """The logged actions as the team spells them: from its own column, or that of `predict`."""
    present = {name_key(column): column for column in log.columns}
    source = present.get(name_key(name), present.get("action"))
    if source is None:
        return pd.Series(None, index=log.index, dtype=object)
    return respelled(log[source], team.actions).astype(object)


def _audit(log: pd.DataFrame) -> Floats:
    if "audit" not in map(name_key, log.columns):
        return np.zeros(len(log))
    audit = as_kind(_column(log, "audit"), "number").fillna(0).to_numpy()
    if (bad := (audit < 0) | (audit > 1)).any():
        raise InputError(
            f"column 'audit', row {bad.argmax() + 1}: the chance of going to a person must be "
            f"from 0 to 1, got {audit[bad.argmax()]:g}"
        )
    return audit


def _astray_notes(astray: Mask, automated: int) -> Iterator[str]:
    if not astray.any():
        return
    fact = (
        f"{counted(astray.sum(), 'case')} of {len(astray):,} did not get this team's route, "
        f"action or audit (first in row {astray.argmax() + 1})"
    )
    if astray.sum() > _MOST_ASTRAY * automated:
        raise InputError(
            f"this log was written after deployment, but {fact}; give the team that was "
            "deployed, the rows of its time alone, and a pilot's column 'audit'"
        )
    yield f"{fact}. They count with the outcome that they had."


def _missing_notes(missing: Mask, scoring: ScoringRecord) -> Iterator[str]:
    if not missing.any():
        return
    fact = f"outcome is missing in {counted(missing.sum(), 'case')}"
    if scoring.missing_reward == "error" or missing.all():
        raise InputError(
            f"the {fact} (first in row {missing.argmax() + 1}); wait for them, or remove those "
            "rows if who decided has no bearing on whether an outcome is recorded"
        )
    yield (
        f"The {fact}, which were left out. That assumes that who decided has no bearing on "
        "whether an outcome is recorded."
    )


def _require_random(trial: _Trial) -> None:
    rows = trial.audit < 1
    audit, audited = trial.audit[rows], int(trial.by_person[rows].sum())
    facts = f"people decided {audited:,} of the AI's {counted(len(audit), 'case')}"
    if abs(audited - audit.sum()) > _CHANCE * np.sqrt(audit @ (1 - audit)) + _CHANCE:
        raise InputError(
            f"{facts}, where column 'audit' expects about {audit.sum():,.0f}; a pilot needs the "
            "routes that `predict --audit` drew, and every case"
        )
    if min(audited, len(audit) - audited) < 2:
        raise InputError(f"{facts}, so the two cannot be compared yet; let the pilot run on")


def _case_columns(log: pd.DataFrame, team: Team, scoring: ScoringRecord) -> pd.DataFrame:
    """Those that weigh, cost, cluster and label the cases, and a limit's `case:` columns."""
    cases = log.filter(["case:cost"])
    if scoring.label is not None:
        cases[label_column(scoring.label)] = _column(log, scoring.label)
    for name in team.conditions.group_columns():
        if name.startswith(CASE) and name.removeprefix(CASE) in log:
            cases[name] = log[name.removeprefix(CASE)]
    for role, column in (("weight", scoring.weight), ("cluster", scoring.cluster)):
        if column is not None:
            cases[CASE + role] = _column(log, column)
    if "case:cluster" not in cases and not scoring.count:
        for name in filter(None, (scoring.id, scoring.linked_by)):
            if name in log and log[name].dropna().duplicated().any():
                cases["case:cluster"] = log[name]
    return cases


def _column(log: pd.DataFrame, name: str) -> pd.Series:
    return log.iloc[:, position(name, list(log.columns), "column")]
