"""The data, the range that the gaps allow, how far to trust the model, and the checks."""

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.ratings import checks
from citybook.ratings.evaluation import AverageTrial, mean_if_at_random, sampled_mean
from citybook.ratings.figures import gaps as figures
from citybook.ratings.narration.story import RatingsStory, quoted
from citybook.ratings.reading import RatingColumns, read_truth
from citybook.ratings.regression import RatingsFit
from citybook.ratings.sensitivity import Gaps
from citybook.ratings.simulation import simulate_rides
from citybook.ratings.study import RatingStudy
from citybook.report import Report, capital, code, join, number, percent, strong


def data(report: Report, study: RatingStudy) -> RatingsStory:
    """Describe the data, and begin the story that the other functions continue."""
    s, p, read, y = RatingsStory(report, study), report.parameters, study.ratings, study.table["y"]
    coding, column = read.coding, code(read.names["y"])
    if p.benchmark is not None and not coding.scale[0] <= p.benchmark <= coding.scale[-1]:
        raise InputError(
            f'Parameter "benchmark" cannot be {p.benchmark:g}. It is a {s.figure}, so it should be '
            f"from {coding.scale[0]:g} to {coding.scale[-1]:g}."
        )
    report.describe_data()
    counts = [s.rater.count(study.table["rater"].nunique())] if study.rater else []
    counts += [s.item.count(len(read.items))] if read.items is not None else []
    if s.is_ordinal:
        scale = join([f"{value:g}" for value in coding.scale], most=21)
        meaning = f"The values {scale} of {column} are taken as an ordered scale."
    else:
        meaning = f"In {column}, the share is that of {quoted(coding.event_values)}, as against "
        meaning += f"{quoted(coding.other_values)}."
    report.assume(meaning)
    report.assume(read.time_example)
    report.say(
        f"The table has {join([s.row.count(len(y)), *counts])}.",
        f"There is no {s.rating.one} for {s.row.count(y.isna().sum())}." if y.hasnans else "",
    )
    report.exclude(read.excluded)
    report.adjust(read.adjusted)
    report.exclude({f"the column “{name}”, as {why}": 1 for name, why in study.unused.items()})
    if p.truth is not None:
        columns = RatingColumns.from_parameters(vars(p))
        s.truth = sampled_mean(read_truth(p.truth, read, columns, report.dialect))
    elif s.is_thesis:
        s.truth = (simulate_rides(seed=p.seed)["true_negative"].mean(), np.nan, np.nan)
    if s.has_items and s.is_ordinal:
        report.title(f"Which {s.item.many} are rated highest?")
    elif s.has_items:
        report.title(f"For which {s.item.many} are {s.row.many} most often {s.event}?")
    elif s.is_ordinal:
        report.title(f"What is the {s.measure} of all {s.row.many}?")
    else:
        report.title(f"What share of {s.row.many} are {s.event}?")
    report.record(rows=len(y), rated_rows=y.count(), true_share=s.truth and s.truth[0])
    report.record(event=join(coding.event_values, last="or") or None, corrected_share=None)
    return s


def gaps(s: RatingsStory, gaps: Gaps, fit: RatingsFit) -> None:
    """The mean of the ratings, and how far the missing ones could move it."""
    report, is_share = s.report, not s.is_ordinal
    name, label = ("naive_share", "Share") if is_share else ("mean_rating", "Mean rating")
    report.headline(name, gaps.mean, f"{label} among the rated", percent=is_share)
    report.headline("unrated_share", gaps.unrated / gaps.rows, "Share unrated", percent=True)
    report.headline("sensitivity_low", gaps.low, f"{label} of all, at least", percent=is_share)
    report.headline("sensitivity_high", gaps.high, f"{label} of all, at most", percent=is_share)
    report.record(bounds_low=gaps.bounds[0], bounds_high=gaps.bounds[1])
    given = s.row.count(gaps.rows - gaps.unrated) + (
        f" with a {s.rating.one}" if gaps.unrated else ""
    )
    value = strong(s.show(gaps.mean))
    seen = f"{value} are {s.event}" if is_share else f"the {s.measure} is {value}"
    seen = f"{'Of' if is_share else 'Over'} the {given}, {seen}."
    if gaps.unrated:
        _range(s, gaps, seen)
        _sensitivity(s, gaps)
        _estimates(s, gaps, fit)
        return
    s.find(3, seen, _benchmark_side(s, gaps))
    report.trust(
        f"The file lists no {s.row.one} without a {s.rating.one}. If there were some, they may",
        "differ from those listed, and nothing here allows for that.",
        f"A random sample puts the {s.measure} at {s.show(s.truth[0])}." if s.truth else "",
    )
    counts = pd.DataFrame({"rating": _step_names(s, gaps), "rows": gaps.counts})
    counts["share"] = counts["rows"] / gaps.rows
    caption, is_main = f"How often each {s.rating.one} was given.", not s.has_items
    if is_main:
        figure = figures.counts(counts, rating=s.rating.one, rows=s.row.many)
        report.figure("counts", figure, caption, alt=f"A bar for each {s.rating.one}.", main=True)
        headings = {"rating": capital(s.rating.one), "rows": capital(s.row.many)}
        report.table("counts", counts, caption, headings, rows=21, main=True)


