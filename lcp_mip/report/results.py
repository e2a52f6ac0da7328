"""The results of `solve` and `predict` as text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from lcp_mip.core.constraints import Use
from lcp_mip.core.names import counted, listing
from lcp_mip.core.record import record_of
from lcp_mip.core.result import Result
from lcp_mip.core.team import Team
from lcp_mip.report.alternatives import alternatives_text
from lcp_mip.report.layout import facts_text, notes_text, shown, spaced
from lcp_mip.report.numbers import rounded
from lcp_mip.report.outcome import Outcome
from lcp_mip.report.rules import team_text


def result_text(result: Result, smoothed: bool = False) -> str:
    blocks = [team_text(result.team)] if result.team else []
    blocks += [facts_text(result_facts(result, smoothed)), constraints_text(result)]
    return spaced([*blocks, alternatives_text(result), notes_text(result.notes)])


def result_facts(result: Result, smoothed: bool = False) -> Iterator[tuple[str, str]]:
    """Labelled lines: what was proved, about which class, and the team's figures."""
    outcome = Outcome.of(result.team)

    def level(reward: float) -> str:
        return rounded(outcome.signed(reward))

    yield "Status", status_text(result, smoothed)
    yield "Class", class_text(result)
    yield "Solver", f"{_engine(result)}; {counted(result.cases, 'case')} in {result.seconds:.2f} s"
    if size := result.model_size:
        variables = f"{counted(size['variables'], 'variable')} ({size['integers']:,} integer)"
        yield "Model", f"{variables} and {counted(size['constraints'], 'constraint')}"
    if result.value is not None:
        caveat = "lower is better; expect more" if outcome.minimize else "expect less"
        yield "Value", f"{level(result.value)} in-sample ({caveat} on new cases)"
    if result.objective is not None and result.objective != result.value:
        terms = (
            "any charges and leaf penalty" if result.formulation == "flow" else "the leaf penalty"
        )
        yield "Objective", f"{level(result.objective)} (the value with {terms})"
    if result.bound is not None:
        gap = "" if result.gap is None else f", gap {rounded(result.gap, 3)}"
        if result.searched is not None and result.searched < 1:
            gap += f"; {int(100 * result.searched)}% of the class searched"
        yield "Bound", level(result.bound) + gap
    if result.team and result.human_value is not None:
        yield humans_label(result.team), level(result.human_value)
    if result.deferral_rate is not None:
        yield "Deferral rate", f"{result.deferral_rate:.1%}"
    if result.certified_gain is not None:
        yield "Certified gain", _certified_text(result.certified_gain, result.team)


def _engine(result: Result) -> str:
    if not result.formulation:
        return result.solver
    how = "solved by HiGHS" if result.model_size else "settled by the search alone"
    how = "read from its variables" if _is_read(result) else how
    return f"{result.formulation} MIP, {how}"


def _is_read(result: Result) -> bool:
    """Whether it is another solver's answer to the flow model."""
    return result.formulation == "flow" and result.searched is None and not result.model_size


def _certified_text(gain: float, team: Team | None) -> str:
    may_hide = record_of(team).hidden_test.possible
    bias = " (what the humans saw and the log lacks can bias them)" if may_hide else ""
    caveat = "" if gain > 0 else ". That shows no gain"
    return (
        f"at least {rounded(gain, 4)} over the humans on new cases, with 97.5% confidence, if the "
        f"scores are unbiased{bias}{caveat}."
    )


def humans_label(team: Team | None) -> str:
    """Whom `human_value` is the value of."""
    return "Best human alone" if team and len(team.humans) > 1 else "Humans alone"


def status_text(result: Result, smoothed: bool = False) -> str:
    reached = "the optimum on smoothed scores" if smoothed else "a local optimum"
    none = "no team"
    if result.by_points:
        reached = "the router is the optimum on cross-fitted totals"
        none = "given the points that were learned, no team"
    if _is_read(result):
        reached = "another solver's team, which keeps every constraint"
    found = "this is the best team so far" if result.team else "no feasible team had been found"
    return {
        "optimal": f"optimal (proved: {none} in the class does better on these cases)",
        "time_limit": f"time limit reached; {found}",
        "interrupted": f"interrupted; {found}",
        "infeasible": f"infeasible (proved: {none} in the class meets the constraints)",
        "heuristic": f"heuristic ({reached}; nothing is proved)",
    }[result.status]


def class_text(result: Result) -> str:
    text = f"router {result.router}, policy {result.policy}"
    if result.max_bins == "all":
        text += ", every threshold"
    elif result.max_bins is not None:
        text += f", at most {result.max_bins} bins a feature"
    if result.team and result.team.conditions.min_leaf > 1:
        text += f", at least {result.team.conditions.min_leaf:,} cases a leaf"
    if result.team and result.team.conditions.monotone:
        text += f", {result.team.conditions.monotone_text}"
    if result.features is not None:
        text += f", narrowed to {counted(len(result.features), 'feature')}: "
        text += listing(result.features)
    if result.finer_thresholds:
        text += f"; the team has {counted(result.finer_thresholds, 'split')} off those bins"
    return text


def constraints_text(result: Result) -> str:
    """Each constraint's use and what they cost together, or those that conflict."""
    if result.conflict:
        head = "These cannot hold together" if result.conflict[1:] else "This cannot hold"
        return "\n  ".join([f"{head}; relax a limit or widen the class:", *result.conflict])
    if not result.uses:
        return cost_sentence(result)
    text = "Constraints\n" + uses_text(result.uses)
    return f"{text}\n  {cost_sentence(result)}".rstrip()


def cost_sentence(result: Result) -> str:
    """What the constraints cost against the free optimum; empty where that is not known."""
    if result.free_value is None or result.value is None:
        return ""
    free = rounded(Outcome.of(result.team).signed(result.free_value))
    lost = result.free_value - result.value
    if rounded(result.value) == rounded(result.free_value):
        return f"The constraints cost nothing: the optimum without them is also {free}."
    if lost < 0:  # a leaf penalty can make the free optimum a smaller team of less value
        return f"The optimum without the constraints has value {free}."
    cost = "cost" if result.status == "optimal" else "cost at most"
    return f"The constraints {cost} {rounded(lost, 3)}: the optimum without them has value {free}."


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
