"""A background of XYZ map tiles, fetched only when a parameter names their source."""

import io
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from PIL import Image
from pyproj import CRS, Transformer

from citybook.common.errors import InputError

_WORLD_METRES = 40_075_016.685578488
_TILE_PIXELS = 256
_IMAGE_PIXELS = 700


def draw_tiles(axes: Axes, address: str, crs: CRS, bounds: tuple[float, ...]) -> None:
    """Warp the tiles that cover `bounds` into the map's projection, and credit their host."""
    host = urlsplit(address)
    if host.scheme not in ("http", "https") or not all(f"{{{c}}}" in address for c in "zxy"):
        raise InputError('Parameter "tiles" should look like https://host/{z}/{x}/{y}.png.')
    west, south, east, north = bounds
    step = max(east - west, north - south) / _IMAGE_PIXELS
    grid = np.meshgrid(np.arange(west, east, step), np.arange(north, south, -step))
    x, y = Transformer.from_crs(crs, "EPSG:3857", always_xy=True).transform(*grid)
    mercator_step = abs(y[0, 0] - y[1, 0])
    zoom = int(np.clip(round(np.log2(_WORLD_METRES / _TILE_PIXELS / mercator_step)), 0, 18))
    side = _TILE_PIXELS << zoom
    tile_x, column = np.divmod(((0.5 + x / _WORLD_METRES) * side).astype(int) % side, _TILE_PIXELS)
    tile_y, row = np.divmod(((0.5 - y / _WORLD_METRES) * side).astype(int) % side, _TILE_PIXELS)
    needed, which = np.unique(tile_x << zoom | tile_y, return_inverse=True)
    with ThreadPoolExecutor(2) as pool:
        tiles = list(pool.map(lambda n: _tile(address, zoom, *divmod(n, 1 << zoom)), needed))
    image = np.stack(tiles)[which.reshape(row.shape), row, column]
    axes.imshow(image, extent=(west, east, south, north), alpha=0.6, zorder=0)
    axes.text(0.01, 0.01, f"Tiles: {host.hostname}", transform=axes.transAxes, fontsize=6)


@cache
def _tile(address: str, zoom: int, x: int, y: int) -> NDArray[np.uint8]:
    url = address.replace("{z}", str(zoom)).replace("{x}", str(x)).replace("{y}", str(y))
    request = Request(url, headers={"User-Agent": f"citybook/{version('citybook')}"})
    try:
        with urlopen(request, timeout=20) as response:
            image = Image.open(io.BytesIO(response.read())).convert("RGB")
    except OSError as error:
        raise InputError(
            f"Could not get map tiles from {urlsplit(address).hostname}: {error}. "
            'Check the parameter "tiles", or leave it out.'
        ) from None
    return np.asarray(image.resize((_TILE_PIXELS, _TILE_PIXELS)))
