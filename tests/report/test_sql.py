"""The exported query, run by real databases, decides as `predict` does."""

import datetime
import itertools
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from lcp_mip import InputError, Instance, Team, load_team, read_instance, to_sql
from lcp_mip.core.features import Feature, numbers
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
from lcp_mip.core.scorecard import (
    CardLine,
    Clause,
    Cutoff,
    LeadAtMost,
    Scorecard,
    Slope,
    Winner,
    lead,
)
from lcp_mip.io.teams import team_from_dict, team_to_dict
from lcp_mip.report.sql_dialects import Dialect
from tests.report.databases import DATABASES, SQLite, rows_of

NUMBER, COUNT, TEXT, FLAG, DATE = 'say "x"; --', "router", "it's\n[a] `b`", "select", "größe ?:1 %"
WAIT, BAND = "wait\\", "1"
CUT = [NUMBER, COUNT, FLAG, DATE, WAIT, BAND]
LEVELS = ["O'Brien", '"quoted"', "'); DROP TABLE cases; --", "two\nlines", "a", "A", "é\\", "7"]
ACTIONS = ["don't", "NULL", '/* "go" */']
RELEASED = Path(__file__).parents[1] / "io" / "data" / "teams-v1"

pytestmark = pytest.mark.filterwarnings("ignore:.*(unseen in training|have drifted)")


@pytest.fixture(scope="module", params=DATABASES)
def database(request):
    with request.param.opened() as found:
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
            DATE: pd.to_datetime(rng.integers(-(10**15), 2 * 10**15, count), unit="us"),
            WAIT: pd.to_timedelta(rng.integers(10**12, size=count), unit="us"),
            BAND: pd.Categorical(rng.choice(LEVELS, count), LEVELS, ordered=True),
        }
    )
    return table.mask(rng.random(table.shape) < 0.15)


def plain_tests(rng, cases):
    name, missing = str(rng.choice(CUT)), rng.random() < 0.5
    return [
        AtMost(name, rng.choice(numbers(cases[name].dropna())), missing),
        Equals(TEXT, str(rng.choice(LEVELS)), missing),
        InSet(str(rng.choice([TEXT, BAND])), tuple(rng.choice(LEVELS, 3).tolist()), missing),
        IsMissing(str(rng.choice(cases.columns))),
    ]


def random_rule(rng, cases, labels, depth):
    """Thresholds lie exactly on a case's value, where a rounding difference would show."""

    def terms():
        numeric = [Term(name, rng.normal(), fill=rng.normal()) for name in CUT]
        levels = [Term(TEXT, rng.normal(), level) for level in rng.permutation(LEVELS).tolist()]
        return (*numeric[: rng.integers(7)], *levels[: rng.integers(1, 4)])

    def tree(depth):
        if depth == 0:
            return Leaf(int(rng.choice(labels)))
        total = terms()
        tests = [*plain_tests(rng, cases), SumAtMost(total, rng.choice(weighted_sum(total, cases)))]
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


def random_card(rng, cases, role, options, first_scores):
    """Its points are few, so that totals often tie."""

    def clauses(count):
        tests = [plain_tests(rng, cases)[rng.integers(4)] for _ in range(count)]
        return tuple(Clause(test, rng.random() < 0.5) for test in tests)

    def points():
        return (first_scores * int(rng.integers(-1, 2)), *rng.integers(-1, 2, options - 1).tolist())

    terms = [Slope(NUMBER, -0.7, 0.3, 4, 2), Slope(COUNT, 0.0, 3.0, 2), *map(clauses, [1, 2] * 5)]
    return Scorecard(role, points(), tuple(CardLine(term, points()) for term in terms))


