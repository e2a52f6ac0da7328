"""The team file: what is saved comes back, old files open, and edits are checked."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lcp_mip import InputError, Instance, Team, evaluate, load_team, read_instance, solve
from lcp_mip.core.features import Feature
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import (
    AI,
    OPEN,
    AtMost,
    Equals,
    FromColumn,
    Highest,
    InSet,
    IsMissing,
    Leaf,
    Split,
    SumAtMost,
    Term,
    leaves,
)
from lcp_mip.io.teams import team_from_dict, team_to_dict

DATA = Path(__file__).parent / "data"  # written by earlier releases, and never to be written again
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
CASES = pd.DataFrame(
    {
        "age": [30, 50, 70],
        "ward": pd.Categorical([2, 5, 9]),
        "seen": pd.to_datetime(["2024-01-01", "2024-03-02", "2024-06-03"]),
        "wait": pd.to_timedelta(["1h", "2h", None]),
        "band": pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True),
        "model": [1, 0, 1],
    }
)
INSTANCE = Instance(
    CASES, np.eye(3, 2), np.zeros(3), action_values=[0, 1], scoring={"reward": "y", "keep": ["a"]}
)
EVERY_KIND = Team.on(
    INSTANCE,
    router=Split(
        InSet("ward", ("2", "5")),
        Split(AtMost("seen", 19_760.5), Leaf(0, 1, 0.0), Leaf(AI, 1, 0.5)),
        Split(AtMost("wait", 5_400.0, True), Leaf(AI, 1, 0.5), Leaf(0, 0)),
    ),
    policy=Split(
        AtMost("age", 60.0),
        Leaf(0, cases=1, value=0.5, took=1, low=0.25, high=0.75),
        Split(AtMost("band", 1.5), Leaf(1, 1, 0.5), Leaf(0, 0)),
    ),
    conditions=Conditions(
        action_parity={"ward": 0.1}, no_harm=["ward"], at_most={"y": "today"}, at_least={"z": 1}
    ),
)
COLUMN = Team.on(INSTANCE, None, FromColumn("model", ("0", "1"), (Leaf(0, 1, 0.5), Leaf(1, 2))))


def edited(tmp_path, old, new, team=EVERY_KIND):
    path = tmp_path / "team.json"
    team.save(path)
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")
    return path


@pytest.mark.parametrize("team", [TEAM, LOGISTIC, EVERY_KIND, COLUMN])
def test_round_trip(tmp_path, team):
    team.save(tmp_path / "team.json")
    assert asdict(load_team(tmp_path / "team.json")) == asdict(team)


def test_a_handmade_file_of_version_1_opens():
    team, instance = load_team(DATA / "team-v1.json"), read_instance(DATA / "instance-v1.csv")
    assert asdict(team) == asdict(TEAM)
    decisions = team.predict(instance).fillna("")
    assert decisions["route"].tolist() == ["fixed", "Ann", "Ann", "ai", "ai", "Bo"]
    assert decisions["action"].tolist() == ["wait", "", "", "call", "wait", ""]


@pytest.mark.parametrize("name", ["tree", "linear", "logistic", "gate", "humans"])
def test_solved_teams_of_version_1_open_whole_and_decide_as_they_did(name):
    folder = DATA / "teams-v1"
    team, instance = load_team(folder / f"{name}.json"), read_instance(folder / "instance.csv")
    old, new = json.loads((folder / f"{name}.json").read_bytes()), team_to_dict(team)
    assert new["terms"].items() >= old["terms"].items()
    pairs = zip(new["features"], old["features"], strict=True)
    assert all(feature.items() >= before.items() for feature, before in pairs)
    assert (team.trained_on, team.edited) == (old["trained_on"], False)
    assert all(leaf.value is not None for leaf in leaves(team.policy))
    assert team.drift(instance) == [] != team.drift(instance.features.assign(dose=None, town=None))

    decisions = team.predict(instance).fillna("")
    then = pd.read_csv(folder / "decisions.csv")[name]
    assert (decisions["route"] + ":" + decisions["action"]).tolist() == then.tolist()
    if len(team.humans) == 1:
        instance = Instance(instance.features, instance.gamma, instance.human[:, 0])
    first = leaves(team.gate or team.router)
    in_sample = sum(leaf.cases * leaf.value for leaf in first) / len(instance)
    assert evaluate(team, instance).value == pytest.approx(in_sample)


def test_files_of_version_2_open_whole_and_decide_as_they_did(tmp_path):
    folder, value = DATA / "teams-v2", pytest.approx(1.1074688922249512)
    team, instance = load_team(folder / "team.json"), read_instance(folder / "instance.csv")
    assert team_to_dict(team) == json.loads((folder / "team.json").read_bytes())
    assert team.predict(instance).to_csv(index=False) == (folder / "decisions.csv").read_text()
    assert solve(instance, max_bins="all").team == team
    assert evaluate(team, instance).value == value
    assert evaluate(team, folder / "log.csv").value == value
    checkpoint = shutil.copy(folder / "checkpoint.json", tmp_path)
    assert (
        solve(instance, max_bins="all", router="tree:2", checkpoint=checkpoint).status == "optimal"
    )


def test_reformatting_is_no_edit(tmp_path):
    values = json.loads((DATA / "team-v1.json").read_bytes())
    text = json.dumps(values, sort_keys=True).replace("9.0", "9")
    (tmp_path / "team.json").write_text(text, encoding="utf-16")
    assert asdict(load_team(tmp_path / "team.json")) == asdict(TEAM)


@pytest.mark.parametrize(
    ("old", "new", "decided"),
    [
        ('"at_most": 60.0', '"at_most": 75', [None, 0, 0]),
        ('"action": "1"', '"action": 0', [None, 0, 0]),
        ('"at_most": "mid"', '"at_most": "Low"', [None, 0, 0]),
        ('"at_most": "2024-02-07 12:00:00"', '"at_most": "2023-12-31"', [0, 0, 1]),
        ('"01:30:00", "or_missing": true', '"2:00"', [None, 0, None]),
        ('"in": ["2", "5"]', '"in": [5]', [0, 0, 1]),
        ('"route": "ai"', '"route": "human"', [None, None, 1]),
    ],
)
def test_a_valid_edit_loads_says_so_and_loses_the_figures(tmp_path, old, new, decided):
    path = edited(tmp_path, old, new)
    with pytest.warns(UserWarning, match="team.json: this team was edited by hand"):
        team = load_team(path)
    assert team.predict(CASES)["action"].equals(pd.Series(decided, dtype="Int64"))
    assert "not proved optimal" in str(team) and "value" not in str(team)
    assert {leaf.cases for leaf in leaves(team.router) + leaves(team.policy)} == {None}

    team.save(path)
    with pytest.warns(UserWarning, match="edited"):
        assert load_team(path).edited


@pytest.mark.filterwarnings("ignore:.*edited by hand")
def test_a_column_that_an_edit_leaves_unread_is_not_needed(tmp_path):
    values = team_to_dict(replace(EVERY_KIND, router=None)) | {"policy": {"action": "1"}}
    (tmp_path / "team.json").write_text(json.dumps(values))
    assert load_team(tmp_path / "team.json").predict({"other": [1]})["action"].tolist() == [1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"at_most": 60.0', '"at_most": NaN', "policy.if.at_most: expected a finite number"),
        ('"at_most": 60.0', '"at_most": "60"', 'expected a finite number, got "60"'),
        ('"at_most": 60.0', '"at_most": true', "expected a finite number, got true"),
        ('"at_most": 60.0', '"at_most": 1' + "0" * 400, "is damaged"),
        ('"at_most": 60.0', '"at_least": 60', "'at_least' does not belong here"),
        ('"at_most": 60.0', '"at_most": 60, "at_most": 70', "'at_most' stands twice"),
        ('"at_most": 60.0', '"equals": "60"', "'age' is a number column"),
        ('"at_most": "mid"', '"at_most": "top"', "policy.else.if.at_most: no level 'top'"),
        ('"2024-02-07 12:00:00"', '"7 Feb"', "'7 Feb' is not a date"),
        ('"in": ["2", "5"]', '"in": ["2", "6"]', r"router.if.in\[1\]: no level '6'"),
        ('"in": ["2", "5"]', '"in": []', "at least one level"),
        ('"feature": "age"', '"feature": "ages"', "no feature 'ages'; did you mean 'age'"),
        ('"action": "1"', '"action": "2"', "policy.else.then.action: no action '2'"),
        ('"route": "ai"', '"route": "Cy"', "no route 'Cy'"),
        ('"or_missing": true', '"or_missing": "no"', "expected true or false"),
        ('"then": {"route": "all", "cases": 1, "value": 0.0},', "", "the key 'then' is missing"),
        ('"actions": ["0", "1"]', '"actions": ["1", "0"]', "action_values: these must be"),
        ('"kind": "number"', '"kind": "integer"', r"features\[3\].kind: no kind 'integer'"),
        ('"max_deferral": null', '"max_deferral": 2', "terms: --max-deferral"),
        ('"version": 2', '"version": "2"', "no version '2'"),
        ('"version": 2', '"version": 4', "has version 4.*upgrade lcp-mip"),
        ('"lcp-mip team"', '"other"', "not a team file"),
        ('"policy": {', '"policy": ', r"is damaged, or not a team file \(JSON\).*line"),
        ("{", "[" * 100_000, "is damaged"),
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_file_is_a_clear_error(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=f"team.json.*{cause}"):
        load_team(edited(tmp_path, old, new))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("team", [LOGISTIC, EVERY_KIND, COLUMN])
def test_any_wrong_value_gives_an_error_or_a_team_that_prints(team):
    def damaged(value):
        yield from ("x", -1, [[]])
        if isinstance(value, dict | list):
            for key in value if isinstance(value, dict) else range(len(value)):
                for member in damaged(value[key]):
                    changed = value.copy()
                    changed[key] = member
                    yield changed

    refused = 0
    for values in damaged(team_to_dict(team)):
        try:
            assert "edited" in str(team_from_dict(values)) or values == team_to_dict(team)
        except InputError:
            refused += 1
    assert refused > 100
