"""What each case earned, and what the log says of other actions' rewards without any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.declaration import Number, checked, flag
from lcp_mip.core.errors import InputError, located
from lcp_mip.core.features import as_kind, kind_of, numbers, text_of, without_gap_markers
from lcp_mip.core.frames import as_frame, to_pandas
from lcp_mip.core.names import counted, listing, name_key, position
from lcp_mip.io.tables import read_columns
from lcp_mip.scoring.arms import Named, blanks, read_names, require_actions
from lcp_mip.scoring.options import ScoreOptions
from lcp_mip.scoring.roles import Roles, columns_named

_MAX_REWARD = 1e80  # leaves room to divide by a propensity, and to square
_APART = 5  # standard errors, between two actions' mean costs
_SPENT_CASES = 8  # that should have had a cost; chance gives none once in 3,000


@dataclass(frozen=True, eq=False)
class Rewards:
    """Rewards are signed so that higher is better, and are net of `cost`.

    `earned` has a column for each action column, with NaN where the outcome or the answer is
    missing. `action` holds the first one's actions. `cost` and `certain` are (cases, actions);
    `certain` is NaN wherever an action's reward must be estimated. `recipe` has the options that
    name actions, in the log's own spelling.
    """

    actions: tuple[str, ...]
    action_values: tuple[Any, ...]
    action: Positions
    earned: Floats
    cost: Floats
    certain: Floats
    recipe: dict[str, Any]

    @property
    def reward(self) -> Floats:
        """Per case, the mean over the people who answered."""
        return pd.DataFrame(self.earned).mean(axis=1).to_numpy()


def read_rewards(
    table: pd.DataFrame,
    roles: Roles,
    options: ScoreOptions,
    notes: list[str],
    earlier: Sequence[str] = (),
) -> Rewards:
    """`earlier` are the actions of the log that the options were written for, if not this one."""
    answers = [table[name] for name in roles.answers]
    labels = [table[roles.single["label"]]] if "label" in roles.single else []
    skipped = np.zeros((len(table), len(answers)), dtype=bool)
    if labels and options.human is None and not options.also:
        skipped = np.column_stack([blanks(without_gap_markers(answer)) for answer in answers])
        answers = [_filled(answer, gaps) for answer, gaps in zip(answers, skipped.T, strict=True)]
    found = read_names(answers + labels if options.payoff is None else answers, "action", notes)
    payoff = None if options.payoff is None else _payoff_table(options.payoff, found.names)
    values = dict(zip(found.names, found.values, strict=True))
    if payoff is not None:
        places = [_action_position("payoff", name, list(payoff.columns)) for name in found.names]
        unused = [name for k, name in enumerate(payoff.columns) if k not in places]
        values |= {name: _typed_like(found.values[0], name) for name in unused}
    for name in earlier:
        needs_no_case = labels or name in (options.known_reward or ()) or len(values) < 2
        if needs_no_case and name_key(name) not in map(name_key, values):
            values[name] = name
    actions = tuple(values)
    require_actions(actions, roles.answers[0])
    action, rows = found.codes[0], np.arange(len(table))
    known = _by_action("known_reward", options.known_reward, actions, earlier)
    costs = _by_action("action_cost", options.action_cost, actions, earlier)
    cost, costs = _costs(costs, actions, table)
    allowed = {
        name: columns_named([column], list(table.columns), "allowed")[0]
        for name, column in _by_action("allowed", options.allowed, actions, earlier).items()
    }
    sign = -1.0 if options.minimize else 1.0

    if not labels:
        certain = np.array([known.get(name, np.nan) for name in actions])
        outcome = _with_known(table[roles.single["reward"]], options.good, certain, actions, action)
        earned = (sign * outcome - cost[rows, action])[:, None]
        certain = sign * certain - cost if costs else np.broadcast_to(sign * certain, cost.shape)
    else:
        if payoff is None:
            _require_shared_names(found, roles)
            certain = np.eye(len(actions))[found.codes[-1]] - cost
        else:
            certain = sign * _payoffs(payoff, labels[0], actions, notes) - cost
        earned = np.column_stack([certain[rows, codes] for codes in found.codes[: len(answers)]])
    earned = np.where(skipped, np.nan, earned) + 0.0  # a negated 0 would print as -0
    recipe = {
        "payoff": None if payoff is None else payoff.to_dict("index"),
        "known_reward": known or None,
        "action_cost": costs or None,
        "allowed": allowed or None,
    }
    return Rewards(actions, tuple(values.values()), action, earned, cost, certain, recipe)


def read_outcome(column: pd.Series, good: Any = None, remedy: str = "") -> Floats:
    """An outcome as numbers, with NaN where it is missing; with `good`, 1 for that value."""
    kind = kind_of(column)
    if good is not None:
        return _is_good(column, good)
    if kind == "duration":
        return numbers(as_kind(column, kind))
    if kind in ("text", "ordered", "date"):
        parsed = pd.to_numeric(column.astype("str"), errors="coerce")
        if parsed.count() <= column.count() / 2:
            raise InputError(
                f"the outcome {column.name!r} is not a number; {remedy}: "
                f"{listing(list(as_kind(column, 'text').cat.categories))}"
            )
    outcome = as_kind(column, "number").to_numpy()
    if (huge := np.abs(outcome) > _MAX_REWARD).any():
        raise InputError(f"column {column.name!r}, row {huge.argmax() + 1}: the value is too large")
    return outcome


def note_missing(name: str, outcome: Floats, rewards: Rewards, remedy: str) -> str | None:
    """A sentence on the outcome's gaps, if it has any. They are an error if `remedy` says so."""
    missing = np.isnan(outcome)
    if not missing.any():
        return None
    lost, total = np.bincount(rewards.action, missing), np.bincount(rewards.action)
    counts = list(zip(rewards.actions, lost, total, strict=False))
    each = ", ".join(f"{int(gaps):,} of {cases:,} under {a!r}" for a, gaps, cases in counts)
    fact = f"outcome {name!r} is missing in {counted(missing.sum(), 'case')} ({each})"
    unseen = [action for action, gaps, cases in counts if gaps == cases > 0]
    if remedy == "error" and unseen:
        raise InputError(
            f"the {fact}; if {unseen[0]!r} always has the same outcome X, as a declined loan "
            f"earns 0, pass --known-reward {unseen[0]}=X"
        )
    if remedy == "error":
        raise InputError(
            f"the {fact}; pass --missing-reward weight to let similar cases stand in for them, or "
            "--missing-reward drop to leave them out"
        )
    if remedy == "drop":
        return f"The {fact}; they were dropped."
    return f"The {fact}; similar cases are weighted up in their place."


