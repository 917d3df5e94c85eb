import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from citybook import InputError, taxi
from citybook.common.distributions import NegativeBinomial
from citybook.inputs.datasets import datasets
from citybook.taxi.intervals import bounds, dispersion_needed
from citybook.taxi.special_days import special_days

RATES = taxi.simulate_rates(8, mean=30, seed=1)


def city(scale, rates=RATES, dispersion=1e-9, seed=0):
    """Counts from 1 January 2024, with the rates scaled by day, or by day and zone."""
    scale = np.asarray(scale, float).reshape(len(scale), 1, -1)
    mean = np.tile(rates.reshape(7, 24, -1), (len(scale) // 7, 1, 1)) * scale
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.gamma(1 / dispersion, mean * dispersion)).reshape(-1, *rates.shape)
    return replace(taxi.simulate_weeks(rates, len(counts)), counts=counts.astype(np.int32))


def relative(forecast, rates=RATES):
    """The forecast over the unscaled rates, by day and zone."""
    daily = forecast.hours["forecast"].to_numpy().reshape(rates.shape[1], -1, 24).sum(axis=2).T
    return daily / rates.reshape(7, 24, -1).sum(axis=1)


def test_the_tables_have_every_zone_and_hour_and_add_up():
    forecast = taxi.forecast_demand(city(np.ones(42)), days=10)
    hours, days = forecast.hours, forecast.days
    assert list(hours) == ["zone", "hour", "forecast", "lower", "upper"]
    assert list(days) == ["day", "forecast", "lower", "upper"]
    assert hours["hour"].unique().tolist() == list(
        pd.date_range("2024-02-12", periods=240, freq="h")
    )
    assert len(hours) == 8 * 240
    by_day = hours.groupby(hours["hour"].dt.normalize())["forecast"].sum()
    assert by_day.tolist() == pytest.approx(days["forecast"].tolist())
    assert forecast.total["forecast"] == pytest.approx(by_day.sum())
    assert all(t["forecast"].between(t["lower"], t["upper"]).all() for t in (hours, days))
    assert pickle.loads(pickle.dumps(forecast)).hours.equals(hours)
    assert len(repr(forecast).splitlines()) < 12


def test_a_backtest_week_is_what_the_earlier_record_would_have_forecast():
    weeks = city(np.random.default_rng(0).gamma(30, 1 / 30, 84), dispersion=0.05)
    whole, earlier = (taxi.forecast_demand(w, holidays="US") for w in (weeks, weeks[:8]))
    replayed = whole.past_days.set_index("day").loc[earlier.days["day"]]
    assert replayed["forecast"].tolist() == pytest.approx(earlier.days["forecast"].tolist(), 1e-5)
    assert replayed["upper"].tolist() == pytest.approx(earlier.days["upper"].tolist(), abs=1)
    last = whole.past_weeks.iloc[-1]
    assert last["four_week_error"] == pytest.approx(
        np.abs(weeks.counts[-5:-1].mean(axis=0) - weeks.counts[-1]).sum()
    )
    assert last["last_week_error"] == np.abs(weeks.counts[-2] - weeks.counts[-1]).sum()


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(s, marks=pytest.mark.slow) for s in range(6, 40))]
)
def test_forecasts_are_unbiased_and_covered_across_sizes_spreads_and_drifts(seed):
    rng = np.random.default_rng(seed)
    zones, mean, dispersion, weather, drift = np.exp(
        rng.uniform(np.log([3, 0.1, 0.005, 0.02, 0.002]), np.log([40, 500, 0.8, 0.2, 0.02]))
    )
    rates = taxi.simulate_rates(int(zones), mean=mean, seed=seed)
    level = np.exp(rng.normal(0, drift, (364, int(zones))).cumsum(axis=0))
    scale = level * rng.gamma(weather**-2, weather**2, (364, 1))
    forecast = taxi.forecast_demand(city(scale, rates, dispersion, seed))
    verdict, weeks = taxi.judge_forecast(forecast), forecast.past_weeks
    assert weeks["forecast"].sum() == pytest.approx(weeks["actual"].sum(), rel=0.04)
    assert verdict.gains["four_week"].gain > 0
    assert 0.84 < verdict.coverage["days"].share < 0.97
    if weeks["busy_hours"].sum() > 2000:
        assert 0.87 < verdict.coverage["busy_hours"].share < 0.93


def test_growth_is_followed():
    forecast = taxi.forecast_demand(city(1.03 ** (np.arange(210) / 7)))
    assert relative(forecast).mean() == pytest.approx(1.03**30.5, rel=0.06)


@pytest.mark.parametrize("size", [0.0, 0.2, 4, 1000])
@pytest.mark.parametrize("day", [-1, -4])
def test_one_odd_day_hardly_moves_next_week(size, day):
    scale = np.ones((84, 8))
    scale[day, :4] = size
    assert relative(taxi.forecast_demand(city(scale))) == pytest.approx(1, abs=0.15)


