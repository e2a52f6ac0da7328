"""The table by group and the comparison with the rule in use, worked by hand."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance, Team, evaluate
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import AI, AtMost, Leaf, Split
from lcp_mip.validation.current import against_current
from lcp_mip.validation.groups import group_tables

# Cases 0 and 1 go to the human; the AI takes "no" in cases 2 and 3, and "yes" in 4 and 5.
TABLE = pd.DataFrame(
    {
        "x": [0, 1, 2, 3, 4, 5],
        "gamma:no": [1, 2, 3, 5, 0, 0],
        "gamma:yes": [0, 0, 0, 0, 6, 8],
        "human:all": [4, 6, 1, 1, 2, -1],
        "case:weight": [1, 3, 1, 1, 1, 1],
        "case:action": ["no", "yes", "no", "yes", "no", "no"],
        "case:group": ["a", "b", "a", "a", "b", None],
        "case:ward": [10, 9, 10, 9, 10, 9],
        "case:rule": ["no", "no", "no", "yes", "no", "yes"],
    }
)


def scored(table=TABLE, **conditions):
    instance = Instance.from_table(table)
    rules = Split(AtMost("x", 1.5), Leaf(0), Leaf(AI)), Split(AtMost("x", 3.5), Leaf(0), Leaf(1))
    return Team.on(instance, *rules, conditions=Conditions(**conditions)), instance


def test_each_groups_figures():
    a, b, blank = group_tables(*scored(cost=0.5), by="group")["group"]
    assert [(row.group, row.cases) for row in (a, b, blank)] == [("a", 3), ("b", 2), (None, 1)]
    assert (b.share, b.deferral_rate) == (0.5, 0.75)
    assert (b.team_actions, b.human_actions) == ({"no": 0, "yes": 1}, {"no": 0.25, "yes": 0.75})
    assert (b.team.value, b.human.value, b.gain.value) == (22.5 / 4, 18 / 4, 4.5 / 4)


def test_a_parity_column_comes_unasked_and_numbers_keep_their_order():
    tables = group_tables(*scored(parity={"group": 1}), by=["ward"])
    assert list(tables) == ["ward", "group"]
    assert [row.group for row in tables["ward"]] == ["9", "10"]


def test_bands_keep_their_order():
    band = pd.cut(TABLE["x"], [-1, 0, 2, 5], labels=["low", "medium", "high"])
    rows = group_tables(*scored(TABLE.assign(band=band)), by="band")["band"]
    assert [(row.group, row.cases) for row in rows] == [("low", 1), ("medium", 2), ("high", 3)]


def test_several_humans_count_as_the_log_assigned_them():
    staff = {"human:Ann": 9.0, "human:Bo": 0.0, "case:human": ["Ann", "Bo"] * 3}
    table = TABLE.rename(columns={"human:all": "case:reward"}).assign(**staff)
    nine, ten = group_tables(*scored(table, cost={"Bo": 1}), by="ward")["ward"]
    assert (nine.human.value, ten.human.value) == pytest.approx((18 / 5 - 1, 7 / 3))


def test_the_humans_are_called_as_logged_only_if_they_are_valued_so():
    staff = {"human:Ann": 9.0, "human:Bo": 0.0, "case:human": ["Ann", "Bo"] * 3}
    instance = scored(TABLE.drop(columns="human:all").assign(**staff))[1]
    assert "Best human alone" in str(evaluate(Team.on(instance, None, Leaf(0)), instance))


def test_a_group_is_worse_off_only_beyond_the_chance_of_all_groups():
    noise = np.tile([1.0, -1.0], 1000)  # a group's mean has a standard error of 0.1
    ward = np.arange(2000) // 100
    gain = noise - 0.25 * (ward == 0) - 0.4 * (ward == 1)
    table = pd.DataFrame({"x": 0, "gamma:no": gain, "gamma:yes": 0, "human:all": 0})
    instance = Instance.from_table(table.assign(**{"case:ward": ward, "case:first": ward == 0}))
    team = Team.on(instance, None, Leaf(0))
    wards = group_tables(team, instance, by="ward")["ward"]
    assert wards[0].gain.high < 0 and [row.group for row in wards if row.worse_off] == ["1"]
    assert group_tables(team, instance, by="first")["first"][1].worse_off


def test_an_unknown_or_continuous_column_is_refused():
    with pytest.raises(InputError, match="--by: no column 'sex'"):
        group_tables(*scored(), by="sex")
    many = pd.concat([TABLE] * 4, ignore_index=True).assign(x=range(24))
    with pytest.raises(InputError, match="24 values"):
        group_tables(*scored(many), by="x")


def test_the_rule_in_use_is_compared_case_by_case():
    found = against_current(*scored(), "rule")
    assert found.value.value == (1 + 3 * 2 + 3 + 0 + 0 + 8) / 8
    assert (found.gain.value, found.agreement) == ((44 - 18) / 8, 2 / 8)


def test_an_untried_action_of_the_rule_in_use_is_no_gain_for_the_team():
    found = against_current(
        *scored(TABLE.assign(**{"case:unsupported:no": TABLE["x"] < 2})), "rule"
    )
    assert (found.gain.value, found.unsupported) == ((44 - 18) / 8, 2)


@pytest.mark.parametrize(
    ("column", "cause"),
    [("ward", "'9'.*the actions are 'no', 'yes'; recode it"), ("group", "row 6 is empty")],
)
def test_the_rule_in_use_needs_an_action_for_each_case(column, cause):
    with pytest.raises(InputError, match=f"--current {column}.*{cause}"):
        against_current(*scored(), column)
