"""The gain to expect of a team on new cases."""

from lcp_mip.fitting.candidates import Candidate

# In half-widths of its interval, the gain that is all put down to luck, and the one that is half.
_NEGLIGIBLE, _DOUBT = 0.25, 0.9


def expected_gain(candidate: Candidate) -> float:
    """The best of many cross-validated gains is flattered too, so a doubtful one is shrunk."""
    gain, folds = candidate.gain, candidate.validation
    if gain.low == gain.high == 0:
        return 0.0
    found = candidate.paired.estimate(folds.gains) if folds else gain
    half_width = 0.0 if found.high is None else found.high - found.value
    value = min(found.value, gain.value)
    if folds is None:  # time ran out; on noise, a leaf earns about this much
        value -= candidate.leaves * 0.6 * half_width
    if value <= _NEGLIGIBLE * half_width:
        return min(value, 0.0)
    return value / (1 + (_DOUBT * half_width / value) ** 4)
