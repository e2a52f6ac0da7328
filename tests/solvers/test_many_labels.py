"""As many actions and humans as the limits allow: no solver may keep a label in too few bits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.limits import MAX_ACTIONS, MAX_HUMANS
from lcp_mip.core.staff import pooled
from lcp_mip.scoring.cross_fitting import read_log
from tests import oracle
from tests.reduction.long_runs import counted_turns, ctrl_c
from tests.scoring.logs import COLUMNS, QUICK, step_log
from tests.solvers.catalogue import SEEDS, check_result, draw, instance_of, solve
from tests.solvers.search import unpruned
from tests.solvers.search.draws import forced, hurried, with_counts

each_seed = pytest.mark.parametrize("seed", SEEDS)


def padded(data, actions=MAX_ACTIONS, humans=MAX_HUMANS, score=-100):
    """The same problem on the last labels. The others get a `score` that no good team takes."""

    def wide(scores, width):
        return np.pad(scores, ((0, 0), (width - scores.shape[1], 0)), constant_values=score)

    return replace(data, gamma=wide(data.gamma, actions), human=wide(data.human, humans), harm=None)


@each_seed
@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize(
    ("router", "policy", "way"),
    [
        (None, "tree:2", {}),
        (None, "tree:2", {"one_table": True}),
        ("tree:1", "tree:1", {}),
        *(("tree:1", "tree:2", {"engine": engine}) for engine in ("sweeps", "tables", "scans")),
        *((None, "tree:4", {"deep_engine": deep}) for deep in ("crossings", "recursion")),
        (None, "tree:4", {"deep_engine": "recursion", "engine": "scans"}),
    ],
)
def test_every_engine_on_all_actions(steer, seed, counts, router, policy, way):
    data = replace(draw(seed, "levels binary binary", 40, MAX_ACTIONS, 2), harm=None)
    data.gamma[:, -2:] += 0.4
    data = with_counts(data) if counts else data
    best = unpruned.optimum(data, router, policy)
    steer(**forced(**way))
    check_result(solve("search", data, router, policy), best, data, router, policy)


@each_seed
@pytest.mark.parametrize(
    ("router", "policy", "method"),
    [
        ("tree:1", "tree:2", None),
        ("linear:2:1", "linear:1", None),
        ("tree:2", "tree:1", "quadrants"),
        ("tree:2", "tree:2", "quadrants"),
        ("tree:2", "tree:0", "policies"),
    ],
)
def test_every_router_on_all_labels(steer, seed, router, policy, method):
    data = draw(seed, "levels binary", 12, humans=2)
    best, data = oracle.optimum(data, router, policy), padded(data)
    steer(**forced(method=method))
    check_result(solve("search", data, router, policy), best, data, router, policy)


@pytest.mark.parametrize(
    ("solver", "labels"),
    [("path", (MAX_ACTIONS, MAX_HUMANS)), ("flow", (66, 2))],
)
def test_the_mips_keep_limits_on_the_last_labels(solver, labels):
    data, stumps = draw(0, "levels binary", 12, humans=2), ("tree:1", "tree:1")
    data.gamma[:, 1] += 1
    best = oracle.optimum(data, *stumps, max_ai_share={"1": 0.3}, capacity={"h1": 0.4})
    data = padded(data, *labels)
    limits = {"max_ai_share": {str(labels[0] - 1): 0.3}, "capacity": {f"h{labels[1] - 1}": 0.4}}
    result = solve(solver, data, *stumps, **limits)
    check_result(result, best, data, *stumps, **limits)


def test_a_flow_model_of_too_many_labels_is_refused():
    with pytest.raises(lcp_mip.InputError, match="actions, humans"):
        lcp_mip.flow_model(instance_of(padded(draw(0))))


@pytest.fixture(scope="module")
def wide():
    """The last action is best where x is negative, and the last human elsewhere."""
    data = draw(0, "real real", 80)
    low = (data.X["x0"] < 0).to_numpy()[:, None]
    return instance_of(padded(replace(data, gamma=1.0 * low, human=1.0 * ~low), score=0))


@pytest.mark.parametrize("policy", ["tree:2", "logistic"])
def test_the_last_labels_are_printed_saved_and_predicted(wide, policy, tmp_path):
    result = lcp_mip.solve(wide, policy=policy)
    result.team.save(tmp_path / "team.json")
    decisions = lcp_mip.load_team(tmp_path / "team.json").predict(wide)
    assert result.value > 0.95
    assert set(decisions.route) == {"ai", "h255"}
    assert set(map(str, decisions.action.dropna())) == {"255"}
    assert "h255" in str(result) and len(str(result).splitlines()) < 40


def test_a_checkpoint_keeps_the_last_labels(wide, tmp_path, steer):
    steer(**hurried())
    options = {"threads": 1, "checkpoint": tmp_path / "run.json"}
    with counted_turns(2, ctrl_c):
        assert lcp_mip.solve(wide, **options).status == "interrupted"
    resumed = lcp_mip.solve(wide, **options)
    assert resumed.status == "optimal"
    assert resumed.team == lcp_mip.solve(wide, threads=1).team


def staff_of(sizes):
    who = np.repeat([f"p{k:03}" for k in range(len(sizes))], sizes)
    return read_log(step_log(len(who)).assign(who=who), human="who", **COLUMNS)


def test_people_with_enough_cases_keep_their_names():
    log = staff_of([30] * MAX_HUMANS)
    assert len(log.humans) == MAX_HUMANS and "others" not in log.humans
    assert not any("Pooled" in note for note in log.notes)


@pytest.mark.parametrize(
    ("sizes", "reasons"),
    [
        ([20, 20, 40, 50], {"fewer than 30 cases": "'p000', 'p001'"}),
        ([5, 40, 50], {"fewer than 30 cases": "'p000'", "the pool needs 30": "'p001'"}),
        ([31, 32] + [33] * 255, {"at most 256 humans": "'p000', 'p001'"}),
        ([15, 15, 31] + [33] * 255, {"fewer than 30": "'p000', 'p001'", "at most 256": "'p002'"}),
    ],
)
def test_each_pooled_person_is_named_under_the_true_reason(sizes, reasons):
    notes = [note for note in staff_of(sizes).notes if note.startswith("Pooled")]
    for note, (reason, people) in zip(notes, reasons.items(), strict=True):
        assert reason in note and note.endswith(f": {people}.")


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_a_second_outcome_for_a_large_staff_is_scored_and_read_in_silence(tmp_path):
    log = step_log(3600).assign(who=np.arange(3600) % 120, late=np.arange(3600) % 7)
    scored = lcp_mip.cross_fit(log, human="who", also="late", folds=2, **QUICK)
    lcp_mip.write_instance(scored, tmp_path / "cases.csv")
    instance = lcp_mip.read_instance(tmp_path / "cases.csv")
    assert len(instance.humans) == 120 and len(instance.to_table()) == len(pooled(instance))


def test_fit_finds_the_last_of_eighty_actions():
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=4000), np.arange(4000) % 80
    log = pd.DataFrame({"x": x, "action": action, "reward": rng.normal(action == 79, 0.1)})
    found = lcp_mip.fit(log, **QUICK, policy="tree:1", threads=1)
    assert set(found.team.predict(log).action) == {79} and found.heldout.shows_gain
