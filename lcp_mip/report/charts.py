"""The plots of a fit, a team and a frontier, as Matplotlib figures."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lcp_mip.core.errors import InputError
from lcp_mip.core.team import Team
from lcp_mip.report.canvas import new_figure
from lcp_mip.report.colors import AI_COLOR, HUMAN_COLOR, MUTED_COLOR, ROUTE_COLORS, TEAM_COLOR
from lcp_mip.report.diagrams import Box, diagrams
from lcp_mip.report.fits import staff_label
from lcp_mip.report.frontiers import rival_name
from lcp_mip.report.layout import shown
from lcp_mip.validation.fitting.fitted import Fit, HeldoutValues
from lcp_mip.validation.frontier import Frontier
from lcp_mip.validation.intervals import Estimate

_NARROW = 5.0  # inches; below this, panels stand one above the other
_NAME = 18  # letters of an action's name on an axis
_BOX, _LINE, _COLUMN = 26, 0.17, 2.7  # letters across a box; inches per line and per level


def values_plot(fit: Fit, width: float = 8.0) -> Figure:
    """The held-out values, and the team's paired gains, with their 95% intervals."""
    held = _heldout(fit)
    values = {
        "Team": (held.team, TEAM_COLOR),
        staff_label(fit): (held.human, HUMAN_COLOR),
        "Best AI alone": (held.ai, AI_COLOR),
    }
    gains = {
        "over humans": (held.gain_over_human, TEAM_COLOR),
        "over AI alone": (held.gain_over_ai, TEAM_COLOR),
    }
    stacked = width < _NARROW
    with new_figure(width, 3.4 if stacked else 1.9) as figure:
        gaps = {"wspace": 0.1, "hspace": 0.12}
        left, right = figure.subplots(*((2, 1) if stacked else (1, 2)), gridspec_kw=gaps)
        _intervals(left, "Mean reward, held-out", values)
        _intervals(right, "The team's gain", gains)
        right.axvline(0, color="black", linewidth=0.8)
    return figure


def overlap_plot(fit: Fit, width: float = 8.0) -> Figure:
    """Per action, the range and median over cases of the chance that a human takes it."""
    if fit.diagnostics is None:
        raise InputError("this fit stopped before its log was scored, so there is nothing to plot")
    actions = fit.diagnostics.actions
    ranges = {
        k: (Estimate(a.propensity_median, a.propensity_min, a.propensity_max), HUMAN_COLOR)
        for k, a in enumerate(actions)
    }
    with new_figure(width, 0.9 + 0.3 * len(actions)) as figure:
        axes = figure.subplots()
        _intervals(axes, "", ranges)
        names = [shown(action.action) for action in actions]
        axes.set_yticklabels([n if len(n) <= _NAME else n[: _NAME - 1] + "…" for n in names])
        axes.set(xlim=(-0.02, 1.02), xlabel="Chance of being taken")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def frontier_plot(frontier: Frontier, width: float = 7.0) -> Figure:
    """Value against budget; below it the paired held-out gain, whose interval is the tighter."""
    solved = [point for point in frontier.points if point.result.team]
    if not solved:
        raise InputError("no budget of this frontier has a team, so there is nothing to plot")
    held = [point for point in solved if point.heldout]
    with new_figure(width, 6.0 if held else 4.0) as figure:
        panels = figure.subplots(1 + bool(held), sharex=True, squeeze=False)[:, 0]
        top = panels[0]
        values = np.array([point.result.value for point in solved])
        top.plot([p.budget for p in solved], values, "o--", color=MUTED_COLOR, label="In-sample")
        if held:
            label = "Held-out" + " (approximate)" * frontier.approximate
            _band(top, {point.budget: point.heldout for point in held}, label)
            _band(panels[1], {point.budget: point.gain for point in held}, label)
            panels[1].axhline(0, color="black", linewidth=0.8)
            panels[1].set_ylabel(f"Held-out gain over budget {100 * held[0].budget:g}%")
        human = frontier.human.value if frontier.human else solved[0].result.human_value
        if human is not None:
            label = f"{rival_name(frontier)}, {'held-out' if frontier.human else 'in-sample'}"
            top.axhline(human, color=HUMAN_COLOR, label=label)
        top.set(title="The best team at each deferral budget", ylabel="Mean reward")
        panels[-1].set_xlabel("Largest share of cases routed to humans")
        panels[-1].xaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(*top.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def team_plot(team: Team) -> Figure:
    """The team's rules as trees, from left to right. The figure's size follows from them."""
    rules = diagrams(team)
    heights = [_height(root) + 2 * _LINE for root in rules.values()]
    width = _COLUMN * max(2, 1 + max(root.depth for root in rules.values()))
    with new_figure(width, sum(heights) + 2 * _LINE) as figure:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(figure.get_figheight(), 0))
        axes.set_axis_off()
        top = 0.0
        for (title, root), height in zip(rules.items(), heights, strict=True):
            axes.text(0.1, top + 1.5 * _LINE, title, weight="bold")
            _draw(axes, root, _COLUMN / 2, top + 2 * _LINE)
            top += height
        axes.text(0.1, top + _LINE, "Leaf values are in-sample.", color=MUTED_COLOR, size=8)
    return figure


def _heldout(fit: Fit) -> HeldoutValues:
    if fit.heldout is None:
        raise InputError("this fit has no held-out values to plot")
    return fit.heldout


def _intervals(axes: Axes, title: str, rows: Mapping[Any, tuple[Estimate | None, str]]) -> None:
    known = {name: (found, color) for name, (found, color) in rows.items() if found}
    for y, (found, color) in enumerate(known.values()):
        if found.low is not None and found.high is not None:
            axes.plot([found.low, found.high], [y, y], color=color, linewidth=2.5)
        axes.plot(found.value, y, "o", color=color, markersize=8)
    axes.set_yticks(range(len(known)), list(map(str, known)))
    axes.set(title=title, ylim=(len(known) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 2.5, 5, 10]))
    axes.grid(False, axis="y")
    axes.spines["left"].set_visible(False)
    axes.tick_params(left=False)


def _band(axes: Axes, estimates: Mapping[float, Estimate | None], label: str) -> None:
    ends = [(e.value, e.low, e.high) for e in estimates.values() if e]
    value, low, high = np.array(ends, dtype=np.float64).T  # a missing end is NaN, and not drawn
    errors = value - low, high - value
    label += ", with 95% interval" * bool(np.isfinite(low).any())
    axes.errorbar(
        list(estimates),
        value,
        errors,
        fmt="o-",
        color=TEAM_COLOR,
        elinewidth=0.8,
        capsize=3,
        label=label,
    )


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
    tint = 1 - 0.12 * (box.kind in ROUTE_COLORS) * (1 - np.array(to_rgba(color)))
    frame = {"boxstyle": "round,pad=0.4", "edgecolor": color, "facecolor": tuple(tint)}
    axes.text(x, y, "\n".join(_lines(box)), ha="center", va="center", size=9, bbox=frame)
    return y
