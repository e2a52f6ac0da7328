"""A log, checked once: what was known, who did what, and what followed."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core import limits
from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_frame, as_kind, kind_of, stored_features, text_of
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import counted, listing, name_key, position
from lcp_mip.scoring.design import design_matrix
from lcp_mip.scoring.options import ScoreOptions
from lcp_mip.scoring.roles import Roles, roles_of

MIN_HUMAN_CASES = 30
_MAX_REWARD = 1e80  # leaves room to divide by a propensity, and to square


@dataclass(frozen=True, eq=False)
class Log:
    """Every array and frame has one row per case.

    `design` ends with an indicator for each of several `humans`. `reward` is NaN where missing,
    and `known`, the given propensities by action, is NaN where not given.
    """

    options: ScoreOptions
    roles: Roles
    actions: tuple[str, ...]
    humans: tuple[str, ...]
    notes: tuple[str, ...]
    confounders: pd.DataFrame
    cases: pd.DataFrame
    design: Floats
    action: Positions
    human: Positions
    reward: Floats
    weight: Floats
    known: Floats | None

    @classmethod
    def of(cls, table: Any, options: ScoreOptions) -> "Log":
        """The log in this table or file."""
        if isinstance(table, str | PathLike):
            from lcp_mip.io.tables import read_table

            names = (options.action, options.id, options.cluster, options.human)
            table = read_table(table, text=[str(name) for name in names if name is not None])
        table = as_frame(table)
        if table.empty:
            raise InputError("the log has no cases")
        limits.require_at_most(len(table), limits.MAX_CASES, "cases", "score a sample")
        roles = roles_of(table, options)
        notes: list[str] = []
        column = {role: table[name] for role, name in roles.single.items()}
        actions, action = _actions(column["action"], notes)
        reward = _reward(column["reward"], options)
        staff: tuple[str, ...] = ("all",)
        human = np.zeros(len(table), dtype=np.intp)
        if "human" in column:
            staff, human = _humans(column["human"], ~np.isnan(reward), notes)

        cases = pd.DataFrame({n: table[c] for n, c in roles.carried.items()}, index=table.index)
        weight = _weight(cases, roles)
        confounders = stored_features(table[list(roles.confounders)])
        for name in set(roles.id_like) & set(roles.confounders):
            confounders[name] = as_kind(confounders[name], "text")
        design = design_matrix(confounders, spare=len(staff) if len(staff) > 1 else 0)
        if len(staff) > 1:
            design[np.arange(len(table)), human - len(staff)] = 1.0
        known = _known(column.get("propensity", options.propensity), actions, action)
        if roles.caution:
            notes.append(roles.caution)
        dropped = _missing_rewards(column["reward"], reward, actions, action, options, notes)
        log = cls(
            *(options, roles, actions, staff, tuple(notes), confounders, cases, design),
            *(action, human, reward, weight, known),
        )
        log = log.take(~np.isnan(reward)) if dropped else log
        log.require_cases(options.folds, f"{options.folds} folds need")
        return log

    def take(self, rows: Any) -> "Log":
        """The cases at these positions, or under this mask."""
        parts: dict[str, Any] = {}
        for entry in fields(self):
            value = getattr(self, entry.name)
            if isinstance(value, pd.DataFrame):
                parts[entry.name] = value.iloc[rows].reset_index(drop=True)
            elif isinstance(value, np.ndarray):
                parts[entry.name] = value[rows]
        return replace(self, **parts)

    def instance(self, gamma: Floats, human: Floats, cases: Mapping[str, Any]) -> Instance:
        """These cases with scores by action, rewards by human, and further `case:` columns."""
        logged = pd.Categorical.from_codes(self.action, pd.Index(self.actions))
        return Instance(
            self.features,
            pd.DataFrame(gamma, columns=list(self.actions)),
            pd.DataFrame(human, columns=list(self.humans)),
            cases=self.cases.assign(**{"case:action": logged, **cases}),
        )

    def require_cases(self, fewest: int, purpose: str) -> None:
        counts = np.bincount(self.action[self.informative], minlength=len(self.actions))
        if (least := int(counts.min())) < fewest:
            raise InputError(
                f"action {self.actions[counts.argmin()]!r} in column "
                f"{self.roles.single['action']!r} has {counted(least, 'case')} with a "
                f"reward, and {purpose} {fewest}; merge it with another action, remove its cases, "
                "or lower --folds"
            )

    @property
    def informative(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.reward) & (self.weight > 0)

    @property
    def features(self) -> pd.DataFrame:
        return self.confounders[list(self.roles.features)]

    def __len__(self) -> int:
        return len(self.action)


def _weight(cases: pd.DataFrame, roles: Roles) -> Floats:
    """The weights, once the carried columns have passed an instance's checks."""
    try:
        return Instance(cases.iloc[:, :0], np.zeros((len(cases), 2)), cases=cases).weight
    except InputError as error:
        message = str(error)
        for carried, own in roles.carried.items():
            message = message.replace(f"column {carried!r}", f"column {own!r}")
        raise InputError(message) from None


def _names(column: pd.Series, what: str, notes: list[str]) -> tuple[list[str], Positions]:
    """Distinct names and each case's position in them. The commonest spelling stands for all."""
    stored = as_kind(column, "text")
    spellings = pd.DataFrame({"count": stored.value_counts(sort=False)})
    spellings["name"] = spellings.index.astype("str").str.strip()
    spellings["key"] = spellings["name"].map(name_key)
    empty = stored.isna() | stored.isin(spellings.index[spellings["name"] == ""])
    if empty.any():
        raise InputError(
            f"column {column.name!r}, row {empty.argmax() + 1}: the {what} is empty "
            f"({counted(empty.sum(), 'such case')}); fill it in, or remove those rows"
        )
    commonest = spellings.sort_values("count", ascending=False, kind="stable")
    chosen = spellings["key"].map(commonest.groupby("key")["name"].first())
    if len(other := spellings.index[spellings["name"] != chosen]):
        notes.append(f"Read as other spellings of the same {what}: {listing(list(other))}.")
    names, merged = np.unique(chosen.to_numpy(dtype=str), return_inverse=True)
    return names.tolist(), merged[stored.cat.codes]


