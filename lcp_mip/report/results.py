"""The results of `solve` and `predict` as text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from lcp_mip.core.constraints import Use
from lcp_mip.core.names import counted
from lcp_mip.core.result import Result
from lcp_mip.core.team import Team
from lcp_mip.report.layout import facts_text, notes_text, shown, spaced
from lcp_mip.report.numbers import rounded
from lcp_mip.report.rules import team_text


def result_text(result: Result) -> str:
    blocks = [team_text(result.team)] if result.team else []
    blocks += [facts_text(result_facts(result)), constraints_text(result), notes_text(result.notes)]
    return spaced(blocks)


def result_facts(result: Result) -> Iterator[tuple[str, str]]:
    """Labelled lines: what was proved, about which class, and the team's figures."""
    yield "Status", status_text(result)
    yield "Class", class_text(result)
    engine = f"{result.formulation} MIP, HiGHS" if result.formulation else result.solver
    yield "Solver", f"{engine}; {counted(result.cases, 'case')} in {result.seconds:.2f} s"
    if result.value is not None:
        yield "Value", f"{rounded(result.value)} in-sample (expect less on new cases)"
    if result.objective is not None and result.objective != result.value:
        yield "Objective", f"{rounded(result.objective)} (the value less the leaf penalty)"
    if result.bound is not None:
        gap = "" if result.gap is None else f", gap {rounded(result.gap, 3)}"
        yield "Bound", rounded(result.bound) + gap
    if result.team and result.human_value is not None:
        yield humans_label(result.team), rounded(result.human_value)
    if result.deferral_rate is not None:
        yield "Deferral rate", f"{result.deferral_rate:.1%}"


def humans_label(team: Team | None) -> str:
    """Whom `human_value` is the value of."""
    return "Best human alone" if team and len(team.humans) > 1 else "Humans alone"


def status_text(result: Result) -> str:
    found = "this is the best team so far" if result.team else "no feasible team had been found"
    return {
        "optimal": "optimal (proved: no team in the class does better on these cases)",
        "time_limit": f"time limit reached; {found}",
        "interrupted": f"interrupted; {found}",
        "infeasible": "infeasible (proved: no team in the class meets the constraints)",
        "heuristic": "heuristic (a local optimum; nothing is proved)",
    }[result.status]


def class_text(result: Result) -> str:
    text = f"router {result.router}, policy {result.policy}"
    if result.max_bins == "all":
        return f"{text}, every threshold"
    return text if result.max_bins is None else f"{text}, at most {result.max_bins} bins a feature"


def constraints_text(result: Result) -> str:
    """Each constraint's use and what they cost together, or those that conflict."""
    if result.conflict:
        head = "These cannot hold together" if result.conflict[1:] else "This cannot hold"
        return "\n  ".join([f"{head}; relax a limit or widen the class:", *result.conflict])
    if not result.uses:
        return ""
    text = "Constraints\n" + uses_text(result.uses)
    return f"{text}\n  {cost_sentence(result)}".rstrip()


def cost_sentence(result: Result) -> str:
    """What the constraints cost against the free optimum; empty where that is not known."""
    if result.free_value is None or result.value is None:
        return ""
    free, lost = rounded(result.free_value), result.free_value - result.value
    if rounded(result.value) == free:
        return f"They cost nothing: the optimum without them is also {free}."
    if lost < 0:  # a leaf penalty can make the free optimum a smaller team of less value
        return f"The optimum without them has value {free}."
    cost = "They cost" if result.status == "optimal" else "They cost at most"
    return f"{cost} {rounded(lost, 3)}: the optimum without them has value {free}."


def uses_text(uses: Iterable[Use]) -> str:
    return facts_text((f"  {use.name}", _use_text(use)) for use in uses)


def _use_text(use: Use) -> str:
    ends = (("at least", use.at_least), ("at most", use.at_most))
    limits = " and ".join(f"{words} {end:g}" for words, end in ends if end is not None)
    return f"{rounded(use.used, 4)}, of {limits}" + ("" if use.met else " (missed)")


def decisions_text(routes: Mapping[Any, int], actions: Mapping[Any, int], path: object) -> str:
    """How many cases took each route and each action."""
    total = sum(routes.values())
    facts = [
        (f"  {column} {shown(name)}", f"{count:>{len(f'{total:,}')},} {count / total:6.1%}")
        for column, counts in (("route", routes), ("action", actions))
        for name, count in counts.items()
    ]
    return f"Wrote {counted(total, 'decision')} to {path}\n{facts_text(facts)}".rstrip()
