"""Read the files of a study: the two regions, further layers of polygons, and points."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.errors import InputError, listing
from citybook.common.geography import polygons_only
from citybook.inputs.columns import matching, position
from citybook.inputs.conventions import LATITUDES, LONGITUDES
from citybook.inputs.fields import Category, Field, Id, Number, Text
from citybook.inputs.shapes import Layer, holds_shapes, read_layer
from citybook.inputs.sources import Dialect, Source
from citybook.inputs.tables import Table
from citybook.similarity.frames import names_in
from citybook.similarity.grid import require_one_kind
from citybook.similarity.overlay import Pieces, ground_km2
from citybook.similarity.points import NO_CATEGORY

if TYPE_CHECKING:
    from citybook.similarity.catchments import Ground

ID_COLUMNS = ("id", "geoid", "store_id", "site_id", "cell_id", "quadkey")
_COUNTERS = ("fid", "objectid", "index", "unnamed: 0")
_CODES = ("zip", "zipcode", "zip_code", "postcode", "code", "fips")
NAME_COLUMNS = ("name", "place", "store", "site", "label", "neighbourhood", "neighborhood")


@dataclass(frozen=True, kw_only=True)
class SiteColumns:
    """Which columns to read. Each field is the chapter parameter of that name."""

    extensive: Sequence[str] = ()
    intensive: Sequence[str] = ()
    population: str | None = None
    category: str | None = None
    place_id: str | None = None
    name: str | None = None
    outcome: str | None = None

    @classmethod
    def of(cls, parameters: object) -> SiteColumns:
        """The columns that a chapter's parameters name."""
        return cls(**{each.name: getattr(parameters, each.name) for each in fields(cls)})

    @property
    def variables(self) -> list[str]:
        """The counts, then the rates."""
        return names_in([*self.extensive, *self.intensive])


@dataclass(frozen=True, eq=False)
class SiteFile:
    """One file's rows: its variables, and the `id`, `place` and any `population` of each.

    `geometry` holds polygons or points, or is None. `about` has a `quadkey` if the file does.
    """

    table: Table
    values: pd.DataFrame
    about: pd.DataFrame
    geometry: gpd.GeoSeries | None
    id_column: str | None
    name_column: str | None

    @property
    def has_polygons(self) -> bool:
        """Whether the rows are areas to be moved onto the grid."""
        return _are_polygons(self.geometry)

    @cached_property
    def shapes(self) -> np.ndarray:
        """The geometries, by position."""
        return np.asarray(self.geometry)

    @cached_property
    def km2(self) -> np.ndarray:
        """The area of each polygon."""
        return ground_km2(self.shapes)

    @cached_property
    def tree(self) -> shapely.STRtree:
        """An index of the polygons."""
        return shapely.STRtree(self.shapes)

    @cached_property
    def ground(self) -> Ground:
        """The polygons, ready to be laid under catchments."""
        from citybook.similarity.catchments import Ground  # which needs Numba

        return Ground(self.shapes)

    @cached_property
    def overlays(self) -> dict[SiteFile, Pieces]:
        """What the polygons share with those of other files, kept since no option changes it."""
        return {}

    def near(self, other: SiteFile) -> SiteFile:
        """The part near another file's shapes, so that a national layer costs no more."""
        rows = np.unique(self.tree.query(other.shapes)[1])
        parts = {name: getattr(self, name).iloc[rows] for name in ("values", "about", "geometry")}
        return replace(self, **parts)


@dataclass(frozen=True)
class SiteInputs:
    """Everything that was read. `target` is `origin` itself when one region is both."""

    origin: SiteFile
    target: SiteFile
    layers: list[SiteFile]
    points: dict[str, gpd.GeoDataFrame]
    sites: SiteFile | None
    columns: SiteColumns
    excluded: dict[str, int]
    adjusted: dict[str, int]

    def layers_for(self, file: SiteFile) -> list[SiteFile]:
        """The polygons that can describe a file's rows. Points borrow the other region's too."""
        if file.has_polygons:
            return self.layers
        placed = file.geometry is not None or "quadkey" in file.about
        regions = [each for each in (self.origin, self.target) if each.has_polygons]
        return regions + self.layers if placed else []


