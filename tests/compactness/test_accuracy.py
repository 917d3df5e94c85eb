import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer
from scipy.integrate import quad
from scipy.special import ellipe
from shapely import affinity

from citybook.common.geography import ELLIPSOID, distance_km
from citybook.compactness import measure, simplify_and_measure
from citybook.compactness.indices import INDICES, measure_flat
from citybook.compactness.projection import Planes, local_shapes, on_sphere
from citybook.compactness.simulation import (
    allowance,
    compare_with_sampling,
    geodesic_mean_distance,
    projection_errors,
    simulate_circle,
)

BOTH = ["proximity", "cohesion"]


def rectangle_means(a, b):
    """Mean distance to the centre, and Ghosh's between two points, arranged not to cancel."""
    d, logs = np.hypot(a, b), b * b / a * np.arcsinh(a / b) + a * a / b * np.arcsinh(b / a)
    return (2 * d + logs) / 12, (3 * d - a * a / (a + d) - b * b / (b + d)) / 15 + logs / 6


def disc(radius, vertices=20_000):
    return shapely.Point(0, 0).buffer(radius, vertices // 4)


def by_boundary_integral(flat):
    """An independent formula: -1/9 of the double integral of r³ dx·dy round the outline."""
    fine = shapely.orient_polygons(shapely.segmentize(flat, np.sqrt(flat.area) / 60))
    rings = [
        shapely.get_coordinates(r) @ [1, 1j] for r in shapely.get_rings(shapely.get_parts(fine))
    ]
    starts, edges = (
        np.concatenate([r[:-1] for r in rings]),
        np.concatenate(list(map(np.diff, rings))),
    )
    nodes, weights = np.polynomial.legendre.leggauss(3)
    points = (starts[:, None] + edges[:, None] * (nodes + 1) / 2).ravel()
    steps = (edges[:, None] * weights / 2).ravel()
    steps = np.column_stack([steps.real, steps.imag])
    total = sum(np.abs(points - x) ** 3 @ steps @ dx for x, dx in zip(points, steps, strict=True))
    return -total / 9 / flat.area**2


@pytest.mark.parametrize("angle", [0, 17, 45])
@pytest.mark.parametrize(("width", "height", "error"), [(1000, 1000, 1e-8), (10_000, 1, 1e-6)])
def test_square_and_sliver(measure_one, width, height, error, angle):
    box = affinity.rotate(shapely.box(0, 0, width, height), angle, origin=(0, 0))
    found = measure_one(box)[["centroid_distance_km", "mean_distance_km"]] * 1000
    assert found.tolist() == pytest.approx(rectangle_means(width, height), rel=error)


def test_unit_square_to_twelve_digits():
    found = measure_flat(shapely.box(0, 0, 1, 1))["mean_distance_km"]
    assert found == pytest.approx(0.5214054331647207, rel=1e-12)


def test_sliver_of_many_vertices():
    sliver = shapely.segmentize(affinity.rotate(shapely.box(0, 0, 1e4, 1), 31), 10)
    truth = rectangle_means(1e4, 1)[1]
    assert measure_flat(sliver)["mean_distance_km"] == pytest.approx(truth, rel=2e-7)


def test_disc_scores_one(measure_one):
    assert measure_one(disc(5000))[BOTH].tolist() == pytest.approx([1, 1], rel=1e-8)


def test_annulus(measure_one):
    # The polygons are scaled to the circles' areas, which leaves an error of order n⁻⁴.
    scale = np.sqrt(np.pi / disc(1).area)
    found = measure_one(disc(1000 * scale) - disc(500 * scale))

    def between_rings(r, s):
        return 2 / np.pi * (r + s) * ellipe(4 * r * s / (r + s) ** 2) * 4 * r * s / 0.75**2

    truth = 2 * quad(lambda r: quad(between_rings, 0.5, r, (r,), epsabs=1e-13)[0], 0.5, 1)[0]
    assert found["mean_distance_km"] == pytest.approx(truth, rel=1e-8)
    assert found["centroid_distance_km"] == pytest.approx(7 / 9, rel=1e-8)


def test_specks_far_apart():
    specks = shapely.box(0, 0, 1, 1) | shapely.box(10_000, 0, 10_001, 1)
    truth = (0.5214054331647207 + 10_000 + 1 / 120_000) / 2
    assert measure_flat(specks)["mean_distance_km"] == pytest.approx(truth, rel=2e-7)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-7, 1e-10])
