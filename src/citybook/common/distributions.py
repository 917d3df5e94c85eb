"""The negative binomial distribution of a future count, in terms of its mean and size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln, xlogy

from citybook.common.arrays import Floats


@dataclass(frozen=True)
class NegativeBinomial:
    """Counts with this `mean` and the variance mean + mean² / `size`."""

    mean: Floats
    size: Floats

    def log_probability(self, count: ArrayLike) -> Floats:
        """log P(X = count)."""
        x, odds = np.asarray(count, float), self.mean / self.size
        ways = -betaln(self.size, x + 1) - np.log(self.size + x)
        return ways + xlogy(x, odds) - (self.size + x) * np.log1p(odds)

    def at_most(self, count: ArrayLike) -> Floats:
        """P(X ≤ count)."""
        x = np.asarray(count)
        return (x >= 0) * betainc(
            self.size, np.maximum(x, 0) + 1, self.size / (self.size + self.mean)
        )

    def quantile(self, share: float) -> Floats:
        """The least count x with P(X ≤ x) ≥ share, by bisection within Cantelli's bounds."""
        spread = np.sqrt(self.mean + self.mean**2 / self.size)
        low = np.maximum(np.ceil(self.mean - spread * np.sqrt((1 - share) / share)), 0)
        high = np.maximum(np.floor(self.mean + spread * np.sqrt(share / (1 - share))), low)
        while (unsettled := low < high).any():
            middle = (low[unsettled] + high[unsettled]) // 2
            enough = (
                NegativeBinomial(self.mean[unsettled], self.size[unsettled]).at_most(middle)
                >= share
            )
            low[unsettled] = np.where(enough, low[unsettled], middle + 1)
            high[unsettled] = np.where(enough, middle, high[unsettled])
        return low

    def tails(self, count: ArrayLike, level: float) -> tuple[Floats, Floats]:
        """The chances that the count's randomised PIT lies below, and above, the central `level`.

        The probability integral transform is uniform between P(X < count) and P(X ≤ count), so no
        draw is needed.
        """
        stop, tail = self.at_most(count), (1 - level) / 2
        mass = np.maximum(np.exp(self.log_probability(count)), 1e-12)
        return np.clip(1 + (tail - stop) / mass, 0, 1), np.clip((stop - 1 + tail) / mass, 0, 1)

    def share_covered(self, count: ArrayLike, level: float) -> Floats:
        """The chance that it lies in neither tail, whose mean is `level` for a correct model."""
        below, above = self.tails(count, level)
        return 1 - below - above
