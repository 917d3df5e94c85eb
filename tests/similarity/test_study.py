"""From files to comparable rows and sites."""

import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Geod

from citybook import InputError
from citybook.similarity import (
    SiteColumns,
    build_study,
    cell_shapes,
    locate_sites,
    read_inputs,
    to_grid,
)

COLUMNS = SiteColumns(extensive=["people"], intensive=["income"])


def study_of(data, *, columns=COLUMNS, zoom=15, radius_km=None, catchment_km=None, **files):
    inputs = read_inputs(data, columns=columns, **files)
    return build_study(inputs, zoom=zoom, radius_km=radius_km, catchment_km=catchment_km)


def by_key(region):
    return region.cells.values.join(region.cells.about["place"]).set_axis(
        region.cells.about["cell"]
    )


@pytest.fixture
def stores(tmp_path):
    path = tmp_path / "stores.csv"
    path.write_text(
        'Stores in 2024\n\nID;Name;Sales;Staff\n007;High St;"1.200,5";4\n'
        "008;High St;900,25;-666666666\nNA;Quay;;\n010;Mill;450,0;9\n"
    )
    return path


def test_equal_densities_are_equal_at_any_latitude_and_any_cover(layer):
    def uniform(lat):
        areas = layer([shapely.box(10, lat, 10.1, lat + 0.05)], income=[1.0])
        return areas.assign(people=areas.to_crs(6933).area / 1e6 * 2_500)

    study = study_of(uniform(1), target=uniform(60))
    assert study.origin.side_km > 1.9 * study.target.side_km
    assert study.target.about["covered"].between(0.25, 0.9).any()
    for region in study.regions:
        np.testing.assert_allclose(region.values["people per km²"], 2_500, rtol=1e-8)


def test_layers_of_different_resolution_meet_on_the_grid(layer, cell_box, cell_key):
    fine = layer([cell_box(x, 0, x + 1, 1) for x in range(4)], people=[1, 2, 3, 4], name=[*"abcd"])
    coarse = layer([cell_box(-3, -3, 1.5, 3), cell_box(1.5, -3, 3.125, 3)], income=[10, 30])
    study = study_of(fine, layers=[coarse])
    cells = [cell_key(x, 0) for x in range(4)]
    np.testing.assert_allclose(by_key(study.origin).loc[cells, "income"], [10, 20, 30, np.nan])
    np.testing.assert_allclose(study.places["income"], [10, 20, 30, np.nan])
    assert by_key(study.origin).loc[cells, "place"].tolist() == [*"abcd"]
    assert study.adjusted == {"values known for too little of their cell, made missing": 2}


def test_thin_cells_are_counted_and_can_still_hold_a_site(layer, cell_box):
    areas = layer([cell_box(0, 0, 1, 1), cell_box(1, 0, 2.125, 1)], people=[5, 9], income=[1, 2])
    study = study_of(areas)
    assert study.excluded == {"cells less than 25% covered": 1}
    assert study.totals[["in_file", "on_grid"]].to_numpy().tolist() == [[14, pytest.approx(14)]]
    sites = locate_sites(study, position=cell_box(2, 0, 2.125, 1).centroid.coords[0])
    assert sites.values["income"].tolist() == pytest.approx([2])
    assert sites.parts["place"].tolist() == ["Area 2"]


def test_overlaps_are_found_even_inside_one_cell(layer, cell_box):
    shapes = [cell_box(0, 0, 0.5, 0.5), cell_box(0.25, 0.25, 0.75, 0.75), cell_box(0.75, 0, 2, 1)]
    study = study_of(layer(shapes, people=[1, 2, 3], income=[1, 2, 3]))
    assert study.adjusted == {"areas that overlap another in their layer": 2}


def test_parts_that_repeat_an_id_and_its_values_are_counted_once(layer, cell_box):
    shapes = [cell_box(x, 0, x + 1, 1) for x in (0, 2, 4)]
    study = study_of(layer(shapes, id=["01", "01", "02"], people=[10, 10, 3], income=[1, 1, 2]))
    assert study.totals["on_grid"].tolist() == pytest.approx([13])
    assert sorted(study.origin.cells.about["place"]) == ["01", "01", "02"]
    assert study.adjusted == {"rows merged with another of the same id and values": 1}


def test_rounded_points_get_a_catchment_unless_told_otherwise(town):
    areas = town(-0.2, 51.4)
    exact = np.random.default_rng(0).uniform((-0.195, 51.405), (-0.105, 51.495), (3_000, 2))
    precise, rounded = (pd.DataFrame(at, columns=["lon", "lat"]) for at in (exact, exact.round(2)))
    by_cell, by_catchment = (study_of(areas, points=[points]) for points in (precise, rounded))
    assert (by_cell.rounding_km, by_cell.radius_km) == (0, 0)
    assert (by_catchment.rounding_km, by_catchment.radius_km) == (pytest.approx(1.112), 2.2)
    cells = by_key(by_cell.everywhere).drop(columns="place")
    km2 = cell_shapes(cells.index).to_crs(6933).area / 1e6
    assert cells.iloc[:, -1] @ km2 == pytest.approx(3_000)
    inner = by_catchment.origin.about.eval("-0.165 < lon < -0.135 and 51.43 < lat < 51.47")
    truth = 3_000 / (0.81 * areas.to_crs(6933).area.sum() / 1e6)
    np.testing.assert_allclose(by_catchment.origin.values[inner].iloc[:, -1], truth, rtol=0.2)
    assert study_of(areas, points=[rounded], radius_km=0).radius_km == 0


