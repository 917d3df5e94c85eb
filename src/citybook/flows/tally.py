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
from scipy import sparse

from citybook.common.arrays import Integers
from citybook.common.errors import InputError
from citybook.flows.exposure import Calendar
from citybook.flows.pairs import MOST_PAIRS
from citybook.inputs.conventions import SIDES
from citybook.inputs.ends import (
    ELSEWHERE,
    NO_PLACE,
    ListedPlaces,
    Locator,
    choose_locator,
    unmatched,
)
from citybook.inputs.fields import Field
from citybook.inputs.periods import OUT_OF_SPAN, STRAY
from citybook.inputs.tables import Table

COUNTS = ["count", "next_count"]

_BATCH_ROWS = 250_000
_STRIDE = 1_000_000_007  # a pair's key is origin × this + destination; a prime hashes well


class Ledger:
    """The rows and trips that were read, and those left out, counted as each happens."""

    def __init__(self, passed_over: dict[str, int]) -> None:
        self.excluded = Counter(passed_over)
        self.rows_read = self.excluded.total()
        self.trips_read = self.trips_left_out = 0.0

    def read(self, rows: pd.DataFrame) -> None:
        self.rows_read += len(rows)
        self.trips_read += rows.filter(COUNTS).sum().sum()

    def leave_out(self, reason: str, dropped: pd.DataFrame) -> None:
        """Count rows of the file, or pairs that each stand for so many `rows`."""
        self.excluded[reason] += int(dropped["rows"].sum()) if "rows" in dropped else len(dropped)
        self.trips_left_out += dropped.filter(COUNTS).sum().sum()


@dataclass(frozen=True)
class PairTally:
    """`pairs` has the positions in `places` of each `origin` and `destination`, and their totals.

    Those are `count`, `next_count`, `rows` and the mean of each attribute. With lines there is
    `line`, the first row of the pair. With dates, `history` has the trips by pair and step, and
    `pairs` has each pair's row in it, `tallied`.
    """

    pairs: pd.DataFrame
    places: pd.DataFrame
    history: sparse.csr_array | None
    locator: Locator
    ledger: Ledger


class _TwoLayers(Locator):
    """Origins from one list and destinations from another. An id in both is two places."""

    def __init__(self, origins: gpd.GeoDataFrame, destinations: gpd.GeoDataFrame) -> None:
        super().__init__()
        self._layers = ListedPlaces(origins), ListedPlaces(destinations)
        for layer in self._layers:
            layer.unknown, layer.adjusted = self.unknown, self.adjusted

    def __len__(self) -> int:
        return sum(map(len, self._layers))

    def locate(self, rows: pd.DataFrame, side: str) -> Integers:
        second = SIDES.index(side)
        codes = self._layers[second].locate(rows, side)
        self.rule = self._layers[second].rule
        return codes + (codes >= 0) * second * len(self._layers[0])

    def places(self) -> tuple[pd.DataFrame, Integers]:
        origins, destinations = (layer.places()[0] for layer in self._layers)
        ids = destinations.index
        apart = ids.where(~ids.isin(origins.index), ids + " (destination)")
        sides = origins.assign(side=SIDES[0]), destinations.set_axis(apart).assign(side=SIDES[1])
        return pd.concat(sides), np.arange(len(self))


