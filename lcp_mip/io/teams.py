"""The team file: plain JSON that an expert may edit."""

import hashlib
import json
import warnings
from collections.abc import Mapping
from dataclasses import MISSING, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from lcp_mip.core.errors import InputError, located
from lcp_mip.core.features import Feature, Kind, text_of
from lcp_mip.core.names import position
from lcp_mip.core.options import Conditions
from lcp_mip.core.record import ScoringRecord
from lcp_mip.core.rules import Role, feature_names
from lcp_mip.core.team import EDITED, Team
from lcp_mip.io.atomic import atomic_path
from lcp_mip.io.endings import refuse_table_name
from lcp_mip.io.entries import Entry, json_text, plain_number, without_repeats
from lcp_mip.io.feature_tests import FeatureFormat
from lcp_mip.io.labels import Labels
from lcp_mip.io.rules import RuleFormat
from lcp_mip.io.scorecards import ScorecardFormat

FORMAT, VERSION = "lcp-mip team", 3
MAX_BYTES = 100_000_000
_NO_TEAM = "not a team file; `lcp-mip solve` and `lcp-mip fit` write one with -o"
_ROLES: tuple[Role, ...] = get_args(Role)
_KEYS = (
    *("format", "version", *_ROLES, "actions", "action_values", "humans", "features"),
    *("scorecards", "allowed", "fallback"),
    *("terms", "scoring", "trained_on", "trained_cases", "edited", "checksum"),
)


