"""Numbers and estimates, worded once for the terminal and the page."""

import math

from lcp_mip.validation.intervals import Estimate

ABSENT = "-"


def rounded(value: float, digits: int = 6) -> str:
    """A number to `digits` significant digits; a large one keeps its whole part."""
    return f"{value:,.0f}" if 10**digits - 1 <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def amount_text(value: float) -> str:
    """A number for a sentence: two or three significant digits are all that an estimate has."""
    return rounded(float(f"{value:.{3 if abs(value) >= 100 else 2}g}"), 3)


def estimate_text(
    estimate: Estimate | None, signed: bool = False, like: Estimate | None = None
) -> str:
    """`value (low to high)`, to the second digit of its half-width, or of the one it is `like`."""
    if estimate is None:
        return ABSENT
    value, low, high = estimate.value, estimate.low, estimate.high
    plus = "+" if signed and value > 0 else ""
    if low is None or high is None:
        return plus + rounded(value, 4)
    width = high - low
    if like is not None and like.low is not None and like.high is not None:
        width = like.high - like.low or width
    decimals = 1 - math.floor(math.log10(width / 2)) if width > 0 else math.inf
    if not -12 < decimals < 12:
        return f"{plus}{rounded(value, 4)} ({rounded(low, 4)} to {rounded(high, 4)})"
    shape = f",.{max(decimals, 0)}f"
    return f"{plus}{value:{shape}} ({low:{shape}} to {high:{shape}})"


def point_text(estimate: Estimate) -> str:
    """The value alone, to the digits that its interval supports."""
    return estimate_text(estimate).partition(" (")[0]


def number_text(value: float | None) -> str:
    return ABSENT if value is None else rounded(value, 4)


def gain_text(gain: Estimate | None) -> str:
    """A signed estimate; a bare 0 where both sides decide alike in every case."""
    return "0" if gain and gain.low == gain.high == 0 else estimate_text(gain, signed=True)


def percent_text(share: float) -> str:
    """A whole percentage, unless that would turn a few into none, or nearly all into all."""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


def share_text(share: float | None) -> str:
    return ABSENT if share is None else f"{share:.1%}"
