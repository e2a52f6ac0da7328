"""Optima that other software found, on the simulated instances in `data`."""

import csv
from pathlib import Path

import pytest

import lcp_mip
from tests.solvers.catalogue import SOLVERS

FOLDER = Path(__file__).with_name("data")


def keywords(flags):
    words, options = flags.split(), {}
    for flag, text in zip(words[::2], words[1::2], strict=True):
        name, _, limit = text.rpartition("=")
        options[flag[2:].replace("-", "_")] = {name: float(limit)} if name else float(limit)
    return options


def rows():
    for row in csv.DictReader((FOLDER / "optima.csv").read_text().splitlines()):
        solvers = ["path"] if row["options"] else ["search", "path"]
        if (row["case"], row["router"], row["policy"]) == ("levels4-100x3x2", "tree:1", "tree:1"):
            solvers.append("flow")
        for solver in solvers:
            yield pytest.param(solver, row, id=" ".join([solver, *list(row.values())[:4]]).strip())


@pytest.mark.parametrize(("solver", "row"), list(rows()))
def test_known_optima(solver, row):
    instance = lcp_mip.read_instance(FOLDER / f"{row['case']}.csv.gz")
    options = {"router": row["router"], "policy": row["policy"], **keywords(row["options"])}
    result = lcp_mip.solve(instance, max_bins="all", **SOLVERS[solver], **options)
    assert result.status == "optimal"
    assert result.value == pytest.approx(float(row["value"]), abs=1e-9)
