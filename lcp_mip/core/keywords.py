"""The keywords of the public functions.

Their types stand here, for editors and type checkers. Their defaults, meanings and checks are those
of the options' dataclasses, from which `with_options` puts them into signatures and docstrings.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import fields
from inspect import Parameter
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar

from lcp_mip.core.declaration import Group, Options

if TYPE_CHECKING:
    from lcp_mip.core.classes import RuleClass
    from lcp_mip.core.clock import Listener
    from lcp_mip.core.constraints import Share
    from lcp_mip.core.instance import Instance
    from lcp_mip.core.rules import Rule
    from lcp_mip.core.team import Team

    ClassSpec = str | RuleClass | Sequence[Rule]
    Constraints = Sequence[Share | Callable[[Instance], Share]]
    Column = Hashable
    Columns = str | Iterable[Column]
    Location = str | PathLike[str]
    NumberByName = Mapping[Any, float]
    ColumnByName = Mapping[Any, Column]
    SignsByName = Mapping[Any, Mapping[Any, int]]
    ValueByName = Mapping[Any, float | str]

Function = TypeVar("Function", bound=Callable[..., Any])


class _ScoreSettings(TypedDict, total=False):
    good: object
    minimize: bool
    exclude: Columns | None
    payoff: Any
    known_reward: NumberByName | None
    action_cost: ValueByName | None
    allowed: ColumnByName | None
    hidden: float | str
    also: Columns | None
    features: Columns | None
    confounders: Columns | None
    id: Column | None
    count: Column | None
    keep: Columns | None
    missing_reward: str
    estimator: str
    reward_model: Any
    propensity_model: Any
    clip: float | None
    folds: int


class _SolveSettings(TypedDict, total=False):
    max_bins: int | str
    levels: str
    min_leaf: int | None
    leaf_penalty: float
    ridge: float
    cost: float | NumberByName
    max_deferral: float | None
    min_deferral: float | None
    capacity: NumberByName | None
    max_ai_share: NumberByName | None
    max_share: ValueByName | None
    parity: NumberByName | None
    action_parity: NumberByName | None
    no_harm: Columns | None
    at_least: ValueByName | None
    at_most: ValueByName | None
    monotone: SignsByName | None
    constraints: Constraints
    allowed: ColumnByName | None
    overlap: str | bool
    solver: str
    formulation: str
    presolve: str | bool
    time_limit: float | None
    threads: int | None
    checkpoint: Location | None
    scheduler: Any
    warm_start: Team | None
    progress: Listener | None


class EstimatorKeywords(_ScoreSettings, _SolveSettings, total=False):
    """Those of `fit` that the estimator takes under the same name, and with the same meaning."""

    test_from: Mapping[str, Any] | None
    current: Column | None
    by: Columns | None
    alternatives: bool


class ScoreKeywords(_ScoreSettings, total=False):
    action: Column | Columns | None
    reward: Column | None
    human: Column | None
    label: Column | None
    propensity: Any
    weight: Column | None
    cluster: Column | None
    seed: int


class SolveKeywords(_SolveSettings, total=False):
    policy: ClassSpec
    router: ClassSpec | None
    seed: int


class CertifyKeywords(SolveKeywords, total=False):
    certify: bool
    alternatives: bool


class LogKeywords(SolveKeywords, ScoreKeywords, total=False):
    """Those that score a log and solve its instance."""


class FitKeywords(LogKeywords, EstimatorKeywords, total=False):
    """Those of `fit`."""


class ReadingKeywords(TypedDict, total=False):
    text: Collection[str]
    decimal: Literal["point", "comma"] | None
    dates: Literal["dmy", "mdy"] | None
    encoding: str | None
    separator: str | None
    sheet: str | None


def with_options(
    keywords: type,
    *declarations: type[Options],
    without: Collection[str] = (),
    defaults: Mapping[str, Any] | None = None,
) -> Callable[[Function], Function]:
    """Spells out a function's `**options` in its signature, and at `{options}` in its docstring.

    They stand in the order of `--help`. `defaults` replace the declared ones. The function gets
    only the options that differ from their defaults.
    """
    declared = {entry.name: entry for each in declarations for entry in fields(each)}
    types = {name: hint.__forward_arg__ for name, hint in keywords.__annotations__.items()}
    added = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=(defaults or {}).get(name, entry.default),
            annotation=types[name],
        )
        for group in Group
        for name, entry in declared.items()
        if name in types and name not in without and entry.metadata.get("group", Group.RUN) == group
    ]

    def spell_out(function: Any) -> Any:
        signature, doc = inspect.signature(function), inspect.getdoc(function) or ""
        *own, _ = signature.parameters.values()
        signature = signature.replace(parameters=[*own, *added])

        @functools.wraps(function)
        def called(*arguments: Any, **given: Any) -> Any:
            if unknown := [name for name in given if name not in signature.parameters]:
                raise TypeError(
                    f"{function.__qualname__}() got an unexpected keyword argument {unknown[0]!r}"
                )
            for each in added:
                value = given.get(each.name, each.empty)
                if type(value) is type(each.default) and value == each.default:
                    del given[each.name]
            return function(*arguments, **given)

        entries = [
            f"{each.name} : {each.annotation}\n    {declared[each.name].metadata['help']}"
            for each in added
            if f"\n{each.name} : " not in doc
        ]
        called.__doc__ = doc.replace("{options}", "\n".join(entries))
        called.__signature__ = signature  # type: ignore[attr-defined]
        return called

    return spell_out
