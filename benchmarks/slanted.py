"""Where both rules are hyperplanes, does the default `fit` earn what the gradient team does?

python benchmarks/slanted.py [--runs 20] [--cases 4000]

Beyond one hyperplane, humans take the best action 85 times in 100, and elsewhere 45. The best
action follows a second hyperplane, and reverses beyond the first. Every feature counts in both.
"""

import argparse

import numpy as np

import lcp_mip


def instances(count, features, rng):
    """The cases with doubly robust scores, and with their true mean rewards."""
    x = rng.normal(size=(count, features))
    across, along = x.sum(axis=1), x @ (-1) ** np.arange(features)
    skilled = across > 0.5 * np.sqrt(features)
    effect = 2 * np.where(skilled, -along, along) / np.sqrt(features)
    right = np.where(skilled, 0.85, 0.45)
    treats = np.where(effect > 0, right, 1 - right)
    means, chances = np.outer(effect, [-0.5, 0.5]), np.column_stack([1 - treats, treats])
    taken = np.eye(2)[(rng.random(count) < treats).astype(int)]
    reward = (taken * means).sum(axis=1) + rng.normal(size=count)
    model = means / 2  # a reward model that is only half right
    gamma = model + taken / chances * (reward[:, None] - model)
    return lcp_mip.Instance(x, gamma, reward), lcp_mip.Instance(x, means, (chances * means).sum(1))


def true_gain(team, truth):
    route, action = team.decide(truth)
    return np.mean((route < 0) * (truth.gamma[np.arange(len(truth)), action] - truth.human[:, 0]))


def main(runs, cases):
    print("| features | `fit` | gradient team | share |\n|---|---|---|---|")
    for features in (10, 30):
        gains = []
        for rng in map(np.random.default_rng, range(runs)):
            scored, truth = instances(cases, features, rng)[0], instances(20_000, features, rng)[1]
            found = lcp_mip.fit(scored, threads=1), lcp_mip.solve(scored, policy="logistic")
            gains.append([true_gain(each.team, truth) for each in found])
        own, gradient = np.mean(gains, axis=0)
        print(f"| {features} | {own:.3f} | {gradient:.3f} | {own / gradient:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--cases", type=int, default=4000)
    main(**vars(parser.parse_args()))
