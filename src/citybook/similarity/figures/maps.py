"""Maps of the grid, of one cell's pieces, and of each site's twins."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from citybook.common.arrays import Floats
from citybook.common.geography import LON_LAT
from citybook.report import style
from citybook.report.maps import Map, colour_bar, frame_around
from citybook.report.text import number
from citybook.similarity import quadkeys as grid
from citybook.similarity.figures.charts import DIFFERENCE, MOST_TWINS, numbered_places
from citybook.similarity.frames import evenly
from citybook.similarity.regions import Region
from citybook.similarity.search import TwinSearch
from citybook.similarity.sites import Sites
from citybook.similarity.study import SiteStudy

MOST_SHAPES = 4_000
_SHADES = ListedColormap(colormaps[style.SEQUENTIAL](np.linspace(0.1, 1, 256)))
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center_baseline", "clip_on": True}
_LANDMARKS = 4


def grid_maps(study: SiteStudy, variable: str, sites: Sites, names: Sequence[str]) -> Figure:
    """One variable in the origin's own polygons, in its cells, and in the target's cells."""
    origin = study.origin.places
    before = origin.source.has_polygons and len(origin.values) <= MOST_SHAPES
    layers = [(origin.shapes(origin.about.index), origin.values[variable])] if before else []
    layers += [_coarsened(r.cells, variable) for r in study.regions if len(r.cells.values)]
    titles = [f"{style.label(names[0], 16, lines=1)}: areas"] * before
    titles += [f"{style.label(name, 16, lines=1)}: cells" for name in names]
    frames = [_outermost(shapes) for shapes, _ in layers]
    widths = [_width_over_height(frame) for frame in frames]
    height = 0.85 + min(2.8, 0.95 * style.WIDTH / sum(widths))
    figure, panels = style.new_figure(
        1, len(layers), height=height, squeeze=False, width_ratios=widths
    )
    low, high = study.places[variable].quantile([0.01, 0.99])
    is_rate = study.variables.loc[variable, "kind"] == "rate"
    scale = Normalize(low, high) if is_rate or low < 0 else PowerNorm(0.5, 0, high)
    for order, (axes, (shapes, values)) in enumerate(zip(panels.flat, layers, strict=True)):
        city = Map(axes, frames[order], title=titles[order])
        # An edge of the cell's own colour closes the seams that smoothing leaves between cells.
        city.polygons(shapes, values, cmap=_SHADES, norm=scale, edgecolor="face", linewidth=0.25)
        if order <= before:
            _mark_sites(city, sites.parts)
    colour_bar(
        ScalarMappable(scale, _SHADES),
        panels,
        style.label(variable, 60),
        ticks=MaxNLocator(5, steps=[1, 2, 5, 10]),
        format=FuncFormatter(lambda value, _: number(float(f"{value:.6g}"))),
        extend="max",
        shrink=0.75,
        aspect=40,
    )
    return figure


def piece_map(pieces: gpd.GeoDataFrame, cell: gpd.GeoSeries) -> Figure:
    """One cell, and the areas that share it: dark inside the cell and pale outside."""
    figure, axes = style.new_figure(height=2.9, width=4.2)
    city, inside = Map(axes, cell, margin=0.7), pieces.geometry.intersection(cell.iloc[0])
    colours = [style.PALETTE[n % 6] for n in range(len(pieces))]
    city.polygons(pieces.geometry, facecolor=colours, alpha=0.2, edgecolor="white", linewidth=1)
    city.polygons(inside, facecolor=colours, alpha=0.6, edgecolor="white", linewidth=1)
    city.polygons(cell, facecolor="none", edgecolor=style.INK, linewidth=1.2)
    for (x, y), letter in zip(city.positions(inside), pieces["piece"], strict=True):
        axes.text(x, y, letter, weight="bold", **_CENTRED)
    return figure


def shades(places: pd.DataFrame) -> pd.Series:
    """Distances capped at each site's middling one, so that colour is spent on the near places."""
    by_site = places["distance"].groupby("site")
    caps = by_site.transform("median").where(by_site.transform("size") > 3 * MOST_TWINS)
    return places["distance"].clip(upper=caps)


