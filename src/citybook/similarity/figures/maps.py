"""Maps of the grid and of each site's twins."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from citybook.common.geography import LON_LAT
from citybook.report import style
from citybook.report.maps import Map, colour_bar
from citybook.report.text import number
from citybook.similarity import quadkeys as grid
from citybook.similarity.cells import Cells
from citybook.similarity.figures import layout
from citybook.similarity.figures.charts import MOST_TWINS, numbered_places
from citybook.similarity.figures.layout import SHADES, coarsened
from citybook.similarity.ranking import Shortlist
from citybook.similarity.scaling import quantiles
from citybook.similarity.sites import Sites
from citybook.similarity.study import Study

MOST_CELLS = 4_000
_MOST_POLYGONS = 10_000
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center_baseline", "clip_on": True}


def grid_maps(study: Study, variable: str, sites: Sites, names: Sequence[str]) -> Figure:
    """One variable in the origin's own polygons, in its cells, and in the target's cells."""
    origin, source = study.origin, study.origin.source
    column, kind = study.variables.loc[variable, ["column", "kind"]]
    before = source.has_polygons and column in source.values and len(source.values) < _MOST_POLYGONS
    regions = [origin] * before + study.regions
    titles = [f"{style.label(names[0], 16, lines=1)}: areas"] * before
    titles += [f"{style.label(name, 16, lines=1)}: cells" for name in names]
    frames = [layout.outermost(region.about, region) for region in regions]
    widths = [_width_over_height(*pair) for pair in zip(frames, regions, strict=True)]
    height = 0.85 + min(2.8, 0.95 * style.WIDTH / sum(widths))
    figure, panels = style.new_figure(
        1, len(regions), height=height, squeeze=False, width_ratios=widths
    )
    low, high = quantiles(study.values[variable].to_numpy(), study.weights.to_numpy(), [0.01, 0.99])
    scale = Normalize(low, high) if kind == "rate" or low < 0 else PowerNorm(0.5, 0, high)
    colours: dict[str, Any] = {"cmap": SHADES, "norm": scale}
    for order, (axes, region) in enumerate(zip(panels.flat, regions, strict=True)):
        city = Map(axes, region.shapes(frames[order].index), title=titles[order])
        if order < before:
            polygons: gpd.GeoSeries = source.geometry
            km2 = polygons.to_crs(grid.EQUAL_AREA).area / 1e6 if kind == "count" else 1
            city.polygons(polygons, source.values[column] / km2, **colours)
        else:
            _shade(city, coarsened(region, region.values[variable], "mean", MOST_CELLS), colours)
        if region is origin:
            spots = gpd.GeoSeries.from_xy(sites.about["lon"], sites.about["lat"], crs=LON_LAT)
            size = 22 if len(spots) < 20 else 8
            city.points(spots, color=style.RED, edgecolor="white", linewidth=0.6, s=size)
    colour_bar(
        ScalarMappable(scale, SHADES),
        panels,
        style.label(variable, 60),
        ticks=MaxNLocator(5, steps=[1, 2, 5, 10]),
        format=FuncFormatter(lambda value, _: number(float(f"{value:.6g}"))),
        extend="max",
        shrink=0.75,
        aspect=40,
    )
    return figure


def skill_maps(
    target: Cells, skill: pd.DataFrame, best: Shortlist, sites: Sequence[str], *, tiles: str | None
) -> Figure:
    """Where skill is positive for each site, with the listed twins numbered and named."""
    listed = best.table.loc[sites, "cell"]
    frame = layout.frame_rows(target, skill[sites], listed)
    named = layout.landmarks(target, frame, listed)
    lines = (min(MOST_TWINS, listed.groupby("site").size().max()) + 1) // 2
    width = 0.96 * style.WIDTH / len(sites)
    heights = min(3.7, width / _width_over_height(frame, target)), 0.14 * lines + 0.05
    figure, (panels, keys) = style.new_figure(
        2, len(sites), height=sum(heights) + 0.9, squeeze=False, height_ratios=heights
    )
    scale = Normalize(0, layout.top_of_scale(skill[sites]))
    colours: dict[str, Any] = {"cmap": SHADES, "norm": scale}
    for axes, key, site in zip(panels, keys, sites, strict=True):
        title = "Twins of " + style.label(site, 60 // len(sites), lines=1)
        city = Map(axes, target.shapes(frame.index), title=title, tiles=tiles, margin=0.09)
        _background(city, target, alpha=0.3 if tiles else 1)
        positive = skill[site][skill[site] > 0]
        if target.zoom:
            _shade(city, coarsened(target, positive, "max", MOST_CELLS), colours)
        else:
            shown = positive.nlargest(MOST_CELLS)[::-1]
            city.points(target.shapes(shown.index), shown, s=26, **colours)
        extent = np.subtract(city.bounds[2:], city.bounds[:2])
        metres_per_point = (extent / (width, heights[0]) / 72).max()
        twins = target.shapes(pd.Index(listed[site].head(MOST_TWINS)))
        _number(city, twins, metres_per_point)
        if target.zoom:
            city.points(twins, s=7, color=style.RED, edgecolor="white", linewidth=0.4, zorder=4)
        _name(city, target.shapes(named.index), named["place"])
        names = [style.label(n, 50 // len(sites), lines=1) for n in numbered_places(best, site)]
        lefts = (0.01, 0.51) if len(sites) > 1 or max(map(len, names)) > 28 else (0.22, 0.53)
        for left, part in zip(lefts, (names[:lines], names[lines:]), strict=True):
            key.text(left, 1, "\n".join(part), va="top", size=7.5, linespacing=1.3, in_layout=False)
        key.set_axis_off()
    bar = ScalarMappable(scale, SHADES)
    colour_bar(bar, np.array([panels, keys]), "Skill (1 is a perfect twin)", shrink=0.45)
    return figure


def _width_over_height(frame: pd.DataFrame, region: Cells) -> float:
    """The shape that `Map` gives a frame, with its margins."""
    sides = np.ptp(layout.plane(frame, region), axis=0) + 0.5 ** (region.zoom or 20)
    width, height = np.maximum(sides, 0.45 * sides.max()) + 0.1 * sides.max()
    return float(width / height)


def _outlines(cells: pd.DataFrame) -> gpd.GeoSeries:
    column, row, zoom = cells[["column", "row", "zoom"]].to_numpy().T
    return gpd.GeoSeries(grid.outlines(column, row, zoom), crs=LON_LAT)


def _shade(city: Map, cells: pd.DataFrame, colours: dict[str, Any]) -> None:
    # An edge of the cell's own colour closes the seams that smoothing leaves between cells.
    city.polygons(_outlines(cells), cells["value"], edgecolor="face", linewidth=0.25, **colours)


def _background(city: Map, target: Cells, *, alpha: float) -> None:
    if target.source.has_polygons and len(target.source.values) <= _MOST_POLYGONS:
        width = 0.5 if len(target.source.values) < 500 else 0.2
        city.context(target.source.geometry, alpha=alpha, linewidth=width)
    elif target.zoom:
        cells = coarsened(target, target.about["covered"], "max", MOST_CELLS)
        city.context(_outlines(cells), alpha=alpha, edgecolor="face")
    else:
        rows = target.about.index[:: len(target.about) // MOST_CELLS + 1]
        city.points(target.shapes(rows), color="#CFD3D8", s=10, zorder=0.5)


def _number(city: Map, twins: gpd.GeoSeries, metres_per_point: float) -> None:
    """Tie a number to each twin, clear of the others."""
    spots = city.positions(twins)
    ends = spots + layout.number_offsets(spots / metres_per_point, 8) * metres_per_point
    city.axes.plot(*np.stack([spots, ends]).transpose(2, 0, 1), color=style.RED, lw=0.7, zorder=2)
    x, y = ends.T
    city.axes.scatter(x, y, s=82, color="white", edgecolor=style.RED, linewidth=0.7, zorder=5)
    for rank, (x, y) in enumerate(ends, start=1):
        city.axes.text(x, y, str(rank), size=6, weight="bold", zorder=6, **_CENTRED)


def _name(city: Map, places: gpd.GeoSeries, names: pd.Series) -> None:
    for (x, y), name in zip(city.positions(places), names, strict=True):
        text = style.label(name, 14)
        city.axes.text(x, y, text, color=layout.LANDMARK_GREY, size=6.5, style="italic", **_CENTRED)
