"""`fit_ratings`: logistic regression of the ratings that were given, with or without raters."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing
from citybook.ratings.formulas import Basis, Design, Formula, coefficient_table, complete_rows
from citybook.ratings.logistic import fit_logistic, odds_of, separating_directions
from citybook.ratings.newton import Point, covariance

NORMAL_95 = 1.959963984540054
USUAL_NODES, MOST_NODES = 16, 100
_EVERY_RATER = np.linspace(-7, 7, 71)
_EVERY_RATER_SHARE = np.exp(-(_EVERY_RATER**2) / 2) / np.exp(-(_EVERY_RATER**2) / 2).sum()


class SeparationError(InputError):
    """The terms predict every rating with certainty."""


@dataclass(frozen=True)
class Sample:
    """The rows that a model is fitted to, sorted by rater. `rows` are their places in the table."""

    matrix: np.ndarray
    events: np.ndarray
    raters: np.ndarray | None
    rows: np.ndarray

    def subset(self, keep: np.ndarray) -> "Sample":
        raters = None if self.raters is None else self.raters[keep]
        return Sample(self.matrix[keep], self.events[keep], raters, self.rows[keep])


@dataclass(frozen=True)
class Solution:
    """A fit in the terms of a `Basis`, with the posterior of each rater that has ratings."""

    point: Point
    converged: bool
    raters: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    intercepts: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    posterior: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def sd(self) -> float:
        return abs(float(self.point.parameters[-1])) if len(self.raters) else 0.0

    def logits(self, matrix: np.ndarray) -> np.ndarray:
        return matrix @ self.point.parameters[: matrix.shape[1]]

    def chances(self, logits: np.ndarray, raters: np.ndarray | None) -> np.ndarray:
        """P(y = 1), averaged over each known rater's posterior and over all raters for the rest."""
        odds = odds_of(logits)
        if not len(self.raters):
            return odds / (1 + odds)
        codes = np.full(len(odds), -1) if raters is None else raters
        place = np.searchsorted(self.raters, codes).clip(max=len(self.raters) - 1)
        known = self.raters[place] == codes
        chances = np.empty(len(odds))
        for first in range(0, len(odds), 4096):
            block = np.arange(first, min(first + 4096, len(odds)))
            old, new = block[known[block]], block[~known[block]]
            moved = odds[old, None] * odds_of(self.intercepts[place[old]])
            chances[old] = (moved / (1 + moved) * self.posterior[place[old]]).sum(axis=1)
            moved = odds[new, None] * odds_of(self.sd * _EVERY_RATER)
            chances[new] = moved / (1 + moved) @ _EVERY_RATER_SHARE
        return chances


def solve(sample: Sample, start: np.ndarray, *, nodes: int, tolerance: float = 1e-10) -> Solution:
    """Maximise the likelihood of a sample, with intercepts if it has raters."""
    if sample.raters is None:
        return Solution(
            *fit_logistic(sample.matrix, sample.events, start=start, tolerance=tolerance)
        )
    from citybook.ratings.intercepts import fit_intercepts

    point, converged = fit_intercepts(
        sample.matrix, sample.events, sample.raters, start, nodes=nodes, tolerance=tolerance
    )
    raters = np.flatnonzero(np.bincount(sample.raters))
    return Solution(point, converged, raters, point.intercepts, point.posterior)


