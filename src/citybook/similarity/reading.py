"""Read the files of a study: the two regions, further layers of polygons, and points."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

from citybook.common.errors import InputError, listing
from citybook.inputs.columns import position
from citybook.inputs.fields import Category, Field, Id, Number, Text
from citybook.inputs.shapes import Layer, holds_shapes, read_layer
from citybook.inputs.sources import Dialect, Source
from citybook.inputs.tables import Table
from citybook.similarity.frames import names_in
from citybook.similarity.grid import polygonal, require_one_kind
from citybook.similarity.points import NO_CATEGORY

ID_COLUMNS = ("id", "geoid", "store_id", "site_id", "cell_id", "quadkey")
_COUNTERS = ("fid", "objectid", "index", "unnamed: 0")
_CODES = ("zip", "zipcode", "zip_code", "postcode", "code", "fips")
NAME_COLUMNS = ("name", "place", "store", "site", "label", "neighbourhood", "neighborhood")
_LON, _LAT = ("lon", "longitude", "long", "lng"), ("lat", "latitude")


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Which columns to read. Each field is the chapter parameter of that name."""

    extensive: Sequence[str] = ()
    intensive: Sequence[str] = ()
    population: str | None = None
    category: str | None = None
    place_id: str | None = None
    name: str | None = None

    @classmethod
    def of(cls, parameters: object) -> "Columns":
        """The columns that a chapter's parameters name."""
        return cls(**{each.name: getattr(parameters, each.name) for each in fields(cls)})

    @property
    def variables(self) -> list[str]:
        """The counts, then the rates."""
        return names_in([*self.extensive, *self.intensive])


@dataclass(frozen=True)
class Rows:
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


@dataclass(frozen=True)
class Inputs:
    """Everything that was read. `target` is `origin` itself when one region is both."""

    origin: Rows
    target: Rows
    layers: list[Rows]
    points: dict[str, gpd.GeoDataFrame]
    columns: Columns
    excluded: dict[str, int]
    adjusted: dict[str, int]


@dataclass
class Reader:
    """Reads files alike, and counts what it leaves out or repairs."""

    columns: Columns
    dialect: Dialect | None = None
    excluded: Counter[str] = field(default_factory=Counter)
    adjusted: Counter[str] = field(default_factory=Counter)

    def rows(self, source: Source, layer: str | None = None, *, noun: str | None = None) -> Rows:
        """Polygons, points or a plain table, with whichever of the variables it has."""
        table, geometry = self._open(source, layer)
        id_column = _chosen(table, self.columns.place_id) or _guessed(table, *ID_COLUMNS)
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
        variables = self.columns.variables or _measurements(table, id_column, name_column)
        numbers = {name: Number(name) for name in variables if table.has(name)}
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
        return Rows(table, values, about.drop(columns="name"), geometry, id_column, name_column)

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
            if not (table.guess(*_LON) and table.guess(*_LAT)):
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
    target: "Source | None" = None,
    layers: Iterable[Source] = (),
    points: Iterable[Source] = (),
    columns: Columns,
    layer: str | None = None,
    target_layer: str | None = None,
    dialect: Dialect | None = None,
) -> Inputs:
    """Read the origin, the target, further polygon layers and points, and match their columns."""
    require_one_kind(columns.extensive, columns.intensive)
    reader = Reader(columns, dialect)
    origin = other = reader.rows(data, layer)
    if target is not None or target_layer:
        other = reader.rows(data if target is None else target, target_layer or layer)
    if origin.has_polygons != other.has_polygons:
        areas, table = (origin, other) if origin.has_polygons else (other, origin)
        raise InputError(
            f"{areas.table.name} holds polygons but {table.table.name} does not. Give polygons "
            'for both "data" and "target", or a table of cells or stores for both.'
        )
    further = [reader.rows(source, layer) for source in layers]
    for rows in further:
        if not (origin.has_polygons and rows.has_polygons):
            raise InputError(f'{rows.table.name}: "layers" and "data" must both hold polygons.')
    spots = dict(reader.points(source, layer) for source in points)
    if not columns.variables and origin.has_polygons:
        numeric = listing(origin.values, most=30) or "no numbers"
        raise InputError(
            f'Name the variables to compare: counts in "extensive", and rates or averages in '
            f'"intensive". {origin.table.name} has {numeric}.'
        )
    variables = columns.variables or list(origin.values)
    for rows in (origin, other):
        _require_somewhere(variables, [rows, *further])
    _require_somewhere(filter(None, [columns.population]), [origin, other, *further])
    _require_somewhere(filter(None, [columns.place_id, columns.name]), [origin, other])
    if columns.category and spots and not any(p.attrs["category"] for p in spots.values()):
        name, first = next(iter(spots.items()))
        position(columns.category, first.attrs["columns"], name)
    if not columns.variables:
        reader.columns = replace(columns, intensive=variables)
        if other is not origin:
            values = other.table.select({name: Number(name) for name in variables})
            other = replace(other, values=values.loc[other.about.index])
    counts = dict(reader.excluded), dict(reader.adjusted)
    return Inputs(origin, other, further, spots, reader.columns, *counts)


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
        return polygonal(layer.geometry.where(dimensions == 2))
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
        str(name).casefold() for name in (*labels, *ID_COLUMNS, *_LON, *_LAT, *_CODES, *_COUNTERS)
    }
    return [c for c in table.columns if c.casefold() not in skipped and table.is_numeric(c)]


def _require_somewhere(names: Iterable[str], files: Sequence[Rows]) -> None:
    known = [column for rows in files for column in rows.table.columns]
    for name in names:
        if not any(rows.table.has(name) for rows in files):
            position(name, known, files[0].table.name)
