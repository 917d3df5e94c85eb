"""Add up trips, or the rows of an origin-destination table, by pair of places.

Files are read as a stream, so memory grows with the number of pairs and not of trips.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.errors import InputError
from citybook.inputs.fields import Field
from citybook.inputs.periods import STRAY
from citybook.inputs.tables import Table
from citybook.inputs.trips.calendar import Calendar, read_calendar
from citybook.inputs.trips.columns import TripColumns, trip_fields
from citybook.inputs.trips.ends import ELSEWHERE, NO_PLACE, SIDES, Locator, choose_locator, no_match

_BATCH_ROWS = 250_000
_STRIDE = 1_000_000_007  # a pair's key is origin × this + destination; a prime hashes well


@dataclass(frozen=True)
class Tally:
    """`pairs` has the positions in `places` of each `origin` and `destination`, and their totals.

    Those are `count`, `next_count`, `rows` and the mean of each attribute. With dates there are
    also `early`, the count in the first half of the first period, and `first_trip`. With lines
    there is `line`, the first row of the pair. `total` is every trip read, and `lost` the trips in
    rows that were left out.
    """

    pairs: pd.DataFrame
    places: pd.DataFrame
    locator: Locator
    calendar: Calendar | None
    excluded: dict[str, int]
    total: float
    lost: float


def tally_trips(
    table: Table,
    columns: TripColumns,
    *,
    attributes: Sequence[str] = (),
    lines: gpd.GeoSeries | None = None,
    listed: gpd.GeoDataFrame | None = None,
    split: str | None = None,
    timezone: str | None = None,
    cell_km: float | None = None,
    most_pairs: int,
) -> Tally:
    """Read the table once, or twice if it has dates. Attributes come back as `a0`, `a1`, ..."""
    fields = trip_fields(table, columns, attributes, timezone)
    calendar = read_calendar(table, fields, split) if columns.time else None
    batches = _batches(table, fields, lines)
    opening: list[pd.DataFrame] = []
    while sum(map(len, opening)) < _BATCH_ROWS and (batch := next(batches, None)) is not None:
        opening.append(batch)
    counted = bool(columns.count)
    locator = choose_locator(pd.concat(opening), listed, cell_km, counted)
    excluded, total, lost = Counter(table.excluded), 0.0, 0.0
    pending: list[pd.DataFrame] = []
    for rows in chain(opening, batches):
        start, end = (locator.locate(rows, side) for side in SIDES)
        kept = np.ones(len(rows), bool)
        for reason, found in _faults(rows, start, end, calendar).items():
            excluded[reason] += int((found & kept).sum())
            kept &= ~found
        trips = np.nansum(rows.filter(["count", "next_count"]).to_numpy(), axis=1)
        total, lost = total + trips.sum(), lost + trips[~kept].sum()
        summands = _summands(rows, len(attributes), calendar)
        pending.append(summands.set_axis(start * _STRIDE + end)[kept])
        # Waiting until the new rows outnumber the totals keeps the work linear in the rows.
        if sum(map(len, pending[1:])) > 2 * len(pending[0]):
            pending = [_add_up(pending, most_pairs, table.name)]
    sums = _add_up(pending, most_pairs, table.name).sort_index()
    if sums.empty:
        raise no_match(locator, table.name)
    for name in (f"a{index}" for index in range(len(attributes))):
        sums[name] /= sums.pop(f"{name}_known").where(lambda known: known > 0)
    sums["origin"], sums["destination"] = np.divmod(sums.index.to_numpy(), _STRIDE)
    return Tally(
        sums.reset_index(drop=True), locator.places(), locator, calendar, +excluded, total, lost
    )


def _batches(
    table: Table, fields: dict[str, Field], lines: gpd.GeoSeries | None
) -> Iterator[pd.DataFrame]:
    read = 0
    for batch in table.batches(_BATCH_ROWS, **fields):
        rows = batch.to_pandas()
        if "count" not in rows:
            rows["count"] = 1.0
        if lines is not None:
            rows["line"] = np.arange(read, read + len(rows))
            if "origin_lon" not in rows:
                rows = rows.join(_line_ends(lines.to_numpy()[rows["line"]]))
        read += len(rows)
        yield rows


def _line_ends(lines: np.ndarray) -> pd.DataFrame:
    points, line = shapely.get_coordinates(lines, return_index=True)
    by_line = pd.DataFrame(points, columns=["lon", "lat"]).groupby(line)
    return by_line.first().add_prefix("origin_").join(by_line.last().add_prefix("destination_"))


def _faults(
    rows: pd.DataFrame, start: np.ndarray, end: np.ndarray, calendar: Calendar | None
) -> dict[str, np.ndarray]:
    """The rows to leave out, by reason. A row is counted under the first that applies."""
    faults = {
        "no origin or destination": (start == NO_PLACE) | (end == NO_PLACE),
        "an end outside the places studied": (start == ELSEWHERE) | (end == ELSEWHERE),
    }
    if calendar:
        faults["no date"] = rows["time"].isna().to_numpy()
        faults["no count"] = rows["count"].isna().to_numpy()
        faults[STRAY] = ~rows["time"].dt.normalize().isin(calendar.period.days).to_numpy()
    return faults


def _summands(rows: pd.DataFrame, attributes: int, calendar: Calendar | None) -> pd.DataFrame:
    summands = rows.filter(["count", "next_count", "line"]).assign(rows=1)
    for name in (f"a{index}" for index in range(attributes)):
        summands[name], summands[f"{name}_known"] = rows[name].fillna(0), rows[name].notna() * 1
    if calendar:
        trips, time = rows["count"], rows["time"]
        summands["count"] = trips * (time < calendar.split)
        summands["early"] = trips * (time < calendar.middle)
        summands["first_trip"] = time.where(trips > 0)
        if calendar.lengths[1]:
            summands["next_count"] = trips * (time >= calendar.split)
    return summands


def _add_up(parts: list[pd.DataFrame], most_pairs: int, name: str) -> pd.DataFrame:
    """Totals by pair. If one row's count is missing, so is the pair's."""
    summands = pd.concat(parts)
    earliest = [column for column in ("line", "first_trip") if column in summands]
    pairs = summands.groupby(level=0, sort=False)
    if pairs.ngroups > most_pairs:
        raise InputError(
            f"{name} has more than {most_pairs:,} pairs of places, which is the limit. "
            'Group the trips into zones with "places", or call fit_gravity directly.'
        )
    totals = pairs[list(summands.columns.drop(earliest))].sum(skipna=False)
    return totals.assign(**{column: pairs[column].min() for column in earliest})
