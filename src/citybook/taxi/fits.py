"""What every model returns, and the two extremes that need no sampler."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaincinv

from citybook.common.arrays import Floats
from citybook.common.distributions import NegativeBinomial
from citybook.common.errors import InputError
from citybook.common.results import LEVEL, Result
from citybook.common.validation import check_integer, check_number
from citybook.taxi.weeks import DAYS, HOUR_OF_DAY, HOURS, Weeks, hour_name, require_weeks

_JEFFREYS = 0.5
_WATCHED_RATES = 40


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """A model's posterior for the rate (λ) of each hour of the week and zone.

    `mean` and `variance` are those of λ, and `dispersion` (φ) is the squared coefficient of
    variation of the rate from week to week, or zero. Each is indexed by hour of the week and
    zone. `hyperparameters` has what the learned model learned. `sampled` has a sampler's draws,
    or the call that makes them when they are first asked for.
    """

    weeks: Weeks
    mean: Floats
    variance: Floats
    dispersion: Floats | float = 0.0
    hyperparameters: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    sampled: pd.DataFrame | Callable[[], Fit] = field(default_factory=pd.DataFrame)

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A sampler's hyperparameters and a spread of rates, by chain and draw."""
        return self.sampled if isinstance(self.sampled, pd.DataFrame) else self.sampled().draws

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """`mean`, `sd`, `r_hat` and effective sample size (`ess`) of each column of `draws`."""
        if self.draws.empty:
            raise InputError("This model is solved exactly, so it has no chains to check.")
        return convergence(self.draws)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Each rate's `estimate`, `std_error` and 90% interval, by zone and hour of the week."""
        rates = self.rates().set_index(["zone", "hour_of_week"])
        rates["std_error"] = np.where(rates["rate"].isna(), np.nan, self.variance.T.ravel() ** 0.5)
        names = {"rate": "estimate", "rate_low": "lower", "rate_high": "upper"}
        return rates.rename(columns=names)[["estimate", "std_error", "lower", "upper"]]

    @property
    def fitted_total(self) -> float:
        """The rates times the hours observed, which should be near the total count."""
        return float((self.mean * self.weeks.total_exposure).sum())

    def _facts(self) -> dict[str, object]:
        total = int(self.weeks.total_counts.sum())
        return {"zones": len(self.weeks.zones), "weeks": len(self.weeks), "total count": total}

    def predictive(
        self, cells: NDArray[np.intp] | None = None, exposure: Floats | float = 1.0
    ) -> NegativeBinomial:
        """The distribution of a new count: the negative binomial with its mean and variance.

        `cells` picks positions in the flattened table of hours and zones.
        """
        doubt = self.variance / self.mean**2
        chosen = [self.mean, doubt, self.dispersion * (1 + doubt)]
        mean, doubt, weekly = chosen if cells is None else [part.take(cells) for part in chosen]
        return NegativeBinomial(mean * exposure, 1 / (doubt + weekly / exposure))

    def rates(self, *, level: float = LEVEL) -> pd.DataFrame:
        """One row for each zone and hour of the week, which starts on Monday at 00:00.

        `rate` is in pickups per hour, with a credible interval from `rate_low` to `rate_high`.
        One future hour's count lies from `count_low` to `count_high` with a probability of at
        least `level`. All five are missing for an hour that was never observed.
        """
        check_number("level", level, above=0, below=1)
        tails = {"low": (1 - level) / 2, "high": (1 + level) / 2}
        shape, scale = self.mean**2 / self.variance, self.variance / self.mean
        estimates = {"rate": self.mean}
        estimates |= {f"rate_{end}": gammaincinv(shape, p) * scale for end, p in tails.items()}
        estimates |= {f"count_{end}": self.predictive().quantile(p) for end, p in tails.items()}
        weeks, zones = self.weeks, len(self.weeks.zones)
        table = pd.DataFrame(
            {
                "zone": weeks.zones.repeat(HOURS),
                "hour_of_week": np.tile(np.arange(HOURS), zones),
                "day": np.tile(np.repeat(DAYS, 24), zones),
                "hour_of_day": np.tile(HOUR_OF_DAY, zones),
                "hours_observed": weeks.total_exposure.T.ravel(),
                "pickups": weeks.total_counts.T.ravel().astype(int),
            }
        )
        for name, values in estimates.items():
            table[name] = np.where(weeks.total_exposure > 0, values, np.nan).T.ravel()
        return table.astype({"count_low": "Int64", "count_high": "Int64"})


