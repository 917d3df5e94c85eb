"""The Web Mercator tile grid: which cell holds a point, and each cell's key, outline and area.

Inside the package a cell is a column and a row, counted from the north-west corner of the map.
"""

from collections.abc import Iterable

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from numpy.typing import ArrayLike, NDArray

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError
from citybook.common.geography import ELLIPSOID, LON_LAT
from citybook.common.validation import check_integer

MAX_ZOOM = 23
MAX_LATITUDE = 85.0511287798066
EQUAL_AREA = "+proj=cea +datum=WGS84 +over"


def quadkeys_at(lon: ArrayLike, lat: ArrayLike, *, zoom: int) -> pd.Index:
    """The key of the cell that holds each point, given in degrees.

    A key has one digit for each zoom level: 0, 1, 2 or 3 for the north-west, north-east,
    south-west or south-east quarter. So a cell's key starts with the key of its parent.

    >>> quadkeys_at(-74.0, 40.7, zoom=4).tolist()
    ['0320']
    """
    return keys_of(*cells_at(lon, lat, zoom), zoom)


def cell_shapes(keys: Iterable[str]) -> gpd.GeoSeries:
    """The outlines, in degrees, of the cells with these quadkeys, all of one zoom level.

    >>> cell_shapes(["1"]).total_bounds.round().tolist()
    [0.0, 0.0, 180.0, 85.0]
    """
    index = pd.Index(keys, dtype="str", name="quadkey")
    return gpd.GeoSeries(outlines(*parse_keys(index)), index=index, crs=LON_LAT)


def require_zoom(zoom: int) -> None:
    check_integer("zoom", zoom, least=1, most=MAX_ZOOM)


def require_on_map(lat: Floats) -> None:
    if (outside := ~(np.abs(lat) <= MAX_LATITUDE + 1e-9)).any():
        raise InputError(
            f"The grid ends at 85.05° north and south, but a latitude is {lat[outside][0]:g}. "
            "Check that longitude comes first."
        )


def map_position(lon: ArrayLike, lat: ArrayLike, zoom: int) -> tuple[Floats, Floats]:
    """Degrees as fractional columns and rows."""
    north = np.arcsinh(np.tan(np.radians(lat))) / (2 * np.pi)
    return (np.asarray(lon, float) + 180) / 360 * 2**zoom, (0.5 - north) * 2**zoom


def cells_at(lon: ArrayLike, lat: ArrayLike, zoom: int) -> tuple[Integers, Integers]:
    """The column and row that hold each point. A cell owns its west and north edges."""
    require_zoom(zoom)
    lon, lat = np.atleast_1d(np.asarray(lon, float), np.asarray(lat, float))
    require_on_map(lat)
    if not np.isfinite(lon).all():
        raise InputError("A longitude is missing. Leave out points that have no position.")
    # The nudge keeps a corner in its own cell whichever way its degrees were rounded.
    x, y = (np.floor(at + 1e-14 * 2**zoom).astype(np.int64) for at in map_position(lon, lat, zoom))
    return x % 2**zoom, y.clip(0, 2**zoom - 1)


def longitude(column: ArrayLike, zoom: int) -> Floats:
    """The longitude of a column's west edge."""
    return np.asarray(column) / 2**zoom * 360 - 180


def latitude(row: ArrayLike, zoom: int) -> Floats:
    """The latitude of a row's north edge."""
    return np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * np.asarray(row) / 2**zoom))))


def centres(column: Integers, row: Integers, zoom: int) -> tuple[Floats, Floats]:
    return longitude(column + 0.5, zoom), latitude(row + 0.5, zoom)


def band_km2(lat: ArrayLike) -> Floats:
    """The area of the ellipsoid between the equator and a latitude, all the way round.

    With longitude across and this upwards, the plane keeps areas and cells stay rectangles.
    """
    eccentricity, sine = np.sqrt(ELLIPSOID.es), np.sin(np.radians(lat))
    shape = sine / (1 - ELLIPSOID.es * sine**2) + np.arctanh(eccentricity * sine) / eccentricity
    return np.pi * (ELLIPSOID.b / 1000) ** 2 * shape


def cell_km2(row: Integers, zoom: int) -> Floats:
    """The area on the ground of a cell in each row."""
    rows, which = np.unique(row, return_inverse=True)
    return ((band_km2(latitude(rows, zoom)) - band_km2(latitude(rows + 1, zoom))) / 2**zoom)[which]


def interleave(column: Integers, row: Integers) -> Integers:
    """The quadkey as a number in base 4: the bits of the column and the row, alternating."""
    return _spread(column) | _spread(row) << 1


def keys_of(column: Integers, row: Integers, zoom: int) -> pd.Index:
    """Quadkeys as text, written straight into one Arrow buffer."""
    code = interleave(column, row)
    digits = np.empty((len(code), zoom), np.uint8)
    for level in range(zoom):
        digits[:, level] = (code >> 2 * (zoom - 1 - level)).astype(np.uint8) & 3 | ord("0")
    offsets = np.arange(len(code) + 1, dtype=np.int64) * zoom
    text = pa.LargeStringArray.from_buffers(len(code), pa.py_buffer(offsets), pa.py_buffer(digits))
    return pd.Index(text, dtype="str", name="quadkey")


def parse_keys(keys: pd.Index) -> tuple[Integers, Integers, int]:
    """The columns, rows and zoom level of quadkeys."""
    zoom = len(str(keys[0])) if len(keys) else 1
    valid = np.asarray(keys.str.fullmatch(f"[0-3]{{{zoom}}}"), bool)
    if not valid.all() or not 1 <= zoom <= MAX_ZOOM:
        raise InputError(
            f'"{keys[valid.argmin()]}" is not a quadkey like the others. Keys need the same number '
            "of digits, each from 0 to 3. A spreadsheet may have dropped their leading zeros."
        )
    digits = np.frombuffer("".join(keys.tolist()).encode(), np.uint8).reshape(-1, zoom)
    column, row = np.zeros((2, len(keys)), np.int64)
    for digit in digits.T:
        column, row = column << 1 | digit & 1, row << 1 | digit >> 1 & 1
    return column, row, zoom


def outlines(column: Integers, row: Integers, zoom: int) -> NDArray[np.object_]:
    west, east = longitude(column, zoom), longitude(column + 1, zoom)
    return shapely.box(west, latitude(row + 1, zoom), east, latitude(row, zoom))


def _spread(bits: Integers) -> Integers:
    """Put a zero before each bit."""
    for shift, mask in (
        (16, 0x0000FFFF0000FFFF),
        (8, 0x00FF00FF00FF00FF),
        (4, 0x0F0F0F0F0F0F0F0F),
        (2, 0x3333333333333333),
        (1, 0x5555555555555555),
    ):
        bits = (bits | bits << shift) & mask
    return bits
