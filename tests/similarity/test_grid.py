import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from citybook import InputError
from citybook.common.geography import distance_km
from citybook.similarity import cell_shapes, count_points, to_catchments, to_grid

VARIABLES = {"extensive": ["people"], "intensive": ["income"]}


def assert_agrees_with_tobler(areas, zoom, extensive, intensive):
    from tobler.area_weighted import area_interpolate

    grid = to_grid(areas, zoom=zoom, extensive=extensive, intensive=intensive)
    flat = areas.to_crs(6933).astype(dict.fromkeys(extensive, float))
    theirs = area_interpolate(flat, grid.to_crs(6933), extensive, intensive)
    for name in extensive + intensive:
        np.testing.assert_allclose(grid[name], theirs[name], rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(grid[extensive].sum(), areas[extensive].sum(), rtol=1e-12)


@pytest.mark.parametrize("zoom", [9, 13, 16])
def test_values_agree_with_tobler_with_holes_and_parts(town, zoom):
    areas = town(-0.2, 51.4)
    shapes = areas.geometry.to_numpy().copy()
    shapes[0] = shapes[0] - shapes[0].centroid.buffer(0.002)
    shapes[1] = shapely.reverse(shapes[1] | shapely.Point(-0.3, 51.3).buffer(0.02))
    assert_agrees_with_tobler(areas.set_geometry(list(shapes), crs=4326), zoom, **VARIABLES)


def test_real_tracts_in_feet_agree_with_tobler(user_files):
    tracts = gpd.read_file(user_files / "nyc_tracts_acs2013.gpkg").query("median_age > 0")
    tracts = tracts.set_geometry(tracts.make_valid(method="structure"))
    assert_agrees_with_tobler(tracts, 15, ["total_population"], ["median_age"])


@given(
    st.lists(st.tuples(st.integers(0, 24), st.integers(0, 24)), min_size=3, max_size=9, unique=True)
)
def test_shares_match_clipping_even_when_vertices_lie_on_grid_lines(layer, cell_box, corners):
    ring = [cell_box(x / 4, y / 4, 9, 9).bounds[::3] for x, y in corners]
    shape = shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False)
    if shape.area < 1e-7:
        shape = cell_box(1, 1, 3, 2)
    areas = layer([shape], people=[1.0])
    grid = to_grid(areas, zoom=15, extensive=["people"])
    flat = areas.to_crs(6933).make_valid().iloc[0]
    np.testing.assert_allclose(
        grid["people"], grid.to_crs(6933).intersection(flat).area / flat.area, atol=1e-7
    )


def test_the_worked_example_of_the_chapter(layer, cell_box, cell_key):
    shapes = [cell_box(-4.5, 0, 0.5, 1), cell_box(0.5, 0, 1.5, 1)]
    areas = layer(shapes, people=[1000, 600], income=[20, 40])
    by_area = to_grid(areas, zoom=15, **VARIABLES).loc[cell_key(0, 0)]
    by_people = to_grid(areas, zoom=15, population="people", **VARIABLES).loc[cell_key(0, 0)]
    assert [by_area["people"], by_area["income"], by_people["income"]] == pytest.approx(
        [400, 30, 35]
    )


def test_uncovered_ground_is_missing_and_the_covered_share_is_given(layer, cell_box, cell_key):
    areas = layer([cell_box(0, 0, 1.25, 1), cell_box(3, 0, 4, 1)], people=[125, 7], income=[9, 3])
    grid = to_grid(areas, zoom=15, **VARIABLES)
    assert set(grid.index) == {cell_key(x, 0) for x in (0, 1, 3)}
    part = grid.loc[cell_key(1, 0), ["people", "income", "covered", "people_covered"]]
    assert list(part) == pytest.approx([25, 9, 0.25, 0.25])


