import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely

from citybook import InputError
from citybook.compactness import measure, read_places, regress_density
from citybook.inputs.datasets import datasets

MAIN = ["area_km2", "proximity", "cohesion", "mean_distance_km"]


@pytest.fixture
def squares(on_earth):
    """A layer of 1 km squares, each so many kilometres east of the first."""

    def layer(*east, **columns):
        boxes = [shapely.box(1000 * x, 0, 1000 * (x + 1), 1000) for x in east]
        return gpd.GeoDataFrame(columns, geometry=on_earth(*boxes))

    return layer


@pytest.mark.parametrize(
    ("file", "crs"),
    [("a.geojson", 4326), ("a.gpkg", 2263), ("a.shp", 3857), ("a.zip", 2263), ("a.parquet", 3857)],
)
def test_every_format_gives_the_same_measures(on_earth, awkward, tmp_path, file, crs):
    shapes = on_earth(awkward, lon=-74, lat=40.7)
    layer = gpd.GeoDataFrame({"NAME": ["06075"], "Pop": [12]}, geometry=shapes).to_crs(crs)
    if file == "a.parquet":
        layer.to_parquet(tmp_path / file)
    else:
        layer.to_file(tmp_path / file.replace(".zip", ".shp"))
    if file == "a.zip":
        with zipfile.ZipFile(tmp_path / file, "w") as archive:
            for suffix in ("shp", "shx", "dbf", "prj"):
                archive.write(tmp_path / f"a.{suffix}", f"a.{suffix}")
    frame = read_places(tmp_path / file).measure()
    assert frame["population"].to_dict() == {"06075": 12}
    assert frame[MAIN].to_numpy() == pytest.approx(measure(shapes)[MAIN].to_numpy(), rel=1e-7)


def test_a_repeated_id_is_merged_but_a_distant_namesake_is_not(squares):
    layer = squares(0, 1, 400, 5, 7, code=["A", "A", "A", "B", "B"], pop=[10, 20, 5, 70, 70])
    read = read_places(layer, name="code")
    assert read.table["population"].to_dict() == {"A (1)": 30, "A (2)": 5, "B": 70}
    assert read.measure()["area_km2"].tolist() == pytest.approx([2, 1, 2])
    assert read.adjusted == {
        "rows merged with another of the same place": 2,
        "places whose rows all give the same population, taken once": 1,
        "places that share a name, kept apart and numbered": 2,
    }


@pytest.mark.parametrize(
    ("options", "populations"),
    [
        ({"dissolve": "true"}, {"The layer": 7}),
        ({"dissolve": "True", "name": "ward"}, {"North": 3, "South": 4}),
        ({"dissolve": "ward"}, {"North": 3, "South": 4}),
        ({"dissolve": "ward", "name": "id"}, {"North": 3, "South": 4}),
        ({"dissolve": "false", "name": "ward"}, {"North (1)": 1, "North (2)": 2, "South": 4}),
        ({}, {"a": 1, "b": 2, "c": 4}),
    ],
)
def test_readings_of_dissolve(squares, options, populations):
    layer = squares(0, 1, 2, id=list("abc"), ward=["North", "North", "South"], pop=[1, 2, 4])
    frame = read_places(layer, **options).measure()
    assert frame["population"].to_dict() == populations
    assert frame["area_km2"].sum() == pytest.approx(3)
    assert (frame["parts"] == 1).all()


def test_merging_keeps_missing_missing_and_counts_nobody_twice(squares):
    layer = squares(0, 1, 3, 3, 5, ward=["A", "A", "B", "B", None], pop=[1, np.nan, 8, 8, 2])
    read = read_places(layer, dissolve="ward")
    expected = {"A": np.nan, "B": 8, "Row 5": 2}
    assert read.table["population"].to_dict() == pytest.approx(expected, nan_ok=True)
    assert read.adjusted["rows that repeat another exactly, taken once"] == 1
    assert read.adjusted["places with no population, because one of their rows has none"] == 1


def test_rows_on_both_sides_of_the_180th_meridian_join():
    halves = [shapely.box(179.9, 10, 180, 10.1), shapely.box(-180, 10, -179.9, 10.1)]
    frame = read_places(
        gpd.GeoDataFrame({"id": ["A", "A"]}, geometry=halves, crs=4326), name="id"
    ).measure()
    assert frame["parts"].tolist() == [1]


def test_a_misspelt_dissolve_column_is_named(squares):
    with pytest.raises(InputError, match='Did you mean "ward"'):
        read_places(squares(0, ward=["A"]), dissolve="wards")


