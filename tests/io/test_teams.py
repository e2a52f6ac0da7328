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
from lcp_mip.core.scorecard import CardLine, Clause, Cutoff, LeadAtMost, Scorecard, Slope, Winner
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
CARD = Scorecard(
    "policy",
    (0, -3),
    (
        CardLine(Slope("age", 20.0, 10.0, 4, missing=2), (0, 2)),
        CardLine((Clause(AtMost("wait", 5_400.0), False),), (0, -4)),
        CardLine((Clause(Equals("ward", "5"), False), Clause(AtMost("band", 0.0, True))), (5, 0)),
        CardLine(
            (Clause(IsMissing("seen"), False), Clause(InSet("ward", ("9",), True), False)), (1, 1)
        ),
    ),
)
ROUTER_CARD = Scorecard("router", (0, 0), (CardLine((Clause(IsMissing("wait")),), (0, 7)),))
SCORED = Team.on(
    INSTANCE,
    router=Split(
        LeadAtMost(ROUTER_CARD, 1, 6),
        Split(LeadAtMost(CARD, None, 0), Leaf(0, 0), Leaf(AI, 2, 0.5)),
        Leaf(0, 1, 0.0),
    ),
    policy=Winner(CARD, (Leaf(0, 2, 0.5), Leaf(1, 0)), (1, 0), Cutoff(1, -9, (1,))),
)


def edited(tmp_path, old, new, team=EVERY_KIND):
    path = tmp_path / "team.json"
    team.save(path)
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")
    return path


@pytest.mark.parametrize("team", [TEAM, LOGISTIC, EVERY_KIND, COLUMN, SCORED])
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
        ('"at_most": 60.0', '"at_most": 1' + "0" * 400, "at_most: expected a finite number"),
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


def test_a_scorecard_stands_once_before_the_rules_with_a_line_for_each_of_its_own(tmp_path):
    SCORED.save(tmp_path / "team.json")
    text = (tmp_path / "team.json").read_text(encoding="utf-8")
    values, rows = json.loads(text), [row.strip(" ,") for row in text.splitlines()]
    assert (values["version"], list(values)[2]) == (3, "scorecards")
    assert values["scorecards"]["policy"]["lines"][1] == {
        "if": {"feature": "wait", "above": "01:30:00", "or_missing": True},
        "points": {"1": -4},
    }
    for line in values["scorecards"]["policy"]["lines"]:
        assert rows.count(json.dumps(line)) == 1


