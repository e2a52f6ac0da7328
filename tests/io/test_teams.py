import json
from pathlib import Path

import numpy as np
import pytest

from lcp_mip import InputError, Team, load_team, read_instance
from lcp_mip.core.features import Feature
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import (
    AI,
    OPEN,
    AtMost,
    Equals,
    Highest,
    IsMissing,
    Leaf,
    Split,
    SumAtMost,
    Term,
    leaves,
)

DATA = Path(__file__).parent / "data"  # written by version 1, and never to be written again
SUM = (Term("age", 0.1 + 0.2, fill=40.0), Term("town", -2.0, "Köln"))
TEAM = Team(
    gate=Split(IsMissing("age"), Leaf(1, 1, 0.5), Leaf(OPEN)),
    router=Split(
        Equals("town", "01", missing=True),
        Leaf(0, 2, 1.25),
        Split(AtMost("age", np.nextafter(60, 61)), Leaf(AI, 2, -3.0), Leaf(1, 1, 1e-7)),
    ),
    policy=Split(SumAtMost(SUM, 9.0), Leaf(0), Leaf(1)),
    actions=("call", "wait"),
    humans=("Ann", "Bo"),
    features=(Feature("age", "number"), Feature("town", "text", ("01", "Köln", "Leeds"))),
    conditions=Conditions(
        cost={"Ann": 0.5}, max_deferral=0.6, max_ai_share={"call": 0.25}, min_leaf=1
    ),
    trained_on="a fingerprint",
)
LOGISTIC = Team(
    None, Highest((Leaf(0), Leaf(1)), (SUM, ()), (-0.0, 9.0)), TEAM.actions, (), TEAM.features
)


@pytest.mark.parametrize("team", [TEAM, LOGISTIC])
def test_round_trip(tmp_path, team):
    team.save(tmp_path / "team.json")
    found = load_team(tmp_path / "team.json")
    assert (found, found.trained_on) == (team, team.trained_on)
    assert list(map(vars, leaves(found.router or found.policy))) == list(
        map(vars, leaves(team.router or team.policy))
    )


def test_version_1_files_still_open():
    team, instance = load_team(DATA / "team-v1.json"), read_instance(DATA / "instance-v1.csv")
    assert team == TEAM
    assert (instance.actions, instance.humans) == (team.actions, team.humans)
    assert instance.weight.tolist() == [1, 2, 1, 1, 0.5, 1]
    decisions = team.predict(instance).fillna("")
    assert decisions["route"].tolist() == ["fixed", "Ann", "Ann", "ai", "ai", "Bo"]
    assert decisions["action"].tolist() == ["wait", "", "", "call", "wait", ""]


def test_reformatting_is_no_edit(tmp_path):
    values = json.loads((DATA / "team-v1.json").read_bytes())
    text = json.dumps(values, sort_keys=True).replace("9.0", "9")
    (tmp_path / "team.json").write_text(text, encoding="utf-16")
    assert load_team(tmp_path / "team.json") == TEAM


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"at_most": 9.0', '"at_most": 9.5', "damaged or was edited"),
        ('"at_most": 9.0', '"at_most": NaN', "damaged or was edited"),
        ('"action": "call"', '"action": "wait"', "damaged or was edited"),
        ('"checksum"', '"sum"', "damaged or was edited"),
        ('"version": 1', '"version": "1"', "damaged or was edited"),
        ('"version": 1', '"version": 2', "has version 2.*upgrade lcp-mip"),
        ('"lcp-mip team"', '"other"', "not a team file"),
        ('"policy": {', '"policy": ', r"is damaged, or not a team file \(JSON\).*line"),
        ("{", "[" * 100_000, "is damaged"),
    ],
    ids=lambda text: text[:20],
)
def test_an_edit_is_a_clear_error(tmp_path, old, new, cause):
    text = (DATA / "team-v1.json").read_text(encoding="utf-8")
    (tmp_path / "team.json").write_text(text.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(InputError, match=f"team.json.*{cause}"):
        load_team(tmp_path / "team.json")
