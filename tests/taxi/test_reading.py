import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from citybook import InputError
from citybook.inputs.datasets import datasets
from citybook.taxi import count_pickups, fit_learned, fit_published, fit_unpooled

NEW_YORK = "America/New_York"
SQUARES = gpd.GeoDataFrame(
    {"id": ["07", "NA"]},
    geometry=[shapely.box(10, 50, 11, 51), shapely.box(11, 50, 12, 51)],
    crs=4326,
)


def steady(first, last, **options):
    """Two trips in every hour, in one zone."""
    times = pd.date_range(first, last, freq="30min", inclusive="left", **options)
    return pd.DataFrame({"time": times, "zone": "07"})


def test_every_row_is_counted_or_excluded_by_reason(tmp_path):
    good = steady("2019-01-07", "2019-01-21").assign(lon=10.5, lat=50.5).drop(columns="zone")
    day = "2019-01-09 10:00"
    bad = [(day, 0, 0), (day, None, 50), (day, 2, 48), (None, 10.5, 50.5), ("2088", 10.5, 50.5)]
    bad = pd.DataFrame([(pd.Timestamp(t), x, y) for t, x, y in bad], columns=good.columns)
    pd.concat([good, bad]).to_csv(tmp_path / "trips.csv", index=False)
    pickups = count_pickups(tmp_path / "trips.csv", zones=SQUARES.to_crs(3857))
    assert pickups.excluded == {
        "rows with no position, or 0,0": 2,
        "rows with a position outside the zones": 1,
        "rows with no time": 1,
        "rows with a stray date": 1,
    }
    assert (len(pickups.weeks), pickups.rows_used, pickups.rows_read) == (2, 672, 677)
    assert pickups.counts[["zone", "count"]].value_counts().to_dict() == {("07", 2): 336}
    assert pickups.weeks.mean_counts[0].tolist() == [2, 0]


def test_ids_are_text_and_unknown_ones_are_listed():
    trips = pd.DataFrame({"time": "2019-01-07 08:15", "zone": ["07", "NA", "NA", "7", None]})
    pickups = count_pickups(trips, zones=SQUARES, zone_id="id")
    assert pickups.counts.set_index("zone")["count"].to_dict() == {"07": 1, "NA": 2}
    assert pickups.excluded == {
        "rows with no zone": 1,
        "rows with an id that is not among the zones": 1,
    }
    assert pickups.unknown_ids == {"7": 1}
    assert count_pickups(trips).zones.index.tolist() == ["7", "07", "NA"]


def test_utc_stamps_and_clock_changes_give_true_exposures():
    trips = steady("2019-03-04 05:00", "2019-11-11 05:00", tz="UTC")
    pickups = count_pickups(trips, timezone=NEW_YORK)
    assert pickups.exposure["2019-11-03 01:00"] == 2
    assert pd.Timestamp("2019-03-10 02:00") not in pickups.exposure.index
    assert (pickups.weeks.mean_counts == 2).all()
    with pytest.raises(InputError, match="timezone"):
        count_pickups(trips)


def test_a_time_that_the_clocks_skipped_is_excluded():
    pickups = count_pickups(steady("2019-03-09", "2019-03-12"), timezone=NEW_YORK)
    assert pickups.excluded == {"rows at a time that the clocks skipped": 2}


def test_a_part_week_and_a_part_day_have_their_own_exposure():
    weeks = count_pickups(steady("2019-01-09 14:00", "2019-01-24 06:00")).weeks
    assert weeks.total_exposure[[61, 62, 77, 78], 0].tolist() == [2, 3, 3, 2]
    assert (weeks.mean_counts == 2).all()


def test_a_month_missing_between_files_is_not_zeros(tmp_path):
    steady("2019-01-01", "2019-02-01").to_parquet(tmp_path / "1.parquet")
    steady("2019-03-01", "2019-04-01").assign(extra=1).to_parquet(tmp_path / "3.parquet")
    pickups = count_pickups(tmp_path / "*.parquet")
    assert pickups.gaps == [(pd.Timestamp("2019-02-01"), pd.Timestamp("2019-02-28"))]
    assert pickups.exposure.sum() == 62 * 24
    assert (pickups.weeks.mean_counts == 2).all()


def test_start_and_end_are_both_included():
    trips = steady("2019-01-01", "2019-02-01")
    pickups = count_pickups(trips, start="2019-01-10", end="2019-01-12")
    assert pickups.exposure.sum() == 72
    assert pickups.excluded == {"rows with a date before start or after end": 28 * 48}


@pytest.fixture
def grid():
    hours = pd.date_range("2019-01-07", periods=336, freq="h")
    counts = np.random.default_rng(0).poisson(3, 672)
    return pd.DataFrame({"time": hours.repeat(2), "zone": ["a", "b"] * 336, "count": counts})


