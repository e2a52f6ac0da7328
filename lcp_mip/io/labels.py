"""What the labels of a rule, and the options of a scorecard, are called in the team file."""

from collections.abc import Sequence

from lcp_mip.core.rules import AI, OPEN, Role
from lcp_mip.io.entries import Entry


class Labels:
    """The routes, for a router, and else the actions. Their `options` are in a card's order."""

    def __init__(self, role: Role, actions: Sequence[str], humans: Sequence[str]) -> None:
        self.role = role
        routes = {AI: "ai", **dict(enumerate(humans))}
        self.names = routes if role == "router" else dict(enumerate(actions))
        self.options = tuple(self.names.values())

    def label(self, entry: Entry) -> int:
        if self.role == "gate" and entry.value is None:
            return OPEN
        labels = {name: label for label, name in self.names.items()}
        if self.role == "router" and len(labels) == 2:  # `predict` calls a sole human this
            labels.setdefault("human", 0)
        return labels[entry.among(list(labels), "route" if self.role == "router" else "action")]

    def option(self, entry: Entry) -> int:
        return list(self.names).index(self.label(entry))
