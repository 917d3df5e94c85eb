"""The gravity model with random effects, which can predict for a place that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.flows.covariance import tabulate
from citybook.flows.design import Ends, choose, read_sample
from citybook.flows.fits import CountFit
from citybook.flows.gravity import FAMILIES
from citybook.flows.newton import Newton
from citybook.flows.separation import find_separation


@dataclass(frozen=True, eq=False)
class MultilevelFit(CountFit):
    """A fitted multilevel model. Its `coefficients` have model-based errors.

    `idle` lists the places at which no trip starts or ends. They were left out of the fit, since
    they may have been closed. For them, and for any place that the fit has not seen, `predict`
    averages over the distribution of the effects. `forecast_flows` gives intervals.
    """

    idle: list[object]

    @property
    def origin_sd(self) -> float:
        """The standard deviation of the origins' effects, on the log scale."""
        return float(self.solution.sd[0])

    @property
    def destination_sd(self) -> float:
        """The same for the destinations."""
        return float(self.solution.sd[1])

    @property
    def origin_effects(self) -> pd.Series:
        """The most probable log multiplier of each origin."""
        places = self.sample.ends.origins
        effects = pd.Series(self.solution.effects[: len(places)], places, name="effect")
        return effects[~places.isin(self.idle)]

    @property
    def destination_effects(self) -> pd.Series:
        """The same for each destination."""
        places = self.sample.ends.destinations
        effects = pd.Series(self.solution.effects[-len(places) :], places, name="effect")
        return effects[~places.isin(self.idle)]

    def uncertainty(self, table: pd.DataFrame) -> pd.Series:
        """The approximate variance of each row's log mu, from its two effects and from beta."""
        design, solution = self.sample.design, self.solution
        ends = design.ends(table)
        columns = self._with_constant(self.sample.standardise(design.columns(table, ends)))
        variance = np.zeros(len(table))
        for position, known, sd in self._sides(ends):
            variance += np.where(known, 1 / solution.information.diagonal[position], sd**2)
            columns -= solution.explained[:, position] * known
        variance += np.square(solution.spread.T @ columns).sum(axis=0)
        return pd.Series(variance, table.index, name="log_variance")

    def _sides(self, ends: Ends) -> list[tuple[np.ndarray, np.ndarray, float]]:
        """For each end: the position of its effect, whether it has one, and the effects' sd."""
        fitted = self.sample.ends
        start, end = ends.among(fitted.origins, fitted.destinations)
        active = ~fitted.origins.append(fitted.destinations).isin(self.idle)
        after = end + len(fitted.origins)
        return [
            (start, (start >= 0) & active[start], self.origin_sd),
            (after, (end >= 0) & active[after], self.destination_sd),
        ]

    def _with_constant(self, columns: Floats) -> Floats:
        return np.vstack([np.ones(columns.shape[1]), columns[self.separation.estimable]])

    def _rate(self, ends: Ends, columns: Floats) -> Floats:
        log_rate = self.solution.slopes @ self._with_constant(columns)
        for position, known, sd in self._sides(ends):
            log_rate += np.where(known, self.solution.effects[position], sd**2 / 2)
        single = np.zeros(len(log_rate), np.intp)
        log_rate = self.separation.limit(log_rate, columns, single, single + 1)
        unplaced = (ends.origin < 0) | (ends.destination < 0)
        return np.exp(np.where(unplaced, np.nan, np.minimum(log_rate, 300)))


def fit_multilevel(
    table: pd.DataFrame,
    *,
    count: str,
    origin: str,
    destination: str,
    predictors: Sequence[str] = (),
    distance: str | None = None,
    decay: str = "exponential",
    family: str = "negative_binomial",
    exposure: str | None = None,
) -> MultilevelFit:
    """Fit a gravity model whose effects are draws from two normal distributions.

        log mu = log E + constant + a[origin] + b[destination] + f(distance) + x'beta
        a ~ Normal(0, origin_sd²),  b ~ Normal(0, destination_sd²)

    The arguments are those of `fit_gravity`. The coefficients and effects are at their joint
    mode. The two standard deviations and the negative binomial's size come from Laplace's
    approximation to the restricted likelihood, by the iteration of Schall (1991).
    """
    overdispersed = choose("family", family, FAMILIES) != "poisson"
    sample = read_sample(table, count, origin, destination, predictors, distance, decay, exposure)
    ends = sample.ends
    places = ends.origins.append(ends.destinations)
    idle = ~places.isin(places[sample.layout().totals(sample.count) > 0])
    kept = ~idle[ends.origin] & ~idle[ends.destination + len(ends.origins)]
    # Random effects are always finite, so only the predictors can separate.
    active = sample.subset(kept)
    pooled = active.layout(origins=False, destinations=False)
    separation = find_separation(pooled, active.count, active.columns)
    kept[kept] = ~separation.rows
    rows = sample.subset(kept)
    columns = np.vstack([np.ones(len(rows.count)), rows.columns[separation.estimable]])
    solution = Newton(
        rows.layout(),
        rows.count,
        np.log(rows.exposure),
        columns,
        overdispersed=overdispersed,
        random=True,
    )
    refit = partial(
        fit_multilevel,
        count=count,
        origin=origin,
        destination=destination,
        predictors=predictors,
        distance=distance,
        decay=decay,
        family=family,
        exposure=exposure,
    )
    covariances = {"model": solution.spread @ solution.spread.T}
    coefficients, covariance = tabulate(sample, separation.estimable, solution.slopes, covariances)
    unused = list(places[idle].unique())
    return MultilevelFit(
        coefficients, covariance, refit, sample, separation, kept, solution, unused
    )
