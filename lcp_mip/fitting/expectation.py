"""The gain to expect of a team on new cases."""

import math

from lcp_mip.fitting.candidates import Candidate
from lcp_mip.fitting.cross_validation import FOLDS
from lcp_mip.points import learner


def expected_gain(candidate: Candidate) -> float:
    """The team's in-sample gain over the humans, less what two kinds of luck have added to it.

    The search fits the noise. Cross-validation shows by how much: the folds' teams gain more on
    their own cases than on the others. The most that a class earns from noise falls as 1/√cases,
    so on all cases that gap is √(1 - 1/folds) times as wide. Taking the gap off, rather than
    reporting the folds' gain, keeps what the saved team owes to more cases and to finer bins.

    A regression on n cases gains c/n too much on them, and c/n less than it could on others. With
    k folds, the held-out gain of a scorecard's points is thus 1/(2k - 1) of the gap too low.

    What is left, x, is about the true gain g, with a standard error s. But the team was kept
    because it looked good. If g is normal about 0 with variance v, then its posterior mean is
    x·v/(v + s²), however the team was picked. The likeliest v is x² - s², or 0 if that is
    negative, and that gives x - s²/x. A loss is left as it is, since being picked only flatters.
    """
    gain, folds = candidate.heldout_gain, candidate.validation
    if folds and candidate.setting.classes.learned:
        gain += max(candidate.gain.value - gain, 0.0) / (2 * learner.FOLDS - 1)
    elif folds:
        gap = max(folds.in_sample - folds.heldout, 0.0)
        gain = candidate.gain.value - math.sqrt(1 - 1 / FOLDS) * gap
    return gain if gain <= 0 else max(gain - candidate.error**2 / gain, 0.0)
