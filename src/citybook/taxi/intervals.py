"""90% intervals whose width is learned from the errors of earlier forecasts.

A count is taken as negative binomial, with the variance μ + φ μ². Each earlier count needed some
φ to lie inside its interval. We use the φ that would have been enough for nine in ten.
"""

import numpy as np
from scipy.special import ndtri

from citybook.common.arrays import Floats
from citybook.common.results import LEVEL

_Z = float(ndtri((1 + LEVEL) / 2))
_SKEW = (_Z**2 - 1) / 6
_GRID = np.geomspace(1e-5, 30, 130)


def bounds(mean: Floats, dispersion: Floats | float) -> tuple[Floats, Floats]:
    """The whole numbers inside the 5% and 95% points, by Cornish and Fisher's expansion."""

    def point(z: float, dispersion: Floats | float) -> Floats:
        ratio = 1 + dispersion * mean
        return mean + z * np.sqrt(mean * ratio) + _SKEW * (2 * ratio - 1)

    # Past a dispersion of 2 the expansion's lower point, by then under zero, would rise again.
    lower = np.ceil(point(-_Z, np.minimum(dispersion, 2))).clip(0, np.floor(mean))
    return lower, np.maximum(np.floor(point(_Z, dispersion)), np.ceil(mean))


def dispersion_needed(mean: Floats, count: Floats) -> Floats:
    """The φ that puts the count at an end of its interval: the inverse of `bounds`."""
    root = np.sqrt(_Z**2 + 8 * _SKEW * (count - mean + _SKEW) / mean)
    return ((root - _Z) / (4 * _SKEW)) ** 2 - 1 / mean


class ErrorRecord:
    """The dispersions that earlier counts needed, discounted, by the size of their forecast.

    `edges` divide the sizes into bands. Each band starts with one imagined count that needed
    `prior`, which keeps the intervals wide until there are errors to go by.
    """

    def __init__(self, prior: float, memory: float, edges: tuple[float, ...] = ()) -> None:
        self._memory, self._edges = memory, np.array(edges, np.float32)
        self._needed = np.zeros((len(edges) + 1, len(_GRID)))
        self._prior = np.eye(len(_GRID))[_GRID.searchsorted(prior)]

    def dispersion(self, mean: Floats) -> Floats:
        """The φ for forecasts of these sizes."""
        below = (self._needed + self._prior).cumsum(axis=1)
        enough = (below < LEVEL * below[:, -1:]).sum(axis=1)
        return _GRID.astype(np.float32)[enough][self._band(mean)]

    def add(self, mean: Floats, count: Floats, scale: Floats | float = 1.0) -> None:
        """Record a week's errors, where the φ in force was `scale` times this record's."""
        seen = mean > 1e-6
        needed = (dispersion_needed(np.maximum(mean, 1e-6), count) / scale)[seen]
        steps = np.log(needed.clip(_GRID[0], _GRID[-1]) / _GRID[0]) / np.log(_GRID[1] / _GRID[0])
        cells = self._band(mean[seen]) * len(_GRID) + steps.round().astype(int)
        added = np.bincount(cells, minlength=self._needed.size).reshape(self._needed.shape)
        self._needed = self._memory * self._needed + added

    def _band(self, mean: Floats) -> Floats:
        return sum((mean > edge for edge in self._edges), np.zeros(np.shape(mean), np.int16))
