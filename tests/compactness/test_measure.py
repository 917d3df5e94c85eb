import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from shapely import affinity

from citybook import InputError
from citybook.common.geography import ELLIPSOID
from citybook.compactness import equal_area_circles, measure, quick_scores

MAIN = ["area_km2", "proximity", "cohesion", "mean_distance_km"]


def same(found, expected, rel=1e-7):
    assert found[MAIN].to_numpy().ravel() == pytest.approx(
        expected[MAIN].to_numpy().ravel(), rel=rel
    )


@pytest.mark.parametrize("crs", [4326, 4269, 2263, 3857, 32618])
def test_degrees_feet_and_mercator_agree(on_earth, awkward, crs):
    shapes = on_earth(awkward, lon=-74, lat=40.7)
    same(measure(shapes.to_crs(crs)), measure(shapes))


@pytest.mark.parametrize("crs", [4326, 3857])
def test_across_the_180th_meridian(on_earth, awkward, crs):
    found = measure(on_earth(awkward, lon=179.99, lat=-17).to_crs(crs))
    same(found, measure(on_earth(awkward, lon=20, lat=-17)))
    assert found.attrs["adjusted"] == {"shapes joined across the 180th meridian": 1}


def test_cut_at_the_180th_meridian():
    halves = shapely.box(179.9, 10, 180, 10.1) | shapely.box(-180, 10, -179.9, 10.1)
    found = measure(gpd.GeoSeries([halves, shapely.box(-0.1, 10, 0.1, 10.1)], crs=4326))
    same(found.iloc[0], found.iloc[1], rel=1e-5)
    assert found["parts"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("shape", "crs"),
    [(shapely.box(-180, 88, 180, 90), 4326), (shapely.Point(0, 0).buffer(2e5, 200), 3031)],
)
def test_round_a_pole(shape, crs):
    found = measure(gpd.GeoSeries([shape], crs=crs)).iloc[0]
    assert found[["proximity", "cohesion"]].tolist() == pytest.approx([1, 1], rel=1e-6)
    assert abs(found["centroid_lat"]) == pytest.approx(90, abs=1e-3)


def test_long_edges_follow_their_parallels():
    box = shapely.box(-109, 37, -102, 41)
    found = measure(gpd.GeoSeries([box], crs=4326))
    area = ELLIPSOID.geometry_area_perimeter(shapely.segmentize(box, 0.01))[0] / 1e6
    assert found["area_km2"].item() == pytest.approx(area, rel=1e-5)


def test_repairs_are_right_and_counted(on_earth):
    bow_tie = shapely.Polygon([(0, 0), (2000, 2000), (2000, 0), (0, 2000)])
    wings = [[(0, 0), (1000, 1000), (0, 2000)], [(2000, 0), (1000, 1000), (2000, 2000)]]
    square = shapely.box(0, 0, 1000, 1000)
    overlapping = shapely.MultiPolygon(
        [shapely.box(0, 0, 700, 1000), shapely.box(300, 0, 1000, 1000)]
    )
    with_a_line = shapely.GeometryCollection([square, shapely.LineString([(0, 0), (-900, 0)])])
    stuttering = shapely.Polygon(np.repeat(square.exterior.coords, 2, axis=0))
    found = measure(
        on_earth(bow_tie, overlapping, shapely.force_3d(square, 9), with_a_line, stuttering)
    )
    same(found, measure(on_earth(shapely.multipolygons(shapely.polygons(wings)), *[square] * 4)))
    counts = {"invalid shapes repaired": 2, "shapes whose heights were ignored": 1}
    assert found.attrs["adjusted"] == counts