def test_zones_open_close_and_come_back():
    scale = np.ones((140, 8))
    scale[:-10, 0] = scale[-10:, 1] = scale[-40:-5, 2] = scale[:-4, 3] = 0
    forecast = taxi.forecast_demand(city(scale))
    assert forecast.closed.tolist() == ["2"]
    assert relative(forecast).mean(axis=0) == pytest.approx([1, 0, 1, 1, 1, 1, 1, 1], abs=0.15)


def test_blank_hours_are_not_zeros():
    weeks = city(np.ones(84))
    watched = np.ones(weeks.counts.shape, np.float32)
    watched[-2:, :, 0] = watched[:-2, :, 1] = watched[-5:, :, 2] = watched[5] = 0
    counts = weeks.counts * (watched > 0)
    forecast = taxi.forecast_demand(replace(weeks, counts=counts, exposure=watched))
    assert forecast.closed.tolist() == ["3"]
    assert relative(forecast).mean(axis=0) == pytest.approx([1, 1, 0, 1, 1, 1, 1, 1], abs=0.06)


@pytest.mark.parametrize("effect", [0.3, 2.5])
def test_the_users_own_dates_are_learned(effect):
    scale, special = np.ones(140), np.array([23, 51, 79, 107, 142])
    scale[special[:-1]] = effect
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(special, unit="D")
    forecast = taxi.forecast_demand(city(scale), holidays=dates)
    by_day = relative(forecast).mean(axis=1)
    assert by_day[2] == pytest.approx(effect, rel=0.12)
    assert by_day[[0, 4, 5, 6]] == pytest.approx(1, abs=0.04)
    assert forecast.occasions.index.tolist() == [dates[-1]]


def test_a_first_holiday_is_most_of_the_way_to_a_sunday():
    rates = RATES * np.where(np.arange(168) < 120, 1, 0.3)[:, None]
    weeks = replace(
        city(np.ones(42), rates), starts=pd.date_range("2024-04-15", periods=6, freq="7D")
    )
    monday = [
        relative(taxi.forecast_demand(weeks, holidays=h), rates)[0].mean() for h in ("US", None)
    ]
    assert 0.3 < monday[0] < 0.6 < 0.95 < monday[1]


