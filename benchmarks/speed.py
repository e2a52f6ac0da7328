"""The search's speed on policy data, alone and beside other exact solvers, as Markdown tables.

python benchmarks/speed.py [SECTION ...] [--data FOLDER]
"""

import argparse
import compileall
import multiprocessing
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import baseline
import cases
import peers
from timing import command, fastest, print_table, solve, warm

import lcp_mip

CREDIT = Path(__file__).parents[1] / "instances" / "credit.csv"
PEER_LIMIT = 3600  # seconds
SECTIONS = {}


def section(head, *rows):
    """Registers a function that measures one row of a table. Its docstring is the title."""

    def register(measure):
        SECTIONS[measure.__name__] = head, rows, measure
        return measure

    return register


def compared(ours, result, theirs, value):
    shortfall, ratio = result.value - value, f"{theirs / ours:.1f}×"
    if shortfall < -1e-9:
        raise SystemExit(f"the other solver's answer is better than ours, by {-shortfall}")
    if shortfall > 1e-9:
        ratio += f" (its value is {shortfall:.0e} lower)"
    return ours, theirs, ratio


def beside(peer, instance, depth):
    X, rewards = instance.features.to_numpy(), instance.gamma
    theirs, predict = fastest(peer(X, rewards, depth, PEER_LIMIT))
    value = peers.total_reward(rewards, predict()) / len(X)
    return compared(*solve(instance, None, depth, threads=1), theirs, value)


@section(
    "case, depth, bins, lcp-mip, STreeD, ratio",
    *[("signal/levels20-10000x10x3", depth, "all") for depth in (2, 3)],
    ("signal/levels32-100000x20x3", 2, "all"),
    *[("skewed/levels16-20000x12x2", depth, "all") for depth in (2, 3)],
    *[("noise/levels24-5000x8x4", depth, "all") for depth in (2, 3)],
    *[("skewed/levels2-10000x30x3", depth, "all") for depth in (3, 4)],
    *[("noise/levels2-5000x40x2", depth, "all") for depth in (3, 4)],
    ("noise/levels2-2000x16x2", 5, "all"),
    ("rhc", 2, 16),
    *[("hillstrom", depth, 32) for depth in (2, 3)],
    *[("adult", depth, 16) for depth in (2, 3)],
)
def streed(load, name, depth, bins):
    """One tree on bins, one thread"""
    instance = peers.as_numbers(load(name), None if bins == "all" else bins)
    return beside(peers.streed_costs, instance, depth)


@section(
    "case, depth, lcp-mip, ConTree, ratio",
    ("signal/real-10000x10x3", 2),
    ("skewed/real-10000x10x3", 2),
    ("skewed/real-1000x8x2", 3),
    ("noise/real-50000x8x2", 2),
    ("noise/real-1000x6x3", 3),
    *[(name, 2) for name in ("rhc", "hillstrom", "adult")],
)
def contree(load, name, depth):
    """One tree on every threshold, one thread"""
    return beside(peers.contree, peers.as_labels(peers.as_numbers(load(name))), depth)


@section(
    "case, router, policy, lcp-mip, baseline, ratio",
    ("signal/levels32-10000x10x3", 1, 2),
    ("skewed/levels24-20000x12x2", 1, 2),
    ("skewed/real-150x4x2", 1, 2),
    ("noise/levels6-2000x5x3", 2, 2),
)
def teams(load, name, router, policy):
    """Teams, one thread"""
    instance = load(name)
    arrays = instance.features.to_numpy(), instance.gamma, instance.human[:, 0]
    baseline.best_value(*(array[:3] for array in arrays), 1)  # compiles
    theirs = fastest(lambda: baseline.best_value(*arrays, router))
    return compared(*solve(instance, router, policy, threads=1), *theirs)


@section(
    "case, router, policy, one thread, two threads, ratio",
    ("signal/real-10000x10x3", 1, 2),
    ("skewed/real-2000x8x2", 1, 2),
    ("noise/real-1000x10x3", 1, 2),
    ("skewed/levels64-100000x20x3", 1, 2),
    ("noise/levels8-2000x10x2", 1, 3),
    ("skewed/levels8-3000x8x2", 2, 2),
    ("noise/levels12-3000x8x3", 2, 2),
    ("noise/real-2000x10x3", "none", 3),
    ("noise/levels2-2000x24x2", "none", 6),
    ("signal/real-2000x10x2", "linear:2", "linear:2"),
)
def threads(load, name, router, policy):
    """Threads"""
    one, two = (solve(load(name), router, policy, threads=count)[0] for count in (1, 2))
    return one, two, f"{one / two:.2f}×"


