"""The interactive figure, in which any place can be chosen to see its outline and its numbers."""

from collections.abc import Mapping, Sequence

import altair as alt
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.compactness.examples import by_prominence
from citybook.compactness.figures.shapes import LABELS, extent_with_circle
from citybook.compactness.indices import leading_index
from citybook.compactness.projection import local_shapes
from citybook.compactness.simplification import simplified
from citybook.report import Column, capital, number
from citybook.report.explorer import Explorer, Menu, Plan, chosen, live_title, rows
from citybook.report.style import BLUE, RED, SKY

MOST_PLACES = 800
_PANEL, _MOST_POINTS = 220, 250
_SIDES = {"x": "width", "y": "height"}
_READOUT: dict[str, Column | str] = {
    "population": Column("Population", 0),
    "area_km2": Column("Area (km²)", format=number),
    "mean_distance_km": Column("Mean distance (km)", format=number),
    "people_distance_km": Column("Between people (km)", format=number),
    **{name: Column(words, 2) for name, words in LABELS.items()},
}


def explorer(places: pd.DataFrame, shapes: gpd.GeoSeries | None, word: str) -> Explorer:
    """The leading index against area. A long list keeps its extremes and an even spread."""
    index = leading_index(places).name
    ranked = places.sort_values(index, ascending=False, kind="stable")
    kept = ranked.iloc[np.unique(np.linspace(0, len(ranked) - 1, MOST_PLACES).round().astype(int))]
    frame = kept[[name for name in _READOUT if name in kept]]
    dots = rows().encode(
        alt.X("area_km2:Q")
        .scale(type="log", nice=False, padding=12)
        .axis(title="Area (km²)", tickCount=3),
        alt.Y(f"{index}:Q", title=LABELS[index]).scale(zero=False, nice=False, padding=12),
    )
    ring = dots.transform_filter(chosen("name")).mark_point(color=RED, size=130, opacity=1)
    panels = [(dots.mark_circle(color=BLUE, size=36, opacity=0.5) + ring).properties(height=_PANEL)]
    if shapes is not None:
        drawings = map(_drawing, local_shapes(shapes.loc[kept.index]))
        frame = frame.join(pd.DataFrame(drawings, kept.index, ["path", "size", "x", "y"]))
        panels.append(_outline_panel())
    return _explorer(frame, panels, word)


def map_explorer(
    places: pd.DataFrame, shapes: gpd.GeoSeries, groups: Mapping[str, pd.Index], word: str
) -> Explorer:
    """A map of cohesion for each group, on one scale."""
    scale = alt.Scale(scheme="viridis", domain=places["cohesion"].agg(["min", "max"]).tolist())
    colour = alt.Color("cohesion:Q", title="Cohesion", scale=scale)
    panels = []
    for title, members in groups.items():
        plan = Plan(shapes.loc[members])
        drawn = plan.draw(rows(), "name").encode(colour)
        panels.append(plan.panel(drawn, plan.outline("name"), title=title))
    return _explorer(places[[name for name in _READOUT if name in places]], panels, word)


def _explorer(frame: pd.DataFrame, panels: Sequence[object], word: str) -> Explorer:
    readout = {name: column for name, column in _READOUT.items() if name in frame}
    # Padding the digits puts district 2 before district 10.
    names = frame.index.to_series().sort_values(
        key=lambda names: names.str.replace(r"\d+", lambda digits: digits[0].zfill(20), regex=True)
    )
    names = names.mask(names.str.match(r"\d"), f"{capital(word)} " + names)
    menu = Menu("name", capital(word), names, by_prominence(frame).index[0])
    return Explorer(frame, readout, table="indices", menus=[menu], panels=panels)


def _outline_panel() -> alt.LayerChart:
    centroid = {axis: alt.ExprRef(f"{side} / 2 + datum.{axis}") for axis, side in _SIDES.items()}
    one = rows().transform_filter(chosen("name"))
    # A symbol of size 4 draws its path one pixel to the unit.
    outline = one.mark_point(size=4, fill=SKY, stroke=BLUE, strokeWidth=0.5, opacity=1, **centroid)
    circle = one.mark_point(size=alt.ExprRef("datum.size"), stroke=RED, opacity=1, **centroid)
    return alt.layer(outline.encode(alt.Shape("path:N").scale(None)), circle).properties(
        height=_PANEL, title=live_title("{name}")
    )


def _drawing(flat: shapely.Geometry) -> tuple[str, float, float, float]:
    """In pixels: an SVG path about the centroid, the circle's size, and the centroid's offset."""
    corners = extent_with_circle(flat)
    per_km = (_PANEL - 6) / np.ptp(corners, axis=0).max()
    for pixels in (1.2, 2.5, 5):
        simple = simplified(flat, pixels / per_km)
        if shapely.get_num_coordinates(simple) <= _MOST_POINTS:
            break
    path = []
    for ring in shapely.get_rings(shapely.get_parts(shapely.orient_polygons(simple))):
        points = (shapely.get_coordinates(ring)[:-1] * [per_km, -per_km]).round().astype(int)
        steps = np.diff(points, axis=0)
        if moves := " ".join(map(str, steps[steps.any(axis=1)].ravel().tolist())):
            path.append(f"M{points[0, 0]} {points[0, 1]}l{moves.replace(' -', '-')}z")
    x, y = corners.mean(axis=0) * per_km
    return "".join(path) or "M0 0h1", 4 * flat.area / np.pi * per_km**2, -x, y
