"""Week-ahead forecasts beside statsforecast's MSTL and LightGBM, on the last 26 weeks of a record.

MSTL is slow, so it is scored on a random sample of zones and weeks, and ours on the same sample.
"""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd

from benchmarks.harness import Comparison, measure
from citybook import taxi
from citybook.inputs.datasets import datasets
from citybook.taxi.special_days import special_days

RECORDS = {"manhattan-2019": "US", "auckland": "NZ-AUK"}
WEEKS, YEAR, SAMPLE, REFIT_EVERY, TIMED_SERIES = 26, 52, 80, 4, 10


def record(name):
    """The weeks of a named data set, and how many hours into them the record ends."""
    values = datasets()[name].open()
    reading = {k: v for k, v in values.items() if k in ("time", "zone", "count", "timezone")}
    weeks = taxi.count_pickups(values["data"], **reading).weeks
    return weeks, np.flatnonzero(weeks.exposure.any(axis=2).ravel())[-1] + 1


def blocks(name):
    """The last two years at most, by week, hour and zone, and the dates. Unobserved is missing."""
    weeks, end = record(name)
    counts = weeks.counts / np.where(weeks.exposure > 0, weeks.exposure, np.nan)
    length = min(end // 168, 2 * YEAR)
    last = weeks.starts[0] + pd.Timedelta(hours=end - 1)
    values = counts.reshape(-1, len(weeks.zones))[end - 168 * length : end]
    return values.reshape(length, 168, -1), pd.date_range(end=last.date(), periods=7 * length)


def sample(zones):
    return np.divmod(np.random.default_rng(0).choice(WEEKS * zones, SAMPLE, replace=False), zones)


def our_backtest(name):
    weeks, end = record(name)
    hours = np.arange(weeks.counts[..., 0].size).reshape(-1, 168, 1)

    def forecast(back):
        known = hours < end - 168 * back
        earlier = replace(weeks, counts=weeks.counts * known, exposure=weeks.exposure * known)
        result = taxi.forecast_demand(earlier, holidays=RECORDS[name])
        return result.hours["forecast"].to_numpy().reshape(-1, 168).T

    return lambda: np.array([forecast(back) for back in range(WEEKS, 0, -1)])


def mstl(series):
    from statsforecast.models import MSTL

    filled = pd.Series(series).interpolate(limit_direction="both").to_numpy()
    return MSTL(season_length=[24, 168]).forecast(filled, 168)["mean"].clip(0)


def mstl_backtest(name):
    counts, _ = blocks(name)
    chosen = zip(*sample(counts.shape[2]), strict=True)
    series = [counts[: week - WEEKS, :, zone][-YEAR:].ravel() for week, zone in chosen]
    return lambda: np.array([mstl(one) for one in series])


def lightgbm_backtest(name):
    """One model for all zones, which corrects the four-week mean and minimises absolute error."""
    import lightgbm

    counts, dates = blocks(name)
    days = special_days(dates, RECORDS[name])
    calendar = [dates.day_of_week, dates.day_of_year, pd.factorize(days.kind)[0]]
    calendar = [np.repeat(np.asarray(c), 24).reshape(-1, 168, 1) for c in calendar]
    calendar.append(days.like.reshape(-1, 168, 1))
    flat = pd.DataFrame(counts.reshape(len(counts), -1))
    mean, longer, middle = (
        getattr(flat.shift().rolling(window, min_periods=1), how)().to_numpy().reshape(counts.shape)
        for window, how in ((4, "mean"), (12, "mean"), (8, "median"))
    )
    base = np.nan_to_num(mean) + 1
    lags = [flat.shift(lag).to_numpy().reshape(counts.shape) for lag in (1, 2, 3, 4)]
    features = [(values + 1) / base for values in (*lags, longer, middle)]
    for hours in (24, 168):
        for axes in (1, (1, 2)):
            seen, usual = (np.nansum(v[:, -hours:], axes, keepdims=True) for v in (lags[0], base))
            features.append(seen / usual)
    features += [base, np.arange(168)[:, None] % 24, np.arange(counts.shape[2]), *calendar]
    table = np.stack(np.broadcast_arrays(*features), axis=-1, dtype=np.float32)
    options = {"objective": "l1", "learning_rate": 0.1, "num_leaves": 63, "verbose": -1}

    def backtest():
        for first in range(len(counts) - WEEKS, len(counts), REFIT_EVERY):
            known = np.isfinite(counts[:first] + mean[:first])
            target, weight = (counts / base)[:first][known], base[:first][known]
            model = lightgbm.train(
                options, lightgbm.Dataset(table[:first][known], target, weight=weight), 150
            )
            coming = slice(first, first + REFIT_EVERY)
            ratio = model.predict(table[coming].reshape(-1, len(features)))
            yield ratio.reshape(base[coming].shape).clip(0) * base[coming]

    return lambda: np.concatenate([*backtest()])


def accuracy_comparisons(name):
    counts, _ = blocks(name)
    actual, ours = counts[-WEEKS:], measure(our_backtest, name, repeats=1)
    four_weeks = np.nanmean([counts[-WEEKS - lag : -lag] for lag in (1, 2, 3, 4)], axis=0)
    week, zone = sample(counts.shape[2])
    rivals = (
        ("LightGBM", "lightgbm", lightgbm_backtest, np.s_[:], "every zone and week"),
        (
            "MSTL",
            "statsforecast",
            mstl_backtest,
            np.s_[week, :, zone],
            f"{SAMPLE} random zone-weeks",
        ),
    )
    for rival, package, job, part, scope in rivals:
        row = Comparison(f"Backtest 26 weeks of {name}: {scope}", ours, rival)
        if find_spec(package):
            peer = measure(job, name, repeats=1)
            mine, theirs, rule = (
                np.nanmean(np.abs(forecast - actual[part]))
                for forecast in (ours.result[part], peer.result, four_weeks[part])
            )
            share = actual[part].size / actual.size
            row = replace(
                row,
                peer=replace(peer, seconds=peer.seconds / share),
                agreement=f"mean absolute error {mine:.2f} against {theirs:.2f}, and {rule:.2f}"
                f" for the "
                "four-week mean" + ("; its time is scaled from the sample" if share < 1 else ""),
                agrees=mine < theirs,
            )
        yield row


def year_of_hours(zones):
    return taxi.simulate_weeks(taxi.simulate_rates(zones, mean=20), YEAR, dispersion=0.05)


def our_forecast(zones):
    weeks = year_of_hours(zones)
    return lambda: taxi.forecast_demand(weeks[:], holidays="US").total["forecast"]


def mstl_forecast():
    counts = year_of_hours(TIMED_SERIES).counts.reshape(-1, TIMED_SERIES).astype(float)
    mstl(counts[:, 0])  # compiles
    return lambda: [mstl(series) for series in counts.T]


def forecast_comparisons():
    job = "Fit a year of hours and forecast a week, {:,} zones"
    row = Comparison(job.format(300), measure(our_forecast, 300), "MSTL", target_speedup=100)
    if find_spec("statsforecast"):
        peer = measure(mstl_forecast, repeats=1)
        peer = replace(peer, seconds=peer.seconds * 300 / TIMED_SERIES)
        row = replace(row, peer=peer, agreement=f"its time is scaled from {TIMED_SERIES} zones")
    yield row
    largest = measure(our_forecast, 2500)
    yield Comparison(job.format(2500), largest, target_seconds=15, target_megabytes=1000)
    for name in RECORDS:
        yield from accuracy_comparisons(name)
