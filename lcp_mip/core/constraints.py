"""Limits on shares of cases. Each family is defined here once, as a linear sum over cases."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcp_mip.core import limits
from lcp_mip.core.declaration import (
    flag,
)
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind, text_of
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import position
from lcp_mip.core.options import Conditions

TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Share:
    """Limits on the weighted mean, over all cases, of what each case's decision counts.

    A case counts `ai[case, action]` where the AI takes that action, `human[case, human]` where
    that human decides, and `fixed[case, action]` where the gate keeps that action. Each array
    broadcasts to its shape, so a number counts for every case and a column `x[:, None]` for every
    action. Shares of one name are one constraint.
    """

    name: str
    ai: Any = 0.0
    human: Any = 0.0
    fixed: Any = 0.0
    at_most: float | None = None
    at_least: float | None = None

    def counts(self, instance: Instance) -> tuple[NDArray[np.float64], ...]:
        """`ai`, `human` and `fixed` at their full shapes."""
        shapes = instance.gamma.shape, instance.human.shape, instance.gamma.shape
        arrays = []
        for part, shape in zip(("ai", "human", "fixed"), shapes, strict=True):
            try:
                values = np.asarray(getattr(self, part), dtype=np.float64)
                arrays.append(np.broadcast_to(values, shape))
            except ValueError:
                raise InputError(
                    f"constraint {self.name!r}: `{part}` needs numbers that broadcast to {shape}"
                ) from None
            if not np.isfinite(values).all():
                raise InputError(f"constraint {self.name!r}: `{part}` is not finite everywhere")
        return tuple(arrays)


@dataclass(frozen=True)
class Use:
    """What a team uses of one constraint."""

    name: str
    used: float
    at_most: float | None
    at_least: float | None

    @property
    def room(self) -> float:
        """The distance to the nearer limit; negative beyond it."""
        above = np.inf if self.at_most is None else self.at_most - self.used
        below = np.inf if self.at_least is None else self.used - self.at_least
        return min(above, below)

    @property
    def met(self) -> bool:
        return self.room >= -TOLERANCE

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"met": self.met}


def shares_of(instance: Instance, conditions: Conditions, own: Sequence[Any] = ()) -> list[Share]:
    """Every limit that the conditions set on this instance, then the user's own."""
    shares = []
    if conditions.max_deferral is not None:
        shares.append(deferral_share(at_most=conditions.max_deferral))
    if conditions.min_deferral is not None:
        shares.append(deferral_share(at_least=conditions.min_deferral))
    for family in (_capacity, _max_ai_share, _max_share, _parity):
        option = family.__name__.removeprefix("_")
        for key, limit in (getattr(conditions, option) or {}).items():
            name = f"{flag(option)} {text_of(key)}={limit:g}"
            shares.extend(family(instance, name, text_of(key), limit))
    for given in own:
        share = given(instance) if callable(given) else given
        ends = [end for end in (share.at_most, share.at_least) if end is not None]
        if not ends or not np.isfinite(ends).all():
            raise InputError(f"constraint {share.name!r} needs a finite at_most or at_least")
        shares.append(share)
    return shares


def deferral_share(at_most: float | None = None, at_least: float | None = None) -> Share:
    name = f"--min-deferral {at_least:g}" if at_most is None else f"--max-deferral {at_most:g}"
    return Share(name, human=1.0, at_most=at_most, at_least=at_least)


def _only(name: str, names: Sequence[str], what: str) -> NDArray[np.bool_]:
    return np.arange(len(names)) == position(name, names, what)


def _capacity(instance: Instance, name: str, human: str, limit: float) -> Iterator[Share]:
    yield Share(name, human=_only(human, instance.humans, "human"), at_most=limit)


def _max_ai_share(instance: Instance, name: str, action: str, limit: float) -> Iterator[Share]:
    yield Share(name, ai=_only(action, instance.actions, "action"), at_most=limit)


def _max_share(instance: Instance, name: str, action: str, limit: float) -> Iterator[Share]:
    if len(instance.humans) > 1:
        raise InputError(
            "--max-share cannot go with several humans: the log does not say what each would do; "
            "use --max-ai-share"
        )
    taken = _only(action, instance.actions, "action")
    if not instance.humans:
        yield Share(name, ai=taken, fixed=taken, at_most=limit)
    elif instance.logged_action is None:
        raise InputError("--max-share needs a 'case:action' column to know what humans do")
    else:
        by_human = taken[instance.logged_action][:, None]
        yield Share(name, ai=taken, human=by_human, fixed=taken, at_most=limit)


def _parity(instance: Instance, name: str, column: str, gap: float) -> Iterator[Share]:
    """One share per pair of groups. Cases with no value form a group of their own."""
    group = as_kind(instance.column(column), "text").cat.codes.to_numpy() + 1
    share = np.bincount(group, instance.weight) / instance.weight.sum()
    present = np.flatnonzero(share)
    what = f"groups in {column!r}"
    limits.require_at_most(len(present), limits.MAX_PARITY_GROUPS, what, "merge some for --parity")
    for first, second in combinations(present, 2):
        difference = (group == first) / share[first] - (group == second) / share[second]
        yield Share(name, human=difference[:, None], at_most=gap, at_least=-gap)
