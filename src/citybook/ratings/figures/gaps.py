"""Figures of what the unrated rows could do to the answer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from citybook.ratings.profile import CRITICAL_DROP, LARGEST_EFFECT
from citybook.ratings.selection import SelectionFit
from citybook.report import Column, capital
from citybook.report.style import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PALE,
    PURPLE,
    RED,
    as_percent,
    label,
    new_figure,
)

SKIPPED_COLOURS = {"high": RED, "extreme": PURPLE, "low": BLUE}
FACTOR_TITLE = "Missing more often"
_DEEPEST = 15


@dataclass(frozen=True)
class SensitivityLook:
    """The `names` of the curves, the `levels` to mark, and how the mean is shown."""

    names: Mapping[str, str]
    levels: Mapping[str, float]
    column: Column
    is_share: bool


def sensitivity(curves: pd.DataFrame, factor: float, look: SensitivityLook) -> Figure:
    """The mean of all rows against the odds factor, with a line for each kind that goes missing."""
    figure, axes = new_figure(height=2.4)
    axes.axvspan(1, factor, color=PALE, zorder=0)
    for kind, name in look.names.items():
        curve, colour = curves[curves["skipped"] == kind].set_index("factor"), SKIPPED_COLOURS[kind]
        axes.plot(curve["mean"], color=colour, label=label(name, 30, lines=1))
        if kind != "extreme":
            end, lift = curve["mean"][factor], 1 if kind == "high" else -1
            axes.plot(factor, end, "o", color=colour)
            place = {"textcoords": "offset points", "ha": "right", "va": "center"}
            [words] = look.column.cells(pd.Series([end]))
            axes.annotate(
                words, (factor, end), (-4, 8 * lift), color=colour, weight="bold", **place
            )
    for words, value in look.levels.items():
        colour, is_upper = GREEN if "Truth" in words else INK, value == max(look.levels.values())
        axes.axhline(value, color=colour, lw=0.8, ls="--")
        where = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        axes.annotate(words, (1, value), (3, -1 if is_upper else -5), color=colour, **where)
    factors = curves["factor"].unique()
    axes.set(xscale="log", xlim=(1, factors.max()), ylabel=label(look.column.heading, 28))
    ticks = [tick for tick in (1, 1.5, 2, 3, 4, 6, 10, 30, 100, 300, 1000) if tick <= factors.max()]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.margins(y=0.12)
    axes.set_xlabel("Their odds of going missing, as a multiple of the others’ odds")
    if look.is_share:
        axes.yaxis.set_major_formatter(as_percent)
    axes.legend(loc="best", title=FACTOR_TITLE, title_fontsize=8, alignment="left")
    return figure


def counts(counts: pd.DataFrame, *, rating: str, rows: str) -> Figure:
    """A bar for each rating."""
    figure, axes = new_figure(height=2.4)
    bars = axes.bar([label(name, 30) for name in counts["rating"]], counts["share"], 0.7)
    axes.bar_label(bars, [as_percent(round(share, 3)) for share in counts["share"]], padding=2)
    axes.set(xlabel=label(capital(rating), 60), ylabel=label(f"Share of {rows}", 30))
    axes.yaxis.set_major_formatter(as_percent)
    return figure


def profile(fits: Mapping[str, SelectionFit], *, truth: float | None) -> Figure:
    """How far each model's log-likelihood falls below its maximum, against γ."""
    figure, axes = new_figure(height=2.9)
    floor = 1.6 * CRITICAL_DROP
    styles = [(BLUE, "-"), (ORANGE, "--")]
    for (name, fit), (colour, dashes) in zip(reversed(list(fits.items())), styles, strict=False):
        drop = fit.profile["log_likelihood"] - fit.log_likelihood
        axes.plot(drop.index, drop, dashes, color=colour, label=name)
        floor = max(floor, min(-drop.min(), _DEEPEST))
        if fit.maximum == "interior":
            axes.plot(fit.effect, 0, "o", color=colour)
    axes.axhspan(-CRITICAL_DROP, 0, color=PALE, zorder=0, label="Not rejected at 5%")
    if truth is not None:
        axes.axvline(truth, color=GREEN, linewidth=1, label="Truth")
    ticks = ["1/1,000", "1/100", "1/10", "1", "10", "100", "1,000"]
    axes.set_xticks(np.log(10) * np.arange(-3, 4), ticks)
    axes.set(xlabel="Multiple of the odds of going missing", xlim=(-LARGEST_EFFECT, LARGEST_EFFECT))
    axes.set(ylabel="Log-likelihood, less its maximum", ylim=(-1.06 * floor, 0.05 * floor))
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1.2)
    return figure
