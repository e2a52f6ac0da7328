"""The team file: plain JSON, with each part's encoding beside its decoding."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import Feature, text_of
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import (
    AI,
    OPEN,
    AtMost,
    Equals,
    FromColumn,
    Highest,
    InSet,
    IsMissing,
    Leaf,
    Rule,
    Split,
    SumAtMost,
    Term,
    Test,
)
from lcp_mip.core.team import Team
from lcp_mip.io.atomic import atomic_path
from lcp_mip.io.endings import refuse_table_name

FORMAT, VERSION = "lcp-mip team", 1
MAX_BYTES = 100_000_000
_FLAGS = "complete", "numbered"  # of a feature
_NO_TEAM = "not a team file; `lcp-mip solve` and `lcp-mip fit` write one with -o"
_Labels = dict[int, str | None]


def save_team(team: Team, path: str | PathLike[str]) -> None:
    refuse_table_name(path, ".json")
    text = json.dumps(team_to_dict(team), indent=2, ensure_ascii=False, allow_nan=False)
    with atomic_path(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def load_team(path: str | PathLike[str]) -> Team:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(_NO_TEAM)
        return team_from_dict(json.loads(content))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or not a team file (JSON): {error}") from None


def team_to_dict(team: Team) -> dict[str, Any]:
    """The team as plain JSON values."""
    features = [
        {"name": f.name, "kind": f.kind}
        | ({"levels": list(f.levels)} if f.kind == "text" else {})
        | {flag: True for flag in _FLAGS if getattr(f, flag)}
        for f in team.features
    ]
    rules = {
        role: getattr(team, role) and _rule_to_dict(getattr(team, role), *labelling)
        for role, labelling in _roles(team.actions, team.humans).items()
    }
    values = {
        "format": FORMAT,
        "version": VERSION,
        "actions": list(team.actions),
        "humans": list(team.humans),
        "features": features,
        **rules,
        "terms": {
            entry.name: _plain(getattr(team.conditions, entry.name)) for entry in fields(Conditions)
        },
        "trained_on": team.trained_on,
    }
    return values | {"checksum": _checksum(values)}


def team_from_dict(values: Any) -> Team:
    if not isinstance(values, dict) or values.get("format") != FORMAT:
        raise InputError(_NO_TEAM)
    if isinstance(version := values.get("version"), int) and version > VERSION:
        raise InputError(
            f"the team file has version {version}, and this lcp-mip reads up to {VERSION}; "
            "upgrade lcp-mip"
        )
    if values.get("checksum") != _checksum(values):
        raise InputError(
            "the team is damaged or was edited: its checksum does not match; undo the edit, or "
            "save the team again"
        )
    actions, humans = tuple(values["actions"]), tuple(values["humans"])
    features = (
        Feature(
            f["name"], f["kind"], tuple(f.get("levels", ())), *(f.get(k, False) for k in _FLAGS)
        )
        for f in values["features"]
    )
    rules = {
        role: values[role] and _rule(values[role], *labelling)
        for role, labelling in _roles(actions, humans).items()
    }
    return Team(
        **rules,
        actions=actions,
        humans=humans,
        features=tuple(features),
        conditions=Conditions.of(values["terms"]),
        trained_on=values["trained_on"],
    )


def _checksum(values: Mapping[str, Any]) -> str:
    """Of the content alone: a tool that reformats JSON, sorts keys or writes 1 for 1.0 keeps it."""
    content = json.dumps({key: value for key, value in values.items() if key != "checksum"})
    canonical = json.dumps(json.loads(content, parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {text_of(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, Integral):
        return int(value)
    return float(value) + 0.0 if isinstance(value, Real) else value  # the sum drops the sign of -0


def _roles(actions: Sequence[str], humans: Sequence[str]) -> dict[str, tuple[str, _Labels]]:
    """For each rule, the key that its leaves use, and the name of each label."""
    return {
        "gate": ("keep", {OPEN: None, **dict(enumerate(actions))}),
        "router": ("route", {AI: "ai", **dict(enumerate(humans))}),
        "policy": ("action", dict(enumerate(actions))),
    }


def _rule_to_dict(rule: Rule, key: str, labels: _Labels) -> dict[str, Any]:
    if isinstance(rule, Split):
        yes, no = (_rule_to_dict(branch, key, labels) for branch in (rule.yes, rule.no))
        return {"if": _test_to_dict(rule.test), "then": yes, "else": no}
    if isinstance(rule, FromColumn):
        return {"column": rule.feature}
    if isinstance(rule, Highest):
        choices = [
            {
                "intercept": _plain(intercept),
                "sum": _sum_to_list(terms),
                "then": _rule_to_dict(leaf, key, labels),
            }
            for leaf, terms, intercept in zip(rule.leaves, rule.terms, rule.intercepts, strict=True)
        ]
        return {"highest": choices}
    recorded = {"cases": _plain(rule.cases), "value": _plain(rule.value)}
    finite = {name: x for name, x in recorded.items() if x is not None and math.isfinite(x)}
    return {key: labels[rule.label], **finite}


def _rule(entry: Mapping[str, Any], key: str, labels: _Labels) -> Any:
    if "if" in entry:
        return Split(_test(entry["if"]), *(_rule(entry[b], key, labels) for b in ("then", "else")))
    if "column" in entry:
        return FromColumn.of(entry["column"], tuple(map(str, labels.values())))
    if choices := entry.get("highest"):
        return Highest(
            tuple(_rule(choice["then"], key, labels) for choice in choices),
            tuple(_sum(choice["sum"]) for choice in choices),
            tuple(float(choice["intercept"]) for choice in choices),
        )
    label = {name: label for label, name in labels.items()}[entry[key]]
    return Leaf(label, entry.get("cases"), entry.get("value"))


def _test_to_dict(test: Test) -> dict[str, Any]:
    match test:
        case AtMost(feature, threshold, missing):
            return {"feature": feature, "at_most": _plain(threshold), "or_missing": bool(missing)}
        case Equals(feature, level, missing):
            return {"feature": feature, "equals": level, "or_missing": bool(missing)}
        case InSet(feature, levels, missing):
            return {"feature": feature, "in": list(levels), "or_missing": bool(missing)}
        case IsMissing(feature):
            return {"is_missing": feature}
        case SumAtMost(terms, threshold):
            return {"sum": _sum_to_list(terms), "at_most": _plain(threshold)}
    raise InputError(f"a team with a test of type {type(test).__name__} cannot be saved")


def _test(entry: Mapping[str, Any]) -> Test:
    if "is_missing" in entry:
        return IsMissing(entry["is_missing"])
    if "sum" in entry:
        return SumAtMost(_sum(entry["sum"]), float(entry["at_most"]))
    if "in" in entry:
        return InSet(entry["feature"], tuple(entry["in"]), entry["or_missing"])
    if "equals" in entry:
        return Equals(entry["feature"], entry["equals"], entry["or_missing"])
    return AtMost(entry["feature"], float(entry["at_most"]), entry["or_missing"])


def _sum_to_list(terms: Sequence[Term]) -> list[dict[str, Any]]:
    return [
        {"feature": term.feature, "weight": _plain(term.weight)}
        | ({"if_missing": _plain(term.fill)} if term.level is None else {"equals": term.level})
        for term in terms
    ]


def _sum(entries: Sequence[Mapping[str, Any]]) -> tuple[Term, ...]:
    return tuple(
        Term(e["feature"], float(e["weight"]), e.get("equals"), float(e.get("if_missing", 0)))
        for e in entries
    )
