"""Every way of saving a table gives the clean file's cells, or a message that names the cause."""

import csv
import datetime
import gzip
import os
import re
import threading
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from lcp_mip import InputError, read_table
from lcp_mip.core.features import Feature, stored_features
from lcp_mip.io.tables import write_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLEAN = pd.DataFrame(
    {
        "age": [34, 51, 28, 45],
        "income": [52000.5, 1250.75, np.nan, -0.125],
        "town": ["Zürich", "São Paulo", "Leeds, UK", "Zürich"],
        "joined": pd.to_datetime(["2023-01-15", "2023-02-03", "2023-03-21", "2024-11-07"]),
        "member": [True, False, True, False],
        "zip": ["01234", "90210", "01234", "10001"],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
GERMAN = CLEAN.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
HEADER, *ROWS = CSV.splitlines()
SAVED = {
    "plain": CSV,
    "byte order mark": CSV.encode("utf-8-sig"),
    "Windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CSV.replace("\n", "\r"),
    "Excel's Unicode text": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "UTF-16 with quotes": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL).encode("utf-16"),
    "UTF-16 without a mark": CSV.encode("utf-16-le"),
    "decomposed accents": CSV.replace("ü", "u\u0308"),
    "German": GERMAN.encode("cp1252"),
    "thousands points": GERMAN.replace("52000,5", "52.000,5"),
    "thousands commas": CSV.replace("52000.5", '"52,000.50"'),
    "accountants' minus": CSV.replace("-0.125", "(0.125)"),
    "declared separator": "sep=;\n" + GERMAN,
    "titles": "Customers, by town\nExported:;2024-05-01\n\n" + GERMAN,
    "padded title": "Customers,,,,,\n,,,,,\n" + CSV,
    "empty rows": "\n".join([HEADER, "", ROWS[0], ",,,,,", "  ", *ROWS[1:], ",,,,,", ""]),
    "pandas' index": CLEAN.to_csv(),
    "index saved twice": CLEAN.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "R's row names": "\n".join([HEADER, *(f'"{k + 1}",{row}' for k, row in enumerate(ROWS))]),
    "trailing separator": CSV.replace("\n", ",\n"),
    "spaces": CSV.replace("age,income", " age , income").replace("34,", " 34 , "),
    "padding NUL": CSV.replace("Paulo", "Paulo\0"),
    "month first": CLEAN.to_csv(index=False, date_format="%m/%d/%Y"),
    "day first": CLEAN.to_csv(index=False, date_format="%d/%m/%Y"),
    "month names": CLEAN.to_csv(index=False, date_format="%d %b %Y"),
    "missing as NA": CLEAN.to_csv(index=False, na_rep="NA"),
    "capital booleans": CSV.replace("True", "TRUE"),
}


@pytest.fixture
def read(tmp_path):
    def from_content(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return from_content


def assert_same(found, expected=CLEAN):
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(read, form):
    assert_same(read(SAVED[form]))


def test_gzip(read):
    assert_same(read(gzip.compress(GERMAN.encode("utf-16")), "table.CSV.GZ"))


def test_a_clean_file_gives_no_warning(read):
    with warnings.catch_warnings(action="error"):
        assert_same(read(CSV))


def test_the_first_accent_may_come_late(read):
    content = "x,town\n" + ("1," + "Leeds" * 20 + "\n") * 50_000 + "2,Köln\n"
    for encoding in ("utf-8", "cp1252"):
        table = read(content.encode(encoding))
        assert (len(table), table["town"].iloc[-1]) == (50_001, "Köln")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CSV.encode()], daemon=True).start()
    assert_same(read_table(pipe))


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"Read me": []}).to_excel(book, sheet_name="Cover", index=False)
        CLEAN.to_excel(book, sheet_name="Cases", startrow=2, startcol=1)
        book.sheets["Cases"]["A1"] = "Customers"
        CLEAN[:2].to_excel(book, sheet_name="Old", index=False)
    with pytest.warns(UserWarning, match="--sheet chooses among 'Cases', 'Old'"):
        assert_same(read_table(path))
    assert_same(read_table(path, sheet="old"), CLEAN[:2])