def scorecard_team(seed):
    rng = np.random.default_rng(seed)
    table = awkward_table(rng)
    cases = Instance(table, np.zeros((len(table), 2))).features
    actions = [*ACTIONS, "да", "🙂"][: [2, 3, 5][seed % 3]]
    humans, count = ("all",) if seed % 2 else ("Ann's", 'B "B"'), len(actions)
    card = random_card(rng, cases, "policy", count, first_scores=seed > 1)
    own = random_card(rng, cases, "router", len(humans) + 1, first_scores=seed > 1)

    def median_lead(card, option):
        return LeadAtMost(card, option, int(np.median(lead(card.totals(cases), option))))

    cutoff = Cutoff(1, median_lead(card, 1).threshold, (0, *range(2, count)))
    among = tuple(rng.permutation(count).tolist())
    policy = Winner(card, tuple(map(Leaf, range(count))), among, cutoff if seed % 4 < 2 else None)
    last = Split(median_lead(card, 0), Leaf(AI), Split(AtMost(COUNT, 2), Leaf(0), Leaf(AI)))
    by_own = Split(median_lead(own, 1), last, Split(median_lead(own, None), Leaf(AI), Leaf(0)))
    team = team_of(
        table,
        policy=stump(median_lead(card, 1)) if seed % 6 == 0 else policy,
        router=Split(median_lead(card, None), by_own, Leaf(AI)),
        gate=Split(AtMost(NUMBER, -1.0), Leaf(1), Leaf(OPEN)) if seed % 4 == 0 else None,
        humans=humans,
        actions=actions,
    )
    return team, table


@pytest.mark.parametrize("seed", range(12))
def test_every_kind_of_scorecard_after_saving(database, seed):
    team, table = scorecard_team(seed)
    if seed % 5 == 1:
        features = {FLAG: Feature(FLAG, "boolean")} | {own.name: own for own in team.features}
        team = replace(team, features=tuple(features.values()), allowed={ACTIONS[1]: FLAG})
    saved = team_from_dict(team_to_dict(team))
    assert decided(database, saved, table) == rows_of(team.predict(table))


@pytest.mark.parametrize("dialect", get_args(Dialect))
def test_a_scorecard_is_stated_once_and_its_names_stay_text(dialect):
    team, table = scorecard_team(2)
    (parsed,) = sqlglot.parse(to_sql(team, dialect=dialect), dialect)
    names = [node.alias for node in parsed.find_all(exp.Alias)]
    assert sorted(name for name in names if name.startswith("total_")) == [
        f"total_{name}" for name in ["3", "4", "Ann_s", "B_B", "NULL", "ai", "don_t", "go"]
    ]
    assert {node.name for node in parsed.find_all(exp.Column) if node.table} == set(table.columns)


def telling_the_total(table, lines, totals):
    """A team whose action is the card's total, if that is among these."""
    totals = sorted(set(totals))
    others = (0,) * (len(totals) - 1)
    lines = tuple(replace(line, points=line.points + others) for line in lines)
    card = Scorecard("policy", (0, 0, *others), lines)
    policy = Leaf(len(totals))
    for k, total in reversed(list(enumerate(totals))):
        policy = Split(LeadAtMost(card, 1, total), Leaf(k), policy)
    return team_of(table, policy, actions=[*totals, totals[-1] + 1])


@pytest.mark.parametrize(
    ("start", "step", "type"),
    [
        (0.0, 0.1, "double"),
        (0.0, 0.1, "decimal"),
        (-0.35, 0.07, "decimal"),
        (-0.35, 0.07, "single"),
        (-7.0, 3.0, "whole"),
        (0.5, 2.0, "whole"),
        (1 / 3, 1e-7, "double"),
        (1e9, 0.1, "double"),  # where rounding is coarser than `ROUNDING`
        (-3e22, 7e21, "double"),
    ],
)
def test_a_slope_counts_alike_on_the_edges_of_its_steps(database, start, step, type):
    slope, edges = Slope("x", start, step, 7, missing=3), start + step * np.arange(-2, 11)
    if type == "double":
        edges = np.r_[edges, edges - 1e-9 * step]
        cells = [*edges, *np.nextafter(edges, -np.inf), *np.nextafter(edges, np.inf), 1e308, -1e308]
    elif type == "decimal":
        cells = [Decimal(k) / 100 for k in range(-50, 100)]
    elif type == "single":
        cells = np.float32([*edges, *edges + step / 2]).tolist()
    else:
        cells = range(-10, 20)
    table = pd.DataFrame({"x": pd.array([*cells, None], "Int64" if type == "whole" else None)})
    team = telling_the_total(pd.DataFrame({"x": [1.0]}), [CardLine(slope, (0, 1))], range(8))
    expected = rows_of(team.predict(table))
    assert decided(database, team, table, types={"x": type}) == expected
    assert {total for _, total in expected} == set(range(8))


