"""The exact area that each polygon shares with each cell, without clipping any polygon.

By Green's theorem, the area of a polygon inside a cell follows from its edges alone. Cut the edges
at the grid lines. A stretch of edge that rises by `h` adds `h` times the width between it and the
cell's east side to its own cell, and `h` times the full width to each cell further east. A stretch
that falls takes the same away.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError
from citybook.similarity import quadkeys as grid

MAX_CELLS = 2_000_000
# A piece below this share of both its cell and its polygon is rounding along a shared edge.
_SLIVER = 1e-8


@dataclass(frozen=True)
class Pieces:
    """What some polygons share with some shapes, here all called cells, and the areas of both.

    Piece `k` is the part of polygon `polygon[k]` in cell `cell[k]`, and has the area `km2[k]`.
    """

    cell_km2: Floats
    polygon_km2: Floats
    polygon: Integers
    cell: Integers
    km2: Floats

    def cell_sums(self, pieces: Floats) -> Floats:
        """Add up a value of each piece within each cell."""
        return np.asarray(np.bincount(self.cell, pieces, len(self.cell_km2)), float)


@dataclass(frozen=True)
class Overlay(Pieces):
    """Pieces on the grid, with the cells that the polygons touch, in quadkey order."""

    zoom: int
    column: Integers
    row: Integers


def clipped(polygons: shapely.STRtree, shapes: NDArray[np.object_]) -> Pieces:
    """Lay polygons over any other shapes, by clipping each pair. All are in degrees."""
    shape, polygon = polygons.query(shapes)
    one, other = shapes[shape], polygons.geometries[polygon]
    shape_km2, polygon_km2 = ground_km2(shapes), ground_km2(polygons.geometries)
    # Layers often share their outlines, and then the neighbours need no clipping either.
    same = shapely.equals_identical(one, other)
    cut = ~np.isin(shape, shape[same])
    km2 = np.where(same, shape_km2[shape], 0)
    km2[cut] = ground_km2(shapely.intersection(one[cut], other[cut]))
    real = km2 > _SLIVER * np.minimum(shape_km2[shape], polygon_km2[polygon])
    return Pieces(shape_km2, polygon_km2, polygon[real], shape[real], km2[real])


def ground_km2(shapes: NDArray[np.object_]) -> Floats:
    """The area on the ground of shapes in degrees."""

    def keep_areas(points: Floats) -> Floats:
        return np.column_stack([points[:, 0] / 360, grid.band_km2(points[:, 1])])

    return shapely.area(shapely.transform(shapes, keep_areas))


def overlay(polygons: NDArray[np.object_], zoom: int) -> Overlay:
    """Lay valid polygons, in degrees, over the grid."""
    grid.require_zoom(zoom)
    lon, lat, start, owner, sign = edges(polygons)
    x, map_y = grid.map_position(lon, lat, zoom)
    _require_room(x, map_y, start, sign, zoom)
    first_column, first_row = int(np.floor(x.min())) - 1, int(np.floor(map_y.min())) - 1
    columns, rows = int(x.max()) + 2 - first_column, int(map_y.max()) + 2 - first_row

    # Across is measured in cells and down in square kilometres per cell, so products are areas.
    top = grid.band_km2(grid.latitude(first_row, zoom))
    row_lines = (
        top - grid.band_km2(grid.latitude(first_row + np.arange(rows + 1), zoom))
    ) / 2**zoom
    x, y = x - first_column, (top - grid.band_km2(lat)) / 2**zoom
    ends = x[start], y[start], x[start + 1], y[start + 1]
    edge, column, x0, y0, x1, y1 = _cut(*ends, np.arange(columns + 1.0))
    stretch, row, y0, x0, y1, x1 = _cut(y0, x0, y1, x1, row_lines)
    edge, column = edge[stretch], column[stretch]
    rise = sign[edge] * (y1 - y0)

    # Each key is a polygon, a row and a column, so sorting runs along the rows of each polygon.
    keys, which = np.unique((owner[edge] * rows + row) * columns + column, return_inverse=True)
    row_km2 = np.diff(row_lines)
    full = row_km2[keys // columns % rows]
    eastwards = np.bincount(which, rise).cumsum()
    km2 = eastwards - np.bincount(which, rise * ((x0 + x1) / 2 - column))
    # Between two cells that an edge crosses, the cells are all inside or all outside.
    between = np.where(eastwards > full / 2, np.diff(keys, append=keys[-1] + 1) - 1, 0)
    crossed, step = _ranges(between)
    keys = np.concatenate([keys, keys[crossed] + step + 1])
    km2 = np.concatenate([km2, full[crossed]])

    rest, column = np.divmod(keys, columns)
    polygon, row = np.divmod(rest, rows)
    real = km2 > _SLIVER * np.minimum(row_km2[row], np.abs(np.bincount(polygon, km2))[polygon])
    column = (column[real] + first_column) % 2**zoom
    row = (row[real] + first_row).clip(0, 2**zoom - 1)
    codes, cell = np.unique(grid.interleave(column, row), return_inverse=True)
    piece = np.empty(len(codes), np.int64)
    piece[cell] = np.arange(len(cell))
    column, row = column[piece], row[piece]
    whole = np.bincount(polygon[real], km2[real], len(polygons))
    pieces = polygon[real], cell, km2[real]
    return Overlay(grid.cell_km2(row, zoom), whole, *pieces, zoom, column, row)


def edges(polygons: NDArray[np.object_]) -> tuple[Floats, Floats, Integers, Integers, Floats]:
    """All vertices; then for each edge its first vertex, its polygon and its ring's direction."""
    _, points, offsets = shapely.to_ragged_array(polygons, include_z=False)
    lon, lat = np.ascontiguousarray(points.T)
    grid.require_on_map(lat)
    ring, step = _ranges(np.diff(offsets[0]) - 1)
    first = offsets[0][ring].astype(np.int64)
    start = first + step
    shoelace = (lon[start] + lon[start + 1] - 2 * lon[first]) * (lat[start + 1] - lat[start])
    part, position = _ranges(np.diff(offsets[1]))
    is_hole = position > 0
    sign = np.sign(np.bincount(ring, shoelace, len(part))) * np.where(is_hole, -1, 1)
    owner = _ranges(np.diff(offsets[2]))[0][part] if len(offsets) == 3 else part
    return lon, lat, start, owner[ring], sign[ring]


