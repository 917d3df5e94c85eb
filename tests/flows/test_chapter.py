"""The chapter from end to end, and on real files, with answers worked out by another route."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from citybook.common.geography import distance_km
from citybook.flows import fit_multilevel, read_flows, simulate_trips

DEFAULT_DATA = re.compile("taxi|manhattan|yellow|new york", re.IGNORECASE)
BAY_ENDS, JERSEY_ENDS = ["Start Terminal", "End Terminal"], ["start station id", "end station id"]
slow = pytest.mark.slow


def output(run, name):
    ids = dict.fromkeys(["origin", "destination", "place"], str)
    return pd.read_csv(run.folder / "tables" / f"{name}.csv", dtype=ids)


def naive_error(trips, ends, later, ratio):
    """Last counts' RMSE over every pair of the stations that the first period has."""
    counts = pd.crosstab([trips[end] for end in ends], later)
    known = np.unique(trips.loc[~later, ends])
    counts = counts.reindex(pd.MultiIndex.from_product([known, known]), fill_value=0)
    return np.sqrt(((counts[False] * ratio - counts[True]) ** 2).mean())


def test_the_whole_chapter_on_a_small_record(run_chapter, tmp_path):
    trips = simulate_trips(6, days=42).astype({"origin": str, "destination": str})
    trips.replace("3", "=<script>*$x$*").to_csv(tmp_path / "trips.csv", index=False)
    run = run_chapter("flows", full=True, data=tmp_path / "trips.csv", distance="km", horizon=14)
    forecast = output(run, "next-period")
    assert {"origin", "destination", "forecast", "lower", "upper"} <= set(forecast)
    assert forecast["forecast"].sum() == pytest.approx(trips["count"].sum() / 3, rel=0.15)
    assert "'=<script>*$x$*" in set(forecast["origin"])
    assert "in the 14 days from 12 February 2024" in run.text
    assert "Same flows: True" in run.text
    assert not (run.folder / "maps").exists()


@slow
def test_san_francisco(run_chapter, published):
    run = run_chapter("flows", data="san-francisco")
    assert output(run, "published")["agrees"].tolist() == [True] * 10
    assert "7 stations: 90, 91, 95, 96, 97, 98 and 99" in run.text
    assert run.results["values"]["coverage"] == pytest.approx(0.6, abs=0.02)  # as the chapter says
    assert not DEFAULT_DATA.search(run.text)


@slow
def test_austria_is_tested_on_hidden_pairs(run_chapter, published):
    run = run_chapter("flows", data="austria")
    assert output(run, "published")["agrees"].tolist() == [True] * 14
    assert run.results["excluded"] == {"rows of round trips": 9}
    assert 0.78 < run.results["values"]["coverage"] < 0.85  # as the chapter says


@slow
def test_bay_area_trips_and_a_planned_station(run_chapter, user_files, tmp_path):
    path = user_files / "bay_area_trips_2013-09.csv"
    (tmp_path / "plan.csv").write_text("change,place,lon,lat\nopen,Mission Bay,-122.392,37.774\n")
    files = {"places": user_files / "bay_area_stations.csv", "scenario": tmp_path / "plan.csv"}
    ends = dict(zip(["origin", "destination"], BAY_ENDS, strict=True))
    run = run_chapter("flows", data=path, **ends, split="2013-09-15", **files)
    trips, values = pd.read_csv(path), run.results["values"]
    day = pd.to_datetime(trips["Start Date"])
    later = day >= "2013-09-15"
    assert (values["trips"], values["next_trips"]) == ((~later).sum(), later.sum())
    assert values["rmse_last_counts"] == pytest.approx(naive_error(trips, BAY_ENDS, later, 16 / 17))
    assert output(run, "backtests")["actual"].iloc[-1] == (day >= "2013-09-24").sum()
    assert values["forecast_lower"] < (day >= "2013-09-24").sum() < values["forecast_upper"]
    assert len(gpd.read_file(run.folder / "maps/forecast.gpkg")) == 70**2
    assert re.search(r"Mission Bay would have about \d+ departures \(\d+ to", run.text)
    assert output(run, "scenario-places")["change"].sum() == pytest.approx(0, abs=1e-3)
    assert not DEFAULT_DATA.search(run.text)


@slow
def test_jersey_city_trips(run_chapter, user_files):
    path = user_files / "citibike_jersey_city_2020-04.csv"
    run, trips = run_chapter("flows", data=path, split="2020-04-16"), pd.read_csv(path)
    expected = naive_error(trips, JERSEY_ENDS, trips["starttime"] >= "2020-04-16", 1)
    assert run.results["values"]["rmse_last_counts"] == pytest.approx(expected)
    assert run.results["values"]["rmse_forecast"] < expected
    last_week = trips.loc[trips["starttime"] >= "2020-04-24", JERSEY_ENDS[0]].astype(str)
    places = output(run, "next-period-places").set_index("place")
    assert places["last"][lambda last: last > 0].to_dict() == last_week.value_counts().to_dict()
    assert "Morningside Ave & W 123 St" in run.text