def tally_trips(
    table: Table,
    fields: dict[str, Field],
    *,
    lines: gpd.GeoSeries | None,
    listed: Sequence[gpd.GeoDataFrame],
    calendar: Calendar | None,
    wanted: tuple[pd.Timestamp, pd.Timestamp],
    cell_km: float | None,
) -> PairTally:
    """Add up the fields of the two ends, the counts, the `time` and attributes `a0`, `a1`, ..."""
    batches = _batches(table, fields, lines)
    opening: list[pd.DataFrame] = []
    while sum(map(len, opening)) < _BATCH_ROWS and (batch := next(batches, None)) is not None:
        opening.append(batch)
    counted, attributes = "count" in fields, [name for name in fields if name[1:].isdigit()]
    locator: Locator = (
        _TwoLayers(*listed)
        if len(listed) == 2
        else choose_locator(
            pd.concat(opening), SIDES, next(iter(listed), None), cell_km=cell_km, counted=counted
        )
    )
    ledger, pending, by_step = Ledger(table.excluded), [], []
    for rows in chain(opening, batches):
        ledger.read(rows)
        start, end = (locator.locate(rows, side) for side in SIDES)
        faults = {
            "rows with no origin or destination": (start == NO_PLACE) | (end == NO_PLACE),
            "rows with an end outside the places studied": (start == ELSEWHERE)
            | (end == ELSEWHERE),
        }
        if calendar:
            time = rows["time"]
            step = calendar.stamps.get_indexer(time.dt.normalize())
            early, late = calendar.stamps[[0, -1]]
            cut = (time < wanted[0]) | (time >= wanted[1])
            if calendar.unit != "day":
                cut = (time < early) | (time > late)
            dated = {
                "rows with no date": time.isna(),
                OUT_OF_SPAN: cut,
                "rows with no count": rows["count"].isna(),
            }
            faults = {k: v.to_numpy() for k, v in dated.items()} | faults | {STRAY: step < 0}
        kept = np.ones(len(rows), bool)
        for reason, found in faults.items():  # a row is counted under the first that applies
            if (found := found & kept).any():
                ledger.leave_out(reason, rows[found])
                kept &= ~found
        keys = (start * _STRIDE + end)[kept]
        pending.append(_summands(rows, attributes)[kept].set_axis(keys))
        if calendar:
            cells = (rows["count"].to_numpy()[kept], (step[kept], keys))
            by_step.append(sparse.csr_array(cells, shape=(len(calendar.steps), _STRIDE**2)))
        # Waiting until the new rows outnumber the totals keeps the work linear in the rows.
        if sum(map(len, pending[1:])) > 2 * len(pending[0]):
            pending = [_add_up(pd.concat(pending), table.name)]
        while len(by_step) > 1 and 2 * by_step[-1].nnz > by_step[-2].nnz:
            by_step.append(by_step.pop() + by_step.pop())
    if not any(map(len, pending)):
        cause = unmatched(locator, "place_id")
        cause += "".join(f" Left out: {many:,} {why}." for why, many in (+ledger.excluded).items())
        raise InputError(f"{table.name}: no row has both its ends among the places.{cause}")
    places, position = locator.places()

    def settled(keys: np.ndarray) -> np.ndarray:
        return position[keys // _STRIDE] * _STRIDE + position[keys % _STRIDE]

    sums = pd.concat(pending)
    sums = _add_up(sums.set_axis(settled(sums.index.to_numpy())), table.name).sort_index()
    for name in attributes:
        sums[name] /= sums.pop(f"{name}_known").where(lambda known: known > 0)
    sums["origin"], sums["destination"] = np.divmod(sums.index.to_numpy(), _STRIDE)
    history = None
    if calendar:
        cells = sum(by_step[1:], by_step[0]).tocoo()
        where = (sums.index.get_indexer(settled(cells.col)), cells.row)
        history = sparse.csr_array((cells.data, where), shape=(len(sums), len(calendar.steps)))
        history.eliminate_zeros()
        sums = sums.assign(**_by_period(history, calendar))
    return PairTally(sums.reset_index(drop=True), places, history, locator, ledger)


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


def _summands(rows: pd.DataFrame, attributes: list[str]) -> pd.DataFrame:
    summands = rows.filter([*COUNTS, "line"]).assign(rows=1)
    for name in attributes:
        summands[name], summands[f"{name}_known"] = rows[name].fillna(0), rows[name].notna() * 1
    return summands


def _add_up(summands: pd.DataFrame, name: str) -> pd.DataFrame:
    """Totals by pair. If one row's count is missing, so is the pair's."""
    pairs = summands.groupby(level=0, sort=False)
    if pairs.ngroups > MOST_PAIRS:
        raise InputError(
            f"{name} has more than {MOST_PAIRS:,} pairs of places, which is the limit. "
            'Group the trips into zones with "places", or call fit_gravity directly.'
        )
    totals = pairs[list(summands.columns.drop("line", errors="ignore"))].sum(skipna=False)
    return totals.assign(line=pairs["line"].min()) if "line" in summands else totals


def _by_period(history: sparse.csr_array, calendar: Calendar) -> dict[str, np.ndarray]:
    before = calendar.steps.index < calendar.split
    columns = {"count": history @ before.astype(float), "tallied": np.arange(history.shape[0])}
    return columns if before.all() else columns | {"next_count": history @ (~before).astype(float)}
