"""A team beside the humans, case by case and group by group."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.errors import InputError, located
from lcp_mip.core.features import as_kind, kind_of
from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.record import record_of
from lcp_mip.core.staff import STANDS_FOR, staff_rewards, staffed_like
from lcp_mip.core.team import Decisions, Team
from lcp_mip.core.value import assess, decisions_on, deferral_costs
from lcp_mip.scoring.recipe import label_column
from lcp_mip.validation.intervals import LEVEL, Estimate, estimate

MAX_GROUPS = 20


@dataclass(frozen=True)
class GroupRow:
    """The team beside the humans as logged, on the cases of one group.

    `group` is None for the cases with no value. `team_actions` and `human_actions` give each
    action's rate, and `changed` the share of cases in which the two differ; a deferred case counts
    with its logged action. These and the humans' figures are None where the cases do not tell.
    A group is `worse_off` if its loss is beyond chance, even among all the tables' groups.
    """

    group: str | None
    cases: int
    share: float
    deferral_rate: float
    team_actions: dict[str, float] | None
    human_actions: dict[str, float] | None
    changed: float | None
    team: Estimate
    human: Estimate | None
    gain: Estimate | None
    worse_off: bool = False


@dataclass(frozen=True, eq=False)
class Paired:
    """Per case: the team's decision, and what it and the humans as logged earn, net of cost."""

    instance: Instance
    decisions: Decisions
    team: Floats
    human: Floats | None

    @classmethod
    def of(cls, team: Team, instance: Instance) -> "Paired":
        instance = staffed_like(instance, team.humans)
        decisions = decisions_on(team, instance)
        rewards = assess(decisions, instance, team.conditions).rewards
        costs = deferral_costs(instance, team.conditions)
        staff = staff_rewards(instance, costs) if instance.humans else None
        return cls(instance, decisions, rewards, staff)

    def estimate(self, values: Floats, where: Mask | None = None) -> Estimate:
        """The mean of values that rest on the team's scores."""
        return estimate(values, self.instance, where, [self.decisions])

    def overall(self) -> GroupRow:
        return self._row(None, np.ones(len(self.team), dtype=bool))

    def _row(self, group: str | None, where: Mask) -> GroupRow:
        instance, (route, action) = self.instance, self.decisions
        weight, logged = instance.weight * where, instance.logged_action
        team_actions = human_actions = changed = None
        if logged is not None:
            taken = np.where(route >= 0, logged, action)
            team_actions = self._rates(taken, weight)
            by_people = weight * np.asarray(instance.cases.get(STANDS_FOR, 1.0))
            if self.human is not None and by_people.any():
                human_actions = self._rates(logged, by_people)
                changed = float(np.average(taken != logged, weights=by_people))
        elif (route < 0).all():
            team_actions = self._rates(action, weight)
        return GroupRow(
            group=group,
            cases=int(where.sum()),
            share=float(weight.sum() / instance.weight.sum()),
            deferral_rate=float(np.average(route >= 0, weights=weight)),
            team_actions=team_actions,
            human_actions=human_actions,
            changed=changed,
            team=self.estimate(self.team, where),
            human=None if self.human is None else estimate(self.human, instance, where),
            gain=None if self.human is None else self.estimate(self.team - self.human, where),
        )

    def tables(self, team: Team, by: Iterable[str]) -> dict[str, tuple[GroupRow, ...]]:
        """A row per group of each column of `by`, and of those that are shown unasked."""
        columns = {}
        for name in by:
            with located("--by"):
                column = self.instance.column(name)
            if (count := column.nunique()) > MAX_GROUPS:
                raise InputError(
                    f"--by {name}: the column has {count:,} values, and a table holds "
                    f"{MAX_GROUPS}; add a column that puts them into bands"
                )
            columns[str(column.name).removeprefix(CASE)] = column
        for name, column in _unasked(team, self.instance):
            columns.setdefault(name, column)
        tables = {name: self._table(column) for name, column in columns.items()}
        groups = sum(map(len, tables.values()))
        return {
            name: tuple(replace(row, worse_off=_is_worse_off(row, groups)) for row in rows)
            for name, rows in tables.items()
        }

    def _table(self, column: pd.Series) -> tuple[GroupRow, ...]:
        levels = _in_order(column).cat
        codes = levels.codes.to_numpy()
        groups = [(name, codes == k) for k, name in enumerate(levels.categories)]
        groups.append((None, codes < 0))
        weight = self.instance.weight
        return tuple(self._row(name, where) for name, where in groups if weight[where].any())

    def _rates(self, action: Positions, weight: Floats) -> dict[str, float]:
        totals = np.bincount(action, weight, len(self.instance.actions))
        return dict(zip(self.instance.actions, (totals / weight.sum()).tolist(), strict=True))


def group_tables(
    team: Team, instance: Instance, by: str | Iterable[str] | None = None
) -> dict[str, tuple[GroupRow, ...]]:
    """The table by group for each column of `by`, the label, a fairness limit, or `--keep`."""
    return Paired.of(team, instance).tables(team, column_names(by))


def column_names(given: str | Iterable[str] | None) -> list[str]:
    """The names in a list, or in a text that joins them by commas."""
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    return [] if given is None else [str(name) for name in given]


def _in_order(column: pd.Series) -> pd.Series:
    """The column's levels in their own order if they have one, and else numbers before words."""
    if kind_of(column) == "ordered":
        return as_kind(column, "ordered")
    levels = as_kind(column, "text").cat
    order = np.argsort(pd.to_numeric(list(levels.categories), errors="coerce"), kind="stable")
    return levels.reorder_categories(levels.categories[order])


def _unasked(team: Team, instance: Instance) -> Iterator[tuple[str, pd.Series]]:
    """The label, and the columns of fairness limits and of `--keep` if they make few groups."""
    record = record_of(instance)
    if record.label is not None:
        label = instance.cases.get(label_column(record.label))
        if label is not None and label.nunique() <= limits.MAX_ACTIONS:
            yield record.label.removeprefix(CASE), label
    for name in (*team.conditions.group_columns(), *record.keep):
        try:
            column = instance.column(name)
        except InputError:  # the evaluation lists that limit as unchecked
            continue
        if column.nunique() <= MAX_GROUPS:
            yield str(column.name).removeprefix(CASE), column


def _is_worse_off(row: GroupRow, groups: int) -> bool:
    """Whether the gain's upper limit stays below 0 once the groups share its level (Bonferroni)."""
    if row.gain is None or row.gain.high is None or row.gain.high >= 0:
        return False

    from scipy.special import stdtrit  # slow to load

    alone, shared = stdtrit(row.cases - 1, [LEVEL, LEVEL / groups])
    return bool(row.gain.value + (row.gain.high - row.gain.value) * shared / alone < 0)
