"""Learning to defer on the Focus table: `fit --label` beside two baselines, over repeated splits.

python benchmarks/deferral.py FOCUS.csv SPLITS

The table (Rzhetsky et al. 2009, as prepared by Gao et al. 2021) has 1,000 sentences, with word
features, five people's labels in `annotator_0` to `annotator_4`, and the agreed label in `truth`.
Each split trains on 70%. Each method is offered one annotator at a time, and then all five.

    threshold  logistic regression, which defers to the best annotator when least confident
    surrogate  a linear model with an output per label and per annotator, trained on the
               cross-entropy surrogate loss for learning to defer
    default    `fit` with its defaults
    column     `fit` with `--policy column:`, choosing when that logistic regression defers
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, train_test_split

import lcp_mip

ANNOTATORS = [f"annotator_{k}" for k in range(5)]


def words(table: pd.DataFrame) -> pd.DataFrame:
    return table.filter(like="word_")


def with_model(train: pd.DataFrame, test: pd.DataFrame) -> list[pd.DataFrame]:
    """Both parts with a classifier's `answer` and `confidence`; out of fold on the first."""
    model = LogisticRegression(max_iter=1000)
    chances = (
        cross_val_predict(model, words(train), train["truth"], method="predict_proba"),
        model.fit(words(train), train["truth"]).predict_proba(words(test)),
    )
    return [
        part.assign(answer=model.classes_[chance.argmax(axis=1)], confidence=chance.max(axis=1))
        for part, chance in zip((train, test), chances, strict=True)
    ]


def best_of(train: pd.DataFrame, staff: list[str]) -> str:
    return max(staff, key=lambda name: (train[name] == train["truth"]).mean())


def threshold(train: pd.DataFrame, test: pd.DataFrame, staff: list[str]) -> np.ndarray:
    def answers(part: pd.DataFrame, cut: float) -> np.ndarray:
        return np.where(part["confidence"] < cut, part[best_of(train, staff)], part["answer"])

    cuts = np.linspace(0.5, 1.01, 52)
    return answers(test, max(cuts, key=lambda cut: (answers(train, cut) == train["truth"]).mean()))


def surrogate(train: pd.DataFrame, test: pd.DataFrame, staff: list[str]) -> np.ndarray:
    """The surrogate is the cross-entropy with one training row for each output that is right."""
    labels = np.unique(train["truth"])

    def options(part: pd.DataFrame) -> np.ndarray:
        return np.column_stack([np.tile(labels, (len(part), 1)), part[staff]])

    rows, outputs = np.nonzero(options(train) == train[["truth"]].to_numpy())
    model = LogisticRegression(max_iter=1000).fit(words(train).iloc[rows], outputs)
    return options(test)[np.arange(len(test)), model.predict(words(test))]


def team(train: pd.DataFrame, test: pd.DataFrame, staff: list[str], **options) -> np.ndarray:
    found = lcp_mip.fit(train, action=staff, label="truth", heldout=False, threads=1, **options)
    decided = found.team.predict(test)
    answers = decided["action"].to_numpy(dtype=object)
    for name in staff:
        theirs = (decided["route"] == (name if len(staff) > 1 else "human")).to_numpy()
        answers[theirs] = test[name].to_numpy()[theirs]
    return answers


def accuracies(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    train, test = with_model(*train_test_split(table, test_size=0.3, random_state=seed))
    plain = {"confounders": list(words(table))}
    column = {"confounders": ["answer", "confidence"], "policy": "column:answer"}
    alone = team(train, test, ANNOTATORS[:1], router=None, **plain)
    rows = {}
    for staff in [*([name] for name in ANNOTATORS), ANNOTATORS]:
        answers = {
            "annotator": test[best_of(train, staff)],
            "AI alone": alone,
            "logistic alone": test["answer"],
            "threshold": threshold(train, test, staff),
            "surrogate": surrogate(train, test, staff),
            "default": team(train, test, staff, **plain),
            "column": team(train, test, staff, **column),
        }
        offered = staff[0] if len(staff) == 1 else "all five"
        rows[offered] = {k: np.mean(given == test["truth"]) for k, given in answers.items()}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    warnings.simplefilter("ignore", lcp_mip.DriftWarning)
    focus, splits = pd.read_csv(sys.argv[1]), int(sys.argv[2])
    runs = pd.concat([accuracies(focus, seed) for seed in range(splits)])
    # Paired with whichever of its two members is better on average.
    means = runs.groupby(level=0).transform("mean")
    better = runs["annotator"].where(means["annotator"] > means["AI alone"], runs["AI alone"])
    runs["default less better"] = runs["default"] - better
    by_staff = runs.groupby(level=0, sort=False)
    print(f"Mean accuracy over {splits} splits", by_staff.mean().round(3).to_string(), sep="\n")
    print("Standard deviation between splits", by_staff.std().round(3).to_string(), sep="\n")
