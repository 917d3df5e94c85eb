"""Site similarity beside tobler, exactextract and pyppca."""

from importlib.util import find_spec

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from benchmarks.harness import Comparison, measure
from citybook import similarity
from citybook.common.geography import local_crs
from citybook.similarity import quadkeys

CHAPTER = "site-similarity"
ZOOM, CORNER = 17, (22_400, 52_200)  # a column and a row of the grid, at about 34° N
POLYGONS, CELLS = 5_000, 200_000
CATCHMENTS, RADIUS_KM = 10_000, 1
ROWS, COLUMNS, COMPONENTS = 100_000, 30, 5


def factor_table(rows, columns, missing, seed=0):
    """Rows with five components of falling size, and the same rows with gaps at random."""
    random = np.random.default_rng(seed)
    loadings = np.random.default_rng(1).normal(size=(COMPONENTS, columns))
    loadings *= 0.7 ** np.arange(COMPONENTS)[:, None]
    truth = random.normal(0, 0.5, (rows, columns))
    truth += random.normal(size=(rows, COMPONENTS)) @ loadings
    gappy = np.where(random.random(truth.shape) < missing, np.nan, truth)
    return truth, pd.DataFrame(gappy, copy=False).add_prefix("v")


def tracts(count, cells, corner=CORNER, seed=0):
    """Polygons of about 70 vertices, as census tracts have, that fill a square of cells."""
    side, random = round(cells**0.5), np.random.default_rng(seed)
    west, east = quadkeys.longitude([corner[0], corner[0] + side], ZOOM)
    north, south = quadkeys.latitude([corner[1], corner[1] + side], ZOOM)
    square = shapely.box(west, south, east, north)
    seeds = shapely.multipoints(random.uniform((west, south), (east, north), (count, 2)))
    nearest = shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=square))
    shapes = shapely.segmentize(nearest & square, (east - west) / count**0.5 / 18)
    values = {
        "people": random.uniform(500, 8_000, count),
        "income": random.lognormal(10, 0.5, count),
    }
    return gpd.GeoDataFrame(values, geometry=shapes, crs=4326)


def on_grid(areas):
    return similarity.to_grid(areas, zoom=ZOOM, extensive=["people"], intensive=["income"])


def our_grid(count, cells):
    areas = tracts(count, cells)
    return lambda: pd.DataFrame(on_grid(areas)[["people", "income"]])


def tobler_grid(count, cells):
    """tobler is handed its cells, and both layers already projected."""
    from tobler.area_weighted import area_interpolate

    areas = tracts(count, cells)
    source, target = areas.to_crs(6933), on_grid(areas)[["geometry"]].to_crs(6933)
    return lambda: pd.DataFrame(
        area_interpolate(source, target, ["people"], ["income"])[["people", "income"]]
    )


def exactextract_grid(count, cells):
    """exactextract is handed projected polygons, and makes neither quadkeys nor outlines."""
    from exactextract import exact_extract
    from exactextract.raster import NumPyRasterSource

    areas, side = tracts(count, cells).to_crs(3857), round(cells**0.5)
    raster = NumPyRasterSource(
        np.zeros((side, side)), *areas.total_bounds, srs_wkt=areas.crs.to_wkt()
    )
    row, column = np.divmod(np.arange(side**2), side)
    keys = quadkeys.keys_of(column + CORNER[0], row + CORNER[1], ZOOM)

    def call():
        found = exact_extract(raster, areas[["geometry"]], ["cell_id", "coverage"], output="pandas")
        cell, cover = (np.concatenate(found[name].tolist()) for name in ("cell_id", "coverage"))
        polygon = np.repeat(np.arange(count), found["cell_id"].map(len))
        people = (areas["people"].to_numpy() / np.bincount(polygon, cover))[polygon] * cover
        income = areas["income"].to_numpy()[polygon] * cover
        sums = [np.bincount(cell, each, side**2) for each in (people, income, cover)]
        return pd.DataFrame({"people": sums[0], "income": sums[1] / sums[2]}, keys)

    return call


def _circles(count):
    """Polygons, and centres far enough inside them for every circle to be covered."""
    areas = tracts(POLYGONS, CELLS)
    west, south, east, north = areas.total_bounds
    corners = (west + 0.02, south + 0.02), (east - 0.02, north - 0.02)
    lon, lat = np.random.default_rng(3).uniform(*corners, (count, 2)).T
    return areas, gpd.GeoSeries.from_xy(lon, lat, crs=4326)


def our_catchments(count):
    areas, centres = _circles(count)
    options = {"radius_km": RADIUS_KM, "extensive": ["people"], "intensive": ["income"]}
    return lambda: similarity.to_catchments(areas, centres, **options)[["people", "income"]]


