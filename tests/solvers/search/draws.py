"""Mid-size random instances, and ways to steer the search into each of its parts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lcp_mip.core.clock import Clock
from lcp_mip.core.options import SolveOptions
from lcp_mip.reduction.auto import coded
from lcp_mip.solvers.parallel import work
from lcp_mip.solvers.search.task import task_of
from tests import oracle
from tests.solvers.catalogue import instance_of
from tests.solvers.search import unpruned

GO = np.zeros(1, np.int64)
SEEDED = {"seed": True, "at_once": False}


def task_on(data, router, policy, **options):
    options = SolveOptions(router=router, policy=policy, max_bins="all", **options)
    problem = coded(instance_of(data), options).problem
    return task_of(problem, -problem.gain)[0]


def true_loss(task, rows, depth):
    splits = task.policy
    cuts = np.vstack(
        [c <= np.arange(n - 1)[:, None] for c, n in zip(splits.codes, splits.levels, strict=True)]
    )
    return unpruned.tree_loss(cuts[:, rows], task.loss[rows], depth, task.penalty, task.min_leaf)


def _feature(rng, kind, cases, levels):
    if kind == "binary":
        return rng.random(cases) < rng.uniform(0.1, 0.9)
    if kind == "text":
        return rng.choice(np.array(["a", "b", "c", None])[: rng.integers(3, 5)], cases)
    values = rng.integers(0, levels, cases).astype(float)
    if kind == "skewed":  # long runs of one value among single ones
        return np.where(rng.random(cases) < 0.5, rng.choice(values[:2], cases), values)
    return np.where(rng.random(cases) < 0.2, np.nan, values // 2) if kind == "gaps" else values


def mid_size(rng, cases, columns, levels, actions=(2, 6), humans=(1, 3)):
    """Scores are noise, plus in most instances a signal, which makes the bounds bite."""
    kinds = ["even", *rng.choice(["even", "skewed", "gaps", "binary", "text"], columns - 1)]
    X = pd.DataFrame({f"x{k}": _feature(rng, kind, cases, levels) for k, kind in enumerate(kinds)})
    actions, humans = (int(rng.integers(*span, endpoint=True)) for span in (actions, humans))
    ranks = np.array([pd.factorize(column, sort=True)[0] for _, column in X.items()]).T
    waves = np.sin(ranks / (ranks.max(axis=0) + 2) @ rng.normal(0, 5, (columns, actions + humans)))
    scores = rng.choice([0, 1, 4]) * waves + rng.normal(size=waves.shape)
    shapes = [scores, scores**3, scores.round(), 1.0 * (scores > 0)]
    scores, weighted = shapes[rng.integers(len(shapes))], rng.random() < 0.3
    weight = rng.exponential(size=cases) * (np.arange(cases) % 7 > 0)
    return oracle.Data(
        X,
        gamma=scores[:, :actions],
        human=scores[:, actions:],
        weight=weight if weighted else np.ones(cases),
        cost=np.zeros(cases),
        action=rng.integers(0, actions, cases),
        group=rng.choice(["a", "b", "c"][: rng.integers(2, 4)], cases),
    )


def with_counts(data):
    """The same cases with rewards of 0 and 1, which the engines count in small integers."""
    rewards = {"gamma": 1.0 * (data.gamma > 0), "human": 1.0 * (data.human > 0)}
    return replace(data, **rewards, weight=np.ones(len(data.X)))


def leaf_limits(rng, cases):
    offered = {"min_leaf": int(rng.integers(2, cases // 4)), "leaf_penalty": rng.exponential(0.02)}
    return {name: value for name, value in offered.items() if rng.random() < 0.35}


def forced(**way):
    """Choices under which solved cuts always bound the others, and root cuts are searched."""
    return {"share_bounds": True, "one_table": False, **way}


def hurried(steps=2):
    """Choices under which jobs give way after a few small steps, and are seeded and shared."""
    return {"steps": steps, "step": 1, "share_work": True, **SEEDED}


def stop_after(monkeypatch, count):
    """Ctrl-C arrives once this many subproblems have finished. Returns a list of them."""
    finished, enter, seen = work.NodeQueue.finished, Clock.__enter__, []
    controls = []

    def entering(clock):
        controls.append(clock)
        return enter(clock)

    def finishing(queue, subproblem, outcome):
        finished(queue, subproblem, outcome)
        seen.append(subproblem)
        if len(seen) >= count:
            controls[0].halt("interrupted")

    monkeypatch.setattr(Clock, "__enter__", entering)
    monkeypatch.setattr(work.NodeQueue, "finished", finishing)
    return seen
