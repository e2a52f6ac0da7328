"""The paper's tables as text, with its own figures beside ours."""

from collections import Counter
from collections.abc import Iterator

from lcp_mip.core.names import counted
from lcp_mip.paper.flat import RATE
from lcp_mip.paper.reproduction import Reproduction
from lcp_mip.paper.summary import Mean, MethodRow, Summary
from lcp_mip.report.layout import Table, notes_text, paragraph, spaced, table_text
from lcp_mip.report.numbers import ABSENT

_TITLES = {
    "stylized": "Table 2: the stylized model",
    "ihdp": "Tables 3 and 4: IHDP",
    "webshop": "Tables 5 and 6: WebShop",
    "adult": "Tables 7 and 8: Adult",
    "credit": "Tables 7 and 8: Credit",
    "kin8nm": "Tables 7 and 8: Kin8nm",
    "regret": "Regret against the number of cases",
}
_CAUTIONS = {
    "ihdp": "The level of IHDP's rewards depends on the drawn β, so compare methods by regret, "
    "and not with the paper's values.",
    "webshop": "The WebShop loader follows the site's logging code and has never met the real "
    "files. The paper does not describe its features, so these differ.",
}
_CONFOUNDED = (
    "As written, humans act on the true label, which no feature records, so DR estimates are "
    "biased. Unconfounded humans act on the features alone. The last two settings have the humans "
    "as written: with --label the scores are exact, and with --hidden they are for the worst case "
    "at that strength, which the strong humans exceed wherever a case's label is the unlikely one."
)


def reproduction_text(reproduction: Reproduction) -> str:
    if not reproduction.repeats:
        return "The run was stopped before its first seed had finished."
    seeds = counted(reproduction.repeats, "seed")
    blocks = [f"{_TITLES[reproduction.experiment]}; mean (standard error) over {seeds}"]
    if reproduction.experiment == "regret":
        return spaced([*blocks, *_regret_blocks(reproduction)])
    for name, summary in reproduction.settings.items():
        cases = f"{summary.training_cases:,} training and {summary.test_cases:,} test cases"
        blocks += [f"{name.capitalize()}: {cases}\n{table_text(_method_table(summary), '  ')}"]
        if summary.chosen:
            blocks += [table_text(_deferral_table(summary), "  "), _chosen_text(summary)]
    if reproduction.worst_case:
        blocks += [table_text(_worst_table(reproduction))]
    return spaced([*blocks, notes_text(_notes(reproduction))])


def _mean_text(mean: Mean | None, decimals: int = 3, sign: str = "") -> str:
    if mean is None:
        return ABSENT
    error = "" if mean.se is None else f" ({mean.se:.{decimals}f})"
    return f"{mean.value:{sign}z.{decimals}f}{error}"


def _method_table(summary: Summary) -> Table:
    def cells(name: str, row: MethodRow) -> list[str]:
        p = ABSENT if row.p is None else "<0.001" if row.p < 0.001 else f"{row.p:.3f}"
        return [
            f"{name} *" if row.beats_both else name,
            _mean_text(row.true),
            _mean_text(row.paper, 2),
            ABSENT if row.estimated is None else f"{row.estimated.value:.3f}",
            f"{row.regret.value:z.3f}",
            f"{row.deferral_rate:.0%}",
            ABSENT if name == summary.headline else _mean_text(row.difference, sign="+"),
            p,
        ]

    header = ["method", "true value", "paper", "DR", "regret", "defers", "difference", "p"]
    return Table(header, [cells(*entry) for entry in summary.methods.items()])


def _deferral_table(summary: Summary) -> Table:
    labels = (
        "share deferred",
        "human reward on deferred cases",
        "AI reward on deferred cases",
        "AI reward on its own cases",
        "human reward on the AI's cases",
    )
    columns = {"ours": summary.deferral, "paper": summary.paper_deferral}
    known = {name: column.values() for name, column in columns.items() if column}
    rows = [
        [label, *(ABSENT if value is None else f"{value:.2f}" for value in values)]
        for label, *values in zip(labels, *known.values(), strict=True)
    ]
    return Table([summary.headline, *known], rows)


def _chosen_text(summary: Summary) -> str:
    lines = (
        f"{name} chose " + "; ".join(f"{pick} ({n})" for pick, n in Counter(picks).most_common())
        for name, picks in summary.chosen.items()
    )
    return "\n".join(paragraph(line, indent="  ") for line in lines)


def _worst_table(reproduction: Reproduction) -> Table:
    rows = []
    for name, value in (reproduction.worst_case or {}).items():
        papers = [summary.methods[name].paper for summary in reproduction.settings.values()]
        known = [paper.value for paper in papers if paper]
        rows.append([name, f"{value:.3f}", f"{min(known):.2f}" if known else ABSENT])
    return Table(["Worst case", "true value", "paper"], rows)


def _regret_blocks(reproduction: Reproduction) -> Iterator[str]:
    rows = []
    for summary in reproduction.settings.values():
        regret, cases = summary.methods[summary.headline].regret, summary.training_cases
        rows.append([f"{cases:,}", _mean_text(regret, 4), f"{regret.value * cases**0.5:.2f}"])
    yield table_text(Table(["cases", "regret", "regret * sqrt(cases)"], rows, labels=0))
    if (slope := reproduction.regret_slope) is not None:
        se = reproduction.regret_slope_se
        error = "" if se is None else f", with a standard error of {se:.2f} in the exponent"
        yield paragraph(
            f"Regret falls as n^{slope:.2f}{error}. The paper's bound is n^-0.50, and this model's "
            f"limit is n^{RATE:.2f}."
        )


def _notes(reproduction: Reproduction) -> Iterator[str]:
    headline = next(iter(reproduction.settings.values())).headline
    yield (
        "DR is the doubly robust estimate on the test cases, and regret is against the last row. "
        f"The difference is from {headline}, and p is its t-test, paired by seed. "
        "* marks a method above both human and dr-ai at the 5% level. "
        "The paper trains every method by gradient; here only those named gradient are."
    )
    if "unconfounded" in reproduction.settings:
        yield _CONFOUNDED
    if caution := _CAUTIONS.get(reproduction.experiment):
        yield caution
