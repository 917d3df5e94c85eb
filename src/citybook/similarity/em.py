"""Maximise the likelihood of PPCA over the observed entries, by EM."""

from collections.abc import Sequence

import numpy as np

from citybook.common.arrays import Floats
from citybook.similarity.posterior import Block, Parameters, Posterior


class WeightedRows:
    """Weighted rows, centred near their mean, with the sums that no iteration changes."""

    def __init__(self, blocks: Sequence[Block], weights: Floats) -> None:
        self.blocks = blocks
        self.weights = [weights[block.rows] for block in blocks]
        size = len(blocks[0].values)
        self.counts, totals = np.zeros((2, size))
        for block, weight in zip(blocks, self.weights, strict=True):
            self.counts += block.observed @ _by_pattern(weight, block)
            totals += block.values @ weight
        self.centre = totals / self.counts
        products, pairs = np.zeros((2, size, size))
        for block, weight in zip(blocks, self.weights, strict=True):
            block.values[:] -= self.centre[:, None] * block.observed
            products += (block.values * weight) @ block.values.T
            pairs += (block.observed * _by_pattern(weight, block)) @ block.observed.T
        self.sum_of_squares = np.trace(products)
        self.covariance = products / np.where(pairs > 0, pairs, 1)
        # Where variables repeat each other exactly, the likelihood grows without limit as σ² falls.
        variances = np.diag(self.covariance)
        self.least_noise = max(1e-6 * variances.min(), 1e-12 * variances.max())


def principal_start(rows: WeightedRows, components: int) -> Parameters:
    """Tipping and Bishop's solution for complete data, applied to the pairwise covariances."""
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(rows.covariance))
    # Pairwise covariances can have negative eigenvalues, whose size says how rough they are.
    noise = max(np.abs(variances[components:]).mean(), rows.least_noise)
    lengths = np.sqrt(np.maximum(variances[:components] - noise, 1e-6 * noise))
    return Parameters(np.zeros(len(axes)), axes[:, :components] * lengths, noise)


def random_start(rows: WeightedRows, components: int, seed: int) -> Parameters:
    variances = np.diag(rows.covariance)
    draws = np.random.default_rng(seed).normal(size=(len(variances), components))
    loadings = draws * np.sqrt(variances / (components + 1))[:, None]
    return Parameters(np.zeros(len(variances)), loadings, variances.min())


def maximise(
    rows: WeightedRows, parameters: Parameters, *, tolerance: float, max_iterations: int
) -> tuple[Parameters, list[float], bool]:
    """The last parameters, the log-likelihood of each iterate, and whether it levelled off."""
    history: list[float] = []
    while True:
        log_likelihood, moments, cross = _expect(rows, parameters)
        converged = bool(history) and log_likelihood - history[-1] < tolerance * rows.counts.sum()
        history.append(log_likelihood)
        if converged or len(history) > max_iterations:
            return parameters, history, bool(converged)
        parameters = _update(rows, moments, cross)


def _expect(rows: WeightedRows, parameters: Parameters) -> tuple[float, Floats, Floats]:
    """The E step: the log-likelihood, and two sums over the rows that have each variable.

    With `y = (z, 1)`, `moments` sums `E[y y']` and `cross` sums `x E[y]`. One more matrix at the
    end of `moments` is the sum over all the rows.
    """
    variables, size = parameters.loadings.shape
    first, second = np.tril_indices(size + 1)
    packed, cross = np.zeros((variables + 1, len(first))), np.zeros((variables, size + 1))
    log_likelihood = 0.0
    for block, weight in zip(rows.blocks, rows.weights, strict=True):
        posterior = Posterior(block, parameters)
        log_likelihood += float(posterior.log_likelihood() @ weight)
        means = np.vstack([posterior.components, np.ones(len(weight))])
        weighted = means * weight
        cross += block.values @ weighted.T
        if block.observed.shape[1] == 1:
            products = (weighted @ means.T)[first, second, None]
        else:
            products = np.empty((len(first), len(weight)))
            for k in range(size + 1):
                np.multiply(means[: k + 1], weighted[k], out=products[k * (k + 1) // 2 :][: k + 1])
        covariance = posterior.covariance()
        covariance *= _by_pattern(weight, block)
        products[: len(covariance)] += covariance
        packed[:-1] += block.observed @ products.T
        packed[-1] += products.sum(axis=1)
    moments = np.empty((variables + 1, size + 1, size + 1))
    moments[:, first, second] = moments[:, second, first] = packed
    return log_likelihood, moments, cross


def _update(rows: WeightedRows, moments: Floats, cross: Floats) -> Parameters:
    """The M step: regress each variable on the components, over the rows that have it."""
    fitted = np.linalg.solve(moments[:-1], cross[:, :, None])[:, :, 0]
    loadings, mean = fitted[:, :-1], fitted[:, -1]
    noise = (rows.sum_of_squares - np.sum(fitted * cross)) / rows.counts.sum()
    # Parameter expansion (Liu, Rubin and Wu 1998): fit the mean and covariance of z too, and
    # fold them back into μ and W. The likelihood still cannot fall, and it rises much faster.
    overall = moments[-1] / moments[-1, -1, -1]
    shift = overall[-1, :-1]
    stretch = np.linalg.cholesky(overall[:-1, :-1] - np.outer(shift, shift))
    return Parameters(mean + loadings @ shift, loadings @ stretch, max(noise, rows.least_noise))


def _by_pattern(weight: Floats, block: Block) -> Floats:
    """The weight behind each column of `block.observed`."""
    return weight.sum(keepdims=True) if block.observed.shape[1] == 1 else weight
