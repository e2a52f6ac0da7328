"""Writes docs/api.md from the public docstrings: `python docs/make_api.py`."""

import inspect
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from docstring_parser import numpydoc

import lcp_mip
from lcp_mip.core.options import SolveOptions
from lcp_mip.io.reading import Reading
from lcp_mip.scoring.options import ScoreOptions

PAGE = Path(__file__).with_name("api.md")
FIRST = ("fit", "Team", "evaluate", "load_team", "to_sql", "cross_fit", "Instance", "solve")
# Methods that only the package itself has a use for.
UNLISTED = ("Team.feature", "Team.read", "Team.decide", "Share.")
INTRODUCTION = (
    "Every name is in the package `lcp_mip`. In Python, `help` shows each function with an "
    "example and all its options. `python docs/make_api.py` builds this page from the docstrings."
)
KEYWORDS = (
    "An option of the command line is a keyword in Python: `--max-deferral 0.3` is "
    "`max_deferral=0.3`. Several functions share these. Where no default is shown, it is None."
)
# The options that several functions share, and the pages that explain them.
DECLARED = {"scoring": ScoreOptions, "solving": SolveOptions, "reading": Reading}
OPTIONS = {
    kind: {entry.name: entry for entry in fields(declaration) if entry.name != "carry"}
    for kind, declaration in DECLARED.items()
}
EXPLAINED_IN = {
    "scoring": "[Scoring](scoring.md), [hidden information](hidden.md)",
    "solving": "[Solving](solving.md), [constraints](constraints.md), [long runs](long-runs.md), "
    "[overlap](scoring.md#overlap), [solvers](../solvers.md)",
    "reading": "[Files](files.md#reading-tables)",
}
# What these pages explain is not said again: an entry keeps its summary, and names its arguments.
OWN_PAGES = {
    "fit": "[Fit](fit.md)",
    "Team": "[Team file](team-file.md#the-format)",
    "Team.predict": "[Deploy](deploy.md#predict)",
    "evaluate": "[Evaluate](evaluate.md)",
    "load_team": "[Edit a team](team-file.md#edit-a-team)",
    "to_sql": "[SQL](deploy.md#sql)",
    "solve": "[Solving](solving.md)",
    "compare": "[Compare](compare.md)",
    "flow_model": "[Pyomo](pyomo.md)",
    "frontier": "[Frontier](frontier.md)",
    "Result": "[Files](files.md#json)",
    "write_report": "[Report](report.md)",
}


def page() -> str:
    names = [*FIRST, *sorted(set(lcp_mip.__all__) - set(FIRST), key=str.lower)]
    links = ", ".join(f"[{name}](#{name.lower()})" for name in names)
    blocks = ["# API reference", INTRODUCTION, links, "## Options", KEYWORDS, *shared_options()]
    for name in names:
        public = getattr(lcp_mip, name)
        blocks += [f"## {name}", *described(public, OWN_PAGES.get(name))]
        for method, function in vars(public).items() if inspect.isclass(public) else ():
            title = f"{name}.{method}"
            listed = not method.startswith("_") and not title.startswith(UNLISTED)
            if listed and inspect.isfunction(function) and function.__doc__:
                blocks += [f"### {title}", *described(function, OWN_PAGES.get(title))]
    return "\n\n".join(block for block in blocks if block) + "\n"


def shared_options() -> Iterator[str]:
    rows, python_only = ["| options of | keywords | explained in |", "|---|---|---|"], []
    for kind, options in OPTIONS.items():
        keywords = []
        for name, entry in options.items():
            keyword = f"`{name}`" if entry.default is None else f"`{name}={entry.default!r}`"
            if "type" in entry.metadata:
                keywords.append(keyword)
            else:
                python_only.append(f"- {keyword}: {entry.metadata['help']}")
        rows.append(f"| {kind} | {', '.join(keywords)} | {EXPLAINED_IN[kind]} |")
    yield "\n".join(rows)
    yield "These options of solving exist only in Python:"
    yield "\n".join(python_only)


def described(public: Any, own_page: str | None) -> Iterator[str]:
    doc = numpydoc.parse(inspect.getdoc(public) or "")
    summary = f"{doc.short_description} See {own_page}." if own_page else doc.description
    yield (summary or "").strip()
    parameters = inspect.signature(public).parameters if inspect.isfunction(public) else {}
    defaults = {name: p.default for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}
    kinds = [kind for kind, each in OPTIONS.items() if 2 * len(each.keys() & defaults) > len(each)]
    shared = {name: entry for kind in kinds for name, entry in OPTIONS[kind].items()}
    items: dict[str, list[str]] = {"param": [], "attribute": []}
    named = []
    for entry in doc.params:
        name, meaning = entry.arg_name, " ".join((entry.description or "").split())
        declared = name in shared and meaning == shared[name].metadata["help"]
        if declared and defaults[name] == shared[name].default:
            continue
        shown = f"`{name}={defaults[name]!r}`" if name in defaults else f"`{name}`"
        typed = f"{shown} ({entry.type_name})" if entry.type_name else shown
        if declared or own_page:
            named.append(shown if name in defaults else typed)
        else:
            items[entry.args[0]].append(f"- {typed}: {meaning}" if meaning else f"- {typed}")
    if named:
        heading = "Attributes" if inspect.isclass(public) else "Arguments"
        items["param"].append(f"- {heading}: {', '.join(named)}")
    yield "\n".join(items["param"])
    if items["attribute"]:
        yield from ("Attributes:", "\n".join(items["attribute"]))
    if kinds:
        lacking = ", ".join(f"`{name}`" for name in shared if name not in defaults)
        takes = f"It takes the [options](#options) of {' and of '.join(kinds)}"
        yield f"{takes}, except {lacking}." if lacking else f"{takes}."
    if (returned := doc.returns) and returned.description:
        returns = f"Returns `{returned.type_name}`."
        columns_on_page = own_page and returned.type_name == "pandas.DataFrame"
        yield returns if columns_on_page else f"{returns} {returned.description}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
