"""How well a model predicts ratings that it has not seen, and what else its fit supports."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist
from typing import Literal

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.common.validation import check_integer, check_seed
from citybook.common.verdicts import GainVerdict, judge_gain
from citybook.inputs.columns import require_columns
from citybook.ratings.model import USUAL_NODES, RatedSample, indicators, solve
from citybook.ratings.regression import REACH, RatingsFit

_ENOUGH_HELD_OUT, _MOST_TO_TRY = 5_000, 1_000_000


@dataclass(frozen=True)
class Validation:
    """The `auc`, and for each rated row its `fold`, `event` and held-out `probability`.

    For a scale, those two are the rating and its predicted mean.
    """

    auc: float
    predictions: pd.DataFrame


def auc(events: np.ndarray, scores: np.ndarray, groups: np.ndarray | None = None) -> float:
    """The chance that an event scores higher than a non-event, with ties counting half.

    With `groups`, only pairs from the same group count. NaN if there is no pair to compare.
    For a scale, it is the chance that the higher of two different ratings scores higher.

    >>> auc([0, 0, 1, 1], [0.1, 0.6, 0.5, 0.9])
    0.75
    """
    events, scores = np.asarray(events, dtype=float), np.asarray(scores, dtype=float)
    groups = np.zeros(len(events)) if groups is None else np.asarray(groups)
    wins, pairs, steps = 0.0, 0.0, np.unique(events[~np.isnan(events)])
    for group in pd.unique(groups):
        by_rating = (np.sort(scores[(groups == group) & (events == y)]) for y in steps)
        for lower, higher in combinations(by_rating, 2):
            wins += sum(lower.searchsorted(higher, side).sum() for side in ("left", "right")) / 2
            pairs += len(lower) * len(higher)
    return float(wins / pairs) if pairs else np.nan


def cross_validate(
    fit: RatingsFit, table: pd.DataFrame, *, by: str | None = None, folds: int = 10, seed: int = 0
) -> Validation:
    """Refit the model without each of `folds` random parts of its table, and predict that part.

    `table` is the one that was fitted. Rows are dealt into folds one by one, or in whole groups
    that share a value of the column `by`: pass the rater's to score the model on new raters. The
    AUC compares only pairs from the same fold, which the same fit predicted. Pooling the folds
    would bias it down, since a fold rich in events leaves a training set poor in them.

    >>> from citybook.ratings import fit_ratings, simulate_example
    >>> table = simulate_example()
    >>> cross_validate(fit_ratings(table, "y ~ x"), table).auc > 0.9
    True
    """
    sample = fit._sample
    if len(table) != fit.rows + sum(fit.excluded.values()):
        raise InputError("Pass the table that the model was fitted to.")
    check_integer("folds", folds, least=2)
    require_columns(table.columns, [] if by is None else [by], "The table")
    units = sample.rows if by is None else table[by].iloc[sample.rows]
    dealt, means = _deal(units, folds, seed), np.full(len(sample.rows), np.nan)
    for is_held, _, predicted in _held_out(fit, sample, dealt):
        means[is_held] = predicted
    columns = {"fold": dealt, "event": _values(fit, sample), "probability": means}
    predictions = pd.DataFrame(columns, table.index[sample.rows]).iloc[np.argsort(sample.rows)]
    scored = predictions.dropna()
    # Rounding keeps rows with the same predictors tied, whatever order their sums were taken in.
    area = auc(scored["event"], scored["probability"].round(12), scored["fold"])
    return Validation(area, predictions)


@dataclass(frozen=True)
class AverageTrial:
    """The model's squared errors on `ratings` hidden from it, judged against a plain average.

    The `rule` is the average of the row's "item" or streets, else of its "rater", else of "all".
    """

    ratings: int
    rule: Literal["item", "rater", "all"]
    verdict: GainVerdict


def try_against_averages(fit: RatingsFit, *, seed: int = 0) -> AverageTrial:
    """Hide a fifth of the ratings at a time, until 5,000 or all of them have been predicted.

    Of more than a million ratings, it takes those of every second or third rater, and so on.

    >>> from citybook.ratings import fit_ratings, simulate_example
    >>> try_against_averages(fit_ratings(simulate_example(), "y ~ x")).verdict.outcome
    'better'
    """
    sample = fit._sample
    # One rater's errors go together, so each rater counts as one case.
    cases = sample.rows if sample.raters is None or len(fit.raters) < 20 else sample.raters
    if (stride := -(-fit.rows // _MOST_TO_TRY)) > 1:
        sample, cases = sample.subset(cases % stride == 0), cases[cases % stride == 0]
    groups, losses = sample.shares, np.full((2, len(cases)), np.nan)
    if groups is None:
        groups = indicators(0 * cases if sample.raters is None else sample.raters)
    for is_held, training, predicted in _held_out(fit, sample, _deal(sample.rows, 5, seed)):
        known, uses = _values(fit, training), groups[~is_held].sign()
        counts = uses.sum(axis=0)
        averages = np.where(counts > 0, known @ uses / np.maximum(counts, 1), known.mean())
        guesses = np.array([predicted, groups[is_held] @ averages])
        losses[:, is_held] = (guesses - _values(fit, sample)[is_held]) ** 2
        if np.isfinite(losses[0]).sum() >= _ENOUGH_HELD_OUT:
            break
    totals = pd.DataFrame(losses.T).groupby(cases).sum(min_count=1)
    verdict = judge_gain(totals[0], totals[1])
    rule: Literal["item", "rater", "all"]
    rule = "item" if len(fit.items) else "rater" if fit.rater else "all"
    return AverageTrial(int(np.isfinite(losses[0]).sum()), rule, verdict)


def _deal(units: np.ndarray | pd.Series, folds: int, seed: int) -> np.ndarray:
    codes, distinct = pd.factorize(units, sort=True, use_na_sentinel=False)
    return (np.random.default_rng(check_seed(seed)).permutation(len(distinct)) % folds)[codes]


def _held_out(
    fit: RatingsFit, sample: RatedSample, dealt: np.ndarray
) -> Iterator[tuple[np.ndarray, RatedSample, np.ndarray]]:
    """For each fold that can be predicted: its rows, the other rows, and its predictions."""
    nodes = min(fit.nodes, USUAL_NODES)  # enough to predict with
    for fold in np.unique(dealt):
        held, training = sample.subset(dealt == fold), sample.subset(dealt != fold)
        if len(np.unique(training.events)) > 1:
            solution = solve(
                training, fit._solution.maximum.parameters, nodes=nodes, tolerance=1e-3
            )
            chances = solution.chances(solution.logits(held.matrix), held.raters, held.shares)
            yield dealt == fold, training, fit._mean(chances)


def _values(fit: RatingsFit, sample: RatedSample) -> np.ndarray:
    return np.take(fit.scale, sample.events.astype(int))


def judge_raters(fit: RatingsFit, pooled: RatingsFit) -> Literal["differ", "alike", "too few"]:
    """Whether raters differ beyond chance, given the same model `pooled` without them.

    If not, they are "alike" only if a spread of 0.5 would have shown, by twice its standard error.
    """
    if 2 * (fit.log_likelihood - pooled.log_likelihood) > 3.84:  # 2.5%, as σ cannot be negative
        return "differ"
    shares = np.bincount(fit._sample.events.astype(int)) / fit.rows
    information = fit.raters["ratings"] * (1 - (shares**3).sum()) / 3
    error = np.sqrt(2 / (information * information * (1 - 1 / fit.raters["ratings"])).sum())
    return "alike" if fit.rater_sd**2 + 2 * error < 0.25 else "too few"


def clear_terms(fit: RatingsFit) -> list[str]:
    """The terms beyond chance at 5%, allowing for how many were tried, the clearest first."""
    slopes = fit.coefficients.drop(index="Intercept", errors="ignore").dropna()
    scores = (slopes["estimate"] / slopes["std_error"]).abs().sort_values(ascending=False)
    return list(scores.index[scores > NormalDist().inv_cdf(1 - 0.025 / max(len(scores), 1))])


def sampled_mean(ratings: pd.Series) -> tuple[float, float, float]:
    """The mean of a random sample, and its 90% interval, which is Wilson's for a share."""
    mean, pull = ratings.mean(), REACH**2 / len(ratings)
    if not ratings.isin([0, 1]).all():
        return mean, mean - REACH * ratings.sem(), mean + REACH * ratings.sem()
    margin = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
    return mean, (mean + pull / 2 - margin) / (1 + pull), (mean + pull / 2 + margin) / (1 + pull)


def mean_if_at_random(fit: RatingsFit, table: pd.DataFrame, routes: pd.DataFrame | None) -> float:
    """The mean of `y` with each gap filled by the fit, or else by the mean of the ratings."""
    columns = [*fit._design.columns, *filter(None, [fit.rater, fit.item])]
    filled = fit.predict(table[table["y"].isna()].dropna(subset=columns), routes=routes)
    return float(table["y"].fillna(filled).fillna(table["y"].mean()).mean())


def score_against_truth(items: pd.DataFrame) -> tuple[float, float, float]:
    """How rated items' `estimate` and `average` correlate with their `truth`, and the coverage."""
    rated = items[items["ratings"] > 0]
    model, plain = (rated[column].corr(rated["truth"]) for column in ("estimate", "average"))
    return model, plain, rated["truth"].between(rated["lower"], rated["upper"]).mean()
