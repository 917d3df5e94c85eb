"""Logistic regression with crossed effects of raters and items, by Laplace's approximation.

The logit is η = xβ + Zb. The columns of Z are the raters, then the items, and each effect in b is
normal with its own factor's variance τ = σ². With Q = diag(1/τ), W = diag(p(1 − p)) and b at its
mode, the log-likelihood is about

    Σ log P(y | η) − b'Qb / 2 + (log det Q − log det H) / 2,    H = Q + Z'WZ.

Each row has one rater, so the raters' block of H is diagonal. It is eliminated, and only the items'
block is factorised. Where items outnumber raters, and each row has one, they swap roles.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import LinearOperator, cg

from citybook.common.errors import InputError
from citybook.ratings.logistic import chance_of, odds_of
from citybook.ratings.newton import Point
from citybook.ratings.quadrature import kernel

MOST_ITEMS = 10_000
"""The factorised block is dense, and takes 800 MB at this size."""

_LEAST_VARIANCE = 1e-9


@dataclass(frozen=True)
class CrossedPoint(Point):
    """Also each effect's posterior mean, its `slopes` in the parameters, and three `variances`.

    Those are its variance if every other effect were known, if all but the raters' were, and if
    none were. `with_mean` is its covariance with the mean of the last factor's effects. The
    effects are in the order of the factors.
    """

    means: np.ndarray
    slopes: np.ndarray
    variances: np.ndarray
    with_mean: np.ndarray


class Precision:
    """H = [[D, B], [B', A]] for Z = [first, second], in which D is diagonal.

    It keeps C = D⁻¹B, which is sparse, and the inverse of the Schur complement M = A − B'C.
    """

    def __init__(self, first: sparse.csr_array, second: sparse.csr_array) -> None:
        (rows, self.split), size = first.shape, second.shape[1]
        if size > MOST_ITEMS:
            raise InputError(
                f"There are {size:,} items or streets to fit together, and the limit is "
                f"{MOST_ITEMS:,}. Merge short streets, or take one district or kind at a time."
            )
        self._first, self._second = first, second
        # Each entry of `second` adds to one entry of B, in the row of its rater.
        self._to_pairs = sparse.csr_array((rows, 0))
        pairs = np.empty(0, dtype=np.int64)
        if self.split and size:
            owners = np.repeat(first.indices.astype(np.int64), np.diff(second.indptr))
            pairs, slots = np.unique(owners * size + second.indices, return_inverse=True)
            self._to_pairs = sparse.csr_array((second.data, slots.astype(np.int32), second.indptr))
        self._owners, columns = np.divmod(pairs, max(size, 1))
        starts = self._owners.searchsorted(np.arange(self.split + 1))
        shape = (self.split, size)
        self._coupling = sparse.csr_array((np.zeros(len(pairs)), columns, starts), shape=shape)
        self._diagonal = np.empty(0)
        self._inverse = np.zeros((size, size))  # its upper triangle alone

    def update(
        self, weights: np.ndarray, prior: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Factorise H. Gives log det H, each row's leverage z'H⁻¹z, and the effects' variances."""
        coupling, second, block = self._coupling, self._second, self._inverse
        diagonal = self._diagonal = prior[: self.split] + weights @ self._first
        coupling.data[:] = (weights @ self._to_pairs) / diagonal[self._owners]
        block[:] = 0
        np.fill_diagonal(block, prior[self.split :])
        _add_outer_products(*_parts(second), weights, block)
        alone = block.diagonal().copy()
        _add_outer_products(*_parts(coupling), -diagonal, block)
        with_raters, log_determinant = block.diagonal().copy(), np.log(diagonal).sum()
        if len(block):
            lapack.dpotrf(block.T, lower=True, overwrite_a=True, clean=False)
            log_determinant += 2 * np.log(block.diagonal()).sum()
            lapack.dpotri(block.T, lower=True, overwrite_c=True)
        through, squares = _row_products(*_parts(coupling), block)
        own = 1 / diagonal + squares
        leverage = self._first @ own - 2 * (self._to_pairs @ through)
        leverage += _row_products(*_parts(second), block)[1]
        variances = [[1 / diagonal, 1 / alone], [own, 1 / with_raters], [own, block.diagonal()]]
        return log_determinant, leverage, np.array([np.concatenate(v) for v in variances])

    def solve(self, right: np.ndarray) -> np.ndarray:
        """H⁻¹ times a vector, or times each column of a matrix."""
        top, bottom = right[: self.split], right[self.split :]
        if len(bottom):
            product = blas.dsymv if right.ndim == 1 else blas.dsymm
            bottom = product(1.0, self._inverse.T, bottom - self._coupling.T @ top, lower=True)
        return np.concatenate([(top.T / self._diagonal).T - self._coupling @ bottom, bottom])


class CrossedLikelihood:
    """The log-likelihood as a function of β, then each factor's σ. It remembers its last mode.

    The gradient is exact, and the Hessian close. For the spreads it is the average information.
    """

    def __init__(
        self, design: np.ndarray, events: np.ndarray, factors: list[sparse.csr_array]
    ) -> None:
        self._design, self._events, self._factors = design, events, factors
        sizes = [factor.shape[1] for factor in factors]
        simple = [index for index, factor in enumerate(factors) if factor.nnz == len(events)]
        order = sorted(simple, key=sizes.__getitem__)[-1:]
        blocks = [sparse.csr_array((len(events), 0))] * (not order)
        order += [index for index in range(len(factors)) if index not in order]
        blocks += [factors[index] for index in order] + [sparse.csr_array((len(events), 0))]
        self._precision = Precision(*blocks[:2])
        self._effects = sparse.hstack([factors[index] for index in order], format="csr")
        self._squares = self._effects if len(simple) == len(factors) else self._effects.power(2)
        self._factor_of = np.repeat(order, [sizes[index] for index in order])
        self._last: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def start(self, plain: np.ndarray) -> np.ndarray:
        """A first guess, from how far each effect's residuals under a plain fit exceed chance."""
        chances, variances = chance_of(self._design @ plain), []
        for factor in self._factors:
            expected = (chances * (1 - chances)) @ factor.power(2)
            excess = ((self._events - chances) @ factor) ** 2 - expected
            variances.append(np.clip(excess.sum() / (expected @ expected), 0.04, 2))
        # Effects flatten the average curve by about this factor.
        return np.sqrt(1 + 0.3 * sum(variances)) * np.append(plain, np.sqrt(variances))

    def __call__(self, parameters: np.ndarray) -> CrossedPoint:
        design, effects, terms = self._design, self._effects, self._design.shape[1]
        spreads = parameters[terms:]
        prior = 1 / (spreads**2 + _LEAST_VARIANCE)[self._factor_of]
        modes, chances, height = self._mode(design @ parameters[:terms], prior, parameters)
        weights, residuals = chances * (1 - chances), self._events - chances
        log_determinant, leverage, variances = self._precision.update(weights, prior)
        value = height + (np.log(prior).sum() - log_determinant) / 2

        # W moves with η, and so does log det H: directly, and through the mode.
        skew = weights * (1 - 2 * chances)
        tilt = -leverage * skew / 2
        adjoint, scores = self._precision.solve(tilt @ effects), residuals @ effects
        echo = effects @ adjoint
        by_term = (residuals + tilt - weights * echo) @ design
        by_effect = (scores**2 - prior * (1 - prior * variances[2])) / 2 + prior * adjoint * scores
        by_variance = np.bincount(self._factor_of, by_effect)
        gradient = np.append(by_term, 2 * spreads * by_variance)
        # The second derivative of log det H, taking H to be diagonal where it is squared.
        bend = leverage * weights * (1 - 6 * weights) / 2 + skew * echo
        own = variances[0] * (skew @ self._squares)
        lost = ((leverage * skew) ** 2 / 2 - bend) @ self._squares + own**2 / 2
        del chances, residuals, tilt, leverage, echo  # each is as long as the data

        hessian, slopes = self._curvature(spreads, scores, weights, skew, bend, variances[0])
        hessian[terms:, terms:] += 2 * np.diag(by_variance)
        self._last = parameters, modes, slopes

        # No posterior is quite normal. These are the first corrections to its mean and variance.
        means = modes + adjoint
        variances[2] *= np.exp((variances[2] * lost).clip(-1, 1))
        is_item = self._factor_of == len(spreads) - 1
        with_mean = self._precision.solve(is_item / is_item.sum())
        back = np.argsort(self._factor_of, kind="stable")
        posterior = means[back], slopes[back], variances[:, back], with_mean[back]
        return CrossedPoint(parameters, value, gradient, hessian, *posterior)

    def _curvature(
        self,
        spreads: np.ndarray,
        scores: np.ndarray,
        weights: np.ndarray,
        skew: np.ndarray,
        bend: np.ndarray,
        alone: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The Hessian, less the part that comes from τ = σ², and the slopes of the mode."""
        effects, terms = self._effects, self._design.shape[1]
        # A spread acts like one more term, whose value in each row is ∂η/∂σ.
        growth = 2 * scores[:, None] * np.diag(spreads)[self._factor_of]
        columns = [*self._design.T, *(effects @ column for column in growth.T)]
        slopes = -self._precision.solve(np.transpose([(weights * c) @ effects for c in columns]))
        hessian, swells = np.empty((len(columns),) * 2), np.zeros_like(slopes)
        for index, column in enumerate(columns):
            motion = column + effects @ slopes[:, index]
            pull = weights * motion
            hessian[index] = 0
            if index < terms:  # where the curvature of log det H matters to standard errors
                pull += bend * motion
                hessian[index] = -((bend * motion) @ effects) @ slopes
                swells[:, index] = alone * ((skew * motion) @ self._squares)
            hessian[index] -= [pull @ other for other in columns]
        hessian = np.triu(hessian) + np.triu(hessian, 1).T + swells.T @ swells / 2
        hessian[terms:, :] *= np.sqrt(0.5)
        hessian[:, terms:] *= np.sqrt(0.5)
        slopes[:, terms:] += growth
        return hessian, slopes

    def _mode(
        self, fixed: np.ndarray, prior: np.ndarray, parameters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The b that maximises Σ log P(y | η) − b'Qb / 2, the chances there, and that maximum."""
        effects, signs = self._effects, 1 - 2 * self._events

        def at(modes: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
            hits = 1 / (1 + odds_of(signs * (fixed + effects @ modes)))
            return modes, 1 - self._events - signs * hits, np.log(hits).sum() - prior @ modes**2 / 2

        guess = np.zeros(len(prior))
        if self._last:
            before, modes, slopes = self._last
            guess = modes + (slopes @ (parameters - before)).clip(-1, 1)
        modes, chances, height = at(guess)
        for _ in range(100):
            slope = (self._events - chances) @ effects - prior * modes
            step = self._newton_step(slope, chances * (1 - chances), prior)
            promise = step @ slope
            while (trial := at(modes + step))[2] < height - 1e-7 - 1e-12 * abs(height):
                step /= 2
            modes, chances, height = trial
            if not promise > 1e-5:
                break
        return modes, chances, height

    def _newton_step(self, slope: np.ndarray, weights: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """H⁻¹ slope by conjugate gradients, which the last H that was factorised speeds up."""
        effects, shape = self._effects, (len(prior),) * 2
        exact = LinearOperator(
            shape, lambda step: prior * step + (weights * (effects @ step)) @ effects, dtype=float
        )
        if self._last:
            rough = LinearOperator(shape, self._precision.solve, dtype=float)
        else:
            rough = sparse.diags_array(1 / (prior + weights @ self._squares))
        return cg(exact, slope, rtol=1e-3, maxiter=200, M=rough)[0]


def _parts(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One type for the indices, so that the loops below are compiled once."""
    starts, columns = (np.asarray(part, np.int32) for part in (matrix.indptr, matrix.indices))
    return starts, columns, matrix.data


@kernel
def _add_outer_products(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add Σ weight × row' row to the upper triangle. Each sparse row's columns are sorted."""
    for row in range(len(starts) - 1):
        end = starts[row + 1]
        for first in range(starts[row], end):
            line, scaled = total[columns[first]], weights[row] * values[first]
            for second in range(first, end):
                line[columns[second]] += scaled * values[second]


@kernel
def _row_products(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each sparse row r and a symmetric U: the entries of Ur where r has any, and r'Ur."""
    products, squares = np.zeros(len(values)), np.zeros(len(starts) - 1)
    for row in range(len(starts) - 1):
        end = starts[row + 1]
        for first in range(starts[row], end):
            line, value = upper[columns[first]], values[first]
            total = products[first] + line[columns[first]] * value
            for second in range(first + 1, end):
                total += line[columns[second]] * values[second]
                products[second] += line[columns[second]] * value
            products[first] = total
            squares[row] += total * value
    return products, squares