def _step_names(s: RatingsStory, gaps: Gaps) -> list[str]:
    return [f"{v:g}" for v in gaps.scale] if s.is_ordinal else ["The rest", capital(s.event)]


def _range(s: RatingsStory, gaps: Gaps, seen: str) -> None:
    factor, lack = f"{gaps.odds_factor:g}", f"having no {s.rating.one}"
    share = gaps.unrated / gaps.rows
    absent = f"But {percent(share, 0 if 0.01 < share < 0.99 else 2)} of all {s.row.many} have none."
    counted = f"Counting those too, the {s.figure} is {strong(s.span(gaps.low, gaps.high))}."
    if s.is_ordinal:
        allowed = f"That allows low, high or extreme {s.rating.many} to have up to {factor} times"
        allowed += " the odds of going missing that the others have."
    else:
        allowed = f"That allows the odds of {lack} to be up to {factor} times higher, or lower,"
        allowed += f" for {s.row.many} that are {s.event} than for the rest."
    certain = (
        f"With no assumption at all, the {s.figure} could be anything from {s.span(*gaps.bounds)}."
    )
    if s.has_items:
        s.find(3, seen, absent, counted, allowed)
    else:
        s.find(3, seen, absent)
        s.find(3, counted, allowed)
        s.find(4 if s.p.benchmark is None else 9, certain)
    if s.p.benchmark is not None:
        s.find(3, _tipping(s, gaps, s.p.benchmark))
    truth = ""
    if s.truth:
        source = "The simulation" if s.p.truth is None else "A random sample"
        place = "inside" if gaps.low <= s.truth[0] <= gaps.high else "outside"
        truth = f"{source} gives the true figure as {s.show(s.truth[0])}, {place} the range."
    s.report.trust(
        f"Ignoring the gaps gives {s.show(gaps.mean)}, which is right only if",
        f"{s.rating.many} go missing regardless of their value. These data cannot test that, nor",
        f"the factor of {factor}, which is an assumption.",
        truth,
    )


def _benchmark_side(s: RatingsStory, gaps: Gaps) -> str:
    if s.p.benchmark is None or gaps.mean == s.p.benchmark:
        return ""
    side = "above" if gaps.mean > s.p.benchmark else "below"
    return f"That is {side} the benchmark of {s.show(s.p.benchmark)}."


def _tipping(s: RatingsStory, gaps: Gaps, benchmark: float) -> str:
    ratio, mark = gaps.tipping_point(benchmark), f"the benchmark of {s.show(benchmark)}"
    s.report.record(tipping_odds_ratio=ratio)
    side = "above" if gaps.mean > benchmark else "below"
    if np.isnan(ratio):
        return f"Whatever the missing {s.rating.many} were, the {s.figure} stays {side} {mark}."
    if abs(np.log(ratio)) < 0.01:
        return f"The {s.figure} is so near {mark} that the gaps could put it on either side."
    which = f"high {s.rating.many}" if s.is_ordinal else f"{s.row.many} that are {s.event}"
    odds = f"{percent(1 - ratio)} lower odds" if ratio < 1 else f"{number(ratio, 2)} times the odds"
    if ratio < 0.1:
        odds = f"1/{number(1 / ratio, 0)} of the odds"
    crossing = f"It would cross that benchmark if {which} had {odds} of "
    crossing += "going missing." if s.is_ordinal else f"having no {s.rating.one}."
    if gaps.low <= benchmark <= gaps.high:
        return f"We cannot say that the {s.figure} is {side} {s.show(benchmark)}. {crossing}"
    return f"The {s.figure} is {side} {s.show(benchmark)} throughout that range. {crossing}"


def _sensitivity(s: RatingsStory, gaps: Gaps) -> None:
    from citybook.ratings.figures.explorers import sensitivity

    curves, many = gaps.curves(), s.rating.many
    names = {"high": capital(s.event), "low": "The rest"}
    if s.is_ordinal:
        names = {kind: f"{kind.capitalize()} {many}" for kind in ("high", "extreme", "low")}
    levels = {"Benchmark": s.p.benchmark, "Truth": s.truth and s.truth[0]}
    levels = {f"{name}, {s.show(value)}": value for name, value in levels.items() if value}
    look = figures.SensitivityLook(names, levels, s.column(capital(s.measure)), not s.is_ordinal)
    s.report.export("sensitivity", curves.assign(factor=curves["factor"].map("{:g}".format)))
    s.report.figure(
        "sensitivity",
        figures.sensitivity(curves, gaps.odds_factor, look),
        f"The overall {s.measure}, if one kind of {s.rating.one} goes missing more often than the"
        f" others. The shaded part gives the range of {s.span(gaps.low, gaps.high)}.",
        alt=f"Lines that fan out from {s.show(gaps.mean)} as the odds of a gap differ more.",
        interactive=sensitivity(curves, gaps.odds_factor, look),
        main=not s.has_items,
    )


