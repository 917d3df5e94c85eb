"""Make geometries fit to measure, and refuse those whose position cannot be right."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS, Transformer

from citybook.common.errors import InputError
from citybook.common.geography import LON_LAT


def require_crs(shapes: gpd.GeoSeries, name: str) -> None:
    """Refuse shapes with no coordinate reference system, or with coordinates outside it."""
    if shapes.crs is None or not (shapes.crs.is_geographic or shapes.crs.is_projected):
        raise InputError(
            f"{name} has no coordinate reference system. Supply its .prj file, or set one "
            "in a GIS or with GeoDataFrame.set_crs."
        )
    west, south, east, north = shapes.total_bounds
    if shapes.crs.is_geographic and (max(-south, north) > 90.001 or max(-west, east) > 360.001):
        swapped = max(-west, east) <= 90 and max(-south, north) <= 180
        cause = (
            "Longitude and latitude seem to be swapped."
            if swapped
            else "They seem to be projected: save the file with its true reference system."
        )
        raise InputError(
            f"{name} claims to be in degrees, but its coordinates reach "
            f"({max(west, east, key=abs):g}, {max(south, north, key=abs):g}). {cause}"
        )


def repair(shapes: gpd.GeoSeries) -> tuple[gpd.GeoSeries, dict[str, int]]:
    """Valid, flat geometries on the same index and CRS, and how many needed each repair.

    In degrees or Mercator, a shape that crosses the 180th meridian is continued beyond 180.
    """
    geometries = np.array(shapes.to_numpy(), dtype=object)
    raised = shapely.has_z(geometries)
    geometries[raised] = shapely.force_2d(geometries[raised])
    crossing = np.zeros(len(geometries), dtype=bool)
    if turn := shapes.crs and full_turn(shapes.crs):
        step = np.array([turn, 0])
        west, _, east, _ = shapely.bounds(geometries).T
        for index in np.flatnonzero(east - west > turn / 2):
            continued = shapely.transform(geometries[index], lambda xy: xy + (xy[:, :1] < 0) * step)
            if 0 < continued.bounds[2] - continued.bounds[0] < turn / 2:
                geometries[index], crossing[index] = continued, True
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        parts = np.array_split(geometries, 1 + len(geometries) // 2000)
        valid = np.concatenate(list(pool.map(shapely.is_valid, parts)))
    invalid = ~valid & ~shapely.is_missing(geometries)
    geometries[invalid] = shapely.make_valid(
        geometries[invalid], method="structure", keep_collapsed=False
    )
    repairs = {
        "shapes whose heights were ignored": raised,
        "shapes joined across the 180th meridian": crossing,
        "invalid shapes repaired": invalid & ~crossing,
    }
    counts = {reason: int(found.sum()) for reason, found in repairs.items() if found.any()}
    return gpd.GeoSeries(geometries, index=shapes.index, crs=shapes.crs), counts


def to_lon_lat(shapes: gpd.GeoSeries) -> tuple[gpd.GeoSeries, dict[str, int]]:
    """Repaired geometries in WGS 84 degrees, and how many needed each repair."""
    # Repair comes first too, so that what is counted does not depend on the file's projection.
    repaired, counts = repair(shapes)
    if shapes.crs.equals(LON_LAT, ignore_axis_order=True):
        return repaired.set_crs(LON_LAT, allow_override=True), counts
    return repair(repaired.to_crs(LON_LAT))[0], counts


def require_overlap(first: gpd.GeoSeries, second: gpd.GeoSeries, names: tuple[str, str]) -> None:
    """Refuse two layers of which no feature of the first lies within the bounds of the second."""
    one, other = first.to_crs(LON_LAT).to_numpy(), second.to_crs(LON_LAT).to_numpy()
    west, south, east, north = shapely.total_bounds(other)
    bounds = [shapely.box(west + turn, south, east + turn, north) for turn in (0, -360, 360)]
    boxes = shapely.envelope(one)
    if any(shapely.intersects(box, boxes).any() for box in bounds):
        return
    swapped = shapely.intersects(shapely.box(south, west, north, east), boxes).any()
    cause = (
        "Longitude and latitude seem to be swapped in one of them."
        if swapped
        else "Check that they cover the same place and that each has the right reference system."
    )
    raise InputError(f"{names[0]} and {names[1]} do not overlap. {cause}")


@cache
def full_turn(crs: CRS) -> float | None:
    """The width of the world in this system, if its meridians are upright and evenly spaced."""
    if crs.is_geographic:
        return 360.0
    if not crs.is_projected:
        return None
    to_map = Transformer.from_crs(crs.geodetic_crs, crs, always_xy=True)
    x, _ = to_map.transform([90, 90, -90], [0, 60, 0])
    return 4 * x[0] if 0 < x[0] < np.inf and np.allclose(x, [x[0], x[0], -x[0]]) else None
