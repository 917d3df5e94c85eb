"""Read a layer of polygons, lines or points, from a GIS file or from a table of coordinates."""

import json
import zipfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from citybook.common.errors import InputError, listing, nearest
from citybook.common.geography import LON_LAT
from citybook.inputs.fields import Field, Id, Number, Text
from citybook.inputs.geometry import repair, require_crs, to_lon_lat
from citybook.inputs.parts import PARQUET_SUFFIXES, SHAPE_SUFFIXES, archive_members, encoding_error
from citybook.inputs.sources import Dialect, Source, expand
from citybook.inputs.tables import Table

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
        return self.table.excluded | ({"no shape or position": absent} if absent else {})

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
    path = expand(source)[0]
    suffix = path.suffix.lower()
    try:
        if suffix in PARQUET_SUFFIXES:
            return b"geo" in (pyarrow.parquet.read_schema(path).metadata or {})
        return bool(_archived_layers(path)) if suffix == ".zip" else suffix in SHAPE_SUFFIXES
    except (pa.ArrowInvalid, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} cannot be read: {error}") from None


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
        frames = [(path.name, _read_file(path, layer, dialect)) for path in expand(source)]
    geometries, adjusted = [], Counter[str]()
    for name, frame in frames:
        if not isinstance(frame, gpd.GeoDataFrame) or frame.geometry.isna().all():
            raise InputError(f"{name} holds no shapes with a valid type and numeric coordinates.")
        require_crs(frame.geometry, name)
        own = frame.geometry
        repaired, repairs = repair(own.to_crs(frames[0][1].crs)) if keep_crs else to_lon_lat(own)
        geometries.append(_only(expect, repaired, name))
        adjusted.update(repairs)
    attributes = [pd.DataFrame(f.drop(columns=f.active_geometry_name)) for _, f in frames]
    table = Table(pd.concat(attributes, ignore_index=True), dialect=dialect, name=frames[0][0])
    return Layer(pd.concat(geometries, ignore_index=True), table, dict(adjusted))


def read_places(
    source: Source, *, place_id: str, label: str | None = None, **options: object
) -> tuple[gpd.GeoDataFrame, dict[str, int]]:
    """Zones or stations indexed by id, with a `name` each, and what was repaired or left out.

    Rows that share an id are merged into one geometry. `options` are those of `read_layer`.
    """
    layer = read_layer(source, **options)  # type: ignore[arg-type]
    label = label or layer.table.guess("name", "zone_name", "station_name", "zone") or place_id
    places = layer.select(id=Id(place_id), name=Text(label))
    counts = layer.adjusted | {f"places with {why}": n for why, n in layer.excluded.items()}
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
    return merged, {reason: count for reason, count in counts.items() if count}


def _points_from(table: Table, lon: str | None, lat: str | None) -> Layer:
    lon = lon or table.guess("lon", "longitude", "long", "lng", "x")
    lat = lat or table.guess("lat", "latitude", "y")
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
    usable = ~shapes.is_empty
    if expect:
        if expect == "polygons":
            mixed = shapes.geom_type == "GeometryCollection"
            shapes = shapes.mask(mixed, shapes[mixed].buffer(0))
        usable &= shapely.get_dimensions(shapes.to_numpy()) == _DIMENSIONS[expect]
        if not usable.any():
            found = listing(shapes.geom_type.dropna().unique())
            raise InputError(f"{name} holds {found} shapes, but {expect} are needed.")
    return shapes.where(usable)


def _archived_layers(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        members = archive_members(archive.namelist())
    return [member for member in members if Path(member).suffix.lower() in SHAPE_SUFFIXES]


def _read_file(path: Path, layer: str | None, dialect: Dialect | None) -> gpd.GeoDataFrame:
    suffix, encoding = path.suffix.lower(), dialect.encoding if dialect else None
    try:
        if suffix in PARQUET_SUFFIXES:
            frame = gpd.read_parquet(path)
            return frame.reset_index(drop=frame.index.names == [None])
        files = [str(path)]
        if suffix == ".zip":
            files = [f"/vsizip/{{{path.absolute()}}}/{name}" for name in _archived_layers(path)]
        layers = {name: file for file in files for name, kind in pyogrio.list_layers(file) if kind}
        if not layers:
            raise InputError(f"{path.name} holds no shapes.")
        if len(layers) > 1 and layer not in layers:
            advice = nearest(layer or "", layers)
            raise InputError(f'{path.name} has several layers: set the parameter "layer". {advice}')
        chosen = layer if layer in layers else next(iter(layers))
        frame = pyogrio.read_dataframe(
            layers[chosen],
            layer=chosen,
            on_invalid="fix",
            encoding=encoding if suffix in (".shp", ".zip") else None,
        )
        if suffix in (".geojson", ".json"):
            _require_every_feature(path, len(frame))
        return frame
    except UnicodeError:
        raise encoding_error(path.name, encoding) from None
    except (DataSourceError, DataLayerError, pa.ArrowInvalid) as error:
        cause = str(error).replace(str(path), path.name).split(";")[0]
        raise InputError(f"{path.name} cannot be read as a map layer: {cause}") from None


def _require_every_feature(path: Path, read: int) -> None:
    """GDAL passes over a GeoJSON feature whose type is misspelt, and says nothing."""
    content = path.read_bytes()
    if content.count(b'"geometry"') <= read:  # which spares parsing a sound file twice
        return
    listed = len(json.loads(content, strict=False).get("features", []))
    if listed > read:
        raise InputError(
            f"{path.name} lists {listed:,} features, but only {read:,} can be read. "
            'Each must have exactly "type": "Feature".'
        )
