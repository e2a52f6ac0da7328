"""What a fit shows, in sentences that the terminal and the page share."""

from collections.abc import Iterator

from lcp_mip.report.layout import shown
from lcp_mip.report.numbers import gain_text, rounded
from lcp_mip.report.outcome import Outcome
from lcp_mip.validation.fitting.fitted import (
    Fit,
    HeldoutValues,
    Sensitivity,
    is_gain,
)
from lcp_mip.validation.fitting.sensitivity import MAX_LAMBDA

_SETTLED = 0.7  # the least agreement between the folds' teams and the saved one


def verdict(fit: Fit) -> str:
    """The answer in one sentence, which holds the condition that it rests on."""
    if fit.team is None:
        if fit.result.status == "infeasible":
            return "No team in the class meets the constraints."
        return "The run stopped before a team was found."
    if fit.heldout is None:
        return "This team was not valued on new cases, so nothing shows that it beats the humans."
    gain, outcome = fit.heldout.gain_over_human, Outcome.of(fit.team, fit.instance)
    expected = outcome.change(gain.value)
    if fit.heldout.shows_gain and gain.low is not None:
        return (
            f"The team beats the humans alone{_where(fit.heldout)}{_condition(fit)}: expect "
            f"{expected}, and with 97.5% confidence at least {outcome.size(gain.low)}."
        )
    if gain.high is None:
        reason = "it has too few independent cases, or no unbiased scores, for an interval"
    elif gain.low == gain.high and fit.heldout.deferral_rate == 1:
        reason = "the team leaves every case to them"
    elif gain.low == gain.high:
        reason = "in every case the team earns what they do"
    elif gain.value == 0:
        reason = "the team is expected to do no better"
    elif gain.value < 0:
        reason = f"the team is expected to do worse, with {expected}"
    else:
        reason = f"the best guess is {expected}, but that could be chance"
    return f"This log does not show a gain over the humans alone: {reason}."


def hidden_sentence(fit: Fit) -> str:
    """Whether the humans see more than the log records; empty if there is nothing to say."""
    return fit.hidden.sentence if fit.instance else ""


def gain_sentences(fit: Fit) -> Iterator[str]:
    """What the reward is, where the gain comes from, and what could explain it away."""
    heldout, diagnostics = fit.heldout, fit.diagnostics
    if heldout is None:
        return
    if diagnostics:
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
    if not heldout.sensitivity or diagnostics is None:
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


def method_sentences(fit: Fit) -> Iterator[str]:
    """Where the figures come from, and how far other samples would give other rules."""
    heldout = fit.heldout
    if heldout is None or heldout.team == heldout.human:
        return
    if heldout.method == "class":
        yield (
            "The figures are for the saved team. The expected gain is cross-validated. The lower "
            "limit allows for the search: the class was also solved on noise, to see how much it "
            "can seem to gain by chance."
        )
    else:
        which = "later cases" if heldout.method == "later" else "cases that were set aside"
        yield f"The figures are from {heldout.cases:,} {which}, which did not choose the team."
    if shares := [fold.agreement for fold in fit.folds]:
        low, high = f"{min(shares):.0%}", f"{max(shares):.0%}"
        spread = "" if low == high else f" ({low} to {high})"
        yield f"The folds' teams decide {fit.agreement:.0%} of cases as it does{spread}."
        if min(shares) < _SETTLED:
            yield "The rules are not settled: other samples give other rules."


def choice_sentence(fit: Fit) -> str:
    """How the team's classes, leaf size and scores came about."""
    sentences = []
    if fit.heldout and not fit.heldout.shows_gain and fit.heldout.deferral_rate < 1:
        sentences.append("The team is a best guess, not shown to beat the humans.")
    for trial in fit.trials:
        if trial.chosen and trial.router == "humans":
            sentences.append(f"Of {len(fit.trials)} teams, leaving all to humans looks best.")
        elif trial.chosen:
            levels = " --levels groups" if trial.levels == "groups" else ""
            sentences.append(
                f"Of {len(fit.trials)} teams, fit chose that of --router {trial.router} "
                f"--policy {trial.policy} --min-leaf {trial.min_leaf}{levels}."
            )
    if fit.smoothed:
        sentences.append(
            "It was solved on smoothed scores, which hold less noise. Its status and bound are "
            "about those, and every value is from the plain scores."
        )
    return " ".join(sentences)


def _where(heldout: HeldoutValues) -> str:
    return " on the later cases" if heldout.method == "later" else ""


def _condition(fit: Fit) -> str:
    if (strength := fit.hidden.strength) > 1:
        return (
            f", if nothing unrecorded changes the odds of an action more than {strength:.3g}-fold"
        )
    if not fit.conditional:
        return ""
    if fit.instance and fit.instance.scoring is None:
        return ", if the scores are unbiased"
    return ", if the log records all that swayed their decisions"
