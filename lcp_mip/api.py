"""The public functions whose options are also those of a command.

Each spells out its keywords, for editors and type checkers. Their meanings and checks are declared
once, in the dataclasses that `_described` names; tests/test_api.py holds the two together. The
work is imported when it is called, so that `solve` does not wait for scikit-learn or Pyomo.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

from lcp_mip.core.classes import Linear
from lcp_mip.core.clock import Clock, Listener
from lcp_mip.core.declaration import Options
from lcp_mip.core.options import SolveOptions
from lcp_mip.fitting.options import CertifyOptions, FitOptions
from lcp_mip.scoring.options import ScoreOptions

if TYPE_CHECKING:
    from lcp_mip.core.classes import RuleClass
    from lcp_mip.core.constraints import Share
    from lcp_mip.core.instance import Instance
    from lcp_mip.core.result import Result
    from lcp_mip.core.rules import Rule
    from lcp_mip.core.team import Team
    from lcp_mip.fitting.fitted import Fit
    from lcp_mip.reduction.flow_model import FlowModel
    from lcp_mip.validation.comparison import Comparison
    from lcp_mip.validation.frontier import Frontier

    ClassSpec = str | RuleClass | Sequence[Rule]
    Constraints = Sequence[Share | Callable[[Instance], Share]]
    Column = Hashable
    Columns = str | Iterable[Column]
    Location = str | PathLike[str]
    NumberByName = Mapping[Any, float]
    ColumnByName = Mapping[Any, Column]
    ValueByName = Mapping[Any, float | str]

Function = TypeVar("Function", bound=Callable[..., Any])


def _described(*declarations: type[Options]) -> Callable[[Function], Function]:
    """Puts each keyword's declared description in place of `{options}` in the docstring."""
    helps: dict[str, str] = {}
    for declaration in declarations:
        helps |= declaration.descriptions()

    def describe(function: Function) -> Function:
        doc = inspect.getdoc(function) or ""
        entries = [
            f"{name} : {parameter.annotation}\n    {helps[name]}"
            for name, parameter in inspect.signature(function).parameters.items()
            if name in helps and f"\n{name} : " not in doc
        ]
        function.__doc__ = doc.replace("{options}", "\n".join(entries))
        return function

    return describe