def refuse_unseen(also: Mapping[str, Floats], rewards: Rewards) -> None:
    """Refuses a second outcome that is blank under some action, since no case can stand in."""
    for name, outcome in also.items():
        if len(unseen := np.setdiff1d(rewards.action, rewards.action[~np.isnan(outcome)])):
            raise InputError(
                f"--also: the outcome {name!r} is missing in every case of action "
                f"{rewards.actions[unseen[0]]!r}; if it is always the same there, fill it in"
            )


def refuse_spending(rewards: Rewards) -> None:
    """Refuses a cost that follows the action taken, since it says nothing of the other actions."""
    given, counts = rewards.recipe["action_cost"] or {}, np.bincount(rewards.action)
    for name, column in given.items():
        a = rewards.actions.index(name)
        if not isinstance(column, str) or a >= len(counts) or not counts[a]:
            continue
        charged = np.bincount(rewards.action, rewards.cost[:, a] != 0)
        expected = counts * charged[a] / counts[a]
        if (free := (expected >= _SPENT_CASES) & (charged <= expected / 20)).any():
            raise spending(column, f"is 0 where the action was {rewards.actions[free.argmax()]!r}")
        if list(given.values()).count(column) == len(rewards.actions):
            paid = pd.Series(rewards.cost[:, a]).groupby(rewards.action).agg(["mean", "sem"])
            if np.ptp(paid["mean"].to_numpy()) > _APART * paid["sem"].max():
                raise spending(column, "is given for every action, and differs by the action taken")


def spending(column: str, fact: str) -> InputError:
    return InputError(
        f"--action-cost: column {column!r} {fact}, so it holds what was spent, not what an action "
        "would cost in each case. Take it off the outcome and --exclude it, or give each cost as "
        "a number, or as a column that is known beforehand"
    )


def _filled(answer: pd.Series, gaps: Mask) -> pd.Series:
    """The column with one of its own answers in its gaps, so that it can be read as names."""
    if gaps.all() or not gaps.any():
        return answer
    filled = answer.mask(gaps, answer.iloc[gaps.argmin()])
    return filled.convert_dtypes() if filled.dtype.kind == "f" else filled  # gaps made them floats


def _is_good(column: pd.Series, given: Any) -> Floats:
    stored = as_kind(column, "text")
    values = [name_key(value) for value in stored.cat.categories]
    good = name_key(text_of(given))
    if kind_of(column) == "number":
        number = pd.to_numeric(good, errors="coerce")
        good = good if pd.isna(number) else text_of(number)
    if good not in values:
        raise InputError(
            f"--good {given}: column {column.name!r} has no such value; "
            f"its values are {listing(list(stored.cat.categories))}"
        )
    by_level = [float(value == good) if value else np.nan for value in values]
    return np.array([*by_level, np.nan])[stored.cat.codes]


def _with_known(
    column: pd.Series, good: Any, known: Floats, actions: tuple[str, ...], action: Positions
) -> Floats:
    """The outcome, with its blanks filled in under the actions whose outcome is `known`."""
    outcome = read_outcome(column, good, "name its better value with --good")
    expected = known[action]
    if (wrong := np.abs(outcome - expected) > 1e-9 * np.abs(expected)).any():
        row = wrong.argmax()
        raise InputError(
            f"--known-reward {actions[action[row]]}={expected[row]:g} is contradicted by "
            f"{counted(wrong.sum(), 'case')}: column {column.name!r}, row {row + 1} holds "
            f"{text_of(column.iloc[row])}"
        )
    return np.where(np.isnan(expected), outcome, expected)


