"""Ordinary least squares: the baseline that the count models improve on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.least_squares import least_squares
from citybook.flows.covariance import sandwiches, tabulate
from citybook.flows.design import Ends, read_sample
from citybook.flows.effects import Mask
from citybook.flows.fits import FlowFit


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(FlowFit):
    """A fitted straight line, with `coefficients`, `predict` and `simulate` as a `GravityFit` has.

    `residual_sd` is the estimate of sigma, and `r_squared` the share of variance explained.
    """

    residual_sd: float
    r_squared: float
    estimable: Mask
    slopes: Floats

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
    """Fit y / E = constant + x'beta + a normal error, with the arguments of `fit_gravity`.

    >>> table = pd.DataFrame({"a": list("NNSS"), "b": list("NSNS"), "km": [1, 2, 3, 4]})
    >>> roles = {"count": "trips", "origin": "a", "destination": "b", "predictors": ["km"]}
    >>> fit = fit_linear(table.assign(trips=[9, 6, 4, 1]), **roles)
    >>> fit.coefficients["estimate"].round(1).to_dict()
    {'Constant': 11.5, 'km': -2.6}
    """
    refit = partial(fit_linear, **{k: v for k, v in locals().items() if k != "table"})
    sample = read_sample(
        table, count, origin, destination, predictors, distance, "exponential", exposure
    )
    line = least_squares(sample.count / sample.exposure, pd.DataFrame(sample.columns.T))
    estimates = line.coefficients["estimate"].to_numpy()
    estimable, slopes = ~np.isnan(estimates[1:]), estimates[~np.isnan(estimates)]
    columns = _with_constant(sample.columns[estimable])
    bread, sd = np.linalg.inv(columns @ columns.T), float(np.nan_to_num(line.residual_sd))
    covariances = sandwiches(bread, columns * line.residuals.to_numpy()) | {"model": bread * sd**2}
    tables = tabulate(sample, estimable, slopes, covariances)
    return LinearFit(*tables, refit, sample, sd, line.r_squared, estimable, slopes)


def _with_constant(columns: Floats) -> Floats:
    return np.vstack([np.ones(columns.shape[1]), columns])
