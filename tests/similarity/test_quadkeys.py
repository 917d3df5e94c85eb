import mercantile
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citybook import InputError
from citybook.common.geography import ELLIPSOID
from citybook.similarity import cell_shapes, quadkeys, quadkeys_at


@pytest.mark.parametrize("zoom", [1, 2, 9, 15, 18, 23])
def test_keys_and_outlines_agree_with_mercantile(zoom):
    lon, lat = np.random.default_rng(zoom).uniform((-180, -85), (180, 85), (500, 2)).T
    tiles = [mercantile.tile(*point, zoom) for point in zip(lon, lat, strict=True)]
    keys = quadkeys_at(lon, lat, zoom=zoom)
    assert list(keys) == [mercantile.quadkey(tile) for tile in tiles]
    expected = [mercantile.bounds(tile) for tile in tiles]
    np.testing.assert_allclose(cell_shapes(keys).bounds, expected, rtol=0, atol=1e-11)


@given(st.text("0123", min_size=1, max_size=23))
def test_a_cell_owns_its_north_west_corner(key):
    corner = mercantile.ul(mercantile.quadkey_to_tile(key))
    assert quadkeys_at(*corner, zoom=len(key))[0] == key


@pytest.mark.parametrize("lat", [0.1, 34, -60, 80])
def test_cell_areas_are_geodesic(lat):
    keys = quadkeys_at(10, lat, zoom=15)
    area, _ = ELLIPSOID.geometry_area_perimeter(cell_shapes(keys).iloc[0])
    assert quadkeys.cell_km2(quadkeys.parse_keys(keys)[1], 15) == pytest.approx(
        area / 1e6, rel=1e-7
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: quadkeys_at(0, 88, zoom=5), "85.05"),
        (lambda: quadkeys_at(np.nan, 0, zoom=5), "missing"),
        (lambda: quadkeys_at(0, 0, zoom=40), "at most 23"),
        (lambda: cell_shapes(["0231", "231"]), "leading zeros"),
        (lambda: cell_shapes(["0291"]), "0291"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
