"""Turn the ends of trips into places: by id, by zone, or by their own coordinates."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pyproj import Transformer

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError, listing
from citybook.common.geography import LON_LAT, distance_km, local_crs
from citybook.inputs.geometry import require_overlap
from citybook.inputs.shapes import NEAR_KM, loosely, merge_twins
from citybook.inputs.zones import ZoneIndex

NO_PLACE, ELSEWHERE = -1, -2

_CELL_KM = (0.25, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)
_MOST_CELLS_ACROSS = 16
_MOST_FIXED_POSITIONS = 2_200
_SIGHTINGS = 10_000
_NO_POSITIONS = (
    "The columns of coordinates hold no positions. They should be longitude and then latitude, "
    "in degrees."
)


def positions(rows: pd.DataFrame, side: str) -> tuple[Floats, Floats]:
    """One end's longitudes and latitudes, missing where they are 0,0 or not on the Earth."""
    lon, lat = (rows[f"{side}_{axis}"].to_numpy(dtype=float) for axis in ("lon", "lat"))
    real = (np.abs(lon) <= 180) & (np.abs(lat) <= 90) & ((lon != 0) | (lat != 0))
    return (lon, lat) if real.all() else (np.where(real, lon, np.nan), np.where(real, lat, np.nan))


class Locator(ABC):
    """Gives each end of a stream of rows the code of its place, or `NO_PLACE`, or `ELSEWHERE`.

    `rule` is "list", "zones", "nearest", "ids" or "cells". `unknown` counts the rows of each id
    that matched nothing, and `adjusted` what was assumed.
    """

    rule: str
    cell_km: float | None = None

    def __init__(self) -> None:
        self.unknown = Counter[str]()
        self.adjusted: dict[str, int] = {}

    @abstractmethod
    def __len__(self) -> int:
        """How many codes there are so far."""

    @abstractmethod
    def locate(self, rows: pd.DataFrame, side: str) -> Integers:
        """The codes of one end of each row, from the fields of its `EndColumns`."""

    @abstractmethod
    def places(self) -> tuple[pd.DataFrame, Integers]:
        """The places by id, with a `name` and any geometry, and each code's position among them."""


class ListedPlaces(Locator):
    """Ids matched to a list, or coordinates to the zone that holds them or a station close by."""

    def __init__(self, listed: gpd.GeoDataFrame) -> None:
        super().__init__()
        self._listed, self.rule = listed, "list"
        self._respelt: dict[str, str] = {}
        keys = pd.Series(range(len(listed)), loosely(listed.index))
        self._loose = keys[~keys.index.duplicated(keep=False)]

    def __len__(self) -> int:
        return len(self._listed)

    def locate(self, rows: pd.DataFrame, side: str) -> Integers:
        if side in rows:
            return self._by_id(rows[side])
        lon, lat = positions(rows, side)
        if (shapely.get_dimensions(self._listed.geometry.to_numpy()) == 2).any():
            self.rule, found = "zones", self._zones.locate(lon, lat).astype(np.intp)
        else:
            self.rule, found = "nearest", self._nearest(lon, lat)
        found[found < 0] = ELSEWHERE
        found[np.isnan(lon)] = NO_PLACE
        return found

    def places(self) -> tuple[pd.DataFrame, Integers]:
        if self._respelt:
            written, listed = min(self._respelt.items())
            reason = (
                f"ids matched despite their case or a final zero, such as {written} to {listed}"
            )
            self.adjusted[reason] = len(self._respelt)
        return self._listed, np.arange(len(self))

    def _by_id(self, column: pd.Series) -> Integers:
        codes, ids = pd.factorize(column)
        found = self._listed.index.get_indexer(ids)
        if len(missed := np.flatnonzero(found < 0)):
            found[missed] = self._loose.reindex(loosely(ids[missed]), fill_value=ELSEWHERE)
            rows = np.bincount(codes + 1, minlength=len(ids) + 1)[1:]
            for index in missed.tolist():
                if found[index] < 0:
                    self.unknown[ids[index]] += int(rows[index])
                else:
                    self._respelt[ids[index]] = self._listed.index[found[index]]
        return np.append(found, NO_PLACE)[codes]

    @cached_property
    def _zones(self) -> ZoneIndex:
        return ZoneIndex(self._listed.geometry)

    def _nearest(self, lon: Floats, lat: Floats) -> Integers:
        from scipy.spatial import KDTree

        points, owner = shapely.get_coordinates(self._listed.geometry, return_index=True)
        project = Transformer.from_crs(LON_LAT, local_crs(*points.T), always_xy=True).transform
        metres = np.nan_to_num(project(lon, lat), nan=1e9, posinf=1e9).T
        tree = KDTree(np.column_stack(project(*points.T)))
        return np.append(owner, -1)[tree.query(metres, distance_upper_bound=1000 * NEAR_KM)[1]]


