"""The examples of docs/constraints.md and docs/pyomo.md run, and do what the pages say."""

import pytest

from lcp_mip.core.rules import feature_names


def test_constraints_page(run):
    _, answers, names = run("constraints.md")
    assert [use["met"] for use in answers["solve"]["uses"]] == [True] * 3
    assert names["result"].uses[0].used <= 600
    assert names["result"].free_value > names["result"].value


def test_pyomo_page(run):
    _, answers, names = run("pyomo.md")
    result, instance = names["result"], names["instance"]
    decided = result.team.predict(instance.features)
    read, policy = {feature.name for feature in result.team.features}, result.team.policy
    assert result.status == "optimal" and not {"savings", "property"} <= read
    assert policy.test.feature == "checking" and not {"age", "amount"} & {*feature_names(policy)}
    assert (decided["route"][[3, 14, 15]] == "human").all()
    overtime = max((decided["route"] == "human").sum() - 200, 0)
    assert names["model"].overtime.value == overtime
    assert result.value - result.objective == pytest.approx(0.005 * len(read) + overtime / 10_000)
    assert answers["export"]["sense"] == "maximize"
