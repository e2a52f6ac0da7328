"""What other modules learn from the constraints' declarations."""

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.options import Conditions
from lcp_mip.core.shares import checkable_shares, shares_of

RULES = Conditions(
    max_deferral=0,
    parity={"sex": 0.1},
    no_harm=("sex", "ward"),
    at_most={"absent": "Today"},
    max_ai_share={1.0: 0.5},
)


def test_each_limit_has_the_name_that_was_typed():
    assert [limit.name for limit in RULES.limits()] == [
        "--max-deferral 0",
        "--max-ai-share 1=0.5",
        "--parity sex=0.1",
        "--no-harm sex",
        "--no-harm ward",
        "--at-most absent=today",
    ]
    assert RULES.group_columns() == ["sex", "ward"]
    assert RULES.without_router_limits().limits()[0].option == "max_ai_share"


def test_an_absent_column_hides_no_other_constraint():
    instance = lcp_mip.Instance(pd.DataFrame({"sex": [0, 1]}), np.eye(2), np.ones(2))
    shares, unchecked = checkable_shares(instance, RULES)
    assert shares[-1].measure == "Least gain over the humans in a group of sex"
    assert [reason.split(" cannot be checked: ")[0] for reason in unchecked] == [
        "--no-harm ward",
        "--at-most absent=today",
    ]


def test_today_is_the_logged_mean_and_a_gap_is_named():
    scores = {f"also:absent:{name}": [0.0, 0.0] for name in ("gamma:0", "gamma:1", "human:all")}
    cases, today = pd.DataFrame(scores), Conditions(at_most={"absent": "today"})

    def limit(logged):
        carried = cases.assign(**{"also:absent:logged": logged})
        instance = lcp_mip.Instance([[0], [1]], np.eye(2), [0, 0], weight=[3, 1], cases=carried)
        return shares_of(instance, today)[0].at_most

    assert limit([0, 1]) == 0.25
    with pytest.raises(lcp_mip.InputError, match="logged', row 2"):
        limit([0, np.nan])
