"""A rule in the team file, with each part's encoding beside its decoding."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature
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
    Role,
    Rule,
    Split,
    SumAtMost,
    Term,
    Test,
)
from lcp_mip.core.thresholds import threshold_of, threshold_text
from lcp_mip.io.entries import Entry

_LEAF_KEYS: dict[Role, str] = {"gate": "keep", "router": "route", "policy": "action"}
_FIGURES = {"cases": int, "took": int, "value": float, "low": float, "high": float}


class RuleFormat:
    """Writes and reads the rule of one role.

    In an `edited` file, the leaves' figures are left out, and levels are checked against training.
    """

    def __init__(
        self,
        role: Role,
        actions: Sequence[str],
        humans: Sequence[str],
        features: Sequence[Feature],
        edited: bool = False,
    ) -> None:
        self._role, self._key, self._edited = role, _LEAF_KEYS[role], edited
        self._features = {feature.name: feature for feature in features}
        routes = {AI: "ai", **dict(enumerate(humans))}
        self._names = routes if role == "router" else dict(enumerate(actions))

    def write(self, rule: Rule) -> dict[str, Any]:
        if isinstance(rule, Split):
            test = self._write_test(rule.test)
            return {"if": test, "then": self.write(rule.yes), "else": self.write(rule.no)}
        if isinstance(rule, Highest):
            scores = zip(rule.leaves, rule.terms, rule.intercepts, strict=True)
            choices = [
                {"intercept": _plain(base), "sum": _write_sum(terms), "then": self.write(leaf)}
                for leaf, terms, base in scores
            ]
            return {"highest": choices}
        if isinstance(rule, FromColumn):
            return {"column": rule.feature, "leaves": [self.write(leaf) for leaf in rule.leaves]}
        figures = {
            key: as_type(figure)
            for key, as_type in _FIGURES.items()
            if (figure := getattr(rule, key)) is not None and math.isfinite(figure)
        }
        return {self._key: self._names.get(rule.label), **figures}

    def read(self, entry: Entry) -> Rule:
        if "highest" in entry and self._role != "gate":
            return self._read_highest(entry)
        if "column" in entry and self._role == "policy":
            return self._read_column(entry)
        return self.read_tree(entry)

    def read_tree(self, entry: Entry) -> Leaf | Split:
        if not any(key in entry for key in ("if", "then", "else")):
            return self._read_leaf(entry)
        entry.allow(["if", "then", "else"])
        test = self._read_test(entry["if"])
        return Split(test, self.read_tree(entry["then"]), self.read_tree(entry["else"]))

    def _read_highest(self, entry: Entry) -> Highest:
        entry.allow(["highest"])
        choices = entry["highest"].members()
        if not choices:
            raise entry["highest"].error("there is no score to choose from")
        for choice in choices:
            choice.allow(["intercept", "sum", "then"])
        return Highest(
            tuple(self._read_leaf(choice["then"]) for choice in choices),
            tuple(self._read_sum(choice["sum"]) for choice in choices),
            tuple(choice["intercept"].number() for choice in choices),
        )

    def _read_column(self, entry: Entry) -> FromColumn:
        entry.allow(["column", "leaves"])
        rule = FromColumn.of(self._feature(entry["column"]).name, tuple(self._names.values()))
        if "leaves" not in entry:
            return rule
        leaves = tuple(map(self._read_leaf, entry["leaves"].members()))
        if leaves != rule.leaves:
            raise entry["leaves"].error("the column gives the action, so these cannot be changed")
        return FromColumn(rule.feature, rule.actions, leaves)

    def _read_leaf(self, entry: Entry) -> Leaf:
        entry.allow([self._key, *_FIGURES])
        label = self._label(entry[self._key])
        if self._edited:
            return Leaf(label)
        return Leaf(label, **{key: entry.get(key).value for key in _FIGURES})

    def _label(self, entry: Entry) -> int:
        if self._role == "gate" and entry.value is None:
            return OPEN
        labels = {name: label for label, name in self._names.items()}
        if self._role == "router" and len(labels) == 2:  # `predict` calls a sole human this
            labels.setdefault("human", 0)
        return labels[entry.among(list(labels), "route" if self._role == "router" else "action")]

    def _write_test(self, test: Test) -> dict[str, Any]:
        relation: dict[str, Any]
        match test:
            case IsMissing(feature):
                return {"is_missing": feature}
            case SumAtMost(terms, threshold):
                return {"sum": _write_sum(terms), "at_most": _plain(threshold)}
            case AtMost(feature, threshold, missing):
                relation = {"at_most": _write_threshold(self._features[feature], threshold)}
            case Equals(feature, level, missing):
                relation = {"equals": level}
            case InSet(feature, levels, missing):
                relation = {"in": list(levels)}
            case _:
                raise InputError(
                    f"a team with a test of type {type(test).__name__} cannot be saved"
                )
        return {"feature": feature, **relation, "or_missing": bool(missing)}

    def _read_test(self, entry: Entry) -> Test:
        if "is_missing" in entry:
            entry.allow(["is_missing"])
            return IsMissing(self._feature(entry["is_missing"]).name)
        if "sum" in entry:
            entry.allow(["sum", "at_most"])
            return SumAtMost(self._read_sum(entry["sum"]), entry["at_most"].number())
        relation = next((key for key in ("equals", "in") if key in entry), "at_most")
        entry.allow(["feature", relation, "or_missing"])
        feature = self._operand(entry["feature"], by_level=relation != "at_most")
        operand, missing = entry[relation], entry.get("or_missing", False).typed(bool)
        if relation == "equals":
            return Equals(feature.name, self._level(operand, feature), missing)
        if relation == "at_most":
            return AtMost(feature.name, _read_threshold(operand, feature), missing)
        if not operand.members():
            raise operand.error("a set needs at least one level")
        levels = tuple(self._level(level, feature) for level in operand.members())
        return InSet(feature.name, levels, missing)

    def _read_sum(self, entry: Entry) -> tuple[Term, ...]:
        terms = []
        for term in entry.members():
            by_level = "equals" in term
            term.allow(["feature", "weight", "equals" if by_level else "if_missing"])
            feature = self._operand(term["feature"], by_level)
            level = self._level(term["equals"], feature) if by_level else None
            fill = term.get("if_missing", 0).number()
            terms.append(Term(feature.name, term["weight"].number(), level, fill))
        return tuple(terms)

    def _feature(self, entry: Entry) -> Feature:
        remedy = '; list a new one under "features"'
        return self._features[entry.among(list(self._features), "feature", remedy)]

    def _operand(self, entry: Entry, by_level: bool) -> Feature:
        """The feature, which must be of a kind that can be tested by level, or else by size."""
        feature = self._feature(entry)
        fits = feature.kind in ("text", "ordered") if by_level else feature.kind != "text"
        if not fits:
            fitting = '"at_most"' if by_level else '"equals"'
            raise entry.error(
                f"{feature.name!r} is a {feature.kind} column; test it with {fitting}"
            )
        return feature

    def _level(self, entry: Entry, feature: Feature) -> str:
        if not self._edited:
            return entry.name()
        return entry.among(feature.levels, "level", '; list a new one in the feature\'s "levels"')


def _write_threshold(feature: Feature, threshold: float) -> str | float:
    """In the column's own terms, if those give back the very same test."""
    text = threshold_text(feature, threshold)
    if text and (feature.kind == "ordered" or threshold_of(feature, text) == threshold):
        return text
    return _plain(threshold)


def _read_threshold(entry: Entry, feature: Feature) -> float:
    if feature.kind == "ordered":  # a number could be meant as a rank or as a level
        text = entry.name()
    elif feature.kind in ("date", "duration") and isinstance(entry.value, str):
        text = entry.value
    else:
        return entry.number()
    with entry.blamed():
        return threshold_of(feature, text)


def _write_sum(terms: Sequence[Term]) -> list[Mapping[str, Any]]:
    return [
        {"feature": term.feature, "weight": _plain(term.weight)}
        | ({"if_missing": _plain(term.fill)} if term.level is None else {"equals": term.level})
        for term in terms
    ]


def _plain(number: float) -> float:
    return float(number) + 0.0  # the sum drops the sign of -0
