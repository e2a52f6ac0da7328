"""The examples of docs/constraints.md and docs/pyomo.md run, and do what the pages say."""


def test_constraints_page(run):
    _, answers, names = run("constraints.md")
    assert [use["met"] for use in answers["solve"]["uses"]] == [True] * 3
    assert names["result"].uses[0].used <= 600
    assert names["result"].free_value > names["result"].value


def test_pyomo_page(run):
    _, answers, names = run("pyomo.md")
    result, instance = names["result"], names["instance"]
    decided = result.team.predict(instance.features)
    read = {feature.name for feature in result.team.features}
    assert result.status == "optimal" and len(read) <= 2 and "age" not in read
    assert (decided["route"][[3, 14, 15]] == "human").all()
    assert (decided["action"] == "approve").sum() <= 150 or (
        decided["route"] == "human"
    ).sum() >= 400
    assert answers["export"]["sense"] == "maximize"
