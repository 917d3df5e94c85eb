"""The fitted rates in print: maps through the week, and one zone in detail."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from citybook.common.arrays import Floats
from citybook.common.geography import local_crs
from citybook.report.maps import Map, colour_bar
from citybook.report.style import BLUE, INK, RED, SKY, label, new_figure
from citybook.taxi.figures.axes import PICKUPS, week_axis
from citybook.taxi.fits import Fit
from citybook.taxi.summaries import busiest_first, by_hour, day_part_distribution
from citybook.taxi.weeks import HOURS, hour_name

MOST_BARS = 25


def outlines(zones: gpd.GeoDataFrame) -> gpd.GeoSeries:
    """The zones in local metres. Points, such as stations, become small discs."""
    corners = zones.bounds.to_numpy().reshape(-1, 2)
    shapes = zones.geometry.to_crs(local_crs(corners[:, 0], corners[:, 1]))
    span = max(np.ptp(shapes.total_bounds.reshape(2, 2), axis=0).max(), 200)
    thin = shapely.get_dimensions(shapes.to_numpy()) < 2
    shapes = shapes.mask(thin, shapes[thin].buffer(span / 80, resolution=4))
    return shapes.simplify(span / 600)


def listed_zones(fit: Fit, focus: int, most: int) -> list[int]:
    """The busiest zones, of which the last makes way for the one in focus if need be."""
    busiest = busiest_first(fit.weeks)[:most]
    return busiest if focus in busiest else [*busiest[:-1], focus]


def maps(rates: pd.DataFrame, zones: gpd.GeoDataFrame, hours: Sequence[int]) -> Figure:
    """The rate of every zone at several hours, on one scale."""
    shapes, values = outlines(zones), by_hour(rates, "rate")[list(hours)]
    width, height = np.ptp(shapes.total_bounds.reshape(2, 2), axis=0)
    rows = 2 if width > height and len(hours) == 4 else 1
    panel = 6.2 * rows / len(hours) * np.clip(height / width, 0.5, 2)
    figure, grid = new_figure(
        rows, len(hours) // rows, height=min(rows * (panel + 0.25) + 0.7, 5.5), squeeze=False
    )
    for axes, hour, row in zip(grid.flat, hours, values, strict=True):
        colours = _shade(Map(axes, shapes, title=hour_name(hour)), shapes, row, np.nanmax(values))
    colour_bar(colours, grid, PICKUPS, ticks=MaxNLocator(5))
    return figure


def zone_views(fit: Fit, rates: pd.DataFrame, zones: pd.DataFrame, focus: int, hour: int) -> Figure:
    """All zones at one hour; one zone's week; and its counts in each part of the day."""
    figure, whole = new_figure(height=4.7)
    whole.remove()
    left, right = figure.subfigures(1, 2, width_ratios=[1, 1.7], squeeze=False).flat
    top, bottom = right.subfigures(2, 1, squeeze=False).flat
    rate, low, high = (by_hour(rates, name) for name in ("rate", "count_low", "count_high"))

    axes = left.subplots()
    if isinstance(zones, gpd.GeoDataFrame):
        shapes = outlines(zones)
        city = Map(axes, shapes, title=hour_name(hour))
        colours = _shade(city, shapes, rate[hour], np.nanmax(rate))
        city.polygons(shapes.iloc[[focus]], facecolor="none", edgecolor=RED, linewidth=1.5)
        colour_bar(colours, axes, PICKUPS, shrink=0.9, aspect=20, ticks=MaxNLocator(3))
    else:
        listed = listed_zones(fit, focus, MOST_BARS)
        axes.barh(
            range(len(listed)),
            rate[hour, listed],
            color=[RED if z == focus else BLUE for z in listed],
        )
        axes.set_yticks(
            range(len(listed)), [label(n, 16, lines=1) for n in zones["name"].iloc[listed]]
        )
        axes.set(
            title=hour_name(hour), xlabel=PICKUPS, ylabel="Zone", ylim=(max(len(listed), 8), -1)
        )

    axes, edges = top.subplots(), np.arange(HOURS + 1)
    ends = (np.repeat(end[:, focus], 2) for end in (low, high))
    axes.fill_between(np.repeat(edges, 2)[1:-1], *ends, color=SKY, alpha=0.35, lw=0)
    axes.stairs(rate[:, focus], edges, baseline=None, color=BLUE, lw=1.2)
    axes.axvline(hour + 0.5, color=RED, lw=0.8)
    axes.set(title=label(zone_title(zones, focus), 45, lines=1), ylabel=PICKUPS, ylim=(0, None))
    week_axis(axes)

    _distributions(bottom.subplots(1, 5, sharey=True), day_part_distribution(fit, focus))
    return figure


def zone_title(zones: pd.DataFrame, position: int) -> str:
    """The zone's name, or "Zone" and its id if it has no other."""
    name = zones["name"].iloc[position]
    return f"Zone {name}" if name == zones.index[position] and name[:1].isdigit() else name


def _shade(city: Map, shapes: gpd.GeoSeries, values: Floats, most: float) -> Collection:
    return city.polygons(
        shapes, values, norm=PowerNorm(0.5, 0, most), edgecolor="0.6", linewidth=0.2
    )


def _distributions(row: Sequence[Axes], shares: pd.DataFrame) -> None:
    for axes, (part, bins) in zip(row, shares.groupby("part"), strict=True):
        edges = np.append(bins["low"], bins["high"].max() + 1) - 0.5
        predicted = bins["predicted"].fillna(0)
        axes.stairs(predicted, edges, orientation="horizontal", fill=True, color=SKY)
        axes.plot(
            bins["observed"], (bins["low"] + bins["high"]) / 2, ".", color=INK, ms=3, clip_on=False
        )
        most = bins[["predicted", "observed"]].fillna(0.1).max(axis=None)
        tick = max(share for share in (0.02, 0.05, 0.1, 0.2, 0.5) if share <= most)
        axes.set(xlim=(0, 1.15 * most), xticks=[0, tick])
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0, symbol=""))
        axes.set_title(part, fontweight="normal")
    row[0].set(ylabel="Pickups in an hour", ylim=edges[[0, -1]])
    row[0].yaxis.set_major_locator(MaxNLocator(5, integer=True))
    row[2].set_xlabel("Share of the hours in that part of the day (%)")
