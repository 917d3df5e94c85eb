"""The proximity and cohesion indices: a shape's mean distances against those of a circle."""

from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.errors import InputError
from citybook.common.geography import LON_LAT, distance_km
from citybook.compactness.distances import Outline, mean_distance_between, mean_distance_to
from citybook.compactness.projection import EARTH_RADIUS_KM, Plane, own_plane, polygons_in_degrees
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

_COLUMNS = [
    "area_km2",
    "proximity",
    "cohesion",
    "mean_distance_km",
    "centroid_distance_km",
    "radius_km",
    "perimeter_km",
    "polsby_popper",
    "centroid_lon",
    "centroid_lat",
    "parts",
    "holes",
    "vertices",
    "numerical_error",
    "projection_error",
]
_CENTRE_COLUMNS = ["centre_proximity", "centre_distance_km"]
_SMALLEST_TOLERANCE = 1e-12
_FAR_KM = 200


def measure(
    shapes: gpd.GeoDataFrame | gpd.GeoSeries,
    *,
    centre: gpd.GeoSeries | Sequence[float] | None = None,
    tolerance: float | None = None,
) -> pd.DataFrame:
    """The compactness of each polygon, in any CRS, as a frame on the same index.

    With A the `area_km2` and R = sqrt(A / π) the `radius_km` of the equal-area circle,

        proximity     = (2R / 3) / centroid_distance_km
        cohesion      = (128R / (45π)) / mean_distance_km
        polsby_popper = 4πA / perimeter_km²

    where `centroid_distance_km` is the mean distance from a point of the shape to its centroid,
    and `mean_distance_km` is the mean distance between two of its points. Each index is 1 for a
    circle and falls towards 0 (Angel, Parent and Civco 2010). Nothing is sampled. The frame also
    has `centroid_lon`, `centroid_lat` and the numbers of `parts`, `holes` and `vertices`.

    `centre` is one `(lon, lat)` in degrees, or a GeoSeries with a point for each shape. It adds
    `centre_proximity` and `centre_distance_km`, taken to that point instead of the centroid.

    `numerical_error` is a cautious estimate of cohesion's relative error, which is kept within
    `tolerance`: by default 1e-7, easing to 1e-5 between 10,000 and 100,000 vertices. Each shape
    is measured in its own equal-area projection, and `projection_error` bounds the relative error
    that this puts into a distance: 0.0008% if the shape reaches 50 km from its centroid, 0.08% at
    500 km and 1.3% at 2,000 km. Edges over 25 km long follow their line in the given CRS.

    Invalid shapes are repaired, and a row with no area gets missing values. The frame's
    `attrs["adjusted"]` and `attrs["excluded"]` count both, by reason.
    """
    if tolerance is not None and not _SMALLEST_TOLERANCE <= tolerance < 1:
        raise InputError(
            f"The tolerance must be from {_SMALLEST_TOLERANCE:g} to 1, not {tolerance}."
        )
    polygons, repairs = polygons_in_degrees(shapes)
    centres = _centres(centre, shapes.index)
    _refuse_swapped(centres, polygons)
    rows = [
        {} if shape is None else _measure_on_earth(shape, point, tolerance)
        for shape, point in zip(polygons, centres, strict=True)
    ]
    columns = _COLUMNS if centre is None else _COLUMNS + _CENTRE_COLUMNS
    values = np.array([[row.get(name, np.nan) for name in columns] for row in rows], dtype=float)
    measures = pd.DataFrame(values.reshape(-1, len(columns)), shapes.index, columns)
    empty = rows.count({})
    measures.attrs = {"adjusted": repairs, "excluded": {"no area": empty} if empty else {}}
    return measures


