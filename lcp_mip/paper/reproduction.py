"""What `reproduce` returns."""

from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from lcp_mip.core.hook import late_bound
from lcp_mip.core.plain import plain_fields
from lcp_mip.core.team import Team
from lcp_mip.paper.repeats import OPTIMUM
from lcp_mip.paper.summary import Mean, Summary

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
        return self._slope.value if self._slope else None

    @property
    def regret_slope_se(self) -> float | None:
        """Its standard error over seeds, by the delta method."""
        return self._slope.se if self._slope else None

    @property
    def _slope(self) -> Mean | None:
        if self.experiment != "regret" or not self.settings:
            return None
        summaries = self.settings.values()
        regrets = np.array(
            [
                np.subtract(s.methods[OPTIMUM].values, s.methods[s.headline].values)
                for s in summaries
            ]
        )
        means = regrets.mean(axis=1, keepdims=True)
        if means.min() <= 0:
            return None
        # To first order, the logarithm of a mean is the mean of these, and so is the slope.
        by_seed = np.log(means) + regrets / means - 1
        return Mean.of(np.polyfit(np.log([s.training_cases for s in summaries]), by_seed, 1)[0])

    def to_dict(self) -> dict[str, Any]:
        """The reproduction as plain JSON values."""
        return plain_fields(self, "worst_case", "regret_slope", "regret_slope_se")

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """Figure 2, regret against n, or the table; also saved to `path` if there is one."""
        figure = late_bound("paper.charts:reproduction_plot")(self)
        return late_bound("report.canvas:saved")(figure, path)

    def __str__(self) -> str:
        return late_bound("paper.tables:reproduction_text")(self)
