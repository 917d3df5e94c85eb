import io
import re
from collections import Counter

import mercantile
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from pyproj import CRS

from citybook import InputError
from citybook.report import tiles

UTM, BOUNDS = CRS("EPSG:32618"), (583_000, 4_505_000, 589_000, 4_511_000)  # around -73.98, 40.72


def png(colour):
    file = io.BytesIO()
    Image.new("RGBA", (256, 256), colour).save(file, "png")
    return file.getvalue()


RED = png((255, 0, 0, 255))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(tiles, "_PAUSES", (0.001, 0.001))


def draw(address, path="/{z}/{x}/{y}.png"):
    axes = Figure().subplots()
    tiles.draw_tiles(axes, address + path, UTM, BOUNDS)
    return np.asarray(axes.images[0].get_array()), axes.texts[0].get_text()


def test_the_right_tiles_are_fetched_once_and_keep_their_transparency(serve):
    address, requested = serve(lambda path: png((0, 0, 255, 128)))
    image, credit = draw(address, "/{s}/{z}/{x}/{y}{r}.png")
    assert (image == (0, 0, 255, 128)).all() and credit == "Tiles: 127.0.0.1"
    middle = mercantile.tile(-73.98, 40.72, int(re.findall(r"\d+", requested[0])[0]))
    assert f"/a/{middle.z}/{middle.x}/{middle.y}.png" in requested and len(requested) < 40
    requested.clear()
    assert (draw(address, "/{s}/{z}/{x}/{y}{r}.png")[0] == image).all() and requested == []


@pytest.mark.parametrize(
    "fault",
    [
        (429, {"Retry-After": "0"}, b""),
        (500, {}, b""),
        (200, {"Content-Length": len(RED)}, RED[:100]),
        RED[:100],
    ],
    ids=["busy", "broken", "cut off", "cut off, with no length"],
)
def test_a_passing_fault_is_tried_again(serve, fault):
    address, requested = serve(lambda path: fault if requested.count(path) == 1 else RED)
    image, credit = draw(address)
    assert (image == (255, 0, 0, 255)).all() and "missing" not in credit
    assert set(Counter(requested).values()) == {2}


def test_an_absent_tile_is_left_clear_and_counted(serve):
    address, requested = serve(lambda path: None if path == requested[0] else RED)
    image, credit = draw(address)
    assert set(np.unique(image[..., 3])) == {0, 255}
    assert f"1 of {len(requested)} tiles missing" in credit


@pytest.mark.parametrize("status", [403, 404, 429])
def test_no_tile_at_all_names_the_status_and_not_the_key(serve, status):
    address, requested = serve(lambda path: (status, {"Retry-After": "3600"}, b""))
    with pytest.raises(InputError, match=f"HTTP {status}") as error:
        draw(address, "/{z}/{x}/{y}.png?key=secret")
    assert "secret" not in str(error.value)
    assert status != 429 or len(requested) <= 2


@pytest.mark.parametrize(
    ("source", "credit"),
    [
        ("OpenStreetMap.Mapnik", "OpenStreetMap contributors"),
        ("openstreetmap", "OpenStreetMap contributors"),
        ("https://{s}.tile.openstreetmap.org/{z}/{x}/{y}.png", "OpenStreetMap contributors"),
        ("https://api.thunderforest.com/cycle/{z}/{x}/{y}{r}.png?apikey=k", "Thunderforest"),
    ],
)
def test_a_name_or_a_known_address_brings_its_credit(source, credit):
    assert credit in tiles.find_provider(source).attribution  # this asks no server


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("OpenStreetMap.Mapnic", 'Did you mean "OpenStreetMap.Mapnik"'),
        ("Thunderforest.Landscape", "needs a key"),
        ("http://127.0.0.1/{z}/{x}.png", "should be a name"),
        ("http://127.0.0.1/{z}/{x}/{y}.png?key={key}", "should be a name"),
    ],
)
def test_a_wrong_source_says_what_is_right(source, message):
    with pytest.raises(InputError, match=message):
        tiles.find_provider(source)