def test_the_days_round_a_holiday():
    days = special_days(pd.date_range("2019-11-26", "2019-12-02"), "us")
    assert days.kind.tolist() == ["", "beside", "holiday", "bridge", "beside", "", ""]
    assert days.name[2] == "Thanksgiving Day"
    assert days.like[1, [3, 12, 22]].tolist() == [2, 2, 4]
    assert days.like[2, [3, 12, 22]].tolist() == [5, 6, 6]
    both = special_days(pd.date_range("2024-01-29", periods=3), "NZ-AUK, 2024-01-31")
    assert both.kind.tolist() == ["holiday", "bridge", "own"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holidays": "XX"}, 'no country "XX"'),
        ({"holidays": "NZ-AUCK"}, "AUK"),
        ({"holidays": ["25/12/2024"]}, "2019-01-31"),
        ({"days": 0}, "at least 1"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        taxi.forecast_demand(city(np.ones(7)), **options)


def test_a_record_needs_every_day_of_the_week_and_a_backtest_needs_three_weeks():
    week = city(np.ones(7))
    assert relative(taxi.forecast_demand(week)).mean() == pytest.approx(1, abs=0.03)
    assert taxi.judge_forecast(taxi.forecast_demand(city(np.ones(14)))) is None
    assert (
        taxi.judge_forecast(taxi.forecast_demand(city(np.ones(21)))).gains["four_week"].outcome
        == "too few"
    )
    with pytest.raises(InputError, match="each day of the week"):
        taxi.forecast_demand(
            replace(week, exposure=week.exposure * (np.arange(168) < 100)[:, None])
        )


def test_the_simple_rule_is_said_to_win_where_it_does():
    rates = np.random.default_rng(0).gamma(0.3, 3000, (12, 168, 2)).repeat(2, axis=0)
    weeks = replace(taxi.simulate_weeks(rates[0], 24), counts=rates.astype(np.int32))
    assert taxi.judge_forecast(taxi.forecast_demand(weeks)).gains["last_week"].gain < 0


def test_the_week_in_which_demand_fell_is_named_as_a_miss():
    path = Path(__file__).parent / "cases/holiday-week/hours.csv"
    pickups = taxi.count_pickups(path, time="hour", zone="zone", count="count")
    weekly = pd.read_csv(path, parse_dates=["hour"]).resample("W-SUN", on="hour")["count"].sum()
    [worst] = taxi.judge_forecast(taxi.forecast_demand(pickups)).missed.itertuples()
    assert (worst.week, worst.actual) == (pd.Timestamp("2025-03-24"), weekly.min())


@pytest.mark.parametrize("dispersion", [1e-4, 0.02, 0.3])
def test_the_bounds_are_the_negative_binomials_and_can_be_inverted(dispersion):
    mean = np.geomspace(3, 5000, 30)
    exact = NegativeBinomial(mean, np.full(30, 1 / dispersion))
    lower, upper = bounds(mean, dispersion)
    assert (np.abs(lower - exact.quantile(0.05)) <= 1 + 0.04 * mean).all()
    assert (np.abs(upper - exact.quantile(0.95)) <= 1 + 0.04 * mean).all()
    for inside, outside in ((lower, lower - 1), (upper, upper + 1)):
        assert (dispersion_needed(mean, inside) <= dispersion).all()
        assert (dispersion_needed(mean, outside.clip(0)) > dispersion)[outside >= 0].all()


def test_the_coming_clock_change_is_allowed_for():
    hours = pd.date_range("2024-09-30", "2024-10-24 23:00", freq="h")
    rows = pd.DataFrame({"time": hours, "zone": "A", "count": 100})
    forecast = taxi.forecast_demand(taxi.count_pickups(rows, timezone="Europe/Paris")).by_zone["A"]
    assert forecast["2024-10-27 01:00":"2024-10-27 03:00"].tolist() == pytest.approx(
        [100, 200, 100], rel=0.01
    )


@pytest.mark.parametrize("name", ["auckland", "manhattan-2019"])
def test_real_weeks_are_forecast_a_tenth_better_than_by_the_four_week_mean(name, request):
    if name == "manhattan-2019":
        request.getfixturevalue("published")
    values = datasets()[name].open()
    reading = {k: values[k] for k in ("time", "zone", "count", "timezone") if k in values}
    pickups = taxi.count_pickups(values["data"], **reading)
    verdict = taxi.judge_forecast(taxi.forecast_demand(pickups, holidays=values["holidays"]))
    assert verdict.gains["four_week"].gain > 0.1
    assert 0.87 < verdict.coverage["busy_hours"].share < 0.93
    assert 0.85 < verdict.coverage["days"].share < 0.95


@pytest.mark.parametrize("shut", [0, 6])
def test_a_holiday_is_sane_for_places_that_shut_one_day_a_week(shut):
    rates = RATES * (np.arange(168) // 24 != shut)[:, None]
    forecast = taxi.forecast_demand(city(np.ones(49), rates), holidays="US")  # Monday is one
    usual = RATES.sum() / 7
    assert forecast.days["forecast"][0] < 1.25 * usual
    assert forecast.days["forecast"][2:5].tolist() == pytest.approx([usual] * 3, rel=0.1)


@pytest.mark.parametrize("seed", range(30))
def test_wild_records_give_finite_forecasts_inside_their_ranges(seed):
    rng = np.random.default_rng(seed)
    days, zones = 7 * rng.choice([1, 2, 3, 15]), rng.choice([1, 2, 12])
    rates = 10 ** rng.uniform(-3, 4) * rng.gamma(rng.choice([0.05, 5]), 1, (168, zones))
    scale = rng.choice([1, 1, 1, 0, 20], (days // 7, zones)).repeat(7, axis=0)
    weeks = city(scale, rates, 10 ** rng.uniform(-3, 0.8), seed)
    hours = taxi.forecast_demand(weeks, 30, "US").hours
    assert hours["forecast"].between(hours["lower"], hours["upper"]).all()
    assert (
        hours["forecast"].max() <= 2.01 * weeks.counts.reshape(days, 24, -1).sum(axis=1).max() + 5
    )


@pytest.mark.parametrize(("before", "after"), [(1, 0), (0, 1), (1, 3)])
def test_a_new_weekly_timetable_is_mostly_learned_within_a_month(before, after):
    scale = np.ones((140, 8))
    scale[2::7, 0], scale[-26::7, 0] = before, after
    week = relative(taxi.forecast_demand(city(scale)))[:, 0]
    assert 0.5 < (week[2] - before) / (after - before) < 1.2
    assert np.delete(week, 2) == pytest.approx(1, abs=0.15)


def test_a_zone_may_open_in_the_first_week():
    scale = np.ones((21, 8))
    scale[:4, 0] = 0
    assert relative(taxi.forecast_demand(city(scale)))[:, 0] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("hours", [[0], range(7, 19)])
def test_hours_of_the_day_that_are_never_observed_are_left_out(hours):
    weeks, watched = city(np.ones(84)), np.isin(np.arange(168) % 24, hours)[:, None]
    weeks = replace(weeks, counts=weeks.counts * watched, exposure=weeks.exposure * watched)
    forecast = taxi.forecast_demand(weeks)
    assert len(forecast.hours) == 8 * 7 * len(hours)
    assert forecast.total["forecast"] == pytest.approx((RATES * watched).sum(), rel=0.04)
    assert taxi.judge_forecast(forecast).gains["four_week"].gain > 0