def _flat_circles(count, sides=32):
    """The peers are handed both layers projected, and the circles already drawn."""
    areas, centres = _circles(count)
    local = local_crs(centres.x, centres.y)
    metres = 1_000 * RADIUS_KM / np.sqrt(np.sinc(2 / sides))  # which gives the circle's area
    circles = centres.to_crs(local).buffer(metres, sides // 4)
    return areas.to_crs(local), gpd.GeoDataFrame(geometry=circles)


def tobler_catchments(count):
    from tobler.area_weighted import area_interpolate

    areas, circles = _flat_circles(count)
    columns = ["people", "income"]
    return lambda: pd.DataFrame(
        area_interpolate(areas, circles, ["people"], ["income"], allocate_total=False)[columns]
    )


def exactextract_catchments(count, pixel=100):
    """Burn the polygons into pixels, then average those under each circle. It is approximate."""
    from exactextract import exact_extract
    from exactextract.raster import NumPyRasterSource
    from rasterio.features import rasterize
    from rasterio.transform import from_origin

    areas, circles = _flat_circles(count)
    west, south, east, north = areas.total_bounds
    shape = int((north - south) // pixel), int((east - west) // pixel)
    bounds = west, north - shape[0] * pixel, west + shape[1] * pixel, north

    def call():
        pairs = zip(areas.geometry, range(len(areas)), strict=True)
        owner = rasterize(
            pairs, shape, transform=from_origin(west, north, pixel, pixel), dtype="int32"
        )
        values = {"people": areas["people"] / areas.area, "income": areas["income"]}
        rasters = [
            NumPyRasterSource(v.to_numpy()[owner], *bounds, name=n, srs_wkt=areas.crs.to_wkt())
            for n, v in values.items()
        ]
        found = exact_extract(rasters, circles, "mean", output="pandas")
        return found.set_axis(list(values), axis=1) * [np.pi * (1_000 * RADIUS_KM) ** 2, 1]

    return call


def our_ppca(rows):
    _, table = factor_table(rows, COLUMNS, 0.2)
    return lambda: similarity.fit_ppca(table, n_components=COMPONENTS).impute(table).to_numpy()


def pyppca_ppca(rows):
    from pyppca import ppca

    values = np.ascontiguousarray(factor_table(rows, COLUMNS, 0.2)[1])

    def call():
        np.random.seed(0)
        return ppca(values, COMPONENTS, False)[4]

    return call


def our_scores(rows, columns=COLUMNS, missing=0.2):
    table = factor_table(rows, columns, missing)[1]
    model = similarity.fit_ppca(table.head(20_000), n_components=COMPONENTS)
    sites = model.impute(table.head(2))
    table.iloc[-1] = sites.iloc[0]
    return lambda: similarity.score_twins(model, sites, table).skill[0].iloc[-2:].tolist()


def _peer(module, job, *arguments, repeats=3):
    return measure(job, *arguments, repeats=repeats) if find_spec(module) else None


def comparisons():
    job = f"{POLYGONS:,} polygons onto {CELLS:,} cells"
    ours = measure(our_grid, POLYGONS, CELLS, repeats=5)
    # exactextract measures on the Mercator map, where a polygon's northern half counts for more.
    for name, peer_job, repeats, tolerance, target in (
        ("tobler", tobler_grid, 1, 1e-6, 10),
        ("exactextract", exactextract_grid, 3, 1e-3, 2),
    ):
        peer = _peer(name, peer_job, POLYGONS, CELLS, repeats=repeats)
        gap = (ours.result / peer.result - 1).abs().max(axis=None, skipna=False) if peer else 0
        agreement = f"values within {gap:.0e}" if peer else ""
        yield Comparison(job, ours, name, peer, agreement, gap < tolerance, target_speedup=target)

    job = f"{POLYGONS:,} polygons onto {CATCHMENTS:,} catchments of {RADIUS_KM} km"
    ours = measure(our_catchments, CATCHMENTS, repeats=5)
    # The peers approximate: tobler's circles have 32 sides, and exactextract's pixels are 100 m.
    for name, peer_job, tolerance in (
        ("tobler", tobler_catchments, 5e-3),
        ("exactextract", exactextract_catchments, 0.2),
    ):
        peer = _peer(name, peer_job, CATCHMENTS, repeats=2)
        gap = (ours.result / peer.result - 1).abs().max(axis=None, skipna=False) if peer else 0
        agreement = f"values within {gap:.0e}" if peer else ""
        yield Comparison(job, ours, name, peer, agreement, gap < tolerance, target_speedup=2)

    truth, table = factor_table(ROWS, COLUMNS, 0.2)
    hidden = table.isna().to_numpy()
    ours, peer = measure(our_ppca, ROWS), _peer("pyppca", pyppca_ppca, ROWS)
    errors = [np.sqrt(np.mean((one.result - truth)[hidden] ** 2)) for one in (ours, peer) if one]
    yield Comparison(
        f"PPCA and imputation, {ROWS:,} by {COLUMNS}, 20% missing",
        ours,
        "pyppca",
        peer,
        "imputation error " + " against ".join(f"{error:.5f}" for error in errors),
        errors[0] <= errors[-1],
        target_speedup=2,
    )

    ours = measure(our_scores, 1_000_000, repeats=1)
    other, planted = ours.result
    yield Comparison(
        f"Score 1,000,000 cells by {COLUMNS}, 20% missing, for 2 sites and 100 members",
        ours,
        agreement=f"a planted twin has skill {planted:g}",
        agrees=planted == 1 and other < 1,
        target_megabytes=2_000,
    )


def _to_grid(scale):
    return our_grid(500 * scale, 10_000 * scale)


def _count_points(scale):
    cells = on_grid(tracts(100, 10_000 * scale))
    points = _points(cells, 1_600 * scale)
    return lambda: similarity.count_points(points, cells.index, category="category").sum()


def _table(scale):
    return factor_table(10_000 * scale, 16, 0.01)[1]


def _fit_scaling(scale):
    table = np.exp(_table(scale))
    return lambda: similarity.fit_scaling(table).apply(table).shape


def _fit_ppca(scale):
    table = _table(scale)
    return lambda: similarity.fit_ppca(table, n_components=COMPONENTS).log_likelihood


def _score_twins(scale):
    return our_scores(10_000 * scale, 16, 0.01)


def _shortlist(scale):
    table = _table(scale)
    model = similarity.fit_ppca(table.head(10_000), n_components=COMPONENTS)
    twins = similarity.score_twins(model, table.head(2), table, members=20)
    places = table.index.to_series() // 30
    return lambda: similarity.shortlist(twins, places=places).table


def _hide_values(scale):
    table = factor_table(450 * scale, 16, 0.01)[1]
    return lambda: similarity.hide_values(table, n_components=COMPONENTS).overall


def _withhold_variables(scale):
    table = factor_table(100 + 300 * scale, 16, 0.01)[1]
    return lambda: similarity.withhold_variables(table[:100], table[100:]).overall


def _to_catchments(scale):
    return our_catchments(1_000 * scale)


def _fit_outcome(scale):
    stores = similarity.simulate_stores(50 * scale)
    return lambda: (
        similarity.fit_outcome(stores.iloc[:, :6], stores["sales"], positions=stores).r_squared
    )


CALLS = {
    "to_grid": _to_grid,
    "to_catchments": _to_catchments,
    "count_points": _count_points,
    "fit_scaling": _fit_scaling,
    "fit_ppca": _fit_ppca,
    "score_twins": _score_twins,
    "shortlist": _shortlist,
    "fit_outcome": _fit_outcome,
    "hide_values": _hide_values,
    "withhold_variables": _withhold_variables,
}


def _points(areas, count):
    random = np.random.default_rng(count)
    lon, lat = random.uniform(*areas.total_bounds.reshape(2, 2), (count, 2)).T
    kinds = {"category": random.choice(["Shops", "Schools", "Clinics"], count)}
    return gpd.GeoDataFrame(kinds, geometry=gpd.points_from_xy(lon, lat), crs=4326)


def chapter_input(scale, folder):
    """Two made-up cities with the default data's areas, cells and points, times `scale`."""
    cities = {
        "data": tracts(180 * scale, 1_000 * scale, (38_500, 49_200), seed=1),
        "target": tracts(290 * scale, 9_000 * scale, seed=2),
    }
    for seed, (name, areas) in enumerate(cities.items()):
        rates = factor_table(len(areas), 11, 0.01, seed)[1]
        areas.join(rates).to_parquet(folder / f"{name}.parquet")
    points = pd.concat(_points(areas, 800 * scale) for areas in cities.values())
    points.to_parquet(folder / "points.parquet", index=False)
    west, south, east, north = cities["data"].total_bounds
    return {name: str(folder / f"{name}.parquet") for name in (*cities, "points")} | {
        "site": f"{(west + east) / 2},{(south + north) / 2}",
        "extensive": "people",
        "intensive": ["income", *rates.columns[1:]],
        "outcome": rates.columns[0],
        "zoom": ZOOM,
    }
