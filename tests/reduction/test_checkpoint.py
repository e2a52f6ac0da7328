"""A run resumes from its checkpoint, and from no other."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip import InputError
from lcp_mip.reduction import checkpoint
from tests.reduction.efforts import limit_work, noise
from tests.reduction.long_runs import RUNS, counted_turns, ctrl_c, optimum_of, run_of
from tests.solvers.catalogue import draw, instance_of

DATA = Path(__file__).parent / "data"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


@pytest.fixture
def saved(path):
    """The checkpoint of half a run."""
    instance, options = run_of("team")
    with counted_turns(3, ctrl_c):
        lcp_mip.solve(instance, **options, checkpoint=path)
    return path


class Killed(BaseException):
    pass


def resumes(run, path, monkeypatch):
    """Yields the results of resuming from what the file held at several points of a run."""
    monkeypatch.setattr(checkpoint, "_LONGEST", 0)
    monkeypatch.setattr(checkpoint, "_SAVING", np.inf)
    with counted_turns() as whole:
        run(None)
    assert len(whole) > 3
    left = []

    def kill():
        left.append(path.read_bytes())
        raise Killed

    for point in (1, len(whole) // 2, len(whole) - 1):
        path.unlink(missing_ok=True)
        with counted_turns(point, kill), pytest.raises(Killed):
            run(path)
        path.write_bytes(left.pop())  # a killed run has no last word
        with counted_turns() as rest:
            result = run(path)
        assert 0 < len(rest) <= 1.1 * len(whole) - point
        yield result
    with counted_turns() as rest:
        result = run(path)
    assert not rest
    yield result


@pytest.mark.parametrize("name", RUNS)
def test_a_killed_run_resumes_where_it_was(name, path, monkeypatch):
    (instance, options), best = run_of(name), optimum_of(name)

    def run(file):
        return lcp_mip.solve(instance, **options, checkpoint=file)

    for result in resumes(run, path, monkeypatch):
        assert (result.status, result.value, result.team) == ("optimal", best.value, best.team)


@pytest.mark.parametrize("limits", [{}, {"max_ai_share": {"1": 0.1}}])
def test_a_frontier_resumes_with_its_folds(limits, path, monkeypatch):
    instance = run_of("path MIP")[0]

    def run(file):
        options = {"budgets": [0.1, 0.5], "folds": 3, "policy": "tree:1", **limits}
        return lcp_mip.frontier(instance, **options, checkpoint=file).to_table()

    expected = run(None)
    for table in resumes(run, path, monkeypatch):
        pd.testing.assert_frame_equal(table, expected)
    with pytest.raises(InputError, match="other options"):
        lcp_mip.frontier(instance, budgets=[0.2], policy="tree:1", **limits, checkpoint=path)


def test_fit_answers_again_from_its_checkpoint(path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.integers(0, 4, (300, 3)), columns=["x", "y", "z"])
    log["action"] = rng.integers(0, 2, len(log))
    log["reward"] = ((log.x > 1) == log.action) + rng.normal(size=len(log)) / 4
    options = {"action": "action", "reward": "reward", "heldout": False, "checkpoint": path}
    first, saved = lcp_mip.fit(log, **options), path.read_bytes()
    assert json.loads(saved)["searches"]
    assert (lcp_mip.fit(log, **options).result.team, path.read_bytes()) == (
        first.result.team,
        saved,
    )
    with pytest.raises(InputError, match="other options"):
        lcp_mip.fit(log, **options, cost=0.1)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="sends SIGKILL")
def test_the_same_command_resumes_after_sigkill(cli, path):
    instance = instance_of(draw(0, "real " * 6, 600, actions=3))
    instance.to_table().to_parquet("cases.parquet")
    command = ["solve", "cases.parquet", "--policy", "tree:3", "--max-bins", "16", "--json"]
    expected = json.loads(cli(*command).stdout)
    command += ["--checkpoint", path]
    with subprocess.Popen([sys.executable, "-m", "lcp_mip", *command]) as run:
        while run.poll() is None and not (path.exists() and b'"open":[[' in path.read_bytes()):
            time.sleep(0.005)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    answer = json.loads(cli(*command).stdout)
    assert (answer["status"], answer["value"]) == ("optimal", expected["value"])


def test_threads_the_time_limit_and_the_spelling_of_options_may_change(saved):
    instance, options = run_of("team")
    changed = options | {"policy": " Tree:2", "cost": 0, "threads": 3, "time_limit": 1e6}
    assert lcp_mip.solve(instance, **changed, checkpoint=saved).team == optimum_of("team").team


def refused(path, cause, instance=None, **changed):
    before, (usual, options) = path.read_bytes(), run_of("team")
    with pytest.raises(InputError, match=f"{cause}.*left as it is"):
        lcp_mip.solve(instance or usual, **options | changed, checkpoint=path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "changed",
    [
        {"policy": "tree:1"},
        {"router": "linear:1"},
        {"max_bins": 8},
        {"max_deferral": 0.31},
        {"cost": 0.01},
        {"min_leaf": 2},
        {"leaf_penalty": 0.01},
        {"solver": "mip"},
        {"constraints": [lcp_mip.Share("own", human=1.0, at_least=0.1)]},
    ],
    ids=lambda changed: next(iter(changed)),
)
def test_other_options_are_refused(saved, changed):
    refused(saved, "other options", **changed)


@pytest.mark.parametrize("column", ["x0", "gamma:1", "human:h0", "case:weight"])
def test_an_instance_with_one_other_cell_is_refused(saved, column):
    table = run_of("team")[0].to_table()
    table.loc[7, column] += 1e-9
    refused(saved, "another instance", lcp_mip.Instance.from_table(table))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: text.replace(b'"open":[[', b'"open":[[1', 1), "damaged"),
        (lambda text: text.replace(b'"finds":[[', b'"finds":[[-', 1), "damaged"),
        (lambda text: text.replace(b'"searches"', b'"searched"'), "damaged"),
        (lambda text: text.replace(b'"version":1', b'"version":2'), "version 2"),
        (lambda _: b"x,gamma:a\n1,2\n", "not a checkpoint"),
        (lambda _: b"\xff\x00\xfe", "not a checkpoint"),
        (lambda _: b"[1]", "not a checkpoint"),
    ],
)
def test_a_damaged_checkpoint_or_another_file_is_refused(saved, damage, cause):
    saved.write_bytes(damage(saved.read_bytes()))
    refused(saved, cause)


def test_a_refused_command_leaves_no_checkpoint_to_refuse_the_next(path):
    instance, options = run_of("team")
    with pytest.raises(InputError, match="--solver search cannot"):
        lcp_mip.solve(instance, **options, solver="search", checkpoint=path)
    assert not path.exists()


@pytest.mark.parametrize("options", [{"formulation": "flow"}, {"policy": "logistic"}])
def test_solvers_without_subproblems_refuse_a_checkpoint(path, options):
    with pytest.raises(InputError, match="--checkpoint"):
        lcp_mip.solve(run_of("team")[0], **options, checkpoint=path)


def test_a_save_that_fails_does_not_end_the_search(path):
    (instance, options), folder = run_of("team"), path.parent / "gone"
    folder.mkdir()
    with counted_turns(0, folder.rmdir), pytest.warns(match="Cannot save") as warned:
        result = lcp_mip.solve(instance, **options, checkpoint=folder / path.name)
    assert (result.team, len(warned)) == (optimum_of("team").team, 1)


def whole_numbers():
    """An instance that is the same, bit for bit, on every machine."""
    case = np.arange(60)[:, None]
    return lcp_mip.Instance(
        case * [1, 3, 5, 8] % [7, 11, 13, 17], case**2 * [1, 2] % [19, 23], case[:, 0] % 16
    )


@pytest.mark.parametrize(
    ("name", "options", "value"),
    [
        ("deep-policy", {"router": None, "policy": "tree:4", "max_bins": 4}, 650 / 60),
        ("deep-router", {"router": "tree:2"}, 617 / 60),
        ("alternating", {"router": "tree:2"}, 617 / 60),  # in a search for seeds that is now gone
        ("deep-team", {"router": "tree:2", "policy": "tree:3", "max_bins": 2}, 573 / 60),
        ("constrained", {"max_deferral": 0.3, "max_ai_share": {"1": 0.2}}, 547 / 60),
    ],
)
def test_a_half_done_checkpoint_of_version_1_resumes(path, name, options, value):
    shutil.copy(DATA / f"checkpoint-v1-{name}.json", path)
    result = lcp_mip.solve(whole_numbers(), **options, checkpoint=path)
    assert (result.status, result.value) == ("optimal", pytest.approx(value))


@pytest.mark.parametrize(
    ("name", "options", "value"),
    [
        ("deep-router", {"router": "tree:2"}, 617 / 60),
        ("constrained", {"max_deferral": 0.3, "max_ai_share": {"1": 0.2}}, 547 / 60),
    ],
)
def test_auto_resumes_on_the_bins_of_version_1(path, monkeypatch, name, options, value):
    limit_work(monkeypatch, 1e-9, features=8.0)
    assert lcp_mip.solve(whole_numbers(), **options).max_bins != "all"
    shutil.copy(DATA / f"checkpoint-v1-{name}.json", path)
    result = lcp_mip.solve(whole_numbers(), **options, checkpoint=path)
    assert (result.max_bins, result.value) == ("all", pytest.approx(value))


def test_short_runs_get_through_every_step_of_auto(path, monkeypatch):
    limit_work(monkeypatch, 0.002)
    instance = noise(300, 6)
    with counted_turns() as whole:
        expected = lcp_mip.solve(instance)
    for _ in whole:
        with counted_turns(len(whole) // 5, ctrl_c):
            result = lcp_mip.solve(instance, checkpoint=path)
        if result.status == "optimal":
            break
    assert expected.finer_thresholds and len(whole) > 20
    assert (result.status, result.max_bins) == ("optimal", expected.max_bins)
    assert result.team == expected.team


def test_a_conflict_is_named_with_a_checkpoint_and_sets_of_many_levels(path):
    rng = np.random.default_rng(0)
    features = pd.DataFrame({"ward": rng.integers(0, 12, 240).astype(str), "x": np.arange(240) % 2})
    instance = lcp_mip.Instance(features, rng.normal(size=(240, 2)))
    caps = {"max_ai_share": {"0": 0.5, "1": 0.9}, "max_share": {"1": 0.4}}
    result = lcp_mip.solve(instance, router=None, levels="groups", **caps, checkpoint=path)
    assert (result.status, len(result.conflict)) == ("infeasible", 2)


@pytest.mark.parametrize("seed", [14, 24])
def test_a_stop_among_sets_of_levels_leaves_no_search_on_the_sets_so_far(path, steer, seed):
    steer(one_table=False, step=1)
    rng = np.random.default_rng(seed)
    wards, x = rng.integers(0, 10, 120).astype(str), rng.integers(0, 3, 120)
    instance = lcp_mip.Instance(pd.DataFrame({"ward": wards, "x": x}), rng.normal(size=(120, 2)))
    options = {"router": None, "levels": "groups", "min_leaf": 25}
    with counted_turns(2, ctrl_c):
        assert lcp_mip.solve(instance, **options, checkpoint=path).status == "interrupted"
    resumed = lcp_mip.solve(instance, **options, checkpoint=path)
    assert resumed.team == lcp_mip.solve(instance, **options).team


def test_a_checkpoint_of_version_1_spares_the_work_that_it_holds(path):
    with counted_turns() as whole:
        expected = lcp_mip.solve(whole_numbers(), max_bins="all")
    shutil.copy(DATA / "checkpoint-v1.json", path)
    with counted_turns() as rest:
        result = lcp_mip.solve(whole_numbers(), max_bins="all", checkpoint=path)
    assert (result.status, result.team) == ("optimal", expected.team)
    assert 0 < len(rest) < len(whole)
