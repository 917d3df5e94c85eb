"""What every model returns, and the two extremes that need no sampler."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaincinv

from citybook.common.arrays import Floats
from citybook.common.distributions import NegativeBinomial
from citybook.common.errors import InputError
from citybook.taxi.convergence import convergence
from citybook.taxi.weeks import DAYS, HOUR_OF_DAY, HOURS, Weeks, hour_name

_JEFFREYS = 0.5
_WATCHED_RATES = 40


@dataclass(frozen=True)
class Fit:
    """A model's posterior for the rate (λ) of each hour of the week and zone.

    `mean` and `variance` are those of λ, and `dispersion` (φ) is the squared coefficient of
    variation of the rate from week to week, or zero. Each is indexed by hour of the week and
    zone. `draws` holds a sampler's hyperparameters and a spread of rates, by chain and draw.
    """

    weeks: Weeks
    mean: Floats
    variance: Floats
    dispersion: Floats | float = 0.0
    draws: pd.DataFrame = field(default_factory=pd.DataFrame)

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """`mean`, `sd`, `r_hat` and effective sample size (`ess`) of each column of `draws`."""
        if self.draws.empty:
            raise InputError("This model is solved exactly, so it has no chains to check.")
        return convergence(self.draws)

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

    def rates(self, *, level: float = 0.9) -> pd.DataFrame:
        """One row for each zone and hour of the week, which starts on Monday at 00:00.

        `rate` is in pickups per hour, with a credible interval from `rate_low` to `rate_high`.
        One future hour's count lies from `count_low` to `count_high` with a probability of at
        least `level`. All five are missing for an hour that was never observed.
        """
        require_level(level)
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
    """One rate for every zone and hour: λ ~ Gamma(1/2 + ΣS, ΣN), under Jeffreys's prior."""
    require_weeks(weeks)
    shape, rate = _JEFFREYS + weeks.total_counts.sum(), weeks.total_exposure.sum()
    mean = np.full(weeks.total_counts.shape, shape / rate)
    return Fit(weeks, mean, mean / rate)


def fit_unpooled(weeks: Weeks) -> Fit:
    """A separate rate for each zone and hour: λ ~ Gamma(1/2 + S, N), under Jeffreys's prior.

    An hour that was never observed has no posterior, so it is given a vague one with the pooled
    mean, in order that it can be scored.
    """
    vague = _JEFFREYS / fit_pooled(weeks).mean
    rate = np.where(weeks.total_exposure > 0, weeks.total_exposure, vague)
    mean = (_JEFFREYS + weeks.total_counts) / rate
    return Fit(weeks, mean, mean / rate)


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


def require_weeks(weeks: object) -> None:
    """Refuse anything but weeks in which something was observed."""
    if not isinstance(weeks, Weeks):
        raise InputError("Models take the `weeks` of what `count_pickups` returns, or a slice.")
    if not weeks.total_exposure.any():
        raise InputError("No hour was observed in these weeks.")


def require_level(level: float) -> None:
    """Refuse an interval's level unless it is a proportion."""
    if not 0 < level < 1:
        raise InputError(f'"level" must lie between 0 and 1, as 0.9 does, not {level}.')


def require_draws(chains: int, draws: int, warmup: int) -> None:
    """Refuse a run that is too short to summarise, or too long to keep."""
    if chains < 1 or draws < 4 or warmup < 0:
        raise InputError('A sampler needs at least 1 chain, 4 "draws" and a "warmup" of 0.')
    if chains > 16 or chains * draws > 100_000:
        raise InputError("The limits are 16 chains and 100,000 draws in all, such as 4 by 25,000.")