def test_a_slope_on_a_column_that_allows_an_action(database):
    table = pd.DataFrame({"x": [0, 1]})
    team = telling_the_total(table, [CardLine(Slope("x", 0.0, 1.00001, 2), (0, 1))], [0, 1])
    assert decided(database, replace(team, allowed={"2": "x"}), table) == [("ai", 0), ("ai", 0)]


@pytest.mark.parametrize(("start", "action"), [((0, -2, -1), 0), ((-3, 2, 2), 1)])
def test_a_scorecard_whose_lines_were_all_deleted(database, start, action):
    table, card = pd.DataFrame({"x": [1]}), Scorecard("policy", start, ())
    router = Split(LeadAtMost(card, 0, -6), Leaf(0), Leaf(AI))
    team = team_of(table, Winner(card, (Leaf(0), Leaf(1), Leaf(2)), (0, 1, 2)), router)
    assert decided(database, team, table) == [("ai", ACTIONS[action])]


def test_a_scorecard_of_more_lines_than_an_expression_may_be_deep(database):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(4, size=(3, 300))).add_prefix("c")
    terms = [Slope(name, 0.0, 1.0, 2) for name in table]
    terms += [(Clause(AtMost(name, k)),) for name in table for k in range(3)]
    lines = [CardLine(term, (0, int(rng.integers(1, 10**5)))) for term in terms]
    totals = Scorecard("policy", (0, 0), tuple(lines)).totals(table)[1].tolist()
    team = telling_the_total(table, lines, [*totals, *(total - 1 for total in totals)])
    assert decided(database, team, table) == [("ai", total) for total in totals]


