"""Turn trips, or ready-made counts, into pickups by zone and hour."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from citybook.common.errors import InputError
from citybook.inputs import conventions
from citybook.inputs.columns import matching
from citybook.inputs.conventions import EndColumns, set_to
from citybook.inputs.ends import choose_locator, unmatched
from citybook.inputs.fields import Field, Number, Time
from citybook.inputs.layout import PERHAPS_TOTAL, is_label
from citybook.inputs.periods import OUT_OF_SPAN, STRAY, observed_period, span, whole_spells
from citybook.inputs.shapes import read_places
from citybook.inputs.sources import Dialect, Source, expand
from citybook.inputs.tables import Table
from citybook.inputs.times import TimeExample
from citybook.taxi.exposure import clock_lengths, hours_in_record
from citybook.taxi.tally import HourTally, require_room
from citybook.taxi.weeks import HOURS, Weeks

_MOST_IN_A_ROW = 10_000_000


@dataclass(frozen=True)
class PickupColumns:
    """The columns that were read. `wide` says that the file has a column for each zone."""

    time: str | Sequence[str] | None
    zone: str | None
    lon: str | None
    lat: str | None
    count: str | None
    name: str | None
    wide: bool = False


@dataclass(frozen=True)
class Pickups:
    """Pickups by zone and hour, and an account of every row that was read.

    `weeks` is what the models take. If the counts are `daily`, each day's stands at its hour 0,
    and the other hours are unobserved. `zones` has each zone's `name` by id, and its geometry if
    that is known. `excluded` counts rows by reason, and `adjusted` what was repaired or assumed.
    `gaps` has the first and last day of each hole in the record, `unknown_ids` the rows of each
    id that is not among the zones, `columns` the columns that were read, and `time_example` one
    time as written and as read. What was read, used and left out were each counted separately.
    """

    weeks: Weeks
    zones: pd.DataFrame
    rows_read: int
    rows_used: int
    pickups_read: int
    pickups_left_out: int
    excluded: dict[str, int]
    adjusted: dict[str, int]
    gaps: list[tuple[pd.Timestamp, pd.Timestamp]]
    unknown_ids: dict[str, int]
    columns: list[PickupColumns]
    time_example: TimeExample | None
    timezone: str | None
    daily: bool

    @cached_property
    def counts(self) -> pd.DataFrame:
        """`zone`, local clock `hour` and `count`, for each zone-hour that has a pickup."""
        counts = self.weeks.counts.reshape(len(self._hours), -1)
        hour, zone = np.nonzero(counts)
        columns = {"zone": self.weeks.zones.take(zone), "hour": self._hours[hour]}
        return pd.DataFrame(columns | {"count": counts[hour, zone].astype(int)})

    @cached_property
    def exposure(self) -> pd.Series:
        """The length, in hours, of each clock hour that was observed."""
        lengths = self.weeks.exposure.max(axis=2).ravel().astype(float)
        return pd.Series(lengths, self._hours, name="exposure")[lengths > 0]

    @cached_property
    def _hours(self) -> pd.DatetimeIndex:
        offsets = np.arange(HOURS) * np.timedelta64(1, "h")
        hours = self.weeks.starts.to_numpy()[:, None] + offsets
        return pd.DatetimeIndex(hours.ravel(), name="hour")


def count_pickups(
    paths: Source,
    *,
    time: str | Sequence[str] | None = None,
    zone: str | None = None,
    lon: str | None = None,
    lat: str | None = None,
    count: str | None = None,
    zones: Source | None = None,
    zone_id: str | None = None,
    name: str | None = None,
    layer: str | None = None,
    timezone: str | None = None,
    start: object = None,
    end: object = None,
    dialect: Dialect | None = None,
    progress: bool | None = None,
) -> Pickups:
    """Count trips by zone and local clock hour, from files of any size or from a frame.

    A trip's zone is the id in the column `zone`, or comes from its `lon` and `lat`: the polygon of
    `zones` that holds it, the point of `zones` close by, or else a square cell. `time` is a
    column, or a date and an hour. `name` is the column of names, in `zones` if that is given.
    Columns that are not named are looked for under their conventional names. `start` and `end`
    are dates, both included. `timezone` places times in UTC and clock changes. A progress bar
    shows on a terminal, unless `progress` says otherwise.

    With `count`, or a column of counts for each zone, a row stands for that many pickups. A
    zone-hour with a blank count is unobserved. One with no row is a zero, unless the table is a
    full grid that lists its zeros. `citybook.inputs.periods` has the rule for stray dates and gaps.

    >>> trips = pd.DataFrame({"time": ["2024-03-04 08:15", "2024-03-04 08:40"], "zone": "Harbour"})
    >>> count_pickups(trips).counts
          zone                hour  count
    0  Harbour 2024-03-04 08:00:00      2
    """
    wanted = span(start, end)
    if (lon is None) != (lat is None):
        raise InputError('Set both of the parameters "lon" and "lat", or neither.')
    if zone and lon:
        raise InputError('Set either the parameter "zone", or "lon" and "lat", not both.')
    given = PickupColumns(time, zone, lon, lat, count, name if zones is None else None)
    records = _open(paths, given, timezone, dialect, has_zones=zones is not None)
    batches = _batches(records, sys.stderr.isatty() if progress is None else progress)
    first, opening = records[0], next(batches)
    listed, adjusted = None, dict[str, int]()
    if zones is not None:
        ids = opening["origin"].dropna().unique() if "origin" in opening else ()
        options: dict[str, Any] = {"layer": layer, "dialect": dialect, "name": "The zones"}
        listed, adjusted = read_places(
            zones, place_id=zone_id, label=name, ids=ids, parameter="zone_id", **options
        )
    elif len({"origin" in record.fields for record in records}) > 1:
        raise InputError('Some files give ids and some coordinates, so set the parameter "zones".')
    counted = any("count" in record.fields for record in records)
    locator = choose_locator(opening, ["origin"], listed, counted=counted)
    tally = HourTally(locator, wanted, counted=counted)
    for record in records:
        tally.excluded.update(record.table.excluded)
        tally.rows_read += sum(record.table.excluded.values())
    for rows in chain([opening], batches):
        tally.add(rows)
    places = tally.zones().rename_axis("zone")
    _require_pickups(tally, first.table.name)
    daily = _is_daily(tally)
    weeks, rows_used, gaps, assumed = _in_weeks(tally, places.index, timezone, daily=daily)
    if "geometry" in places and places.geometry.isna().any():
        places = pd.DataFrame(places[["name"]])
    assumed = adjusted | locator.adjusted | assumed
    if locator.cell_km:
        assumed[f"zones made as square cells of {locator.cell_km:g} km"] = len(weeks.zones)
    return Pickups(
        weeks=weeks,
        zones=places.loc[weeks.zones],
        rows_read=tally.rows_read,
        rows_used=rows_used,
        pickups_read=tally.pickups_read,
        pickups_left_out=tally.pickups_left_out,
        excluded=dict(+tally.excluded),
        adjusted={reason: number for reason, number in assumed.items() if number},
        gaps=gaps,
        unknown_ids=dict(locator.unknown.most_common()),
        columns=[record.columns for record in records],
        time_example=first.table.time_example(first.time),
        timezone=first.time.timezone,
        daily=daily,
    )


@dataclass(frozen=True)
class _Record:
    """Files that follow one convention, and what to read from them."""

    table: Table
    columns: PickupColumns
    time: Time
    fields: dict[str, Field]


def _open(
    source: Source,
    given: PickupColumns,
    timezone: str | None,
    dialect: Dialect | None,
    *,
    has_zones: bool,
) -> list[_Record]:
    """One record, or several if the files follow different conventions, as years of them may."""

    def opened(files: Source) -> _Record:
        return _record(Table(files, dialect=dialect), given, timezone, has_zones)

    try:
        record = opened(source)
        if not record.columns.wide or isinstance(source, pd.DataFrame):
            return [record]
        return [opened(path) for path in expand(source)] if len(expand(source)) > 1 else [record]
    except InputError:
        if isinstance(source, pd.DataFrame) or len(expand(source)) == 1:
            raise
    alike = defaultdict(list)
    for path in expand(source):
        alike[opened(path).columns].append(path)
    return [opened(paths) for paths in alike.values()]


def _record(table: Table, given: PickupColumns, timezone: str | None, has_zones: bool) -> _Record:
    """Fill what was not given from conventional names."""
    time = conventions.find_time(table, given.time, timezone, hourly=True)
    if time is None:
        raise set_to(table, 'set the parameter "time" to the column of dates and times')
    zone = given.zone
    xy: Sequence[str] = [given.lon, given.lat] if given.lon and given.lat else ()
    if not zone and not xy:
        zone = conventions.find_id(table, "origin", alone=True)
        xy = conventions.find_xy(table, "origin", alone=True)
        # Coordinates need no agreement between two files about ids.
        zone = None if xy and has_zones else zone
    elif zone and not has_zones:
        usual = table.guess(zone) == conventions.find_id(table, "origin", alone=True)
        xy = conventions.find_xy(table, "origin", alone=True) if usual else ()
    count, wide = given.count, not zone and not xy
    if wide:
        table, zone, count = _stacked(table, time, count), "zone", "count"
    name = given.name
    if not has_zones and zone == conventions.find_id(table, "origin", alone=True):
        name = name or conventions.find_name(table, "origin", zone, alone=True)
    fields = EndColumns(zone, xy, name).fields("origin")
    if count := count or conventions.find_count(table, time, fields):
        fields["count"] = Number(count, minimum=0, maximum=_MOST_IN_A_ROW, whole=True)
    lon, lat = xy or (None, None)
    times = ",".join(filter(None, [time.column, time.clock]))
    return _Record(table, PickupColumns(times, zone, lon, lat, count, name, wide), time, fields)


def _stacked(table: Table, time: Time, count: str | None) -> Table:
    """The long form of a table with a row for each hour and a column of counts for each zone."""
    kept = [table.guess(name) or name for name in (time.column, time.clock) if name]
    zones = [
        name
        for name in table.columns
        if not (matching(name, [*kept, *conventions.CALENDAR]) or is_label(name, PERHAPS_TOTAL))
    ]
    times = table.head(time=time)["time"]
    is_series = conventions.on_the_quarter(times) and times.nunique() > 0.9 * len(times)
    numeric = all(table.is_numeric(name) or not table.examples(name) for name in zones)
    if count or not (zones and is_series and numeric):
        advice = 'set the parameter "zone", or "lon" and "lat", to say where each pickup was'
        raise set_to(table, advice)
    return table.stacked(kept, zones, [*kept, "zone", "count"])


def _batches(records: list[_Record], progress: bool) -> Iterator[pd.DataFrame]:
    streams = (record.table.batches(time=record.time, **record.fields) for record in records)
    frames = (batch.to_pandas() for stream in streams for batch in stream)
    if not progress:
        yield from frames
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}: {task.completed:,.0f} rows", markup=False)
    console = Console(stderr=True, force_jupyter=False)
    with Progress(label, BarColumn(), TimeElapsedColumn(), console=console) as bar:
        task = bar.add_task(records[0].table.name, total=None)
        for frame in frames:
            yield frame
            bar.advance(task, len(frame))


def _require_pickups(tally: HourTally, name: str) -> None:
    if tally.pickups[:, :, 1:].any():
        return
    cause = " Every row has a zero or a blank where it needs a value."
    if tally.excluded["rows with a position outside the zones"]:
        cause = " No position lies in the zones. Check that both cover the same place, in degrees."
    elif tally.excluded[OUT_OF_SPAN]:
        cause = ' No row is dated between "start" and "end".'
    cause = unmatched(tally.locator, "zone_id") or cause
    raise InputError(f"{name} has no pickups to count.{cause}")


def _dates(tally: HourTally) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.array(list(tally.days), dtype="datetime64[D]"))


def _is_daily(tally: HourTally) -> bool:
    """Whether the rows are counts of whole days. Trips with no time of day are refused."""
    if len(tally.days) < 2 or tally.totals[0, :, 1:].any():
        return False
    if len(tally.totals) == 1:
        raise InputError(
            'Every row is dated midnight. The parameter "time" needs a column that holds the time '
            'of day as well as the date, or two columns, as in "date,hour".'
        )
    if spells := whole_spells(_dates(tally).sort_values(), None):
        raise InputError(f"The counts are by {spells[0]}, but they must be by hour or by day.")
    return True


def _in_weeks(
    tally: HourTally, ids: pd.Index, timezone: str | None, *, daily: bool
) -> tuple[Weeks, int, list[tuple[pd.Timestamp, pd.Timestamp]], dict[str, int]]:
    """Lay the tally out on the days observed, and count the rows that fall elsewhere."""
    dates = _dates(tally)
    by_hour = tally.pickups[: len(dates)].sum(axis=2, dtype=float)
    period = observed_period(pd.Series(by_hour.sum(axis=1), dates))
    days = period.days
    mondays = days - pd.to_timedelta(days.day_of_week, unit="D")
    starts = mondays.unique()
    require_room(len(ids), len(starts) * HOURS)

    source, target = dates.get_indexer(days), 7 * starts.get_indexer(mondays) + days.day_of_week
    listed, stray = source >= 0, np.flatnonzero(~dates.isin(days))
    strays = tally.totals[0, stray, :, 1:], tally.pickups[stray, :, 1:]
    tally.leave_out(STRAY, *(float(part.sum()) for part in strays))
    totals = np.zeros((len(tally.totals), 7 * len(starts), 24, len(ids)), dtype=np.int32)
    totals[:, target[listed]] = tally.totals[:, source[listed], :, 1:]
    rows, counts = totals[0], totals[min(1, len(totals) - 1)]
    inside, lengths = np.zeros(rows.shape[:2], bool), np.zeros(rows.shape[:2], np.float32)
    if daily:
        inside[target, 0], lengths[target, 0] = True, 1
    else:
        inside[target] = hours_in_record(days, by_hour[source] * listed[:, None])
        lengths[target] = clock_lengths(days, timezone) * inside[target]
    exposure = np.broadcast_to(lengths[..., None], rows.shape)
    assumed = {"days in gaps, taken as unobserved": sum((b - a).days + 1 for a, b in period.gaps)}
    dropped = {STRAY: ~inside, "rows at a time that the clocks skipped": inside & (lengths == 0)}
    if len(totals) > 1:
        exposure, unlisted = _where_counted(exposure, "days" if daily else "hours", *totals)
        dropped["rows with a blank count"] = (lengths[..., None] > 0) & (totals[2] > 0)
        assumed |= unlisted
    for reason, where in dropped.items():
        tally.leave_out(reason, rows[where].sum(), counts[where].sum())
    rows_used = int(rows.sum(where=exposure > 0))
    counts *= exposure > 0
    if not counts.any():
        raise InputError("Every pickup is on a stray date or beside a blank count.")

    kept = np.flatnonzero(exposure.any(axis=(0, 1)))
    assumed["zones with no count, left out"] = len(ids) - len(kept)
    if tally.locator.rule in ("ids", "cells"):
        kept = np.array(sorted(kept, key=lambda zone: (len(ids[zone]), ids[zone])))
    if not np.array_equal(kept, np.arange(len(ids))):
        counts, exposure = counts.take(kept, axis=2), exposure.take(kept, axis=2)
    shape = (len(starts), HOURS, len(kept))
    weeks = Weeks(starts, ids[kept], counts.reshape(shape), exposure.reshape(shape))
    return weeks, rows_used, period.gaps, assumed


def _where_counted(
    exposure: NDArray[np.float32],
    unit: str,
    rows: NDArray[np.int32],
    counts: NDArray[np.int32],
    blanks: NDArray[np.int32],
) -> tuple[NDArray[np.float32], dict[str, int]]:
    """The exposure of ready-made counts, less the zone-hours that they leave unknown."""
    observed = exposure > 0
    listed = observed & (rows > 0)
    possible = observed[:, :, listed.any(axis=(0, 1))].sum()
    lists_zeros = (listed & (counts == 0) & (blanks == 0)).any()
    is_grid = lists_zeros and np.bincount(rows[listed]).max() > possible / 2
    unknown = (blanks > 0) | (is_grid & ~listed)
    reason = f"zone-{unit} with no row, taken as {'unobserved' if is_grid else 'zero'}"
    return exposure * ~unknown, {reason: int((observed & ~listed).sum())}
