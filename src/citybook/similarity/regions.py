"""Rows to compare: areas, cells or spots, each described by every layer."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.errors import InputError
from citybook.common.geography import LON_LAT
from citybook.inputs.geometry import require_overlap
from citybook.similarity import quadkeys as grid
from citybook.similarity.grid import OVERLAP, interpolate
from citybook.similarity.overlay import Overlay, Pieces, clipped, overlay
from citybook.similarity.reading import SiteFile, SiteInputs

_PURE = 0.999  # the share of a cell's land that one area supplies, if the cell is to speak for it
_SHORE = 0.005  # degrees, about 500 m: how far outside an area a spot may be, as on a pier
_PIECES_AT_ONCE = 2_000_000

type Describe = Callable[[SiteFile, list[str]], pd.DataFrame]


@dataclass(frozen=True)
class Region:
    """The `values` to compare, and what else is known `about` each row.

    `about` has the row's `place`, that place's `id`, and whether the row `is_place` or is one of
    its cells. A cell is `listable` if it lies within its place and may differ from it. Rows with a
    position have `lon` and `lat`. On a grid they have a `cell` (its quadkey), `column`, `row` and
    the share `covered`. Places may have an `outcome`.
    """

    values: pd.DataFrame
    about: pd.DataFrame
    source: SiteFile
    zoom: int | None = None

    @property
    def has_positions(self) -> bool:
        """Whether the rows can be mapped."""
        return "lon" in self.about

    @property
    def side_km(self) -> float:
        """The side of a typical cell of the grid."""
        return float(np.median(grid.cell_km2(self.about["row"].to_numpy(), self.zoom or 0)) ** 0.5)

    @cached_property
    def places(self) -> Region:
        """One row for each area, store or row of the file."""
        return self.where(self.about["is_place"])

    @cached_property
    def cells(self) -> Region:
        """The cells that the areas were cut into, or else the rows of the table."""
        return self.where(~self.about["is_place"]) if self.source.has_polygons else self

    def where(self, keep: pd.Series | pd.Index) -> Region:
        """The rows that a mask keeps, or those with some labels."""
        return replace(self, values=self.values.loc[keep], about=self.about.loc[keep])

    def shapes(self, rows: pd.Index) -> gpd.GeoSeries:
        """The outline or the point of some rows."""
        about = self.about.loc[rows]
        if not self.zoom:
            return gpd.GeoSeries.from_xy(about["lon"], about["lat"], crs=LON_LAT)
        shapes = grid.outlines(about["column"].to_numpy(), about["row"].to_numpy(), self.zoom)
        if self.source.has_polygons:
            whole = about["is_place"].to_numpy()
            shapes[whole] = self.source.shapes[rows[whole]]
        return gpd.GeoSeries(shapes, rows, crs=LON_LAT)


@dataclass
class Describer:
    """Moves layers onto rows, and keeps the accounts: totals, areas and adjustments.

    A `rough` one leaves out the accounts, and the cells that can never be listed.
    """

    inputs: SiteInputs
    zoom: int
    min_cover: float
    catchment_km: float = 0.0
    rough: bool = False
    totals: list[tuple[str, str, float, float, float]] = field(default_factory=list)
    area_errors: list[float] = field(default_factory=list)
    adjusted: Counter[str] = field(default_factory=Counter)

    def region(self, file: SiteFile) -> Region:
        """The rows of a file, numbered from zero. Polygons are followed by their cells."""
        about = file.about[["id", "place"]].reset_index(drop=True)
        about = about.assign(is_place=True, listable=True, covered=1.0)
        if file.has_polygons:
            return self._areas(file, about)
        own, zoom = file.values.reset_index(drop=True), None
        if "quadkey" in file.about:
            keys = pd.Index(file.about["quadkey"])
            if keys.has_duplicates:
                raise InputError(
                    f'{file.table.name}: quadkey "{keys[keys.duplicated()][0]}" has more than one '
                    "row. Give each cell one row."
                )
            column, row, zoom = grid.parse_keys(keys)
            about = _on_grid(about, column, row, zoom)
            own = self._per_km2(own, grid.cell_km2(row, zoom))
        elif file.geometry is not None:
            about["lon"], about["lat"] = shapely.get_coordinates(file.shapes).T
        describe = partial(self._around if self.catchment_km else self._at, about)
        values = self._joined(layers := self.inputs.layers_for(file), describe, own)
        if layers and file.geometry is not None and values.isna().all(axis=None):
            names = file.table.name, layers[0].table.name
            require_overlap(file.geometry, layers[0].geometry, names)
        if self.inputs.columns.outcome:
            about["outcome"] = self._outcome(file, partial(self._at, about), own)
        return Region(values, about, file, zoom)

    def spots(self, about: pd.DataFrame) -> pd.DataFrame:
        """The values at some positions in the origin."""
        origin = self.inputs.origin
        describe = partial(self._around if self.catchment_km else self._at, about)
        own = describe(origin, list(origin.values)) if origin.has_polygons else about[[]]
        return self._joined(self.inputs.layers_for(origin), describe, own)

    def _areas(self, file: SiteFile, places: pd.DataFrame) -> Region:
        lon, lat = shapely.get_coordinates(shapely.point_on_surface(file.shapes)).T
        places = _on_grid(places, *grid.cells_at(lon, lat, self.zoom), self.zoom)
        pieces = self._overlay(file)
        main, share = _main_areas(pieces)
        covered = (pieces.cell_sums(pieces.km2) / pieces.cell_km2).clip(max=1)
        # With one layer and nothing else, an area's cells are only copies of it.
        differ = bool(self.catchment_km or self.inputs.points or self.inputs.layers)
        cells = places.iloc[main].reset_index(drop=True)
        cells = cells.assign(is_place=False, listable=differ & (share >= _PURE), covered=covered)
        cells = _on_grid(cells, pieces.column, pieces.row, self.zoom)
        cells = cells[cells["listable"]] if self.rough else cells
        about = pd.concat([places.assign(lon=lon, lat=lat), cells], ignore_index=True)

        def on_cells(layer: SiteFile, names: list[str]) -> pd.DataFrame:
            near = layer.near(file) if layer is not file else file
            if near.values.empty:
                return pd.DataFrame(np.nan, cells.index, names)
            parts = pieces if layer is file else self._overlay(near)
            found = self._moved(near, names, parts, total=not self.rough)
            codes = pd.Index(grid.interleave(parts.column, parts.row))
            rows = codes.get_indexer(grid.interleave(*cells[["column", "row"]].to_numpy().T))
            values, known = (part.reindex(rows).set_axis(cells.index) for part in found)
            return self._known_enough(values, known, cells["covered"])

        def on_areas(layer: SiteFile, names: list[str]) -> pd.DataFrame:
            if file not in layer.overlays:
                layer.overlays[file] = clipped(layer.tree, file.shapes)
            return self._known_enough(*self._moved(layer, names, layer.overlays[file]), 1.0)

        own, layers = file.values.reset_index(drop=True), self.inputs.layers
        if self.catchment_km:
            self._moved(file, list(own), pieces, total=not self.rough)
            around = partial(self._around, about)
            values = self._joined(layers, around, around(file, list(own)))
        else:
            whole = self._joined(layers, on_areas, self._per_km2(own, file.km2))
            parts = self._joined(layers, on_cells, on_cells(file, list(own)))
            values = pd.concat([whole, parts], ignore_index=True)
        for name in values.columns[values.isna().all()]:
            for layer in [layer for layer in layers if name in layer.values][:1]:
                require_overlap(layer.geometry, file.geometry, (layer.table.name, file.table.name))
        if self.inputs.columns.outcome:
            about["outcome"] = self._outcome(file, on_areas, own)
        return Region(values, about, file, self.zoom)

    def _joined(
        self,
        layers: Sequence[SiteFile],
        describe: Describe,
        own: pd.DataFrame,
        names: Sequence[str] = (),
    ) -> pd.DataFrame:
        """The variables that a file has, and each other from the first layer that gives a value."""
        names = names or self.inputs.columns.variables
        values = own.reindex(columns=names)
        for layer in layers:
            lacking = [n for n in names if n not in own and values[n].isna().any()]
            if wanted := [name for name in lacking if name in layer.values]:
                values = values.fillna(describe(layer, wanted).set_axis(values.index))
        return values

    def _outcome(self, file: SiteFile, describe: Describe, own: pd.DataFrame) -> pd.Series:
        """A place's own outcome. A layer can supply one for areas, but not for shops."""
        name = str(self.inputs.columns.outcome)
        layers = self.inputs.layers if file.has_polygons else []
        return self._joined(layers, describe, own, [name])[name]

    def _at(self, spots: pd.DataFrame, layer: SiteFile, names: list[str]) -> pd.DataFrame:
        """The figures of the area that holds each spot."""
        values = self._per_km2(layer.values[names].reset_index(drop=True), layer.km2)
        return values.reindex(holders(layer, spots)).set_axis(spots.index)

    def _around(self, spots: pd.DataFrame, layer: SiteFile, names: list[str]) -> pd.DataFrame:
        """The figures for the land within the catchment of each spot."""
        parts = []
        for some in _batches(spots, layer, self.catchment_km):
            lon, lat = some[["lon", "lat"]].to_numpy().T
            pieces = layer.ground.under(lon, lat, self.catchment_km)
            covered = pd.Series((pieces.cell_sums(pieces.km2) / pieces.cell_km2).clip(max=1))
            values = self._known_enough(*self._moved(layer, names, pieces), covered)
            # A circle that only grazes the layer from outside is not described by it.
            grazing = np.flatnonzero((covered > 0) & (covered < self.min_cover))
            values.iloc[grazing[holders(layer, some.iloc[grazing]) < 0]] = np.nan
            parts.append(values)
        return pd.concat(parts).set_axis(spots.index)

    def _overlay(self, file: SiteFile) -> Overlay:
        pieces = overlay(file.shapes, self.zoom)
        if not self.rough:
            independent = file.geometry.to_crs(grid.EQUAL_AREA).area.sum() / 1e6  # type: ignore[union-attr]
            self.area_errors.append(abs(pieces.km2.sum() / independent - 1))
            self.adjusted[OVERLAPPING] += _overlapping(file.shapes, pieces)
        return pieces

    def _moved(
        self, layer: SiteFile, names: list[str], pieces: Pieces, *, total: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Densities and rates on some shapes, and the share of each for which they are known."""
        counts = [name for name in names if name in self.inputs.columns.extensive]
        population = layer.about.get("population")
        values, known = interpolate(
            pieces, layer.values[names], extensive=counts, population=population
        )
        if self.inputs.columns.population and population is None and len(counts) < len(names):
            reason = "rates averaged by area, as their layer has no population"
            self.adjusted[reason] = len(names) - len(counts)
        for name in counts:
            if total:
                sums = layer.values[name].sum(), values[name].sum(), layer.values[name].abs().sum()
                self.totals.append((layer.table.name, name, *sums))
            values[name] /= known[name] * pieces.cell_km2
        return values, known

    def _known_enough(
        self, values: pd.DataFrame, known: pd.DataFrame, land: pd.Series | float
    ) -> pd.DataFrame:
        """A value that describes only a corner of a shape's land does not describe the shape."""
        thin = known.lt(self.min_cover * land * (1 - 1e-9), axis=0) & values.notna()
        self.adjusted["values known for too little of their cell, made missing"] += thin.sum().sum()
        return values.mask(thin)

    def _per_km2(self, values: pd.DataFrame, km2: np.ndarray) -> pd.DataFrame:
        counts = [name for name in values if name in self.inputs.columns.extensive]
        return values.apply(lambda column: column / km2 if column.name in counts else column)


OVERLAPPING = "areas that overlap another in their layer"


def holders(layer: SiteFile, spots: pd.DataFrame) -> np.ndarray:
    """The position in a layer of the smallest area that holds each spot, or a near one, or -1."""
    found = np.full(len(spots), -1)
    for turn in (0, 360, -360):  # an area across the 180th meridian continues beyond it
        lost = np.flatnonzero(found < 0)
        points = shapely.points(spots[["lon", "lat"]].to_numpy(float)[lost] + (turn, 0))
        spot, area = layer.tree.query_nearest(points, max_distance=_SHORE)
        largest_first = np.argsort(-layer.km2[area], kind="stable")
        found[lost[spot[largest_first]]] = area[largest_first]
    return found


def _batches(spots: pd.DataFrame, layer: SiteFile, radius_km: float) -> Iterator[pd.DataFrame]:
    each = min(len(layer.km2), 10 + 4 * radius_km**2 / np.quantile(layer.km2, 0.25))
    step = max(1, int(_PIECES_AT_ONCE / each))
    return (spots.iloc[first : first + step] for first in range(0, len(spots), step))


def _on_grid(
    about: pd.DataFrame, column: grid.Integers, row: grid.Integers, zoom: int
) -> pd.DataFrame:
    lon, lat = grid.centres(column, row, zoom)
    keys = grid.keys_of(column, row, zoom).array
    return about.assign(cell=keys, column=column, row=row, lon=lon, lat=lat)


def _main_areas(pieces: Overlay) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the polygon that supplies the most of its land, and the share that it does."""
    share = pieces.km2 / pieces.cell_sums(pieces.km2)[pieces.cell]
    order = np.lexsort((-share.round(6), pieces.cell))
    first = order[np.flatnonzero(np.diff(pieces.cell[order], prepend=-1))]
    return pieces.polygon[first], share[first]


def _overlapping(shapes: np.ndarray, pieces: Overlay) -> int:
    """How many polygons overlap another. Those in cells covered exactly once are not suspects."""
    cover = pieces.cell_sums(pieces.km2) / pieces.cell_km2
    suspect = (np.abs(cover - 1) > 1e-6) & (np.bincount(pieces.cell) > 1)
    suspects = shapes[np.unique(pieces.polygon[suspect[pieces.cell]])]
    pairs = shapely.STRtree(suspects).query(suspects)
    pairs = pairs[:, pairs[0] < pairs[1]]
    one, other = suspects[pairs]
    smaller = np.minimum(shapely.area(one), shapely.area(other))
    common = shapely.area(shapely.intersection(one, other))
    return len(np.unique(pairs[:, common > OVERLAP * smaller]))
