"""One optimal tree on the field's standard sets, beside four other exact solvers.

python benchmarks/standard_sets.py run RESULTS --binary FOLDER --continuous FOLDER
python benchmarks/standard_sets.py tables RESULTS

The folders are `DL` of github.com/MurTree/murtree-data and `train-datasets` of
github.com/ConSol-Lab/contree. `run` appends a line to RESULTS for each row that it lacks, so it can
be stopped, resumed, or shared among processes with `--part`. To learn the leads on sets that take a
peer longer, run those first with a higher `--cap`.
"""

import argparse
import json
import multiprocessing
import time
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import peers
from timing import fastest, print_table, warm

import lcp_mip

OURS = "lcp-mip"
NOISE = 0.5  # the deviation of what noisy scores add to rewards of 0 and 1
REPEAT_SECONDS = 0.3
GROUPS = [  # in the order in which they are run
    ("binary", "labels", 4),
    ("continuous", "labels", 3),
    ("binary", "labels", 5),
    ("continuous", "labels", 4),
    ("binary", "labels", 6),
    ("binary", "noisy", 4),
    ("continuous", "noisy", 3),
    ("continuous", "labels", 5),
    ("continuous", "labels", 6),
]


class Row(NamedTuple):
    features: str
    scores: str
    depth: int
    name: str


class Run(NamedTuple):
    """`value` is the tree's total reward, scored here; None if the run was killed."""

    seconds: float
    proved: bool
    value: float | None


def load(path, scores):
    table = np.loadtxt(path)
    labels = np.unique(table[:, 0], return_inverse=True)[1]
    rewards = np.eye(labels.max() + 1)[labels]
    if scores == "noisy":
        rewards += np.random.default_rng(0).normal(0, NOISE, rewards.shape)
    return table[:, 1:], rewards


def run_ours(X, rewards, depth, limit):
    instance = lcp_mip.Instance(X, rewards)
    options = {"router": None, "policy": f"tree:{depth}", "max_bins": "all", "threads": 1}
    lcp_mip.solve(instance, time_limit=REPEAT_SECONDS, **options)  # loads modules and kernels
    seconds, result = warm(
        lambda: lcp_mip.solve(instance, time_limit=limit, **options), REPEAT_SECONDS
    )
    return Run(seconds, result.status == "optimal", result.value * len(X))


def run_peer(make, X, rewards, depth, limit):
    fit = make(X, rewards, depth, limit)
    seconds, predict = fastest(fit, REPEAT_SECONDS)
    return Run(seconds, seconds < 0.98 * limit, peers.total_reward(rewards, predict()))


def apart(patience, run, *arguments):
    """The run, in a process of its own that is killed after `patience` seconds."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(run(*arguments)), daemon=True)
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(patience) else None
    finally:
        process.kill()
        process.join()


def measure(row, path, cap):
    """Each solver's best run. A peer is killed once it can no longer be the fastest."""
    X, rewards = load(path, row.scores)
    ours = apart(4 * cap + 120, run_ours, X, rewards, row.depth, cap)
    runs, allowed = {OURS: ours}, cap

    def race(peer, make):
        nonlocal allowed
        patience = 1.5 * cap if allowed == cap else allowed + REPEAT_SECONDS
        run = apart(patience, run_peer, make, X, rewards, row.depth, cap)
        run = run or Run(allowed, False, None)
        runs[peer] = min(run, runs.get(peer, run), key=rank)
        if run.proved:
            allowed = min(allowed, max(1.2 * run.seconds, REPEAT_SECONDS))
        elif ours.proved and allowed == cap:  # the leading peer failed; try the others briefly
            allowed = min(cap, max(10 * ours.seconds, 1.0))

    for peer, settings in peers.entrants(row.features, row.scores).items():
        race(peer, settings.usual if ours.proved else settings.anytime or settings.usual)
        if settings.other and runs[peer].proved:
            race(peer, settings.other)
    for peer, run in runs.items():
        if ours.proved and run.value is not None and run.value > ours.value + 1e-6:
            raise SystemExit(f"{row}: {peer}'s tree is better than our optimum")
    return runs


