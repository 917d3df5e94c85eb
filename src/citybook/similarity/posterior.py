"""What PPCA believes about a row, given the entries that were observed.

The arrays here have one row of the table in each position of their last axis. NumPy then runs
each step of a small matrix's inversion over thousands of rows at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats, Integers

# Small enough to stay in the processor's cache. Rows with gaps of their own need more room.
_MIXED_ROWS, _ALIKE_ROWS = 2048, 8192
_COMMON_PATTERN = 128


class Parameters(NamedTuple):
    """The model `x = mean + loadings z + noise`: μ, W and σ²."""

    mean: Floats
    loadings: Floats
    noise_variance: float


@dataclass(frozen=True)
class Block:
    """Some rows of a table, with gaps as 0 in `values` and in `observed`.

    If the rows all have the same gaps, `observed` has one column, and so one matrix serves them.
    """

    rows: Integers
    values: Floats
    observed: Floats


def blocks(values: Floats) -> Iterator[Block]:
    """The rows that have any value, with those of each common pattern of gaps kept together."""
    seen = ~np.isnan(values)
    pattern = np.zeros(len(values), np.int64)
    for first in range(0, values.shape[1], 32):
        bits = np.zeros(len(values), np.int64)
        for column in seen.T[first : first + 32]:
            bits = bits << 1 | column
        pattern = pd.factorize(pattern << 32 | bits)[0]
    mixed = len(values)
    group = np.where(np.bincount(pattern)[pattern] >= _COMMON_PATTERN, pattern, mixed)
    usable = np.flatnonzero(seen.any(axis=1))
    usable = usable[np.argsort(group[usable], kind="stable")]
    for members in np.split(usable, np.flatnonzero(np.diff(group[usable])) + 1):
        alike = (group[members[:1]] != mixed).all()
        size = _ALIKE_ROWS if alike else _MIXED_ROWS
        for first in range(0, len(members), size):
            rows = members[first : first + size]
            chosen = np.ascontiguousarray(values.T[:, rows])
            gaps = np.isnan(chosen)
            np.putmask(chosen, gaps, 0)
            observed = ~gaps[:, :1] if alike else ~gaps
            yield Block(rows, chosen, observed.astype(float))


class Posterior:
    """The normal distribution of the components `z` of each row in a block.

    With `W` cut down to the row's observed variables, `M = W'W + σ²I`. The mean is
    `M⁻¹ W'(x - μ)` and the covariance is `σ² M⁻¹`.
    """

    def __init__(self, block: Block, parameters: Parameters) -> None:
        self.block, self.parameters = block, parameters
        mean, loadings, noise_variance = parameters
        size = loadings.shape[1]
        first, second = np.tril_indices(size)
        packed = (loadings[:, first] * loadings[:, second]).T @ block.observed
        packed[first == second] += noise_variance
        self.root, self.log_determinant = _inverse_root(packed, size)
        self.centred = block.values - mean[:, None] * block.observed
        self.half_solved, self.components = self._solve(loadings.T @ self.centred)

    @cached_property
    def gaps(self) -> Floats:
        """1 where an entry is missing."""
        return 1 - self.block.observed

    def log_likelihood(self) -> Floats:
        """The log density of each row's observed entries."""
        _, loadings, noise_variance = self.parameters
        seen = self.block.observed.sum(axis=0)
        unexplained = _squares(self.centred) - _squares(self.half_solved)
        spread = (seen - loadings.shape[1]) * np.log(noise_variance) + self.log_determinant
        return -(seen * np.log(2 * np.pi) + spread + unexplained / noise_variance) / 2

    def covariance(self) -> Floats:
        """The lower triangle of each covariance, packed row by row."""
        size, _, patterns = self.root.shape
        packed = np.empty((size * (size + 1) // 2, patterns))
        for k in range(size):
            out = packed[k * (k + 1) // 2 :][: k + 1]
            np.einsum("in,ijn->jn", self.root[k:, k], self.root[k:, : k + 1], out=out)
        packed *= self.parameters.noise_variance
        return packed

    def completed(self) -> Floats:
        """The rows with each gap filled by its posterior mean."""
        expected = self.parameters.mean[:, None] + self.parameters.loadings @ self.components
        return self.block.values + self.gaps * expected

    def doubt(self, projection: Floats) -> Floats:
        """The variance that the gaps leave in each score, for a projection with a row a score."""
        _, loadings, noise_variance = self.parameters
        variances = projection**2 @ self.gaps
        if self.gaps.any():
            for variance, axis in zip(variances, projection, strict=True):
                reach = (loadings.T * axis) @ self.gaps
                variance += _squares(np.einsum("ijn,jn->in", self.root, reach))
        return noise_variance * variances

    def surprise(self, draw: Floats) -> Floats:
        """What to add to `completed` to make it a posterior draw: zero except in the gaps.

        `draw` is a centred row drawn from the model. Hide it where the real row has gaps and
        impute it: the error made has just the distribution of the error in the real row.
        """
        loadings, observed = self.parameters.loadings, self.block.observed
        shared = draw.shape[1] == 1
        seen = (loadings * draw).T @ observed if shared else loadings.T @ (observed * draw)
        error = loadings @ self._solve(seen)[1]
        np.subtract(draw, error, out=error)
        error *= self.gaps
        return error

    def _solve(self, projected: Floats) -> tuple[Floats, Floats]:
        """From `W'x`, give `R W'x` and `M⁻¹ W'x`, where `M⁻¹ = R'R`."""
        if self.root.shape[2] == 1:
            half = self.root[:, :, 0] @ projected
            return half, self.root[:, :, 0].T @ half
        half = np.einsum("ijn,jn->in", self.root, projected)
        return half, np.einsum("ijn,in->jn", self.root, half)


def _inverse_root(packed: Floats, size: int) -> tuple[Floats, Floats]:
    """The inverse Cholesky factor `R` of each matrix, grown a row at a time, and `log det M`."""
    root = np.zeros((size, size, packed.shape[1]))
    pivots = np.empty((size, packed.shape[1]))
    for k in range(size):
        row = packed[k * (k + 1) // 2 :][: k + 1]
        solved = np.einsum("ijn,jn->in", root[:k, :k], row[:k])
        pivots[k] = row[k] - _squares(solved)
        root[k, k] = 1 / np.sqrt(pivots[k])
        np.einsum("ijn,in->jn", root[:k, :k], solved * -root[k, k], out=root[k, :k])
    return root, np.log(pivots).sum(axis=0)


def _squares(values: Floats) -> Floats:
    return np.einsum("in,in->n", values, values)
