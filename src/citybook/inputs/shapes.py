"""Read a layer of polygons, lines or points, from a GIS file or from a table of coordinates."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.arrays import Integers
from citybook.common.errors import InputError, listing
from citybook.common.geography import LON_LAT, distance_km, polygons_only
from citybook.inputs.columns import matching
from citybook.inputs.conventions import LATITUDES, LONGITUDES, PLACE_IDS, PLACE_NAMES, set_to
from citybook.inputs.fields import Field, Id, Number, Text
from citybook.inputs.geometry import repair, require_crs, to_lon_lat
from citybook.inputs.gis_files import is_gis_file, read_gis_file
from citybook.inputs.sources import Dialect, Source, expand
from citybook.inputs.tables import Table

NEAR_KM = 0.2
"""Two positions this close are one place."""


_DIMENSIONS = {"points": 0, "lines": 1, "polygons": 2}


@dataclass(frozen=True)
class Layer:
    """Valid geometries, by default in WGS 84 degrees, and their attributes, row for row.

    A row with no usable geometry holds `None`; `select` leaves it out and `excluded` counts it.
    """

    geometry: gpd.GeoSeries
    table: Table
    adjusted: dict[str, int]

    @property
    def name(self) -> str:
        """The file's name, for messages."""
        return self.table.name

    @cached_property
    def excluded(self) -> dict[str, int]:
        """Rows that `select` leaves out, by reason."""
        absent = int(self.geometry.isna().sum())
        return self.table.excluded | ({"rows with no shape or position": absent} if absent else {})

    def select(
        self, fields: Mapping[str, Field] | None = None, /, **named: Field
    ) -> gpd.GeoDataFrame:
        """The rows that have a geometry, with one column for each field."""
        columns = self.table.select(fields, **named) if fields or named else None
        frame = gpd.GeoDataFrame(columns, geometry=self.geometry)
        return frame[frame.geometry.notna()]


def holds_shapes(source: Source) -> bool:
    """Whether the source is a GIS layer rather than a plain table."""
    if isinstance(source, pd.DataFrame):
        return isinstance(source, gpd.GeoDataFrame)
    return is_gis_file(expand(source)[0])


def read_layer(
    source: Source,
    *,
    expect: str | None = None,
    layer: str | None = None,
    lon: str | None = None,
    lat: str | None = None,
    dialect: Dialect | None = None,
    name: str = "The layer",
    keep_crs: bool = False,
) -> Layer:
    """Read GIS files or a GeoDataFrame, or points from a table's `lon` and `lat` columns.

    `expect` is "polygons", "lines" or "points". `layer` chooses among several in one file.
    `name` stands for a frame in messages. `keep_crs` leaves the shapes in the first file's system.
    """
    if not holds_shapes(source):
        table = Table(source, dialect=dialect, name=name)
        if expect not in (None, "points"):
            raise InputError(
                f"{table.name} is a plain table, but {expect} are needed. "
                "Give a GeoPackage, GeoJSON, shapefile or GeoParquet file."
            )
        return _points_from(table, lon, lat)
    if isinstance(source, pd.DataFrame):
        frames = [(name, source)]
    else:
        frames = [(path.name, read_gis_file(path, layer, dialect)) for path in expand(source)]
    geometries, adjusted = [], Counter[str]()
    for name, frame in frames:
        if not isinstance(frame, gpd.GeoDataFrame) or frame.geometry.isna().all():
            raise InputError(f"{name} holds no shapes with a valid type and numeric coordinates.")
        require_crs(frame.geometry, name)
        own = frame.geometry
        repaired, repairs = repair(own.to_crs(frames[0][1].crs)) if keep_crs else to_lon_lat(own)
        geometries.append(_only(expect, repaired, name))
        adjusted.update(repairs)
    table = Table(_attributes([frame for _, frame in frames]), dialect=dialect, name=frames[0][0])
    return Layer(pd.concat(geometries, ignore_index=True), table, dict(adjusted))


def read_places(
    source: Source,
    *,
    place_id: str | None = None,
    label: str | None = None,
    numbers: Sequence[str] = (),
    ids: Iterable[str] = (),
    parameter: str = "place_id",
    **options: Any,
) -> tuple[gpd.GeoDataFrame, dict[str, int]]:
    """Zones or stations indexed by id, with a `name` each, and what was repaired or left out.

    Unless `place_id` is set, it is the conventional column that holds most of the `ids`, and
    `parameter` is what to ask for if there is none. `label` is the column of names, and `numbers`
    are others to keep, as `n0`, `n1` and so on. Rows that share an id are merged into one place.
    `options` are those of `read_layer`.
    """
    if isinstance(source, pd.DataFrame) and source.index.name not in (None, *source.columns):
        place_id, source = place_id or str(source.index.name), source.reset_index()
    layer = read_layer(source, **options)
    place_id = place_id or _id_column(layer.table, set(ids), parameter)
    label = label or layer.table.guess(*PLACE_NAMES) or place_id
    extras = {f"n{index}": Number(column) for index, column in enumerate(numbers)}
    places = layer.select(extras, id=Id(place_id), name=Text(label))
    counts = layer.adjusted | {
        f"{why}, in the list of places": n for why, n in layer.excluded.items()
    }
    counts["places with no id, left out"] = int(places["id"].isna().sum())
    places = places.dropna(subset="id")
    if places.empty:
        raise InputError(f'{layer.name}: column "{place_id}" holds no ids.')
    places["name"] = places["id"] if label == place_id else places["name"].fillna(places["id"])
    repeated = places["id"].duplicated(keep=False)
    counts["rows merged with another of the same id"] = int(places["id"].duplicated().sum())
    merged = places.drop_duplicates("id").set_index("id")
    for shared_id, rows in places[repeated].groupby("id"):
        merged.loc[shared_id, "geometry"] = shapely.union_all(rows.geometry)
        for column in extras:  # the parts of a place either repeat its figure or share it out
            if rows[column].nunique() > 1:
                merged.loc[shared_id, column] = rows[column].sum()
    kept, _, notes = merge_twins(merged)
    return kept, {reason: count for reason, count in (counts | notes).items() if count}


