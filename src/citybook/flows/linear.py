"""Ordinary least squares: the baseline that the count models improve on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.flows.covariance import sandwiches, tabulate
from citybook.flows.design import Ends, read_sample
from citybook.flows.effects import Mask
from citybook.flows.fits import Fit
from citybook.flows.separation import dependent_terms


@dataclass(frozen=True, eq=False)
class LinearFit(Fit):
    """A fitted straight line, with `coefficients`, `predict` and `simulate` as a `GravityFit` has.

    `residual_sd` is the estimate of sigma, and `r_squared` the share of variance explained.
    """

    residual_sd: float
    r_squared: float
    estimable: Mask = field(repr=False)
    slopes: Floats = field(repr=False)

    def _rate(self, ends: Ends, columns: Floats) -> Floats:
        return self.slopes @ _with_constant(columns[self.estimable])

    def _replicates(self, draws: int, generator: np.random.Generator) -> Floats:
        columns = _with_constant(self.sample.columns[self.estimable])
        terms, rows = columns.shape
        freedom = max(rows - terms, 1)
        sigma = self.residual_sd * np.sqrt(freedom / generator.chisquare(freedom, (draws, 1)))
        spread = np.linalg.cholesky(np.linalg.inv(columns @ columns.T))
        slopes = self.slopes + sigma * generator.normal(size=(draws, terms)) @ spread.T
        return generator.normal(slopes @ columns, sigma) * self.sample.exposure


def fit_linear(
    table: pd.DataFrame,
    *,
    count: str,
    origin: str,
    destination: str,
    predictors: Sequence[str] = (),
    distance: str | None = None,
    exposure: str | None = None,
) -> LinearFit:
    """Fit y / E = constant + x'beta + a normal error, with the arguments of `fit_gravity`."""
    sample = read_sample(
        table, count, origin, destination, predictors, distance, "exponential", exposure
    )
    rate = sample.count / sample.exposure
    about_mean = sample.columns - sample.columns.mean(axis=1, keepdims=True)
    estimable = ~dependent_terms(about_mean @ about_mean.T / len(rate))
    columns = _with_constant(sample.columns[estimable])
    slopes = np.linalg.lstsq(columns.T, rate)[0]
    error = rate - slopes @ columns
    variance = error @ error / max(len(rate) - len(slopes), 1)
    bread = np.linalg.inv(columns @ columns.T)
    covariances = sandwiches(bread, columns * error) | {"model": bread * variance}
    refit = partial(
        fit_linear,
        count=count,
        origin=origin,
        destination=destination,
        predictors=predictors,
        distance=distance,
        exposure=exposure,
    )
    explained = 1 - error.var() / rate.var() if rate.var() > 0 else np.nan
    coefficients, covariance = tabulate(sample, estimable, slopes, covariances)
    return LinearFit(
        coefficients,
        covariance,
        refit,
        sample,
        float(np.sqrt(variance)),
        explained,
        estimable,
        slopes,
    )


def _with_constant(columns: Floats) -> Floats:
    return np.vstack([np.ones(columns.shape[1]), columns])
