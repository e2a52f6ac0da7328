"""The exported query, run by real databases, decides as `predict` does."""

import datetime
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from lcp_mip import InputError, Instance, Team, load_team, read_instance, read_table, to_sql
from lcp_mip.core.dialects import Dialect
from lcp_mip.core.features import numbers
from lcp_mip.core.rules import (
    AI,
    OPEN,
    AtMost,
    Equals,
    FromColumn,
    Highest,
    InSet,
    IsMissing,
    Leaf,
    Split,
    SumAtMost,
    Term,
    weighted_sum,
)
from tests.report.databases import ERRORS, opened, rows_of

NUMBER, COUNT, TEXT, FLAG, DATE = 'say "x"; --', "router", "it's\n[a] `b`", "select", "größe ?:1 %"
WAIT, BAND = "wait\\", "1"
CUT = [NUMBER, COUNT, FLAG, DATE, WAIT, BAND]
LEVELS = ["O'Brien", '"quoted"', "'); DROP TABLE cases; --", "two\nlines", "a", "A", "é\\", "7"]
ACTIONS = ["don't", "NULL", '/* "go" */']
RELEASED = Path(__file__).parents[1] / "io" / "data" / "teams-v1"

pytestmark = pytest.mark.filterwarnings("ignore:.*(unseen in training|have drifted)")


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def database(request):
    with opened(request.param) as found:
        yield found


def team_of(table, policy, router=None, gate=None, humans=("all",), actions=ACTIONS):
    """A team of exactly these rules, whose weights `Team.on` would shorten."""
    gamma = pd.DataFrame(0.0, index=table.index, columns=actions)
    human = pd.DataFrame(0.0, index=table.index, columns=list(humans))
    team = Team.on(Instance(table, gamma, human, action_values=actions), router, policy, gate)
    return replace(team, router=router, policy=policy, gate=gate)


def stump(test):
    return Split(test, Leaf(0), Leaf(1))


def decided(database, team, table, **options):
    return database.run(to_sql(team, dialect=database.dialect), table, **options)


def awkward_table(rng, count=100):
    table = pd.DataFrame(
        {
            NUMBER: rng.normal(size=count),
            COUNT: rng.integers(-2, 12, count),
            TEXT: rng.choice(LEVELS, count),
            FLAG: pd.array(rng.random(count) < 0.5, dtype="boolean"),
            DATE: pd.to_datetime(rng.integers(-(10**12), 2 * 10**12, count), unit="ms"),
            WAIT: pd.to_timedelta(rng.integers(-(10**10), 10**11, count), unit="ms"),
            BAND: pd.Categorical(rng.choice(LEVELS, count), LEVELS, ordered=True),
        }
    )
    return table.mask(rng.random(table.shape) < 0.15)


def random_rule(rng, cases, labels, depth):
    """Thresholds lie exactly on a case's value, where a rounding difference would show."""

    def terms():
        numeric = [Term(name, rng.normal(), fill=rng.normal()) for name in CUT]
        return (*numeric[: rng.integers(7)], Term(TEXT, rng.normal(), str(rng.choice(LEVELS))))

    def tree(depth):
        if depth == 0:
            return Leaf(int(rng.choice(labels)))
        name, missing, total = str(rng.choice(CUT)), rng.random() < 0.5, terms()
        tests = [
            AtMost(name, rng.choice(numbers(cases[name].dropna())), missing),
            Equals(TEXT, str(rng.choice(LEVELS)), missing),
            InSet(str(rng.choice([TEXT, BAND])), tuple(rng.choice(LEVELS, 3).tolist()), missing),
            IsMissing(str(rng.choice(cases.columns))),
            SumAtMost(total, rng.choice(weighted_sum(total, cases))),
        ]
        return Split(tests[rng.integers(5)], tree(depth - 1), tree(depth - 1))

    if depth is not None:
        return tree(depth)
    sums = [terms() for _ in labels[1:]]  # the last leaf ties with the first
    return Highest(tuple(map(Leaf, labels)), (*sums, sums[0]), (0.5,) * len(labels))