def save_team(team: Team, path: str | PathLike[str]) -> None:
    refuse_table_name(path, ".json")
    text = json_text(team_to_dict(team))
    with atomic_path(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def load_team(path: str | PathLike[str]) -> Team:
    """Open a team that `Team.save` or a command wrote.

    A file that was edited by hand loads with a warning, and without its leaves' figures.

    Parameters
    ----------
    path
        The team file.

    Returns
    -------
    Team

    Raises
    ------
    InputError
        If the file cannot be read, or holds no valid team. The message says where.

    Examples
    --------
    >>> import tempfile
    >>> import lcp_mip
    >>> team = lcp_mip.solve(lcp_mip.read_instance("instances/tiny.csv")).team
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     team.save(f"{folder}/team.json")
    ...     lcp_mip.load_team(f"{folder}/team.json") == team
    True
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(_NO_TEAM)
        team = team_from_dict(json.loads(content, object_pairs_hook=without_repeats))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or not a team file (JSON): {error}") from None
    if team.edited:
        warnings.warn(f"{path}: {EDITED}", stacklevel=2)
    return team


def team_to_dict(team: Team) -> dict[str, Any]:
    """The team as plain JSON values. The rules come first, since they are what people edit."""
    cards, features = team.scorecards, FeatureFormat(team.features)
    labels = {role: Labels(role, team.actions, team.humans) for role in _ROLES}
    terms = {key.name: getattr(team.conditions, key.name) for key in fields(Conditions)}
    if not (monotone := terms["monotone"]):
        del terms["monotone"]  # version 2 has no such term
    version = VERSION if team.allowed or cards or monotone else 2
    values: dict[str, Any] = {"format": FORMAT, "version": version}
    if cards:
        values["scorecards"] = {
            role: ScorecardFormat(labels[role], features).write(cards[role])
            for role in sorted(cards)
        }
    for role, rule in zip(_ROLES, (team.gate, team.router, team.policy), strict=True):
        writer = RuleFormat(role, labels, features, cards)
        values[role] = None if rule is None else writer.write(rule)
    if team.allowed:
        values |= {"allowed": dict(team.allowed), "fallback": team.humans[team.fallback]}
    values |= _plain(
        {
            "actions": team.actions,
            "action_values": team.action_values,
            "humans": team.humans,
            "features": [_write_feature(feature) for feature in team.features],
            "terms": terms,
            "scoring": team.scoring,
            "trained_on": team.trained_on,
            "trained_cases": team.trained_cases,
            "edited": team.edited,
        }
    )
    return values | {"checksum": _checksum(values)}


def team_from_dict(values: Any) -> Team:
    """The inverse of `team_to_dict`, for any version up to the present one."""
    if not isinstance(values, dict) or values.get("format") != FORMAT:
        raise InputError(_NO_TEAM)
    version = values.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"the team file has version {version}, and this lcp-mip reads up to {VERSION}; "
            "upgrade lcp-mip"
        )
    changed = values.get("checksum") != _checksum(values)
    with located("the team is damaged or wrongly edited"):
        if version not in range(1, VERSION + 1):
            raise InputError(f"there is no version {version!r}")
        team = _read_team(Entry(values), changed)
    return _from_version_1(team) if version == 1 else team


def _from_version_1(team: Team) -> Team:
    """Version 1 is version 2 with fewer keys. Of the shares of gaps, it knew only those of 0."""
    features = tuple(replace(f, gaps=0.0) if f.complete else f for f in team.features)
    return replace(team, features=features)


def _read_team(file: Entry, changed: bool) -> Team:
    file.allow(_KEYS)
    edited = changed or file.get("edited", False).typed(bool)
    actions, humans = _distinct_names(file["actions"]), _distinct_names(file["humans"])
    if {"ai", "fixed"}.intersection(humans):
        raise file["humans"].error("'ai' and 'fixed' are routes, and cannot name a human")
    features = [_read_feature(entry) for entry in file["features"].members()]
    if len({feature.name for feature in features}) < len(features):
        raise file["features"].error("a column is listed twice")
    labels = {role: Labels(role, actions, humans) for role in _ROLES}
    feature_format, tables = FeatureFormat(features, edited), file.get("scorecards", {})
    tables.allow(["policy", "router"])
    cards = {
        role: ScorecardFormat(labels[role], feature_format).read(tables[role])
        for role in _ROLES
        if role in tables
    }
    formats = {role: RuleFormat(role, labels, feature_format, cards) for role in _ROLES}
    gate = None if file["gate"].value is None else formats["gate"].read_tree(file["gate"])
    router = None if file["router"].value is None else formats["router"].read(file["router"])
    policy = formats["policy"].read(file["policy"])
    allowed, fallback = _read_allowed(file, actions, humans, features)
    if changed:  # an edit may have taken out a column's last test
        used = {name for rule in (gate, router, policy) for name in feature_names(rule)}
        used.update(allowed.values())
        features = [feature for feature in features if feature.name in used]
    scoring = file.get("scoring").typed(dict, optional=True)
    terms, trained = file["terms"].typed(dict), file.get("trained_cases")
    with file["terms"].blamed():
        conditions = Conditions.of(terms)
    if trained.value is not None and trained.number() < 1:
        raise trained.error("expected a number of cases")
    return Team(
        router,
        policy,
        actions,
        humans,
        tuple(features),
        gate,
        conditions,
        trained_on=file["trained_on"].typed(str, optional=True),
        trained_cases=trained.value,
        action_values=_read_action_values(file.get("action_values"), actions, changed),
        scoring=None if scoring is None else ScoringRecord.of(scoring),
        edited=edited,
        allowed=allowed,
        fallback=fallback,
    )


def _read_allowed(
    file: Entry, actions: tuple[str, ...], humans: tuple[str, ...], features: list[Feature]
) -> tuple[dict[str, str], int]:
    entry, names = file.get("allowed", {}), [feature.name for feature in features]
    columns = {action: entry[action].name() for action in entry.typed(dict)}
    with entry.blamed():
        allowed = {
            actions[position(action, actions, "action")]: names[position(name, names, "feature")]
            for action, name in columns.items()
        }
    if not allowed:
        return {}, 0
    return allowed, humans.index(file["fallback"].among(humans, "human"))


def _distinct_names(entry: Entry) -> tuple[str, ...]:
    names = tuple(member.name() for member in entry.members())
    if len(set(names)) < len(names):
        raise entry.error("a name is listed twice")
    return names


def _read_action_values(entry: Entry, actions: tuple[str, ...], changed: bool) -> Any:
    if entry.value is None:
        return None
    # After an edit of one list alone, `predict` would silently return other actions.
    if changed and tuple(member.name() for member in entry.members()) != actions:
        raise entry.error('these must be the "actions", in their order; or write null')
    return tuple(entry.value)


def _write_feature(feature: Feature) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    pairs = ((key, getattr(feature, key.name)) for key in fields(Feature))
    return {
        key.name: value for key, value in pairs if key.default is MISSING or value != key.default
    }


def _read_feature(entry: Entry) -> Feature:
    entry.allow([key.name for key in fields(Feature)])
    kind: Any = entry["kind"].among(get_args(Kind), "kind")
    gaps, period = entry.get("gaps"), entry.get("period")
    if gaps.value is not None and not 0 <= gaps.number() <= 1:
        raise gaps.error("expected a share from 0 to 1")
    if period.value not in (None, "Y", "Q", "M", "D"):
        raise period.error("expected Y, Q, M or D")
    flags = ("complete", "numbered", "whole", "binary")
    return Feature(
        entry["name"].name(),
        kind,
        _distinct_names(entry.get("levels", [])),
        gaps=gaps.value,
        period=period.value,
        **{flag: entry.get(flag, False).typed(bool) for flag in flags},
    )


def _checksum(values: Mapping[str, Any]) -> str:
    """Of the content alone: a tool that reformats JSON, sorts keys or writes 1 for 1.0 keeps it."""
    content = json.dumps({key: value for key, value in values.items() if key != "checksum"})
    canonical = json.dumps(json.loads(content, parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()


def _plain(value: Any) -> Any:
    """The value in JSON's own types."""
    if isinstance(value, Mapping):
        return {text_of(key): _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    value = value.item() if isinstance(value, np.generic) else value
    return plain_number(value) if isinstance(value, float) else value
