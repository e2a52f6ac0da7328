"""The result of `fit` in words. The page reuses the sentences and tables."""

from collections.abc import Iterator

from lcp_mip.report.diagnostics import diagnostics_text
from lcp_mip.report.layout import (
    Table,
    notes_text,
    paragraph,
    shown,
    spaced,
    table_text,
)
from lcp_mip.report.numbers import estimate_text, gain_text, rounded
from lcp_mip.report.results import result_text, uses_text
from lcp_mip.validation.fitting.fitted import Fit, HeldoutValues, Sensitivity, is_gain
from lcp_mip.validation.fitting.sensitivity import MAX_LAMBDA


def fit_text(fit: Fit, verbose: bool = False) -> str:
    blocks = [paragraph(verdict(fit))]
    if heldout := fit.heldout:
        blocks.append(
            f"Held-out mean reward on {heldout.cases:,} cases, with 95% intervals\n"
            + table_text(values_table(fit, heldout), indent="  ")
        )
        blocks.append("\n".join(map(paragraph, [*gain_sentences(fit), *fold_sentences(fit)])))
        if heldout.uses:
            uses = uses_text(heldout.uses)
            blocks.append(f"Constraints on the held-out cases\n{uses}")
    blocks.append(notes_text(fit.notes))
    if fit.team:
        blocks.append(paragraph(choice_sentence(fit)))
    if fit.diagnostics:
        blocks += [result_text(fit.result), diagnostics_text(fit.diagnostics)]
    return spaced(blocks)


def verdict(fit: Fit) -> str:
    """The answer in one plain sentence."""
    if fit.team is None:
        if fit.result.status == "infeasible":
            return "No team in the class meets the constraints."
        return "The run stopped before a team was found."
    if fit.heldout is None:
        return "This team has no held-out value, so nothing shows that it beats the humans."
    gain = fit.heldout.gain_over_human
    if fit.heldout.shows_gain:
        return f"The team beats the humans alone by {estimate_text(gain)} per case."
    if gain.high is None:
        reason = "it has too few independent cases for an interval"
    elif gain.high < 0:
        reason = "on held-out cases the team did worse than they did"
    elif gain.low == gain.high:
        reason = "on every held-out case the team earned what they did"
    else:
        reason = "on held-out cases the difference could be chance"
    return f"This log does not show a gain over the humans alone: {reason}."


def staff_label(fit: Fit) -> str:
    """Several humans are valued on the cases that the log gave them, not as the best of them."""
    return "Humans as logged" if fit.team and len(fit.team.humans) > 1 else "Humans alone"


def values_table(fit: Fit, heldout: HeldoutValues) -> Table:
    rows = [
        ("Team", estimate_text(heldout.team), ""),
        (staff_label(fit), estimate_text(heldout.human), gain_text(heldout.gain_over_human)),
        ("Best AI alone", estimate_text(heldout.ai), gain_text(heldout.gain_over_ai)),
    ]
    return Table(("", "Value", "Team's gain"), rows)


def gain_sentences(fit: Fit) -> Iterator[str]:
    """What the reward is, where the gain comes from, and what could explain it away."""
    heldout, diagnostics = fit.heldout, fit.diagnostics
    if heldout is None or diagnostics is None:
        return
    yield f"The reward is {shown(diagnostics.reward_meaning)}."
    if heldout.saved_cost:
        shown_gain = "" if is_gain(heldout.gain_in_outcomes) else ", which shows no gain"
        yield (
            f"Of the difference from the humans, {rounded(heldout.saved_cost, 3)} is saved cost "
            f"and {gain_text(heldout.gain_in_outcomes)} is in outcomes{shown_gain}."
        )
    rivals = {"gain_over_human": "the humans", "gain_over_ai": "the AI alone"}
    for key, sensitivity in heldout.sensitivity.items():
        yield sensitivity_sentence(sensitivity, rivals[key])
    if not heldout.sensitivity:
        return
    if diagnostics.known_propensity:
        yield "If actions were drawn at random with the given propensities, nothing is hidden."
    elif diagnostics.odds_shift < 1.05:
        yield "The actions look random. If they were assigned at random, nothing is hidden."
    else:
        yield (
            "For scale, all that the log does record changes those odds "
            f"{diagnostics.odds_shift:.3g}-fold in a typical case."
        )
    if strongest := list(diagnostics.predictors)[:3]:
        yield (
            "A gain also needs every column to have been known before the decision. Check those "
            f"that say most about the reward: {', '.join(map(shown, strongest))}."
        )


def sensitivity_sentence(sensitivity: Sensitivity, rival: str) -> str:
    erases, blurs = sensitivity.estimate, sensitivity.interval
    if erases is None:
        text = (
            f"The gain over {rival} would remain even if something that the log does not record "
            f"changed the odds of an action {MAX_LAMBDA:g}-fold (Λ > {MAX_LAMBDA:g})"
        )
    else:
        text = (
            f"The gain over {rival} could vanish if the humans saw something that the log does "
            f"not record, which bears on the outcome and changes the odds of their action "
            f"{erases:.3g}-fold (Λ = {erases:.3g})"
        )
    return f"{text}." if blurs is None else f"{text}; at Λ = {blurs:.3g} it could be chance."


def fold_sentences(fit: Fit) -> Iterator[str]:
    """What the held-out values are values of, and how far those teams agree."""
    if not fit.folds:
        return
    shares = [fold.agreement for fold in fit.folds]
    low, high = f"{min(shares):.0%}", f"{max(shares):.0%}"
    spread = "" if low == high else f" ({low} to {high})"
    teams = f"{len(shares)} teams, each" if shares[1:] else "one team,"
    yield (
        f"These values are for {teams} chosen on earlier folds only; the final team is a refit on "
        f"all cases. The folds' teams decide {fit.agreement:.0%} of cases as it does{spread}."
        + " The rules are not settled: other samples give other rules."
        * (min(shares) < 0.7)
    )


def choice_sentence(fit: Fit) -> str:
    """How the final team's classes and leaf size came about."""
    text = "The final team follows."
    if fit.heldout and not fit.heldout.shows_gain:
        text = "The final team is a best guess, not shown to beat the humans."
    for trial in fit.trials:
        if trial.chosen:
            text += (
                f" Of {len(fit.trials)} settings, cross-validation chose --router {trial.router} "
                f"--policy {trial.policy} --min-leaf {trial.min_leaf}."
            )
    return text
