"""Tests on weeks that a model has not seen, and the verdicts that they support."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.common.results import LEVEL
from citybook.common.validation import check_choice, check_number
from citybook.common.verdicts import CoverageVerdict, GainVerdict, judge_coverage, judge_gain
from citybook.taxi.fits import Fit, fit_pooled, fit_product, fit_unpooled
from citybook.taxi.forecast import DemandForecast, forecast_demand
from citybook.taxi.learned import GROUPINGS, fit_learned
from citybook.taxi.published import fit_published
from citybook.taxi.simulation import simulate_rates, simulate_weeks
from citybook.taxi.variation import Variation, estimate_variation
from citybook.taxi.weeks import HOURS, Weeks, require_weeks

LEAST_WEEKS = 4

# A score needs only posterior means and variances, which one short chain gives.
_DRAWS = 60
_BASELINES = ("pooled", "unpooled", "published", "raised floor", "product")
_RAISED_FLOOR = 0.5
_BUSY_HOURS_A_CASE = 20  # busy hours move together, so this many count as one


@dataclass(frozen=True)
class Comparison:
    """The models on weeks that they were not fitted to.

    The default model is the learned one with this `grouping`, and weekly `variation` or none.
    `scores` has a row for "pooled", "unpooled" and "published"; for "raised floor", which is Li's
    with α at 0.5 in empty cells; for the zone by hour "product"; for each grouping; and for the
    default with the other choice of variation, named "steady" or "varying". Its columns
    are the log score on the `validation` weeks; then, on the last quarter, the `log_score`, the
    `coverage`, and the `shortfall` from the default with its `std_error` over weeks. `weekly` is
    the output of `score` for each row. The models were fitted to the `training` weeks, and for
    validation to the first `fitted_to_choose` of them.
    """

    scores: pd.DataFrame
    weekly: pd.DataFrame
    grouping: str
    variation: bool
    training: Weeks
    fitted_to_choose: int

    def against(self, rival: str) -> GainVerdict:
        """Whether the default model scores better than a rival, allowing for the weeks' number."""
        losses = -self.weekly["log_score"] * self.weekly["zone_hours"]
        return judge_gain(losses[self.grouping], losses[rival])


@dataclass(frozen=True)
class BacktestVerdict:
    """How a forecast did in its backtest.

    `errors` has the mean absolute error per `zone_hour`, `day` and `week`, for the "model",
    "last_week" and "four_week". `gains` judges the model's hourly errors against each rule's, and
    `coverage` the intervals of "busy_hours", "days" and "weeks". `missed` has the weeks whose
    total fell outside its interval, worst first, with its `change` from the forecast.
    """

    errors: pd.DataFrame
    gains: dict[str, GainVerdict]
    coverage: dict[str, CoverageVerdict]
    missed: pd.DataFrame


def judge_forecast(forecast: DemandForecast) -> BacktestVerdict | None:
    """Judge the backtest, or give None if the record is too short to have one.

    >>> from citybook import taxi
    >>> forecast = taxi.forecast_demand(taxi.simulate_weeks(taxi.simulate_rates(3), 20))
    >>> taxi.judge_forecast(forecast).gains["last_week"].outcome
    'better'
    """
    weeks, days = forecast.past_weeks, forecast.past_days
    if weeks.empty or not weeks["zone_hours"].any():
        return None
    rules = {"model": "forecast", "last_week": "last_week", "four_week": "four_week"}
    errors = {
        name: {
            "zone_hour": weeks[f"{column}_error"].sum() / weeks["zone_hours"].sum(),
            "day": (days[column] - days["actual"]).abs().mean(),
            "week": (weeks[column] - weeks["actual"]).abs().mean(),
        }
        for name, column in rules.items()
    }
    busy = weeks["busy_hours"].sum()
    day_held, week_held = (t["actual"].between(t["lower"], t["upper"]) for t in (days, weeks))
    change = weeks["actual"] / weeks["forecast"].clip(lower=1) - 1
    return BacktestVerdict(
        pd.DataFrame(errors).T.rename_axis("rule"),
        {
            name: judge_gain(weeks["forecast_error"], weeks[f"{name}_error"])
            for name in ("last_week", "four_week")
        },
        {
            "busy_hours": judge_coverage(
                weeks["busy_covered"].sum() / busy if busy else np.nan,
                min(len(days), busy / _BUSY_HOURS_A_CASE),
            ),
            "days": judge_coverage(day_held.mean(), len(days) / 2),
            "weeks": judge_coverage(week_held.mean(), len(weeks)),
        },
        weeks.assign(change=change)[~week_held].sort_values("change", key=abs, ascending=False),
    )