def loosely(ids: pd.Index) -> pd.Index:
    """Ids without their case, or the final zeros that a spreadsheet takes from `5379.10`."""
    return ids.str.casefold().str.replace(r"^(\d+\.\d*[1-9])0+$|^(\d+)\.0+$", r"\1\2", regex=True)


def merge_twins[Places: pd.DataFrame](places: Places) -> tuple[Places, Integers, dict[str, int]]:
    """Merge places whose ids are `loosely` the same, where their positions agree.

    Gives the places kept, each old place's position among them, and a count of the twins that were
    merged and of those that were not. A longer spelling has lost less, and so is the one kept.
    """
    ids, target = places.index, np.arange(len(places))
    twins = pd.DataFrame({"key": loosely(ids), "length": ids.str.len(), "id": ids})
    twins = twins[twins["key"].duplicated(keep=False)]
    twins = twins.sort_values(["length", "id"], ascending=[False, True])
    found: dict[str, list[str]] = {"merged": [], "kept apart": []}
    for first, *others in (group.index for _, group in twins.groupby("key")):
        for other in others:
            outcome = "kept apart"
            if "geometry" in places and not places.geometry.iloc[[first, other]].isna().any():
                centres = shapely.centroid(places.geometry.to_numpy()[[first, other]])
                if distance_km(*shapely.get_coordinates(centres).ravel()) <= NEAR_KM:
                    outcome, target[other] = "merged", first
            found[outcome].append(f"{ids[other]} and {ids[first]}")
    notes = {
        f"ids that differ only in case or a final zero, {outcome} ({'; '.join(pairs[:4])})": len(
            pairs
        )
        for outcome, pairs in found.items()
        if pairs
    }
    kept, codes = np.unique(target, return_inverse=True)
    return places.iloc[kept], codes, notes


def _id_column(table: Table, ids: set[str], parameter: str) -> str:
    coded = (name for name in table.columns if re.search("(id|code|fips)$", name, re.IGNORECASE))
    names = [name for name in (*PLACE_IDS, *coded, *PLACE_NAMES) if table.has(name)]
    if not names:
        raise set_to(table, f'set the parameter "{parameter}" to its column of ids')
    if not ids:
        return names[0]
    values = table.select({name: Text(name) for name in names})
    wanted = loosely(pd.Index(list(ids)))
    found = {name: wanted.isin(loosely(pd.Index(values[name].dropna()))).sum() for name in values}
    # A row number may happen to hold a few more of the ids than the true column does.
    return next(name for name in names if found[name] >= 0.8 * max(found.values()))


def _points_from(table: Table, lon: str | None, lat: str | None) -> Layer:
    lon = lon or table.guess(*LONGITUDES, "x")
    lat = lat or table.guess(*LATITUDES, "y")
    if lon is None or lat is None:
        raise InputError(
            f'{table.name} needs columns named "lon" and "lat", or "longitude" and "latitude". '
            f"It has {listing(table.columns)}."
        )
    degrees = table.select(lon=Number(lon), lat=Number(lat))
    known = degrees.notna().all(axis=1) & (degrees != 0).any(axis=1)
    if not known.any():
        raise InputError(f'{table.name}: columns "{lon}" and "{lat}" hold no positions.')
    points = gpd.GeoSeries.from_xy(degrees["lon"], degrees["lat"], crs=LON_LAT).where(known)
    require_crs(points, table.name)
    return Layer(points, table, {})


def _only(expect: str | None, shapes: gpd.GeoSeries, name: str) -> gpd.GeoSeries:
    """Blank out empty geometries and those of another dimension than is expected."""
    if expect == "polygons":
        shapes = gpd.GeoSeries(polygons_only(shapes), shapes.index, crs=shapes.crs)
    usable = ~shapes.is_empty
    if expect:
        usable &= shapely.get_dimensions(shapes.to_numpy()) == _DIMENSIONS[expect]
        if not usable.any():
            found = listing(shapes.geom_type.dropna().unique())
            raise InputError(f"{name} holds {found} shapes, but {expect} are needed.")
    return shapes.where(usable)


def _attributes(frames: list[gpd.GeoDataFrame]) -> pd.DataFrame:
    """The frames' columns end to end, under the first spelling of each name."""
    names: list[str] = []
    parts = []
    for frame in frames:
        own = pd.DataFrame(frame.drop(columns=frame.active_geometry_name)).rename(columns=str)
        own = own.rename(columns={c: names[at[0]] for c in own if (at := matching(c, names))})
        names += [column for column in own if column not in names]
        parts.append(own.convert_dtypes() if len(frames) > 1 else own)
    joined = pd.concat(parts, ignore_index=True)
    return joined.astype(
        {c: "string" for c in joined if len(parts) > 1 and joined[c].dtype == object}
    )
