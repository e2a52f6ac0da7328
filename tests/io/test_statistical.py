"""Stata, SPSS and SAS files."""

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


@pytest.mark.parametrize("ending", ["dta", "sav"])
@pytest.mark.parametrize(
    ("codes", "labels", "expected"),
    [
        ([2, 1], REGIONS, ["South", "North"]),
        ([2, 4, None], REGIONS, ["South", "4"]),
        ([0, 1] * 10 + [8, 9], {0: "no", 1: "yes"}, ["no", "yes"] * 10 + ["8", "9"]),
        ([30, 99], {99: "or older"}, [30, 99]),
        ([0] * 30 + [1, 2], {0: "none"}, [0] * 30 + [1, 2]),
        ([1, 2, 3, 4, 5], {1: "never", 5: "always"}, [1, 2, 3, 4, 5]),
        ([0, 1], {-1: "refused", -2: "unknown", -3: "not asked"}, [0, 1]),
    ],
)
def test_labels_stand_in_for_levels_but_not_for_quantities(saved, ending, codes, labels, expected):
    assert read_table(saved(ending, codes, value_labels=labels))["x"].dropna().tolist() == expected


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


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_code_without_a_label_changes_no_other_decision(saved, cli):
    log = read_table(saved("dta", [1, 2, 3] * 5, value_labels=REGIONS))
    instance = lcp_mip.Instance(log, np.eye(2)[[1, 0, 0] * 5])
    team = lcp_mip.solve(instance, router=None, policy="tree:1").team
    team.save("team.json")
    new = saved("dta", [1, 2, 3, 4], value_labels=REGIONS)
    cli("predict", "team.json", new, "-o", "out.csv")
    for decisions in pd.read_csv("out.csv"), team.predict(read_table(new)):
        assert list(map(int, decisions["action"][:3])) == [1, 0, 0]


def test_a_code_without_a_label_keeps_its_rank(saved):
    path = saved("sav", [4, 2, 1], value_labels={1: "mild", 4: "bad"}, measure="ordinal")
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
