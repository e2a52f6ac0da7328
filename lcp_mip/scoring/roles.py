"""Which column of a log plays which role."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.declaration import flag
from lcp_mip.core.errors import InputError, located
from lcp_mip.core.ids import is_id_like
from lcp_mip.core.instance import CASE, GAMMA, HUMAN
from lcp_mip.core.names import listing, position
from lcp_mip.scoring.clocks import clocks_in
from lcp_mip.scoring.options import ScoreOptions
from lcp_mip.scoring.recipe import label_column

_LISTED = ("features", "exclude", "confounders", "keep", "also")
_WRITTEN = ("action", "reward", "propensity", "human", "estimator")  # case: columns of scoring
_RESERVED = (*_WRITTEN, "id", "weight", "cluster", "cost", "metadata")


@dataclass(frozen=True)
class Roles:
    """`single` maps action, reward and the like to columns, `carried` maps `case:` names to them.

    `answers` are the action columns: one, or with labels one per person. Of the `id_like` columns,
    those that repeat are `confounders`, and the models read them as text. The others are `unread`,
    and only tested for confounding. So are the id, the cluster, and the column of who decided, of
    which the models read the people with enough cases. `clocks` are the confounders that only tell
    when a case came.
    """

    single: dict[str, str]
    answers: tuple[str, ...]
    also: tuple[str, ...]
    carried: dict[str, str]
    confounders: tuple[str, ...]
    features: tuple[str, ...]
    id_like: tuple[str, ...]
    unread: tuple[str, ...]
    clocks: tuple[str, ...]
    kept: tuple[str, ...]

    @property
    def timed(self) -> tuple[str, ...]:
        """The columns whose order may be that of time."""
        return (*self.clocks, *(name for name in self.unread if name != self.single.get("human")))

    @property
    def notes(self) -> Iterator[str]:
        """Sentences on the columns that rules do not get."""
        if self.id_like:
            yield (
                f"Rules never split on what looks like an id: {listing(self.id_like)}. If one is a "
                "real feature, name it in --features."
            )
        if hidden := [name for name in self.clocks if name not in (*self.features, *self.kept)]:
            yield (
                f"Rules do not split on when a case came, since every new case comes later: "
                f"{listing(hidden)}. If one describes the case, name it in --features."
            )


def roles_of(table: pd.DataFrame, options: ScoreOptions) -> Roles:
    columns = list(table.columns)
    if scored := [name for name in columns if name.startswith((GAMMA, HUMAN))]:
        raise InputError(
            f"column {scored[0]!r} makes this an instance, not a log; solve it as it is"
        )
    if np.ndim(options.action) and len(options.action) == len(table) > len(columns):
        raise InputError("--action needs the name of one column of the log")
    answers = columns_named(options.action, columns, "action")
    if len(answers) > 1 and options.label is None:
        raise InputError(
            "--action names several columns. If they are decisions made together, combine them "
            "into one column of joint actions, such as 'mail+call'. If they are several people's "
            "answers, give --label"
        )
    if len(answers) > 1 and options.human is not None:
        raise InputError("--action has a column per person, so it cannot go with --human")
    if len(answers) > 1 and options.also:
        raise InputError(
            "--action has a column per person, so the log does not say whose answer the outcome "
            "in --also followed; give only the column of the answer that was acted on"
        )
    single = {"action": answers[0], **_single_roles(columns, options)}
    listed = {role: columns_named(getattr(options, role), columns, role) for role in _LISTED}
    _refuse_conflicts(single, listed | {"action": answers})

    carried = {n: n for n in columns if n.startswith(CASE) and n not in listed["exclude"]}
    carried |= {CASE + name.removeprefix(CASE): name for name in listed["keep"]}
    for role in _WRITTEN:
        if (name := carried.pop(CASE + role, None)) and name not in single.values():
            raise InputError(f"scoring writes '{CASE}{role}' itself; rename the column {name!r}")
    for role in ("id", "weight", "cluster"):
        if name := single.get(role):
            carried[CASE + role] = name
        elif carried.get(CASE + role) == role:
            raise InputError(f"--keep {role} would act as --{role}; use that, or rename the column")

    if "label" in single:
        carried[label_column(single["label"])] = single["label"]

    named = {*listed["features"], *listed["confounders"]}
    usable = [
        name
        for name in columns
        if name not in (*single.values(), *answers, *listed["also"], *listed["exclude"])
        and (not listed["confounders"] or name in named or name in carried.values())
    ]
    id_like = [name for name in usable if name not in named and is_id_like(table[name])]
    # An id that repeats, such as a branch's, can still confound.
    unique = [name for name in id_like if table[name].nunique() > table[name].count() / 2]
    confounders = [name for name in usable if name not in unique]
    limits.require_at_most(len(confounders), limits.MAX_FEATURES, "columns", "use --confounders")
    unread = [single[role] for role in ("cluster", "id", "human") if role in single]
    unread = [name for name in dict.fromkeys([*unread, *unique]) if name not in listed["exclude"]]
    id_like = [name for name in id_like if name not in carried.values()]
    clocks = clocks_in(table[[name for name in confounders if name not in id_like]])
    barred = {*carried.values(), *id_like, *clocks}
    features = listed["features"] or [name for name in usable if name not in barred]
    permits = [columns_named([n], columns, "allowed")[0] for n in (options.allowed or {}).values()]
    if clash := {*answers, single.get("reward"), single.get("label")}.intersection(permits):
        raise InputError(f"--allowed needs a column known before the decision, not {clash.pop()!r}")
    carry = [*options.carry, *(name for name in permits if name not in features)]
    for name in _carried_too(carry, columns):
        if name.removeprefix(CASE) not in _RESERVED:
            carried.setdefault(CASE + name.removeprefix(CASE), name)
        elif name not in (*features, *carried.values(), single.get(name.removeprefix(CASE))):
            raise InputError(f"'{CASE}{name}' has a meaning of its own; rename the column {name!r}")
    return Roles(
        single=single,
        answers=tuple(answers),
        also=tuple(listed["also"]),
        carried=carried,
        confounders=tuple(confounders),
        features=tuple(features),
        id_like=tuple(id_like),
        unread=tuple(unread),
        clocks=tuple(clocks),
        kept=tuple(listed["keep"]),
    )


def _carried_too(given: Sequence[Any], columns: Sequence[str]) -> list[str]:
    """The columns of these names, in which the `case:` prefix is optional."""
    names = [name if name in columns else name.removeprefix(CASE) for name in map(str, given)]
    names = [
        CASE + name if name not in columns and CASE + name in columns else name for name in names
    ]
    return [columns[position(name, columns, "column")] for name in names]


def _single_roles(columns: Sequence[str], options: ScoreOptions) -> dict[str, str]:
    single = {}
    for role in ("reward", "label", "propensity", "weight", "count", "human", "id", "cluster"):
        given = getattr(options, role)
        if given is None and role in ("weight", "id", "cluster") and CASE + role in columns:
            given = CASE + role
        if given is None or (role == "propensity" and not isinstance(given, str)):
            continue
        if np.ndim(given):
            raise InputError(f"{flag(role)} needs the name of one column of the log")
        single[role] = columns_named([given], columns, role)[0]
    return single


def columns_named(given: Any, columns: Sequence[str], role: str) -> list[str]:
    """The columns that an option names, singly, in a list, or joined by commas."""
    if given is None:
        return []
    entries = map(str, given) if pd.api.types.is_list_like(given) else [str(given)]
    names = [
        name
        for entry in entries
        for name in (
            [entry] if entry in columns else filter(None, map(str.strip, entry.split(",")))
        )
    ]
    with located(flag(role)):
        found = [columns[position(name, columns, "column")] for name in names]
    if not found and role not in _LISTED:
        raise InputError(f"{flag(role)} needs the name of a column")
    return list(dict.fromkeys(found))


def _refuse_conflicts(single: dict[str, str], listed: dict[str, list[str]]) -> None:
    roles = {role: [name] for role, name in single.items()} | listed
    for first, others in (
        ("action", ("reward", "label", "also", "propensity", "weight", "human", "id", "cluster")),
        ("reward", ("propensity", "weight", "human", "id", "cluster")),
        ("label", ("weight", "human", "id", "cluster")),
        ("human", ("cluster",)),
        ("count", ("action", "reward", "label", "propensity", "weight", "human", "id", "cluster")),
        ("features", (*single, "exclude", "keep", "also")),
        ("confounders", ("action", "reward", "label", "also")),
    ):
        for second in others:
            if both := set(roles.get(first, ())) & set(roles.get(second, ())):
                raise InputError(
                    f"column {min(both)!r} is given as both {flag(first)} and {flag(second)}"
                )
    if reserved := [name for name in listed["features"] if name.startswith(CASE)]:
        raise InputError(f"--features: {reserved[0]!r} is carried, never a feature; rename it")