def framed_rows(search: TwinSearch, places: pd.DataFrame) -> pd.Index:
    """The rows that a map must hold: the twins, and all but the outlying near places."""
    target = search.study.target
    near = target.about.loc[places.loc[places["distance"] <= shades(places), "row"], ["lon", "lat"]]
    if target.zoom and len(near) > 3 * MOST_TWINS:
        near = near[(near.ge(near.quantile(0.05)) & near.le(near.quantile(0.95))).all(axis=1)]
    return near.index.union(places.loc[places["rank"] <= MOST_TWINS, "row"]).unique()


def nearby_sites(search: TwinSearch) -> gpd.GeoSeries:
    """The shown sites that lie among or beside the candidates, and so belong on the map."""
    spots = search.sites.parts.loc[search.shown].reindex(columns=["lon", "lat"])
    ground = search.study.target.about.reindex(columns=["lon", "lat"])
    spots = spots[(spots.ge(ground.min() - 0.1) & spots.le(ground.max() + 0.1)).all(axis=1)]
    return gpd.GeoSeries.from_xy(spots["lon"], spots["lat"], crs=LON_LAT)


def backdrop(study: SiteStudy) -> gpd.GeoSeries | None:
    """The polygons that describe the target, if they are few enough to draw under it."""
    own = study.target.source
    layers = [own] if own.has_polygons else study.inputs.layers_for(own)
    return next((file.geometry for file in layers if len(file.values) <= MOST_SHAPES), None)


def twin_maps(search: TwinSearch, places: pd.DataFrame, *, tiles: str | None) -> Figure:
    """How far each place is from each shown site, with the twins numbered and the best named."""
    target, sites = search.study.target, search.shown
    places = places.loc[sites].groupby("site", sort=False).head(MOST_SHAPES)
    places = places.assign(shade=shades(places))
    listed = search.best.table.loc[sites, "cell"].groupby("site").head(MOST_TWINS)
    near = framed_rows(search, places)
    frame = _outermost(pd.concat([_spots(target, near), nearby_sites(search)], ignore_index=True))
    margin, width = (
        0.1 if len(near) > MOST_TWINS else 0.3,
        min(4.6, 0.82 * style.WIDTH / len(sites)),
    )
    height = min(2.6 if len(sites) > 1 else 3.0, width / _width_over_height(frame))
    across = len(sites) * (max(height * _width_over_height(frame), 2.2) + 1.5)
    figure, panels = style.new_figure(
        1, len(sites), height=height + 0.75, width=min(across, style.WIDTH), squeeze=False
    )
    for axes, site in zip(panels.flat, sites, strict=True):
        title = "Twins of " + style.label(site, 24 if len(sites) > 1 else 30, lines=1)
        city, own = (
            Map(axes, frame, title=title, tiles=tiles, margin=margin),
            places.loc[site][::-1],
        )
        if (ground := backdrop(search.study)) is not None:
            city.context(ground, alpha=0.3 if tiles else 1)
        marks = _shade(city, target, own, alpha=0.6 if tiles else 1)
        colour_bar(
            marks, axes, DIFFERENCE, location="right", shrink=0.8, aspect=25, ticks=MaxNLocator(4)
        )
        _mark_sites(city, search.sites.parts.loc[[site]])
        metres_per_point = (
            np.subtract(city.bounds[2:], city.bounds[:2]) / (width, height) / 72
        ).max()
        _number(city, _spots(target, pd.Index(listed[site])), metres_per_point)
        _name_landmarks(city, target, _spots(target, pd.Index(listed)))
        names = [style.label(name, 44, lines=1) for name in numbered_places(search.best, site)[:3]]
        axes.set_xlabel("\n".join(names), loc="left", size=7.5, multialignment="left")
    return figure


def _shade(city: Map, target: Region, places: pd.DataFrame, *, alpha: float) -> ScalarMappable:
    """Colour each place as a whole, whichever of its rows was the nearest."""
    whole = pd.Series(target.places.about.index, target.places.about["place"]).reindex(places.index)
    shapes, low = (
        target.shapes(pd.Index(whole.fillna(places["row"]).astype(int))),
        places["shade"].min(),
    )
    scale = Normalize(low, max(places["shade"].max(), low + 0.01))
    colours: dict[str, Any] = {"cmap": _SHADES.reversed(), "norm": scale}
    if target.zoom:
        city.polygons(
            shapes, places["shade"], edgecolor="white", linewidth=0.15, alpha=alpha, **colours
        )
    else:
        city.points(shapes, places["shade"], s=30, edgecolor=style.GREY, linewidth=0.4, **colours)
    return ScalarMappable(**colours)


