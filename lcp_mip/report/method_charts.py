"""Plots of methods side by side."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lcp_mip.report.canvas import new_figure
from lcp_mip.report.colors import AI_COLOR, HUMAN_COLOR, MUTED_COLOR, TEAM_COLOR
from lcp_mip.validation.comparison import Comparison, Given, MethodResult
from lcp_mip.validation.intervals import Estimate
from lcp_mip.validation.methods import METHODS

_LONGEST_LABEL = 28


def comparison_plot(comparison: Comparison) -> Figure:
    """In-sample and held-out values, and beside them the paired differences."""
    methods, given = comparison.methods, comparison.given
    entries: list[MethodResult | Given] = [*methods.values(), *given.values()]
    names = [*(f"{METHODS[key]} ({key})" for key in methods), *map(_short, given)]
    held = bool(comparison.heldout_cases)
    with new_figure(10.0 if held else 7.0, 1.4 + 0.33 * len(names)) as figure:
        panels = figure.subplots(
            1, 2 if held else 1, sharey=True, squeeze=False, gridspec_kw={"wspace": 0.08}
        )
        values, *paired = panels[0]
        draw_methods(values, list(methods), [method.heldout for method in methods.values()])
        in_sample = [entry.value for entry in entries]
        key = draw_diamonds(values, in_sample, "on all cases (in-sample)")
        broken = [bool(entry.broken) for entry in entries]
        labels = [f"{name} !" if mark else name for name, mark in zip(names, broken, strict=True)]
        values.set_yticks(range(len(names)), labels)
        values.set(title="Value", xlabel="mean reward per case", ylim=(len(names) - 0.5, -0.5))
        for axes in paired:
            draw_methods(axes, list(methods), [method.difference for method in methods.values()])
            axes.axvline(0, color=MUTED_COLOR, linewidth=1, zorder=1)
            axes.set(
                title="Paired difference from the exact team", xlabel="held-out reward per case"
            )
        keys = [dot_key("held-out, with 95% interval"), key] if held else [key]
        if any(broken):
            keys.append(Line2D([], [], linestyle="", label="! breaks a constraint"))
        figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return figure


def draw_methods(axes: Axes, names: Sequence[str], estimates: Sequence[Estimate | None]) -> None:
    """A dot and a bar on each method's row, coloured by who decides."""
    for row, (name, estimate) in enumerate(zip(names, estimates, strict=True)):
        if estimate is None:
            continue
        color = TEAM_COLOR if name.startswith(("hai", "ptc")) else AI_COLOR
        color = {"human": HUMAN_COLOR, "oracle": MUTED_COLOR}.get(name, color)
        axes.plot(estimate.value, row, "o", color=color)
        if estimate.low is not None and estimate.high is not None:
            axes.plot([estimate.low, estimate.high], [row, row], color=color, linewidth=2)


def draw_diamonds(axes: Axes, values: Sequence[float | None], label: str) -> Line2D:
    rows = [row for row, value in enumerate(values) if value is not None]
    known = [value for value in values if value is not None]
    return axes.plot(known, rows, "D", color="black", fillstyle="none", label=label)[0]


def dot_key(label: str) -> Line2D:
    return Line2D([], [], marker="o", color=MUTED_COLOR, linewidth=2, label=label)


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else "..." + name[3 - _LONGEST_LABEL :]
