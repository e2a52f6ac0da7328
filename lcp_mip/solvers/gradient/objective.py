"""The team objective of eq. 6 for a softmax router and a softmax policy, with its gradient."""

from dataclasses import dataclass

import numpy as np

from lcp_mip.core.arrays import Floats, Positions


@dataclass(frozen=True, eq=False)
class Objective:
    """`inputs` is (terms + 1, cases), and its last row is all ones.

    `ai` (actions, cases) and `human` (humans, cases) hold weighted rewards that sum to a value.
    A matrix of weights has one row of `inputs`' length per human, then one per action after the
    first. The AI's route and the first action have the logit 0, so one human's softmax is the
    paper's sigmoid.
    """

    inputs: Floats
    ai: Floats
    human: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.human) + len(self.ai) - 1, len(self.inputs)

    def take(self, cases: Positions) -> "Objective":
        """An estimate of this objective from some of its cases."""
        scale = self.inputs.shape[1] / len(cases)
        inputs, ai, human = (a.take(cases, axis=1) for a in (self.inputs, self.ai, self.human))
        return Objective(inputs, scale * ai, scale * human)

    def soft(self, weights: Floats) -> tuple[float, Floats]:
        """The value of the randomised team, and its gradient."""
        route = _chances(weights[: len(self.human)], self.inputs)
        action = _chances(weights[len(self.human) :], self.inputs)
        by_ai = (action * self.ai).sum(axis=0)
        by_team = route[0] * by_ai + (route[1:] * self.human).sum(axis=0)
        slopes = route[1:] * (self.human - by_team), route[0] * action[1:] * (self.ai[1:] - by_ai)
        return float(by_team.sum()), np.concatenate(slopes) @ self.inputs.T

    def hard(self, weights: Floats) -> float:
        """The value of the team that always takes its likeliest label."""
        routing, acting = np.split(weights, [len(self.human)])
        return float(self._taken(self.route_rewards(acting), routing).sum())

    def route_rewards(self, policy: Floats) -> Floats:
        """(1 + humans, cases): what a router chooses between, given the policy's weights."""
        return np.vstack([self._taken(self.ai, policy), self.human])

    def _taken(self, rewards: Floats, weights: Floats) -> Floats:
        return np.take_along_axis(rewards, likeliest(weights, self.inputs)[None], axis=0)[0]


def log_likelihood(weights: Floats, inputs: Floats, counts: Floats) -> tuple[float, Floats]:
    """The concave objective of a classifier that sees each label `counts` times; its gradient."""
    chances = _chances(weights, inputs)
    slopes = counts[1:] - chances[1:] * counts.sum(axis=0)
    return float((counts * np.log(chances + 1e-300)).sum()), slopes @ inputs.T


def likeliest(weights: Floats, inputs: Floats) -> Positions:
    return _logits(weights, inputs).argmax(axis=0)


def _logits(weights: Floats, inputs: Floats) -> Floats:
    logits = np.zeros((len(weights) + 1, inputs.shape[1]))
    np.matmul(weights, inputs, out=logits[1:])
    return logits


def _chances(weights: Floats, inputs: Floats) -> Floats:
    logits = _logits(weights, inputs)
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)
