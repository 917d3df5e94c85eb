"""Models side by side: the six of Jones (2016), the time of day, and those of selection."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.ratings.em import run_em
from citybook.ratings.evaluation import cross_validate
from citybook.ratings.regression import (
    NORMAL_95,
    RatingsFit,
    SeparationError,
    fit_ratings,
    why_no_effects,
)
from citybook.ratings.selection import SelectionFit, fit_selection
from citybook.ratings.study import RatingStudy

_NODES = 12  # enough to choose between models


@dataclass(frozen=True)
class ModelContest:
    """By model number: a row of `scores`, and held-out `predictions`.

    `placebo` is the σ and the AUC of model 2 once the ratings are dealt to the raters at random.
    """

    scores: pd.DataFrame
    predictions: dict[int, pd.DataFrame]
    placebo: tuple[float, float] | None


def compare_models(study: RatingStudy, *, seed: int = 0) -> ModelContest:
    """Fit and cross-validate those of Jones's six models that the study can support.

    >>> from citybook import ratings
    >>> columns = ratings.RatingColumns(rater="rider")
    >>> data = ratings.read_ratings(ratings.simulate_drivers(), columns)
    >>> int(compare_models(ratings.plan_study(data)).scores["auc"].idxmax())
    2
    """
    rows, scores, predictions = study.sample, {}, {}
    for number, fit in _fit_models(study, range(1, 7)).items():
        by_row = cross_validate(fit, rows, seed=seed)
        by_rater = cross_validate(fit, rows, by="rater", seed=seed).auc if study.rater else np.nan
        sd = fit.rater_sd if fit.rater else np.nan
        scores[number] = (fit.log_likelihood, fit.aic, sd, by_row.auc, by_rater)
        predictions[number] = by_row.predictions
    columns = ["log_likelihood", "aic", "rater_sd", "auc", "auc_new_raters"]
    frame = pd.DataFrame(list(scores.values()), pd.Index(scores, name="model"), columns)
    return ModelContest(frame, predictions, _placebo(study, seed) if 2 in scores else None)


def _fit_models(study: RatingStudy, numbers: range | tuple[int, ...]) -> dict[int, RatingsFit]:
    rows, has_time, rater = study.sample, study.has_time, study.rater
    if rater and why_no_effects(pd.factorize(rows[rater])[0], rows["y"].to_numpy(), rater):
        rater = None
    models = {
        1: (True, study.terms(), None),
        2: (rater, study.terms(), rater),
        3: (has_time, study.terms(time="harmonics"), rater),
        4: (has_time, study.terms(time="cyclic"), rater),
        5: (study.curved, study.terms(time="cyclic", curve=True), rater),
        6: (has_time and rater, study.terms(time="cyclic"), None),
    }
    ordinal = study.ratings.coding.is_ordinal
    return {
        number: fit_ratings(rows, f"y ~ {terms}", column, ordinal=ordinal, nodes=_NODES)
        for number, (applies, terms, column) in models.items()
        if applies and number in numbers
    }


def _placebo(study: RatingStudy, seed: int) -> tuple[float, float]:
    rows, random = study.sample, np.random.default_rng([seed, 1])
    while True:
        shuffled = rows.assign(rater=random.permutation(pd.factorize(rows["rater"])[0]))
        # In a tiny table a shuffle can leave no rater with two different ratings.
        if not why_no_effects(shuffled["rater"].to_numpy(), shuffled["y"].to_numpy(), "rater"):
            break
    fit = fit_ratings(shuffled, f"y ~ {study.terms()}", "rater", nodes=_NODES)
    return fit.rater_sd, cross_validate(fit, shuffled, seed=seed).auc


@dataclass(frozen=True)
class DailyPattern:
    """The `curves` of models 4 and 6 over the day, for a new rater with typical predictors.

    By model, `swings` is a curve's standard deviation over the hours at which ratings are given,
    and `is_real` says whether it fits better than chance would allow, at 5%.
    """

    curves: pd.DataFrame
    swings: dict[int, float]
    is_real: dict[int, bool]


def trace_day(study: RatingStudy) -> DailyPattern | None:
    """How ratings vary with the time of day, with and without raters. None if there is no time.

    >>> from citybook import ratings
    >>> columns = ratings.RatingColumns("negative", time="start")
    >>> data = ratings.read_ratings(ratings.simulate_rides(5000), columns)
    >>> list(trace_day(ratings.plan_study(data)).swings)
    [4]
    """
    from scipy.special import chdtrc

    if not study.has_time:
        return None
    fits, rows = _fit_models(study, (1, 2, 4, 6)), study.sample
    rows = rows.assign(slot=rows["hour"] % 24 // 1, weekend=rows.get("weekend", False))
    grid = [np.unique(rows["weekend"]), np.arange(0.125, 24, 0.25)]
    day = pd.MultiIndex.from_product(grid, names=["weekend", "hour"]).to_frame(index=False)
    hourly = rows.groupby(["weekend", "slot"])["y"].agg(ratings="size", observed="mean")
    day = (
        day.assign(slot=day["hour"] // 1).join(hourly, on=["weekend", "slot"]).drop(columns="slot")
    )
    typical = {
        name: rows[name].median() if rows[name].dtype.kind == "f" else rows[name].mode()[0]
        for name in study.predictors
    }
    busy = day[day["ratings"] >= np.minimum(20, day["ratings"].median())]
    curves, swings, is_real = [], {}, {}
    for model in sorted(fits.keys() & {4, 6}):
        fit, without = fits[model], fits[2 if fits[model].rater else 1]
        curve = fit.predict_interval(busy.assign(**typical))
        curves.append(day.join(curve).assign(model=model))
        height = curve.iloc[:, 0].dropna()
        weights = busy["ratings"][height.index]
        swings[model] = float(np.sqrt(np.cov(height, aweights=weights, ddof=0)))
        added = len(fit._solution.point.parameters) - len(without._solution.point.parameters)
        is_real[model] = chdtrc(added, 2 * (fit.log_likelihood - without.log_likelihood)) < 0.05
    return DailyPattern(pd.concat(curves, ignore_index=True), swings, is_real)


@dataclass(frozen=True)
class SelectionStudy:
    """The selection model without raters and, if it has a maximum, with them, on `rows` rows.

    `lead` is how far the plain model's log-likelihood exceeds that of a rival which has as many
    parameters and γ = 0. `em_heights` are the log-likelihoods of the first rounds of EM.
    """

    plain: SelectionFit
    joint: SelectionFit | None
    rows: int
    lead: float
    em_heights: np.ndarray
    bounds: tuple[float, float]

    @property
    def is_decided(self) -> bool:
        """Whether the plain model has a peak, and fits clearly better than its rival."""
        return self.plain.maximum == "interior" and self.lead > NORMAL_95**2 / 2


def weigh_selection(study: RatingStudy) -> SelectionStudy | None:
    """Fit the selection models. None unless the ratings are yes or no, and some are missing.

    They use only the columns that have no gaps, so that every unrated row counts.

    >>> from citybook import ratings
    >>> data = ratings.read_ratings(ratings.simulate_example(), ratings.RatingColumns("y"))
    >>> weigh_selection(ratings.plan_study(data)).plain.maximum
    'flat'
    """
    if study.ratings.coding.is_ordinal or study.table["y"].notna().all():
        return None
    whole = study.table.columns[study.table.notna().all()]
    study, table = study.only(whole), study.some(study.table)
    terms = study.terms(time="harmonics", curve=True)
    reasons = study.only(study.ratings.missingness).terms(time="harmonics", curve=True)
    models = (table, f"y ~ {terms}", f"{reasons} + y")
    plain, joint = fit_selection(*models), None
    if study.rater in whole and not study.has_quota():
        with suppress(InputError):  # thin data may give this model no maximum
            joint = fit_selection(*models, rater="rater")
    return SelectionStudy(
        plain=plain,
        joint=joint if joint and joint.converged else None,
        rows=len(table),
        lead=plain.log_likelihood - _rival_log_likelihood(table, terms, reasons),
        em_heights=run_em(*models, rounds=2).history["log_likelihood"].to_numpy(),
        bounds=(table["y"].fillna(0).mean(), table["y"].fillna(1).mean()),
    )


def _rival_log_likelihood(table: pd.DataFrame, terms: str, reasons: str) -> float:
    """In place of the rating `y`, its model of absence has the rating's fitted probability."""
    rating = fit_ratings(table, f"y ~ {terms}")
    chances = rating.predict(table).fillna(table["y"].mean())
    rival = table.assign(unrated=table["y"].isna(), chance=chances)
    try:
        absence = fit_ratings(rival, f"unrated ~ {reasons} + chance").log_likelihood
    except SeparationError:
        absence = 0.0
    return rating.log_likelihood + absence