def rank(run):
    return (0, run.seconds) if run.proved else (1, -(run.value or -np.inf))


def read_results(path):
    lines = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {
        Row(*line["row"]): {solver: Run(*run) for solver, run in line["runs"].items()}
        for line in lines
    }


def run_rows(given):
    folders = {"binary": given.binary, "continuous": given.continuous}
    rows = [
        (Row(features, scores, depth, path.stem), path)
        for features, scores, depth in GROUPS
        if folders[features] and depth in (given.depths or [depth])
        for path in sorted(folders[features].glob("*.txt"))
        if path.stem in (given.sets or [path.stem])
    ]
    part, parts = map(int, given.part.split("/"))
    deadline = time.monotonic() + 60 * given.minutes
    peers.load()
    for row, path in rows[part - 1 :: parts]:
        if time.monotonic() < deadline and row not in read_results(given.results):
            line = json.dumps({"row": row, "runs": measure(row, path, given.cap)})
            with given.results.open("a") as results:
                print(line, file=results)
            print(line, flush=True)


def lead(runs):
    """The fastest peer's time over ours, where both have a proof."""
    proofs = [run.seconds for solver, run in runs.items() if solver != OURS and run.proved]
    return min(proofs) / runs[OURS].seconds if proofs and runs[OURS].proved else None


def behind(runs):
    return any(run.value and run.value > runs[OURS].value + 1e-6 for run in runs.values())


def cell(run):
    if run.proved:
        return run.seconds
    return f"> {run.seconds:.2g}" if run.value is None else f"limit: {run.value:.6g}"


def print_tables(given):
    results = read_results(given.results)
    rows = sorted(results, key=lambda row: (GROUPS.index(row[:3]), row.name))
    groups = {
        key: [(row.name, results[row]) for row in own]
        for key, own in groupby(rows, lambda row: row[:3])
    }
    summary = []
    for key, own in groups.items():
        leads = {name: lead(runs) for name, runs in own if lead(runs)}
        worst = min(leads, key=leads.get, default=None)
        summary.append(
            [
                *key,
                len(own),
                sum(runs[OURS].proved for _, runs in own),
                sum(any(runs[peer].proved for peer in runs if peer != OURS) for _, runs in own),
                f"{geometric_mean(leads.values()):.1f}×" if leads else "",
                f"{leads[worst]:.1f}× ({worst})" if leads else "",
                sum(behind(runs) for _, runs in own),
            ]
        )
    head = "features, scores, depth, sets, we prove, a peer proves, lead, least lead, worse trees"
    print_table("Summary", head.split(", "), summary)
    for (features, scores, depth), own in groups.items():
        lines = [
            [
                name,
                f"{runs[OURS].value:.6g}",
                *map(cell, runs.values()),
                lead(runs) and f"{lead(runs):.1f}×",
            ]
            for name, runs in own
        ]
        title = f"{features.capitalize()} features, {scores}, depth {depth}"
        print_table(title, ["set", "reward", *own[0][1], "lead"], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("command", choices=["run", "tables"])
    parser.add_argument("results", type=Path)
    parser.add_argument("--binary", type=Path, help="the folder of the binary sets")
    parser.add_argument("--continuous", type=Path, help="the folder of the continuous sets")
    parser.add_argument("--sets", nargs="+", help="only these")
    parser.add_argument("--depths", nargs="+", type=int, help="only these")
    parser.add_argument("--cap", type=int, default=10, help="every run's time limit in seconds")
    parser.add_argument("--minutes", type=float, default=30, help="start no row after this long")
    parser.add_argument("--part", default="1/1", help="such as 2/2: every other row")
    given = parser.parse_args()
    (run_rows if given.command == "run" else print_tables)(given)


if __name__ == "__main__":
    main()
