"""Mean distances the slow way, from random points: an independent check on the exact ones."""

import numpy as np
import pandas as pd
import shapely

from citybook.common.arrays import Floats
from citybook.compactness.indices import INDICES, measure_flat

_CHANCE_OF_FALSE_ALARM = 1e-9
_MOST_CELLS, _MOST_ROUNDS = 5_000, 20


def simulate_circle(*, pairs: int = 200_000, seed: int = 0) -> pd.DataFrame:
    """Random distances in a circle of radius 1: a column for each index's kind of distance."""
    rng = np.random.default_rng(seed)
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
    flats: list[shapely.Geometry], *, pairs: int = 40_000, seed: int = 0
) -> pd.DataFrame:
    """For plane polygons, each `exact` mean distance beside its `sampled` one and `allowance`."""
    rng, rows = np.random.default_rng(seed), []
    for number, flat in enumerate(flats):
        points = random_points(flat, 2 * pairs, rng) @ [1, 1j]
        if (half := len(points) // 2) < 2:
            continue
        exact, longest = measure_flat(flat), 2 * shapely.minimum_bounding_radius(flat)
        drawn = {
            "proximity": np.abs(points - complex(flat.centroid.x, flat.centroid.y)),
            "cohesion": np.abs(points[:half] - points[half : 2 * half]),
        }
        for index in INDICES:
            sample = drawn[index.name]
            limit = allowance(sample, longest)
            rows.append((number, index.name, exact[index.distance], sample.mean(), limit))
    return pd.DataFrame(rows, columns=["shape", "index", "exact", "sampled", "allowance"])
