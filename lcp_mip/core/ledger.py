"""The columns of an instance that constraints count, looked up by the names that users give."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core import limits
from lcp_mip.core.arrays import Floats
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind
from lcp_mip.core.instance import Instance, finite_numbers
from lcp_mip.core.names import position
from lcp_mip.core.staff import STANDS_FOR, goes_to, staff_rewards

_ALSO = "case:also:"


@dataclass(frozen=True, eq=False)
class Ledger:
    """`ai_rewards` are by action, as the objective counts them; `costs` of deferring, by human."""

    instance: Instance
    ai_rewards: Floats
    costs: Floats

    def action(self, name: str) -> NDArray[np.bool_]:
        """By action: whether it is this one."""
        actions = self.instance.actions
        return np.arange(len(actions)) == position(name, actions, "action")

    def human(self, name: str) -> NDArray[np.bool_]:
        """Whether a deferred case reaches this person."""
        return goes_to(self.instance, name)

    def took(self, action: str) -> NDArray[np.bool_]:
        """(cases, 1): whether the log shows this action."""
        taken = self.action(action)
        if self.instance.logged_action is None:
            if self.instance.scoring and len(self.instance.humans) > 1:
                raise InputError(
                    "it cannot go with several people side by side, since a deferred case then has "
                    "no one action; give --action a single column, or use --max-ai-share"
                )
            raise InputError("it needs a 'case:action' column to know what humans do")
        return taken[self.instance.logged_action][:, None]

    def rate_today(self, action: str) -> float:
        """The share of the cases in which the humans take this action."""
        weight = self.instance.weight * np.asarray(self.instance.cases.get(STANDS_FOR, 1.0))
        return float(np.average(self.took(action)[:, 0], weights=weight))

    def groups(self, column: str) -> list[Floats]:
        """For each group, the (cases, 1) factors that turn a mean over all cases into the group's.

        Cases with no value form a group of their own.
        """
        weight = self.instance.weight
        group = as_kind(self.instance.column(column), "text").cat.codes.to_numpy() + 1
        share = np.bincount(group, weight) / weight.sum()
        present = np.flatnonzero(share)
        what = f"groups in {column!r}"
        limits.require_at_most(len(present), limits.MAX_PARITY_GROUPS, what, "merge some")
        return [(group == k)[:, None] / share[k] for k in present]

    def humans_alone(self) -> Floats:
        """(cases, 1): what the humans earn with no AI, net of cost."""
        if not self.instance.humans:
            raise InputError("it needs a 'human:<name>' column to compare the team with")
        return staff_rewards(self.instance, self.costs)[:, None]

    def outcome(self, name: str) -> tuple[Floats, Floats, float | None]:
        """A second outcome's scores by action and by human, and today's mean if that is known."""
        instance = self.instance
        ending = f":gamma:{instance.actions[0]}"
        scored = [
            column.removeprefix(_ALSO).removesuffix(ending)
            for column in instance.cases.columns
            if column.startswith(_ALSO) and column.endswith(ending)
        ]
        try:
            prefix = _ALSO + scored[position(name, scored, "second outcome")]
        except InputError as error:
            raise InputError(f"{error}; `score` and `fit` add one with --also COLUMN") from None
        gamma = self._numbers([f"{prefix}:gamma:{action}" for action in instance.actions])
        human = self._numbers([f"{prefix}:human:{human}" for human in instance.humans])
        logged = f"{prefix}:logged"
        today = self._numbers([logged]) if logged in instance.cases else human
        if not today.size or (today != today[:, :1]).any():  # it depends on who decided
            return gamma, human, None
        return gamma, human, float(np.average(today[:, 0], weights=instance.weight))

    def _numbers(self, columns: list[str]) -> Floats:
        table = {name: self.instance.column(name) for name in columns}
        return finite_numbers(pd.DataFrame(table, self.instance.cases.index))
