"""Li's Gamma-Poisson hierarchy and its Gibbs sampler. Every Gamma has a shape and a rate.

    x[h,c,i] ~ Poisson(λ[h,c] e[h,c,i])      λ[h,c] ~ Gamma(α[h,c], β[h])
    β[h] ~ Gamma(a, b[z(h)])                 b[z] ~ Gamma(p, q)

Arrays are indexed by chain, hour and zone. The data may differ between chains, or be shared.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from citybook.common.arrays import Floats
from citybook.common.errors import InputError
from citybook.common.validation import check_number, check_seed
from citybook.taxi.fits import Fit, check_run, draws_frame, watched_cells
from citybook.taxi.weeks import GROUP, HOURS, Weeks, hour_name, require_weeks


@dataclass(frozen=True)
class Constants:
    """The constants of the hierarchy, and each hour's group z(h). The defaults are Li's."""

    alpha: Floats
    group: NDArray[np.intp]
    a: float = 1.0
    p: float = 20.0
    q: float = 4.0


def fit_published(
    weeks: Weeks,
    *,
    alpha: ArrayLike | None = None,
    floor: float = 1e-5,
    chains: int = 4,
    draws: int = 500,
    warmup: int = 100,
    seed: int = 0,
) -> Fit:
    """Li's hierarchy, by Gibbs sampling, with a = 1, p = 20 and q = 4.

        λ[h,c] ~ Gamma(α[h,c], β[h]),  β[h] ~ Gamma(a, b[z(h)]),  b[z] ~ Gamma(p, q)

    `alpha` is a number, or an array by hour of the week and zone. By default it is Li's choice:
    0.2 times the mean count of that hour and zone, or `floor` where that is zero.

    >>> from citybook import taxi
    >>> fit = taxi.fit_published(taxi.simulate_weeks(taxi.simulate_rates(2), 4), draws=10)
    >>> fit.draws.shape
    (40, 256)
    """
    require_weeks(weeks)
    check_run(chains, draws, warmup)
    counts, exposure = weeks.total_counts, weeks.total_exposure
    rng = np.random.default_rng(check_seed(seed))
    if alpha is None:
        alpha = np.where(counts > 0, 0.2 * weeks.mean_counts, check_number("floor", floor, above=0))
    if np.shape(alpha) not in ((), counts.shape) or not np.all(np.greater(alpha, 0)):
        raise InputError(f'"alpha" must be a positive number, or {counts.shape} of them.')
    prior = Constants(np.broadcast_to(np.asarray(alpha, float), counts.shape), GROUP)
    beta, b = sample(counts[None], exposure, prior, rng, chains, draws, warmup)

    # Averaging λ's conditional moments over β is more precise than averaging draws of λ.
    shape, mean, square = prior.alpha + counts, np.empty_like(counts), np.empty_like(counts)
    for level in np.unique(exposure):
        scale, at_level = 1 / (beta + level), exposure == level
        np.copyto(mean, shape * scale.mean(axis=(0, 1))[:, None], where=at_level)
        second = shape * (shape + 1) * (scale**2).mean(axis=(0, 1))[:, None]
        np.copyto(square, second, where=at_level)

    watched = watched_cells(weeks)
    cells = np.array(list(watched.values()))
    rates = draw_rates(
        shape.take(cells), beta[..., cells // len(weeks.zones)], exposure.take(cells), rng
    )
    names = [f"b[{day} {hour:02d}:00]" for day in ("weekday", "weekend") for hour in range(24)]
    names += [*(f"beta[{hour_name(hour)}]" for hour in range(HOURS)), *watched]
    kept = draws_frame(np.concatenate([b, beta, rates], axis=2), names)
    return Fit(weeks, mean, square - mean**2, sampled=kept)


def sample(
    counts: Floats,
    exposure: Floats,
    prior: Constants,
    rng: Generator,
    chains: int,
    draws: int,
    warmup: int,
) -> tuple[Floats, Floats]:
    """Draws of β and b, indexed by draw, chain, and hour or group.

    β depends on the rates only through their sum. Rates with the same exposure share a Gamma rate,
    so their sum is one Gamma draw, and a sweep costs the same however many zones there are.
    """
    levels = np.unique(exposure)
    shapes = np.stack([((prior.alpha + counts) * (exposure == n)).sum(axis=2) for n in levels], 2)
    alpha_sum, members = prior.alpha.sum(axis=1), np.eye(prior.group.max() + 1)[prior.group]
    b = rng.gamma(prior.p, 1 / prior.q, (chains, members.shape[1]))
    beta = rng.gamma(prior.a, 1 / b[:, prior.group])
    kept = []
    for _ in range(warmup + draws):
        rate_sum = draw_rates(shapes, beta[..., None], levels, rng).sum(axis=2)
        beta = draw_beta(alpha_sum, b[:, prior.group], rate_sum, prior, rng)
        b = draw_b(members.sum(axis=0), beta @ members, prior, rng)
        kept.append((beta, b))
    beta_draws, b_draws = zip(*kept[warmup:], strict=True)
    return np.array(beta_draws), np.array(b_draws)


def draw_rates(shape: Floats, beta: Floats, exposure: Floats, rng: Generator) -> Floats:
    """λ | · ~ Gamma(α + S, β + N), where `shape` is α + S."""
    return rng.gamma(shape, 1 / (beta + exposure))


def draw_beta(
    alpha_sum: Floats, b: Floats, rate_sum: Floats, prior: Constants, rng: Generator
) -> Floats:
    """β | · ~ Gamma(a + Σα, b + Σλ), with sums over the zones."""
    return rng.gamma(prior.a + alpha_sum, 1 / (b + rate_sum))


def draw_b(group_size: Floats, beta_sum: Floats, prior: Constants, rng: Generator) -> Floats:
    """b | · ~ Gamma(p + n a, q + Σβ), with the sum over the n hours of the group."""
    return rng.gamma(prior.p + group_size * prior.a, 1 / (prior.q + beta_sum))
