"""The examples of docs/deploy.md and docs/team-file.md run, in order."""

import json
import re
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

from lcp_mip import Team, to_sql
from lcp_mip.core.features import Feature
from lcp_mip.core.rules import AI, AtMost, Leaf, Split


def test_deploy_page(run):
    text, answers, names = run("deploy.md")
    assert pd.read_csv("decisions.csv")["route"].equals(names["decisions"]["route"])
    assert pd.read_csv("pilot.csv")["audit"].min() == 0.2
    assert names["search"].best_params_ == {"teamestimator__policy": "tree:2"}
    assert Path("team.sql").read_text(encoding="utf-8") == answers["sql"]["sql"] + ";\n"

    router = Split(AtMost("income", 41_250.0), Leaf(0), Leaf(AI))
    policy = Split(AtMost("debt", 0.35, missing=True), Leaf(0), Leaf(1))
    features = (Feature("income", "number"), Feature("debt", "number"))
    team = Team(router, policy, ("approve", "deny"), ("all",), features)
    assert f"```sql\n{to_sql(team, keep=['id'], dialect='postgres')};\n```" in text


@pytest.mark.filterwarnings("ignore:.*edited by hand")
def test_team_file_page(run, cli):
    text = run("team-file.md")[0]
    saved = json.loads(Path("team.json").read_bytes())
    keys = [*saved, *(key.name for key in fields(Feature))]
    assert [key for key in keys if f"`{key}`" not in text] == []

    edit = json.loads("{" + re.search(r"```json\n(.*?)```", text, re.S)[1] + "}")
    Path("edited.json").write_text(json.dumps(saved | edit), encoding="utf-8")
    command = "predict edited.json instances/logs/stylized.csv -o decisions.csv --json"
    answer = json.loads(cli(*command.split()).stdout)
    assert answer["edited"] and answer["routes"].keys() == {"ai", "human"}
