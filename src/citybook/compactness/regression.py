"""The regressions of density and of mean distance, some of which cannot fail."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.compactness.indices import INDICES, leading_index
from citybook.inputs.columns import require_columns

FEWEST_PLACES = 8
# A variable, or a combination of them, that varies by less than this share is a constant.
_NO_VARIATION = 1e-7


@dataclass(frozen=True)
class Regression:
    """A least-squares fit with an intercept.

    `coefficients` is indexed by term, with the `estimate`, its robust (HC0) `std_error` and the
    term's variance `inflation`. They are missing if a predictor is constant or the others
    determine it, and `r_squared` is missing if the outcome is constant. `unexplained` is 1 - R² at
    full precision. `prediction_error` is the root mean square error when each row is predicted
    from all the others. `fitted` and `residuals` are on the input's index.
    """

    coefficients: pd.DataFrame
    unexplained: float
    prediction_error: float
    fitted: pd.Series
    residuals: pd.Series

    @property
    def r_squared(self) -> float:
        """The share of the outcome's variance that the fit accounts for."""
        return 1 - self.unexplained

    @property
    def identified(self) -> bool:
        """Whether the data determine every coefficient."""
        return bool(self.coefficients["estimate"].notna().all())


def regress_density(places: pd.DataFrame) -> dict[str, Regression]:
    """The regressions among `population` P, `area_km2` A and density P / A, by name.

        levels               P / A      on P and A
        logs                 log(P / A) on log P and log A
        population_alone     log(P / A) on log P
        area_alone           log(P / A) on log A
        population_on_area   log P      on log A

    The second is an identity. Every value must be positive.
    """
    sizes = _positive(places, ["population", "area_km2"]).rename(columns={"area_km2": "area"})
    density, logs = sizes["population"] / sizes["area"], np.log(sizes).add_prefix("log_")
    return {
        "levels": least_squares(density, sizes),
        "logs": least_squares(np.log(density), logs),
        "population_alone": least_squares(np.log(density), logs[["log_population"]]),
        "area_alone": least_squares(np.log(density), logs[["log_area"]]),
        "population_on_area": least_squares(logs["log_population"], logs[["log_area"]]),
    }


def regress_distance(places: pd.DataFrame, *, seed: int = 0) -> dict[str, Regression]:
    """Log mean distance on the logs of population, density and compactness, in several versions.

    `places` has `population`, `area_km2` and the other columns of `measure`. Compactness is
    cohesion, or proximity if there is no other, and the distance is the one that it stands for.

        exact              the identity, with coefficients 1/2, -1/2 and -1
        rounded            density and the index rounded to two significant digits
        mixed              the other index in its place, if there is one
        shuffled           populations dealt out at random, and density recomputed from them
        population_alone   no predictor but population
    """
    index = leading_index(places)
    others = [other.name for other in INDICES if other != index and other.name in places]
    table = _positive(places, ["population", "area_km2", index.distance, index.name, *others])
    population, area, compactness = table["population"], table["area_km2"], table[index.name]
    log_distance = np.log(table[index.distance])

    def fit(**predictors: pd.Series) -> Regression:
        logs = pd.DataFrame({f"log_{name}": np.log(x.to_numpy()) for name, x in predictors.items()})
        return least_squares(log_distance, logs)

    density = population / area
    dealt = pd.Series(np.random.default_rng(seed).permutation(population), table.index)
    fits = {
        "exact": fit(population=population, density=density, index=compactness),
        "rounded": fit(
            population=population, density=_rounded(density), index=_rounded(compactness)
        ),
    }
    for other in others:
        fits["mixed"] = fit(population=population, density=density, index=table[other])
    fits["shuffled"] = fit(population=dealt, density=dealt / area, index=compactness)
    fits["population_alone"] = fit(population=population)
    return fits


def least_squares(outcome: pd.Series, predictors: pd.DataFrame) -> Regression:
    """Fit by the singular value decomposition, which shows when predictors are dependent."""
    y, x, count = outcome.to_numpy(), predictors.to_numpy(), len(outcome)
    scale = np.maximum(np.abs(x).max(axis=0), 1)
    left, singular, right = np.linalg.svd((x - x.mean(axis=0)) / scale, full_matrices=False)
    varies = singular > _NO_VARIATION * np.sqrt(count)
    basis, centred = left[:, varies], y - y.mean()
    residuals = centred - basis @ (basis.T @ centred)
    leverage = 1 / count + (basis**2).sum(axis=1)
    coefficients = pd.DataFrame(
        np.nan,
        pd.Index(["intercept", *predictors.columns], name="term"),
        ["estimate", "std_error", "inflation"],
    )
    if varies.all():
        # Each coefficient is a weighted sum of the outcomes, with a row of these weights.
        slopes = (right.T / singular) @ left.T / scale[:, None]
        weights = np.vstack([1 / count - x.mean(axis=0) @ slopes, slopes])
        coefficients["estimate"] = weights @ centred + y.mean() * np.eye(len(weights))[0]
        coefficients["std_error"] = np.sqrt(weights**2 @ residuals**2)
        coefficients["inflation"] = [np.nan, *((slopes**2).sum(axis=1) * x.var(axis=0) * count)]
    constant = y.std() <= _NO_VARIATION * max(np.abs(y).max(), 1)
    alone = leverage.max() > 1 - 1e-9
    return Regression(
        coefficients,
        unexplained=np.nan if constant else float(residuals @ residuals / (centred @ centred)),
        prediction_error=np.nan
        if alone
        else float(np.sqrt(np.mean((residuals / (1 - leverage)) ** 2))),
        fitted=outcome - residuals,
        residuals=pd.Series(residuals, outcome.index),
    )


def _positive(places: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    table = positive_columns(places, columns)
    if len(table) < FEWEST_PLACES:
        raise InputError(f"A regression needs {FEWEST_PLACES} places or more, not {len(table)}.")
    return table


def positive_columns(places: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """These columns as floats, refused unless every value has a logarithm."""
    require_columns(places.columns, columns, "The table")
    table = pd.DataFrame(places[columns]).apply(pd.to_numeric, errors="coerce").astype(float)
    for name, values in table.items():
        if (bad := ~(np.isfinite(values) & (values > 0))).any():
            raise InputError(
                f'Column "{name}" is missing or not a positive number in {bad.sum():,} of the rows '
                f"(first: {bad.idxmax()}). Logarithms are needed, so leave those rows out."
            )
    return table


def _rounded(values: pd.Series) -> pd.Series:
    unit = 10 ** (np.floor(np.log10(values)) - 1)
    return (values / unit).round() * unit
