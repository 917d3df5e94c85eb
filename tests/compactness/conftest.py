from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from shapely import affinity

from citybook.common.resources import book_root
from citybook.compactness import measure
from citybook.compactness.indices import with_distances


@pytest.fixture(scope="session")
def cities():
    return gpd.read_parquet(book_root() / "data/natural-earth/extents.parquet").set_index("name")


@pytest.fixture(scope="session")
def on_earth():
    """Put shapes drawn in metres on an equal-area plane that touches the Earth at the origin."""

    def place(*shapes, lon=10, lat=45):
        return gpd.GeoSeries(shapes, crs=f"+proj=laea +lon_0={lon} +lat_0={lat} +datum=WGS84")

    return place


@pytest.fixture(scope="session")
def measure_one(on_earth):
    return lambda shape, **options: measure(on_earth(shape), **options).iloc[0]


@pytest.fixture(scope="session")
def awkward():
    """An L with a hole, and an island, a few kilometres across."""
    mainland = shapely.box(0, 0, 4000, 3000) - shapely.box(1500, 1000, 4000, 3000)
    island = shapely.Polygon([(3000, 2000), (4500, 2200), (3600, 3100)])
    # Off the origin, where `to_crs` moves a vertex by a third of a millimetre.
    return affinity.translate((mainland - shapely.box(300, 400, 900, 2000)) | island, 50, 50)


@pytest.fixture
def places():
    rng = np.random.default_rng(1)
    population, cohesion = rng.lognormal(13, 1, 60), rng.uniform(0.4, 0.95, 60)
    table = {
        "population": population,
        "area_km2": population / rng.lognormal(8, 0.6, 60),
        "cohesion": cohesion,
        "proximity": cohesion + rng.normal(0, 0.01, 60),
    }
    return with_distances(pd.DataFrame(table, [f"Town {n}" for n in range(60)]))


@pytest.fixture
def narrate(run_cells):
    def run(data, **options):
        told = run_cells("compactness", data=data, **options)
        told.text, told.table = told.text.replace("*", ""), partial(told.table, index_col=0)
        told.findings = told.findings.replace("*", "").split("\n")
        told.labels = [item["label"] for item in told.shown if "label" in item]
        told.main = sorted(item["label"] for item in told.shown if item.get("main"))
        return told

    return run