def can_hold_out(weeks: Weeks) -> bool:
    """Whether four weeks' worth of hours were observed, give or take a day.

    >>> from citybook import taxi
    >>> taxi.can_hold_out(taxi.simulate_weeks(taxi.simulate_rates(2), 3))
    False
    """
    return bool(weeks.hours_observed.sum() >= LEAST_WEEKS * HOURS - 24)


def score(fit: Fit, weeks: Weeks, *, level: float = LEVEL) -> pd.DataFrame:
    """For each week, the `zone_hours` observed, their mean `log_score` and their `coverage`.

    The log score is the logarithm of the probability that the model gave to the count. Coverage
    is that of the central `level` interval by randomised PIT, averaged over the randomisation.

    >>> from citybook import taxi
    >>> weeks = taxi.simulate_weeks(taxi.simulate_rates(2), 5)
    >>> taxi.score(taxi.fit_unpooled(weeks[:4]), weeks[4:])["zone_hours"].tolist()
    [336]
    """
    require_weeks(weeks)
    check_number("level", level, above=0, below=1)
    if not weeks.zones.equals(fit.weeks.zones):
        raise InputError("These weeks have other zones than the model was fitted to.")
    seen = weeks.distinct
    predictive = fit.predictive(seen.cells, seen.exposure)
    values = predictive.log_probability(seen.counts), predictive.share_covered(seen.counts, level)
    rows = [(len(week), *(value[week].mean() for value in values)) for week in seen.by_week]
    return pd.DataFrame(rows, weeks.starts.rename("week"), ["zone_hours", "log_score", "coverage"])


def compare_models(
    weeks: Weeks, *, grouping: str | None = None, variation: bool | None = None, seed: int = 0
) -> Comparison:
    """Score the simple models, Li's, each grouping and weekly variation, on the last quarter.

    Only the first three quarters of the weeks have a say in the choice. Variation is used if
    they show it. Then they are split again in the same way, and the grouping that scores best on
    their own last quarter is chosen. Set `grouping` or `variation` to choose for yourself.

    >>> from citybook import taxi
    >>> taxi.compare_models(taxi.simulate_weeks(taxi.simulate_rates(4), 8)).grouping
    'pattern'
    """
    require_weeks(weeks)
    check_choice("grouping", grouping or "pattern", GROUPINGS)
    if not can_hold_out(weeks):
        raise InputError(f"Comparing models takes at least {LEAST_WEEKS} weeks of data.")
    training, held_out = _split(weeks)
    earlier, later = _split(training)
    found = estimate_variation(training)
    variation = found.is_shown if variation is None else variation

    def fitted(span: Weeks, estimate: Variation, name: str, varying: bool) -> Fit:
        return _fit(span, name, estimate if varying else False, seed)

    trial, final = (
        partial(fitted, earlier, estimate_variation(earlier)),
        partial(fitted, training, found),
    )
    models = {name: (name, variation) for name in (*_BASELINES, *GROUPINGS)}
    validation = {name: _log_score(trial(*models[name]), later) for name in models}
    grouping = grouping or max(GROUPINGS, key=validation.__getitem__)
    other = "steady" if variation else "varying"
    models[other] = (grouping, not variation)
    validation[other] = _log_score(trial(*models[other]), later)

    scored = {name: score(final(*models[name]), held_out) for name in models}
    weekly = pd.concat(scored, names=["model"])
    scores = _summary(weekly, grouping).assign(validation=validation)
    return Comparison(scores, weekly, grouping, variation, training, len(earlier))