def test_the_winner_and_its_lead_among_many_actions(database):
    table, actions = pd.DataFrame({"x": np.arange(0.0, 240, 7)}), list(range(120))
    line = CardLine(Slope("x", 0.0, 1.0, 240), tuple(2 * k for k in actions))
    card = Scorecard("policy", tuple(-2 * k * k for k in actions), (line,))  # odd x is a tie
    router = Split(LeadAtMost(card, None, 1), Leaf(0), Leaf(AI))
    policy = Winner(card, tuple(map(Leaf, actions)), tuple(actions))
    expected = [("human", None) if x % 2 else ("ai", x // 2) for x in table["x"]]
    assert decided(database, team_of(table, policy, router, actions=actions), table) == expected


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
CODES = pd.Categorical([1, 2])
ALPHABET = "абвгдеёжзийклмнопрстуфхцчшщъыьэюя"


@pytest.mark.parametrize(
    ("training", "test", "holds", "fails"),
    [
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
            ["1", "1.0", "1.00", "01", "+1", "2.50", " 1\xa0", "10E-1", "2.5\xa0"],
            ["2", "10", "1.01", "1x", "1d", "0x1", "0_1", "0_2.5", "+-1", "true", "", None],
        ),
        (BANDS, AtMost("x", 1.0), ["low", " MID"], ["high", "other", ""]),
        (BANDS, AtMost("x", 0.5, missing=True), ["low", "other", "", None], ["mid", "HIGH"]),
        (pd.Categorical([0, 1]), Equals("x", "0"), ["0", "-0.0"], ["", "zero", ".", None]),
        (BANDS, IsMissing("x"), ["other", "", None], ["low"]),
        (["a", "a ", "b"], Equals("x", "a"), ["a"], ["a ", "a  ", "A"]),
        (["a", "a ", "b"], Equals("x", "a "), ["a "], ["a", "a  "]),
        (["Oslo", "Rome"], Equals("x", "Oslo"), ["oslo  ", "\ufeffOslo\r\n"], ["Øslo", "Os lo"]),
        ([" ", "Oslo"], Equals("x", " "), [" ", "  "], ["", None]),
        ([" ", "Oslo"], IsMissing("x"), ["", None, "\\N"], [" "]),
        (["2024-03-01", "no"], Equals("x", "2024-03-01"), ["2024-03-01 "], ["no", None]),
        ([ALPHABET, "Oslo"], Equals("x", ALPHABET), [ALPHABET.upper()], [ALPHABET[1:]]),
    ],
)
def test_levels_match_in_the_spellings_that_predict_accepts(database, training, test, holds, fails):
    team = team_of(pd.DataFrame({"x": training}), stump(test))
    table = pd.DataFrame({"x": [*holds, *fails]})
    expected = [("ai", ACTIONS[0])] * len(holds) + [("ai", ACTIONS[1])] * len(fails)
    assert decided(database, team, table) == rows_of(team.predict(table)) == expected


def times(*cells, utc=False):
    return pd.to_datetime(cells, format="ISO8601", utc=utc)


# Each has a cell that passes the test, and one just past it. St John's had no 02:30 on 10 March.
TYPED = {
    "single": ([1.0], AtMost("x", 0.3), np.float32([0.29999998, 0.3])),
    "double": ([1.0], AtMost("x", 0.3), [0.3, 0.1 + 0.2]),
    "whole": ([1.0], AtMost("x", -1.5), [-2, -1]),
    "decimal": ([1.0], AtMost("x", 0.3), [Decimal("0.30"), Decimal("0.31")]),
    "boolean": ([True], AtMost("x", 0.5), [False, True]),
    "bit": ([True], AtMost("x", 0.5), [False, True]),
    "padded": (["Oslo", "Rome"], Equals("x", "Oslo"), ["Oslo    ", "Rome    "]),
    "date": (DAY, AtMost("x", 1.5), [datetime.date(1970, 1, 2), datetime.date(9999, 12, 31)]),
    "datetime": (
        DAY,
        AtMost("x", 19_792.09375),
        times("2024-03-10 02:14:59.9999", "2024-03-10 02:15:00.000001"),
    ),
    "zoned": (
        DAY,
        AtMost("x", 19_792.125),
        times("2024-03-10 03:00", "2024-03-10 03:00:00.000001", utc=True),
    ),
    "interval": (HOUR, AtMost("x", 90_000.0), pd.to_timedelta(["25h", "25h 1us"])),
    "time": (HOUR, AtMost("x", 32_400.0), [datetime.time(9), datetime.time(9, 0, 1)]),
}


@pytest.mark.parametrize(
    ("type", "training", "test", "cells"),
    [
        *((type, *case) for type, case in TYPED.items()),
        ("single", pd.Categorical([2.1, 2.5]), InSet("x", ("2.1", "2.5")), np.float32([2.5, 2.1])),
        ("whole", [True], AtMost("x", 0.5), [0, 1]),
        ("double", [True], AtMost("x", 0.5), [0.0, 1.0]),
        *((type, CODES, Equals("x", "1"), [1, 2]) for type in ("whole", "decimal", "double")),
    ],
)
def test_every_type_is_read_as_predict_reads_it(database, type, training, test, cells):
    team, table = team_of(pd.DataFrame({"x": training}), stump(test)), pd.DataFrame({"x": cells})
    expected = [("ai", ACTIONS[0]), ("ai", ACTIONS[1])]
    found = decided(database, team, table, types={"x": type})
    assert found == rows_of(team.predict(table)) == expected


@pytest.mark.parametrize("type", TYPED)
def test_null_is_a_gap_in_every_type(database, type):
    training, _, cells = TYPED[type]
    team = team_of(pd.DataFrame({"x": training}), stump(IsMissing("x")))
    table = pd.DataFrame({"x": cells}).convert_dtypes().where(np.array([[False], [True]]))
    found = decided(database, team, table, types={"x": type})
    assert found == [("ai", ACTIONS[0]), ("ai", ACTIONS[1])]


def test_an_interval_of_years_counts_as_in_the_driver(database):
    days = {"duckdb": 390, "postgres": 395}.get(database.dialect) or pytest.skip("it has none")
    team = team_of(pd.DataFrame({"x": HOUR}), stump(AtMost("x", days * 86_400.0)))
    table = pd.DataFrame({"x": ["1 year 1 month", "1 year 1 month 1 second"]})
    found = decided(database, team, table, types={"x": "interval"})
    assert found == [("ai", ACTIONS[0]), ("ai", ACTIONS[1])]


def test_negative_durations(database):
    team = team_of(pd.DataFrame({"x": HOUR}), stump(AtMost("x", -90_000.5)))
    table = pd.DataFrame({"x": pd.to_timedelta([-90_000.5, -90_000.25], unit="s")})
    if database.dialect == "sqlite":
        with pytest.raises(database.error, match="not a duration: x"):
            decided(database, team, table)
    else:
        assert decided(database, team, table) == [("ai", ACTIONS[0]), ("ai", ACTIONS[1])]


@pytest.mark.parametrize("training", [[1.0], [True]])
def test_nan_is_a_gap(database, training):
    if database.dialect in ("sqlite", "mysql"):
        pytest.skip("it has no NaN")
    team = team_of(pd.DataFrame({"x": training}), stump(IsMissing("x")))
    found = decided(database, team, pd.DataFrame({"x": ["NaN", "1"]}), types={"x": "double"})
    assert found == [("ai", ACTIONS[0]), ("ai", ACTIONS[1])]


STRANGE = ["ten", "1,500", "12 kg", "", "2", "true", "45000", "01/02/2024", "2024-01-02 5:00 pm"]
STRANGE += ["2024-03", "1970-01-02T05:00+05", "45s", "1:45:00 PM", "13:45", "3 days 04:00:00"]


@pytest.mark.parametrize(
    "training",
    [[1.0], [True], DAY, HOUR, ["1970-01-02", "09:00:00"]],
    ids=["number", "boolean", "date", "duration", "text"],
)
def test_another_type_decides_as_predict_does_or_stops_the_query(database, training):
    columns = [*((type, cells) for type, (*_, cells) in TYPED.items())]
    columns += [("text", [cell]) for cell in STRANGE]
    trained, wrong = pd.DataFrame({"x": training}), []
    feature = team_of(trained, stump(IsMissing("x"))).feature("x")
    for type, cells in columns:
        table = pd.DataFrame({"x": cells})
        if database.dialect in ("sqlite", "mysql") and table["x"].dtype == bool:
            table = table.astype(int)  # as they store it
        try:
            team = team_of(trained, telling_apart(feature, table["x"]))
            expected = rows_of(team.predict(table))
        except InputError:
            team, expected = team_of(trained, stump(AtMost("x", 0.5))), None
        try:
            if decided(database, team, table, types={"x": type}) != expected:
                wrong.append((type, cells))
        except database.error:
            pass
    assert wrong == []


def telling_apart(feature, column):
    """A rule whose first action is only for the value that `predict` reads in the first cell."""
    if feature.kind == "text":
        return stump(InSet("x", feature.levels))
    value = numbers(feature.read(column))[0]
    if np.isnan(value):
        return stump(IsMissing("x"))
    return Split(AtMost("x", value - 1e-9 * max(1, abs(value))), Leaf(2), stump(AtMost("x", value)))


@pytest.mark.parametrize(
    ("training", "cell", "wanted"),
    [([True], 2, "a boolean"), (DAY, pd.Timedelta(hours=1), "a date")],
)
def test_the_error_names_the_column(database, training, cell, wanted):
    team = team_of(pd.DataFrame({"x": training}), stump(AtMost("x", 0.5)))
    with pytest.raises(database.error, match=f"not {wanted}: x"):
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

    table = pd.DataFrame({"model": [unknown, cells[0]], "sure": 0.9}).convert_dtypes()
    with pytest.raises(database.error, match="not a known action: model"):
        decided(database, team, table)
    with pytest.raises(InputError, match="column 'model', row 1: .*action"):
        team.predict(table)


@pytest.mark.parametrize(
    ("training", "type", "cells"),
    [
        ([True, False], "boolean", [True, False, None]),
        ([True, False], "bit", [True, False, None]),
        ([True, False], "whole", [1, 0, None]),
        ([1, 0], "boolean", [True, False, None]),
        (["Yes", "No"], "text", ["YES", "no", None]),
    ],
)
@pytest.mark.parametrize(
    ("humans", "fallback"), [(("all",), "human"), (("Ann", "Bo"), "Bo")], ids=["staff", "people"]
)
def test_a_barred_action_goes_to_a_person(database, training, type, cells, humans, fallback):
    def cut(threshold, yes, no):
        return Split(AtMost("x", threshold), yes, no)

    gate = cut(0, Leaf(OPEN), cut(1, Leaf(0), cut(2, Leaf(1), Leaf(OPEN))))
    router = cut(0, Leaf(AI), cut(3, Leaf(0), Leaf(AI)))
    team = team_of(pd.DataFrame({"x": [1.0]}), cut(0, Leaf(0), Leaf(1)), router, gate, humans)
    flag = Feature.of(Instance({"ok": training}, np.zeros((2, 2))).features["ok"])
    team = replace(
        team, features=(*team.features, flag), allowed={ACTIONS[0]: "ok"}, fallback=len(humans) - 1
    )
    table = pd.DataFrame(itertools.product(cells, range(5)), columns=["ok", "x"]).convert_dtypes()
    others = [("fixed", ACTIONS[1]), ("Ann" if humans[1:] else "human", None), ("ai", ACTIONS[1])]
    expected = [("ai", ACTIONS[0]), ("fixed", ACTIONS[0]), *others]
    expected += [(fallback, None), (fallback, None), *others] * 2
    found = decided(database, team, table, types={"ok": type})
    assert found == rows_of(team.predict(table)) == expected


def test_deep_rules_in_a_row(database):
    def chain(name, last, others):
        rule = Leaf(last)
        for k in range(10):
            rule = Split(AtMost(name, k), rule, Leaf(others[k % 2]))
        return rule

    table = pd.DataFrame(itertools.product([0, 1, 4], repeat=3), columns=["g", "r", "p"])
    rules = chain("p", 2, [0, 1]), chain("r", AI, [0, 1]), chain("g", OPEN, [0, 1])
    team = team_of(table, *rules, humans=("Ann", "Bo"))
    assert decided(database, team, table) == rows_of(team.predict(table))


def test_a_wide_sum(database):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(10, 200))).add_prefix("c")
    team = team_of(table, stump(SumAtMost(tuple(Term(name, rng.normal()) for name in table), 0.0)))
    assert decided(database, team, table) == rows_of(team.predict(table))


