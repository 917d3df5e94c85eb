"""Charts of the indices and of the regressions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from citybook.compactness.figures.shapes import COLOURS, LABELS
from citybook.compactness.indices import COHESION, PROXIMITY, leading_index
from citybook.compactness.regression import Regression
from citybook.report import number
from citybook.report.style import BLUE, GREY, INK, RED, label, new_figure, short_number

_AREA, _DENSITY = "Area (km²)", "Density (people per km²)"


def circle_figure(simulated: pd.DataFrame) -> Figure:
    """Simulated distances in a circle, under the curves that geometry gives."""
    figure, panels = new_figure(1, 2, height=2.3, sharey=True, width_ratios=[2, 3])
    half = np.linspace(0, 1, 200)
    overlap = np.arccos(half) - half * np.sqrt(1 - half**2)
    cases = [
        (PROXIMITY, "To the centre", half, 2 * half, "2/3"),
        (COHESION, "Between two points", 2 * half, 8 * half / np.pi * overlap, "128/(45π)"),
    ]
    for axes, (index, title, distance, density, formula) in zip(panels, cases, strict=True):
        heights, edges = np.histogram(simulated[index.name], 40, (0, distance[-1]), density=True)
        axes.stairs(heights, edges, fill=True, color=COLOURS[index.name], alpha=0.35)
        axes.plot(distance, density, color=COLOURS[index.name])
        axes.axvline(index.constant, color=INK, linewidth=0.8, linestyle="--")
        mean = f"Mean {formula}\n= {index.constant:.4f}"
        axes.text(index.constant - 0.03, 2.05, mean, ha="right", va="top", fontsize=8)
        axes.set(title=title, xlabel="Distance (radii)", xlim=(0, distance[-1]), ylim=(0, 2.1))
    panels[0].set_ylabel("Probability density")
    return figure


def size_figure(places: pd.DataFrame) -> Figure:
    """The leading index against area, with the extremes named."""
    name = leading_index(places).name
    area, values = places["area_km2"], places[name]
    figure, axes = new_figure(height=2.7)
    _dots(axes, area, values)
    axes.set(xscale="log", xlabel=_AREA, ylabel=LABELS[name])
    axes.margins(x=0.06, y=0.12)
    named = {area.idxmax(): -9, values.idxmax(): 9, values.idxmin(): -9}
    for place, rise in named.items():
        on_right = area[place] ** 2 > area.min() * area.max()
        _name(axes, place, area[place], values[place], on_right=on_right, rise=rise)
    return figure


def indices_figure(places: pd.DataFrame) -> Figure:
    """Each other score that was measured, against cohesion."""
    others = [name for name in LABELS if name in places and name != "cohesion"]
    figure, panels = new_figure(1, len(others), height=2, sharey=True, squeeze=False)
    for axes, name in zip(panels[0], others, strict=True):
        _dots(axes, places["cohesion"], places[name], small=True)
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="Cohesion", title=LABELS[name])
    panels[0, 0].set_ylabel("Score")
    return figure


def people_figure(places: pd.DataFrame, named: str) -> Figure:
    """The mean distance between people against that between points, with one place named."""
    ground, people = places["mean_distance_km"], places["people_distance_km"]
    figure, axes = new_figure(height=2.7)
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8, zorder=0)
    _dots(axes, ground, people)
    _name(axes, named, ground[named], people[named], on_right=ground[named] > ground.max() / 2)
    axes.set(xlabel="By ground (km)", ylabel="By people (km)", xlim=(0, None), ylim=(0, None))
    return figure


def density_figure(places: pd.DataFrame, fits: Mapping[str, Regression]) -> Figure:
    """Each pair of population, area and density on logarithmic axes, with its fitted line."""
    population, area = places["population"], places["area_km2"]
    pairs = {
        "population_on_area": (area, population, _AREA, "Population"),
        "population_alone": (population, population / area, "Population", _DENSITY),
        "area_alone": (area, population / area, _AREA, _DENSITY),
    }
    figure, panels = new_figure(1, 3, height=2.4)
    for axes, (name, (x, y, across, up)) in zip(panels, pairs.items(), strict=True):
        _fitted_panel(axes, x, y, fits[name], f"R² = {number(fits[name].r_squared, 3)}")
        axes.set(xlabel=across, ylabel=up)
    return figure


def identity_figure(places: pd.DataFrame, fits: Mapping[str, Regression]) -> Figure:
    """Mean distance against what three of the regressions make of it."""
    titles = {
        "exact": "The identity",
        "shuffled": "Populations shuffled",
        "population_alone": "Population alone",
    }
    distance = places[leading_index(places).distance]
    figure, panels = new_figure(1, 3, height=2.5, sharex=True, sharey=True)
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        fit = fits[name]
        heading = f"{title}\nR² = {number(fit.r_squared, 3)}"
        _fitted_panel(axes, np.exp(fit.fitted), distance, fit, heading)
        axes.set_xlabel("Fitted distance (km)")
    panels[0].set_ylabel("Mean distance (km)")
    return figure


def _fitted_panel(axes: Axes, x: pd.Series, y: pd.Series, fit: Regression, title: str) -> None:
    _dots(axes, x, y, small=True)
    ends = [x.argmin(), x.argmax()]
    axes.plot(x.iloc[ends], np.exp(fit.fitted.iloc[ends]), color=RED, linewidth=1)
    axes.set(xscale="log", yscale="log", title=title)
    for axis in (axes.xaxis, axes.yaxis):
        # A third of the page has room for few ticks, and only for short labels.
        low, high = axis.get_view_interval()
        steps = (1,) if high > 40 * low else (1, 3) if high > 10 * low else (1, 2, 5)
        axis.set_major_locator(LogLocator(subs=steps, numticks=5))
        axis.set_major_formatter(short_number)
        axis.set_minor_formatter("")


def _name(axes: Axes, place: str, x: float, y: float, *, on_right: bool, rise: int = -9) -> None:
    axes.scatter(x, y, s=18, color=RED, linewidth=0)
    axes.annotate(
        label(place, 36, lines=1),
        (x, y),
        xytext=(4 if on_right else -4, rise),
        textcoords="offset points",
        ha="right" if on_right else "left",
        va="center",
        fontsize=8,
        bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.8},
    )


def _dots(
    axes: Axes, x: ArrayLike, y: ArrayLike, colour: str = BLUE, *, small: bool = False
) -> None:
    count = np.size(x)
    size = np.clip(300 / np.sqrt(count), 3, 26) * (0.55 if small else 1)
    opacity = float(np.clip(14 / np.sqrt(count), 0.12, 0.85))
    axes.scatter(x, y, s=size, color=colour, alpha=opacity, linewidth=0, rasterized=count > 250)
