"""What an expert would glance at, on any data. Each gives a discrepancy and what is allowed."""

from typing import NamedTuple

import numpy as np

from citybook.ratings.comparison import SelectionStudy
from citybook.ratings.logistic import chance_of
from citybook.ratings.model import RatedSample, likelihood_of
from citybook.ratings.regression import RatingsFit
from citybook.ratings.sensitivity import Gaps

_WIDEST_SPREAD = 5
_MOST_ROWS = 10_000


class Discrepancy(NamedTuple):
    size: float
    allowed: float

    @property
    def is_small(self) -> bool:
        return bool(self.size <= self.allowed)


def is_rough(fit: RatingsFit) -> bool:
    """Whether the fit did not settle, or has effects too wide for any integral to be precise."""
    widest = max(fit._solution.raters.spread, fit._solution.items.spread)
    return widest > _WIDEST_SPREAD or not fit.converged


def uncounted_rows(read: int, gaps: Gaps, fit: RatingsFit) -> Discrepancy:
    """The range has every row that was read, and the fit has each or gives a reason."""
    counted = (gaps.rows, fit.rows + sum(fit.excluded.values()))
    return Discrepancy(max(abs(read - rows) for rows in counted), 0)


def odds_factor_error(gaps: Gaps) -> Discrepancy:
    """For yes or no, each end of the range gives a two-by-two table with the stated odds ratio."""
    (others, events), errors = gaps.counts, []
    for share, stated in ((gaps.low, 1 / gaps.odds_factor), (gaps.high, gaps.odds_factor)):
        hidden = share * gaps.rows - events
        errors.append(abs(hidden / events / ((gaps.unrated - hidden) / others) / stated - 1))
    return Discrepancy(max(errors), 1e-5)


def mean_error(fit: RatingsFit) -> Discrepancy:
    """The mean of the fitted ratings is near that of the real ones, in standard deviations."""
    ratings = np.take(fit.scale, fit._sample.events.astype(int))
    miss = abs(fit._mean_with([0.0])[0] - ratings.mean()) / ratings.std()
    return Discrepancy(miss, 0.05 + 1 / np.sqrt(fit.rows))


def gain_from_other_spreads(fit: RatingsFit) -> Discrepancy:
    """No spread a little above or below its estimate has a higher likelihood."""
    likelihood, best = likelihood_of(fit._sample, fit.nodes), fit._solution.maximum.parameters
    moves = np.eye(len(best))[fit._sample.cuts.stop :] * 0.05
    highest = max(likelihood(best + move).value for move in [*moves, *-moves])
    return Discrepancy(max(highest - fit.log_likelihood, 0), 0.01)


def quadrature_error(fit: RatingsFit) -> Discrepancy:
    """For the first raters, quadrature gives the log-likelihood that the trapezoid rule does."""
    sample = fit._sample
    assert sample.raters is not None
    sample = sample.subset(sample.raters <= sample.raters[:_MOST_ROWS][-1])
    value = likelihood_of(sample, fit.nodes)(fit._solution.point.parameters).value
    return Discrepancy(abs(value - integrate_on_a_grid(fit, sample)), 0.01 + 1e-5 * abs(value))


def integrate_on_a_grid(fit: RatingsFit, sample: RatedSample) -> float:
    """The log-likelihood of a model with raters alone, from the textbook probabilities."""
    solution, codes, steps = fit._solution, sample.raters, sample.events.astype(int)
    assert codes is not None
    centre, variance = solution.raters.at(np.arange(codes.max() + 1))
    cuts, sd = np.concatenate([[-np.inf], solution.cuts, [np.inf]]), solution.raters.spread + 1e-12
    grid, spacing = np.linspace(-12, 12, 97, retstep=True)
    total, spread = np.full(len(centre), -np.inf), np.sqrt(variance) + 1e-12
    fixed = solution.logits(sample.matrix)
    for intercepts in centre + grid[:, None] * spread:
        logits = fixed + intercepts[codes]
        chances = chance_of(logits - cuts[steps]) - chance_of(logits - cuts[steps + 1])
        heights = np.bincount(codes, np.log(chances + 1e-300)) - (intercepts / sd) ** 2 / 2
        total = np.logaddexp(total, heights)
    return float((total + np.log(spacing * spread / sd / np.sqrt(2 * np.pi))).sum())


def em_overshoot(selection: SelectionStudy) -> Discrepancy:
    """EM climbs, and stays below the maximum that Newton's method found."""
    heights = np.append(selection.em_heights, selection.plain.log_likelihood)
    return Discrepancy(max(-np.diff(heights).min(), 0), 0.01)


def impossible_share(selection: SelectionStudy) -> Discrepancy:
    """No share that a selection model implies is outside the bounds that need no assumption."""
    shares, (least, most) = (selection.joint or selection.plain).profile["share"], selection.bounds
    return Discrepancy(max(least - shares.min(), shares.max() - most, 0), 5e-3)