def random_team(seed):
    rng = np.random.default_rng(seed)
    table = awkward_table(rng)
    cases = Instance(table, np.zeros((len(table), 2))).features
    humans = ("all",) if seed % 2 else ("Ann's", 'B "B"')
    team = team_of(
        table,
        policy=random_rule(rng, cases, [0, 1, 2], [0, 2, 3, 4, None][seed % 5]),
        router=random_rule(rng, cases, [AI, *range(len(humans))], [1, 2, None][seed % 3]),
        gate=random_rule(rng, cases, [OPEN, OPEN, 1], 2) if seed % 4 == 0 else None,
        humans=humans,
    )
    return team, table


@pytest.mark.parametrize("seed", range(10))
def test_every_kind_of_rule(database, seed):
    team, table = random_team(seed)
    assert decided(database, team, table) == rows_of(team.predict(table))


@pytest.mark.parametrize("name", ["tree", "linear", "logistic", "gate", "humans"])
def test_teams_of_version_1(database, name):
    team, table = load_team(RELEASED / f"{name}.json"), read_instance(RELEASED / "instance.csv")
    assert decided(database, team, table.features) == rows_of(team.predict(table))


def test_thresholds_separate_adjacent_floats(database):
    rng = np.random.default_rng(0)
    drawn = rng.normal(size=200) * 10.0 ** np.r_[rng.integers(-290, 290, 100), np.zeros(100)]
    cuts = sorted([*drawn.tolist(), 0.1, -1.0, 2.0**53])

    def search(cuts):
        """A tree whose leaves take turns, so that neighbours across any cut get unlike actions."""
        if not cuts:
            return Leaf(next(turns) % 2)
        middle = len(cuts) // 2
        return Split(AtMost("x", cuts[middle]), search(cuts[:middle]), search(cuts[middle + 1 :]))

    turns = iter(range(len(cuts) + 1))
    table = pd.DataFrame({"x": [*cuts, *np.nextafter(cuts, np.inf)]})
    found = decided(database, team_of(table, search(cuts)), table)
    turn = [*range(len(cuts)), *range(1, len(cuts) + 1)]
    assert found == [("ai", ACTIONS[k % 2]) for k in turn]


DAY, HOUR = pd.to_datetime(["1970-01-01"]), pd.to_timedelta(["1h"])
BANDS = pd.Categorical(["mid"], ["low", "mid", "high"], ordered=True)


@pytest.mark.parametrize(
    ("training", "test", "holds", "fails"),
    [
        ([1.0], AtMost("x", 9.0, missing=True), [" 9", "-1e1", "", None], ["10", "9.5"]),
        ([1.0], AtMost("x", 9.0), ["0"], ["NA", "?", "nan"]),
        ([True], AtMost("x", 0.5), ["FALSE", "0"], ["True", "1", "", "NA"]),
        (["Köln", "Oslo"], Equals("x", "Köln"), ["KÖLN", "Ko\u0308ln", "KO\u0308LN"], ["Koln"]),
        (["Ko\u0308ln", "Oslo"], Equals("x", "Ko\u0308ln"), ["Köln"], ["Koln"]),
        (["São Tomé", "Oslo"], Equals("x", "São Tomé"), ["SÃO tomé", "são TOMÉ"], ["Sao Tome"]),
        (["Москва", "Oslo"], Equals("x", "Москва"), ["МОСКВА", "мОсКва"], ["Минск"]),
        (
            ["Нижний Новгород", "İzmir", "Straße", "Οδός", "Oslo"],
            InSet("x", ("Нижний Новгород", "İzmir", "Straße", "Οδός")),
            [
                "нижний НОВГОРОД",
                "НИЖНИИ\u0306 новгород",
                "İZMIR",
                "STRASSE",
                "straße",
                "ΟΔΌΣ",
                "οδός",
            ],
            ["Нижнии Новгород", "izmir", "Strase", "Οδος"],
        ),
        (["Oslo", "NA"], Equals("x", "Oslo", missing=True), ["?", "null", ""], ["NA", "Rome"]),
        (["a", "A"], Equals("x", "a"), ["a"], ["A"]),
        (
            ["New York", "Oslo"],
            Equals("x", "New York"),
            ["new_york ", "New\xa0York", "NEW   YORK\u202f", "\tNew York\u200b"],
            ["NewYork", ""],
        ),
        (
            pd.Categorical([1, 2, 2.5, 10]),
            InSet("x", ("1", "2.5")),
            ["1", "1.0", "1.00", "01", "+1", "2.50"],
            ["2", "10", "1.01", "1x"],
        ),
        (BANDS, AtMost("x", 1.0), ["low", " MID"], ["high", "other", ""]),
        (
            DAY,
            AtMost("x", 1.0),
            ["1970-01-02", "1970-01-02T05:00:00+05", "1970-01-02 05:30+0530", "1970-01-02T00:00Z"],
            ["1970-01-02T00:00:00.000001", "1970-01-01 23:00:01-01:00", "1970-01-02 05:01+05", ""],
        ),
        (DAY, AtMost("x", 90.0), ["1970Q2", "1970-04", "1970"], ["1970-Q3", "1970-05", "1971"]),
        (
            HOUR,
            AtMost("x", 45_000.0),
            ["12:30", "9:59:59", "0 days 12:30:00", "-1 days +23:00:00", "-13:00:00"],
            ["12:30:00.5", "100:00:00", "1 day, 0:00:00", "3 days", "NaT"],
        ),
    ],
)
def test_columns_imported_as_text(database, training, test, holds, fails, tmp_path):
    team = team_of(pd.DataFrame({"x": training}), stump(test))
    table = pd.DataFrame({"x": [*holds, *fails], "id": "case"})
    table.to_csv(tmp_path / "cases.csv", index=False)
    expected = [("ai", ACTIONS[0])] * len(holds) + [("ai", ACTIONS[1])] * len(fails)
    types = {"x": "TEXT COLLATE NOCASE"} if database.dialect == "sqlite" else None
    assert decided(database, team, table, types=types) == expected
    assert rows_of(team.predict(table)) == expected
    from_file = read_table(tmp_path / "cases.csv", features=team.features)
    assert rows_of(team.predict(from_file)) == expected


