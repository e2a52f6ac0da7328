import datetime

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance, solve
from lcp_mip.core.features import (
    as_kind,
    duration_text,
    kind_of,
    numbers,
    stored_features,
    without_gap_markers,
)


@pytest.mark.parametrize(("trained", "later"), [(None, "?"), (None, ""), ("", None)])
def test_a_gap_is_decided_alike_however_it_is_written(trained, later):
    instance = Instance(pd.DataFrame({"job": ["a", "b", trained]}), [[1, 0], [1, 0], [0, 1]])
    team = solve(instance, router=None, policy="tree:1").team
    decisions = team.predict(pd.DataFrame({"job": ["a", later]}))
    assert decisions["action"].tolist() == ["0", "1"]


def test_a_list_of_rows_keeps_its_numbers_beside_text():
    instance = Instance([[1.5, "a"], [2.5, "b"]], [[1, 0], [0, 1]])
    assert instance.features["x0"].tolist() == [1.5, 2.5]


def test_a_known_date_may_be_compact_or_a_year():
    dates = as_kind(pd.Series(["19700103", "1971", "1970-01-02"]), "date")
    assert numbers(dates).tolist() == [2, 365, 1]


def test_dates_in_a_frame_need_a_clear_order():
    firsts = [f"1/{k % 12 + 1}/{2000 + k}" for k in range(24)]
    with pytest.raises(InputError, match="'day': '1/2/2001' could have its day or its month"):
        stored_features({"day": firsts})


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


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (pd.to_timedelta(["90s", None, "-1.5s"]), "duration", [90, np.nan, -1.5]),
        ([datetime.time(0, 1, 30), None, datetime.time(23)], "duration", [90, np.nan, 82_800]),
        ([datetime.timedelta(days=200_000), pd.NaT], "duration", [1.728e10, np.nan]),
        (pd.PeriodIndex(["1970-02", None, "1969-12"], freq="M"), "date", [31, np.nan, -31]),
        (pd.PeriodIndex(["1970Q2", "1971Q1"], freq="Q"), "date", [90, 365]),
        (pd.PeriodIndex(["1970-01-07"], freq="W"), "date", [4]),
        (pd.PeriodIndex(["1971"], freq="Y"), "date", [365]),
        ([datetime.date(9999, 12, 31), datetime.date(1, 1, 1)], "date", [2_932_896, -719_162]),
        (pd.Categorical(["lo", "hi", None], ["lo", "mid", "hi"], True), "ordered", [0, 2, np.nan]),
        ([f"0:{k:02}" for k in range(30)], "duration", 60.0 * np.arange(30)),
        ([f"1970-01-{k + 1:02}" for k in range(30)], "date", np.arange(30)),
        ([f"1/{k + 1}/1970" for k in range(30)], "date", np.arange(30)),
        (["."] + [f"{k}.5" for k in range(30)], "number", [np.nan, *(np.arange(30) + 0.5)]),
        ([pd.DateOffset(days=1, nanoseconds=10**9), None], "duration", [86_401, np.nan]),
    ],
)
def test_what_has_an_order_is_a_number(values, kind, expected):
    stored = stored_features({"c": values})["c"]
    assert kind_of(stored) == kind
    np.testing.assert_array_equal(numbers(stored), expected)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("13:45", 49_500),
        ("100:00:00.5", 360_000.5),
        ("-01:30:00", -5_400),
        ("12:05 AM", 300),
        ("1:45:00 p.m.", 49_500),
        ("1 day, 2:00:00", 93_600),
        ("-1 days +23:00:00", -3_600),
        ("3 04:00:00", 273_600),
        ("13:45:00+02:00", 49_500),
        ("1:02.5", 62.5),
        ("9 PM", 75_600),
        ("0:01:02,5", 62.5),
        ("P3DT4H", 273_600),
        ("PT1M1.5S", 61.5),
        ("2h 30m", 9_000),
        ("3.5 mins", 210),
    ],
)
def test_durations_as_they_are_written(text, seconds):
    for written in (text, duration_text(seconds)):
        assert numbers(as_kind(pd.Series([written]), "duration")).tolist() == [seconds]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([5], "duration"),
        (["P1M"], "duration"),
        (["45:30", "1:05:30"], "duration"),
        (pd.to_timedelta([5], unit="D"), "number"),
        (pd.to_datetime(["2024-01-01"]), "number"),
    ],
)
def test_a_unit_is_never_guessed(values, kind):
    with pytest.raises(InputError, match="row 1: .* is not a"):
        as_kind(pd.Series(values), kind)


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        (["0", "1", "NA", ".", "\\N", "None", "-"], ["0", "1"]),
        (["call", "None", " n/a", "."], ["None", "call"]),
        (["10", "none"], ["10", "none"]),
    ],
)
def test_gap_markers_among_names(names, kept):
    assert list(without_gap_markers(pd.Series(names)).cat.categories) == kept
