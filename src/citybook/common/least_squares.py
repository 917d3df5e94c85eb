"""Ordinary least squares, by statsmodels."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from citybook.common.arrays import Floats
from citybook.common.results import Result, coefficient_table

CONSTANT = "constant"
_NO_VARIATION = 1e-7  # a term that varies by less than this share, given the others, is a constant


@dataclass(frozen=True, repr=False, eq=False)
class LeastSquares(Result):
    """A fitted straight line.

    `coefficients` has the constant and then each predictor, with robust (HC0) errors and the
    textbook `model_std_error`. A predictor that is constant, or that those before it determine,
    has no estimate. `unexplained` is 1 - R² at full precision, and is missing if the outcome is
    constant. `leverage` is the weight that each row has in its own fitted value.
    """

    coefficients: pd.DataFrame
    fitted: pd.Series
    residuals: pd.Series
    leverage: Floats
    residual_sd: float
    unexplained: float

    @property
    def r_squared(self) -> float:
        """The share of the outcome's variance that the fit accounts for."""
        return 1 - self.unexplained

    @property
    def identified(self) -> bool:
        """Whether the data determine every coefficient."""
        return bool(self.coefficients["estimate"].notna().all())

    @property
    def prediction_error(self) -> float:
        """The root mean square error when each row is predicted from all the others.

        It is missing if one row alone determines a coefficient.
        """
        if self.leverage.max() > 1 - 1e-9:
            return np.nan
        return float(np.sqrt(np.mean((self.residuals / (1 - self.leverage)) ** 2)))

    def predict(self, predictors: pd.DataFrame) -> pd.Series:
        """The line's value for each row."""
        estimates = self.coefficients["estimate"]
        slopes = estimates.iloc[1:].dropna()
        return predictors[slopes.index] @ slopes + estimates.iloc[0]

    def _facts(self) -> Mapping[str, object]:
        return {"rows": len(self.fitted), "R²": self.r_squared}


def least_squares(outcome: ArrayLike, predictors: pd.DataFrame) -> LeastSquares:
    """Fit outcome = constant + predictors × coefficients. Rows match by position, with no gaps."""
    from statsmodels.regression.linear_model import OLS

    y, x = np.asarray(outcome, float), predictors.to_numpy(float)
    centre, scale = x.mean(axis=0), np.abs(x).max(axis=0, initial=np.finfo(float).tiny)
    columns = np.column_stack([np.ones(len(y)), (x - centre) / scale])
    kept = [0]
    for term in range(1, columns.shape[1]):
        triangle = np.asarray(np.linalg.qr(columns[:, [*kept, term]], mode="r"))
        if len(kept) < len(y) and abs(triangle[-1, -1]) > _NO_VARIATION * np.sqrt(len(y)):
            kept.append(term)
    fit = OLS(y, columns[:, kept], hasconst=True).fit()
    to_units = np.diag(np.append(1, 1 / scale)[kept])
    to_units[0] = np.append(1, -centre / scale)[kept]

    def errors(covariance: Floats) -> Floats:
        return np.sqrt(np.abs(np.diag(to_units @ covariance @ to_units.T)))

    terms, freedom = pd.Index([CONSTANT, *predictors], name="term"), len(y) - len(kept)
    variance = fit.ssr / freedom if freedom else np.nan
    table = coefficient_table(to_units @ fit.params, errors(fit.cov_HC0), terms[kept])
    table["model_std_error"] = errors(variance * fit.normalized_cov_params)
    varies = y.std() > _NO_VARIATION * np.abs(y).max()
    return LeastSquares(
        table.reindex(terms),
        pd.Series(fit.fittedvalues, predictors.index),
        pd.Series(fit.resid, predictors.index),
        np.einsum("ij,ji->i", fit.model.exog, fit.model.pinv_wexog),
        float(np.sqrt(variance)),
        float(fit.ssr / fit.centered_tss) if varies else np.nan,
    )
