"""Turn trips, or ready-made counts, into pickups by zone and hour."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from citybook.common.errors import InputError, listing
from citybook.inputs.fields import Field, Id, Number, Time
from citybook.inputs.periods import STRAY, observed_period
from citybook.inputs.sources import Dialect, Source
from citybook.taxi.exposure import clock_lengths, hours_in_record
from citybook.taxi.sources import Columns, open_trips, read_zones
from citybook.taxi.tally import OUT_OF_SPAN, OUT_OF_TOWN, Tally, require_room
from citybook.taxi.weeks import HOURS, Weeks

_MOST_IN_A_ROW = 10_000_000


@dataclass(frozen=True)
class Pickups:
    """Pickups by zone and hour, and an account of every row that was read.

    `weeks` is what the models take. `zones` has each zone's `name` by id, and its geometry if a
    file of zones was given. `excluded` counts rows by reason, and `adjusted` what was repaired
    or assumed. `gaps` has the first and last day of each hole in the record, `unknown_ids` the
    rows of each id that is not among the zones, and `columns` the columns that were read.
    """

    weeks: Weeks
    zones: pd.DataFrame
    rows_read: int
    rows_used: int
    excluded: dict[str, int]
    adjusted: dict[str, int]
    gaps: list[tuple[pd.Timestamp, pd.Timestamp]]
    unknown_ids: dict[str, int]
    columns: list[Columns]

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
    time: str | None = None,
    zone: str | None = None,
    lon: str | None = None,
    lat: str | None = None,
    count: str | None = None,
    zones: "Source | None" = None,
    zone_id: str | None = None,
    layer: str | None = None,
    timezone: str | None = None,
    start: object = None,
    end: object = None,
    dialect: Dialect | None = None,
    progress: bool | None = None,
) -> Pickups:
    """Count trips by zone and local clock hour, from files of any size or from a frame.

    A trip's zone is the id in the column `zone`, or the polygon of `zones` that holds its `lon`
    and `lat`. Columns that are not named are looked for under their conventional names. `start`
    and `end` are dates, both included. `timezone` places UTC stamps and clock changes. A progress
    bar shows on a terminal, unless `progress` says otherwise.

    With `count`, each row stands for that many pickups. A zone-hour with a blank count is
    unobserved. One with no row is a zero, unless the table is a full grid that lists its zeros.
    Stray dates and gaps follow the rule in `citybook.inputs.periods`.
    """
    span = _span(start, end)
    _require_timezone(timezone)
    given = Columns(time, zone, lon, lat, count)
    tables = open_trips(paths, given, has_zones=zones is not None, dialect=dialect)
    columns, name = [used for _, used in tables], tables[0][0].name
    places, adjusted = None, dict[str, int]()
    if zones is not None:
        places, adjusted = read_zones(zones, zone_id, layer=layer, dialect=dialect)
        if any(used.lon for used in columns) and shapely.get_dimensions(places.geometry).max() < 2:
            raise InputError(
                'Coordinates can only be counted in polygons, and "zones" holds none. '
                'Give polygons, or set the parameter "zone" to a column of ids.'
            )
    shapes = None if places is None else places.geometry
    tally, rows_read = Tally(shapes, span, counted=any(used.count for used in columns)), 0
    with _progress_bar(name, sys.stderr.isatty() if progress is None else progress) as advance:
        for table, used in tables:
            tally.excluded.update(table.excluded)
            rows_read += sum(table.excluded.values())
            for batch in table.batches(**_fields(used, timezone)):
                tally.add(batch)
                rows_read += len(batch)
                advance(len(batch))
    _require_pickups(tally, name)
    weeks, rows_used, gaps, assumed = _in_weeks(tally, timezone, in_order=places is None)
    named = pd.DataFrame({"name": weeks.zones}, weeks.zones) if places is None else places
    return Pickups(
        weeks=weeks,
        zones=named.loc[weeks.zones].rename_axis("zone"),
        rows_read=rows_read,
        rows_used=rows_used,
        excluded=dict(+tally.excluded),
        adjusted=adjusted | {reason: number for reason, number in assumed.items() if number},
        gaps=gaps,
        unknown_ids=dict(tally.unknown_ids.most_common()),
        columns=columns,
    )


def _span(start: Any, end: Any) -> tuple[float, float]:
    """The first hour wanted and the first not wanted, counted from 1970."""
    try:
        first, last = (
            default if day is None else 24.0 * (pd.Timestamp(day).toordinal() - 719_163)
            for day, default in ((start, -np.inf), (end, np.inf))
        )
    except (TypeError, ValueError):
        raise InputError('"start" and "end" must be dates, such as 2019-01-31.') from None
    if first > last:
        raise InputError(f'"start" ({start}) is after "end" ({end}).')
    return first, last + 24


def _require_timezone(timezone: str | None) -> None:
    try:
        ZoneInfo(timezone or "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f'"{timezone}" is not a time zone such as Europe/Paris.') from None


def _fields(columns: Columns, timezone: str | None) -> dict[str, Any]:
    fields: dict[str, Field] = {"time": Time(str(columns.time), timezone=timezone)}
    if columns.zone:
        fields["zone"] = Id(columns.zone)
    if columns.lon and columns.lat:
        fields |= {"lon": Number(columns.lon), "lat": Number(columns.lat)}
    if columns.count:
        fields["count"] = Number(columns.count, minimum=0, maximum=_MOST_IN_A_ROW, whole=True)
    return fields


@contextmanager
def _progress_bar(name: str, shown: bool) -> Iterator[Any]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}: {task.completed:,.0f} rows", markup=False)
    console = Console(stderr=True, force_jupyter=False)
    with Progress(
        label, BarColumn(), TimeElapsedColumn(), console=console, disable=not shown
    ) as bar:
        task = bar.add_task(name, total=None)
        yield lambda rows: bar.advance(task, rows)


def _require_pickups(tally: Tally, name: str) -> None:
    if tally.totals[min(1, len(tally.totals) - 1), :, :, 1:].any():
        return
    cause = "Every row has a zero or a blank where it needs a value."
    if tally.seems_swapped:
        cause = 'Longitude and latitude seem to be swapped: check the parameters "lon" and "lat".'
    elif tally.excluded[OUT_OF_TOWN]:
        cause = "No position lies in the zones. Check that both cover the same place, in degrees."
    elif tally.unknown_ids:
        cause = (
            f"Its ids ({listing(tally.unknown_ids)}) are not among those of the zones "
            f'({listing(tally.zones)}). Check the parameters "zone" and "zone_id".'
        )
    elif tally.excluded[OUT_OF_SPAN]:
        cause = 'No row is dated between "start" and "end".'
    raise InputError(f"{name} has no pickups to count. {cause}")


def _in_weeks(
    tally: Tally, timezone: str | None, *, in_order: bool
) -> tuple[Weeks, int, list[tuple[pd.Timestamp, pd.Timestamp]], dict[str, int]]:
    """Lay the tally out on the days observed, and count the rows that fall elsewhere."""
    dates = pd.DatetimeIndex(np.array(list(tally.days), dtype="datetime64[D]"))
    pickups_layer = min(1, len(tally.totals) - 1)
    by_hour = tally.totals[pickups_layer, : len(dates)].sum(axis=2, dtype=float)
    if len(dates) > 2 and not tally.totals[0, :, 1:].any():
        raise InputError(
            'Every row is dated midnight. The parameter "time" needs a column that holds the '
            "time of day as well as the date."
        )
    period = observed_period(pd.Series(by_hour.sum(axis=1), dates))
    days = period.days
    mondays = days - pd.to_timedelta(days.day_of_week, unit="D")
    starts = mondays.unique()
    require_room(len(tally.zones), len(starts) * HOURS)

    source, target = dates.get_indexer(days), 7 * starts.get_indexer(mondays) + days.day_of_week
    listed = source >= 0
    totals = np.zeros((len(tally.totals), 7 * len(starts), 24, len(tally.zones)), dtype=np.int32)
    totals[:, target[listed]] = tally.totals[:, source[listed], :, 1:]
    rows, counts = totals[0], totals[pickups_layer]
    inside, lengths = np.zeros(rows.shape[:2], bool), np.zeros(rows.shape[:2], np.float32)
    inside[target] = hours_in_record(days, by_hour[source] * listed[:, None])
    lengths[target] = clock_lengths(days, timezone) * inside[target]
    tally.excluded[STRAY] += int(tally.totals[0, :, :, 1:].sum() - rows[inside].sum())
    tally.excluded["a time that the clocks skipped"] += int(rows[inside & (lengths == 0)].sum())
    exposure = np.broadcast_to(lengths[..., None], rows.shape)
    assumed = {"days in gaps, taken as unobserved": sum((b - a).days + 1 for a, b in period.gaps)}
    if pickups_layer:
        exposure, unlisted = _where_counted(exposure, *totals)
        tally.excluded["a blank count"] += int(
            rows[(lengths[..., None] > 0) & (exposure == 0)].sum()
        )
        assumed |= unlisted
    rows_used = int(rows.sum(where=exposure > 0))
    counts *= exposure > 0
    if not counts.any():
        raise InputError("Every pickup is on a stray date or beside a blank count.")

    ids = pd.Index(list(tally.zones), name="zone")
    kept = np.flatnonzero(exposure.any(axis=(0, 1)))
    assumed["zones with no count, left out"] = len(ids) - len(kept)
    if in_order:
        kept = np.array(sorted(kept, key=lambda zone: (len(ids[zone]), ids[zone])))
    if not np.array_equal(kept, np.arange(len(ids))):
        counts, exposure = counts.take(kept, axis=2), exposure.take(kept, axis=2)
    shape = (len(starts), HOURS, len(kept))
    weeks = Weeks(starts, ids[kept], counts.reshape(shape), exposure.reshape(shape))
    return weeks, rows_used, period.gaps, assumed


def _where_counted(
    exposure: NDArray[np.float32],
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
    reason = f"zone-hours with no row, taken as {'unobserved' if is_grid else 'zero'}"
    return exposure * ~unknown, {reason: int((observed & ~listed).sum())}
