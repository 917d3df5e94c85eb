"""Count points in cells or catchments, and notice when their positions were rounded."""

from collections.abc import Iterable

import geopandas as gpd
import numpy as np
import pandas as pd

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError
from citybook.common.geography import ELLIPSOID, LON_LAT
from citybook.common.validation import check_number
from citybook.inputs.columns import require_columns
from citybook.inputs.geometry import require_crs
from citybook.similarity import quadkeys as grid

NO_CATEGORY = "no category"
_KM_PER_DEGREE = 111.2


def count_points(
    points: gpd.GeoDataFrame,
    cells: Iterable[str],
    *,
    category: str | None = None,
    radius_km: float | None = None,
) -> pd.DataFrame:
    """Count points in the cells with these quadkeys, in one column for each category.

    A cell with no points has a count of zero. With `radius_km`, a cell counts the points within
    that distance of its centre, which suits points that are sparse or coarsely placed.
    `attrs["excluded"]` gives the number of points that no cell counts.

    >>> shops = gpd.GeoDataFrame(geometry=gpd.points_from_xy([5, 6, -5], [5, 6, 5]), crs=4326)
    >>> count_points(shops, ["0", "1", "2"])["points"].tolist()
    [1, 2, 0]
    """
    lon, lat = degrees_of(points, "The layer of points")
    require_columns(points.columns, [category] if category else [], "The layer of points")
    check_number("radius_km", radius_km or 0, least=0)
    keys = pd.Index(cells.index if isinstance(cells, pd.DataFrame) else cells, dtype="str")
    column, row, zoom = grid.parse_keys(keys)
    kinds = points[category].astype("str").fillna(NO_CATEGORY) if category else "points"
    kind, names = pd.factorize(pd.Series(kinds, points.index), sort=True)
    if radius_km:
        around = np.column_stack(grid.centres(column, row, zoom))
        counts, counted = in_catchments(lon, lat, kind, len(names), around, radius_km)
    else:
        counts, counted = in_cells(lon, lat, kind, len(names), (column, row, zoom))
    table = pd.DataFrame(counts, keys.rename("quadkey"), names.rename(None))
    table.attrs["excluded"] = {"points that no cell counts": int((~counted).sum())}
    return table


def degrees_of(points: gpd.GeoDataFrame | gpd.GeoSeries, name: str) -> tuple[Floats, Floats]:
    """The longitudes and latitudes of a layer that must be all points."""
    is_layer = isinstance(points, gpd.GeoDataFrame | gpd.GeoSeries)
    if not is_layer or not ((points.geom_type == "Point") & ~points.is_empty).all():
        raise InputError(f"{name} should be a GeoDataFrame with a point in every row.")
    require_crs(points.geometry, name)
    degrees = points.geometry.to_crs(LON_LAT)
    return degrees.x.to_numpy(), degrees.y.to_numpy()


def in_cells(
    lon: Floats, lat: Floats, kind: Integers, kinds: int, cells: tuple[Integers, Integers, int]
) -> tuple[Integers, np.ndarray]:
    """Counts by cell and kind, and which points were counted."""
    column, row, zoom = cells
    which, codes = pd.factorize(grid.interleave(column, row))
    cell = pd.Index(codes).get_indexer(grid.interleave(*grid.cells_at(lon, lat, zoom)))
    counted = cell >= 0
    counts = np.bincount((cell * kinds + kind)[counted], minlength=len(codes) * kinds)
    return counts.reshape(len(codes), kinds)[which], counted


def in_catchments(
    lon: Floats, lat: Floats, kind: Integers, kinds: int, centres: Floats, radius_km: float
) -> tuple[Integers, np.ndarray]:
    """Counts by centre and kind within the radius, and which points were counted."""
    from scipy.spatial import KDTree

    points, around = in_space(lon, lat), in_space(centres[:, 0], centres[:, 1])
    counts = np.zeros((len(around), kinds), np.int64)
    for code in range(kinds):
        tree = KDTree(points[kind == code])
        counts[:, code] = tree.query_ball_point(around, radius_km, return_length=True)
    reach, _ = KDTree(around[counts.any(axis=1)]).query(points, distance_upper_bound=radius_km)
    return counts, np.isfinite(reach)


def rounding_km(lon: Floats, lat: Floats) -> float:
    """The north-south step to which nine in ten positions are rounded, or 0 if under 100 m."""
    for decimals in range(4):
        rounded = [np.abs(at - at.round(decimals)) < 4e-6 for at in (lon, lat)]
        if len(lon) and np.logical_and(*rounded).mean() >= 0.9:
            return _KM_PER_DEGREE / 10**decimals
    return 0.0


def in_space(lon: Floats, lat: Floats) -> Floats:
    """Kilometres from the Earth's centre. Across a catchment, a chord is as long as its arc."""
    east, north = np.radians(lon), np.radians(lat)
    normal = ELLIPSOID.a / 1000 / np.sqrt(1 - ELLIPSOID.es * np.sin(north) ** 2)
    ring, height = normal * np.cos(north), normal * (1 - ELLIPSOID.es) * np.sin(north)
    return np.column_stack([ring * np.cos(east), ring * np.sin(east), height])
