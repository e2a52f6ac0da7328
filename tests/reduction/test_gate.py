"""The gate is learnt once for an instance."""

import numpy as np
import pandas as pd

import lcp_mip
from lcp_mip.reduction.gate import learn_gate
from tests.reduction.long_runs import counted_turns, ctrl_c


def test_a_gate_that_ctrl_c_cut_short_is_learnt_again():
    x = np.arange(200)
    cases = pd.DataFrame({"action": np.where(x < 80, 1, x % 2), "unsupported:0": x < 80})
    instance = lcp_mip.Instance(pd.DataFrame({"x": x // 10}), np.zeros((200, 2)), cases=cases)
    with counted_turns(0, ctrl_c):
        assert learn_gate(instance) is None
    assert learn_gate(instance) is not None
