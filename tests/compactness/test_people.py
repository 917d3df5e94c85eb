import geopandas as gpd
import numpy as np
import pytest
import shapely
from scipy.spatial.distance import cdist

from citybook import InputError
from citybook.common.geography import distance_km
from citybook.compactness import measure

OUTSIDE = "people outside every shape"
CROWDS = {
    "even": lambda rng, n: rng.uniform(-9000, 9000, (n, 2)),
    "one road": lambda rng, n: rng.uniform(-9000, 9000, (n, 1)) * [1, 0.3],
    "two towns": lambda rng, n: rng.choice([-8000, 8000], (n, 1)) + rng.normal(0, 5, (n, 2)),
    "a tower and a farm": lambda rng, n: np.vstack([rng.normal(0, 1, (n - 1, 2)), [9000, 9000]]),
    "a lattice": lambda rng, n: rng.integers(-3, 3, (n, 2)) * 1000.0,
}


def layer(shapes, counts):
    return gpd.GeoDataFrame(geometry=shapes).assign(n=counts)


@pytest.mark.parametrize("crowd", CROWDS)
@pytest.mark.parametrize("size", [2, 3, 40, 501, 2000])
@pytest.mark.parametrize("skew", [0, 3])
def test_points_match_the_sum_over_all_pairs(on_earth, crowd, size, skew):
    rng = np.random.default_rng(size)
    points, counts = CROWDS[crowd](rng, size), rng.lognormal(0, skew, size)
    people = layer(on_earth(*shapely.points(points)), counts)
    found = measure(on_earth(shapely.box(-1e4, -1e4, 1e4, 1e4)), people=people, weight="n").iloc[0]
    shares, km = counts / counts.sum(), points / 1000
    assert found["people"] == pytest.approx(counts.sum())
    assert found["people_distance_km"] == pytest.approx(shares @ cdist(km, km) @ shares, rel=1e-4)
    to_centroid = cdist([shares @ km], km)[0] @ shares
    assert found["people_centroid_distance_km"] == pytest.approx(to_centroid, rel=1e-6)


@pytest.mark.parametrize("crs", [4326, 3857, 32632])
@pytest.mark.parametrize("side", [700, 6000])
def test_an_even_population_gives_the_grounds_distances(on_earth, awkward, side, crs):
    x, y = np.mgrid[-100:5000:side, -100:5000:side].reshape(2, -1)
    cells = layer(on_earth(*shapely.box(x, y, x + side, y + side)), side**2 / 1000).to_crs(crs)
    found = measure(on_earth(awkward), people=cells, weight="n")
    ground = found[["mean_distance_km", "centroid_distance_km"]].to_numpy()
    assert found.filter(like="people_").to_numpy() == pytest.approx(ground, rel=1e-6)
    assert found["people"].item() == pytest.approx(awkward.area / 1000, rel=1e-6)
    assert found.attrs["excluded"][OUTSIDE] == round(cells["n"].sum() - awkward.area / 1000)


def test_polygons_of_two_densities_match_the_closed_form(on_earth):
    halves = layer(on_earth(shapely.box(0, 0, 1e3, 1e3), shapely.box(1e3, 0, 2e3, 1e3)), [3, 1])
    found = measure(on_earth(shapely.box(0, 0, 2e3, 1e3)), people=halves, weight="n").iloc[0]
    within = 0.5214054331647207
    across = 2 * found["mean_distance_km"] - within
    assert found["people_distance_km"] == pytest.approx((10 * within + 6 * across) / 16, rel=1e-6)


def test_a_polygon_is_split_by_true_area_and_overlapping_shapes_each_count_it():
    south, north, both = shapely.box(0, [40, 50, 40], 1, [50, 60, 55])
    shapes = gpd.GeoSeries([south, north, both, shapely.box(5, 5, 6, 6), None], crs=4326)
    people = layer(gpd.GeoSeries([shapely.box(0, 40, 2, 60)], crs=4326), [1e6])
    found = measure(shapes, people=people, weight="n")
    shares = found["area_km2"][:3] / found["area_km2"][:2].sum()
    assert found["people"].tolist() == pytest.approx([*5e5 * shares, 0, np.nan], 1e-4, nan_ok=True)
    assert found["people"][:2].sum() == pytest.approx(5e5, abs=0.5)
    assert found["people_distance_km"][3:].isna().all()
    assert found.attrs["excluded"] == {"no area": 1, OUTSIDE: 500_000}


