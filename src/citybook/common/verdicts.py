"""Verdicts on held-out tests. Each allows for its sample size, and may decline to judge."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

from citybook.common.results import LEVEL

_TAIL = 0.025  # the most often that chance alone may give a verdict, in each direction
_SLACK = 0.05  # a difference that a user would not act on
_FEWEST_INTERVALS, _FEWEST_LOSSES = 20, 3


@dataclass(frozen=True)
class CoverageVerdict:
    """The `share` of intervals that held, and the range that chance allows around it."""

    outcome: Literal["too few", "too narrow", "too wide", "about right"]
    share: float
    lower: float
    upper: float


@dataclass(frozen=True)
class GainVerdict:
    """The share of the rival's loss that was saved, and the range that chance allows around it.

    "too few" means that the data could hide a difference that matters, in either direction.
    """

    outcome: Literal["too few", "better", "worse", "level"]
    gain: float
    lower: float
    upper: float


def judge_coverage(share: float, cases: float, *, level: float = LEVEL) -> CoverageVerdict:
    """Judge intervals that covered `share` of so many independent `cases`.

    Where cases move together, pass the number of groups, or an effective number. The range is
    Clopper and Pearson's. A miss must be beyond chance, and more than five points.
    """
    if not cases > 0 or np.isnan(share):
        return CoverageVerdict("too few", np.nan, 0.0, 1.0)
    hits, misses = share * cases, (1 - share) * cases
    lower = float(betaincinv(hits, misses + 1, _TAIL)) if hits > 0 else 0.0
    upper = float(betaincinv(hits + 1, misses, 1 - _TAIL)) if misses > 0 else 1.0
    close = abs(share - level) <= _SLACK + 1e-12
    if upper < level and not close:
        return CoverageVerdict("too narrow", share, lower, upper)
    if lower > level and not close:
        return CoverageVerdict("too wide", share, lower, upper)
    enough = close and cases >= _FEWEST_INTERVALS
    return CoverageVerdict("about right" if enough else "too few", share, lower, upper)


def judge_gain(loss: ArrayLike, rival_loss: ArrayLike) -> GainVerdict:
    """Compare two methods by their losses, zero or more, on the same independent cases.

    Where cases move together, pass each group's total: a week's, a place's or a fold's. The range
    is Student's, for the paired differences. Cases that either method lacks are passed over.
    """
    pairs = np.column_stack([np.ravel(loss), np.ravel(rival_loss)]).astype(float)
    ours, rival = pairs[np.isfinite(pairs).all(axis=1)].T
    if not (scale := rival.mean() if len(rival) else 0.0) > 0:
        return GainVerdict("worse" if ours.any() else "too few", np.nan, -np.inf, np.inf)
    saved = (rival - ours) / scale
    gain = float(saved.mean())
    if len(saved) < _FEWEST_LOSSES:
        return GainVerdict("too few", gain, -np.inf, np.inf)
    margin = float(stdtrit(len(saved) - 1, 1 - _TAIL) * saved.std(ddof=1) / np.sqrt(len(saved)))
    lower, upper = gain - margin, gain + margin
    if lower > 1e-9 or upper < -1e-9:  # beyond rounding error
        return GainVerdict("better" if gain > 0 else "worse", gain, lower, upper)
    return GainVerdict("level" if max(-lower, upper) <= _SLACK else "too few", gain, lower, upper)
