"""One seed of one setting: draw a log, train on part of it, and value the rest truly."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from lcp_mip.core.clock import Clock
from lcp_mip.core.errors import InputError
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import AI
from lcp_mip.core.team import Decisions, Team
from lcp_mip.core.value import assess, decisions_on
from lcp_mip.fitting.fit import fit
from lcp_mip.paper.population import ACTION, GROUP, LABEL, REWARD, Population
from lcp_mip.paper.published import Published
from lcp_mip.paper.tuning import EXACT_TUNED, optimum, tuned_teams
from lcp_mip.scoring.cross_fitting import read_log
from lcp_mip.scoring.scorer import Scorer
from lcp_mip.validation.evaluation import deferral_table
from lcp_mip.validation.methods import EXACT, train_methods

ORACLE, OPTIMUM, FIT = "oracle", "class-optimum", "fit"
_FEWEST = 50  # training cases


@dataclass(frozen=True)
class ExperimentSetting:
    """`draw` gives training cases followed by test cases, and the number of the first.

    "compared" trains the methods of `compare` and the default `fit`, "tuned" adds the two tuned
    teams, and "exact" trains only the exact team. A `labelled` log holds the best action in place
    of the reward.
    """

    name: str
    draw: Callable[[np.random.Generator], tuple[Population, int]]
    methods: Literal["compared", "tuned", "exact"]
    published: Published | None = None
    scoring: Mapping[str, Any] = field(default_factory=dict)
    solving: Mapping[str, Any] = field(default_factory=dict)
    labelled: bool = False

    @property
    def headline(self) -> str:
        return EXACT_TUNED if self.methods == "tuned" else EXACT


class Deferral(NamedTuple):
    """The paper's Tables 4, 6 and 8. A reward is None where its route has no cases."""

    rate: float
    human_on_human_cases: float | None
    ai_on_human_cases: float | None
    ai_on_ai_cases: float | None
    human_on_ai_cases: float | None


@dataclass(frozen=True)
class Repeat:
    """By method, the `true` value on the test cases and the DR estimate on those same cases."""

    training: int
    test: int
    true: dict[str, float]
    estimated: dict[str, float]
    deferral_rates: dict[str, float]
    deferral: Deferral
    chosen: dict[str, str]
    teams: dict[str, Team]


def run_repeat(
    setting: ExperimentSetting, seed: int, clock: Clock, threads: int | None = None
) -> Repeat:
    rng = np.random.default_rng(seed)
    population, training = setting.draw(rng)
    test = np.arange(training, len(population))
    if training < _FEWEST or not len(test):
        raise InputError(f"{len(population):,} cases are too few to split into training and test")
    cluster = None if population.group is None else GROUP
    outcome = {"label": LABEL} if setting.labelled else {"reward": REWARD}
    names = {"action": ACTION, "cluster": cluster, **outcome}
    log = read_log(population.log(rng, setting.labelled), **names, **setting.scoring, seed=seed)
    scorer = Scorer(log.take(np.arange(training)), clock.check)
    train, test_log, truth = scorer.instance(), log.take(test), population.take(test).truth()
    scored = scorer.instance(test_log)
    options = SolveOptions(overlap="off", seed=seed, threads=threads, **setting.solving)

    teams: dict[str, Team] = {}
    decided: dict[str, Decisions] = {}
    chosen: dict[str, str] = {}
    if setting.methods == "exact":
        teams = {EXACT: optimum(train, options, clock)}
    else:
        for name, method in train_methods(train, scorer, options, clock).items():
            clock.check()
            assert method.decide
            decided[name] = method.decide(scored, test_log)
            if method.result and method.result.team:
                teams[name] = method.result.team
        saved = fit(train, seed=seed, threads=threads).result.team
        clock.check()
        assert saved
        teams[FIT] = saved
    if setting.methods == "tuned":
        for name, (candidate, team) in tuned_teams(train, options, clock).items():
            chosen[name], teams[name] = candidate, team
        best = {ORACLE: Decisions(np.full(len(truth), AI), truth.gamma.argmax(axis=1))}
    else:
        best = {OPTIMUM: decisions_on(optimum(truth, options, clock), truth)}
    decided |= {name: decisions_on(team, truth) for name, team in teams.items()}

    def values(on: Instance, of: Mapping[str, Decisions]) -> dict[str, float]:
        return {name: assess(made, on, options.conditions).value for name, made in of.items()}

    by_ai, by_human = deferral_table(decided[setting.headline], truth, options.conditions, 0)
    deferral = Deferral(by_human.share, by_human.human, by_human.ai, by_ai.ai, by_ai.human)
    true, estimated = values(truth, decided | best), values(scored, decided)
    rates = {name: float(np.mean(made.route >= 0)) for name, made in (decided | best).items()}
    return Repeat(training, len(test), true, estimated, rates, deferral, chosen, teams)
