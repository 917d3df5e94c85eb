"""Which days a record of trips covers: one rule for stray dates and for gaps.

A day is *thin* if it has under 1% of the trips of a typical day, which is the day of the median
trip when days are ranked by size.

A *gap* is a run of thin days in which those days of the week would usually bring 30 trips or
more. Its days are unobserved, not zeros. So a missing file is a gap, but a closure every Sunday
is not, and nor is a quiet day in a small record.

A date is *stray* if it falls in a gap, or on a thin day at either end of the record, unless that
day follows straight on and has over 5% of the usual trips for its day of the week. So is a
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
from citybook.common.validation import check_date
from citybook.inputs.tables import connect
from citybook.inputs.times import local_sql

STRAY = "rows with a stray date"
"""The reason under which to count trips on days that the record does not cover."""

OUT_OF_SPAN = "rows with a date before start or after end"

THIN_SHARE = 0.01
_MISSED_TRIPS = 30


@dataclass(frozen=True)
class Period:
    """The days observed, the first and last day of each gap, and the trips on stray dates."""

    days: pd.DatetimeIndex
    gaps: list[tuple[pd.Timestamp, pd.Timestamp]]
    stray: int


def span(start: object, end: object) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The first day wanted and the first not wanted, from dates that are both included."""
    first = pd.Timestamp(check_date("start", start or "0001-01-01")).normalize()
    last = pd.Timestamp(check_date("end", end or "9999-12-31")).normalize()
    if first > last:
        raise InputError(f'"start" ({start}) is after "end" ({end}).')
    return first.as_unit("us"), last.as_unit("us") + pd.Timedelta(days=1).as_unit("us")


def local_times(universal: NDArray[np.datetime64], timezone: str) -> pd.DatetimeIndex:
    """The local clock at these times in UTC, by the same rules as the times that are read."""
    with connect() as database:
        database.register("times", pd.DataFrame({"utc": universal.astype("datetime64[us]")}))
        local = database.sql(f"SELECT {local_sql('utc', timezone)} AS clock FROM times")
        return pd.DatetimeIndex(local.to_arrow_table()["clock"].to_numpy())


def whole_spells(dates: pd.DatetimeIndex, named: str | None) -> tuple[str, pd.Series] | None:
    """Whether totals on these dates are those of a "week", "month", "quarter" or "year".

    Gives the unit, which the file may have `named`, and the days in each spell by its first day.
    """
    months = (12 * dates.year + dates.month).to_numpy()
    if named or (len(dates) > 1 and (dates.is_month_start.all() or dates.is_month_end.all())):
        apart = 1 if named else np.gcd.reduce(np.diff(months))
        step = 12 if named == "year" or apart % 12 == 0 else 3 if apart == 3 else 1
        ends = dates.is_month_end.all()
        starts = dates + pd.DateOffset(days=1) - pd.DateOffset(months=step) if ends else dates
        days = (starts + pd.DateOffset(months=step) - starts).days
        return {1: "month", 3: "quarter", 12: "year"}[step], pd.Series(days, starts)
    if len(dates) > 2 and dates.day_of_week.nunique() == 1:
        return "week", pd.Series(7, dates)
    return None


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
    busy = _with_quiet_ends(np.flatnonzero(trips >= THIN_SHARE * typical), trips)
    stretches = np.split(busy, np.flatnonzero(_missed_between(busy, trips) >= _MISSED_TRIPS) + 1)
    start, day = dates.min(), np.timedelta64(1, "D")
    ends = [
        (start + days[0] * day, start + days[-1] * day, trips[days[0] : days[-1] + 1].sum())
        for days in _without_strays(stretches, trips, typical)
    ]
    first, last, kept = map(np.array, zip(*ends, strict=True))
    days = np.concatenate([np.arange(a, b + day, day) for a, b in zip(first, last, strict=True)])
    gaps = zip(pd.DatetimeIndex(last[:-1] + day), pd.DatetimeIndex(first[1:] - day), strict=True)
    return Period(pd.DatetimeIndex(days).as_unit("us"), list(gaps), round(trips.sum() - kept.sum()))


def _with_quiet_ends(busy: NDArray[np.intp], trips: NDArray[np.float64]) -> NDArray[np.intp]:
    """Add the days that follow straight on at either end, unless thin for their day of the week."""
    days, inner = set(busy.tolist()), np.arange(busy[0], busy[-1] + 1)
    for edge, step in ((busy[0], -1), (busy[-1], 1)):
        for day in range(edge + step, len(trips) if step > 0 else -1, step)[:6]:
            alike = trips[inner[inner % 7 == day % 7]]
            if not len(alike) or trips[day] <= 5 * THIN_SHARE * alike.mean():
                break
            days.add(day)
    return np.array(sorted(days))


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
