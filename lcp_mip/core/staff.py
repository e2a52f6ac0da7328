"""The staff as the log assigned them: what a team is compared with, and may leave cases to."""

from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Mask, Positions
from lcp_mip.core.features import numbers
from lcp_mip.core.instance import Instance
from lcp_mip.core.levels import positions_in
from lcp_mip.core.names import name_key, position

STANDS_FOR = "case:stands_for"  # in a pilot, how many cases a person's decision represents
AUDIT = "case:audit"  # in a pilot, the chance of going to a person; 1 if there was no draw
WHOLE_STAFF = ("all",)  # the humans of an instance or a team that tells no people apart


def deciders(instance: Instance) -> Positions | None:
    """Which of several humans decided each case in the log, as a position in them."""
    if len(instance.humans) < 2 or "case:human" not in instance.cases:
        return None
    return positions_in(instance.cases["case:human"], instance.humans, "human")


def is_dealt(instance: Instance) -> bool:
    """Whether cases were dealt among several people, and the log says to whom and what followed."""
    return len(instance.humans) > 1 and {"case:human", "case:reward"} <= set(instance.cases)


def staff_of(instance: Instance, costs: Floats) -> Positions:
    """Who decides each case without the team, given the (cases, humans) costs of deferring.

    The best human stands in unless the instance says who decided and what followed.
    """
    person = deciders(instance)
    if person is None or not is_dealt(instance):
        return np.full(len(instance), np.argmax(instance.weight @ (instance.human - costs)))
    return person


def staff_rewards(instance: Instance, costs: Floats) -> Floats:
    """What the staff earned on each case, net of `costs`: the rival in every `gain_over_human`."""
    own = np.arange(len(instance)), staff_of(instance, costs)
    earned = instance.human[own]
    if is_dealt(instance):
        reward = numbers(instance.cases["case:reward"])
        earned = np.where(np.isnan(reward), earned, reward)
    return earned - costs[own]


def fallback_of(instance: Instance) -> int:
    """Who decides where the AI's action is barred: the human who earns most on all cases."""
    return int(np.argmax(instance.weight @ instance.human)) if instance.allowed else 0


def handed_back(instance: Instance, by_action: Any, by_human: Any) -> Any:
    """A (cases, actions) table, with the fallback's entry wherever the action is barred."""
    if not instance.allowed:
        return by_action
    return np.where(instance.barred, by_human[:, [fallback_of(instance)]], by_action)


def pooled(instance: Instance) -> Instance:
    """The same cases with the staff as one human: each goes to whomever the log dealt it to."""
    person, rows = deciders(instance), np.arange(len(instance))
    assert person is not None
    whole = instance.take(slice(None))
    whole.humans = WHOLE_STAFF
    whole.human = staff_rewards(instance, np.zeros_like(instance.human))[:, None]
    whole.cases["case:human"] = pd.Categorical.from_codes(person, pd.Index(instance.humans))
    first = f":human:{instance.humans[0]}"
    for outcome in [c.removesuffix(first) for c in instance.cases.columns if c.endswith(first)]:
        by_person = instance.cases[[f"{outcome}:human:{name}" for name in instance.humans]]
        dealt = instance.cases.get(f"{outcome}:logged", by_person.to_numpy()[rows, person])
        whole.cases[f"{outcome}:human:{WHOLE_STAFF[0]}"] = dealt
    return whole


def staffed_like(instance: Instance, humans: tuple[str, ...]) -> Instance:
    """The cases as a team with these humans meets them: pooled, if it names nobody."""
    return pooled(instance) if humans == WHOLE_STAFF and is_dealt(instance) else instance


def goes_to(instance: Instance, name: str) -> Mask:
    """Whether a case that is deferred to a human reaches this person: by human, or by case."""
    humans = instance.humans
    if humans == WHOLE_STAFF and "case:human" in instance.cases and name_key(name) not in humans:
        dealt = instance.cases["case:human"].astype("category").cat
        return dealt.codes.to_numpy()[:, None] == position(name, list(dealt.categories), "human")
    return np.arange(len(humans)) == position(name, humans, "human")
