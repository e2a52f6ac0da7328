"""How much of the gain of every threshold does the default `--max-bins auto` keep?

Usage: python benchmarks/thresholds.py [NAME ...] [--data FOLDER] [--limit 60]

A gain is over the best constant team. It prints Markdown.
"""

import argparse
from contextlib import suppress

from cases import Absent, instance

import lcp_mip

LINEAR = {"router": "linear:2", "policy": "linear:2"}
REQUESTS = [
    ("rhc", {}),
    ("adult", {}),
    ("hillstrom", {}),
    ("signal/real-3000x45x2", {}),
    ("signal/real-60000x8x3", {}),
    ("signal/real-4000x20x2", LINEAR),
    ("signal/real-1200x8x2", {"policy": "tree:3"}),
    ("signal/real-4000x8x2", {"max_ai_share": {"0": 0.2}}),
    ("skewed/real-30000x10x2", {}),
    ("skewed/real-4000x16x2", {"min_leaf": 50}),
    ("noise/real-2000x40x2", {}),
    ("noise/real-2000x55x2", {}),
]


def row(name, options, data, limit):
    case = instance(name, data)
    lcp_mip.solve(case.take(slice(300)), **options, time_limit=20)  # loads the kernels
    default = lcp_mip.solve(case, **options)
    every = default
    if default.max_bins != "all" or default.features:
        every = lcp_mip.solve(case, **options, max_bins="all", time_limit=limit)
    constant = lcp_mip.solve(case, **options | {"router": "tree:0", "policy": "tree:0"}).value
    kept = (default.value - constant) / (every.value - constant)
    asked = ", ".join(f"{key} {value}" for key, value in options.items())
    beside = (
        f"{every.seconds:.1f} | {kept:.1%}" if every.status == "optimal" else f"over {limit:g} |"
    )
    return f"| {name} | {asked} | {default.max_bins} | {default.seconds:.1f} | {beside} |"


def main(names, data, limit):
    print("| case | options | bins | seconds | with every threshold | gain kept |")
    print("|---|---|---|---|---|---|")
    for name, options in REQUESTS:
        if not names or name in names:
            with suppress(Absent):
                print(row(name, options, data, limit), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--data", help="the folder of the public tables")
    parser.add_argument("--limit", type=float, default=60, help="seconds for every threshold")
    main(**vars(parser.parse_args()))
