"""The public functions whose options are also those of a command.

The work is imported when it is called, so that `solve` does not wait for scikit-learn or Pyomo.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack

from lcp_mip.core.classes import Linear
from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.fitting.options import CertifyOptions, FitOptions
from lcp_mip.keywords import (
    CertifyKeywords,
    FitKeywords,
    LogKeywords,
    ScoreKeywords,
    SolveKeywords,
    given,
    with_options,
)
from lcp_mip.scoring.options import ScoreOptions

if TYPE_CHECKING:
    from lcp_mip.core.instance import Instance
    from lcp_mip.core.result import Result
    from lcp_mip.core.team import Team
    from lcp_mip.fitting.fitted import Fit
    from lcp_mip.reduction.flow_model import FlowModel
    from lcp_mip.validation.comparison import Comparison
    from lcp_mip.validation.frontier import Frontier

_FROM_THE_TEAM = dict.fromkeys(("min_leaf", "leaf_penalty", "cost", "overlap"))


@with_options(FitKeywords, ScoreOptions, FitOptions)
def fit(log: Any, *, heldout: bool = True, **options: Unpack[FitKeywords]) -> Fit:
    """Choose a team for a log of decisions, and say what it is worth on new cases.

    The log is scored, the classes and the leaf size are chosen unless given, and the best team of
    those classes is proved optimal, unless one from smoothed scores does better on held-out cases.
    `time_limit` and Ctrl-C keep what has been found.

    Parameters
    ----------
    log : table, path or Instance
        A row per past case: what was known, the action taken and the outcome.
    heldout : bool
        Whether to value the team on new cases, which takes part of the time.
    {options}

    Returns
    -------
    Fit
        The `team`, its `heldout` values, and the `result` of the final solve. It prints as a
        summary, and `save_report` writes a page.

    Examples
    --------
    >>> import lcp_mip
    >>> found = lcp_mip.fit("instances/logs/stylized.csv", action="action", reward="reward")
    >>> found.heldout.gain_over_human.low > 0
    True
    """
    from lcp_mip.fitting.fit import fit as fit_team

    return fit_team(log, heldout=heldout, **given(fit, options))


@with_options(ScoreKeywords, ScoreOptions)
def cross_fit(log: Any, **options: Unpack[ScoreKeywords]) -> Instance:
    """Estimate what each action would have earned on each case of a log.

    Warns of clipped propensities, and of columns that were left out.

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
    from lcp_mip.scoring.cross_fitting import cross_fit as score_log

    return score_log(log, **given(cross_fit, options))


@with_options(CertifyKeywords, CertifyOptions)
def solve(instance: Instance, **options: Unpack[CertifyKeywords]) -> Result:
    """Find the best team for an instance in a class of rules, with a proof or a bound.

    Parameters
    ----------
    instance : Instance
        The cases and their scores.
    {options}

    Returns
    -------
    Result
        The `team`, its in-sample `value`, the `bound` on its class, and the `status`.

    Examples
    --------
    >>> import lcp_mip
    >>> instance = lcp_mip.read_instance("instances/tiny.csv")
    >>> result = lcp_mip.solve(instance, policy="tree:1")
    >>> result.status, round(result.value, 3)
    ('optimal', 3.417)
    """
    chosen = CertifyOptions.of(given(solve, options))
    if chosen.certify:
        from lcp_mip.fitting.certificate import solve_and_certify as solve_instance
    else:
        from lcp_mip.reduction.solve import solve as solve_instance

    return solve_instance(instance, chosen, Clock(chosen.time_limit, chosen.progress))


