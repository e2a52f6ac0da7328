import gzip
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance, read_instance, write_instance
from lcp_mip.core import limits


@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_round_trip_keeps_every_kind(tmp_path, ending):
    features = pd.DataFrame(
        {
            "number": [0.1 + 0.2, np.nan, -1.0],
            "flag": pd.array([True, None, False]),
            "day": pd.to_datetime(["2024-02-01", None, "2024-03-01"]),
            "grade": ["1", "2", None],
            "code": ["01", "02", "10"],
            "word": ["true", "false", "true"],
            "region": ["?", "null", "EU"],
            "season": ["2024-02-01", "2024-03-01", "2024-03-01"],
            "shift": ["08:00", "16:00", None],
            "wait": pd.to_timedelta(["-1.5s", None, "300h"]),
            "band": pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True),
            "size": pd.Categorical(["10", "02", "10"], ["10", "02"], ordered=True),
            "third": pd.qcut([1, 2, 3], 3),
        }
    )
    gamma = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 2)), columns=["01", "Call back"])
    cases = {"action": ["01", "01", "Call back"], "id": ["007", "8", "12345678901234567890"]}
    saved = Instance(
        features,
        gamma,
        [1.0, 2.0, 3.0],
        weight=[1, 2, 0.5],
        cases=cases,
        action_values=[1, 2],
        scoring={"reward": "a;b"},
    )
    write_instance(saved, tmp_path / f"instance.{ending}")
    found = read_instance(tmp_path / f"instance.{ending}")
    pd.testing.assert_frame_equal(found.features, saved.features, check_exact=True)
    pd.testing.assert_frame_equal(found.cases, saved.cases, check_exact=True)
    assert (found.actions, found.gamma.tolist()) == (saved.actions, saved.gamma.tolist())
    assert (found.action_values, found.scoring) == ((1, 2), saved.scoring)


def test_reserved_names_in_any_case_and_spacing(tmp_path):
    (path := tmp_path / "instance.csv").write_text(
        "index,Age ,GAMMA: Call back,Gamma:1, Human : Ann,Case:Weight,CASE:ACTION,"
        "case:Unsupported: call back\n"
        "0,30,1,2,3,2,CALL  BACK ,TRUE\n"
        "1,40,4,5,6,1,1.0,false\n"
    )
    instance = read_instance(path)
    assert (instance.actions, instance.humans) == (("Call back", "1"), ("Ann",))
    assert list(instance.features.columns) == ["Age"]
    assert (instance.weight.tolist(), instance.logged_action.tolist()) == ([2, 1], [0, 1])
    assert instance.unsupported.tolist() == [[True, False], [False, False]]


@pytest.mark.parametrize(
    ("features", "actions", "humans", "rows", "cause"),
    [
        (1, 2, 1, limits.MAX_CASES + 100, "rows exceed the limit of 20,000,000; use a sample"),
        (limits.MAX_FEATURES + 1, 2, 1, 20_000, "5,001 features exceed the limit of 5,000"),
        (1, limits.MAX_ACTIONS + 1, 1, 300_000, "257 actions exceed the limit of 256"),
        (1, 2, limits.MAX_HUMANS + 1, 300_000, "257 humans exceed the limit of 256"),
    ],
)
def test_a_large_file_is_refused_unread(tmp_path, features, actions, humans, rows, cause):
    counts = {"x": features, "gamma:": actions, "human:": humans}
    header = [f"{prefix}{k}" for prefix, count in counts.items() for k in range(count)]
    hundredth = gzip.compress((",".join("1" * len(header)) + "\n").encode() * (rows // 100))
    path = tmp_path / "large.csv.gz"
    path.write_bytes(gzip.compress(",".join(header).encode() + b"\n") + hundredth * 100)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            read_instance(path)
        assert tracemalloc.get_traced_memory()[1] < 80e6  # the text alone is over 130 MB
    finally:
        tracemalloc.stop()


def test_parquet_is_refused_by_its_row_count(tmp_path, monkeypatch):
    write_instance(Instance(np.zeros(9), np.zeros((9, 2))), tmp_path / "instance.parquet")
    monkeypatch.setattr(limits, "MAX_CASES", 8)
    with pytest.raises(InputError, match="9 rows exceed the limit of 8"):
        read_instance(tmp_path / "instance.parquet")


@pytest.mark.parametrize(("ending", "text"), [("csv", ["shift", "month"]), ("parquet", [])])
def test_files_of_version_one_open_whole(ending, text):
    instance = read_instance(Path(__file__).with_name("data") / f"kinds-v1.{ending}", text=text)
    features = {
        "number": [0.1 + 0.2, np.nan, -1.0],
        "flag": pd.array([True, None, False]),
        "day": pd.to_datetime(["2024-02-01 10:30", None, "2024-03-01 00:00"]),
        "town": ["Köln", "=1+1", None],
        "grade": ["1", "2", "1"],
        "shift": ["08:00", "16:00", "08:00"],
        "month": ["2024-01", "2024-02", "2024-01"],
    }
    cases = {"action": [*"011"], "id": ["007", "8", "9"], "unsupported:1": [True, False, False]}
    gamma = [[1, 0], [0, 1], [0.5, 0.25]]
    expected = Instance(features, gamma, [1, 2, 3], weight=[1, 2, 0.5], cases=cases)
    pd.testing.assert_frame_equal(instance.to_table(), expected.to_table(), check_dtype=False)
    assert instance.fingerprint == "d91b34f9670e30af"  # as the teams of that version record it
