"""Judge models on counts that they have not seen."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from citybook.common.arrays import Integers
from citybook.common.errors import InputError
from citybook.common.validation import check_choice
from citybook.flows.dispersion import counts, interval
from citybook.flows.effects import Mask
from citybook.flows.fits import FlowFit
from citybook.flows.forecast import forecast_flows
from citybook.flows.multilevel import MultilevelFit

FOLDS = 5
_MOST_ROWS_FOR_EVERY_FOLD = 50_000


def cross_validate(models: Mapping[str, FlowFit], table: pd.DataFrame) -> pd.DataFrame:
    """Each model's prediction for each pair, from a fit that left out a fifth of the pairs.

    The fifths are dealt so that every place loses about the same share of its pairs, and a pair
    is hidden together with its reverse. Round trips are never hidden, since no distance says how
    many a place has. Beyond 50,000 rows, only one fifth is tried.

    >>> from citybook.flows import fit_multilevel, simulate_flows
    >>> table = simulate_flows(12)
    >>> fit = fit_multilevel(table, count="count", origin="origin", destination="destination")
    >>> cross_validate({"multilevel": fit}, table).count().to_dict()
    {'multilevel': 132}
    """
    predictions = pd.DataFrame(np.nan, table.index, list(models))
    for name, model in models.items():
        for refitted, hidden in _refits(model, table, "pairs"):
            predictions.loc[hidden, name] = refitted.predict(table[hidden]).to_numpy()
    # A fold of a sparse table can leave a curve free to soar. No pair has more than all the trips.
    return predictions.clip(upper=table[model.sample.design.count].sum()) if models else predictions


def predict_hidden(
    model: MultilevelFit, table: pd.DataFrame, *, hide: str = "places"
) -> pd.DataFrame:
    """What `forecast_flows` gives for the same period, with no drift, when counts are hidden.

    With `hide="places"`, each fifth of the places in turn is removed with all its pairs, and the
    trips from it are predicted. With "pairs", the fifths are those of `cross_validate`.

    >>> from citybook.flows import fit_multilevel, simulate_flows
    >>> table = simulate_flows(12)
    >>> fit = fit_multilevel(table, count="count", origin="origin", destination="destination")
    >>> len(predict_hidden(fit, table, hide="places"))
    132
    """
    check_choice("hide", hide, ("places", "pairs"))
    return _forecasts(model, table, _refits(model, table, hide))


def hidden_places(model: MultilevelFit, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each hidden place's `fold`, `actual` departures, and `forecast` with its interval.

    The second frame is that of `predict_hidden`, from the same fits.
    """
    design, parts, refits = model.sample.design, [], list(_refits(model, table, "places"))
    for fold, (refitted, hidden) in enumerate(refits):
        assert isinstance(refitted, MultilevelFit)
        rows = pd.DataFrame({"actual": table[design.count], "forecast": refitted.predict(table)})
        origin = table.loc[hidden, design.origin].to_numpy()
        totals = rows[hidden].dropna().groupby(pd.Series(origin, table.index[hidden])).sum()
        variance = refitted.effects_of(totals.index, 0)["variance"].to_numpy()
        ends = interval(counts(totals["forecast"].to_numpy(), variance))
        parts.append(totals.assign(**ends, fold=fold))
    places = pd.concat(parts) if parts else pd.DataFrame(columns=["actual", "forecast", "fold"])
    return places, _forecasts(model, table, refits)


def _forecasts(
    model: MultilevelFit, table: pd.DataFrame, refits: Iterable[tuple[FlowFit, Mask]]
) -> pd.DataFrame:
    unseen = table.drop(columns=model.sample.design.count)
    parts = [
        forecast_flows(refitted, unseen[hidden], drift=0, closed=())  # type: ignore[arg-type]
        for refitted, hidden in refits
    ]
    nothing = forecast_flows(model, unseen.iloc[:0])
    return pd.concat([nothing, *parts]).reindex(table.index).dropna(subset="forecast")


def _refits(model: FlowFit, table: pd.DataFrame, hide: str) -> Iterator[tuple[FlowFit, Mask]]:
    start, end = _place_numbers(model, table)
    for fold in range(FOLDS if len(table) <= _MOST_ROWS_FOR_EVERY_FOLD else 1):
        hidden = removed = ((start + end) % FOLDS == fold) & (start != end)
        if hide == "places":
            hidden = start % FOLDS == fold
            removed = hidden | (end % FOLDS == fold)
        if hidden.any():
            try:
                yield model.refit(table[~removed]), hidden
            except InputError:  # this fifth holds every trip, so it leaves nothing to fit
                continue


def _place_numbers(model: FlowFit, table: pd.DataFrame) -> tuple[Integers, Integers]:
    ends = model.sample.design.ends(table)
    places = ends.origins.append(ends.destinations).unique()
    return ends.among(places, places)
