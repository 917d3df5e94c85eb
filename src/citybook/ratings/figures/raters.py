"""Figures of the models of the ratings that were given."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from citybook.ratings.regression import REACH
from citybook.report import capital
from citybook.report.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    RED,
    SKY,
    as_percent,
    label,
    new_figure,
)

MOST_RATERS = 150
MOST_STRIPES = 700


def intercepts(raters: pd.DataFrame, *, rater: str, rating: str) -> Figure:
    """Raters in order of their intercepts and, if any rows are unrated, against that share."""
    ranked = raters.dropna(subset="intercept").sort_values("intercept", kind="stable")
    places = np.unique(np.linspace(0, len(ranked) - 1, MOST_RATERS).round().astype(int))
    shown, has_gaps = ranked.iloc[places], raters["unrated"].any()
    figure, grid = new_figure(1, 1 + has_gaps, height=2.4, sharey=True, squeeze=False)
    left, right = grid[0, 0], grid[0, -1]
    margin = REACH * shown["sd"]
    left.vlines(places + 1, shown["intercept"] - margin, shown["intercept"] + margin, SKY, lw=0.8)
    left.plot(places + 1, shown["intercept"], "o", color=BLUE, markersize=1.8)
    left.locator_params(axis="x", integer=True)
    left.set(xlabel=f"Rank of the {rater}", ylabel="Intercept (log odds)")
    if has_gaps:
        sizes = 6 + 40 * shown["rows"] / shown["rows"].max() * (shown["rows"].nunique() > 1)
        right.scatter(shown["unrated"], shown["intercept"], sizes, BLUE, alpha=0.5, linewidths=0)
        right.set(xlabel=f"Share with no {rating}", xlim=(-0.03, 1.03))
        right.xaxis.set_major_formatter(as_percent)
    for axes in grid.flat:
        axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    return figure


def separation(predictions: Mapping[str, pd.DataFrame], *, rows: str) -> Figure:
    """A separation plot for each titled frame of `event` and `probability`."""
    figure, grid = new_figure(
        len(predictions), height=0.5 + 1.0 * len(predictions), sharex=True, squeeze=False
    )
    shades = LinearSegmentedColormap.from_list("events", ["#FBF3E4", RED])
    for axes, (title, frame) in zip(grid.flat, predictions.items(), strict=True):
        # Ties are broken at random, so that the order of the file cannot look like skill.
        ranked = (
            frame.dropna().sample(frac=1, random_state=0).sort_values("probability", kind="stable")
        )
        count = min(len(ranked), MOST_STRIPES)
        stripes = ranked.groupby(np.arange(len(ranked)) * count // len(ranked)).mean()
        darkest = 1 if count == len(ranked) else min(1, 5 * ranked["event"].mean())
        axes.imshow(
            [stripes["event"]],
            shades,
            extent=(0, 1, 0, 1),
            aspect="auto",
            vmin=0,
            vmax=darkest,
            interpolation="none",
        )
        axes.plot((np.arange(count) + 0.5) / count, stripes["probability"], color=INK, lw=1.2)
        axes.set(title=title, yticks=[0, 0.5, 1], ylim=(0, 1))
        axes.xaxis.set_major_formatter(as_percent)
    figure.supylabel("Predicted probability", fontsize="medium")
    grid[-1, 0].set_xlabel(f"Rated {rows}, from the lowest prediction to the highest")
    return figure


def time_of_day(curves: pd.DataFrame, names: Mapping[int, str], *, measure: str) -> Figure:
    """Each model's curve with its band, over the observed share in each hour."""
    is_share = "probability" in curves
    curves = curves.rename(columns={"rating": "probability"})
    days = curves.groupby("weekend")
    figure, grid = new_figure(1, len(days), height=2.6, sharey=True, squeeze=False)
    for axes, (is_weekend, day) in zip(grid.flat, days, strict=True):
        for model, curve in day.groupby("model"):
            colour, dashes = (BLUE, "-") if model == 4 else (ORANGE, "--")
            axes.fill_between(
                curve["hour"], curve["low"], curve["high"], color=colour, alpha=0.16, lw=0
            )
            axes.plot(curve["hour"], curve["probability"], dashes, color=colour, label=names[model])
        hours = day.dropna(subset="probability").groupby(day["hour"] // 1).first()
        sizes = 4 + 45 * hours["ratings"] / curves["ratings"].max()
        axes.scatter(hours.index + 0.5, hours["observed"], sizes, GREY, lw=0, label="Observed")
        title = "" if len(days) == 1 else "Weekends" if is_weekend else "Weekdays"
        axes.set(title=title, xlabel="Time of day", xlim=(0, 24))
        axes.set_xticks(range(0, 24, 6), [f"{hour:02}:00" for hour in range(0, 24, 6)])
        axes.grid(axis="y", color=PALE)
    first = grid[0, 0]
    first.set(ylabel=label(capital(measure), 30))
    if is_share:
        first.set_ylim(0, None)
        first.yaxis.set_major_formatter(as_percent)
    figure.legend(*first.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