@with_options(LogKeywords, ScoreOptions, SolveOptions)
def frontier(
    source: Any,
    *,
    budgets: Iterable[float] | None = None,
    vary: str = "max-deferral",
    heldout: bool = True,
    **options: Unpack[LogKeywords],
) -> Frontier:
    """Find the best team under each of several budgets.

    `time_limit` covers everything, and half of it is kept for the held-out values.

    Parameters
    ----------
    source : Instance, table or path
        An instance, or a log with the options that score it.
    budgets : iterable of float
        The values of the limit that varies. By default 0, 0.1, ..., 1.
    vary : str
        What varies: "max-deferral", "max-share:ACTION" or "hidden".
    heldout : bool
        Whether to value each budget on held-out folds too.
    {options}

    Returns
    -------
    Frontier
        Its `points`, by rising budget. It prints as a table, and has `to_table` and `plot`.

    Examples
    --------
    >>> import lcp_mip
    >>> found = lcp_mip.frontier("instances/tiny.csv", budgets=[0, 1], heldout=False)
    >>> found.points[0].result.deferral_rate
    0.0
    """
    from lcp_mip.validation.frontier import frontier as find_frontier

    return find_frontier(
        source, budgets=budgets, vary=vary, heldout=heldout, **given(frontier, options)
    )


@with_options(LogKeywords, ScoreOptions, SolveOptions, without=("checkpoint", "estimator"))
def compare(
    source: Any,
    *,
    teams: Any = None,
    decisions: Any = None,
    heldout: bool = True,
    **options: Unpack[LogKeywords],
) -> Comparison:
    """Put the exact team beside the gradient team and the paper's baselines.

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
    from lcp_mip.validation.comparison import compare as compare_methods

    return compare_methods(
        source, teams=teams, decisions=decisions, heldout=heldout, **given(compare, options)
    )


@with_options(SolveKeywords, SolveOptions, without=("levels",), defaults=_FROM_THE_TEAM)
def polish(instance: Instance, team: Team, **options: Unpack[SolveKeywords]) -> Result:
    """Find the optimum over linear classes that a logistic team's boundaries have joined.

    The team's own costs and limits hold unless replaced. It is among the candidates, so unless it
    breaks a limit, the optimum is worth at least as much in-sample.

    Parameters
    ----------
    instance : Instance
        The cases and their scores.
    team : Team
        A team of the class "logistic".
    policy : str or Linear
        A linear class; "auto" is linear:1.
    router : str or Linear or None
        A linear class; "auto" is linear:1, or None if the team has no router.
    {options}

    Returns
    -------
    Result
        As from `solve`.

    Examples
    --------
    >>> import lcp_mip
    >>> instance = lcp_mip.read_instance("instances/tiny.csv")
    >>> gradient = lcp_mip.solve(instance, policy="logistic")
    >>> lcp_mip.polish(instance, gradient.team).value >= gradient.value
    True
    """
    from lcp_mip.reduction.polishing import polish as polish_team

    classes = {"policy": Linear(), "router": None if team.router is None else Linear()}
    chosen = SolveOptions.of(vars(team.conditions) | classes | given(polish, options))
    return polish_team(instance, team, chosen, Clock(chosen.time_limit, chosen.progress))


@with_options(
    SolveKeywords,
    SolveOptions,
    without=("checkpoint", "scheduler"),
    defaults={"formulation": "flow"},
)
def flow_model(instance: Instance, **options: Unpack[SolveKeywords]) -> FlowModel:
    """Build the flow MIP of an instance: a Pyomo model, to which you can add constraints.

    Parameters
    ----------
    instance : Instance
        The cases and their scores.
    {options}

    Returns
    -------
    FlowModel
        Its `model`, expressions for writing constraints, and `solve` and `write`.

    Examples
    --------
    >>> import lcp_mip, pyomo.environ as pyo
    >>> flow = lcp_mip.flow_model(lcp_mip.read_instance("instances/tiny.csv"), policy="tree:1")
    >>> flow.model.review = pyo.Constraint(expr=flow.deferred(0) == 1)
    >>> round(flow.solve().value, 3)
    3.0
    """
    from lcp_mip.reduction.flow_model import flow_model as build_model

    return build_model(instance, **given(flow_model, options))
