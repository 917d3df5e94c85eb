"""The mean distance between two points of a shape, from its shadows and with no sampling."""

import numpy as np

from citybook.common.arrays import Floats, Integers
from citybook.common.compiled import compiled
from citybook.compactness.outlines import Dots, Outlines
from citybook.compactness.sorting import ODD_ANGLE, sort, workspace

# Primes, so that no ordinary symmetry of a shape can hide between the directions.
_FEWEST_DIRECTIONS = {Outlines: 97, Dots: 53}
# Past this many points for each direction, too many change places for insertion alone.
_POINTS_PER_DIRECTION = 8


def mean_distance_between(
    outlines: Outlines, tolerance: Floats | float | None = None
) -> tuple[Floats, Floats]:
    """The mean distance between two points of each shape, and its estimated relative error.

    A distance is π/2 times the length of its shadow, averaged over all directions. So this is
    π/2 times the average of `mean_gaps`, over directions that double in number until the error
    is within `tolerance`. The default is 1e-7, easing to 1e-5 from 10,000 to 100,000 vertices.
    """
    if tolerance is None:
        tolerance = 1e-7 * np.clip(outlines.sizes / 10_000, 1, 10) ** 2
    distances, errors = np.empty((2, len(outlines.sizes)))
    unfinished = np.arange(len(distances))
    gaps = mean_gaps(outlines, _directions(_FEWEST_DIRECTIONS[type(outlines)]))
    while True:
        distances[unfinished] = np.pi / 2 * gaps.mean(axis=1)
        errors[unfinished] = _relative_error(gaps, 1 if isinstance(outlines, Dots) else 0.5)
        rough = (errors > tolerance)[unfinished]
        if not rough.any():
            return distances, errors
        unfinished, count = unfinished[rough], gaps.shape[1]
        halfway = mean_gaps(outlines, _directions(count) + np.pi / (2 * count), unfinished)
        gaps = np.stack([gaps[rough], halfway], axis=2).reshape(len(unfinished), -1)


def mean_gaps(outlines: Outlines, angles: Floats, chosen: Integers | None = None) -> Floats:
    """The exact mean gap between two points' shadows: a row a shape, and a column a direction.

    With F(t) the share of the shape behind position t, it is 2 ∫ F (1 - F) dt.
    """
    chosen = np.arange(len(outlines.sizes)) if chosen is None else chosen
    gaps = np.empty((len(chosen), len(angles)))
    x, y = np.array([outlines.points.real, outlines.points.imag])
    shares = outlines.weights / outlines.mass.repeat(outlines.sizes)
    turns, solid = np.array([np.cos(angles), np.sin(angles)]), not isinstance(outlines, Dots)
    room = workspace(outlines.sizes.max())
    _sweep(x, y, shares, outlines.starts, chosen, turns, solid, *room, gaps)
    return gaps


@compiled(error_model="numpy")
def _sweep(
    all_x: Floats,
    all_y: Floats,
    all_shares: Floats,
    starts: Integers,
    chosen: Integers,
    turns: Floats,
    solid: bool,
    reals: Floats,
    whole: Integers,
    gaps: Floats,
) -> None:
    """Each direction starts from the last one's order of the points, which is nearly right."""
    keys, order, positions, slopes = reals[0], whole[0], reals[2], reals[3]
    for row in range(len(chosen)):
        first, last = starts[chosen[row]], starts[chosen[row] + 1]
        x, y, shares = all_x[first:last], all_y[first:last], all_shares[first:last]
        size = last - first
        for i in range(size):
            order[i] = i
        slopes[0] = slopes[size] = 0
        for turn in range(turns.shape[1]):
            cos, sin = turns[0, turn], turns[1, turn]
            for i in range(size):
                positions[i] = x[i] * cos + y[i] * sin
            for i in range(size):
                keys[i] = positions[np.uint32(order[i])]
            sort(reals, whole, size, turn == 0 or size > _POINTS_PER_DIRECTION * turns.shape[1])
            # `excess` is F - 1/2, so that F (1 - F) = 1/4 - excess².
            total, excess, width, slope = 0.0, -0.5, 0.0, 0.0
            if solid:
                for i in range(size - 1):
                    run = positions[i + 1] - positions[i]
                    rise = shares[i] * ((x[i + 1] - x[i]) * sin - (y[i + 1] - y[i]) * cos)
                    slopes[i + 1] = rise / run if run else 0.0
                # The width is linear between one vertex and the next, so F is quadratic.
                for i in range(size - 1):
                    vertex, step = np.uint32(order[i]), keys[i + 1] - keys[i]
                    slope += slopes[vertex + np.uint32(1)] - slopes[vertex]
                    linear, square = width * step, slope * (step * step * 0.5)
                    mean = excess + linear * 0.5 + square * (1 / 3)
                    added = linear + square
                    variance = added * added * (1 / 12) + square * square * (1 / 180)
                    total += step * (0.25 - mean * mean - variance)
                    excess, width = excess + added, width + slope * step
            else:
                for i in range(size - 1):
                    excess += shares[np.uint32(order[i])]
                    total += (keys[i + 1] - keys[i]) * (0.25 - excess * excess)
            gaps[row, turn] = 2 * total


def _directions(count: int) -> Floats:
    return ODD_ANGLE + np.pi * np.arange(count) / count


def _relative_error(gaps: Floats, fading: float) -> Floats:
    """The average misses only ripples too fine for its directions, which the finest seen exceed.

    It misses a pair at twice their frequency, and a solid's ripples fade at least as its square.
    Whatever the shape, M directions cannot err by more than a straight line's π² / (12 M²).
    """
    ripples = np.abs(np.fft.rfft(gaps))
    finest = ripples[:, -ripples.shape[1] // 4 :].max(axis=1) / np.maximum(ripples[:, 0], 1e-300)
    return np.minimum(fading * finest, np.pi**2 / (12 * gaps.shape[1] ** 2) * 1.001)