@pytest.mark.parametrize(
    ("old", "new", "decided"),
    [
        ('"edited": false', '"edited": true', [0, 0, None]),
        ('"points": {"1": 2}', '"points": {"1": 3.0}', [0, 1, None]),
        ('"start": {"1": -3}', '"start": {"0": -2, "1": -3}', [0, 1, None]),
        ('"step": 10.0', '"step": 5', [0, 1, None]),
        ('"above": "01:30:00"', '"above": "02:00:00"', [0, 1, None]),
        ('"is_not": "5"', '"equals": 5', [0, 0, None]),
        ('"points": {"all": 7}', '"points": {"human": 7, "ai": 1}', [0, 0, 1]),
        ('"lead_of": null, "at_most": 0', '"lead_of": null, "at_most": 1', [0, None, None]),
        ('"at_most": -9', '"at_most": -2', [1, 0, None]),
    ],
)
def test_an_edit_of_a_scorecard_reaches_each_rule_that_reads_it(tmp_path, old, new, decided):
    with pytest.warns(UserWarning, match="edited by hand"):
        team = load_team(edited(tmp_path, old, new, SCORED))
    assert team.predict(CASES)["action"].equals(pd.Series(decided, dtype="Int64"))
    assert team.router.yes.test.card == team.policy.card


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('{"1": 2}', '{"1": 2.5}', r"policy.lines\[0\].points.1: expected a whole number, got 2.5"),
        ('{"1": 2}', '{"1": NaN}', "expected a whole number, got NaN"),
        ('{"1": 2}', "2", r"lines\[0\].points: expected an object"),
        ('{"1": 2}', '{"2": 2}', r"lines\[0\].points: no action '2'"),
        ('{"1": 2}', '{"1": 1e30}', "points.1: expected a number from -1,000,000,000 to"),
        ('{"1": 2}', '{"1": 249999999}', r"lines\[1\]: a total could pass 1,000,000,000"),
        ('{"all": 7}', '{"all": 7, "human": 1}', "'all' is given points twice"),
        ('{"all": 7}', '{"1": 7}', r"router.lines\[0\].points: no route '1'"),
        ('"feature": "age"', '"feature": "aged"', r"lines\[0\].feature: no feature 'aged'"),
        ('"feature": "age"', '"feature": "ward"', "feature: a slope needs a column of numbers"),
        ('"step": 10.0', '"step": 0', r"lines\[0\].step: a step must be above 0"),
        ('"step": 10.0', '"step": 1e308', "step: steps of 1e.308 cannot be counted"),
        ('"max_steps": 4', '"max_steps": 0', "max_steps: expected a number from 1"),
        ('"max_steps": 4', '"steps": 4', "'steps' does not belong here"),
        ('"is_not": "5"', '"is_not": "6"', r"lines\[2\].if\[0\].is_not: no level '6'"),
        ('"is_not": "5"', '"is_not": "5", "equals": "2"', "'equals' does not belong here"),
        ('{"is_missing": "wait"}', "[]", "if: a line needs a test"),
        ('{"is_missing": "wait"}', '{"sum": [], "at_most": 1}', "'sum' does not belong here"),
        ('"router": {', '"mine": {', "scorecards: the key 'mine' does not belong"),
        ('"scorecard": "router"', '"scorecard": "mine"', "router.if.scorecard: there is no"),
        ('"at_most": 6', '"at_most": 6.5', "router.if.at_most: expected a whole number"),
        ('"lead_of": "all"', '"lead_of": "1"', "router.if.lead_of: no route '1'"),
        ('"highest_of": ["1", "0"]', '"highest_of": []', "list at least one action"),
        ('"policy",\n    "highest_of"', '"router", "highest_of"', "only the policy's scorecard"),
        ('{"action": "1"', '{"action": "0"', "leaves: the scorecard gives the action"),
        (
            '"gate": null',
            '"gate": {"if": {"scorecard": "policy", "lead_of": null, "at_most": 1}}',
            "gate.if.scorecard: the gate cannot read a scorecard",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_in_a_scorecard_is_a_clear_error(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=f"team.json.*{cause}"):
        load_team(edited(tmp_path, old, new, SCORED))


def test_the_scorecard_in_the_manual_decides_as_it_says():
    manual = (Path(__file__).parents[2] / "docs" / "team-file.md").read_text(encoding="utf-8")
    shown = manual[manual.index('"scorecards": {') :].partition("```")[0]
    cases = pd.DataFrame({"age": [29, 50, None, 99], "debt": [0.1, 0.1, 0.1, None], "income": 1})
    cases["home"] = ["rented", "owned", "owned", "owned"]  # the totals are -6, 4, 2 and 1
    features = tuple(
        Feature.of(column) for _, column in Instance(cases, np.eye(4)).features.items()
    )
    values = team_to_dict(Team(None, Leaf(0), ("deny", "approve"), ("all",), features))
    team = team_from_dict(values | json.loads("{" + shown + "}"))
    assert team.predict(cases)["action"].fillna("").tolist() == ["deny", "approve", "", ""]


def test_two_scorecards_of_one_role_are_not_saved_as_one():
    with pytest.raises(InputError, match="one scorecard for the policy"):
        team_to_dict(replace(SCORED, policy=replace(SCORED.policy, card=replace(CARD, lines=()))))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("team", [LOGISTIC, EVERY_KIND, COLUMN, SCORED])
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
