import json
import zipfile

import geopandas as gpd
import numpy as np
import pytest
import shapely

from citybook import InputError
from citybook.common.geography import ELLIPSOID
from citybook.inputs.fields import Id, Number, Time
from citybook.inputs.geometry import require_overlap
from citybook.inputs.shapes import read_layer, read_places
from citybook.inputs.sources import Dialect

BLOCKS = gpd.GeoDataFrame(
    {"id": ["01", "02"], "people": [10.0, -666666666.0]},
    geometry=[shapely.box(-74, 40.7, -73.99, 40.71), shapely.box(-73.99, 40.7, -73.98, 40.71)],
    crs=4326,
)


def layer_of(*geometries, crs=4326):
    return gpd.GeoDataFrame(geometry=list(geometries), crs=crs)


def zipped(folder, *layers):
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        for name in layers:
            BLOCKS.to_file(folder / f"{name}.shp")
            for part in folder.glob(f"{name}.*"):
                archive.write(part, f"inner/{part.name}")
    return folder / "all.zip"


@pytest.mark.parametrize("crs", [4326, 2263, 3857])
@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp", "parquet"])
def test_every_format_and_projection_gives_the_same_shapes(tmp_path, suffix, crs):
    path, projected = tmp_path / f"blocks.{suffix}", BLOCKS.to_crs(crs)
    (projected.to_parquet if suffix == "parquet" else projected.to_file)(path)
    found = read_layer(path, expect="polygons").select(id=Id("ID"), people=Number("people"))
    np.testing.assert_allclose(found.bounds, BLOCKS.bounds, atol=1e-8)
    assert found["id"].tolist() == ["01", "02"]
    np.testing.assert_array_equal(found["people"], [10, np.nan])


def test_an_archive_of_several_layers_needs_a_choice(tmp_path):
    assert len(read_layer(zipped(tmp_path, "one")).select()) == 2
    with pytest.raises(InputError, match=r'"layer".*"one", "two"'):
        read_layer(zipped(tmp_path, "one", "two"))
    assert len(read_layer(tmp_path / "all.zip", layer="two").select()) == 2


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (layer_of(shapely.box(0, 0, 1, 1), crs=None), "no coordinate reference system"),
        (layer_of(shapely.box(34, -118, 35, -117)), "swapped"),
        (layer_of(shapely.box(586e3, 4508e3, 587e3, 4509e3)), "seem to be projected"),
        (layer_of(shapely.Point(0, 1)), "polygons are needed"),
    ],
)
def test_shapes_that_cannot_be_right_are_refused(frame, message):
    with pytest.raises(InputError, match=message):
        read_layer(frame, expect="polygons")


def test_a_misspelt_geojson_feature_is_not_lost_in_silence(tmp_path):
    (tmp_path / "a.geojson").write_text(BLOCKS.to_json().replace('"Feature"', '"feature"', 1))
    with pytest.raises(InputError, match="lists 2 features, but only 1"):
        read_layer(tmp_path / "a.geojson")


def test_layers_apart_are_refused_and_a_swap_is_recognised():
    swapped = BLOCKS.geometry.transform(lambda points: points[:, ::-1])
    with pytest.raises(InputError, match=r"a and b do not overlap.*swapped"):
        require_overlap(swapped, BLOCKS.geometry, ("a", "b"))


def test_repairs_are_counted_and_keep_the_area():
    bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    raised = shapely.force_3d(shapely.box(0, 0, 1, 1), 30)
    layer = read_layer(layer_of(bow_tie, raised, None), expect="polygons")
    assert layer.adjusted == {"shapes whose heights were ignored": 1, "invalid shapes repaired": 1}
    assert layer.excluded == {"rows with no shape or position": 1}
    assert shapely.area(layer.select().geometry.to_numpy()).tolist() == [2, 1]


@pytest.mark.parametrize("crs", [4326, 3857, 3460])
def test_a_shape_across_the_180th_meridian_keeps_its_size(crs):
    crossing = shapely.Polygon([(179.9, -17), (-179.9, -17), (-179.9, -16.9), (179.9, -16.9)])
    found = read_layer(layer_of(crossing).to_crs(crs)).geometry[0]
    same_elsewhere = shapely.box(10, -17, 10.2, -16.9)
    assert found.area == pytest.approx(same_elsewhere.area)
    assert ELLIPSOID.geometry_length(found) == pytest.approx(
        ELLIPSOID.geometry_length(same_elsewhere)
    )


def test_a_band_round_the_pole_is_left_alone():
    assert read_layer(layer_of(shapely.box(-180, 80, 180, 90))).geometry[0].area == 3600