def test_the_highest_of_many_scores(database):
    table, actions = pd.DataFrame({"x": np.arange(200.0)}), list(range(200))
    slopes = tuple((Term("x", 2.0 * k),) for k in actions)  # tangents of x squared
    policy = Highest(tuple(map(Leaf, actions)), slopes, tuple(-float(k * k) for k in actions))
    names = tuple(map(str, actions))
    team = Team(None, policy, names, ("all",), (Feature("x", "number"),), action_values=actions)
    assert decided(database, team, table) == [("ai", k) for k in actions]


SCHOOLS = ("High school", "Some college", "Bachelor", "Master")
KINDS = {
    "number": (("number",), AtMost("", 41_250.5, missing=True)),
    "boolean": (("boolean",), AtMost("", 0.5)),
    "text": (("text", ("North East", "Midlands")), Equals("", "North East")),
    "ordered": (("ordered", SCHOOLS), AtMost("", 1.5)),
    "code": (("text", ("1", "2", "3")), Equals("", "2")),
    "date": (("date",), AtMost("", 19_870.5)),
    "duration": (("duration",), AtMost("", 5_400.0)),
}


def query_length(kinds, dialect):
    """Of four leaves: a router and a policy on two columns, or a policy alone on three."""
    named = list(zip(["first_column", "other_column", "third_column"], kinds, strict=False))
    features = tuple(Feature(name, *KINDS[kind][0]) for name, kind in named)
    first, second, *third = (replace(KINDS[kind][1], feature=name) for name, kind in named)
    rules = Split(first, Leaf(0), Leaf(AI)), stump(second)
    if third:
        rules = None, Split(first, stump(second), stump(*third))
    return len(to_sql(Team(*rules, ("approve", "deny"), ("all",), features), dialect=dialect))