def test_a_top_coded_variable_is_pointed_out(town):
    areas = town(0, 50)
    assert study_of(areas).top_coded == {}
    capped = areas.assign(income=areas["income"].clip(upper=45_001))
    assert study_of(capped).top_coded == {"income": 45_001}


def test_a_ready_table_needs_no_geometry_and_no_list_of_variables(stores):
    study = study_of(stores, columns=SiteColumns())
    assert study.origin is study.target
    assert list(study.origin.about["place"]) == ["High St (007)", "High St (008)", "Mill"]
    np.testing.assert_array_equal(study.places, [[1200.5, 4], [900.25, np.nan], [450, 9]])
    assert study.excluded == {"rows with no value for any variable": 1}
    assert list(locate_sites(study, ids=["008", "Mill"]).values["Sales"]) == [900.25, 450]


def test_a_file_of_sites_may_give_ids_or_values_of_its_own(stores):
    def sites_in(**columns):
        return locate_sites(study_of(stores, columns=None, sites=pd.DataFrame(columns)))

    by_id = sites_in(id=["010"], name=["Flagship"])
    assert by_id.values["Staff"].to_dict() == {"Flagship": 9}
    assert by_id.parts["place"].to_dict() == {"Flagship": "Mill"}
    planned = sites_in(staff=[6], sales=[np.nan])
    np.testing.assert_array_equal(planned.values, [[np.nan, 6]])


