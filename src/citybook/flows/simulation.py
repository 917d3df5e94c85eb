"""Simulated flows whose truth is known."""

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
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
    """
    if not 2 <= places <= MOST_PAIRS**0.5:
        raise InputError(f"The number of places should be from 2 to {int(MOST_PAIRS**0.5):,}.")
    generator = np.random.default_rng(seed)
    points = generator.uniform(0, 10, (places, 2))
    origin, destination = np.nonzero(~np.eye(places, dtype=bool))
    km = np.hypot(*(points[origin] - points[destination]).T)

    def at_both_ends(sd: float) -> np.ndarray:
        start, end = generator.normal(0, sd, (2, places))
        return start[origin] + end[destination]

    rate = np.exp(at_both_ends(effect_sd) + decay_per_km * km)
    rate *= mean_count / rate.mean()
    if np.isfinite(size):
        rate *= generator.gamma(size, 1 / size, len(km))
    # The means of two adjacent spells of n steps differ with a variance of (2n² + 1) / 3n steps.
    step_sd = drift / np.sqrt((2 * _STEPS**2 + 1) / (3 * _STEPS))
    halves = np.zeros((4, len(km)))
    for step in range(2 * _STEPS):
        halves[2 * step // _STEPS] += rate / _STEPS
        shock = at_both_ends(step_sd / 2) + generator.normal(0, step_sd / np.sqrt(2), len(km))
        rate *= np.exp(shock - step_sd**2 / 2)
    early, late, *following = generator.poisson(halves)
    counts = {"count": early + late, "next_count": sum(following), "early": early, "late": late}
    return pd.DataFrame({"origin": origin, "destination": destination, "km": km} | counts)
