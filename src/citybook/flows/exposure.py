"""How long each pair of places was open, in each period."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.errors import InputError
from citybook.common.validation import check_date
from citybook.flows.record import Record
from citybook.inputs.fields import Field
from citybook.inputs.periods import Period, observed_period, whole_spells
from citybook.inputs.tables import Table


@dataclass(frozen=True)
class Calendar:
    """The time that a record covers, cut at `split`, in steps of one `unit`.

    The unit is "day", or for totals "week", "month", "quarter" or "year". `steps` has the days in
    each step observed and `trips` its trips, both by its first day. `stamps` are their rows' dates.
    """

    period: Period
    unit: str
    steps: pd.Series
    stamps: pd.DatetimeIndex
    trips: pd.Series
    split: pd.Timestamp

    def elapsed(self, days: pd.DatetimeIndex) -> Floats:
        """How many observed days have passed at the start of each of these."""
        return self.period.days.searchsorted(days).astype(float)

    @property
    def first_steps(self) -> int:
        """How many steps come before the split."""
        return int((self.steps.index < self.split).sum())

    @property
    def lengths(self) -> tuple[float, float]:
        """The observed days before the split, and after it."""
        first = float(self.elapsed(pd.DatetimeIndex([self.split]))[0])
        return first, len(self.period.days) - first


def read_calendar(
    table: Table,
    fields: dict[str, Field],
    named_unit: str | None,
    wanted: tuple[pd.Timestamp, pd.Timestamp],
    split: str | None,
) -> Calendar:
    """Count the trips of each day `wanted`. With no `split`, all are in the first period.

    The exception is a record of two years, or two other spells, which are the two periods.
    """
    needed = {name: field for name, field in fields.items() if name in ("time", "count")}
    total = 'sum("count")' if "count" in needed else "count(*)"
    sql = f"""SELECT date_trunc('day', "time") AS day, {total} AS trips, bool_or("time" > day) AS
        timed FROM rows WHERE "time" NOT NULL GROUP BY day ORDER BY day"""
    days = table.query(sql, **needed).set_index("day")
    stamps, trips = pd.DatetimeIndex(days.index), days["trips"].astype(float).fillna(0)
    spells = None if days["timed"].any() or days.empty else whole_spells(stamps, named_unit)
    unit, steps = spells or ("day", pd.Series(1, stamps))
    starts = pd.DatetimeIndex(steps.index)
    inside = (starts >= wanted[0]) & (starts + pd.to_timedelta(steps.to_numpy(), "D") <= wanted[1])
    if len(days) and not inside.any():
        raise InputError(f'{table.name} has no whole {unit} between "start" and "end".')
    steps, stamps, trips = steps[inside], stamps[inside], trips[inside]
    if spells:
        period, trips = _period_of(steps), trips.set_axis(steps.index)
    else:
        period = observed_period(trips)
        stamps = period.days
        steps, trips = pd.Series(1, stamps), trips.reindex(stamps, fill_value=0)
    first, last = period.days[0], period.days[-1]
    cut = steps.index[1] if spells and len(steps) == 2 else last + pd.Timedelta(days=1)
    if split:
        cut = pd.Timestamp(check_date("split", split))
        if cut != cut.normalize() or (cut in period.days and cut not in steps.index):
            raise InputError(f'Parameter "split" is {split}, but it must be the start of a {unit}.')
        if not first < cut <= last:
            raise InputError(
                f'Parameter "split" is {split}, but the dates in {table.name} run from '
                f"{first:%Y-%m-%d} to {last:%Y-%m-%d}. Choose a date between them."
            )
    return Calendar(period, unit, steps, stamps, trips, cut)


def _period_of(steps: pd.Series) -> Period:
    """The days of these spells. One that has no row is a gap."""
    days = pd.DatetimeIndex(np.concatenate([pd.date_range(d, periods=n) for d, n in steps.items()]))
    day = pd.Timedelta(days=1)
    breaks = np.flatnonzero(days[1:] - days[:-1] > day)
    return Period(days, [(days[at] + day, days[at + 1] - day) for at in breaks], 0)


def with_history(
    pairs: pd.DataFrame,
    places: pd.DataFrame,
    record: Record,
    calendar: Calendar | None,
    *,
    are_trips: bool,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add each pair's exposures, and what the first period says of each place."""
    start, end = pairs["origin"].to_numpy(), pairs["destination"].to_numpy()
    trips, counted = pairs["count"].fillna(0), pairs["count"].notna()
    places = places.assign(
        departures=np.bincount(start, trips, len(places)),
        arrivals=np.bincount(end, trips, len(places)),
        opened=pd.NaT,
    )
    pairs = pairs.assign(exposure=1.0, next_exposure=1.0)
    if calendar:
        opened = _opening_days(record, calendar)
        places["opened"] = opened.to_numpy()
        pairs = pairs.assign(**_exposures(pairs, opened, calendar))
    history = (places["departures"] + places["arrivals"] > 0).to_numpy()
    watched = np.isin(np.arange(len(places)), [start[counted], end[counted]])
    places = places.assign(history=history, idle=~history & watched & places["opened"].isna())
    if are_trips:
        # Trips cannot show that a place with none was open, whereas a table states its zeros.
        pairs["exposure"] *= history[start] & history[end]
    return pairs, places


def _opening_days(record: Record, calendar: Calendar) -> pd.Series:
    """The day on which each place opened, or NaT if it was open from the start or never.

    If it has trips before the split, only those are used.
    """
    early, _ = record.spells(calendar.first_steps)
    opened = np.where(early < calendar.first_steps, early, record.spells(len(record.days))[0])
    return pd.Series(record.days.index).iloc[1:].reindex(opened).reset_index(drop=True)


def _exposures(pairs: pd.DataFrame, opened: pd.Series, calendar: Calendar) -> pd.DataFrame:
    """Each pair's `exposure` and `next_exposure`, as multiples of the first period's length."""
    first, second = calendar.lengths
    shut = calendar.elapsed(pd.DatetimeIndex(opened.fillna(calendar.period.days[0])))
    waited = np.maximum(shut[pairs["origin"]], shut[pairs["destination"]])
    following = first + second - np.maximum(waited, first) if second else first
    days = {"exposure": np.maximum(first - waited, 0), "next_exposure": following}
    return pd.DataFrame(days, pairs.index) / first
