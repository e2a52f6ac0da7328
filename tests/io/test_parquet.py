"""Parquet files and folders."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from lcp_mip import InputError, read_table
from lcp_mip.core.features import Feature, numbers, stored_features
from lcp_mip.io.tables import read_header


@pytest.fixture
def parts(tmp_path):
    """Reads a folder with a part for each dict of columns."""

    def read(*tables, **options):
        for k, table in enumerate(tables):
            parquet.write_table(pa.table(table), tmp_path / f"{k}.parquet")
        return read_table(tmp_path, **options)

    return read


def assert_same(found, expected):
    pd.testing.assert_frame_equal(stored_features(found), stored_features(expected))


def test_far_dates_as_spark_saves_them(tmp_path):
    days = [datetime.datetime(2020, 1, 1), datetime.datetime(9999, 12, 31)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    parquet.write_table(pa.table({"until": days}), tmp_path / "t.parquet", **options)
    assert read_table(tmp_path / "t.parquet")["until"].tolist() == days


def test_intervals_as_duckdb_saves_them(tmp_path):
    query = "SELECT unnest([INTERVAL '1 day 90 seconds', NULL]) AS wait"
    pytest.importorskip("duckdb").sql(query).write_parquet(str(tmp_path / "t.parquet"))
    waits = numbers(read_table(tmp_path / "t.parquet")["wait"])
    np.testing.assert_array_equal(waits, [86_490, np.nan])


def test_a_parquet_folder_with_its_partitions(tmp_path):
    table = pd.DataFrame({"a.b": [1.5, 2.5], "year": [2023, 2024], "town": ["Leeds", "York"]})
    table.to_parquet(tmp_path / "cases", partition_cols=["year", "town"])
    (tmp_path / "cases" / "_SUCCESS").touch()
    assert_same(read_table(tmp_path / "cases"), table)
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="holds no Parquet files"):
        read_table(tmp_path / "empty")


def test_partitions_as_polars_saves_them(tmp_path):
    table = {"x": [1, 2, 3], "year": [2023, 2024, None], "town": ["a/b", "St Ives", "York"]}
    pytest.importorskip("polars").DataFrame(table).write_parquet(
        tmp_path, partition_by=["year", "town"]
    )
    assert_same(read_table(tmp_path), table)


def test_a_partition_may_be_a_gap_and_its_name_escaped(tmp_path):
    table = pa.table({"x": [1, 2], "town": ["a/b c", None]})
    parquet.write_to_dataset(table, tmp_path / "day=1", partition_cols=["town"])
    assert_same(read_table(tmp_path / "day=1").sort_values("x"), table)
    assert read_table(tmp_path, only=lambda name: name == "day").to_dict("list") == {"day": [1, 1]}


@pytest.mark.parametrize(
    ("keys", "options", "expected"),
    [
        (["01234", "1234"], {}, ["01234", "1234"]),
        (["01234", "98765"], {}, ["01234", "98765"]),
        (["01", "1"], {}, ["01", "1"]),
        (["01", "12"], {}, [1, 12]),
        (["01", "12"], {"text": ["key"]}, ["01", "12"]),
        (["01", "12"], {"features": [Feature("key", "text", ("01", "1"))]}, ["01", "12"]),
    ],
)
def test_partitions_keep_the_zeros_of_codes(tmp_path, keys, options, expected):
    parquet.write_to_dataset(pa.table({"x": [1, 2], "key": keys}), tmp_path, ["key"])
    assert read_table(tmp_path, **options)["key"].tolist() == expected


def test_periods_in_a_process_that_has_met_none(tmp_path):
    pd.DataFrame({"month": pd.PeriodIndex(["2024-02"], freq="M")}).to_parquet(tmp_path / "t.pq")
    code = "import lcp_mip; print(lcp_mip.read_table('.').month[0])"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == "2024-02"


def test_a_column_that_some_parts_lack_has_gaps_there(parts, tmp_path):
    with pytest.warns(UserWarning, match="some parts lack"):
        table = parts({"a": [1], "b": ["x"]}, {"id": [2**60 + 1], "a": [2]}, text=["id"])
    assert read_header(tmp_path) == ["a", "b", "id"]
    assert_same(table[["a", "b"]], {"a": [1, 2], "b": ["x", None]})
    assert table["id"].dropna().to_dict() == {1: str(2**60 + 1)}


DAY, FAR = datetime.datetime(2024, 2, 1), datetime.datetime(9999, 12, 31)
LEVELS = pd.CategoricalDtype(["low", "high"], ordered=True)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([1], [2.5], [1, 2.5]),
        (np.int8([1]), [2**40], [1, 2**40]),
        (np.float32([0.5]), [2**24 + 1], [0.5, 2**24 + 1]),
        ([Decimal("2.50")], [2**62], [2.5, 2**62]),
        (pa.array([Decimal("0.5")], pa.decimal128(38, 30)), np.int32([7]), [0.5, 7]),
        ([None], ["x"], [None, "x"]),
        (pa.array([None], pa.float64()), ["x"], [None, "x"]),
        (pa.array([], pa.string()), [1], [1]),
        (pd.Categorical(["x"]), ["y"], ["x", "y"]),
        (pd.Categorical(["y"]), pd.Categorical(["x"]), ["y", "x"]),
        (pd.Series(["high"], dtype=LEVELS), [None], pd.Series(["high", None], dtype=LEVELS)),
        ([DAY.date()], [FAR], np.array([DAY, FAR], "M8[us]")),
        (pa.array([DAY], pa.timestamp("ns", "CET")), [FAR], np.array([DAY, FAR], "M8[us]")),
    ],
)
def test_a_column_takes_a_type_that_holds_every_part(parts, first, second, expected):
    assert_same(parts({"x": first}, {"x": second}), {"x": expected})


def test_parts_that_cannot_be_joined_are_named(parts):
    tables = {"x": [1], "y": [1]}, {"x": ["one"], "y": [2]}
    with pytest.raises(InputError, match="'x' is int64 in 0.parquet and string in 1.parquet"):
        parts(*tables)
    assert parts(*tables, only=lambda name: name == "y")["y"].tolist() == [1, 2]
    with pytest.raises(InputError, match="'x' is int64 in 0.parquet and double in 1.parquet"):
        parts({"x": [2**60 + 1]}, {"x": [0.5]})
    longer = pd.Categorical(["mid"], ["low", "mid", "high"], ordered=True)
    with pytest.raises(InputError, match="'x' is ordered"):
        parts({"x": pd.Series(["high"], dtype=LEVELS)}, {"x": longer})


def test_a_repeated_name_is_refused(parts):
    with pytest.raises(InputError, match="two columns are named 'x'"):
        parts({"x": [1]}, pa.table([[1], [2]], ["x", "x"]))


@pytest.mark.parametrize("given", ["lake", "lake/cases", "lake/cases/data/year=2024", "link"])
@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("Delta Lake", "_delta_log/00000000000000000000.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Iceberg", "metadata/00001-6f1c.gz.metadata.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
    ],
)
def test_a_table_that_keeps_deleted_rows_is_refused(tmp_path, name, record, given):
    table = tmp_path / "lake" / "cases"
    pd.DataFrame({"x": [1], "year": 2024}).to_parquet(table / "data", partition_cols=["year"])
    (table / record).parent.mkdir()
    (table / record).write_text("{}")
    (tmp_path / "link").symlink_to(table / "data")
    for read in read_table, read_header:
        with pytest.raises(InputError, match=f"cases is an? {name} table"):
            read(tmp_path / given)


def test_a_folder_beside_such_a_table_is_read(tmp_path):
    (tmp_path / "delta" / "_delta_log").mkdir(parents=True)
    (tmp_path / "metadata").mkdir()
    pd.DataFrame({"x": [1], "year": 2024}).to_parquet(tmp_path / "plain", partition_cols=["year"])
    assert len(read_table(tmp_path / "plain")) == 1
