"""Trips, tables and lines as analysts have them."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from citybook import InputError
from citybook.flows import (
    expected_drift,
    fit_gravity,
    fit_multilevel,
    forecast_flows,
    read_flows,
    tally,
)
from citybook.flows.distances import grid_km, straight_km
from citybook.flows.evaluation import last_counts

SPLIT = "2022-03-21"
XY = {"origin_xy": ["ax", "ay"], "destination_xy": ["bx", "by"]}


def by_pair(flows):
    return flows.pairs.astype({"origin": str, "destination": str}).set_index(
        ["origin", "destination"]
    )


def touching(table, place):
    return (table["origin"] == place) | (table["destination"] == place)


def forecast_of(flows):
    model = fit_multilevel(flows.pairs, **flows.roles, distance="straight_km")
    closed = flows.places.index[flows.places["idle"]]
    drift = expected_drift(flows)
    return forecast_flows(
        model, flows.pairs, drift=drift, next_exposure="next_exposure", closed=closed
    )


@pytest.fixture
def table(trips, stations):
    pairs = read_flows(trips, places=stations, split=SPLIT).pairs
    return pairs[["origin", "destination", "count", "next_count"]].assign(km=pairs["straight_km"])


def test_trips_in_many_files_and_batches_are_counted_by_period(
    trips, stations, tmp_path, monkeypatch
):
    monkeypatch.setattr(tally, "_BATCH_ROWS", 700)
    trips[:2_000].to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",")
    trips[2_000:].assign(extra=1).to_csv(tmp_path / "b.csv", index=False)
    stations.replace({"id": {"12": "12.0"}}).to_csv(tmp_path / "stations.txt", index=False)
    flows = read_flows(str(tmp_path / "*.csv"), places=tmp_path / "stations.txt", split=SPLIT)
    expected = pd.crosstab([trips["origin"], trips["destination"]], trips["time"] >= SPLIT)
    assert_allclose(by_pair(flows).loc[expected.index, ["count", "next_count"]], expected)
    assert set(flows.places.index) == {"06075", "5379.10", "JC105", "NA", "12", "7", "8", "9"}
    assert not flows.excluded


def test_every_way_of_placing_trips_gives_the_same_flows(trips, stations):
    columns = ["count", "straight_km"]
    expected = read_flows(trips, places=stations).pairs[columns]
    points = gpd.GeoSeries.from_xy(stations["lon"], stations["lat"], crs=4326).to_crs(3857)
    zones = gpd.GeoDataFrame(stations[["id"]], geometry=points.buffer(30))
    unnamed = trips.drop(columns=["origin", "destination"])
    for flows in (
        read_flows(trips, **XY),
        read_flows(unnamed, **XY, places=stations),
        read_flows(unnamed, **XY, places=zones),
    ):
        assert_allclose(flows.pairs[columns], expected, atol=1e-5)
    bare = read_flows(unnamed, **XY).pairs
    assert_allclose(
        np.sort(bare[columns], axis=0), np.sort(expected, axis=0), atol=0.71
    )  # two cells


def test_scattered_positions_are_grouped_into_cells(trips):
    jitter = np.random.default_rng(0).normal(0, 0.004, (len(trips), 4))
    scattered = trips[["ax", "ay", "bx", "by"]] + jitter
    scattered.loc[0, ["ax", "ay"]], scattered.loc[1, ["bx", "by"]] = 0, (-74, 40)
    flows = read_flows(scattered, **XY, cell_km=2)
    assert flows.excluded == {
        "rows with no origin or destination": 1,
        "rows with an end outside the places studied": 1,
    }
    assert flows.pairs["count"].sum() == len(trips) - 2
    assert flows.pairs.loc[~flows.round_trip, "straight_km"].min() == pytest.approx(2, rel=1e-3)
    assert read_flows(scattered, **XY).rule == "cells"


def test_absent_pairs_are_zero_unless_a_table_lists_its_zeros(trips, table, stations):
    from_trips = read_flows(
        trips.query("not (origin == '7' and destination == '8')"), places=stations
    )
    assert (from_trips.absent, by_pair(from_trips).at[("7", "8"), "count"]) == ("zero", 0)
    short = table.drop(index=1)
    assert read_flows(short, count="count", places=stations).absent == "zero"
    short.loc[2, ["count", "next_count"]] = 0
    unobserved = read_flows(short, count="count", places=stations)
    assert (unobserved.absent, unobserved.absent_pairs, len(unobserved.pairs)) == (
        "unobserved",
        1,
        63,
    )
    zero = read_flows(short, count="count", next_count="next_count", places=stations, absent="zero")
    assert by_pair(zero).loc[("7", "8"), ["count", "next_count"]].tolist() == [0, 0]
    with pytest.raises(InputError, match=r'no value of "km" for the 1 pairs.*"absent"'):
        read_flows(table.drop(index=1), count="count", distance=["km"])


def test_unequal_periods_scale_the_forecast_and_the_baseline(trips, stations):
    flows = read_flows(trips, places=stations, split=SPLIT)
    assert flows.calendar.lengths == (20, 10)
    assert_allclose(last_counts(flows.pairs), flows.pairs["count"] / 2)
    total = forecast_of(flows)["forecast"].sum()
    assert total == pytest.approx(flows.pairs["count"].sum() / 2, rel=0.005)


def test_a_gap_and_a_stray_date_add_no_exposure(trips, stations):
    trips = trips[~trips["time"].between("2022-03-05", "2022-03-10")].copy()
    trips.loc[0, "time"], trips.loc[1, "time"] = pd.Timestamp("2088-01-01"), pd.NaT
    flows = read_flows(trips, places=stations, split=SPLIT)
    assert flows.calendar.lengths == (15, 10)
    assert flows.excluded == {"rows with no date": 1, "rows with a stray date": 1}


def test_a_station_that_opens_part_way_is_not_in_low_demand(trips, stations):
    late = trips[~(touching(trips, "7") & (trips["time"] < "2022-03-16"))]
    flows = read_flows(late, places=stations, split=SPLIT)
    rows = touching(flows.pairs, "7")
    assert flows.places["opened"].dropna().to_dict() == {"7": pd.Timestamp("2022-03-16")}
    assert_allclose(flows.pairs["exposure"], np.where(rows, 0.25, 1))
    actual = flows.pairs.loc[rows, "next_count"].sum()
    for predicted in (forecast_of(flows)["forecast"], last_counts(flows.pairs)):
        assert predicted[rows].sum() == pytest.approx(actual, rel=0.2)


def test_a_station_seen_only_in_the_forecast_is_predicted_for_its_open_days(trips, stations):
    late = trips[~(touching(trips, "7") & (trips["time"] < "2022-03-26"))]
    flows = read_flows(late, places=stations, split=SPLIT)
    new = flows.pairs[touching(flows.pairs, "7")]
    assert flows.adjusted["places with no trips in the first period"] == 1
    assert_allclose(new[["exposure", "next_exposure"]], [[0, 0.25]] * 15)
    assert last_counts(new).isna().all()
    predicted = forecast_of(flows).loc[new.index, "forecast"]
    assert predicted.sum() == pytest.approx(new["next_count"].sum(), rel=0.2)


def test_the_second_period_has_no_say_in_the_forecast(trips, stations):
    thinned = trips[(trips["time"] < SPLIT) | (trips["origin"] < "8")]
    one, other = (
        forecast_of(read_flows(t, places=stations, split=SPLIT)) for t in (trips, thinned)
    )
    assert_frame_equal(one, other)


def test_drift_is_found_from_the_dates(trips, stations):
    """Halving the first half's trips is a change of log 2, scaled by the root of 1.5."""
    thinned = trips[(trips["time"] >= "2022-03-11") | (trips.index % 2 > 0)]
    drift = expected_drift(read_flows(thinned, places=stations, split=SPLIT))
    assert drift == pytest.approx(np.log(2) * 1.5**0.5, abs=0.1)