def test_a_table_of_quadkeys_gives_the_same_rows_as_its_polygons(layer, cell_box, tmp_path):
    areas = layer([cell_box(0, 0, 2, 2), cell_box(2, 0, 3, 2)], people=[80, 10], income=[1, 2])
    grid = to_grid(areas, zoom=15, extensive=["people"], intensive=["income"])
    grid[["people", "income"]].to_csv(tmp_path / "cells.csv")
    found, expected = (
        by_key(study_of(data).origin).drop(columns="place")
        for data in (tmp_path / "cells.csv", areas)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_sites_outside_the_origin_are_counted(town):
    file = pd.DataFrame({"Longitude": [0.05, 7, 0.02], "Latitude": [50.05, 7, 50.02]})
    sites = locate_sites(study_of(town(0, 50), target=town(9, 45, seed=1), sites=file))
    assert list(sites.values.index) == ["Site 1", "Site 3"]
    assert sites.excluded == {"sites outside the origin": 1}


def test_two_layers_of_one_file_can_be_origin_and_target(town, tmp_path):
    path = tmp_path / "both.gpkg"
    town(0, 50).to_file(path, layer="home")
    town(9, 45, count=7, seed=1).to_file(path, layer="away")
    assert study_of(path, layer="home", target_layer="away").target.about["place"].nunique() == 7
    with pytest.raises(InputError, match="several layers"):
        study_of(path)


@pytest.mark.parametrize("site", [{"position": [10.046, 50.046]}, {"ids": ["SMALL"]}])
def test_an_area_smaller_than_a_cell_is_described_by_itself(cases, site):
    columns = SiteColumns(extensive=["people"], intensive=["income", "age"])
    sites = locate_sites(study_of(cases / "small-area/areas.geojson", columns=columns), **site)
    km2 = (
        abs(
            Geod(ellps="WGS84").geometry_area_perimeter(
                shapely.box(10.045, 50.045, 10.047, 50.047)
            )[0]
        )
        / 1e6
    )
    assert sites.values.loc["SMALL"].tolist() == pytest.approx([3397 / km2, 45, 44])


def test_premises_take_the_figures_of_the_area_that_holds_them_in_any_layer(town):
    home, away = town(0, 50), town(9, 45, seed=1)
    offers = pd.concat([home[:2], away[:1]], ignore_index=True)
    spots = offers.representative_point()
    premises = pd.DataFrame({"name": [*"ABCD"], "lon": [*spots.x, 3], "lat": [*spots.y, 3]})
    study = study_of(
        home, target=premises, layers=[away.rename(columns=str.upper).set_geometry("GEOMETRY")]
    )
    density = offers["people"] / offers.to_crs(6933).area * 1e6
    np.testing.assert_allclose(study.target.values, np.c_[density, offers["income"]], rtol=1e-6)
    assert study.excluded["rows with no value for any variable"] == 1


def test_a_catchment_describes_sites_cells_and_points_alike(layer, cell_box):
    halves = layer(
        [cell_box(0, 0, 5, 10), cell_box(5, 0, 10, 10)], people=[1e3, 3e3], income=[10, 30]
    )
    x, y = cell_box(4, 4, 6, 6).centroid.coords[0]
    shops = pd.DataFrame({"lon": [x + 1e-5] * 3 + [x + 0.03], "lat": y + 1e-5})
    columns = SiteColumns(extensive=["people"], intensive=["income"], population="people")
    study = study_of(halves, columns=columns, catchment_km=1, points=[shops])
    density = 4e3 / halves.to_crs(6933).area.sum() * 1e6
    site = locate_sites(study, position=[x, y]).values.iloc[0]
    assert site.tolist() == pytest.approx([density, 25, 3 / np.pi], rel=1e-5)
    assert study.origin.cells.values["income"].between(10.01, 29.99).sum() == 20


def test_a_catchment_that_only_grazes_the_areas_is_not_described(town):
    premises = pd.DataFrame({"lon": [0.05, 0.05], "lat": [50.05, 50.115]})
    study = study_of(town(0, 50), target=premises, catchment_km=2)
    assert study.target.about["place"].tolist() == ["Row 1"]


def test_columns_match_across_files_whatever_their_case(town):
    home, away = town(0, 50), town(9, 45, seed=1)
    options = {"population": "People", "place_id": "Id", "outcome": "RENT"}
    columns = SiteColumns(extensive=["people"], intensive=["Income", "rent"], **options)
    loud = away.rename(columns={name: name.upper() for name in ("id", "people", "income", "rent")})
    found, expected = (study_of(home, target=each, columns=columns) for each in (loud, away))
    pd.testing.assert_frame_equal(found.target.values, expected.target.values)
    pd.testing.assert_frame_equal(found.target.about, expected.target.about)
    assert found.variables["column"].tolist() == ["people", "Income"]
    assert found.target.places.about["outcome"].tolist() == away["rent"].tolist()


@pytest.mark.parametrize("as_sites", [False, True])
def test_with_no_site_the_best_stores_are_pooled(town, as_sites):
    areas = town(0, 50)
    spots = areas.representative_point()
    stores = pd.DataFrame({"lon": spots.x, "lat": spots.y, "Sales": areas["rent"]})[:15]
    files = {"data": areas, "sites": stores} if as_sites else {"data": stores, "layers": [areas]}
    sites = locate_sites(
        study_of(**files, columns=SiteColumns(intensive=["income"], outcome="sales"))
    )
    best = areas[:15].nlargest(3, "rent")["income"].median()
    assert sites.values.to_dict("index") == {"the best sites": {"income": best}}
    assert sites.stores.about["outcome"].tolist() == stores["Sales"].tolist()


def test_weights_are_found_by_column_or_label(town):
    inputs = read_inputs(town(0, 50), columns=COLUMNS)
    study = build_study(inputs, zoom=13, labels=["income=Pay (£)"])
    assert study.variable_weights(["People=2", "Pay (£)=0.5"]) == {
        "people per km²": 2,
        "Pay (£)": 0.5,
    }
    for entry, message in (
        ("incme=2", "income"),
        ("income", "column=value"),
        ("income=0", "above"),
    ):
        with pytest.raises(InputError, match=message):
            study.variable_weights([entry])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": SiteColumns()}, 'has "people", "income", "rent"'),
        ({"columns": SiteColumns(extensive=["peple"])}, 'Did you mean "people"'),
        ({"columns": SiteColumns(extensive=["people"], intensive=["people"])}, "cannot be both"),
        ({"columns": SiteColumns(intensive=["rent"], population="folk")}, 'no column "folk"'),
        ({"target": pd.DataFrame({"people": [1], "income": [2]})}, "with no area"),
        ({"target": pd.DataFrame({"lon": [50.05], "lat": [0.05]})}, "swapped"),
        ({"target": pd.DataFrame({"name": ["A"]})}, 'no column "people"'),
        ({"columns": SiteColumns(intensive=["rent"], outcome="Rent")}, "is the outcome"),
        ({"columns": SiteColumns(intensive=["rent"], outcome="sale")}, 'no column "sale"'),
        ({"points": [pd.DataFrame({"lon": [50.05], "lat": [0.05]})]}, "swapped"),
        ({"points": [pd.DataFrame({"lon": [9.0], "lat": [9.0]})]}, "do not overlap"),
    ],
)
def test_bad_studies_are_named(town, options, message):
    with pytest.raises(InputError, match=message):
        study_of(town(0, 50), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say which site"),
        ({"position": [50.05, 0.05]}, "swapped"),
        ({"position": [9, 9]}, "lies outside"),
        ({"ids": ["1"]}, "matches no row"),
        ({"sites": pd.DataFrame({"people": [1]})}, 'needs columns "lon" and "lat"'),
    ],
)
def test_bad_sites_are_named(town, options, message):
    with pytest.raises(InputError, match=message):
        sites = {key: value for key, value in options.items() if key != "sites"}
        locate_sites(study_of(town(0, 50), zoom=13, sites=options.get("sites")), **sites)