@pytest.mark.parametrize("gap", [np.nan, -666666666, pd.NA])
def test_missing_stays_missing(layer, cell_box, cell_key, gap):
    shapes = [cell_box(0, 0, 1.5, 1), cell_box(1.5, 0, 3, 1), cell_box(3, 0, 4, 1)]
    areas = layer(shapes, people=[150, gap, 0], income=[20, gap, 5])
    grid = to_grid(areas.to_crs(3857), zoom=15, **VARIABLES).loc[[cell_key(x, 0) for x in range(4)]]
    np.testing.assert_allclose(grid["people"], [100, 50, np.nan, 0])
    np.testing.assert_allclose(grid["income"], [20, 20, np.nan, 5])
    np.testing.assert_allclose(grid["income_covered"], [1, 0.5, 0, 1])


def test_a_rate_with_no_people_behind_it_is_missing(layer, cell_box):
    areas = layer([cell_box(0, 0, 1, 1)], people=[0], income=[20])
    assert to_grid(areas, zoom=15, population="people", **VARIABLES)["income"].isna().all()


def test_overlaps_are_reported_and_lose_nothing(layer, cell_box, cell_key):
    areas = layer([cell_box(0, 0, 2, 1), cell_box(1, 0, 3, 1)], people=[20, 40], income=[1, 3])
    grid = to_grid(areas, zoom=15, **VARIABLES)
    assert grid.attrs["adjusted"] == {"cells in which areas overlap": 1}
    assert list(grid.loc[cell_key(1, 0), ["people", "income", "covered"]]) == pytest.approx(
        [30, 2, 1]
    )


@pytest.mark.parametrize("crs", [3857, 2263])
def test_the_projection_of_the_file_does_not_matter(town, crs):
    areas = town(-74.0, 40.7)
    expected = to_grid(areas, zoom=15, **VARIABLES).drop(columns="geometry")
    found = to_grid(areas.to_crs(crs), zoom=15, **VARIABLES).drop(columns="geometry")
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6)


def test_invalid_raised_and_date_line_shapes_are_repaired(layer):
    bow_tie = shapely.Polygon([(0, 0), (0.1, 0.1), (0.1, 0), (0, 0.1)])
    raised = shapely.force_3d(shapely.box(1, 1, 1.1, 1.1), 30)
    crossing = shapely.Polygon([(179.95, -17), (-179.95, -17), (-179.95, -16.9), (179.95, -16.9)])
    grid = to_grid(layer([bow_tie, raised, crossing], n=[1, 10, 100]), zoom=13, extensive="n")
    assert sum(grid.attrs["adjusted"].values()) == 3
    assert grid["n"].sum() == pytest.approx(111, rel=1e-12)
    west = grid.bounds["minx"]
    assert [grid["n"][west > 179].sum(), grid["n"][west < -179].sum()] == pytest.approx([50, 50])


def test_too_fine_a_grid_is_refused_with_a_zoom_that_fits(town):
    with pytest.raises(InputError, match=r'limit is 2,000,000. Set "zoom" to 15 or less'):
        to_grid(town(0, 0, side=10), zoom=23, **VARIABLES)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda areas: areas.rename(columns={"people": "peeple"}), 'Did you mean "peeple"'),
        (lambda areas: areas.set_crs(None, allow_override=True), "no coordinate reference"),
        (lambda areas: areas.assign(income="high"), "should hold numbers"),
        (lambda areas: areas.assign(income=np.inf), "infinite"),
        (lambda areas: areas.set_geometry(areas.representative_point()), "no polygon in 40"),
        (lambda areas: areas.head(0), "no rows"),
        (lambda areas: pd.DataFrame(areas), "GeoDataFrame"),
    ],
)
def test_bad_layers_are_named(town, change, message):
    with pytest.raises(InputError, match=message):
        to_grid(change(town(0, 50)), zoom=14, **VARIABLES)


def test_points_are_counted_by_category_and_none_is_zero(layer, cell_box, cell_key):
    spots = [cell_box(x, 0, x + 1, 1).centroid for x in (0, 0, 0, 1, 9)]
    points = layer(spots, kind=["bar", "bar", "gym", None, "gym"]).to_crs(3857)
    counts = count_points(points, [cell_key(x, 0) for x in range(3)], category="kind")
    assert counts.to_dict("list") == {"bar": [2, 0, 0], "gym": [1, 0, 0], "no category": [0, 1, 0]}
    assert counts.attrs["excluded"] == {"points that no cell counts": 1}


