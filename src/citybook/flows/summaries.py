"""Tables that summarise fits and forecasts for a report."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing, nearest
from citybook.flows.design import CONSTANT, ROUND_TRIP
from citybook.flows.fits import CountFit, FlowFit
from citybook.flows.network import Flows
from citybook.inputs.columns import matching


def all_coefficients(fits: Mapping[str, FlowFit]) -> pd.DataFrame:
    """Every model's coefficients in the input's units, and beside them per standard deviation."""
    tables = {
        name: fit.coefficients.join(fit.standardised.add_prefix("standardised_"))
        for name, fit in fits.items()
    }
    return pd.concat(tables, names=["model"])


def percentage_changes(fit: FlowFit, table: pd.DataFrame) -> pd.DataFrame:
    """Each term's `change` in trips for a natural `step`, with its 90% interval.

    The step is 1 for a term that is always 0 or 1, and else a power of ten near its standard
    deviation among trips. Terms with no coefficient are left out, and so are those of a decay that
    no one percentage describes.
    """
    decay = fit.sample.design.decay
    bent = [*decay.terms, ROUND_TRIP] if decay and decay.shape != "exponential" else []
    terms = fit.coefficients.drop(index=[CONSTANT, *bent], errors="ignore").dropna(
        subset="estimate"
    )
    binary = [term not in table or table[term].isin([0, 1]).all() for term in terms.index]
    sample = fit.sample
    centre = np.average(sample.columns, axis=1, weights=sample.count, keepdims=True)
    spread = np.average((sample.columns - centre) ** 2, axis=1, weights=sample.count) ** 0.5
    sd = (fit.scales["sd"] * np.maximum(spread, 1e-3))[terms.index]
    step = np.where(binary, 1.0, 10 ** np.floor(np.log10(2 * sd)))
    ends = terms[["estimate", "lower", "upper"]].set_axis(["change", "low", "high"], axis=1)
    changes = np.expm1(ends.mul(step, axis=0).clip(upper=300)).assign(step=step, binary=binary)
    return changes.join(fit.standardised.drop(columns=["lower", "upper"]))


def distance_effects(fit: CountFit, flows: Flows) -> pd.DataFrame:
    """The fit's `decay_table` at a few round distances that trips do cover, against the first."""
    decay, pairs = fit.sample.design.decay, flows.pairs
    if decay is None or decay.terms[0] in [*fit.collinear, *fit.separating]:
        return pd.DataFrame()
    used = pairs[(pairs["count"] > 0) & ~flows.round_trip & (pairs[decay.column] > 0)]
    if used.empty:
        return pd.DataFrame()
    quantiles = np.quantile(
        used[decay.column], [0.2, 0.5, 0.8, 0.95], weights=used["count"], method="inverted_cdf"
    )
    marks = np.unique([float(f"{distance:.2g}") for distance in quantiles])
    return fit.decay_table(marks, reference=marks[0]) if len(marks) > 1 else pd.DataFrame()


def place_totals(flows: Flows, values: pd.DataFrame) -> pd.DataFrame:
    """The sum of each column over the pairs that start or end at each place."""
    pairs = flows.pairs.loc[values.index]
    away = pairs["origin"] != pairs["destination"]
    leaving = values.groupby(pairs["origin"], observed=False).sum()
    arriving = values[away].groupby(pairs.loc[away, "destination"], observed=False).sum()
    return (leaving + arriving).set_axis(flows.places.index)


def newcomers(flows: Flows, forecast: pd.DataFrame) -> pd.DataFrame:
    """For each place with no history, the means over its pairs: forecast, interval and outcome."""
    values = forecast[["forecast", "if_open", "lower", "upper"]].join(
        flows.pairs.filter(["next_count"])
    )
    means = place_totals(flows, values).div(place_totals(flows, values.notna() * 1.0))
    return flows.places[["name", "idle"]].join(means)[~flows.places["history"]]


def marked_pairs(flows: Flows, route: list[str], highlight: str | None) -> dict[str, int]:
    """The row of the pair named by `route`, under "", and of the used one largest in a variable."""
    pairs, rows = flows.pairs, {}
    if route:
        named = (pairs["origin"] == route[0]) & (pairs["destination"] == route[-1])
        if len(route) != 2 or not named.any():
            raise InputError(
                f'Parameter "route" should be the ids of an origin and a destination, but '
                f"{listing(route)} is not a pair here. The ids are {listing(flows.places.index)}."
            )
        rows[""] = named.idxmax()
    if highlight := highlight or next(iter(flows.predictors), None):
        variables = [*flows.predictors, *flows.distances]
        found = matching(highlight, variables) or matching(f"{highlight}_km", variables)
        if not found:
            advice = nearest(highlight, variables)
            raise InputError(f'Parameter "highlight" should be a predictor or a distance. {advice}')
        used = pairs[(pairs["count"] > 0) & ~flows.round_trip]
        rows[variables[found[0]]] = used[variables[found[0]]].idxmax()
    return rows
