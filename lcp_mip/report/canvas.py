"""What every plot shares: one style, and saving. Nothing here touches pyplot's global state."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from os import PathLike
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from lcp_mip.io.atomic import atomic_path
from lcp_mip.io.endings import plot_format
from lcp_mip.report.colors import AI_COLOR, HUMAN_COLOR, MUTED_COLOR, TEAM_COLOR

COLORS = (AI_COLOR, HUMAN_COLOR, TEAM_COLOR, "#d55e00", "#cc79a7", "#56b4e9", MUTED_COLOR)

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a user's "$5 to $10" is text, not a formula
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "font.size": 10,
    "savefig.dpi": 150,
    "svg.hashsalt": "lcp-mip",  # the same plot gives the same element ids
}


@contextmanager
def new_figure(width: float = 7.0, height: float = 4.2) -> Iterator[Figure]:
    """A figure of this size in inches. Draw inside the block, where the style holds.

    Formulas are off, so a logarithmic axis needs a plain tick formatter.
    """
    with matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def saved(figure: Figure, path: str | PathLike[str] | None) -> Figure:
    """The figure, after it has been written to `path` if there is one."""
    if path is not None:
        kind = plot_format(path)
        with matplotlib.rc_context(_STYLE), atomic_path(path) as temporary:
            figure.savefig(temporary, format=kind)
    return figure


def svg_of(figure: Figure) -> bytes:
    """The figure for a page. The browser sets its text, so any alphabet shows."""
    image = BytesIO()
    with matplotlib.rc_context(_STYLE | {"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