def test_catchments_agree_with_geodesic_distances(layer, cell_key):
    lon, lat = np.random.default_rng(0).uniform((-0.25, 51.45), (-0.05, 51.6), (400, 2)).T
    keys = [cell_key(x, y) for x in range(4) for y in range(4)]
    centres = cell_shapes(keys).to_crs(3857).centroid.to_crs(4326)
    km = distance_km(centres.x.to_numpy()[:, None], centres.y.to_numpy()[:, None], lon, lat)
    counts = count_points(layer(shapely.points(lon, lat)), keys, radius_km=2)
    assert counts["points"].tolist() == (km <= 2).sum(axis=1).tolist()
    assert counts.attrs["excluded"]["points that no cell counts"] == (km > 2).all(axis=0).sum()


def clipped_to_circles(areas, centres, radius_km):
    """The people and the mean income in each circle, by clipping on a map centred there."""
    rows = []
    for centre in centres:
        local = f"+proj=laea +lon_0={centre.x} +lat_0={centre.y} +datum=WGS84"
        flat = areas.segmentize(0.005).to_crs(local).make_valid()
        shared = flat.intersection(shapely.Point(0, 0).buffer(1_000 * radius_km, 1_024)).area
        rows.append(
            [areas["people"] @ (shared / flat.area), areas["income"] @ shared / shared.sum()]
        )
    return np.array(rows)


@pytest.mark.parametrize(
    ("lon", "lat", "side", "radius_km"),
    [(-0.2, 51.4, 0.1, 0.05), (-0.2, 51.4, 0.1, 2), (20, 69, 0.1, 1), (30, -5, 3, 100)],
)
def test_catchments_agree_with_a_direct_overlay_with_holes_and_parts(
    town, lon, lat, side, radius_km
):
    areas = town(lon, lat, side=side, count=15)
    shapes = areas.geometry.to_numpy().copy()
    middle = shapes[0].centroid
    shapes[0] = shapes[0] - middle.buffer(side / 500)
    shapes[1] = shapely.reverse(shapes[1] | shapely.Point(lon - side / 20, lat).buffer(side / 30))
    areas = areas.set_geometry(list(shapes), crs=4326)
    # In a hole, on a vertex, on an edge and at a corner.
    centres = [
        middle,
        shapely.Point(shapes[2].exterior.coords[1]),
        shapely.Point(lon, lat + side / 2),
        shapely.Point(lon, lat),
    ]
    found = to_catchments(areas, gpd.GeoSeries(centres, crs=4326), radius_km=radius_km, **VARIABLES)
    expected = clipped_to_circles(areas, centres, radius_km)
    np.testing.assert_allclose(found[["people", "income"]], expected, rtol=1e-3)


def test_catchments_conserve_totals_and_leave_empty_ground_missing(town):
    areas = town(179.95, -17).to_crs(3832)
    centres = gpd.GeoSeries.from_xy([-179.99, 179.99, 0], [-16.95] * 3, index=[*"abc"], crs=4326)
    found = to_catchments(areas, centres, radius_km=12, **VARIABLES)
    np.testing.assert_allclose(found["people"], [areas["people"].sum()] * 2 + [np.nan], rtol=1e-5)
    assert found.loc["c", "covered"] == 0
    inner = to_catchments(areas, centres[:2], radius_km=2, **VARIABLES)
    np.testing.assert_allclose(inner[["covered", "catchment_km2"]], [[1, 4 * np.pi]] * 2)


@pytest.mark.parametrize(
    ("radius_km", "points", "message"), [(0, True, "above 0"), (1, False, "a point in every")]
)
def test_bad_catchments_are_named(town, radius_km, points, message):
    areas = town(0, 50)
    with pytest.raises(InputError, match=message):
        to_catchments(
            areas,
            areas.representative_point() if points else areas,
            radius_km=radius_km,
            **VARIABLES,
        )
