"""The examples of docs/solving.md."""


def test_the_examples_run(run):
    names = run("solving.md")[2]
    assert names["best"].value >= names["by_tree"].value
    assert names["deferring"].policy == "column:model"
    assert names["deferring"].value >= names["deferring"].human_value
