"""Find the rows that a model can fit only with an infinite parameter, and the terms it cannot fit.

A direction z = X gamma + Z delta separates the data if z is zero wherever the count is positive,
and nowhere above zero. The likelihood then rises for ever along it, as the rows where z is below
zero approach a mean of zero.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from citybook.common.arrays import Floats, Integers
from citybook.flows.effects import Layout, Mask, gram, residualise

_NEGLIGIBLE_VARIANCE = 1e-12
_NEGLIGIBLE = 1e-6
_CLEAR = 1e-4
_FIRST_ROWS = 30_000


@dataclass(frozen=True)
class Separation:
    """`rows` marks the separated rows; `collinear` and `separating` mark terms with no estimate.

    `component` numbers the groups of effects that the other rows connect, and `blocked` lists
    the ordered pairs of groups between which only separated rows run. `directions` holds
    gamma and delta for each separating direction that involves a predictor.
    """

    rows: Mask
    collinear: Mask
    separating: Mask
    component: Integers
    blocked: Integers
    directions: list[tuple[Floats, Floats]]

    @property
    def estimable(self) -> Mask:
        """The terms that get a coefficient."""
        return ~(self.collinear | self.separating)

    def limit(self, log_mean: Floats, columns: Floats, start: Integers, end: Integers) -> Floats:
        """Minus infinity for rows like the separated ones, and NaN where the data are silent.

        `start` and `end` are the positions of each row's two effects.
        """
        limited = log_mean
        for gamma, delta in reversed(self.directions):
            along = gamma @ columns + delta[start] + delta[end]
            limited = np.select([along < -_CLEAR, along > _CLEAR], [-np.inf, np.nan], limited)
        apart = self.component[start] != self.component[end]
        link = self.component[start[apart]] * len(self.component) + self.component[end[apart]]
        limited[apart] = np.where(np.isin(link, self.blocked), -np.inf, np.nan)
        return limited


def find_separation(layout: Layout, count: Floats, columns: Floats) -> Separation:
    """Search exactly: by the graph of the positive counts, then if need be by a linear program."""
    positive = count > 0
    component = layout.components(positive)
    rows = _one_way_links(layout, component)
    collinear, separating = np.zeros((2, len(columns)), bool)
    directions: list[tuple[Floats, Floats]] = []
    if not _plainly_independent(layout, columns, positive):
        residuals, explained = residualise(layout, columns, positive.astype(float))
        spread = gram(residuals, positive) / positive.sum()
        collinear = _dependent_on(layout, columns, ~rows)
        variances, axes = np.linalg.eigh(spread[~collinear][:, ~collinear])
        free = np.eye(len(columns))[:, ~collinear] @ axes[:, variances < _NEGLIGIBLE_VARIANCE]
        along = free.T @ residuals
        while len(along) and (found := _separate(layout, component, along, ~positive & ~rows)):
            weights, levels, more = found
            rows |= more
            directions.append((free @ weights, levels - free @ weights @ explained))
        separating[~collinear] = _dependent_on(layout, columns[~collinear], ~rows)
    if component.any():
        component = layout.components(~rows)
    start, end = (
        component[layout.origin[rows]],
        component[layout.destination[rows] + layout.origins],
    )
    blocked = np.unique(start * len(component) + end)
    return Separation(rows, collinear, separating, component, blocked, directions)


def dependent_terms(covariance: Floats) -> Mask:
    """The standardised columns that add nothing to the earlier ones, given their covariances."""
    remaining, dependent = covariance.copy(), np.zeros(len(covariance), bool)
    for term in range(len(covariance)):
        dependent[term] = remaining[term, term] < _NEGLIGIBLE_VARIANCE
        if not dependent[term]:
            remaining -= np.outer(remaining[term], remaining[term]) / remaining[term, term]
    return dependent


def _plainly_independent(layout: Layout, columns: Floats, positive: Mask) -> bool:
    """Whether the first rows with trips already pin down every term, which spares a full search."""
    first = np.flatnonzero(positive[:_FIRST_ROWS])
    if not len(first):
        return False
    sides = (layout.origin, layout.destination)
    start, end = (np.unique(side[first], return_inverse=True)[1] for side in sides)
    corner = Layout(start, end, int(start.max()) + 1, int(end.max()) + 1)
    residuals, _ = residualise(corner, columns[:, first], np.ones(len(first)))
    return bool(
        (np.linalg.eigvalsh(gram(residuals) / positive.sum()) > 100 * _NEGLIGIBLE_VARIANCE).all()
    )


def _dependent_on(layout: Layout, columns: Floats, kept: Mask) -> Mask:
    residuals, _ = residualise(layout, columns, kept.astype(float))
    return dependent_terms(gram(residuals, kept) / kept.sum())


def _one_way_links(layout: Layout, component: Integers) -> Mask:
    """Zeros that the effects alone separate, such as all those of a place with no trips.

    A group that positive counts connect can raise its origins and lower its destinations by one
    amount. A zero between two groups can be driven down unless a chain of zeros leads back.
    """
    if not component.any():
        return np.zeros(len(layout.origin), bool)
    start, end = component[layout.origin], component[layout.destination + layout.origins]
    apart = start != end
    graph = sparse.csr_array(
        (np.ones(apart.sum()), (start[apart], end[apart])), shape=(component.max() + 1,) * 2
    )
    cycle = connected_components(graph, connection="strong")[1]
    return cycle[start] != cycle[end]


def _separate(
    layout: Layout, component: Integers, along: Floats, candidates: Mask
) -> tuple[Floats, Floats, Mask] | None:
    """A mix of the rows of `along` and of group levels that is below zero on some candidates."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    start, end = component[layout.origin], component[layout.destination + layout.origins]
    live = candidates & ((np.abs(along) > _NEGLIGIBLE).any(axis=0) | (start != end))
    if not live.any():
        return None
    distinct = np.unique(np.vstack([start, end, along.round(9)])[:, live], axis=1)
    groups = sparse.eye_array(component.max() + 1, format="csr")
    shifts = groups[distinct[0].astype(int)] - groups[distinct[1].astype(int)]
    matrix = sparse.hstack([sparse.csr_array(distinct[2:].T), shifts])
    # Only the direction matters, so bounds lose nothing, and they keep rounding errors small.
    reach = np.repeat([1.0, 1e3], [len(along), groups.shape[0]])
    below = LinearConstraint(matrix, -1, _NEGLIGIBLE / 10)
    best = milp(matrix.sum(axis=0), constraints=below, bounds=Bounds(-reach, reach))
    if best.x is None:
        return None
    weights, levels = np.split(best.x, [len(along)])
    separated = live & (weights @ along + levels[start] - levels[end] < -_CLEAR)
    signs = np.repeat([1, -1], [layout.origins, layout.destinations])
    return (weights, signs * levels[component], separated) if separated.any() else None
