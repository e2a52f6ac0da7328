"""The examples of docs/deploy.md and docs/team-file.md run, in order."""

import json
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

from lcp_mip.core.features import Feature


def test_deploy_page(run):
    _, answers, names = run("deploy.md")
    assert pd.read_csv("decisions.csv")["route"].equals(names["routed"]["route"])
    assert pd.read_csv("pilot.csv")["audit"].min() == 0.2
    assert 0 < names["agreed"] < 1
    assert names["search"].best_params_ == {"teamestimator__policy": "tree:2"}
    assert Path("team.sql").read_text(encoding="utf-8") == answers["sql"]["sql"] + ";\n"


@pytest.mark.filterwarnings("ignore:.*edited by hand")
def test_team_file_page(run):
    text, answers, _ = run("team-file.md")
    keys = [*json.loads(Path("team.json").read_bytes()), *(key.name for key in fields(Feature))]
    assert [key for key in keys if f"`{key}`" not in text] == []
    assert answers["predict"]["edited"] and answers["predict"]["routes"].keys() == {"ai", "human"}
