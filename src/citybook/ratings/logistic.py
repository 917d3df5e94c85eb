"""Plain logistic regression, on arrays, in a basis that makes it blind to the terms' units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.common.results import coefficient_table
from citybook.ratings.newton import Point, maximise

BLOCK_ROWS = 8_192
"""Rows are summed in blocks of this many, which keeps the working arrays in the cache."""


def odds_of(logits: np.ndarray) -> np.ndarray:
    """exp(logit), capped far beyond any effect on a probability so that products stay finite."""
    return np.exp(logits.clip(-100.0, 100.0))


def chance_of(logits: np.ndarray) -> np.ndarray:
    """The inverse of the logit."""
    odds = odds_of(logits)
    return odds / (1 + odds)


def fit_logistic(
    design: np.ndarray,
    events: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    start: np.ndarray | None = None,
    tolerance: float = 1e-10,
) -> tuple[Point, bool]:
    """The maximum of `logistic_likelihood`, and whether it was reached."""
    first_guess = np.zeros(design.shape[1]) if start is None else start
    return maximise(logistic_likelihood(design, events, weights), first_guess, tolerance=tolerance)


def logistic_likelihood(
    design: np.ndarray, events: np.ndarray, weights: np.ndarray | None = None
) -> Callable[[np.ndarray], Point]:
    """Σ weight × log P(y), where logit P(y = 1) = design · coefficients."""
    signs, design = 1 - 2 * events, np.asfortranarray(design)  # whole columns multiply faster
    counts = np.ones(len(events)) if weights is None else weights

    def likelihood(coefficients: np.ndarray) -> Point:
        value, gradient = 0.0, np.zeros(len(coefficients))
        hessian = np.zeros((len(coefficients), len(coefficients)))
        for first in range(0, len(events), BLOCK_ROWS):
            rows = slice(first, first + BLOCK_ROWS)
            terms, sign, count = design[rows], signs[rows], counts[rows]
            odds_against = odds_of(sign * (terms @ coefficients))
            chance = 1 / (1 + odds_against)
            miss = count * odds_against * chance
            value += count @ np.log(chance)
            gradient -= (sign * miss) @ terms
            hessian -= (terms.T * (miss * chance)) @ terms
        return Point(coefficients, value, gradient, hessian)

    return likelihood


@dataclass(frozen=True)
class Basis:
    """Uncorrelated combinations of the terms, which make the fit blind to their units.

    `matrix @ transform` is fitted, and `transform @ parameters` gives the coefficients. A term
    that earlier ones determine is `aliased` and gets none. `relations` holds those dependences.
    """

    transform: np.ndarray
    aliased: np.ndarray
    relations: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> Basis:
        pieces = np.array_split(matrix, 1 + len(matrix) // 4096)
        triangles = np.vstack([np.linalg.qr(piece, mode="r") for piece in pieces])
        root = np.linalg.qr(triangles, mode="r") / np.sqrt(len(matrix))
        sizes = np.linalg.norm(root, axis=0)
        kept: list[int] = []
        for term in range(matrix.shape[1]):
            novelty = np.diagonal(np.linalg.qr(root[:, [*kept, term]], mode="r"))[len(kept) :]
            if np.abs(novelty).sum() > 1e-8 * sizes[term]:
                kept.append(term)
        if not kept:
            raise InputError("Every term of the formula is zero.")
        transform = np.zeros((len(sizes), len(kept)))
        transform[kept] = np.linalg.inv(np.linalg.qr(root[:, kept], mode="r"))
        aliased = ~np.isin(np.arange(len(sizes)), kept)
        relations = (np.eye(len(sizes)) - transform @ (root @ transform).T @ root)[:, aliased]
        return cls(transform, aliased, relations, sizes)

    def spans(self, matrix: np.ndarray) -> np.ndarray:
        """Whether each row obeys the dependences, and so can be predicted."""
        scale = (np.abs(matrix) + self.sizes) @ np.abs(self.relations)
        return (np.abs(matrix @ self.relations) <= 1e-6 * scale).all(axis=1)

    def separated(self, point: Point, rows: float) -> np.ndarray:
        """Whether each coefficient of a plain fit is infinite.

        The fit has followed such terms until the rows that they move are predicted with
        certainty, and those rows carry no information.
        """
        information, directions = np.linalg.eigh(-point.hessian / rows)
        endless = directions[: self.transform.shape[1], information < 1e-8]
        movement = np.abs(self.transform @ endless) * self.sizes[:, None]
        return (movement > 1e-3 * movement.max(axis=0)).any(axis=1)


def term_table(
    names: list[str],
    transform: np.ndarray,
    values: np.ndarray,
    spread: np.ndarray,
    blank: np.ndarray,
) -> pd.DataFrame:
    """The coefficients in the input's units, with NaN for the `blank` terms."""
    errors = np.sqrt(np.maximum(((transform @ spread) * transform).sum(axis=1), 0))
    estimates, errors = np.where(blank, np.nan, [transform @ values, errors])
    return coefficient_table(estimates, errors, names)