def test_the_index_is_kept_and_no_area_is_missing(on_earth, awkward):
    flat = shapely.Polygon([(0, 0), (1, 1), (2, 2)])
    shapes = on_earth(awkward, None, shapely.Polygon(), flat, awkward).set_axis(list("abcda"))
    before = shapes.to_wkb()
    found = measure(gpd.GeoDataFrame({"outline": shapes}, geometry="outline"))
    assert found.index.tolist() == list("abcda")
    assert found[MAIN].isna().all(axis=1).tolist() == [False, True, True, True, False]
    assert found.attrs["excluded"] == {"no area": 3}
    assert found.iloc[0][["parts", "holes"]].tolist() == [2, 1]
    assert shapes.to_wkb().equals(before)
    assert measure(shapes[:0]).columns.equals(found.columns)


def test_proximity_to_a_given_centre(on_earth, measure_one):
    disc = shapely.Point(1000, 0).buffer(1000, 2000)
    on_rim = measure_one(disc, centre=(10, 45))
    assert on_rim["centre_distance_km"] == pytest.approx(32 / (9 * np.pi), rel=1e-6)
    assert on_rim["proximity"] == pytest.approx(1)
    centres = on_earth(None, shapely.Point(1000, 0), shapely.Point(0, 0)).set_axis([2, 1, 0])
    found = measure(on_earth(disc, disc, disc), centre=centres.to_crs(3857))["centre_proximity"]
    assert found.tolist() == pytest.approx([3 * np.pi / 16, 1, np.nan], rel=1e-6, nan_ok=True)


def test_a_distant_centre_is_at_its_geodesic_distance(measure_one):
    found = measure_one(shapely.box(-500, -500, 500, 500), centre=(-74, 40.7))
    truth = ELLIPSOID.inv(10, 45, -74, 40.7)[2] / 1000
    assert found["centre_distance_km"] == pytest.approx(truth, rel=1e-7)


def test_circles_have_the_area_and_centroid_of_their_shapes(on_earth, awkward):
    shapes = measure(on_earth(awkward, affinity.scale(awkward, 9, 4), lon=179.99))
    circles = measure(equal_area_circles(shapes))
    kept = ["area_km2", "centroid_lon", "centroid_lat"]
    assert circles[kept].to_numpy() == pytest.approx(shapes[kept].to_numpy(), rel=1e-7)
    assert circles["cohesion"].tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        (gpd.GeoSeries([shapely.box(0, 0, 1, 1)]), {}, "no coordinate reference system"),
        (gpd.GeoSeries([shapely.box(34, -118, 35, -117)], crs=4326), {}, "swapped"),
        (gpd.GeoSeries([shapely.box(5e5, 4e6, 6e5, 5e6)], crs=4326), {}, "projected"),
        (gpd.GeoSeries([shapely.Point(0, 0)], crs=4326), {}, "Only polygons"),
        (pd.DataFrame({"geometry": [1]}), {}, "GeoDataFrame"),
        (gpd.GeoSeries([shapely.box(0, 0, 1, 1)], crs=4326), {"tolerance": 0}, "tolerance"),
        (gpd.GeoSeries([shapely.box(0, 0, 1, 1)], crs=4326), {"centre": "here"}, "centre"),
        (gpd.GeoSeries([shapely.box(0, 0, 1, 1)], crs=4326), {"centre": (34, -118)}, "swapped"),
        (gpd.GeoSeries([shapely.box(2, 48, 3, 49)], crs=4326), {"centre": (48.5, 2.5)}, "swapped"),
    ],
)
def test_refusals(shapes, options, message):
    with pytest.raises(InputError, match=message):
        measure(shapes, **options)


def test_the_library_imports_no_plotting():
    script = "import sys, citybook.compactness; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_quick_scores_are_those_of_measure(on_earth, awkward):
    shapes = on_earth(None, awkward, shapely.box(0, 0, 900, 90)).set_axis(list("aab"))
    found = quick_scores(shapes)
    assert found.to_numpy() == pytest.approx(measure(shapes)[found.columns].to_numpy(), nan_ok=True)
    with pytest.raises(InputError, match="in degrees"):
        quick_scores(shapes.to_crs(4326))
