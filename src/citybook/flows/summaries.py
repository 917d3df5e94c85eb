"""Tables that summarise fits and forecasts for a report."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from citybook.common.errors import InputError, listing, nearest
from citybook.flows.design import CONSTANT
from citybook.flows.fits import Fit
from citybook.flows.forecast import coverage
from citybook.flows.network import BETWEEN_NETWORKS, Flows
from citybook.inputs.columns import matching

MOST_MAPPED_PAIRS = 200_000
_SIZE_BANDS = (0, 1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 100_000, 1_000_000, np.inf)
_FEWEST_PAIRS_IN_A_BAND = 15


def all_coefficients(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Every model's coefficients in the input's units, and beside them per standard deviation."""
    tables = {
        name: fit.coefficients.join(fit.standardised.add_prefix("standardised_"))
        for name, fit in fits.items()
    }
    return pd.concat(tables, names=["model"])


def percentage_changes(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    """Each term's `change` in trips for a natural `step`, with a robust 95% interval.

    The step is 1 for a term that is always 0 or 1, and else a power of ten near its standard
    deviation among trips. Terms with no coefficient are left out.
    """
    terms = fit.coefficients.drop(index=CONSTANT, errors="ignore").dropna(subset="estimate")
    binary = [term not in table or table[term].isin([0, 1]).all() for term in terms.index]
    sample = fit.sample
    centre = np.average(sample.columns, axis=1, weights=sample.count, keepdims=True)
    spread = np.average((sample.columns - centre) ** 2, axis=1, weights=sample.count) ** 0.5
    sd = (fit.scales["sd"] * np.maximum(spread, 1e-3))[terms.index]
    step = np.where(binary, 1.0, 10 ** np.floor(np.log10(2 * sd)))
    estimate, margin = terms["estimate"] * step, 1.96 * terms["robust_std_error"] * step
    ends = {"change": estimate, "low": estimate - margin, "high": estimate + margin}
    return np.expm1(pd.DataFrame(ends).clip(upper=300)).assign(step=step, binary=binary)


def last_counts(pairs: pd.DataFrame) -> pd.Series:
    """The baseline forecast: each pair's count, scaled to the next period's exposure."""
    return pairs["count"] * pairs["next_exposure"] / pairs["exposure"].where(lambda time: time > 0)


def forecast_table(flows: Flows, forecast: pd.DataFrame) -> pd.DataFrame:
    """Each pair's names, counts and exposures, its scaled `last` count, and its forecast."""
    given = ["origin", "destination", "count", "next_count", "exposure", "next_exposure"]
    return flows.named(
        flows.pairs.filter(given).assign(last=last_counts(flows.pairs)).join(forecast)
    )


def distances_travelled(pairs: pd.DataFrame, distance: str) -> tuple[float, float, float]:
    """A short trip's distance, the median one's to one digit, and a long one's."""
    short, median, long = np.quantile(
        pairs[distance], [0.002, 0.5, 0.998], weights=pairs["count"], method="inverted_cdf"
    )
    return short, float(f"{median:.1g}"), long


def has_history(flows: Flows) -> pd.Series:
    """Whether each pair has a count, and both its places have trips in the first period."""
    history, pairs = flows.places["history"].to_numpy(), flows.pairs
    ends = history[pairs["origin"].cat.codes] & history[pairs["destination"].cat.codes]
    return pairs["count"].notna() & (pairs["exposure"] > 0) & ends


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


def by_forecast_size(
    forecast: pd.DataFrame, steady: pd.DataFrame, actual: pd.Series, baseline: pd.Series
) -> pd.DataFrame:
    """Coverage and error for bands of pairs, by the `least` forecast in each band.

    `covered` is the fair coverage of `forecast`, and `covered_steady` that of `steady`, which has
    no drift. `error_ratio` is the forecast's RMSE over the baseline's.
    """
    rows = pd.DataFrame(
        {
            "covered": coverage(forecast, actual)["fair"],
            "covered_steady": coverage(steady, actual)["fair"],
            "own": (forecast["forecast"] - actual) ** 2,
            "baseline": (baseline - actual) ** 2,
        }
    ).dropna()
    band = np.digitize(forecast["forecast"].reindex(rows.index), _SIZE_BANDS) - 1
    bands = rows.groupby(pd.Series(np.take(_SIZE_BANDS, band), rows.index, name="least"))
    means = bands.mean().assign(pairs=bands.size())
    means["error_ratio"] = (means.pop("own") / means.pop("baseline").where(lambda e: e > 0)) ** 0.5
    return means[means["pairs"] >= min(_FEWEST_PAIRS_IN_A_BAND, means["pairs"].max())]


def choose_variable(flows: Flows, name: str | None) -> str | None:
    """The predictor or distance that `name` means: by default the first predictor."""
    given = [predictor for predictor in flows.predictors if predictor != BETWEEN_NETWORKS]
    variables = [*given, *flows.distances[::-1]]
    if name is None:
        return next(iter(variables), None)
    if found := matching(name, variables) or matching(f"{name}_km", variables):
        return variables[found[0]]
    raise InputError(
        f'Parameter "highlight" should be a predictor or a distance. {nearest(name, variables)}'
    )


def featured_routes(flows: Flows, chosen: list[str], variable: str | None) -> dict[str, int]:
    """The rows of the `chosen` pair, of the most `popular` one, and of the `largest` in a variable.

    With no choice, it is the pair that holds the median trip when pairs are ranked by count.
    """
    pairs = flows.pairs
    used = pairs[(pairs["count"] > 0) & ~flows.round_trip].sort_values("count", kind="stable")
    rows = {"chosen": (used["count"].cumsum() >= used["count"].sum() / 2).idxmax()}
    if chosen:
        named = (pairs["origin"] == chosen[0]) & (pairs["destination"] == chosen[-1])
        if len(chosen) != 2 or not named.any():
            raise InputError(
                f'Parameter "route" should be the ids of an origin and a destination, but '
                f"{listing(chosen)} is not a pair here. The ids are {listing(flows.places.index)}."
            )
        rows["chosen"] = named.idxmax()
    rows["popular"] = used.index[-1]
    if variable is not None:
        rows["largest"] = used[variable].idxmax()
    return rows
