"""From a table and two formulas to the arrays of the selection model, and back to coefficients."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.ratings.coding import code_ratings
from citybook.ratings.formulas import Formula, TermDesign, complete_rows
from citybook.ratings.logistic import Basis, fit_logistic, term_table
from citybook.ratings.regression import (
    find_separation,
    require_repeats,
    require_variety,
    sorted_codes,
)
from citybook.ratings.selection_likelihood import ABSENCE, RATING, SelectionRows


@dataclass(frozen=True)
class NamedTerms:
    """One model's terms, the map from its parameters to them, and those with no estimate."""

    names: list[str]
    transform: np.ndarray
    blank: np.ndarray


@dataclass(frozen=True)
class SelectionProblem:
    """The rows sorted by rater, with the predictors' `data`. `start` is the fit for γ = 0."""

    rows: SelectionRows
    events: np.ndarray
    raters: np.ndarray | None
    data: pd.DataFrame
    start: np.ndarray
    terms: tuple[NamedTerms, NamedTerms]
    event: list[str]
    excluded: dict[str, int]
    design: TermDesign
    basis: Basis

    @property
    def has_one_effect(self) -> bool:
        """Whether the rating enters the missingness model as γy and in no other way."""
        rows = self.rows
        is_plain = rows.effect.shape[1] == 1 and (rows.effect == 1).all()
        return bool(is_plain and not rows.absence[:, -1].any())

    def fingerprints(self) -> np.ndarray:
        """A hash of each row's predictors and rating."""
        columns = [pd.Series(self.events, self.data.index), self.data]
        return pd.util.hash_pandas_object(pd.concat(columns, axis=1), index=False).to_numpy()

    def coefficients(
        self, parameters: np.ndarray, spread: np.ndarray, *, blank: bool = False
    ) -> list[pd.DataFrame]:
        """The coefficients of the rating and of its absence."""
        slots = (self.rows.slots[RATING], self.rows.slots[ABSENCE])
        return [
            term_table(t.names, t.transform, parameters[s], spread[s, s], t.blank | blank)
            for t, s in zip(self.terms, slots, strict=True)
        ]


def pose(
    table: pd.DataFrame, formula: str, missingness: str | None, rater: str | None
) -> SelectionProblem:
    """Validate the input of `fit_selection` or `run_em`, and build its matrices."""
    rating = Formula.parse(formula, table)
    outcome = rating.outcome_column
    if outcome is None:
        raise InputError(
            f'The outcome "{rating.outcome}" should be a column, so that missingness can name it. '
            "Make one with code_ratings."
        )
    if missingness is None:
        missingness = f"{formula.split('~', 1)[1]} + {rating.outcome}"
    absence = Formula.parse(missingness, table, has_outcome=False)
    coding = code_ratings(table[outcome])
    events, event = coding.events.to_numpy(), coding.event_values
    predictors = [n for n in dict.fromkeys([*rating.columns, *absence.columns]) if n != outcome]
    columns = predictors if rater is None or rater in predictors else [*predictors, rater]
    keep, excluded = complete_rows(table, columns)
    places, raters = np.flatnonzero(keep), None
    if rater is not None:
        codes, _ = sorted_codes(table[rater], places)
        places = places[np.argsort(codes[places], kind="stable")]
        raters = codes[places]
    events, data = events[places], table[columns].iloc[places].reset_index(drop=True)
    rated = ~np.isnan(events)
    require_variety(events[rated], excluded)
    if rated.all():
        gaps = " among the rows that have every predictor" if excluded else ""
        raise InputError(f'Column "{outcome}" has no missing ratings{gaps}. Use fit_ratings.')
    if raters is not None:
        require_repeats(raters[rated], events[rated], str(rater), "rater")
    if outcome in rating.columns:
        raise InputError(f'"{outcome}" is on both sides of the formula.')

    rating_design, matrix = TermDesign.learn(rating, data)
    basis = Basis.of(matrix[rated])
    matrix = matrix @ basis.transform
    complete_cases, _ = fit_logistic(matrix[rated], events[rated])
    separated = find_separation(complete_cases, rated.sum(), basis, rating_design.names)
    rating_terms = NamedTerms(rating_design.names, basis.transform, separated | basis.aliased)

    design, _ = TermDesign.learn(absence, data.assign(**{outcome: np.arange(len(data)) % 2.0}))
    if_0, effect = (design.matrix(data.assign(**{outcome: y})) for y in (0.0, 1.0))
    effect = effect - if_0
    absence_terms, if_0, effect, at_random = _absence(design.names, if_0, effect, ~rated)
    start = np.concatenate([complete_cases.parameters, at_random, [0.0]])
    rows, terms = SelectionRows.of(matrix, if_0, effect, events), (rating_terms, absence_terms)
    return SelectionProblem(
        rows, events, raters, data[predictors], start, terms, event, excluded, rating_design, basis
    )


def _absence(
    names: list[str], if_0: np.ndarray, effect: np.ndarray, unrated: np.ndarray
) -> tuple[NamedTerms, np.ndarray, np.ndarray, np.ndarray]:
    """The terms, both matrices and the starting values. Terms that involve y go last, unscaled."""
    involved = effect.any(axis=0)
    if involved.all():
        raise InputError("missingness needs an intercept, or a term that is not the outcome.")
    basis = Basis.of(if_0[:, ~involved])
    size = basis.transform.shape[1]
    transform = np.zeros((len(names), size + involved.sum()))
    transform[~involved, :size] = basis.transform
    effect = effect[:, involved]
    sizes = np.abs(effect).max(axis=0)
    transform[involved, size:] = np.diag(1 / sizes)
    matrix = if_0 @ transform
    at_random, _ = fit_logistic(matrix[:, :size], unrated.astype(float))
    blank = np.zeros(len(names), dtype=bool)
    blank[~involved] = basis.aliased | basis.separated(at_random, len(if_0))
    start = np.append(at_random.parameters, np.zeros(involved.sum()))
    return NamedTerms(names, transform, blank), matrix, np.ascontiguousarray(effect / sizes), start
