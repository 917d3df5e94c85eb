"""Simulated flows whose truth is known."""

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.validation import check_integer, check_seed
from citybook.flows.pairs import MOST_PAIRS

_STEPS = 8


def simulate_flows(
    places: int = 40,
    *,
    mean_count: float = 20.0,
    decay_per_km: float = -0.3,
    effect_sd: float = 0.7,
    size: float = 5.0,
    drift: float = 0.2,
    seed: int = 0,
) -> pd.DataFrame:
    """Two periods of counts between every two of `places` points in a square of 10 km.

    Rates follow a gravity model with normal effects and gamma noise of shape `size`. Their
    logarithms then wander at random, at each origin, at each destination and on each pair, so
    that the change between the periods has the standard deviation `drift`.

    The columns are `origin`, `destination`, `km`, `count`, `next_count`, and the two halves of
    the first count, `early` and `late`.

    >>> simulate_flows(3).shape
    (6, 7)
    """
    check_integer("places", places, least=2, most=int(MOST_PAIRS**0.5))
    generator = np.random.default_rng(check_seed(seed))
    pairs, rate = _gravity(places, mean_count, decay_per_km, effect_sd, size, generator)
    # The means of two adjacent spells of n steps differ with a variance of (2n² + 1) / 3n steps.
    step_sd = drift / np.sqrt((2 * _STEPS**2 + 1) / (3 * _STEPS))
    halves = np.zeros((4, len(pairs)))
    for step in range(2 * _STEPS):
        halves[2 * step // _STEPS] += rate / _STEPS
        rate *= np.exp(_shock(pairs, step_sd, generator))
    early, late, *following = generator.poisson(halves)
    return pairs.assign(count=early + late, next_count=sum(following), early=early, late=late)


def simulate_trips(
    places: int = 30,
    *,
    days: int = 364,
    daily_count: float = 1.0,
    trend: float = 0.0,
    drift: float = 0.1,
    seed: int = 0,
) -> pd.DataFrame:
    """Daily counts from 1 January 2024, on the pairs of `simulate_flows`, zeros included.

    Weekends are quieter. Every four weeks the log of the total grows by `trend`, and each pair's
    log rate takes a random step with the standard deviation `drift`, part of it shared with the
    other pairs at its ends. The columns are `time`, `origin`, `destination`, `km` and `count`.

    >>> simulate_trips(3, days=2).shape
    (12, 5)
    """
    check_integer("places", places, least=2, most=int(MOST_PAIRS**0.5))
    check_integer("days", days, least=1, most=50_000_000 // places**2)
    generator = np.random.default_rng(check_seed(seed))
    pairs, rate = _gravity(places, daily_count, -0.3, 0.7, 5.0, generator)
    steps = [_shock(pairs, drift / np.sqrt(28), generator) + trend / 28 for _ in range(days)]
    time = pd.date_range("2024-01-01", periods=days)
    rates = (
        rate * np.exp(np.cumsum(steps, axis=0)) * np.where(time.day_of_week < 5, 1.1, 0.75)[:, None]
    )
    every = pd.DataFrame({"time": time}).merge(pairs, how="cross")
    return every.assign(count=generator.poisson(rates).ravel())


def _gravity(
    places: int,
    mean_count: float,
    decay_per_km: float,
    effect_sd: float,
    size: float,
    generator: np.random.Generator,
) -> tuple[pd.DataFrame, Floats]:
    points = generator.uniform(0, 10, (places, 2))
    origin, destination = np.nonzero(~np.eye(places, dtype=bool))
    km = np.hypot(*(points[origin] - points[destination]).T)
    pairs = pd.DataFrame({"origin": origin, "destination": destination, "km": km})
    rate = np.exp(_at_both_ends(pairs, effect_sd, generator) + decay_per_km * km)
    rate *= mean_count / rate.mean()
    return pairs, rate * (generator.gamma(size, 1 / size, len(km)) if np.isfinite(size) else 1)


def _at_both_ends(pairs: pd.DataFrame, sd: float, generator: np.random.Generator) -> Floats:
    start, end = generator.normal(0, sd, (2, pairs["origin"].iloc[-1] + 1))
    return start[pairs["origin"].to_numpy()] + end[pairs["destination"].to_numpy()]


def _shock(pairs: pd.DataFrame, sd: float, generator: np.random.Generator) -> Floats:
    """A random step in each log rate, which leaves the expected rate as it was."""
    shared = _at_both_ends(pairs, sd / 2, generator)
    return shared + generator.normal(0, sd / np.sqrt(2), len(pairs)) - sd**2 / 2
