"""What the predictors, the raters and the time of day do to a rating."""

import numpy as np

from citybook.ratings.comparison import DailyPattern
from citybook.ratings.evaluation import clear_terms, judge_raters
from citybook.ratings.figures import raters as figures
from citybook.ratings.narration.story import RatingsStory, quoted, times
from citybook.ratings.regression import REACH, RatingsFit
from citybook.ratings.simulation import PUBLISHED_COEFFICIENTS, PUBLISHED_RIDER_SD
from citybook.report import Column, about, capital, number, percent, see, strong

_ONE_IN_TEN = 1.2816


def predictors(s: RatingsStory, fit: RatingsFit, pooled: RatingsFit) -> None:
    """The coefficients, with and without raters, and the clearest of them in the user's units."""
    study, report = s.study, s.report
    frame = fit.coefficients.join(pooled.coefficients.iloc[:, :2].add_prefix("pooled_"))
    digits = None if frame["std_error"].min() < 0.001 else 3
    names = {"estimate": "Estimate", "lower": "From", "upper": "To"}
    names |= {"pooled_estimate": f"Ignoring {s.rater.many}"} if study.rater else {}
    change = f"a higher {s.rating.one}" if s.is_ordinal else f"being {s.event}"
    caption = (
        f"What one unit of each predictor adds to the log odds of {change}, with its 90% interval."
    )
    if s.is_thesis:
        truths = (PUBLISHED_COEFFICIENTS.get(study.ratings.names.get(t, "")) for t in frame.index)
        frame["truth"], names["truth"] = np.array(list(truths), dtype=float), "Simulated truth"
    shown = frame.rename(index=study.describe)
    if not study.predictors:
        report.export("coefficients", shown)
        return
    headings = {n: Column(h, format=lambda v: number(v, digits)) for n, h in names.items()}
    report.table("coefficients", shown, caption, {"term": "Term", **headings}, rows=12)
    clear = clear_terms(fit)
    strongest = _effect(s, fit, clear[0]) if clear else ""
    if clear and not s.is_simulated:
        s.find(6, strongest)
    separated, aliased = ([*map(study.describe, terms)] for terms in (fit.separated, fit.aliased))
    report.say(
        strongest or "No predictor has an effect beyond chance, allowing for how many were tried.",
        f"The estimate for {quoted(separated, 'and')} is infinite, and is left blank: some"
        f" {s.rating.many} are predicted with certainty."
        if separated
        else "",
        f"The data cannot tell {quoted(aliased)} apart from the other terms." if aliased else "",
    )
    detail = f"In {quoted(separated, 'and')}." if separated else "Every estimate is finite."
    report.diagnose("Separation", separated, detail)


def _effect(s: RatingsStory, fit: RatingsFit, term: str) -> str:
    table, name = s.study.table, s.study.describe(term)
    unit = 10.0 ** np.floor(np.log10(3 * table[term].std())) if term in table else 1.0
    estimate, error = fit.coefficients.loc[term, ["estimate", "std_error"]] * unit
    effects = estimate + np.array([0, -REACH, REACH]) * error
    # A number moves half a step to each side. A category moves from none of the rows to all.
    column, _, level = term.removesuffix("]").partition("[T.")
    present = (table[column] == level).mean() if level else 0.5
    after, before = fit._mean_with([effects * (1 - present), -effects * present])
    middle, *ends = np.abs(after - before) * (1 if s.is_ordinal else 100)
    size = about(middle) + ("" if s.is_ordinal else " percentage points")
    subject = f"“{name}”" if level else f"Each extra {number(unit)} of “{name}”"
    sentence = (
        f"{subject} goes with a {'rise' if estimate > 0 else 'fall'} of {strong(size)} (90% "
        f"interval {about(min(ends))} to {about(max(ends))}) in the {s.measure}."
    )
    truth = PUBLISHED_COEFFICIENTS.get(s.study.ratings.names.get(term, "")) if s.is_thesis else None
    if truth and abs(estimate) - abs(truth * unit) > error:
        sentence += " The true effect is smaller. The clearest of several estimates is often one"
        sentence += " that chance has flattered."
    return sentence


