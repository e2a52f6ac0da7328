"""Seeded logs for the tests of scoring and fitting."""

import numpy as np
import pandas as pd

COLUMNS = {"action": "action", "reward": "reward"}
QUICK = {**COLUMNS, "reward_model": "linear", "propensity_model": "linear"}


def step_log(cases=600, seed=0, effect=2.0):
    """Treating earns `effect` where x > 0 and loses it elsewhere; z confounds."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, cases))
    treated = rng.random(cases) < 1 / (1 + np.exp(-0.5 * z))
    reward = z + effect * treated * np.sign(x) + rng.normal(size=cases)
    action = np.where(treated, "treat", "wait")
    return pd.DataFrame({"x": x, "z": z, "action": action, "reward": reward})


def habit_log(cases=2000, seed=0, exceptions=0):
    """Nobody is treated where x > 0.7, but for `exceptions`. Elsewhere treating earns 1."""
    rng = np.random.default_rng(seed)
    x, z = rng.random((2, cases))
    treated = (rng.random(cases) < 0.5) & (x <= 0.7)
    treated[np.flatnonzero(x > 0.75)[:exceptions]] = True
    reward = treated + rng.normal(0, 0.3, cases)
    action = np.where(treated, "treat", "wait")
    return pd.DataFrame({"x": x, "z": z, "action": action, "reward": reward})


def letters_log(effect, habit, cases=8000, seed=0):
    """Staff write to the keen, as far as `habit` says, and the log lacks who is keen.

    With no habit it is a trial, and has the `chance` of each logged action.
    """
    rng = np.random.default_rng(seed)
    age, keen = rng.normal(size=cases), rng.random(cases) < 0.5
    chance = 1 / (1 + np.exp(1 - 0.4 * np.sign(age) - habit * keen))
    wrote = rng.binomial(1, chance)
    voted = rng.binomial(1, 0.15 + 0.25 * keen + effect * wrote)
    log = pd.DataFrame({"age": age, "size": rng.integers(1, 5, cases)})
    log = log.assign(action=wrote, reward=voted)
    return log if habit else log.assign(chance=np.where(wrote, chance, 1 - chance))


def lending_log(cases=4000, seed=0, insight=2.0, skill=0.0):
    """Officers differ in leniency. Where x > 0 they act, with `insight`, on an unrecorded signal.

    Elsewhere a loan earns the sign of z, which the strict officers heed with `skill`.
    """
    rng = np.random.default_rng(seed)
    x, z, signal = rng.normal(size=(3, cases))
    officer = rng.integers(4, size=cases)
    odds = 1.2 * (officer - 1.5) + insight * np.sign(signal) * (x > 0) + skill * z * (officer < 2)
    approved = rng.random(cases) < 1 / (1 + np.exp(-odds))
    profit = np.where(x > 0, 1.5 * signal, np.sign(z)) + rng.normal(0, 0.3, cases)
    action = np.where(approved, "approve", "decline")
    columns = {"x": x, "z": z, "who": officer, "action": action, "reward": approved * profit}
    return pd.DataFrame(columns)


def staff_log(cases=3000, seed=0):
    """Ann is right in 90% of cases and Bob in 60%, but Ann gets most of the poorly paid ones."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, cases))
    ann = rng.random(cases) < np.where(z < 0, 0.8, 0.2)
    right = rng.random(cases) < np.where(ann, 0.9, 0.6)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "who": np.where(ann, "Ann", "Bob"),
            "action": np.where(right == (x > 0), "treat", "wait"),
            "reward": right + np.sign(z) + rng.normal(0, 0.1, cases),
        }
    )
