"""What the `scoring` record says about the reward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lcp_mip.core.declaration import flag
from lcp_mip.core.names import name_key
from lcp_mip.core.record import ScoringRecord

_MEANING = ("reward", "label", "good", "minimize", "payoff", "known_reward", "action_cost")


@dataclass(frozen=True)
class Reward:
    """What the scores measure. `low` and `high` bound it as scored, so higher is better.

    `name` is the outcome's column, or the label's if it is `labelled`. A `costed` reward is net of
    the actions' costs.
    """

    name: str
    good: str | None
    minimize: bool
    labelled: bool
    costed: bool
    low: float
    high: float
    meaning: str


def reward_of(scoring: ScoringRecord) -> Reward:
    """The name, direction and range of the reward that this recipe scores."""
    labelled, costed = scoring.label is not None, bool(scoring.action_cost)
    name = str(scoring.label if labelled else scoring.reward)
    if scoring.payoff:
        meaning = f"{'minus ' if scoring.minimize else ''}the action's payoff, given {name}"
    elif labelled:
        meaning = f"1 where the action equals {name}, else 0"
    elif scoring.good is not None:
        meaning = f"1 where {name} is {scoring.good}, else 0"
    elif scoring.minimize:
        meaning = f"minus {name}" if costed else f"minus {name}, so a gain is a fall in {name}"
    else:
        meaning = f"the column {name}"
    if costed:
        meaning += ", less the action's cost"
    low, high = scoring.reward_range
    return Reward(name, scoring.good, scoring.minimize, labelled, costed, low, high, meaning)


def reward_difference(first: ScoringRecord | None, second: ScoringRecord | None) -> str | None:
    """A phrase on how the two recipes' rewards differ; None if they do not, or one is unknown."""
    if first is None or second is None:
        return None
    shared = set(map(name_key, first.actions)) & set(map(name_key, second.actions))
    for key in _MEANING:
        one, other = getattr(first, key), getattr(second, key)
        if key in ("known_reward", "action_cost"):  # a log may lack some of the actions
            one, other = (
                {action: x for action, x in (given or {}).items() if name_key(action) in shared}
                for given in (one, other)
            )
        if _plain(one) != _plain(other):
            return f"{flag(key)} is {_shown(one)} in one and {_shown(other)} in the other"
    return None


def known_actions(scoring: ScoringRecord | None, actions: Sequence[str]) -> tuple[str, ...]:
    """Those of the actions whose reward is known on every case, so that nothing is estimated."""
    if scoring is None:
        return ()
    if scoring.label is not None:
        return tuple(actions)
    return tuple(name for name in actions if name in (scoring.known_reward or ()))


def _plain(value: Any) -> Any:
    """An option's value, without differences of letter case and spacing."""
    if isinstance(value, Mapping):
        return {name_key(key): _plain(entry) for key, entry in value.items()}
    return name_key(value) if isinstance(value, str) else value


def _shown(value: Any) -> str:
    if value is True:
        return "given"
    return repr(value) if value else "not given"