def fit_pooled(weeks: Weeks) -> Fit:
    """One rate for every zone and hour: λ ~ Gamma(1/2 + ΣS, ΣN), under Jeffreys's prior.

    >>> from citybook import taxi
    >>> weeks = taxi.simulate_weeks([[3.0]] * 168, 20)
    >>> round(float(taxi.fit_pooled(weeks).mean[0, 0]))
    3
    """
    require_weeks(weeks)
    shape, rate = _JEFFREYS + weeks.total_counts.sum(), weeks.total_exposure.sum()
    mean = np.full(weeks.total_counts.shape, shape / rate)
    return Fit(weeks, mean, mean / rate)


def fit_unpooled(weeks: Weeks) -> Fit:
    """A separate rate for each zone and hour: λ ~ Gamma(1/2 + S, N), under Jeffreys's prior.

    An hour that was never observed has no posterior, so it is given a vague one with the pooled
    mean, in order that it can be scored.

    >>> from citybook import taxi
    >>> float(taxi.fit_unpooled(taxi.simulate_weeks([[0.0]] * 168, 4)).mean[0, 0])
    0.125
    """
    vague = _JEFFREYS / fit_pooled(weeks).mean
    rate = np.where(weeks.total_exposure > 0, weeks.total_exposure, vague)
    mean = (_JEFFREYS + weeks.total_counts) / rate
    return Fit(weeks, mean, mean / rate)


def fit_product(weeks: Weeks) -> Fit:
    """A zone's effect times an hour's, each from its own total with half a pickup added.

    >>> from citybook import taxi
    >>> mean = taxi.fit_product(taxi.simulate_weeks([[10.0, 30.0]] * 168, 20)).mean
    >>> round(float(mean[0, 1] / mean[0, 0]))
    3
    """
    counts, exposure = require_weeks(weeks).total_counts, weeks.total_exposure
    by_hour, by_zone = _JEFFREYS + counts.sum(axis=1), _JEFFREYS + counts.sum(axis=0)
    zone = np.ones_like(by_zone)
    for _ in range(5):  # one round is enough, unless zones were watched at different times
        hour = by_hour / np.where(exposure.any(axis=1), exposure @ zone, np.nan)
        hour = np.nan_to_num(hour, nan=np.nanmean(hour))
        zone = by_zone / np.where(exposure.any(axis=0), hour @ exposure, by_zone)
    mean = np.outer(hour, zone)
    return Fit(weeks, mean, mean**2 * (1 / by_hour[:, None] + 1 / by_zone))


def watched_cells(weeks: Weeks) -> dict[str, int]:
    """Names and flat positions of the rates whose draws are kept: evenly from quiet to busy."""
    observed = np.flatnonzero(weeks.total_exposure)
    ranked = observed[np.argsort(weeks.total_counts.take(observed), kind="stable")]
    cells = ranked[np.linspace(0, len(ranked) - 1, _WATCHED_RATES).round().astype(int)]
    hours, zones = np.divmod(cells, len(weeks.zones))
    return {
        f"rate[{hour_name(hour)}, {weeks.zones[zone]}]": int(cell)
        for hour, zone, cell in zip(hours, zones, cells, strict=True)
    }


def draws_frame(values: Floats, names: list[str]) -> pd.DataFrame:
    """Label an array that is indexed by draw, chain and quantity."""
    draws, chains, _ = values.shape
    index = pd.MultiIndex.from_product([range(chains), range(draws)], names=["chain", "draw"])
    return pd.DataFrame(values.swapaxes(0, 1).reshape(len(index), -1), index, names)


def convergence(draws: pd.DataFrame) -> pd.DataFrame:
    """`mean`, `sd`, rank-normalised `r_hat` and bulk `ess` of draws by `chain` and `draw`."""
    from arviz_stats.base import array_stats

    chains = draws.index.get_level_values("chain").nunique()
    values = draws.sort_index().to_numpy().T.reshape(draws.shape[1], chains, -1)
    # R-hat needs two chains, so a single one is cut in half.
    several = values if chains > 1 else np.stack(np.split(values[:, 0, len(draws) % 2 :], 2, 1), 1)
    # A quantity that never moves has no R-hat.
    with np.errstate(invalid="ignore", divide="ignore"):
        mixing = {"r_hat": array_stats.rhat(several), "ess": array_stats.ess(values)}
    return pd.DataFrame({"mean": draws.mean(), "sd": draws.std()} | mixing)


def check_run(chains: int, draws: int, warmup: int) -> None:
    """Refuse a sampler's run that is too short to summarise, or too long to keep."""
    check_integer("chains", chains, least=1, most=16)
    check_integer("draws", draws, least=4, most=100_000 // chains)
    check_integer("warmup", warmup, least=0)
