"""A `scoring` record that `score` did not write."""

import json
from dataclasses import FrozenInstanceError

import numpy as np
import pytest

import lcp_mip
from lcp_mip import InputError
from lcp_mip.core.record import ScoringRecord
from lcp_mip.scoring.options import ScoreOptions
from tests.scoring.logs import QUICK, step_log

PARTS = np.random.default_rng(0).normal(size=(3, 200, 2))


def instance(scoring):
    return lcp_mip.Instance(PARTS[0], PARTS[1], PARTS[2, :, 0], scoring=scoring)


def test_what_a_record_lacks_is_an_error_only_where_it_is_needed(tmp_path):
    team = lcp_mip.solve(instance({"by": "hand"}), policy="tree:1").team
    team.save(tmp_path / "team.json")
    team = lcp_mip.load_team(tmp_path / "team.json")
    assert team.scoring == {"by": "hand"} and len(team.predict(PARTS[0])) == 200
    fits = [lcp_mip.fit(instance(record), policy="tree:1") for record in ({"by": "hand"}, None)]
    assert fits[0].team == fits[1].team and fits[0].hidden == fits[1].hidden
    with pytest.raises(InputError, match="`scoring` record has no"):
        lcp_mip.evaluate(team, step_log())


def test_every_option_of_scoring_is_a_field_of_the_frozen_record():
    record = lcp_mip.cross_fit(step_log(100), **QUICK).scoring
    assert {entry.name for entry in ScoreOptions.declared()} <= set(record)
    assert ScoringRecord.of(json.loads(json.dumps(dict(record)))).actions == record.actions
    with pytest.raises(FrozenInstanceError):
        record.minimize = True


@pytest.mark.parametrize(
    "record",
    [
        "grf",
        {"reward_range": [0]},
        {"actions": 2},
        {"actions": [2]},
        {"doubts": "no"},
        {"folds": "five"},
        {"known_reward": {"wait": "none"}},
        {"hidden_test": {"strength": "great"}},
        {"hidden_test": {"other": 1}},
    ],
)
def test_a_record_that_makes_no_sense_is_refused(record):
    with pytest.raises(InputError, match="`scoring` record"):
        instance(record)


@pytest.mark.filterwarnings("ignore:.*edited")
def test_no_edit_of_a_teams_record_gives_a_traceback(tmp_path):
    path, log = tmp_path / "team.json", step_log(100)
    lcp_mip.solve(lcp_mip.cross_fit(log, **QUICK), policy="tree:1").team.save(path)
    saved = json.loads(path.read_text())
    record, refused = saved["scoring"], 0
    for key in record:
        for edit in {k: record[k] for k in record if k != key}, record | {key: {"other": 1}}:
            path.write_text(json.dumps(saved | {"scoring": edit}))
            try:
                str(lcp_mip.evaluate(lcp_mip.load_team(path), log))
            except InputError:
                refused += 1
    assert refused > len(record)
