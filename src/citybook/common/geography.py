"""Positions and shapes on the Earth: centres, distances and local projections."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS, Geod

LON_LAT = "EPSG:4326"
ELLIPSOID = Geod(ellps="WGS84")


def mean_position(lon: ArrayLike, lat: ArrayLike) -> tuple[float, float]:
    """The mean of points in degrees, taken in space so that the 180th meridian does no harm."""
    east, north = np.radians(lon), np.radians(lat)
    x = np.nanmean(np.cos(north) * np.cos(east))
    y = np.nanmean(np.cos(north) * np.sin(east))
    z = np.nanmean(np.sin(north))
    return float(np.degrees(np.arctan2(y, x))), float(np.degrees(np.arctan2(z, np.hypot(x, y))))


def local_crs(lon: ArrayLike, lat: ArrayLike) -> CRS:
    """An equal-area projection in metres, north up, centred on these points."""
    centre_lon, centre_lat = mean_position(lon, lat)
    return CRS(f"+proj=laea +lon_0={centre_lon:.6f} +lat_0={centre_lat:.6f} +datum=WGS84 +units=m")


def distance_km(
    from_lon: ArrayLike, from_lat: ArrayLike, to_lon: ArrayLike, to_lat: ArrayLike
) -> NDArray[np.float64]:
    """Geodesic distance on the WGS 84 ellipsoid. The arguments broadcast."""
    ends: list[Any] = [
        np.array(end, float) for end in np.broadcast_arrays(from_lon, from_lat, to_lon, to_lat)
    ]
    return np.asarray(ELLIPSOID.inv(*ends)[2]) / 1000


def polygons_only(shapes: ArrayLike) -> NDArray[np.object_]:
    """The shapes, with each collection cut to the union of its polygons, which may be empty."""
    cut = np.array(shapes, dtype=object)
    for index in np.flatnonzero(
        shapely.get_type_id(cut) == shapely.GeometryType.GEOMETRYCOLLECTION
    ):
        parts = polygons_only(shapely.get_parts(cut[index]))
        areas = parts[shapely.get_dimensions(parts) == 2]
        cut[index] = shapely.union_all(areas) if shapely.area(areas).any() else shapely.Polygon()
    return cut
