import pandas as pd
import pytest

from lcp_mip import InputError, Instance, solve


@pytest.mark.parametrize(("trained", "later"), [(None, "?"), (None, ""), ("", None)])
def test_a_gap_is_decided_alike_however_it_is_written(trained, later):
    instance = Instance(pd.DataFrame({"job": ["a", "b", trained]}), [[1, 0], [1, 0], [0, 1]])
    team = solve(instance, router=None, policy="tree:1").team
    decisions = team.predict(pd.DataFrame({"job": ["a", later]}))
    assert decisions["action"].tolist() == ["0", "1"]


def test_a_list_of_rows_keeps_its_numbers_beside_text():
    instance = Instance([[1.5, "a"], [2.5, "b"]], [[1, 0], [0, 1]])
    assert instance.features["x0"].tolist() == [1.5, 2.5]


def test_an_array_serves_only_a_team_that_was_trained_on_one():
    rows, gamma = [[1.0], [2.0]], [[1, 0], [0, 1]]
    numbered, named = (
        solve(Instance(X, gamma), router=None).team
        for X in (rows, pd.DataFrame(rows, columns=["age"]))
    )
    assert numbered.predict(rows)["action"].tolist() == ["0", "1"]
    with pytest.raises(InputError, match=r"needs named columns \('age'\)"):
        named.predict(rows)


def test_an_array_cannot_shift_columns_that_count_from_one():
    rows = [[1.0, 0.0], [2.0, 0.0]]
    team = solve(
        Instance(pd.DataFrame(rows, columns=["x1", "x2"]), [[1, 0], [0, 1]]), router=None
    ).team
    with pytest.raises(InputError, match="named columns"):
        team.predict(rows)
