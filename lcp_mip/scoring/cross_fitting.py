"""From a log to an instance."""

import warnings
from collections.abc import Callable
from typing import Any

from lcp_mip.core.clock import Clock, Progress
from lcp_mip.core.instance import Instance
from lcp_mip.scoring.diagnostics import Diagnostics, diagnose
from lcp_mip.scoring.log import Log
from lcp_mip.scoring.options import ScoreOptions
from lcp_mip.scoring.scorer import Scorer


def read_log(table: Any, **options: Any) -> Log:
    """The checked log in a data frame or a file; the keywords are those of `ScoreOptions`."""
    return Log.of(table, ScoreOptions.of(options))


def score(
    log: Any, *, progress: Callable[[Progress], None] | None = None, **options: Any
) -> tuple[Instance, Diagnostics]:
    """`cross_fit`, with the diagnostics of its scores."""
    clock = Clock(listener=progress)
    scorer = Scorer(read_log(log, **options), lambda: clock.report("fitting the models"))
    return scorer.instance(), diagnose(scorer)


def cross_fit(log: Any, **options: Any) -> Instance:
    """The log's cases with cross-fitted scores Γ; the keywords are those of `ScoreOptions`.

    Warns of clipped propensities and of columns left out. `score` gives the full diagnostics.
    """
    scorer = Scorer(read_log(log, **options))
    for note in (scorer.log.roles.caution, diagnose(scorer).clipping):
        if note:
            warnings.warn(note, stacklevel=2)
    return scorer.instance()
