"""What the `scoring` record says about the reward."""

from collections.abc import Mapping, Sequence
from typing import Any

from lcp_mip.core.declaration import flag
from lcp_mip.core.names import name_key
from lcp_mip.core.record import ScoringRecord

_MEANING = ("reward", "label", "good", "minimize", "payoff", "known_reward", "action_cost")


def reward_meaning(scoring: ScoringRecord) -> str:
    """What the scores measure, as a phrase."""
    name = scoring.label or scoring.reward
    if scoring.payoff:
        meaning = f"{'minus ' if scoring.minimize else ''}the action's payoff, given {name}"
    elif scoring.label is not None:
        meaning = f"1 where the action equals {name}, else 0"
    elif scoring.good is not None:
        meaning = f"1 where {name} is {scoring.good}, else 0"
    elif scoring.minimize:
        meaning = f"minus {name}"
        if not scoring.action_cost:
            meaning += f", so a gain is a fall in {name}"
    else:
        meaning = f"the column {name}"
    return f"{meaning}, less the action's cost" if scoring.action_cost else meaning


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
        if _folded(one) != _folded(other):
            return f"{flag(key)} is {_shown(one)} in one and {_shown(other)} in the other"
    return None


def label_column(label: str) -> str:
    """Where an instance carries the right answers. Their own name may be one such as "action"."""
    return f"case:label:{label}"


def known_actions(scoring: ScoringRecord | None, actions: Sequence[str]) -> tuple[str, ...]:
    """Those of the actions whose reward is known on every case, so that nothing is estimated."""
    if scoring is None:
        return ()
    if scoring.label is not None:
        return tuple(actions)
    return tuple(name for name in actions if name in (scoring.known_reward or ()))


def _folded(value: Any) -> Any:
    """An option's value, without differences of letter case and spacing."""
    if isinstance(value, Mapping):
        return {name_key(key): _folded(entry) for key, entry in value.items()}
    return name_key(value) if isinstance(value, str) else value


def _shown(value: Any) -> str:
    if value is True:
        return "given"
    return repr(value) if value else "not given"