@pytest.mark.parametrize(
    ("training", "test", "type", "cells"),
    [
        (DAY, AtMost("x", 1.0), "TIMESTAMPTZ", ["1970-01-02 00:00:00Z", "1970-01-02 00:00:01Z"]),
        (DAY, AtMost("x", 1.0), "DATE", ["1970-01-02", "9999-12-31"]),
        ([datetime.time(9)], AtMost("x", 32_400.0), "TIME", ["09:00:00", "09:00:01"]),
        ([0, 1], AtMost("x", 0.5), "BOOLEAN", [False, True]),
        (pd.Categorical([1, 2]), Equals("x", "1"), "DECIMAL(5, 2)", [1.0, 2.0]),
        (pd.Categorical([1, 2]), Equals("x", "1"), "DOUBLE PRECISION", [1.0, 2.0]),
    ],
)
def test_columns_with_types_of_their_own(database, training, test, type, cells):
    team, table = team_of(pd.DataFrame({"x": training}), stump(test)), pd.DataFrame({"x": cells})
    expected = [("ai", ACTIONS[0]), ("ai", ACTIONS[1])]
    assert decided(database, team, table, types={"x": type}) == expected
    assert rows_of(team.predict(table)) == expected


@pytest.mark.parametrize(
    ("training", "cell"),
    [
        ([1.0], "1,500"),
        ([1.0], "ten"),
        ([True], "2"),
        (DAY, "45000"),
        (pd.to_datetime(["2024-03-04"]), "2348"),
        (DAY, "01/02/2024"),
        (DAY, "2024-01-02 5:00 pm"),
        (HOUR, "45"),
        (HOUR, "45s"),
    ],
)
def test_an_unreadable_cell_stops_the_query(database, training, cell):
    team = team_of(pd.DataFrame({"x": training}), stump(AtMost("x", 0.5)))
    with pytest.raises(ERRORS, match=f"column x needs a plain .*, got {cell}"):
        decided(database, team, pd.DataFrame({"x": [cell]}))


@pytest.mark.parametrize(
    ("actions", "training", "cells", "unknown"),
    [
        (["call", "wait", "visit"], ["call", "wait"], ["WAIT", "visit", "call"], "write"),
        ([0, 1, 2], [0, 1], [1, 2, 0], 3),
        ([False, True], [False, True], [True, True, False], None),
    ],
)
def test_a_column_of_actions(database, actions, training, cells, unknown):
    policy = FromColumn.of("model", tuple(map(str, actions)))
    router = Split(AtMost("sure", 0.5), Leaf(0), Leaf(AI))
    team = team_of(pd.DataFrame({"model": training, "sure": 1.0}), policy, router, actions=actions)
    table = pd.DataFrame({"model": cells, "sure": [0.9, 0.8, 0.1]})
    expected = [("ai", actions[1]), ("ai", actions[-1]), ("human", None)]
    assert decided(database, team, table) == rows_of(team.predict(table)) == expected

    table = pd.DataFrame({"model": [unknown], "sure": 0.9})
    with pytest.raises(ERRORS, match="column model needs a known action"):
        decided(database, team, table)
    with pytest.raises(InputError, match="column 'model', row 1: .*action"):
        team.predict(table)


