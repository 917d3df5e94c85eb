"""The forecast of the period to come, against simulated truth and on the bundled trips."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from citybook import InputError
from citybook.common.resources import book_root
from citybook.flows import (
    balance,
    coverage,
    expected_drift,
    fit_multilevel,
    forecast_period,
    read_flows,
    simulate_flows,
    simulate_trips,
)
from citybook.flows.evaluation import judge_backtests


def read(trips, **options):
    return read_flows(trips, count="count", distance="km", **options)


def outcome(trips, flows, start):
    later = trips[trips["time"] >= start].astype({"origin": str, "destination": str})
    sums = later.groupby(["origin", "destination"])["count"].sum()
    ends = pd.MultiIndex.from_frame(flows.pairs[["origin", "destination"]].astype(str))
    return pd.Series(sums.reindex(ends).to_numpy(), flows.pairs.index)


WORLDS = [(0.05, 0.1, 1), (-0.08, 0.2, 5), (0, 0, 0.3), (0.1, 0.05, 10), (0.02, 0.1, 0.1)]


@pytest.mark.parametrize(
    ("trend", "drift", "daily", "runs"),
    [(*WORLDS[0], 4), *(pytest.param(*world, 12, marks=pytest.mark.slow) for world in WORLDS)],
)
def test_the_month_after_a_simulated_record(trend, drift, daily, runs):
    """The truth comes from days that were never read, so this also tests the backtests."""
    scores = []
    for seed in range(runs):
        trips = simulate_trips(20, days=308, daily_count=daily, trend=trend, drift=drift, seed=seed)
        flows = read(trips, end="2024-10-06")
        outlook = forecast_period(flows, decay="exponential")
        actual, pairs = outcome(trips, flows, outlook.start), outlook.pairs
        leaving = actual.groupby(flows.pairs["origin"], observed=False).sum()
        leaving = leaving.set_axis(flows.places.index)
        judged = judge_backtests(outlook)
        scores.append(
            {
                "ours": ((pairs["forecast"] - actual) ** 2).mean(),
                "last": ((pairs["last"] - actual) ** 2).mean(),
                "busy": coverage(pairs.nlargest(38, "forecast"), actual)["fair"].mean(),
                "places": leaving.between(outlook.places["lower"], outlook.places["upper"]).mean(),
                "backtest_pairs": judged.pairs.share,
                "backtest_places": judged.places.share,
            }
        )
    means = pd.DataFrame(scores).mean()
    assert means["ours"] < means["last"]
    assert means.drop(["ours", "last", "places"]).between(0.85, 0.95).all()
    assert 0.8 < means["places"] < 0.97  # a run's places miss together, so this is of a few cases


def test_backtests_on_the_bundled_trips():
    folder = book_root() / "data/manhattan-taxi"
    flows = read_flows(
        str(folder / "trips-*.parquet"), places=folder / "zones.parquet", grid_bearing=29
    )
    judged = judge_backtests(forecast_period(flows))
    assert judged.gain.outcome == "better"
    assert 0.85 < judged.pairs.share < 0.95
    assert 0.85 < judged.places.share < 0.95


def test_a_backtest_sees_nothing_of_its_own_spell_or_any_later():
    trips = simulate_trips(8, days=56, daily_count=3)
    changed = trips.assign(count=trips["count"] * np.where(trips["time"] >= "2024-02-12", 2, 1))
    before, after = (forecast_period(read(t), horizon=7).backtests for t in (trips, changed))
    seen = before["start"] <= "2024-02-12"
    columns = ["forecast", "lower", "upper", "last"]
    assert before[seen][columns].equals(after[seen][columns])
    assert (after["forecast"] > 1.05 * before["forecast"])[~seen].all()


def test_pairs_add_up_to_places_and_to_the_total_and_weekends_are_quieter():
    flows = read(simulate_trips(8, days=54, daily_count=20, drift=0))  # it ends on a Friday
    weekend, week = (forecast_period(flows, horizon=days) for days in (2, 7))
    assert weekend.total["forecast"] / week.total["forecast"] == pytest.approx(1.5 / 7, rel=0.03)
    by_origin = week.pairs.groupby(flows.pairs["origin"], observed=False)["forecast"].sum()
    assert_allclose(week.places["forecast"], by_origin)
    assert week.places["arrivals_forecast"].sum() == pytest.approx(week.total["forecast"])


def test_a_closed_station_is_not_forecast_and_a_late_one_is_in_full():
    trips = simulate_trips(10, days=84, daily_count=3, drift=0)
    whole = forecast_period(read(trips)).places
    touches = lambda place: (trips[["origin", "destination"]] == place).any(axis=1)  # noqa: E731
    shut = touches(3) & (trips["time"] > "2024-03-14") | touches(5) & (trips["time"] < "2024-03-01")
    places = forecast_period(read(trips.assign(count=trips["count"].mask(shut, 0)))).places
    assert places.index[places["status"] != "open"].tolist() == ["3"]
    assert (places.loc["3", ["forecast", "upper", "arrivals_forecast"]] == 0).all()
    assert places.at["5", "forecast"] == pytest.approx(whole.at["5", "forecast"], rel=0.3)


def test_a_station_that_shuts_every_weekend_is_open():
    trips = simulate_trips(6, days=29, daily_count=9)  # it ends on a Monday
    shut = (trips[["origin", "destination"]] == 2).any(axis=1)
    shut &= trips["time"].dt.day_of_week.isin([5, 6, 0])
    outlook = forecast_period(read(trips.assign(count=trips["count"].mask(shut, 0))))
    assert (outlook.places["status"] == "open").all()


@pytest.mark.parametrize("drift", [0.1, 0.35])
def test_two_undated_periods_measure_their_drift_and_one_assumes_it(drift):
    table = simulate_flows(40, mean_count=400, drift=drift)
    outlook = forecast_period(read(table, next_count="next_count"), decay="exponential")
    assert outlook.basis == "measured"
    assert 0.8 * drift < outlook.drift["pair"] < 1.7 * drift
    assert outlook.total["forecast"] == pytest.approx(table["next_count"].sum(), rel=0.02)
    assert forecast_period(read(table)).basis == "assumed"
    assert forecast_period(read(table), drift=0.5).basis == "stated"


def test_the_drift_to_expect_comes_from_the_first_period():
    trips = simulate_trips(15, days=196, daily_count=10, drift=0.3)
    assert 0.15 < expected_drift(read(trips, split="2024-06-17")) < 0.4


@pytest.mark.parametrize(
    ("options", "message"),
    [({"horizon": 7}, "needs dates"), ({"held_out": True}, "no second"), ({"drift": -1}, "drift")],
)
def test_what_cannot_be_forecast_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        forecast_period(read(simulate_flows(6)), **options)


def test_a_new_place_borrows_from_its_neighbours_and_its_attributes(roles):
    generator = np.random.default_rng(0)
    places = pd.DataFrame(generator.uniform(0, 0.1, (60, 2)), columns=["lon", "lat"])
    places["docks"] = generator.lognormal(3, 0.5, 60)
    level = (places["docks"] / 20 * np.exp(20 * places["lon"])).to_numpy()
    start, end = np.nonzero(~np.eye(60, dtype=bool))
    km = 111 * np.hypot(*(places.values[start, :2] - places.values[end, :2]).T)
    table = pd.DataFrame({"origin": start, "destination": end, "km": km})
    table["count"] = generator.poisson(5 * level[start] * level[end] * np.exp(-0.1 * km))
    seen, new = table[(start >= 12) & (end >= 12)], table[(start < 12) & (end >= 12)]
    errors = []
    for known in (None, places[["lon", "lat"]], places):
        fit = fit_multilevel(seen, **roles, distance="km", places=known)
        totals = new.assign(predicted=fit.predict(new)).groupby("origin").sum()
        errors.append(np.log(totals["predicted"] / totals["count"]).pow(2).mean())
    assert errors[0] > 1.3 * errors[1] > 5 * errors[2]


@pytest.mark.parametrize("staying", [0.1, 0.7, 0.95])
def test_a_remote_new_place_has_its_neighbours_total_however_many_stay_at_home(roles, staying):
    places = pd.DataFrame(np.random.default_rng(0).uniform(0, 0.3, (25, 2)), columns=["lon", "lat"])
    places.loc[0] = 0.6, 0.15
    km = 111 * np.hypot(*(places.values[:, None] - places.values).T)
    table = pd.DataFrame(np.ndindex(25, 25), columns=["origin", "destination"])
    weights = np.exp(-0.15 * km) * (km > 0)
    weights += np.eye(25) * weights.sum(axis=1).mean() * staying / (1 - staying)
    totals = {f"{side}_totals": pd.Series(1e4, places.index) for side in table}
    table = table.assign(km=km.ravel(), seed=weights.ravel())
    flows = balance(table, flow="seed", origin="origin", destination="destination", **totals)
    table["count"] = flows.round()
    seen = table.query("origin > 0 and destination > 0")
    fit = fit_multilevel(seen, **roles, distance="km", places=places)
    for side in ("origin", "destination"):
        assert fit.predict(table[table[side] == 0]).sum() == pytest.approx(1e4, rel=0.05)


def test_a_day_of_the_week_with_no_trips_yet_is_not_ruled_out():
    trips = simulate_trips(6, days=14, daily_count=0.3, seed=0)
    quiet_day = (trips["time"].max() + pd.Timedelta(days=2)).day_of_week
    trips.loc[trips["time"].dt.day_of_week == quiet_day, "count"] = 0
    one, two = (forecast_period(read(trips), horizon=days).total["forecast"] for days in (1, 2))
    assert 1.01 * one < two < 1.3 * one
