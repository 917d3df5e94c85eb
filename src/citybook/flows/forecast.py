"""Next period's counts: each pair's own count, shrunk toward the model, with an interval."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from citybook.common.distributions import NegativeBinomial
from citybook.common.errors import InputError
from citybook.common.validation import check_number
from citybook.flows.design import numbers
from citybook.flows.dispersion import LARGEST_SIZE, caution, counts, interval, log_variance
from citybook.flows.drift import ASSUMED_DRIFT
from citybook.flows.multilevel import MultilevelFit


def forecast_flows(
    model: MultilevelFit,
    table: pd.DataFrame,
    *,
    drift: float = ASSUMED_DRIFT,
    next_exposure: str | None = None,
    closed: Iterable[object] | None = None,
    level: float = 0.9,
) -> pd.DataFrame:
    """Forecast each row of a table that has the columns which `model` was fitted on.

    For a pair with the count y, a model mean mu and the model's size k,

        forecast = (E' / E) mu (y + k) / (mu + k)

    where E is its exposure, and E' is its `next_exposure`, which is the same if not named. A row
    with no count, or at a place with no history, gets the model's own prediction.

    The interval from `lower` to `upper` is that of a negative binomial of this mean. Its `size`
    matches the variance of the log rate, which adds what is unknown about the pair, what is
    unknown about mu, and the square of `drift`. `weight` is the share given to the pair's count.

    Places in `closed`, by default the model's `idle` ones, are forecast to stay empty. Their
    pairs' intervals run from zero to the upper end for an open place, and `if_open` has the mean.

    >>> from citybook.flows import fit_multilevel, simulate_flows
    >>> table = simulate_flows(12)
    >>> roles = {name: name for name in ("count", "origin", "destination")}
    >>> forecast = forecast_flows(fit_multilevel(table, **roles, distance="km"), table)
    >>> bool(forecast["forecast"].between(forecast["lower"], forecast["upper"]).all())
    True
    """
    if not isinstance(model, MultilevelFit):
        raise InputError("A forecast needs a model from fit_multilevel.")
    check_number("drift", drift, least=0, most=10)
    check_number("level", level, above=0, below=1)
    design, prior = model.sample.design, min(model.size, LARGEST_SIZE)

    def touches(places: Iterable[object]) -> np.ndarray:
        return table[[design.origin, design.destination]].isin(list(places)).any(axis=1).to_numpy()

    modelled = model.predict(table, exposure=next_exposure).to_numpy()
    count = np.full(len(table), np.nan)
    if design.count in table:
        count = numbers(table, design.count, negative=False)
    expected = model.predict(table).to_numpy()
    seen = ~np.isnan(count) & (expected > 0) & ~touches(model.idle)
    count, expected = np.where(seen, count, 0), np.where(seen, expected, 0)
    weight = expected / (expected + prior)
    mean = modelled * (count + prior) / (expected + prior)
    unknown = log_variance(count + prior) + (1 - weight) ** 2 * model.uncertainty(table)
    # A pair and its reverse stray together, so they count as one.
    freedom = (len(model.solution.count) - model.parameters) / 2
    distribution = counts(mean, unknown.to_numpy() * caution(freedom) + drift**2)
    lower, upper = interval(distribution, level).values()
    stays_open = ~touches(model.idle if closed is None else closed)
    columns = {
        "forecast": mean * stays_open,
        "lower": lower * stays_open,
        "upper": upper,
        "model": modelled,
        "weight": weight,
        "size": distribution.size,
        "if_open": mean,
    }
    return pd.DataFrame(columns, table.index)


def coverage(forecast: pd.DataFrame, actual: pd.Series, *, level: float = 0.9) -> pd.DataFrame:
    """For each row with an actual count, how well the interval of `forecast_flows` held it.

    `inside` is 1 if the count is in the interval. Since counts are whole, an interval holds more
    than `level` of the probability, often much more. `fair` removes that excess: it is the share
    of the count's own probability that lies within the central `level`, which is the expected
    value of the randomised probability integral transform's verdict. `below` and `above` are the
    rest. Take the mean of a column for a rate.

    >>> one = {"forecast": [10.0], "if_open": [10.0], "size": [50.0], "lower": [5], "upper": [16]}
    >>> coverage(pd.DataFrame(one), pd.Series([30])).round(3).iloc[0].to_dict()
    {'inside': 0.0, 'fair': 0.0, 'below': 0.0, 'above': 1.0}
    """
    rows = forecast.assign(actual=actual.round()).dropna(subset=["actual", "forecast"])
    count, mean, size = (rows[name].to_numpy(dtype=float) for name in ("actual", "if_open", "size"))
    below, above = NegativeBinomial(mean, size).tails(count, level)
    inside = rows["actual"].between(rows["lower"], rows["upper"]) * 1.0
    return pd.DataFrame(
        {"inside": inside, "fair": 1 - below - above, "below": below, "above": above}
    )
