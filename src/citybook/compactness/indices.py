"""The proximity and cohesion indices: a shape's mean distances against those of a circle."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError
from citybook.common.geography import LON_LAT, distance_km
from citybook.common.validation import check_number
from citybook.compactness.enclosures import outline_scores
from citybook.compactness.outlines import Outlines
from citybook.compactness.people import measure_people
from citybook.compactness.projection import (
    EARTH_RADIUS_KM,
    Planes,
    in_degrees,
    on_sphere,
    own_planes,
    valid_polygons,
)
from citybook.compactness.shadows import mean_distance_between
from citybook.inputs.columns import require_columns
from citybook.inputs.geometry import require_crs


@dataclass(frozen=True)
class Index:
    """An index is `constant` times the equal-area radius, over the mean distance it stands for."""

    name: str
    constant: float
    distance: str
    distance_in_words: str


PROXIMITY = Index("proximity", 2 / 3, "centroid_distance_km", "mean distance to the centroid")
COHESION = Index(
    "cohesion", 128 / (45 * np.pi), "mean_distance_km", "mean distance between two points"
)
INDICES = (COHESION, PROXIMITY)
SCORES = ("cohesion", "proximity", "reock", "convex_hull", "polsby_popper")
DISTANCES = (
    *("mean_distance_km", "centroid_distance_km"),
    *("people_distance_km", "people_centroid_distance_km"),
)

_COLUMNS = [
    "area_km2",
    "proximity",
    "cohesion",
    "mean_distance_km",
    "centroid_distance_km",
    "radius_km",
    "perimeter_km",
    "polsby_popper",
    "reock",
    "convex_hull",
    "centroid_lon",
    "centroid_lat",
    "parts",
    "holes",
    "vertices",
    "numerical_error",
    "projection_error",
]
_CENTRE_COLUMNS = ["centre_proximity", "centre_distance_km"]
_FAR_KM = 200
_BLOCK = 30_000  # vertices at a time, which keeps the arrays in the processor's cache
_BLOCKS_AHEAD = 64  # so that a projected layer is never held twice


def measure(
    shapes: gpd.GeoDataFrame | gpd.GeoSeries,
    *,
    centre: gpd.GeoSeries | Sequence[float] | None = None,
    people: gpd.GeoDataFrame | gpd.GeoSeries | None = None,
    weight: str | None = None,
    tolerance: float | None = None,
) -> pd.DataFrame:
    """The compactness of each polygon, in any CRS, as a frame on the same index.

    With A the `area_km2` and R = sqrt(A / π) the `radius_km` of the equal-area circle,

        proximity     = (2R / 3) / centroid_distance_km
        cohesion      = (128R / (45π)) / mean_distance_km
        polsby_popper = 4πA / perimeter_km²
        reock         = A / area of the smallest circle round the shape
        convex_hull   = A / area of its convex hull

    where `centroid_distance_km` is the mean distance from a point of the shape to its centroid,
    and `mean_distance_km` is the mean distance between two of its points. Each index is 1 for a
    circle and falls towards 0 (Angel, Parent and Civco 2010). Nothing is sampled. The frame also
    has `centroid_lon`, `centroid_lat` and the numbers of `parts`, `holes` and `vertices`.

    `centre` is one `(lon, lat)` in degrees, or a GeoSeries with a point for each shape. It adds
    `centre_proximity` and `centre_distance_km`, taken to that point instead of the centroid.

    `people` is a layer of points or of polygons, whose column `weight` counts the people of each.
    It adds the number of `people` in each shape, `people_distance_km` between two of them, and
    `people_centroid_distance_km` from one of them to their own centroid. A polygon's people are
    spread evenly over it. Without `weight`, each point is one person.

    `numerical_error` is a cautious estimate of cohesion's relative error, which is kept within
    `tolerance`: by default 1e-7, easing to 1e-5 between 10,000 and 100,000 vertices. Each shape
    is measured in its own equal-area projection, and `projection_error` bounds the relative error
    that this puts into a distance: 0.0008% if the shape reaches 50 km from its centroid, 0.08% at
    500 km and 1.3% at 2,000 km. Edges over 25 km long follow their line in the given CRS.

    Invalid shapes are repaired, and a row with no area gets missing values. The frame's
    `attrs["adjusted"]` and `attrs["excluded"]` count both, and the people outside every shape.

    >>> square = gpd.GeoSeries([shapely.box(4321e3, 3210e3, 4322e3, 3211e3)], crs="EPSG:3035")
    >>> measure(square)[["mean_distance_km", "cohesion", "reock"]].round(2)
       mean_distance_km  cohesion  reock
    0              0.52      0.98   0.64
    """
    if tolerance is not None:
        check_number("tolerance", tolerance, least=1e-12, below=1)
    if weight is not None and people is None:
        raise InputError('"weight" names a column of "people", which is not given.')
    polygons, repairs = valid_polygons(shapes)
    rows = np.flatnonzero(~shapely.is_missing(polygons))
    centres = _centres(centre, shapes.index)
    some = rows[~shapely.is_missing(centres[rows])]
    some = some[:: 1 + len(some) // 50]
    _refuse_swapped(centres[some], in_degrees(polygons[some], shapes.crs))
    columns = _COLUMNS if centre is None else _COLUMNS + _CENTRE_COLUMNS
    values = np.full((len(shapes), len(columns)), np.nan)

    def fill(block: Integers, degrees: np.ndarray) -> None:
        found = _measure_on_earth(degrees, centres[block], tolerance)
        values[block] = np.column_stack([found.get(name, np.nan * block) for name in columns])

    blocks = _blocks(polygons)
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        # PROJ stays on this thread, because it is slow to start on another.
        degrees = (in_degrees(polygons[block], shapes.crs) for block in blocks)
        list(pool.map(fill, blocks, degrees, buffersize=_BLOCKS_AHEAD))
    measures = pd.DataFrame(values, shapes.index, columns)
    excluded = {"no area": len(shapes) - len(rows)}
    if people is not None:
        planes = Planes.at(*np.nan_to_num(measures[["centroid_lon", "centroid_lat"]]).T)
        found, left_out, mended = measure_people(polygons, shapes.crs, planes, people, weight)
        measures, excluded, repairs = (
            measures.assign(**found),
            excluded | left_out,
            repairs | mended,
        )
    measures.attrs = {"adjusted": repairs, "excluded": {why: n for why, n in excluded.items() if n}}
    return measures


def measure_flat(shape: shapely.Geometry, tolerance: float | None = None) -> dict[str, float]:
    """The measures of one polygon that already lies on a plane, in kilometres.

    >>> round(measure_flat(shapely.box(0, 0, 1, 1))["mean_distance_km"], 6)
    0.521405
    """
    measures = _measure_outlines([shape], Outlines.of([shape]), tolerance)
    return {name: values.item() for name, values in measures.items()}


def quick_scores(shapes: gpd.GeoDataFrame | gpd.GeoSeries) -> pd.DataFrame:
    """`polsby_popper`, `reock` and `convex_hull` alone, on the plane of the shapes' own projection.

    This is several times as quick as `measure`, which also finds distances and needs no projection.

    >>> quick_scores(gpd.GeoSeries([shapely.box(0, 0, 1, 1)], crs="EPSG:3035")).round(2)
       polsby_popper  reock  convex_hull
    0           0.79   0.64          1.0
    """
    polygons, repairs = valid_polygons(shapes)
    if not shapes.crs.is_projected:
        raise InputError("The shapes are in degrees. Project them with to_crs, or use measure.")
    values = np.full((3, len(shapes)), np.nan)
    for block in _blocks(polygons):
        values[:, block] = [*outline_scores(Outlines.of(polygons[block])).values()]
    scores = pd.DataFrame(values.T, shapes.index, ["polsby_popper", "reock", "convex_hull"])
    scores.attrs = {"adjusted": repairs}
    return scores


def equal_area_circles(measures: pd.DataFrame) -> gpd.GeoSeries:
    """Each measured shape's equal-area circle, about its centroid, as a polygon in degrees.

    >>> town = pd.DataFrame({"centroid_lon": [0], "centroid_lat": [0], "radius_km": [11.1]})
    >>> equal_area_circles(town).total_bounds.round(2).tolist()
    [-0.1, -0.1, 0.1, 0.1]
    """
    needed = ["centroid_lon", "centroid_lat", "radius_km"]
    require_columns(measures.columns, needed, "The table of measures")
    angles = np.linspace(0, 2 * np.pi, 128 if len(measures) <= 5000 else 48, endpoint=False)
    # The corners stand just outside the circle, so that the polygon has the circle's area.
    unit = np.exp(1j * angles[:, None]) * np.sqrt(angles[1] / np.sin(angles[1]))
    circles, rows = np.full(len(measures), None), np.flatnonzero(measures["radius_km"].notna())
    for block in np.array_split(rows, 1 + len(rows) * len(angles) // _BLOCK):
        lon, lat, radius = measures[needed].iloc[block].to_numpy().T
        east, north = Planes.at(lon, lat).to_degrees(radius * unit)
        circles[block] = shapely.polygons(np.array([lon + (east - lon + 180) % 360 - 180, north]).T)
    return gpd.GeoSeries(circles, index=measures.index, crs=LON_LAT)


def with_distances(table: pd.DataFrame) -> pd.DataFrame:
    """Add the radius and the mean distances that `area_km2` and ready-made indices imply."""
    if "area_km2" not in table:
        return table
    radius = np.sqrt(table["area_km2"] / np.pi)
    given = [index for index in INDICES if index.name in table]
    distances = {index.distance: index.constant * radius / table[index.name] for index in given}
    return table.assign(radius_km=radius, **distances)


def leading_index(table: pd.DataFrame) -> Index:
    """Cohesion if the table has it, and otherwise proximity."""
    index = PROXIMITY if "cohesion" not in table and "proximity" in table else COHESION
    require_columns(table.columns, [index.name], "The table")
    return index


def _blocks(polygons: np.ndarray) -> list[Integers]:
    """The rows that have a polygon, in batches of about equal work."""
    rows = np.flatnonzero(~shapely.is_missing(polygons))
    batch = shapely.get_num_coordinates(polygons[rows]).cumsum() // _BLOCK
    return np.split(rows, np.flatnonzero(np.diff(batch)) + 1) if len(rows) else []


def _measure_outlines(
    shapes: ArrayLike, outlines: Outlines, tolerance: float | None
) -> dict[str, Floats]:
    radius = np.sqrt(outlines.mass / np.pi)
    to_centroid = outlines.mean_distance_to(outlines.centroid)
    between, error = mean_distance_between(outlines, tolerance)
    parts, rings = shapely.get_num_geometries(shapes), outlines.total(1 * (outlines.weights == 0))
    return outline_scores(outlines) | {
        "area_km2": outlines.mass,
        "proximity": PROXIMITY.constant * radius / to_centroid,
        "cohesion": COHESION.constant * radius / between,
        "mean_distance_km": between,
        "centroid_distance_km": to_centroid,
        "radius_km": radius,
        "perimeter_km": outlines.perimeter,
        "parts": parts,
        "holes": rings - parts,
        "vertices": outlines.sizes - rings,
        "numerical_error": error,
    }


def _measure_on_earth(
    degrees: np.ndarray, centres: np.ndarray, tolerance: float | None
) -> dict[str, Floats]:
    planes, outlines = own_planes(degrees)
    measures = _measure_outlines(degrees, outlines, tolerance)
    lon, lat = measures["centroid_lon"], measures["centroid_lat"] = planes.to_degrees(
        outlines.centroid
    )
    reach = np.maximum.reduceat(np.abs(outlines.points), outlines.starts[:-1])
    # At an angle c from its centre the projection stretches by 1 / cos(c / 2) at most.
    half_sine = np.minimum(reach / (2 * EARTH_RADIUS_KM), 0.999)
    measures["projection_error"] = 1 / np.sqrt(1 - half_sine**2) - 1
    if not shapely.is_missing(centres).all():
        east, north = shapely.get_x(centres), shapely.get_y(centres)
        offset = planes.flatten(on_sphere(east, north), np.arange(len(east))) - outlines.centroid
        # The plane draws a distant centre too close, so it is moved out to its true distance.
        stretch = distance_km(lon, lat, east, north) / np.maximum(np.abs(offset), 1e-12)
        distance = outlines.mean_distance_to(
            outlines.centroid + offset * stretch.clip(1, np.pi / 2)
        )
        measures["centre_proximity"] = PROXIMITY.constant * measures["radius_km"] / distance
        measures["centre_distance_km"] = distance
    return measures


def _centres(centre: gpd.GeoSeries | Sequence[float] | None, index: pd.Index) -> np.ndarray:
    """A point in degrees, or `None`, for each row."""
    if centre is None:
        return np.full(len(index), None)
    given: gpd.GeoSeries = centre
    try:
        if not isinstance(centre, gpd.GeoSeries):
            given = gpd.GeoSeries(shapely.Point(centre), index=index, crs=LON_LAT)
    except TypeError, ValueError:
        raise InputError("The centre must be (lon, lat) or a GeoSeries of points.") from None
    require_crs(given, "The centre")
    if not given.index.equals(index):
        if given.index.has_duplicates or not index.isin(given.index).all():
            raise InputError("The centres must have the same index as the shapes.")
        given = given.loc[index]
    points = given.to_crs(LON_LAT).to_numpy().copy()
    points[shapely.is_empty(points)] = None
    if (shapely.get_type_id(points) > shapely.GeometryType.POINT).any():
        raise InputError("Each centre must be a single point.")
    points[~np.isfinite(shapely.get_x(points) + shapely.get_y(points))] = None
    return points


def _refuse_swapped(centres: np.ndarray, polygons: np.ndarray) -> None:
    """A centre may lie outside its shape, but not far outside with its mirror image close by."""
    if not len(centres):
        return
    lon, lat = shapely.get_coordinates(centres).T
    corner = shapely.bounds(polygons)[:, :2].T
    as_given, swapped = distance_km(lon, lat, *corner), distance_km(lat, lon, *corner)
    if np.median(as_given) > max(_FAR_KM, 10 * np.median(swapped)) and np.isfinite(swapped).all():
        raise InputError(
            f"The centre ({lon[0]:g}, {lat[0]:g}) is {as_given[0]:,.0f} km from its shape. "
            "Longitude and latitude seem to be swapped: give the longitude first."
        )
