"""A comparison of methods as text."""

from collections.abc import Iterator

from lcp_mip.report.layout import (
    Table,
    facts_text,
    notes_text,
    paragraph,
    shown,
    spaced,
    table_text,
)
from lcp_mip.report.numbers import ABSENT, estimate_text, number_text, rounded
from lcp_mip.report.outcome import Outcome
from lcp_mip.report.results import class_text, constraints_text
from lcp_mip.validation.comparison import Comparison, Given, MethodResult
from lcp_mip.validation.intervals import Estimate
from lcp_mip.validation.methods import EXACT, METHODS


def comparison_text(comparison: Comparison) -> str:
    if not comparison.methods:
        return "The run was stopped while the log was being scored, so nothing was compared."
    exact = comparison.exact
    blocks = [
        table_text(_method_table(comparison)),
        "\n".join(_verdicts(comparison)),
        table_text(_given_table(comparison)) if comparison.given else "",
        facts_text(_facts(comparison)),
        constraints_text(exact) if exact and exact.conflict else "",
        notes_text(_notes(comparison)),
    ]
    return spaced(blocks)


def _method_table(comparison: Comparison) -> Table:
    methods = comparison.methods
    columns = {
        "method": [_marked(METHODS[name], method) for name, method in methods.items()],
        "key": list(methods),
        "in-sample": [number_text(method.value) for method in methods.values()],
    }
    if comparison.heldout_cases:
        columns["held-out (95%)"] = [estimate_text(method.heldout) for method in methods.values()]
        columns["lead over exact (95%)"] = [
            ABSENT if name == EXACT else estimate_text(method.difference, signed=True)
            for name, method in methods.items()
        ]
    rates = (method.deferral_rate for method in methods.values())
    columns["defers"] = [ABSENT if rate is None else f"{rate:.0%}" for rate in rates]
    columns["status"] = [method.status.replace("_", " ") for method in methods.values()]
    columns["seconds"] = [f"{method.seconds:.2f}" for method in methods.values()]
    return Table(list(columns), list(zip(*columns.values(), strict=True)), labels=2)


def _given_table(comparison: Comparison) -> Table:
    proved = comparison.exact and comparison.exact.status == "optimal"
    goal = "the proved optimum" if proved else "the best team found"
    rows = [
        [
            _marked(shown(name), given),
            estimate_text(Estimate(given.value, given.low, given.high)),
            f"{given.deferral_rate:.0%}",
            number_text(given.distance),
        ]
        for name, given in comparison.given.items()
    ]
    return Table(["given", "value on all cases (95%)", "defers", f"below {goal} by"], rows)


def _marked(name: str, entry: MethodResult | Given) -> str:
    return f"{name} !" if entry.broken else name


def _verdicts(comparison: Comparison) -> Iterator[str]:
    """The methods grouped by whether their paired interval leaves out zero."""
    groups: dict[str, list[str]] = {"better than": [], "not told apart from": [], "worse than": []}
    for name, method in comparison.methods.items():
        difference = method.difference
        if name == EXACT or not difference or difference.low is None or difference.high is None:
            continue
        verdict = "worse than" if difference.high < 0 else "not told apart from"
        groups["better than" if difference.low > 0 else verdict].append(
            _marked(METHODS[name], method)
        )
    for verdict, names in groups.items():
        if names:
            line = f"Held-out, {verdict} the exact team: {'; '.join(names)}."
            yield paragraph(line)


def _facts(comparison: Comparison) -> Iterator[tuple[str, str]]:
    if exact := comparison.exact:
        if (outcome := Outcome.of(exact.team)).minimize:
            yield "Values", f"minus the {outcome.mean}, so higher is better"
        yield "Class", class_text(exact)
        if exact.status != "optimal" and exact.bound is not None:
            yield "Bound", f"{rounded(exact.bound)} on any team in the class"
        held = comparison.heldout_cases
        yield "Cases", f"{exact.cases:,}" + (f", {held:,} of them held out" if held else "")
    stopped = ", until interrupted" if comparison.status == "interrupted" else ""
    yield "Time", f"{comparison.seconds:.1f} s{stopped}"


def _notes(comparison: Comparison) -> Iterator[str]:
    yield (
        "In-sample values flatter the methods that fit most. 'optimal' is proved for each method's "
        "own objective and class; for a scorecard, given the points that were learned."
    )
    if comparison.approximate:
        yield (
            "The held-out values are approximate: an instance's scores cannot be refitted for each "
            "fold. Compare on the log to avoid that, and to get four more methods."
        )
    entries: dict[str, MethodResult | Given] = {**comparison.methods, **comparison.given}
    if broken := dict.fromkeys(name for entry in entries.values() for name in entry.broken):
        yield f"Rows marked ! break a constraint ({', '.join(broken)}); gradient ascent keeps none."
    if any((given.distance or 0) < 0 for given in comparison.given.values()):
        yield "Given decisions that exceed the optimum lie outside its class or its constraints."
    if comparison.given:
        yield "A given row's interval holds only if these cases played no part in choosing it."
    yield from comparison.notes
    yield from comparison.exact.notes if comparison.exact else ()
