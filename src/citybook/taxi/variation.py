"""How much the rate of one zone and hour varies from week to week."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, softmax

from citybook.common.arrays import Floats
from citybook.taxi.weeks import DAY_PART, DAY_PARTS, IS_WEEKEND, Weeks, require_weeks

_GRID = np.geomspace(1e-5, 30, 60)
_BLOCK = DAY_PART + len(DAY_PARTS) * IS_WEEKEND
_CONVINCING = 10.0
_EM_STEPS = 100


@dataclass(frozen=True)
class Variation:
    """Counts have the variance λ + φ λ², where `dispersion` is φ by hour of the week and zone.

    `common` is the best single φ, and `evidence` twice its log likelihood ratio against φ = 0.
    """

    dispersion: Floats
    common: float
    evidence: float

    @property
    def is_shown(self) -> bool:
        """Whether the evidence is over 10, which Poisson counts give less than once in 1,000."""
        return self.evidence > _CONVINCING


def estimate_variation(weeks: Weeks) -> Variation:
    """Estimate φ from how each zone and hour's total is split between the weeks.

    Given the total, the split is Dirichlet-multinomial with parameters e / φ, whatever the rate.
    Each zone has a φ for each part of a weekday and of a weekend day. It is the posterior mean
    under a distribution of φ that is learned from them all, so thin ones borrow from the rest.
    With one week there is no split to see, and φ is zero.

    >>> from citybook import taxi
    >>> weeks = taxi.simulate_weeks(taxi.simulate_rates(3), 10, dispersion=0.2)
    >>> round(taxi.estimate_variation(weeks).common, 1)
    0.2
    """
    require_weeks(weeks)
    ratios = _log_likelihood_ratios(weeks)
    informative = np.ptp(ratios, axis=1) > 1e-6
    if not informative.any():
        return Variation(np.zeros_like(weeks.total_counts), 0.0, 0.0)
    likelihood = softmax(ratios, axis=1)
    prior, used = np.full(len(_GRID), 1 / len(_GRID)), likelihood[informative]
    for _ in range(_EM_STEPS):
        prior *= (1 / (used @ prior)) @ used / len(used)
    # The mean of the logarithm, because thin data cannot rule out a few enormous values.
    dispersion = np.exp(likelihood @ (prior * np.log(_GRID)) / (likelihood @ prior))
    together = ratios.sum(axis=0)
    return Variation(
        dispersion.reshape(-1, len(weeks.zones))[_BLOCK],
        float(_GRID[together.argmax()]),
        float(max(2 * together.max(), 0)),
    )


def _log_likelihood_ratios(weeks: Weeks) -> Floats:
    """Against the Poisson model, for each block of hours in each zone, and each φ of the grid."""
    zones = len(weeks.zones)
    block = (_BLOCK[:, None] * zones + np.arange(zones)).ravel()
    ratios = np.zeros((block.max() + 1, len(_GRID)))
    seen = weeks.distinct
    totals = weeks.total_counts.ravel(), weeks.total_exposure.ravel()
    for owner, count, hours, weight in (
        (block[seen.cells], seen.counts, seen.exposure, seen.repeats),
        (block, *totals, np.full(len(block), -1)),
    ):
        several = count > 1  # the term is zero for 0 and 1
        pairs, which = np.unique(count[several] + 1j * hours[several], return_inverse=True)
        owner, weight = owner[several], weight[several]
        for column, dispersion in enumerate(_GRID):
            x, size = pairs.real, pairs.imag / dispersion
            term = gammaln(x + size) - gammaln(size) - x * np.log(size)
            ratios[:, column] += np.bincount(owner, weight * term[which], len(ratios))
    return ratios
