"""The tests of features in the team file, with each one's encoding beside its decoding."""

from collections.abc import Mapping, Sequence
from typing import Any

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature
from lcp_mip.core.rules import AtMost, Equals, InSet, IsMissing, SumAtMost, Term, Test
from lcp_mip.core.scorecard import Clause
from lcp_mip.core.thresholds import threshold_of, threshold_text
from lcp_mip.io.entries import Entry, plain_number

_OPPOSITE = {"at_most": "above", "equals": "is_not", "in": "not_in", "is_missing": "is_known"}


class FeatureFormat:
    """Writes and reads what a rule asks of its features.

    In an `edited` file, levels are checked against training.
    """

    def __init__(self, features: Sequence[Feature], edited: bool = False) -> None:
        self._features, self.edited = {feature.name: feature for feature in features}, edited

    def write_test(self, test: Test) -> dict[str, Any]:
        relation: dict[str, Any]
        match test:
            case IsMissing(feature):
                return {"is_missing": feature}
            case SumAtMost(terms, threshold):
                return {"sum": write_sum(terms), "at_most": plain_number(threshold)}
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

    def read_test(self, entry: Entry) -> Test:
        if "sum" not in entry:
            return self._read_relation(entry, {key: key for key in _OPPOSITE})
        entry.allow(["sum", "at_most"])
        return SumAtMost(self.read_sum(entry["sum"]), entry["at_most"].number())

    def write_clause(self, clause: Clause) -> dict[str, Any]:
        """As its test, or as the opposite one, so that `or_missing` is always the clause's own."""
        test = self.write_test(clause.test)
        takes_gaps = test.pop("or_missing", None) == clause.answer
        if not clause.answer:
            test = {_OPPOSITE.get(key, key): value for key, value in test.items()}
        return test | ({"or_missing": True} if takes_gaps else {})

    def read_clause(self, entry: Entry) -> Clause:
        entry.allow(["feature", *_OPPOSITE, *_OPPOSITE.values(), "or_missing"])
        if any(key in entry for key in _OPPOSITE.values()):
            return Clause(self._read_relation(entry, _OPPOSITE, opposite=True), False)
        return Clause(self.read_test(entry))

    def _read_relation(self, entry: Entry, keys: Mapping[str, str], opposite: bool = False) -> Test:
        """A test of one feature. `keys` says what each relation is called in the entry."""
        relation = next((r for r in ("is_missing", "equals", "in") if keys[r] in entry), "at_most")
        key = keys[relation]
        if relation == "is_missing":
            entry.allow([key])
            return IsMissing(self.feature(entry[key]).name)
        entry.allow(["feature", key, "or_missing"])
        feature = self._operand(entry["feature"], by_level=relation != "at_most")
        operand, missing = entry[key], entry.get("or_missing", False).typed(bool) != opposite
        if relation == "equals":
            return Equals(feature.name, self._level(operand, feature), missing)
        if relation == "at_most":
            return AtMost(feature.name, _read_threshold(operand, feature), missing)
        if not operand.members():
            raise operand.error("a set needs at least one level")
        levels = tuple(self._level(level, feature) for level in operand.members())
        return InSet(feature.name, levels, missing)

    def read_sum(self, entry: Entry) -> tuple[Term, ...]:
        terms = []
        for term in entry.members():
            by_level = "equals" in term
            term.allow(["feature", "weight", "equals" if by_level else "if_missing"])
            feature = self._operand(term["feature"], by_level)
            level = self._level(term["equals"], feature) if by_level else None
            fill = term.get("if_missing", 0).number()
            terms.append(Term(feature.name, term["weight"].number(), level, fill))
        return tuple(terms)

    def feature(self, entry: Entry) -> Feature:
        remedy = '; list a new one under "features"'
        return self._features[entry.among(list(self._features), "feature", remedy)]

    def _operand(self, entry: Entry, by_level: bool) -> Feature:
        """The feature, which must be of a kind that can be tested by level, or else by size."""
        feature = self.feature(entry)
        fits = feature.kind in ("text", "ordered") if by_level else feature.kind != "text"
        if not fits:
            fitting = '"at_most"' if by_level else '"equals"'
            raise entry.error(
                f"{feature.name!r} is a {feature.kind} column; test it with {fitting}"
            )
        return feature

    def _level(self, entry: Entry, feature: Feature) -> str:
        if not self.edited:
            return entry.name()
        return entry.among(feature.levels, "level", '; list a new one in the feature\'s "levels"')


def _write_threshold(feature: Feature, threshold: float) -> str | float:
    """In the column's own terms, if those give back the very same test."""
    text = threshold_text(feature, threshold)
    if text and (feature.kind == "ordered" or threshold_of(feature, text) == threshold):
        return text
    return plain_number(threshold)


def _read_threshold(entry: Entry, feature: Feature) -> float:
    if feature.kind == "ordered":  # a number could be meant as a rank or as a level
        text = entry.name()
    elif feature.kind in ("date", "duration") and isinstance(entry.value, str):
        text = entry.value
    else:
        return entry.number()
    with entry.blamed():
        return threshold_of(feature, text)


def write_sum(terms: Sequence[Term]) -> list[Mapping[str, Any]]:
    return [
        {"feature": term.feature, "weight": plain_number(term.weight)}
        | (
            {"if_missing": plain_number(term.fill)}
            if term.level is None
            else {"equals": term.level}
        )
        for term in terms
    ]
