"""How often does `fit` claim a gain that is only due to the way a log was built?

python benchmarks/false_gains.py [--runs 200] [--first-seed 0] [KIND ...]

No team truly gains in any of these logs, so every claim is false. With --clean, the logs are those
of simulations.py, and the figures say how often the checks act without cause.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from simulations import GAIN, NO_GAIN, cases_of

from lcp_mip import InputError, fit
from lcp_mip.scoring.cross_fitting import score

CASES = 2000
Built = tuple[pd.DataFrame, dict]  # a log, and the options that its owner would give


def swayed(
    rng: np.random.Generator, cause: np.ndarray, most: float = 1.3, **columns: np.ndarray
) -> pd.DataFrame:
    """The cause raises both the chance of treatment and the reward, each by a drawn amount."""
    x, (on_action, on_reward) = rng.normal(size=CASES), rng.uniform(0.3, most, 2)
    action = rng.random(CASES) < expit(on_action * cause + 0.3 * x)
    reward = on_reward * cause + 0.3 * x + rng.normal(size=CASES)
    return pd.DataFrame({**columns, "x": x, "action": action * 1, "reward": reward})


def branches(rng: np.random.Generator, count: int, text: bool = False, **options: str) -> Built:
    branch = rng.integers(count, size=CASES)
    names = np.char.add("B", branch.astype(str)) if text else 5000 + branch
    return swayed(rng, rng.normal(size=count)[branch], branch=names), options


def faint(rng: np.random.Generator) -> Built:
    """The hardest kind: a weak cause, and about one case to a branch."""
    branch = rng.integers(CASES, size=CASES)
    return swayed(rng, rng.normal(size=CASES)[branch], most=0.45, branch=branch), {}


def drift(rng: np.random.Generator, numbered: bool) -> Built:
    """Habits and rewards wander together. Only an invoice number, or row order, tells when."""
    walk = rng.normal(size=CASES).cumsum()
    log = swayed(rng, (walk - walk.mean()) / walk.std())
    if numbered:
        log = log.assign(invoice_id=np.arange(CASES)).sample(frac=1, random_state=rng)
    return log, {}


def spells(rng: np.random.Generator) -> Built:
    """Each shift of 5 to 100 cases has its own habits and rewards, and no column names it."""
    shift = np.sort(rng.integers(CASES // rng.integers(5, 100), size=CASES))
    return swayed(rng, rng.normal(size=CASES)[shift]), {}


def promotions(rng: np.random.Generator) -> Built:
    """Each of eight branches differs from month to month."""
    branch, month = rng.integers(8, size=CASES), rng.integers(12, size=CASES)
    cause = rng.normal(size=(8, 12))[branch, month]
    return swayed(rng, cause, branch=np.char.add("B", branch.astype(str)), month=month), {}


def patients(rng: np.random.Generator, **options: str) -> Built:
    """Each patient is randomised once, and has about ten rows."""
    patient = rng.integers(CASES // 10, size=CASES)
    age, health, coin = rng.normal(size=(3, CASES // 10))[:, patient]
    log = {"patient_id": patient, "age": age, "x": rng.normal(size=CASES), "action": coin > 0}
    return pd.DataFrame(log | {"reward": health + rng.normal(size=CASES)}), options | FAIR


def coin_log(rng: np.random.Generator, chance: float | np.ndarray = 0.5) -> pd.DataFrame:
    x, noise = rng.normal(size=(2, CASES))
    return pd.DataFrame({"x": x, "action": (rng.random(CASES) < chance) * 1, "reward": noise})


def small_arm(rng: np.random.Generator) -> Built:
    """The treated can expect from one to six harms."""
    share = rng.uniform(0.03, 0.08)
    harmed = rng.random(CASES) < rng.uniform(1, 6) / (share * CASES)
    return coin_log(rng, share).assign(reward=harmed * 1), {"minimize": True}


def calendar(rng: np.random.Generator) -> Built:
    """Treating helps in half of the weeks, and harms as much in the others."""
    log, week = coin_log(rng), rng.integers(52, size=CASES)
    log["reward"] += log["action"] * np.where(week < 26, 0.6, -0.6)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * week, "D")
    return log.assign(**{"seen": when} if rng.random() < 0.5 else {"week": week}), FAIR


def spending(rng: np.random.Generator) -> Built:
    """A voucher brings in just what is spent on it."""
    log = coin_log(rng)
    spent = log["action"] * rng.integers(3, size=CASES)
    return log.assign(spent=spent, reward=log["reward"] + spent), {"action_cost": {1: "spent"}}


def sequel(rng: np.random.Generator) -> Built:
    """A column was measured afterwards. Treating shifts it, but not the reward."""
    log, shift = coin_log(rng), rng.uniform(0.1, 1)
    later = log["reward"] + shift * log["action"] + rng.normal(size=CASES)
    return log.assign(later=later), FAIR


def chance_of_treatment(rng: np.random.Generator) -> Built:
    """Two unrecorded strata were treated at rates near a half, and that rate is given."""
    stratum = rng.choice([-1, 1], CASES)
    rate = 0.5 + rng.uniform(0.02, 0.12) * stratum
    log = coin_log(rng, rate)
    return log.assign(rate=rate, reward=log["reward"] + stratum / 2), {"propensity": "rate"}


def barred(rng: np.random.Generator) -> Built:
    """A fifth of the cases may not be treated, and earn less."""
    may = rng.random(CASES) < 0.8
    log = coin_log(rng, may / 2)
    return log.assign(may=may, reward=log["reward"] + may), {"allowed": {1: "may"}}


def counts(rng: np.random.Generator) -> Built:
    log = coin_log(rng).assign(x=rng.integers(12, size=CASES), reward=rng.random(CASES) < 0.2)
    return log.value_counts().rename("cases").reset_index(), {"count": "cases"}


def skipping(rng: np.random.Generator) -> Built:
    """Two raters are right exactly where the best rule is, and answer mostly the hard cases."""
    x = rng.normal(size=CASES)
    log = pd.DataFrame({"x": x, "truth": x + rng.normal(size=CASES) > 0}) * 1
    for rater in "ann", "bob":
        log[rater] = np.where(rng.random(CASES) < np.where(abs(x) < 0.7, 0.9, 0.3), x > 0, np.nan)
    return log, {"action": ["ann", "bob"], "reward": None, "label": "truth"}


FAIR = {"propensity": 0.5}
KINDS: dict[str, Callable[[np.random.Generator], Built]] = {
    "cluster": partial(branches, count=30, text=True, cluster="branch"),
    "codes": partial(branches, count=100),
    "levels": partial(branches, count=300, text=True),
    "thin": partial(branches, count=700),
    "sparse": partial(branches, count=2000),
    "faint": faint,
    "serial": partial(drift, numbered=True),
    "order": partial(drift, numbered=False),
    "spells": spells,
    "promotions": promotions,
    "id": partial(patients, id="patient_id"),
    "unnamed-id": patients,
    "small-arm": small_arm,
    "calendar": calendar,
    "spending": spending,
    "sequel": sequel,
    "chance": chance_of_treatment,
    "barred": barred,
    "counts": counts,
    "skipping": skipping,
}


def fate(kind: str, seed: int) -> str:
    log, options = KINDS[kind](np.random.default_rng([seed, *kind.encode()]))
    try:
        found = fit(log, **{"action": "action", "reward": "reward"} | options, threads=1)
    except InputError:
        return "refused"
    return "claimed" if found.heldout.shows_gain else "doubted" if found.heldout.doubt else "none"


def clean_fate(model: str, seed: int) -> str:
    instance, found = score(cases_of(model, CASES, seed).log, action="action", reward="reward")
    adjusted = any("also adjust for" in note for note in found.notes)
    return "doubted" if instance.scoring["doubts"] else "adjusted" if adjusted else "none"


def main(kinds: list[str], runs: int, first_seed: int, clean: bool) -> None:
    for kind in kinds or ((*NO_GAIN, *GAIN) if clean else KINDS):
        seeds = range(first_seed, first_seed + runs)
        fates = pd.Series([(clean_fate if clean else fate)(kind, seed) for seed in seeds])
        print(f"{kind:12}{fates.value_counts().to_dict()}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--clean", action="store_true")
    main(**vars(parser.parse_args()))