@slow
def test_new_yorks_counties_with_real_masses(run_chapter, user_files):
    path, places = (
        user_files / "ny_county_commuting_2011.csv",
        user_files / "ny_counties_2011.geojson",
    )
    run = run_chapter(
        "flows", data=path, count="flow", places=places, masses="population", decay="power"
    )
    total, forecast = pd.read_csv(path)["flow"].sum(), output(run, "forecast")
    assert len(forecast) == 62**2
    assert_allclose(forecast[["count", "model", "forecast"]].sum(), total, rtol=1e-4)
    people = gpd.read_file(places).set_index("tile_id")["population"]
    leaving = forecast.groupby("origin")["count"].sum()[people.index]
    power = sm.GLM(leaving, sm.add_constant(np.log(people)), sm.families.Poisson()).fit().params
    assert f"10% more population sends {1.1 ** power.iloc[1] - 1:.1%} more" in run.text
    assert output(run, "new-places").eval("forecast / actual").between(1 / 3, 3).all()


@slow
def test_yellow_cabs_with_only_coordinates(run_chapter, user_files):
    path = user_files / "yellow_tripdata_2015-01.csv"
    placed = (pd.read_csv(path).filter(like="longitude") != 0).all(axis=1)
    assert run_chapter("flows", data=path).results["values"]["trips"] == placed.sum()


@slow
def test_shorter_crossings_in_leeds_agree_with_balancing_by_hand(run_chapter, user_files, tmp_path):
    path, places = user_files / "leeds_commuting_2011.csv", user_files / "leeds_zones_2011.geojson"
    centres = gpd.read_file(places).set_index("geo_code").to_crs(27700).centroid.sort_index()
    north, ids = (centres.y > centres.y.median()).to_numpy(), centres.index
    changes = [("distance", a, b, 0.8) for a in ids[north] for b in ids[~north]]
    changes = pd.DataFrame(changes, columns=["change", "place", "to", "factor"])
    changes.to_csv(tmp_path / "changes.csv", index=False)
    options = {"origin": "O", "destination": "D", "count": "all", "decay": "power"}
    run = run_chapter(
        "flows", data=path, places=places, scenario=tmp_path / "changes.csv", **options
    )
    trips = pd.read_csv(path).pivot(index="O", columns="D", values="all").fillna(0).to_numpy()
    found = output(run, "scenario").pivot(index="origin", columns="destination")
    before, after = (found[when].to_numpy(float) for when in ("before", "after"))
    slopes = output(run, "coefficients").set_index(["model", "term"])["estimate"]
    slope = slopes["Fixed effects, power decay", "log(straight_km)"]
    expected = before * np.where(north[:, None] != north, 0.8**slope, 1)
    for _ in range(500):
        expected *= (trips.sum(axis=1) / expected.sum(axis=1))[:, None]
        expected *= trips.sum(axis=0) / expected.sum(axis=0)
    for axis in (0, 1):
        assert_allclose(after.sum(axis=axis), trips.sum(axis=axis), rtol=1e-6)
    assert_allclose(after, expected, rtol=1e-6)


@slow
@pytest.mark.parametrize("name", ["bay_area_trips_2013-09", "citibike_jersey_city_2020-04"])
def test_a_station_left_out_is_predicted_better_than_by_its_three_nearest(user_files, name):
    options = {}
    if name.startswith("bay"):
        options = dict(zip(["origin", "destination"], BAY_ENDS, strict=True))
        options["places"] = user_files / "bay_area_stations.csv"
    flows = read_flows(user_files / f"{name}.csv", **options)
    pairs, places, misses = flows.pairs, flows.places.query("departures > 0"), []
    for station, own in places.iterrows():
        rest = pairs[(pairs["origin"] != station) & (pairs["destination"] != station)]
        shape = {"distance": "straight_km", "decay": "curved"}
        fit = fit_multilevel(rest, **flows.roles, **shape, places=flows.described)
        others = places.drop(station)
        nearest = distance_km(own["lon"], own["lat"], others["lon"], others["lat"]).argsort()[:3]
        ours = fit.predict(pairs[pairs["origin"] == station]).sum()
        misses.append(
            np.array([ours, others["departures"].iloc[nearest].mean()]) - own["departures"]
        )
    for power in (1, 2):
        ours, simple = (np.abs(misses) ** power).mean(axis=0)
        assert ours < simple