def test_ready_made_indices(tmp_path):
    path = tmp_path / "indices.csv"
    path.write_text("City;Area (ha);Cohesion\nA;31415,92653590;0,8\nB;;0,7\nC;100,5;\n")
    read = read_places(path)
    assert read.table["mean_distance_km"].to_dict() == pytest.approx({"A": 1280 / 45 / np.pi / 0.8})
    assert read.excluded == {"an index or area that is missing or zero": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,area,cohesion\nA,5,0.8\n", '"area_unit"'),
        ("name,area_ha,area_km2,cohesion\nA,500,5,0.8\n", 'parameter "area"'),
        ("name,area_km2,cohesion\nA,5,80\n", "1 or less"),
        ("name,lon,lat\nA,5,8\n", '"cohesion" or "proximity"'),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    (tmp_path / "indices.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_places(tmp_path / "indices.csv")


def test_accra_gives_the_six_published_indices(published):
    frame = read_places(datasets()["accra"].open()["data"], name="name", dissolve="name").measure()
    indices = frame.round(2)
    assert indices["proximity"].tolist() == [0.81, 0.77, 0.72]
    assert indices["cohesion"].tolist() == [0.79, 0.77, 0.71]
    assert frame["population"].tolist() == [1_307_784, 2_513_026, 4_429_649]


def test_an_archive_of_layers_needs_a_choice(published):
    with pytest.raises(InputError, match=r'"layer".*urban_edge_t1'):
        read_places(published / "atlas/Accra.zip")


def test_atlas_gives_the_three_published_fits(published):
    fits = regress_density(read_places(datasets()["atlas"].open()["data"]).measure())
    names = ["population_on_area", "population_alone", "area_alone"]
    assert [round(fits[name].r_squared, 3) for name in names] == [0.756, 0.088, 0.046]


CASES = Path(__file__).parent / "cases"


@pytest.mark.parametrize(
    "options",
    [{}, {"name": "district"}, {"name": "district", "by": "year"}, {"dissolve": "district"}],
)
def test_two_plans_are_never_merged(options):
    table = read_places(CASES / "two-plans.geojson", **options).table
    assert table.index.tolist() == ["A (2012)", "B (2012)", "A (2022)", "B (2022)"]
    assert table["population"].tolist() == [100_000, 100_010, 100_020, 100_030]


def test_overlapping_rows_never_have_their_people_added():
    layer = gpd.read_file(CASES / "two-plans.geojson").rename(columns={"year": "drawn"})
    read = read_places(layer, name="district")
    assert read.table["population"].tolist() == [100_000, 100_010, 100_020, 100_030]
    assert read.measure()["area_km2"].tolist() == pytest.approx([159] * 4, rel=0.01)
    assert any('set "by"' in reason for reason in read.adjusted)
    forced = read_places(layer, dissolve="district")
    assert forced.table["population"].isna().tolist() == [True, True]
    assert forced.adjusted["places with no population, because their rows overlap"] == 2


def test_pieces_merge_within_a_plan_and_an_unchanged_place_stays_in_both(squares):
    layer = squares(0, 1, 3, 0, 3, 7, id=list("AABABC"), map=[*"xxxyy", None], pop=[1, 2, 4] * 2)
    read = read_places(layer, name="id", by="map")
    assert read.table["population"].to_dict() == {"A (x)": 3, "B (x)": 4, "A (y)": 1, "B (y)": 2}
    assert read.excluded == {"rows with no plan": 1}
    assert read_places(layer, dissolve="true", by="map").table["population"].tolist() == [7, 3]


def test_a_year_that_only_describes_the_places_is_no_plan(squares):
    layer = squares(0, 1, 2, 3, name=list("ABCD"), year=[1990, 1990, 2000, 2000])
    assert read_places(layer).table.index.tolist() == list("ABCD")
    with pytest.raises(InputError, match='"by" needs a column of 2 to 12'):
        read_places(layer[:2], by="year")


def test_people_are_read_with_their_counts(squares):
    wards, blocks = squares(0, name=["A"]), squares(0, 5, souls=[30, 4])
    measures = read_places(wards, people=blocks, population="souls").measure()
    assert measures["people"].item() == pytest.approx(30)
    assert measures.attrs["excluded"] == {"people outside every shape": 4}
    with pytest.raises(InputError, match=r'"weight".*souls'):
        read_places(wards, people=blocks)
    homes = read_places(wards, people=blocks.set_geometry(blocks.centroid))
    assert homes.adjusted == {"points taken as one person each": 2}
