"""The regressions of density and of mean distance, some of which cannot fail."""

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.common.least_squares import CONSTANT, LeastSquares, least_squares
from citybook.common.validation import check_seed
from citybook.compactness.indices import INDICES, leading_index
from citybook.inputs.columns import require_columns

FEWEST_PLACES = 8


class Regression(LeastSquares):
    """A least-squares fit, whose `coefficients` also give each term's variance `inflation`.

    They are all missing if a predictor is constant or the others determine it, since the rest
    would take on its effect.
    """


def regress_density(places: pd.DataFrame) -> dict[str, Regression]:
    """The regressions among `population` P, `area_km2` A and density P / A, by name.

        levels               P / A      on P and A
        logs                 log(P / A) on log P and log A
        population_alone     log(P / A) on log P
        area_alone           log(P / A) on log A
        population_on_area   log P      on log A

    The second is an identity. Every value must be positive.

    >>> towns = pd.DataFrame({"population": [5, 9, 4, 7, 8, 3, 6, 2], "area_km2": range(1, 9)})
    >>> round(regress_density(towns)["logs"].r_squared, 6)
    1.0
    """
    sizes = _positive(places, ["population", "area_km2"]).rename(columns={"area_km2": "area"})
    density, logs = sizes["population"] / sizes["area"], np.log(sizes).add_prefix("log_")
    return {
        "levels": _fit(density, sizes),
        "logs": _fit(np.log(density), logs),
        "population_alone": _fit(np.log(density), logs[["log_population"]]),
        "area_alone": _fit(np.log(density), logs[["log_area"]]),
        "population_on_area": _fit(logs["log_population"], logs[["log_area"]]),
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

    >>> towns = pd.DataFrame({"population": [5, 9, 4, 7, 8, 3, 6, 2], "area_km2": range(1, 9)})
    >>> towns["cohesion"] = [0.5, 0.9] * 4
    >>> towns["mean_distance_km"] = 0.5108 * towns["area_km2"] ** 0.5 / towns["cohesion"]
    >>> regress_distance(towns)["shuffled"].coefficients["estimate"].round(2).tolist()
    [-0.67, 0.5, -0.5, -1.0]
    """
    index = leading_index(places)
    others = [other.name for other in INDICES if other != index and other.name in places]
    table = _positive(places, ["population", "area_km2", index.distance, index.name, *others])
    population, area, compactness = table["population"], table["area_km2"], table[index.name]
    log_distance = np.log(table[index.distance])

    def fit(**predictors: pd.Series) -> Regression:
        logs = pd.DataFrame({f"log_{name}": np.log(x.to_numpy()) for name, x in predictors.items()})
        return _fit(log_distance, logs)

    density = population / area
    dealt = pd.Series(np.random.default_rng(check_seed(seed)).permutation(population), table.index)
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


def _fit(outcome: pd.Series, predictors: pd.DataFrame) -> Regression:
    fit = least_squares(outcome, predictors.set_axis(outcome.index))
    table = fit.coefficients.rename({CONSTANT: "intercept"})
    table.insert(2, "inflation", np.nan)
    if fit.identified:
        table.loc[predictors.columns, "inflation"] = np.diag(np.linalg.inv(predictors.corr()))
    else:
        table[:] = np.nan
    return Regression(**vars(fit) | {"coefficients": table})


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
