"""Logistic regression with a normal intercept for each rater, by adaptive quadrature.

Rater j has the intercept σz, with z standard normal, and contributes

    log ∫ exp h(z) dz / √(2π),    h(z) = Σ log P(y | xβ + σz) − z²/2.

The nodes are centred on the mode of h and scaled by its curvature. The parameters are β, then σ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from citybook.ratings.logistic import BLOCK_ROWS, odds_of
from citybook.ratings.newton import Point
from citybook.ratings.quadrature import (
    FLUSH_ROWS,
    add_scores,
    flush,
    hermite_rule,
    kernel,
    normalise,
    rater_starts,
)

_NODES_FOR_CURVATURE = 7


@dataclass(frozen=True)
class InterceptPoint(Point):
    """Also each rater's posterior: a row of intercepts, and a row of their probabilities."""

    intercepts: np.ndarray
    posterior: np.ndarray


def intercept_likelihood(
    design: np.ndarray, events: np.ndarray, raters: np.ndarray, nodes: int
) -> Callable[[np.ndarray], InterceptPoint]:
    """The log-likelihood of rows that are sorted by their codes in `raters`."""
    starts, design = rater_starts(raters), np.asfortranarray(design)

    def likelihood(parameters: np.ndarray) -> InterceptPoint:
        point = evaluate(design, events, starts, parameters, nodes)
        if nodes >= _NODES_FOR_CURVATURE:
            return point
        # A few nodes give the value and its slope, but not the spread of the posterior.
        finer = evaluate(design, events, starts, parameters, _NODES_FOR_CURVATURE)
        return replace(finer, value=point.value, gradient=point.gradient)

    return likelihood


def evaluate(
    design: np.ndarray, events: np.ndarray, starts: np.ndarray, parameters: np.ndarray, nodes: int
) -> InterceptPoint:
    """The log-likelihood, its exact gradient and its Hessian."""
    size, sd = len(parameters), float(parameters[-1])
    gradient, hessian = np.zeros(size), np.zeros((size, size))
    places, posterior = np.empty((2, len(starts) - 1, nodes))
    by_row = np.empty((3, len(events)))
    odds = odds_of(design @ parameters[:-1])
    work, scores = np.empty((4, nodes)), np.zeros((size, nodes))
    outputs = (places, posterior, by_row, gradient, hessian)
    value = _integrate(
        design.T, odds, events, starts, sd, *hermite_rule(nodes), work, scores, *outputs
    )
    drift, variance, variance_by_place = by_row
    gradient[:-1] += drift @ design
    hessian[-1, :-1] = hessian[:-1, -1] = hessian[-1, :-1] - variance_by_place @ design
    for first in range(0, len(events), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        hessian[:-1, :-1] -= (design[rows].T * variance[rows]) @ design[rows]
    return InterceptPoint(parameters, value, gradient, hessian, sd * places, posterior)


@kernel
def _find_mode(
    odds: np.ndarray, events: np.ndarray, first: int, last: int, sd: float
) -> tuple[float, float, float, float]:
    """The mode of h, and there Σ (y − p), Σ p(1 − p) and Σ p(1 − p)(1 − 2p)."""
    mode = residual = variance = skew = 0.0
    for _ in range(200):
        factor, residual, variance, skew = np.exp(sd * mode), 0.0, 0.0, 0.0
        for row in range(first, last):
            against = 1 / (1 + odds[row] * factor)
            residual += events[row] - 1 + against
            variance += against * (1 - against)
            skew += against * (1 - against) * (2 * against - 1)
        step = (sd * residual - mode) / (1 + sd * sd * variance)
        if abs(step) < 1e-10:
            break
        # A logistic curvature changes at most e-fold per logit, so this step cannot overshoot.
        reach = abs(sd * step) + 1e-300
        mode += step * np.log1p(reach) / reach
    return mode, residual, variance, skew


@kernel
def _integrate(
    design: np.ndarray,
    odds: np.ndarray,
    events: np.ndarray,
    starts: np.ndarray,
    sd: float,
    abscissae: np.ndarray,
    log_weights: np.ndarray,
    work: np.ndarray,
    scores: np.ndarray,
    places: np.ndarray,
    posteriors: np.ndarray,
    by_row: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> float:
    terms, nodes, value = len(design), len(abscissae), 0.0
    factor, product, residual, residual_sum = work[0], work[1], work[2], work[3]
    for rater in range(len(starts) - 1):
        first, last = starts[rater], starts[rater + 1]
        mode, mode_residual, mode_variance, mode_skew = _find_mode(odds, events, first, last, sd)
        scale = 1 / np.sqrt(1 + sd * sd * mode_variance)
        place, posterior = places[rater], posteriors[rater]
        for node in range(nodes):
            place[node] = mode + scale * abscissae[node]
            posterior[node] = log_weights[node] - place[node] * place[node] / 2
            factor[node] = np.exp(sd * place[node] if sd * place[node] < 100 else 100.0)
            product[node], residual_sum[node] = 1.0, 0.0
        for row in range(first, last):
            event, base = events[row], odds[row]
            for node in range(nodes):
                moved = base * factor[node]
                product[node] *= (moved if event else 1.0) / (1 + moved)
            if (last - row) % FLUSH_ROWS == 1:
                flush(product, posterior)
        value += normalise(posterior) + np.log(scale)

        for row in range(first, last):
            event, base = events[row], odds[row]
            variance = by_place = by_square = 0.0
            for node in range(nodes):
                against = 1 / (1 + base * factor[node])
                residual[node] = event - 1 + against
                residual_sum[node] += residual[node]
                weighted = posterior[node] * against * (1 - against)
                variance += weighted
                by_place += weighted * place[node]
                by_square += weighted * place[node] * place[node]
            by_row[1, row], by_row[2, row] = variance, by_place
            hessian[terms, terms] -= by_square
            for term in range(terms):
                entry = design[term, row]
                for node in range(nodes):
                    scores[term, node] += entry * residual[node]

        # The nodes move with the parameters, through the mode and the curvature there.
        via_mode, via_scale = 0.0, 1 / scale
        for node in range(nodes):
            scores[terms, node] = place[node] * residual_sum[node]
            slope = posterior[node] * (sd * residual_sum[node] - place[node])
            via_mode += slope
            via_scale += slope * abscissae[node]
        via_curvature = -via_scale * scale * scale * scale / 2
        via_mode = (via_mode + via_curvature * sd * sd * sd * mode_skew) * scale * scale
        gradient[terms] += via_mode * (mode_residual - sd * mode * mode_variance)
        gradient[terms] += via_curvature * sd * (2 * mode_variance + sd * mode * mode_skew)
        at_mode = np.exp(sd * mode)
        for row in range(first, last):
            against = 1 / (1 + odds[row] * at_mode)
            pull = via_curvature * sd * (2 * against - 1) - via_mode
            by_row[0, row] = sd * against * (1 - against) * pull
        add_scores(scores, posterior, 1.0, gradient, hessian)
    return value
