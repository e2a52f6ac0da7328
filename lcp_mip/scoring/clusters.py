"""Related cases in a log that names no cluster: they share an id, or are copies."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.names import counted
from lcp_mip.scoring.copies import copy_groups
from lcp_mip.scoring.folds import own_codes
from lcp_mip.scoring.groupings import Grouping, standardised
from lcp_mip.scoring.rewards import Rewards
from lcp_mip.scoring.roles import Roles

_SHARED = 3.0  # standard errors
_TOGETHER = "stay in one fold, and count as one case in intervals."


class Clusters(NamedTuple):
    """Each case's cluster, the `column` that gives it if one does, and a sentence on them."""

    codes: Positions
    column: str | None
    note: str


def find_clusters(
    table: pd.DataFrame,
    roles: Roles,
    confounders: pd.DataFrame,
    rewards: Rewards,
    human: Positions,
    known: Floats | None,
    weight: Floats,
) -> Clusters | None:
    """Counted cases are independent by their definition, however alike."""
    if "count" in roles.single:
        return None
    name = roles.single.get("id")
    if name is None or not table[name].dropna().duplicated().any():
        name = _linking_id(table[list(roles.id_like)], rewards, known, weight)
    if name is not None:
        return Clusters(own_codes(table[name]), name, f"Rows with the same {name!r} {_TOGETHER}")
    what_followed = pd.DataFrame(np.column_stack([rewards.action, human, rewards.earned]))
    groups = copy_groups(confounders, what_followed.rename(columns=str))
    if groups is None:
        return None
    copies = counted(len(groups) - groups.max() - 1, "row is a copy", "rows are copies")
    note = f"{copies} of others, beyond what chance gives. A row and its copies {_TOGETHER}"
    return Clusters(groups, None, note)


def _linking_id(
    ids: pd.DataFrame, rewards: Rewards, known: Floats | None, weight: Floats
) -> str | None:
    """The id whose cases most clearly share their action or its effect, if any does.

    Cases that only share their level of reward do not matter, since it drops out of a gain.
    """
    repeating = [str(name) for name, column in ids.items() if column.dropna().duplicated().any()]
    if not repeating:
        return None
    took = np.eye(len(rewards.actions))[rewards.action]
    surplus = took - (took.mean(axis=0) if known is None or np.isnan(known).any() else known)
    reward = pd.Series(rewards.reward)
    effects = surplus * (reward - reward.mean()).fillna(0).to_numpy()[:, None]
    if not np.isnan(rewards.certain).any():  # no action is drawn: the gains are known
        surplus = effects = np.nan_to_num(rewards.certain - rewards.reward[:, None])
    values = standardised(np.hstack([surplus, effects]), weight)
    shared = {name: Grouping(own_codes(ids[name])).sharing(values).max() for name in repeating}
    clearest = max(shared, key=lambda name: shared[name])
    return clearest if shared[clearest] > _SHARED else None
