"""The plots of a fit, a team and a frontier, as Matplotlib figures."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lcp_mip.core.errors import InputError
from lcp_mip.core.result import Result
from lcp_mip.core.team import Team
from lcp_mip.fitting.fitted import Fit
from lcp_mip.report.canvas import new_figure
from lcp_mip.report.colors import HUMAN_COLOR, MUTED_COLOR, ROUTE_COLORS, TEAM_COLOR
from lcp_mip.report.diagrams import Box, diagrams
from lcp_mip.report.frontiers import leading_gains, outcome_of, rival_name
from lcp_mip.report.layout import shown
from lcp_mip.report.numbers import percent_text
from lcp_mip.report.rules import cards_used, legend
from lcp_mip.report.scorecards import card_text
from lcp_mip.report.standing import Standing
from lcp_mip.validation.frontier import Frontier
from lcp_mip.validation.intervals import Estimate

_NARROW = 5.0  # inches; below this, panels stand one above the other
_NAME = 22  # letters of a name on an axis
_BOX, _LINE, _COLUMN = 26, 0.17, 2.7  # letters across a box; inches per line and per level
_LETTER = 0.076  # inches, in a scorecard
_BARS = 15


def values_plot(fit: Fit, width: float = 8.0) -> Figure:
    """The values to expect on new cases, and the team's paired gains, with 95% intervals."""
    if fit.heldout is None:
        raise InputError("this fit has no held-out values to plot")
    return standing_plot(Standing.of(fit), width)


def standing_plot(standing: Standing, width: float = 8.0, cases: int = 1) -> Figure:
    """The outcome in its own direction over so many cases, and how the team changes it."""
    outcome, rivals = standing.outcome, standing.rivals
    assert standing.value is not None
    values = [("Team", outcome.possible(standing.value, cases), TEAM_COLOR)]
    values += [(rival.name, outcome.possible(rival.value, cases), rival.color) for rival in rivals]
    changes = [(rival.name, outcome.level(rival.gain, cases), TEAM_COLOR) for rival in rivals]
    panels, stacked = 2 if rivals else 1, width < _NARROW
    height = 0.9 + 0.3 * len(values)
    with new_figure(width, panels * height if stacked else height) as figure:
        shape = (panels, 1) if stacked else (1, panels)
        axes = figure.subplots(
            *shape, squeeze=False, gridspec_kw={"wspace": 0.08, "hspace": 0.1}
        ).ravel()
        _intervals(axes[0], "Per case" if cases == 1 else f"Per {cases:,} cases", values)
        axes[0].set_xlabel(outcome.direction)
        if rivals:
            _intervals(axes[1], "Change with the team", changes)
            axes[1].axvline(0, color="black", linewidth=0.8)
            axes[1].set_xlabel(outcome.direction)
    return figure


def overlap_plot(fit: Fit, width: float = 8.0) -> Figure:
    """Per action, the range and median over cases of the chance that a human takes it."""
    if fit.diagnostics is None:
        raise InputError("this fit scored no log, so it has no propensities to plot")
    actions = fit.diagnostics.actions
    ranges = [
        (a.action, Estimate(a.propensity_median, a.propensity_min, a.propensity_max), HUMAN_COLOR)
        for a in actions
    ]
    with new_figure(width, 0.9 + 0.3 * len(actions)) as figure:
        axes = figure.subplots()
        _intervals(axes, "", ranges)
        axes.set(xlim=(-0.02, 1.02), xlabel="Chance of being taken")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def alternatives_plot(found: Fit | Result, width: float = 8.0, cases: int = 1) -> Figure:
    """The largest losses without a column, over so many cases, and the shares decided alike."""
    rows = [
        (column, cases * each.loss, each.agreement, each.stopped)
        for column, each in (found.alternatives or {}).items()
        if each.loss is not None and each.agreement is not None
    ]
    if not rows:
        raise InputError("there is no alternative team to plot; alternatives=True asks for them")
    columns, losses, agreements, stopped = zip(*rows[:_BARS], strict=True)
    per = "per case" if cases == 1 else f"per {cases:,} cases"
    largest = f"\n(the {_BARS} largest of {len(rows):,})" if rows[_BARS:] else ""
    with new_figure(width, 1.2 + 0.3 * len(columns)) as figure:
        axes, places = figure.subplots(), range(len(columns))
        colors = [MUTED_COLOR if unsettled else TEAM_COLOR for unsettled in stopped]
        axes.barh(places, losses, 0.6, color=colors)
        axes.axvline(0, color="black", linewidth=0.8)
        _name_rows(axes, columns, _NAME if width >= _NARROW else _NAME * 2 // 3)
        shares = axes.secondary_yaxis("right")
        shares.set_yticks(places, [percent_text(share) for share in agreements])
        shares.tick_params(right=False)
        shares.spines["right"].set_visible(False)
        figure.suptitle("Decided alike", x=0.99, ha="right", size="medium")
        figure.supxlabel(f"Loss without the column, {per}{largest}", size="medium")
    return figure


def team_plot(team: Team) -> Figure:
    """The team's scorecards, and its rules as trees. The figure's size follows from them."""
    rules = diagrams(team)
    cards = [line for card in cards_used(team) for line in card_text(card, team).splitlines()]
    heights = [_height(root) + 2 * _LINE for root in rules.values()]
    width = _COLUMN * max(2, 1 + max(root.depth for root in rules.values()))
    width = max([width, *(0.2 + _LETTER * len(line) for line in cards)])
    top = _LINE * len(cards)
    with new_figure(width, top + sum(heights) + 3 * _LINE) as figure:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(figure.get_figheight(), 0))
        axes.set_axis_off()
        for row, line in enumerate(cards):
            axes.text(0.1, (row + 1) * _LINE, line, family="monospace", size=9)
        for (title, root), height in zip(rules.items(), heights, strict=True):
            axes.text(0.1, top + 1.5 * _LINE, title, weight="bold")
            _draw(axes, root, _COLUMN / 2, top + 2 * _LINE)
            top += height
        axes.text(
            0.1, top + _LINE / 2, legend(team), color=MUTED_COLOR, size=8, va="top", wrap=True
        )
    return figure


