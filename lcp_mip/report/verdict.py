"""What a fit shows, in sentences that the terminal and the page share."""

import shlex
from collections.abc import Iterator

from lcp_mip.core.record import record_of
from lcp_mip.core.staff import is_dealt
from lcp_mip.fitting.fitted import Fit, HeldoutValues, Sensitivity, Trial, is_gain
from lcp_mip.fitting.sensitivity import MAX_LAMBDA
from lcp_mip.report.layout import shown
from lcp_mip.report.numbers import gain_text, rounded
from lcp_mip.report.outcome import Outcome

_SETTLED = 0.7  # the least agreement between the folds' teams and the saved one


def verdict(fit: Fit) -> str:
    """The answer. Its first sentence holds the condition that it rests on."""
    if fit.team is None:
        if fit.result.status == "infeasible":
            return "No team in the class meets the constraints."
        return "The run stopped before a team was found."
    if fit.heldout is None:
        return "This team was not valued on new cases, so nothing shows that it beats the humans."
    heldout, several = fit.heldout, len(fit.team.humans) > 1
    gain, outcome = heldout.gain_over_human, Outcome.of(fit.team, fit.instance)
    rival = "the best human alone" if several and not _is_dealt(fit) else "the humans alone"
    if heldout.shows_gain and gain.low is not None:
        where = " on the later cases" if heldout.method == "later" else ""
        text = (
            f"The team beats {rival}{where}{_condition(fit, heldout)}: expect "
            f"{outcome.change(gain.value)}, and with 97.5% confidence at least "
            f"{outcome.size(gain.low)}."
        )
    elif heldout.doubt:
        text = heldout.doubt
    else:
        text = f"This log does not show a gain over {rival}: {_why_not(fit, heldout, outcome)}."
    if _names_people(fit) and not heldout.routes[0].cases:
        text += f" {_reassignment(heldout)}"
    return text


def _why_not(fit: Fit, heldout: HeldoutValues, outcome: Outcome) -> str:
    """Why no gain is claimed."""
    gain = heldout.gain_over_human
    if gain.high is None:
        return "it has too few independent cases, or no unbiased scores, for an interval"
    if gain.low == gain.high == 0:
        if heldout.deferral_rate == 1:
            return "the team leaves every case to them"
        return "in every case the team earns what they do"
    case = "in the worst case, " if fit.hidden.strength > 1 and heldout.deferral_rate < 1 else ""
    if gain.value == 0:
        return f"{case}the team is expected to do no better"
    if gain.value < 0:
        return f"{case}the team is expected to do worse, with {outcome.change(gain.value)}"
    doubt = "that could be chance"
    if fit.stopped == "time_limit" and heldout.method == "class":
        doubt = "chance was not ruled out within the time limit"
    return f"{case}the best guess is {outcome.change(gain.value)}, but {doubt}"


def _reassignment(heldout: HeldoutValues) -> str:
    """A team that names people may defer every case, and still differ from the staff."""
    people = [row.route for row in heldout.routes if row.cases and row.route != "fixed"]
    change = "it changes which person gets which"
    if len(people) == 1:
        which = "them all" if heldout.deferral_rate == 1 else "all outside the gate"
        change = f"it gives {which} to {shown(people[0])}"
    advice = "" if heldout.shows_gain else " Nothing shows that this beats today's assignment."
    return f"The team gives the AI no case: {change}.{advice}"


def _is_dealt(fit: Fit) -> bool:
    return fit.instance is not None and is_dealt(fit.instance)


def _names_people(fit: Fit) -> bool:
    """Whether the team deals the humans' cases anew."""
    return _is_dealt(fit) and fit.team is not None and len(fit.team.humans) > 1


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
        yield "That matters only if the actions were not drawn with the given propensities."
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
        source = "cross-validated" if fit.folds else "in-sample, less an allowance for each leaf"
        yield (
            f"The figures are for the saved team. The expected gain is {source}. The lower limit "
            "allows for the search: the class was also solved on noise, to see how much it can "
            "seem to gain by chance."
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
            who = "one person" if fit.team and len(fit.team.humans) > 1 else "humans"
            sentences.append(f"Of {len(fit.trials)} teams, leaving all to {who} looks best.")
        elif trial.chosen:
            flags = _flags(fit, trial)
            again = f"; add {flags} to get just this one" if flags else ""
            sentences.append(f"Of {len(fit.trials)} teams, this looks best{again}.")
    if _is_dealt(fit) and not _names_people(fit) and fit.result.deferral_rate:
        sentences.append(
            "The humans' cases are dealt as they are today, since naming people was not shown to "
            "do better."
        )
    if fit.smoothed:
        sentences.append(
            "It is the optimum on smoothed scores, which hold less noise. Every value is from the "
            "plain scores, on which nothing is proved."
        )
    return " ".join(sentences)


def _flags(fit: Fit, trial: Trial) -> str:
    """Those that make the same fit solve only for the saved team; empty if no flags do.

    With both classes given, a fit takes the plain scores and names people. Rules or directions
    that were given in Python have no flag, and their classes' names count them.
    """
    if fit.smoothed or fit.stopped or (_is_dealt(fit) and not _names_people(fit)):
        return ""
    if any(" " in name and not name.startswith("column:") for name in (trial.router, trial.policy)):
        return ""
    classes = shlex.join(["--router", trial.router, "--policy", trial.policy])
    sizes = f"--min-leaf {trial.min_leaf} --max-bins {fit.result.max_bins}"
    return f"{classes} {sizes} --levels {trial.levels}"


def _condition(fit: Fit, heldout: HeldoutValues) -> str:
    """People's scores are estimated wherever a team names them, even if the actions' are exact."""
    on_actions = _condition_on_actions(fit)
    if not (_names_people(fit) and heldout.deferral_rate):
        return f", if {on_actions}" if on_actions else ""
    on_people = "the log records all that decided who got which case"
    if on_actions and heldout.deferral_rate < 1:
        return f", if {on_actions} and {on_people}"
    return f", if {on_people}"


def _condition_on_actions(fit: Fit) -> str:
    if (strength := fit.hidden.strength) > 1:
        return f"nothing unrecorded changes the odds of an action more than {strength:.3g}-fold"
    if not fit.conditional:
        return ""
    if fit.instance and not record_of(fit.instance).is_whole:
        return "the scores are unbiased"
    return "the log records all that swayed their decisions"