def test_trips_with_no_station_or_an_unknown_one_are_counted(trips, stations):
    trips.loc[:2, "origin"], trips.loc[3:4, "destination"] = None, "404"
    flows = read_flows(trips, places=stations)
    assert flows.excluded == {
        "rows with no origin or destination": 3,
        "rows with an end outside the places studied": 2,
    }
    assert (flows.unknown, flows.trips_left_out) == (["404"], 5)


def test_one_id_in_two_places_goes_where_most_of_its_trips_are(trips, stations):
    trips.loc[(trips["origin"] == "7") & (trips.index < 900), "ax"] += 0.02
    flows = read_flows(trips, **XY)
    assert flows.adjusted == {"ids found in two places, put where most of their trips are": 1}
    assert flows.places.at["7", "lon"] == pytest.approx(stations.at[5, "lon"])


def test_zeros_between_unconnected_networks_do_not_pass_for_distance(trips, stations):
    west = stations.nsmallest(4, "lon")["id"]
    flows = read_flows(
        trips[trips["origin"].isin(west) == trips["destination"].isin(west)], places=stations
    )
    assert {frozenset(group) for group in flows.networks} >= {frozenset(west)}
    fit = fit_gravity(flows.pairs, **flows.roles, distance="straight_km")
    assert len(fit.separated) == 32
    assert abs(fit.coefficients.at["straight_km", "estimate"]) < 0.05


