"""What do readable rules cost? The default `fit` beside plain scikit-learn, by true gain.

python benchmarks/readable.py [TASK ...] [--runs 20] [--first-seed 0] [--data FOLDER]

`--data` holds the public tables that docs/accuracy.md names; without it their tasks are skipped.
The rival is a linear or a boosted model, whichever truly gains more. It prints Markdown.
"""

import argparse
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from cases import Absent
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import cross_val_predict

import lcp_mip

SHIPPED = Path(lcp_mip.__file__).parent / "paper" / "data"
NEW = 20_000  # simulated cases on which a team's true gain is taken


class Problem(NamedTuple):
    """Cases with each action's true mean reward. The first `logged` of them are in the log.

    `chances` are those of the people's actions. With `labelled` cases, the log holds the label;
    otherwise it holds only the reward of the action taken, which `noisy` draws about its mean.
    """

    table: pd.DataFrame
    means: np.ndarray
    chances: np.ndarray
    logged: int
    noisy: object = None
    labelled: bool = False


def habits(table, means, rng):
    """People follow a rough guess from two columns, and act at random in two cases of five."""
    seen = standardised(table.iloc[:, :2])
    guess = RidgeCV().fit(seen, means).predict(seen)
    guess += 0.05 * means.std() * seen[:, :1] * rng.normal(size=means.shape[1])
    guess -= guess.mean(axis=1, keepdims=True)
    return 0.6 * softmax(guess / guess.std(), axis=1) + 0.4 / means.shape[1]


def standardised(table):
    dummies = pd.get_dummies(table, dtype=float)
    return ((dummies - dummies.mean()) / dummies.std()).fillna(0).to_numpy()


def simulated(effect, rng, columns=20, logged=4000):
    """`effect` gives what each action but the first adds, under noise of variance 1."""
    x = rng.normal(size=(logged + NEW, columns))
    means = np.column_stack([0 * x[:, 0], effect(x, rng)]) + (x[:, 0] + np.abs(x[:, 1]))[:, None]
    table = pd.DataFrame(x).add_prefix("x")
    return Problem(table, means, habits(table, means, rng), logged, rng.normal)


def promotion(rng):
    """One customer in a hundred buys for 10, and a mailing costs 0.09. Staff mail by habit."""
    x, tier = rng.normal(size=(40_000 + NEW, 7)), rng.integers(4, size=40_000 + NEW)
    table = pd.DataFrame(x).add_prefix("x").assign(tier=np.array(list("abcd"))[tier])
    lift = 0.018 * (tier > 1) * expit(2 - 2 * x[:, 2]) * np.where(x[:, 4] > 0, 1.4, 0.6)
    mailed = expit(0.9 * x[:, 0] + 0.5 * (tier > 1) - 0.4 * x[:, 2] - 0.3).clip(0.05, 0.95)
    means = np.column_stack([0.076 + 0 * lift, 0.076 + 10 * lift - 0.09])

    def sales(mean):
        cost = 0.09 * (mean != 0.076)
        return 10 * (rng.random(len(mean)) < (mean + cost) / 10) - cost

    return Problem(table, means, np.column_stack([1 - mailed, mailed]), 40_000, sales)


def ledger(rng):
    """Skewed amounts with gaps, and text of many levels, as in a company's own table."""
    count = 6000 + NEW
    x, region = rng.normal(size=(count, 8)), rng.zipf(1.5, count).clip(max=30)
    gap = rng.random(count) < 0.2
    effect = x[:, 2:] @ rng.normal(size=6) / 5 + 0.4 * rng.normal(size=31)[region] + 0.4 * gap
    table = pd.DataFrame(np.exp(1.5 * x + 5).round()).add_prefix("amount")
    table = table.assign(amount2=table["amount2"].mask(gap), region=[f"r{k}" for k in region])
    means = np.column_stack([x[:, 0], x[:, 0] + effect - np.median(effect)])
    return Problem(table, means, habits(table, means, rng), 6000, rng.normal)


def public(name, logged, data, rng):
    """A table with a label. People are simulated, unless it has real ones' answers."""

    def read(file, **options):
        paths = [Path(folder) / file for folder in (SHIPPED, data) if folder]
        if not (path := next((path for path in paths if path.exists()), None)):
            raise Absent("needs --data")
        return pd.read_csv(path, **options)

    answers = None
    if name == "kin8nm":
        label = (table := read("kin8nm.csv.gz")).pop("y") > 0.71
    elif name in ("adult", "credit"):
        table = read("adult.csv.gz" if name == "adult" else "german_credit.csv")
        label = table.pop(table.columns[-1])
    elif name == "fault":
        table = read("trees/continuous/fault.txt.gz", sep=r"\s+", header=None).add_prefix("x")
        label = table.pop("x0")
    elif name == "warfarin":
        table = read("warfarin_log.csv.gz").drop(columns=["dose", "correct"])
        label = read("warfarin_truth.csv.gz")["truth"]
    elif name == "hate":
        label, answers = (table := read("hate.csv.gz")).pop("truth"), table.pop("person")
    else:
        table = read("focus.csv.gz")
        label, answers = table["truth"], table[f"annotator_{name[-1]}"]
        table = table.filter(like="word_")
    order, names = rng.permutation(len(table)), np.unique(label)
    table, means = table.iloc[order], 1.0 * (label.to_numpy()[order, None] == names)
    if answers is None:
        return Problem(table, means, habits(table, means, rng), logged)
    return Problem(
        table, means, 1.0 * (answers.to_numpy()[order, None] == names), logged, None, True
    )


