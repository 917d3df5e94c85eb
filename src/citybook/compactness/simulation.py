"""The measures by slower routes, as independent checks: random points, geodesics and GEOS."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.arrays import Floats
from citybook.common.geography import ELLIPSOID, LON_LAT, distance_km
from citybook.common.validation import check_integer, check_seed
from citybook.compactness.indices import INDICES, measure
from citybook.compactness.projection import in_degrees, local_shapes

SQUARE = {
    "mean_distance_km": (2 + np.sqrt(2) + 5 * np.arcsinh(1)) / 15,
    "centroid_distance_km": (np.sqrt(2) + np.arcsinh(1)) / 6,
}
_CHANCE_OF_FALSE_ALARM = 1e-9
_MOST_CELLS, _MOST_ROUNDS = 5_000, 20
_KM_PER_DEGREE = 111.2


def simulate_circle(*, pairs: int = 200_000, seed: int = 0) -> pd.DataFrame:
    """Random distances in a circle of radius 1: a column for each index's kind of distance.

    >>> simulate_circle().mean().round(1).to_dict()
    {'proximity': 0.7, 'cohesion': 0.9}
    """
    rng, pairs = np.random.default_rng(check_seed(seed)), check_integer("pairs", pairs, least=2)
    first, second = np.sqrt(rng.random((2, pairs))) * np.exp(2j * np.pi * rng.random((2, pairs)))
    return pd.DataFrame({"proximity": np.abs(first), "cohesion": np.abs(first - second)})


def allowance(distances: Floats, longest: float) -> float:
    """How far the mean of random distances can stray by chance, bar once in a billion runs.

    This is Maurer and Pontil's empirical Bernstein bound. Unlike a multiple of the standard error,
    it holds even when a speck of land far away makes the distances very skewed.
    """
    level, count = np.log(4 / _CHANCE_OF_FALSE_ALARM), len(distances)
    spread = np.sqrt(2 * np.var(distances, ddof=1) * level / count)
    return float(spread + 7 * longest * level / (3 * (count - 1)))


def random_points(shape: shapely.Geometry, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` uniform points in a plane polygon. Only a hair-thin one gives fewer."""
    shapely.prepare(shape)
    west, south, east, north = shape.bounds
    corners, size = np.array([[west, south]]), np.array([east - west, north - south])
    # Points are thrown only at cells that touch the shape, so that a thin one is still hit.
    while len(corners) * size.prod() > 1.5 * shape.area and len(corners) < _MOST_CELLS:
        size = size / 2
        corners = (corners[:, None] + size * [[0, 0], [0, 1], [1, 0], [1, 1]]).reshape(-1, 2)
        corners = corners[shapely.intersects(shape, shapely.box(*corners.T, *(corners + size).T))]
    throws = int(count * min(1.02 * len(corners) * size.prod() / shape.area, _MOST_ROUNDS)) + 100
    points = rng.choice(corners, throws) + size * rng.random((throws, 2))
    return points[shapely.contains_xy(shape, *points.T)][:count]


def compare_with_sampling(
    shapes: gpd.GeoSeries, measures: pd.DataFrame, *, pairs: int = 20_000, seed: int = 0
) -> pd.DataFrame:
    """Each `exact` mean distance beside its `sampled` one and `allowance`."""
    rng, rows = np.random.default_rng(seed), []
    for flat, (name, exact) in zip(local_shapes(shapes), measures.iterrows(), strict=True):
        points = random_points(flat, 2 * pairs, rng) @ [1, 1j]
        if (half := len(points) // 2) < 2:
            continue
        longest = 2 * shapely.minimum_bounding_radius(flat)
        drawn = {
            "proximity": np.abs(points),
            "cohesion": np.abs(points[:half] - points[half : 2 * half]),
        }
        for index in INDICES:
            sample = drawn[index.name]
            limit = allowance(sample, longest)
            rows.append((name, index.name, exact[index.distance], sample.mean(), limit))
    return pd.DataFrame(rows, columns=["shape", "index", "exact", "sampled", "allowance"])


def second_opinions(shapes: gpd.GeoSeries) -> pd.DataFrame:
    """Each shape's area on the ellipsoid, by PROJ, and two of its scores, by GEOS."""
    flats = local_shapes(shapes)
    degrees = in_degrees(shapely.orient_polygons(shapes.to_numpy()), shapes.crs)
    found = {
        "area_km2": [abs(ELLIPSOID.geometry_area_perimeter(shape)[0]) / 1e6 for shape in degrees],
        "reock": shapely.area(flats) / (np.pi * shapely.minimum_bounding_radius(flats) ** 2),
        "convex_hull": shapely.area(flats) / shapely.area(shapely.convex_hull(flats)),
    }
    return pd.DataFrame(found, shapes.index)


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
