"""An instance: cases with their features and scores, checked once."""

import copy
import hashlib
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from lcp_mip.core import limits
from lcp_mip.core.errors import InputError, located
from lcp_mip.core.features import as_kind, is_text, kind_of, numbers, stored_features, text_of
from lcp_mip.core.frames import Table, as_frame, require_same_order, to_pandas
from lcp_mip.core.ids import is_id
from lcp_mip.core.levels import positions_in
from lcp_mip.core.metadata import METADATA, ActionValue, Metadata
from lcp_mip.core.names import counted, listing, position
from lcp_mip.core.permits import says_yes
from lcp_mip.core.record import ScoringRecord

GAMMA, HUMAN, CASE = "gamma:", "human:", "case:"
UNSUPPORTED = "case:unsupported:"
_FINGERPRINTED = 8  # features
_DIGITS = np.uint64(2**31 - 1)  # a float's six leading digits, less the sign, which NaNs vary in


class Instance:
    """Cases with their features and scores.

    Each part is an array, or a table of pandas, Polars or Arrow. Rows are matched by position.

    Parameters
    ----------
    X
        The features: numbers, booleans, dates, durations, ordered categories or text.
    gamma
        What each action earns on each case, with a column per action.
    human
        What leaving each case to a person earns, with a column per person.
    weight
        How much each case counts.
    cost
        What deferring each case costs.
    cases
        Columns that are kept with the cases but hidden from rules: a file's `case:` columns.
    action_values
        What `predict` returns for each action, in the order of `gamma`. By default, its name.
    scoring
        How the scores were made, as `cross_fit` records it.
    not_ids
        Features that rules may read even though they look like ids.
    allowed
        By action, the yes/no feature or carried column that says where the AI may take it.

    Examples
    --------
    >>> Instance({"age": [25, 58]}, {"call": [4, 1], "wait": [0, 2]}, human=[1, 5])
    Instance(2 cases, 1 feature; actions 'call', 'wait'; humans 'all')
    """

    def __init__(
        self,
        X: Table,
        gamma: Table,
        human: Table | None = None,
        *,
        weight: ArrayLike | None = None,
        cost: ArrayLike | None = None,
        cases: Table | None = None,
        action_values: Sequence[ActionValue] | None = None,
        scoring: Mapping[str, Any] | None = None,
        not_ids: Collection[str] = (),
        allowed: Mapping[Any, str] | None = None,
    ) -> None:
        require_same_order(
            {"X": X, "gamma": gamma, "human": human, "weight": weight, "cost": cost, "cases": cases}
        )
        scores = _named(as_frame(gamma, prefix=""), GAMMA)
        count = len(scores)
        human = to_pandas(human)
        staff = pd.DataFrame(index=scores.index) if human is None else as_frame(human, prefix="")
        if staff.shape[1] == 1 and not isinstance(human, pd.DataFrame):
            staff.columns = pd.Index(["all"])
        staff = _named(staff, HUMAN)
        features = as_frame(X)
        carried = _named(as_frame(cases), CASE) if cases is not None else scores.iloc[:, :0]
        _check_shapes(features, scores, staff, carried)
        for name, values in (("weight", weight), ("cost", cost)):
            if values is not None:
                if np.shape(values) not in ((), (count,)):
                    raise InputError(f"{name} needs one number for each of the {count:,} cases")
                carried = carried.assign(**{CASE + name: np.broadcast_to(values, count)})

        self.features: pd.DataFrame = stored_features(features)
        self.actions: tuple[str, ...] = tuple(c.removeprefix(GAMMA) for c in scores.columns)
        self.humans: tuple[str, ...] = tuple(c.removeprefix(HUMAN) for c in staff.columns)
        self.gamma = finite_numbers(scores)
        self.human = finite_numbers(staff)
        self.cases: pd.DataFrame = carried.copy()  # one block a type, or pandas warns of many
        self.action_values = _action_values(action_values, self.actions)
        self.scoring = None if scoring is None else ScoringRecord.of(scoring)
        names = list(self.features.columns)
        self._not_ids = {names[position(name, names, "feature")] for name in not_ids}
        self.allowed: dict[str, str] = {}
        self._check_cases()
        self._allow(allowed or {})

    @classmethod
    def from_table(cls, table: Table) -> "Instance":
        """The instance that a table in the file format describes.

        Parameters
        ----------
        table
            Features beside `gamma:`, `human:` and `case:` columns.

        Returns
        -------
        Instance

        Examples
        --------
        >>> Instance.from_table({"age": [25], "gamma:call": [4], "gamma:wait": [0]}).actions
        ('call', 'wait')
        """
        frame = as_frame(table)
        metadata = Metadata.of(frame.pop(METADATA)) if METADATA in frame else Metadata()
        names = [name for name in frame.columns if not name.startswith((GAMMA, HUMAN, CASE))]
        gamma, human, cases = (
            frame[[name for name in frame.columns if name.startswith(prefix)]]
            for prefix in (GAMMA, HUMAN, CASE)
        )
        actions = [name.removeprefix(GAMMA) for name in gamma.columns]
        return cls(
            metadata.with_orders(frame[names]),
            gamma,
            human,
            cases=cases,
            action_values=[metadata.action_values.get(name, name) for name in actions],
            scoring=metadata.scoring,
            not_ids=[name for name in metadata.not_ids if name in names],
            allowed=metadata.allowed,
        )

    def to_table(self) -> pd.DataFrame:
        """The instance as one table in the file format."""
        gamma = pd.DataFrame(self.gamma, columns=[GAMMA + name for name in self.actions])
        human = pd.DataFrame(self.human, columns=[HUMAN + name for name in self.humans])
        table = pd.concat([self.features, gamma, human, self.cases], axis=1)
        values = zip(self.actions, self.action_values, strict=True)
        metadata = Metadata(
            action_values={name: value for name, value in values if value != name},
            orders={
                str(name): list(column.cat.categories)
                for name, column in self.features.items()
                if kind_of(column) == "ordered"
            },
            not_ids=[name for name in sorted(self._not_ids) if is_id(self.features[name])],
            scoring=None if self.scoring is None else dict(self.scoring),
            allowed=self.allowed,
        )
        if metadata != Metadata():
            table[METADATA] = pd.Series([metadata.json()], dtype="str")
        return table

    def take(self, rows: Any) -> "Instance":
        """The cases at these positions, or under this mask."""
        part = copy.copy(self)
        part.ids = self.ids  # judged on all cases, so that every fold has the same features
        for derived in ("weight", "cost", "logged_action", "unsupported", "barred", "fingerprint"):
            part.__dict__.pop(derived, None)
        part.features = self.features.iloc[rows].reset_index(drop=True)
        part.cases = self.cases.iloc[rows].reset_index(drop=True)
        part.gamma, part.human = self.gamma[rows], self.human[rows]
        return part

    def allowing(self, allowed: Mapping[Any, str] | None) -> "Instance":
        """The same cases, where the AI may take these actions only if their columns say yes."""
        if not allowed:
            return self
        limited = self.take(slice(None))
        limited._allow(allowed)
        return limited

    def column(self, name: str) -> pd.Series:
        """A feature or a carried column; the `case:` prefix may be left out."""
        names = [*self.features.columns, *self.cases.columns]
        if name not in names and CASE + name in names:
            name = CASE + name
        name = names[position(name, names, "column")]
        return self.cases[name] if name in self.cases else self.features[name]

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """The features that name cases rather than describe them. No rule reads these."""
        judged = (name for name in self.features.columns if name not in self._not_ids)
        return tuple(name for name in judged if is_id(self.features[name]))

    @cached_property
    def weight(self) -> NDArray[np.float64]:
        return self._case_numbers("case:weight", default=1.0)

    @cached_property
    def cost(self) -> NDArray[np.float64]:
        return self._case_numbers("case:cost", default=0.0)

    @cached_property
    def logged_action(self) -> NDArray[np.intp] | None:
        """Each case's action in the log, as a position in `actions`."""
        if "case:action" not in self.cases:
            return None
        return positions_in(self.cases["case:action"], self.actions, "action")

    @cached_property
    def unsupported(self) -> NDArray[np.bool_]:
        """(cases, actions): where the log has no evidence on the action."""
        flags = np.zeros(self.gamma.shape, dtype=bool)
        for name in self.cases.columns:
            if name.startswith(UNSUPPORTED):
                action = position(name.removeprefix(UNSUPPORTED), self.actions, "action")
                flags[:, action] = as_kind(self.cases[name], "boolean").fillna(False)
        return flags

    @cached_property
    def barred(self) -> NDArray[np.bool_]:
        """(cases, actions): where the AI may not take the action."""
        flags = np.zeros(self.gamma.shape, dtype=bool)
        for action, name in self.allowed.items():
            flags[:, self.actions.index(action)] = ~says_yes(self.column(name).rename(name))
        return flags

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same cases, in any order and file format, however they were scored."""
        columns = [self.features[name] for name in sorted(self.features.columns)[:_FINGERPRINTED]]
        stored = [c.cat.codes.to_numpy(float) if is_text(c) else numbers(c) for c in columns]
        logged = [self.human[:, 0]] if len(self.humans) == 1 else []
        mixed = np.zeros(len(self), np.uint64)
        for values in (*stored, *logged) or self.gamma.T:
            mixed += np.ascontiguousarray(values).view(np.uint64) >> np.uint64(32) & _DIGITS
            mixed *= np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(29)
        return hashlib.sha256(f"{len(self)} {mixed.sum()}".encode()).hexdigest()[:16]

    def __len__(self) -> int:
        return len(self.gamma)

    def __repr__(self) -> str:
        return (
            f"Instance({counted(len(self), 'case')}, {counted(self.features.shape[1], 'feature')}; "
            f"actions {listing(self.actions)}; humans {listing(self.humans) or 'none'})"
        )

    def _case_numbers(self, name: str, default: float) -> NDArray[np.float64]:
        if name not in self.cases:
            return np.full(len(self), default)
        return finite_numbers(self.cases[[name]])[:, 0]

    def _allow(self, allowed: Mapping[Any, str]) -> None:
        if allowed and not self.humans:
            raise InputError("--allowed needs a 'human:<name>' column, for the cases that it bars")
        for action, name in allowed.items():
            with located("--allowed"):
                action = self.actions[position(text_of(action), self.actions, "action")]
                column = str(self.column(str(name)).name).removeprefix(CASE)
            self.allowed = self.allowed | {action: column}
        _ = self.barred

    def _check_cases(self) -> None:
        if (self.weight < 0).any():
            row = np.argmax(self.weight < 0) + 1
            raise InputError(f"column 'case:weight', row {row}: a weight cannot be negative")
        if not self.weight.any():
            raise InputError("column 'case:weight' is zero for every case")
        _ = self.cost, self.logged_action, self.unsupported


def _named(frame: pd.DataFrame, prefix: str) -> pd.DataFrame:
    return as_frame(frame.rename(columns=lambda name: prefix + name.removeprefix(prefix)))


def _action_values(
    given: Sequence[ActionValue] | None, names: tuple[str, ...]
) -> tuple[ActionValue, ...]:
    """The values as plain Python's. One that JSON cannot hold, such as a date, keeps its name."""
    if given is None:
        return names
    if len(given) != len(names):
        raise InputError(f"action_values needs one value for each of {listing(names)}")
    plain = [value.item() if isinstance(value, np.generic) else value for value in given]
    return tuple(
        value if isinstance(value, str | int | float) else name
        for value, name in zip(plain, names, strict=True)
    )


