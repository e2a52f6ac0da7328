"""A fit or an evaluation as one self-contained page, and a team as a fragment for notebooks."""

from base64 import b64encode
from collections.abc import Callable
from functools import cache, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lcp_mip.core.errors import InputError
from lcp_mip.core.team import Team
from lcp_mip.fitting.fitted import Fit
from lcp_mip.io.atomic import atomic_path
from lcp_mip.io.endings import refuse_table_name
from lcp_mip.reduction.notes import ON_POINTS
from lcp_mip.report import answers, diagnostics, evaluations, fits, results, tables, verdict
from lcp_mip.report.alternatives import alternatives_sentences, losses_table
from lcp_mip.report.colors import ROUTE_COLORS, TEAM_COLOR
from lcp_mip.report.diagrams import diagrams
from lcp_mip.report.layout import capital
from lcp_mip.report.numbers import percent_text
from lcp_mip.report.outcome import PER
from lcp_mip.report.rules import cards_used, legend
from lcp_mip.report.scorecards import LONG_CARD, card_tables, card_title
from lcp_mip.report.standing import Standing
from lcp_mip.validation.evaluation import Evaluation, evaluate
from lcp_mip.validation.pilot import PilotSize, pilot_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDTHS = {"wide": 8.0, "narrow": 3.5}  # inches; a plot shrunk to a phone could not be read


def team_html(team: Team) -> str:
    """The team's rules, drawn. The fragment holds its own style and no script."""
    return _templates().get_template("team.html").render(_rules(team))


def write_report(fit: Fit | Evaluation, path: str | PathLike[str]) -> None:
    """Write one page for readers who will not run the tool.

    It says what changes, what that is worth, how sure we are and what to do next. The page loads
    nothing, runs no script, and holds no single case's record.

    Parameters
    ----------
    fit : Fit or Evaluation
        What `fit` or `evaluate` returned.
    path : path
        The HTML file to write.

    Returns
    -------
    None

    Examples
    --------
    >>> import pathlib, tempfile, lcp_mip
    >>> instance = lcp_mip.read_instance("instances/tiny.csv")
    >>> evaluation = lcp_mip.evaluate(lcp_mip.solve(instance).team, instance)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "report.html")
    ...     lcp_mip.write_report(evaluation, path)
    ...     "What to do next" in path.read_text(encoding="utf-8")
    True
    """
    refuse_table_name(path, ".html")
    if not isinstance(fit, Fit | Evaluation):
        raise InputError("a report is written from what `fit` or `evaluate` returned")
    contents = _fit_page(fit) if isinstance(fit, Fit) else _evaluation_page(fit)
    page = _templates().get_template("report.html").render(contents)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _fit_page(fit: Fit) -> dict[str, Any]:
    from lcp_mip.report.charts import alternatives_plot, overlap_plot

    team, held, scoring = fit.team, fit.heldout, fit.diagnostics
    if team is None or fit.instance is None:
        raise InputError(f"there is no team to report on. {verdict.verdict(fit)}")
    standing, later = Standing.of(fit), fits.on_later_cases(fit)
    uses = {"In the log": fit.result.uses}
    if held and later:
        uses["Held out"] = held.uses
    details = [*verdict.gain_sentences(fit), *verdict.method_sentences(fit)]
    details += [verdict.choice_sentence(fit), results.cost_sentence(fit.result)]
    details += [note for note in fit.result.notes if note != ON_POINTS]  # the choice has said it
    cautions = [fits.undetected_sentence(fit), *fits.fit_cautions(fit), verdict.leak_sentence(fit)]
    page = _answers(fit, standing, evaluate(team, fit.instance), fit.pilot) | {
        "source": "fit",
        "black_box": fits.black_box_sentence(fit),
        "in_sample": not later,
        "uses": tables.uses_table(uses),
        "cautions": cautions,
        "facts": list(results.result_facts(fit.result, fit.smoothed)),
        "details": details,
    }
    if fit.alternatives:
        drawn = any(each.team for each in fit.alternatives.values())
        page["alternatives"] = {
            "plot": drawn and _images(partial(alternatives_plot, fit, cases=PER)),
            "table": losses_table(fit.result),
            "sentences": list(alternatives_sentences(fit.result)),
        }
    if scoring:
        page["overlap"] = {
            "plot": scoring.modelled and _images(partial(overlap_plot, fit)),
            "table": diagnostics.actions_table(scoring),
            "sentences": [*diagnostics.diagnostic_sentences(scoring), *scoring.notes],
            "columns": list(diagnostics.column_sentences(scoring)),
        }
    return page


def _evaluation_page(found: Evaluation) -> dict[str, Any]:
    standing, pilot = Standing.of(found), None
    if standing.gain and found.design == "log":
        pilot = pilot_size(found.team, found.instance, standing.gain.value)
    details = [verdict.cost_sentence(standing), *evaluations.overlap_notes(found), *found.notes]
    return _answers(found, standing, found, pilot) | {
        "source": found.design,
        "in_sample": found.in_sample,
        "uses": tables.uses_table({"On these cases": found.uses}),
        "unchecked": found.unchecked,
        "cautions": list(evaluations.cautions(found)),
        "leaves": evaluations.leaf_tables(found, standing.outcome),
        "details": details,
    }


def _answers(
    found: Fit | Evaluation, standing: Standing, own: Evaluation, pilot: PilotSize | None
) -> dict[str, Any]:
    """What both pages hold. `own` is the team on the cases that the page describes."""
    from lcp_mip.report.charts import standing_plot

    outcome, hidden = standing.outcome, standing.hidden
    gated = sum(row.share for row in own.routes if row.route == "fixed")
    return _rules(own.team) | {
        "found": own,
        "outcome": outcome,
        "hidden": hidden.sentence if hidden.detected else "",
        "verdict": verdict.verdict(found),
        "qualifications": verdict.qualifications(found),
        "gain": standing.gain,
        "shows_gain": standing.finding == "gain",
        "fragile": standing.is_fragile,
        "change": answers.shift_sentence(own.overall, gated),
        "shares": [(tables.route_name(row.route), row) for row in own.routes if row.share],
        "actions": answers.action_shifts(own.overall),
        "loads": answers.load_shifts(own),
        "worth": standing.value and standing.table(PER),
        "worth_plot": standing.value and _images(partial(standing_plot, standing, cases=PER)),
        "groups": {
            name: answers.worth_by_group(name, rows, outcome) for name, rows in found.groups.items()
        },
        "certainty": verdict.certainty(standing),
        "assumption": verdict.assumption(standing) if own.routes[0].cases else "",
        "steps": list(answers.next_steps(standing, own, pilot, found.groups)),
        "routes": tables.route_table((standing.figures or own).routes, outcome),
    }


def _rules(team: Team) -> dict[str, Any]:
    gaps = not all(feature.complete for feature in team.features)
    cards = {card_title(card, team): card_tables(card, team) for card in cards_used(team)}
    return {"cards": cards, "diagrams": diagrams(team), "legend": legend(team), "gaps": gaps}


def _images(plot: "Callable[[float], Figure]") -> dict[str, str]:
    from lcp_mip.report.canvas import svg_of

    return {
        name: "data:image/svg+xml;base64," + b64encode(svg_of(plot(width))).decode()
        for name, width in _WIDTHS.items()
    }


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("lcp_mip.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=percent_text, capital=capital)
    templates.globals.update(
        colors=ROUTE_COLORS, team_color=TEAM_COLOR, per=PER, long_card=LONG_CARD
    )
    return templates