def test_a_point_on_a_boundary_is_counted_once(on_earth):
    x, y = np.mgrid[0:2000:1000, 0:4000:2000].reshape(2, -1)
    shapes = on_earth(*shapely.box(x, y, x + 1000, y + 2000))
    corners = np.mgrid[0:2001:500, 0:4001:1000].reshape(2, -1).T
    found = measure(shapes, people=on_earth(*shapely.points(corners)))
    assert found["people"].sum() == 25
    assert found.attrs["excluded"] == {}


def test_nobody_is_dropped_uncounted(on_earth):
    homes = on_earth(*shapely.points([[1, 1], [5, 5], [5000, 0], [9, 9]]), None)
    people = layer(homes, [10, np.nan, 7, 0, 3])
    found = measure(on_earth(shapely.box(0, 0, 100, 100)), people=people, weight="n")
    assert found.filter(like="people").iloc[0].tolist() == [10, 0, 0]
    counts = {"rows of people with no count": 1, "people with no position": 3, OUTSIDE: 7}
    assert found.attrs["excluded"] == counts


@pytest.mark.parametrize("crs", [4326, 3857])
@pytest.mark.parametrize("radius", [0, 10])
def test_across_the_180th_meridian(on_earth, crs, radius):
    homes = on_earth(*shapely.points([[-3000, 0], [3000, 0]]), lon=180, lat=-17)
    people = layer(homes.buffer(radius) if radius else homes, [1, 1]).to_crs(4326)
    shapes = on_earth(shapely.box(-5000, -5000, 5000, 5000), lon=180, lat=-17).to_crs(crs)
    found = measure(shapes, people=people, weight="n").iloc[0]
    assert found[["people", "people_distance_km"]].tolist() == pytest.approx([2, 3], rel=2e-3)


@pytest.mark.parametrize(
    ("homes", "counts", "weight", "message"),
    [
        ([shapely.Point(1, 1)], [-4], "n", "first: -4"),
        ([shapely.Point(1, 1)], ["many"], "n", "first: many"),
        ([shapely.Point(1, 1)], [0], "n", "counts nobody"),
        ([shapely.Point(1, 1)], [1], "m", '"m"'),
        ([shapely.Point(1e5, 1)], [1], "n", "inside any shape"),
        ([shapely.box(1e5, 0, 2e5, 9)], [1], "n", "inside any shape"),
        ([shapely.box(0, 0, 9, 9)], [1], None, '"weight"'),
        ([shapely.box(0, 0, 9, 9), shapely.Point(1, 1)], [1, 1], "n", "all points or all"),
    ],
)
def test_refusals(on_earth, homes, counts, weight, message):
    with pytest.raises(InputError, match=message):
        people = layer(on_earth(*homes), counts)
        measure(on_earth(shapely.box(0, 0, 99, 99)), people=people, weight=weight)


def test_new_hampshires_plans_change_places(user_files):
    plans = gpd.read_file(user_files / "nh_two_plans.gpkg")
    precincts = gpd.read_file(user_files / "nh_precincts_2020.gpkg")
    homes = precincts.set_geometry(precincts.centroid)
    found = measure(plans, people=homes, weight="pop")
    second = found.loc[plans["district"] == "NH-2", ["mean_distance_km", "people_distance_km"]]
    assert second.round(1).to_numpy().tolist() == [[99.1, 80.5], [101.1, 70.4]]
    assert found["people"].tolist() == plans["pop"].tolist()
    for shape, ours in zip(plans.geometry, found["people_distance_km"], strict=True):
        inside = homes[homes.within(shape)].to_crs(4326)
        lon, lat = shapely.get_coordinates(inside.geometry).T
        shares = (inside["pop"] / inside["pop"].sum()).to_numpy()
        pairs = distance_km(lon[:, None], lat[:, None], lon, lat)
        assert ours == pytest.approx(shares @ pairs @ shares, rel=1e-4)
