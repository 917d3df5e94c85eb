"""The hierarchy whose prior is centred on other zones and hours, and learned from the data."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from citybook.common.arrays import Floats
from citybook.common.validation import check_choice, check_seed
from citybook.taxi.approximation import approximate
from citybook.taxi.fits import Fit, check_run, draws_frame, watched_cells
from citybook.taxi.sampler import Chains, Factor
from citybook.taxi.variation import Variation, estimate_variation
from citybook.taxi.weeks import GROUP, Weeks, require_weeks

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
    variation: bool | Variation | None = None,
    chains: int | None = None,
    draws: int | None = None,
    warmup: int = 50,
    seed: int = 0,
) -> Fit:
    """The hierarchy with every hyperparameter learned.

        λ[h,c] ~ Gamma(k, k / μ[h,c]),  μ[h,c] = level × u[c] × v[h] × w[z(h),c]

    `grouping` chooses the effects in μ: "hour" (v), "zone" (u), "both", or "pattern", which adds
    each zone's own weekday and weekend pattern (w). Each set of effects is Gamma(κ, κ), and k
    and each κ are learned.

    With `variation`, a week's count is negative binomial about λ, and each total counts for
    1 / (1 + φ λ) of a Poisson one. By default it is used if `estimate_variation` shows it.
    Pass that estimate itself to spare making it again.

    The posterior comes from a few rounds of closed-form updates. Give `chains` or `draws` to take
    it from Metropolis-within-Gibbs instead, by default with 4 chains of 300 draws.

    >>> from citybook import taxi
    >>> weeks = taxi.simulate_weeks(taxi.simulate_rates(3), 4)
    >>> round(taxi.fit_learned(weeks).fitted_total / int(weeks.counts.sum()), 2)
    1.0
    """
    require_weeks(weeks)
    check_choice("grouping", grouping, GROUPINGS)
    run = (4 if chains is None else chains, 300 if draws is None else draws, warmup)
    check_run(*run)
    check_seed(seed)
    # Effects for hours that were never observed would only slow the learning of each κ.
    hours = weeks.total_exposure.sum(axis=1) > 0
    counts, exposure = weeks.total_counts[None, hours], weeks.total_exposure[None, hours]
    dispersion = np.zeros_like(weeks.total_counts)
    if variation or variation is None:
        found = variation if isinstance(variation, Variation) else estimate_variation(weeks)
        dispersion = found.dispersion if variation or found.is_shown else dispersion

    parts = factors(grouping, np.unique(GROUP[hours], return_inverse=True)[1])
    names = ["k", *(f"kappa[{name}]" for name in GROUPINGS[grouping]), "level"]
    mean, square, values, worth = approximate(counts, exposure, dispersion[hours], parts)
    sampled: pd.DataFrame | partial[Fit] = partial(
        fit_learned,
        weeks,
        grouping=grouping,
        variation=variation,
        chains=4,
        warmup=warmup,
        seed=seed,
    )
    if chains or draws:
        watched = watched_cells(weeks)
        cells = np.flatnonzero(hours.repeat(len(weeks.zones))).searchsorted(list(watched.values()))
        state = Chains(worth * counts, worth * exposure, parts, run[0], np.random.default_rng(seed))
        mean, square, kept = _sample(state, cells, *run[1:])
        sampled, values = draws_frame(kept, [*names, *watched]), kept.mean((0, 1))[: len(names)]
    if counts.any() and (dispersion.any() or not (chains or draws)):
        # Weighting and the updates can each lose a burst of pickups, so the level restores them.
        scale = counts.sum() / (mean * exposure).sum()
        mean, square = scale * mean, scale**2 * square
    mean, square = _all_hours(mean, hours), _all_hours(square, hours)
    return Fit(weeks, mean, square - mean**2, dispersion, pd.Series(values, names), sampled)


def factors(grouping: str, group: NDArray[np.intp]) -> list[Factor]:
    """The factors of a grouping, for hours that fall in these groups."""
    known = {
        "zone": Factor(np.zeros_like(group), by_zone=True),
        "hour": Factor(np.arange(len(group)), by_zone=False),
        "pattern": Factor(group, by_zone=True),
    }
    return [known[name] for name in GROUPINGS[grouping]]


def _sample(
    state: Chains, cells: NDArray[np.intp], draws: int, warmup: int
) -> tuple[Floats, Floats, Floats]:
    """The rates' mean and mean square, and draws of the hyperparameters and of some rates."""
    (mean, square), kept = np.zeros((2, *state.counts.shape[1:])), []
    for _ in state.run(warmup, draws):
        shape, scale = state.rate_conditional()
        expected = shape * scale
        mean += expected.mean(axis=0)
        square += (expected * (expected + scale)).mean(axis=0)
        rates = state.rng.gamma(*(part.reshape(len(part), -1)[:, cells] for part in (shape, scale)))
        hyperparameters = np.concatenate([state.k, *state.kappas, state.level], axis=2)[:, 0]
        kept.append(np.concatenate([hyperparameters, rates], axis=1))
    return mean / draws, square / draws, np.array(kept)


def _all_hours(moments: Floats, observed: NDArray[np.bool_]) -> Floats:
    """An hour that was never observed is forecast as any one of the zone's other hours."""
    filled = np.tile(moments.mean(axis=0), (len(observed), 1))
    filled[observed] = moments
    return filled
