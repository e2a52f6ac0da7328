"""Exact, gradient and baseline methods side by side, on the same cases and the same folds."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, islice
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

from lcp_mip.core.clock import Clock, Stopped
from lcp_mip.core.errors import InputError, located
from lcp_mip.core.hook import late_bound
from lcp_mip.core.instance import Instance
from lcp_mip.core.keywords import LogKeywords, with_options
from lcp_mip.core.options import CompareOptions, SolveOptions
from lcp_mip.core.plain import plain_fields
from lcp_mip.core.result import Result
from lcp_mip.core.shares import shares_of
from lcp_mip.core.staff import staff_rewards, staffed_like
from lcp_mip.core.team import Decisions, Team
from lcp_mip.core.value import Assessment, assess, decisions_on, deferral_costs
from lcp_mip.io.decisions import read_decisions
from lcp_mip.io.teams import load_team
from lcp_mip.scoring.options import ScoreOptions
from lcp_mip.validation.folds import STAFF, Fold, Heldout, forward_folds, hold_out, missing_folds
from lcp_mip.validation.intervals import Estimate, estimate
from lcp_mip.validation.methods import EXACT, GRADIENT, Trained, train_methods
from lcp_mip.validation.sources import as_known_to, model_threads, read_source, scored

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class MethodResult:
    """`value`, `deferral_rate` and the `broken` constraints are in-sample.

    `difference` is the held-out value less the exact team's, paired by case. The figures are None
    where the method found no team.
    """

    status: str
    seconds: float
    value: float | None = None
    deferral_rate: float | None = None
    heldout: Estimate | None = None
    difference: Estimate | None = None
    broken: tuple[str, ...] = ()
    team: Team | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Given:
    """A team or a table of decisions from elsewhere, valued on all cases.

    `distance` is the exact team's in-sample value less this one's.
    """

    value: float
    low: float | None
    high: float | None
    deferral_rate: float
    distance: float | None
    broken: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """`exact` is the solve of "hai-dr" on all cases; None if the run was stopped before it."""

    status: str
    seconds: float
    methods: Mapping[str, MethodResult] = field(default_factory=dict)
    given: Mapping[str, Given] = field(default_factory=dict)
    exact: Result | None = None
    heldout_cases: int = 0
    approximate: bool = False
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The comparison as plain JSON values."""
        return plain_fields(self)

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """The comparison as a Matplotlib figure, also saved to `path` if there is one."""
        return late_bound("report.canvas:saved")(
            late_bound("report.method_charts:comparison_plot")(self), path
        )

    def __str__(self) -> str:
        return late_bound("report.comparisons:comparison_text")(self)


