"""The diagnostics of scoring as text."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from lcp_mip.report.layout import Table, notes_text, paragraph, shown, spaced, table_text
from lcp_mip.report.numbers import rounded

if TYPE_CHECKING:
    from lcp_mip.scoring.diagnostics import Diagnostics

_ESTIMATORS = {"dr": "doubly robust", "ips": "inverse propensity", "dm": "direct method"}
_LISTED = 60  # columns


def diagnostics_text(diagnostics: "Diagnostics") -> str:
    kind = _ESTIMATORS[diagnostics.estimator] if diagnostics.modelled else "exact"
    hidden = diagnostics.hidden
    blocks = [
        paragraph(hidden.sentence) if hidden.detected else "",
        f"{kind.capitalize()} scores for {diagnostics.cases:,} cases. The reward is "
        f"{shown(diagnostics.reward_meaning)}.\n" + table_text(actions_table(diagnostics)),
        "\n".join(map(paragraph, diagnostic_sentences(diagnostics))),
        paragraph(hidden.sentence) if diagnostics.modelled and not hidden.detected else "",
        "\n".join(map(paragraph, column_sentences(diagnostics))),
        notes_text(diagnostics.notes),
    ]
    return spaced(blocks)


def actions_table(diagnostics: "Diagnostics") -> Table:
    """Each action's cases, means and propensities. A minimised outcome is shown as it is."""

    def mean(reward: float) -> str:
        return rounded(0.0 - reward if diagnostics.negated else reward, 4)

    if not diagnostics.modelled:
        means = [(shown(action.action), mean(action.mean_score)) for action in diagnostics.actions]
        return Table(("Action", "If always taken"), means)
    raw = "Mean outcome" if diagnostics.negated else "Mean reward"
    head = ("Action", "Cases", "Effective", raw, "If always taken", "Propensity (median)")
    rows = [
        (
            shown(action.action),
            f"{action.cases:,}",
            f"{action.effective_cases:,.0f}",
            mean(action.mean_reward),
            mean(action.mean_score),
            f"{action.propensity_min:.3f} to {action.propensity_max:.3f} "
            f"({action.propensity_median:.3f})",
        )
        for action in diagnostics.actions
    ]
    return Table(head, rows)


def diagnostic_sentences(diagnostics: "Diagnostics") -> Iterator[str]:
    """The models' fit, clipping, overlap, and the humans' cases."""
    if diagnostics.modelled:
        yield from _model_sentences(diagnostics)
    else:
        yield "Every action's reward is known on every case, so none was estimated."
    if len(diagnostics.humans) > 1:
        staff = ", ".join(
            f"{shown(name)} ({count:,})" for name, count in diagnostics.humans.items()
        )
        yield f"Cases per human: {staff}."


def _model_sentences(diagnostics: "Diagnostics") -> Iterator[str]:
    choice = (
        "the propensities were given"
        if diagnostics.known_propensity
        else f"the propensity model explains {max(diagnostics.propensity_r2, 0):.0%} of the "
        "choice of action (McFadden's R²)"
    )
    yield (
        f"Out of fold, the reward model explains {max(diagnostics.reward_r2, 0):.0%} of the "
        f"reward's variance (R²); {choice}."
    )
    yield diagnostics.clipping or "No propensity was clipped."
    for action in diagnostics.actions:
        if action.unsupported:
            yield (
                f"Action {action.action!r} was (almost) never taken in cases like "
                f"{action.unsupported:,} of these. There the AI gets the worst reward on record "
                "for it, unless --overlap is off."
            )


def column_sentences(diagnostics: "Diagnostics") -> Iterator[str]:
    """Which columns were used, and which deserve a second look."""

    def names(columns: Sequence[str]) -> str:
        more = f" and {len(columns) - _LISTED:,} more" if len(columns) > _LISTED else ""
        return f"({len(columns):,}): {', '.join(map(shown, columns[:_LISTED])) or 'none'}{more}."

    if diagnostics.modelled:
        yield f"Confounders, for the two models {names(diagnostics.confounders)}"
    if diagnostics.modelled and diagnostics.features == diagnostics.confounders:
        yield "Features, for the rules: the same."
    else:
        yield f"Features, for the rules {names(diagnostics.features)}"
    if diagnostics.predictors:
        shares = ", ".join(f"{shown(n)} {share:.1%}" for n, share in diagnostics.predictors.items())
        yield (
            f"Strongest predictors of {shown(diagnostics.reward)}, with the variance that each "
            f"explains alone: {shares}. Was each known before the decision? One recorded "
            "afterwards distorts every figure: leave it out with --exclude."
        )
