"""The exported query, run by a real SQLite, decides as `predict` does."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from lcp_mip import InputError, Instance, Team, read_table, to_sql
from lcp_mip.cli import main
from lcp_mip.core.features import numbers
from lcp_mip.core.rules import (
    AI,
    OPEN,
    AtMost,
    Equals,
    Highest,
    IsMissing,
    Leaf,
    Split,
    SumAtMost,
    Term,
    weighted_sum,
)

NUMBER, COUNT, TEXT, FLAG, DATE = 'say "x"; --', "router", "it's\n[a] `b`", "select", "größe ?:1 %"
LEVELS = ["O'Brien", '"quoted"', "'); DROP TABLE cases; --", "two\nlines", "a", "A", "é\\", "7"]
ACTIONS = ["don't", "NULL", '/* "go" */']


def team_of(table, policy, router=None, gate=None, humans=("all",)):
    gamma = pd.DataFrame(0.0, index=table.index, columns=ACTIONS)
    human = pd.DataFrame(0.0, index=table.index, columns=list(humans))
    return Team.on(Instance(table, gamma, human), router, policy, gate)


def stump(test):
    return Split(test, Leaf(0), Leaf(1))


def run(query, table, name="cases", **to_sql_options):
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql(name, database, index=False, **to_sql_options)
        return database.execute(query).fetchall()


def predicted(team, table):
    frame = team.predict(table).astype(object)
    return list(frame.where(frame.notna(), None).itertuples(index=False, name=None))


def awkward_table(rng, count=150):
    table = pd.DataFrame(
        {
            NUMBER: rng.normal(size=count),
            COUNT: rng.integers(-2, 12, count),
            TEXT: rng.choice(LEVELS, count),
            FLAG: pd.array(rng.random(count) < 0.5, dtype="boolean"),
            DATE: pd.to_datetime(rng.integers(-(10**12), 2 * 10**12, count), unit="ms"),
        }
    )
    return table.mask(rng.random(table.shape) < 0.15)


def random_rule(rng, cases, labels, depth):
    """Thresholds lie exactly on a case's value, where a rounding difference would show."""

    def terms():
        numeric = [Term(n, rng.normal(), fill=rng.normal()) for n in (NUMBER, COUNT, FLAG, DATE)]
        return (*numeric[: rng.integers(5)], Term(TEXT, rng.normal(), str(rng.choice(LEVELS))))

    def tree(depth):
        if depth == 0:
            return Leaf(int(rng.choice(labels)))
        name, missing, total = str(rng.choice([NUMBER, COUNT, FLAG, DATE])), rng.random(), terms()
        tests = [
            AtMost(name, rng.choice(numbers(cases[name].dropna())), missing < 0.5),
            Equals(TEXT, str(rng.choice(LEVELS)), missing < 0.5),
            IsMissing(str(rng.choice(cases.columns))),
            SumAtMost(total, rng.choice(weighted_sum(total, cases))),
        ]
        return Split(tests[rng.integers(4)], tree(depth - 1), tree(depth - 1))

    if depth is not None:
        return tree(depth)
    sums = [terms() for _ in labels[1:]]  # the last leaf ties with the first
    return Highest(tuple(map(Leaf, labels)), (*sums, sums[0]), (0.5,) * len(labels))


@pytest.mark.parametrize("seed", range(40))
def test_every_kind_of_rule(seed):
    rng = np.random.default_rng(seed)
    table = awkward_table(rng)
    cases = Instance(table, np.zeros((len(table), 2))).features
    humans = ("all",) if seed % 2 else ("Ann's", 'B "B"')
    team = team_of(
        table,
        policy=random_rule(rng, cases, [0, 1, 2], [0, 2, 3, 6, None][seed % 5]),
        router=random_rule(rng, cases, [AI, *range(len(humans))], [1, 2, None][seed % 3]),
        gate=random_rule(rng, cases, [OPEN, OPEN, 1], 2) if seed % 4 == 0 else None,
        humans=humans,
    )
    assert run(to_sql(team), table) == predicted(team, table)


def test_thresholds_separate_adjacent_floats():
    rng = np.random.default_rng(0)
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-320, 300, 3000)
    team = team_of(pd.DataFrame({"x": [0.0]}), stump(AtMost("x", 0.0)))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE cases (x REAL)")
        for value in [*values.tolist(), 0.0, 0.1, -1.0, 5e-324, 2.0**53]:
            database.execute("DELETE FROM cases")
            database.execute(
                "INSERT INTO cases VALUES (?), (?)", (value, np.nextafter(value, 1e308))
            )
            query = to_sql(Team(**{**vars(team), "policy": stump(AtMost("x", value))}))
            assert database.execute(query).fetchall() == [("ai", ACTIONS[0]), ("ai", ACTIONS[1])]


