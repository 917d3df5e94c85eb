"""Maps of neighbouring places: one for each plan, or for each town."""

from collections.abc import Mapping

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from citybook.common.geography import distance_km
from citybook.compactness.examples import by_prominence
from citybook.compactness.merging import are_alternatives
from citybook.report.maps import Map, colour_bar, towns
from citybook.report.style import INK, RED, label, new_figure

_WIDEST_KM = 6000


def map_groups(shapes: gpd.GeoSeries, places: pd.DataFrame) -> dict[str, pd.Index]:
    """The places of each map, by its title. There are none if the places would be mere specks."""
    if "plan" in places:
        groups = dict(places.groupby("plan", sort=False).groups)
        groups = dict(sorted(groups.items())) if all(map(str.isdigit, groups)) else groups
        return groups if all(_visible(places.loc[one]) for one in groups.values()) else {}
    first = pd.Series(np.arange(len(places)) == 0, places.index)
    if len(places) == 1 or (len(places) <= 12 and are_alternatives(shapes, first)):
        return {}
    if _visible(places):
        return {"": places.index}
    apart = towns(shapes)
    if not all(_visible(places.loc[town]) for town in apart):
        return {}
    return {f"Around {by_prominence(places.loc[town]).index[0]}": town for town in apart}


def map_figure(
    shapes: gpd.GeoSeries, places: pd.DataFrame, groups: Mapping[str, pd.Index]
) -> Figure:
    """The groups side by side, coloured by cohesion on one scale, and named as room allows."""
    columns = min(len(groups), 2 if len(groups) == 4 else 3)
    rows, cohesion = -(-len(groups) // columns), places["cohesion"]
    figure, panels = new_figure(rows, columns, height=min(2 + 1.9 * rows, 7), squeeze=False)
    figure.set_layout_engine("compressed")  # which allows for the fixed aspect of a map
    limits = min(cohesion.quantile(0.01, "lower"), cohesion.max() - 0.1), cohesion.max()
    for axes in panels.flat[len(groups) :]:
        axes.remove()
    for axes, (title, members) in zip(panels.flat, groups.items(), strict=False):
        own, scores = shapes.loc[members], cohesion[members]
        town = Map(axes, shapes if "plan" in places else own, title=label(title, 66 // columns))
        borders = {"edgecolor": "white", "linewidth": 0.4 if len(own) < 500 else 0}
        colours = town.polygons(own, scores, cmap="viridis", clim=limits, **borders)
        names = places.loc[members, "place"] if "plan" in places else members.to_series()
        if len(names) <= (60 if names.str.len().max() <= 3 else 12) / max(1, columns - 1):
            font = {"size": 7.5 if len(names) <= 12 else 5.5, "ha": "center", "va": "center"}
            for (x, y), name, score in zip(town.positions(own), names, scores, strict=True):
                # A backing of the place's own colour shows only where the name spills over.
                backing = {"facecolor": colours.to_rgba(score), "linewidth": 0, "pad": 0.3}
                ink = "white" if score < np.mean(limits) else INK
                axes.text(x, y, label(name, 14), color=ink, bbox=backing, **font)
        else:
            ends = [scores.idxmax(), scores.idxmin()]
            town.points(own.loc[ends], color=RED, edgecolor="white", linewidth=0.6, s=22)
            town.labels(own.loc[ends], names[ends])
    extend = "min" if cohesion.min() < limits[0] else "neither"
    colour_bar(colours, panels.flat[: len(groups)], "Cohesion", extend=extend, shrink=0.45)
    return figure


def _visible(places: pd.DataFrame) -> bool:
    lon, lat = places["centroid_lon"], places["centroid_lat"]
    spread = distance_km(lon.iloc[0], lat.iloc[0], lon, lat).max()
    return bool(spread < _WIDEST_KM and places["area_km2"].sum() > 0.01 * spread**2)
