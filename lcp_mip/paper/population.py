"""Cases whose potential outcomes are known: a log can be drawn from them, and a team valued."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lcp_mip.core.instance import Instance

ACTION, REWARD, LABEL, GROUP = "action", "reward", "label", "group"
MAX_TRAINING, MAX_TEST = 4_000, 10_000
Seed = int | np.random.Generator


def choice_of(best: NDArray[np.bool_], accuracy: NDArray[np.float64]) -> NDArray[np.float64]:
    """The probability of action 1 for humans who take the action `best` with this accuracy."""
    return np.where(best, accuracy, 1 - accuracy)


@dataclass(frozen=True, eq=False)
class Population:
    """`outcomes[case, a]` is the mean reward of action a, 0 or 1, and `noise` its deviation.

    `human_choice` is the probability that a human takes action 1. Cases of one `group` are related.
    """

    features: pd.DataFrame
    outcomes: NDArray[np.float64]
    human_choice: NDArray[np.float64]
    noise: float = 0.0
    group: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return len(self.outcomes)

    def take(self, rows: NDArray[np.intp]) -> "Population":
        return replace(
            self,
            features=self.features.iloc[rows].reset_index(drop=True),
            outcomes=self.outcomes[rows],
            human_choice=self.human_choice[rows],
            group=None if self.group is None else self.group[rows],
        )

    def split(self, seed: Seed) -> tuple["Population", int]:
        """Random training cases followed by test cases, and how many are for training.

        The ratio is seven to three, up to a cap on each. No group is on both sides.
        """
        group = np.arange(len(self)) if self.group is None else self.group
        turn = np.random.default_rng(seed).permutation(group.max() + 1)[group]
        order = np.argsort(turn, kind="stable")
        training = int((turn < turn[order[min(len(self) * 7 // 10, MAX_TRAINING)]]).sum())
        return self.take(order[: training + MAX_TEST]), training

    def log(self, seed: Seed, labelled: bool = False) -> pd.DataFrame:
        """The features, one human `action` for each case, and its `reward` or the best action."""
        rng = np.random.default_rng(seed)
        action = (rng.random(len(self)) < self.human_choice).astype(np.intp)
        reward = self.outcomes[np.arange(len(self)), action] + rng.normal(0, self.noise, len(self))
        outcome = {LABEL: self.outcomes.argmax(axis=1)} if labelled else {REWARD: reward}
        log = self.features.assign(**{ACTION: action}, **outcome)
        return log if self.group is None else log.assign(**{GROUP: self.group})

    def truth(self) -> Instance:
        """The instance on which a team's value is its true mean reward over these cases."""
        human = self.outcomes[:, 0] + self.human_choice * np.diff(self.outcomes)[:, 0]
        return Instance(self.features, self.outcomes, human)
