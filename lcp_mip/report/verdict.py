"""What some cases show about a team, in the sentences that `fit`, `evaluate` and the page share."""

import shlex
from collections.abc import Iterator

from lcp_mip.core.names import counted
from lcp_mip.core.record import record_of
from lcp_mip.core.scorecard import Winner
from lcp_mip.core.staff import is_dealt
from lcp_mip.core.team import Team
from lcp_mip.fitting.fitted import Fit, Trial
from lcp_mip.report.layout import capital, shown
from lcp_mip.report.numbers import gain_text, percent_text, rounded
from lcp_mip.report.standing import Standing
from lcp_mip.report.tables import group_name
from lcp_mip.validation.evaluation import Evaluation
from lcp_mip.validation.groups import GroupRow
from lcp_mip.validation.intervals import is_gain
from lcp_mip.validation.pilot import PilotSize
from lcp_mip.validation.sensitivity import MAX_LAMBDA, Sensitivity

_SETTLED = 0.7  # the least agreement between the folds' teams and the saved one
_NAMED = 3  # groups that are worse off
_WHERE = {"later": " on the later cases", "log": " on these cases", "pilot": " in this pilot"}


def verdict(found: Fit | Evaluation) -> str:
    """The answer. Its first sentence holds the condition that it rests on."""
    if isinstance(found, Fit) and found.team is None:
        if found.result.status == "infeasible":
            return "No team in the class meets the constraints."
        return "The run stopped before a team was found."
    standing = Standing.of(found)
    return " ".join(filter(None, [_answer(standing), _reassignment(standing)]))


def qualifications(found: Fit | Evaluation) -> list[str]:
    """What must be read with the verdict: what could erase the gain, and who is worse off."""
    if found.team is None:
        return []
    standing = Standing.of(found)
    harmed = [(name, row) for name, rows in found.groups.items() for row in rows if row.worse_off]
    said = _on_a_trial(standing), _what_it_bears(standing), _who_loses(standing, harmed)
    return list(filter(None, said))


def _on_a_trial(standing: Standing) -> str:
    if not standing.is_trial:
        return ""
    kept = ", also in the cases left to them" if standing.deferral_rate else ""
    hint = "" if standing.current else " To compare the team with a rule, give --current."
    return f"Here the humans stand for this trial's random actions{kept}.{hint}"


def _rival(standing: Standing) -> str:
    if standing.is_trial:
        return "the trial's random actions"
    return "the " + standing.staff.replace("as logged", "alone").lower()


def _what_it_bears(standing: Standing) -> str:
    if (found := standing.sensitivity) is None:
        return ""
    choice = "an action" if standing.deferral_rate < 1 else "who gets a case"
    if found.fragile:
        text = f"Something unrecorded could erase it by changing the odds of {choice} just "
    else:
        text = f"To erase that gain, something unrecorded must change the odds of {choice} "
    text += _fold(found.estimate) if found.estimate else f"more than {_fold(MAX_LAMBDA)}"
    if standing.deferral_rate == 1:
        return f"{text}."
    if found.column is None or found.column_odds is None:
        mendable = found.fragile and record_of(standing.instance).is_whole
        trial = " (if the actions were drawn at random, give --propensity)" if mendable else ""
        return f"{text}. No recorded column clearly changes them{trial}."
    return (
        f"{text}. The strongest recorded column, {found.column!r}, changes them "
        f"{_fold(found.column_odds)}."
    )


def _fold(factor: float) -> str:
    return f"{factor:.2f}-fold" if factor < 2 else f"{rounded(factor, 2)}-fold"


def _who_loses(standing: Standing, harmed: list[tuple[str, GroupRow]]) -> str:
    outcome, parts = standing.outcome, []
    losses = [(row.gain.value, name, row) for name, row in harmed if row.gain]
    for gain, name, row in sorted(losses, key=lambda loss: loss[0])[:_NAMED]:
        loss = outcome.change(gain)
        if outcome.name == "accuracy" and not outcome.net and row.human:
            before, after = (percent_text(outcome.possible(e).value) for e in (row.human, row.team))
            loss = loss if before == after else f"right answers fall from {before} to {after}"
        parts.append(f"{shown(name)} = {group_name(row)} ({loss})")
    if len(harmed) > _NAMED:
        parts.append(f"and {counted(len(harmed) - _NAMED, 'other group')}")
    case = _case(standing)
    return capital(f"{case}some cases are worse off: {'; '.join(parts)}.") if parts else ""


