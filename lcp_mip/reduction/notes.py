"""The notes of a result: what its class leaves out, and what the log has no evidence on."""

from collections.abc import Iterator, Sequence

from lcp_mip.core.instance import Instance
from lcp_mip.core.names import counted, listing
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.record import record_of
from lcp_mip.core.rules import FIXED
from lcp_mip.core.team import Decisions
from lcp_mip.core.value import gate_exceptions, untried_choices

ON_POINTS = (
    "The points were learned from these cases, by regression, and are not proved best. "
    "What is searched exactly is the router and the cut-offs, given those points."
)


def on_doubts(instance: Instance) -> list[str]:
    return list(dict.fromkeys(record_of(instance).doubts.values()))


def on_features(ids: Sequence[str], kept: Sequence[str] | None, offered: int) -> Iterator[str]:
    """`kept` are the features that were searched, if not all those `offered`."""
    for name in ids:
        yield (
            f"{name!r} looks like an id, so no rule uses it. If it is a real feature, name it in "
            "--features when scoring, or in the instance's `not_ids`."
        )
    if kept:
        yield (
            f"To finish in seconds, the proof covers only {len(kept):,} of the {offered:,} "
            "features, chosen by how much each says alone about the best decision: "
            f"{listing(kept)}. Give --max-bins a number to search them all."
        )


def on_sets(features: Sequence[str], every_last_set: bool, upper_splits: bool) -> Iterator[str]:
    """Which sets were tried, of features with too many levels to try all at every split."""
    if not features:
        return
    names = listing(features)
    sets = "single levels, and cuts of the levels sorted by the gain of one choice over another"
    if not every_last_set:
        yield f"The levels of {names} are too many to try every set. Splits tried {sets}."
    elif upper_splits:
        yield (
            f"The policy's last splits tried every set of levels of {names}. "
            f"Other splits tried {sets}."
        )


def on_bins_without_team(bins: int) -> str:
    return (
        f"No team exists on the thresholds between {bins} bins of a feature, but finer bins may "
        "admit one: give a higher --max-bins, or --max-bins all. That can take much longer."
    )


def on_unaided(cause: str) -> str:
    return (
        f"HiGHS has to solve the whole model unaided, because {cause}. That is exact, but beyond a "
        "few hundred cases it may find no good team in hours, so set `time_limit`."
    )


def on_gate_without_team(gated: int) -> str:
    """The gate can be why a limit is out of reach."""
    return (
        f"The gate keeps what humans always did in {counted(gated, 'case')}, "
        "which no rule can then defer or change; --overlap off frees them."
    )


def on_overlap(instance: Instance, options: SolveOptions, decisions: Decisions) -> Iterator[str]:
    if options.overlap == "off" or not instance.unsupported.any():
        return
    marked, taken = instance.unsupported.any(axis=1).sum(), untried_choices(decisions, instance)
    takes = f"takes such an action in {counted(taken, 'case')}"
    yield (
        f"In {counted(marked, 'case')} the log has no evidence on some action, which is scored "
        "there as the worst reward on record. "
        f"The AI {takes if taken else 'never takes such an action'}. "
        "--overlap off uses the plain estimates."
    )
    if gated := (decisions.route == FIXED).sum():
        exceptions = gate_exceptions(decisions, instance) or 0
        yield (
            f"The gate keeps what humans always did in {counted(gated, 'case')}, of which "
            f"{counted(exceptions, 'was an exception', 'were exceptions')} in the log. "
            "The team is chosen given the gate."
        )
