"""Judge models on counts that they have not seen."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from citybook.common.arrays import Integers
from citybook.common.errors import InputError
from citybook.common.validation import check_choice
from citybook.flows.effects import Mask
from citybook.flows.fits import Fit
from citybook.flows.forecast import forecast_flows
from citybook.flows.multilevel import MultilevelFit

FOLDS = 5
_MOST_ROWS_FOR_EVERY_FOLD = 50_000


def forecast_errors(predictions: pd.DataFrame, actual: pd.Series) -> pd.DataFrame:
    """The `rmse`, `mae` and `bias` of each column, on the `pairs` that every column predicts."""
    errors = predictions.sub(actual, axis=0).dropna()
    scores = {"rmse": (errors**2).mean() ** 0.5, "mae": errors.abs().mean(), "bias": errors.mean()}
    return pd.DataFrame(scores).assign(pairs=len(errors)).rename_axis("model")


def cross_validate(models: Mapping[str, Fit], table: pd.DataFrame) -> pd.DataFrame:
    """Each model's prediction for each pair, from a fit that left out a fifth of the pairs.

    The fifths are dealt so that every place loses about the same share of its pairs, and a pair
    is hidden together with its reverse. Beyond 50,000 rows, only one fifth is tried.
    """
    predictions = pd.DataFrame(np.nan, table.index, list(models))
    for name, model in models.items():
        for refitted, hidden in _refits(model, table, "pairs"):
            predictions.loc[hidden, name] = refitted.predict(table[hidden]).to_numpy()
    return predictions


def predict_hidden(
    model: MultilevelFit, table: pd.DataFrame, *, hide: str = "places"
) -> pd.DataFrame:
    """What `forecast_flows` gives for the same period, with no drift, when counts are hidden.

    With `hide="places"`, each fifth of the places in turn is removed with all its pairs, and the
    trips from it are predicted. With "pairs", the fifths are those of `cross_validate`.
    """
    check_choice("hide", hide, ("places", "pairs"))
    unseen = table.drop(columns=model.sample.design.count)
    parts = [
        forecast_flows(refitted, unseen[hidden], drift=0, closed=())  # type: ignore[arg-type]
        for refitted, hidden in _refits(model, table, hide)
    ]
    nothing = forecast_flows(model, unseen.iloc[:0])
    return pd.concat([nothing, *parts]).reindex(table.index).dropna(subset="forecast")


def _refits(model: Fit, table: pd.DataFrame, hide: str) -> Iterator[tuple[Fit, Mask]]:
    start, end = _place_numbers(model, table)
    for fold in range(FOLDS if len(table) <= _MOST_ROWS_FOR_EVERY_FOLD else 1):
        hidden = removed = (start + end) % FOLDS == fold
        if hide == "places":
            hidden = start % FOLDS == fold
            removed = hidden | (end % FOLDS == fold)
        if hidden.any():
            try:
                yield model.refit(table[~removed]), hidden
            except InputError:  # this fifth holds every trip, so it leaves nothing to fit
                continue


def _place_numbers(model: Fit, table: pd.DataFrame) -> tuple[Integers, Integers]:
    ends = model.sample.design.ends(table)
    places = ends.origins.append(ends.destinations).unique()
    return ends.among(places, places)
