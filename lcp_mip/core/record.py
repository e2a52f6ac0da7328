"""The record of how an instance was scored, which instances and teams carry as `scoring`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from math import inf
from numbers import Integral, Real
from types import UnionType
from typing import Any, Protocol, get_args, get_origin

from lcp_mip.core.errors import InputError
from lcp_mip.core.hidden import Hidden

_REMEDY = "only `score` and `fit` write one, so leave it out for scores of your own"
# Files of 0.2.0 lack these. A new field joins them, with a default that means what older files did.
_ADDED = ("allowed", "count", "unread", "impossible", "linked_by", "doubts")


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoringRecord(Mapping[str, Any]):
    """Read as a mapping, it is what the files store.

    The fields up to `seed` are options of `score`, with columns and actions spelt as in the log.
    `hidden` is the strength that was used, and a user's own model is recorded as "own".
    """

    action: str | tuple[str, ...] = ()
    reward: str | None = None
    good: str | None = None
    minimize: bool = False
    exclude: None = None  # `confounders` says what was left
    human: str | None = None
    label: str | None = None
    payoff: Mapping[str, Mapping[str, float]] | None = None
    known_reward: Mapping[str, float] | None = None
    action_cost: Mapping[str, float | str] | None = None
    allowed: Mapping[str, str] | None = None
    hidden: float = 1.0
    also: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    confounders: tuple[str, ...] = ()
    propensity: str | float | None = None
    id: str | None = None
    weight: str | None = None
    count: str | None = None
    cluster: str | None = None
    keep: tuple[str, ...] = ()
    missing_reward: str = "error"
    estimator: str = "dr"
    reward_model: str = "auto"
    propensity_model: str = "auto"
    clip: float | None = None
    folds: int = 5
    seed: int = 0

    unread: tuple[str, ...] | None = None  # tested for confounding, though no model read them
    actions: tuple[str, ...] = ()
    known_propensity: bool = False
    impossible: tuple[str, ...] = ()  # actions whose given propensity is 0 in some case
    linked_by: str | None = None  # the column that gave the clusters, named as such or not
    hidden_test: Hidden = Hidden(reason="the scores were made elsewhere")
    reward_range: tuple[float, float] = (-inf, inf)  # of the rewards on record, as scored
    # By "action" and "human", what may confound those scores and could not be adjusted for.
    doubts: Mapping[str, str] = field(default_factory=dict)

    # What a file lacked, and what else it held, so that it is written again as it was.
    lacking: tuple[str, ...] = ()
    foreign: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Any) -> "ScoringRecord":
        """What it holds is checked at once. What it lacks is an error only for scoring a log."""
        if not isinstance(stored, Mapping):
            raise InputError(f"the `scoring` record must be a mapping; {_REMEDY}")
        values = {}
        for key in [key for key in _TYPES if key in stored]:
            try:
                values[key] = _typed(stored[key], _TYPES[key])
            except (TypeError, ValueError, KeyError):
                raise InputError(
                    f"the `scoring` record's {key!r} makes no sense; {_REMEDY}"
                ) from None
        return cls(
            **values,
            lacking=tuple(key for key in _TYPES if key not in stored),
            foreign={key: value for key, value in stored.items() if key not in _TYPES},
        )

    @property
    def action_columns(self) -> tuple[str, ...]:
        """One column, unless several people answered each case side by side."""
        return (self.action,) if isinstance(self.action, str) else self.action

    @property
    def is_whole(self) -> bool:
        """Whether it has all that `score` writes."""
        return set(self.lacking) <= set(_ADDED)

    def require_whole(self) -> None:
        for key in self.lacking:
            if key not in _ADDED:
                raise InputError(f"the `scoring` record has no {key!r}; {_REMEDY}")

    def __getitem__(self, key: str) -> Any:
        if key not in _TYPES or key in self.lacking:
            return self.foreign[key]
        value = getattr(self, key)
        if isinstance(value, Hidden):
            return asdict(value)
        return list(value) if isinstance(value, tuple) else value

    def __iter__(self) -> Iterator[str]:
        yield from (key for key in _TYPES if key not in self.lacking)
        yield from self.foreign

    def __len__(self) -> int:
        return len(list(iter(self)))


_TYPES = {f.name: f.type for f in fields(ScoringRecord) if f.name not in ("lacking", "foreign")}


class _Scored(Protocol):
    @property
    def scoring(self) -> ScoringRecord | None: ...


def record_of(scored: _Scored | None) -> ScoringRecord:
    """An instance's or a team's record. Scores that were made elsewhere get an empty one."""
    if scored is None or scored.scoring is None:
        return ScoringRecord.of({})
    return scored.scoring


def _typed(value: Any, wanted: Any) -> Any:
    """A stored value as the type of its field."""
    shape, parts = get_origin(wanted), get_args(wanted)
    if shape is UnionType:
        for part in parts:
            try:
                return _typed(value, part)
            except TypeError:
                continue
    elif shape is tuple:
        if isinstance(value, list | tuple):
            kinds = parts[:1] * len(value) if parts[-1] is ... else parts
            return tuple(_typed(entry, kind) for entry, kind in zip(value, kinds, strict=True))
    elif shape is Mapping:
        if isinstance(value, Mapping):
            return {key: _typed(entry, parts[1]) for key, entry in value.items()}
    elif wanted is Hidden:
        types = Hidden.__annotations__
        return Hidden(**{key: _typed(entry, types[key]) for key, entry in dict(value).items()})
    elif wanted is bool:
        if value in (False, True):
            return bool(value)
    elif isinstance(value, {float: Real, int: Integral, None: type(None)}.get(wanted, wanted)):
        return value
    raise TypeError