def _require_shared_names(found: Named, roles: Roles) -> None:
    """Refuses answers that are coded otherwise than the labels, whose codes come last."""
    *answers, labels = map(np.unique, found.codes)
    for column, codes in zip(roles.answers, answers, strict=True):
        if not np.isin(codes, labels).any():
            raise InputError(
                f"column {column!r} holds {listing([found.names[k] for k in codes])}, but the "
                f"labels are {listing([found.names[k] for k in labels])}; code them alike, or say "
                "with --payoff what each action earns under each label"
            )


def _typed_like(example: Any, name: str) -> Any:
    """An action that only the payoff table names is a number if the log's actions are."""
    number = pd.to_numeric(name, errors="coerce")
    return name if isinstance(example, str) or pd.isna(number) else number


def _action_position(option: str, name: str, actions: Sequence[str]) -> int:
    with located(flag(option)):
        return position(name, actions, "action")


def _by_action(
    option: str, given: Mapping[Any, Any] | None, actions: tuple[str, ...], earlier: Sequence[str]
) -> dict[str, Any]:
    """An option's values under the log's spelling of each action."""
    absent = set(map(name_key, earlier)) - set(map(name_key, actions))
    return {
        actions[_action_position(option, text_of(name), actions)]: value
        for name, value in (given or {}).items()
        if name_key(text_of(name)) not in absent
    }


def _costs(
    given: dict[str, Any], actions: tuple[str, ...], table: pd.DataFrame
) -> tuple[Floats, dict[str, float | str]]:
    """Each case's cost of each action, and what was given, as numbers and names of columns."""
    shape, columns = (len(table), len(actions)), list(table.columns)
    if not given:
        return np.broadcast_to(0.0, shape), {}
    cost, settled = np.zeros(shape), dict[str, float | str]()
    for action, value in given.items():
        if not isinstance(value, str) or pd.notna(pd.to_numeric(value, errors="coerce")):
            settled[action] = checked("action_cost", value, Number(-_MAX_REWARD, _MAX_REWARD))
            cost[:, actions.index(action)] = settled[action]
            continue
        settled[action] = name = columns[position(value, columns, "number or column")]
        cost[:, actions.index(action)] = read_outcome(table[name], remedy="a cost must be one")
        if (empty := np.isnan(cost).any(axis=1)).any():
            raise InputError(
                f"column {name!r}, row {empty.argmax() + 1}: the cost of {action!r} is empty; it "
                "is needed for every case, whichever action was taken"
            )
    return cost, settled


def _payoff_table(given: Any, actions: Sequence[str]) -> pd.DataFrame:
    """Rewards by label and action, from a file, a frame, or a mapping from label to row."""
    given = to_pandas(given)
    if isinstance(given, str | PathLike):
        table = read_columns(given)
    elif isinstance(given, Mapping) and all(isinstance(row, Mapping) for row in given.values()):
        table = pd.DataFrame(list(given.values()), index=list(given)).reset_index()
    elif isinstance(given, pd.DataFrame):
        table = given if _labels_are_a_column(given, actions) else given.reset_index()
    else:
        raise InputError("--payoff needs a table, with a row per label and a column per action")
    table = as_frame(table.rename(columns=text_of))
    with located("--payoff"):
        found = read_names([table.iloc[:, 0]], "label", [])
        if len(found.names) < len(table):
            twice = found.names[np.bincount(found.codes[0]).argmax()]
            raise InputError(f"the label {twice!r} has two rows; labels go in the first column")
        rewards = {name: read_outcome(table[name], remedy="it holds") for name in table.columns[1:]}
        for name, values in rewards.items():
            if np.isnan(values).any():
                raise InputError(f"column {name!r}, row {np.isnan(values).argmax() + 1}: empty")
    return pd.DataFrame(rewards, index=[found.names[code] for code in found.codes[0]])


def _labels_are_a_column(frame: pd.DataFrame, actions: Sequence[str]) -> bool:
    """Whether the labels stand in the first column, as in a file, and not in the index."""
    if frame.empty or frame.index.name or not isinstance(frame.index, pd.RangeIndex):
        return False
    return name_key(text_of(frame.columns[0])) not in map(name_key, actions)


def _payoffs(
    payoff: pd.DataFrame, label: pd.Series, actions: tuple[str, ...], notes: list[str]
) -> Floats:
    """(cases, actions): each case's row of the payoff table."""
    found = read_names([label], "label", notes)
    try:
        rows = [position(name, list(payoff.index), "row for the label") for name in found.names]
    except InputError as error:
        raise InputError(f"--payoff has {error}") from None
    columns = [position(name, list(payoff.columns), "action") for name in actions]
    return payoff.to_numpy()[np.ix_(rows, columns)][found.codes[0]]
