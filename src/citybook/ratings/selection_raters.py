"""The selection model with two correlated intercepts for each rater.

With z₁ and z₂ standard normal, a rater adds σz₁ to the logit of the rating and λ₁z₁ + λ₂z₂ to the
logit of its absence. Both are integrated out on a grid of nodes, moved to each rater's mode. The
parameters are those of `SelectionRows`, then σ, λ₁ and λ₂.
"""

from itertools import pairwise

import numpy as np

from citybook.common.errors import InputError
from citybook.ratings.logistic import BLOCK_ROWS, odds_of
from citybook.ratings.newton import Point
from citybook.ratings.profile import NO_JOINT_MAXIMUM
from citybook.ratings.quadrature import (
    FLUSH_ROWS,
    add_scores,
    flush,
    hermite_rule,
    kernel,
    normalise,
    rater_starts,
)
from citybook.ratings.selection_likelihood import (
    ABSENCE,
    RATING,
    TALLY,
    LogitTerm,
    SelectionRows,
    add_curvature,
    row_terms,
)

GRIDS = ((6, 3), (9, 4), (16, 5), (32, 6), (64, 8), (100, 12))

_row_terms = kernel(row_terms)


class RaterLikelihood:
    """The log-likelihood as a function of the parameters. It remembers the modes between calls.

    Raters whose rows have the same `fingerprints` are integrated once, and counted many times.
    """

    def __init__(self, rows: SelectionRows, raters: np.ndarray, fingerprints: np.ndarray) -> None:
        histories = np.add.reduceat(fingerprints, rater_starts(raters)[:-1])
        _, firsts, counts = np.unique(histories, return_index=True, return_counts=True)
        if len(firsts) < len(histories):
            keep = np.isin(raters, firsts)
            rows, raters = rows[keep], raters[keep]
        starts, copies = rater_starts(raters), counts[firsts.argsort()].astype(float)
        cuts = np.unique(starts.searchsorted([*range(0, len(rows), BLOCK_ROWS), len(rows)]))
        self._blocks = [
            (
                rows[starts[a] : starts[b]],
                starts[a : b + 1] - starts[a],
                copies[a:b],
                np.zeros((2, b - a)),
            )
            for a, b in pairwise(cuts)
        ]
        self.use(GRIDS[0])

    def refine(self, parameters: np.ndarray) -> None:
        """Take the first grid that the next one would not improve on at these parameters."""
        self.use(GRIDS[0])
        value = self(parameters).value
        for coarse, fine in pairwise(GRIDS):
            self.use(fine)
            previous, value = value, self(parameters).value
            if abs(value - previous) < 0.05 + 2e-6 * abs(value):
                self.use(coarse)
                return
        raise InputError(NO_JOINT_MAXIMUM)

    def use(self, nodes: tuple[int, int]) -> None:
        """Integrate on this many nodes for z₁ and for z₂."""
        (first, first_weights), (second, second_weights) = map(hermite_rule, nodes)
        self._abscissae = np.array([np.repeat(first, len(second)), np.tile(second, len(first))])
        self._log_weights = np.add.outer(first_weights, second_weights).ravel()

    def __call__(self, parameters: np.ndarray) -> Point:
        size, nodes = len(parameters), len(self._log_weights)
        value, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        loadings, within = parameters[-3:].copy(), np.zeros((size, size))
        for rows, starts, copies, modes in self._blocks:
            odds, moments = rows.odds(parameters), np.empty((7, 6, len(rows)))
            known = np.ascontiguousarray(rows.known)
            data = (rows.rating, rows.absence, rows.effect, odds, known, starts, copies, loadings)
            scales = _centre(odds, known, starts, loadings, modes)
            rule = (modes, scales, self._abscissae, self._log_weights)
            work = (np.empty((17, nodes)), np.zeros((size, nodes)))
            value += _integrate(*data, *rule, *work, moments, gradient, hessian)
            add_curvature(within, _terms(rows), moments)
        return Point(parameters, value, gradient, hessian + within)


def _centre(
    odds: np.ndarray, known: np.ndarray, starts: np.ndarray, loadings: np.ndarray, modes: np.ndarray
) -> np.ndarray:
    """Move `modes` to each rater's mode, and give a triangular root of the covariance there."""
    sd, shared, own = loadings
    counts = np.diff(starts)
    for _ in range(50):
        rating = np.repeat(odds_of(sd * modes[0]), counts)
        absence = np.repeat(odds_of(shared * modes[0] + own * modes[1]), counts)
        terms = row_terms(odds[0] * rating, odds[1] * absence, odds[2] * absence, *known)
        sums = (np.add.reduceat(terms[index], starts[:-1]) for index in (1, 2, 5, 6, 8))
        by_rating, by_absence, rr, ra, aa = sums
        # Away from the mode the likelihood need not be concave, so take the nearest that is.
        rr, aa = np.maximum(-rr, 0), np.maximum(-aa, 0)
        ra = np.clip(-ra, -np.sqrt(rr * aa), np.sqrt(rr * aa))
        first = 1 + sd * sd * rr + 2 * sd * shared * ra + shared * shared * aa
        cross, second = own * (sd * ra + shared * aa), 1 + own * own * aa
        spread = 1 / np.sqrt(first - cross * cross / second)
        scales = np.array([spread, -spread * cross / second, 1 / np.sqrt(second)])
        slope = np.array([sd * by_rating + shared * by_absence, own * by_absence]) - modes
        along, across = scales[0] * slope[0] + scales[1] * slope[1], scales[2] * slope[1]
        step = np.array([scales[0] * along, scales[1] * along + scales[2] * across])
        reach = np.abs(sd * step[0]) + np.abs(shared * step[0] + own * step[1]) + 1e-300
        modes += step * np.log1p(reach) / reach
        if np.hypot(along, across).max() < 0.02:
            break
    return scales


