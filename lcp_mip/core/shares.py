"""The shares that a team's conditions come to on one instance."""

from collections.abc import Callable, Sequence

import numpy as np

from lcp_mip.core.constraints import Share
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.ledger import Ledger
from lcp_mip.core.options import Conditions
from lcp_mip.core.value import ai_scores, human_rewards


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
    for given in own:
        share = given(instance) if callable(given) else given
        ends = [end for end in (share.at_most, share.at_least) if end is not None]
        if not ends or not np.isfinite(ends).all():
            raise InputError(f"constraint {share.name!r} needs a finite at_most or at_least")
        shares.append(share)
    return shares


def checkable_shares(instance: Instance, conditions: Conditions) -> tuple[list[Share], list[str]]:
    """The shares that can be measured on this instance, and why each other constraint cannot."""
    ledger, unchecked = _ledger(instance, conditions), []
    shares: list[Share] = []
    for limit in conditions.limits():
        try:
            shares.extend(limit.family.shares(ledger, limit))
        except InputError as error:
            unchecked.append(f"{limit.name} cannot be checked: {error}")
    return shares, unchecked


def _ledger(instance: Instance, conditions: Conditions) -> Ledger:
    return Ledger(instance, ai_scores(instance, conditions), human_rewards(instance, conditions))
