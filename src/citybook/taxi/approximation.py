"""The posterior of the learned hierarchy without a sampler. `sampler` states the model.

Given the rest, each effect is all but Gamma, so we update the factors in turn. A rate's prior is
then what the other cells say of it: its effects with its own count taken out, and the doubt about
them added to 1 / k. The sampler is the test of this.
"""

import numpy as np
from scipy.special import digamma

from citybook.common.arrays import Floats
from citybook.taxi.sampler import GREATEST, LEAST, Factor

_LEAST_ROUNDS, _MOST_ROUNDS, _TOLERANCE = 4, 40, 0.01
# The mean and variance of a concentration's logarithm under its prior.
_LOG_CENTRE, _LOG_VARIANCE = np.log(LEAST * GREATEST) / 2, np.log(GREATEST / LEAST) ** 2 / 12


def approximate(
    totals: Floats, hours: Floats, dispersion: Floats, factors: list[Factor]
) -> tuple[Floats, Floats, Floats, Floats]:
    """The rates' mean and mean square; k, each κ and the level; and what each total is worth."""
    level = (totals.sum() + 0.5) / hours.sum()
    centre = prior_mean = np.full(totals.shape, level)
    effects = [np.ones_like(factor.gather(totals)) for factor in factors]
    concentrations = np.array([10.0, *(3.0 for _ in factors)])
    for done in range(_MOST_ROUNDS):
        # A worth that leant on the cell's own count would weigh its zeros above its pickups.
        worth = 1 / (1 + dispersion * prior_mean)
        counts, exposure = worth * totals, worth * hours
        before, k = concentrations.copy(), concentrations[0]
        prior_mean, doubt = np.ones_like(centre), np.ones_like(centre)
        for index, factor in enumerate(factors):
            # A large count says no more about its centre than k Poisson counts would.
            weight = k / (k + centre * exposure)
            centre = centre / factor.spread(effects[index])
            own_count, own_mean = weight * counts, weight * centre * exposure
            seen, expected = factor.gather(own_count), factor.gather(own_mean)
            kappa = concentrations[index + 1] = _improved(before[index + 1], seen, expected, 1.0)
            effects[index] = (kappa + seen) / (kappa + expected)
            centre = centre * factor.spread(effects[index])
            shape = factor.spread(kappa + seen) - own_count
            others = shape / (factor.spread(kappa + expected) - own_mean)
            prior_mean *= others / factor.spread(effects[index])
            doubt *= 1 + 1 / shape
            # An effect's mean and the level can trade places. The prior holds the first at 1.
            level, effects[index] = (
                level * effects[index].mean(),
                effects[index] / effects[index].mean(),
            )
        prior_mean *= centre
        concentrations[0] = _improved(k, counts, prior_mean * exposure, doubt)
        if done >= _LEAST_ROUNDS and np.abs(np.log(concentrations / before)).max() < _TOLERANCE:
            break
    size = 1 / ((1 + 1 / concentrations[0]) * doubt - 1)
    shape, rate = size + counts, size / prior_mean + exposure
    mean = (shape / rate)[0]
    return mean, mean * (mean + 1 / rate[0]), np.append(concentrations, level), worth


def _improved(concentration: float, counts: Floats, mean: Floats, doubt: Floats | float) -> float:
    """A step of Fisher scoring, for negative binomial counts of size 1 / ((1 + 1/k) doubt - 1)."""
    size, slope = 1 / ((1 + 1 / concentration) * doubt - 1), doubt / concentration
    score = digamma(size + counts) - digamma(size) - np.log1p(mean / size)
    score += (mean - counts) / (size + mean)
    gradient = (score * size**2 * slope).sum() - (
        np.log(concentration) - _LOG_CENTRE
    ) / _LOG_VARIANCE
    information = ((slope * size * mean / (size + mean)) ** 2 * np.sqrt(1 + 0.5 / size)).sum() / 2
    step = np.clip(gradient / (information + 2 / _LOG_VARIANCE), -1, 1)
    return float(np.clip(concentration * np.exp(step), LEAST, GREATEST))
