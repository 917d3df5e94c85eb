"""Open a user's trips and zones, and settle which columns to read."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TypedDict

import geopandas as gpd
import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.inputs.fields import Time
from citybook.inputs.shapes import read_layer, read_places
from citybook.inputs.sources import Dialect, Source, expand
from citybook.inputs.tables import Table

_TIME = (
    *("pickup_datetime", "tpep_pickup_datetime", "lpep_pickup_datetime", "pickup_time"),
    *("trip_pickup_datetime", "trip_start_timestamp", "started_at", "start_time", "start_date"),
    *("time", "datetime", "timestamp", "date/time"),
)
_ZONE = (
    *("PULocationID", "pickup_location_id", "pickup_zone", "start_station_id", "start_terminal"),
    *("zone", "zone_id"),
)
_POSITION = tuple(
    (prefix + lon, prefix + lat)
    for prefix in ("pickup_", "start_", "start_station_", "")
    for lon, lat in (("longitude", "latitude"), ("lon", "lat"), ("lng", "lat"), ("long", "lat"))
)
_COUNT = ("count", "pickups", "trips")
_ZONE_ID = ("zone_id", "LocationID", "station_id", "GEOID", "id", "zone", "name")


@dataclass(frozen=True)
class Columns:
    """The columns that were read. There is either a `zone`, or a `lon` and a `lat`."""

    time: str | None
    zone: str | None
    lon: str | None
    lat: str | None
    count: str | None


class _LayerOptions(TypedDict):
    expect: str | None
    layer: str | None
    dialect: Dialect | None
    name: str


def open_trips(
    source: Source, given: Columns, *, has_zones: bool, dialect: Dialect | None
) -> list[tuple[Table, Columns]]:
    """One table, or several if the files follow different conventions, as years of them may."""
    if (given.lon is None) != (given.lat is None):
        raise InputError('Set both of the parameters "lon" and "lat", or neither.')
    if given.zone and given.lon:
        raise InputError('Set either the parameter "zone", or "lon" and "lat", not both.')
    table = Table(source, dialect=dialect)
    try:
        return [(table, _completed(given, table, has_zones))]
    except InputError:
        if isinstance(source, pd.DataFrame) or len(expand(source)) == 1:
            raise
    alike = defaultdict(list)
    for path in expand(source):
        alike[_completed(given, Table(path, dialect=dialect), has_zones)].append(path)
    return [(Table(paths, dialect=dialect), columns) for columns, paths in alike.items()]


def _completed(given: Columns, table: Table, has_zones: bool) -> Columns:
    """Fill what was not given from conventional names."""
    time = given.time or table.guess(*_TIME)
    if time is None:
        raise InputError(
            f'Set the parameter "time" to the column of {table.name} that holds the date and '
            f"time of each pickup. It has {listing(table.columns, most=30)}."
        )
    zone, lon, lat = given.zone, given.lon, given.lat
    if not zone and not lon:
        zone = table.guess(*_ZONE)
        lon, lat = next((pair for pair in _POSITION if all(map(table.has, pair))), (None, None))
        # Coordinates need no agreement between two files about ids.
        zone, lon, lat = (None, lon, lat) if lon and (has_zones or not zone) else (zone, None, None)
    if not zone and not lon:
        raise InputError(
            f'Set the parameter "zone", or "lon" and "lat", to the columns of {table.name} that '
            f"say where each pickup was. It has {listing(table.columns, most=30)}."
        )
    if lon and not has_zones:
        raise InputError(
            f'{table.name} gives coordinates, so the parameter "zones" must name a file of '
            "polygons to count them in."
        )
    return Columns(time, zone, lon, lat, given.count or _hourly_count(table, time))


def _hourly_count(table: Table, time: str) -> str | None:
    """The column of counts in a table of whole hours. In a table of trips it is something else."""
    if (count := table.guess(*_COUNT)) is None:
        return None
    times = table.query("FROM rows LIMIT 1000", time=Time(time, timezone="UTC"))["time"].dropna()
    # In UTC a local hour may start at any quarter.
    return count if (times == times.dt.floor("15min")).all() else None


def read_zones(
    source: Source, zone_id: str | None, *, layer: str | None, dialect: Dialect | None
) -> tuple[gpd.GeoDataFrame, dict[str, int]]:
    """Polygons or points by id, with names, and what was repaired."""
    if isinstance(source, pd.DataFrame) and source.index.name not in (None, *source.columns):
        zone_id, source = zone_id or source.index.name, source.reset_index()
    options = _LayerOptions(expect=None, layer=layer, dialect=dialect, name="The zones")
    if zone_id is None:
        table = read_layer(source, **options).table
        if (zone_id := table.guess(*_ZONE_ID)) is None:
            raise InputError(
                f'Set the parameter "zone_id" to the column of {table.name} that identifies '
                f"each zone. It has {listing(table.columns, most=30)}."
            )
    return read_places(source, place_id=zone_id, **options)