def measure_flat(
    shape: shapely.Geometry, centre: shapely.Point | None = None, tolerance: float | None = None
) -> dict[str, float]:
    """The measures of one polygon that already lies on a plane, in kilometres."""
    outline = Outline.of(shape)
    radius = np.sqrt(outline.area / np.pi)
    to_centroid = mean_distance_to(outline, shapely.get_coordinates(shape.centroid)[0])
    between, error = mean_distance_between(outline, tolerance)
    measures = {
        "area_km2": outline.area,
        "proximity": PROXIMITY.constant * radius / to_centroid,
        "cohesion": COHESION.constant * radius / between,
        "mean_distance_km": between,
        "centroid_distance_km": to_centroid,
        "radius_km": radius,
        "perimeter_km": shape.length,
        "polsby_popper": 4 * np.pi * outline.area / shape.length**2,
        "parts": outline.parts,
        "holes": outline.holes,
        "vertices": outline.vertices,
        "numerical_error": error,
    }
    if centre is not None:
        to_centre = mean_distance_to(outline, shapely.get_coordinates(centre)[0])
        measures["centre_proximity"] = PROXIMITY.constant * radius / to_centre
        measures["centre_distance_km"] = to_centre
    return measures


def equal_area_circles(measures: pd.DataFrame) -> gpd.GeoSeries:
    """Each measured shape's equal-area circle, about its centroid, as a polygon in degrees."""
    needed = ["centroid_lon", "centroid_lat", "radius_km"]
    require_columns(measures.columns, needed, "The table of measures")
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    # The corners stand just outside the circle, so that the polygon has the circle's area.
    unit = np.array([np.cos(angles), np.sin(angles)]) * np.sqrt(angles[1] / np.sin(angles[1]))
    circles = np.full(len(measures), None)
    for row, (lon, lat, radius) in enumerate(measures[needed].to_numpy()):
        if np.isfinite(radius):
            east, north = Plane.at(lon, lat).to_degrees(*(radius * unit))
            circles[row] = shapely.polygons(
                np.column_stack([lon + (east - lon + 180) % 360 - 180, north])
            )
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


def _measure_on_earth(
    shape: shapely.Geometry, centre: shapely.Point | None, tolerance: float | None
) -> dict[str, float]:
    plane, flat = own_plane(shape)
    centroid = shapely.get_coordinates(flat.centroid)[0]
    lon, lat = plane.to_degrees(*centroid)
    flat_centre = None
    if centre is not None:
        # The plane draws a distant centre too close, so it is moved out to its true distance.
        offset = shapely.get_coordinates(plane.flatten(centre))[0] - centroid
        stretch = distance_km(lon, lat, centre.x, centre.y) / max(np.hypot(*offset), 1e-12)
        flat_centre = shapely.Point(centroid + offset * np.clip(stretch, 1, np.pi / 2))
    reach = np.hypot(*shapely.get_coordinates(flat).T).max()
    # At an angle c from its centre the projection stretches by 1 / cos(c / 2) at most.
    half_sine = min(reach / (2 * EARTH_RADIUS_KM), 0.999)
    position = {"centroid_lon": lon, "centroid_lat": lat}
    distortion = {"projection_error": 1 / np.sqrt(1 - half_sine**2) - 1}
    return measure_flat(flat, flat_centre, tolerance) | position | distortion


def _centres(centre: gpd.GeoSeries | Sequence[float] | None, index: pd.Index) -> np.ndarray:
    """A point in degrees, or `None`, for each row."""
    if centre is None:
        return np.full(len(index), None)
    given: gpd.GeoSeries = centre
    try:
        if not isinstance(centre, gpd.GeoSeries):
            given = gpd.GeoSeries(shapely.Point(centre), index=index, crs=LON_LAT)
    except (TypeError, ValueError):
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
    given = ~shapely.is_missing(centres) & ~shapely.is_missing(polygons)
    if not given.any():
        return
    lon, lat = shapely.get_coordinates(centres[given]).T
    corner = shapely.bounds(polygons[given])[:, :2].T
    as_given, swapped = distance_km(lon, lat, *corner), distance_km(lat, lon, *corner)
    if np.median(as_given) > max(_FAR_KM, 10 * np.median(swapped)) and np.isfinite(swapped).all():
        raise InputError(
            f"The centre ({lon[0]:g}, {lat[0]:g}) is {as_given[0]:,.0f} km from its shape. "
            "Longitude and latitude seem to be swapped: give the longitude first."
        )
