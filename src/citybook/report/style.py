"""The one plot style. Colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import io
import logging
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox

from citybook.common.fonts import fallback_fonts
from citybook.common.markup import one_line
from citybook.report.text import number

BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
INK, GREY, PALE = "#222222", "#8A8F96", "#E9EBEE"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY)
SEQUENTIAL, DIVERGING = "YlGnBu", "RdBu_r"
WIDTH = 6.4
"""Inches: the width of the printed text, so that type is the same size in every figure."""

_UNITS = ((1e9, "bn"), (1e6, "m"), (1e3, "k"))
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-5, 9),
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 8.5,
    "grid.color": PALE,
    "image.cmap": SEQUENTIAL,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "svg.fonttype": "none",  # text stays text: searchable, and in any script
    "svg.hashsalt": "citybook",
    "text.color": INK,
    "text.parse_math": False,  # a dollar sign in a user's label is a dollar sign
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
    "ytick.labelsize": 8,
}


def book_style() -> AbstractContextManager[None]:
    """The style, for the length of a `with` block. A running chapter is inside one throughout."""
    return matplotlib.rc_context(_STYLE)


def new_figure(
    rows: int = 1, columns: int = 1, *, height: float = 3.0, width: float = WIDTH, **grid: Any
) -> tuple[Figure, Any]:
    """A figure in the book's style, and its axes. `grid` goes to `Figure.subplots`."""
    with book_style():
        figure = Figure(figsize=(width, height), layout="constrained")
        return figure, figure.subplots(rows, columns, **grid)


def label(text: object, width: int = 28, *, lines: int = 2) -> str:
    """A name from the data, wrapped and if need be cut so that it fits a figure."""
    return textwrap.fill(one_line(text), width, max_lines=lines, placeholder="…")


def short_number(value: float, _position: object = None) -> str:
    """A tick label such as 250, 4k, 1.5m or 2bn."""
    size, suffix = next((unit for unit in _UNITS if abs(value) >= unit[0]), (1, ""))
    shown = round(value / size, 1) if suffix else value
    return f"{shown:.3g}{suffix}".replace("-", "−")


def as_percent(share: float, _position: object = None) -> str:
    """A tick label for a share, with no more decimals than it has."""
    return f"{round(100 * share, 6) + 0:g}%".replace("-", "−")


def render(figure: Figure) -> tuple[str, bytes]:
    """The figure as SVG for the book, and as PNG, which an untrusted notebook still shows."""
    for axes in figure.axes:
        _plain_log_ticks(axes.xaxis)
        _plain_log_ticks(axes.yaxis)
    svg, png = io.StringIO(), io.BytesIO()
    with book_style(), _any_script():
        _add_fallback_fonts(figure)
        # Laying out once, here, spares each save a trial drawing of its own.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        for axes in figure.axes:  # the layout's last digits vary by run, and would reach SVG ids
            axes.set_position(Bbox(axes.get_position(original=True).get_points().round(6)))
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
        figure.savefig(png, format="png", dpi=110, metadata={"Software": None})
    return svg.getvalue(), png.getvalue()


def _add_fallback_fonts(figure: Figure) -> None:
    """Let text in a script that the book's font lacks take an installed font that has it."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            axis.get_majorticklabels()  # a tick has no text until it is asked for
    for text in figure.findobj(Text):
        if fonts := fallback_fonts(text.get_text())[0]:
            known = {font.name for font in fontManager.ttflist}
            for family in fonts.keys() - known:  # installed since Matplotlib made its list
                with suppress(NotImplementedError, RuntimeError):  # it cannot draw bitmap fonts
                    fontManager.addfont(fonts[family])
            text.set_fontfamily(["DejaVu Sans", *fonts, "sans-serif"])
            # Typst misplaces the vowel signs of Indic scripts in an SVG's text, so draw outlines.
            if any(unicodedata.category(c).startswith("M") for c in text.get_text()):
                text.set_path_effects(text.get_path_effects() or [Normal()])


def _plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 10, 100, 1,000 rather than in powers."""
    if not isinstance(axis.get_major_formatter(), LogFormatter):
        return
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and high < 200 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 5 * low else "all"))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))
    axis.set_minor_formatter(NullFormatter())


def _tick(value: float) -> str:
    if 1e-4 <= abs(value) < 1:
        return f"{value:g}".replace("-", "−")
    return number(value).removeprefix("1.0 × ")


@contextmanager
def _any_script() -> Iterator[None]:
    """The reader's fonts draw the SVG's text, so a glyph that Matplotlib lacks is no loss."""
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield
