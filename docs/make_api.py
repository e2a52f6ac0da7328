"""Writes docs/api.md from the public docstrings: `python docs/make_api.py`."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import Field, fields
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


def page() -> str:
    names = [*FIRST, *sorted(set(lcp_mip.__all__) - set(FIRST), key=str.lower)]
    links = ", ".join(f"[{name}](#{name.lower()})" for name in names)
    blocks = ["# API reference", INTRODUCTION, links, "## Options", KEYWORDS, *shared_options()]
    for name in names:
        public = getattr(lcp_mip, name)
        blocks += [f"## {name}", *described(public)]
        for method, function in vars(public).items() if inspect.isclass(public) else ():
            title = f"{name}.{method}"
            listed = not method.startswith("_") and not title.startswith(UNLISTED)
            if listed and inspect.isfunction(function) and function.__doc__:
                blocks += [f"### {title}", *described(function)]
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


def described(public: Any) -> Iterator[str]:
    doc = numpydoc.parse(inspect.getdoc(public) or "")
    yield (doc.description or "").strip()
    parameters = inspect.signature(public).parameters if inspect.isfunction(public) else {}
    defaults = {name: p.default for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}
    kinds = [kind for kind, each in OPTIONS.items() if 2 * len(each.keys() & defaults) > len(each)]
    shared = {name: entry for kind in kinds for name, entry in OPTIONS[kind].items()}
    items: dict[str, list[str]] = {"param": [], "attribute": []}
    for entry in doc.params:
        name, meaning = entry.arg_name, " ".join((entry.description or "").split())
        if name in shared and is_as_declared(shared[name], meaning, defaults):
            continue
        shown = f"`{name}={defaults[name]!r}`" if name in defaults else f"`{name}`"
        typed = f"{shown} ({entry.type_name})" if entry.type_name else shown
        items[entry.args[0]].append(f"- {typed}: {meaning}" if meaning else f"- {typed}")
    yield "\n".join(items["param"])
    if items["attribute"]:
        yield from ("Attributes:", "\n".join(items["attribute"]))
    if kinds:
        lacking = ", ".join(f"`{name}`" for name in shared if name not in defaults)
        takes = f"It takes the [options](#options) of {' and of '.join(kinds)}"
        yield f"{takes}, except {lacking}." if lacking else f"{takes}."
    if (returned := doc.returns) and returned.description:
        yield f"Returns `{returned.type_name}`. {returned.description}"


def is_as_declared(option: Field[Any], meaning: str, defaults: Mapping[str, Any]) -> bool:
    return meaning == option.metadata["help"] and defaults[option.name] == option.default


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
