"""The tables of values add up, to their printed digits."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from lcp_mip import evaluate, fit
from lcp_mip.report.outcome import PER, Outcome
from lcp_mip.report.standing import Standing
from lcp_mip.report.tables import label_table, side_by_side
from lcp_mip.validation.intervals import Estimate


def printed(cell):
    return Decimal(cell.partition(" (")[0].replace(",", ""))


@pytest.mark.parametrize("cases", [None, PER])
@pytest.mark.parametrize("minimize", [False, True])
def test_the_team_less_a_rival_is_the_gain(cases, minimize):
    rng = np.random.default_rng(0)
    outcome = Outcome(minimize=minimize, least=-minimize, most=1 - minimize)
    sign = -1 if minimize and not cases else 1

    def around(value):
        half = 10 ** rng.uniform(-4, 0)
        return (
            Estimate(value, value - half, value + half) if rng.random() < 0.8 else Estimate(value)
        )

    for own, *others in rng.uniform(-0.3, 1.3, (500, 4)) - minimize:
        rivals = [(around(other), around(own - other)) for other in others]
        team, cells = side_by_side(outcome, around(own), rivals, cases)
        for (value, gain), other in zip(cells, others, strict=True):
            assert printed(team) - printed(value) == sign * printed(gain)
            assert 0 <= printed(value) <= (cases or 1)
            true = np.clip(outcome.signed(other), 0, 1) * (cases or 1)
            assert abs(float(printed(value)) - true) <= 1.5 * 10 ** printed(value).as_tuple()[2]


@pytest.mark.parametrize("seed", range(4))
def test_a_fits_figures_add_up_where_scores_leave_the_range(seed):
    rng = np.random.default_rng(seed)
    x, action = rng.normal(size=300), rng.integers(2, size=300)
    log = pd.DataFrame({"x": x, "action": action, "won": (action == (x > 0)) * 1})
    roles = {"action": "action", "reward": "won", "propensity": 0.5, "reward_model": "linear"}
    found = fit(log, **roles, router="tree:1", policy="tree:1", min_deferral=0.1 * (seed % 2))
    held, checked = found.heldout, evaluate(found.team, log[1:])
    assert held.team.value <= 1
    assert held.team.value - held.human.value == pytest.approx(held.gain_over_human.value)
    assert held.team.value - held.ai.value == pytest.approx(held.gain_over_ai.value)
    for standing in Standing.of(found), Standing.of(checked):
        for cases in None, PER:
            (_, team, _), *rivals = standing.table(cases).rows
            assert all(printed(team) - printed(value) == printed(gain) for _, value, gain in rivals)
        assert float(printed(rivals[0][2])) == pytest.approx(PER * standing.gain.value, abs=0.5)


def test_of_many_labels_the_table_has_those_that_fare_worst():
    truth = np.arange(900) % 30
    log = pd.DataFrame({"x": truth < 15, "said": np.where(truth < 25, 0, truth), "truth": truth})
    found = fit(log, action="said", label="truth", router="none", policy="tree:0", heldout=False)
    table = label_table(found.groups["truth"], Outcome.of(found.team))
    assert len(table.rows) == 20 and "the 20 of 30" in table.header[0]
    assert {"25", "26", "27", "28", "29"} <= {row[0] for row in table.rows[:6]}
    assert "and 2 other groups" in " ".join(str(found).split())
