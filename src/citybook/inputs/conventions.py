"""Find the columns of a table of trips or counts by their conventional names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.common.validation import check_timezone
from citybook.inputs.fields import Field, Id, Number, Text, Time
from citybook.inputs.tables import Table
from citybook.inputs.times import has_clock

SIDES = ("origin", "destination")
PLACE_IDS = ("zone id", "station id", "place id", "location id", "GEOID", "id", "code")
PLACE_NAMES = ("name", "zone name", "station name", "place name", "geo name", "label", "zone")
LONGITUDES, LATITUDES = ("lon", "longitude", "long", "lng"), ("lat", "latitude")
CALENDAR = ("date", "day", "week", "month", "quarter", "year", "weekday", "day of week", "hour")

_PREFIXES = {
    "origin": ("origin", "orig", "start", "from", "pickup", "PU", "source", "o"),
    "destination": ("destination", "dest", "end", "to", "dropoff", "DO", "target", "d"),
}
_AS_TIMES = ("start", "end", "pickup", "dropoff", "PU", "DO")  # alone, these may not be places
_IDS = ("id", "station id", "terminal", "zone", "zone id", "location id", "code", "station")
_ONE_PLACE = ("zone", "zone id", "station id", "location id", "station", "sensor", "site", "place")
_TIMES = (
    *("pickup datetime", "tpep pickup datetime", "lpep pickup datetime", "trip pickup datetime"),
    *("pickup time", "trip start timestamp", "started at", "start time", "start date", "time"),
    *("datetime", "timestamp", "date/time", "hour", "date", "day", "week", "month", "period"),
)
_CLOCKS = ("hour", "time", "start time", "pickup time", "hour of day", "time of day", "hr")
_COUNTS = ("count", "counts", "trips", "pickups", "trip count", "n trips", "num trips", "flow", "n")
_TOO_LUCKY = 10


@dataclass(frozen=True)
class EndColumns:
    """The columns for one end of a trip: its `id` and `name`, and `xy`, longitude first."""

    id: str | None = None
    xy: Sequence[str] = ()
    name: str | None = None

    def fields(self, side: str) -> dict[str, Field]:
        """What to read, under the names that the locators expect."""
        fields: dict[str, Field] = {side: Id(self.id)} if self.id else {}
        if self.id and self.name:
            fields[f"{side}_name"] = Text(self.name)
        axes = zip(("lon", "lat"), self.xy, strict=False)
        return fields | {f"{side}_{axis}": Number(column) for axis, column in axes}


def set_to(table: Table, advice: str) -> InputError:
    """The message for a column that must be named: the advice, and the columns to choose from."""
    return InputError(f"{table.name}: {advice}. It has {listing(table.columns, most=30)}.")


def find_id(table: Table, side: str, *, alone: bool = False) -> str | None:
    """The column of ids of one end. `alone` says that no other end is wanted."""
    prefixes = _PREFIXES[side]
    bare = [prefix for prefix in prefixes if prefix not in _AS_TIMES]
    full = [f"{prefix} {kind}" for kind in _IDS for prefix in prefixes]
    one = _ONE_PLACE if side == "origin" else ()
    return table.guess(*full, *one, *bare) if alone else table.guess(*bare, *full, *one)


def find_xy(table: Table, side: str, *, alone: bool = False) -> Sequence[str]:
    """The columns of one end's longitude and latitude, if there are both."""
    starts = [f"{prefix} {kind}" for kind in ("station ", "") for prefix in _PREFIXES[side]]
    for start in [*starts, ""] if alone else starts:
        lon, lat = (table.guess(*(start + w for w in words)) for words in (LONGITUDES, LATITUDES))
        if lon and lat:
            return [lon, lat]
    return ()


def find_name(table: Table, side: str, ids: str | None, *, alone: bool = False) -> str | None:
    """The column that names the place whose id is in the column `ids`."""
    kinds = ("station name", "zone name", "name", "station")
    names = [f"{prefix} {kind}" for kind in kinds for prefix in _PREFIXES[side]]
    found = table.guess(*names, *(PLACE_NAMES[1:4] if alone else ()))
    return found if ids and found != table.guess(ids) else None


def find_time(
    table: Table, time: str | Sequence[str] | None, timezone: str | None, *, hourly: bool = False
) -> Time | None:
    """The field for `time`, which is a column, a date and an hour, or a year and a month.

    Unset, it is a conventional one. If times must be `hourly`, plain dates are joined to a clock.
    """
    timezone = check_timezone("timezone", timezone) if timezone else None
    # Where times are needed, one that cannot be read is better refused than overlooked.
    time = time or _dated_columns(table) or (table.guess(*_TIMES[:-6]) if hourly else None)
    if not time:
        return None
    columns = split_columns(table, time)
    if len(columns) > 2:
        raise InputError('Parameter "time" should name one column, or two: the date and the hour.')
    if len(columns) == 2:
        date, clock = sorted(columns, key=lambda column: not table.is_dated(column))
        return Time(date, clock=clock, timezone=timezone)
    clocks = [
        name for name in map(table.guess, _CLOCKS) if hourly and name and not table.is_dated(name)
    ]
    if clocks and not has_clock(table.examples(columns[0]), midnight=False):
        return Time(columns[0], clock=clocks[0], timezone=timezone)
    return Time(columns[0], timezone=timezone)


def _dated_columns(table: Table) -> list[str]:
    for name in filter(None, map(table.guess, _TIMES)):
        # A short whole number under "time" is a duration, whatever date it could stand for.
        is_short = all(re.fullmatch(r"\d{1,5}", text) for text in table.examples(name)[:25])
        if table.is_dated(name) and not (is_short and name.lower() == "time"):
            return [name]
    year, month = table.guess("year"), table.guess("month")
    if year and table.is_dated(year) and not table.guess("date", "day", "week", "quarter", "hour"):
        return [year, month] if month else [year]
    return []


def split_columns(table: Table, names: str | Sequence[str]) -> list[str]:
    """The columns in a parameter that names one, or several with commas between them."""
    if not isinstance(names, str):
        return list(names)
    return [names] if table.has(names) else [name.strip() for name in names.split(",")]


def find_count(table: Table, time: Time | None, ends: dict[str, Field]) -> str | None:
    """The column of ready-made counts, or None if each row is one trip.

    Where times are exact the rows are trips, and a column named "count" counts something else.
    Otherwise trips would now and then share their time and places, and counts would not.
    """
    keys = {name: field for name, field in ends.items() if not name.endswith("_name")}
    first = table.head(**keys, **({"time": time} if time else {})).dropna()
    # A local hour may start at any quarter of an hour in UTC.
    if time and not on_the_quarter(first["time"]):
        return None
    if (count := table.guess(*_COUNTS)) and table.is_numeric(count):
        return count
    used = {table.guess(field.column) for field in keys.values()}
    columns = [[name for name in first if name.startswith(start)] for start in (*SIDES, "time")]
    sizes = [len(first[names].drop_duplicates()) for names in columns if names]
    repeats_expected = len(first) ** 2 / (2 * max(pd.Series(sizes, dtype=float).prod(), 1))
    if time and repeats_expected > _TOO_LUCKY and not first.duplicated().any():
        spare = set(table.columns) - used - {time.column, time.clock}
        if any(map(table.is_numeric, spare)):
            advice = 'no two rows share a time and place, so they seem to be counts. Set "count"'
            raise set_to(table, f"{advice} to the column that holds them")
    return None


def on_the_quarter(times: pd.Series) -> bool:
    """Whether these are the starts of spells, and not the exact times of trips."""
    return bool((times.dropna() == times.dropna().dt.floor("15min")).all())
