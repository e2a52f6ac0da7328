"""Whatever confounds unseen by the two models is adjusted for, or else leaves a doubt.

A *doubt* is a sentence that names the cause. While it stands, no gain is claimed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from lcp_mip.core.arrays import Floats
from lcp_mip.scoring.adjustment import Adjustment, Observed, by_level
from lcp_mip.scoring.association import strongest_columns
from lcp_mip.scoring.folds import cluster_codes
from lcp_mip.scoring.groupings import Grouping
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.overlap import clip_floors
from lcp_mip.scoring.suspects import ROW_ORDER, Suspect, suspects_of, suspicions

_FIXED = 0.9  # the share of the action's variance that levels hold if they all but fix it
_LIKELY = 2.4  # the strength that counts where levels are too thin to give much evidence
_BEARABLE = 0.5  # standard errors of bias that may be left
_FALSE_ALARMS, _TELLING = 0.01, 3  # of the test for balance; the columns that it may name
_THIN = (
    "bears on both the action and the reward, and many of its values have too few cases to adjust "
    "for. Keep only the cases of its commoner values, or pilot the team that --router none gives."
)
_QUICK = (
    "bears on both the action and the reward, in spells too short to adjust for. Add a column that "
    "names each spell, such as the day or the campaign, or pilot the team that --router none gives."
)


@dataclass(frozen=True)
class Confounding:
    """The `adjustments` in the order made, and the names of what they have `settled`."""

    adjustments: tuple[Adjustment, ...] = ()
    settled: tuple[str, ...] = ()
    doubt: str | None = None

    @property
    def notes(self) -> Iterator[str]:
        if self.settled:
            note = (
                f"The scores also adjust for {' and for '.join(self.settled)}, which seemed to go "
                "with both the action and the reward in a way that the two models missed."
            )
            if ROW_ORDER in self.settled:
                note += " If the rows were sorted by what followed the decision, shuffle them."
            yield note
        if self.doubt:
            yield self.doubt


def of_actions(log: Log, seen: Observed, propensity: Floats, mean: Floats) -> Confounding:
    """The clearest suspect is adjusted for first, since that may clear the others."""
    suspects, adjustments = suspects_of(log, seen), []
    likely: dict[str, tuple[Grouping | None, Floats]] = {}
    doubts: dict[str, str] = {}
    while found := suspicions(suspects, seen, propensity, mean):
        first, suspects = found[0], [other.suspect for other in found[1:]]
        named, levels = first.suspect.named, first.suspect.adjusted
        if _fixes_arm(levels, seen):
            doubts |= {named: _inseparable(named)} if first.is_clear else {}
            continue
        adjustment = by_level(levels, seen, propensity, mean)
        removed, alone = _change(adjustment, seen, propensity, mean), adjustment.alone
        propensity, mean = adjustment.propensity, adjustment.applied(seen, mean)
        adjustments.append((named, adjustment))
        if first.strength > _LIKELY:
            likely.setdefault(named, (first.suspect.shorter, removed))
            # The cases that stand alone in their level are as biased as the others were.
            if (removed * alone > _BEARABLE * (1 - alone)).any():
                doubts[named] = _THIN
    for named, (shorter, removed) in likely.items():
        if shorter:
            # If shorter stretches remove much more, what is shorter still holds more again.
            further = _change(by_level(shorter, seen, propensity, mean), seen, propensity, mean)
            if (further > np.clip(removed / 2, _BEARABLE, 2 * _BEARABLE)).any():
                doubts[named] = _QUICK
    said = [f"No gain can be shown, because {named} {why}" for named, why in doubts.items()]
    adjusted = dict.fromkeys(named for named, _ in adjustments if named not in doubts)
    return Confounding(tuple(a for _, a in adjustments), tuple(adjusted), said[0] if said else None)


def of_trial(log: Log, seen: Observed, propensity: Floats, mean: Floats) -> Confounding:
    """Nothing confounds if the given propensities are right. They may be those of clusters."""
    doubt = (
        "No gain can be shown, because {} bears on the reward, and on the action beyond what the "
        "given propensities say. If actions were drawn for whole groups of cases, give the group "
        "as --cluster; otherwise leave out --propensity, to estimate it."
    )
    if name := _unbalanced(log, seen, mean):
        return Confounding(
            doubt=f"No gain can be shown, because column {name!r} predicts the reward, and differs "
            "between the actions by more than the given propensities make likely. If it was "
            "recorded after the decision, or if those are beyond doubt, --exclude it."
        )
    suspects = suspects_of(log, seen, without=log.clustered_by)
    return _if_clear(doubt, suspects, seen, propensity, mean)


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


def _unbalanced(log: Log, seen: Observed, mean: Floats) -> str | None:
    """A column by which the reward model expects more of one action's cases than chance explains.

    A column that the action has moved a little passes a test of all columns, and still biases the
    scores. This is the one direction that matters, so it can be tested far more sharply.
    """
    assert log.known is not None
    if np.isnan(log.known).any() or log.confounders.columns.empty:
        return None
    prospects = mean[:, seen.estimated].mean(axis=1, keepdims=True)
    prospects = prospects - np.average(prospects, axis=0, weights=seen.weight)
    surplus = (seen.took - log.known)[:, seen.tested]
    products, clusters = seen.weight[:, None] * surplus * prospects, cluster_codes(log.cases)
    sums = products if clusters is None else Grouping(clusters).sums(products)
    deviations = np.abs(sums.sum(axis=0)) / (np.linalg.norm(sums, axis=0) + 1e-300)
    likely = deviations.max() < -ndtri(_FALSE_ALARMS / (2 * len(deviations)))
    if likely or deviations.max() * prospects.std() <= seen.errors(mean).std():
        return None  # the second means that the scores move by under a standard error
    rows = np.arange(len(log))
    telling = list(strongest_columns(log.confounders, rows, prospects[:, 0], _TELLING))
    suspected = strongest_columns(
        log.confounders[telling], rows, surplus[:, deviations.argmax()], 1
    )
    return next(iter(suspected), None)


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
        "all but fixes the action and also bears on the reward, so their effects cannot be told "
        f"apart. {remedy}"
    )


def _change(adjustment: Adjustment, seen: Observed, propensity: Floats, mean: Floats) -> Floats:
    """By arm, how many standard errors of its gain the adjustment moves its mean score."""

    def scores(propensity: Floats, mean: Floats) -> Floats:
        clipped = np.maximum(propensity, clip_floors(seen.arm, propensity.shape[1]))
        return mean + seen.took * seen.errors(mean) / clipped

    before, share = scores(propensity, mean), seen.weight / seen.weight.sum()
    after = scores(adjustment.propensity, adjustment.applied(seen, mean))
    gains = after - np.nan_to_num(seen.reward)[:, None]
    error = np.sqrt(share**2 @ (gains - share @ gains) ** 2)
    return seen.estimated * np.abs(share @ (after - before)) / np.maximum(error, 1e-300)
