"""The profile likelihood of γ, the effect of a rating on the log odds that it is missing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.ratings.newton import Point, covariance, maximise

LARGEST_EFFECT = float(np.log(1000))
"""Beyond this the rating all but decides whether it is given, and a maximum is on the boundary."""

GRID = tuple(np.log([2, 4, 10, 50, 1000]))
CRITICAL_DROP = 3.841458820694124 / 2
"""How far the log-likelihood may fall below its maximum within a 95% interval."""

NO_JOINT_MAXIMUM = (
    "The model with raters does not converge on these data, as happens when each rater has few "
    "ratings, or ratings that are nearly all alike. Leave rater out."
)


@dataclass(frozen=True)
class ProfileSearch:
    """A likelihood, the places of γ and of the tally among its parameters, and its `noise`.

    The maximum is found to within `tolerance`, and the other points of the profile to `rough`.
    A likelihood that `is_fragile` is costly and may have no maximum, so it is soon given up.
    """

    likelihood: Callable[[np.ndarray], Point]
    effect: int
    tally: int
    noise: float = 1e-6
    tolerance: float = 1e-10
    rough: float = 1e-3
    is_fragile: bool = False

    def free(self, size: int, *, hold_effect: bool) -> np.ndarray:
        """The parameters that are estimated."""
        return np.delete(np.arange(size), [self.tally, self.effect][: 1 + hold_effect])

    def climb(
        self, start: np.ndarray, *, hold_effect: bool, tolerance: float = 0
    ) -> tuple[Point, bool]:
        free, enough = (
            self.free(len(start), hold_effect=hold_effect),
            max(tolerance, self.tolerance),
        )
        steps = 25 if self.is_fragile else 100
        return maximise(
            self.likelihood, start, free=free, tolerance=enough, noise=self.noise, steps=steps
        )

    def held_covariance(self, point: Point) -> np.ndarray:
        return covariance(point, self.free(len(point.parameters), hold_effect=True))

    def finished(self, point: Point) -> np.ndarray:
        """The parameters after one last Newton step, with γ held."""
        return point.parameters + (self.held_covariance(point) @ point.gradient).clip(-1, 1)

    def moved(self, point: Point, effect: float) -> np.ndarray:
        """A guess at the best parameters for another γ, along the ridge of the likelihood."""
        tangent = self.held_covariance(point) @ point.hessian[:, self.effect]
        tangent[self.effect] = 1
        step = tangent * (effect - point.parameters[self.effect])
        guess = self.finished(point) + step.clip(-3, 3)
        guess[self.effect] = effect
        return guess

    def trace(self, start: np.ndarray) -> list[Point]:
        """The best fit at γ = 0 and at each value of the grid on either side, in order of γ."""
        points = [self._held(start)]
        for sign in (1, -1):
            for effect in GRID:
                # Far below the peak, the last decimals of the profile are of no interest.
                depth = max(point.value for point in points) - points[-1].value
                slack = max(depth / 30, (depth - 100) / 3)
                points.append(self._held(self.moved(points[-1], sign * effect), slack))
            points.reverse()
        return points

    def _held(self, start: np.ndarray, slack: float = 0) -> Point:
        point, converged = self.climb(start, hold_effect=True, tolerance=self.rough + slack)
        if self.is_fragile and not converged:
            raise InputError(NO_JOINT_MAXIMUM)
        return point

    def heights(self, points: list[Point]) -> np.ndarray:
        """Rows of γ, the profile and its slope, each finished by one last Newton step."""
        rows = []
        for point in points:
            step = self.held_covariance(point) @ point.gradient
            slope = point.gradient[self.effect] + point.hessian[self.effect] @ step
            height = point.value + step @ point.gradient / 2
            rows.append((point.parameters[self.effect], height, slope))
        return np.array(rows).T

    def summit(self, points: list[Point]) -> tuple[Point, str, bool]:
        """The highest maximum; whether it is "interior", "boundary" or "flat"; and convergence."""
        effects, heights, slopes = self.heights(points)
        if np.ptp(heights) < 1e-3:
            point, converged = self.climb(points[len(points) // 2].parameters, hold_effect=True)
            return point, "flat", converged
        between = np.linspace(effects[0], effects[-1], 281)
        best = between[_spline(effects, heights, slopes, between).argmax()]
        nearest = points[np.abs(effects - best).argmin()]
        # The boundary is never reached, so there is no sense in nearing it to ten places.
        enough = 1e-5 if best in (effects[0], effects[-1]) else 0
        guess = self.moved(nearest, best)
        point, converged = self.climb(guess, hold_effect=False, tolerance=enough)
        if point.value < heights.max() - 1e-3:
            point, converged = self.climb(points[heights.argmax()].parameters, hold_effect=False)
        # A maximum that the ends of the range match is no better than the boundary.
        is_interior = abs(point.parameters[self.effect]) < LARGEST_EFFECT
        is_interior &= point.value > max(heights[0], heights[-1]) + 1e-3
        return point, "interior" if is_interior else "boundary", converged


def share_of_events(point: Point, spread: np.ndarray, tally: int, rows: int) -> tuple[float, float]:
    """The share of all rows with y = 1, and its error from the unrated rows and the parameters."""
    slope = point.hessian[tally]
    variance = slope[tally] + slope @ spread @ slope
    return float(point.gradient[tally] / rows), float(np.sqrt(max(variance, 0)) / rows)


def _spline(x: np.ndarray, y: np.ndarray, slopes: np.ndarray, at: np.ndarray) -> np.ndarray:
    from scipy.interpolate import CubicHermiteSpline  # slow to import, and seldom needed

    return CubicHermiteSpline(x, y, slopes)(at)


def profile_table(search: ProfileSearch, points: list[Point], rows: int) -> pd.DataFrame:
    """The profile and the share of events on a fine grid of γ, interpolated between the fits."""
    effects, heights, slopes = search.heights(points)
    shares, errors, trends = np.empty((3, len(points)))
    for index, point in enumerate(points):
        spread = search.held_covariance(point)
        shares[index], errors[index] = share_of_events(point, spread, search.tally, rows)
        tally = point.hessian[search.tally]
        shares[index] += tally @ spread @ point.gradient / rows
        trends[index] = (
            tally[search.effect] + tally @ spread @ point.hessian[search.effect]
        ) / rows
    fine = np.union1d(np.linspace(effects[0], effects[-1], 601).round(12), effects.round(12))
    columns = {
        "log_likelihood": _spline(effects, heights, slopes, fine),
        "share": _spline(effects, shares, trends, fine).clip(shares.min(), shares.max()),
        "std_error": np.interp(fine, effects, errors),
        "fitted": np.isin(fine, effects.round(12)),
    }
    return pd.DataFrame(columns, pd.Index(fine, name="effect"))
