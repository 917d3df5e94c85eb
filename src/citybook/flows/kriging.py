"""Predict a place's effect from its neighbours' effects and from its own attributes.

The effects have an unknown mean, and two places at a distance d, with the attributes z and z',
have a covariance in proportion to

    share exp(-d / reach) + relevance z'z + (1 - share if they are the same place)

The three settings are the ones, on a grid, that give the highest restricted likelihood.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve

from citybook.common.arrays import Floats
from citybook.common.errors import InputError
from citybook.flows.design import numbers
from citybook.inputs.columns import require_columns

_SHARES = (0.0, 0.3, 0.5, 0.7, 0.85, 0.95)
_REACHES = (1, 3, 9, 27, 81)  # in distances from a place to its nearest neighbour
_RELEVANCES = (0.0, 0.3, 3.0)
_ENOUGH_TO_TUNE = 200
_FEWEST_PLACES = 5
_EARTH_KM = 6_371


def describe(places: pd.DataFrame) -> pd.DataFrame:
    """Each place as a point in space, in km, followed by its standardised numeric attributes.

    Effects are logarithms, so an attribute that is always positive enters as one too. A missing
    attribute counts as average.
    """
    if not isinstance(places, pd.DataFrame) or not places.index.is_unique:
        raise InputError('"places" should be a DataFrame with one row for each id.')
    require_columns(places.columns, ["lon", "lat"], '"places"')
    lon, lat = (np.radians(numbers(places, name)) for name in ("lon", "lat"))
    if (np.abs(lat) > np.pi / 2).any():
        raise InputError('"places" should give "lon" and "lat" in degrees.')
    space = _EARTH_KM * np.array(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    )
    known = places.drop(columns=["lon", "lat"]).select_dtypes(["number", "bool"])
    values = [numbers(known, name) for name in known if known[name].nunique() > 1]
    values = [np.log(value) if np.nanmin(value) > 0 else value for value in values]
    scores = [
        np.nan_to_num((v - np.nanmean(v)) / np.nanstd(v)) / len(values) ** 0.5 for v in values
    ]
    return pd.DataFrame(np.vstack([space, *scores]).T, places.index.tolist()).dropna()


def krige(effects: pd.Series, described: pd.DataFrame) -> pd.DataFrame:
    """The `mean` and `variance` of the effect of each described place that has none yet."""
    effects = effects[effects.index.isin(described.index)]
    wanted = described.drop(effects.index)
    if len(effects) < _FEWEST_PLACES or wanted.empty:
        return pd.DataFrame(columns=["mean", "variance"], dtype=float)
    known, values = described.loc[effects.index].to_numpy(), effects.to_numpy()
    settings = _tune(known, values)
    _, level, scale, weights, factor, ones = _fit(_relate(known, known), values, *settings)
    new = wanted.to_numpy()
    link = _covariance(_relate(known, new), *settings)
    own = 1 + settings[2] * np.square(new[:, 3:]).sum(axis=1)
    unexplained = own - (link * cho_solve(factor, link)).sum(axis=0)
    unexplained += (1 - ones @ link) ** 2 / ones.sum()
    return pd.DataFrame(
        {"mean": level + weights @ link, "variance": scale * unexplained}, wanted.index
    )


def chords(one: Floats, other: Floats) -> Floats:
    """The straight km from each of some described places to each of some others."""
    return np.sqrt(sum(np.subtract.outer(one[:, axis], other[:, axis]) ** 2 for axis in range(3)))


def _tune(known: Floats, values: Floats) -> tuple[float, float, float]:
    few = np.random.default_rng(0).permutation(len(values))[:_ENOUGH_TO_TUNE]
    km, alike = _relate(known[few], known[few])
    spacing = np.median(np.where(km > 0, km, np.inf).min(axis=1))
    relevances = _RELEVANCES if known.shape[1] > 3 else _RELEVANCES[:1]
    grid = product(_SHARES, spacing * np.array(_REACHES), relevances)
    return max(grid, key=lambda settings: _fit((km, alike), values[few], *settings)[0])


def _relate(one: Floats, other: Floats) -> tuple[Floats, Floats]:
    """The distance between each two places, and the product of their attributes."""
    return chords(one, other), one[:, 3:] @ other[:, 3:].T


def _covariance(
    relation: tuple[Floats, Floats], share: float, reach: float, relevance: float
) -> Floats:
    return share * np.exp(-relation[0] / reach) + relevance * relation[1]


def _fit(
    relation: tuple[Floats, Floats], values: Floats, share: float, reach: float, relevance: float
) -> tuple[float, float, float, Floats, tuple[Floats, bool], Floats]:
    """Twice the restricted log likelihood, the mean and scale, and what prediction needs."""
    nugget = (1 - share) * np.eye(len(values))
    factor = cho_factor(_covariance(relation, share, reach, relevance) + nugget)
    ones, solved = cho_solve(factor, np.column_stack([np.ones(len(values)), values])).T
    level = solved.sum() / ones.sum()
    weights = solved - level * ones
    scale = max(weights @ values / (len(values) - 1), 1e-12)
    determinant = 2 * np.log(np.diag(factor[0])).sum() + np.log(ones.sum())
    return -determinant - (len(values) - 1) * np.log(scale), level, scale, weights, factor, ones
