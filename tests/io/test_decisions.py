import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance
from lcp_mip.core.rules import AI, FIXED
from lcp_mip.io.decisions import read_decisions


@pytest.fixture
def read(tmp_path):
    def decisions(text, humans=("all",), **cases):
        human = pd.DataFrame(0.0, index=range(3), columns=list(humans))
        carried = pd.DataFrame(cases) if cases else None
        instance = Instance(np.arange(3), np.zeros((3, 2)), human, cases=carried)
        (tmp_path / "made.csv").write_text(text)
        route, action = read_decisions(tmp_path / "made.csv", instance)
        return route.tolist(), action.tolist()

    return decisions


def test_what_predict_writes(read):
    assert read("route,action\nai,1\nhuman,\nfixed,1\n") == ([AI, 0, FIXED], [1, 0, 1])


def test_actions_alone_are_the_ais(read):
    assert read("action\n1\n0\n1\n") == ([AI] * 3, [1, 0, 1])


def test_a_frame_saved_by_pandas_with_gaps_for_humans(read):
    assert read(",Action\n0,1.0\n1,\n2,0.0\n") == ([AI, 0, AI], [1, 0, 0])


def test_several_humans_are_named(read):
    assert read("Route,action\nbo,\nAI,0\nAnn,\n", ("ann", "bo"))[0] == [1, AI, 0]


def test_rows_are_matched_by_id(read):
    assert read("id,action\nc,1\nz,0\na,0\nb,1\n", id=[*"abc"])[1] == [0, 1, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("choice\n1\n0\n1\n", "no column 'action'"),
        ("action\n1\n0\n", "2 decisions for 3 cases"),
        ("action\n1\n7\n0\n", "row 2: no action '7'"),
        ("route,action\nai,1\nai,\nai,0\n", "row 2: the action is empty"),
        ("route,action\nai,1\nai,1\n,0\n", "row 3: the route is empty"),
        ("route,action\nai,1\nrobot,1\nai,0\n", "row 2: no route 'robot'"),
        ("id,action\na,1\nb,1\nd,0\n", "no decision for the case with id 'c'"),
        ("id,action\na,1\na,1\nc,0\n", "row 2: its id"),
    ],
)
def test_faults_are_named(read, text, cause):
    with pytest.raises(InputError, match=f"made.csv: .*{cause}"):
        read(text, id=[*"abc"])


def test_an_empty_action_needs_exactly_one_human(read):
    with pytest.raises(InputError, match="names who decides"):
        read("n,action\n1,1\n2,\n3,0\n", ("ann", "bo"))
