"""Tell an odd day, which a forecast should pass over, from a change that will last."""

import numpy as np
from numpy.typing import NDArray

from citybook.common.arrays import Floats
from citybook.taxi.discounting import over_zones, shrunk_ratio

type Flags = NDArray[np.bool_]

_ODD = 0.2  # a day this far from the rest of its week, in logarithms, counts for half
_TELLING_COUNT = 20  # where this many are expected, none is no accident
_SILENT_DAYS, _UNOBSERVED_WEEKS = 3, 4


class Openings:
    """Which zones are open, and on which days. Counts are daily: by day, one hour and zone."""

    def __init__(self, zones: int) -> None:
        self._silent, self._unobserved = np.zeros(zones, bool), np.full(zones, _UNOBSERVED_WEEKS)
        self._last_week = np.full((7, 1, zones), np.nan)

    @property
    def closed(self) -> Flags:
        """The zones that have fallen silent, or have not been observed for four weeks."""
        return self._silent | (self._unobserved >= _UNOBSERVED_WEEKS)

    def note(self, daily: Floats, observed: Flags, ordinary: Flags) -> None:
        """Keep a week, to compare the next one with."""
        self._unobserved = np.where(observed.any(axis=(0, 1)), 0, self._unobserved + 1)
        self._last_week = np.where(observed & ordinary, daily, np.nan)

    def follow(
        self, daily: Floats, expected: Floats, ordinary: Flags, dormant: Flags
    ) -> tuple[Flags, Flags, Flags]:
        """The days on which a zone was shut, the zones that opened, and the days of a new habit."""
        quiet_since = np.logical_and.accumulate(daily[::-1] == 0)[::-1]
        quiet_until = np.logical_and.accumulate(daily == 0)
        missed = quiet_since * expected
        closing = np.count_nonzero(missed, axis=0) >= _SILENT_DAYS
        closing &= missed.sum(axis=0) > _TELLING_COUNT
        was_silent, self._silent = self._silent, (self._silent & quiet_since[0] | closing)[0]

        # One huge day is an event. A zone has opened, or grown, if it stays busy.
        opened = daily.sum(axis=0) > 3 * expected.sum(axis=0) + 10
        opened &= (daily[-3:] > 2 * expected[-3:]).all(axis=0) | dormant
        opened |= self._unobserved >= _UNOBSERVED_WEEKS
        shut = quiet_until & (was_silent | opened) | quiet_since & self._silent

        # A day that is far out in the same way for two weeks running has a new timetable.
        ratio = shrunk_ratio(daily, expected, _TELLING_COUNT)
        surprise = np.abs(np.log(ratio / np.median(ratio, axis=0)))
        since_last = np.abs(np.log(shrunk_ratio(daily, self._last_week, _TELLING_COUNT)))
        new_habit = (since_last < surprise / 3) & (surprise > np.log(2)) & ~shut & ordinary
        return shut | (daily == 0) & (expected > _TELLING_COUNT) & ~new_habit, opened, new_habit


def not_yet_open(daily: Floats) -> Flags:
    """In a record's first week, the empty days before a busy zone's first count."""
    return np.logical_and.accumulate(daily == 0) & (daily.max(axis=0) > _TELLING_COUNT)


def without_oddities(counts: Floats, expected: Floats, exempt: Flags) -> tuple[Floats, Floats]:
    """The counts with their spikes cut, and a weight that is low for a day unlike its week."""

    def oddness(seen: Floats, due: Floats, tolerance: float) -> tuple[Floats, Floats]:
        ratio = shrunk_ratio(seen, due, 5)
        typical = np.median(ratio, axis=0)
        return np.log(ratio / typical) ** 2 / (tolerance**2 + 6 / (due + 1)), typical

    seen, due = counts.sum(axis=1, keepdims=True), expected.sum(axis=1, keepdims=True)
    in_zone, typical = oddness(seen, due, 1.4 * _ODD)
    in_city, _ = oddness(over_zones(seen * ~exempt), over_zones(due * ~exempt), _ODD)
    usual = expected * np.maximum(typical, 1)
    cleaned = np.minimum(counts, 1.6 * usual + 4 * np.sqrt(usual) + 3)
    return np.where(exempt, counts, cleaned), 1 / (1 + np.maximum(in_zone, in_city) * ~exempt)
