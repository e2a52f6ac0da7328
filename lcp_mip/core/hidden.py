"""What a log says about things that people see and it does not record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hidden:
    """Whether the log could be `tested` for hidden information, and whether it was `detected`.

    The scores allow for something unrecorded that changes the odds of an action up to
    `strength`-fold, which the user may have `given`. `reason` says why there was no test. After a
    test, `action` has the strongest evidence, `p_value` covers all actions, and `uneven` says that
    people got different kinds of cases.
    """

    tested: bool = False
    detected: bool = False
    strength: float = 1.0
    given: bool = False
    reason: str | None = None
    action: str | None = None
    p_value: float | None = None
    uneven: bool = False
    possible: bool = True  # not so if the rewards are known, or the propensities

    @property
    def sentence(self) -> str:
        """The finding, and what the scores do about it."""
        if self.detected:
            finding = (
                "People see something that the log does not record: how action "
                f"{self.action!r} turned out depends on how readily the person chose it."
            )
            if self.uneven:
                finding += " (Cases are not dealt evenly, so it may lie in who gets which.)"
        elif self.tested:
            finding = (
                "Comparing people who choose differently gave no sign that they see more than the "
                "log records, which does not rule it out."
            )
        elif not self.possible:
            finding = f"Nothing unrecorded can confound the actions' scores: {self.reason}."
        else:
            finding = f"Whether people see more than the log records is untested: {self.reason}."
        if self.strength > 1:
            return (
                f"{finding} The AI's actions are valued for the worst case in which something "
                f"unrecorded changes their odds up to {self.strength:g}-fold."
            )
        if self.detected:
            return f"{finding} With --hidden 1 the scores ignore that, and may flatter the AI."
        return finding