@dataclass
class SiteReader:
    """Reads files alike, and counts what it leaves out or repairs."""

    columns: SiteColumns
    dialect: Dialect | None = None
    excluded: Counter[str] = field(default_factory=Counter)
    adjusted: Counter[str] = field(default_factory=Counter)

    def rows(
        self, source: Source, layer: str | None = None, *, noun: str | None = None
    ) -> SiteFile:
        """Polygons, points or a plain table, with whichever of the variables it has."""
        table, geometry = self._open(source, layer)
        id_column = _chosen(table, self.columns.place_id) or _guessed(
            table, *ID_COLUMNS, *_other_ids(table)
        )
        named = [column for column in table.columns if column.casefold().endswith("name")]
        name_column = _chosen(table, self.columns.name) or _guessed(table, *NAME_COLUMNS, *named)
        wanted: dict[str, Field | None] = {
            "id": Id(id_column) if id_column else None,
            "name": Text(name_column) if name_column else None,
            "quadkey": Text("quadkey", required=True) if table.has("quadkey") else None,
        }
        if population := _chosen(table, self.columns.population):
            wanted["population"] = Number(population, minimum=0)
        fields = {key: value for key, value in wanted.items() if value}
        outcome = self.columns.outcome
        variables = self.columns.variables or _without(
            outcome, _measurements(table, id_column, name_column)
        )
        numbers = {name: Number(name) for name in [*variables, outcome] if name and table.has(name)}
        if not (fields or numbers or geometry is not None):
            position(next(iter(variables), "id"), table.columns, table.name)
        index = None if geometry is None else geometry.index
        about = table.select(fields) if fields else pd.DataFrame(index=index)
        values = table.select(numbers) if numbers else pd.DataFrame(index=about.index)
        about = about.reindex(values.index)
        about = about.assign(**{key: None for key in ("id", "name") if key not in about})
        values, about, geometry = self._tidy(values, about, geometry)
        noun = noun or ("Area" if _are_polygons(geometry) else "Row")
        about["place"] = place_names(about["id"], about["name"], noun)
        return SiteFile(table, values, about.drop(columns="name"), geometry, id_column, name_column)

    def points(self, source: Source, layer: str | None) -> tuple[str, gpd.GeoDataFrame]:
        """A file's name, and its points, each with a category. Without one it is the file's."""
        found = read_layer(source, expect="points", layer=layer, dialect=self.dialect)
        self._count(found, "points")
        if self.columns.category:
            category = _chosen(found.table, self.columns.category)
        else:
            category = found.table.guess("category", "kind", "type")
        if category:
            points = found.select(category=Category(category)).fillna({"category": NO_CATEGORY})
        else:
            points = found.select().assign(category=Path(found.name).name.split(".")[0])
        points.attrs = {"category": category, "columns": found.table.columns}
        return found.name, points.explode(ignore_index=True)

    def _open(self, source: Source, layer: str | None) -> tuple[Table, gpd.GeoSeries | None]:
        if holds_shapes(source):
            found = read_layer(source, layer=layer, dialect=self.dialect)
            found = replace(found, geometry=_areas_or_points(found))
        else:
            table = Table(source, dialect=self.dialect)
            if not (table.guess(*LONGITUDES) and table.guess(*LATITUDES)):
                self.excluded.update(table.excluded)
                return table, None
            found = read_layer(source, dialect=self.dialect)
        self._count(found, "rows")
        return found.table, found.geometry

    def _count(self, layer: Layer, noun: str) -> None:
        self.adjusted.update(layer.adjusted)
        self.excluded.update(layer.table.excluded)
        self.excluded[f"{noun} with no shape or position"] += int(layer.geometry.isna().sum())

    def _tidy(
        self, values: pd.DataFrame, about: pd.DataFrame, geometry: gpd.GeoSeries | None
    ) -> tuple[pd.DataFrame, pd.DataFrame, gpd.GeoSeries | None]:
        """Drop rows with no shape, and merge rows that repeat an id with all of its values."""
        if geometry is not None:
            values, about, geometry = (part[geometry.notna()] for part in (values, about, geometry))
        suspects = about["id"].notna() & about["id"].duplicated(keep=False)
        if suspects.any():
            rows = pd.concat([about[suspects], values[suspects]], axis=1, ignore_index=True)
            first = rows.index.to_series().groupby([rows[c] for c in rows], dropna=False)
            first = first.transform("first")
            repeats = first.index[first != first.index]
            self.adjusted["rows merged with another of the same id and values"] += len(repeats)
            values, about = values.drop(repeats), about.drop(repeats)
            if geometry is not None:
                merged = geometry.drop(repeats)
                for row, parts in geometry[first.index].groupby(first):
                    if shapely.get_dimensions(parts.iloc[0]) == 2:
                        merged[row] = parts.union_all()
                geometry = merged
        return values, about, geometry


