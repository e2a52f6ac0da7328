"""The score of an action that the log has no evidence on."""

import numpy as np
import pytest

from lcp_mip import Instance
from lcp_mip.core.options import Conditions
from lcp_mip.core.value import ai_scores


@pytest.mark.parametrize(
    ("human", "logged", "worst"),
    [
        ([[0, -140], [-9, 0], [0, 0]], {"reward": [0, -1, np.nan]}, -1),
        ([0, -2, 1], {}, -2),
        ([[0, -140], [-9, 0], [0, 0]], {}, -9),
    ],
)
def test_an_untried_action_gets_the_worst_reward_on_record(human, logged, worst):
    cases = {"unsupported:b": [True, False, False], **logged}
    instance = Instance({"x": [1, 2, 3]}, {"a": [0, 0, 0], "b": [5, 5, 5]}, human, cases=cases)
    assert ai_scores(instance, Conditions())[:, 1].tolist() == [worst, 5, 5]
