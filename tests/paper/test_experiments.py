import json
from types import SimpleNamespace as Row

import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem, ttest_rel

from lcp_mip.paper import experiments
from lcp_mip.paper.experiments import reproduce
from lcp_mip.paper.reproduction import Reproduction
from lcp_mip.paper.summary import Mean, paired_p


def test_means_and_paired_tests_are_scipys():
    first, second = np.random.default_rng(0).normal(size=(2, 7))
    assert Mean.of(first).se == pytest.approx(sem(first))
    assert paired_p(first - second) == pytest.approx(ttest_rel(first, second).pvalue)
    assert (paired_p([0.0, 0.0]), paired_p([1.0]), paired_p([1.0, 1.0])) == (None, None, 0)


def test_the_stylized_team_is_doubly_robust():
    reproduction = reproduce("stylized", repeats=2)
    for summary in reproduction.settings.values():
        true = [summary.methods[k].true.value for k in ("human", "dr-ai", "ptc-dr", "hai-dr")]
        assert true == pytest.approx([-1 / 3, 5, 6, 22 / 3], abs=0.08)
    assert reproduction.worst_case["dm-complex"] < 5.1
    assert "7.01 (0.07)" in str(reproduction)
    assert len(reproduction.plot().axes) == 5


def test_a_classification_table_runs_in_four_settings(cli, tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 3))
    pd.DataFrame(X, columns=[*"abc"]).assign(y=X @ [1, -1, 1]).to_csv("t.csv", index=False)
    options = "--data t.csv --repeats 1 --json --plot table.png"
    settings = json.loads(cli("reproduce", "kin8nm", *options.split()).stdout)["settings"]
    written, unconfounded = settings["as written"], settings["unconfounded"]
    assert written["methods"]["hai-dr"]["paper"] == {"value": 0.61, "se": 0.01}
    assert unconfounded["methods"]["hai-dr"]["paper"] is None
    assert written["chosen"]["hai-dr-tuned"][0].startswith("dense")
    assert written["methods"]["hai-dr-tuned"]["true"]["value"] > 0.85
    known, cautious = settings["label known"]["methods"], settings["hidden 9"]["methods"]
    assert known["dr-ai"]["estimated"] == known["dr-ai"]["true"]  # labels give exact scores
    assert cautious["dr-ai"]["estimated"]["value"] < cautious["dr-ai"]["true"]["value"]
    assert known["fit"]["true"]["value"] > 0.85
    assert (tmp_path / "table.png").stat().st_size


def test_regret_falls_with_more_cases(monkeypatch):
    monkeypatch.setattr(experiments, "REGRET_CASES", (100, 4_000))
    reproduction = reproduce("regret", repeats=3)
    assert reproduction.regret_slope < -0.3
    assert 0 < reproduction.regret_slope_se < 1
    assert "Regret falls as n^-" in str(reproduction)
    assert reproduction.plot().axes[0].get_xscale() == "log"


def test_the_slopes_standard_error_is_the_jackknifes():
    cases = np.array([100, 400, 1_600])
    regrets = np.random.default_rng(0).exponential(size=(3, 400)) / np.sqrt(cases)[:, None]

    def summary(count, regret):
        rows = {"class-optimum": Row(values=regret), "hai-dr": Row(values=0 * regret)}
        return Row(training_cases=count, headline="hai-dr", methods=rows)

    def slope(regrets):
        return np.polyfit(np.log(cases), np.log(regrets.mean(axis=1)), 1)[0]

    found = Reproduction("regret", 400, dict(enumerate(map(summary, cases, regrets))), 0, False, {})
    left_out = [slope(np.delete(regrets, seed, axis=1)) for seed in range(400)]
    assert found.regret_slope == pytest.approx(slope(regrets))
    assert found.regret_slope_se == pytest.approx(np.std(left_out) * np.sqrt(399), rel=0.02)


def test_ctrl_c_keeps_the_finished_seeds(cli, monkeypatch):
    run_repeat = experiments.run_repeat

    def interrupted(setting, seed, clock, threads):
        if seed == 1:
            clock.halt("interrupted")
        return run_repeat(setting, seed, clock, threads)

    monkeypatch.setattr(experiments, "REGRET_CASES", (100, 200))
    monkeypatch.setattr(experiments, "run_repeat", interrupted)
    assert "over 1 seed\n" in cli("reproduce", "regret", status=130).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("stylized --repeats 0", "--repeats"), ("stylized --data x.csv", "takes no --data")],
)
def test_bad_options(cli, arguments, cause):
    assert cause in cli("reproduce", *arguments.split(), status=2).stderr
