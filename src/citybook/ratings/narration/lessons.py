"""What the chapter shows and a report does not: the source's models, and studies of known truth."""

from typing import Any

import pandas as pd

from citybook.common.verdicts import judge_coverage
from citybook.ratings.comparison import ModelContest
from citybook.ratings.em import EMFit
from citybook.ratings.evaluation import score_against_truth
from citybook.ratings.experiments import METHODS, summarise_runs
from citybook.ratings.figures import lessons as figures
from citybook.ratings.figures.raters import separation
from citybook.ratings.narration.items import standings
from citybook.ratings.narration.story import RatingsStory
from citybook.ratings.regression import RatingsFit
from citybook.ratings.selection import SelectionFit
from citybook.ratings.simulation import PUBLISHED_AUC
from citybook.report import Column, Noun, number, percent, plural, see


def models(s: RatingsStory, contest: ModelContest) -> None:
    """Jones's six models, their separation plots and the placebo."""
    report, study, many, scores = s.report, s.study, s.rater.many, contest.scores.copy()
    base, auc = 2 if 2 in scores.index else 1, scores["auc"].round(3)
    curved = study.ratings.labels.get(study.curved or "")
    descriptions = {
        1: "Predictors alone" if study.predictors else "A constant",
        2: f"Model 1 + {s.rater.one} intercepts",
        3: f"Model {base} + daily waves",
        4: f"Model {base} + cyclic spline of time",
        5: f"Model {4 if study.has_time else base} + spline of {curved}",
        6: f"Model 4 without {many}",
    }
    scores.insert(0, "description", scores.index.map(descriptions))
    scores["aic_above_best"] = scores["aic"] - scores["aic"].min()
    headings: dict[str, Any] = {"model": "Model", "description": "Terms"}
    headings["auc"] = Column(f"AUC, new {s.row.many}", 3)
    if base == 2:
        headings["auc_new_raters"] = Column(f"AUC, new {many}", 3)
    if s.is_thesis:
        scores["published_auc"] = scores.index.map(PUBLISHED_AUC)
        headings["published_auc"] = Column("Jones’s AUC, real rides", 3)
    report.table("models", scores, "The models under ten-fold cross-validation.", headings)
    report.record(auc_without_raters=scores["auc"][1])
    if auc.isna().any():
        report.say(f"There are too few {s.rating.many} of one kind to test every model.")
        return
    richer = f"The best of the richer models adds {number(auc.max() - auc[base], 3)}."
    if contest.placebo:
        stranger, (placebo_sd, placebo_auc) = scores["auc_new_raters"][2], contest.placebo
        report.record(
            auc_with_raters=scores["auc"][2], auc_new_raters=stranger, auc_placebo=placebo_auc
        )
        gains = scores[["auc", "auc_new_raters"]].round(3).diff().loc[2]
        known, new = (number(gain, 3, signed=True) for gain in gains)
        report.say(
            f"The intercepts change the AUC by {known} for a new {s.row.one}, and by {new} for a",
            f"new {s.rater.one}.",
            richer if scores.index.max() > 2 else "",
            f"With the {many} shuffled, their spread is {number(placebo_sd, 2)} and the AUC is",
            f"{number(placebo_auc, 3)}.",
            "The simulation was built to resemble Jones’s results, so the likeness is no evidence"
            " about cyclists."
            if s.is_thesis
            else "",
        )
    if not s.is_ordinal:
        titles = {1: f"without {many}" if base == 2 else "predictors alone", 2: f"with {many}"}
        panels = {
            f"Model {model}, {titles[model]}: AUC {number(auc[model], 2)}": contest.predictions[
                model
            ]
            for model in range(1, base + 1)
        }
        report.figure(
            "separation",
            separation(panels, rows=s.row.many),
            "Separation plots of the held-out predictions, which the line shows. A stripe is darker"
            f" the more of its {s.row.many} are {s.event}.",
            alt=f"Pale and dark stripes under a rising line, for each of: {'; '.join(panels)}.",
        )


def why_missing(s: RatingsStory) -> None:
    """The three reasons for a gap, as a diagram."""
    s.report.figure(
        "why-missing",
        figures.why_missing(),
        "Three reasons why a rating may be missing. An arrow means “affects”. The rating is dashed"
        " because we do not always see it. The red arrow is the one that data cannot measure.",
        alt="Three diagrams. In the first nothing affects whether a rating is missing. In the"
        " second the known facts do. In the third the rating itself does too.",
    )


def em_path(s: RatingsStory, em: EMFit, early: EMFit, newton: SelectionFit) -> None:
    """Where Jones's rule stops EM, and where the maximum is."""
    stopped = len(early.history)
    s.report.figure(
        "em",
        figures.em_path(
            em.history, stopped=stopped, maximum=newton.log_likelihood, share=newton.share
        ),
        "EM on one simulated draw of Jones’s example. The rounds are on a logarithmic scale.",
        alt="Two curves that level off at the maximum, with a dot where the AIC rule stops.",
    )
    soon, late = (number(fit.coefficients.loc["Intercept", "estimate"], 2) for fit in (early, em))
    s.report.say(
        f"In {see('fig-em')}, the AIC rule stops after {plural(stopped, 'round')}, with an",
        f"intercept of {soon}. The likelihood needs {number(len(em.history))} rounds to settle,",
        f"and the intercept is then {late}. Its true value is 0.",
    )


