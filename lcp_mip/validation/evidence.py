"""What a team is evaluated on: an instance, a log of people's decisions, or one of its own."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pandas as pd

from lcp_mip.core.errors import InputError
from lcp_mip.core.frames import as_frame
from lcp_mip.core.instance import CASE, Instance
from lcp_mip.core.names import name_key, position
from lcp_mip.core.record import record_of
from lcp_mip.core.staff import STANDS_FOR
from lcp_mip.core.team import Team
from lcp_mip.core.value_labels import recoded
from lcp_mip.io.instances import read_instance
from lcp_mip.io.tables import read_columns
from lcp_mip.scoring.deployment import cases_of_the_ai
from lcp_mip.scoring.recipe import reward_difference
from lcp_mip.validation.deployed import deployed_instance
from lcp_mip.validation.sources import has_scores, is_pipe

if TYPE_CHECKING:
    from lcp_mip.scoring.scorer import Scorer

Design = Literal["log", "pilot", "deployed"]


class Evidence(NamedTuple):
    instance: Instance
    design: Design = "log"
    notes: Sequence[str] = ()
    scorer: "Scorer | None" = None


def read_evidence(team: Team, cases: Any, asked: Sequence[str], propensity: Any = None) -> Evidence:
    """The cases as an instance. Of a log, it also holds the columns that are `asked` for."""
    if isinstance(cases, str | PathLike):
        cases = _read(team, cases)
    if not isinstance(cases, Instance):
        table = as_frame(recoded(cases, team.features))
        if not has_scores(table):
            return _from_log(team, table, asked, propensity)
        cases = Instance.from_table(table)
    if propensity is not None:
        raise InputError("--propensity needs a log, and this instance is scored already")
    if cases_of_the_ai(cases.features):
        raise InputError(
            "column 'route' shows that an AI decided some of these cases, but they were scored "
            "as people's; evaluate the log itself, not its instance"
        )
    if difference := reward_difference(team.scoring, cases.scoring):
        raise InputError(
            f"the team's own log and this instance were scored in different ways: {difference}; "
            "give the log itself, and it is scored as the team's was"
        )
    return Evidence(cases)


def _read(team: Team, path: str | PathLike[str]) -> Instance | pd.DataFrame:
    if not is_pipe(path) and has_scores(path):
        return read_instance(path, team=team)
    scoring = record_of(team)
    text = [name for name in (scoring.id, scoring.cluster, scoring.human) if name]
    names = [name for name in (*scoring.action_columns, scoring.label) if name]
    return read_columns(path, text=text, names=names, features=team.features)


def _from_log(team: Team, log: pd.DataFrame, asked: Sequence[str], propensity: Any) -> Evidence:
    if team.scoring is None:
        raise InputError(
            "this table has no 'gamma:<action>' columns, and the team does not record how to "
            "score a log; `lcp-mip score` makes an instance from a log"
        )
    team.scoring.require_whole()
    columns = list(log.columns)
    unasked = [*team.scoring.keep, *team.conditions.group_columns()]
    keys = {name_key(name.removeprefix(CASE)) for name in unasked}
    carry = [name for name in columns if name_key(name.removeprefix(CASE)) in keys]
    carry += [columns[position(name, columns, "column")] for name in asked]
    if cases_of_the_ai(log):
        if propensity is not None:
            raise InputError(
                "--propensity does not apply to a log that was written after deployment; a "
                "pilot's chances are in its column 'audit'"
            )
        instance, notes = deployed_instance(team, team.scoring, log, carry)
        return Evidence(instance, "pilot" if STANDS_FOR in instance.cases else "deployed", notes)

    from lcp_mip.scoring.cross_fitting import scorer_like  # loads scikit-learn
    from lcp_mip.scoring.diagnostics import diagnose

    trial = {} if propensity is None else {"propensity": propensity}
    scorer = scorer_like(log, team.scoring, carry=carry, **trial)
    return Evidence(scorer.instance(), notes=diagnose(scorer).cautions, scorer=scorer)
