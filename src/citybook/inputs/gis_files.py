"""Open one layer of a GIS file, which may be in an archive."""

import json
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import shapely

from citybook.common.errors import InputError, listing
from citybook.inputs.columns import matching
from citybook.inputs.parts import PARQUET_SUFFIXES, SHAPE_SUFFIXES, archive_members, encoding_error
from citybook.inputs.sources import Dialect

_ARCHIVES, _GEOJSON = (".zip", ".kmz"), (".geojson", ".json")
# Beside a blank, pandas would make floats of them, and so round a long id.
_WHOLE_NUMBERS = {"types_mapper": {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get}


def is_gis_file(path: Path) -> bool:
    """Whether the file holds shapes, and is not a plain table."""
    suffix = path.suffix.lower()
    try:
        if suffix in PARQUET_SUFFIXES:
            return b"geo" in (pyarrow.parquet.read_schema(path).metadata or {})
        return bool(_archived_layers(path)) if suffix in _ARCHIVES else suffix in SHAPE_SUFFIXES
    except (pa.ArrowInvalid, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} cannot be read: {error}") from None


def _archived_layers(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        members = archive_members(archive.namelist())
    return [member for member in members if Path(member).suffix.lower() in SHAPE_SUFFIXES]


def read_gis_file(path: Path, layer: str | None, dialect: Dialect | None) -> gpd.GeoDataFrame:
    """One layer of a file, with its values as they are stored."""
    if path.suffix.lower() in PARQUET_SUFFIXES:
        try:
            frame = gpd.read_parquet(path, to_pandas_kwargs=_WHOLE_NUMBERS)
        except pa.ArrowInvalid as error:
            raise InputError(f"{path.name} cannot be read: {error}") from None
        pa.default_memory_pool().release_unused()  # Arrow keeps a second copy of the shapes
        return frame.reset_index(drop=frame.index.names == [None])
    from pyogrio.errors import DataLayerError, DataSourceError

    encoding = dialect.encoding if dialect else None
    try:
        # GDAL warns of the open rings that it closes, and GEOS of coordinates that are not numbers.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            frame = _read_with_gdal(*_choose_layer(path, layer), encoding)
        return _with_features(frame, path) if path.suffix.lower() in _GEOJSON else frame
    except UnicodeError:
        raise encoding_error(path.name, encoding) from None
    except (DataSourceError, DataLayerError, pa.ArrowException, json.JSONDecodeError) as error:
        if "UTF8" in str(error):
            raise encoding_error(path.name, encoding) from None
        cause = str(error).replace(str(path), path.name).split(";")[0]
        raise InputError(f"{path.name} cannot be read as a map layer: {cause}") from None


def _choose_layer(path: Path, layer: str | None) -> tuple[str, str]:
    """The file, which may be in an archive, and the name of the layer in it."""
    from pyogrio import list_layers

    files = {"": str(path)}
    if path.suffix.lower() in _ARCHIVES:
        files = {name: f"/vsizip/{{{path.absolute()}}}/{name}" for name in _archived_layers(path)}
    found = [(member, name) for member, f in files.items() for name, kind in list_layers(f) if kind]
    if not found:
        raise InputError(f"{path.name} holds no shapes.")
    uses = Counter(name for _, name in found)
    layers = {
        name if uses[name] == 1 else member + f"/{name}" * (Path(member).stem != name): (
            member,
            name,
        )
        for member, name in found
    }
    if len(layers) > 1 and layer not in layers:
        advice = f"Choose from {listing(layers, most=30)}."
        raise InputError(f'{path.name} has several layers: set the parameter "layer". {advice}')
    member, name = layers.get(layer, found[0])
    return files[member], name


def _read_with_gdal(file: str, layer: str, encoding: str | None) -> gpd.GeoDataFrame:
    """The layer's values as they are stored, its key among them."""
    import pyogrio

    suffix = Path(file).suffix.lower()
    meta, table = pyogrio.read_arrow(
        file,
        layer=layer,
        return_fids=True,
        datetime_as_string=True,  # or a GeoPackage's local times would be taken for UTC
        encoding=encoding if suffix == ".shp" else None,
        **({"DATE_AS_STRING": "YES"} if suffix in _GEOJSON else {}),
    )
    wkb = table.column(table.num_columns - 1).to_numpy()
    table.validate(full=True)
    keys = table.column(0).to_numpy()
    frame = table.select(range(1, table.num_columns - 1)).to_pandas(**_WHOLE_NUMBERS)
    frame = frame.reindex(range(len(keys)))
    if suffix == ".gpkg" and (key := meta["fid_column"]) and not matching(key, list(frame)):
        frame.insert(0, key, keys)
    shapes = shapely.from_wkb(wkb, on_invalid="fix")
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    shapes[owner[~np.isfinite(points).all(axis=1)]] = None
    return gpd.GeoDataFrame(frame, geometry=shapes, crs=meta["crs"])


def _with_features(frame: gpd.GeoDataFrame, path: Path) -> gpd.GeoDataFrame:
    """GDAL hides GeoJSON's ids if they are numbers, and passes over a misspelt feature."""
    content = path.read_bytes()
    lacks_ids = b'"id"' in content and not matching("id", list(frame))
    if not lacks_ids and content.count(b'"geometry"') <= len(frame):
        return frame  # which spares parsing a sound file twice
    whole = json.loads(content, strict=False)
    features = whole.get("features", [whole])
    if len(features) > len(frame):
        raise InputError(
            f"{path.name} lists {len(features):,} features, but only {len(frame):,} can be read. "
            'Each must have exactly "type": "Feature".'
        )
    ids = pd.array([str(f["id"]) if f.get("id") is not None else None for f in features], "string")
    return frame.assign(id=ids) if lacks_ids and ids.dropna().size else frame
