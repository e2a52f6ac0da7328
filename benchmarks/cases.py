"""Instances to time, by name.

`MAKE/KIND-ROWSxFEATURESxACTIONS` is simulated: KIND is `real` or `levelsN`, and MAKE is `signal`,
`skewed` or `noise`. `adult` ships with the package. `rhc` and `hillstrom` are scored from the
public tables that docs/speed.md names.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import lcp_mip

_LOGS = {
    "rhc": {
        "action": "swang1",
        "reward": "dth30",
        "good": "No",
        "exclude": ["death", "t3d30", "dthdte", "dschdte", "lstctdte", "sadmdte", "ptid"],
    },
    "hillstrom": {"action": "segment", "reward": "visit", "exclude": ["conversion", "spend"]},
}


class Absent(Exception):
    """What a measurement needs is not on this machine."""


@cache
def instance(name, data=None):
    """`data` is the folder of the public tables."""
    make, _, shape = name.rpartition("/")
    if make:
        return simulated(make, shape)
    if name == "adult":
        return _adult()
    paths = sorted(Path(data).glob(f"{name}.csv*")) if data else []
    if not paths:
        raise Absent("needs --data")
    return lcp_mip.cross_fit(lcp_mip.read_table(paths[0]), **_LOGS[name])


def simulated(make, shape, seed=1):
    """`signal` is strong and smooth, `skewed` weak on log-normal, correlated features."""
    kind, sizes = shape.split("-")
    cases, features, actions = map(int, sizes.split("x"))
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(cases, features))
    effect = np.zeros((cases, actions))
    if make == "signal":
        effect = np.cos(latent @ rng.normal(0, 1.5 / features**0.5, (features, actions)) + 1)
    if make == "skewed":
        latent = 0.7 * latent + 0.7 * rng.normal(size=(cases, 1))
        pairs = rng.integers(0, features, (actions, 2))
        effect = 0.15 * (np.tanh(latent[:, pairs[:, 0]]) - (latent[:, pairs[:, 1]] > 0.5))
    X = np.exp(latent) if make == "skewed" else latent
    if kind != "real":
        levels = int(kind.removeprefix("levels"))
        low, high = np.quantile(X, [0.02, 0.98])
        X = np.floor((X - low) / (high - low) * levels).clip(0, levels - 1)
    taken = rng.integers(0, actions, cases)
    noise = rng.normal(size=cases)
    gamma = effect + actions * noise[:, None] * (taken[:, None] == np.arange(actions))
    human = effect[np.arange(cases), taken] + noise
    group = pd.DataFrame({"group": np.where(latent[:, 0] > 0, "a", "b")})
    return lcp_mip.Instance(X, gamma, human, cases=group)


def _adult():
    """A classification table: a right label earns 1, and simulated staff are 80% right."""
    table = lcp_mip.read_table(Path(lcp_mip.__file__).parent / "paper" / "data" / "adult.csv.gz")
    right = pd.get_dummies(table.pop("income")).astype(float)
    staff = np.random.default_rng(1).random(len(table)) < 0.8
    return lcp_mip.Instance(table, right, staff.astype(float))