def test_parquet_without_its_index(tmp_path):
    CLEAN.set_axis([7, 3, 9, 1]).to_parquet(tmp_path / "table.parquet")
    assert_same(read_table(tmp_path / "table.parquet"))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x\n0,5\n-1,25\n", {}, [0.5, -1.25]),
        ("x\n1.234\n", {}, [1.234]),
        ("x;y\n1,234;a\n2,500;b\n", {"decimal": "comma"}, [1.234, 2.5]),
        ("x;y\n1,234;a\n2,500;b\n", {"decimal": "point"}, [1234, 2500]),
        ("x;y\n1.234;0,5\n2.500;1,25\n", {}, [1234, 2500]),
        ("x,y\n$5,a\n$6.50,b\n", {}, [5, 6.5]),
        ("x,y\n5%,a\n12.5%,b\n", {}, [0.05, 0.125]),
        ("x,y\n1,a\n2,a\n3+,a\n3+,a\n1,a\n", {}, ["1", "2", "3+", "3+", "1"]),
        ("x,y\nNA,1\nEU,2\n", {}, ["NA", "EU"]),
        ("x,y\n1,a\n2,b\n", {"text": ["X"]}, ["1", "2"]),
        ("x,y\n'1,a\n'2,b\n", {}, ["1", "2"]),
        ("x:y\na,b:1\nc,d:2\n", {"separator": ":"}, ["a,b", "c,d"]),
        ("x,y\nМир,1\n".encode("cp1251"), {"encoding": "cp1251"}, ["Мир"]),
        ("x,y\n01/02/2024,a\n", {"dates": "dmy"}, [pd.Timestamp("2024-02-01")]),
        ("x,y\n2024-02-01T12:00+02:00,a\n", {}, [pd.Timestamp("2024-02-01 10:00")]),
        ("x,y\n13/02/75,a\n14/03/05,b\n", {}, list(pd.to_datetime(["1975-02-13", "2005-03-14"]))),
        ("x,y\n31/12/9999,a\n", {}, [pd.Timestamp("9999-12-31")]),
        ("x,y\n01FEB2024:13:45:00,a\n", {}, [pd.Timestamp("2024-02-01 13:45")]),
        ("x,y\n2/13/2024 1:45 PM,a\n", {}, [pd.Timestamp("2024-02-13 13:45")]),
        ("x\n2024-04\nApril 2024\nApr-24\n04/2024\nQ2 2024\n", {}, [pd.Timestamp("2024-04")] * 5),
        ("x,y\n9:05,a\n2h 30m,b\n45m,c\n", {}, list(pd.to_timedelta([545, 150, 45], unit="min"))),
        ("x,y\n20s,a\n30s,b\n", {}, ["20s", "30s"]),
        ("x,y\n1.0,a\n0.0,b\n", {"names": ["x"]}, [1, 0]),
        ("x,y\nTRUE,a\nFALSE,b\n", {"names": ["x"]}, [True, False]),
        ("x,y\n01,a\n2,b\n", {"names": ["x"]}, ["01", "2"]),
        ("x,y\nnone,a\n10,b\n20,c\n", {"names": ["x"]}, ["none", "10", "20"]),
        (",x\n0,a\n1,b\n", {}, ["a", "b"]),
        ('x,y\n"Friday, March 1st, 2024",a\n', {}, [pd.Timestamp("2024-03-01")]),
        ("x,y\nMarket 2020,a\n", {}, ["Market 2020"]),
        ("x,y\n1001-01,a\n", {}, ["1001-01"]),
        ("x,0,1\na,5,6\nb,7,8\n", {}, ["a", "b"]),
        ("x,2010,2015\na,5,6\nb,7,8\n", {}, ["a", "b"]),
    ],
)
def test_values(read, content, options, expected):
    assert read(content, **options)["x"].tolist() == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "holds no table"),
        ("t.csv", "x;y\n1,234;a\n2,500;b\n", "row 1: '1,234' could be 1234.0 or 1.234.*--decimal"),
        ("t.csv", "x,y\n01/02/2024,a\n", "could be 2024-02-01 or 2024-01-02; give --dates"),
        ("t.csv", "x,y\n1,a\n2,b\n#DIV/0!,c\n", "column 'x', row 3: '#DIV/0!' is not a number"),
        ("t.csv", "x,y\nkg,-\n1,a\n2,b\n", "if this row holds units"),
        ("t.csv", "x,y,z\n1,2,3\n4,5,6\n7,8\n", "row 3 .* has 2 cells, but the header has 3"),
        ("t.csv", 'x,y\n1,a\n2,"b\n3,c\n', "quote is never closed"),
        ("t.csv", "\n".join(ROWS), "has no header: row 1"),
        ("t.csv", "0,1,0.5\n1,0,2\n", "has no header"),
        ("t.csv", "Leeds,call,no\nYork,call,yes\nHull,wait,no\n", "has no header"),
        ("t.csv", "x,y\n13/02/55,a\n16/05/90,b\n", "could be in 1955 or in 2055"),
        ("t.csv", "x,y\n1-Feb-28,a\n1-Feb-75,b\n1-Feb-31,c\n", "four digits"),
        ("t.csv", "x,y\n9:05,a\n9:10,b\n9:75,c\n", "row 3: '9:75' is not a duration"),
        ("t.csv", "x\n" + "".join(f"24-01-{k:02}\n" for k in range(1, 32)), "begin with its year"),
        ("t.dta", CSV, "damaged, or not a .dta file"),
        ("t.csv", "x,y,x\n1,2,3\n", "two columns are named 'x'"),
        ("t.csv", "x,y\na,1\nb,2\nTotal,3\n", "last row begins with 'Total'"),
        ("t.csv", gzip.compress(CSV.encode()), "not a table of text"),
        ("t.csv", np.random.default_rng(0).bytes(5000), "not a table of text"),
        ("t.csv.gz", gzip.compress(CSV.encode())[:-20], "damaged"),
        ("t.xlsx", CSV, "damaged, or is not xlsx"),
        ("t.parquet", CSV, "damaged"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_faults_are_named(read, name, content, cause):
    with pytest.raises(InputError, match=cause) as fault:
        read(content, name)
    assert name in str(fault.value)


def test_columns_are_read_as_the_team_knows_them(read):
    features = [
        Feature("code", "text", ("01", "1", "A")),
        Feature("size", "text", ("1", "2", "3+")),
        Feature("region", "text", ("EU", "NA")),
        Feature("Floor area", "number"),
        Feature("absent", "number"),
    ]
    table = read(
        "code,size,region,FLOOR_AREA,absent\n01,1.0,NA,007,NA\n1,2,EU,8,\n", features=features
    )
    assert table.iloc[:, :4].to_numpy().tolist() == [["01", "1", "NA", 7], ["1", "2", "EU", 8]]
    assert table["absent"].isna().all()


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "parquet", "xlsx"])
def test_round_trip_is_exact(tmp_path, ending):
    rng = np.random.default_rng(0)
    edges = [0.1 + 0.2, 1.0, np.nextafter(1, 2), 5e-324, 1.7976931348623157e308, 2.0**53 + 2]
    numbers = [*edges, *(rng.normal(size=200) * 10.0 ** rng.integers(-30, 30, 200))]
    texts = [
        "=1+1",
        "+A1",
        "-2+3",
        "@home",
        "'=x",
        "-5",
        'a "b", c',
        "two\nlines",
        "tab\there",
        "é",
    ]
    table = pd.DataFrame({"x": numbers, "=text": np.resize(texts, len(numbers))})
    table["when"] = pd.Timestamp("2024-02-01 10:00:01")
    write_table(table, tmp_path / f"table.{ending}")
    assert_same(read_table(tmp_path / f"table.{ending}"), table)


