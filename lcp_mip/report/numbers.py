"""Numbers and estimates, worded once for the terminal and the page."""

import math
from collections.abc import Iterable

from lcp_mip.validation.intervals import Estimate

ABSENT = "-"


def rounded(value: float, digits: int = 6) -> str:
    """A number to `digits` significant digits; a large one keeps its whole part."""
    return f"{value:,.0f}" if 10**digits - 1 <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def amount_text(value: float) -> str:
    """A number for a sentence: two or three significant digits are all that an estimate has."""
    return rounded(float(f"{value:.{3 if abs(value) >= 100 else 2}g}"), 3)


def decimals_for(estimates: Iterable[Estimate]) -> int:
    """Enough for the second digit of each half-width, or else for four digits of the largest."""
    estimates = list(estimates)
    widths = [e.high - e.low for e in estimates if e.low is not None and e.high is not None]
    if any(widths):
        return max(1 - math.floor(math.log10(min(filter(None, widths)) / 2)), 0)
    largest = max(abs(each.value) for each in estimates)
    return max(3 - math.floor(math.log10(largest)), 0) if largest else 0


def estimate_text(
    estimate: Estimate | None, signed: bool = False, decimals: int | None = None
) -> str:
    """`value (low to high)`; by default to the second digit of its half-width."""
    if estimate is None:
        return ABSENT
    value, low, high = estimate.value, estimate.low, estimate.high
    if decimals is None and low != high:
        decimals = decimals_for([estimate])

    def text(number: float) -> str:
        if decimals is None or decimals >= 12 or abs(number) >= 1e15:
            return rounded(number, 4)
        return f"{number:z,.{decimals}f}"

    plus = "+" if signed and value > 0 else ""
    if low is None or high is None:
        return plus + text(value)
    return f"{plus}{text(value)} ({text(low)} to {text(high)})"


def point_text(figure: str) -> str:
    """An estimate's text without its interval."""
    return figure.partition(" (")[0]


def number_text(value: float | None) -> str:
    return ABSENT if value is None else rounded(value, 4)


def gain_text(gain: Estimate | None, decimals: int | None = None) -> str:
    """A signed estimate; a bare 0 where both sides decide alike in every case."""
    return "0" if gain and gain.low == gain.high == 0 else estimate_text(gain, True, decimals)


def percent_text(share: float) -> str:
    """A whole percentage, unless that would turn a few into none, or nearly all into all."""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


def share_text(share: float | None) -> str:
    return ABSENT if share is None else f"{share:.1%}"