def tasks(data):
    effects = {
        "dense": lambda x, rng: x @ rng.normal(size=20) / 7,
        "additive": lambda x, _: (
            np.hstack([np.sin(1.5 * x[:, 2:6]), x[:, 6:10] ** 2 / 2 - 0.5]).sum(1) / 4
        ),
        "actions": lambda x, rng: x[:, 2:10] @ rng.normal(size=(8, 4)) / 5,
        "step": lambda x, _: 0.3 * np.sign(x[:, 5] - 0.37),
        "xor": lambda x, _: 0.4 * np.sign((x[:, 5] - 0.17) * x[:, 6]),
    }
    sizes = {"kin8nm": 4000, "adult": 10_000, "credit": 700, "fault": 1100, "warfarin": 3500}
    sizes |= {"hate": 12_000, "focus0": 700, "focus4": 700}
    return (
        {name: partial(simulated, effect) for name, effect in effects.items()}
        | {"ledger": ledger, "promotion": promotion}
        | {name: partial(public, name, size, data) for name, size in sizes.items()}
    )


def rivals(problem, action, outcome):
    """Each model's actions on the new cases; -1 defers. `outcome` is the reward or the label."""
    old, new = np.split(standardised(problem.table), [problem.logged])
    if not problem.labelled:
        for model in (RidgeCV(np.logspace(0, 5, 11)), HistGradientBoostingRegressor(max_depth=4)):
            arms = (action == arm for arm in range(problem.means.shape[1]))
            yield np.argmax(
                [model.fit(old[arm], outcome[arm]).predict(new) for arm in arms], axis=0
            )
        return
    for model in (LogisticRegression(max_iter=500), HistGradientBoostingClassifier(max_depth=4)):
        raw = problem.table.to_numpy(float)
        own, other = (old, new) if raw.max() > 1 else np.split(raw, [problem.logged])
        chances = cross_val_predict(model, own, outcome, method="predict_proba")
        better = 1.0 * (chances.argmax(axis=1) == outcome) - (action == outcome)
        cut = max(np.linspace(0.4, 1, 61), key=lambda cut: better @ (chances.max(axis=1) >= cut))
        chances = model.fit(own, outcome).predict_proba(other)
        yield np.where(chances.max(axis=1) >= cut, chances.argmax(axis=1), -1)


def trial(make, seed):
    problem = make(rng := np.random.default_rng(seed))
    count = problem.logged
    (old, new), (means, truth) = (
        (problem.table[:count], problem.table[count:]),
        np.split(problem.means, [count]),
    )
    action = (rng.random((count, 1)) > problem.chances[:count].cumsum(axis=1)[:, :-1]).sum(axis=1)
    outcome = means.argmax(axis=1) if problem.labelled else means[np.arange(count), action]
    outcome = problem.noisy(outcome) if problem.noisy else outcome
    people = (problem.chances[count:] * truth).sum(axis=1)

    def gain(taken):
        return np.where(taken < 0, 0, truth[np.arange(len(truth)), taken] - people).mean()

    role = {"label" if problem.labelled else "reward": "outcome"}
    log = old.assign(action=action, outcome=outcome).reset_index(drop=True)
    found = lcp_mip.fit(log, action="action", **role, threads=1)
    true, said = gain(found.team.predict(new)["action"].fillna(-1).to_numpy(int)), found.heldout
    linear, boosted = map(gain, rivals(problem, action, outcome))
    lines = sum(len(card.lines) for card in found.team.scorecards.values())
    return {
        "true": true,
        "linear": linear,
        "boosted": boosted,
        "lines": lines or np.nan,
        "expected": said.gain_over_human.value,
        "low": said.gain_over_human.low,
    }


def main(names, runs, first_seed, data):
    print(
        "| task | `fit` | rival | share | scorecards | their lines | expected | limit | it holds |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    for name, make in tasks(data).items():
        if not names or name in names:
            with suppress(Absent):
                each = pd.DataFrame(trial(make, first_seed + run) for run in range(runs))
                mean, rival = each.mean(), each[["linear", "boosted"]].mean().max()
                print(
                    f"| `{name}` | {mean.true:.3f} | {rival:.3f} | {mean.true / rival:.2f} | "
                    f"{each.lines.count()} | {mean.lines:.0f} | {mean.expected:.3f} | "
                    f"{mean.low:.3f} | {(each.low <= each.true).sum()} |".replace("nan", ""),
                    flush=True,
                )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TASK")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--data", help="the folder of the public tables")
    main(**vars(parser.parse_args()))
