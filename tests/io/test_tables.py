"""Every way of saving a table gives the clean file's cells, or a message that names the cause."""

import gzip
import os
import threading
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest

from lcp_mip import InputError, read_table
from lcp_mip.core.features import Feature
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
    with pd.ExcelWriter(path) as book:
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
        ("t.csv", "x,y,x\n1,2,3\n", "two columns are named 'x'"),
        ("t.csv", "x,y\na,1\nb,2\nTotal,3\n", "last row begins with 'Total'"),
        ("t.csv", gzip.compress(CSV.encode()), "not a table of text"),
        ("t.csv", np.random.default_rng(0).bytes(5000), "not a table of text"),
        ("t.csv.gz", gzip.compress(CSV.encode())[:-20], "damaged"),
        ("t.xlsx", CSV, "damaged, or not xlsx"),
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
