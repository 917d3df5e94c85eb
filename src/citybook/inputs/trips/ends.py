"""Turn the two ends of each trip into places: by id, by zone, or by their own coordinates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pyproj import Transformer

from citybook.common.errors import InputError, listing
from citybook.common.geography import LON_LAT, distance_km, local_crs
from citybook.inputs.geometry import require_overlap
from citybook.inputs.zones import ZoneIndex

SIDES = ("origin", "destination")
NO_PLACE, ELSEWHERE = -1, -2
NEAR_KM = 0.2
"""Two positions this close are one place."""

_CELL_KM = (0.25, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)
_MOST_CELLS_ACROSS = 16
_MOST_FIXED_POSITIONS = 2_200
_NO_POSITIONS = (
    'The columns of "origin_xy" and "destination_xy" hold no positions. '
    "They should be longitude and then latitude, in degrees."
)

Codes = NDArray[np.int64]


def positions(rows: pd.DataFrame, side: str) -> pd.DataFrame:
    """One end's `lon` and `lat`, missing where they are 0,0 or not on the Earth."""
    lon, lat = rows[f"{side}_lon"], rows[f"{side}_lat"]
    real = (lon.abs() <= 180) & (lat.abs() <= 90) & ((lon != 0) | (lat != 0))
    return pd.DataFrame({"lon": lon.where(real), "lat": lat.where(real)})


@dataclass
class Locator(ABC):
    """Gives each end the position of its place in `places()`, or `NO_PLACE`, or `ELSEWHERE`."""

    unknown: pd.Index = field(default_factory=lambda: pd.Index([], dtype=str), init=False)
    adjusted: dict[str, int] = field(default_factory=dict, init=False)
    rule = ""

    @abstractmethod
    def locate(self, rows: pd.DataFrame, side: str) -> Codes:
        """The codes of one end of each row."""

    @abstractmethod
    def places(self) -> pd.DataFrame:
        """The places so far, indexed by id, with a `name` and, if they are known, geometries."""


@dataclass
class ListedIds(Locator):
    """Ids, matched to a list of places."""

    listed: gpd.GeoDataFrame
    rule = "list"

    def locate(self, rows: pd.DataFrame, side: str) -> Codes:
        codes, ids = pd.factorize(rows[side])
        found = self.listed.index.get_indexer(ids)
        self.unknown = self.unknown.union(ids[found < 0])
        return np.append(np.where(found < 0, ELSEWHERE, found), NO_PLACE)[codes]

    def places(self) -> pd.DataFrame:
        return self.listed


@dataclass
class OwnIds(Locator):
    """Ids with no list. A place is put where most of its trips say that it is."""

    _ids: pd.Index = field(default_factory=lambda: pd.Index([], dtype=str))
    _names: pd.DataFrame | None = None
    _sightings: pd.DataFrame | None = None
    rule = "ids"

    def locate(self, rows: pd.DataFrame, side: str) -> Codes:
        codes, ids = pd.factorize(rows[side])
        self._ids = self._ids.append(ids.difference(self._ids))
        codes = np.append(self._ids.get_indexer(ids), NO_PLACE)[codes]
        if f"{side}_name" in rows:
            named = pd.DataFrame({"code": codes, "name": rows[f"{side}_name"]}).dropna()
            self._names = pd.concat([self._names, named]).drop_duplicates()
        if f"{side}_lon" in rows:
            seen = positions(rows, side).assign(code=codes, times=1).dropna()
            sums = seen.groupby(["code", seen["lon"].round(3), seen["lat"].round(3)]).sum()
            self._sightings = pd.concat([self._sightings, sums]).groupby(level=[0, 1, 2]).sum()
        return codes

    def places(self) -> pd.DataFrame:
        places = pd.DataFrame({"name": self._ids})
        if self._names is not None:
            names = self._names.sort_values("name").drop_duplicates("code").set_index("code")
            places["name"] = names["name"].reindex(places.index).fillna(places["name"])
        if self._sightings is None:
            return places.set_axis(self._ids)
        sums = self._sightings.droplevel([1, 2]).drop(NO_PLACE, errors="ignore")
        if sums.empty:
            raise InputError(_NO_POSITIONS)
        spots = sums.sort_values("times", ascending=False, kind="stable")
        spots = spots[["lon", "lat"]].div(spots["times"].to_numpy(), axis=0)
        usual = spots[~spots.index.duplicated()]
        away = distance_km(*spots.to_numpy().T, *usual.loc[spots.index].to_numpy().T) > NEAR_KM
        moved = spots.index[away].nunique()
        self.adjusted = {"ids found in two places, put where most of their trips are": moved}
        points = gpd.GeoSeries.from_xy(usual["lon"], usual["lat"], crs=LON_LAT)
        return gpd.GeoDataFrame(places, geometry=points.reindex(places.index)).set_axis(self._ids)


