"""Counts laid out by week, hour of the week and zone: the form that every model reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from citybook.common.arrays import Floats
from citybook.common.errors import InputError

HOURS = 168
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
HOUR_OF_DAY = np.arange(HOURS) % 24
IS_WEEKEND = np.arange(HOURS) >= 120
GROUP = HOUR_OF_DAY + 24 * IS_WEEKEND
"""z(h): one group for each hour of a weekday, and one for each hour of a weekend day."""

DAY_PARTS = ("00–04", "04–10", "10–15", "15–21", "21–24")
DAY_PART = np.searchsorted([4, 10, 15, 21], HOUR_OF_DAY, side="right")

_QUARTERS = 16


def hour_name(hour: int) -> str:
    """An hour of the week in words. Hour 0 starts at Monday 00:00."""
    return f"{DAYS[hour // 24]} {hour % 24:02d}:00"


@dataclass(frozen=True)
class Distinct:
    """Observations, each with its flat position among hours and zones, and how often it `repeats`.

    `by_week` says which of them each week holds.
    """

    cells: NDArray[np.intp]
    counts: Floats
    exposure: Floats
    repeats: NDArray[np.intp]
    by_week: list[NDArray[np.int32]]


@dataclass(frozen=True)
class Weeks:
    """Pickups in calendar weeks, which start on Monday. A slice gives a span of them.

    `counts` (x) and `exposure` (e) are indexed by week, hour of the week and zone. The exposure
    is the time observed, in hours: 1 as a rule, 2 when the clocks go back, and 0 where nothing
    was observed. `starts` has each week's Monday, and `zones` each zone's id.
    """

    starts: pd.DatetimeIndex
    zones: pd.Index
    counts: NDArray[np.int32]
    exposure: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, span: slice) -> Weeks:
        return Weeks(self.starts[span], self.zones, self.counts[span], self.exposure[span])

    @cached_property
    def total_counts(self) -> Floats:
        """S: the pickups of all weeks, by hour of the week and zone."""
        return self.counts.sum(axis=0, dtype=float)

    @cached_property
    def total_exposure(self) -> Floats:
        """N: the hours observed in all weeks, by hour of the week and zone."""
        return self.exposure.sum(axis=0, dtype=float)

    @cached_property
    def mean_counts(self) -> Floats:
        """S / N, which is missing where nothing was observed."""
        return self.total_counts / np.where(self.total_exposure > 0, self.total_exposure, np.nan)

    @cached_property
    def hours_observed(self) -> NDArray[np.intp]:
        """How many clock hours of each week were observed, in any zone."""
        return self.exposure.any(axis=2).sum(axis=1)

    @cached_property
    def distinct(self) -> Distinct:
        """The distinct observations, which spare scoring the same count again and again."""
        cells = self.total_counts.size
        quarters = (4 * self.exposure).astype(np.int8).reshape(len(self), cells)
        observed = quarters > 0
        # One integer holds the count, the exposure in quarter hours, and the cell.
        key = self.counts.reshape(quarters.shape) * np.int64(_QUARTERS)
        key += quarters
        key *= cells
        key += np.arange(cells)
        which, keys = pd.factorize(key[observed])
        rest, cell = np.divmod(keys, cells)
        by_week = np.split(which.astype(np.int32), observed.sum(axis=1).cumsum()[:-1])
        counts, exposure = np.divmod(rest, _QUARTERS)
        return Distinct(cell, counts.astype(float), exposure / 4, np.bincount(which), by_week)


def require_weeks(weeks: object) -> Weeks:
    """Refuse anything but weeks in which something was observed."""
    if not isinstance(weeks, Weeks):
        raise InputError("Models take the `weeks` of what `count_pickups` returns, or a slice.")
    if not weeks.total_exposure.any():
        raise InputError("No hour was observed in these weeks.")
    return weeks