@with_options(LogKeywords, ScoreOptions, CompareOptions, without=("checkpoint", "estimator"))
def compare(
    source: Any,
    *,
    teams: Any = None,
    decisions: Any = None,
    heldout: bool = True,
    **keywords: Unpack[LogKeywords],
) -> Comparison:
    """Put the exact team beside the scorecard and gradient teams and the paper's baselines.

    Parameters
    ----------
    source : Instance, table or path
        An instance, or a log with the options that score it.
    teams : Team or path, or a list or mapping of them
        Teams from elsewhere, to value on the same cases.
    decisions : table or path, or a list or mapping of them
        Decisions from elsewhere: an `action` and perhaps a `route` per case.
    heldout : bool
        Whether to value each method on held-out folds too.
    {options}

    Returns
    -------
    Comparison
        Its `methods` by name. It prints as a table, and has `plot`.

    Examples
    --------
    >>> import lcp_mip
    >>> methods = lcp_mip.compare("instances/tiny.csv", heldout=False).methods
    >>> methods["hai-dr"].value >= methods["dr-ai"].value
    True
    """
    loaded = {
        name: team if isinstance(team, Team) else load_team(team)
        for name, team in _by_name(teams, "team").items()
    }
    tables = _by_name(decisions, "decisions")
    if twice := loaded.keys() & tables.keys():
        raise InputError(f"{min(twice)!r} names both a team and decisions; rename one")
    cases, folds, solving = read_source(source, keywords, holds_out=heldout)
    options = CompareOptions.of(solving)

    clock = Clock(options.time_limit, options.progress)
    with clock, model_threads(cases, options.threads):
        try:
            instance, scorer, notes = scored(cases, clock)
            steps = forward_folds(scorer or instance, folds, options.seed, clock)
            first = list(islice(steps, int(heldout)))  # folds that cannot be made fail early
        except Stopped:
            return Comparison(status=clock.reason or "time_limit", seconds=clock.seconds)
        if "case:estimator" in instance.cases:
            kind = instance.cases["case:estimator"].iloc[0]
            notes.append(f"The instance holds {kind} scores, so every method is trained on those.")
        if options.min_leaf > 1:
            notes.append(f"--min-leaf binds neither {GRADIENT} nor a router that comes second.")
        if options.monotone:
            notes.append(f"--monotone does not bind {GRADIENT}, a black box or a given team.")
        shares = shares_of(instance, options.conditions, options.constraints)

        def assessed(decided: Decisions) -> Assessment:
            return assess(decided, instance, options.conditions, shares)

        outside = {
            name: _assessed_team(name, team, as_known_to(team, source, cases), instance, options)
            for name, team in loaded.items()
        }
        for name, table in tables.items():
            outside[name] = assessed(read_decisions(table, instance))
        # Work grows with the cases trained on, and the held-out folds together see (folds - 1) / 2.
        share = 2 / (folds + 1) if heldout else 1.0
        trained = train_methods(instance, scorer, options, clock.part(share))
        exact = trained[EXACT].result if EXACT in trained else None
        held = None
        if heldout and exact and exact.team:
            held = _hold_out(chain(first, steps), folds, options, clock, notes)

        found = {k: assessed(m.decide(instance, None)) for k, m in trained.items() if m.decide}
        if STAFF in found:  # on their own cases people earned the logged reward, not a score
            staff = staff_rewards(instance, deferral_costs(instance, options))
            found[STAFF] = replace(found[STAFF], value=estimate(staff, instance).value)
        methods = {k: _method(k, method, found.get(k), held) for k, method in trained.items()}
        return Comparison(
            status=clock.reason or (exact.status if exact else "interrupted"),
            seconds=clock.seconds,
            methods=methods,
            given={name: _given(each, instance, exact) for name, each in outside.items()},
            exact=exact,
            heldout_cases=len(held.instance) if held else 0,
            approximate=bool(held and held.approximate),
            notes=tuple(notes),
        )


def _by_name(given: Any, kind: str) -> dict[str, Any]:
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    entries = given if isinstance(given, list | tuple) else [given]
    return {
        str(entry) if isinstance(entry, str | PathLike) else f"{kind} {number}": entry
        for number, entry in enumerate(entries, start=1)
    }


def _assessed_team(
    name: str, team: Team, cases: Any, instance: Instance, options: SolveOptions
) -> Assessment:
    instance = staffed_like(instance, team.humans)
    with located(f"{name} does not fit these cases"):
        shares = shares_of(instance, options, options.constraints)
        decided = decisions_on(team, instance, warn=True, cases=cases)
        return assess(decided, instance, options, shares)


def _hold_out(
    steps: Iterator[Fold], folds: int, options: SolveOptions, clock: Clock, notes: list[str]
) -> Heldout[str] | None:
    cut_short: set[str] = set()
    options = replace(options, warm_start=None)  # a fold has other thresholds

    def choose(fold: Fold, part: Clock) -> dict[str, Decisions] | None:
        trained = train_methods(fold.train, fold.scorer, options, part)
        if clock.reason == "interrupted" or trained[EXACT].decide is None:
            return None
        cut_short.update(name for name, method in trained.items() if method.status == "time_limit")
        return {k: m.decide(fold.test, fold.test_log) for k, m in trained.items() if m.decide}

    held = hold_out(steps, choose, options.conditions, clock)
    notes += missing_folds(held, folds - 1)
    if cut_short:
        notes.append(f"In held-out folds the time limit cut short {', '.join(sorted(cut_short))}.")
    return held


def _method(
    name: str, trained: Trained, assessed: Assessment | None, held: Heldout[str] | None
) -> MethodResult:
    method = MethodResult(status=trained.status, seconds=trained.seconds)
    if assessed is None:
        return method
    if held and name in held.assessments:
        method = replace(method, heldout=held.value(name), difference=held.value(name, less=EXACT))
    return replace(
        method,
        value=assessed.value,
        deferral_rate=assessed.deferral_rate,
        broken=_broken(assessed),
        team=trained.result.team if trained.result else None,
    )


def _given(assessed: Assessment, instance: Instance, exact: Result | None) -> Given:
    return Given(
        **asdict(estimate(assessed.rewards, instance)),
        deferral_rate=assessed.deferral_rate,
        distance=None if exact is None or exact.value is None else exact.value - assessed.value,
        broken=_broken(assessed),
    )


def _broken(assessed: Assessment) -> tuple[str, ...]:
    return tuple(use.name for use in assessed.uses if not use.met)
