"""Plots of the paper's experiments."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from lcp_mip.core.rules import AI
from lcp_mip.core.value import decisions_on
from lcp_mip.paper.population import ACTION, REWARD
from lcp_mip.paper.published import FIGURE_2
from lcp_mip.paper.reproduction import Reproduction
from lcp_mip.paper.stylized import BORDERS, stylized_population
from lcp_mip.report.canvas import COLORS, new_figure
from lcp_mip.report.colors import AI_COLOR, HUMAN_COLOR, MUTED_COLOR, TEAM_COLOR
from lcp_mip.report.method_charts import dot_key, draw_diamonds, draw_methods
from lcp_mip.validation.intervals import Estimate

_DRAWN_CASES = 300
_PANELS = {
    "human": "(b) Humans",
    "dr-ai": "(c) Best AI alone",
    "ptc-dr": "(d) Predict, then collaborate",
    "hai-dr": "(e) Joint team",
}


def reproduction_plot(reproduction: Reproduction) -> Figure:
    special = {"stylized": _figure_2, "regret": _regret_plot}
    return special.get(reproduction.experiment, _table_plot)(reproduction)


def _figure_2(reproduction: Reproduction) -> Figure:
    """The first seed's teams on new cases: who decides each, and the reward that follows."""
    cases = stylized_population(_DRAWN_CASES, 0)
    log, truth, x = cases.log(1), cases.truth(), cases.features["x"].to_numpy()
    noise = log[REWARD].to_numpy() - cases.outcomes[np.arange(len(x)), log[ACTION]]
    rows = next(iter(reproduction.settings.values())).methods
    with new_figure(13.0, 3.4) as figure:
        first, *panels = figure.subplots(1, 5, sharey=True)
        for action, color in enumerate((MUTED_COLOR, COLORS[3])):
            first.plot(
                x, cases.outcomes[:, action] + noise, ".", color=color, label=f"action {action}"
            )
        first.set(title="(a) Potential outcomes\n", ylabel="reward")
        for axes, (name, title) in zip(panels, _PANELS.items(), strict=True):
            team = reproduction.teams.get(name)
            route, taken = decisions_on(team, truth) if team else np.zeros((2, len(x)), np.intp)
            by_ai = route == AI
            reward = np.where(by_ai, cases.outcomes[np.arange(len(x)), taken] + noise, log[REWARD])
            axes.plot(x[by_ai], reward[by_ai], ".", color=AI_COLOR, label="the AI decides")
            axes.plot(x[~by_ai], reward[~by_ai], ".", color=HUMAN_COLOR, label="a human decides")
            axes.set_title(f"{title}\n{rows[name].values[0]:.2f} (paper {FIGURE_2[name]:.2f})")
        for axes in (first, *panels):
            axes.set(xlabel="x", xticks=[-2, *BORDERS, 1])
        keys = [*first.lines, *panels[-1].lines]
        figure.legend(handles=keys, loc="outside lower center", ncols=4, markerscale=2)
    return figure


def _regret_plot(reproduction: Reproduction) -> Figure:
    summaries = reproduction.settings.values()
    cases = np.array([summary.training_cases for summary in summaries])
    regrets = [summary.methods[summary.headline].regret for summary in summaries]
    means, errors = np.array([(regret.value, regret.se or 0) for regret in regrets]).T
    with new_figure(6.0) as figure:
        axes = figure.subplots()
        axes.errorbar(cases, means, errors, fmt="o-", color=TEAM_COLOR, label="exact team, ± s.e.")
        guide = np.mean(means * np.sqrt(cases)) / np.sqrt(cases)
        axes.plot(cases, guide, "--", color=MUTED_COLOR, label="slope of 1/√n")
        axes.set(xscale="log", yscale="log", xlabel="training cases", ylabel="regret")
        axes.set_title("Regret against the best team in the class")
        axes.set_xticks(cases, [f"{count:,}" for count in cases])
        axes.set_yticks(means, [f"{mean:.2g}" for mean in means])
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_minor_formatter(NullFormatter())
        axes.legend()
    return figure


def _table_plot(reproduction: Reproduction) -> Figure:
    settings = reproduction.settings
    with new_figure(2.5 + 3 * len(settings), 5.6) as figure:
        panels = figure.subplots(1, len(settings), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (name, summary) in zip(panels, settings.items(), strict=True):
            rows = summary.methods
            means = [(row.true.value, row.true.se or 0) for row in rows.values()]
            draw_methods(axes, list(rows), [Estimate(m, m - se, m + se) for m, se in means])
            papers = [row.paper.value if row.paper else None for row in rows.values()]
            key = draw_diamonds(axes, papers, "the paper")
            axes.set_yticks(range(len(rows)), list(rows))
            axes.set(title=f"{reproduction.experiment}, {name}", xlabel="true value")
            axes.set_ylim(len(rows) - 0.5, -0.5)
        figure.legend(handles=[dot_key("ours, ± s.e."), key], loc="outside lower center", ncols=2)
    return figure