def test_a_repeated_id_is_merged_and_counted():
    places, counts = read_places(BLOCKS.assign(id=["7", "7.0"]), place_id="id")
    assert places.index.tolist() == ["7"]
    assert places.geometry["7"].area == pytest.approx(2e-4)
    assert counts == {"rows merged with another of the same id": 1}


def test_a_table_of_coordinates_is_a_layer_of_points(tmp_path):
    (tmp_path / "shops.csv").write_text("Latitude,Longitude\n40.7,-74\n0,0\n,-74\n")
    layer = read_layer(tmp_path / "shops.csv", expect="points")
    assert layer.select().geometry.tolist() == [shapely.Point(-74, 40.7)]
    assert layer.excluded == {"rows with no shape or position": 2}


@pytest.mark.parametrize(
    "ids",
    [[7, 3], [0, 1], ["a", "b"], [613196570336165887, 2], ["2020-01-02", "2020/03/04"], [1, "b"]],
)
@pytest.mark.parametrize("as_property", [False, True])
def test_geojson_ids_are_as_written(tmp_path, ids, as_property):
    content = json.loads(BLOCKS[["geometry"]].to_json(drop_id=True))
    for feature, own in zip(content["features"], ids, strict=True):
        (feature["properties"] if as_property else feature)["id"] = own
    (tmp_path / "a.geojson").write_text(json.dumps(content))
    assert read_places(tmp_path / "a.geojson")[0].index.tolist() == list(map(str, ids))


@pytest.mark.parametrize("suffix", ["gpkg", "parquet"])
def test_layers_are_stacked_whatever_the_case_and_type_of_their_columns(tmp_path, suffix):
    long = BLOCKS.assign(id=np.array([613196570336165887, None])).astype({"id": "Int64"})
    for name, frame in (("a", long), ("b", BLOCKS.rename(columns={"id": "ID"}))):
        (frame.to_parquet if suffix == "parquet" else frame.to_file)(tmp_path / f"{name}.{suffix}")
    ids = read_layer(tmp_path / f"*.{suffix}").select(id=Id("id"))["id"]
    assert ids.fillna("").tolist() == ["613196570336165887", "", "01", "02"]


def test_a_geopackage_s_row_number_is_readable_but_is_no_variable(tmp_path):
    BLOCKS.to_file(tmp_path / "a.gpkg")
    layer = read_layer(tmp_path / "a.gpkg")
    assert (layer.table.columns, layer.select(n=Id("fid"))["n"].tolist()) == (
        ["id", "people"],
        ["1", "2"],
    )


def test_a_shape_with_a_coordinate_that_is_no_number_is_counted(tmp_path):
    (tmp_path / "a.geojson").write_text(BLOCKS.to_json().replace("-74.0", "NaN", 1))
    assert read_layer(tmp_path / "a.geojson").excluded == {"rows with no shape or position": 1}


def test_a_geopackage_s_local_times_stay_local(tmp_path):
    times = np.array(["2020-01-02T08:15", "2020-07-02T09:00"], "datetime64[us]")
    BLOCKS.assign(t=times).to_file(tmp_path / "a.gpkg")
    found = read_layer(tmp_path / "a.gpkg").select(t=Time("t", timezone="Asia/Tokyo"))
    np.testing.assert_array_equal(found["t"], times)


def test_the_id_column_is_the_one_that_holds_the_ids():
    stations = BLOCKS.assign(stop_code=["X", "Y"], station_name=["Quay", "Mill"])
    assert read_places(stations, ids=["y"])[0]["name"].to_dict() == {"X": "Quay", "Y": "Mill"}


def test_ids_that_differ_in_case_are_merged_only_in_one_place():
    apart, counts = read_places(BLOCKS.assign(id=["a1", "A1"]))
    assert (len(apart), list(counts.values())) == (2, [1]) and "a1 and A1" in next(iter(counts))
    together = BLOCKS.assign(id=["a1", "A1"], geometry=BLOCKS.geometry[0])
    assert read_places(together)[0].index.tolist() == ["A1"]


def test_a_shapefile_in_another_encoding_is_named_then_read(tmp_path):
    BLOCKS.assign(id=["Zürich", "b"]).to_file(tmp_path / "a.shp", encoding="cp1252")
    (tmp_path / "a.cpg").write_text("UTF-8")
    with pytest.raises(InputError, match='"encoding"'):
        read_places(tmp_path / "a.shp")
    assert "Zürich" in read_places(tmp_path / "a.shp", dialect=Dialect(encoding="cp1252"))[0].index