def _estimates(s: RatingsStory, gaps: Gaps, fit: RatingsFit) -> None:
    study, many, factor = s.study, s.rating.many, f"{gaps.odds_factor:g}"
    rows = {"naive": (f"The missing {many} are like the others", gaps.mean, np.nan, np.nan)}
    known = ["predictors"] * bool(study.predictors) + [s.rater.one] * bool(study.rater)
    known += [s.item.one if study.item else "route"] * s.has_items
    if known:
        filled = mean_if_at_random(fit, study.table, study.routes)
        s.report.record(**{"at_random_mean" if s.is_ordinal else "at_random_share": filled})
        name = f"They are like others with the same {join(known)}"
        rows["at random"] = (name, filled, np.nan, np.nan)
    name = f"The odds of going missing differ up to {factor} times"
    rows["sensitivity"] = (name, np.nan, gaps.low, gaps.high)
    rows["bounds"] = ("No assumption", np.nan, *gaps.bounds)
    if s.truth:
        name = "from the simulation" if s.p.truth is None else "from a random sample (90% interval)"
        rows["truth"] = (f"The truth, {name}", *s.truth)
    value = s.figure
    frame = pd.DataFrame(rows.values(), pd.Index(rows, name="key"), ["name", value, "low", "high"])
    headings = {
        value: s.column(value.capitalize()),
        "low": s.column("From"),
        "high": s.column("To"),
    }
    caption = f"The overall {s.measure}, under each assumption."
    s.report.table(
        "estimates", frame, caption, {"name": "Assumption", **headings}, main=not s.has_items
    )


def trial(s: RatingsStory, trial: AverageTrial) -> None:
    """How the model predicts hidden ratings, beside a plain average."""
    if not (s.study.predictors or s.study.rater or s.has_items):
        return
    owner = {"item": f"each {s.item.one}’s", "rater": f"each {s.rater.one}’s", "all": "the overall"}
    rule, verdict = f"the simple rule, which is {owner[trial.rule]} plain average", trial.verdict
    size = percent(abs(verdict.gain), int(abs(verdict.gain) < 0.1))
    outcomes = {
        "better": f"It beat {rule}: its squared errors were {size} smaller.",
        "worse": f"It lost to {rule}: its squared errors were {size} larger.",
        "level": f"It did about as well as {rule}.",
        "too few": f"That is too few to tell whether it beats {rule}.",
    }
    hidden = f"We had the model predict {s.rating.count(trial.ratings)} that it had not seen."
    s.report.trust(hidden, outcomes[verdict.outcome])
    s.report.record(held_out_gain=verdict.gain, held_out_verdict=verdict.outcome)


def conclusion(s: RatingsStory, gaps: Gaps, fit: RatingsFit) -> None:
    """The checks, the findings and what was left out."""
    report, names = s.report, s.study.ratings.names
    for reason, count in fit.excluded.items():
        column = names.get(reason.removeprefix('no value of "').removesuffix('"'))
        lacking = f"no value of “{column}”" if column else reason
        kept = f"{s.rating.many} with {lacking}, from the model but not from the overall figures"
        report.exclude({kept: count * (reason != "no rating")})
    found = checks.uncounted_rows(len(s.study.ratings.table), gaps, fit)
    detail = f"The range counts {number(gaps.rows)}, and the model fits {number(fit.rows)} of them."
    report.check(f"Every {s.row.one} is counted", found.is_small, detail)
    if gaps.unrated and not s.is_ordinal:
        detail = f"Each end of the range gives a table whose odds ratio is {gaps.odds_factor:g}."
        report.check(
            "The factor means what it says", checks.odds_factor_error(gaps).is_small, detail
        )
    is_rough = checks.is_rough(fit)
    if is_rough:
        report.trust(
            f"The model fits poorly, as happens when {s.rating.many} are few or are all but fixed",
            "by whose they are. Its figures are rough. The overall figures do not depend on it.",
        )
    else:
        _check_fit(s, fit)
    detail = "It did not settle, or its effects are huge." if is_rough else "It reached a maximum."
    report.diagnose("The model is hard to fit", is_rough, detail)
    report.record(log_likelihood=fit.log_likelihood)
    s.tell_findings()
    report.show_checks()


def _check_fit(s: RatingsStory, fit: RatingsFit) -> None:
    found = checks.mean_error(fit)
    detail = f"They differ by {number(found.size, 3)} standard deviations of a {s.rating.one}."
    s.report.check("The fitted mean is near the observed mean", found.is_small, detail)
    if fit.rater or s.has_items:
        found = checks.gain_from_other_spreads(fit)
        detail = f"Moving a spread by 0.05 gains at most {number(found.size, 2)} in log-likelihood."
        s.report.check("No nearby spread fits better", found.is_small, detail)
    if fit.rater and not s.has_items:
        found = checks.quadrature_error(fit)
        detail = f"Their log-likelihoods differ by {number(found.size, 3)}."
        s.report.check("Quadrature agrees with plain integration", found.is_small, detail)
