"""Figures of the variables, the shortlist, and the tests on hidden values."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from citybook.report import style
from citybook.report.maps import colour_bar
from citybook.report.text import number
from citybook.similarity.evaluation import Trial
from citybook.similarity.ranking import Shortlist
from citybook.similarity.search import TwinSearch
from citybook.similarity.summaries import CLOSE

MOST_VARIABLES = 20
MOST_TWINS = 10
DIFFERENCE = "Difference from the site"


def numbered_places(best: Shortlist, site: str) -> list[str]:
    places = best.table.loc[site, "place"].head(MOST_TWINS)
    return [f"{rank}. {place}" for rank, place in places.items()]


def twin_bars(search: TwinSearch, places: pd.DataFrame) -> Figure:
    """The distance of each listed twin, for rows that cannot be mapped."""
    sites = search.shown
    names = [numbered_places(search.best, site) for site in sites]
    height = 1.2 + 0.22 * max(map(len, names))
    figure, panels = style.new_figure(1, len(sites), height=height, squeeze=False, sharex=True)
    for axes, site, rows in zip(panels.flat, sites, names, strict=True):
        axes.barh(range(len(rows)), places.loc[site, "distance"].head(len(rows)), 0.6)
        name_rows(axes, rows, width=24 if len(sites) > 1 else 40)
        axes.set(title=style.label(f"Twins of {site}", 60 // len(sites)), xlabel=DIFFERENCE)
    return figure


def forecasts(held_out: pd.DataFrame, outcome: str) -> Figure:
    """Actual outcomes against those forecast by twins, and by ridge regression."""
    figure, panels = style.new_figure(1, 2, height=2.6, width=5.4, sharex=True, sharey=True)
    ends = held_out["actual"].agg(["min", "max"])
    for axes, method, title in zip(
        panels, ("predicted", "ridge"), ("Twins", "Ridge regression"), strict=True
    ):
        axes.plot(ends, ends, color=style.GREY, lw=0.8)
        axes.plot(
            held_out[method],
            held_out["actual"],
            ".",
            alpha=0.6,
            mew=0,
            ms=5,
            rasterized=len(held_out) > 1_000,
        )
        axes.set(title=title, xlabel="Forecast")
    for axis in (panels[0].xaxis, panels[0].yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if ends.abs().max() >= 1e4 and ends["max"] - ends["min"] > ends.abs().max() / 2:
            axis.set_major_formatter(style.short_number)
    panels[0].set_ylabel(style.label(f"Actual {outcome}", 30))
    return figure


def differences(best: Shortlist, unusual: pd.DataFrame, sites: Sequence[str]) -> Figure:
    """Each twin less its site, with the average target for comparison."""
    tables = [
        pd.concat([best.differences.loc[site].head(MOST_TWINS), -unusual.loc[[site]]])
        for site in sites
    ]
    tables = [table.iloc[:, :MOST_VARIABLES] for table in tables]
    sizes = [len(table) for table in tables]
    figure, panels = style.new_figure(
        len(sites),
        height=1.2 + 0.25 * len(sites) + 0.165 * sum(sizes),
        width=min(style.WIDTH, 3.4 + 0.5 * tables[0].shape[1]),
        sharex=True,
        squeeze=False,
        height_ratios=sizes,
    )
    for axes, site, table in zip(panels.flat, sites, tables, strict=True):
        mesh = heat_map(axes, table, 3, written=3 * CLOSE if table.shape[1] > 8 else CLOSE)
        rows, columns = np.nonzero(table.isna().to_numpy())
        axes.plot(columns, rows, "x", color=style.GREY, mew=0.8)
        axes.axhline(len(table) - 1.5, color=style.INK, lw=0.6)
        name_rows(axes, [*numbered_places(best, site), "The average place"])
        axes.set_title(style.label(site, 40, lines=1))
    slanted(panels[-1, 0], tables[0].columns)
    colour_bar(mesh, panels, "Twin less site (sd)", location="right", shrink=0.7, extend="both")
    return figure


def trial_errors(trial: Trial, methods: Mapping[str, str], measure: str) -> Figure:
    """Each method's error on each variable. The last method is the naive one."""
    errors = trial.errors.head(MOST_VARIABLES).sort_values(next(iter(methods)))
    errors = pd.concat([errors, trial.overall.to_frame("Overall").T])
    figure, axes = style.new_figure(height=1.0 + 0.16 * len(errors))
    rows = np.arange(len(errors))
    axes.hlines(rows, errors.min(axis=1), errors.max(axis=1), color=style.PALE, lw=2.5, zorder=1)
    marks = [
        *[("o", style.BLUE), ("D", style.ORANGE), ("+", style.INK)][: len(methods) - 1],
        ("s", style.GREY),
    ]
    for order, (method, (marker, colour)) in enumerate(zip(methods, marks, strict=True)):
        axes.plot(
            errors[method],
            rows,
            marker,
            color=colour,
            label=methods[method],
            zorder=6 if marker == "+" else 5 - order,
        )
    axes.axhline(len(errors) - 1.5, color=style.GREY, lw=0.5)
    name_rows(axes, errors.index)
    axes.get_yticklabels()[-1].set_weight("bold")
    axes.set_xlabel(measure)
    axes.set_xlim(left=0)
    figure.legend(loc="outside upper right", ncols=4)
    return figure


def correlations(table: pd.DataFrame) -> Figure:
    """The lower half of a correlation matrix."""
    table = table.iloc[:MOST_VARIABLES, :MOST_VARIABLES]
    lower = table.where(np.tri(len(table), k=-1, dtype=bool)).iloc[1:, :-1]
    width = min(style.WIDTH, 3.2 + 0.4 * len(lower))
    figure, axes = style.new_figure(height=min(4.6, 1.7 + 0.2 * len(lower)), width=width)
    mesh = heat_map(axes, lower, 1, written=0.5 if len(table) > 8 else 0)
    name_rows(axes, lower.index)
    slanted(axes, lower.columns)
    colour_bar(mesh, axes, "Correlation", location="right", aspect=20, shrink=0.8, ticks=[-1, 0, 1])
    return figure


def name_rows(axes: Axes, names: Sequence[str], *, width: int = 30) -> None:
    """One row for each name, reading downwards."""
    axes.set_yticks(range(len(names)), [style.label(name, width, lines=1) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def heat_map(axes: Axes, table: pd.DataFrame, limit: float, *, written: float) -> QuadMesh:
    """Signed values as colours. Those of at least the size `written` are also printed."""
    values = table.to_numpy()
    edges = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    mesh = axes.pcolormesh(
        *edges, values, cmap=style.DIVERGING, vmin=-limit, vmax=limit, edgecolor="white", lw=0.5
    )
    for row, column in np.argwhere(np.abs(values) >= written):
        value = values[row, column]
        colour = "white" if abs(value) > 0.6 * limit else style.INK
        text = number(value, 1 if abs(value) < 10 else 0)
        axes.text(
            column, row, text, ha="center", va="center", size=6, color=colour, in_layout=False
        )
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return mesh


def slanted(axes: Axes, names: Sequence[str]) -> None:
    """Name the columns, at a slant."""
    labels = [style.label(name, 26, lines=1) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
