"""Writes docs/api.md from the public docstrings: `python docs/make_api.py`."""

import doctest
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docstring_parser import numpydoc

import lcp_mip

PAGE = Path(__file__).with_name("api.md")
FIRST = ("fit", "Team", "evaluate", "load_team", "to_sql", "cross_fit", "Instance", "solve")


def page() -> str:
    names = [*FIRST, *sorted(set(lcp_mip.__all__) - set(FIRST), key=str.lower)]
    blocks = [
        "# API reference",
        "Every name is in the package `lcp_mip`. A keyword is also an option of the command line, "
        "with hyphens: `max_deferral=0.3` is `--max-deferral 0.3`. The examples run from the "
        "repository's root. `python docs/make_api.py` builds this page from the docstrings.",
        " · ".join(f"[{name}](#{name.lower()})" for name in names),
    ]
    explained: dict[tuple[str, str], str] = {}
    for name in names:
        public = getattr(lcp_mip, name)
        blocks += [f"## {name}", *described(name, public, explained)]
        for method, function in vars(public).items() if inspect.isclass(public) else ():
            if inspect.isfunction(function) and function.__doc__ and not method.startswith("_"):
                title = f"{name}.{method}"
                blocks += [f"### {title}", *described(title, function, explained)]
    return "\n\n".join(block for block in blocks if block) + "\n"


def described(title: str, public: Any, explained: dict[tuple[str, str], str]) -> Iterator[str]:
    """`explained` says under which title each parameter stands, so that none is repeated."""
    text = inspect.getdoc(public) or ""
    doc = numpydoc.parse(text)
    yield (doc.description or "").strip()
    parameters = inspect.signature(public).parameters if inspect.isfunction(public) else {}
    defaults = {name: p.default for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}
    rows: dict[str, list[str]] = {"param": [], "attribute": []}
    elsewhere: dict[str, list[str]] = {}
    for entry in doc.params:
        name, meaning = entry.arg_name, " ".join((entry.description or "").split())
        home = explained.setdefault((name, meaning), title)
        if home != title and name in defaults:
            elsewhere.setdefault(home, []).append(f"`{name}`")
            continue
        shown = f"{name}={defaults[name]!r}" if name in defaults else name
        cells = f"`{shown}`", entry.type_name or "", meaning
        rows[entry.args[0]].append(" | ".join(cell.replace("|", r"\|") for cell in cells))
    for kind, heading in (("param", "parameter"), ("attribute", "attribute")):
        if rows[kind]:
            lines = [f"{heading} | type | meaning", "---|---|---", *rows[kind]]
            yield "\n".join(f"| {line} |" for line in lines)
    for home, names in elsewhere.items():
        yield f"As in `{home}`: {', '.join(names)}."
    if returned := doc.returns:
        yield f"Returns `{returned.type_name}`. {returned.description or ''}".strip()
    if doctest.DocTestParser().get_examples(text):
        yield f"```pycon\n{text[text.index('>>>') :]}\n```"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
