"""One model of yes or no, stars, items and streets, on arrays.

    logit P(y > k) = xβ + u[rater] + Σ share × v[item] − cut[k],    cut[0] = 0

With a = η − cut[k − 1] and b = η − cut[k], a rating of k has the probability

    expit(a) − expit(b) = expit(a) × expit(−b) × (1 − exp(b − a)).

So it is two yes-or-no answers, "above k − 1" and "not above k", times a factor that depends on the
cuts alone. Every solver here is therefore a solver of yes or no. The parameters are β, the cuts
after the first, then the raters' σ and the items' σ.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from citybook.ratings.logistic import logistic_likelihood, odds_of
from citybook.ratings.newton import Point, covariance, maximise

USUAL_NODES, MOST_NODES = 16, 100
_NORMAL_GRID = np.linspace(-7, 7, 71)
_NORMAL_SHARES = np.exp(-(_NORMAL_GRID**2) / 2) / np.exp(-(_NORMAL_GRID**2) / 2).sum()


@dataclass(frozen=True)
class RatedSample:
    """The rows that a model is fitted to, sorted by rater. `rows` are their places in the table.

    `events` are places on a scale of so many `steps`, and `shares` has a column for each item.
    """

    matrix: np.ndarray
    events: np.ndarray
    raters: np.ndarray | None
    rows: np.ndarray
    shares: sparse.csr_array | None = None
    steps: int = 2
    weights: np.ndarray | None = None

    @property
    def cuts(self) -> slice:
        """Where the cuts lie among the parameters."""
        return slice(self.matrix.shape[1], self.matrix.shape[1] + self.steps - 2)

    def subset(self, keep: np.ndarray) -> RatedSample:
        parts = (self.matrix, self.events, self.raters, self.rows, self.shares, self.weights)
        *kept, weights = (None if part is None else part[keep] for part in parts)
        return RatedSample(*kept, self.steps, weights)  # type: ignore[arg-type,call-arg]

    def thinned(self, most: int) -> RatedSample:
        """At most so many rows, spread evenly over the ratings and the raters."""
        order = np.argsort(self.events, kind="stable")
        places = (np.arange(count := min(most, len(order))) + 0.5) * len(order) / count
        return self.subset(np.sort(order[places.astype(int)]))

    def as_answers(self) -> RatedSample:
        """A row for each yes-or-no answer, with a term for each cut after the first."""
        if self.steps == 2:
            return self
        is_inner = (self.events > 0) & (self.events < self.steps - 1)
        owners = np.repeat(np.arange(len(is_inner)), 1 + is_inner)
        rows = replace(self, matrix=self.matrix[:, :0]).subset(owners)
        cut = np.maximum(rows.events - 1, 0) + (np.diff(owners, prepend=-1) == 0)
        terms = self.matrix.shape[1]
        matrix = np.empty((len(owners), terms + self.steps - 2), order="F")
        for term, column in enumerate(matrix.T):
            column[:] = (
                self.matrix[owners, term] if term < terms else -1 * (cut == term - terms + 1)
            )
        return replace(rows, matrix=matrix, events=1.0 * (rows.events > cut), steps=2)

    def plain_start(self) -> np.ndarray:
        """The parameters that fit the share of each rating, and nothing else."""
        below = np.bincount(self.events.astype(int), minlength=self.steps).cumsum()[:-1]
        cuts = np.log(below / (len(self.events) - below))
        return np.append(-cuts[0] * self.matrix.mean(axis=0), cuts[1:] - cuts[0])


@dataclass(frozen=True)
class Effects:
    """The posterior of one factor's effects, by code. The last entry is a newcomer's."""

    spread: float = 0.0
    mean: Any = (0.0,)
    variance: Any = (0.0,)

    @classmethod
    def of(cls, spread: float, mean: np.ndarray, variance: np.ndarray) -> Effects:
        return cls(abs(spread), np.append(mean, 0), np.append(variance, spread**2))

    def at(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places = np.minimum(codes, len(self.mean) - 1)
        return np.take(self.mean, places), np.take(self.variance, places)


@dataclass(frozen=True)
class Solution:
    """A fit in the terms of a `Basis`. Under quadrature, `slots` finds each rater's nodes.

    Effects and predictions come from `point`, which is the `maximum` unless there are items.
    """

    point: Any
    maximum: Point
    converged: bool
    cuts: np.ndarray
    raters: Effects = Effects()
    items: Effects = Effects()
    slots: np.ndarray | None = None

    def logits(self, matrix: np.ndarray) -> np.ndarray:
        return matrix @ self.point.parameters[: matrix.shape[1]]

    def item_doubt(self, *, against_mean: bool = False) -> np.ndarray:
        """Each item's variance, allowing for errors in the parameters, with which it moves.

        An error that all the items share moves none of them `against_mean`.
        """
        point, own = self.point, slice(1 - len(self.items.mean), None)
        slopes, variance = point.slopes[own], point.variances[2, own]
        if against_mean:
            slopes = slopes - slopes.mean(axis=0)
            variance = variance - 2 * point.with_mean[own] + point.with_mean[own].mean()
        return variance + ((slopes @ covariance(point)) * slopes).sum(axis=1)

    def chances(
        self, logits: np.ndarray, raters: np.ndarray | None, shares: sparse.csr_array | None = None
    ) -> np.ndarray:
        """P(y > k) for each row and cut, averaged over what is known of its rater and items."""
        codes = np.full(len(logits), -1) if raters is None else raters
        centre, variance = self.raters.at(codes)
        if shares is not None:
            mean, doubt = self.items.at(np.arange(shares.shape[1]))
            centre, variance = centre + shares @ mean, variance + shares.power(2) @ doubt
        chances = np.empty((len(logits), len(self.cuts)))
        slots = np.full(len(codes), -1)
        if self.slots is not None:
            slots = self.slots[np.minimum(codes, len(self.slots) - 1)]
        grid, mass = (_NORMAL_GRID, _NORMAL_SHARES) if variance.any() else (np.zeros(1), np.ones(1))
        for first in range(0, len(logits), 2048):
            block = np.arange(first, min(first + 2048, len(logits)))
            exact, normal = block[slots[block] >= 0], block[slots[block] < 0]
            places = centre[normal, None] + np.sqrt(variance[normal, None]) * grid
            chances[normal] = self._average(logits[normal], places, mass)
            if len(exact):
                posterior = self.point.intercepts[slots[exact]], self.point.posterior[slots[exact]]
                chances[exact] = self._average(logits[exact], *posterior)
        return chances

    def _average(self, logits: np.ndarray, places: np.ndarray, mass: np.ndarray) -> np.ndarray:
        odds = odds_of(logits[:, None] + places)
        return np.transpose([(odds / (odds + c) * mass).sum(axis=1) for c in odds_of(self.cuts)])


def solve(
    sample: RatedSample, start: np.ndarray, *, nodes: int = USUAL_NODES, tolerance: float = 1e-10
) -> Solution:
    """Maximise the likelihood. With items, a `start` with no spreads is the plain fit."""
    likelihood, cuts = likelihood_of(sample, nodes), sample.cuts
    if sample.shares is not None:
        return _solve_with_items(sample, likelihood, start, max(tolerance, 1e-5))
    point, converged = maximise(likelihood, start, tolerance=tolerance)
    solution = Solution(point, point, converged, np.append(0, point.parameters[cuts]))
    if sample.raters is None:
        return solution
    mean = (point.posterior * point.intercepts).sum(axis=1)
    variance = (point.posterior * (point.intercepts - mean[:, None]) ** 2).sum(axis=1)
    is_present = np.bincount(sample.raters) > 0
    slots = np.append(np.where(is_present, is_present.cumsum() - 1, -1), -1)
    present = Effects.of(point.parameters[-1], mean, variance)
    return replace(solution, raters=Effects(present.spread, *present.at(slots)), slots=slots)


def _solve_with_items(
    sample: RatedSample, likelihood: ScaleLikelihood, start: np.ndarray, tolerance: float
) -> Solution:
    """The maximum, and the effects where the likelihood times the items' σ² is greatest.

    On few ratings the likeliest σ is often too small, or even zero, which would give every item an
    interval of no width. That product is Morris's adjustment, and it fades as ratings grow.
    """
    assert sample.shares is not None
    items = sample.shares.shape[1]
    power = min(2, (items - 1) / 2)  # with very few items, σ² would outgrow the likelihood

    def adjusted(parameters: np.ndarray) -> Point:
        if (spread := parameters[-1]) <= 0:
            return _impossible(parameters)
        point = likelihood(parameters)
        point.gradient[-1] += power / spread
        point.hessian[-1, -1] -= power / spread**2
        return replace(point, value=point.value + power * np.log(spread))

    start = likelihood.answers.start(start) if len(start) == sample.cuts.stop else start
    maximum, converged = maximise(likelihood, start, tolerance=tolerance, noise=1e-3, memory=1)
    point, spread, doubt = maximum, maximum.parameters[-1], covariance(maximum)[-1, -1]
    if doubt > (spread / 20) ** 2:
        start = np.append(maximum.parameters[:-1], np.sqrt(spread**2 + min(2 * power * doubt, 1)))
        point, _ = maximise(adjusted, start, tolerance=1e-4, noise=1e-3, memory=1)
    rater_spread = 0.0 if sample.raters is None else point.parameters[-2]
    return Solution(
        point,
        maximum,
        converged,
        np.append(0, point.parameters[sample.cuts]),
        Effects.of(rater_spread, point.means[:-items], point.variances[2, :-items]),
        Effects.of(point.parameters[-1], point.means[-items:], point.variances[2, -items:]),
    )


def likelihood_of(sample: RatedSample, nodes: int) -> ScaleLikelihood:
    """The log-likelihood: by Laplace with items, else by quadrature with raters."""
    rows = sample.as_answers()
    answers: Any
    if rows.shares is not None:
        from citybook.ratings.crossed import CrossedLikelihood

        raters = [] if rows.raters is None else [indicators(rows.raters)]
        answers = CrossedLikelihood(rows.matrix, rows.events, [*raters, rows.shares])
    elif rows.raters is not None:
        from citybook.ratings.intercepts import intercept_likelihood

        answers = intercept_likelihood(rows.matrix, rows.events, rows.raters, nodes)
    else:
        answers = logistic_likelihood(rows.matrix, rows.events, rows.weights)
    counts = np.bincount(sample.events.astype(int), sample.weights, sample.steps)
    return ScaleLikelihood(answers, sample.cuts, counts[1:-1])


def add_effects(sample: RatedSample, plain: np.ndarray, nodes: int | None) -> tuple[Solution, int]:
    """Go on from the plain fit. Without `nodes`, take as many as the third decimal needs."""
    if sample.shares is not None:
        return solve(sample, plain), 1
    # Intercepts with σ = 1 flatten the average curve by about this factor.
    start = np.append(1.16 * plain, 1.0)
    if nodes is not None:
        return solve(sample, start, nodes=nodes), nodes
    solution = solve(sample, start, tolerance=1e-8)
    for count in (2 * USUAL_NODES, 4 * USUAL_NODES, MOST_NODES):
        coarse = solution
        solution = solve(sample, coarse.point.parameters, nodes=count, tolerance=1e-7)
        if abs(solution.point.value - coarse.point.value) < 1e-3 + 2e-8 * len(sample.rows):
            break
    return solution, count


def indicators(codes: np.ndarray) -> sparse.csr_array:
    """A column for each code, with a 1 in each of its rows."""
    starts = np.arange(len(codes) + 1, dtype=np.int32)
    return sparse.csr_array((np.ones(len(codes)), codes.astype(np.int32), starts))


@dataclass(frozen=True)
class ScaleLikelihood:
    """That of the `answers`, plus log(1 − exp(−gap)) for the `counts` of ratings between cuts."""

    answers: Any
    cuts: slice
    counts: np.ndarray

    def __call__(self, parameters: np.ndarray) -> Any:
        cuts, counts = self.cuts, self.counts
        to_gaps = np.eye(len(counts)) - np.eye(len(counts), k=-1)
        if ((gaps := to_gaps @ parameters[cuts]) <= 0).any():
            return _impossible(parameters)
        point, slope = self.answers(parameters), 1 / np.expm1(np.minimum(gaps, 100))
        point.gradient[cuts] += (counts * slope) @ to_gaps
        point.hessian[cuts, cuts] -= (to_gaps.T * counts * slope * (1 + slope)) @ to_gaps
        return replace(point, value=point.value - counts @ np.log1p(slope))


def _impossible(parameters: np.ndarray) -> Point:
    size = len(parameters)
    return Point(parameters, -np.inf, np.zeros(size), np.full((size, size), np.nan))
