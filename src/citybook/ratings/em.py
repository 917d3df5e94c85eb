"""The weighted EM algorithm for a missing outcome, as Ibrahim and Lipsitz (1996) give it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from citybook.common.results import Result
from citybook.common.validation import check_choice, check_integer
from citybook.ratings.logistic import fit_logistic
from citybook.ratings.newton import Point, covariance
from citybook.ratings.selection_likelihood import ABSENCE, EFFECT, RATING, SelectionRows, row_terms
from citybook.ratings.selection_problem import pose

AIC_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Round:
    """The two weighted fits of one M step, the observed-data log-likelihood after it, and `aic`.

    That is the AIC of the weighted model of the rating, which is not what EM improves. It is
    computed as R's binomial family computes it, with each weight rounded to 0 or 1.
    """

    rating: Point
    absence: Point
    log_likelihood: float
    aic: float

    @property
    def parameters(self) -> np.ndarray:
        return np.concatenate([self.rating.parameters, self.absence.parameters, [0.0]])

    @property
    def weighted_covariance(self) -> np.ndarray:
        """What the weighted fits report, as if the weights were data. It is too small."""
        size, first = len(self.parameters), len(self.rating.parameters)
        spread = np.zeros((size, size))
        spread[:first, :first] = covariance(self.rating)
        spread[first:-1, first:-1] = covariance(self.absence)
        return spread


@dataclass(frozen=True, repr=False)
class EMFit(Result):
    """Where EM stopped. Its `std_error`s are those of the last weighted fits, and are too small.

    `history` has a row for each round: the observed-data `log_likelihood`, the `aic` of the
    weighted model of the rating, and the `share` of events that the weights imply.
    """

    coefficients: pd.DataFrame
    missingness_coefficients: pd.DataFrame
    log_likelihood: float
    converged: bool
    history: pd.DataFrame

    def _facts(self) -> dict[str, object]:
        return {"rounds": len(self.history), "log-likelihood": self.log_likelihood}


def run_em(
    table: pd.DataFrame,
    formula: str,
    missingness: str | None = None,
    *,
    stop: str = "likelihood",
    tolerance: float = 1e-9,
    rounds: int = 10_000,
) -> EMFit:
    """Fit the model of `fit_selection`, without raters, by EM. It is here to be studied.

        E step:  w = π m(1) / (π m(1) + (1 − π) m(0))  for each unrated row
        M step:  refit both models, with that row as y = 1 (weight w) and y = 0 (weight 1 − w)

    With `stop="likelihood"` it runs until the observed-data log-likelihood gains less than
    `tolerance`, for at most `rounds`. With `stop="aic"` it stops as Jones (2016) does, when the AIC
    of the weighted model of the rating stops falling, which is usually far from the maximum.

    >>> from citybook.ratings import simulate_example
    >>> history = run_em(simulate_example(), "y ~ x", rounds=5).history
    >>> history["log_likelihood"].is_monotonic_increasing
    True
    """
    check_choice("stop", stop, ("likelihood", "aic"))
    check_integer("rounds", rounds, least=1)
    problem = pose(table, formula, missingness, None)
    history: list[tuple[float, float, float]] = []
    previous, converged = None, False
    for latest, weights in islice(em_rounds(problem.rows, problem.start), rounds):
        history.append((latest.log_likelihood, latest.aic, weights.mean()))
        if previous is not None:
            is_level = latest.log_likelihood - previous.log_likelihood < tolerance
            if converged := bool(is_level if stop == "likelihood" else aic_rests(previous, latest)):
                break
        previous = latest
    rating, absence = problem.coefficients(latest.parameters, latest.weighted_covariance)
    index = pd.RangeIndex(1, len(history) + 1, name="round")
    frame = pd.DataFrame(history, index, ["log_likelihood", "aic", "share"])
    return EMFit(rating, absence, latest.log_likelihood, converged, frame)


def aic_rests(previous: Round, latest: Round) -> bool:
    """Jones's stopping rule."""
    return previous.aic - latest.aic < AIC_TOLERANCE


def em_rounds(
    rows: SelectionRows, start: np.ndarray, tolerance: float = 1e-12
) -> Iterator[tuple[Round, np.ndarray]]:
    """Each round of EM without end, and the weights that it leads to."""
    unrated, _, may_be_1 = rows.known
    twice = np.concatenate([np.arange(len(rows)), np.flatnonzero(unrated)])
    events = np.concatenate([may_be_1, np.zeros(len(twice) - len(rows))])
    rating_terms, absence_terms = rows.rating[twice], rows.absence[twice]
    first_effect = rows.slots[EFFECT].start - rows.slots[ABSENCE].start
    absence_terms[:, first_effect:] += events[:, None] * rows.effect[twice]
    parameters, weights = start, rows.weights(start)
    while True:
        counts = np.where(events == 1, weights[twice], 1 - weights[twice])
        rating, absence = (
            fit_logistic(terms, y, weights=counts, start=parameters[slot], tolerance=tolerance)[0]
            for terms, y, slot in (
                (rating_terms, events, rows.slots[RATING]),
                (absence_terms, unrated[twice], rows.slots[ABSENCE]),
            )
        )
        parameters = np.concatenate([rating.parameters, absence.parameters, [0.0]])
        odds = rows.odds(parameters)
        rounded = np.log(np.where(weights > 0.5, odds[RATING], 1) / (1 + odds[RATING])).sum()
        aic = 2 * len(rating.parameters) - 2 * rounded
        probability, _, _, _, weights, *_ = row_terms(*odds, *rows.known)
        yield Round(rating, absence, float(np.log(probability).sum()), float(aic)), weights
