"""The result of `fit` in words. The page reuses the sentences and tables."""


from lcp_mip.report.diagnostics import diagnostics_text
from lcp_mip.report.layout import (
    Table,
    notes_text,
    paragraph,
    spaced,
    table_text,
)
from lcp_mip.report.numbers import estimate_text, gain_text
from lcp_mip.report.results import result_text, uses_text
from lcp_mip.report.verdict import choice_sentence, gain_sentences, method_sentences, verdict
from lcp_mip.validation.fitting.fitted import Fit, HeldoutValues


def fit_text(fit: Fit, verbose: bool = False) -> str:
    blocks = [paragraph(verdict(fit))]
    if heldout := fit.heldout:
        blocks.append(
            f"Held-out mean reward on {heldout.cases:,} cases, with 95% intervals\n"
            + table_text(values_table(fit, heldout), indent="  ")
        )
        blocks.append("\n".join(map(paragraph, [*gain_sentences(fit), *method_sentences(fit)])))
        if heldout.uses:
            uses = uses_text(heldout.uses)
            blocks.append(f"Constraints on the held-out cases\n{uses}")
    blocks.append(notes_text(fit.notes))
    if fit.team:
        blocks.append(paragraph(choice_sentence(fit)))
    if fit.diagnostics:
        blocks += [result_text(fit.result), diagnostics_text(fit.diagnostics)]
    return spaced(blocks)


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
