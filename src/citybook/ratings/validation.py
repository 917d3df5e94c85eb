"""How well a model ranks ratings that it has not seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.inputs.columns import require_columns
from citybook.ratings.model import USUAL_NODES, solve
from citybook.ratings.regression import RatingsFit


@dataclass(frozen=True)
class Validation:
    """The `auc`, and for each rated row its `fold`, `event` and held-out `probability`."""

    auc: float
    predictions: pd.DataFrame


def auc(events: np.ndarray, scores: np.ndarray, groups: np.ndarray | None = None) -> float:
    """The chance that an event scores higher than a non-event, with ties counting half.

    With `groups`, only pairs from the same group count. NaN if there is no pair to compare.
    """
    events, scores = np.asarray(events, dtype=float), np.asarray(scores, dtype=float)
    groups = np.zeros(len(events)) if groups is None else np.asarray(groups)
    wins = pairs = 0.0
    for group in pd.unique(groups):
        hits, misses = (np.sort(scores[(groups == group) & (events == y)]) for y in (1, 0))
        wins += (misses.searchsorted(hits, "left") + misses.searchsorted(hits, "right")).sum() / 2
        pairs += len(hits) * len(misses)
    return float(wins / pairs) if pairs else np.nan


def cross_validate(
    fit: RatingsFit, table: pd.DataFrame, *, by: str | None = None, folds: int = 10, seed: int = 0
) -> Validation:
    """Refit the model without each of `folds` random parts of its table, and predict that part.

    `table` is the one that was fitted. Rows are dealt into folds one by one, or in whole groups
    that share a value of the column `by`: pass the rater's to score the model on new raters. The
    AUC compares only pairs from the same fold, which the same fit predicted. Pooling the folds
    would bias it down, since a fold rich in events leaves a training set poor in them.
    """
    sample = fit._sample
    if len(table) != fit.rows + sum(fit.excluded.values()):
        raise InputError("Pass the table that the model was fitted to.")
    if folds < 2:
        raise InputError(f"folds should be 2 or more, not {folds}.")
    require_columns(table.columns, [] if by is None else [by], "The table")
    units = sample.rows if by is None else table[by].iloc[sample.rows]
    codes, distinct = pd.factorize(units, sort=True, use_na_sentinel=False)
    dealt = (np.random.default_rng(seed).permutation(len(distinct)) % folds)[codes]
    chances, nodes = np.full(len(dealt), np.nan), min(fit.nodes, USUAL_NODES)  # enough to rank
    for fold in np.unique(dealt):
        held, training = sample.subset(dealt == fold), sample.subset(dealt != fold)
        if not 0 < training.events.sum() < len(training.events):
            continue
        solution = solve(training, fit._solution.point.parameters, nodes=nodes, tolerance=1e-3)
        chances[dealt == fold] = solution.chances(solution.logits(held.matrix), held.raters)[:, 0]
    columns = {"fold": dealt, "event": sample.events, "probability": chances}
    predictions = pd.DataFrame(columns, table.index[sample.rows]).iloc[np.argsort(sample.rows)]
    scored = predictions.dropna()
    # Rounding keeps rows with the same predictors tied, whatever order their sums were taken in.
    area = auc(scored["event"], scored["probability"].round(12), scored["fold"])
    return Validation(area, predictions)