def _answer(standing: Standing) -> str:
    figures, finding, outcome = standing.figures, standing.finding, standing.outcome
    if figures is None:
        return "This team was not valued on new cases, so nothing shows that it beats the humans."
    if standing.source == "deployed":
        return (
            "This log was written after deployment, and has no audit. It shows how the team did, "
            "but not how the humans alone would have done: for that, use `predict --audit`."
        )
    if (gain := standing.gain or figures.gain_over_human) is None:
        return "These cases have no humans to compare the team with."
    if figures.doubt:
        return figures.doubt
    if finding == "in_sample":
        return "These very cases chose the team, so they cannot show that it beats the humans."
    rival = _rival(standing)
    where = _WHERE.get(standing.source, "")
    if finding == "gain":
        least = outcome.size(gain.low or 0.0, "at least")
        claim = f"expect {outcome.headline(gain.value)}, and with 97.5% confidence {least}."
        if standing.is_fragile:
            return (
                f"The team seems to beat {rival}{where}, but the gain is fragile. "
                f"{capital(_condition(standing).removeprefix(', '))}, {claim}"
            )
        text = f"The team beats {rival}{where}{_condition(standing)}: {claim}"
    elif finding == "loss":
        text = (
            f"The team does worse than {rival}{where}: {_case(standing)}expect "
            f"{outcome.change(gain.value)} (95% interval: {outcome.interval(gain)})."
        )
    else:
        source = "pilot" if standing.source == "pilot" else "log"
        return f"This {source} does not show a gain over {rival}: {_why_not(standing, gain.value)}."
    if standing.source == "pilot":
        text += (
            " Cases went to the AI or to a human at random, so this assumes nothing about "
            "confounding."
        )
    return text


def _why_not(standing: Standing, gain: float) -> str:
    """Why no gain is claimed."""
    if standing.finding == "unchanged":
        if standing.deferral_rate == 1:
            return "the team leaves every case to them"
        return "in every case the team earns what they do"
    if standing.finding == "no_interval":
        return "it has too few independent cases, or no unbiased scores, for an interval"
    case, change = _case(standing), standing.outcome.headline(gain)
    if gain == 0:
        return f"{case}the team is expected to do no better"
    if gain < 0:
        return f"{case}the team is expected to do worse, with {change}"
    doubt = "that could be chance"
    if standing.cut_short:
        doubt = "chance was not ruled out within the time limit"
    return f"{case}the best guess is {change}, but {doubt}"


def _case(standing: Standing) -> str:
    """The words before a figure that allows for hidden information."""
    is_worst = standing.hidden.strength > 1 and standing.deferral_rate < 1
    return "in the worst case, " if is_worst else ""


def _condition(standing: Standing) -> str:
    """People's scores are estimated wherever a team names them, even if the actions' are exact."""
    on_actions = _condition_on_actions(standing)
    if not (_names_people(standing) and standing.deferral_rate):
        return f", if {on_actions}" if on_actions else ""
    on_people = "the log records all that decided who got which case"
    if on_actions and standing.deferral_rate < 1:
        return f", if {on_actions} and {on_people}"
    return f", if {on_people}"


def _condition_on_actions(standing: Standing) -> str:
    if (strength := standing.hidden.strength) > 1:
        return f"nothing unrecorded changes the odds of an action more than {strength:.3g}-fold"
    if not standing.hidden.possible:
        return ""
    if not record_of(standing.instance).is_whole:
        return "the scores are unbiased"
    return "the log records all that swayed their decisions"


def _reassignment(standing: Standing) -> str:
    """A team that names people may defer every case, and still differ from the staff."""
    figures = standing.figures
    if not (figures and standing.gain and _names_people(standing)) or figures.routes[0].cases:
        return ""
    people = [row.route for row in figures.routes if row.cases and row.route != "fixed"]
    change = "it changes which person gets which"
    if len(people) == 1:
        which = "them all" if standing.deferral_rate == 1 else "all outside the gate"
        change = f"it gives {which} to {shown(people[0])}"
    doubt = "" if is_gain(standing.gain) else " Nothing shows that this beats today's assignment."
    return f"The team gives the AI no case: {change}.{doubt}"


def _is_dealt(found: Fit | Standing) -> bool:
    return found.instance is not None and is_dealt(found.instance)


