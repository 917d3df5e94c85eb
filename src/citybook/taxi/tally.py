"""Add up a stream of rows by day, hour and zone, in memory that does not grow with the rows."""

from collections import Counter
from collections.abc import Iterable

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from citybook.common.errors import InputError
from citybook.inputs.zones import ZoneIndex

MOST_ZONES = 2_500
MOST_ZONE_HOURS = 40_000_000

NO_TIME = "no time"
NO_ZONE = "no zone"
NO_POSITION = "no position, or 0,0"
OUT_OF_TOWN = "a position outside the zones"
UNKNOWN_ZONE = "an id that is not among the zones"
OUT_OF_SPAN = "a date before start or after end"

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


class Tally:
    """Running totals, each indexed by day (in the order of `days`), hour and zone.

    The layers of `totals` are rows; then, for ready-made counts, pickups and blank counts. Zone 0
    takes the rows that have no zone, because they still show that a day was observed.
    """

    def __init__(
        self, shapes: gpd.GeoSeries | None, span: tuple[float, float], *, counted: bool
    ) -> None:
        self.days: dict[int, int] = {}
        self.zones = {} if shapes is None else {z: n for n, z in enumerate(shapes.index, 1)}
        self.totals = np.zeros((3 if counted else 1, 0, 24, len(self.zones) + 1), dtype=np.int32)
        self.excluded = Counter[str]()
        self.unknown_ids = Counter[str]()
        self.seems_swapped = False
        self._span = span
        self._index = None if shapes is None else ZoneIndex(shapes)
        require_room(len(self.zones), 0)

    def add(self, batch: pa.RecordBatch) -> None:
        """Count a batch with the fields `time`, `zone` or `lon` and `lat`, and perhaps `count`."""
        if batch["time"].null_count:
            self.excluded[NO_TIME] += batch["time"].null_count
            batch = batch.filter(batch["time"].is_valid())
        hour = batch["time"].to_numpy().view(np.int64) // _MICROSECONDS_PER_HOUR
        wanted = (hour >= self._span[0]) & (hour < self._span[1])
        if not wanted.all():
            self.excluded[OUT_OF_SPAN] += int((~wanted).sum())
            batch, hour = batch.filter(wanted), hour[wanted]
        zone = self._by_id(batch) if "zone" in batch.schema.names else self._by_position(batch)
        day = hour // 24
        codes, days = pd.factorize(day)
        slots = np.array([self.days.setdefault(d, len(self.days)) for d in days.tolist()], int)
        self._make_room()
        cell = ((slots[codes] - day) * 24 + hour) * self.totals.shape[3] + zone
        for total, amount in zip(self.totals, self._amounts(batch), strict=False):
            np.add.at(total.reshape(-1), cell, amount)

    def _amounts(self, batch: pa.RecordBatch) -> Iterable[NDArray[np.int32] | np.int32]:
        yield np.int32(1)
        if "count" not in batch.schema.names:
            yield np.int32(1)
            return
        yield batch["count"].fill_null(0).to_numpy().astype(np.int32)
        yield batch["count"].is_null().to_numpy(zero_copy_only=False).astype(np.int32)

    def _by_id(self, batch: pa.RecordBatch) -> NDArray[np.integer]:
        encoded = batch["zone"].dictionary_encode()
        ids = encoded.dictionary.to_pylist()
        codes = encoded.indices.fill_null(len(ids)).to_numpy()
        rows = np.bincount(codes, minlength=len(ids) + 1).tolist()
        self.excluded[NO_ZONE] += rows.pop()
        for zone, count in zip(ids, rows, strict=True):
            if self._index is None:
                self.zones.setdefault(zone, len(self.zones) + 1)
            elif zone not in self.zones:
                self.excluded[UNKNOWN_ZONE] += count
                self.unknown_ids[zone] += count
        return np.array([*(self.zones.get(zone, 0) for zone in ids), 0])[codes]

    def _by_position(self, batch: pa.RecordBatch) -> NDArray[np.integer]:
        assert self._index is not None
        lon, lat = (batch[name].to_numpy(zero_copy_only=False) for name in ("lon", "lat"))
        zone = self._index.locate(lon, lat) + 1
        absent = np.isnan(lon + lat) | ((lon == 0) & (lat == 0))
        zone[absent] = 0
        self.excluded[NO_POSITION] += int(absent.sum())
        self.excluded[OUT_OF_TOWN] += int((zone == 0).sum() - absent.sum())
        if not zone.any():
            self.seems_swapped |= bool((self._index.locate(lat[:1000], lon[:1000]) >= 0).any())
        return zone

    def _make_room(self) -> None:
        require_room(len(self.zones), 24 * len(self.days))
        _, days, _, zones = self.totals.shape
        # Spare days save copying the totals for every batch of a file in date order.
        more_days = len(self.days) - days + 60 if len(self.days) > days else 0
        more_zones = len(self.zones) + 1 - zones
        if more_days or more_zones:
            self.totals = np.pad(self.totals, [(0, 0), (0, more_days), (0, 0), (0, more_zones)])
