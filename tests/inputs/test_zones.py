import geopandas as gpd
import numpy as np
import pytest
import shapely

from citybook import InputError
from citybook.common.resources import book_root
from citybook.inputs.zones import ZoneIndex


def joined(zones, lon, lat):
    points = gpd.GeoDataFrame(geometry=gpd.points_from_xy(lon, lat), crs=4326)
    pairs = points.sjoin(gpd.GeoDataFrame(geometry=zones.to_crs(4326).reset_index(drop=True)))
    return pairs.groupby(level=0)["index_right"].min().reindex(points.index, fill_value=-1)


@pytest.mark.parametrize("size", [500, 120_000])
def test_points_and_vertices_go_where_a_spatial_join_puts_them(size):
    zones = gpd.read_parquet(book_root() / "data/manhattan-taxi/zones.parquet").geometry
    west, south, east, north = zones.total_bounds
    points = np.random.default_rng(0).uniform((west - 0.01, south), (east, north + 0.01), (size, 2))
    lon, lat = np.vstack([points, shapely.get_coordinates(zones)]).T
    assert (ZoneIndex(zones).locate(lon, lat) == joined(zones, lon, lat)).all()


@pytest.mark.parametrize("repeats", [1, 20_000])
def test_holes_overlaps_borders_and_bad_coordinates(repeats):
    ring = shapely.box(1, 1, 5, 5).difference(shapely.box(2, 2, 3, 3))
    zones = gpd.GeoSeries([None, ring, shapely.box(4, 1, 7, 5), shapely.box(7, 1, 8, 5)], crs=4326)
    cases = {
        (1.5, 1.5): 1,
        (2.5, 2.5): -1,
        (4.5, 3): 1,
        (7, 3): 2,
        (8, 5): 3,
        (0, 0): -1,
        (np.nan, 3): -1,
        (1e30, np.inf): -1,
    }
    lon, lat = np.tile(list(cases), (repeats, 1)).T
    assert ZoneIndex(zones).locate(lon, lat).tolist() == list(cases.values()) * repeats


def test_zones_in_feet_and_across_the_180th_meridian():
    feet = gpd.GeoSeries([shapely.box(-74, 40.7, -73.9, 40.8)], crs=4326).to_crs(2263)
    assert ZoneIndex(feet).locate([-73.95, -73.8], [40.75, 40.75]).tolist() == [0, -1]
    astride = gpd.GeoSeries([shapely.box(179, -17, -179, -16)], crs=4326)
    assert ZoneIndex(astride).locate([179.5, -179.5, 0], [-16.5] * 3).tolist() == [0, 0, -1]


def test_zones_need_a_reference_system():
    with pytest.raises(InputError, match="no coordinate reference system"):
        ZoneIndex(gpd.GeoSeries([shapely.box(0, 0, 1, 1)]))
