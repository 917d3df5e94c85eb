"""How far the true rates of travel move between two spells of time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaln

from citybook.common.errors import InputError
from citybook.flows.design import numbers
from citybook.flows.dispersion import log_variance
from citybook.flows.network import Flows

ASSUMED_DRIFT = 0.2
"""The standard deviation that is used when the data have no dates and the user states none."""


@dataclass(frozen=True)
class Drift:
    """Changes in log rates, net of counting noise.

    `growth` is the change in the total, and `between_pairs` is the standard deviation of the
    pairs' changes about it. `sd` combines the two, as the root of the sum of their squares.
    """

    growth: float
    between_pairs: float
    sd: float


def measure_drift(table: pd.DataFrame, *, before: str, after: str, ratio: float = 1.0) -> Drift:
    """Compare two columns of counts, of which the second has `ratio` times the exposure.

    If no rate moved, each pair's trips would divide between the spells like tosses of one coin.
    A beta-binomial likelihood measures how much the coin differs from pair to pair.

    >>> table = pd.DataFrame({"may": [100, 200, 300], "june": [110, 220, 330]})
    >>> round(measure_drift(table, before="may", after="june").growth, 3)
    0.095
    """
    from scipy.optimize import minimize_scalar

    both = numbers(table, before, negative=False) + 1j * numbers(table, after, negative=False)
    distinct, times = np.unique(both[np.abs(both) > 0], return_counts=True)
    first, second = distinct.real, distinct.imag
    totals = np.array([times @ first, times @ second])
    if not totals.all():
        raise InputError(f'Columns "{before}" and "{after}" must both have trips to show drift.')
    shares = totals / totals.sum()

    def misfit(log_concentration: float) -> float:
        one, other = shares * np.exp(log_concentration)
        return float(times @ (betaln(one, other) - betaln(one + first, other + second)))

    best = minimize_scalar(misfit, bounds=(-1, 16), method="bounded", options={"xatol": 1e-4})
    between = float(log_variance(shares * np.exp(best.x)).sum())
    growth = float(np.log(totals[1] / totals[0] / ratio))
    shared = max(growth**2 - (1 / totals).sum(), 0)
    return Drift(growth, between**0.5, (between + shared) ** 0.5)


def realised_drift(flows: Flows) -> Drift | None:
    """The drift that did occur between the periods, among pairs that were open throughout."""
    if not flows.has_next:
        return None
    idle = flows.places["idle"].to_numpy()
    pairs = flows.pairs
    active = ~idle[pairs["origin"].cat.codes] & ~idle[pairs["destination"].cat.codes]
    pairs = pairs[active & (pairs["exposure"] == 1)].dropna(subset=["count", "next_count"])
    if not (pairs[["count", "next_count"]].sum() > 0).all():
        return None
    ratio = pairs["next_exposure"].iloc[0]
    return measure_drift(pairs, before="count", after="next_count", ratio=ratio)