def test_ready_made_counts_equal_their_trips_with_or_without_zeros(grid):
    trips = grid.loc[grid.index.repeat(grid["count"]), ["time", "zone"]]
    expected = count_pickups(trips).weeks
    for table in (grid, grid[grid["count"] > 0]):
        weeks = count_pickups(table).weeks
        assert np.array_equal(weeks.counts, expected.counts)
        assert np.array_equal(weeks.exposure, expected.exposure)


def test_a_blank_count_or_a_hole_in_a_grid_is_unobserved(grid):
    grid["count"] = grid["count"].mask(grid.index.isin([20, 356]))
    pickups = count_pickups(grid.drop(index=41))
    assert pickups.weeks.total_exposure[[10, 20]].tolist() == [[0, 2], [2, 1]]
    assert pickups.excluded == {"rows with a blank count": 2}
    assert pickups.adjusted == {"zone-hours with no row, taken as unobserved": 1}
    for fit in (fit_unpooled, fit_published):
        assert fit(pickups.weeks).rates()["rate"].isna().to_numpy().nonzero()[0].tolist() == [10]


def test_one_trip_can_be_fitted():
    weeks = count_pickups(pd.DataFrame({"time": ["2019-01-07 08:15"], "zone": "a"})).weeks
    assert fit_learned(weeks, draws=20).rates()["rate"].notna().sum() == 1


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"lon": 50.5, "lat": 10.5}, {"zones": SQUARES}, "swapped"),
        ({"lon": 2.0, "lat": 48.0}, {"zones": SQUARES}, "do not overlap"),
        ({"lon": 10.5}, {"lon": "lon"}, "both"),
        ({"zone": "x"}, {"zones": SQUARES}, '"x" are not among'),
        ({"spot": "x"}, {}, 'set the parameter "zone".*"spot"'),
        ({"zone": "x"}, {"time": "tme"}, 'Did you mean "time"'),
        ({"zone": "x", "count": -1}, {"count": "count"}, "negative"),
        ({"zone": "x", "count": 0.5}, {"count": "count"}, "whole numbers"),
        ({"zone": "x", "count": 0}, {"count": "count"}, "no pickups"),
        ({"zone": "x"}, {"start": "2020-01-01"}, "No row is dated"),
        ({"zone": "x"}, {"start": "2020-01-01", "end": "2019-01-01"}, "is after"),
        ({"zone": "x"}, {"timezone": "Mars"}, "not a time zone"),
        ({"zone": "x", "time": pd.date_range("2019", periods=3000)}, {}, "time of day"),
        ({"zone": range(3000)}, {}, "limit is 2,500"),
        (
            {"zone": np.arange(3000) % 2000, "time": pd.date_range("2019", periods=3000)},
            {},
            "118 weeks or fewer",
        ),
    ],
)
def test_mistakes_name_their_cause(columns, options, message):
    trips = pd.DataFrame({"time": pd.date_range("2019", periods=3000, freq="min")} | columns)
    with pytest.raises(InputError, match=message):
        count_pickups(trips, **options)


def test_a_progress_bar_counts_the_rows(capsys):
    count_pickups(steady("2019-01-01", "2019-02-01"), progress=True)
    assert "1,488 rows" in capsys.readouterr().err


def plain_join(path, zones):
    names = pd.read_csv(path, nrows=0).columns
    trips = pd.read_csv(path, usecols=range(len(names))).rename(columns=str.strip)
    trips["hour"] = pd.to_datetime(trips.iloc[:, 1]).dt.floor("h")
    if "PULocationID" in trips:
        joined = trips.merge(zones, left_on="PULocationID", right_on="LocationID")
    else:
        points = gpd.points_from_xy(trips["pickup_longitude"], trips["pickup_latitude"], crs=4326)
        joined = gpd.GeoDataFrame(trips, geometry=points).to_crs(zones.crs).sjoin(zones)
    return joined.groupby([joined["LocationID"].astype(str), "hour"]).size().to_dict()


@pytest.mark.parametrize("month", ["2014-01", "2015-01", "2016-07", "*"])
@pytest.mark.parametrize("whole_city", [False, True])
def test_tlc_files_match_a_plain_join(month, whole_city, user_files, published):
    zones = source = datasets()["manhattan-2019"].open("zones")["zones"]
    if whole_city:
        zones = gpd.read_file(source := published / "manhattan-2019/taxi_zones.shp")
    paths = sorted(user_files.glob(f"yellow_tripdata_{month}.csv"))
    expected = {key: n for path in paths for key, n in plain_join(path, zones).items()}
    pickups = count_pickups(paths, zones=source, zone_id="LocationID")
    assert pickups.counts.set_index(["zone", "hour"])["count"].to_dict() == expected
    assert sum(expected.values()) > 80


@pytest.mark.parametrize(("clock", "pickups"), [("08:00", 7), ("08:17", 2)])
def test_a_column_named_count_is_taken_only_from_an_hourly_table(clock, pickups):
    rows = pd.DataFrame({"time": f"2019-03-04 {clock}", "zone": ["a", "b"], "count": [3, 4]})
    assert count_pickups(rows, time="time", zone="zone").counts["count"].sum() == pickups
