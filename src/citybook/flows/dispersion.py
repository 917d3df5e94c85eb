"""How far counts scatter about a fitted mean: the negative binomial's size.

A count y has the mean mu and the variance mu + mu² / k, where k is the `size`. The mean always
comes from the Poisson likelihood, which keeps the totals. The negative binomial's own weighs a
pair of 2 nearly as much as a pair of 200,000, and its flows can sum to many times the data.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, polygamma, stdtrit

from citybook.common.arrays import Floats
from citybook.common.distributions import NegativeBinomial
from citybook.common.results import LEVEL
from citybook.flows.newton import Newton

LARGEST_SIZE = 1e6
SMALLEST_SIZE = 1e-3
_ENOUGH_ROWS = 50_000


def estimate_size(solution: Newton) -> float:
    """The size under which each count is most likely, given a fit to the other counts.

    A fit bends toward its busiest pairs, so their own residuals would understate the scatter.
    A count's leverage h says how much of its own mean it supplies, and so what the mean would be
    without it. What the other counts leave unknown is not charged to the size.
    """
    from scipy.optimize import minimize_scalar

    layout, rows = solution.layout, np.arange(len(solution.count))
    if len(rows) > _ENOUGH_ROWS:
        rows = np.random.default_rng(0).choice(rows, _ENOUGH_ROWS, replace=False)
    count, mean = solution.count[rows], solution.mean[rows]
    ends = np.array([layout.origin[rows], layout.destination[rows] + layout.origins])
    poisson, scattered = (
        solution.log_mean_variance(size, solution.columns[:, rows], ends) for size in (np.inf, 1)
    )
    leverage = mean * poisson
    judged = (leverage < 0.95) & (mean > 1e-12)
    if not judged.any():
        return LARGEST_SIZE
    count, mean, leverage, poisson, scattered = (
        values[judged] for values in (count, mean, leverage, poisson, scattered)
    )
    rest = np.maximum(1 - count * poisson, 0.1 * (1 - leverage))
    left_out, luck = mean * rest / (1 - leverage), poisson / rest
    peculiar = 1 + np.maximum(scattered - poisson - leverage**2, 0) / (1 - leverage) ** 2

    def misfit(log_size: float) -> float:
        size = 1 / (luck + peculiar / np.exp(log_size))
        return -float(NegativeBinomial(left_out, size).log_probability(count).sum())

    bounds = np.log([SMALLEST_SIZE, LARGEST_SIZE])
    return float(np.exp(minimize_scalar(misfit, bounds=bounds, options={"xatol": 1e-3}).x))


def log_variance(size: ArrayLike) -> Floats:
    """The variance of the logarithm of a gamma variable of this shape: the trigamma function."""
    return np.asarray(polygamma(1, size))


def caution(freedom: float) -> float:
    """How much to widen a variance from few values, so that a 90% interval is Student's."""
    return float(stdtrit(max(freedom, 2), 0.95) / ndtri(0.95)) ** 2


_SIZES = np.geomspace(1e12, SMALLEST_SIZE, 2_000)
_LOG_VARIANCES = np.log(log_variance(_SIZES))


def size_for(variance: ArrayLike) -> Floats:
    """The inverse of `log_variance`."""
    return np.exp(np.interp(np.log(np.maximum(variance, 1e-12)), _LOG_VARIANCES, np.log(_SIZES)))


def counts(mean: Floats, variance: Floats | float) -> NegativeBinomial:
    """Counts whose rate has this mean, and this variance on the log scale."""
    return NegativeBinomial(*np.broadcast_arrays(mean, size_for(variance)))


def interval(distribution: NegativeBinomial, level: float = LEVEL) -> dict[str, Floats]:
    """The `lower` and `upper` ends of the central interval."""
    ends = {"lower": (1 - level) / 2, "upper": (1 + level) / 2}
    return {name: distribution.quantile(share) for name, share in ends.items()}
