"""The exact area that each polygon shares with a circle on the ground, without clipping.

Seen from the circle's centre, each edge of a polygon sweeps out a triangle where it runs inside the
circle and a sector where it runs outside. Those areas, with their signs, add up to the part shared.
"""

import math

import numpy as np
import shapely
from numpy.typing import NDArray

from citybook.common.arrays import Floats, Integers
from citybook.common.compiled import compiled
from citybook.similarity import quadkeys as grid
from citybook.similarity.overlay import Pieces, edges
from citybook.similarity.points import in_space

_LEAST_KM_PER_DEGREE = 110.5
_LONGEST_EDGE = 0.01  # degrees: short enough for an edge to be straight on the ground too


class Ground:
    """Valid polygons in degrees, made ready to be laid under any number of circles."""

    def __init__(self, polygons: NDArray[np.object_]) -> None:
        lon, lat, start, owner, sign = edges(polygons)
        if max(np.abs(at[start + 1] - at[start]).max() for at in (lon, lat)) > _LONGEST_EDGE:
            lon, lat, start, owner, sign = edges(shapely.segmentize(polygons, _LONGEST_EDGE))
        band = grid.band_km2(lat)
        middle = (lon[start] + lon[start + 1]) / 2 - lon[start[np.searchsorted(owner, owner)]]
        self.km2 = np.bincount(owner, sign * middle / 360 * (band[start + 1] - band[start]))
        first = np.searchsorted(owner, np.arange(len(polygons) + 1))
        self._outlines = in_space(lon, lat), start, sign, first
        self._tree = shapely.STRtree(polygons)
        self._west, self._east = lon.min(), lon.max()

    def under(self, lon: Floats, lat: Floats, radius_km: float) -> Pieces:
        """The pieces that the polygons share with a circle around each position."""
        tall = radius_km / _LEAST_KM_PER_DEGREE
        wide = tall / np.cos(np.radians(np.minimum(np.abs(lat) + tall, 89.9)))
        pairs = [np.empty((2, 0), np.int64)]
        for x in (lon, lon - 360, lon + 360):
            if ((x + wide >= self._west) & (x - wide <= self._east)).any():
                boxes = shapely.box(x - wide, lat - tall, x + wide, lat + tall)
                pairs.append(self._tree.query(boxes))
        circle, polygon = np.hstack(pairs)
        across, up = np.radians(lon), np.radians(lat)
        east = np.column_stack([-np.sin(across), np.cos(across), np.zeros(len(lon))])
        north = np.column_stack([-np.sin(up) * east[:, 1], np.sin(up) * east[:, 0], np.cos(up)])
        planes = np.stack([in_space(lon, lat), east, north], axis=1)
        km2 = _shared_km2(*self._outlines, planes, circle, polygon, float(radius_km))
        whole = np.pi * radius_km**2
        real = km2 > 1e-9 * np.minimum(whole, self.km2[polygon])
        return Pieces(np.full(len(lon), whole), self.km2, polygon[real], circle[real], km2[real])


@compiled()
def _shared_km2(
    points: Floats,
    start: Integers,
    sign: Floats,
    first: Integers,
    planes: Floats,
    circles: Integers,
    polygons: Integers,
    radius: float,
) -> Floats:
    """For each pair, the shared area on the plane that touches the ground at the circle's centre.

    Along a stretch outside the circle the sectors' angles cancel but for its two ends and any
    crossing of the line due west. So only an edge that cuts the circle needs an arctangent.
    """
    km2, limit = np.empty(len(circles)), radius**2
    for pair in range(len(circles)):
        plane, polygon = planes[circles[pair]], polygons[pair]
        ox, oy, oz = plane[0, 0], plane[0, 1], plane[0, 2]
        ex, ey, nx, ny, nz = plane[1, 0], plane[1, 1], plane[2, 0], plane[2, 1], plane[2, 2]
        total, last, bx, by = 0.0, -1, 0.0, 0.0
        for edge in range(first[polygon], first[polygon + 1]):
            at, ax, ay = start[edge], bx, by
            if at != last:
                x, y, z = points[at, 0] - ox, points[at, 1] - oy, points[at, 2] - oz
                ax, ay = x * ex + y * ey, x * nx + y * ny + z * nz
            last = at + 1
            x, y, z = points[last, 0] - ox, points[last, 1] - oy, points[last, 2] - oz
            bx, by = x * ex + y * ey, x * nx + y * ny + z * nz
            total += sign[edge] * _swept(ax, ay, bx, by, limit)
        km2[pair] = total / 2
    return km2


@compiled(inline="always")
def _swept(ax: float, ay: float, bx: float, by: float, limit: float) -> float:
    """Twice what the edge from a to b adds to the area. `limit` is the squared radius."""
    beyond = ax * ax + ay * ay - limit
    enters, leaves = beyond > 0, bx * bx + by * by > limit
    if not (enters or leaves):
        return ax * by - ay * bx
    dx, dy = bx - ax, by - ay
    length, towards = dx * dx + dy * dy, -(ax * dx + ay * dy)
    square = towards * towards - length * beyond
    if enters and leaves and not (square > 0 and 0 < towards < length):
        return limit * _turns(ax, ay, bx, by)
    root, angle = math.sqrt(max(square, 0.0)), 0.0
    px, py, qx, qy = ax, ay, bx, by
    if enters:
        px, py = ax + dx * (towards - root) / length, ay + dy * (towards - root) / length
        angle += math.atan2(py + 0.0, px) + _turns(ax, ay, px, py)
    if leaves:
        qx, qy = ax + dx * (towards + root) / length, ay + dy * (towards + root) / length
        angle += _turns(qx, qy, bx, by) - math.atan2(qy + 0.0, qx)
    return px * qy - py * qx + limit * angle


@compiled(inline="always")
def _turns(ax: float, ay: float, bx: float, by: float) -> float:
    """A full turn, with its sign, if the step from a to b crosses the line due west."""
    if (ay >= 0) == (by >= 0) or (ax + (bx - ax) * ay / (ay - by)) > 0:
        return 0.0
    return 2 * math.pi if ay >= 0 else -2 * math.pi