def _names_people(found: Fit | Standing) -> bool:
    """Whether the team deals the humans' cases anew."""
    return _is_dealt(found) and found.team is not None and len(found.team.humans) > 1


def certainty(standing: Standing) -> str:
    """How far chance could move the gain."""
    finding, gain, outcome = standing.finding, standing.gain, standing.outcome
    if finding == "doubt":
        return "This log cannot tell what the team would change, for the reason given at the top."
    if finding == "unchanged":
        return "The team decides as the humans do, so there is nothing to be unsure of."
    if gain is None:
        return "Nothing here compares the team with the humans alone on new cases."
    if finding == "no_interval":
        return "These cases give no interval, so any difference could be chance."
    meaning = {
        "gain": "Even the worse end of that range is an improvement.",
        "loss": f"Even the better end of that range is worse than {_rival(standing)}.",
        "open": "That range includes no change at all, so a gain has not been shown.",
    }[finding]
    if standing.is_fragile:
        meaning = "That range ignores what the log lacks, so the true gain may well be nothing."
    elif finding == "gain" and _condition(standing):
        meaning = "So chance alone does not explain the gain."
    return (
        f"The best estimate is {outcome.change(gain.value)}. Allowing for chance, we are 95% "
        f"confident of {outcome.interval(gain)}. {meaning}"
    )


def advice(standing: Standing) -> str:
    """The first thing to do with this very team."""
    finding = standing.finding
    if standing.source == "deployed":
        return (
            "Start an audit: send a random share of the AI's cases to humans (`lcp-mip predict "
            "--audit 0.1`). Only then can the two be compared."
        )
    if finding == "doubt":
        return "Rely on no rules from this log. Only a mended log, or a pilot, can show more."
    if finding == "gain" and standing.source == "pilot":
        return (
            "Put the team to work. Keep a small audit running (`lcp-mip predict --audit 0.05`), "
            "to see whether the gain lasts."
        )
    if standing.is_fragile:
        return "Do not rely on this gain until a randomised pilot confirms it."
    if finding == "gain":
        return "Have someone who knows these cases read the rules, and ask whether they make sense."
    if standing.deferral_rate == 1 and (finding == "unchanged" or not _names_people(standing)):
        return "Change nothing: these rules give the AI no case."
    if standing.source == "pilot" and finding != "loss":
        return (
            "Do not extend the team yet. A pilot four times as large halves the range; fix its "
            "size beforehand, since stopping at the first good result overstates the gain."
        )
    if standing.gain is None:
        return "Value the team on cases that did not choose it (`lcp-mip evaluate`)."
    if standing.is_promising:
        return "The team is promising, but not shown to be better: pilot it before you rely on it."
    expected = "a loss" if standing.gain.value < 0 else "no gain"
    return (
        f"{capital(_case(standing) + 'expect')} {expected} from this team. Use it only if the "
        "humans cannot go on as they do today."
    )


def pilot_sentence(standing: Standing, pilot: PilotSize | None) -> str:
    """How to confirm a gain that a log shows or promises, where the AI has a part in it."""
    hoped = standing.finding == "gain" or standing.is_promising
    if not hoped or standing.source == "pilot" or standing.deferral_rate == 1:
        return ""
    if pilot is None:
        return (
            "No pilot of a sensible size could confirm so small a gain from the AI, but one can "
            "rule out a large loss (`lcp-mip predict --audit 0.5`)."
        )
    return (
        f"A pilot needs {pilot.cases:,} cases, with a random {pilot.audit:.0%} of the AI's left to "
        f"humans (`lcp-mip predict --audit {pilot.audit:g}`). If the AI truly brings "
        f"{standing.outcome.change(pilot.gain)}, four such pilots in five show a gain."
    )


def assumption(standing: Standing) -> str:
    """What the AI's figures take for granted about things that the log does not record."""
    if (strength := standing.hidden.strength) > 1:
        return (
            "The AI's figures are for the worst case in which the humans see something unrecorded "
            f"that changes the odds of their action up to {strength:.3g}-fold. "
            "It may well do better."
        )
    if not standing.hidden.possible:
        return ""
    text = (
        "All of this assumes that the log records whatever swayed the humans. If they also saw "
        "what it lacks, the AI could do worse than shown."
    )
    if standing.sensitivity and (erases := standing.sensitivity.estimate):
        text += (
            " The whole gain could be due to something that bears on the outcome, and moves an "
            f"action's chance from 50% to {percent_text(erases / (1 + erases))}."
        )
    return f"{text} Only a pilot rules that out."


