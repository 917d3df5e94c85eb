"""The linear algebra of origin and destination effects, without a column for each.

Z is the matrix of indicators that gives each row its origin's and its destination's effect. A
vector of effects lists the origins first. Several vectors are stacked as rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from citybook.common.arrays import Floats, Integers

type Mask = NDArray[np.bool_]

# Adding a constant to the origins and taking it from the destinations changes nothing, so Z'WZ is
# singular. This much damping makes it solvable, and does not move the maximum.
_DAMPING = 1e-12
_MOST_PLACES_TO_FACTORISE = 400
_SMALL_GRID = 250_000
_SAMPLE_STRIDE = 17


@dataclass(frozen=True)
class Layout:
    """The origin and destination of each row, as codes. The rows are sorted by origin."""

    origin: Integers
    destination: Integers
    origins: int
    destinations: int

    @property
    def effects(self) -> int:
        """The length of a vector of effects."""
        return self.origins + self.destinations

    @cached_property
    def _starts(self) -> Integers:
        return np.searchsorted(self.origin, np.arange(self.origins + 1))

    @cached_property
    def _is_grid(self) -> bool:
        """Whether the rows are every pair once, in order, so that they reshape to a matrix."""
        return len(self.origin) == self.origins * self.destinations and bool(
            (np.diff(self._starts) == self.destinations).all()
            and (self.destination.reshape(self.origins, -1) == np.arange(self.destinations)).all()
        )

    def matrix(self, values: Floats) -> Floats | sparse.csr_array:
        """The rows' values as a matrix of origins by destinations."""
        shape = (self.origins, self.destinations)
        if self._is_grid:
            return values.reshape(shape)
        return sparse.csr_array((values, self.destination, self._starts), shape=shape)

    def totals(self, values: Floats) -> Floats:
        """Z'v: the sum of the values at each origin and at each destination."""
        leaving, has_rows = np.zeros(self.origins), np.diff(self._starts) > 0
        leaving[has_rows] = np.add.reduceat(values, self._starts[:-1][has_rows], dtype=float)
        return np.concatenate([leaving, np.ones(self.origins) @ self.matrix(values)])

    def add(self, effects: Floats, to: Floats) -> Floats:
        """Add Ze, the two effects of each row, to a vector of rows, in place."""
        at_origin, at_destination = np.split(effects, [self.origins])
        if self._is_grid:
            grid = to.reshape(self.origins, -1)
            grid += at_origin[:, None]
            grid += at_destination
        else:
            to += np.repeat(at_origin, np.diff(self._starts))
            to += at_destination.take(self.destination)
        return to

    def rows_from(self, origins: Integers) -> Integers:
        """The rows that start at these origins."""
        return np.concatenate([np.arange(*self._starts[place : place + 2]) for place in origins])

    def components(self, linked: Mask) -> Integers:
        """Number the groups of effects that the chosen rows connect."""
        # In a dense table a few of the rows already connect everything.
        for rows in slice(None, None, _SAMPLE_STRIDE), slice(None):
            ends = self.destination[rows][linked[rows]] + self.origins
            starts = np.searchsorted(self.origin[rows][linked[rows]], np.arange(self.effects + 1))
            graph = sparse.csr_array((np.ones(len(ends)), ends, starts), shape=(self.effects,) * 2)
            groups, group = connected_components(graph, directed=False)
            if groups == 1:
                break
        return group.astype(np.intp)

    def subset(self, kept: Mask) -> Layout:
        """The same places, with fewer rows."""
        return Layout(self.origin[kept], self.destination[kept], self.origins, self.destinations)


class Information:
    """Z'WZ + P, for row weights W and prior precisions P, and the solution of equations in it.

    Each side's own block is diagonal, so the longer side is eliminated exactly. What remains is
    factorised if it is small, and otherwise solved by conjugate gradients.
    """

    def __init__(self, layout: Layout, weight: Floats, precision: Floats | float = 0.0) -> None:
        diagonal = layout.totals(weight) + precision
        self.diagonal = np.where(diagonal > 0, diagonal * (1 + _DAMPING), 1.0)
        link = layout.matrix(weight)
        cells = layout.origins * layout.destinations
        if sparse.issparse(link) and cells <= max(3 * len(weight), _SMALL_GRID):
            link = link.toarray()  # type: ignore[union-attr]
        self._long, self._short = slice(layout.origins), slice(layout.origins, None)
        if layout.destinations > layout.origins:
            self._long, self._short, link = self._short, self._long, link.T
        self._link = link

    def times(self, effects: Floats) -> Floats:
        """(Z'WZ + P) e, for each row e."""
        product = effects * self.diagonal
        product[:, self._long] += effects[:, self._short] @ self._link.T
        product[:, self._short] += effects[:, self._long] @ self._link
        return product

    def solve(self, right: Floats, tolerance: float = 1e-10) -> Floats:
        """The effects e for which (Z'WZ + P) e is each row of `right`."""
        link, long = self._link, self.diagonal[self._long]
        reduced = right[:, self._short] - (right[:, self._long] / long) @ link
        solution = np.empty_like(right)
        if isinstance(link, np.ndarray) and link.shape[1] <= _MOST_PLACES_TO_FACTORISE:
            scaled = link / np.sqrt(long)[:, None]
            complement = np.diag(self.diagonal[self._short]) - scaled.T @ scaled
            solution[:, self._short] = np.linalg.solve(complement, reduced.T).T
        else:
            solution[:, self._short] = self._conjugate_gradients(reduced, tolerance)
        solution[:, self._long] = (right[:, self._long] - solution[:, self._short] @ link.T) / long
        return solution

    def _conjugate_gradients(self, right: Floats, tolerance: float) -> Floats:
        """SciPy's takes one right side at a time; this shares each pass over the weights."""
        link, long, short = self._link, self.diagonal[self._long], self.diagonal[self._short]
        solution, residual, direction = np.zeros_like(right), right.copy(), right / short
        size = np.vecdot(residual, direction)
        goal = tolerance**2 * size + 1e-26 * short.sum()  # the second term is rounding error
        for _ in range(10 * len(short)):
            if not (busy := size > goal).any():
                break
            along = direction[busy]
            image = along * short - (along @ link.T / long) @ link
            length = (size[busy] / np.vecdot(along, image))[:, None]
            solution[busy] += length * along
            residual[busy] -= length * image
            scaled = residual[busy] / short
            smaller = np.vecdot(residual[busy], scaled)
            direction[busy] = scaled + (smaller / size[busy])[:, None] * along
            size[busy] = smaller
        return solution


def residualise(
    layout: Layout, columns: Floats, weight: Floats, near: Floats | None = None
) -> tuple[Floats, Floats]:
    """What weighted least squares on the effects leaves of each column, and the effects it fits.

    Effects that are already `near` the answer need only a correction.
    """
    totals = np.array([layout.totals(weight * column) for column in columns])
    totals, information = totals.reshape(-1, layout.effects), Information(layout, weight)
    if near is None:
        explained = information.solve(totals)
    else:
        explained = near + information.solve(totals - information.times(near), 1e-4)
    residuals = columns.copy()
    for residual, effects in zip(residuals, explained, strict=True):
        layout.add(-effects, residual)
    return residuals, explained


def gram(columns: Floats, weight: Floats | Mask | float = 1.0) -> Floats:
    """X'WX. For a few long columns, dot products are much quicker than a matrix product."""
    products = [np.vecdot(columns, weight * column) for column in columns]
    return np.reshape(products, (len(columns), len(columns)))