class OwnIds(Locator):
    """Ids with no list. A place is put where most of a sample of its trips say that it is."""

    rule = "ids"

    def __init__(self) -> None:
        super().__init__()
        self._ids = pd.Index([], dtype=str)
        self._names: dict[int, str] = {}
        self._sightings: list[pd.DataFrame] = []

    def __len__(self) -> int:
        return len(self._ids)

    def locate(self, rows: pd.DataFrame, side: str) -> Integers:
        codes, ids = pd.factorize(rows[side])
        self._ids = self._ids.append(ids.difference(self._ids))
        codes = np.append(self._ids.get_indexer(ids), NO_PLACE)[codes]
        if f"{side}_name" in rows:
            named = _some_rows(codes, rows[f"{side}_name"].notna().to_numpy(), 0)
            names = zip(codes[named].tolist(), rows[f"{side}_name"].iloc[named], strict=True)
            self._names = dict(names) | self._names
        if f"{side}_lon" in rows:
            lon, lat = positions(rows, side)
            seen = _some_rows(codes, ~np.isnan(lon), _SIGHTINGS)
            self._sightings.append(pd.DataFrame({"lon": lon[seen], "lat": lat[seen]}, codes[seen]))
        return codes

    def places(self) -> tuple[pd.DataFrame, Integers]:
        places = pd.DataFrame({"name": [self._names.get(*pair) for pair in enumerate(self._ids)]})
        if self._sightings:
            places = gpd.GeoDataFrame(places, geometry=self._usual_spots().reindex(places.index))
        kept, codes, notes = merge_twins(places.set_axis(self._ids))
        self.adjusted |= notes
        return kept, codes

    def _usual_spots(self) -> gpd.GeoSeries:
        seen = pd.concat(self._sightings).assign(times=1)
        if seen.empty:
            raise InputError(_NO_POSITIONS)
        spot = (seen["lon"] * 1e3).round() * 1e6 + (seen["lat"] * 1e3).round()
        spots = seen.groupby([seen.index, spot]).sum().droplevel(1)
        spots = spots.sort_values("times", ascending=False, kind="stable")
        spots = spots[["lon", "lat"]].div(spots["times"].to_numpy(), axis=0)
        usual = spots[~spots.index.duplicated()]
        away = distance_km(*spots.to_numpy().T, *usual.loc[spots.index].to_numpy().T) > NEAR_KM
        moved = spots.index[away].nunique()
        self.adjusted["ids found in two places, put where most of their trips are"] = moved
        return gpd.GeoSeries.from_xy(usual["lon"], usual["lat"], crs=LON_LAT)