def repeats(s: RatingsStory, runs: pd.DataFrame) -> None:
    """The bias, error and coverage of four estimators."""
    if runs.empty:
        return
    report, summary, count = s.report, summarise_runs(runs), runs["run"].nunique()
    shown = summary.reset_index().replace({"method": figures.METHOD_NAMES})
    report.table(
        "simulation",
        shown.assign(term=shown["term"].str.capitalize()),
        f"Four estimators over {plural(count, 'simulated draw')} of Jones’s example. The true"
        " intercept is 0, and the true slope 4.",
        {
            "term": "Coefficient",
            "method": "Method",
            "bias": Column("Bias", 2, signed=True),
            "rmse": Column("RMSE", 2),
            "coverage": Column("Coverage of 95% intervals", 0, percent=True),
        },
    )
    cases, rule, top = (summary.loc[("intercept", name)] for name in METHODS[1:])
    report.say(
        "The intercept is where the gaps do their harm. Against complete cases, the maximum takes",
        f"its bias from {number(cases.bias, 2)} to {number(top.bias, 2)}, and its typical error",
        f"from {number(cases.rmse, 2)} to {number(top.rmse, 2)}.",
        "So at this size, the correction gives an honest interval but not a closer answer."
        if top.rmse > 0.9 * cases.rmse
        else "",
        "And this is the best case, in which the model is exactly right.",
    )
    report.record(
        simulation_bias=top.bias, simulation_coverage=top.coverage, aic_rule_coverage=rule.coverage
    )
    is_narrow = judge_coverage(top.coverage, count, level=0.95).outcome == "too narrow"
    detail = (
        f"At the maximum, 95% intervals cover the intercept in {percent(top.coverage)} of runs."
    )
    report.diagnose("Simulated intervals are too narrow", is_narrow, detail)


def strays(s: RatingsStory, strays: pd.DataFrame) -> None:
    """What rows that could never have been rated do to the correction."""
    s.report.export("strays", strays)
    s.report.figure(
        "strays",
        figures.stray_trips(strays),
        "The selection model on a large draw of Jones’s example, mixed with stray rows that could"
        " never have been rated.",
        alt="Estimates that fan out from the truth as strays with higher or lower x are added.",
    )


def drivers(s: RatingsStory, rides: pd.DataFrame, fit: RatingsFit) -> None:
    """The model's effects and plain averages of simulated drivers, against their true quality."""
    by_driver = rides.groupby("driver").agg(truth=("quality", "first"), average=("stars", "mean"))
    frame = fit.items.join(by_driver)
    model, plain, covered = score_against_truth(frame)
    s.report.figure(
        "drivers",
        figures.against_truth(frame),
        "Simulated drivers’ plain averages and fitted effects, against their true quality. Larger"
        " dots have more ratings.",
        alt="Two scatter plots. The fitted effects lie closer to a line than the averages do.",
    )
    s.report.say(
        f"In {see('fig-drivers')}, the plain averages have a correlation of {number(plain, 2)}",
        f"with the truth, and the fitted effects {number(model, 2)}. The 90% intervals hold the",
        f"truth for {percent(covered)} of the drivers.",
    )


def helsinki(s: RatingsStory, streets: Any, league: pd.DataFrame) -> None:
    """The true map of stress, beside plain averages and the model."""
    from citybook.ratings.figures.streets import beside_truth

    frame = streets.set_index("street").rename(columns={"stress": "truth"})
    frame = frame[["geometry", "truth"]].join(league)
    model, plain, covered = score_against_truth(frame)
    s.report.figure(
        "helsinki",
        beside_truth(frame),
        "Simulated stress on Helsinki’s real streets, and two attempts to recover it. Each map is"
        " in standard deviations of its own values, and grey streets have no rating. Streets ©"
        " OpenStreetMap contributors.",
        alt="Three street maps. The model’s map resembles the truth more than the averages’ does.",
    )
    s.report.say(
        f"In {see('fig-helsinki')}, plain street averages have a correlation of {number(plain, 2)}",
        f"with the truth. The model’s estimates have {number(model, 2)}, and its 90% intervals",
        f"hold the truth for {percent(covered)} of the streets that were rated.",
    )
    s.report.record(street_correlation=model, street_average_correlation=plain)


def helsinki_verdicts(s: RatingsStory, streets: Any, league: pd.DataFrame) -> None:
    """The map that a report would give of the same rides, and how often it is right."""
    from citybook.ratings.figures.streets import verdicts

    frame = streets.set_index("street").join(league.drop(columns="name"))
    frame = frame.fillna({"verdict": "few"}).assign(label=frame["name"])
    ends = frame.dropna(subset="score").sort_values("rank").iloc[[0, -1]]
    words = standings(Noun("rider"), Noun("rating"))
    s.report.figure(
        "helsinki-verdicts",
        verdicts(frame, ends, words, measure="share of rides negative", is_share=True),
        "What an analyst would see of the simulated rides: each street’s score, and what the data"
        " can say of it. The two extremes are named. Streets © OpenStreetMap contributors.",
        alt="Two street maps, one coloured by score and one by how firmly the score is known.",
    )
    counts = frame["verdict"].value_counts().reindex(list(words), fill_value=0)
    clear = frame[frame["verdict"].isin(["above", "below"])]
    right = ((clear["stress"] > frame["stress"].mean()) == (clear["verdict"] == "above")).sum()
    s.report.say(
        f"Of the {len(frame)} streets in {see('fig-helsinki-verdicts')}, the model calls",
        f"{len(clear)} clearly better or worse than the average, and it is right about {right} of",
        f"them. It cannot separate {counts['neighbours']} from their neighbours, or",
        f"{counts['raters']} from their riders. Another {counts['few']} are too short, or too",
        "seldom ridden, to have left much mark on the ratings.",
    )