def read_inputs(
    data: Source,
    *,
    target: Source | None = None,
    layers: Iterable[Source] = (),
    points: Iterable[Source] = (),
    sites: Source | None = None,
    columns: SiteColumns | None = None,
    layer: str | None = None,
    target_layer: str | None = None,
    dialect: Dialect | None = None,
) -> SiteInputs:
    """Read the origin, the target, further polygon layers, points and sites: files or frames.

    Columns match across them whatever their case. The outcome is never one of the variables.

    >>> shops = pd.DataFrame({"id": ["a", "b"], "Rent": [1, 3], "Sales": [5, 9]})
    >>> read_inputs(shops, columns=SiteColumns(outcome="sales")).columns.variables
    ['Rent']
    """
    given = columns or SiteColumns()
    require_one_kind(given.extensive, given.intensive)
    kept = _without(given.outcome, given.variables)
    if given.variables and not kept:
        raise InputError(f'"{given.outcome}" is the outcome, so name other variables to match on.')
    counts, rates = ([n for n in kept if n in kind] for kind in (given.extensive, given.intensive))
    reader = SiteReader(replace(given, extensive=counts, intensive=rates), dialect)
    origin = other = reader.rows(data, layer)
    if not kept:
        reader.columns = replace(given, intensive=_without(given.outcome, list(origin.values)))
    if target is not None or target_layer:
        other = reader.rows(data if target is None else target, target_layer or layer)
    further = [reader.rows(source, layer) for source in layers]
    for file in further:
        if not file.has_polygons:
            raise InputError(f'{file.table.name}: "layers" must hold polygons.')
    spots = dict(reader.points(source, layer) for source in points)
    chosen = None if sites is None else reader.rows(sites, noun="Site")
    if not kept and (areas := [file for file in (origin, other, *further) if file.has_polygons]):
        numeric = listing(_measurements(areas[0].table, areas[0].id_column), most=30)
        raise InputError(
            f'Name the variables to compare: counts in "extensive", and rates or averages in '
            f'"intensive". {areas[0].table.name} has {numeric or "no numbers"}.'
        )
    tallies = dict(reader.excluded), dict(reader.adjusted)
    inputs = SiteInputs(origin, other, further, spots, chosen, reader.columns, *tallies)
    for file in (origin, other):
        _require_somewhere(inputs.columns.variables, [file, *inputs.layers_for(file)])
    listed = [origin, *([chosen] if chosen else [])]
    _require_somewhere(filter(None, [given.outcome]), listed + further * origin.has_polygons)
    _require_somewhere(filter(None, [given.population]), [origin, other, *further])
    _require_somewhere(filter(None, [given.place_id, given.name]), [other, *listed])
    if given.category and spots and not any(p.attrs["category"] for p in spots.values()):
        name, first = next(iter(spots.items()))
        position(given.category, first.attrs["columns"], name)
    return inputs


def _without(outcome: str | None, names: list[str]) -> list[str]:
    same = matching(outcome, names) if outcome else []
    return [name for index, name in enumerate(names) if index not in same]


def _other_ids(table: Table) -> list[str]:
    """Columns such as tile_id and geo_code, and the Census's GEOID20."""
    return [name for name in table.columns if re.search("(?i)^geoid|[_ ](id|code)$", name)]


def place_names(ids: pd.Series, names: pd.Series, noun: str) -> pd.Series:
    """A different label for each row: its name, with its id or number where that is not enough."""
    ids, names = ids.astype("str"), names.astype("str")
    numbered = noun + " " + (ids.index.to_series() + 1).astype("str")
    labels = names.fillna(ids).fillna(numbered)
    for suffix in (ids, numbered.str.lower()):
        clash = labels.duplicated(keep=False) & suffix.notna() & (labels != suffix)
        labels = labels.mask(clash, labels + " (" + suffix + ")")
    return labels


def _are_polygons(geometry: gpd.GeoSeries | None) -> bool:
    return geometry is not None and geometry.iloc[0].geom_type != "Point"


def _areas_or_points(layer: Layer) -> gpd.GeoSeries:
    """The layer's polygons if it has any, and otherwise one point for each row."""
    dimensions = shapely.get_dimensions(layer.geometry.to_numpy())
    if dimensions.max() == 2:
        return gpd.GeoSeries(
            polygons_only(layer.geometry.where(dimensions == 2)), crs=layer.geometry.crs
        )
    if not (dimensions == 0).any():
        raise InputError(f"{layer.name} holds lines, but polygons or points are needed.")
    return layer.geometry.representative_point()


def _chosen(table: Table, column: str | None) -> str | None:
    return column if column and table.has(column) else None


def _guessed(table: Table, *candidates: str) -> str | None:
    """The first of these columns that the table has, as the table spells it."""
    found = table.guess(*candidates)
    return table.columns[position(found, table.columns, table.name)] if found else None


def _measurements(table: Table, *labels: str | None) -> list[str]:
    """The columns of numbers that neither identify a row nor place it."""
    skipped = {
        str(name).casefold()
        for name in (
            *labels,
            *ID_COLUMNS,
            *_other_ids(table),
            *LONGITUDES,
            *LATITUDES,
            *_CODES,
            *_COUNTERS,
        )
    }
    return [c for c in table.columns if c.casefold() not in skipped and table.is_numeric(c)]


def _require_somewhere(names: Iterable[str], files: Sequence[SiteFile]) -> None:
    known = [column for rows in files for column in rows.table.columns]
    for name in names:
        if not any(rows.table.has(name) for rows in files):
            position(name, known, files[0].table.name)
