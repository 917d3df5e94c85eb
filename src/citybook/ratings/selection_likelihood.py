"""The likelihood of ratings and of their absence together (Ibrahim and Lipsitz 1996).

A row has three logits: `rating` is logit π = logit P(y = 1); `absence` is logit m(0), the chance
of no rating if y = 0; and `effect` is what y = 1 adds to it. The row contributes

    π (1 − m(1))  or  (1 − π)(1 − m(0))  if it is rated,    π m(1) + (1 − π) m(0)  if not.

A fourth logit, `tally`, multiplies the term for y = 1 by exp(tally). It is held at zero. Its
derivatives are then the expected number of events, that number's variance, and its gradient.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from citybook.ratings.logistic import BLOCK_ROWS, odds_of
from citybook.ratings.newton import Point

RATING, ABSENCE, EFFECT, TALLY = range(4)
_PAIRS = ((0, 1, 2, 6), (1, 3, 4, 1), (2, 4, 5, 2), (6, 1, 2, 6))
"""Which of `row_terms`' second derivatives belongs to each pair of logits."""

_POWERS = ((0, 1, 2), (1, 3, 4), (2, 4, 5))
"""Where the product of any two of 1, z₁ and z₂ lies among 1, z₁, z₂, z₁², z₁z₂ and z₂²."""


class LogitTerm(NamedTuple):
    """Parameters in `slot` that enter a `logit` through `design`, times 1, z₁ or z₂ (`power`)."""

    logit: int
    design: np.ndarray
    slot: slice
    power: int = 0


def row_terms(
    odds: Any, absence_if_0: Any, absence_if_1: Any, unrated: Any, may_be_0: Any, may_be_1: Any
) -> tuple[Any, ...]:
    """From a row's three odds: its probability, four first derivatives and seven second ones.

    It is arithmetic alone, so that it serves arrays here and single numbers in compiled code.
    """
    against, rates_0, rates_1 = 1 / (1 + odds), 1 / (1 + absence_if_0), 1 / (1 + absence_if_1)
    chance, skips_0, skips_1 = odds * against, absence_if_0 * rates_0, absence_if_1 * rates_1
    rated = 1 - unrated
    with_0 = may_be_0 * against * (unrated * skips_0 + rated * rates_0)
    with_1 = may_be_1 * chance * (unrated * skips_1 + rated * rates_1)
    probability = with_0 + with_1
    weight = with_1 / probability
    doubt, surprise_1, contrast = weight * (1 - weight), unrated - skips_1, skips_0 - skips_1
    variance_0, variance_1 = (1 - weight) * skips_0 * rates_0, weight * skips_1 * rates_1
    return (
        probability,
        weight - chance,
        unrated - skips_0 + weight * contrast,
        weight * surprise_1,
        weight,
        doubt - chance * against,
        doubt * contrast,
        doubt * surprise_1,
        doubt * contrast * contrast - variance_0 - variance_1,
        doubt * contrast * surprise_1 - variance_1,
        doubt * surprise_1 * surprise_1 - variance_1,
        doubt,
    )


@dataclass(frozen=True)
class SelectionRows:
    """A design matrix for each of the first three logits, and what is known of each rating.

    The parameters are those of `rating`, then those of `absence`, whose last few are also those
    of `effect`, then the tally.
    """

    rating: np.ndarray
    absence: np.ndarray
    effect: np.ndarray
    known: np.ndarray
    """Three rows of ones and zeros: is unrated, may be y = 0, may be y = 1."""

    @classmethod
    def of(
        cls, rating: np.ndarray, absence: np.ndarray, effect: np.ndarray, events: np.ndarray
    ) -> SelectionRows:
        known = np.array([np.isnan(events), events != 1, events != 0], dtype=float)
        return cls(rating, absence, effect, known)

    def __len__(self) -> int:
        return len(self.rating)

    def __getitem__(self, rows: slice | np.ndarray) -> SelectionRows:
        return SelectionRows(
            self.rating[rows], self.absence[rows], self.effect[rows], self.known[:, rows]
        )

    @property
    def slots(self) -> tuple[slice, slice, slice, slice]:
        """Where the parameters of each logit lie."""
        first, end = self.rating.shape[1], self.rating.shape[1] + self.absence.shape[1]
        effect = slice(end - self.effect.shape[1], end)
        return slice(0, first), slice(first, end), effect, slice(end, end + 1)

    def terms(self) -> list[LogitTerm]:
        designs = self.rating, self.absence, self.effect, np.ones((len(self), 1))
        return list(map(LogitTerm, range(4), designs, self.slots, strict=True))

    def odds(self, parameters: np.ndarray) -> np.ndarray:
        """The odds of y = 1, of no rating if y = 0, and of no rating if y = 1."""
        slots = self.slots
        logits = np.empty((3, len(self)))
        for logit, design in enumerate((self.rating, self.absence, self.effect)):
            design.dot(parameters[slots[logit]], out=logits[logit])
        logits[EFFECT] += logits[ABSENCE]
        return odds_of(logits)

    @cached_property
    def blocks(self) -> list[SelectionRows]:
        """The rows in pieces that fit the cache, stored by column, which multiplies faster."""
        pieces = (self[first : first + BLOCK_ROWS] for first in range(0, len(self), BLOCK_ROWS))
        return [
            SelectionRows(
                np.asfortranarray(p.rating),
                np.asfortranarray(p.absence),
                np.asfortranarray(p.effect),
                p.known,
            )
            for p in pieces
        ]

    def weights(self, parameters: np.ndarray) -> np.ndarray:
        """The E step: P(y = 1) for each row, given whether and how it was rated."""
        terms = (row_terms(*block.odds(parameters), *block.known) for block in self.blocks)
        return np.concatenate([term[1 + TALLY] for term in terms])

    def likelihood(self, parameters: np.ndarray) -> Point:
        """The observed-data log-likelihood and its derivatives."""
        size = len(parameters)
        value, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        for block in self.blocks:
            probability, *derivatives = row_terms(*block.odds(parameters), *block.known)
            value += np.log(probability).sum()
            terms = block.terms()
            for term in terms:
                gradient[term.slot] += derivatives[term.logit] @ term.design
            add_curvature(hessian, terms, [[second] for second in derivatives[4:]])
        return Point(parameters, value, gradient, hessian)


def add_curvature(hessian: np.ndarray, terms: list[LogitTerm], moments: Any) -> None:
    """Add the chain rule's sum over rows for each pair of terms.

    `moments[pair][power]` is each row's second derivative, times a power of the random intercepts.
    """
    for first, second in combinations_with_replacement(terms, 2):
        curvature = moments[_PAIRS[first.logit][second.logit]][_POWERS[first.power][second.power]]
        product = first.design.T.dot(curvature[:, None] * second.design)
        hessian[first.slot, second.slot] += product
        if first is not second:
            hessian[second.slot, first.slot] += product.T
