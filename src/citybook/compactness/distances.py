"""Mean distances within a plane polygon, from its outline alone and with no sampling."""

from dataclasses import dataclass

import numpy as np
import shapely

from citybook.common.arrays import Floats

# A prime, so that no ordinary symmetry of a shape can hide between the directions.
_FEWEST_DIRECTIONS = 47
# Radians. No grid or round bearing has this angle, so no edge lies square to a direction.
_FIRST_ANGLE = 0.0123456789
# Vertices times directions: what costs no more than the call itself, and what fits the cache.
_FREE_WORK, _BLOCK = 3_000, 12_000


@dataclass(frozen=True)
class Outline:
    """Every ring of a polygon, end to end, each with its closing point.

    `edges[i]` runs from `points[i]` to the next point. `sides[i]` is 1 where the polygon lies to
    its left, -1 where it lies to its right, and 0 for the jump from one ring to the next.
    """

    points: Floats
    edges: Floats
    sides: Floats
    area: float
    parts: int
    holes: int

    @classmethod
    def of(cls, shape: shapely.Geometry) -> "Outline":
        """The outline of a polygon or multipolygon, whichever way its rings run."""
        rings, part = shapely.get_rings(shapely.get_parts(shape), return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        edges, within = np.diff(points, axis=0), ring[1:] == ring[:-1]
        from_start = points[:-1] - points[np.searchsorted(ring, ring[:-1])]
        ring_areas = np.bincount(ring[:-1], _cross(from_start, edges) * within) / 2
        is_shell = np.diff(part, prepend=-1) > 0
        sides = np.sign(ring_areas) * np.where(is_shell, 1, -1)
        area, parts = float(sides @ ring_areas), int(is_shell.sum())
        return cls(points, edges, sides[ring[:-1]] * within, area, parts, len(rings) - parts)

    @property
    def vertices(self) -> int:
        """The number of vertices, counting each ring's closing point once."""
        return len(self.points) - self.parts - self.holes


def mean_distance_to(outline: Outline, centre: Floats) -> float:
    """The mean distance from a point of the polygon to `centre`, in closed form.

    Each edge makes a triangle with the centre. If the edge's line passes at a signed `height` h,
    and a point of it lies s `along` the line at distance r, the triangle contributes

        (h / 6) [s r + h² asinh(s / |h|)]

    taken between the edge's ends.
    """
    lengths = np.hypot(*outline.edges.T)
    real = lengths > 0
    tangents = outline.edges[real] / lengths[real, None]
    starts = outline.points[:-1][real] - centre
    height = _cross(starts, tangents)
    along = np.vecdot(starts, tangents) + np.outer([0, 1], lengths[real])
    angle = np.arcsinh(along / np.maximum(np.abs(height), 1e-100))
    start, end = along * np.hypot(along, height) + height**2 * angle
    return float((outline.sides[real] * height) @ (end - start) / (6 * outline.area))


def mean_distance_between(outline: Outline, tolerance: float | None = None) -> tuple[float, float]:
    """The mean distance between two points of the polygon, and its estimated relative error.

    A distance is π/2 times the length of its shadow, averaged over all directions. So this is
    π/2 times the average of `mean_gaps`, over directions that double in number until the error
    is within `tolerance`. The default is 1e-7, easing to 1e-5 from 10,000 to 100,000 vertices.
    """
    size = len(outline.points)
    tolerance = tolerance or 1e-7 * float(np.clip(size / 10_000, 1, 10)) ** 2
    count = _FEWEST_DIRECTIONS
    while count * size < _FREE_WORK:
        count *= 2
    gaps = mean_gaps(outline, _FIRST_ANGLE + np.pi * np.arange(count) / count)
    while (error := _relative_error(gaps)) > tolerance:
        halfway = _FIRST_ANGLE + np.pi * (np.arange(len(gaps)) + 0.5) / len(gaps)
        gaps = np.column_stack([gaps, mean_gaps(outline, halfway)]).ravel()
    return float(np.pi / 2 * gaps.mean()), error


def mean_gaps(outline: Outline, angles: Floats) -> Floats:
    """For each direction, the exact mean gap between two points' positions along it.

    With F(t) the area behind position t and A the whole area, it is (2 / A²) ∫ F (A - F) dt.
    F is quadratic between one vertex and the next, so each piece has a closed form.
    """
    rows = max(1, _BLOCK // len(outline.points))
    gaps = []
    for first in range(0, len(angles), rows):
        _, steps, widening, widths = cross_sections(outline, angles[first : first + rows])
        slices = (widths - widening / 2) * steps
        bulge = widening * steps
        # F - A/2 at the middle of each step, about which F (A - F) = A²/4 - excess².
        excess = slices.cumsum(axis=1) - slices / 2 - bulge / 8 - outline.area / 2
        mean_square = excess * (excess + bulge / 12) + slices**2 / 12 + bulge**2 / 320
        gaps.append(np.vecdot(steps, outline.area**2 / 4 - mean_square))
    return 2 * np.concatenate(gaps) / outline.area**2


def cross_sections(outline: Outline, angles: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The polygon's width across each direction, which is linear between one vertex and the next.

    Each array has a row for each direction: the vertices' positions in order, the steps between
    them, the change of width over each step, and the width at the end of it.
    """
    cos, sin = np.cos(angles), np.sin(angles)
    positions = np.column_stack([cos, sin]) @ outline.points.T
    rise = np.column_stack([sin, -cos]) @ (outline.edges.T * outline.sides)
    run = positions[:, 1:] - positions[:, :-1]
    run[run == 0] = np.inf
    slopes = rise / run
    kinks = np.zeros_like(positions)
    kinks[:, :-1] = slopes
    kinks[:, 1:] -= slopes
    order = positions.argsort(axis=1)
    order += np.arange(0, order.size, order.shape[1])[:, None]
    positions = positions.take(order)
    steps = positions[:, 1:] - positions[:, :-1]
    widening = kinks.take(order)[:, :-1].cumsum(axis=1) * steps
    return positions, steps, widening, widening.cumsum(axis=1)


def _relative_error(gaps: Floats) -> float:
    """The average misses only ripples too fine for its directions, which the finest seen exceed.

    Whatever the shape, M directions cannot err by more than a straight line's π² / (12 M²).
    """
    ripples = np.abs(np.fft.rfft(gaps))
    finest = ripples[-len(ripples) // 4 :].max() / ripples[0]
    return float(min(finest, np.pi**2 / (12 * len(gaps) ** 2) * 1.001))


def _cross(first: Floats, second: Floats) -> Floats:
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]
