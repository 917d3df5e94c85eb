"""The six models of Jones (2016), the placebo, and the curves of the time of day."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.ratings.logistic import odds_of
from citybook.ratings.regression import RatingsFit, fit_ratings, why_no_effects
from citybook.ratings.study import Study
from citybook.ratings.validation import cross_validate


@dataclass(frozen=True)
class Comparison:
    """By model number: each fit, its row of `scores`, and its held-out `predictions`."""

    fits: dict[int, RatingsFit]
    scores: pd.DataFrame
    predictions: dict[int, pd.DataFrame]


def compare_models(study: Study, *, seed: int = 0) -> Comparison:
    """Fit and cross-validate those of the six models that the study can support."""
    has_time, rater, rated = not study.why_no_time, study.rater, study.rated
    models = {
        1: (True, study.terms(), None),
        2: (rater, study.terms(), rater),
        3: (has_time, study.terms(time="harmonics"), rater),
        4: (has_time, study.terms(time="cyclic"), rater),
        5: (study.curved, study.terms(time="cyclic", curve=True), rater),
        6: (has_time and rater, study.terms(time="cyclic"), None),
    }
    fits, scores, predictions = {}, {}, {}
    for number, (applies, terms, column) in models.items():
        if applies:
            fit = fits[number] = fit_ratings(rated, f"y ~ {terms}", column)
            by_row = cross_validate(fit, rated, seed=seed)
            by_rater = cross_validate(fit, rated, by=rater, seed=seed).auc if rater else np.nan
            sd = fit.rater_sd if column else np.nan
            scores[number] = (fit.log_likelihood, fit.aic, sd, by_row.auc, by_rater)
            predictions[number] = by_row.predictions
    columns = ["log_likelihood", "aic", "rater_sd", "auc", "auc_new_raters"]
    frame = pd.DataFrame(list(scores.values()), pd.Index(scores, name="model"), columns)
    return Comparison(fits, frame, predictions)


def placebo(study: Study, *, seed: int = 0) -> tuple[float, float]:
    """The σ and the AUC of model 2 once the ratings are dealt out to the raters at random."""
    rated, random = study.rated, np.random.default_rng([seed, 1])
    while True:
        shuffled = rated.assign(rater=random.permutation(pd.factorize(rated["rater"])[0]))
        # In a tiny table a shuffle can leave no rater with both kinds of rating.
        if not why_no_effects(shuffled["rater"].to_numpy(), shuffled["y"].to_numpy(), ""):
            break
    fit = fit_ratings(shuffled, f"y ~ {study.terms()}", "rater")
    return fit.rater_sd, cross_validate(fit, shuffled, seed=seed).auc


def time_curves(study: Study, fits: dict[int, RatingsFit]) -> pd.DataFrame:
    """Models 4 and 6 over the day, for a new rater with typical predictors.

    `ratings` counts those given in the same hour, and `observed` is their share of events. Hours
    with too few ratings to fix the curve are left blank.
    """
    rated = study.rated
    rated = rated.assign(slot=rated["hour"] % 24 // 1, weekend=rated.get("weekend", False))
    grid = [np.unique(rated["weekend"]), np.arange(0.125, 24, 0.25)]
    day = pd.MultiIndex.from_product(grid, names=["weekend", "hour"]).to_frame(index=False)
    hourly = rated.groupby(["weekend", "slot"])["y"].agg(ratings="size", observed="mean")
    day = day.assign(slot=day["hour"] // 1).join(hourly, on=["weekend", "slot"])
    typical = {
        name: rated[name].median() if rated[name].dtype.kind == "f" else rated[name].mode()[0]
        for name in study.predictors
    }
    busy = day["ratings"] >= np.minimum(20, day["ratings"].median())
    curves = [
        day.join(fits[model].predict_interval(day[busy].assign(**typical))).assign(model=model)
        for model in (4, 6)
        if model in fits
    ]
    return pd.concat(curves, ignore_index=True).drop(columns="slot")


def swing(curves: pd.DataFrame, model: int) -> float:
    """The standard deviation of a curve's probability over the hours at which ratings are given."""
    curve = curves[curves["model"] == model].dropna(subset="probability")
    return float(np.sqrt(np.cov(curve["probability"], aweights=curve["ratings"], ddof=0)))


def integrate_on_a_grid(fit: RatingsFit) -> float:
    """The log-likelihood of a model with raters by the trapezoid rule, as a check on the fit."""
    sample, raters = fit._sample, fit.raters
    logits, signs = fit._solution.logits(sample.matrix), 1 - 2 * sample.events
    centre, spread, sd = raters["intercept"].to_numpy(), raters["sd"].to_numpy(), fit.rater_sd
    if not sd or sample.raters is None:
        return float(-np.logaddexp(0, signs * logits).sum())
    steps, spacing = np.linspace(-12, 12, 97, retstep=True)
    total = np.full(len(raters), -np.inf)
    for step in steps:
        intercepts = centre + step * spread
        misses = np.log1p(odds_of(signs * (logits + intercepts[sample.raters])))
        total = np.logaddexp(
            total, -np.bincount(sample.raters, misses) - (intercepts / sd) ** 2 / 2
        )
    return float((total + np.log(spacing * spread / sd / np.sqrt(2 * np.pi))).sum())
