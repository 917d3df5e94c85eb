"""Put variables on one scale: tame the skewed ones, then standardise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.results import Result, coefficient_table
from citybook.inputs.columns import require_columns
from citybook.similarity.frames import (
    names_in,
    numbers_in,
    require_variation,
    uninformative,
    weights_for,
)

SKEWED = 1.0


@dataclass(frozen=True, repr=False)
class Scaling(Result):
    """How each variable is standardised, and the constant or empty columns `left_out`.

    `variables` has a row for each: the share `missing`, the `skewness` as given, the `offset` of
    its logarithm (missing if none is taken), and the `mean` and `sd` after that step, from
    a `count` of values.
    """

    variables: pd.DataFrame
    left_out: dict[str, str]

    @property
    def coefficients(self) -> pd.DataFrame:
        """The means that are subtracted, after any logarithm."""
        mean, sd, count = (self.variables[name] for name in ("mean", "sd", "count"))
        return coefficient_table(mean, sd / np.sqrt(count), mean.index)

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        """The variables in standard deviations from their means. Gaps stay gaps."""
        values = numbers_in(table, list(self.variables.index))
        standard = np.empty(values.shape[::-1])
        steps = self.variables[["offset", "mean", "sd"]].to_numpy()
        for index, (offset, mean, sd) in enumerate(steps):
            standard[index] = (_logged(values.iloc[:, index].to_numpy(), offset) - mean) / sd
        return pd.DataFrame(standard.T, values.index, values.columns, copy=False)


def fit_scaling(
    table: pd.DataFrame,
    *,
    log: Sequence[str] = (),
    log_skewed: bool = True,
    row_weights: pd.Series | None = None,
) -> Scaling:
    """Learn each column's mean and standard deviation from its observed values.

    Columns in `log` first become `sign(x) log(1 + |x| / c)`, where the offset `c` is the lower
    quartile of their non-zero sizes, so that zeros are allowed and units do not matter. With
    `log_skewed`, so does any column with a skewness above 1 that this makes more symmetric.
    `row_weights` says how much each row counts.

    >>> table = pd.DataFrame({"age": [20, 40]})
    >>> fit_scaling(table).apply(table)["age"].tolist()
    [-1.0, 1.0]
    """
    values, chosen = numbers_in(table), names_in(log)
    require_columns(values.columns, chosen, "The table")
    weights, left_out = weights_for(table, row_weights), uninformative(values)
    require_variation(values, left_out)
    rows = {}
    for name, column in values.drop(columns=list(left_out)).items():
        seen = column.notna().to_numpy()
        x, weight = column.to_numpy()[seen], weights[seen]
        moments = _moments(x, weight)
        skewness, offset = moments[2], np.nan
        if name in chosen or (log_skewed and skewness > SKEWED):
            quartile = np.quantile(
                np.abs(x[x != 0]), 0.25, weights=weight[x != 0], method="inverted_cdf"
            )
            tamed = _moments(_logged(x, quartile), weight)
            if name in chosen or abs(tamed[2]) < skewness - 1e-6:
                moments, offset = tamed, float(quartile)
        rows[name] = (
            weights[~seen].sum() / weights.sum(),
            skewness,
            offset,
            *moments[:2],
            weight.sum(),
        )
    columns = ["missing", "skewness", "offset", "mean", "sd", "count"]
    variables = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    return Scaling(variables.rename_axis("variable"), left_out)


def place_weights(places: pd.Series) -> pd.Series:
    """Row weights under which each place counts once, however many cells it was cut into.

    >>> place_weights(pd.Series(["park", "park", "town"])).tolist()
    [0.5, 0.5, 1.0]
    """
    codes, _ = pd.factorize(places, use_na_sentinel=False)
    return pd.Series(1 / np.bincount(codes)[codes], places.index)


def _logged(values: Floats, offset: float) -> Floats:
    return values if np.isnan(offset) else np.sign(values) * np.log1p(np.abs(values) / offset)


def _moments(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """Mean, standard deviation and skewness."""
    mean = float(np.average(values, weights=weights))
    centred = values - mean
    sd = np.sqrt(np.average(centred**2, weights=weights))
    return mean, sd, np.average(centred**2 * centred, weights=weights) / sd**3
