"""Forward folds: whatever is valued on a fold was chosen on earlier folds only."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.clock import Clock, Stopped, never_stop
from lcp_mip.core.declaration import (
    Count,
    checked,
)
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.names import counted
from lcp_mip.core.options import Conditions
from lcp_mip.core.team import Decisions, Team
from lcp_mip.core.value import Assessment, assess, decisions_on
from lcp_mip.scoring.folds import cluster_codes, fold_numbers
from lcp_mip.validation.intervals import Estimate, estimate

if TYPE_CHECKING:
    from lcp_mip.scoring.log import Log
    from lcp_mip.scoring.scorer import Scorer

_INNER_FOLDS = 3  # every step cross-fits anew, and more folds would mostly cost time
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Fold:
    """`train` holds the earlier folds and `test` the next, whose `rows` are places in the source.

    From a log, `scorer` has seen the training cases only, and `test_log` is the test cases' log.
    From an instance both are None.
    """

    number: int
    train: Instance
    test: Instance
    rows: NDArray[np.intp]
    scorer: "Scorer | None" = None
    test_log: "Log | None" = None


@dataclass(frozen=True, eq=False)
class Heldout(Generic[Key]):
    """The test folds as one instance, and on it the decisions of each fold's choice, by key."""

    instance: Instance
    rows: NDArray[np.intp]
    decisions: dict[Key, Decisions]
    assessments: dict[Key, Assessment]
    chosen: tuple[Mapping[Key, Team | Decisions], ...]
    approximate: bool  # the scores came with the instance, so the folds share their two models

    def value(self, key: Key) -> Estimate:
        return estimate(self.assessments[key].rewards, self.instance)

    def difference(self, key: Key, other: Key) -> Estimate:
        """The value of `key` less that of `other`, paired by case."""
        gains = self.assessments[key].rewards - self.assessments[other].rewards
        return estimate(gains, self.instance)


def instance_folds(instance: Instance, count: int, seed: int) -> NDArray[np.intp]:
    """Each case's fold, stratified by logged action, with clusters whole."""
    logged = 0 if instance.logged_action is None else instance.logged_action
    strata = logged + len(instance.actions) * (instance.weight > 0).astype(np.intp)
    return fold_numbers(strata, cluster_codes(instance.cases), count, seed)


def require_folds(log: "Log") -> None:
    """The first fold alone must be enough to cross-fit on."""
    folds = log.options.folds
    log.require_cases(2 * folds, f"held-out values from {folds} folds need")


def forward_folds(
    source: "Log | Instance",
    folds: int = 5,
    seed: int = 0,
    check: Callable[[], Any] = never_stop,
    whole: "Scorer | None" = None,
) -> Iterator[Fold]:
    """The `folds - 1` steps. A log's own options give its folds and seed.

    Test cases get the doubly robust scores of the `whole` log, whose models saw every fold but
    theirs: models of the earlier folds alone are weaker, and leave more bias. An early step is left
    out if its few clusters are not enough to cross-fit every action.
    """
    if isinstance(source, Instance):
        checked("folds", folds, Count(2))
        fold = instance_folds(source, folds, seed)
    else:
        from lcp_mip.scoring.scorer import Scorer, TooFewCases, log_folds

        folds = source.options.folds
        require_folds(source)
        fold = log_folds(source, source.options.seed)
    if np.count_nonzero(np.bincount(fold, source.weight)) < folds:
        raise InputError(f"there are too few cases or clusters for {folds} folds; lower --folds")
    scored = None
    for number in range(1, folds):
        earlier, rows = np.flatnonzero(fold < number), np.flatnonzero(fold == number)
        if isinstance(source, Instance):
            yield Fold(number, source.take(earlier), source.take(rows), rows)
            continue
        try:
            scorer = Scorer(source.take(earlier), check, _INNER_FOLDS)
        except TooFewCases:
            if number < folds - 1:
                continue
            raise
        scored = scored or (whole or Scorer(source, check)).instance(estimator="dr")
        yield Fold(number, scorer.instance(), scored.take(rows), rows, scorer, source.take(rows))


def hold_out(
    folds: Iterator[Fold],
    choose: Callable[[Fold], Mapping[Key, Team | Decisions] | None],
    conditions: Conditions,
) -> Heldout[Key] | None:
    """Values what `choose` picks from each `fold.train`: teams, or their decisions on `fold.test`.

    A fold for which it returns None is left out, and so is a key that some fold lacks. The answer
    is None if no fold is left.
    """
    tests, rows, chosen, approximate = [], [], [], False
    for fold in folds:
        if (choice := choose(fold)) is not None:
            tests.append(fold.test)
            rows.append(fold.rows)
            chosen.append(choice)
            approximate = fold.scorer is None
    if not tests:
        return None
    pooled = Instance.from_table(pd.concat([test.to_table() for test in tests], ignore_index=True))
    decisions = {}
    for key in (key for key in chosen[0] if all(key in choice for choice in chosen)):
        parts = [_decided(choice[key], test) for choice, test in zip(chosen, tests, strict=True)]
        decisions[key] = Decisions(*map(np.concatenate, zip(*parts, strict=True)))
    assessments = {key: assess(decided, pooled, conditions) for key, decided in decisions.items()}
    return Heldout(pooled, np.concatenate(rows), decisions, assessments, tuple(chosen), approximate)


def hold_out_in_time(
    steps: Iterator[Fold],
    folds: int,
    choose: Callable[[Fold, float], Mapping[Key, Team | Decisions] | None],
    conditions: Conditions,
    clock: Clock,
) -> tuple[Heldout[Key] | None, list[str]]:
    """`hold_out` until the time limit or Ctrl-C, with a note if folds were left out.

    `choose` also gets the fold's share of the time that is left.
    """

    def unstopped() -> Iterator[Fold]:
        with suppress(Stopped):
            clock.check()
            for fold in steps:
                yield fold
                clock.check()

    def in_its_share(fold: Fold) -> Mapping[Key, Team | Decisions] | None:
        # A fold's work grows with its number, which counts the folds that it trains on.
        return choose(fold, fold.number / sum(range(fold.number, folds)))

    held = hold_out(unstopped(), in_its_share, conditions)
    valued = len(held.chosen) if held else 0
    note = f"Only {valued} of {counted(folds - 1, 'held-out fold')} got teams to value."
    return held, [note] * (valued < folds - 1)


def _decided(choice: Team | Decisions, test: Instance) -> Decisions:
    return decisions_on(choice, test) if isinstance(choice, Team) else choice
