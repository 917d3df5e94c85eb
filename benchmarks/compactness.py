"""Compactness against esda, and against the usual ways to find a mean distance.

No Python package gives the mean distances, so those peers are written here, each as fast as NumPy,
SciPy and Shapely readily allow. They are handed flat shapes; `measure` also validates and projects.
"""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from benchmarks.harness import Comparison, measure
from citybook import compactness
from citybook.compactness.indices import with_distances

CHAPTER = "compactness"
PLANE = "+proj=laea +lon_0=10 +lat_0=45 +datum=WGS84"
CITIES, ERROR = 800, 1e-4
SCORES = ["reock", "convex_hull", "polsby_popper"]


def city(vertices: int, seed: int = 0) -> shapely.Polygon:
    """A lobed outline about 20 km across, ragged at every scale, in metres from its centroid."""
    rng, waves = np.random.default_rng(seed), np.arange(vertices // 2 + 1)
    ripples = rng.normal(size=(len(waves), 2)) @ [1, 1j] * (waves > 1) / np.maximum(waves, 1) ** 1.2
    wobble = np.fft.irfft(ripples, vertices)
    points = 1e4 * np.exp(
        0.35 * wobble / wobble.std() + 2j * np.pi * np.arange(vertices) / vertices
    )
    corners = np.column_stack([points.real, points.imag])
    return shapely.Polygon(corners - shapely.Polygon(corners).centroid.coords[0])


def exact(vertices: int, tolerance: float | None = None):
    shapes = gpd.GeoSeries([city(vertices)], crs=PLANE)
    return lambda: (
        compactness.measure(shapes, tolerance=tolerance)["mean_distance_km"].item() * 1000
    )


def monte_carlo(vertices: int):
    """Draw pairs from a triangulation until the standard error is ERROR of the mean."""
    shape = city(vertices)

    def call() -> float:
        rng, batch = np.random.default_rng(0), 50_000
        triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(shape))
        a, b, c, _ = (shapely.get_coordinates(triangles) @ [1, 1j]).reshape(-1, 4).T
        shares, count, total, squares = shapely.area(triangles) / shape.area, 0, 0.0, 0.0
        while not count or squares / total**2 - 1 / count > ERROR**2:
            chosen = np.repeat(np.arange(len(a)), rng.multinomial(2 * batch, shares))
            u, v = rng.random((2, 2 * batch))
            points = a[chosen] + np.sqrt(u) * ((b - a)[chosen] + v * (c - b)[chosen])
            rng.shuffle(points)
            distances = np.abs(points[:batch] - points[batch:])
            count, total, squares = (
                count + batch,
                total + distances.sum(),
                squares + distances @ distances,
            )
        return total / count

    return call


def _grid(shape: shapely.Polygon, points: int, seed: int) -> tuple[np.ndarray, float]:
    """Which nodes of a randomly placed grid are inside, and the grid's spacing."""
    step = np.sqrt(shape.area / points)
    west, south = shape.bounds[:2] - step * np.random.default_rng(seed).random(2)
    x, y = np.arange(west, shape.bounds[2], step), np.arange(south, shape.bounds[3], step)
    return shapely.contains_xy(shape, x[:, None], y), step


def grid_by_fft(vertices: int, points: int, seed: int = 0):
    """The sum over all pairs of a grid's nodes, from its autocorrelation."""
    from scipy.signal import fftconvolve

    shape = city(vertices)

    def call() -> float:
        inside, step = _grid(shape, points, seed)
        pairs = fftconvolve(inside * 1.0, inside[::-1, ::-1] * 1.0)
        x, y = (np.arange(1 - size, size) for size in inside.shape)
        return step * np.vdot(pairs, np.hypot(x[:, None], y)) / inside.sum() ** 2

    return call


def points_needed(vertices: int, truth: float) -> int:
    """The coarsest grid whose root mean square error, over 20 placings, is within ERROR."""
    points = 2_000
    while (
        np.mean([(grid_by_fft(vertices, points, s)() / truth - 1) ** 2 for s in range(20)])
        > ERROR**2
    ):
        points = int(points * 1.25)
    return points


def districts(count: int) -> gpd.GeoSeries:
    """Outlines of 20 to 200 vertices and about 1 km across, within one county."""
    rng = np.random.default_rng(7)
    forms = [city(int(size), seed) for seed, size in enumerate(rng.integers(20, 200, 200))]
    spots = rng.uniform(-2e4, 2e4, (count, 2))
    rings = (shapely.get_coordinates(forms[n % 200]) / 20 + spots[n] for n in range(count))
    return gpd.GeoSeries([*map(shapely.polygons, rings)], crs=PLANE)


def our_scores(count: int, alone: bool):
    shapes = districts(count)
    if alone:
        return lambda: compactness.quick_scores(shapes)[SCORES]
    shapes = shapes.to_crs(4326)
    return lambda: compactness.measure(shapes)[SCORES]


def esda_scores(count: int, alone: bool):
    from esda.shape import convex_hull_ratio, isoperimetric_quotient, minimum_bounding_circle_ratio

    scores = (minimum_bounding_circle_ratio, convex_hull_ratio, isoperimetric_quotient)
    shapes = districts(count) if alone else districts(count).to_crs(4326)

    def call() -> np.ndarray:
        flat = (shapes if alone else shapes.to_crs(PLANE)).to_numpy()
        return np.column_stack([score(flat) for score in scores])

    return call


