"""`fit_ratings`: a regression of the ratings that were given, with raters, items or routes."""

from dataclasses import dataclass, replace
from itertools import compress, pairwise
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import expit, logit

from citybook.common.errors import InputError, listing
from citybook.common.results import LEVEL, Result, coefficient_table
from citybook.common.validation import check_choice, check_integer
from citybook.inputs.columns import require_columns
from citybook.ratings.coding import code_ratings
from citybook.ratings.formulas import Formula, TermDesign, complete_rows, require_size
from citybook.ratings.logistic import Basis, term_table
from citybook.ratings.model import MOST_NODES, Effects, RatedSample, Solution, add_effects, solve
from citybook.ratings.newton import Point, covariance

NORMAL_95 = 1.959963984540054
REACH = NormalDist().inv_cdf((1 + LEVEL) / 2)
"""How many standard errors a 90% interval reaches to each side."""

_LEAST_SPREAD = 1e-3
_TYPICAL_ROWS, _GRID_POINTS = 4000, 13


class SeparationError(InputError):
    """The terms predict every rating with certainty."""


@dataclass(frozen=True, repr=False)
class RatingsFit(Result):
    """A fitted model of the ratings.

    `coefficients` are log odds of a higher rating, per unit of the input. A term has none if it is
    `separated` (it predicts some ratings with certainty, so that its estimate is infinite) or
    `aliased` (other terms determine it). An ordinal model has no intercept, but has `thresholds`,
    each named for the two ratings of the `scale` that it parts.

    `rater_sd` and `item_sd` are the spreads of the effects, and zero where the model has none.
    `raters` gives each rater's number of ratings and the posterior mean and standard deviation of
    their intercept. `items` gives each item's shrunken effect, with its error, its 90% interval
    and its number of `ratings`. An item with none keeps the prior. Where `item_sd` is
    uncertain, the effects and predictions allow for its being larger.

    `event` lists the values counted as y = 1, and `excluded` counts the rows left out, by reason.
    """

    coefficients: pd.DataFrame
    thresholds: pd.Series
    scale: tuple[float, ...]
    rater_sd: float
    rater_sd_error: float
    raters: pd.DataFrame
    item_sd: float
    item_sd_error: float
    items: pd.DataFrame
    log_likelihood: float
    aic: float
    converged: bool
    rows: int
    event: list[str]
    separated: list[str]
    aliased: list[str]
    excluded: dict[str, int]
    rater: str | None
    item: str | None
    nodes: int
    _design: TermDesign
    _basis: Basis
    _sample: RatedSample
    _solution: Solution
    _fitted_items: pd.Index

    def predict(self, table: pd.DataFrame, *, routes: pd.DataFrame | None = None) -> pd.Series:
        """P(y = 1) for each row, or its mean rating if ordinal. NaN where a predictor is missing.

        A known rater's prediction is averaged over what their ratings say of their intercept. For
        a new rater, or a table with no rater column, it is averaged over all raters. Items are
        treated alike. A model of routes needs the `routes` of this table.
        """
        [chances] = self._chances(table, routes, [0.0])
        return pd.Series(self._mean(chances), table.index, name=self._predicted)

    def predict_interval(
        self, table: pd.DataFrame, *, routes: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """The prediction, with the `low` and `high` that 95% limits on the coefficients give it."""
        means = self._mean(self._chances(table, routes, [0.0, -NORMAL_95, NORMAL_95]))
        return pd.DataFrame(means.T, table.index, [self._predicted, "low", "high"])

    def predict_shares(
        self, table: pd.DataFrame, *, routes: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """The probability of each rating on the scale, for each row."""
        [chances] = self._chances(table, routes, [0.0])
        return pd.DataFrame(-np.diff(chances, prepend=1, append=0), table.index, list(self.scale))

    def _mean_with(self, effects: ArrayLike, instead_of: str = "") -> np.ndarray:
        """The mean rating of the fitted rows, were each of `effects` added to every logit.

        The effect may stand `instead_of` each row's own "rater" or "item".
        """
        effects = np.asarray(effects, dtype=float)
        rows, solution = self._sample.thinned(_TYPICAL_ROWS), self._solution
        if instead_of == "rater":
            solution = replace(solution, raters=Effects(), slots=None)
        logits, shares = solution.logits(rows.matrix), None if instead_of == "item" else rows.shares
        grid = np.unique(effects)
        if len(grid) > _GRID_POINTS:
            grid = np.linspace(grid[0], grid[-1], _GRID_POINTS)
        chances = [solution.chances(logits + at, rows.raters, shares).mean(axis=0) for at in grid]
        # Chances are nearly straight on the logit scale, so that is where to interpolate.
        curves = [np.interp(effects, grid, curve) for curve in logit(chances).clip(-50, 50).T]
        return self._mean(expit(np.stack(curves, axis=-1)))

    @property
    def _predicted(self) -> str:
        return "probability" if self.event else "rating"

    def _mean(self, chances: np.ndarray) -> np.ndarray:
        """The mean rating, from the chance of exceeding each one."""
        return self.scale[0] + chances @ np.diff(self.scale)

    def _chances(
        self, table: pd.DataFrame, routes: pd.DataFrame | None, shifts: list[float]
    ) -> np.ndarray:
        keep, _ = complete_rows(table, self._design.columns)
        solution = self._solution
        result = np.full((len(shifts), len(table), len(solution.cuts)), np.nan)
        if not keep.any():
            return result
        terms = self._design.matrix(table[keep])
        matrix, size = terms @ self._basis.transform, self._basis.transform.shape[1]
        logits, errors = solution.logits(matrix), np.zeros(len(matrix))
        if len(shifts) > 1:
            spread = covariance(solution.point)[:size, :size]
            errors = np.sqrt(np.abs(((matrix @ spread) * matrix).sum(axis=1)))
        raters = shares = None
        if self.rater in table:
            raters = self.raters.index.get_indexer(table.loc[keep, self.rater])
        if len(self.items):
            shares = self._shares(table, routes)[keep]
        chances = [solution.chances(logits + z * errors, raters, shares) for z in shifts]
        result[:, keep] = np.where(self._basis.spans(terms)[:, None], chances, np.nan)
        return result

    def _shares(self, table: pd.DataFrame, routes: pd.DataFrame | None) -> sparse.csr_array:
        """Shares of the fitted items, then of each new one. A row with no item has a new one."""
        if self.item is None and routes is None:
            raise InputError("This model has routes, so pass the routes of the rows as routes=.")
        column = table.get(self.item, pd.Series(None, table.index, dtype=object))
        shares, names = item_shares(table, column, routes)
        places, known = self._fitted_items.get_indexer(names), len(self._fitted_items)
        places = np.where(places < 0, known + 1 + np.arange(len(names)), places)
        shape = (len(table), known + 1 + len(names))
        moved = sparse.csr_array((shares.data, places[shares.indices], shares.indptr), shape=shape)
        blank = np.flatnonzero(np.diff(shares.indptr) == 0)
        return moved + sparse.csr_array((np.ones(len(blank)), (blank, 0 * blank + known)), shape)

    def _facts(self) -> dict[str, object]:
        spreads = {"rater sd": self.rater_sd} if self.rater else {}
        spreads |= {"item sd": self.item_sd} if len(self.items) else {}
        return {"ratings": self.rows, **spreads, "log-likelihood": self.log_likelihood}


def fit_ratings(
    table: pd.DataFrame,
    formula: str,
    rater: str | None = None,
    *,
    item: str | None = None,
    routes: pd.DataFrame | None = None,
    ordinal: bool | None = None,
    nodes: int | None = None,
    weights: str | None = None,
) -> RatingsFit:
    """Fit a logistic regression to the rated rows, by maximum likelihood.

        logit P(y ≤ k) = c[k] − xβ − u[rater] − Σ share × v[item],    u and v normal

    `formula` is in formulaic's language, such as "bad ~ log(km) + cyclic(hour) + `wind speed`". It
    is code: build it from names that you trust. The outcome is coded as by `code_ratings`, or is a
    comparison such as "I(stars >= 4)". It is `ordinal` by default if it has more than two numbers
    or ordered categories. Yes or no has one threshold, and its intercept is −c. Rows with a gap are
    left out and counted.

    `rater` and `item` name columns. Where a rating covers several items, as a ride covers streets,
    give `routes` instead of `item`: a frame of `row` (the table's index), `item` and `length`. A
    row's shares are its lengths over their sum. Up to 10,000 items are fitted, or any number of
    single items if the raters are no more than that.

    With raters alone, u is integrated out by adaptive Gauss-Hermite quadrature on `nodes` points,
    which is lme4's `nAGQ`. By default there are 32, or 64 or 100 if the third decimal of the
    log-likelihood needs them. One node is Laplace's approximation, which items always use.
    `weights` names a column that says how many times each row counts, in a model without effects.

    >>> stars = [1, 2, 1, 3, 2, 1, 3, 2, 3, 3, 3, 2, 3, 3, 3, 3, 3, 3]
    >>> table = pd.DataFrame({"stars": stars, "driver": np.repeat(["Ada", "Bo", "Cy"], 6)})
    >>> fit_ratings(table, "stars ~ 1", item="driver").items["estimate"].idxmax()
    'Cy'
    """
    has_items = item is not None or routes is not None
    check_choice("ordinal", ordinal, (None, True, False))
    if nodes is not None:
        check_integer("nodes", nodes, least=1, most=1 if has_items else MOST_NODES)
    if weights is not None and (rater is not None or has_items):
        raise InputError("weights cannot be used together with rater, item or routes.")
    if item is not None and (routes is not None or item == rater):
        raise InputError("item cannot be used together with routes, nor be the rater's column.")
    parsed = Formula.parse(formula, table)
    coding = code_ratings(parsed.ratings(table), ordinal=ordinal)
    events = coding.events.to_numpy()
    named = [name for name in (rater, item, weights) if name is not None]
    known, _ = complete_rows(table, [*parsed.columns, *named])
    shares, items = None, pd.Index([], name="item")
    if has_items:
        shares, items = item_shares(table, table.get(item), routes)
        if routes is not None and not shares.nnz:
            raise InputError('No "row" of routes is in the index of the table.')
    rows, excluded = _usable_rows(table, events, [*parsed.columns, *named], shares)
    codes, raters, uses = None, pd.Index([]), np.zeros(0, dtype=int)
    if rater is not None:
        codes, raters = sorted_codes(table[rater], rows)
        rows = rows[np.argsort(codes[rows], kind="stable")]
        codes = codes[rows]
        require_repeats(codes, events[rows], rater, "rater")
    if shares is not None:
        uses = np.bincount(shares[rows].indices, minlength=len(items))
        shares = shares[rows][:, uses > 0].sorted_indices()
        if shares.nnz == len(rows):
            require_repeats(shares.indices, events[rows], item or "item", "item")

    design, matrix = TermDesign.learn(
        parsed, table[parsed.columns][known], known.cumsum()[rows] - 1
    )
    basis = Basis.of(matrix)
    matrix = (basis.transform.T @ matrix.T).T  # by column, as the solvers want it
    given_steps, levels = np.unique(events[rows].astype(int), return_inverse=True)
    scale = tuple(coding.scale[step] for step in given_steps)
    counts = None if weights is None else _weights(table[weights].iloc[rows])
    sample = RatedSample(matrix, 1.0 * levels, codes, rows, shares, len(scale), counts)
    require_size(len(rows) * min(len(scale) - 1, 2), sample.cuts.stop)
    solution = solve(replace(sample, raters=None, shares=None), sample.plain_start())
    total = len(rows) if counts is None else counts.sum()
    separated = find_separation(solution.point, total, basis, design.names)
    if rater is not None or has_items:
        solution, nodes = add_effects(sample, solution.point.parameters, nodes)

    point, size = solution.maximum, matrix.shape[1]
    spread, blank = covariance(point), separated | basis.aliased
    values = point.parameters[:size]
    coefficients = term_table(design.names, basis.transform, values, spread[:size, :size], blank)
    thresholds = pd.Series([], dtype=float, name="threshold")
    if coding.is_ordinal:
        steps = [f"{low:g}|{high:g}" for low, high in pairwise(scale)]
        cuts = np.append(0, point.parameters[sample.cuts])
        cuts -= coefficients["estimate"].get("Intercept", 0)
        thresholds = pd.Series(cuts, steps, name="threshold")
        coefficients = coefficients.drop(index="Intercept", errors="ignore")
    errors = np.sqrt(spread.diagonal())
    spreads = np.abs(point.parameters) * (np.abs(point.parameters) > _LEAST_SPREAD)
    rater_sd, item_sd = spreads[-1 - has_items] if rater else 0, spreads[-1] if has_items else 0
    intercept, variance = solution.raters.at(np.arange(len(raters)))
    given = np.empty(0, dtype=int) if codes is None else np.bincount(codes)
    by_rater = {"ratings": given, "intercept": intercept, "sd": np.sqrt(variance)}
    effect, variance = solution.items.at(np.where(uses > 0, np.cumsum(uses > 0) - 1, -1))
    if has_items:
        variance[uses > 0] = solution.item_doubt()
    return RatingsFit(
        coefficients=coefficients,
        thresholds=thresholds,
        scale=scale,
        rater_sd=float(rater_sd),
        rater_sd_error=float(errors[-1 - has_items]) if rater_sd else np.nan,
        raters=pd.DataFrame(by_rater, raters.rename(rater)),
        item_sd=float(item_sd),
        item_sd_error=float(errors[-1]) if item_sd else np.nan,
        items=coefficient_table(effect, np.sqrt(variance), items).assign(ratings=uses),
        log_likelihood=float(point.value),
        aic=float(2 * len(point.parameters) - 2 * point.value),
        converged=solution.converged,
        rows=len(rows),
        event=coding.event_values,
        separated=list(compress(design.names, separated)),
        aliased=list(compress(design.names, basis.aliased)),
        excluded=excluded,
        rater=rater,
        item=item,
        nodes=nodes or 0,
        _design=design,
        _basis=basis,
        _sample=sample,
        _solution=solution,
        _fitted_items=items[uses > 0],
    )


def _usable_rows(
    table: pd.DataFrame, events: np.ndarray, columns: list[str], shares: sparse.csr_array | None
) -> tuple[np.ndarray, dict[str, int]]:
    """The rated rows that have every column and a route, and the others counted by reason."""
    rows = np.flatnonzero(~np.isnan(events))
    unrated = {"no rating": len(table) - len(rows)} if len(rows) < len(table) else {}
    keep, gaps = complete_rows(table[list(dict.fromkeys(columns))].iloc[rows], columns)
    rows = rows[keep]
    if shares is not None and not (is_routed := np.diff(shares.indptr)[rows] > 0).all():
        rows, gaps["no route"] = rows[is_routed], int((~is_routed).sum())
    require_variety(events[rows], gaps)
    return rows, unrated | gaps


def item_shares(
    table: pd.DataFrame, items: pd.Series | None, routes: pd.DataFrame | None
) -> tuple[sparse.csr_array, pd.Index]:
    """Each row's share of each item, from its `routes` or else a column, and the items' ids."""
    if routes is None:
        assert items is not None
        rows, lengths = np.arange(len(table)), np.ones(len(table))
    else:
        if not isinstance(routes, pd.DataFrame) or not table.index.is_unique:
            raise InputError("routes should be a DataFrame, and the table's index unique.")
        require_columns(routes.columns, ["row", "item", "length"], "routes")
        items, rows = routes["item"], table.index.get_indexer(pd.Index(routes["row"]))
        lengths = pd.to_numeric(routes["length"], errors="coerce").to_numpy(dtype=float)
        if (faults := ~(np.isfinite(lengths) & (lengths >= 0)) | items.isna().to_numpy()).any():
            raise InputError(
                f"routes has {faults.sum():,} lines with no item, or with a length that is not "
                f'zero or more (first: row "{routes["row"].iloc[faults.argmax()]}").'
            )
    codes, names = sorted_codes(items, np.arange(len(items)))
    keep = (rows >= 0) & (codes >= 0) & (lengths > 0)
    rows, codes, lengths = rows[keep].astype(np.int32), codes[keep].astype(np.int32), lengths[keep]
    entries = lengths / np.bincount(rows, lengths)[rows], (rows, codes)
    return sparse.csr_array(entries, (len(table), len(names))), names.rename(items.name)


def sorted_codes(values: pd.Series, rows: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    """A code for each row's value, and the values that the codes stand for, among `rows`."""
    codes = np.full(len(values), -1)
    codes[rows], names = pd.factorize(values.iloc[rows], sort=True)
    return codes, pd.Index(np.asarray(names))


def require_variety(events: np.ndarray, gaps: dict[str, int]) -> None:
    """Refuse ratings that are all alike once the rows with gaps are gone."""
    if not len(events) or events.min() == events.max():
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in gaps.items())
        left = "one class only" if len(events) else "no ratings"
        raise InputError(f"Leaving out the rows with gaps ({reasons}) leaves {left}.")


def why_no_effects(codes: np.ndarray, events: np.ndarray, noun: str) -> str | None:
    """The reason, if any, why these ratings cannot show how raters, or items, differ."""
    ratings = np.bincount(codes)
    if np.count_nonzero(ratings) < 2:
        return f"all the ratings belong to one {noun}"
    if ratings.max() < 2:
        return f"no {noun} has more than one rating"
    last = np.zeros(len(ratings))
    last[codes] = events
    if (last[codes] == events).all():
        return f"no {noun} has two different ratings, so the {noun} alone separates them"
    return None


def require_repeats(codes: np.ndarray, events: np.ndarray, column: str, role: str) -> None:
    """Refuse raters or items whose spread has no finite estimate."""
    if reason := why_no_effects(codes, events, role):
        raise InputError(f'Column "{column}" cannot have effects: {reason}. Leave {role} out.')


def find_separation(point: Point, rows: float, basis: Basis, names: list[str]) -> np.ndarray:
    """Which terms have an infinite estimate in a plain fit. Refuses if no rating is in doubt."""
    separated = basis.separated(point, rows)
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
