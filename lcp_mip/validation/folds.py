"""Folds, and the one driver that values on each fold what was chosen without it.

Cross folds serve to choose. Their cases train each other's teams, so that an interval on them is
too narrow. Every interval is from forward folds, in which a case is valued before it trains.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from lcp_mip.core.arrays import Floats, Positions
from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import counted
from lcp_mip.core.options import Conditions
from lcp_mip.core.sharing import shared
from lcp_mip.core.staff import staff_rewards
from lcp_mip.core.team import Decisions, Team
from lcp_mip.core.value import Assessment, assess, decisions_on, deferral_costs
from lcp_mip.scoring.folds import cluster_codes, fold_numbers
from lcp_mip.validation.intervals import Estimate, estimate

if TYPE_CHECKING:
    from lcp_mip.scoring.log import Log
    from lcp_mip.scoring.scorer import Scorer

STAFF = "human"
_INNER_FOLDS = 3  # every step cross-fits anew, and more folds would mostly cost time
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Fold:
    """Something is chosen on the `train_rows` of `scored`, and valued on its `rows`.

    `share` is the fold's share of the time that the folds before it leave. Where the training
    cases were scored on their own, `scorer` did that, and `test_log` is the test cases' log.
    """

    number: int
    scored: Instance
    train_rows: Positions
    rows: Positions
    share: float = 1.0
    scorer: "Scorer | None" = None
    test_log: "Log | None" = None

    @cached_property
    def train(self) -> Instance:
        return self.scorer.instance() if self.scorer else self.scored.take(self.train_rows)

    @cached_property
    def test(self) -> Instance:
        return self.scored.take(self.rows)


@dataclass(frozen=True, eq=False)
class Heldout(Generic[Key]):
    """The test cases of the `folds`, and on them the decisions of each fold's choice, by key.

    `rows` are the places of those cases in the source, in rising order. The key `STAFF` stands for
    the humans without any team.
    """

    instance: Instance
    rows: Positions
    decisions: dict[Key, Decisions]
    conditions: Conditions
    folds: tuple[Fold, ...]

    @property
    def approximate(self) -> bool:
        """Whether the scores came with the instance, so that the folds share their two models."""
        return self.folds[0].scorer is None

    @cached_property
    def assessments(self) -> dict[Key, Assessment]:
        return {k: assess(d, self.instance, self.conditions) for k, d in self.decisions.items()}

    def value(self, key: Key, less: Key | None = None) -> Estimate:
        """The value of `key`, or its difference from another, paired by case."""
        rewards = self._rewards(key) - (0.0 if less is None else self._rewards(less))
        teams = [self.decisions[k] for k in (key, less) if k is not None and k != STAFF]
        return estimate(rewards, self.instance, of=teams)

    def _rewards(self, key: Key) -> Floats:
        if key == STAFF:
            return staff_rewards(self.instance, deferral_costs(self.instance, self.conditions))
        return self.assessments[key].rewards


def hold_out(
    folds: Iterable[Fold],
    choose: Callable[[Fold, Clock], Mapping[Key, Team | Decisions] | None],
    conditions: Conditions,
    clock: Clock,
) -> Heldout[Key] | None:
    """Values what `choose` picks on each fold: teams, or their decisions on `fold.test`.

    `choose` gets a clock with the fold's share of the time. A fold for which it returns None is
    left out, and so is a key that some fold lacks. Once `clock` stops, or anything raises
    `Stopped`, the folds finished so far are valued. The answer is None if there are none.
    """
    done: list[Fold] = []
    chosen: list[dict[Key, Decisions]] = []
    with suppress(Stopped):
        clock.check()
        for fold in folds:
            choice = choose(fold, clock.part(fold.share, f"held-out fold {fold.number}: "))
            if choice is not None:
                done.append(fold)
                chosen.append({key: _decided(picked, fold) for key, picked in choice.items()})
            clock.check()
    if not done:
        return None
    rows = np.concatenate([fold.rows for fold in done])
    order, scored = np.argsort(rows, kind="stable"), done[0].scored
    instance = scored if len(rows) == len(scored) else scored.take(rows[order])
    decisions = {
        key: Decisions(*np.hstack([choice[key] for choice in chosen]).take(order, axis=1))
        for key in chosen[0]
        if all(key in choice for choice in chosen)
    }
    return Heldout(instance, rows[order], decisions, conditions, tuple(done))


def missing_folds(heldout: Heldout[Key] | None, planned: int) -> list[str]:
    """A note, if fewer than the `planned` folds were valued."""
    valued = len(heldout.folds) if heldout else 0
    if valued == planned:
        return []
    return [f"Only {valued} of {counted(planned, 'held-out fold')} got teams to value."]


def cross_folds(instance: Instance, count: int, seed: int) -> list[Fold]:
    """Cross-validation: each fold is valued with what all the others choose."""
    fold = _instance_folds(instance, count, seed)
    weighs = np.bincount(fold, instance.weight, count) > 0
    return [
        Fold(k + 1, instance, np.flatnonzero(fold != k), np.flatnonzero(fold == k), 1 / (count - k))
        for k in range(count)
        if weighs[k] and weighs.sum() > 1
    ]


def forward_folds(
    source: "Instance | Scorer", count: int, seed: int, clock: Clock
) -> Iterator[Fold]:
    """Each of `count` folds but the first is valued with what the earlier ones choose.

    Given a log's scorer, the training cases are scored anew, by models that see only them. Test
    cases keep the doubly robust scores of the whole log, whose models saw every fold but theirs:
    models of the earlier folds alone are weaker, and leave more bias. An early step is left out if
    its few clusters are not enough to cross-fit every action.
    """
    if isinstance(source, Instance):
        scored, fold = source, _instance_folds(source, count, seed)
    else:
        from lcp_mip.scoring.scorer import Scorer, TooFewCases  # loads scikit-learn

        scored, fold = source.instance(estimator="dr"), source.log.folds(seed, count)
    if np.count_nonzero(np.bincount(fold, scored.weight)) < count:
        raise InputError(f"there are too few cases or clusters for {count} folds; lower --folds")
    for number in range(1, count):
        earlier, rows = np.flatnonzero(fold < number), np.flatnonzero(fold == number)
        share = number / sum(range(number, count))  # work grows with the folds trained on
        if isinstance(source, Instance):
            yield Fold(number, scored, earlier, rows, share)
            continue
        try:
            scorer = Scorer(source.log.take(earlier), clock.check, _INNER_FOLDS, source.hidden)
        except TooFewCases:
            if number < count - 1:
                continue
            raise
        yield Fold(number, scored, earlier, rows, share, scorer, source.log.take(rows))


@shared
def _instance_folds(instance: Instance, count: int, seed: int) -> Positions:
    """Each case's fold, stratified by logged action, with clusters whole."""
    logged = 0 if instance.logged_action is None else instance.logged_action
    strata = logged + len(instance.actions) * (instance.weight > 0).astype(np.intp)
    return fold_numbers(strata, cluster_codes(instance.cases), count, seed)


def _decided(choice: Team | Decisions, fold: Fold) -> Decisions:
    return decisions_on(choice, fold.test) if isinstance(choice, Team) else choice
