"""Tests on counts that a method has not seen, each beside a simple rule, and their verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.verdicts import CoverageVerdict, GainVerdict, judge_coverage, judge_gain
from citybook.flows.backtests import busiest
from citybook.flows.dispersion import log_variance, size_for
from citybook.flows.fits import FlowFit
from citybook.flows.forecast import coverage
from citybook.flows.gravity import fit_gravity
from citybook.flows.hidden import cross_validate, hidden_places, predict_hidden
from citybook.flows.kriging import chords, describe
from citybook.flows.multilevel import MultilevelFit
from citybook.flows.network import Flows
from citybook.flows.outlook import FlowOutlook

LAST, FORECAST, TOTALS = "Last counts", "Shrunken forecast", "Totals alone"

_SIZE_BANDS = (0, 1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 100_000, 1_000_000)
_FEWEST_PAIRS_IN_A_BAND = 15
_CASES_IN_A_BACKTEST = 10  # its pairs rise and fall together, so they are worth only so many


@dataclass(frozen=True, eq=False, repr=False)
class FlowScores:
    """What `score_models` gives: each method's `predictions` of the `actual` counts, and `errors`.

    `gain` judges the method named `ours` against the simple `rule`. `tested` has the intervals of
    the former, and `covered` the means of their `coverage`. That is judged for `every` pair, and
    for the `busy` tenth.
    """

    predictions: pd.DataFrame
    actual: pd.Series
    errors: pd.DataFrame
    ours: str
    rule: str
    gain: GainVerdict
    tested: pd.DataFrame
    covered: pd.Series
    every: CoverageVerdict
    busy: CoverageVerdict

    def __repr__(self) -> str:
        return repr(self.errors)


@dataclass(frozen=True)
class BacktestVerdicts:
    """The RMSE on pairs and on the total beside the last counts', and how often intervals held."""

    rmse: float
    rmse_last: float
    total_rmse: float
    total_rmse_last: float
    gain: GainVerdict
    pairs: CoverageVerdict
    places: CoverageVerdict
    totals_held: int
    totals_tested: int


@dataclass(frozen=True, eq=False)
class NewPlaceTest:
    """`totals` is that of `hidden_places`, with the mean of the three `nearest` that were not."""

    totals: pd.DataFrame
    gain: GainVerdict
    held: CoverageVerdict
    pairs_covered: float


def forecast_errors(predictions: pd.DataFrame, actual: pd.Series) -> pd.DataFrame:
    """The `rmse`, `mae` and `bias` of each column, on the `pairs` that every column predicts.

    >>> forecast_errors(pd.DataFrame({"guess": [1, 8]}), pd.Series([2, 1])).iloc[0].to_dict()
    {'rmse': 5.0, 'mae': 4.0, 'bias': 3.0, 'pairs': 2.0}
    """
    errors = predictions.sub(actual, axis=0).dropna()
    errors = errors.mask(errors.abs() < 1e-9 * actual.abs().max(), 0)  # only rounding
    scores = {"rmse": (errors**2).mean() ** 0.5, "mae": errors.abs().mean(), "bias": errors.mean()}
    return pd.DataFrame(scores).assign(pairs=len(errors)).rename_axis("model")


def score_models(
    flows: Flows, models: Mapping[str, FlowFit], held_out: FlowOutlook | None
) -> FlowScores:
    """Test the models, of which the last is multilevel, and the forecast of a `held_out` period.

    The simple rule is the last counts. With no such forecast, a fifth of the pairs at a time are
    hidden, and the rule is to share each origin's trips by the destinations' totals alone.

    >>> from citybook.flows import fit_multilevel, read_flows, simulate_flows
    >>> flows = read_flows(simulate_flows(20), count="count", distance="km")
    >>> model = fit_multilevel(flows.pairs, **flows.roles, distance="km")
    >>> score_models(flows, {"Multilevel": model}, None).gain.outcome
    'better'
    """
    pairs, known = flows.pairs, has_history(flows)
    ours, multilevel = [*models.items()][-1]
    assert isinstance(multilevel, MultilevelFit)
    if held_out:
        actual, tested = pairs["next_count"], held_out.pairs[known]
        predictions = pd.DataFrame(
            {name: fit.predict(pairs, exposure="next_exposure") for name, fit in models.items()}
        )
        predictions[ours] *= held_out.pairs["forecast"] > 0  # closed places stay closed
        predictions[LAST], predictions[FORECAST] = last_counts(pairs), held_out.pairs["forecast"]
        ours, rule = FORECAST, LAST
    else:
        actual, rule = pairs.loc[known, "count"], TOTALS
        simple = fit_gravity(pairs, **{k: v for k, v in flows.roles.items() if k != "predictors"})
        predictions = cross_validate({TOTALS: simple, **models}, pairs[known])
        tested = predict_hidden(multilevel, pairs[known], hide="pairs")
    misses = predictions.sub(actual, axis=0).dropna().round(6)
    losses = (misses**2).groupby(pairs["origin"], observed=True).sum()
    # A pair that is known to be empty, such as one between two networks, tests nothing.
    tested = tested[(tested["forecast"] > 0) | (actual[tested.index] > 0)]
    covered = coverage(tested, actual)
    busy = covered["fair"].iloc[busiest(tested.loc[covered.index, "forecast"].to_numpy())]
    # A pair and its reverse count as one case.
    verdicts = (judge_coverage(fair.mean(), len(fair) / 2) for fair in (covered["fair"], busy))
    errors, gain = forecast_errors(predictions, actual), judge_gain(losses[ours], losses[rule])
    return FlowScores(
        predictions, actual, errors, ours, rule, gain, tested, covered.mean(), *verdicts
    )


