"""The paper's experiments by name, and running one over seeds."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from lcp_mip.core.clock import Clock, Progress, Stopped
from lcp_mip.core.declaration import Count, checked
from lcp_mip.core.errors import InputError
from lcp_mip.core.options import SolveOptions
from lcp_mip.paper import EXPERIMENTS, REPEATS, published
from lcp_mip.paper.classification import Classification
from lcp_mip.paper.datasets import missing_data, table_for
from lcp_mip.paper.flat import flat_split
from lcp_mip.paper.ihdp import ihdp_population
from lcp_mip.paper.population import Population
from lcp_mip.paper.repeats import ExperimentSetting, Repeat, run_repeat
from lcp_mip.paper.reproduction import Reproduction
from lcp_mip.paper.stylized import stylized_split
from lcp_mip.paper.summary import summarise
from lcp_mip.paper.webshop import webshop_population

MAX_REPEATS = 10_000
STYLIZED_CASES = 2_000
REGRET_CASES = (500, 2_000, 8_000, 32_000)
HIDDEN = 9  # how far the label moves the odds of section 10's strong humans, if classes are even
_THRESHOLDS = {"router": "linear:1", "policy": "linear:1", "max_bins": "all"}
_TREES = {"router": "tree:1", "policy": "tree:2", "max_bins": 32}


def reproduce(
    experiment: str,
    *,
    data: str | PathLike[str] | None = None,
    repeats: int = REPEATS,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Reproduction:
    """Runs an experiment on the seeds from `seed` on. Ctrl-C keeps those that have finished."""
    checked("repeats", repeats, Count(1, MAX_REPEATS))
    SolveOptions(seed=seed, threads=threads)  # refuses bad ones before any data is read
    settings = settings_of(experiment, None if data is None else Path(data).expanduser())
    rounds: list[list[Repeat]] = []
    with Clock() as clock, suppress(Stopped):
        while len(rounds) < repeats:
            if progress:
                progress(Progress(experiment, clock.seconds, done=len(rounds) / repeats))
            rounds.append([run_repeat(s, seed + len(rounds), clock, threads) for s in settings])
    summaries = {
        setting.name: summarise(setting, runs)
        for setting, runs in zip(settings, zip(*rounds, strict=True), strict=False)
    }
    teams = rounds[0][0].teams if rounds else {}
    stopped = len(rounds) < repeats
    return Reproduction(experiment, len(rounds), summaries, clock.seconds, stopped, teams)


def settings_of(experiment: str, data: Path | None) -> list[ExperimentSetting]:
    if experiment not in EXPERIMENTS:
        raise InputError(f"no experiment {experiment!r}; there are {', '.join(EXPERIMENTS)}")
    if experiment in ("stylized", "regret"):
        if data:
            raise InputError(f"the {experiment} experiment is simulated, and takes no --data")
        return _stylized() if experiment == "stylized" else _regret()
    if experiment == "webshop":
        if not data:
            raise missing_data(experiment)
        visits = webshop_population(data)
        return [_tuned("real humans", lambda _: visits, published.WEBSHOP)]
    table = table_for(experiment, data)
    if experiment == "ihdp":
        return [_tuned("as written", partial(ihdp_population, table), published.IHDP)]
    population = Classification(table).population
    written = _tuned("as written", partial(population, confounded=True), None)
    return [
        replace(written, published=published.SECTION_10[experiment]),
        _tuned("unconfounded", partial(population, confounded=False), None),
        replace(written, name="label known", labelled=True),
        replace(written, name=f"hidden {HIDDEN}", scoring={"hidden": HIDDEN}),
    ]


def _stylized() -> list[ExperimentSetting]:
    draw = partial(stylized_split, STYLIZED_CASES)

    def setting(name: str, paper: published.Published, **models: str) -> ExperimentSetting:
        scoring = {"reward_model": "linear", "propensity_model": "linear", **models}
        return ExperimentSetting(name, draw, "compared", paper, scoring, _THRESHOLDS)

    return [
        setting("reward model correct", published.REWARD_CORRECT, reward_model="boosting"),
        setting(
            "behaviour model correct", published.BEHAVIOUR_CORRECT, propensity_model="boosting"
        ),
    ]


def _regret() -> list[ExperimentSetting]:
    scoring = {"reward_model": "boosting", "propensity_model": "boosting", "folds": 2}
    return [
        ExperimentSetting(f"n = {n:,}", partial(flat_split, n), "exact", None, scoring, _THRESHOLDS)
        for n in REGRET_CASES
    ]


def _tuned(
    name: str,
    population: Callable[[np.random.Generator], Population],
    paper: published.Published | None,
) -> ExperimentSetting:
    return ExperimentSetting(
        name, lambda rng: population(rng).split(rng), "tuned", paper, solving=_TREES
    )
