"""Choose a model within the first three quarters of the weeks, then score the last quarter once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.taxi.fits import Fit, fit_pooled, fit_unpooled, require_level, require_weeks
from citybook.taxi.learned import GROUPINGS, fit_learned
from citybook.taxi.published import fit_published
from citybook.taxi.variation import estimate_variation
from citybook.taxi.weeks import HOURS, Weeks

LEAST_WEEKS = 4

# A score needs only posterior means and variances, which one short chain gives.
_DRAWS, _WARMUP = 60, 25
_BASELINES = ("pooled", "unpooled", "published")


@dataclass(frozen=True)
class Comparison:
    """The models on weeks that they were not fitted to.

    The default model is the learned one with this `grouping`, and weekly `variation` or none.
    `scores` has a row for "pooled", "unpooled" and "published"; one for each grouping; and one
    for the default with the other choice of variation, named "steady" or "varying". Its columns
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


def can_hold_out(weeks: Weeks) -> bool:
    """Whether four weeks' worth of hours were observed, give or take a day."""
    return bool(weeks.hours_observed.sum() >= LEAST_WEEKS * HOURS - 24)


def score(fit: Fit, weeks: Weeks, *, level: float = 0.9) -> pd.DataFrame:
    """For each week, the `zone_hours` observed, their mean `log_score` and their `coverage`.

    The log score is the logarithm of the probability that the model gave to the count. Coverage
    is that of the central `level` interval by randomised PIT, averaged over the randomisation.
    """
    require_weeks(weeks)
    require_level(level)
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
    """Score the pooled, unpooled and published models, each grouping, and weekly variation.

    Only the first three quarters of the weeks have a say in the choice. Variation is used if
    they show it. Then they are split again in the same way, and the grouping that scores best on
    their own last quarter is chosen. Set `grouping` or `variation` to choose for yourself.
    """
    require_weeks(weeks)
    if not can_hold_out(weeks):
        raise InputError(f"Comparing models takes at least {LEAST_WEEKS} weeks of data.")
    training, held_out = _split(weeks)
    earlier, later = _split(training)
    if variation is None:
        variation = estimate_variation(training).is_shown
    models = {name: (name, variation) for name in (*_BASELINES, *GROUPINGS)}
    validation = {name: _log_score(_fit(earlier, *models[name], seed), later) for name in models}
    grouping = grouping or max(GROUPINGS, key=validation.__getitem__)
    other = "steady" if variation else "varying"
    models[other] = (grouping, not variation)
    validation[other] = _log_score(_fit(earlier, *models[other], seed), later)

    scored = {name: score(_fit(training, *models[name], seed), held_out) for name in models}
    weekly = pd.concat(scored, names=["model"])
    scores = _summary(weekly, grouping).assign(validation=validation)
    return Comparison(scores, weekly, grouping, variation, training, len(earlier))


def gain_by_weeks(comparison: Comparison, *, seed: int = 0) -> pd.DataFrame:
    """Log scores after fitting only the latest 1, 2, 4, ... weeks, indexed by that number.

    The columns are `pooled`, `unpooled`, `published` and `learned`. The last has the chosen
    grouping and no weekly variation, so that its gain is that of pooling alone. They are scored
    on the validation weeks, and never see the last quarter.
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


def _split(weeks: Weeks) -> tuple[Weeks, Weeks]:
    """Cut between the two weeks that come nearest to leaving a quarter of the hours."""
    share = weeks.hours_observed.cumsum()[:-1] / weeks.hours_observed.sum()
    cut = int(np.abs(share - 0.75).argmin()) + 1
    return weeks[:cut], weeks[cut:]


def _fit(weeks: Weeks, name: str, variation: bool, seed: int) -> Fit:
    if name == "published":
        return fit_published(weeks, seed=seed, chains=1, draws=_DRAWS)
    if name in _BASELINES:
        return fit_pooled(weeks) if name == "pooled" else fit_unpooled(weeks)
    return fit_learned(
        weeks, grouping=name, variation=variation, chains=1, draws=_DRAWS, warmup=_WARMUP, seed=seed
    )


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
