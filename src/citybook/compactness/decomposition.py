"""Split differences in mean distance into the parts due to size, density and shape."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from citybook.common.errors import InputError, nearest
from citybook.compactness.indices import leading_index
from citybook.compactness.regression import positive_columns


def split_distance(places: pd.DataFrame, baseline: Hashable, other: Hashable) -> pd.Series:
    """The factors whose product is the mean distance in `other` over that in `baseline`.

    The two are labels in the index of `places`, which has the columns of `measure` and perhaps
    `population`. With each quantity taken as a ratio of `other` to `baseline`, the factors are

        population   sqrt(population)
        density      1 / sqrt(density)
        shape        1 / cohesion

    Unless both places have a population, `area`, the square root of the ratio of their areas,
    stands for the first two.

    >>> towns = pd.DataFrame({"area_km2": [1, 4], "cohesion": [0.9, 0.6]}, ["Old", "New"])
    >>> split_distance(towns, "Old", "New").round(2).to_dict()
    {'area': 2.0, 'shape': 1.5}
    """
    for label in (baseline, other):
        if label not in places.index:
            raise InputError(f'There is no place "{label}". {nearest(str(label), places.index)}')
    pair = places.loc[[baseline, other]]
    if len(pair) > 2:
        raise InputError(f'Several places are labelled "{baseline}" or "{other}". Rename them.')
    terms = log_terms(pair)
    return np.exp(terms.iloc[1] - terms.iloc[0]).rename("factor")


def variance_shares(places: pd.DataFrame) -> pd.Series:
    """How the variance of log mean distance divides among the terms of `split_distance`.

    A term's share is its covariance with the sum of the terms, over the variance of that sum. The
    shares add up to 1, and one is negative if its term tends to offset the others. They are
    missing if every place has the same mean distance.

    >>> towns = pd.DataFrame({"area_km2": [1, 1, 4, 4], "cohesion": [0.4, 0.8] * 2})
    >>> variance_shares(towns).round(2).to_dict()
    {'area': 0.5, 'shape': 0.5}
    """
    terms = log_terms(places)
    centred = (terms - terms.mean()).to_numpy()
    total = centred.sum(axis=1)
    shares = total @ centred / (total @ total) if total.std() > 1e-6 else np.nan
    return pd.Series(shares, terms.columns, name="share")


def log_terms(places: pd.DataFrame) -> pd.DataFrame:
    """The terms whose sum is log mean distance, less a constant."""
    index = leading_index(places).name
    peopled = "population" in places and (places["population"].fillna(0) != 0).all()
    logs = np.log(positive_columns(places, ["area_km2", index, *["population"] * int(peopled)]))
    if not peopled:
        return pd.DataFrame({"area": logs["area_km2"] / 2, "shape": -logs[index]})
    log_density = logs["population"] - logs["area_km2"]
    return pd.DataFrame(
        {"population": logs["population"] / 2, "density": -log_density / 2, "shape": -logs[index]}
    )