@dataclass(frozen=True)
class RatingsFit:
    """A fitted model of the ratings.

    `coefficients` has `estimate` and `std_error` for each term, as log odds per unit of the input.
    A term has neither if it is `separated` (it predicts some ratings with certainty, so that its
    estimate is infinite) or `aliased` (other terms determine it). `rater_sd` is σ, and zero in a
    model without raters. `raters` gives each rater's number of ratings and the posterior mean and
    standard deviation of their intercept. `event` lists the values counted as y = 1, and
    `excluded` counts the rows left out, by reason.
    """

    coefficients: pd.DataFrame
    rater_sd: float
    rater_sd_error: float
    raters: pd.DataFrame
    log_likelihood: float
    aic: float
    converged: bool
    rows: int
    event: list[str]
    separated: list[str]
    aliased: list[str]
    excluded: dict[str, int]
    rater: str | None
    nodes: int
    _design: Design = field(repr=False)
    _basis: Basis = field(repr=False)
    _sample: Sample = field(repr=False)
    _solution: Solution = field(repr=False)

    def predict(self, table: pd.DataFrame) -> pd.Series:
        """P(y = 1) for each row, or NaN where a predictor is missing.

        A known rater's prediction is averaged over what their ratings say of their intercept. For
        a new rater, or a table with no rater column, it is averaged over all raters.
        """
        return self._predict(table, {"probability": 0.0})["probability"]

    def predict_interval(self, table: pd.DataFrame) -> pd.DataFrame:
        """`probability`, with the `low` and `high` that 95% limits on the coefficients give it."""
        return self._predict(table, {"probability": 0.0, "low": -NORMAL_95, "high": NORMAL_95})

    def _predict(self, table: pd.DataFrame, shifts: dict[str, float]) -> pd.DataFrame:
        keep, _ = complete_rows(table, self._design.columns)
        result = np.full((len(table), len(shifts)), np.nan)
        if keep.any():
            terms = self._design.matrix(table[keep])
            matrix, size = terms @ self._basis.transform, self._basis.transform.shape[1]
            logits, errors = self._solution.logits(matrix), np.zeros(len(matrix))
            if len(shifts) > 1:
                spread = covariance(self._solution.point)[:size, :size]
                errors = np.sqrt(np.abs(((matrix @ spread) * matrix).sum(axis=1)))
            raters = None
            if self.rater in table:
                raters = self.raters.index.get_indexer(table.loc[keep, self.rater])
            chances = [self._solution.chances(logits + z * errors, raters) for z in shifts.values()]
            result[keep] = np.where(self._basis.spans(terms), chances, np.nan).T
        return pd.DataFrame(result, table.index, list(shifts))


def fit_ratings(
    table: pd.DataFrame,
    formula: str,
    rater: str | None = None,
    *,
    nodes: int | None = None,
    weights: str | None = None,
) -> RatingsFit:
    """Fit a logistic regression to the rated rows, by maximum likelihood.

        logit P(y = 1) = xβ + u,    u ~ Normal(0, σ²), one u for each rater

    `formula` is in patsy's language, such as "bad ~ log(km) + cyclic(hour) + `wind speed`". It
    is code: build it from names that you trust. The outcome is coded as by `code_ratings`, or is a
    comparison such as "I(stars >= 4)". Rows with a gap are left out and counted.

    Without `rater` there is no u. With it, u is integrated out by adaptive Gauss-Hermite
    quadrature on `nodes` points, which is lme4's `nAGQ`; one node is Laplace's approximation. By
    default there are 32, or 64 or 100 if the third decimal of the log-likelihood needs them.
    `weights` names a column that says how many times each row counts, in a model without raters.
    """
    if nodes is not None and not 1 <= nodes <= MOST_NODES:
        raise InputError(f"nodes should be from 1 to {MOST_NODES}, not {nodes}.")
    if weights is not None and rater is not None:
        raise InputError("weights cannot be used together with rater.")
    parsed = Formula.parse(formula, table)
    events, event = parsed.events(table)
    rated = np.flatnonzero(~np.isnan(events))
    needed = list(dict.fromkeys([*parsed.columns, *(c for c in (rater, weights) if c is not None)]))
    known, gaps = complete_rows(table, needed)
    if gaps:
        _, gaps = complete_rows(table.iloc[rated], needed)
    excluded = ({"no rating": len(table) - len(rated)} if len(rated) < len(table) else {}) | gaps
    rows = rated[known[rated]]
    require_both_classes(events[rows], gaps)
    codes, names = None, pd.Index([])
    if rater is not None:
        codes, names = sort_raters(table[rater], rows)
        rows = rows[np.argsort(codes[rows], kind="stable")]
        codes = codes[rows]
        require_repeats(codes, events[rows], rater)
    counts = None if weights is None else _weights(table[weights].iloc[rows])

    design = Design.learn(parsed, table if known.all() else table[known])
    matrix = design.matrix(table[parsed.columns].iloc[rows])
    basis = Basis.of(matrix)
    matrix = (basis.transform.T @ matrix.T).T  # by column, as the solvers want it
    sample = Sample(matrix, events[rows], codes, rows)
    share = sample.events.mean()
    constant = np.log(share / (1 - share)) * matrix.mean(axis=0)
    solution = Solution(*fit_logistic(matrix, sample.events, weights=counts, start=constant))
    total = len(rows) if counts is None else counts.sum()
    separated = find_separation(solution.point, total, basis, design.names)
    if rater is not None:
        solution, nodes = _add_raters(sample, solution.point.parameters, nodes)

    point, size = solution.point, matrix.shape[1]
    spread = covariance(point)
    blank = separated | basis.aliased
    return RatingsFit(
        coefficients=coefficient_table(
            design.names, basis.transform, point.parameters[:size], spread[:size, :size], blank
        ),
        rater_sd=solution.sd if solution.sd > 1e-4 else 0.0,
        rater_sd_error=float(np.sqrt(spread[-1, -1])) if solution.sd > 1e-4 else np.nan,
        raters=_rater_table(solution, codes, names.rename(rater)),
        log_likelihood=float(point.value),
        aic=float(2 * len(point.parameters) - 2 * point.value),
        converged=solution.converged,
        rows=len(rows),
        event=event,
        separated=list(compress(design.names, separated)),
        aliased=list(compress(design.names, basis.aliased)),
        excluded=excluded,
        rater=rater,
        nodes=nodes or 0,
        _design=design,
        _basis=basis,
        _sample=sample,
        _solution=solution,
    )


