"""The result of `fit` as text: a screenful, or with `verbose` all of it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lcp_mip.core.record import record_of
from lcp_mip.core.rules import FIXED
from lcp_mip.core.team import Team
from lcp_mip.fitting.fitted import Fit
from lcp_mip.reduction.notes import ON_POINTS
from lcp_mip.report import verdict
from lcp_mip.report.answers import shift_sentence
from lcp_mip.report.diagnostics import diagnostics_text
from lcp_mip.report.layout import notes_text, paragraph, paragraphs, shown, spaced, titled_table
from lcp_mip.report.numbers import rounded
from lcp_mip.report.outcome import Outcome
from lcp_mip.report.results import class_text, cost_sentence, result_text, uses_text
from lcp_mip.report.rules import cards_used, rules_text
from lcp_mip.report.scorecards import card_excerpt
from lcp_mip.report.standing import Standing
from lcp_mip.report.tables import group_table, route_table
from lcp_mip.validation.groups import Paired

_SCREEN = 40  # lines, beside those of scorecards
_CARD, _ESSENTIAL = -1, 0


class _Block(NamedTuple):
    """Where the screen is full, blocks of the highest `rank` go first, and `name` is mentioned."""

    text: str
    rank: int = _ESSENTIAL
    name: str = ""


def fit_text(fit: Fit, verbose: bool = False) -> str:
    if fit.team is None:
        scoring = diagnostics_text(fit.diagnostics) if verbose and fit.diagnostics else ""
        result = result_text(fit.result) if fit.instance else ""
        return spaced([paragraphs(opening(fit)), notes_text(fit.notes), result, scoring])
    if verbose:
        return spaced(_everything(fit, fit.team))
    blocks = [block for block in _summary(fit, fit.team) if block.text.strip()]
    kept: list[_Block] = []
    for block in sorted(blocks, key=lambda block: block.rank):
        lines = sum(each.text.count("\n") + 1 for each in (*kept, block) if each.rank != _CARD)
        if block.rank <= _ESSENTIAL or lines < _SCREEN:
            kept.append(block)
    left = dict.fromkeys(block.name for block in blocks if block not in kept)
    hint = f"--verbose adds {', '.join([*left, 'the method'])} and the checks of the log."
    return "\n".join([*(block.text for block in blocks if block in kept), paragraph(hint)])


def opening(fit: Fit) -> list[str]:
    """The verdict. That the humans see more than the log records comes before it."""
    hidden = [fit.hidden.sentence] if fit.hidden.detected else []
    return [*hidden, verdict.verdict(fit), *verdict.qualifications(fit)]


def undetected_sentence(fit: Fit) -> str:
    """What is known of hidden information, where the opening does not say it."""
    return "" if fit.hidden.detected else fit.hidden.sentence


def fit_cautions(fit: Fit) -> list[str]:
    return [*fit.notes, *verdict.current_cautions(Standing.of(fit))]


def black_box_sentence(fit: Fit) -> str:
    """What readable rules cost, where that is clear, and what to try."""
    held = fit.heldout
    if not (held and held.unrestricted and held.policy_to_try):
        return ""
    outcome, how = Outcome.of(fit.team, fit.instance), f"`--policy {held.policy_to_try}`"
    if held.policy_to_try.startswith("column"):
        how += " with the actions of a model of your own"
    own = held.gain_over_human.value
    team = f"the team's {outcome.size(own)}" if own else "no change with the team"
    return (
        f"A black-box model does better (about {outcome.change(held.unrestricted.value)}, against "
        f"{team}); to close the gap, try {how}."
    )


def on_later_cases(fit: Fit) -> bool:
    """Whether the tables by group and route are for cases that did not choose the team."""
    return fit.heldout is not None and fit.heldout.method != "class"


def _summary(fit: Fit, team: Team) -> Iterator[_Block]:
    """Tables end with an empty line; the sentences below them stand together."""
    result = fit.result
    yield _Block(paragraphs(opening(fit)) + "\n")
    yield _Block(_values(fit) + "\n")
    yield from (_Block(card_excerpt(card, team), _CARD) for card in cards_used(team))
    yield _Block(rules_text(team) + "\n")
    unasked = *team.conditions.group_columns(), *record_of(team).keep
    for column, text in zip(fit.groups, _groups(fit), strict=True):
        rank = 1 if column in unasked else _ESSENTIAL
        yield _Block(text + "\n", rank, f"the table by {shown(column)}")
    yield _Block(paragraph(_shift_sentence(fit, team)), 4, "the mix of actions")
    yield _Block(paragraph(_uses_sentence(fit)), 2, "the constraints")
    status, choice = result.status.replace("_", " "), verdict.choice_sentence(fit)
    yield _Block(paragraph(f"Status: {status} ({class_text(result)}). {choice}"))
    yield _Block(paragraph(black_box_sentence(fit)))
    yield _Block(paragraphs([undetected_sentence(fit), _next_step(fit)]))
    yield _Block(paragraph(verdict.leak_sentence(fit)))
    yield _Block(notes_text(fit_cautions(fit)))
    for note in dict.fromkeys((*(fit.diagnostics.notes if fit.diagnostics else ()), *result.notes)):
        if note not in (fit.heldout and fit.heldout.doubt, ON_POINTS):  # those were said above
            yield _Block(notes_text([note]), 3, "more notes")


def _everything(fit: Fit, team: Team) -> Iterator[str]:
    yield paragraphs(opening(fit))
    yield _values(fit)
    yield paragraphs([*verdict.gain_sentences(fit), *verdict.method_sentences(fit)])
    # The diagnostics of fitted models say that too.
    hidden = "" if fit.diagnostics and fit.diagnostics.modelled else undetected_sentence(fit)
    yield paragraphs([hidden, _shift_sentence(fit, team), _next_step(fit)])
    if fit.heldout:
        table = route_table(fit.heldout.routes, Outcome.of(team, fit.instance))
        yield titled_table(f"Who gets which cases, and their value{_sample(fit)}", table)
    yield from _groups(fit)
    yield _later_uses(fit)
    yield notes_text(fit_cautions(fit))
    yield paragraphs([verdict.choice_sentence(fit), black_box_sentence(fit)])
    yield result_text(fit.result, fit.smoothed)
    if fit.diagnostics:
        yield diagnostics_text(fit.diagnostics)


def _values(fit: Fit) -> str:
    if (standing := Standing.of(fit)).value is None:
        return ""
    title = f"{standing.outcome.title} to expect on new cases, with 95% intervals"
    return titled_table(title, standing.table())


def _groups(fit: Fit) -> Iterator[str]:
    outcome = Outcome.of(fit.team, fit.instance)
    for column, groups in fit.groups.items():
        title = f"By {shown(column)}{_sample(fit)}"
        yield titled_table(title, group_table(column, groups, outcome))


def _sample(fit: Fit) -> str:
    return ", on the held-out cases" if on_later_cases(fit) else ", in-sample"


def _later_uses(fit: Fit) -> str:
    if not (fit.heldout and fit.heldout.uses and on_later_cases(fit)):
        return ""
    return f"Constraints on the held-out cases\n{uses_text(fit.heldout.uses)}"


def _uses_sentence(fit: Fit) -> str:
    if not fit.result.uses:
        return ""
    uses = ", ".join(f"{use.name} ({rounded(use.used, 3)})" for use in fit.result.uses)
    text = f"Met in-sample: {uses}. {cost_sentence(fit.result)}"
    if fit.heldout and (missed := [use.name for use in fit.heldout.uses if not use.met]):
        text += f" Missed on the held-out cases: {', '.join(missed)}."
    return text


def _shift_sentence(fit: Fit, team: Team) -> str:
    if fit.instance is None:
        return ""
    paired = Paired.of(team, fit.instance)
    gated = np.average(paired.decisions.route == FIXED, weights=fit.instance.weight)
    return shift_sentence(paired.overall(), float(gated))


def _next_step(fit: Fit) -> str:
    """The advice is left out where the verdict makes it plain."""
    standing = Standing.of(fit)
    is_plain = standing.finding == "gain" or standing.deferral_rate == 1
    advice = verdict.advice(standing) if standing.is_fragile or not is_plain else ""
    return f"{advice} {verdict.pilot_sentence(standing, fit.pilot)}".strip()
