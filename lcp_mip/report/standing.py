"""A team beside its rivals: what a fit and an evaluation have in common."""

from dataclasses import dataclass
from typing import NamedTuple

from lcp_mip.core.instance import Instance
from lcp_mip.core.staff import is_dealt
from lcp_mip.fitting.fitted import Fit
from lcp_mip.report.colors import AI_COLOR, HUMAN_COLOR, MUTED_COLOR
from lcp_mip.report.layout import Table, shown
from lcp_mip.report.numbers import estimate_text, gain_text
from lcp_mip.report.outcome import Outcome
from lcp_mip.validation.current import CurrentRule
from lcp_mip.validation.evaluation import Evaluation
from lcp_mip.validation.intervals import Estimate


class Rival(NamedTuple):
    """Another way of deciding: its mean reward, and the team's paired gain over it."""

    name: str
    value: Estimate
    gain: Estimate
    color: str


@dataclass(frozen=True)
class Standing:
    """The humans are the first of the `rivals`, wherever their value is known."""

    outcome: Outcome
    team: Estimate
    rivals: tuple[Rival, ...]

    @classmethod
    def of_fit(cls, fit: Fit) -> "Standing | None":
        if (held := fit.heldout) is None or fit.instance is None:
            return None
        staff = _staff(fit.instance)
        rivals = [Rival(staff, held.human, held.gain_over_human, HUMAN_COLOR)]
        if held.ai and held.gain_over_ai:
            name = "Best AI where allowed" if fit.instance.allowed else "Best AI alone"
            rivals.append(Rival(name, held.ai, held.gain_over_ai, AI_COLOR))
        return cls(Outcome.of(fit.team, fit.instance), held.team, (*rivals, *_rule(fit.current)))

    @classmethod
    def of_evaluation(cls, found: Evaluation) -> "Standing":
        rivals = _rule(found.current)
        if found.human and found.gain_over_human:
            staff = _staff(found.instance) if found.design == "log" else "Humans alone"
            rivals.insert(0, Rival(staff, found.human, found.gain_over_human, HUMAN_COLOR))
        return cls(Outcome.of(found.team, found.instance), found.overall.team, tuple(rivals))

    def table(self) -> Table:
        """Per case, with gains that are positive where the team is better."""
        level = self.outcome.possible
        if not self.rivals:
            return Table(("", "Value"), [("Team", estimate_text(level(self.team)))])
        rows = [(r.name, estimate_text(level(r.value)), gain_text(r.gain)) for r in self.rivals]
        team = "Team", estimate_text(level(self.team)), ""
        return Table(("", "Value", "Team's gain"), [team, *rows])


def _staff(instance: Instance) -> str:
    """Several humans are valued on the cases that the log gave them, if it says which."""
    if len(instance.humans) == 1:
        return "Humans alone"
    return "Humans as logged" if is_dealt(instance) else "Best human alone"


def _rule(current: CurrentRule | None) -> list[Rival]:
    if current is None:
        return []
    name = f"Rule in use ({shown(current.column)})"
    return [Rival(name, current.value, current.gain, MUTED_COLOR)]
