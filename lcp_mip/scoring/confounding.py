"""Whatever confounds unseen by the two models is adjusted for, or else leaves a doubt.

A *doubt* is a sentence that names the cause. While it stands, no gain is claimed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.scoring.adjustment import Adjustment, Observed, by_level
from lcp_mip.scoring.groupings import Grouping
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.overlap import clip_floors
from lcp_mip.scoring.suspects import ROW_ORDER, Suspect, suspects_of, suspicions

_FIXED = 0.9  # the share of the action's variance that levels hold if they all but fix it
_LIKELY = 2.4  # the strength that counts where levels are too thin to give much evidence
_BEARABLE = 0.5  # standard errors of bias that may be left


@dataclass(frozen=True)
class Confounding:
    """The `adjustments` in the order made, each with the name of what it is for."""

    adjustments: tuple[tuple[str, Adjustment], ...] = ()
    doubt: str | None = None

    @property
    def notes(self) -> Iterator[str]:
        if names := list(dict.fromkeys(name for name, _ in self.adjustments)):
            note = (
                f"The scores also adjust for {' and '.join(names)}, which seemed to go with both "
                "the action and the reward in a way that the two models missed."
            )
            if ROW_ORDER in names:
                note += " If the rows were sorted by what followed the decision, shuffle them."
            yield note
        if self.doubt:
            yield self.doubt


def of_actions(log: Log, seen: Observed, propensity: Floats, mean: Floats) -> Confounding:
    """The clearest suspect is adjusted for first, since that may clear the others."""
    suspects, adjustments, doubts = suspects_of(log, seen), [], []
    while found := suspicions(suspects, seen, propensity, mean):
        first, suspects = found[0], [other.suspect for other in found[1:]]
        named, levels = first.suspect.named, first.suspect.adjusted
        if _fixes_arm(levels, seen):
            doubts += [_inseparable(named)] if first.is_clear else []
            continue
        before = _scores(seen, propensity, mean)
        adjustment = by_level(levels, seen, propensity, mean)
        propensity, mean = adjustment.propensity, adjustment.applied(seen, mean)
        adjustments.append((named, adjustment))
        after = _scores(seen, propensity, mean)
        if first.strength > _LIKELY and _leaves_bias(adjustment, seen, before, after):
            doubts.append(
                f"No gain can be shown, because {named} bears on both the action and the reward, "
                "and many of its values have too few cases to adjust for. Keep only the cases of "
                "its commoner values, or run a pilot."
            )
    return Confounding(tuple(adjustments), doubts[0] if doubts else None)


def of_trial(log: Log, seen: Observed, propensity: Floats, mean: Floats) -> Confounding:
    """Nothing confounds if the given propensities are right. They may be those of clusters."""
    doubt = (
        "No gain can be shown, because {} bears on the reward, and on the action beyond what the "
        "given propensities say. If actions were drawn for whole groups of cases, give the group "
        "as --cluster; otherwise leave out --propensity, to estimate it."
    )
    return _if_clear(
        doubt, suspects_of(log, seen, without=log.clustered_by), seen, propensity, mean
    )


def of_people(log: Log, seen: Observed, propensity: Floats, mean: Floats) -> Confounding:
    """People seldom share a day or a branch, so there is little to adjust with."""
    doubt = (
        "No gain can be shown that rests on one person's cases, because {} bears on both the "
        "reward and who took the case."
    )
    suspects = suspects_of(log, seen, without=log.roles.single.get("human"))
    return _if_clear(doubt, suspects, seen, propensity, mean)


def _if_clear(
    doubt: str, suspects: list[Suspect], seen: Observed, propensity: Floats, mean: Floats
) -> Confounding:
    clear = [each for each in suspicions(suspects, seen, propensity, mean) if each.is_clear]
    return Confounding(doubt=doubt.format(clear[0].suspect.named) if clear else None)


def _fixes_arm(levels: Grouping, seen: Observed) -> bool:
    choice = seen.took - seen.took.mean(axis=0)
    others = levels.mean_of_others(choice, np.ones((len(choice), 1)))
    return bool(np.nansum(choice * others) > _FIXED * (choice**2)[~np.isnan(others)].sum())


def _inseparable(named: str) -> str:
    remedy = (
        "If actions were drawn at random for whole groups of cases, give --cluster and "
        "--propensity. To assume that it does not confound, --exclude it."
    )
    if named == ROW_ORDER:
        remedy = "If the rows were sorted by action, and are not in order of time, shuffle them."
    return (
        f"No gain can be shown, because {named} all but fixes the action and also bears on the "
        f"reward, so their effects cannot be told apart. {remedy}"
    )


def _scores(seen: Observed, propensity: Floats, mean: Floats) -> Floats:
    clipped = np.maximum(propensity, clip_floors(seen.arm, propensity.shape[1]))
    return mean + seen.took * seen.errors(mean) / clipped


def _leaves_bias(adjustment: Adjustment, seen: Observed, before: Floats, after: Floats) -> bool:
    """Whether the cases that stand alone matter, if they are as biased as the others were."""
    share = seen.weight / seen.weight.sum()
    removed, alone = np.abs(share @ (after - before)), share @ adjustment.alone
    gains = after - np.nan_to_num(seen.reward)[:, None]
    error = np.sqrt(share**2 @ (gains - share @ gains) ** 2)
    return bool((removed * alone > _BEARABLE * error * (1 - alone))[seen.estimated].any())