def _check_shapes(
    features: pd.DataFrame, scores: pd.DataFrame, staff: pd.DataFrame, carried: pd.DataFrame
) -> None:
    count, actions = scores.shape
    if actions < 2:
        raise InputError(
            f"an instance needs two or more 'gamma:<action>' columns, found {actions}; "
            "`lcp-mip score` makes an instance from a log"
        )
    if count == 0:
        raise InputError("the instance has no cases")
    for what, frame in (("X", features), ("human", staff), ("cases", carried)):
        if len(frame) != count:
            raise InputError(f"{what} has {counted(len(frame), 'row')} but gamma has {count:,}")
    limits.require_shape(count, features.shape[1], actions, staff.shape[1])
    for name in (*scores.columns, *staff.columns):
        if name in (GAMMA, HUMAN):
            raise InputError(f"column {name!r} needs a name after the colon")
        if name in ("human:ai", "human:fixed"):
            raise InputError(f"column {name!r}: 'ai' and 'fixed' are routes; rename this human")


def finite_numbers(frame: pd.DataFrame) -> NDArray[np.float64]:
    values = np.empty(frame.shape)
    for k, name in enumerate(frame.columns):
        values[:, k] = as_kind(frame[name], "number").to_numpy()
        bad = np.flatnonzero(~(np.abs(values[:, k]) <= limits.MAX_MAGNITUDE))
        if len(bad):
            fault = "empty or not a number" if np.isnan(values[bad[0], k]) else "too large"
            raise InputError(f"column {name!r}, row {bad[0] + 1}: the value is {fault}")
    return values
