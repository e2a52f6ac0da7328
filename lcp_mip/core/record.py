"""The `scoring` record as instances and teams hold it. scoring/recipe.py says what is in it."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from lcp_mip.core.errors import InputError

_REMEDY = "only `score` and `fit` write one, so leave it out for scores of your own"
_OPTIONAL: dict[str, Any] = {"doubts": {}} | dict.fromkeys(("allowed", "count", "linked_by"))
_NAMES = (list, tuple)
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("reward", "label", "good", "id", "human", "cluster", "weight"), str | None),
    **dict.fromkeys(("count", "linked_by"), str | None),
    **dict.fromkeys(("actions", "also", "keep", "features", "confounders", "unread"), _NAMES),
    **dict.fromkeys(("payoff", "known_reward", "action_cost", "allowed"), Mapping | None),
    **dict.fromkeys(("hidden_test", "doubts"), Mapping),
    "minimize": int,
    "impossible": _NAMES,
    "action": (str, *_NAMES),
    "hidden": Real,
    "reward_range": _NAMES,
}


class ScoringRecord(dict[str, Any]):
    """What it holds is checked at once. What it lacks is an error only where that is needed."""

    def __init__(self, given: Any) -> None:
        try:
            super().__init__(given)
        except (TypeError, ValueError):
            raise InputError(f"the `scoring` record must be a mapping; {_REMEDY}") from None
        wrong = [key for key in _TYPES if key in self and not isinstance(self[key], _TYPES[key])]
        ends = self.get("reward_range", (0, 0))
        if not wrong and [isinstance(end, Real) for end in ends] != [True, True]:
            wrong = ["reward_range"]
        if wrong:
            raise self.damaged(wrong[0])

    def __missing__(self, key: str) -> Any:
        if key in _OPTIONAL:
            return _OPTIONAL[key]
        raise InputError(f"the `scoring` record has no {key!r}; {_REMEDY}")

    @staticmethod
    def damaged(key: str) -> InputError:
        return InputError(f"the `scoring` record's {key!r} makes no sense; {_REMEDY}")
