"""The examples of docs/scoring.md run, and `fit` does what docs/hidden.md says."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

import lcp_mip


def test_scoring_page(run):
    text, answers, names = run("scoring.md")
    assert answers["score"]["reward_meaning"].endswith("less the action's cost")
    assert names["instance"].actions == ("approve", "decline")

    scans = pd.DataFrame(
        {
            "size": [3, 9, 14, 20],
            "finding": ["benign", "benign", "malign", "malign"],
            "ann": ["wait", "biopsy", "biopsy", "biopsy"],
            "bob": ["wait", "wait", "wait", "biopsy"],
        }
    )
    payoff = json.loads(re.search(r'`(\{"benign".*?)`', text)[1])
    labelled = lcp_mip.cross_fit(scans, action=["ann", "bob"], label="finding", payoff=payoff)
    assert labelled.human.mean(axis=0).tolist() == [-0.75, -5.25]


def officers_log():
    """Four officers differ in leniency. Where `x` is above 0, they act on an unrecorded signal."""
    rng = np.random.default_rng(0)
    x, z, signal, noise = rng.normal(size=(4, 4000))
    officer = rng.integers(4, size=4000)
    odds = 1.2 * (officer - 1.5) + 2 * np.sign(signal) * (x > 0)
    approved = rng.random(4000) < 1 / (1 + np.exp(-odds))
    profit = approved * (np.where(x > 0, 1.5 * signal, np.sign(z)) + 0.3 * noise)
    return pd.DataFrame(
        {"x": x, "z": z, "officer": officer, "approved": approved, "profit": profit}
    )


def test_hidden_page():
    text = (Path(__file__).parents[2] / "docs" / "hidden.md").read_text(encoding="utf-8")
    log = officers_log()
    found = lcp_mip.fit(log, action="approved", reward="profit", human="officer")
    assert str(found).startswith("People see something")
    keys = found.diagnostics.to_dict()["hidden"]
    assert [key for key in keys if f"`{key}`" not in text] == []
    routes = found.team.predict(log)["route"]
    assert ((routes == "ai") == (log["x"] <= 0)).mean() > 0.9
