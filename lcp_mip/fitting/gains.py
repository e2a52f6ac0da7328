"""What the saved team is worth on new cases, beside the humans and the AI alone."""

from dataclasses import dataclass, replace

import numpy as np

from lcp_mip.core.arrays import Floats
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.record import record_of
from lcp_mip.core.shares import shares_of
from lcp_mip.core.team import Decisions, Team
from lcp_mip.core.value import assess, best_human, deferral_costs, staff_costs
from lcp_mip.fitting.fitted import HeldoutValues, Method
from lcp_mip.fitting.leaves import reward_range
from lcp_mip.fitting.luck import Luck
from lcp_mip.validation.current import CurrentRule, against_current
from lcp_mip.validation.evaluation import RouteRow, deferral_table
from lcp_mip.validation.groups import Paired
from lcp_mip.validation.intervals import Estimate, estimate, is_gain
from lcp_mip.validation.reliance import doubt_on
from lcp_mip.validation.sensitivity import Logged, Sensitivity


@dataclass(frozen=True, eq=False)
class Measured:
    """A team on some cases. If they chose it, `luck` says how far they can flatter it."""

    team: Team
    paired: Paired
    luck: Luck | None = None

    def over(self, rival: Floats, *decided: Decisions) -> Estimate:
        """The gain over a fixed rival's rewards per case. A rule also passes what it `decided`."""
        gains = self.paired.team - rival
        if not gains.any():
            return Estimate(0.0, 0.0, 0.0)
        if self.luck:
            return self.luck.over(rival, *decided)
        return estimate(gains, self.paired.instance, of=[self.paired.decisions, *decided])

    def over_team(self, rival: "Measured") -> Estimate:
        if self.luck and rival.luck and (self.paired.team - rival.paired.team).any():
            return self.luck.over_team(rival.luck)
        return self.over(rival.paired.team, rival.paired.decisions)


def heldout_values(
    team: Measured,
    alone: Measured | None,
    method: Method,
    options: SolveOptions,
    logged: Logged | None,
) -> HeldoutValues:
    """`logged` is None where nothing can be said of hidden confounding."""
    instance, decided, staff = team.paired.instance, team.paired.decisions, team.paired.human
    assert staff is not None
    assessed = assess(decided, instance, options, shares_of(instance, options, options.constraints))
    least, most = reward_range(instance)
    costs, paid = deferral_costs(instance, options), staff_costs(instance, options)

    def mean(values: Floats) -> float:
        return float(np.average(values, weights=instance.weight))

    def level(measured: Measured, value: float, cost: float) -> Estimate:
        found = measured.over(np.zeros(len(instance))).moved_to(value)
        return found.within(least - cost, most - cost)

    # The gains come first, and the values follow from them, so that the figures add up. Scores can
    # promise more than there is to earn; a gain is then what is left between the two values.
    scored, widest = estimate(staff, instance), most - least + np.abs(costs).max()
    value = human = scored.within(least - mean(paid), most - mean(paid))
    gain = team.over(staff).within(-widest, widest)
    unclipped = scored.value + gain.value
    if (team.paired.team - staff).any():
        value = level(team, unclipped, mean(assessed.costs))
        if (value.value, human.value) != (unclipped, scored.value):
            gain = gain.moved_to(value.value - human.value)
    gain, against_human = _under_confounding(gain, team, None, logged)
    ai = over_ai = against_ai = None
    if alone:
        over_ai = team.over_team(alone).within(-widest, widest)
        ai = level(alone, unclipped - over_ai.value, 0.0)
        over_ai = over_ai.moved_to(value.value - ai.value)
        over_ai, against_ai = _under_confounding(over_ai, team, alone, logged)
    strengths = {"gain_over_human": against_human, "gain_over_ai": against_ai}
    saved = paid - assessed.costs
    routes = deferral_table(decided, instance, options, best_human(instance, options))
    # A doubt on the actions is also why a team that gives the AI no case was chosen.
    doubt = record_of(instance).doubts.get("action") or doubt_on(
        instance, instance.weight, [decided]
    )
    return HeldoutValues(
        method=method,
        cases=len(instance),
        team=value,
        human=human,
        ai=ai,
        gain_over_human=gain,
        gain_over_ai=over_ai,
        saved_cost=mean(saved),
        gain_in_outcomes=team.over(staff + saved) if saved.any() else gain,
        sensitivity={key: found for key, found in strengths.items() if found},
        deferral_rate=assessed.deferral_rate,
        routes=tuple(_within(row, least, most) for row in routes),
        uses=assessed.uses,
        doubt=None if is_gain(gain) else doubt,
    )


def current_rule(team: Measured, column: str) -> CurrentRule:
    """The comparison with the rule in use, free of the search's optimism."""
    instance = team.paired.instance
    found = against_current(team.team, instance, column, team.over)
    return replace(found, value=found.value.within(*reward_range(instance)))


def _under_confounding(
    gain: Estimate, team: Measured, rival: Measured | None, logged: Logged | None
) -> tuple[Estimate, Sensitivity | None]:
    """The gain, and if it is claimed, the confounding that would erase it.

    Scores for the worst case give no upper limit, so theirs is replaced by that of the best case.
    """
    if logged is None:
        return gain, None
    other, hidden = rival.team if rival else None, record_of(team.paired.instance).hidden_test
    if hidden.strength > 1 and gain.high is not None:
        best_case = logged.best_case(team.team, other, hidden.strength)
        gain = replace(gain, high=max(gain.high, best_case or gain.high))
    if not is_gain(gain):
        return gain, None
    assert team.paired.human is not None
    measured = team.paired.team - (rival.paired.team if rival else team.paired.human)
    found = team.paired.estimate(measured)
    assert found.low is not None and gain.low is not None
    return gain, logged.sensitivity(
        team.team, other, found.value - gain.value, found.low - gain.low
    )


def _within(row: RouteRow, least: float, most: float) -> RouteRow:
    human, ai = (None if x is None else min(max(x, least), most) for x in (row.human, row.ai))
    return replace(row, human=human, ai=ai)
