"""The total of all trips in a spell to come, from discounted totals of the steps before it."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats, Integers
from citybook.flows.record import Record

HALF_LIVES = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, np.inf)
"""The half-lives that backtests choose among, as multiples of the spell that is forecast."""

_MOST_STARTS, _MOST_WINDOWS = 48, 12
_TREND_MUST_SAVE = 0.25  # of the squared error, since a trend that is not real does much harm
_FEWEST_WINDOWS_FOR_TREND = 3
_MOST_LOG_GROWTH = 0.5


@dataclass(frozen=True)
class Volume:
    """The `total`, and the `variance` of its logarithm in tests worth so many `windows`."""

    total: float
    variance: float
    windows: float
    half_life: float
    trend: bool


def forecast_volume(record: Record, at: int, window: int, future: pd.Series) -> Volume:
    """Forecast the steps in `future` from those before `at`.

    The half-life, and whether to follow a trend, are the ones that best forecast `window` steps
    from many earlier starts. Each day of the week has a factor of its own.
    """
    factors = _weekday_factors(record, at)
    usual, ahead = _weighed(record.days, factors), float(_weighed(future, factors).sum())
    span, horizon = window * record.days.median(), future.sum()
    starts = np.arange(at - window, max(window, at - window * _MOST_WINDOWS) - 1, -1)
    settings, variance, windows = (HALF_LIVES[1], False), np.nan, 0.0
    if len(starts):
        windows = 1 + (len(starts) - 1) / window
        starts = starts[:: -(-len(starts) // _MOST_STARTS)]
        steps = starts[:, None] + np.arange(window)
        actual, days = record.totals[steps].sum(axis=1) + 0.5, usual[steps].sum(axis=1)
        may_trend = windows >= _FEWEST_WINDOWS_FOR_TREND and horizon <= 1.5 * span
        errors = {}
        for life, trend in product(HALF_LIVES, (False, True)[: 1 + may_trend]):
            rates = _rates(record, usual, starts, life * span, span if trend else None)
            errors[life, trend] = np.mean(np.log((rates * days + 0.5) / actual) ** 2)
        settings = min(errors, key=lambda key: errors[key] / (1 - _TREND_MUST_SAVE * key[1]))
        variance = max(errors[settings] - np.mean(1 / actual), 0)
    life, trend = settings
    rate = _rates(record, usual, np.array([at]), life * horizon, horizon if trend else None)[0]
    return Volume(float(rate * ahead), variance, windows, life * horizon, trend)


def _rates(
    record: Record, usual: Floats, starts: Integers, half_life: float, lead: float | None
) -> Floats:
    """Trips on a usual day after each start: the discounted mean, carried along any trend."""
    weights = record.weights(starts, half_life)
    days = np.maximum(weights @ usual, 1e-300)
    trips = np.maximum(weights @ record.totals, 1e-300)
    if lead is None:
        return trips / days
    centre = weights @ (usual * record.middles) / days
    lag = record.middles - centre[:, None]
    spread = (weights * lag**2) @ usual / days
    growth = (weights * lag) @ record.totals / trips / np.maximum(spread, 1e-9)
    target = record.middles[starts - 1] + (record.days.to_numpy()[starts - 1] + lead) / 2
    # Growth that compounds also lifts the mean above the value at the centre.
    change = growth * (target - centre) - growth**2 * spread / 2
    return trips / days * np.exp(np.clip(change, -_MOST_LOG_GROWTH, _MOST_LOG_GROWTH))


def _weekday_factors(record: Record, at: int) -> Floats | None:
    """From the latest whole weeks, up to twelve. An added trip keeps a day from being ruled out."""
    if not record.daily or at < 7:
        return None
    steps = slice(at - min(at - at % 7, 84), at)
    trips = pd.Series(record.totals[steps], record.days.index[steps].day_of_week)
    days = trips.groupby(level=0)
    factors = (days.sum() + 1) / (days.size() * trips.mean() + 1)
    return factors.reindex(range(7), fill_value=1).to_numpy()


def _weighed(days: pd.Series, factors: Floats | None) -> Floats:
    """Each step's length in usual days."""
    return days.to_numpy(float) * (1 if factors is None else factors[days.index.day_of_week])
