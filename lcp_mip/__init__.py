"""Provably optimal human-AI teams from a log of decisions.

The modules here hold the nouns: instance, rules, team, problem and result. Data flows through the
packages in this order:

    scoring                 a log becomes an instance
    splits                  its features become codes
    search, mip, gradient   a solver chooses rules
    solving                 drives those two steps, and checks the team to make a result
    evaluation, fitting     teams are valued, and chosen, on held-out cases
    paper                   the paper's experiments

`files` reads and writes, and `report` and `cli` present.
"""

from importlib import import_module
from typing import Any

# Names load on first use, so that `lcp-mip --help` pays for no numerical library.
_HOMES = {
    "Candidates": "core.classes",
    "Linear": "core.classes",
    "Share": "core.constraints",
    "InputError": "core.errors",
    "TeamEstimator": "estimator",
    "compare": "validation.comparison",
    "evaluate": "validation.evaluation",
    "fit": "validation.fitting.fit",
    "frontier": "validation.frontier",
    "read_instance": "io.instances",
    "write_instance": "io.instances",
    "read_table": "io.tables",
    "load_team": "io.teams",
    "polish": "solving.polishing",
    "Instance": "core.instance",
    "flow_model": "solving.flow_model",
    "write_report": "report.html",
    "to_sql": "report.sql",
    "Result": "core.result",
    "cross_fit": "scoring.cross_fitting",
    "solve": "solving.solve",
    "Team": "core.team",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lcp_mip' has no attribute {name!r}")
    return getattr(import_module(f"lcp_mip.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
