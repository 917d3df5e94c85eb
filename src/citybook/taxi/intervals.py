"""90% intervals whose width is learned from the errors of earlier forecasts.

A count is taken as negative binomial, with the variance μ + φ μ². Each earlier count needed some
φ to lie inside its interval. We use the φ that would have been enough for nine in ten.
"""

import numpy as np
from scipy.special import ndtri

from citybook.common.arrays import Floats
from citybook.common.results import LEVEL
from citybook.taxi.special_days import BESIDE, SpecialDays

BUSY = 5
"""A zone's hour is busy if its forecast is at least this."""

_SIZES = (0.5, 2, BUSY, 10, 30, 100, 300, 1000)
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


class Spread:
    """Intervals for hours, days and a span of days. Each has its own record of errors.

    Zones rise and fall together, so a total is far less sure than independent hours would imply.
    """

    def __init__(self, zones: int, span: int) -> None:
        self._hours = ErrorRecord(0.15, 0.85, _SIZES)
        self._days, self._zone_scale = ErrorRecord(0.04, 0.92), np.ones(zones, np.float32)
        self._spans = {length: ErrorRecord(0.015, 0.98) for length in (span, 7)}

    def intervals(self, mean: Floats, days: SpecialDays) -> list[list[Floats]]:
        """The forecast and its two ends: by hour and zone, by day, and in all."""
        daily, total = mean.sum(axis=(1, 2)), mean.sum().reshape(1)
        hour_scale, day_scale = self._scales(days)
        # A few weeks of lucky totals must not make a total surer than independent days would.
        days_apart = self._days.dispersion(total) / min(len(mean), 7)
        whole = np.maximum(self._spans[min(len(mean), 7)].dispersion(total), days_apart)
        # The level wanders: each further week adds a share of what one week's total misses by.
        drift = 0.35 * whole * (np.arange(len(mean), dtype=np.float32) // 7)
        dispersions = (
            self._hours.dispersion(mean) * hour_scale + drift[:, None, None],
            self._days.dispersion(daily) * day_scale + drift,
            whole * np.sqrt(day_scale.mean()) + drift.mean() / 2,
        )
        pairs = zip((mean, daily, total), dispersions, strict=True)
        return [[values, *bounds(values, dispersion)] for values, dispersion in pairs]

    def add(self, hourly: list[Floats], counts: Floats, days: SpecialDays) -> None:
        """Learn from a week's counts, given their forecast and its two ends."""
        mean, lower, upper = hourly
        hour_scale, day_scale = self._scales(days)
        self._hours.add(mean, counts, hour_scale)
        daily, actual = mean.sum(axis=(1, 2)), counts.sum(axis=(1, 2))
        self._days.add(daily, actual, day_scale)
        for length, record in self._spans.items():
            expected, seen = (values[:length].sum(keepdims=True) for values in (daily, actual))
            record.add(expected, seen, np.sqrt(day_scale[:length].mean()))
        # A zone that misses more often than the rest gets wider intervals.
        busy = mean >= BUSY
        tried, missed = (
            busy.sum(axis=(0, 1)),
            (busy & ((counts < lower) | (counts > upper))).sum(axis=(0, 1)),
        )
        excess = (missed - tried * missed.sum() / np.maximum(tried.sum(), 1)) / (tried + 20)
        self._zone_scale = (self._zone_scale**0.98 * np.exp(1.5 * excess)).astype(np.float32)

    def _scales(self, days: SpecialDays) -> tuple[Floats, Floats]:
        """What multiplies φ, for hours and for days: special days are harder to forecast."""
        special = np.select([days.off, days.kind == BESIDE], [4, 1.5], 1).astype(np.float32)
        return special[:, None, None] * self._zone_scale, special**1.3