def _homes(count: int) -> tuple[gpd.GeoSeries, gpd.GeoSeries]:
    """A city, and homes in fifty clusters that spill over its edge."""
    rng = np.random.default_rng(7)
    spots = rng.normal(0, 5e3, (50, 2))[rng.integers(0, 50, count)] + rng.normal(0, 700, (count, 2))
    return gpd.GeoSeries([city(500)], crs=PLANE), gpd.GeoSeries(shapely.points(spots), crs=PLANE)


def our_people(count: int):
    shapes, homes = _homes(count)
    return lambda: compactness.measure(shapes, people=homes)["people_distance_km"].item() * 1000


def sampled_people(count: int):
    """Pair the homes off at random, again and again, until the standard error is ERROR."""
    shapes, homes = _homes(count)

    def call() -> float:
        rng, xy = np.random.default_rng(0), shapely.get_coordinates(homes.to_numpy())
        points = rng.permutation(xy[shapely.contains_xy(shapes[0], *xy.T)] @ [1, 1j])
        first = np.abs(points - np.roll(points, 1))
        rounds = int((first.std() / first.mean() / ERROR) ** 2 / len(points)) + 1
        return np.mean([np.abs(points[n:] - points[:-n]).mean() for n in range(1, 1 + rounds)])

    return call


def comparisons() -> Iterator[Comparison]:
    ours = measure(exact, 500, repeats=20)
    points = points_needed(500, ours.result)
    people = measure(our_people, 10**6, repeats=1)
    ground, homes = "Cohesion, 500 vertices", "Distance between people, a million points"
    for job, found, name, peer in [
        (ground, ours, "Monte Carlo", measure(monte_carlo, 500, repeats=1)),
        (ground, ours, f"FFT on {points:,} points", measure(grid_by_fft, 500, points, repeats=10)),
        (homes, people, "Random pairs", measure(sampled_people, 10**6, repeats=1)),
    ]:
        gap, limit = abs(peer.result / found.result - 1), 5 if job == homes else None
        agreement = f"within {gap:.0e}", gap < 4 * ERROR
        yield Comparison(
            f"{job} (peer to 1e-4)", found, name, peer, *agreement, target_seconds=limit
        )
    for alone, job, name, target in [
        (True, "Reock, hull and Polsby–Popper, 5,000 projected shapes", "esda", 1),
        (False, "All of `measure`, 5,000 shapes in degrees", "esda, its three scores alone", None),
    ]:
        ours = measure(our_scores, 5000, alone)
        peer = measure(esda_scores, 5000, alone) if find_spec("esda") else None
        gap = np.abs(ours.result.to_numpy() / peer.result - 1).max() if peer else 0
        agreement = f"within {gap:.0e}" if peer else "", gap < ERROR
        yield Comparison(job, ours, name, peer, *agreement, target_speedup=target)
    large, finer = measure(exact, 100_000, repeats=1), exact(100_000, 1e-8)()
    gap = abs(large.result / finer - 1)
    agreement = f"within {gap:.0e} of a run to 1e-8", gap < 1e-5
    yield Comparison("Cohesion, 100,000 vertices", large, None, None, *agreement, target_seconds=5)


def cities(count: int) -> gpd.GeoDataFrame:
    """Outlines of 50 to 500 vertices, scattered over the world, with populations."""
    rng = np.random.default_rng(7)
    outlines = [city(int(size), seed) for seed, size in enumerate(rng.integers(50, 500, 200))]
    sizes, spots = rng.lognormal(0, 0.5, count), rng.uniform((-170, -55), (170, 60), (count, 2))
    shapes = [
        shapely.polygons(shapely.get_coordinates(outlines[n % 200]) * sizes[n] / 1e5 + spots[n])
        for n in range(count)
    ]
    people = (1e6 * sizes**2 * rng.lognormal(0, 0.6, count)).round()
    columns = {"name": [f"City {n}" for n in range(count)], "population": people}
    return gpd.GeoDataFrame(columns, geometry=shapes, crs="EPSG:4326")


def _table(scale: int) -> pd.DataFrame:
    rng, count = np.random.default_rng(7), CITIES * scale
    draws = {name: rng.lognormal(5, 1, count) for name in ("population", "area_km2", "radius_km")}
    draws |= {name: rng.uniform(0.4, 1, count) for name in ("cohesion", "proximity")}
    draws |= {name: rng.uniform(-60, 60, count) for name in ("centroid_lon", "centroid_lat")}
    return with_distances(pd.DataFrame(draws))


def measure_job(scale: int):
    shapes = cities(CITIES * scale)
    return lambda: len(compactness.measure(shapes))


def simplify_job(scale: int):
    shapes = cities(12 * scale)
    return lambda: len(compactness.simplify_and_measure(shapes))


def table_job(name: str, arguments: tuple, scale: int):
    table = _table(scale)
    return lambda: len(getattr(compactness, name)(table, *arguments))


CALLS = {"measure": measure_job, "simplify_and_measure": simplify_job} | {
    name: partial(table_job, name, (0, 1) if name == "split_distance" else ())
    for name in (
        "equal_area_circles",
        "regress_density",
        "regress_distance",
        "split_distance",
        "variance_shares",
    )
}


def chapter_input(scale: int, folder: Path) -> dict[str, str]:
    cities(CITIES * scale).to_parquet(folder / "cities.parquet")
    return {"data": str(folder / "cities.parquet")}
