"""The days that a record of trips covers, and its two periods."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.inputs.fields import Field
from citybook.inputs.periods import Period, observed_period
from citybook.inputs.tables import Table


@dataclass(frozen=True)
class Calendar:
    """The days that a record covers, cut at `split`. `trips` holds the trips of each day."""

    period: Period
    trips: pd.Series
    split: pd.Timestamp

    def elapsed(self, moments: pd.DatetimeIndex) -> np.ndarray:
        """How many observed days have passed at each moment."""
        days = self.period.days
        whole = days.searchsorted(moments.normalize())
        return (
            whole
            + moments.normalize().isin(days)
            * (moments - moments.normalize()).total_seconds().to_numpy()
            / 86_400
        )

    @property
    def lengths(self) -> tuple[float, float]:
        """The observed days before the split, and after it."""
        first = float(self.elapsed(pd.DatetimeIndex([self.split]))[0])
        return first, len(self.period.days) - first

    @property
    def middle(self) -> pd.Timestamp:
        """The day that opens the second half of the first period."""
        return self.period.days[int(self.lengths[0] // 2)]


def read_calendar(table: Table, fields: dict[str, Field], split: str | None) -> Calendar:
    """Count the trips of each day. With no `split`, the whole record is the first period."""
    needed = {name: field for name, field in fields.items() if name in ("time", "count")}
    trips = 'sum("count")' if "count" in needed else "count(*)"
    sql = f"""SELECT date_trunc('day', "time") AS day, {trips} AS trips FROM rows GROUP BY day"""
    daily = table.query(sql, **needed).set_index("day")["trips"]
    period = observed_period(daily)
    first, last = period.days[0], period.days[-1]
    cut = pd.Timestamp(split) if split else last + pd.Timedelta(days=1)
    calendar = Calendar(period, daily.reindex(period.days).fillna(0), cut)
    if split and min(calendar.lengths) <= 0:
        raise InputError(
            f'Parameter "split" is {split}, but the dates in {table.name} run from '
            f"{first:%Y-%m-%d} to {last:%Y-%m-%d}. Choose a date between them."
        )
    return calendar
