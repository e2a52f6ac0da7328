"""A team as one SQL query that decides as `Team.predict` does."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd
from sqlglot import exp

from lcp_mip.core import limits
from lcp_mip.core.declaration import checked
from lcp_mip.core.dialects import DIALECT, Dialect
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import numbers
from lcp_mip.core.levels import respelled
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
    SumAtMost,
    Term,
    Test,
    leaves,
    readers,
)
from lcp_mip.core.team import Team, human_routes
from lcp_mip.report.sql_columns import ColumnSql
from lcp_mip.report.sql_steps import Sql, Steps, case, sql, text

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
    steps = Steps(_table(table, schema), checked("dialect", dialect, DIALECT))
    outputs = {name: sql(steps.read(name, f"kept {name}")) for name in keep}
    writer = _RuleWriter(steps, team)

    actions = dict(enumerate(map(exp.convert, team.action_values or team.actions)))
    routes = {AI: text("ai"), **dict(enumerate(map(text, human_routes(team.humans))))}
    router = steps.let("router", writer.rule(team.router or Leaf(AI), routes))
    policy = steps.let("policy", writer.rule(team.policy, actions))
    route, action = router, f"CASE WHEN {router} = 'ai' THEN {policy} END"
    if team.gate and any(leaf.label != OPEN for leaf in leaves(team.gate)):
        gate = steps.let("gate", writer.rule(team.gate, {**actions, OPEN: exp.null()}))
        route = f"CASE WHEN {gate} IS NULL THEN {router} ELSE 'fixed' END"
        action = f"COALESCE({gate}, {action})"
    return steps.query({**outputs, "route": sql(route), "action": sql(action)})


class _RuleWriter:
    """Writes a team's rules over steps that read its columns."""

    def __init__(self, steps: Steps, team: Team) -> None:
        self._steps, self._team = steps, team
        self._columns = {feature.name: ColumnSql(steps, feature) for feature in team.features}
        tested = _tested_levels(team)
        self._values: dict[str, Sql] = {}
        for feature in team.features:
            name, column = feature.name, self._columns[feature.name]
            value = column.level(tested[name]) if feature.kind == "text" else column.number()
            self._values[name] = sql(steps.let(name, value))

    def rule(self, rule: Rule, labels: Mapping[int, Sql]) -> Sql:
        if isinstance(rule, Leaf):
            return labels[rule.label].copy()
        if isinstance(rule, Highest):
            return self._highest(rule, labels)
        if isinstance(rule, FromColumn):
            return self._from_column(rule, labels)
        branch = (self._test(rule.test), self.rule(rule.yes, labels))
        return case(None, [branch], self.rule(rule.no, labels))

    def _highest(self, rule: Highest, labels: Mapping[int, Sql]) -> Sql:
        scores = []
        for terms, intercept in zip(rule.terms, rule.intercepts, strict=True):
            total = exp.Add(this=self._sum(terms), expression=self._steps.number(intercept))
            scores.append(self._steps.let("score", exp.cast(total, "double", copy=False)))
        branches = []
        for k, leaf in enumerate(rule.leaves[:-1]):  # the first among equals wins
            wins = " AND ".join(f"{scores[k]} >= {later}" for later in scores[k + 1 :])
            branches.append((sql(wins), self.rule(leaf, labels)))
        return case(None, branches, self.rule(rule.leaves[-1], labels))

    def _from_column(self, rule: FromColumn, labels: Mapping[int, Sql]) -> Sql:
        """Through each action's position, since the fault for an unknown one is a number."""
        feature, branches = self._team.feature(rule.feature), []
        spelt = respelled(pd.Series(rule.actions), feature.levels) if feature.levels else None
        for k, action in enumerate(rule.actions):
            try:
                cell = feature.read(pd.Series([action if spelt is None else spelt[k]]))
            except InputError:  # a column of numbers cannot name an action that is a word
                continue
            if cell.notna().all():
                by_text = feature.kind == "text"
                value = text(cell[0]) if by_text else self._steps.number(numbers(cell)[0])
                branches.append((value, exp.convert(k)))
        fault = self._columns[rule.feature].fault("a known action")
        chosen = self._steps.let("chosen", case(self._value(rule.feature), branches, fault))
        named = [(exp.convert(leaf.label), self.rule(leaf, labels)) for leaf in rule.leaves]
        return case(sql(chosen), named, None)

    def _test(self, test: Test) -> Sql:
        """A condition; one that comes to NULL takes the ELSE branch."""
        condition: Sql
        match test:
            case SumAtMost(terms, threshold):
                return exp.LTE(this=self._sum(terms), expression=self._steps.number(threshold))
            case IsMissing(name):
                return self._value(name).is_(exp.null())
            case AtMost(name, threshold, missing):
                condition = self._value(name) <= self._steps.number(threshold)
            case Equals(name, level, missing):
                condition = self._value(name).eq(self._level(name, level))
            case InSet(name, levels, missing):
                condition = self._value(name).isin(*(self._level(name, lv) for lv in levels))
            case _:
                raise InputError(f"a test of type {type(test).__name__} cannot be written as SQL")
        return exp.or_(condition, self._test(IsMissing(name))) if missing else condition

    def _sum(self, terms: Sequence[Term]) -> Sql:
        """Added in the order of `weighted_sum`, so that both round alike."""
        limits.require_at_most(len(terms), MAX_TERMS, "terms in one SQL sum", "use fewer features")
        total: Sql | None = None
        for term in terms:
            product = exp.Mul(this=self._steps.number(term.weight), expression=self._term(term))
            total = product if total is None else exp.Add(this=total, expression=product)
        return total or exp.convert(0)

    def _term(self, term: Term) -> Sql:
        if term.level is None:
            fill = self._steps.number(term.fill)
            return exp.Coalesce(this=self._value(term.feature), expressions=[fill])
        holds = self._test(Equals(term.feature, term.level))
        return sql("CAST(CASE WHEN :holds THEN 1 ELSE 0 END AS DOUBLE)", holds=holds)

    def _value(self, name: str) -> Sql:
        return self._values[name].copy()

    def _level(self, name: str, level: str) -> Sql:
        """The level as its column's step gives it: an ordered column's is its rank."""
        feature = self._team.feature(name)
        return exp.convert(feature.levels.index(level) if feature.kind == "ordered" else level)


def _tested_levels(team: Team) -> Mapping[str, set[str]]:
    """The levels of each column that some rule tells apart. The others need no respelling."""
    tested: dict[str, set[str]] = defaultdict(set)
    for rule in (team.gate, team.router, team.policy):
        for reader in readers(rule):
            if isinstance(reader, Equals | Term) and reader.level is not None:
                tested[reader.feature].add(reader.level)
            elif isinstance(reader, InSet):
                tested[reader.feature].update(reader.levels)
            elif isinstance(reader, FromColumn):
                tested[reader.feature].update(team.feature(reader.feature).levels)
    return tested


def _table(name: str, schema: str | None) -> exp.Table:
    parts = [name, *reversed(schema.split(".") if schema else [])]
    if len(parts) > 3 or "" in parts:
        raise InputError("give the table a name, and its schema as NAME or DATABASE.NAME")
    names = (exp.to_identifier(part, quoted=True) for part in parts)
    return exp.Table(**dict(zip(("this", "db", "catalog"), names, strict=False)))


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