def _given(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments of a call that differ from their defaults."""
    return {
        name: arguments[name]
        for name, default in (function.__kwdefaults__ or {}).items()
        if type(arguments[name]) is not type(default) or arguments[name] != default
    }


@_described(ScoreOptions, FitOptions)
def fit(
    log: Any,
    *,
    action: Column | Columns | None = None,
    reward: Column | None = None,
    good: object = None,
    minimize: bool = False,
    exclude: Columns | None = None,
    human: Column | None = None,
    label: Column | None = None,
    payoff: Any = None,
    known_reward: NumberByName | None = None,
    action_cost: ValueByName | None = None,
    allowed: ColumnByName | None = None,
    hidden: float | str = "auto",
    also: Columns | None = None,
    features: Columns | None = None,
    confounders: Columns | None = None,
    propensity: Any = None,
    id: Column | None = None,
    weight: Column | None = None,
    count: Column | None = None,
    cluster: Column | None = None,
    keep: Columns | None = None,
    missing_reward: str = "error",
    estimator: str = "dr",
    reward_model: Any = "auto",
    propensity_model: Any = "auto",
    clip: float | None = None,
    folds: int = 5,
    policy: ClassSpec = "auto",
    router: ClassSpec | None = "auto",
    max_bins: int | str = "auto",
    levels: str = "auto",
    min_leaf: int | None = None,
    leaf_penalty: float = 0.0,
    cost: float | NumberByName = 0.0,
    max_deferral: float | None = None,
    min_deferral: float | None = None,
    capacity: NumberByName | None = None,
    max_ai_share: NumberByName | None = None,
    max_share: ValueByName | None = None,
    parity: NumberByName | None = None,
    action_parity: NumberByName | None = None,
    no_harm: Columns | None = None,
    at_least: ValueByName | None = None,
    at_most: ValueByName | None = None,
    constraints: Constraints = (),
    overlap: str | bool = "on",
    solver: str = "auto",
    formulation: str = "path",
    presolve: str | bool = "on",
    time_limit: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    checkpoint: Location | None = None,
    scheduler: Any = None,
    warm_start: Team | None = None,
    progress: Listener | None = None,
    heldout: bool = True,
    test_from: Mapping[str, Any] | None = None,
    current: Column | None = None,
    by: Columns | None = None,
) -> Fit:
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

    return fit_team(log, **_given(fit, locals()))


@_described(ScoreOptions)
def cross_fit(
    log: Any,
    *,
    action: Column | Columns | None = None,
    reward: Column | None = None,
    good: object = None,
    minimize: bool = False,
    exclude: Columns | None = None,
    human: Column | None = None,
    label: Column | None = None,
    payoff: Any = None,
    known_reward: NumberByName | None = None,
    action_cost: ValueByName | None = None,
    allowed: ColumnByName | None = None,
    hidden: float | str = "auto",
    also: Columns | None = None,
    features: Columns | None = None,
    confounders: Columns | None = None,
    propensity: Any = None,
    id: Column | None = None,
    weight: Column | None = None,
    count: Column | None = None,
    cluster: Column | None = None,
    keep: Columns | None = None,
    missing_reward: str = "error",
    estimator: str = "dr",
    reward_model: Any = "auto",
    propensity_model: Any = "auto",
    clip: float | None = None,
    folds: int = 5,
    seed: int = 0,
) -> Instance:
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

    return score_log(log, **_given(cross_fit, locals()))


@_described(CertifyOptions)
def solve(
    instance: Instance,
    *,
    policy: ClassSpec = "auto",
    router: ClassSpec | None = "auto",
    max_bins: int | str = "auto",
    levels: str = "single",
    min_leaf: int = 1,
    leaf_penalty: float = 0.0,
    cost: float | NumberByName = 0.0,
    max_deferral: float | None = None,
    min_deferral: float | None = None,
    capacity: NumberByName | None = None,
    max_ai_share: NumberByName | None = None,
    max_share: ValueByName | None = None,
    parity: NumberByName | None = None,
    action_parity: NumberByName | None = None,
    no_harm: Columns | None = None,
    at_least: ValueByName | None = None,
    at_most: ValueByName | None = None,
    constraints: Constraints = (),
    allowed: ColumnByName | None = None,
    overlap: str | bool = "on",
    solver: str = "auto",
    formulation: str = "path",
    presolve: str | bool = "on",
    time_limit: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    checkpoint: Location | None = None,
    scheduler: Any = None,
    warm_start: Team | None = None,
    progress: Listener | None = None,
    certify: bool = False,
) -> Result:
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
    options = CertifyOptions.of(_given(solve, locals()))
    if options.certify:
        from lcp_mip.fitting.certificate import solve_and_certify as solve_instance
    else:
        from lcp_mip.reduction.solve import solve as solve_instance

    return solve_instance(instance, options, Clock(options.time_limit, options.progress))


@_described(ScoreOptions, SolveOptions)
def frontier(
    source: Any,
    *,
    budgets: Iterable[float] | None = None,
    vary: str = "max-deferral",
    heldout: bool = True,
    action: Column | Columns | None = None,
    reward: Column | None = None,
    good: object = None,
    minimize: bool = False,
    exclude: Columns | None = None,
    human: Column | None = None,
    label: Column | None = None,
    payoff: Any = None,
    known_reward: NumberByName | None = None,
    action_cost: ValueByName | None = None,
    allowed: ColumnByName | None = None,
    hidden: float | str = "auto",
    also: Columns | None = None,
    features: Columns | None = None,
    confounders: Columns | None = None,
    propensity: Any = None,
    id: Column | None = None,
    weight: Column | None = None,
    count: Column | None = None,
    cluster: Column | None = None,
    keep: Columns | None = None,
    missing_reward: str = "error",
    estimator: str = "dr",
    reward_model: Any = "auto",
    propensity_model: Any = "auto",
    clip: float | None = None,
    folds: int = 5,
    policy: ClassSpec = "auto",
    router: ClassSpec | None = "auto",
    max_bins: int | str = "auto",
    levels: str = "single",
    min_leaf: int = 1,
    leaf_penalty: float = 0.0,
    cost: float | NumberByName = 0.0,
    max_deferral: float | None = None,
    min_deferral: float | None = None,
    capacity: NumberByName | None = None,
    max_ai_share: NumberByName | None = None,
    max_share: ValueByName | None = None,
    parity: NumberByName | None = None,
    action_parity: NumberByName | None = None,
    no_harm: Columns | None = None,
    at_least: ValueByName | None = None,
    at_most: ValueByName | None = None,
    constraints: Constraints = (),
    overlap: str | bool = "on",
    solver: str = "auto",
    formulation: str = "path",
    presolve: str | bool = "on",
    time_limit: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    checkpoint: Location | None = None,
    scheduler: Any = None,
    warm_start: Team | None = None,
    progress: Listener | None = None,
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

    return find_frontier(source, **_given(frontier, locals()))


@_described(ScoreOptions, SolveOptions)
def compare(
    source: Any,
    *,
    teams: Any = None,
    decisions: Any = None,
    heldout: bool = True,
    action: Column | Columns | None = None,
    reward: Column | None = None,
    good: object = None,
    minimize: bool = False,
    exclude: Columns | None = None,
    human: Column | None = None,
    label: Column | None = None,
    payoff: Any = None,
    known_reward: NumberByName | None = None,
    action_cost: ValueByName | None = None,
    allowed: ColumnByName | None = None,
    hidden: float | str = "auto",
    also: Columns | None = None,
    features: Columns | None = None,
    confounders: Columns | None = None,
    propensity: Any = None,
    id: Column | None = None,
    weight: Column | None = None,
    count: Column | None = None,
    cluster: Column | None = None,
    keep: Columns | None = None,
    missing_reward: str = "error",
    reward_model: Any = "auto",
    propensity_model: Any = "auto",
    clip: float | None = None,
    folds: int = 5,
    policy: ClassSpec = "auto",
    router: ClassSpec | None = "auto",
    max_bins: int | str = "auto",
    levels: str = "single",
    min_leaf: int = 1,
    leaf_penalty: float = 0.0,
    cost: float | NumberByName = 0.0,
    max_deferral: float | None = None,
    min_deferral: float | None = None,
    capacity: NumberByName | None = None,
    max_ai_share: NumberByName | None = None,
    max_share: ValueByName | None = None,
    parity: NumberByName | None = None,
    action_parity: NumberByName | None = None,
    no_harm: Columns | None = None,
    at_least: ValueByName | None = None,
    at_most: ValueByName | None = None,
    constraints: Constraints = (),
    overlap: str | bool = "on",
    solver: str = "auto",
    formulation: str = "path",
    presolve: str | bool = "on",
    time_limit: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    scheduler: Any = None,
    warm_start: Team | None = None,
    progress: Listener | None = None,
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

    return compare_methods(source, **_given(compare, locals()))


@_described(SolveOptions)
def polish(
    instance: Instance,
    team: Team,
    *,
    policy: ClassSpec = "auto",
    router: ClassSpec | None = "auto",
    max_bins: int | str = "auto",
    min_leaf: int | None = None,
    leaf_penalty: float | None = None,
    cost: float | NumberByName | None = None,
    max_deferral: float | None = None,
    min_deferral: float | None = None,
    capacity: NumberByName | None = None,
    max_ai_share: NumberByName | None = None,
    max_share: ValueByName | None = None,
    parity: NumberByName | None = None,
    action_parity: NumberByName | None = None,
    no_harm: Columns | None = None,
    at_least: ValueByName | None = None,
    at_most: ValueByName | None = None,
    constraints: Constraints = (),
    allowed: ColumnByName | None = None,
    overlap: str | bool | None = None,
    solver: str = "auto",
    formulation: str = "path",
    presolve: str | bool = "on",
    time_limit: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    checkpoint: Location | None = None,
    scheduler: Any = None,
    warm_start: Team | None = None,
    progress: Listener | None = None,
) -> Result:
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
    options = SolveOptions.of(vars(team.conditions) | classes | _given(polish, locals()))
    return polish_team(instance, team, options, Clock(options.time_limit, options.progress))


@_described(SolveOptions)
def flow_model(
    instance: Instance,
    *,
    policy: ClassSpec = "auto",
    router: ClassSpec | None = "auto",
    max_bins: int | str = "auto",
    levels: str = "single",
    min_leaf: int = 1,
    leaf_penalty: float = 0.0,
    cost: float | NumberByName = 0.0,
    max_deferral: float | None = None,
    min_deferral: float | None = None,
    capacity: NumberByName | None = None,
    max_ai_share: NumberByName | None = None,
    max_share: ValueByName | None = None,
    parity: NumberByName | None = None,
    action_parity: NumberByName | None = None,
    no_harm: Columns | None = None,
    at_least: ValueByName | None = None,
    at_most: ValueByName | None = None,
    constraints: Constraints = (),
    allowed: ColumnByName | None = None,
    overlap: str | bool = "on",
    solver: str = "auto",
    formulation: str = "flow",
    presolve: str | bool = "on",
    time_limit: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    warm_start: Team | None = None,
    progress: Listener | None = None,
) -> FlowModel:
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

    return build_model(instance, **_given(flow_model, locals()))
