"""What the two models with rater intercepts share: nodes, and sums over them."""

from functools import cache

import numpy as np

from citybook.common.compiled import compiled

FLUSH_ROWS = 32
"""Probabilities are multiplied, and a logarithm taken only this often, before they underflow."""

# Unless it is inlined, a callee rounds one way when fresh and another when loaded from the cache.
kernel = compiled(fastmath=True, error_model="numpy", forceinline=True)


@cache
def hermite_rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes t and log weights such that ∫ f(t) dt / √(2π) ≈ Σ weight × f(t)."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, np.log(weights / weights.sum()) + nodes**2 / 2


def rater_starts(raters: np.ndarray) -> np.ndarray:
    """Where each rater's rows begin, and the last one's end, given sorted rater codes."""
    return np.concatenate([[0], np.flatnonzero(np.diff(raters)) + 1, [len(raters)]])


@kernel
def flush(product: np.ndarray, logs: np.ndarray) -> None:
    """Move each node's running product into its sum of logarithms."""
    for node in range(len(product)):
        logs[node] += np.log(product[node] + 1e-300)
        product[node] = 1.0


@kernel
def normalise(logs: np.ndarray) -> float:
    """Turn log weights into probabilities, in place, and return the log of their sum."""
    peak, total = logs[0], 0.0
    for node in range(len(logs)):
        peak = logs[node] if logs[node] > peak else peak
    for node in range(len(logs)):
        logs[node] = np.exp(logs[node] - peak)
        total += logs[node]
    for node in range(len(logs)):
        logs[node] /= total
    return peak + np.log(total)


@kernel
def add_scores(
    scores: np.ndarray,
    posterior: np.ndarray,
    copies: float,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> None:
    """Add the posterior mean of one rater's scores to the gradient, and their covariance to the
    Hessian (Louis 1982), `copies` times. The scores, one column a node, are left at zero.
    """
    size, nodes = scores.shape
    for first in range(size):
        mean = 0.0
        for node in range(nodes):
            mean += posterior[node] * scores[first, node]
        gradient[first] += copies * mean
        for node in range(nodes):
            scores[first, node] -= mean
        for second in range(first + 1):
            total = 0.0
            for node in range(nodes):
                total += posterior[node] * scores[first, node] * scores[second, node]
            hessian[first, second] += copies * total
            hessian[second, first] = hessian[first, second]
    for first in range(size):
        for node in range(nodes):
            scores[first, node] = 0.0
