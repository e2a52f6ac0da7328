"""Stata, SPSS and SAS files."""

import warnings

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import lcp_mip
from lcp_mip import InputError, read_table
from lcp_mip.core.features import Feature, numbers

WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}
REGIONS = {1: "North", 2: "South", 3: "East"}


@pytest.fixture
def saved(tmp_path):
    """Writes a file with the one column x. Each keyword of the writer is given for that column."""

    def write(ending, values, **about):
        path, table = tmp_path / f"t.{ending}", pd.DataFrame({"x": values})
        WRITERS[ending](table, path, **{f"variable_{k}": {"x": v} for k, v in about.items()})
        return path

    return write


CLAIMS = {0: "none", 99: "unknown"}
NO_ANSWER = {96: "other", 97: "refused", 98: "not asked", 99: "unknown"}


@pytest.mark.parametrize("ending", ["dta", "sav"])
@pytest.mark.parametrize(
    ("codes", "labels", "expected"),
    [
        ([2, 1, None], REGIONS, ["South", "North"]),
        ([30, 40, 99], {99: "or older"}, [30, 40, 99]),
        ([0, 1, 2, 99], NO_ANSWER, [0, 1, 2, 99]),
        ([1, 2, 3, 4, 5], {1: "never", 5: "always"}, [1, 2, 3, 4, 5]),
        ([0, 1], {-1: "refused", -2: "unknown", -3: "not asked"}, [0, 1]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_labels_stand_in_for_levels_but_not_for_quantities(saved, ending, codes, labels, expected):
    assert read_table(saved(ending, codes, value_labels=labels))["x"].dropna().tolist() == expected


@pytest.mark.parametrize(
    ("codes", "labels", "last"),
    [
        ([1, 2] * 5 + [4], REGIONS, "4"),
        ([1, 2, 3, 4], REGIONS, 4),
        ([0] * 150 + [*range(1, 15)], CLAIMS, 14),
        ([1, 2, 3, 4, 5], {1: "never", 3: "sometimes", 5: "always"}, 5),
    ],
)
def test_a_partly_labelled_column_warns_unless_spss_calls_it_a_scale(saved, codes, labels, last):
    kind = "levels" if isinstance(last, str) else "numbers"
    with pytest.warns(UserWarning, match=f"column 'x' has no labels for .* read as {kind}"):
        assert read_table(saved("dta", codes, value_labels=labels))["x"].iloc[-1] == last
    with warnings.catch_warnings(action="error"):
        scale = read_table(saved("sav", codes, value_labels=labels, measure="scale"))
    assert scale["x"].tolist() == codes


@pytest.mark.parametrize(
    ("feature", "codes", "labels", "expected"),
    [
        (Feature("x", "text", ("North",)), [1, 7, 8, 9], REGIONS, ["North", "7", "8", "9"]),
        (Feature("x", "text", ("North", "3")), [1, 3], REGIONS, ["North", "3"]),
        (Feature("x", "text", ("0", "1")), [1, 2], {1: "0", 2: "1"}, ["0", "1"]),
        (Feature("x", "number"), [0, 0], {0: "none"}, [0, 0]),
        (Feature("x", "number"), [1, 2], {1: "10", 2: "20"}, ["10", "20"]),
    ],
)
def test_codes_are_read_as_the_team_knows_them(saved, feature, codes, labels, expected):
    table = read_table(saved("dta", codes, value_labels=labels), features=[feature])
    assert table["x"].tolist() == expected


def test_a_column_that_is_named_as_text_takes_its_labels(saved):
    path = saved("sav", [30, 99], value_labels={99: "or older"})
    assert read_table(path, text=["x"])["x"].tolist() == ["30", "or older"]


def test_codes_may_be_text(saved):
    path = saved("sav", ["f", "x", "", "m"], value_labels={"f": "female", "m": "male"})
    assert read_table(path)["x"].dropna().tolist() == ["female", "x", "male"]


LINEAR = {"reward_model": "linear", "propensity_model": "linear"}
QUICK = {"action": "t", "reward": "y", **LINEAR}
STUMP = {"router": None, "policy": "tree:1"}


def saved_log(name, codes, **about):
    """Action 1 is best for the lowest code. Gives the table as it is stored."""
    t = np.random.default_rng(0).integers(2, size=len(codes))
    log = pd.DataFrame({"x": codes, "t": t, "y": t * np.where(codes == min(codes), 2.0, -2.0)})
    pyreadstat.write_dta(log, name, **{f"variable_{k}": {"x": v} for k, v in about.items()})
    return log


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_new_codes_change_no_other_decision(cli):
    saved_log("a.dta", np.tile([1, 2, 3], 40), value_labels=REGIONS)
    team = lcp_mip.solve(lcp_mip.cross_fit("a.dta", **QUICK), **STUMP).team
    team.save("team.json")
    log = saved_log("b.dta", np.tile([1, 2, 3, 4, 5, 6], 20), value_labels=REGIONS)
    table, best = read_table("b.dta"), (log["x"] == 1).astype(int).tolist()
    cli("predict", "team.json", "b.dta", "-o", "out.csv")
    assert pd.read_csv("out.csv")["action"].tolist() == best
    assert team.predict(table)["action"].tolist() == best
    assert team.predict(table[["x"]].iloc[:12].copy())["action"].tolist() == best[:12]

    trained = read_table("a.dta")
    model = lcp_mip.TeamEstimator(policy="tree:1", router="none", heldout=False, **LINEAR)
    model.fit(trained[["x"]], trained["y"], trained["t"])
    assert model.predict(table[["x"]])["action"].tolist() == best

    assert str(lcp_mip.evaluate(team, table)) == str(lcp_mip.evaluate(team, "b.dta"))
    for source in "b.dta", table:
        others = {"teams": team, "decisions": "out.csv", "heldout": False}
        given = lcp_mip.compare(source, **others, **QUICK, **STUMP).given
        assert given["team 1"] == given["out.csv"]
    with pytest.raises(InputError, match="column 'x' holds numbers, where the team knows 'East'"):
        lcp_mip.evaluate(team, lcp_mip.cross_fit("b.dta", **QUICK))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("codes", "about"),
    [([1, 2, 3] * 40 + [4], {"value_labels": REGIONS}), ([700, 701, 702] * 40, {"format": "%tm"})],
)
@pytest.mark.parametrize("dtype", ["int64", "category"])
def test_a_team_that_knows_the_codes_gets_them(codes, about, dtype, cli):
    log = saved_log("log.dta", np.array(codes), **about).astype({"x": dtype})
    team, table = (
        lcp_mip.solve(lcp_mip.cross_fit(log, **QUICK), **STUMP).team,
        read_table("log.dta"),
    )
    assert table["x"].dtype.kind not in "if"
    assert team.predict(table).equals(team.predict(log))
    others = {"teams": team, "decisions": team.predict(log), "heldout": False}
    given = lcp_mip.compare("log.dta", **others, **QUICK, **STUMP).given
    assert given["team 1"] == given["decisions 1"]


def test_a_given_team_decides_each_case_of_a_counted_log(cli):
    log = saved_log("log.dta", np.tile([1, 2, 3], 40)).assign(n=[1, 2] * 60)
    log["y"] += np.arange(120) / 1000
    log.to_csv("log.csv", index=False)
    best = lcp_mip.solve(lcp_mip.cross_fit(log, count="n", **QUICK), **STUMP)
    found = lcp_mip.compare("log.csv", teams=best.team, count="n", heldout=False, **QUICK, **STUMP)
    assert found.given["team 1"].value == pytest.approx(best.value)


def test_a_code_without_a_label_keeps_its_rank(saved):
    path = saved("sav", [4, 1] * 5 + [2], value_labels={1: "mild", 4: "bad"}, measure="ordinal")
    with pytest.warns(UserWarning, match="no labels for '2'"):
        assert list(read_table(path)["x"].cat.categories) == ["mild", "2", "bad"]


NOON = 23_000.5 * 86_400  # seconds from 1960 to noon on 21 December 2022
SPSS_NOON = NOON + 137_775 * 86_400


@pytest.mark.parametrize(
    ("ending", "formats", "count", "expected"),
    [
        ("dta", "%td %d %tdDD/NN/CCYY %-tdMon_dd,_CCYY %dM_d,_CY", 23_000, "2022-12-21"),
        ("dta", "%td", 2_936_549, "9999-12-31"),
        ("dta", "%tc %tC %tcCCYY-NN-DD!THH:MM:SS.sss", 1000 * NOON + 5, "2022-12-21 12:00:00.005"),
        ("dta", "%tw %twCCYY!www", 52 * 62 + 51, "2022-12-24"),
        ("dta", "%tm %tmMon_CCYY", -1, "1959-12-01"),
        ("dta", "%tq", 4 * 62 + 3, "2022-10-01"),
        ("dta", "%th", 2 * 62 + 1, "2022-07-01"),
        ("sav", "DATE11 EDATE10 MOYR8 QYR8 WKYR10", SPSS_NOON, "2022-12-21"),
        ("sav", "DATETIME20 DATETIME23.2", SPSS_NOON, "2022-12-21 12:00"),
        ("xpt", "DATE9. YYMMDD10. MONYY7. WORDDATE18. YYQ6. E8601DA10.", 23_000, "2022-12-21"),
        ("xpt", "DATETIME22.3 DTDATE9. E8601DZ26. NLDATM30.", NOON, "2022-12-21 12:00"),
    ],
)
def test_a_date_in_any_display_format(saved, ending, formats, count, expected):
    for display in formats.split():
        dates = read_table(saved(ending, [count, None], format=display))["x"].to_numpy()
        np.testing.assert_array_equal(dates, np.array([expected, "NaT"], "M8[us]"), display)


@pytest.mark.parametrize(
    ("ending", "formats", "count", "seconds"),
    [
        ("dta", "%tcHH:MM %tchh:MM_am %tCHH:MM:SS.sss %tcHh:MM_a.m.", 1000 * NOON, 43_200),
        ("sav", "TIME10 DTIME12", 100_000, 100_000),
        ("xpt", "TIME8. MMSS5. HHMM5.", 100_000, 100_000),
    ],
)
def test_a_time_in_any_display_format(saved, ending, formats, count, seconds):
    for display in formats.split():
        times = read_table(saved(ending, [count], format=display))["x"]
        assert times.dt.total_seconds().tolist() == [seconds]


@pytest.mark.parametrize(
    ("ending", "display"), [("dta", "%9.0g"), ("dta", "%ty"), ("sav", "F8.2"), ("xpt", "DOLLAR8.")]
)
def test_other_formats_leave_a_number(saved, ending, display):
    assert read_table(saved(ending, [2024.0], format=display))["x"].tolist() == [2024]


def test_a_date_that_the_team_knows_as_a_count_stays_one(saved):
    table = read_table(saved("dta", [750.0], format="%tm"), features=[Feature("x", "number")])
    assert table["x"].tolist() == [750]


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "Тверь"), ("latin-1", "Århus")])
def test_the_encoding_reaches_labels_and_values(tmp_path, encoding, word):
    path, table = tmp_path / "t.xpt", pd.DataFrame({"town": ["QQQQQ"], "wait": [60.0]})
    pyreadstat.write_xport(
        table, path, column_labels=["QQQQQ", ""], variable_format={"wait": "TIME8."}
    )
    path.write_bytes(path.read_bytes().replace(b"QQQQQ", word.encode(encoding)))
    assert read_table(path, encoding=encoding)["town"].tolist() == [word]
    with pytest.raises(InputError, match="give --encoding"):
        read_table(path)


def test_spss_keeps_an_order_and_long_durations(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"pain": [2.0, 1.0], "stay": [60.0, 100_000.0]}),
        tmp_path / "t.sav",
        variable_value_labels={"pain": {1: "mild", 2: "bad"}},
        variable_measure={"pain": "ordinal"},
        variable_format={"stay": "TIME10"},
    )
    table = read_table(tmp_path / "t.sav")
    assert [numbers(table[name]).tolist() for name in table] == [[1, 0], [60, 100_000]]


def test_sas_transport_file(tmp_path):
    table = pd.DataFrame({"age": [34.0, 51.0], "income": [0.125, np.nan], "zip": ["01234", "9"]})
    pyreadstat.write_xport(table, tmp_path / "t.xpt")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.xpt"), table, check_dtype=False)
    assert len(read_table(tmp_path / "t.xpt", only=lambda _: False)) == 2
