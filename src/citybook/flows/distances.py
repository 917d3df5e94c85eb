"""Distances between places, for tables that bring none."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.arrays import Floats, Integers
from citybook.common.geography import ELLIPSOID, LON_LAT, distance_km, local_crs


def centres(shapes: gpd.GeoSeries) -> pd.DataFrame:
    """The `lon` and `lat` of each shape's centroid, found in a local equal-area projection."""
    corners = shapes.bounds.dropna().to_numpy().reshape(-1, 2)
    points = shapes.to_crs(local_crs(*corners.T)).centroid.to_crs(LON_LAT)
    points = points.mask(shapes.geom_type == "Point", shapes)
    return pd.DataFrame({"lon": points.x, "lat": points.y})


def straight_km(places: pd.DataFrame, origin: Integers, destination: Integers) -> Floats:
    """The geodesic distance between places, given as positions in a table of `lon` and `lat`."""
    lon, lat = places["lon"].to_numpy(), places["lat"].to_numpy()
    return distance_km(lon[origin], lat[origin], lon[destination], lat[destination])


def grid_km(
    places: pd.DataFrame, origin: Integers, destination: Integers, bearing: float
) -> Floats:
    """The distance along streets that run `bearing` degrees east of north, and across them.

    A straight line of length d at an angle t to the streets becomes d (|cos t| + |sin t|).
    """
    lon, lat = places["lon"].to_numpy(), places["lat"].to_numpy()
    out, back, metres = ELLIPSOID.inv(lon[origin], lat[origin], lon[destination], lat[destination])
    # The mean over the two ends makes it the same in both directions.
    angles = np.radians(np.array([out, back]) - bearing)
    return metres / 1000 * (np.abs(np.cos(angles)) + np.abs(np.sin(angles))).mean(axis=0)


def route_km(routes: gpd.GeoSeries) -> Floats:
    """The geodesic length of each line in degrees: missing where there is no line."""
    parts, route = shapely.get_parts(routes.to_numpy(), return_index=True)
    points, part = shapely.get_coordinates(parts, return_index=True)
    joined = part[1:] == part[:-1]
    steps = distance_km(*points[:-1][joined].T, *points[1:][joined].T)
    lengths = np.bincount(route[part[1:][joined]], steps, len(routes))
    return np.where(routes.isna(), np.nan, lengths)
