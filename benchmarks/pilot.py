"""Does a pilot's interval hold the true gain, and is a pilot of the advised size large enough?

python benchmarks/pilot.py [--runs 400] [--teams 4]

Nurses admit patients or send them home. Among the old they see a frailty that the log lacks, so a
team that is fitted to their log is confounded. Each team is fitted once; its pilots are redrawn.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import lcp_mip
from lcp_mip.validation.pilot import pilot_size

OUTCOMES = ("days", "relapse")  # a skewed amount and a yes or no; lower is better for both


class Patients:
    def __init__(self, count: int, outcome: str, rng: np.random.Generator) -> None:
        age, fever, frail = rng.uniform(20, 90, count), rng.random(count), rng.random(count) < 0.4
        self.features = pd.DataFrame({"age": age, "fever": fever})
        hidden = frail & (age > 65)
        self.admitted = rng.random(count) < expit(1.5 * hidden + fever - 0.8)
        at_home = 0.15 + 0.3 * (fever > 0.6) + 0.3 * hidden
        self.risk = np.column_stack([at_home, np.full(count, 0.3)])
        self._outcome, self._rng = outcome, rng

    def log(self, admitted: np.ndarray) -> pd.DataFrame:
        risk = self.risk[np.arange(len(admitted)), admitted.astype(int)]
        relapse = self._outcome == "relapse"
        drawn = self._rng.binomial(1, risk) if relapse else self._rng.exponential(20 * risk)
        return self.features.assign(admit=admitted.astype(int), **{self._outcome: drawn})

    def admitted_under(self, decisions: pd.DataFrame) -> np.ndarray:
        action = decisions["action"].to_numpy(float, na_value=np.nan)
        return np.where(np.isnan(action), self.admitted, action == 1)

    def true_gain(self, team: lcp_mip.Team) -> float:
        change = self.admitted.astype(int) - self.admitted_under(team.predict(self.features))
        scale = 1 if self._outcome == "relapse" else 20
        return scale * float(np.mean(change * (self.risk[:, 1] - self.risk[:, 0])))


def pilot(team: lcp_mip.Team, outcome: str, cases: int, audit: float, seed: list[int]):
    rng = np.random.default_rng(seed)
    patients = Patients(cases, outcome, rng)
    decisions = team.predict(patients.features, audit=audit, seed=int(rng.integers(2**31)))
    log = patients.log(patients.admitted_under(decisions)).join(decisions[["route", "audit"]])
    return lcp_mip.evaluate(team, log).gain_over_human


def measure(outcome: str, teams: int, runs: int) -> dict[str, float]:
    """A pilot is sized for the team's true gain, since that is the one that it should find."""
    rows = []
    for number in range(teams):
        rng = np.random.default_rng(number)
        past = Patients(4000, outcome, rng)
        roles = {"action": "admit", "reward": outcome, "minimize": True}
        found = lcp_mip.fit(past.log(past.admitted), **roles, threads=1)
        true = Patients(1_000_000, outcome, rng).true_gain(found.team)
        advised = pilot_size(found.team, found.instance, true)
        for run in range(runs // teams):
            gain = pilot(found.team, outcome, advised.cases, advised.audit, [number, run, 0])
            thin = pilot(found.team, outcome, 1000, 0.1, [number, run, 1])
            rows.append(
                {
                    "true gain": true,
                    "advised cases": advised.cases,
                    "finds the gain": gain.low > 0,
                    "covers": gain.low <= true <= gain.high,
                    "covers at 1,000 cases, audit 0.1": thin.low <= true <= thin.high,
                }
            )
    return pd.DataFrame(rows).mean().to_dict()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--teams", type=int, default=4)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", lcp_mip.DriftWarning)  # these cases differ only by chance
    figures = {name: measure(name, arguments.teams, arguments.runs) for name in OUTCOMES}
    print(pd.DataFrame(figures).round(3).to_string())