@section(
    "case, router, policy, one free solve, eleven budgets, ratio",
    ("signal/levels32-100000x10x3", 1, 2),
    ("signal/real-2000x10x2", 1, 2),
    ("signal/levels8-500x5x3", 2, 2),
)
def frontier(load, name, router, policy):
    """Frontiers, without held-out values"""
    free = solve(load(name), router, policy)[0]
    classes = {"router": f"tree:{router}", "policy": f"tree:{policy}", "max_bins": "all"}
    whole = warm(lambda: lcp_mip.frontier(load(name), heldout=False, **classes))[0]
    return free, whole, f"{whole / free:.1f}×"


@section(
    "case, bins chosen, seconds",
    *[(name,) for name in ("rhc", "hillstrom", "adult", "signal/real-10000x10x3")],
    *[(f"noise/real-{shape}",) for shape in ("2000x50x2", "100000x20x3")],
)
def defaults(load, name):
    """The default classes and bins"""
    seconds, result = solve(load(name), 1, 2, max_bins="auto")
    return result.max_bins, seconds


@section(
    "case, seconds, MB",
    *[(f"noise/levels16-{size}x3",) for size in ("100000x5", "1000000x5", "100000x25")],
    *[(f"noise/real-{size}x3",) for size in ("500x4", "5000x4", "500x20")],
)
def growth(load, name):
    """Growth with rows and features: the default classes on one thread"""
    seconds = solve(load(name), 1, 2, threads=1)[0]
    tracemalloc.start()  # it sees every array, and kernels allocate nothing else
    lcp_mip.solve(load(name), max_bins="all", threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20


@section("command, seconds, GB", *[(f"{name}, a million rows",) for name in ("solve", "predict")])
def million(_, name):
    """The command line on skewed/real-1000000x20x3, from Parquet"""
    with tempfile.TemporaryDirectory() as folder:
        table, team = _written("skewed/real-1000000x20x3", folder), Path(folder, "team.json")
        command("solve", table, "--max-bins", 8, "-o", team)
        if name.startswith("solve"):
            return command("solve", table)
        return command("predict", team, table, "-o", Path(folder, "decisions.parquet"))


@section(
    "arguments, first run, later runs",
    ("--help",),
    ("solve tiny.csv",),
    ("solve tiny.csv --solver mip",),
    ("solve credit.csv",),
    ("solve credit.csv --max-deferral 0.3 --max-ai-share approve=0.2",),
)
def startup(_, line):
    """Start-up"""
    compileall.compile_dir(Path(lcp_mip.__file__).parent, quiet=1)  # as pip does when it installs
    arguments = [CREDIT.with_name(word) if ".csv" in word else word for word in line.split()]
    with tempfile.TemporaryDirectory() as cache:
        environment = {"NUMBA_CACHE_DIR": cache}
        times = [command(*arguments, environment=environment)[0] for _ in range(4)]
    return times[0], min(times[1:])


def _write(name, path):
    lcp_mip.write_instance(cases.instance(name), path)


def _written(name, folder):
    """Written by another process, since a command's peak memory starts at that of its parent."""
    path = Path(folder, "instance.parquet")
    writer = multiprocessing.get_context("spawn").Process(target=_write, args=(name, path))
    writer.start()
    writer.join()
    return path


def measured(measure, load, row):
    try:
        return [*row, *measure(load, *row)]
    except cases.Absent as absent:
        return [*row, f"skipped: {absent}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--data", type=Path, help="the folder of rhc.csv and hillstrom.csv")
    given = parser.parse_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()!r}; there are {', '.join(SECTIONS)}")
    load = partial(cases.instance, data=given.data)
    # A command's peak memory starts at that of this process, so it is measured first.
    for name in given.sections or sorted(SECTIONS, key=lambda name: name != "million"):
        head, rows, measure = SECTIONS[name]
        lines = (measured(measure, load, row) for row in rows)
        print_table(measure.__doc__, head.split(", "), lines)


if __name__ == "__main__":
    main()
