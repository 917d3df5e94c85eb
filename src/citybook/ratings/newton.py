"""Newton's method for every likelihood in this package."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

_MOST_HALVINGS = 12


@dataclass(frozen=True)
class Point:
    """A log-likelihood and its first two derivatives at one value of the parameters."""

    parameters: np.ndarray
    value: float
    gradient: np.ndarray
    hessian: np.ndarray


def covariance(point: Point, free: np.ndarray | None = None) -> np.ndarray:
    """The inverse of the observed information, with zeros for parameters that are not `free`.

    Curvature of the wrong sign is reflected, so that a step taken with this always climbs.
    """
    if free is None:
        return _inverse(point.hessian)
    inverse = np.zeros(point.hessian.shape)
    inverse[free[:, None], free] = _inverse(point.hessian[free[:, None], free])
    return inverse


def _inverse(hessian: np.ndarray) -> np.ndarray:
    curvatures, directions = np.linalg.eigh(hessian)
    least = 1e-12 * max(-curvatures[0], curvatures[-1]) + 1e-100
    return (directions / np.maximum(np.abs(curvatures), least)) @ directions.T


def maximise[AnyPoint: Point](
    likelihood: Callable[[np.ndarray], AnyPoint],
    start: np.ndarray,
    *,
    free: np.ndarray | None = None,
    tolerance: float = 1e-10,
    noise: float = 1e-6,
    steps: int = 100,
    memory: int = 0,
) -> tuple[AnyPoint, bool]:
    """Climb until a full step promises less than `tolerance`. Also says whether that happened.

    Where two values differ by less than their `noise`, the gradients decide which is higher.
    A climb that stalls has still converged if what it leaves is well within that noise.
    A Hessian that is only approximate is corrected by the last few steps, up to `memory`.
    """
    point, history = likelihood(start), deque[tuple[np.ndarray, np.ndarray]](maxlen=memory)
    if not np.isfinite(point.hessian).all():
        return point, False
    for _ in range(steps):
        step = _corrected(covariance(point, free), history) @ point.gradient
        if (promise := step @ point.gradient / 2) < tolerance:
            higher = _leave_saddle(likelihood, point, free, max(tolerance, noise))
            if higher is None:
                return point, True
            point, promise = higher, np.inf
            continue
        reach = max(2.0, np.abs(point.parameters).max())
        step *= min(1.0, reach / np.abs(step).max())
        for _ in range(_MOST_HALVINGS):
            trial = likelihood(point.parameters + step)
            gain = trial.value - point.value if np.isfinite(trial.hessian).all() else -np.inf
            if gain > 0 or (gain > -noise and (point.gradient + trial.gradient) @ step > 0):
                break
            step /= 2
        else:
            break
        history.append((step, point.gradient - trial.gradient))
        point = trial
    return point, bool(promise < noise / 10)


def _leave_saddle[AnyPoint: Point](
    likelihood: Callable[[np.ndarray], AnyPoint],
    point: AnyPoint,
    free: np.ndarray | None,
    least_gain: float,
) -> AnyPoint | None:
    """A higher point along the direction that curves upwards most, if there is one.

    A slope of zero does not make a maximum. A likelihood is the same for σ and −σ, so it is always
    level at σ = 0, even where that is the bottom of a valley.
    """
    free = np.arange(len(point.parameters)) if free is None else free
    curvatures, directions = np.linalg.eigh(point.hessian[free[:, None], free])
    step = np.zeros(len(point.parameters))
    step[free] = directions[:, -1] / 2
    step *= np.copysign(1, step @ point.gradient)
    for _ in range(_MOST_HALVINGS):
        if curvatures[-1] * (step @ step) / 2 < least_gain:
            break
        trial = likelihood(point.parameters + step)
        if trial.value > point.value + least_gain / 2 and np.isfinite(trial.hessian).all():
            return trial
        step /= 2
    return None


def _corrected(inverse: np.ndarray, history: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The BFGS update for each step and the fall in the gradient that it brought."""
    for step, fall in history:
        if (bend := step @ fall) > 0:
            turn = np.eye(len(step)) - np.outer(step, fall) / bend
            inverse = turn @ inverse @ turn.T + np.outer(step, step) / bend
    return inverse