@pytest.mark.parametrize("dialect", get_args(Dialect))
def test_a_team_of_four_leaves_is_short(dialect):
    for kinds in itertools.product(KINDS, repeat=2):
        looks_up_types = dialect == "mysql" and "date" in kinds
        assert query_length(kinds, dialect) < (1_200 if looks_up_types else 1_000), kinds
    for kinds in itertools.combinations_with_replacement(KINDS, 3):
        is_plain = {"code", "date", "duration"}.isdisjoint(kinds)
        assert query_length(kinds, dialect) < (1_000 if is_plain else 1_600), kinds


def test_a_table_may_have_the_name_of_a_step(database):
    table = pd.DataFrame({"x": [7, 9]})
    query = to_sql(team_of(table, stump(AtMost("x", 8.0))), "step1", dialect=database.dialect)
    assert database.run(query, table, "step1") == [("ai", ACTIONS[0]), ("ai", ACTIONS[1])]


def test_with_its_schema_a_view_can_be_read_from_another_database(database):
    if database.dialect != "mysql":
        pytest.skip("it looks up no types")
    table = pd.DataFrame({"x": times("1971", "1972")})
    query = to_sql(team_of(table, stump(AtMost("x", 365.0))), dialect="mysql", schema="tests")
    database.run(f"CREATE VIEW decided AS {query}", table)
    database.execute("USE information_schema")
    try:
        found = database.execute("SELECT * FROM tests.decided")
    finally:
        database.execute("USE tests")
        database.execute("DROP VIEW decided")
    assert found == [("ai", ACTIONS[0]), ("ai", ACTIONS[1])]


