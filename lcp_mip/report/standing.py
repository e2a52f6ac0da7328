"""A team beside its rivals: what a fit and an evaluation have in common."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from lcp_mip.core.hidden import Hidden
from lcp_mip.core.instance import Instance
from lcp_mip.core.record import record_of
from lcp_mip.core.staff import is_dealt
from lcp_mip.core.team import Team
from lcp_mip.fitting.fitted import Fit, HeldoutValues, Method
from lcp_mip.report.colors import AI_COLOR, HUMAN_COLOR, MUTED_COLOR
from lcp_mip.report.layout import Table, capital, shown
from lcp_mip.report.outcome import Outcome
from lcp_mip.report.tables import side_by_side
from lcp_mip.validation.current import CurrentRule
from lcp_mip.validation.evaluation import Evaluation
from lcp_mip.validation.evidence import Design
from lcp_mip.validation.intervals import Estimate, is_gain
from lcp_mip.validation.sensitivity import Sensitivity

Source = Method | Design | Literal["in_sample"]
Finding = Literal[
    "gain", "loss", "open", "no_interval", "unchanged", "doubt", "in_sample", "no_comparison"
]


class Rival(NamedTuple):
    """Another way of deciding: its mean reward, and the team's paired gain over it."""

    name: str
    value: Estimate
    gain: Estimate
    color: str


@dataclass(frozen=True)
class Standing:
    """A team's `value` and other `figures`, and the `source` of the cases that gave them.

    `figures` and `value` are None for a fit that valued nothing. `hidden` is what the scores allow
    for. A search was `cut_short` if more time could have raised the lower limit.
    """

    team: Team
    instance: Instance
    current: CurrentRule | None
    hidden: Hidden
    source: Source
    deferral_rate: float
    figures: HeldoutValues | Evaluation | None = None
    value: Estimate | None = None
    cut_short: bool = False

    @classmethod
    def of(cls, found: Fit | Evaluation) -> "Standing":
        """A fit must have a team."""
        assert found.team is not None and found.instance is not None
        standing = partial(cls, found.team, found.instance, found.current)
        if isinstance(found, Evaluation):
            source: Source = "in_sample" if found.in_sample else found.design
            return standing(_hidden(found), source, found.deferral_rate, found, found.overall.team)
        if (held := found.heldout) is None:
            return standing(found.hidden, "in_sample", found.result.deferral_rate or 0.0)
        hurried = found.stopped == "time_limit" and held.method == "class"
        return standing(found.hidden, held.method, held.deferral_rate, held, held.team, hurried)

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(self.team, self.instance)

    @property
    def gain(self) -> Estimate | None:
        """The gain over the humans to expect on new cases, if that is known."""
        if self.figures is None or self.source == "in_sample":
            return None
        return self.rivals[0].gain if self.figures.gain_over_human else None

    @property
    def sensitivity(self) -> Sensitivity | None:
        """That of a claimed gain, unless nothing unrecorded can have swayed the actions."""
        if self.figures is None or self.finding != "gain" or not self.hidden.possible:
            return None
        return self.figures.sensitivity.get("gain_over_human")

    @property
    def is_fragile(self) -> bool:
        return self.sensitivity is not None and self.sensitivity.fragile

    @property
    def is_promising(self) -> bool:
        """Whether a gain is expected, but not shown."""
        return self.finding in ("open", "no_interval") and bool(self.gain and self.gain.value > 0)

    @property
    def finding(self) -> Finding:
        """What the cases show. Every sentence on whether the team is better starts from this."""
        if self.figures is None or (gain := self.figures.gain_over_human) is None:
            return "no_comparison"
        if self.figures.doubt:
            return "doubt"
        if gain.value == 0 and (gain.low == gain.high == 0 or self.deferral_rate == 1):
            return "unchanged"
        if self.source == "in_sample":
            return "in_sample"
        if gain.high is None:
            return "no_interval"
        return "gain" if is_gain(gain) else "loss" if gain.high < 0 else "open"

    @property
    def is_trial(self) -> bool:
        """Whether the logged actions were drawn with known chances, and by nobody in particular."""
        is_log = self.source not in ("pilot", "deployed") and len(self.instance.humans) == 1
        return is_log and record_of(self.instance).known_propensity

    @property
    def staff(self) -> str:
        """Several humans are valued on the cases that the log gave them, if it says which."""
        if self.is_trial:
            return "Random actions"
        if len(self.instance.humans) == 1 or self.source == "pilot":
            return "Humans alone"
        return "Humans as logged" if is_dealt(self.instance) else "Best human alone"

    @property
    def rivals(self) -> list[Rival]:
        figures, rivals = self.figures, []
        if figures and figures.human and figures.gain_over_human:
            rivals.append(Rival(self.staff, figures.human, figures.gain_over_human, HUMAN_COLOR))
        if isinstance(figures, HeldoutValues) and figures.ai and figures.gain_over_ai:
            name = "Best AI where allowed" if self.instance.allowed else "Best AI alone"
            rivals.append(Rival(name, figures.ai, figures.gain_over_ai, AI_COLOR))
        if (rule := self.current) and self.value:
            name = f"Rule in use ({shown(rule.column)})"
            gain = rule.gain.moved_to(self.value.value - rule.value.value)
            rivals.append(Rival(name, rule.value, gain, MUTED_COLOR))
        return [self._within_reach(rival) for rival in rivals]

    def table(self, cases: int | None = None) -> Table:
        """Per case, gains are positive where the team is better. Totals move with the outcome."""
        assert self.value is not None
        header = ["", "Value", "Team's gain"]
        if cases:
            header[1:] = capital(self.outcome.per_thousand), "Change with the team"
        pairs = [(rival.value, rival.gain) for rival in self.rivals]
        team, cells = side_by_side(self.outcome, self.value, pairs, cases)
        if not cells:
            return Table(header[:2], [("Team", team)])
        rows = [(rival.name, *own) for rival, own in zip(self.rivals, cells, strict=True)]
        return Table(header, [("Team", team, ""), *rows])

    def _within_reach(self, rival: Rival) -> Rival:
        """Without what chance has put outside the rewards' range, on either side."""
        assert self.value is not None
        ends = self.outcome.least, self.outcome.most
        own, other = (e.value - e.within(*ends).value for e in (self.value, rival.value))
        gain = rival.gain.moved_to(rival.gain.value - own + other)
        return rival._replace(value=rival.value.within(*ends), gain=gain)


def _hidden(found: Evaluation) -> Hidden:
    """That of these cases, unless only the team's own log showed what their scores allow for."""
    if found.design != "log":
        return Hidden(possible=False)
    own, earlier = record_of(found.instance).hidden_test, record_of(found.team).hidden_test
    if own.possible and earlier.detected and not own.detected and earlier.strength == found.hidden:
        return earlier
    return replace(own, strength=found.hidden)
