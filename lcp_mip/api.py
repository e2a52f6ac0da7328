"""`solve` and `polish` with keywords, where the layers below take options and a clock."""

from typing import Unpack

from lcp_mip.core.classes import Linear
from lcp_mip.core.clock import Clock
from lcp_mip.core.instance import Instance
from lcp_mip.core.keywords import CertifyKeywords, SolveKeywords, with_options
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.team import Team
from lcp_mip.fitting.options import CertifyOptions
from lcp_mip.reduction import grids, polishing
from lcp_mip.reduction.alternatives import solving, with_alternatives
from lcp_mip.reduction.solve import solve as solve_instance

_FROM_THE_TEAM = dict.fromkeys(("min_leaf", "leaf_penalty", "cost", "overlap"))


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
    chosen = CertifyOptions.of(options)
    return solve_with(instance, chosen, Clock(chosen.time_limit, chosen.progress))


def solve_with(instance: Instance, options: CertifyOptions, clock: Clock) -> Result:
    if options.certify:
        from lcp_mip.fitting.certify import solve_and_certify

        return solve_and_certify(instance, options, clock)
    result = solve_instance(instance, options, clock)
    if not options.alternatives:
        return result
    with clock:
        return with_alternatives(result, instance, options, solving(grids.ONE_SOLVE), clock)


@with_options(SolveKeywords, SolveOptions, without=("levels", "ridge"), defaults=_FROM_THE_TEAM)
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
    classes = {"policy": Linear(), "router": None if team.router is None else Linear()}
    chosen = SolveOptions.of(vars(team.conditions) | classes | options)
    return polishing.polish(instance, team, chosen, Clock(chosen.time_limit, chosen.progress))