def _terms(rows: SelectionRows) -> list[LogitTerm]:
    """For known intercepts, z₁ and z₂ are just further terms, with σ, λ₁ and λ₂ as coefficients."""
    terms = rows.terms()
    ones, first = terms[TALLY].design, terms[TALLY].slot.stop
    for slot, (logit, power) in enumerate([(RATING, 1), (ABSENCE, 1), (ABSENCE, 2)], first):
        terms.append(LogitTerm(logit, ones, slice(slot, slot + 1), power))
    return terms


@kernel
def _add_outer(
    scores: np.ndarray, offset: int, design: np.ndarray, row: int, work: np.ndarray, line: int
) -> None:
    for term in range(design.shape[1]):
        entry = design[row, term]
        for node in range(work.shape[1]):
            scores[offset + term, node] += entry * work[line, node]


@kernel
def _integrate(
    rating: np.ndarray,
    absence: np.ndarray,
    effect: np.ndarray,
    odds: np.ndarray,
    known: np.ndarray,
    starts: np.ndarray,
    copies: np.ndarray,
    loadings: np.ndarray,
    modes: np.ndarray,
    scales: np.ndarray,
    abscissae: np.ndarray,
    log_weights: np.ndarray,
    work: np.ndarray,
    scores: np.ndarray,
    moments: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> float:
    nodes, tally, value = len(log_weights), len(gradient) - 4, 0.0
    # Lines 0 to 10 of `work` hold one row's derivatives at each node.
    first_z, second_z, on_rating, on_absence = work[11], work[12], work[13], work[14]
    product, posterior = work[15], work[16]
    for rater in range(len(starts) - 1):
        first, last, count = starts[rater], starts[rater + 1], copies[rater]
        for node in range(nodes):
            along, across = abscissae[0, node], abscissae[1, node]
            z1 = modes[0, rater] + scales[0, rater] * along
            z2 = modes[1, rater] + scales[1, rater] * along + scales[2, rater] * across
            first_z[node], second_z[node], product[node] = z1, z2, 1.0
            on_rating[node] = np.exp(loadings[0] * z1)
            on_absence[node] = np.exp(loadings[1] * z1 + loadings[2] * z2)
            posterior[node] = log_weights[node] - (z1 * z1 + z2 * z2) / 2
        for row in range(first, last):
            base, if_0, if_1 = odds[0, row], odds[1, row], odds[2, row]
            unrated, may_be_0, may_be_1 = known[0, row], known[1, row], known[2, row]
            for node in range(nodes):
                u, v = on_rating[node], on_absence[node]
                terms = _row_terms(base * u, if_0 * v, if_1 * v, unrated, may_be_0, may_be_1)
                product[node] *= terms[0]
            if (last - row) % FLUSH_ROWS == 1:
                flush(product, posterior)
        value += count * (normalise(posterior) + np.log(scales[0, rater] * scales[2, rater]))

        for row in range(first, last):
            base, if_0, if_1 = odds[0, row], odds[1, row], odds[2, row]
            unrated, may_be_0, may_be_1 = known[0, row], known[1, row], known[2, row]
            for node in range(nodes):
                u, v = on_rating[node], on_absence[node]
                terms = _row_terms(base * u, if_0 * v, if_1 * v, unrated, may_be_0, may_be_1)
                work[0, node], work[1, node], work[2, node], work[3, node] = terms[1:5]
                work[4, node], work[5, node], work[6, node], work[7, node] = terms[5:9]
                work[8, node], work[9, node], work[10, node] = terms[9:]
            _add_outer(scores, 0, rating, row, work, 0)
            _add_outer(scores, rating.shape[1], absence, row, work, 1)
            _add_outer(scores, tally - effect.shape[1], effect, row, work, 2)
            for node in range(nodes):
                scores[tally, node] += work[3, node]
                scores[tally + 1, node] += work[0, node] * first_z[node]
                scores[tally + 2, node] += work[1, node] * first_z[node]
                scores[tally + 3, node] += work[1, node] * second_z[node]
            for pair in range(7):
                m = m1 = m2 = m11 = m12 = m22 = 0.0
                for node in range(nodes):
                    h = count * posterior[node] * work[4 + pair, node]
                    z1, z2 = first_z[node], second_z[node]
                    m, m1, m2 = m + h, m1 + h * z1, m2 + h * z2
                    m11, m12, m22 = m11 + h * z1 * z1, m12 + h * z1 * z2, m22 + h * z2 * z2
                moments[pair, 0, row], moments[pair, 1, row], moments[pair, 2, row] = m, m1, m2
                moments[pair, 3, row], moments[pair, 4, row], moments[pair, 5, row] = m11, m12, m22
        add_scores(scores, posterior, count, gradient, hessian)
    return value
