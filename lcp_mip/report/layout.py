"""Plain text for a terminal: paragraphs, columns, tables and users' names."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

WIDTH, _LABEL_WIDTH = 100, 44


class Table(NamedTuple):
    """The first `labels` columns hold words; the others hold figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1


def table_text(table: Table, indent: str = "", label_width: int = _LABEL_WIDTH) -> str:
    """Long labels are wrapped. Cells are passed as `Text`, so that none is read as markup."""
    from rich import console, text  # a solve prints no table, and so need not load these
    from rich import table as grids

    grid = grids.Table.grid(padding=(0, 2))
    for column in range(len(table.header)):
        if column < table.labels:
            grid.add_column(max_width=label_width, overflow="fold")
        else:
            grid.add_column(justify="right")
    for row in (table.header, *table.rows):
        grid.add_row(*map(text.Text, row))
    lines = console.Console(width=10_000).render_lines(grid, pad=False)
    return "\n".join(indent + "".join(part.text for part in line).rstrip() for line in lines)


def titled_table(title: str, table: Table) -> str:
    return f"{paragraph(title)}\n{table_text(table, '  ')}"


def facts_text(facts: Iterable[tuple[str, str]]) -> str:
    """Labels and their facts in two columns."""
    rows = list(facts)
    width = max((len(label) for label, _ in rows), default=0)
    return "\n".join(
        _filled(fact, f"{label:<{width}}  ", " " * (width + 2)) for label, fact in rows
    )


def paragraph(text: str, indent: str = "") -> str:
    return _filled(text, indent, indent + "  ")


def paragraphs(texts: Iterable[str]) -> str:
    return "\n".join(paragraph(text) for text in texts if text)


def notes_text(notes: Iterable[str]) -> str:
    return paragraphs(f"Note: {note}" for note in notes)


def spaced(blocks: Iterable[str]) -> str:
    """The blocks that hold anything, with an empty line between them."""
    return "\n\n".join(filter(None, blocks))


def shown(name: str) -> str:
    """A user's name for something, quoted where it would not be seen whole."""
    return name if name and name.isprintable() and name == name.strip() else repr(name)


def capital(text: str) -> str:
    """The text as the start of a sentence. Unlike `str.capitalize`, it leaves names alone."""
    return text[:1].upper() + text[1:]


def _filled(text: str, first: str, later: str) -> str:
    """The text in lines that start with `first`, and then with `later`."""
    width = max(WIDTH, len(first) + _LABEL_WIDTH)
    return textwrap.fill(
        text, width, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )
