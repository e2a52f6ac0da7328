"""The examples of docs/solving.md."""


def test_the_examples_run(run):
    names = run("solving.md")[2]
    assert names["best"].value >= names["by_tree"].value


def test_alternatives_page(run):
    text, answers, _ = run("alternatives.md")
    assert all(f"`{key}`" in text for key in answers["solve"]["alternatives"]["checking"])


def test_scorecards_page(run):
    assert run("scorecards.md")[1]["solve"]["policy"] == "scorecard:8"