def _spots(region: Region, rows: pd.Index) -> gpd.GeoSeries:
    return gpd.GeoSeries.from_xy(region.about["lon"][rows], region.about["lat"][rows], crs=LON_LAT)


def _outermost(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """The shapes that reach furthest each way, on either side of the 180th meridian."""
    bounds = shapes.bounds.to_numpy()
    bounds = np.column_stack([bounds, bounds[:, ::2] % 360])
    return shapes.iloc[np.unique([bounds.argmin(axis=0), bounds.argmax(axis=0)])]


def _width_over_height(frame: gpd.GeoSeries) -> float:
    west, south, east, north = frame_around(frame, 0.05)[1]
    return (east - west) / (north - south)


def _coarsened(cells: Region, variable: str) -> tuple[gpd.GeoSeries, pd.Series]:
    """Cells merged into their parents until few enough are left to draw, and their mean values."""
    column, row = cells.about[["column", "row"]].to_numpy().T
    parents, up = pd.unique(grid.interleave(column, row)), 0
    while len(parents) > MOST_SHAPES:
        parents, up = pd.unique(parents >> 2), up + 1
    means = cells.values[variable].groupby([column >> up, row >> up]).mean()
    column, row = means.index.to_frame().to_numpy().T
    return gpd.GeoSeries(grid.outlines(column, row, (cells.zoom or 0) - up), crs=LON_LAT), means


def _mark_sites(city: Map, parts: pd.DataFrame) -> None:
    if "lon" in parts and len(parts := parts.dropna(subset="lon")):
        spots = gpd.GeoSeries.from_xy(parts["lon"], parts["lat"], crs=LON_LAT)
        size = 70 if len(spots) < 20 else 20
        city.points(
            spots, color=style.RED, marker="*", edgecolor="white", linewidth=0.4, s=size, zorder=4
        )


def _number(city: Map, twins: gpd.GeoSeries, metres_per_point: float) -> None:
    """Tie a number to each twin, as near as it can be without touching a twin or a number."""
    spots, angles = city.positions(twins), np.radians([0, 180, 90, 270, 45, 135, 315, 225, 20, 200])
    ring, size = np.column_stack([np.cos(angles), np.sin(angles)]), 8 * metres_per_point
    options, taken = size * np.concatenate([reach * ring for reach in (1.25, 2, 2.8, 3.6)]), spots
    for rank, spot in enumerate(spots, start=1):
        end = spot + options[np.minimum(_room(spot + options, taken), 1.2 * size).argmax()]
        taken = np.vstack([taken, end])
        city.axes.plot(*np.transpose([spot, end]), "-o", color=style.RED, lw=0.7, ms=1.8, zorder=4)
        city.axes.plot(*end, "o", ms=9, color="white", mec=style.RED, mew=0.7, zorder=5)
        city.axes.text(end[0], end[1], str(rank), size=6, weight="bold", zorder=6, **_CENTRED)


def _name_landmarks(city: Map, target: Region, twins: gpd.GeoSeries) -> None:
    """Name a few areas within the frame, far from the twins and from each other."""
    if not (target.source.name_column and target.source.has_polygons):
        return
    named = target.places.about.iloc[evenly(len(target.places.about), 500)]
    at, taken = city.positions(_spots(target, named.index)), city.positions(twins)
    low, size = np.array(city.bounds[:2]), np.subtract(city.bounds[2:], city.bounds[:2])
    inside = (np.abs(at - low - size * (0.5, 0.55)) < 0.35 * size).all(axis=1)
    for _ in range(_LANDMARKS):
        if (room := _room(at, taken) * inside).max() > 0.24 * size.max():
            (x, y), text = at[room.argmax()], style.label(named["place"].iloc[room.argmax()], 14)
            city.axes.text(x, y, text, size=6.5, style="italic", **_CENTRED)
            taken = np.vstack([taken, (x, y)])


def _room(spots: Floats, taken: Floats) -> Floats:
    return np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1)
