"""What a command works from: an instance, or a log with its scoring options."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lcp_mip.core.clock import Clock
from lcp_mip.core.constraints import Constraints
from lcp_mip.core.declaration import Count, checked, flag, no_effect
from lcp_mip.core.frames import as_frame, to_pandas
from lcp_mip.core.instance import GAMMA, Instance
from lcp_mip.core.names import name_key
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.team import Team
from lcp_mip.core.value_labels import recoded
from lcp_mip.io.instances import read_instance
from lcp_mip.io.tables import read_columns, read_header
from lcp_mip.scoring.options import ScoreOptions, split_keywords

if TYPE_CHECKING:
    from lcp_mip.scoring.log import Log
    from lcp_mip.scoring.scorer import Scorer


def read_source(
    source: Any, keywords: Mapping[str, Any], *, holds_out: bool = False
) -> "tuple[Instance | Log, int, dict[str, Any]]":
    """The instance or log, its number of folds, and the keywords that scoring leaves over.

    A table or file is an instance if it has `gamma:` columns. `holds_out` says that the caller
    values on forward folds.
    """
    source = to_pandas(source)
    scoring, others = split_keywords(keywords)
    is_log = "action" in scoring if is_pipe(source) else not has_scores(source)
    if is_log:
        from lcp_mip.scoring.cross_fitting import read_log  # loads scikit-learn

        limits = {e.name: others[e.name] for e in Constraints.declared() if e.name in others}
        log = read_log(source, **{"carry": Constraints(**limits).group_columns()} | scoring)
        folds = log.options.folds
        if holds_out:  # the first of the forward folds must be enough to cross-fit on
            log.require_cases(2 * folds, f"held-out values from {folds} folds need")
        return log, folds, others
    used = ["seed", "carry", "allowed", *(["folds"] if holds_out else [])]
    if unused := [name for name in scoring if name not in used]:
        raise no_effect(flag(unused[0]), "on an instance, which is already scored")
    folds = scoring.get("folds", ScoreOptions.folds)
    checked("folds", folds, Count(2))
    if isinstance(source, str | PathLike):
        source = read_instance(source)
    elif not isinstance(source, Instance):
        source = Instance.from_table(source)
    allowed = SolveOptions(allowed=scoring.get("allowed")).allowed  # checked as that option is
    return source.allowing(allowed), folds, others


def as_known_to(team: Team, source: Any, cases: "Instance | Log") -> Any:
    """The source's `cases`, read as the team knows its columns. None if they cannot be."""
    is_file = isinstance(source, str | PathLike)
    if isinstance(source, Instance) or is_pipe(source):
        return None
    if isinstance(cases, Instance):
        if is_file:
            return read_instance(source, team=team)
        return Instance.from_table(recoded(source, team.features))
    from lcp_mip.scoring.counts import counted_rows

    count = cases.roles.single.get("count")
    wanted = {name_key(name) for name in (*(f.name for f in team.features), count) if name}
    if is_file:
        source = read_columns(source, features=team.features, only=lambda n: name_key(n) in wanted)
    table = as_frame(recoded(source, team.features))
    table = table.iloc[counted_rows(table[count])] if count else table
    is_whole = len(table) == len(cases) and wanted <= set(map(name_key, table.columns))
    return table if is_whole else None


def model_threads(cases: "Instance | Log", threads: int | None) -> AbstractContextManager[Any]:
    """Within this, the models of a log use at most so many threads."""
    if isinstance(cases, Instance):
        return nullcontext()
    from lcp_mip.scoring.threads import native_pools  # loads scikit-learn

    return native_pools().limit(limits=threads)


def scored(
    cases: "Instance | Log", clock: Clock, varies_hidden: bool = False
) -> "tuple[Instance, Scorer | None, list[str]]":
    """All cases as an instance; from a log also its models, and the notes on them."""
    if isinstance(cases, Instance):
        return cases, None, []
    from lcp_mip.scoring.diagnostics import diagnose
    from lcp_mip.scoring.scorer import Scorer

    clock.report("scoring the log")
    scorer = Scorer(cases, clock.check)
    found = [scorer.hidden.sentence] if scorer.hidden.detected else []
    if found and varies_hidden:
        found = [
            "People see something that the log does not record. `fit` would allow for it at "
            f"strength {scorer.hidden.strength:g}."
        ]
    return scorer.instance(), scorer, [*found, *diagnose(scorer).cautions]


def is_pipe(source: Any) -> bool:
    """A pipe can be read only once, so nobody may look at its header first."""
    return isinstance(source, str | PathLike) and Path(source).expanduser().is_fifo()


def has_scores(source: Any) -> bool:
    """Whether this is an instance, or a table or file with `gamma:` columns."""
    if isinstance(source, str | PathLike):
        header = read_header(source)
    else:
        header = list(source if isinstance(source, dict) else getattr(source, "columns", ()))
    return isinstance(source, Instance) or any(str(name).startswith(GAMMA) for name in header)
