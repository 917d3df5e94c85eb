from pathlib import Path

import geopandas as gpd
import mercantile
import numpy as np
import pandas as pd
import pytest
import shapely

from citybook import similarity


@pytest.fixture(scope="session")
def cell_box():
    """A box given in cells of zoom 15, east and south of a corner in London, by mercantile."""

    def corner(x, y):
        return mercantile.ul(16_370 * 16 + round(16 * x), 10_890 * 16 + round(16 * y), 19)

    def box(west, north, east, south):
        return shapely.box(*corner(west, south), *corner(east, north))

    return box


@pytest.fixture(scope="session")
def cell_key():
    return lambda x, y: mercantile.quadkey(16_370 + x, 10_890 + y, 15)


@pytest.fixture(scope="session")
def layer():
    return lambda shapes, **columns: gpd.GeoDataFrame(columns, geometry=list(shapes), crs=4326)


@pytest.fixture(scope="session")
def town(layer):
    """Irregular areas that fill a square, with a count and two rates that depend on wealth."""

    def make(lon, lat, count=40, seed=0, side=0.1):
        random = np.random.default_rng(seed)
        square = shapely.box(lon, lat, lon + side, lat + side)
        seeds = shapely.multipoints(random.uniform(0, side, (count, 2)) + np.array([lon, lat]))
        shapes = shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=square)) & square
        wealth = random.normal(size=count)
        return layer(
            shapes,
            id=[f"{seed}{number:04}" for number in range(count)],
            people=random.integers(500, 9_000, count),
            income=np.round(40_000 + 8_000 * wealth),
            rent=np.round(1_200 + 200 * wealth + random.normal(0, 50, count)),
        )

    return make


@pytest.fixture(scope="session")
def simulate():
    """Rows from a PPCA model: the full table, the same with gaps, and the true covariance."""

    def make(rows=500, columns=6, components=2, noise=0.4, missing=0.2, seed=0):
        random = np.random.default_rng(seed)
        loadings = random.normal(size=(columns, components))
        values = random.normal(size=(rows, components)) @ loadings.T + np.arange(columns)
        values += random.normal(0, noise, values.shape)
        full = pd.DataFrame(values).add_prefix("v")
        covariance = loadings @ loadings.T + noise**2 * np.eye(columns)
        return full, full.mask(random.random(values.shape) < missing), covariance

    return make


@pytest.fixture(scope="session")
def cases():
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def search_of():
    """The chapter's steps from files or frames to a search."""

    def make(data, *, position=(), ids=(), pool=False, count=10, exclude_km=None, **options):
        def taken(*names):
            return {name: options.pop(name) for name in names if name in options}

        files, grid = taken("target", "layers", "points", "sites"), taken("zoom", "catchment_km")
        inputs = similarity.read_inputs(data, **files, columns=similarity.SiteColumns(**options))
        study = similarity.build_study(inputs, **grid)
        sites = similarity.locate_sites(study, position=position, ids=ids, pool=pool)
        scaling = similarity.fit_scaling(study.places)
        model = similarity.fit_ppca(scaling.apply(study.places))
        twins = similarity.score_twins(
            model, *map(scaling.apply, (sites.values, study.target.values))
        )
        return similarity.list_twins(
            study, sites, scaling, twins, count=count, exclude_km=exclude_km
        )

    return make
