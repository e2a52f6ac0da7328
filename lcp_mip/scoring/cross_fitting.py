"""From a log to an instance."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, Unpack

import numpy as np
import pandas as pd

from lcp_mip.core.arrays import Floats
from lcp_mip.core.clock import Clock, Progress
from lcp_mip.core.errors import located
from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.keywords import ScoreKeywords, with_options
from lcp_mip.core.names import name_key, position
from lcp_mip.core.record import ScoringRecord
from lcp_mip.scoring.diagnostics import Diagnostics, diagnose
from lcp_mip.scoring.log import Log, log_table
from lcp_mip.scoring.options import ScoreOptions
from lcp_mip.scoring.rewards import read_rewards
from lcp_mip.scoring.roles import roles_of
from lcp_mip.scoring.scorer import Scorer


def read_log(table: Any, **options: Any) -> Log:
    """The checked log in a data frame or a file; the keywords are those of `ScoreOptions`.

    An option for a formula that the log does not use is refused. The choice of models is never
    idle: the team records it for later logs, which may need them.
    """
    log = Log.of(table, ScoreOptions.of(options))
    skips = log.answered is not None and np.isnan(log.answered).any()
    of_people = "human" in log.roles.single or skips
    if log.options.label is not None and log.also.empty:
        clip = () if of_people else ("clip",)
        log.options.refuse("estimator", *clip, where="with --label, which gives every reward")
    elif log.known is not None and not of_people:
        log.options.refuse("clip", where="on given propensities")
    return log


def score(
    log: Any, *, progress: Callable[[Progress], None] | None = None, **options: Any
) -> tuple[Instance, Diagnostics]:
    """`cross_fit`, with the diagnostics of its scores."""
    clock, checked = Clock(listener=progress), read_log(log, **options)
    scorer = Scorer(checked, lambda: clock.report("fitting the models"))
    return scorer.instance(), diagnose(scorer)


@with_options(ScoreKeywords, ScoreOptions)
def cross_fit(log: Any, **keywords: Unpack[ScoreKeywords]) -> Instance:
    """Estimate what each action would have earned on each case of a log.

    Warns of doubts, hidden information, columns that were left out and clipped propensities.

    Parameters
    ----------
    log : table or path
        A row per past case: what was known, the action taken and the outcome.
    {options}

    Returns
    -------
    Instance
        The log's cases with their cross-fitted scores.

    Examples
    --------
    >>> import lcp_mip
    >>> lcp_mip.cross_fit("instances/logs/stylized.csv", action="action", reward="reward").actions
    ('0', '1')
    """
    scorer = Scorer(read_log(log, **keywords))
    diagnostics = diagnose(scorer)
    found = scorer.hidden.sentence if scorer.hidden.detected else None
    doubts = dict.fromkeys(each.doubt for each in scorer.confounding.values())
    for note in filter(None, (*doubts, found, *scorer.log.left_out, diagnostics.clipping)):
        warnings.warn(note, stacklevel=3)
    return scorer.instance()


def scorer_like(source: Any, scoring: ScoringRecord, **changes: Any) -> Scorer:
    """The models of a later log, by an earlier one's recipe but for these `changes` to its options.

    An action may be absent or rare in it, and people may have come and gone. Propensities that are
    given for it leave nothing to confound, so it may then lack columns that the models read.
    """
    table = log_table(source, _options_of(scoring))
    columns = list(table.columns)

    def present(names: Iterable[str | None]) -> list[str]:
        return [name for name in names if name and name_key(name) in map(name_key, columns)]

    is_trial = changes.get("propensity") is not None
    read = present(scoring.confounders) if is_trial else scoring.confounders
    with located("the earlier log's models read a column that this lacks"):
        confounders = [columns[position(name, columns, "column")] for name in read]
    unread = present([scoring.cluster, scoring.id] if scoring.unread is None else scoring.unread)
    used = {*confounders, *(columns[position(name, columns, "column")] for name in unread)}
    fitted: dict[str, Any] = {
        "exclude": [n for n in columns if n not in used and not n.startswith(CASE)],
        "id": next(iter(present([scoring.id])), None),
        "count": next(iter(present([scoring.count])), None),
        "keep": present(scoring.keep),
        "also": present(scoring.also) or None,
    }
    if is_trial:
        fitted |= {"features": present(scoring.features), "hidden": "auto"}
    return Scorer(Log.of(table, _options_of(scoring, **fitted | changes), scoring.actions))


def logged_outcomes(table: pd.DataFrame, scoring: ScoringRecord, action: str) -> Floats:
    """Each row's reward as this recipe defines it, with NaN where the outcome is blank.

    Only the `action` column and those that define the reward are read, whoever decided.
    """
    unread = dict.fromkeys(("human", "propensity", "id", "weight", "cluster", "keep", "also"))
    unread |= dict.fromkeys(("allowed", "count", "features"))
    options = _options_of(scoring, **unread, action=action, exclude=list(table.columns))
    return read_rewards(table, roles_of(table, options), options, [], scoring.actions).reward


def _options_of(scoring: ScoringRecord, **changes: Any) -> ScoreOptions:
    """The recorded options. The default model stands in for a user's own, which is not recorded."""
    names = {entry.name for entry in ScoreOptions.declared()} - {"confounders"}
    recorded = {name: scoring[name] for name in names if name in scoring}
    recorded["also"] = scoring.also or None
    for name in ("reward_model", "propensity_model"):
        if recorded[name] == "own":
            recorded[name] = "auto"
    return ScoreOptions.of(recorded | changes)