@dataclass
class ByPosition(Locator):
    """Coordinates, matched to the zone that holds them or to a station within `NEAR_KM`."""

    listed: gpd.GeoDataFrame

    def __post_init__(self) -> None:
        shapes = self.listed.geometry
        self.rule = "zones" if (shapely.get_dimensions(shapes.to_numpy()) == 2).any() else "nearest"
        if self.rule == "zones":
            self._zones = ZoneIndex(shapes)
        else:
            from scipy.spatial import KDTree

            points, self._owner = shapely.get_coordinates(shapes.to_numpy(), return_index=True)
            self._project = Transformer.from_crs(LON_LAT, local_crs(*points.T), always_xy=True)
            self._tree = KDTree(np.column_stack(self._project.transform(*points.T)))

    def locate(self, rows: pd.DataFrame, side: str) -> Codes:
        lon, lat = positions(rows, side).to_numpy().T
        if self.rule == "zones":
            found = self._zones.locate(lon, lat)
        else:
            metres = np.nan_to_num(self._project.transform(lon, lat), nan=1e9, posinf=1e9).T
            nearest = self._tree.query(metres, distance_upper_bound=1000 * NEAR_KM)[1]
            found = np.append(self._owner, -1)[nearest]
        return np.select([np.isnan(lon), found < 0], [NO_PLACE, ELSEWHERE], found).astype(np.int64)

    def places(self) -> pd.DataFrame:
        return self.listed


@dataclass
class OwnPositions(Locator):
    """Coordinates alone. With no `cell_km` each distinct position is a place; with it, each cell.

    Cells belong to a grid about the `centre`, and stop `reach_km` from it.
    """

    centre: tuple[float, float]
    cell_km: float | None
    reach_km: float
    _keys: pd.Index = field(default_factory=lambda: pd.Index([], dtype=complex))

    def __post_init__(self) -> None:
        self.rule = "cells" if self.cell_km else "positions"
        self._crs = local_crs(*self.centre)
        self._project = Transformer.from_crs(LON_LAT, self._crs, always_xy=True)

    def locate(self, rows: pd.DataFrame, side: str) -> Codes:
        lon, lat = positions(rows, side).to_numpy().T
        key = (lon + 1j * lat).round(5)
        if self.cell_km:
            east, north = np.nan_to_num(self._project.transform(lon, lat), nan=1e12, posinf=1e12)
            cell = np.floor(east / 1000 / self.cell_km) + 1j * np.floor(north / 1000 / self.cell_km)
            key = np.where(np.hypot(east, north) <= 1000 * self.reach_km, cell, np.nan)
        codes, keys = pd.factorize(key)
        self._keys = self._keys.append(pd.Index(keys[self._keys.get_indexer(keys) < 0]))
        found = np.append(self._keys.get_indexer(keys), ELSEWHERE)[codes]
        return np.where(np.isnan(lon), NO_PLACE, found)

    def places(self) -> pd.DataFrame:
        x, y = self._keys.to_numpy().real, self._keys.to_numpy().imag
        if self.cell_km:
            corners = np.array([x, y, x + 1, y + 1]) * 1000 * self.cell_km
            shapes = gpd.GeoSeries(shapely.box(*corners), crs=self._crs).to_crs(LON_LAT)
            ids = [f"cell {_steps(a, 'WE')} {_steps(b, 'SN')}" for a, b in zip(x, y, strict=True)]
        else:
            shapes = gpd.GeoSeries.from_xy(x, y, crs=LON_LAT)
            ids = [f"({lon:.5f}, {lat:.5f})" for lon, lat in zip(x, y, strict=True)]
        return gpd.GeoDataFrame({"name": ids}, geometry=shapes).set_axis(pd.Index(ids))


def _steps(cell: float, directions: str) -> str:
    """A row or column of cells, counted outward from the centre: 1E, 2E or 1W."""
    return f"{int(cell) + 1}{directions[1]}" if cell >= 0 else f"{-int(cell)}{directions[0]}"


def choose_locator(
    sample: pd.DataFrame, listed: gpd.GeoDataFrame | None, cell_km: float | None, counted: bool
) -> Locator:
    """The rule that suits the first rows. `counted` rows are pairs, whose ends are places."""
    if "origin" in sample:
        return OwnIds() if listed is None else ListedIds(listed)
    ends = pd.concat([positions(sample, side) for side in SIDES]).dropna()
    if ends.empty:
        raise InputError(_NO_POSITIONS)
    if listed is not None:
        some = ends.iloc[:: 1 + len(ends) // 5_000]
        points = gpd.GeoSeries.from_xy(some["lon"], some["lat"], crs=LON_LAT)
        require_overlap(points, listed.geometry, ("The trips", "the places"))
        return ByPosition(listed)
    centre = (float(ends["lon"].median()), float(ends["lat"].median()))
    radius = float(np.quantile(distance_km(*centre, ends["lon"], ends["lat"]), 0.95))
    distinct = len(ends.round(5).drop_duplicates())
    if cell_km is None and not counted and distinct > min(_MOST_FIXED_POSITIONS, len(ends) / 4):
        fitting = (size for size in _CELL_KM if size * _MOST_CELLS_ACROSS >= 2 * radius)
        cell_km = next(fitting, _CELL_KM[-1])
    return OwnPositions(centre, cell_km, 5 * max(radius, cell_km or 0))


def no_match(locator: Locator, name: str) -> InputError:
    """The message for a table none of whose rows has both its ends at a place."""
    if isinstance(locator, ListedIds) and len(locator.unknown):
        return InputError(
            f"{name}: no row has both its ends among the places. "
            f"Its ids {listing(locator.unknown)} are not among {listing(locator.listed.index)}. "
            'Check the parameter "place_id".'
        )
    return InputError(f"{name}: no row has both an origin and a destination among the places.")
