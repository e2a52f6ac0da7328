import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from lcp_mip import InputError, Instance

GAMMA = pd.DataFrame({"call": [1.0, 0.0], "wait": [0.0, 1.0]})
FEATURES = pd.DataFrame(
    {
        "age": [30, None],
        "town": ["Leeds", "York"],
        "day": [datetime.date(2024, 2, 1), None],
        "hour": [datetime.time(9, 30), datetime.time(17)],
        "wait": pd.to_timedelta([90, None], unit="s"),
        "band": pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
    }
)


def in_polars(frame):
    polars = pytest.importorskip("polars")
    return polars.from_pandas(frame, schema_overrides={"band": polars.Enum(["low", "high"])})


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
        in_polars,
        lambda frame: in_polars(frame).lazy(),
    ],
)
def test_other_libraries_tables_keep_their_names_and_kinds(convert):
    expected = Instance(FEATURES, GAMMA, pd.DataFrame({"Ann": [1, 2]}))
    found = Instance(*map(convert, (FEATURES, GAMMA, pd.DataFrame({"Ann": [1, 2]}))))
    pd.testing.assert_frame_equal(found.to_table(), expected.to_table(), check_dtype=False)


def test_the_same_labels_in_another_order_are_refused():
    with pytest.raises(InputError, match="index of gamma has the labels of X in another order"):
        Instance(FEATURES[::-1], GAMMA)
    with pytest.raises(InputError, match="index of weight"):
        Instance(FEATURES, GAMMA, weight=pd.Series([1, 2], index=[1, 0]))
    assert len(Instance(FEATURES.set_axis([7, 1]), GAMMA)) == 2


def test_ids_are_judged_on_all_cases_unless_named():
    rng = np.random.default_rng(0)
    features = {
        "customer_id": rng.integers(0, 50, 300),
        "seqn": rng.permutation(300),
        "name": [f"n{k}" for k in range(300)],
        "x0": range(300),
        "income": rng.integers(0, 10**7, 300),
    }
    instance = Instance(features, np.zeros((300, 2)))
    assert instance.ids == instance.take([0, 1]).ids == ("customer_id", "seqn", "name")
    assert Instance({"age": range(18, 90)}, np.zeros((72, 2))).ids == ()
    named = Instance(features, np.zeros((300, 2)), not_ids=["seqn", "name", "income"])
    assert named.ids == Instance.from_table(named.to_table()).ids == ("customer_id",)


@pytest.mark.parametrize(
    ("names", "are_ids"),
    [
        (["rank", "amount", "paid", "day", "f 1", "price_index", "number of visits"], False),
        (["CustomerID", "id_2", "Order No.", "ptid", "pidnum", "Ticket #", "row", "index"], True),
    ],
)
def test_serial_numbers_are_ids_only_under_an_ids_name(names, are_ids):
    for values in (np.arange(300), np.random.default_rng(0).permutation(300) + 1):
        instance = Instance(dict.fromkeys(names, values), np.zeros((300, 2)))
        assert instance.ids == (tuple(names) if are_ids else ())


def test_values_that_recur_are_ids_only_if_so_named():
    recurring = np.arange(3000) % 2000
    texts = dict.fromkeys(["postcode", "shop_id"], recurring.astype(str))
    numbers = dict.fromkeys(["row", "index", "house_number", "customer_key"], recurring)
    assert Instance(texts | numbers, np.zeros((3000, 2))).ids == ("shop_id", "customer_key")


def test_metadata_survives_taking_and_sorting():
    scoring = {"reward": "cost", "minimize": True}
    instance = Instance(FEATURES, np.eye(2), action_values=np.array([0, 1]), scoring=scoring)
    table = instance.take([1, 0]).to_table()[::-1].astype({"band": "str"})
    found = Instance.from_table(table)
    assert (found.action_values, found.scoring) == ((0, 1), scoring)
    pd.testing.assert_frame_equal(found.features, instance.features)


def test_cases_that_were_scored_differently_are_refused():
    tables = [Instance([1, 2], GAMMA, scoring={"minimize": flag}).to_table() for flag in (0, 1)]
    with pytest.raises(InputError, match="not scored alike"):
        Instance.from_table(pd.concat(tables))


def test_cases_that_were_scored_apart_can_be_stacked():
    tables = [Instance([1, 2], GAMMA, scoring={"seed": seed}).to_table() for seed in (0, 1)]
    stacked = Instance.from_table(pd.concat(tables))
    assert (len(stacked), stacked.scoring) == (4, None)
