"""Many plane polygons in one array, and what each one's edges give in closed form.

A point of the plane is the complex number x + iy.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike

from citybook.common.arrays import Floats, Integers


@dataclass(frozen=True)
class Outlines:
    """The rings of many shapes, end to end, each with its closing point.

    Shape k has the `points` from `starts[k]` up to `starts[k + 1]`. `weights[i]` is the density
    to the left of the edge from point i to the next, less that to its right: 1 or -1 for bare
    ground, and 0 for the jump from one ring to the next.
    """

    points: Floats
    starts: Integers
    weights: Floats

    @classmethod
    def of(cls, shapes: ArrayLike, points: Floats | None = None) -> Outlines:
        """The outlines of polygons or multipolygons, whichever way their rings run.

        `points`, if given, stand in for the shapes' own coordinates.
        """
        if points is None:
            points = shapely.get_coordinates(shapes).view(complex)[:, 0]
        lengths, is_shell = _rings(np.asarray(shapes))
        firsts = lengths.cumsum() - lengths
        sweeps = _cross(points - points[firsts].repeat(lengths), _edges(points))
        sides = np.sign(np.add.reduceat(sweeps, firsts)) * np.where(is_shell, 1, -1)
        weights = sides.repeat(lengths)
        weights[firsts - 1] = 0
        return cls(points, np.append(0, shapely.get_num_coordinates(shapes).cumsum()), weights)

    @cached_property
    def sizes(self) -> Integers:
        """The number of points in each shape."""
        return np.diff(self.starts)

    @cached_property
    def mass(self) -> Floats:
        """Each shape's area, times its density."""
        return self.total(self._triangles[0])

    @cached_property
    def centroid(self) -> Floats:
        """The point on which each shape would balance."""
        masses, middles = self._triangles
        return self.points[self.starts[:-1]] + self.total(masses * middles) / self.mass

    @property
    def perimeter(self) -> Floats:
        """The length of each shape's rings."""
        return self.total(np.abs(_edges(self.points)) * (self.weights != 0))

    def total(self, values: Floats) -> Floats:
        """The sum over each shape of a value for each point."""
        return np.add.reduceat(values, self.starts[:-1])

    def mean_distance_to(self, centres: Floats) -> Floats:
        """The mean distance from a point of each shape to its centre.

        Each edge makes a triangle with the centre. If the edge's line passes at a signed `height`
        h, and a point of it lies s `along` the line at distance r, the triangle contributes

            (h / 6) [s r + h² asinh(s / |h|)]

        taken between the edge's ends.
        """
        edges = _edges(self.points)
        lengths = np.abs(edges)
        turned = (self.points - centres.repeat(self.sizes)).conj() * edges
        along, height = np.array([turned.real, turned.imag]) / np.maximum(lengths, 1e-100)
        ends = np.array([along, along + lengths])
        angle = np.arcsinh(ends / np.maximum(np.abs(height), 1e-100))
        start, end = ends * np.sqrt(ends**2 + height**2) + height**2 * angle
        return self.total(self.weights * height * (end - start)) / (6 * self.mass)

    @cached_property
    def _triangles(self) -> tuple[Floats, Floats]:
        """The mass and the middle of each edge's triangle with its shape's first point."""
        points = self.points - self.points[self.starts[:-1]].repeat(self.sizes)
        edges = _edges(points)
        return self.weights * _cross(points, edges) / 2, (2 * points + edges) * (1 / 3)


class Dots(Outlines):
    """Groups of separate points, whose `weights` are their masses."""

    def mean_distance_to(self, centres: Floats) -> Floats:
        """The mean distance from the points of each group to its centre."""
        distances = np.abs(self.points - centres.repeat(self.sizes))
        return self.total(self.weights * distances) / self.mass

    @cached_property
    def _triangles(self) -> tuple[Floats, Floats]:
        return self.weights, self.points - self.points[self.starts[:-1]].repeat(self.sizes)


def _rings(shapes: np.ndarray) -> tuple[Integers, np.ndarray]:
    """The number of points in each ring, and whether it is an outer one."""
    # Most shapes are one ring, and are spared being taken apart.
    lengths = shapely.get_num_coordinates(shapes)
    plain = (shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON) & (
        shapely.get_num_interior_rings(shapes) == 0
    )
    parts, owner = shapely.get_parts(shapes[~plain], return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    order = np.argsort([*np.flatnonzero(plain), *np.flatnonzero(~plain)[owner[part]]], stable=True)
    lengths = np.append(lengths[plain], shapely.get_num_coordinates(rings))[order]
    is_shell = np.append(plain[plain], np.diff(part, prepend=-1) > 0)[order]
    return lengths[lengths > 0], is_shell[lengths > 0]


def _edges(points: Floats) -> Floats:
    return np.diff(points, append=points[-1:])


def _cross(first: Floats, second: Floats) -> Floats:
    return first.real * second.imag - first.imag * second.real