@pytest.mark.parametrize(
    ("training", "test", "stored"),
    [
        ([1.0, 20.0], AtMost("x", 9.0, missing=True), ["10", " 9", "-1e1", "", None]),
        ([True, False], AtMost("x", 0.5), ["True", "FALSE", "1", "0", "", "NA"]),
        ([1.0, 20.0], AtMost("x", 9.0), ["NA", "?", "nan", "0"]),
        (["Köln [*]", "Oslo"], Equals("x", "Köln [*]"), ["KÖLN [*]", "Koln [*]", "Köln [x]"]),
        (["Oslo", "NA"], Equals("x", "Oslo", missing=True), ["NA", "?", "null", "", "Rome"]),
        (pd.Categorical([1, 2]), Equals("x", "1"), ["1", "1.0", "2"]),
        (["New York", "Oslo"], Equals("x", "New York"), ["new_york ", "NEW YORK", "Oslo", ""]),
        (["a", "A"], Equals("x", "a"), ["a", "A"]),
        (
            pd.to_datetime(["1970-01-01"]),
            AtMost("x", 1.0),
            ["1970-01-02", "1970-01-02T00:00:01", "1970-01-02T02:00:00+02:00", ""],
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*unseen in training")
def test_columns_imported_as_text(training, test, stored, tmp_path):
    team, table = team_of(pd.DataFrame({"x": training}), stump(test)), pd.DataFrame({"x": stored})
    found = run(to_sql(team), table, dtype="TEXT COLLATE NOCASE")
    table.assign(id="case").to_csv(tmp_path / "cases.csv", index=False)
    assert found == predicted(team, read_table(tmp_path / "cases.csv", features=team.features))


@pytest.mark.parametrize(
    ("training", "cell"),
    [
        ([1.0], "1,500"),
        ([1.0], "ten"),
        ([True], "maybe"),
        (pd.to_datetime(["2024-01-01"]), "45000"),
    ],
)
def test_an_unreadable_cell_stops_the_query(training, cell):
    team = team_of(pd.DataFrame({"x": training}), stump(AtMost("x", 0.5)))
    with pytest.raises(sqlite3.OperationalError, match=f"column x needs a plain .*, got {cell}"):
        run(to_sql(team), pd.DataFrame({"x": [cell]}))


def test_categories_stored_as_numbers():
    team = team_of(pd.DataFrame({"x": pd.Categorical([1, 2])}), stump(Equals("x", "1")))
    table = pd.DataFrame({"x": [1.0, 2.0, None]})
    assert run(to_sql(team), table) == predicted(team, table)


def test_kept_columns_come_through_unchanged():
    table = pd.DataFrame({"i'd": ["p", "q"], "x": ["007", "9"]})
    team = team_of(pd.DataFrame({"x": [1, 2]}), stump(AtMost("x", 8.0)))
    found = run(to_sql(team, "new cases", keep=["i'd", "x"]), table, "new cases")
    assert found == [("p", "007", "ai", ACTIONS[0]), ("q", "9", "ai", ACTIONS[1])]


def test_an_absent_column_fails_instead_of_reading_as_a_string():
    team = team_of(pd.DataFrame({"x": [1, 2]}), stump(AtMost("x", 1.0)))
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run(to_sql(team), pd.DataFrame({"y": [1]}))


def test_names_that_sql_cannot_hold_are_refused():
    table = pd.DataFrame({"x": [1], "X": [1], "nul\0": [1]})
    with pytest.raises(InputError, match="cannot tell column 'x' from 'X'"):
        to_sql(team_of(table, Split(IsMissing("x"), Leaf(0), stump(IsMissing("X")))))
    with pytest.raises(InputError, match="cannot tell column 'Action' from 'action'"):
        to_sql(team_of(table, Leaf(0)), keep=["Action"])
    with pytest.raises(InputError, match="NUL"):
        to_sql(team_of(table, stump(IsMissing("nul\0"))))


def test_the_command_prints_and_saves_the_same_query(tmp_path):
    table = awkward_table(np.random.default_rng(0))
    team, saved = team_of(table, stump(Equals(TEXT, "é\\"))), str(tmp_path / "team.json")
    team.save(saved)
    printed = CliRunner().invoke(main, ["sql", saved]).stdout
    CliRunner().invoke(main, ["sql", saved, "-o", str(tmp_path / "team.sql")])
    assert (tmp_path / "team.sql").read_text(encoding="utf-8") == printed
    assert run(printed, table) == predicted(team, table)
