"""Add up a stream of rows by day, hour and zone, in memory that does not grow with the rows."""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from citybook.common.errors import InputError
from citybook.inputs.ends import ELSEWHERE, NO_PLACE, Locator
from citybook.inputs.periods import OUT_OF_SPAN

MOST_ZONES = 2_500
MOST_ZONE_HOURS = 40_000_000

_MICROSECONDS_PER_HOUR = 3_600_000_000


def require_room(zones: int, hours: int) -> None:
    """Refuse a problem beyond the stated limits."""
    if zones > MOST_ZONES:
        raise InputError(
            f"There are at least {zones:,} zones, and the limit is {MOST_ZONES:,}. "
            "Merge them into larger ones, or run one district at a time."
        )
    if zones * hours > MOST_ZONE_HOURS:
        raise InputError(
            f"{zones:,} zones over at least {hours // 168:,} weeks pass the limit of "
            f'{MOST_ZONE_HOURS:,} zone-hours. Set "start" and "end" to a span of '
            f"{MOST_ZONE_HOURS // zones // 168 - 1:,} weeks or fewer."
        )


class HourTally:
    """Running totals, each indexed by day (in the order of `days`), hour and zone.

    The layers of `totals` are rows; then, for ready-made counts, pickups and blank counts. Zone 0
    takes the rows that have no zone, because they still show that a day was observed. What is
    `read` and what is `left_out` are counted apart from the totals, so that they can check them.
    """

    def __init__(
        self, locator: Locator, span: tuple[pd.Timestamp, pd.Timestamp], *, counted: bool
    ) -> None:
        self.locator = locator
        self.days: dict[int, int] = {}
        self.totals = np.zeros((3 if counted else 1, 0, 24, len(locator) + 1), dtype=np.int32)
        self.excluded = Counter[str]()
        self.rows_read = self.pickups_read = self.pickups_left_out = 0
        self._span = [day.to_datetime64() for day in span]
        require_room(len(locator), 0)

    @property
    def pickups(self) -> NDArray[np.int32]:
        """The layer of `totals` that holds the pickups."""
        return self.totals[min(1, len(self.totals) - 1)]

    def leave_out(self, reason: str, rows: float, pickups: float) -> None:
        """Count what is dropped, at the place where it is dropped."""
        self.excluded[reason] += int(rows)
        self.pickups_left_out += int(pickups)

    def add(self, rows: pd.DataFrame) -> None:
        """Count rows that have a `time`, the fields of an origin, and perhaps a `count`."""
        self.rows_read += len(rows)
        self.pickups_read += int(rows["count"].sum()) if "count" in rows else len(rows)
        time = rows["time"].to_numpy()
        undated, unwanted = np.isnat(time), (time < self._span[0]) | (time >= self._span[1])
        if self._drop("rows with no time", rows, undated) + self._drop(OUT_OF_SPAN, rows, unwanted):
            rows, time = rows[~undated & ~unwanted], time[~undated & ~unwanted]
        code, by_id = self.locator.locate(rows, "origin"), "origin" in rows
        self._drop(
            "rows with no zone" if by_id else "rows with no position, or 0,0",
            rows,
            code == NO_PLACE,
        )
        outside = (
            "rows with an id that is not among the zones"
            if by_id
            else "rows with a position outside the zones"
        )
        self._drop(outside, rows, code == ELSEWHERE)
        hour = time.view(np.int64) // _MICROSECONDS_PER_HOUR
        day = hour // 24
        codes, days = pd.factorize(day)
        slots = np.array([self.days.setdefault(d, len(self.days)) for d in days.tolist()], int)
        self._make_room()
        cell = ((slots[codes] - day) * 24 + hour) * self.totals.shape[3] + np.maximum(code + 1, 0)
        amounts = [1, rows["count"].fillna(0), rows["count"].isna()] if "count" in rows else [1, 1]
        for total, amount in zip(self.totals, amounts, strict=False):
            np.add.at(total.reshape(-1), cell, np.asarray(amount, dtype=np.int32))

    def zones(self) -> pd.DataFrame:
        """The zones, once all rows are in. Any that prove to be the same are added together."""
        places, position = self.locator.places()
        if len(places) < len(position):
            merged = np.zeros_like(self.totals[..., : len(places) + 1])
            np.add.at(merged.T, np.r_[0, position + 1], self.totals.T)
            self.totals = merged
        return places

    def _drop(self, reason: str, rows: pd.DataFrame, found: NDArray[np.bool_]) -> int:
        if dropped := int(np.count_nonzero(found)):
            pickups = rows["count"][found].sum() if "count" in rows else dropped
            self.leave_out(reason, dropped, pickups)
        return dropped

    def _make_room(self) -> None:
        require_room(len(self.locator), 24 * len(self.days))
        _, days, _, zones = self.totals.shape
        # Spare days save copying the totals for every batch of a file in date order.
        more_days = len(self.days) - days + 60 if len(self.days) > days else 0
        more_zones = len(self.locator) + 1 - zones
        if more_days or more_zones:
            self.totals = np.pad(self.totals, [(0, 0), (0, more_days), (0, 0), (0, more_zones)])
