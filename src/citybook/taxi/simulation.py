"""Data whose truth is known, and the tests of the samplers that use them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from citybook.common.arrays import Floats
from citybook.common.errors import InputError
from citybook.common.validation import check_choice, check_integer, check_seed
from citybook.taxi import published
from citybook.taxi.fits import Fit, watched_cells
from citybook.taxi.learned import GROUPINGS, factors, fit_learned
from citybook.taxi.sampler import GREATEST, LEAST, LEVEL_SD, Chains
from citybook.taxi.tally import require_room
from citybook.taxi.weeks import GROUP, HOUR_OF_DAY, HOURS, Weeks

RANKS = 10
_SMALL_GROUP = np.array([0, 0, 1, 1])
_SMALL_CITY = (len(_SMALL_GROUP), 3)
_SMALL_EXPOSURE = np.array([[3.0], [3.0], [2.0], [4.0]]) * np.ones(_SMALL_CITY)


@dataclass(frozen=True)
class Recovery:
    """A `fit` to simulated counts, the `truth` of each unknown it drew, and the true `rates`."""

    fit: Fit
    truth: pd.Series
    rates: Floats

    @property
    def coverage(self) -> float:
        """The share of the true rates that lie in their 90% credible intervals."""
        table, rates = self.fit.rates(), self.rates.T.ravel()
        return float(((table["rate_low"] <= rates) & (rates <= table["rate_high"])).mean())


@dataclass(frozen=True)
class Calibration:
    """The rank, from 0 to 9, of each true value among nine posterior draws, for each replicate."""

    ranks: pd.DataFrame

    @property
    def histogram(self) -> pd.DataFrame:
        """How many replicates gave each rank."""
        return self.ranks.apply(np.bincount, minlength=RANKS)

    @property
    def p_value(self) -> float:
        """The least χ² p-value for uniform ranks, multiplied by the number of quantities."""
        even = len(self.ranks) / RANKS
        statistics = ((self.histogram - even) ** 2 / even).sum()
        return min(1.0, float(chdtrc(RANKS - 1, statistics.max()) * len(statistics)))


def simulate_rates(zones: int, *, mean: float = 10.0, seed: int = 0) -> Floats:
    """Rates by hour of the week and zone, with a daily cycle, zone effects and local patterns.

    >>> simulate_rates(3).shape
    (168, 3)
    """
    rng = np.random.default_rng(check_seed(seed))
    cycle = 1 + 0.8 * np.cos((HOUR_OF_DAY[:, None] - 17) * np.pi / 12)
    pattern = rng.gamma(10, 1 / 10, (GROUP.max() + 1, zones))[GROUP]
    return (
        mean * cycle * rng.gamma(2, 1 / 2, zones) * pattern * rng.gamma(30, 1 / 30, pattern.shape)
    )


def simulate_weeks(
    rates: ArrayLike, weeks: int, *, dispersion: ArrayLike = 0.0, seed: int = 0
) -> Weeks:
    """Counts with mean λ and variance λ + φ λ², for `rates` by hour of the week and zone.

    >>> simulate_weeks(simulate_rates(3), 4).counts.shape
    (4, 168, 3)
    """
    rates, dispersion = np.asarray(rates, float), np.asarray(dispersion, float)
    if rates.ndim != 2 or len(rates) != HOURS or not (rates >= 0).all() or (dispersion < 0).any():
        raise InputError('"rates" needs 168 rows, and neither it nor "dispersion" can be negative.')
    require_room(rates.shape[1], weeks * HOURS)
    rng, size = np.random.default_rng(check_seed(seed)), 1 / np.maximum(dispersion, 1e-12)
    counts = np.empty((weeks, *rates.shape), dtype=np.int32)
    for week in counts:
        week[:] = rng.poisson(rng.gamma(size, rates / size))
    return Weeks(
        pd.date_range("2024-01-01", periods=weeks, freq="7D"),
        pd.Index(np.arange(1, rates.shape[1] + 1).astype(str), name="zone"),
        counts,
        np.broadcast_to(np.float32(1), counts.shape),
    )


def recover_parameters(*, zones: int = 20, weeks: int = 52, seed: int = 0) -> Recovery:
    """Li's test: choose b, simulate β, λ and counts from it with α = 5, and fit the hierarchy.

    >>> round(recover_parameters(zones=5, weeks=4).coverage, 1)
    0.9
    """
    rng, alpha = np.random.default_rng(check_seed(seed)), 5.0
    b = np.linspace(4, 6, GROUP.max() + 1)
    # The floor keeps the largest counts within 32 bits.
    beta = rng.gamma(1, 1 / b[GROUP]).clip(1e-6)
    rates = rng.gamma(alpha, 1 / beta[:, None], (HOURS, zones))
    simulated = simulate_weeks(rates, weeks, seed=seed + 1)
    fit = published.fit_published(simulated, alpha=alpha, seed=seed + 2)
    truth = np.concatenate([b, beta, rates.take(list(watched_cells(simulated).values()))])
    return Recovery(fit, pd.Series(truth, fit.draws.columns), rates)


def sampler_gap(*, seed: int = 0) -> tuple[float, float]:
    """How far `fit_learned` is from its sampler, on four simulated weeks in ten quiet zones.

    Gives the root mean square difference of the rates, in posterior standard deviations, and the
    median ratio of those standard deviations.

    >>> sampler_gap()[0] < 0.3
    True
    """
    weeks = simulate_weeks(simulate_rates(10, mean=2, seed=seed), 4, seed=seed)
    quick = fit_learned(weeks, variation=False)
    sampled = fit_learned(weeks, variation=False, chains=1, draws=200, seed=seed)
    gap = np.sqrt(np.mean((quick.mean - sampled.mean) ** 2 / sampled.variance))
    return float(gap), float(np.sqrt(np.median(quick.variance / sampled.variance)))


def calibrate(
    model: str,
    *,
    replicates: int = 200,
    thinning: int = 25,
    exposure_error: float = 0.0,
    seed: int = 0,
) -> Calibration:
    """Simulation-based calibration (Talts and others 2018), on a city of 3 zones and 4 hours.

    `model` is "published", with α fixed beforehand, or a grouping of the learned model. Each
    replicate draws every parameter from the prior, simulates counts and samples the posterior.
    It keeps one draw in `thinning`. Draws that are still correlated push ranks to both ends, so
    thousands of replicates of the learned model need a `thinning` of about 100.
    `exposure_error` is added to N in the sampler alone, which makes its conditionals wrong.

    >>> calibrate("published", exposure_error=1).p_value < 0.001
    True
    """
    check_choice("model", model, ["published", *GROUPINGS])
    check_integer("replicates", replicates, least=RANKS)
    check_integer("thinning", thinning, least=1)
    rng, exposure = np.random.default_rng(check_seed(seed)), _SMALL_EXPOSURE + exposure_error
    if model == "published":
        truth, draws = _published_replicates(replicates, thinning, exposure, rng)
    else:
        truth, draws = _learned_replicates(model, replicates, thinning, exposure, rng)
    ranks = {name: sum(draw[name] < value for draw in draws) for name, value in truth.items()}
    return Calibration(pd.DataFrame(ranks))


type Replicates = tuple[dict[str, Floats], list[dict[str, Floats]]]


def _published_replicates(
    replicates: int, thinning: int, exposure: Floats, rng: Generator
) -> Replicates:
    alpha = np.linspace(0.5, 3, exposure.size).reshape(_SMALL_CITY)
    prior = published.Constants(alpha, _SMALL_GROUP)
    b = rng.gamma(prior.p, 1 / prior.q, (replicates, 2))
    beta = rng.gamma(prior.a, 1 / b[:, _SMALL_GROUP])
    rates = rng.gamma(alpha, 1 / beta[..., None])
    counts = rng.poisson(rates * _SMALL_EXPOSURE).astype(float)

    def watched(rates: Floats, beta: Floats, b: Floats) -> dict[str, Floats]:
        return {"rate": rates[:, 0, 0], "beta": beta[:, 0], "b": b[:, 0]}

    draws = thinning * (RANKS - 1)
    betas, bs = published.sample(counts, exposure, prior, rng, replicates, draws, 4 * thinning)
    return watched(rates, beta, b), [
        watched(published.draw_rates(alpha + counts, one[..., None], exposure, rng), one, other)
        for one, other in zip(betas[::thinning], bs[::thinning], strict=True)
    ]


def _learned_replicates(
    grouping: str, replicates: int, thinning: int, exposure: Floats, rng: Generator
) -> Replicates:
    parts, each = factors(grouping, _SMALL_GROUP), (replicates, 1, 1)
    k, *kappas = np.exp(rng.uniform(np.log(LEAST), np.log(GREATEST), (len(parts) + 1, *each)))
    centre = level = np.exp(rng.normal(0, LEVEL_SD, each))
    for factor, kappa in zip(parts, kappas, strict=True):
        shape = (replicates, len(factor.members), _SMALL_CITY[1] if factor.by_zone else 1)
        centre = centre * factor.spread(rng.gamma(kappa, 1 / kappa, shape))
    rates = rng.gamma(k, centre / k, (replicates, *_SMALL_CITY))
    counts = rng.poisson(rates * _SMALL_EXPOSURE).astype(float)
    names = ["rate", "k", *(f"kappa[{name}]" for name in GROUPINGS[grouping]), "level"]

    def watched(*values: Floats) -> dict[str, Floats]:
        return {name: value[:, 0, 0] for name, value in zip(names, values, strict=True)}

    state = Chains(counts, exposure[None], parts, replicates, rng)
    return watched(rates, k, *kappas, level), [
        watched(rng.gamma(*state.rate_conditional()), state.k, *state.kappas, state.level)
        for sweep, _ in enumerate(state.run(4 * thinning, thinning * (RANKS - 2) + 1))
        if sweep % thinning == 0
    ]
