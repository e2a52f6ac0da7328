"""A write that fails names its file, prints no traceback, and keeps the old file."""

import gc
import re
import sys
from contextlib import contextmanager

import pytest

import lcp_mip
from lcp_mip.io.tables import write_table

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


@contextmanager
def room_for(size):
    """As on a full disk, no file can grow past this size."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
        gc.collect()  # a file left open fails again here
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def assert_refused(write, path, room=100):
    path.write_text("old")
    cause = re.escape(f"cannot write {path}: File too large")
    with room_for(room):
        pytest.raises(lcp_mip.InputError, write, path).match(cause)
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


@pytest.mark.parametrize("rows", [10, 10_000])
@pytest.mark.parametrize("ending", ["csv", "csv.gz", "parquet", "xlsx"])
def test_a_table(tmp_path, ending, rows):
    table = {"x": [k / 7 for k in range(rows)]}
    room = 2000 if ending == "xlsx" else 50  # a short sheet fits, but not its workbook
    assert_refused(lambda path: write_table(table, path), tmp_path / f"t.{ending}", room)


def test_a_team_and_a_model(tmp_path_factory, instances):
    instance = lcp_mip.read_instance(instances / "tiny.csv")
    team, model = lcp_mip.solve(instance, policy="tree:1").team, lcp_mip.flow_model(instance)
    for name, write in {"team.json": team.save, "m.lp": model.write, "m.mps": model.write}.items():
        assert_refused(write, tmp_path_factory.mktemp("out") / name)


@pytest.mark.parametrize("ending", ["png", "svg", "pdf"])
def test_a_plot(tmp_path, ending):
    from matplotlib.figure import Figure

    from lcp_mip.report.canvas import saved

    figure = Figure()
    figure.subplots().plot([0, 1])
    assert_refused(lambda path: saved(figure, path), tmp_path / f"plot.{ending}")


def test_standard_output(tmp_path, monkeypatch):
    from lcp_mip.cli.outputs import emit

    with (tmp_path / "out").open("w") as out, room_for(0):
        monkeypatch.setattr(sys, "stdout", out)
        with pytest.raises(OSError, match="standard output"):
            emit(False, {}, "the answer")
