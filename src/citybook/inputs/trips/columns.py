"""Which columns of a table of trips hold its ends, counts and dates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from citybook.common.errors import InputError, listing
from citybook.inputs.fields import Field, Id, Number, Text, Time
from citybook.inputs.tables import Table
from citybook.inputs.trips.ends import SIDES

_PREFIXES = {
    "origin": ("origin", "orig", "start", "from", "pickup", "source"),
    "destination": ("destination", "dest", "end", "to", "dropoff", "target"),
}
_ID_NAMES = ("{} id", "{} station id", "{} terminal", "{} zone", "{} location id", "{} station")
_POSITION_NAMES = ("{} station {}", "{} {}")
_TIME_NAMES = ("start time", "started at", "start date", "pickup time", "pickup datetime", "time")


@dataclass(frozen=True)
class TripColumns:
    """Which columns hold what. Each field is the chapter parameter of that name."""

    origin: str | None = None
    destination: str | None = None
    origin_xy: Sequence[str] = ()
    destination_xy: Sequence[str] = ()
    count: str | None = None
    next_count: str | None = None
    time: str | None = None

    def completed(self, table: Table, *, listed: bool, lines: bool, split: bool) -> "TripColumns":
        """Fill what is unset from conventional names, and refuse what cannot work."""
        ids = [self.origin, self.destination]
        xy = [self.origin_xy, self.destination_xy]
        if any(ids) or not (listed and any(xy)):
            ids = [given or _guess_id(table, side) for given, side in zip(ids, SIDES, strict=True)]
        if not lines and not (listed and all(ids)):
            xy = [given or _guess_xy(table, side) for given, side in zip(xy, SIDES, strict=True)]
        for side, pair in zip(SIDES, xy, strict=True):
            if pair and (len(pair) != 2 or _latitude_first(pair)):
                raise InputError(f'Parameter "{side}_xy" should name two columns, longitude first.')
        half_named = (self.origin or self.destination) and not all(ids)
        if half_named or not (all(ids) or all(xy) or lines):
            raise InputError(
                f'{table.name}: set the parameters "origin" and "destination" to the columns of '
                f'ids, or "origin_xy" and "destination_xy" to those of coordinates. '
                f"It has {listing(table.columns, most=30)}."
            )
        if (self.origin_xy or self.destination_xy) and not all(xy):
            raise InputError('Set both "origin_xy" and "destination_xy", or neither.')
        if self.next_count and (split or self.time or not self.count):
            raise InputError(
                '"next_count" goes with "count", and cannot go with "time" or "split".'
            )
        time = self.time or (
            table.guess(*_TIME_NAMES, "tpep pickup datetime", "date") if split else None
        )
        if split and not time:
            raise InputError(
                f'{table.name}: "split" needs the parameter "time", to name the column of dates. '
                f"It has {listing(table.columns, most=30)}."
            )
        origin, destination = ids if all(ids) else (None, None)
        if origin and origin == destination:
            raise InputError(f'"origin" and "destination" both name the column "{origin}".')
        start, end = xy if all(xy) and not (listed and origin) else ((), ())
        return replace(
            self,
            origin=origin,
            destination=destination,
            origin_xy=start,
            destination_xy=end,
            time=time,
        )


def trip_fields(
    table: Table, columns: TripColumns, attributes: Sequence[str], timezone: str | None
) -> dict[str, Field]:
    """What to read, under fixed names. The attributes become `a0`, `a1` and so on."""
    fields: dict[str, Field] = {f"a{index}": Number(name) for index, name in enumerate(attributes)}
    for side in SIDES:
        if ids := getattr(columns, side):
            fields[side] = Id(ids)
            names = (
                f"{prefix}{kind} name" for prefix in _PREFIXES[side] for kind in (" station", "")
            )
            if name := table.guess(*names):
                fields[f"{side}_name"] = Text(name)
        for axis, name in zip(("lon", "lat"), getattr(columns, f"{side}_xy"), strict=False):
            fields[f"{side}_{axis}"] = Number(name)
    for role in ("count", "next_count"):
        if name := getattr(columns, role):
            fields[role] = Number(name, minimum=0)
    if columns.time:
        fields["time"] = Time(columns.time, timezone=timezone)
    return fields


def _guess_id(table: Table, side: str) -> str | None:
    prefixes = _PREFIXES[side]
    names = [pattern.format(prefix) for pattern in _ID_NAMES for prefix in prefixes]
    plain = [prefix for prefix in prefixes if prefix not in ("start", "end", "pickup", "dropoff")]
    return table.guess(*plain, *names, "PULocationID" if side == "origin" else "DOLocationID")


def _guess_xy(table: Table, side: str) -> Sequence[str]:
    found = [
        table.guess(
            *(p.format(x, w) for p in _POSITION_NAMES for x in _PREFIXES[side] for w in words)
        )
        for words in (("longitude", "lon", "lng", "long"), ("latitude", "lat"))
    ]
    return [name for name in found if name] if all(found) else ()


def _latitude_first(pair: Sequence[str]) -> bool:
    return bool(re.search("lat", pair[0], re.I)) and not re.search("lat", pair[1], re.I)