def raters(s: RatingsStory, fit: RatingsFit, pooled: RatingsFit) -> None:
    """How much raters differ. They are known by number, unless their ids were asked for."""
    if not s.study.rater:
        return
    report, (one, many) = s.report, (s.rater.one, s.rater.many)
    table = s.study.by_rater().join(fit.raters[["intercept", "sd"]]).rename_axis("rater")
    table.index = table.index.astype(int)
    ids = s.study.ratings.rater_ids
    report.export("raters", table.rename(index=ids, columns={"sd": "intercept_sd"}))
    silent = int((table["ratings"] == 0).sum())
    report.record(rater_sd=fit.rater_sd, raters=len(table), raters_without_ratings=silent)
    report.record(ratings_per_rater=table["ratings"].mean())
    spread = f"The estimate of their spread is {number(fit.rater_sd, 2)}, in log odds."
    if (verdict := judge_raters(fit, pooled)) != "differ":
        alike = f"The {many} differ little, if at all."
        few = f"There are too few {s.rating.many} to tell whether the {many} differ."
        report.say(alike if verdict == "alike" else few, spread)
        return
    low, high = fit._mean_with(np.array([-1, 1]) * _ONE_IN_TEN * fit.rater_sd, "rater")
    least = s.show(low if s.is_ordinal else max(low, 0.001))
    contrast = (
        f"{capital(many)} differ. In like circumstances, the {s.measure} would be {least} or less"
        f" for one {one} in ten, and {s.show(high)} or more for another one in ten."
    )
    if not s.is_simulated:
        s.find(5, contrast)
    report.say(
        contrast,
        f"Their spread, which {see('fig-raters')} shows, is {number(fit.rater_sd, 2)} in log odds",
        f"(standard error {number(fit.rater_sd_error, 2)}). A step of that size multiplies the",
        f"odds by {times(fit.rater_sd)}.",
        f"We built the simulation with a spread of {PUBLISHED_RIDER_SD}, so this shows only that"
        " the model can recover it."
        if s.is_thesis
        else "",
        f"The table has {s.rater.count(silent)} with no {s.rating.one} at all." if silent else "",
    )
    has_gaps, is_thinned = table["unrated"].any(), len(fit.raters) > figures.MOST_RATERS
    report.figure(
        "raters",
        figures.intercepts(table, rater=one, rating=s.rating.one),
        f"Each {one}’s intercept, with its 90% interval."
        + (
            f" The figure shows {figures.MOST_RATERS} {many}, evenly spaced in rank."
            if is_thinned
            else ""
        )
        + (
            f" On the right, the same against how often that {one} has no {s.rating.one}."
            if has_gaps
            else ""
        ),
        alt=f"Intercepts of {many} in rank order, from {number(table['intercept'].min(), 1)} to "
        f"{number(table['intercept'].max(), 1)}, each with an interval.",
    )


def time_of_day(s: RatingsStory, day: DailyPattern | None) -> None:
    """The daily curve, and how much of it comes from who is active when."""
    if day is None:
        return
    report, many, has_both = s.report, s.rater.many, 6 in day.swings
    names = {4: f"Allowing for {many}" if has_both else "Fitted", 6: f"Ignoring {many}"}
    report.export("time-of-day", day.curves)
    untimed = s.study.table["y"].notna() & s.study.table["hour"].isna()
    report.exclude({f"{s.rating.many} with no time, from the daily curve alone": untimed.sum()})
    report.figure(
        "time",
        figures.time_of_day(day.curves, names, measure=s.measure),
        f"The {s.measure} by time of day, at typical values of the predictors, with 95% bands."
        " Larger dots stand for more data, and hours with very little are left blank."
        + (
            f" The curves use a sample of {s.rating.count(len(s.study.sample))}."
            if s.study.is_sampled
            else ""
        ),
        alt="Curves against the time of day, with bands, over a dot for each hour’s own value.",
    )
    scale, unit = (1, "") if s.is_ordinal else (100, " percentage points")
    # The sentence's own figures give its share, so that a reader can check it.
    swings = {model: float(about(scale * swing)) for model, swing in day.swings.items()}
    real = "more than chance would give" if day.is_real[4] else "no more than chance could give"
    within = f"typically strays {swings[4]:g}{unit} from its average, which is {real}."
    if not has_both:
        report.say(f"The curve in {see('fig-time')} {within}")
        return
    report.record(time_swing_without_raters=day.swings[6], time_swing_with_raters=day.swings[4])
    absorbed = ""
    if day.is_real[6] and swings[4] < 0.8 * swings[6]:
        share = percent(1 - swings[4] / swings[6])
        absorbed = f"{share} of the pattern over the day comes from who is active when."
    report.say(
        f"Allowing for {many}, the curve in {see('fig-time')} {within}",
        f"Ignoring them, it strays {swings[6]:g}.",
        absorbed and f"So about {absorbed}",
        "We built both a rush hour and harsh commuters into the simulation." if s.is_thesis else "",
    )
    if absorbed and not s.is_simulated:
        s.find(7, f"About {absorbed}")