def _cut(
    u0: Floats, v0: Floats, u1: Floats, v1: Floats, lines: Floats
) -> tuple[Integers, Integers, Floats, Floats, Floats, Floats]:
    """Cut segments where `u` crosses a line: each stretch's segment, strip and two ends."""
    first, last = (np.searchsorted(lines, u, side="right") - 1 for u in (u0, u1))
    segment, step = _ranges(np.abs(last - first) + 1)
    strip = first[segment] + np.where((last < first)[segment], -step, step)
    from_u, from_v, to_u, to_v = u0[segment], v0[segment], u1[segment], v1[segment]
    later = np.flatnonzero(step)
    u = lines[np.maximum(strip[later], strip[later - 1])]
    along = (u - from_u[later]) / (to_u[later] - from_u[later])
    v = from_v[later] + along * (to_v[later] - from_v[later])
    from_u[later], from_v[later], to_u[later - 1], to_v[later - 1] = u, v, u, v
    return segment, strip, from_u, from_v, to_u, to_v


def _ranges(lengths: Integers) -> tuple[Integers, Integers]:
    """For lengths 2 and 3: the owners 0, 0, 1, 1, 1 and the steps 0, 1, 0, 1, 2."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return owner, np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]


def _require_room(x: Floats, y: Floats, start: Integers, sign: Floats, zoom: int) -> None:
    """Refuse too fine a grid, from the polygons' area and perimeter in cells."""
    across, down = x[start + 1] - x[start], y[start + 1] - y[start]
    inside = abs(np.sum(sign * (x[start] + across / 2) * down))
    # The edge that two neighbours share is one line of cells, not two.
    crossed = (np.abs(across).sum() + np.abs(down).sum()) / 2
    sizes = {zoom - less: max(inside / 4**less, crossed / 2**less) for less in range(zoom)}
    if sizes[zoom] > MAX_CELLS:
        fits = next((level for level, size in sizes.items() if size <= MAX_CELLS), 1)
        raise InputError(
            f"At zoom {zoom} the areas cover about {float(f'{sizes[zoom]:.2g}'):,.0f} cells, and "
            f'the limit is {MAX_CELLS:,}. Set "zoom" to {fits} or less.'
        )