def cost_sentence(standing: Standing) -> str:
    if (figures := standing.figures) is None or not figures.saved_cost:
        return ""
    caveat = "" if is_gain(figures.gain_in_outcomes) else ", which shows no gain"
    return (
        f"Of the difference from the humans, {rounded(figures.saved_cost, 3)} per case is saved "
        f"cost and {gain_text(figures.gain_in_outcomes)} is in outcomes{caveat}."
    )


def current_cautions(standing: Standing) -> Iterator[str]:
    if (current := standing.current) and current.unsupported:
        yield (
            f"In {counted(current.unsupported, 'case')} the log has no evidence on the action of "
            "the rule in use, so that rule's value is partly a model's guess."
        )
    if current and standing.hidden.strength > 1:
        yield (
            "The rule in use is valued at its own worst case, so the team's gain over it is not a "
            "lower limit."
        )


def leak_sentence(fit: Fit) -> str:
    if not (fit.diagnostics and fit.diagnostics.predictors):
        return ""
    if fit.heldout and fit.heldout.doubt:  # to exclude its column would only hide the cause
        return ""
    names = ", ".join(map(shown, list(fit.diagnostics.predictors)[:3]))
    return (
        f"Strongest predictors: {names}. Was each known before the decision? If not, --exclude it."
    )


def gain_sentences(fit: Fit) -> Iterator[str]:
    """What the reward is, where the gain comes from, and what could explain it away."""
    heldout, diagnostics = fit.heldout, fit.diagnostics
    if heldout is None:
        return
    if diagnostics:
        yield f"The reward is {shown(diagnostics.reward_meaning)}."
    yield cost_sentence(Standing.of(fit))
    rivals = {"gain_over_human": "the humans", "gain_over_ai": "the AI alone"}
    for key, sensitivity in heldout.sensitivity.items():
        yield sensitivity_sentence(sensitivity, rivals[key])
    if heldout.sensitivity and not fit.hidden.possible:
        yield "That matters only if the actions were not drawn with the given propensities."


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
        luck = "the luck that cross-validation shows" if fit.folds else "an allowance for each leaf"
        limit = (
            "A gain is shown only if it exceeds what the class can seem to gain from noise alone, "
            "or clears a wide margin in cross-validation."
        )
        if fit.result.by_points:
            limit = "The limits come from cross-validation, widened since its folds share cases."
        yield (
            "The figures are for the saved team. The expected gain is the in-sample one, less "
            f"{luck}. {limit}"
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
    if fit.team and fit.result.by_points and fit.result.finished:
        sentences.append(_on_points(fit.team, fit.result.status))
    if fit.smoothed:
        sentences.append(
            "It is the optimum on smoothed scores, which hold less noise. Every value is from the "
            "plain scores, on which nothing is proved."
        )
    return " ".join(sentences)


def _on_points(team: Team, status: str) -> str:
    """What is proved of a team whose class is that of scorecards."""
    if not team.scorecards:
        return "No scorecard that was learned does better, so the team has none."
    rest = "; given them, the router and the cut-offs are proved best"
    if status == "heuristic":
        rest = "; the router is the best on cross-fitted totals, which no case's own score shaped"
    elif team.router is None:
        has_cutoff = not isinstance(team.policy, Winner) or team.policy.cutoff
        rest = "; given them, the cut-off is proved best" if has_cutoff else ", not proved best"
    return f"The points were learned by regression{rest}."


def _flags(fit: Fit, trial: Trial) -> str:
    """Those that make the same fit solve only for the saved team; empty if no flags do.

    With both classes given, a fit takes the plain scores and names people. Rules or directions
    that were given in Python have no flag, and their classes' names count them.
    """
    if fit.result.status != "optimal" or fit.stopped or (_is_dealt(fit) and not _names_people(fit)):
        return ""
    if fit.result.finer_thresholds or fit.result.features:
        return ""
    if any(" " in name and not name.startswith("column:") for name in (trial.router, trial.policy)):
        return ""
    classes = shlex.join(["--router", trial.router, "--policy", trial.policy])
    sizes = f"--min-leaf {trial.min_leaf} --max-bins {fit.result.max_bins}"
    return f"{classes} {sizes} --levels {trial.levels}"
