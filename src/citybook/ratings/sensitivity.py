"""What the unrated rows could do to the mean rating, from counts alone and with no model.

If a rating of k has w[k] times some common odds of going unrated, and n[k] rows are rated k, then
the unrated rows' ratings are in proportion to n[k] × w[k].
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from citybook.common.errors import InputError
from citybook.common.validation import check_number

_FACTORS = (1, 1.25, 1.5, 2, 3, 4, 6, 10)


@dataclass(frozen=True)
class Gaps:
    """The `counts` of each rating on the `scale`, and the number of rows `unrated`.

    `low` and `high` are the least and greatest mean of all rows, if no rating has more than
    `odds_factor` times the odds of going unrated that another has. For 0 and 1 the mean is a share.
    """

    scale: np.ndarray
    counts: np.ndarray
    unrated: int
    odds_factor: float

    @property
    def rows(self) -> int:
        return int(self.counts.sum() + self.unrated)

    @property
    def mean(self) -> float:
        """The mean of the ratings that were given."""
        return float(self.counts @ self.scale / self.counts.sum())

    @property
    def low(self) -> float:
        return float(mean_range(self.counts, self.unrated, self.scale, self.odds_factor)[0])

    @property
    def high(self) -> float:
        return float(mean_range(self.counts, self.unrated, self.scale, self.odds_factor)[1])

    @property
    def bounds(self) -> tuple[float, float]:
        """The mean if every unrated row had the lowest rating, and if it had the highest."""
        low, high = (self.counts @ self.scale + self.unrated * self.scale[[0, -1]]) / self.rows
        return float(low), float(high)

    def curves(self) -> pd.DataFrame:
        """The `mean` if "low", "high" or "extreme" ratings have `factor` times the others' odds."""
        records = []
        for factor in sorted({*_FACTORS, self.odds_factor}):
            low, high = mean_range(self.counts, self.unrated, self.scale, factor)
            records += [("low", factor, low), ("high", factor, high)]
            if len(self.scale) > 2:
                odds = np.where(np.isin(self.scale, self.scale[[0, -1]]), factor, 1)
                mean = _mean(self.counts, self.unrated, self.scale, odds[None])[0]
                records.append(("extreme", factor, mean))
        return pd.DataFrame(records, columns=["skipped", "factor", "mean"])

    def tipping_point(self, benchmark: float) -> float:
        """The odds ratio nearest to 1, of higher ratings to lower, that gives this mean, or NaN."""
        if not self.bounds[0] < benchmark < self.bounds[1]:
            return np.nan
        needed = (benchmark * self.rows - self.counts @ self.scale) / self.unrated
        excess = (self.counts * (self.scale - needed)).cumsum()
        below, above = excess[:-1], excess[-1] - excess[:-1]
        ratios = -below[below * above < 0] / above[below * above < 0]
        return float(ratios[np.abs(np.log(ratios)).argmin()])


def weigh_gaps(ratings: pd.Series, *, odds_factor: float = 4) -> Gaps:
    """Find how far the missing values of a column of numbers could move its mean.

    >>> gaps = weigh_gaps(pd.Series([1] * 60 + [0] * 540 + [None] * 400), odds_factor=2)
    >>> round(gaps.low, 3), round(gaps.high, 3), gaps.bounds
    (0.081, 0.133, (0.06, 0.46))
    """
    factor = check_number("odds_factor", odds_factor, least=1)
    counts = ratings.dropna().infer_objects().value_counts().sort_index()
    if len(counts) < 2 or counts.index.dtype.kind not in "biuf":
        raise InputError("The ratings should be numbers, and not all the same. Use code_ratings.")
    return Gaps(counts.index.to_numpy(float), counts.to_numpy(), int(ratings.isna().sum()), factor)


def mean_range(
    counts: np.ndarray, unrated: ArrayLike, scale: np.ndarray, factor: float
) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest mean for each row of `counts`.

    Both come from giving the whole factor to every rating on one side of some cut.
    """
    is_above = scale > scale[:-1, None]
    means = _mean(counts, unrated, scale, np.where([*is_above, *~is_above], factor, 1))
    return means.min(axis=-1), means.max(axis=-1)


def _mean(
    counts: np.ndarray, unrated: ArrayLike, scale: np.ndarray, odds: np.ndarray
) -> np.ndarray:
    """The mean of all rows, for each row of `odds`."""
    hidden = counts @ (odds * scale).T / (counts @ odds.T)
    return ((counts @ scale + unrated * hidden.T) / (counts.sum(axis=-1) + unrated)).T