def _add_raters(sample: Sample, plain: np.ndarray, nodes: int | None) -> tuple[Solution, int]:
    # Intercepts with σ = 1 flatten the average curve by about this factor.
    start = np.append(1.16 * plain, 1.0)
    if nodes is not None:
        return solve(sample, start, nodes=nodes), nodes
    solution = solve(sample, start, nodes=USUAL_NODES, tolerance=1e-8)
    for count in (2 * USUAL_NODES, 4 * USUAL_NODES, MOST_NODES):
        coarse = solution
        solution = solve(sample, coarse.point.parameters, nodes=count, tolerance=1e-7)
        if abs(solution.point.value - coarse.point.value) < 1e-3 + 2e-8 * len(sample.rows):
            break
    return solution, count


def sort_raters(raters: pd.Series, rows: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    """A code for each row's rater, and the raters that the codes stand for, among `rows`."""
    codes = np.full(len(raters), -1)
    codes[rows], names = pd.factorize(raters.iloc[rows], sort=True)
    return codes, pd.Index(np.asarray(names))


def require_both_classes(events: np.ndarray, gaps: dict[str, int]) -> None:
    """Refuse ratings that are all alike once the rows with gaps are gone."""
    if not 0 < events.sum() < len(events):
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in gaps.items())
        left = "one class only" if len(events) else "no ratings"
        raise InputError(f"Leaving out the rows with gaps ({reasons}) leaves {left}.")


def why_no_intercepts(raters: np.ndarray, events: np.ndarray) -> str | None:
    """The reason, if any, why these ratings cannot show how raters differ."""
    ratings, hits = np.bincount(raters), np.bincount(raters, events)
    if np.count_nonzero(ratings) < 2:
        return "all the ratings come from one rater"
    if ratings.max() < 2:
        return "no rater gave more than one rating"
    if not ((hits > 0) & (hits < ratings)).any():
        return "no rater gave both kinds of rating, so the rater alone separates them"
    return None


def require_repeats(raters: np.ndarray, events: np.ndarray, column: str) -> None:
    """Refuse raters whose spread has no finite estimate."""
    if reason := why_no_intercepts(raters, events):
        raise InputError(f'Column "{column}" cannot have intercepts: {reason}. Leave rater out.')


def find_separation(point: Point, rows: float, basis: Basis, names: list[str]) -> np.ndarray:
    """Which terms have an infinite estimate in a plain fit. Refuses if no rating is in doubt."""
    separated = basis.moved_by(separating_directions(point, rows))
    if point.value > -1e-6:
        culprits = [name for name in compress(names, separated) if name != "Intercept"]
        raise SeparationError(
            f"Complete separation: {listing(culprits)} predict{'s' * (len(culprits) == 1)} every "
            "rating with certainty, so no coefficient is finite. Use fewer predictors or more rows."
        )
    return separated


def _weights(column: pd.Series) -> np.ndarray:
    weights = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError(
            f'Column "{column.name}" should hold weights of zero or more, not all zero.'
        )
    return weights


def _rater_table(solution: Solution, codes: np.ndarray | None, names: pd.Index) -> pd.DataFrame:
    mean = (solution.posterior * solution.intercepts).sum(axis=1)
    variance = (solution.posterior * (solution.intercepts - mean[:, None]) ** 2).sum(axis=1)
    ratings = np.empty(0, dtype=int) if codes is None else np.bincount(codes)
    return pd.DataFrame({"ratings": ratings, "intercept": mean, "sd": np.sqrt(variance)}, names)
