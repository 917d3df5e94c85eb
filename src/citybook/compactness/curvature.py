"""What flattening the Earth costs: measured mean distances against geodesic ones."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.geography import ELLIPSOID, LON_LAT, distance_km
from citybook.compactness.indices import measure

_KM_PER_DEGREE = 111.2


def geodesic_mean_distance(width: float, south: float, north: float, *, nodes: int = 20) -> float:
    """The mean geodesic distance in km between two points of a box of longitude and latitude.

    Gauss-Legendre quadrature runs over the higher latitude, the lower one and the difference in
    longitude, of which small values are the most likely. `width` is in degrees of longitude.
    """
    points, weights = np.polynomial.legendre.leggauss(nodes)
    up, down, across = np.meshgrid(*[(points + 1) / 2] * 3, indexing="ij")
    # Squaring crowds the nodes where the two points meet, and the distance has a kink.
    higher = south + (north - south) * up
    lower = higher - (higher - south) * down**2
    weight = np.einsum("i,j,k", weights, weights, weights) * up * down * across * (1 - across**2)
    for latitude in np.radians([higher, lower]):
        weight *= np.cos(latitude) / (1 - ELLIPSOID.es * np.sin(latitude) ** 2) ** 2
    return float(np.average(distance_km(0, higher, width * across**2, lower), weights=weight))


def projection_errors(
    lengths_km: Sequence[float] = (50, 200, 1000, 2000, 4000), *, latitude: float = 45
) -> pd.DataFrame:
    """The relative error of `measure`'s mean distance, for boxes of each length at a latitude.

    `square` is as tall as it is wide, `strip` is a tenth as tall, and `bound` is the larger of the
    two values of `projection_error`.
    """
    rows = []
    for length in lengths_km:
        width = length / _KM_PER_DEGREE / np.cos(np.radians(latitude))
        halves = np.array([0.5, 0.05]) * length / _KM_PER_DEGREE
        boxes = shapely.box(0, latitude - halves, width, latitude + halves)
        measures = measure(gpd.GeoSeries(shapely.segmentize(boxes, width / 200), crs=LON_LAT))
        truth = [geodesic_mean_distance(width, latitude - half, latitude + half) for half in halves]
        errors = (measures["mean_distance_km"] / truth - 1).abs()
        rows.append((length, *errors, measures["projection_error"].max()))
    return pd.DataFrame(rows, columns=["length_km", "square", "strip", "bound"])