def test_a_table_needs_no_positions_and_keeps_missing_counts_missing(table):
    table = pd.concat([table, table[1:2]], ignore_index=True)
    table.loc[2, "count"], table.loc[3, "km"] = np.nan, np.nan
    flows = read_flows(table, count="count", next_count="next_count")
    assert (flows.shapes, flows.distances) == (None, ["km"])
    assert flows.pairs.at[1, "count"] == 2 * table.at[1, "count"]
    assert np.isnan(flows.pairs.at[2, "count"])
    assert flows.excluded == {"rows with a missing distance or predictor": 1}
    assert flows.adjusted["rows added to another of the same pair"] == 1


@pytest.mark.parametrize("crs", [4326, 3857])
def test_lines_give_places_and_route_lengths(table, stations, crs):
    spot = stations.set_index("id")[["lon", "lat"]]
    start, end = (spot.loc[table[side]].to_numpy() for side in ("origin", "destination"))
    corner = np.column_stack([start[:, 0], end[:, 1]])
    lines = gpd.GeoDataFrame(
        table, geometry=shapely.linestrings(np.stack([start, corner, end], 1)), crs=4326
    )
    lines = lines[table["km"] > 0].to_crs(crs)
    flows = read_flows(lines, count="count", grid_bearing=0)
    assert flows.distances == ["straight_km", "grid_km", "route_km"]
    assert_allclose(flows.pairs["straight_km"], lines["km"], rtol=1e-6)
    assert_allclose(flows.pairs["route_km"], flows.pairs["grid_km"], rtol=1e-3)


def test_distances_have_their_closed_forms():
    places = pd.DataFrame({"lon": [179.5, -179.5], "lat": [0.0, 0.0]})
    ends, degree = (np.array([0]), np.array([1])), 6378.137 * np.pi / 180
    assert straight_km(places, *ends) == pytest.approx(degree)
    assert grid_km(places, *ends, 90) == pytest.approx(degree)
    assert grid_km(places, *ends, 45) == pytest.approx(degree * np.sqrt(2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"origin": "orign"}, 'Did you mean "origin"'),
        ({"split": "2023-01-01"}, "run from 2022-03-01 to 2022-03-30"),
        ({"origin_xy": ["lat", "lon"], "destination_xy": ["bx", "by"]}, "longitude first"),
        ({"origin_xy": ["ax", "ay"]}, "Set both"),
        ({"distance": ["straight"]}, "needs positions"),
        ({"distance": ["grid"], **XY}, 'needs "grid_bearing"'),
        ({"next_count": "ax"}, 'goes with "count"'),
        (
            {"places": pd.DataFrame({"id": ["6075"], "lon": 2, "lat": 48})},
            '"06075".* not among "6075"',
        ),
    ],
)
def test_mistakes_are_named(trips, options, message):
    with pytest.raises(InputError, match=message):
        read_flows(trips, **options)


def test_a_table_is_not_mistaken_for_trips(table):
    with pytest.raises(InputError, match='Set the parameter "count"'):
        read_flows(table.rename(columns={"count": "people"}))


def test_too_few_and_too_many_places_are_refused(trips):
    with pytest.raises(InputError, match="too small"):
        read_flows(trips[trips["origin"] == "7"])
    ring = np.tile(np.arange(3_000), 2)
    with pytest.raises(InputError, match="up to 2,236 places will work"):
        read_flows(pd.DataFrame({"origin": ring, "destination": (ring + 1) % 3_000}))