def frontier_plot(frontier: Frontier) -> Figure:
    """Value against budget; below it the paired held-out gain, whose interval is the tighter."""
    solved = [point for point in frontier.points if point.result.team]
    if not solved:
        raise InputError("no budget of this frontier has a team, so there is nothing to plot")
    held, budgets = frontier.reference is not None, [point.budget for point in frontier.points]
    what, meaning = {
        "max-deferral": ("deferral budget", "Largest share of cases routed to humans"),
        "max-share": ("cap", f"Largest share of cases given {frontier.vary.action}"),
        "hidden": ("strength of hidden information", "Factor by which the odds of an action vary"),
    }[frontier.vary.option]
    outcome = outcome_of(frontier)
    with new_figure(7.0, 6.0 if held else 4.0) as figure:
        panels = figure.subplots(2 if held else 1, sharex=True, squeeze=False)[:, 0]
        top, bottom = panels[0], panels[-1]
        values = np.array([outcome.signed(point.result.value) for point in solved])
        top.plot([p.budget for p in solved], values, "o--", color=MUTED_COLOR, label="In-sample")
        if held:
            label = "Held-out (approximate)" if frontier.approximate else "Held-out"
            title, gains = leading_gains(frontier)
            levels = [point.heldout and outcome.level(point.heldout) for point in frontier.points]
            _error_bars(top, budgets, levels, label)
            _error_bars(bottom, budgets, gains, label)
            bottom.axhline(0, color="black", linewidth=0.8)
            bottom.set_ylabel(f"Held-out {title.lower()}")
        human = frontier.human.value if frontier.human else solved[0].result.human_value
        if human is not None:
            label = f"{rival_name(frontier)}, {'held-out' if frontier.human else 'in-sample'}"
            top.axhline(outcome.signed(human), color=HUMAN_COLOR, label=label)
        top.set(
            title=f"The best team at each {what}", ylabel=f"{outcome.mean}\n({outcome.direction})"
        )
        bottom.set_xlabel(meaning)
        if frontier.vary.option != "hidden":
            bottom.xaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(*top.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _error_bars(
    axes: Axes, budgets: Sequence[float], estimates: Sequence[Estimate | None], label: str
) -> None:
    rows = [(x, e.value, e.low, e.high) for x, e in zip(budgets, estimates, strict=True) if e]
    x, value, low, high = np.array(rows, dtype=np.float64).T  # a missing end is NaN, and not drawn
    if np.isfinite(low).any():
        label += ", with 95% interval"
    errors = value - low, high - value
    axes.errorbar(
        x, value, errors, fmt="o-", color=TEAM_COLOR, elinewidth=0.8, capsize=3, label=label
    )


def _intervals(axes: Axes, title: str, rows: Sequence[tuple[str, Estimate, str]]) -> None:
    """A line for each row of a name, an estimate and a colour."""
    for y, (_, found, color) in enumerate(rows):
        if found.low is not None and found.high is not None:
            axes.plot([found.low, found.high], [y, y], color=color, linewidth=2.5)
        axes.plot(found.value, y, "o", color=color, markersize=8)
    axes.set_title(title)
    _name_rows(axes, [name for name, _, _ in rows])


def _name_rows(axes: Axes, names: Sequence[str], letters: int = _NAME) -> None:
    """Sets up the axes for a row for each name, from the top down."""
    labels = [n if len(n) <= letters else n[: letters - 1] + "…" for n in map(shown, names)]
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 2.5, 5, 10]))
    axes.grid(False, axis="y")
    axes.spines["left"].set_visible(False)
    axes.tick_params(left=False)


def _lines(box: Box) -> list[str]:
    return [line for text in (box.text, box.note) for line in textwrap.wrap(text, _BOX)]


def _height(box: Box) -> float:
    return max((len(_lines(box)) + 1.5) * _LINE, sum(map(_height, box.children)))


def _draw(axes: Axes, box: Box, x: float, top: float) -> float:
    """Draws the box and those after it in a band from `top` down. Returns where its middle lies."""
    y = top + _height(box) / 2
    top = y - sum(map(_height, box.children)) / 2
    for child in box.children:
        end, bend = _draw(axes, child, x + _COLUMN, top), x + _COLUMN / 2 - 0.15
        axes.plot([x, bend, bend, x + _COLUMN], [y, y, end, end], color=MUTED_COLOR, linewidth=0.8)
        axes.text(bend + 0.05, end - 0.04, child.answer, size=8)
        top += _height(child)
    color = ROUTE_COLORS.get(box.kind, MUTED_COLOR)
    tint = 1 - (0.12 if box.kind in ROUTE_COLORS else 0) * (1 - np.array(to_rgba(color)))
    frame = {"boxstyle": "round,pad=0.4", "edgecolor": color, "facecolor": tuple(tint)}
    axes.text(x, y, "\n".join(_lines(box)), ha="center", va="center", size=9, bbox=frame)
    return y
