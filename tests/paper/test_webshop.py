import json

import numpy as np
import pytest

from lcp_mip import InputError
from lcp_mip.paper.experiments import reproduce
from lcp_mip.paper.webshop import webshop_population


def trip(path, *steps, asin="GOAL", name="Red Mug"):
    """A step is a page and the item on it."""
    goal = {
        "asin": asin,
        "name": name,
        "instruction_text": "a red mug under 20 dollars",
        "category": "garden",
        "query": "mugs",
        "attributes": ["red"],
        "price_upper": 20.0,
        "goal_options": [],
    }
    content = {"keywords": ["red", "mug"], "page": 1, "options": {}}
    views = [{"page": p, "goal": goal, "content": content | {"asin": item}} for p, item in steps]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, views)) + "\n")


SEARCH = "search_results", None
STEPS = (
    *(("index", None), SEARCH, ("item_page", "A"), ("item_sub_page", "A"), ("item_page", "A")),
    *(SEARCH, ("item_page", "GOAL"), ("done", "GOAL")),
)


def test_a_visit_is_a_decision_with_the_papers_rewards(tmp_path):
    trip(tmp_path / "1.jsonl", *STEPS)
    trip(tmp_path / "2.jsonl", ("item_page", "GOAL"), SEARCH, ("item_page", "B"), ("done", "B"))
    trip(tmp_path / "3.jsonl", ("item_page", "C"))
    population = webshop_population(tmp_path)
    assert population.human_choice.tolist() == [0, 1, 0, 1, 0]
    assert population.truth().human[:, 0].tolist() == [1, 3, -1, -1, 1]
    assert population.group.tolist() == [0, 0, 1, 1, 2]


def test_what_a_mac_adds_to_an_archive_is_no_trip(tmp_path):
    trip(tmp_path / "trips" / "1.jsonl", *STEPS)
    for folder in tmp_path / "__MACOSX" / "trips", tmp_path / "trips":
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "._1.jsonl").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X")
    assert webshop_population(tmp_path).group.tolist() == [0, 0]


def test_the_answer_is_no_feature(tmp_path):
    trip(tmp_path / "a" / "1.jsonl", *STEPS)
    trip(tmp_path / "b" / "1.jsonl", *STEPS, asin="A", name="Other")
    first, second = (webshop_population(tmp_path / name) for name in "ab")
    assert first.features.equals(second.features)
    assert (first.outcomes != second.outcomes).all()


@pytest.mark.parametrize("line", ["{not json", "[]", '{"page": "item_page"}'])
def test_a_damaged_line_is_named(tmp_path, line):
    (tmp_path / "1.jsonl").write_text('{"page": "index"}\n' + line)
    with pytest.raises(InputError, match=r"1\.jsonl, line 2"):
        webshop_population(tmp_path)


def test_too_little_data_is_refused(tmp_path):
    with pytest.raises(InputError, match="folder of .jsonl"):
        webshop_population(tmp_path)
    trip(tmp_path / "1.jsonl", *STEPS)
    with pytest.raises(InputError, match="too few"):
        reproduce("webshop", data=tmp_path)


def test_the_experiment_keeps_trips_whole_and_says_what_it_has_not_met(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(80):
        passed = [step for k in range(number % 3) for step in (SEARCH, ("item_page", f"A{k}"))]
        goal = rng.choice(["A0", "GOAL"], p=[0.2, 0.8])
        trip(tmp_path / f"{number}.jsonl", *passed, *STEPS[-3:], asin=goal)
    cases, training = webshop_population(tmp_path).split(0)
    assert not set(cases.group[:training]) & set(cases.group[training:])
    reproduction = reproduce("webshop", data=tmp_path, repeats=1)
    rows = reproduction.settings["real humans"].methods
    assert rows["oracle"].true.value == pytest.approx(cases.outcomes[training:].max(axis=1).mean())
    assert rows["oracle"].true.value > rows["human"].true.value
    assert "never met the real" in " ".join(str(reproduction).split())
