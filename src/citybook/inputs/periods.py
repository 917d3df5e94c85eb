"""Which days a record of trips covers: one rule for stray dates and for gaps.

A day is *thin* if it has under 1% of the trips of a typical day, which is the day of the median
trip when days are ranked by size.

A *gap* is a run of thin days in which those days of the week would usually bring 30 trips or
more. Its days are unobserved, not zeros. So a missing file is a gap, but a closure every Sunday
is not, and nor is a quiet day in a small record.

A date is *stray* if it falls in a gap or on a thin day at either end of the record. So is a
stretch that gaps cut off from the rest, with trips on fewer than seven days, in two cases: it
holds at most half a typical day's trips and under 1% of all, or it lies over a year from any
other and holds at most two trips or a tenth of all.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from citybook.common.errors import InputError

STRAY = "a stray date"
"""The reason under which to count trips on days that the record does not cover."""

THIN_SHARE = 0.01
_MISSED_TRIPS = 30


@dataclass(frozen=True)
class Period:
    """The days observed, the first and last day of each gap, and the trips on stray dates."""

    days: pd.DatetimeIndex
    gaps: list[tuple[pd.Timestamp, pd.Timestamp]]
    stray: int


def observed_period(trips_per_day: pd.Series) -> Period:
    """Apply the rule to numbers of trips indexed by date, in any order.

    A date may be absent or repeated, and may carry a time of day.
    """
    counted = trips_per_day[trips_per_day.index.notna() & (trips_per_day > 0)]
    if counted.empty:
        raise InputError("There are no trips with a date.")
    dates = pd.DatetimeIndex(counted.index).tz_localize(None).to_numpy().astype("datetime64[D]")
    trips = np.bincount((dates - dates.min()).astype(int), counted.to_numpy()).astype(float)
    ranked = np.sort(trips[trips > 0])
    typical = ranked[np.searchsorted(ranked.cumsum(), ranked.sum() / 2)]
    busy = np.flatnonzero(trips >= THIN_SHARE * typical)
    stretches = np.split(busy, np.flatnonzero(_missed_between(busy, trips) >= _MISSED_TRIPS) + 1)
    ends = [
        (dates.min() + days[0], dates.min() + days[-1], trips[days[0] : days[-1] + 1].sum())
        for days in _without_strays(stretches, trips, typical)
    ]
    first, last, kept = map(np.array, zip(*ends, strict=True))
    days = np.concatenate([np.arange(a, b + 1) for a, b in zip(first, last, strict=True)])
    gaps = zip(pd.DatetimeIndex(last[:-1] + 1), pd.DatetimeIndex(first[1:] - 1), strict=True)
    return Period(pd.DatetimeIndex(days).as_unit("us"), list(gaps), round(trips.sum() - kept.sum()))


def _missed_between(busy: NDArray[np.intp], trips: NDArray[np.float64]) -> NDArray[np.float64]:
    """The trips that would be usual on the thin days between each busy day and the next."""
    days = (np.unique(busy // 7)[:, None] * 7 + np.arange(7)).ravel()
    days = days[(days >= busy[0]) & (days <= busy[-1])]
    seen = np.bincount(days % 7, minlength=7)
    usual = np.bincount(days % 7, trips[days], minlength=7) / np.maximum(seen, 1)
    # One empty Tuesday does not show that Tuesdays are closed.
    usual[seen < 2] = trips[busy].mean()
    running = usual[np.arange(len(trips)) % 7].cumsum()
    return running[busy[1:] - 1] - running[busy[:-1]]


def _without_strays(
    stretches: list[NDArray[np.intp]], trips: NDArray[np.float64], typical: float
) -> list[NDArray[np.intp]]:
    totals = np.array([trips[days].sum() for days in stretches])
    breaks = [after[0] - before[-1] for before, after in pairwise(stretches)]
    remote = np.minimum([np.inf, *breaks], [*breaks, np.inf]) > 366
    slight = (totals <= typical / 2) & (totals < THIN_SHARE * totals.sum())
    stray = slight | (remote & (totals <= max(2, totals.sum() / 10)))
    stray &= np.array([len(days) for days in stretches]) < 7
    stray[totals.argmax()] = False
    return [days for days, dropped in zip(stretches, stray, strict=True) if not dropped]
