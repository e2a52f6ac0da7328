"""A fit as one self-contained page, and a team as a fragment for notebooks."""

from base64 import b64encode
from collections.abc import Callable
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lcp_mip.core.errors import InputError
from lcp_mip.core.team import Team
from lcp_mip.io.atomic import atomic_path
from lcp_mip.io.endings import refuse_table_name
from lcp_mip.report import diagnostics, fits, results, verdict
from lcp_mip.report.colors import ROUTE_COLORS, TEAM_COLOR
from lcp_mip.report.diagrams import diagrams
from lcp_mip.report.evaluations import overlap_notes, route_name, route_table, uses_table
from lcp_mip.report.layout import shown
from lcp_mip.validation.evaluation import evaluate
from lcp_mip.validation.fitting.fitted import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDTHS = {"wide": 8.0, "narrow": 3.5}  # inches; a plot shrunk to a phone could not be read


def team_html(team: Team) -> str:
    """The team's rules, drawn. The fragment holds its own style and no script."""
    return _templates().get_template("team.html").render(diagrams=diagrams(team))


def write_report(fit: Fit, path: str | PathLike[str]) -> None:
    """Writes the page. It loads nothing, runs no script, and holds no single case's record."""
    refuse_table_name(path, ".html")
    page = _templates().get_template("report.html").render(_contents(fit))
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _contents(fit: Fit) -> dict[str, Any]:
    from lcp_mip.report.charts import overlap_plot, values_plot

    team, held, scoring = fit.team, fit.heldout, fit.diagnostics
    if team is None or fit.instance is None or scoring is None:
        raise InputError(f"there is no team to report on. {verdict.verdict(fit)}")
    own = evaluate(team, fit.instance)
    return {
        "reward": shown(scoring.reward),
        "cases": scoring.cases,
        "verdict": verdict.verdict(fit),
        "notes": fit.notes,
        "heldout": held,
        "values": held and fits.values_table(fit, held),
        "values_plot": held and _images(values_plot, fit),
        "value_sentences": [*verdict.gain_sentences(fit), *verdict.method_sentences(fit)],
        "diagrams": diagrams(team),
        "gated": team.gate is not None,
        "several": len(team.humans) > 1,
        "shares": [(route_name(row.route), row) for row in own.routes if row.share],
        "routes": route_table(held.routes if held else own.routes),
        "uses": uses_table(fit.result.uses, held.uses if held else ()),
        "uses_cost": results.cost_sentence(fit.result),
        "overlap_plot": _images(overlap_plot, fit),
        "actions": diagnostics.actions_table(scoring),
        "overlap_sentences": [*overlap_notes(own), *diagnostics.diagnostic_sentences(scoring)],
        "choice": verdict.choice_sentence(fit),
        "facts": list(results.result_facts(fit.result)),
        "details": [*scoring.notes, *fit.result.notes, *diagnostics.column_sentences(scoring)],
    }


def _images(plot: "Callable[[Fit, float], Figure]", fit: Fit) -> dict[str, str]:
    from lcp_mip.report.canvas import svg_of

    return {
        name: "data:image/svg+xml;base64," + b64encode(svg_of(plot(fit, width))).decode()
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
    templates.globals.update(colors=ROUTE_COLORS, team_color=TEAM_COLOR)
    return templates