def _actions(column: pd.Series, notes: list[str]) -> tuple[tuple[str, ...], Positions]:
    names, codes = _names(column, "action", notes)
    if len(names) < 2:
        raise InputError(f"column {column.name!r} holds one action, {names[0]!r}; two are needed")
    what = f"actions in column {column.name!r}"
    limits.require_at_most(len(names), limits.MAX_ACTIONS, what, "group them into a few")
    return tuple(names), codes


def _humans(
    column: pd.Series, recorded: NDArray[np.bool_], notes: list[str]
) -> tuple[tuple[str, ...], Positions]:
    """People with enough cases, then one pool of the others that has enough too."""
    names, codes = _names(column, "human", notes)
    counts = np.bincount(codes[recorded], minlength=len(names))
    order = np.argsort(counts, kind="stable")
    small = int((counts < MIN_HUMAN_CASES).sum())
    if small or len(names) > limits.MAX_HUMANS:
        enough = int(np.searchsorted(counts[order].cumsum(), MIN_HUMAN_CASES)) + 1
        small = max(small, enough, len(names) - limits.MAX_HUMANS + 1)
    own = np.sort(order[small:])
    staff = [names[k] for k in own]
    if small:
        pool = "others" if staff else "all"
        while pool in staff:
            pool += "+"
        staff.append(pool)
        notes.append(
            f"Pooled as {pool!r}, since a person or a pool needs {MIN_HUMAN_CASES} cases: "
            f"{listing([names[k] for k in np.sort(order[:small])])}."
        )
    place = np.full(len(names), len(own))
    place[own] = np.arange(len(own))
    return tuple(staff), place[codes]


def _reward(column: pd.Series, options: ScoreOptions) -> Floats:
    if options.good is not None:
        stored = as_kind(column, "text")
        values = [name_key(value) for value in stored.cat.categories]
        good = name_key(text_of(options.good))
        if kind_of(column) == "number":
            number = pd.to_numeric(good, errors="coerce")
            good = good if pd.isna(number) else text_of(number)
        if good not in values:
            raise InputError(
                f"--good {options.good}: column {column.name!r} has no such value; "
                f"its values are {listing(list(stored.cat.categories))}"
            )
        by_level = [float(value == good) if value else np.nan for value in values]
        return np.array([*by_level, np.nan])[stored.cat.codes]
    if kind_of(column) in ("text", "date"):
        parsed = pd.to_numeric(column.astype("str"), errors="coerce")
        if parsed.count() <= column.count() / 2:
            raise InputError(
                f"the reward {column.name!r} is not a number; name its better value with --good: "
                f"{listing(list(as_kind(column, 'text').cat.categories))}"
            )
    reward = as_kind(column, "number").to_numpy()
    if (huge := np.abs(reward) > _MAX_REWARD).any():
        raise InputError(f"column {column.name!r}, row {huge.argmax() + 1}: the value is too large")
    return 0.0 - reward if options.minimize else reward


def _missing_rewards(
    column: pd.Series,
    reward: Floats,
    actions: tuple[str, ...],
    action: Positions,
    options: ScoreOptions,
    notes: list[str],
) -> bool:
    """Whether there are cases to drop."""
    missing = np.isnan(reward)
    if not missing.any():
        return False
    counts = zip(actions, np.bincount(action, missing), np.bincount(action), strict=True)
    each = ", ".join(f"{int(lost):,} of {total:,} under {name!r}" for name, lost, total in counts)
    fact = f"{column.name!r} is missing in {counted(missing.sum(), 'case')} ({each})"
    if options.missing_reward == "error":
        raise InputError(
            f"the reward {fact}; pass --missing-reward weight to let similar cases stand in for "
            "them, or --missing-reward drop to leave them out"
        )
    dropped = options.missing_reward == "drop"
    remedy = "they were dropped" if dropped else "similar cases are weighted up in their place"
    notes.append(f"The reward {fact}; {remedy}.")
    return dropped


def _known(given: Any, actions: tuple[str, ...], action: Positions) -> Floats | None:
    if given is None:
        return None
    count, logged = len(action), (np.arange(len(action)), action)
    if np.shape(given) not in ((), (count,), (count, len(actions))):
        raise InputError("propensity needs a column, a number per case, or one per case and action")
    table = as_frame(np.full(count, given) if np.ndim(given) == 0 else given, prefix="propensity ")
    if isinstance(given, pd.DataFrame):
        names = [text_of(name) for name in given.columns]
        table = table.iloc[:, [position(name, names, "propensity column") for name in actions]]
    values = np.column_stack([as_kind(table[name], "number") for name in table.columns])
    taken = values[logged] if values.shape[1] > 1 else values[:, 0]
    bad = ~((taken > 0) & ((values >= 0) & (values <= 1)).all(axis=1))
    if bad.any():
        raise InputError(
            f"column {table.columns[0]!r}, row {bad.argmax() + 1}: the logged action's probability "
            f"must be above 0 and at most 1, got {taken[bad.argmax()]:g}"
        )
    if values.shape[1] > 1:
        return values
    known = np.full((count, len(actions)), np.nan)
    if len(actions) == 2:
        known[:] = 1 - values
    known[logged] = taken
    return known