def _some_rows(codes: Integers, usable: NDArray[np.bool_], about: int) -> Integers:
    """The first usable row of each place, and `about` so many others, evenly spaced."""
    rows = np.flatnonzero(usable & (codes >= 0))
    first = np.full(codes.max(initial=0) + 1, len(codes))
    np.minimum.at(first, codes[rows], rows)
    return np.union1d(first[first < len(codes)], rows[:: 1 + len(rows) // max(about, 1)])


class GridCells(Locator):
    """Coordinates alone, which may be homes, in square cells as far as `reach_km` from a centre."""

    rule = "cells"

    def __init__(self, centre: tuple[float, float], cell_km: float, reach_km: float) -> None:
        super().__init__()
        self.cell_km, self._metres, self._reach = cell_km, 1000 * cell_km, 1000 * reach_km
        self._keys = pd.Index([], dtype=complex)
        self._crs = local_crs(*centre)
        self._project = Transformer.from_crs(LON_LAT, self._crs, always_xy=True)

    def __len__(self) -> int:
        return len(self._keys)

    def locate(self, rows: pd.DataFrame, side: str) -> Integers:
        lon, lat = positions(rows, side)
        east, north = np.nan_to_num(self._project.transform(lon, lat), nan=1e12, posinf=1e12)
        cell = np.floor(east / self._metres) + 1j * np.floor(north / self._metres)
        codes, keys = pd.factorize(np.where(np.hypot(east, north) <= self._reach, cell, np.nan))
        self._keys = self._keys.append(pd.Index(keys[self._keys.get_indexer(keys) < 0]))
        found = np.append(self._keys.get_indexer(keys), ELSEWHERE)[codes]
        return np.where(np.isnan(lon), NO_PLACE, found)

    def places(self) -> tuple[pd.DataFrame, Integers]:
        x, y = self._keys.to_numpy().real, self._keys.to_numpy().imag
        corners = np.array([x, y, x + 1, y + 1]) * self._metres
        shapes = gpd.GeoSeries(shapely.box(*corners), crs=self._crs).to_crs(LON_LAT)
        ids = [f"cell {_steps(a, 'WE')} {_steps(b, 'SN')}" for a, b in zip(x, y, strict=True)]
        cells = gpd.GeoDataFrame({"name": ids}, geometry=shapes).set_axis(pd.Index(ids))
        return cells, np.arange(len(self))


def _steps(cell: float, directions: str) -> str:
    """A row or column of cells, counted outward from the centre: 1E, 2E or 1W."""
    return f"{int(cell) + 1}{directions[1]}" if cell >= 0 else f"{-int(cell)}{directions[0]}"


def choose_locator(
    sample: pd.DataFrame,
    sides: Sequence[str],
    listed: gpd.GeoDataFrame | None,
    *,
    cell_km: float | None = None,
    counted: bool = False,
) -> Locator:
    """The rule that suits the first rows. The ends of `counted` rows are places, not scatter."""
    if sides[0] in sample:
        return OwnIds() if listed is None else ListedPlaces(listed)
    ends = np.hstack([positions(sample, side) for side in sides])
    lon, lat = ends[:, ~np.isnan(ends[0])]
    if not len(lon):
        raise InputError(_NO_POSITIONS)
    if listed is not None:
        step = 1 + len(lon) // 5_000
        points = gpd.GeoSeries.from_xy(lon[::step], lat[::step], crs=LON_LAT)
        require_overlap(points, listed.geometry, ("The trips", "the places"))
        return ListedPlaces(listed)
    # Unrounded, the corner of a cell would give away the median position.
    centre = (round(float(np.median(lon)), 2), round(float(np.median(lat)), 2))
    radius = float(np.quantile(distance_km(*centre, lon, lat), 0.95))
    distinct = len(pd.unique((lon + 1j * lat).round(5)))
    if counted or distinct <= min(_MOST_FIXED_POSITIONS, len(lon) / 4):
        return GridCells(centre, cell_km or _CELL_KM[0], reach_km=20_000)
    fitting = (size for size in _CELL_KM if size * _MOST_CELLS_ACROSS >= 2 * radius)
    cell_km = cell_km or next(fitting, _CELL_KM[-1])
    return GridCells(centre, cell_km, reach_km=5 * max(radius, cell_km))


def unmatched(locator: Locator, parameter: str) -> str:
    """A sentence on the ids that match none of the listed places, if there are any."""
    if not locator.unknown:
        return ""
    return (
        f" Its ids {listing(sorted(locator.unknown))} are not among "
        f'{listing(locator.places()[0].index)}. Check the parameter "{parameter}".'
    )