def judge_backtests(outlook: FlowOutlook) -> BacktestVerdicts | None:
    """What the backtests show, if there are any."""
    tests = outlook.backtests
    if tests.empty:
        return None

    def held(level: str) -> CoverageVerdict:
        shares = tests[f"{level}_covered"].dropna()
        cases = (tests.loc[shares.index, level] / 2).clip(upper=_CASES_IN_A_BACKTEST).sum()
        return judge_coverage(shares.mean(), cases)

    losses, bounded = tests[["rmse", "rmse_last"]].round(6) ** 2, tests.dropna(subset="lower")
    totals = forecast_errors(tests[["forecast", "last"]], tests["actual"])["rmse"]
    return BacktestVerdicts(
        rmse=losses["rmse"].mean() ** 0.5,
        rmse_last=losses["rmse_last"].mean() ** 0.5,
        total_rmse=float(totals["forecast"]),
        total_rmse_last=float(totals["last"]),
        gain=judge_gain(losses["rmse"], losses["rmse_last"]),
        pairs=held("pairs"),
        places=held("places"),
        totals_held=int(bounded["actual"].between(bounded["lower"], bounded["upper"]).sum()),
        totals_tested=len(bounded),
    )


def judge_new_places(flows: Flows, model: MultilevelFit) -> NewPlaceTest:
    """Hide a fifth of the places at a time, and predict their departures."""
    known = flows.pairs[has_history(flows)]
    totals, pairs = hidden_places(model, known)
    totals = totals[totals["actual"] > 0].assign(nearest=np.nan)
    if flows.described is not None:
        others = flows.places["departures"].loc[lambda trips: trips > 0]
        points = describe(flows.described).reindex(others.index).dropna()
        for _, fold in totals[totals.index.isin(points.index)].groupby("fold"):
            rest = points.drop(fold.index)
            near = chords(points.loc[fold.index].to_numpy(), rest.to_numpy()).argsort()[:, :3]
            totals.loc[fold.index, "nearest"] = others[rest.index].to_numpy()[near].mean(axis=1)
    losses = totals[["forecast", "nearest"]].sub(totals["actual"], axis=0).astype(float) ** 2
    inside = totals["actual"].between(totals.get("lower", 0), totals.get("upper", 0))
    gain = judge_gain(losses["forecast"], losses["nearest"])
    covered = coverage(pairs, known["count"])["fair"].mean()
    return NewPlaceTest(totals, gain, judge_coverage(inside.mean(), len(inside)), covered)


def by_forecast_size(scores: FlowScores, drift: float) -> pd.DataFrame:
    """Coverage and error for bands of pairs, by the `least` forecast in each band.

    `covered` is the fair coverage, and `covered_steady` that with no allowance for `drift`.
    `error_ratio` is the forecast's RMSE over the simple rule's. A thin band joins its neighbour.
    """
    tested, actual = scores.tested, scores.actual
    steady = tested.assign(size=size_for(log_variance(tested["size"]) - drift**2))
    rows = pd.DataFrame(
        {
            "covered": coverage(tested, actual)["fair"],
            "covered_steady": coverage(steady, actual)["fair"],
            "own": (tested["forecast"] - actual) ** 2,
            "baseline": (scores.predictions[scores.rule] - actual) ** 2,
        }
    ).dropna()
    forecast = tested.loc[rows.index, "forecast"]
    edges, above = [0], len(forecast)
    for edge in _SIZE_BANDS[1:]:
        beyond = (forecast >= edge).sum()
        if min(beyond, above - beyond) >= _FEWEST_PAIRS_IN_A_BAND:
            edges, above = [*edges, edge], beyond
    least = pd.Series(np.take(edges, np.digitize(forecast, edges) - 1), rows.index, name="least")
    means = rows.groupby(least).mean().assign(pairs=least.value_counts())
    means["error_ratio"] = (means.pop("own") / means.pop("baseline").where(lambda e: e > 0)) ** 0.5
    return means


def last_counts(pairs: pd.DataFrame) -> pd.Series:
    """The simple rule for the second period: each pair's count, scaled to its exposure then."""
    return pairs["count"] * pairs["next_exposure"] / pairs["exposure"].where(lambda time: time > 0)


def has_history(flows: Flows) -> pd.Series:
    """Whether each pair has a count, and both its places have trips in the first period."""
    history, pairs = flows.places["history"].to_numpy(), flows.pairs
    ends = history[pairs["origin"].cat.codes] & history[pairs["destination"].cat.codes]
    return pairs["count"].notna() & (pairs["exposure"] > 0) & ends