def test_a_wide_sum_leaves_room_under_the_databases_limits_on_columns():
    table = pd.DataFrame(np.zeros((1, 10))).add_prefix("c")
    team = team_of(table, stump(SumAtMost(tuple(Term(name, 0.5) for name in table), 0.0)))
    selects = list(sqlglot.parse_one(to_sql(team), "sqlite").find_all(exp.Select))
    assert not any(select.is_star for select in selects)
    assert max(len(select.selects) for select in selects) <= 2 * table.shape[1] + 1


def test_kept_columns_come_through_unchanged(database):
    table = pd.DataFrame({"i'd": ["p", "q"], "x": ["007", "9"]})
    team = team_of(pd.DataFrame({"x": [1, 2]}), stump(AtMost("x", 8.0)))
    schema = "public" if database.dialect == "postgres" else "main"
    query = to_sql(team, "new.cases", keep=["i'd", "x"], dialect=database.dialect, schema=schema)
    found = database.run(query, table, "new.cases")
    assert found == [("p", "007", "ai", ACTIONS[0]), ("q", "9", "ai", ACTIONS[1])]


def test_a_constant_team_needs_no_column_and_any_other_fails_without_its_own(database):
    table = pd.DataFrame({"y": [1]})
    assert decided(database, team_of(table, Leaf(1)), table) == [("ai", ACTIONS[1])]
    with pytest.raises(ERRORS, match="column"):
        decided(database, team_of(pd.DataFrame({"x": [1, 2]}), stump(AtMost("x", 1.0))), table)


@pytest.mark.parametrize("dialect", get_args(Dialect))
def test_names_stay_text_in_every_dialect(dialect):
    table = awkward_table(np.random.default_rng(0))
    policy = stump(InSet(TEXT, tuple(LEVELS)))
    for name in CUT:
        policy = Split(AtMost(name, 1.0), Leaf(2), policy)
    query = to_sql(team_of(table, policy), 't`"; --', keep=[TEXT], dialect=dialect)
    (parsed,) = sqlglot.parse(query, dialect)
    assert parsed.named_selects == [TEXT, "route", "action"]
    assert {node.name for node in parsed.find_all(exp.Column) if node.table} == set(table.columns)
    assert {node.name for node in parsed.find_all(exp.Literal)} >= {*LEVELS, *ACTIONS}
    assert 't`"; --' in {node.name for node in parsed.find_all(exp.Table)}


def test_what_sql_cannot_hold_is_refused():
    table = pd.DataFrame({"x": [1], "X": [1], "nul\0": [1], "${x}": [1]})
    with pytest.raises(InputError, match="cannot tell column 'x' from 'X'"):
        to_sql(team_of(table, Split(IsMissing("x"), Leaf(0), stump(IsMissing("X")))))
    with pytest.raises(InputError, match="cannot tell column 'Action' from 'action'"):
        to_sql(team_of(table, Leaf(0)), keep=["Action"])
    with pytest.raises(InputError, match="cannot hold 'nul"):
        to_sql(team_of(table, stump(IsMissing("nul\0"))))
    with pytest.raises(InputError, match="spark's SQL cannot hold"):
        to_sql(team_of(table, stump(IsMissing("${x}"))), dialect="spark")
    with pytest.raises(InputError, match="--dialect: 'oracle' is not one of"):
        to_sql(team_of(table, Leaf(0)), dialect="oracle")


def test_the_command_prints_and_saves_the_same_query(database, cli):
    table = awkward_table(np.random.default_rng(0))
    team = team_of(table, stump(Equals(TEXT, "é\\")))
    team.save("team.json")
    printed = cli("sql", "team.json", "--dialect", database.dialect).stdout
    cli("sql", "team.json", "--dialect", database.dialect, "-o", "team.sql")
    assert Path("team.sql").read_text(encoding="utf-8") == printed
    assert database.run(printed, table) == rows_of(team.predict(table))
