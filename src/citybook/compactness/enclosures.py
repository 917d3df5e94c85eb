"""The scores that compare a shape's area with that of something drawn round it."""

import numpy as np

from citybook.common.arrays import Floats, Integers
from citybook.common.compiled import compiled
from citybook.compactness.outlines import Outlines
from citybook.compactness.sorting import ODD_ANGLE, sort, workspace


def outline_scores(outlines: Outlines) -> dict[str, Floats]:
    """Each shape's area over that of three yardsticks, each score running from 0 to 1.

    They are the circle of the same perimeter (Polsby and Popper 1991), the smallest circle round
    the shape (Reock 1961), and its convex hull.
    """
    turned = (outlines.points - outlines.centroid.repeat(outlines.sizes)) * np.exp(1j * ODD_ANGLE)
    x, y = np.array([turned.real, turned.imag])
    hulls, circles = areas = np.empty((2, len(outlines.sizes)))
    _enclose(x, y, outlines.starts, *workspace(outlines.sizes.max()), areas)
    return {
        "polsby_popper": 4 * np.pi * outlines.mass / outlines.perimeter**2,
        "reock": outlines.mass / circles,
        "convex_hull": np.minimum(outlines.mass / hulls, 1),
    }


@compiled(error_model="numpy")
def _enclose(
    all_x: Floats, all_y: Floats, starts: Integers, reals: Floats, whole: Integers, areas: Floats
) -> None:
    """The area of each hull, by Andrew's monotone chain, and of the smallest circle round it."""
    order, x, y = whole[0], reals[2], reals[3]
    for shape in range(len(starts) - 1):
        size = starts[shape + 1] - starts[shape]
        for i in range(size):
            order[i], reals[0, i] = starts[shape] + i, all_x[starts[shape] + i]
        sort(reals, whole, size, size > 0)
        count, floor = 0, 1
        # Out along the bottom and back along the top, dropping each point where we turn right.
        for step in range(2 * size - 1):
            floor = count if step == size else floor
            point = order[min(step, 2 * size - 2 - step)]
            while count > floor and (x[count - 1] - x[count - 2]) * (
                all_y[point] - y[count - 2]
            ) <= (y[count - 1] - y[count - 2]) * (all_x[point] - x[count - 2]):
                count -= 1
            x[count], y[count], count = all_x[point], all_y[point], count + 1
        areas[0, shape] = 0
        for i in range(count - 1):
            areas[0, shape] += (x[i] * y[i + 1] - x[i + 1] * y[i]) / 2
        areas[1, shape] = np.pi * _smallest_circle(x, y, count)


@compiled(error_model="numpy")
def _smallest_circle(x: Floats, y: Floats, count: int) -> float:
    """The squared radius, by Welzl's method: a point outside the circle so far is on the next."""
    state = 1
    for i in range(1, count):  # the method is quick only on points in no particular order
        state = state * 48271 % 2147483647
        j = state % (i + 1)
        x[i], x[j], y[i], y[j] = x[j], x[i], y[j], y[i]
    east, north, square, slack = x[0], y[0], 0.0, 1 + 1e-10
    for i in range(1, count):
        if (x[i] - east) ** 2 + (y[i] - north) ** 2 <= square * slack:
            continue
        east, north, square = x[i], y[i], 0.0
        for j in range(i):
            if (x[j] - east) ** 2 + (y[j] - north) ** 2 <= square * slack:
                continue
            ax, ay = x[j] - x[i], y[j] - y[i]
            east, north, square = x[i] + ax / 2, y[i] + ay / 2, (ax * ax + ay * ay) / 4
            for k in range(j):
                if (x[k] - east) ** 2 + (y[k] - north) ** 2 > square * slack:
                    bx, by = x[k] - x[i], y[k] - y[i]
                    along = (bx * (bx - ax) + by * (by - ay)) / (ax * by - ay * bx)
                    dx, dy = (ax - along * ay) / 2, (ay + along * ax) / 2
                    east, north, square = x[i] + dx, y[i] + dy, dx * dx + dy * dy
    return square
