"""What `predict` returns, and when it warns."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lcp_mip import InputError, Instance, Team, load_team, solve
from lcp_mip.core.drift import DriftWarning
from lcp_mip.core.features import Feature
from lcp_mip.core.rules import AI, OPEN, AtMost, IsMissing, Leaf, Split

CASES = pd.DataFrame({"x": np.arange(4000) % 4, "y": 0.5})


def team_of(values=("call", "wait"), humans=1):
    """x = 0 is gated, x = 1 deferred, and the AI takes the rest."""
    gamma = pd.DataFrame(0.0, index=CASES.index, columns=list(map(str, values)))
    instance = Instance(CASES, gamma, np.zeros((len(CASES), humans)), action_values=values)
    router, policy, gate = (
        Split(AtMost("x", cut), Leaf(low), Leaf(high))
        for cut, low, high in ((1.5, 0, AI), (2.5, 0, 1), (0.5, 1, OPEN))
    )
    return Team.on(instance, router, policy, gate)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [((0, 1), "Int64"), ((0.5, 2.0), "Float64"), ((False, True), "boolean"), (("0", "1"), "str")],
)
def test_actions_keep_the_type_that_the_log_had(values, dtype):
    expected = pd.Series([values[1], None, *values], dtype=dtype)
    assert team_of(values).predict(CASES[:4])["action"].equals(expected)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_tables_go_by_name(convert):
    assert team_of().predict(convert(CASES[["y", "x"]])).equals(team_of().predict(CASES))


@pytest.mark.parametrize("humans", [1, 2])
def test_an_audit_sends_a_random_share_of_the_ais_cases_to_people(humans):
    team = team_of(humans=humans)
    plain, pilot = team.predict(CASES), team.predict(CASES, audit=0.25)
    assert pilot["audit"].tolist() == [0, 1, 0.25, 0.25] * 1000
    audited = pilot["route"] != plain["route"]
    assert set(plain["route"][audited]) == {"ai"} and set(pilot["route"][audited]) == {"human"}
    assert pilot["action"].equals(plain["action"].mask(audited))
    assert audited.sum() == pytest.approx(500, abs=60)


def test_an_audit_repeats_only_for_the_same_cases_and_seed():
    def audited(cases, seed=0):
        return (team_of().predict(cases, audit=0.5, seed=seed)["route"] == "human").tolist()

    first, second = (pd.DataFrame({"x": np.resize(x, 100)}) for x in ([2, 3], [3, 2]))
    assert audited(first) == audited(first)
    assert audited(first) != audited(first, seed=1)
    assert audited(first) != audited(second)
    with pytest.raises(InputError, match="--audit: 20 is not a number from 0 to 1"):
        team_of().predict(CASES, audit=20)


@pytest.mark.parametrize("cells", [[2], [2, 3, 1]])
def test_an_audit_of_many_tiny_batches_is_fair(cells):
    team, batch = team_of(), pd.DataFrame({"x": cells})
    audited = [team.predict(batch, audit=0.5)["route"][0] == "human" for _ in range(60)]
    assert 5 < sum(audited) < 55  # unseeded, and fails less than once in 10^10 runs


def test_a_larger_audit_repeats_without_a_seed():
    team, batch = team_of(), CASES[:40]
    assert team.predict(batch, audit=0.5).equals(team.predict(batch, audit=0.5, seed=0))


def patients(rng, count):
    table = pd.DataFrame({"weight": rng.normal(size=count), "gene": rng.normal(size=count)})
    return table.assign(gene=table["gene"].mask(rng.random(count) < 0.2))


@pytest.fixture(scope="module")
def dosing():
    rng = np.random.default_rng(0)
    table = patients(rng, 2000)
    low = table["gene"].isna() & (table["weight"] < 1)
    gamma = pd.DataFrame({"low": low + rng.normal(0, 0.1, 2000), "usual": 0.5})
    return solve(Instance(table, gamma), router=None, threads=1).team


def test_filling_in_a_columns_gaps_is_drift(dosing):
    filled = patients(np.random.default_rng(1), 300).fillna(0.0)
    with pytest.warns(DriftWarning) as caught:
        assert "low" not in set(dosing.predict(filled)["action"])
    message = str(caught[0].message)
    assert "gaps in column 'gene': 21.2%" in message and "0.0% now" in message
    assert "action low (" in message


def test_a_shifted_column_moves_the_leaves(dosing):
    table = patients(np.random.default_rng(1), 1000)
    drifted = dosing.drift(table.assign(weight=table["weight"] + 1))
    assert {drift.rule for drift in drifted} == {"policy"}


def borrowers(rng, count):
    table = pd.DataFrame(rng.normal(size=(count, 4)), columns=list("abcd"))
    return table.assign(fee=rng.gamma(4, 50, count))


@pytest.fixture(scope="module")
def lending():
    table = borrowers(np.random.default_rng(0), 2000)
    gamma = pd.DataFrame({"deny": 0, "approve": table.eval("a + b + c + d + (fee - 200) / 200")})
    return solve(Instance(table, gamma), router=None, policy="scorecard", threads=1).team


def test_a_scorecard_names_the_line_whose_unit_changed(lending, tmp_path):
    lending.save(tmp_path / "team.json")
    team, table = load_team(tmp_path / "team.json"), borrowers(np.random.default_rng(1), 50)
    cents = table.assign(fee=100 * table["fee"])
    with pytest.warns(DriftWarning, match=r"made\n  scorecard line \(fee.* in training, .* now"):
        reasons = team.predict(cents, explain=True)
    assert team.drift(cents) == lending.drift(cents)
    edited = replace(team, edited=True)
    assert all(drift.line is None for drift in edited.drift(cents))
    assert reasons["reason"][reasons["action"] == "approve"].str.contains("fee >").all()


@pytest.mark.parametrize("count", [1, 100, 5000])
def test_a_scorecards_lines_seldom_drift_by_chance(lending, count):
    rng = np.random.default_rng(count)
    assert sum(bool(lending.drift(borrowers(rng, count))) for _ in range(100)) < 5


@pytest.mark.parametrize("count", [1, 10, 100, 5000])
def test_samples_of_the_same_population_seldom_drift(dosing, count):
    rng = np.random.default_rng(count)
    assert sum(bool(dosing.drift(patients(rng, count))) for _ in range(100)) < 5


@pytest.mark.parametrize("kind", ["number", "boolean", "date", "duration", "ordered", "text"])
@pytest.mark.parametrize("cell", [bytearray(b"yes"), [1, 2]])
def test_cells_that_hold_no_single_value_are_bad_input(kind, cell):
    policy = Split(IsMissing("x"), Leaf(0), Leaf(1))
    team = Team(None, policy, ("a", "b"), (), (Feature("x", kind),))
    with pytest.raises(InputError, match="column 'x'"):
        team.predict(pd.DataFrame({"x": [None, cell]}))