def gain_by_weeks(comparison: Comparison, *, seed: int = 0) -> pd.DataFrame:
    """Log scores after fitting only the latest 1, 2, 4, ... weeks, indexed by that number.

    There is a column for each simple model, for Li's, and for `learned`. That has the chosen
    grouping and no weekly variation, so that its gain is that of pooling alone. They are scored
    on the validation weeks, and never see the last quarter.

    >>> from citybook import taxi
    >>> comparison = taxi.compare_models(taxi.simulate_weeks(taxi.simulate_rates(2), 8))
    >>> taxi.gain_by_weeks(comparison).index.tolist()
    [1, 2, 4]
    """
    most, weeks = comparison.fitted_to_choose, comparison.training
    later, names, rows = weeks[most:], (*_BASELINES, comparison.grouping), {}
    for size in (2**power for power in range(12) if 1.3 * 2**power < most):
        earlier = weeks[most - size : most]
        rows[size] = [_log_score(_fit(earlier, name, False, seed), later) for name in names]
    steady = "steady" if comparison.variation else comparison.grouping
    rows[most] = comparison.scores.loc[[*_BASELINES, steady], "validation"].tolist()
    table = pd.DataFrame.from_dict(rows, orient="index", columns=[*_BASELINES, "learned"])
    return table.rename_axis("weeks")


def simulated_trial(seed: int) -> dict[str, float]:
    """How the rates and the forecast do on a simulated city, whose rates vary from week to week.

    Gives the coverage of the `rates` and of the forecast's `hours`, and its `total` over the truth.
    """
    rates = simulate_rates(10, mean=30, seed=seed)
    weeks = simulate_weeks(rates, 40, dispersion=0.1, seed=seed)
    past = forecast_demand(weeks, seed=seed).past_weeks.sum(numeric_only=True)
    return {
        "rates": score(fit_learned(weeks[:26]), weeks[26:])["coverage"].mean(),
        "hours": past["busy_covered"] / past["busy_hours"],
        "total": past["forecast"] / past["actual"],
    }


def _split(weeks: Weeks) -> tuple[Weeks, Weeks]:
    """Cut between the two weeks that come nearest to leaving a quarter of the hours."""
    share = weeks.hours_observed.cumsum()[:-1] / weeks.hours_observed.sum()
    cut = int(np.abs(share - 0.75).argmin()) + 1
    return weeks[:cut], weeks[cut:]


def _fit(weeks: Weeks, name: str, variation: bool | Variation, seed: int) -> Fit:
    if name in GROUPINGS:
        return fit_learned(weeks, grouping=name, variation=variation)
    if name == "published":
        return fit_published(weeks, seed=seed, chains=1, draws=_DRAWS)
    if name == "raised floor":
        return fit_published(weeks, floor=_RAISED_FLOOR, seed=seed, chains=1, draws=_DRAWS)
    return {"pooled": fit_pooled, "unpooled": fit_unpooled, "product": fit_product}[name](weeks)


def _log_score(fit: Fit, weeks: Weeks) -> float:
    seen = weeks.distinct
    scores = fit.predictive(seen.cells, seen.exposure).log_probability(seen.counts)
    return float(np.average(scores, weights=seen.repeats))


def _summary(weekly: pd.DataFrame, default: str) -> pd.DataFrame:
    scores, coverage = (weekly[name].unstack(sort=False) for name in ("log_score", "coverage"))
    weights = weekly.loc[default, "zone_hours"] / weekly.loc[default, "zone_hours"].sum()
    shortfalls = scores.loc[default] - scores
    shortfall = shortfalls @ weights
    variance = shortfalls.sub(shortfall, axis=0) ** 2 @ weights**2
    correction = len(weights) / (len(weights) - 1) if len(weights) > 1 else np.nan
    columns = {
        "log_score": scores @ weights,
        "coverage": coverage @ weights,
        "shortfall": shortfall,
        "std_error": np.sqrt(variance * correction),
    }
    return pd.DataFrame(columns)
