"""The examples of docs/scoring.md and docs/hidden.md run, and show what those pages say."""


def test_scoring_page(run):
    _, answers, names = run("scoring.md")
    assert answers["score"]["reward_meaning"].endswith("less the action's cost")
    assert names["instance"].actions == ("approve", "decline")
    assert names["labelled"].human.mean(axis=0).tolist() == [-0.75, -5.25]


def test_hidden_page(run):
    text, _, names = run("hidden.md")
    found, log = names["found"], names["log"]
    assert str(found).startswith("People see something")
    keys = found.diagnostics.to_dict()["hidden"]
    assert [key for key in keys if f"`{key}`" not in text] == []
    routes = found.team.predict(log)["route"]
    assert ((routes == "ai") == (log["x"] <= 0)).mean() > 0.9
