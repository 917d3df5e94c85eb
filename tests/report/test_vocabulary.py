import geopandas as gpd
import matplotlib
import numpy as np
import pytest

from citybook.report import Noun, about, plural
from citybook.report.maps import towns
from citybook.report.style import new_figure, render
from citybook.report.tables import write_layer


@pytest.mark.parametrize(
    ("one", "many"),
    [
        ("county", "counties"),
        ("delivery", "deliveries"),
        ("journey", "journeys"),
        ("bus", "buses"),
        ("branch", "branches"),
        ("person on foot", "people on foot"),
        ("point of sale", "points of sale"),
        ("taxi trip", "taxi trips"),
    ],
)
def test_plurals(one, many):
    assert Noun(one).many == many
    assert (plural(1, one), plural(1200, one)) == (f"1 {one}", f"1,200 {many}")


def test_a_noun_comes_from_a_parameter_in_any_form():
    assert Noun.of("child, children", "rater") == Noun.of(["child", "children"], "rater")
    assert Noun.of("child,children", "rater").count(2) == "2 children"
    assert Noun.of([], "rater") == Noun.of(None, "rater") == Noun("rater", "raters")


def test_estimates_are_rounded_to_two_digits():
    assert [about(x) for x in (9437, 0.04371, -12.6, 0, 3)] == ["9,400", "0.044", "−13", "0", "3.0"]
    assert [about(x) for x in (9.97, 0.0996, -99.6)] == ["10", "0.10", "−100"]


def test_drawing_changes_no_global_setting():
    before = dict(matplotlib.rcParams)
    render(new_figure()[0])
    assert dict(matplotlib.rcParams) == before


def test_a_layer_keeps_fields_that_differ_only_in_case(tmp_path):
    fields = {"Mill Lane": [1], "MILL LANE": [2]}
    write_layer(gpd.GeoDataFrame(fields, geometry=spread([(0, 0)], 1)), tmp_path / "a.gpkg")
    read = gpd.read_file(tmp_path / "a.gpkg")
    assert (read["Mill Lane"][0], read["MILL LANE (2)"][0]) == (1, 2)


def spread(centres, each):
    points = np.repeat(centres, each, axis=0).astype(float)
    points += np.random.default_rng(0).uniform(0, 0.02, points.shape)
    return gpd.GeoSeries.from_xy(*points.T, crs=4326)


def test_each_town_gets_a_map_and_a_stray_place_joins_the_nearest():
    places = spread([(10, 50), (10.6, 50), (10.8, 50)], [12, 8, 1])
    assert [list(town) for town in towns(places)] == [list(range(12)), list(range(12, 21))]
    assert len(towns(spread([(10, 50)], 40))) == 1
