"""The shares that a team's conditions come to on one instance."""

import math
from collections.abc import Callable, Collection, Sequence
from numbers import Real

from lcp_mip.core.constraints import Share
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.ledger import Ledger
from lcp_mip.core.options import Conditions
from lcp_mip.core.value import ai_scores, deferral_costs


def shares_of(
    instance: Instance,
    conditions: Conditions,
    own: Sequence[Share | Callable[[Instance], Share]] = (),
) -> list[Share]:
    """The shares of every constraint that is set, then the user's own."""
    shares = []
    if limits := conditions.limits():
        ledger = _ledger(instance, conditions)
        shares = [share for limit in limits for share in limit.shares(ledger)]
    if not isinstance(own, Collection):
        raise InputError(f"constraints needs a list of Shares, got {type(own).__name__}")
    return shares + [_checked(given(instance) if callable(given) else given) for given in own]


def checkable_shares(
    instance: Instance, conditions: Conditions, *, shows_humans: bool = True
) -> tuple[list[Share], list[str]]:
    """The shares that can be measured on this instance, and why each other constraint cannot.

    `shows_humans` is false for a log that was written after deployment, with no audit.
    """
    ledger, unchecked = _ledger(instance, conditions), []
    shares: list[Share] = []
    for limit in conditions.limits():
        try:
            if limit.compares_with_humans and not shows_humans:
                raise InputError("the log does not show what the humans would do alone")
            shares.extend(limit.kind.shares(ledger, limit))
        except InputError as error:
            unchecked.append(f"{limit.name} cannot be checked: {error}")
    return shares, unchecked


def _checked(share: object) -> Share:
    if not isinstance(share, Share):
        raise InputError(f"each of the constraints must be a Share, got {type(share).__name__}")
    ends = [end for end in (share.at_most, share.at_least) if end is not None]
    if not ends or not all(isinstance(end, Real) and math.isfinite(end) for end in ends):
        raise InputError(f"constraint {share.name!r} needs a finite at_most or at_least")
    return share


def _ledger(instance: Instance, conditions: Conditions) -> Ledger:
    return Ledger(instance, ai_scores(instance, conditions), deferral_costs(instance, conditions))