def test_tolerance_is_met_on_thin_arms(tolerance):
    arms = shapely.box(0, 0, 300, 1) | affinity.rotate(shapely.box(0, 0, 200, 1), 70, (0, 0))
    found, truth = (measure_flat(arms, tolerance=t) for t in (tolerance, 1e-12))
    assert found["numerical_error"] <= tolerance
    assert found["cohesion"] == pytest.approx(truth["cohesion"], rel=tolerance)


@st.composite
def polygons(draw):
    """A star with a hole, and an island."""
    radii = np.array(draw(st.lists(st.floats(400, 3000), min_size=5, max_size=30)))
    corners = radii * np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))
    star = shapely.Polygon(np.column_stack([corners.real, corners.imag]), [disc(200, 8).exterior])
    east = draw(st.floats(3100, 6000))
    return shapely.MultiPolygon([star, shapely.box(east, 0, east + 700, 400)])


@given(polygons(), st.floats(0, 360), st.floats(-3, 3), st.floats(-1e5, 1e5), st.floats(50, 900))
def test_invariants_on_the_plane(shape, angle, log_scale, shift, spacing):
    expected = measure_flat(shape)
    for changed in (
        affinity.translate(shape, shift, -2 * shift),
        affinity.rotate(shape, angle),
        affinity.scale(shape, 10**log_scale, -(10**log_scale)),
        shapely.reverse(shape),
        shapely.segmentize(shape, spacing),
    ):
        found = measure_flat(changed)
        assert [found[i] for i in BOTH] == pytest.approx([expected[i] for i in BOTH], rel=1e-8)
    assert 0 < expected["cohesion"] < 1


@given(polygons(), st.floats(-180, 180), st.floats(-90, 90), st.floats(0, 360))
def test_invariants_anywhere_on_earth(on_earth, shape, lon, lat, angle):
    changed = shapely.segmentize(shapely.reverse(affinity.rotate(shape, angle)), 500)
    found = measure(on_earth(changed, lon=round(lon, 3), lat=round(lat, 1))).iloc[0]
    expected = measure_flat(shape)
    assert found[BOTH].tolist() == pytest.approx([expected[i] for i in BOTH], rel=1e-6)
    assert found["area_km2"] == pytest.approx(shape.area / 1e6, rel=1e-6)


@pytest.mark.parametrize("name", ["Dubai", "Manila", "Istanbul"])
def test_real_cities_match_the_boundary_integral(cities, name):
    truth = by_boundary_integral(local_shapes(cities.loc[[name]])[0])
    assert measure(cities.loc[[name]])["mean_distance_km"].item() == pytest.approx(truth, rel=1e-8)


@pytest.mark.parametrize("name", ["New York", "Tokyo", "Tel Aviv-Yafo", "Sydney"])
def test_real_cities_match_geodesic_monte_carlo(cities, name):
    shape, rng = cities.geometry[name], np.random.default_rng(0)
    west, south, east, north = shape.bounds
    lon = rng.uniform(west, east, 600_000)
    lat = np.degrees(np.arcsin(rng.uniform(*np.sin(np.radians([south, north])), len(lon))))
    inside = np.column_stack([lon, lat])[shapely.contains_xy(shape, lon, lat)]
    first, second = inside[: len(inside) // 2 * 2].reshape(2, -1, 2)
    found = measure(cities.loc[[name]]).iloc[0]
    centroid = np.broadcast_to(found[["centroid_lon", "centroid_lat"]], first.shape)
    for ends, column in ((second, "mean_distance_km"), (centroid, "centroid_distance_km")):
        km = ELLIPSOID.inv(*first.T, *np.array(ends.T))[2] / 1000
        assert abs(found[column] - km.mean()) < 4 * km.std() / np.sqrt(len(km))
    area = abs(ELLIPSOID.geometry_area_perimeter(shapely.orient_polygons(shape))[0]) / 1e6
    assert found["area_km2"] == pytest.approx(area, rel=1e-4)


def test_country_sized_shapes_are_as_accurate_as_stated():
    errors = projection_errors().set_index("length_km")
    worst = errors[["square", "strip"]].max(axis=1)
    assert (worst < [1e-6, 1e-5, 2e-4, 1e-3, 3e-3]).all()
    assert (worst < errors["bound"]).all()
    width, height = distance_km(0, 0, [0.01, 0], [0, 0.02])
    truth = rectangle_means(width, height)[1]
    assert geodesic_mean_distance(0.01, -0.01, 0.01) == pytest.approx(truth, rel=1e-7)


def test_simulation_tells_the_two_constants_apart():
    distances = simulate_circle(seed=3)
    for index, swapped in zip(INDICES, INDICES[::-1], strict=True):
        sample = distances[index.name]
        assert abs(sample.mean() - index.constant) < allowance(sample, 2) < 0.01
        assert abs(sample.mean() - swapped.constant) > 0.2


def test_sampling_check_holds_on_a_thin_shape_and_a_distant_speck(on_earth):
    sliver = affinity.rotate(shapely.box(0, 0, 3000, 1), 40)
    speck = shapely.box(0, 0, 1, 1) | shapely.box(900, 0, 900.003, 0.003)
    shapes = on_earth(sliver, speck)
    table = compare_with_sampling(shapes, measure(shapes), pairs=10_000)
    assert len(table) == 4
    assert ((table["sampled"] - table["exact"]).abs() < table["allowance"]).all()


def test_simplifying_moves_the_perimeter_and_not_the_distances(on_earth):
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    radii = 5000 + 150 * (-1) ** np.arange(400)
    cog = shapely.Polygon(np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]))
    before, after = simplify_and_measure(on_earth(cog), tolerances=[0, 0.1]).itertuples()
    assert after.polsby_popper > 10 * before.polsby_popper
    assert after.cohesion == pytest.approx(before.cohesion, rel=0.01)


