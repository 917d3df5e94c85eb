"""The league table as a chart."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from citybook.report import capital
from citybook.report.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    PURPLE,
    RED,
    as_percent,
    label,
    new_figure,
)

COLOURS = {
    "above": RED,
    "below": BLUE,
    "unclear": GREY,
    "neighbours": PURPLE,
    "raters": GREEN,
    "few": "#C9CCD1",
}
_EACH_END = 9


def league(ranked: pd.DataFrame, *, measure: str, is_share: bool) -> Figure:
    """Each item's score, interval and plain average. A long table is cut to its two ends."""
    hidden = len(ranked) - 2 * _EACH_END if len(ranked) > 2 * _EACH_END + 2 else 0
    shown = pd.concat([ranked.head(_EACH_END), ranked.tail(_EACH_END)]) if hidden else ranked
    places = np.arange(len(shown))
    places[_EACH_END:] += bool(hidden)
    figure, axes = new_figure(height=1.0 + 0.145 * (places[-1] + 1))
    is_clear = shown["verdict"].isin(["above", "below"])
    colours = shown["verdict"].where(is_clear, "unclear").map(COLOURS).tolist()
    axes.axvline(ranked["typical"].iloc[0], color=INK, lw=0.7, ls="--")
    axes.hlines(places, shown["low"], shown["high"], colours, lw=1.4)
    axes.scatter(shown["score"], places, 22, colours, zorder=3)
    axes.scatter(shown["average"], places, 20, INK, marker="x", lw=0.8, zorder=4)
    names = [label(name, 30, lines=1) for name in shown["label"]]
    gap = {_EACH_END: f"({hidden:,} more)"} if hidden else {}
    axes.set_yticks([*places, *gap], [*names, *gap.values()])
    axes.set(xlabel=label(capital(measure), 70), ylim=(places[-1] + 0.7, -0.7))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    if is_share:
        axes.xaxis.set_major_formatter(as_percent)
    keys = {"Clearly above": RED, "Clearly below": BLUE, "Could be either": GREY}
    handles = [
        Line2D([], [], color=c, marker="o", label=n) for n, c in keys.items() if c in colours
    ]
    handles.append(Line2D([], [], color=INK, marker="x", ls="", label="Plain average"))
    figure.legend(handles=handles, loc="outside upper center", ncols=4)
    return figure
