"""A rule in the team file, with each part's encoding beside its decoding."""

import math
from collections.abc import Mapping
from typing import Any

from lcp_mip.core.errors import InputError
from lcp_mip.core.rules import FromColumn, Highest, Leaf, Role, Rule, Split, Test
from lcp_mip.core.scorecard import Cutoff, LeadAtMost, Scorecard, Winner
from lcp_mip.io.entries import Entry, plain_number
from lcp_mip.io.feature_tests import FeatureFormat, write_sum
from lcp_mip.io.labels import Labels
from lcp_mip.io.scorecards import read_points

_LEAF_KEYS: dict[Role, str] = {"gate": "keep", "router": "route", "policy": "action"}
_FIGURES = {"cases": int, "took": int, "value": float, "low": float, "high": float}


class RuleFormat:
    """Writes and reads the rule of one role, which refers to the team's `cards` by their roles.

    In an edited file, the leaves' figures are left out.
    """

    def __init__(
        self,
        role: Role,
        labels: Mapping[Role, Labels],
        features: FeatureFormat,
        cards: Mapping[Role, Scorecard],
    ) -> None:
        self._role, self._key, self._own = role, _LEAF_KEYS[role], labels[role]
        self._labels, self._features, self._cards = labels, features, cards

    def write(self, rule: Rule) -> dict[str, Any]:
        if isinstance(rule, Split):
            test = self._write_test(rule.test)
            return {"if": test, "then": self.write(rule.yes), "else": self.write(rule.no)}
        if isinstance(rule, Highest):
            scores = zip(rule.leaves, rule.terms, rule.intercepts, strict=True)
            choices = [
                {"intercept": plain_number(base), "sum": write_sum(terms), "then": self.write(leaf)}
                for leaf, terms, base in scores
            ]
            return {"highest": choices}
        if isinstance(rule, Winner):
            return self._write_winner(rule)
        if isinstance(rule, FromColumn):
            return {"column": rule.feature, "leaves": [self.write(leaf) for leaf in rule.leaves]}
        assert isinstance(rule, Leaf)
        figures = {
            key: as_type(figure)
            for key, as_type in _FIGURES.items()
            if (figure := getattr(rule, key)) is not None and math.isfinite(figure)
        }
        return {self._key: self._own.names.get(rule.label), **figures}

    def read(self, entry: Entry) -> Rule:
        if "highest" in entry and self._role != "gate":
            return self._read_highest(entry)
        if "column" in entry and self._role == "policy":
            return self._read_column(entry)
        if ("scorecard" in entry or "highest_of" in entry) and self._role == "policy":
            return self._read_winner(entry)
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
            tuple(self._features.read_sum(choice["sum"]) for choice in choices),
            tuple(choice["intercept"].number() for choice in choices),
        )

    def _write_winner(self, rule: Winner) -> dict[str, Any]:
        actions = self._own.options
        values: dict[str, Any] = {
            "scorecard": self._name_of(rule.card),
            "highest_of": [actions[k] for k in rule.among],
        }
        if rule.cutoff:
            action, threshold, instead = rule.cutoff
            values["unless"] = {
                "lead_of": actions[action],
                "at_most": int(threshold),
                "then_highest_of": [actions[k] for k in instead],
            }
        return values | {"leaves": [self.write(leaf) for leaf in rule.leaves]}

    def _read_winner(self, entry: Entry) -> Winner:
        entry.allow(["scorecard", "highest_of", "unless", "leaves"])
        card, cutoff = self._card(entry["scorecard"]), None
        if card.role != "policy":
            raise entry["scorecard"].error("only the policy's scorecard has totals for the actions")
        if (unless := entry.get("unless")).value is not None:
            unless.allow(["lead_of", "at_most", "then_highest_of"])
            action, threshold = self._own.option(unless["lead_of"]), read_points(unless["at_most"])
            cutoff = Cutoff(action, threshold, self._read_actions(unless["then_highest_of"]))
        leaves = self._read_action_leaves(entry, "the scorecard")
        return Winner(card, leaves, self._read_actions(entry["highest_of"]), cutoff)

    def _read_actions(self, entry: Entry) -> tuple[int, ...]:
        actions = tuple(map(self._own.option, entry.members()))
        if not actions or len(set(actions)) < len(actions):
            raise entry.error("list at least one action, and none twice")
        return actions

    def _read_column(self, entry: Entry) -> FromColumn:
        entry.allow(["column", "leaves"])
        name = self._features.feature(entry["column"]).name
        return FromColumn(name, self._own.options, self._read_action_leaves(entry, "the column"))

    def _read_action_leaves(self, entry: Entry, chooser: str) -> tuple[Leaf, ...]:
        """A leaf for each action, in their order. The file has them only for their figures."""
        bare = tuple(map(Leaf, self._own.names))
        if "leaves" not in entry:
            return bare
        leaves = tuple(map(self._read_leaf, entry["leaves"].members()))
        if leaves != bare:
            raise entry["leaves"].error(f"{chooser} gives the action, so these cannot be changed")
        return leaves

    def _read_leaf(self, entry: Entry) -> Leaf:
        entry.allow([self._key, *_FIGURES])
        label = self._own.label(entry[self._key])
        if self._features.edited:
            return Leaf(label)
        return Leaf(label, **{key: entry.get(key).value for key in _FIGURES})

    def _write_test(self, test: Test) -> dict[str, Any]:
        if not isinstance(test, LeadAtMost):
            return self._features.write_test(test)
        options = self._labels[test.card.role].options
        return {
            "scorecard": self._name_of(test.card),
            "lead_of": None if test.option is None else options[test.option],
            "at_most": int(test.threshold),
        }

    def _read_test(self, entry: Entry) -> Test:
        if "scorecard" not in entry and "lead_of" not in entry:
            return self._features.read_test(entry)
        entry.allow(["scorecard", "lead_of", "at_most"])
        card, leader = self._card(entry["scorecard"]), entry["lead_of"]
        option = None if leader.value is None else self._labels[card.role].option(leader)
        return LeadAtMost(card, option, read_points(entry["at_most"]))

    def _name_of(self, card: Scorecard) -> Role:
        if self._role == "gate" or card != self._cards[card.role]:
            raise InputError(
                "a team file holds one scorecard for the policy and one for the router"
            )
        return card.role

    def _card(self, entry: Entry) -> Scorecard:
        if self._role == "gate":
            raise entry.error("the gate cannot read a scorecard")
        for role, card in self._cards.items():
            if role == entry.name():
                return card
        raise entry.error(f'there is no scorecard {entry.name()!r} under "scorecards"')
