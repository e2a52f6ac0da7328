"""A frontier as a plot."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lcp_mip.core.errors import InputError
from lcp_mip.report.canvas import new_figure
from lcp_mip.report.colors import HUMAN_COLOR, MUTED_COLOR, TEAM_COLOR
from lcp_mip.report.frontiers import leading_gains, outcome_of, rival_name
from lcp_mip.validation.frontier import Frontier
from lcp_mip.validation.intervals import Estimate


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
