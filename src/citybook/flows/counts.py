"""The Poisson and the negative binomial, as one family.

A count y has mean `mean` (mu) and variance mu + mu² / k, where k is `size`. An infinite size is
the Poisson.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, polygamma, xlogy

from citybook.common.arrays import Floats, Integers

LARGEST_SIZE = 1e6
SMALLEST_SIZE = 1e-3


def kernel(count: Floats, log_mean: Floats, mean: Floats, size: float) -> float:
    """The part of the log likelihood that depends on the means."""
    if np.isinf(size):
        return float(count @ log_mean - mean.sum())
    return float(count @ log_mean - (count + size) @ np.log1p(mean / size))


def log_likelihood(count: Floats, mean: Floats, size: float) -> float:
    """The whole log likelihood."""
    shared = xlogy(count, mean).sum() - gammaln(count + 1).sum()
    if np.isinf(size):
        return float(shared - mean.sum())
    mixing = gammaln(count + size) - gammaln(size) - count * np.log(size)
    return float(shared + mixing.sum() - (count + size) @ np.log1p(mean / size))


def slope_and_curvature(count: Floats, mean: Floats, size: float) -> tuple[Floats, Floats]:
    """Each row's first derivative in log mu, and minus its second."""
    if np.isinf(size):
        return count - mean, mean
    damping = size / (mean + size)
    return (count - mean) * damping, mean * damping * (count + size) / (mean + size)


def improve_size(
    count: Floats, tally: tuple[Floats, Integers], mean: Floats, size: float, leverage: Floats
) -> tuple[float, float]:
    """One guarded Newton step in log k: the new size, and about twice the gain in log likelihood.

    `tally` holds the distinct counts and how often each occurs. With each row's `leverage`, the
    step allows for the freedom that fitting the means has used up (Cox and Reid's adjustment).
    """
    values, times = tally
    total = mean + size
    first = times @ (digamma(values + size) - digamma(size))
    first += ((mean - count) / total - np.log1p(mean / size)).sum()
    second = times @ (polygamma(1, values + size) - polygamma(1, size))
    second += (mean / (size * total) - (mean - count) / total**2).sum()
    pull = leverage * mean / total / 2
    slope = size * first - pull.sum()
    curvature = -size * first - size**2 * second - pull @ (size / total)
    step = slope / max(curvature, abs(slope), 1e-12)  # never more than a factor of e
    better = float(np.clip(size * np.exp(step), SMALLEST_SIZE, LARGEST_SIZE))
    return better, abs(slope * np.log(better / size))


def draw(mean: Floats, size: float, generator: np.random.Generator) -> Floats:
    """One random count for each mean."""
    rate = mean if np.isinf(size) else mean * generator.gamma(size, 1 / size, mean.shape)
    return generator.poisson(rate).astype(float)


def log_variance(size: ArrayLike) -> Floats:
    """The variance of the logarithm of a gamma variable of this shape: the trigamma function."""
    return np.asarray(polygamma(1, size))


def size_for(variance: Floats) -> Floats:
    """The inverse of `log_variance`."""
    sizes = np.geomspace(1e12, SMALLEST_SIZE, 2_000)
    return np.exp(np.interp(np.log(variance), np.log(log_variance(sizes)), np.log(sizes)))
