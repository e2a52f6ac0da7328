"""A team as one SQL query that decides as `Team.predict` does."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Literal

import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.declaration import checked
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature, numbers
from lcp_mip.core.permits import permit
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
    Rule,
    Split,
    SumAtMost,
    Term,
    Test,
    leaves,
    readers,
)
from lcp_mip.core.scorecard import CardLine, Clause, LeadAtMost, Scorecard, Slope, Winner
from lcp_mip.core.team import Team, human_routes
from lcp_mip.core.thresholds import threshold_text
from lcp_mip.report.sql_columns import LevelMatcher, as_number, stop
from lcp_mip.report.sql_dialects import DIALECT, Dialect
from lcp_mip.report.sql_query import Case, Query, Sql, Step, either
from lcp_mip.report.sql_scorecards import CardTotals, full_steps

MAX_TERMS = 900  # SQLite and DuckDB refuse an expression more than 1,000 operators deep


def to_sql(
    team: Team,
    table: str = "cases",
    keep: Sequence[str] = (),
    *,
    dialect: Dialect = "sqlite",
    schema: str | None = None,
) -> str:
    """Write a team as one query, which gives `route` and `action` for each row of a table.

    Parameters
    ----------
    team
        The team to export.
    table
        The name of the table, or view, that holds the cases.
    keep
        Columns of the table to carry along, such as an id.
    dialect
        The database: sqlite, duckdb, postgres, mysql, bigquery, snowflake or spark.
    schema
        Where the table is, such as "sales" or "warehouse.sales", if not in the default schema.

    Returns
    -------
    str
        The query, without a closing semicolon, so that it can also define a view.

    Examples
    --------
    >>> import sqlite3
    >>> import lcp_mip
    >>> instance = lcp_mip.read_instance("instances/stylized.csv")
    >>> team = lcp_mip.solve(instance, policy="tree:1").team
    >>> database = sqlite3.connect(":memory:")
    >>> _ = instance.features.to_sql("cases", database)
    >>> rows = database.execute(lcp_mip.to_sql(team)).fetchall()
    >>> [route for route, action in rows] == list(team.predict(instance)["route"])
    True
    >>> database.close()
    """
    keep = [keep] if isinstance(keep, str) else list(keep)
    _require_distinct([feature.name for feature in team.features])
    _require_distinct([*keep, "route", "action"])
    query = Query(checked("dialect", dialect, DIALECT), table, schema, keep)
    writer = _RuleWriter(query, team)
    router, gate = team.router or Leaf(AI), team.gate or Leaf(OPEN)
    actions = [query.literal(value) for value in team.action_values or team.actions]
    humans = [query.literal(name) for name in human_routes(team.humans)]

    def column(by_ai: list[str], by_gate: list[str], by_human: list[str]) -> Sql:
        """An output, from its value for each of the AI's actions, the gate's and each human."""
        barred = by_human[team.fallback] if team.allowed else "NULL"
        policy = writer.rule(team.policy, dict(enumerate(writer.permitted(by_ai, barred))))
        routed = writer.passing(router, by_human, policy)
        return writer.passing(gate, writer.permitted(by_gate, barred), routed)

    route = column(["'ai'"] * len(actions), ["'fixed'"] * len(actions), humans)
    action = column(actions, actions, ["NULL"] * len(humans))
    return query.text({"route": route, "action": action})


class _RuleWriter:
    """Writes a team's rules as CASE expressions, and adds the steps that they read to a query."""

    def __init__(self, query: Query, team: Team) -> None:
        self._query, self._team = query, team
        self._levels = {
            feature.name: LevelMatcher(query, feature.name, feature.levels, _tested(team, feature))
            for feature in team.features
            if feature.kind in ("text", "ordered")
        }
        self._cards: dict[Scorecard, CardTotals] = {}

    def rule(self, rule: Rule, values: Mapping[int, Sql]) -> Sql:
        """The value of the label that a case gets."""
        reached = [values[leaf.label] for leaf in leaves(rule)]
        if isinstance(rule, Split):
            yes, no = self.rule(rule.yes, values), self.rule(rule.no, values)
            return yes if yes == no else self._split(rule.test, yes, no)
        if isinstance(rule, Leaf) or all(value == reached[0] for value in reached):
            return reached[0]
        if isinstance(rule, Highest):
            scores = [self._sum(*own).name for own in zip(rule.terms, rule.intercepts, strict=True)]
            return self._highest(scores, reached)
        if isinstance(rule, Winner):
            return self._winner(rule, reached)
        assert isinstance(rule, FromColumn)
        return Case([(str(k), v) for k, v in enumerate(reached)], subject=self._chosen(rule).name)

    def permitted(self, values: Sequence[Sql], barred: Sql) -> list[Sql]:
        """Each action's value where `Team.allowed` opens it to a case, and elsewhere `barred`."""
        team, found = self._team, list(values)
        for action, column in team.allowed.items():
            k = team.actions.index(action)
            found[k] = self.rule(permit(team.feature(column)), {1: values[k], 0: barred})
        return found

    def passing(self, rule: Rule, own: Sequence[Sql], rest: Sql) -> Sql:
        """A gate or a router: its `own` value for each label, or `rest` where it passes a case on.

        `rest` is written only once, and never deep inside the rule. A router's AI equals OPEN.
        """
        values, labels = dict(enumerate(own)), [leaf.label for leaf in leaves(rule)]
        if isinstance(rest, str) or len(labels) <= 2 or set(labels) == {OPEN}:
            return self.rule(rule, {**values, OPEN: rest})
        keeps = self.rule(rule, {**dict.fromkeys(values, "TRUE"), OPEN: "FALSE"})
        kept = self.rule(rule, {**values, OPEN: own[0]})  # any value will do, and equal ones merge
        return either(keeps, kept, rest)

    def _highest(self, scores: Sequence[str], values: Sequence[Sql]) -> Sql:
        """The value of the highest score; the first among equals."""
        if all(value == values[0] for value in values):
            return values[0]
        whens = list(zip(scores, values, strict=True))
        return Case(whens[:-1], values[-1], self._query.greatest(scores))

    def _winner(self, rule: Winner, values: Sequence[Sql]) -> Sql:
        def best(actions: Sequence[int]) -> Sql:
            totals = self._card(rule.card).totals
            return self._highest([totals[k] for k in actions], [values[k] for k in actions])

        if rule.cutoff is None:
            return best(rule.among)
        action, threshold, instead = rule.cutoff
        applies = self._test(LeadAtMost(rule.card, action, threshold))
        return either(applies, best(instead), best(rule.among))

    def _card(self, card: Scorecard) -> CardTotals:
        if card not in self._cards:
            routes = ("ai", *human_routes(self._team.humans))
            options = routes if card.role == "router" else self._team.actions
            terms = {line: self._line(line) for line in card.lines if any(line.points)}
            self._cards[card] = CardTotals(self._query, card, options, terms)
        return self._cards[card]

    def _line(self, line: CardLine) -> Step | str:
        """The count of a slope's steps, or else the condition for the line's points."""
        if isinstance(line.term, Slope):
            name = line.term.feature
            return full_steps(self._query, line.term, self._number(name), self._double(name))
        conditions = list(map(self._clause, line.term))
        if len(conditions) == 1:
            return conditions[0]
        return " AND ".join(f"({own})" if " OR " in own else own for own in conditions)

    def _clause(self, clause: Clause) -> str:
        test, answer = clause
        if answer:
            return self._test(test)
        if isinstance(test, AtMost):
            above = self._cut(test, ">")
            return above if test.missing else f"{above} OR {self._number(test.feature)} IS NULL"
        if isinstance(test, IsMissing):
            return f"NOT ({self._test(test)})"
        return f"NOT COALESCE({self._test(test)}, FALSE)"  # a comparison with a gap is NULL

    def _chosen(self, rule: FromColumn) -> Step:
        """The position of the action that the column names."""
        query, feature = self._query, self._team.feature(rule.feature)
        if feature.name in self._levels:
            places = {action: str(k) for k, action in enumerate(rule.actions)}
            levels = LevelMatcher(query, feature.name, rule.actions, rule.actions)
            _, steps = levels.mapped(places, "NULL")  # the error shows the first of these
            chosen, _ = levels.mapped(places, stop(query, feature.name, "a known action", steps[0]))
            return query.let("chosen", chosen, steps)
        value, whens = self._number(feature.name), []
        for k, action in enumerate(rule.actions):
            with suppress(InputError):  # a column of numbers cannot name an action that is a word
                cell = feature.read(pd.Series([action])).dropna()
                whens += [(query.number(number), str(k)) for number in numbers(cell)]
        fault = stop(query, feature.name, "a known action", value)
        return query.let("chosen", Case(whens, fault, value.name), [value])

    def _split(self, test: Test, yes: Sql, no: Sql) -> Sql:
        """A cut that takes the gaps is asked from its other side, so that they fall to ELSE."""
        deepens = isinstance(no, Case) and isinstance(yes, str)
        if isinstance(test, AtMost) and test.missing and not deepens:
            return either(self._cut(test, ">"), no, yes)
        return either(self._test(test), yes, no)

    def _cut(self, test: AtMost, sign: Literal["<=", ">"]) -> str:
        """One side of a threshold, without the gaps."""
        feature, threshold = self._team.feature(test.feature), test.threshold
        if feature.kind == "ordered":
            levels = [v for k, v in enumerate(feature.levels) if (k > threshold) == (sign == ">")]
            return self._among(feature.name, levels, or_missing=False)
        condition = f"{self._number(feature.name)} {sign} {self._query.number(threshold)}"
        time = threshold_text(feature, threshold)
        return f"{condition} /* {time} */" if time else condition

    def _test(self, test: Test) -> str:
        match test:
            case SumAtMost(terms, threshold):
                return f"{self._sum(terms)} <= {self._query.number(threshold)}"
            case LeadAtMost(card, option, threshold):
                return f"{self._card(card).lead(option)} <= {threshold}"
            case IsMissing(name):
                return self._among(name, (), or_missing=True)
            case Equals(name, level, missing):
                return self._among(name, [level], or_missing=missing)
            case InSet(name, levels, missing):
                return self._among(name, levels, or_missing=missing)
            case AtMost(name, _, missing):
                condition = self._cut(test, "<=")
                return f"{condition} OR {self._number(name)} IS NULL" if missing else condition
        raise InputError(f"a test of type {type(test).__name__} cannot be written as SQL")

    def _among(self, name: str, levels: Sequence[str], *, or_missing: bool) -> str:
        is_text = self._team.feature(name).kind == "text"
        conditions = []
        if name in self._levels:
            conditions = self._levels[name].among(levels, or_missing=or_missing and is_text)
        if or_missing and not is_text:
            conditions.append(f"{self._number(name)} IS NULL")
        return " OR ".join(conditions) or "FALSE"

    def _sum(self, terms: Sequence[Term], constant: float = 0.0) -> Step:
        """Added in the order of `weighted_sum`, so that both round alike."""
        query, steps = self._query, []
        parts: list[str] = []
        for (name, is_number), run in groupby(terms, lambda t: (t.feature, t.level is None)):
            if is_number:
                steps.append(self._number(name))
                parts += map(self._product, run)
                continue
            weights: dict[str, float] = defaultdict(float)  # one CASE, as at most one level holds
            for term in run:
                weights[str(term.level)] += term.weight
            literals = {level: query.number(weight) for level, weight in weights.items()}
            weight, read = self._levels[name].mapped(literals, "0")
            parts.append(query.double(weight))
            steps += read
        limits.require_at_most(len(parts), MAX_TERMS, "terms in one SQL sum", "use fewer features")
        if constant or not parts:
            parts.append(query.number(constant) if parts else query.double(query.number(constant)))
        return query.let("score", "\n    + ".join(parts), steps)

    def _product(self, term: Term) -> str:
        weight, fill = self._query.number(term.weight), self._query.number(term.fill)
        return f"{weight} * COALESCE({self._double(term.feature)}, {fill})"

    def _double(self, name: str) -> str:
        """For arithmetic, which on a whole number would be that of decimals or of integers."""
        team, value = self._team, self._number(name).name
        is_whole = (
            team.feature(name).kind in ("boolean", "ordered") or name in team.allowed.values()
        )
        return self._query.double(value) if is_whole else value

    def _number(self, name: str) -> Step:
        feature = self._team.feature(name)
        if feature.kind == "number" and name in self._team.allowed.values():
            feature = replace(feature, kind="boolean")  # 0 and 1 in training, but either type now
        if feature.kind != "ordered":
            return as_number(self._query, feature)
        ranks = {level: str(rank) for rank, level in enumerate(feature.levels)}
        return self._query.let(f"{name}_rank", *self._levels[name].mapped(ranks, "NULL"))


def _tested(team: Team, feature: Feature) -> set[str]:
    """The levels of a column that some rule tells apart. The others need no respelling."""
    if feature.kind == "ordered":
        return set(feature.levels)
    tested: set[str] = set()
    permits = [permit(feature)] if feature.name in team.allowed.values() else []
    for rule in (team.gate, team.router, team.policy, *permits):
        for reader in (own for own in readers(rule) if own.feature == feature.name):
            if isinstance(reader, Equals | Term) and reader.level is not None:
                tested.add(reader.level)
            elif isinstance(reader, InSet):
                tested.update(reader.levels)
    return tested


def _require_distinct(names: Sequence[str]) -> None:
    """Most databases ignore the case of ASCII letters in names, even quoted ones."""
    seen: dict[bytes, str] = {}
    for name in names:
        folded = name.encode().lower()
        if folded in seen:
            raise InputError(
                f"SQL cannot tell column {seen[folded]!r} from {name!r}; rename one of them"
            )
        seen[folded] = name
