"""The hierarchy whose prior is centred on other zones and hours, and learned from the data."""

import numpy as np
from numpy.typing import NDArray

from citybook.common.arrays import Floats
from citybook.common.errors import InputError, nearest
from citybook.taxi.fits import Fit, draws_frame, require_draws, require_weeks, watched_cells
from citybook.taxi.sampler import Chains, Factor
from citybook.taxi.variation import estimate_variation
from citybook.taxi.weeks import GROUP, Weeks

GROUPINGS = {
    "hour": ("hour",),
    "zone": ("zone",),
    "both": ("zone", "hour"),
    "pattern": ("zone", "hour", "pattern"),
}
"""The factors whose product is the prior mean, under each grouping."""


def fit_learned(
    weeks: Weeks,
    *,
    grouping: str = "pattern",
    variation: bool | None = None,
    chains: int = 4,
    draws: int = 300,
    warmup: int = 50,
    seed: int = 0,
) -> Fit:
    """The hierarchy with every hyperparameter learned, by Metropolis-within-Gibbs.

        λ[h,c] ~ Gamma(k, k / μ[h,c]),  μ[h,c] = level × u[c] × v[h] × w[z(h),c]

    `grouping` chooses the effects in μ: "hour" (v), "zone" (u), "both", or "pattern", which adds
    each zone's own weekday and weekend pattern (w). Each set of effects is Gamma(κ, κ), and k
    and each κ are learned.

    With `variation`, a week's count is negative binomial about λ, and each total counts for
    1 / (1 + φ λ) of a Poisson one. By default it is used if `estimate_variation` shows it.
    """
    require_weeks(weeks)
    require_draws(chains, draws, warmup)
    if grouping not in GROUPINGS:
        raise InputError(f'There is no grouping "{grouping}". {nearest(grouping, GROUPINGS)}')
    dispersion: Floats | float = 0.0
    if variation or variation is None:
        found = estimate_variation(weeks)
        dispersion = found.dispersion if variation or found.is_shown else 0.0
    weight = 1 / (1 + dispersion * _rough_rates(weeks))
    # Effects for hours that were never observed would only slow the learning of each κ.
    hours = weeks.total_exposure.sum(axis=1) > 0
    counts, exposure = (weight * weeks.total_counts)[hours], (weight * weeks.total_exposure)[hours]
    group = np.unique(GROUP[hours], return_inverse=True)[1]

    rng, watched = np.random.default_rng(seed), watched_cells(weeks)
    state = Chains(counts[None], exposure[None], factors(grouping, group), chains, rng)
    mean, square, kept = np.zeros_like(counts), np.zeros_like(counts), []
    cells = np.flatnonzero(hours.repeat(len(weeks.zones))).searchsorted(list(watched.values()))
    for _ in state.run(warmup, draws):
        shape, scale = state.rate_conditional()
        expected = shape * scale
        mean += expected.sum(axis=0)
        square += (expected * (expected + scale)).sum(axis=0)
        rates = rng.gamma(shape.reshape(chains, -1)[:, cells], scale.reshape(chains, -1)[:, cells])
        hyperparameters = np.concatenate([state.k, *state.kappas, state.level], axis=2)[:, 0]
        kept.append(np.concatenate([hyperparameters, rates], axis=1))
    mean, square = (_all_hours(total / (chains * draws), hours) for total in (mean, square))
    names = ["k", *(f"kappa[{name}]" for name in GROUPINGS[grouping]), "level", *watched]
    return Fit(weeks, mean, square - mean**2, dispersion, draws_frame(np.array(kept), names))


def factors(grouping: str, group: NDArray[np.intp]) -> list[Factor]:
    """The factors of a grouping, for hours that fall in these groups."""
    known = {
        "zone": Factor(np.zeros_like(group), by_zone=True),
        "hour": Factor(np.arange(len(group)), by_zone=False),
        "pattern": Factor(group, by_zone=True),
    }
    return [known[name] for name in GROUPINGS[grouping]]


def _all_hours(moments: Floats, observed: NDArray[np.bool_]) -> Floats:
    """An hour that was never observed is forecast as any one of the zone's other hours."""
    filled = np.tile(moments.mean(axis=0), (len(observed), 1))
    filled[observed] = moments
    return filled


def _rough_rates(weeks: Weeks) -> Floats:
    """Each hour's mean over all zones, times the zone's share in that hour's group.

    Weights from a cell's own mean would favour the cells that happened to be low.
    """
    counts, exposure = weeks.total_counts, weeks.total_exposure
    hourly = counts.sum(axis=1, keepdims=True) / exposure.sum(axis=1, keepdims=True).clip(1e-9)
    same_group = (GROUP[:, None] == GROUP).astype(float)
    return hourly * (same_group @ counts) / (same_group @ (hourly * exposure)).clip(1e-9)
