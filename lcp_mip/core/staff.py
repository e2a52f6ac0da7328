"""The humans that a team is compared with: the staff as the log assigned them."""

import numpy as np

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind, numbers
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import position

STANDS_FOR = "case:stands_for"  # in a pilot, how many cases a person's decision represents


def deciders(instance: Instance) -> Positions | None:
    """Who decided each case in the log, as a position in the humans."""
    if "case:human" not in instance.cases:
        return None
    names = as_kind(instance.cases["case:human"], "text")
    if names.isna().any():
        raise InputError(f"column 'case:human', row {names.isna().argmax() + 1}: empty")
    known = [position(name, instance.humans, "human") for name in names.cat.categories]
    return np.array(known, dtype=np.intp)[names.cat.codes]


def is_dealt(instance: Instance) -> bool:
    """Whether cases were dealt among several people, and the log says to whom and what followed."""
    return len(instance.humans) > 1 and {"case:human", "case:reward"} <= set(instance.cases)


def staff_rewards(instance: Instance, costs: Floats) -> Floats:
    """What the staff earned on each case, net of the (cases, humans) costs of deferring.

    The best human stands in unless the instance says who decided and what followed.
    """
    person = deciders(instance) if len(instance.humans) > 1 else None
    if person is None or not is_dealt(instance):
        rewards = instance.human - costs
        return rewards[:, np.argmax(instance.weight @ rewards)]
    rows, reward = np.arange(len(instance)), numbers(instance.cases["case:reward"])
    return np.where(np.isnan(reward), instance.human[rows, person], reward) - costs[rows, person]
