"""What `reproduce` returns."""

from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from lcp_mip.core.hook import late_bound
from lcp_mip.core.plain import plain_fields
from lcp_mip.core.team import Team
from lcp_mip.paper.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Reproduction:
    """The summaries over the `repeats` seeds that finished; `teams` are the first seed's."""

    experiment: str
    repeats: int
    settings: dict[str, Summary]
    seconds: float
    interrupted: bool
    teams: dict[str, Team] = field(repr=False)

    @property
    def worst_case(self) -> dict[str, float] | None:
        """Table 2's last column: each method's lower mean of the two misspecifications."""
        if self.experiment != "stylized" or not self.settings:
            return None
        tables = [summary.methods for summary in self.settings.values()]
        return {name: min(table[name].true.value for table in tables) for name in tables[0]}

    @property
    def regret_slope(self) -> float | None:
        """The least-squares slope of log mean regret on log cases."""
        if self.experiment != "regret" or not self.settings:
            return None
        points = [
            (summary.training_cases, summary.methods[summary.headline].regret.value)
            for summary in self.settings.values()
        ]
        if np.min(points) <= 0:
            return None
        cases, regret = np.log(points).T
        return float(np.polyfit(cases, regret, 1)[0])

    def to_dict(self) -> dict[str, Any]:
        """The reproduction as plain JSON values."""
        return plain_fields(self, "worst_case", "regret_slope")

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """Figure 2, regret against n, or the table; also saved to `path` if there is one."""
        figure = late_bound("paper.charts:reproduction_plot")(self)
        return late_bound("report.canvas:saved")(figure, path)

    def __str__(self) -> str:
        return late_bound("paper.tables:reproduction_text")(self)