def test_written_text_is_no_formula(tmp_path):
    table = pd.DataFrame({"=head": ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-5", "+10%"]})
    write_table(table, tmp_path / "table.csv")
    lines = (tmp_path / "table.csv").read_text().split()
    assert lines == ["'=head", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "-5", "+10%"]
    write_table(table, tmp_path / "table.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "table.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=head", *table["=head"]]
    assert {cell.data_type for cell in cells} == {"s"}


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "table.xlsx").write_text("old")
    with pytest.raises(InputError, match="xlsx cannot hold"):
        write_table(pd.DataFrame({"x": ["bell\a"]}), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_known_level_keeps_its_apostrophe(read):
    towns = [Feature("town", "text", ("'s-Hertogenbosch", "Leeds"))]
    assert read("town\n's-Hertogenbosch\n", features=towns)["town"][0] == "'s-Hertogenbosch"


def test_an_empty_line_of_a_single_column_is_a_case_to_decide(read):
    table = read("x\r\n1\r\n\r\n3\r\n\r\n", features=[Feature("x", "number")])
    assert_same(table, pd.DataFrame({"x": [1, np.nan, 3]}))


@pytest.mark.parametrize(
    ("name", "cells", "known"),
    [
        ("town", ["Leeds, UK", "York", "a|b", "Hull"], False),
        ("town", ["York"] * 300 + ["Leeds, UK; north"], False),
        ("town", ["Leeds, UK", "Köln, DE"], True),
        ("smoker", ["smoker", "non-smoker"], True),
        ("town, land", ["Leeds, UK", "York"], True),
    ],
)
def test_a_single_column_is_not_split_at_its_punctuation(read, name, cells, known):
    features = [Feature(name, "text", ("York",))] if known else []
    table = read("\n".join([name, *cells]), features=features)
    assert table.to_dict("list") == {name: cells}


@pytest.mark.parametrize("content", ["x,y", "x,y\n", "x,y\r\n\r\n"])
def test_a_header_alone_is_a_table_without_rows(read, content):
    assert read(content).shape == (0, 2)


TIMES = pd.DataFrame(
    {
        "wait": pd.to_timedelta(["90.5s", None, "55h"]),
        "hour": [datetime.time(9, 30), datetime.time(0), None],
        "month": pd.PeriodIndex(["2023-12", "2024-01", None], freq="M"),
        "quarter": pd.PeriodIndex(["2023Q4", None, "2024Q1"], freq="Q"),
        "week": pd.PeriodIndex(["2024-01-03", "2024-02-03", "2024-03-03"], freq="W"),
    }
)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_times_as_pandas_saves_them(tmp_path, ending):
    {"csv": TIMES.to_csv, "parquet": TIMES.to_parquet}[ending](tmp_path / f"t.{ending}")
    assert_same(stored_features(read_table(tmp_path / f"t.{ending}")), stored_features(TIMES))


@pytest.mark.parametrize("cells", ["9999-12-31 1600-02-29", "31/12/9999 29/02/1600"])
def test_far_dates(read, cells):
    dates = stored_features(read("\n".join(["x", *cells.split(), "2024-01-01"])))["x"]
    assert dates.dt.date.map(str).tolist() == ["9999-12-31", "1600-02-29", "2024-01-01"]
    assert Feature.of(dates).period == "D"


def test_times_without_a_colon_are_no_codes(read):
    times = [100 * hour + minute for hour in range(24) for minute in range(0, 60, 5)]
    assert read("x\n" + "\n".join(f"{time:04}" for time in times))["x"].tolist() == times


def test_times_as_a_spreadsheet_holds_them(tmp_path):
    book, times = openpyxl.Workbook(), TIMES[["wait", "hour"]]
    for row in [times.columns, *times.astype(object).where(times.notna(), None).to_numpy()]:
        book.active.append(list(row))
    book.save(tmp_path / "t.xlsx")
    assert_same(read_table(tmp_path / "t.xlsx"), stored_features(times))


@pytest.mark.parametrize("name", ["table.xls", "table.ods"])
def test_other_workbooks(name):
    assert_same(read_table(Path(__file__).with_name("data") / name))


def test_an_empty_row_of_a_sheet_is_a_case_to_decide(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x"], [1], [], [3]):
        book.active.append(row)
    book.active["A9"].number_format = "0.00"
    book.save(path := tmp_path / "t.xlsx")
    assert_same(
        read_table(path, features=[Feature("x", "number")]), pd.DataFrame({"x": [1, np.nan, 3]})
    )
    assert read_table(path)["x"].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("stored", "recalculate", "expected"),
    [
        ("><f>1+1</f><v/>", False, None),
        ("><f>1+1</f><v>0</v>", True, None),
        ("><f>1-1</f><v>0</v>", False, 0),
        ("><f>1+1</f><v>2</v>", True, 2),
        (' t="str"><f>""</f><v></v>', False, np.nan),
    ],
)
def test_a_formula_needs_its_calculated_value(tmp_path, stored, recalculate, expected):
    book = openpyxl.Workbook()
    for row in (["x", "y"], [1, 5], [2, "=1+1"]):
        book.active.append(row)
    book.save(tmp_path / "raw.xlsx")
    path = tmp_path / "t.xlsx"
    with zipfile.ZipFile(tmp_path / "raw.xlsx") as raw, zipfile.ZipFile(path, "w") as saved:
        for name in raw.namelist():
            xml = re.sub("><f>.*(?=</c>)", stored, raw.read(name).decode())
            saved.writestr(name, xml if recalculate else xml.replace('fullCalcOnLoad="1"', ""))
    if expected is None:
        with pytest.raises(InputError, match="cell B3 holds a formula that was never calculated"):
            read_table(path)
    else:
        np.testing.assert_array_equal(read_table(path)["y"], [5, expected])


def test_the_text_option_reaches_a_typed_file(cli):
    table = pd.DataFrame({"ward": [1, 2, 3], "gamma:a": [1, 0, 1], "gamma:b": [0, 1, 0]})
    table.to_parquet("instance.parquet")
    options = ["--router", "none", "--policy", "tree:1", "--text", "ward"]
    assert "ward = 2" in cli("solve", "instance.parquet", *options).stdout