def test_simplifying_leaves_a_sliver_its_form(on_earth):
    results = simplify_and_measure(on_earth(shapely.box(0, 0, 10_000, 1)))
    assert (results["vertices"] == 4).all()


def ragged(rng, vertices, roughness, stretch):
    angles = (np.arange(vertices) + rng.uniform(0, 0.4, vertices)) * 2 * np.pi / vertices
    corners = 1000 * rng.lognormal(0, roughness, vertices) * np.exp(1j * angles)
    return affinity.rotate(shapely.Polygon(np.c_[stretch * corners.real, corners.imag]), 33)


def test_the_courts_scores_match_geos_across_sizes_and_forms(awkward):
    rng = np.random.default_rng(0)
    shapes = [awkward, shapely.box(0, 0, 9, 9), shapely.segmentize(shapely.box(0, 0, 90, 9), 1)]
    for vertices in (3, 4, 7, 60, 900, 5000):
        shapes += [ragged(rng, vertices, rough, s) for rough in (0, 0.01, 0.6) for s in (1, 9)]
    found, area = [measure_flat(shape) for shape in shapes], shapely.area(shapes)
    expected = {
        "reock": area / (np.pi * shapely.minimum_bounding_radius(shapes) ** 2),
        "convex_hull": area / shapely.area(shapely.convex_hull(shapes)),
        "polsby_popper": 4 * np.pi * area / shapely.length(shapes) ** 2,
    }
    for score, values in expected.items():
        assert [row[score] for row in found] == pytest.approx(values, rel=1e-9)


@pytest.mark.parametrize("vertices", [3, 12, 90])
@pytest.mark.parametrize(("roughness", "stretch"), [(0, 1), (0.3, 1), (0.1, 6)])
def test_ragged_shapes_match_the_boundary_integral(vertices, roughness, stretch):
    shape = ragged(np.random.default_rng(vertices), vertices, roughness, stretch)
    truth = by_boundary_integral(shape)
    assert measure_flat(shape)["mean_distance_km"] == pytest.approx(truth, rel=1e-7)


@pytest.mark.parametrize(("lon", "lat"), [(0, 0), (10, 45), (-170, -63), (25, 89), (0, -90)])
def test_the_planes_match_proj(lon, lat):
    x, y = np.random.default_rng(0).uniform(-2000, 2000, (2, 50))
    text = f"+proj=laea +lon_0={lon} +lat_0={lat} +ellps=WGS84 +units=km"
    planes = Planes.at(lon, lat)
    east, north = (angle[:, 0] for angle in planes.to_degrees((x + 1j * y)[:, None]))
    theirs = np.dot([1, 1j], Transformer.from_pipeline(text).transform(east, north))
    assert theirs == pytest.approx(x + 1j * y, abs=1e-5)
    assert planes.flatten(on_sphere(east, north), [0] * 50) == pytest.approx(theirs, abs=1e-7)


def test_a_shape_measures_the_same_alone_and_among_others(cities):
    together = measure(cities[:60])
    assert measure(cities[41:42]).to_numpy() == pytest.approx(together[41:42].to_numpy(), 1e-12)


def test_the_estimated_error_is_cautious(cities):
    found, truth = measure(cities[::8]), measure(cities[::8], tolerance=1e-11)
    assert ((found["cohesion"] / truth["cohesion"] - 1).abs() < found["numerical_error"]).all()
    assert found["numerical_error"].max() <= 1e-7
