from types import SimpleNamespace

import geopandas as gpd
import jupytext
import numpy as np
import pandas as pd
import pytest
import shapely
from shapely import affinity

from citybook.common.markup import MIME_TYPE, OUTPUT_VARIABLE, unescape
from citybook.common.resources import book_root
from citybook.compactness import measure
from citybook.compactness.indices import with_distances
from citybook.report import session, style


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
def narrate(monkeypatch, tmp_path):
    """Run the chapter's cells in this process, where a test can break them. Nothing is drawn."""
    cells = jupytext.read(book_root() / "chapters/compactness.md").cells
    shown = []
    monkeypatch.setattr(session, "display", lambda bundle, **_: shown.append(bundle[MIME_TYPE]))
    monkeypatch.setattr(style, "render", lambda figure: ("", b""))
    monkeypatch.setenv(OUTPUT_VARIABLE, str(tmp_path / "out"))

    def run(data, *, full=False, **parameters):
        for name, value in (parameters := parameters | {"data": data}).items():
            if isinstance(value, gpd.GeoDataFrame):
                parameters[name] = tmp_path / f"{name}.parquet"
                value.to_parquet(parameters[name])
        names = {"In": []}
        for cell in cells:
            tags = set(cell.metadata.get("tags", ()))
            if cell.cell_type == "code" and (full or not tags & {"teaching", "book-only"}):
                names["In"].append(cell.source)
                exec(cell.source, names)
                if "parameters" in tags:
                    names |= {name: str(value) for name, value in parameters.items()}
        last = {item["kind"]: item for item in shown}
        return SimpleNamespace(
            text=unescape(" ".join(item.get("markdown", "") for item in shown)).replace("*", ""),
            findings=unescape(last["findings"]["markdown"]).replace("*", "").split("\n"),
            labels=[item["label"] for item in shown if "label" in item],
            main=sorted(item["label"] for item in shown if item.get("main")),
            values=last["results"]["results"]["values"],
            excluded=last["results"]["results"]["excluded"],
            table=lambda name: pd.read_csv(tmp_path / f"out/tables/{name}.csv", index_col=0),
        )

    yield run
    session._NOTEBOOK_SETTINGS.close()
