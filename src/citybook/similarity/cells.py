"""One region as rows to compare: polygons become cells of densities and rates, and tables stay."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.errors import InputError
from citybook.common.geography import LON_LAT
from citybook.inputs.geometry import require_overlap
from citybook.similarity import quadkeys as grid
from citybook.similarity.grid import OVERLAP, interpolate
from citybook.similarity.overlay import Overlay, overlay
from citybook.similarity.reading import Columns, Rows
from citybook.similarity.scaling import place_weights

_LARGE_SHARE = 0.25


@dataclass(frozen=True)
class Cells:
    """The `values` to compare, and what else is known `about` each row.

    `about` has the `place` that supplies the largest `share` of the row, that place's `id`, any
    `neighbour` that supplies a quarter or more, and the share `covered`. Rows that have a
    position have `lon` and `lat`. Cells of a grid have a `zoom`, and a `column` and `row` each.
    """

    values: pd.DataFrame
    about: pd.DataFrame
    source: Rows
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
    def weights(self) -> pd.Series:
        """Row weights under which each place counts once."""
        return place_weights(self.about["place"])

    @cached_property
    def missing(self) -> pd.Series:
        """The share of the places that lack each variable."""
        shares = np.average(self.values.isna(), axis=0, weights=self.weights)
        return pd.Series(shares, self.values.columns)

    @cached_property
    def typical(self) -> pd.Series:
        """The place of one row for each place: the row that it supplies most of."""
        purest = self.about["share"].round(6).sort_values(ascending=False, kind="stable").index
        places = self.about.loc[purest, "place"].drop_duplicates()
        return self.about["place"][self.about.index.isin(places.index)]

    def one_each(self, most: int) -> pd.DataFrame:
        """The typical row of each place, indexed by place: all of them, or an even selection."""
        picks = np.linspace(0, len(self.typical) - 1, min(most, len(self.typical))).astype(int)
        places = self.typical.iloc[picks]
        return self.values.loc[places.index].set_axis(places)

    def where(self, keep: pd.Series | np.ndarray) -> "Cells":
        """The rows that a mask keeps."""
        return replace(self, values=self.values[keep], about=self.about[keep])

    def shapes(self, rows: pd.Index) -> gpd.GeoSeries:
        """The outlines of some cells, or the points of some rows."""
        if self.zoom:
            return grid.cell_shapes(rows)
        return gpd.GeoSeries.from_xy(self.about["lon"][rows], self.about["lat"][rows], crs=LON_LAT)


@dataclass
class Gridder:
    """Moves layers onto cells, and keeps the accounts: totals, areas and adjustments."""

    columns: Columns
    zoom: int
    min_cover: float
    totals: list[tuple[str, str, float, float, float]] = field(default_factory=list)
    area_errors: list[float] = field(default_factory=list)
    adjusted: Counter[str] = field(default_factory=Counter)

    def cells(self, rows: Rows, layers: Sequence[Rows]) -> Cells:
        """The cells that a region's own polygons touch, with variables from any of the layers."""
        if not rows.has_polygons:
            return self._as_given(rows)
        pieces = self._overlay(rows)
        parts = [self._comparable(rows, pieces, list(rows.values))]
        covered = (pieces.cell_sums(pieces.km2) / pieces.cell_km2).clip(max=1)
        about = _places(pieces, rows.about).assign(covered=covered).set_axis(parts[0][0].index)
        for layer in layers:
            have = [name for part in parts for name in part[0]]
            wanted = [name for name in layer.values if name not in have]
            if wanted and (near := _touching(layer, rows)):
                parts.append(self._comparable(near, self._overlay(near), wanted))
        joined, known = (
            pd.concat([part[side].reindex(about.index) for part in parts], axis=1)
            for side in (0, 1)
        )
        for name in self.columns.variables:
            if name not in joined:
                layer = next(layer for layer in layers if name in layer.values)
                require_overlap(layer.geometry, rows.geometry, (layer.table.name, rows.table.name))
        # A value that describes only a corner of the cell's land does not describe the cell.
        thin = known.lt(self.min_cover * about["covered"], axis=0) & joined.notna()
        self.adjusted["values known for too little of their cell, made missing"] += thin.sum().sum()
        values = joined.mask(thin).reindex(columns=self.columns.variables)
        return Cells(values, _placed(about, pieces.column, pieces.row, self.zoom), rows, self.zoom)

    def _overlay(self, rows: Rows) -> Overlay:
        shapes: gpd.GeoSeries = rows.geometry
        pieces = overlay(shapes.to_numpy(), self.zoom)
        independent = shapes.to_crs(grid.EQUAL_AREA).area.sum() / 1e6
        self.area_errors.append(abs(pieces.km2.sum() / independent - 1))
        self.adjusted["areas that overlap another in their layer"] += _overlapping(shapes, pieces)
        return pieces

    def _comparable(
        self, rows: Rows, pieces: Overlay, names: list[str]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Densities and rates, and the share of the cell for which each is known."""
        counts = [name for name in names if name in self.columns.extensive]
        population = rows.about.get("population")
        values, known = interpolate(
            pieces, rows.values[names], extensive=counts, population=population
        )
        if self.columns.population and population is None and len(counts) < len(names):
            reason = "rates averaged by area, as their layer has no population"
            self.adjusted[reason] = len(names) - len(counts)
        for name in counts:
            sums = rows.values[name].sum(), values[name].sum(), rows.values[name].abs().sum()
            self.totals.append((rows.table.name, name, *sums))
            values[name] /= known[name] * pieces.cell_km2
        return values, known

    def _as_given(self, rows: Rows) -> Cells:
        """A ready table. Counts become densities only if quadkeys give its rows an area."""
        about = rows.about[["id", "place"]].assign(neighbour=None, share=1.0, covered=1.0)
        values = rows.values[self.columns.variables]
        if "quadkey" in rows.about:
            keys = pd.Index(rows.about["quadkey"])
            if keys.has_duplicates:
                raise InputError(
                    f'{rows.table.name}: quadkey "{keys[keys.duplicated()][0]}" has more than one '
                    "row. Give each cell one row."
                )
            column, row, zoom = grid.parse_keys(keys)
            for name in self.columns.extensive:
                values[name] = values[name] / grid.cell_km2(row, zoom)
            about = _placed(about.set_axis(keys), column, row, zoom)
            return Cells(values.set_axis(keys), about, rows, zoom)
        if rows.geometry is not None:
            about = about.assign(lon=rows.geometry.x, lat=rows.geometry.y)
        index = pd.Index(about["place"], name="cell")
        return Cells(values.set_axis(index), about.set_axis(index), rows)


def _placed(
    about: pd.DataFrame, column: grid.Integers, row: grid.Integers, zoom: int
) -> pd.DataFrame:
    lon, lat = grid.centres(column, row, zoom)
    return about.assign(column=column, row=row, lon=lon, lat=lat)


def _places(pieces: Overlay, polygons: pd.DataFrame) -> pd.DataFrame:
    """For each cell, the polygons that supply the most of it and the next most."""
    share = pieces.km2 / pieces.cell_sums(pieces.km2)[pieces.cell]
    order = np.lexsort((-share.round(6), pieces.cell))
    starts = np.flatnonzero(np.diff(pieces.cell[order], prepend=-1))
    first, second = order[starts], order[(starts + 1) % len(order)]
    shared = (second != first) & (pieces.cell[second] == pieces.cell[first])
    runner_up = np.where(shared & (share[second] >= _LARGE_SHARE), pieces.polygon[second], -1)
    names, main = polygons["place"].array, pieces.polygon[first]
    return pd.DataFrame(
        {
            "id": polygons["id"].array.take(main),
            "place": names.take(main),
            "neighbour": names.take(runner_up, allow_fill=True),
            "share": share[first],
        }
    )


def _touching(layer: Rows, region: Rows) -> Rows | None:
    """The part of a layer near a region, so that a national layer costs as little as a local."""
    shapes: gpd.GeoSeries = layer.geometry
    near = np.unique(shapes.sindex.query(region.geometry)[1])
    values, about = layer.values.iloc[near], layer.about.iloc[near]
    return (
        replace(layer, values=values, about=about, geometry=shapes.iloc[near])
        if len(near)
        else None
    )


def _overlapping(shapes: gpd.GeoSeries, pieces: Overlay) -> int:
    """How many polygons overlap another. Those in cells covered exactly once are not suspects."""
    cover = pieces.cell_sums(pieces.km2) / pieces.cell_km2
    suspect = (np.abs(cover - 1) > 1e-6) & (np.bincount(pieces.cell) > 1)
    suspects = shapes.to_numpy()[np.unique(pieces.polygon[suspect[pieces.cell]])]
    pairs = shapely.STRtree(suspects).query(suspects)
    pairs = pairs[:, pairs[0] < pairs[1]]
    one, other = suspects[pairs]
    smaller = np.minimum(shapely.area(one), shapely.area(other))
    common = shapely.area(shapely.intersection(one, other))
    return len(np.unique(pairs[:, common > OVERLAP * smaller]))
