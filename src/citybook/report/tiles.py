"""A background of XYZ map tiles, fetched only when a parameter names their source."""

import io
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from difflib import SequenceMatcher
from importlib.metadata import version
from urllib.parse import urlsplit

import numpy as np
import xyzservices
from matplotlib.axes import Axes
from numpy.typing import NDArray
from PIL import Image
from pyproj import CRS, Transformer
from requests import RequestException, Response, exceptions
from requests_cache import CachedSession
from xyzservices import TileProvider

from citybook.common.errors import InputError, nearest
from citybook.common.resources import cache_folder

_WORLD_METRES = 40_075_016.685578488
_TILE_PIXELS = 256
_IMAGE_PIXELS = 700
_PAUSES = (0.5, 2.0)  # seconds before the second and third attempts
_LONGEST_PAUSE = 10


def draw_tiles(axes: Axes, source: str, crs: CRS, bounds: tuple[float, ...]) -> None:
    """Warp the tiles that cover `bounds` into the map's projection, and credit their provider.

    A tile that cannot be had is left clear, and counted in the credit.
    """
    provider = find_provider(source)
    west, south, east, north = bounds
    step = max(east - west, north - south) / _IMAGE_PIXELS
    grid = np.meshgrid(np.arange(west, east, step), np.arange(north, south, -step))
    x, y = Transformer.from_crs(crs, "EPSG:3857", always_xy=True).transform(*grid)
    sharp = round(np.log2(_WORLD_METRES / _TILE_PIXELS / abs(y[0, 0] - y[1, 0])))
    zoom = int(np.clip(sharp, 0, provider.get("max_zoom", 18)))
    side = _TILE_PIXELS << zoom
    tile_x, column = np.divmod(((0.5 + x / _WORLD_METRES) * side).astype(int) % side, _TILE_PIXELS)
    tile_y, row = np.divmod(((0.5 - y / _WORLD_METRES) * side).astype(int) % side, _TILE_PIXELS)
    if provider.get("tms"):  # counts its rows from the south
        tile_y = (1 << zoom) - 1 - tile_y
    needed, which = np.unique(tile_x << zoom | tile_y, return_inverse=True)
    urls = [provider.build_url(*divmod(int(n), 1 << zoom), zoom) for n in needed]
    with _TileClient() as client, ThreadPoolExecutor(2) as pool:
        tiles = list(pool.map(client.tile, urls))
    missing = sum(tile is None for tile in tiles)
    if missing == len(tiles):
        raise InputError(
            f"Could not get map tiles from {urlsplit(urls[0]).hostname} ({client.problem}). "
            'Check the parameter "tiles", or leave it out.'
        )
    clear = np.zeros((_TILE_PIXELS, _TILE_PIXELS, 4), np.uint8)
    pixels = np.stack([clear if tile is None else tile for tile in tiles])
    image = pixels[which.reshape(row.shape), row, column]
    axes.imshow(image, extent=(west, east, south, north), alpha=0.6, zorder=0)
    credit = provider.attribution.replace("(C)", "©")
    credit += f" ({missing} of {len(tiles)} tiles missing)" if missing else ""
    ground = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
    wrapped = textwrap.fill(credit, 50)
    axes.text(0.01, 0.01, wrapped, transform=axes.transAxes, fontsize=5.5, va="bottom", bbox=ground)


def find_provider(source: str) -> TileProvider:
    """The provider that a name such as `OpenStreetMap.Mapnik`, or an address, stands for."""
    known = {n: one for n, one in xyzservices.providers.flatten().items() if "crs" not in one}
    if "://" not in source:
        by_name = {name.casefold(): one for name, one in known.items()}
        family = (one for name, one in by_name.items() if name.startswith(f"{source.casefold()}."))
        if not (provider := by_name.get(source.casefold()) or next(family, None)):
            raise InputError(f'There is no tile provider "{source}". {nearest(source, known)}')
        if provider.requires_token():
            raise InputError(
                f'{provider.name} needs a key. Give "tiles" its address with your key in it: '
                f"{_address(provider)}"
            )
        return provider
    rest = source
    for field in ("{z}", "{x}", "{y}", "{s}", "{r}"):
        rest = rest.replace(field, "")
    is_whole = all(f"{{{field}}}" in source for field in "zxy") and not set(rest) & set("{}")
    if not (is_whole and source.startswith(("http://", "https://"))):
        raise InputError(
            'Parameter "tiles" should be a name such as OpenStreetMap.Mapnik, or an address such '
            "as https://host/{z}/{x}/{y}.png."
        )
    # An address at a known provider's host owes that provider's credit.
    related = [one for one in known.values() if _host(_address(one)) == _host(source)]
    closest = max(
        related, key=lambda one: SequenceMatcher(None, _address(one), source).ratio(), default=None
    )
    credit = closest.attribution if closest else f"Tiles: {_host(source)}"
    return TileProvider(name=_host(source), url=source, attribution=credit)


def _address(provider: TileProvider) -> str:
    return provider.url.replace("{variant}", str(provider.get("variant")))


def _host(address: str) -> str:
    first, _, rest = (host := urlsplit(address).hostname or "").partition(".")
    return rest if first in ("{s}", "a", "b", "c", "d") else host


class _TileClient(CachedSession):
    """Keeps tiles on disk as long as their server says, or for OpenStreetMap's week."""

    def __init__(self) -> None:
        super().__init__(
            cache_folder() / "tiles.sqlite",
            cache_control=True,
            expire_after=timedelta(days=7),
            stale_if_error=True,
            filter_fn=lambda response: _pixels(response) is not None,
            busy_timeout=30_000,
        )
        self.headers["User-Agent"] = f"citybook/{version('citybook')}"
        self.problem = ""
        self._has_given_up = False

    def tile(self, url: str) -> NDArray[np.uint8] | None:
        """A tile as RGBA. A server that is down, or stays too busy, is asked nothing more."""
        if self._has_given_up:
            return _pixels(self.get(url, only_if_cached=True))
        for pause in (*_PAUSES, None):
            is_servers_fault = False
            try:
                response = self.get(url, timeout=20)
            except exceptions.ChunkedEncodingError:
                self.problem = "the reply was cut off"
            except RequestException:  # its message would hold the address, and any key in it
                self.problem, is_servers_fault = "no answer", True
            else:
                if (pixels := _pixels(response)) is not None:
                    return pixels
                self.problem = "not an image" if response.ok else f"HTTP {response.status_code}"
                is_servers_fault = response.status_code in (429, 503)
                if 400 <= response.status_code < 500 and not is_servers_fault:
                    break
                if pause and (asked := response.headers.get("Retry-After", "")).isdigit():
                    pause = int(asked)
            if pause is None or pause > _LONGEST_PAUSE:
                self._has_given_up |= is_servers_fault
                break
            time.sleep(pause)
        return None


def _pixels(response: Response) -> NDArray[np.uint8] | None:
    try:
        image = Image.open(io.BytesIO(response.content)).convert("RGBA")
    except OSError:
        return None
    return np.asarray(image.resize((_TILE_PIXELS, _TILE_PIXELS))) if response.ok else None