def test_sqlite_reads_every_microsecond_of_a_date_in_any_zone():
    rng = np.random.default_rng(0)
    moments = pd.to_datetime(rng.integers(-4 * 10**9, 4 * 10**9, 8), unit="s")
    ends = ["", "Z", "-03:30", ".5+05:30", ".9996", ".999999-08:00", ".000001"]
    team = team_of(pd.DataFrame({"x": DAY}), stump(IsMissing("x")))
    with SQLite.opened() as database:
        for moment, end in itertools.product(moments, ends):
            table = pd.DataFrame({"x": [f"{moment}{end}"]})
            value = numbers(team.read(table)["x"])[0]
            exactly = Split(
                AtMost("x", np.nextafter(value, -np.inf)), Leaf(2), stump(AtMost("x", value))
            )
            assert decided(database, replace(team, policy=exactly), table) == [("ai", ACTIONS[0])]


def test_kept_columns_come_through_unchanged(database):
    table = pd.DataFrame({"i'd": ["p", "q"], "x": [7, 9]})
    team = team_of(pd.DataFrame({"x": [1, 2]}), stump(AtMost("x", 8.0)))
    query = to_sql(
        team, "new.cases", ["i'd", "x"], dialect=database.dialect, schema=database.schema
    )
    found = database.run(query, table, "new.cases")
    assert found == [("p", 7, "ai", ACTIONS[0]), ("q", 9, "ai", ACTIONS[1])]


def test_the_query_defines_a_view_that_can_be_filtered(database):
    long = "a question with a name that is nearly as long as a name can be"
    table = pd.DataFrame({long: ["1", "2", "2"], "at": times("1971", "1971", "1972", utc=True)})
    policy = Split(Equals(long, "1"), Leaf(0), Split(AtMost("at", 365.0), Leaf(1), Leaf(2)))
    query = to_sql(team_of(table, policy), dialect=database.dialect)
    view = "TEMPORARY VIEW" if database.dialect == "spark" else "VIEW"
    database.run(f"CREATE {view} decided AS {query}", table, types={"at": "zoned"})
    found = database.execute("SELECT route FROM decided WHERE action = 'NULL'")
    database.execute("DROP VIEW decided")
    assert found == [("ai",)]


@pytest.mark.parametrize("seed", [0, 2])
def test_a_view_of_a_scorecard_finds_one_case_by_its_index(database, seed):
    if database.dialect not in ("postgres", "mysql") and (database.dialect, seed) != ("sqlite", 0):
        pytest.skip("it reads the whole table")
    team, table = scorecard_team(seed)
    query = to_sql(replace(team, router=None), keep=["id"], dialect=database.dialect)
    table = pd.concat([table] * 20)  # enough for an index to pay
    database.run("CREATE INDEX by_id ON cases (id)", table.assign(id=range(len(table))))
    database.execute(f"CREATE VIEW decided AS {query}")
    explain = "EXPLAIN QUERY PLAN" if database.dialect == "sqlite" else "EXPLAIN"
    plan = database.execute(f"{explain} SELECT * FROM decided WHERE id = 7")
    database.execute("DROP VIEW decided")
    assert "by_id" in str(plan)


def test_a_constant_team_needs_no_column_and_any_other_fails_without_its_own(database):
    table = pd.DataFrame({"y": [1]})
    assert decided(database, replace(team_of(table, Leaf(1)), humans=()), table) == [
        ("ai", ACTIONS[1])
    ]
    with pytest.raises(database.error, match="column"):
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
    assert {node.name for node in parsed.find_all(exp.Literal)} >= {*ACTIONS, "two lines"}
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
