"""The record, and its typical week."""

import numpy as np
import pandas as pd

from citybook.report import (
    Column,
    Report,
    capital,
    code,
    date,
    join,
    number,
    percent,
    see,
    strong,
)
from citybook.taxi import summaries
from citybook.taxi.evaluation import Comparison
from citybook.taxi.figures import rates as figures
from citybook.taxi.figures.words import ZoneWords
from citybook.taxi.fits import Fit
from citybook.taxi.forecast import can_forecast
from citybook.taxi.reading import Pickups
from citybook.taxi.variation import Variation
from citybook.taxi.weeks import hour_name

_VISIBLE_EXCESS = 0.1  # weekly variation must add this share to a busy hour's variance
_GROUPED = {
    "hour": "by hour",
    "zone": "by zone",
    "both": "by zone and hour",
    "pattern": "with daily patterns",
}
_UNKNOWNS = {
    "k": "k, for rates",
    "kappa[zone]": "κ, for zones",
    "kappa[hour]": "κ, for hours",
    "kappa[pattern]": "κ, for patterns",
    "level": "m, the level",
}


def record(report: Report, pickups: Pickups) -> None:
    """What was read, from which columns, and what was left out or assumed."""
    words, weeks, hours = ZoneWords.of(report, pickups), pickups.weeks, pickups.exposure
    total, cell = weeks.total_counts.sum(), f"{words.zone.one}-{words.period.one}"
    report.exclude(words.reworded(pickups.excluded))
    report.adjust(words.reworded(pickups.adjusted))
    report.describe_data()
    if not report.dataset:
        report.assume(str(pickups.time_example or ""))
        for used in pickups.columns:
            where = code(used.zone) if used.zone else f"{code(used.lon)} and {code(used.lat)}"
            each = (
                f"Each row has a count, in {code(used.count)}."
                if used.count
                else f"Each row is one {words.counted.one}."
            )
            report.say(
                f"We take the time from {code(used.time)}.",
                f"Each {words.zone.one} has a column of counts."
                if used.wide
                else f"The place is in {where}. {each}",
            )
    report.say(
        f"We count {words.counted.count(total)} in {words.zone.count(len(weeks.zones))} and",
        f"{words.period.count(len(hours))},"
        f" {date(hours.index[0].date(), hours.index[-1].date())}. The mean is",
        f"{number(total / weeks.total_exposure.sum())} per {cell}, and",
        f"{percent(1 - np.count_nonzero(weeks.counts) / np.count_nonzero(weeks.exposure))} of"
        f" {cell}s are empty.",
    )
    if pickups.gaps:
        report.assume(
            f"Taken as unobserved, not as empty:"
            f" {join((date(*gap) for gap in pickups.gaps), most=3)}."
        )
    if pickups.unknown_ids and not report.dataset:
        report.say(
            f"The ids that match no {words.zone.one} are {join(pickups.unknown_ids, most=4)}."
        )
    report.headline("pickups", int(total), f"{capital(words.counted.many)} recorded")
    report.record(zones=len(weeks.zones), weeks=len(weeks), hours_observed=hours.sum())


def shape_of_week(report: Report, pickups: Pickups) -> None:
    """The mean of each hour of the week, and whether weekdays are alike."""
    words, weeks = ZoneWords.of(report, pickups), pickups.weeks
    if not words.hourly:
        return
    totals, (alike, unlike) = summaries.hourly_totals(weeks), summaries.day_correlations(weeks)
    peak = hour_name(int(np.nanargmax(totals)))
    report.figure(
        "days",
        figures.daily_patterns(weeks, words.per()),
        f"Mean {words.counted.many} in each hour of the record, over all {words.zone.many}.",
        alt=f"A line for each day of the week through its 24 hours. The peak is {peak}.",
        main=not can_forecast(weeks),
    )
    report.say(
        f"In {see('fig-days')} the busiest hour of the week starts on {peak}, with"
        f" {number(np.nanmax(totals))} on"
        f" average.",
        ""
        if np.isnan([alike, unlike]).any()
        else f"The hourly patterns of two weekdays, or of the two weekend days, correlate at"
        f" {number(alike, 2)}."
        f" Those of a weekday and a weekend day correlate at {number(unlike, 2)}.",
    )


def variation(report: Report, pickups: Pickups, found: Variation) -> None:
    """Whether counts vary between weeks by more than chance, drawn where that can be seen."""
    words, spread = ZoneWords.of(report, pickups), summaries.weekly_spread(pickups.weeks)
    ratio = (spread["variance"] / spread["mean"]).median()
    report.record(dispersion=found.common, median_variance_ratio=ratio)
    detail = (
        f"The likelihood-ratio statistic is {number(found.evidence)}, and chance seldom"
        f" gives over 10."
    )
    report.diagnose("Variation from week to week", found.is_shown, detail)
    if (spread["variance"] > 0).sum() < 20:
        return
    visible = found.is_shown and found.common * spread["mean"].quantile(0.9) > _VISIBLE_EXCESS
    if visible:
        report.figure(
            "variation",
            figures.variance_against_mean(spread, found.common, words.per()),
            f"How much the count varies between weeks. Each dot is one {words.zone.one} in one"
            f" {words.period.one} of the week.",
            alt="Variance over mean against the mean, with a level line and a rising dashed curve.",
        )
    report.say(
        f"From week to week, the variance of a typical count is {number(ratio, 1)} times its mean.",
        "Chance alone would make it about 1.",
        f"The rates themselves differ by about {percent(found.common**0.5)} between the weeks of"
        f" this record."
        if visible
        else "In counts like these, the noise of counting hides any change in the rates.",
    )


def labelled_scores(comparison: Comparison) -> pd.DataFrame:
    """The scores, with a `label` in words for each model."""
    labels = {name: title for name, (title, _) in figures.MODELS.items()}
    labels |= {name: f"Learned, {how}" for name, how in _GROUPED.items()}
    labels |= {
        "steady": "Chosen, less weekly variation",
        "varying": "Chosen, plus weekly variation",
    }
    labels[comparison.grouping] += " (chosen)"
    return comparison.scores.assign(label=comparison.scores.index.map(labels))


def record_comparison(report: Report, comparison: Comparison | None) -> None:
    """The held-out scores of the models of a typical week, as files and values."""
    detail = "Comparing the models of a typical week takes four weeks of hours."
    report.diagnose("Too few weeks to hold any out", comparison is None, detail)
    if comparison:
        scores, chosen = comparison.scores, comparison.grouping
        report.export("scores", labelled_scores(comparison))
        report.export("weekly-scores", comparison.weekly)
        report.record(
            **scores.loc[chosen, ["log_score", "coverage"]],
            **{
                f"log_score_{name}": scores["log_score"][name]
                for name in ("pooled", "unpooled", "published")
            },
            lowest_weekly_coverage=comparison.weekly["coverage"][chosen].min(),
        )


def typical_week(report: Report, pickups: Pickups, fit: Fit) -> None:
    """Each zone's highest rate. With no forecast, this is the answer."""
    words, rates, alone = ZoneWords.of(report, pickups), fit.rates(), not can_forecast(fit.weeks)
    rates.insert(1, "name", pickups.zones["name"].reindex(rates["zone"]).to_numpy())
    report.export("rates", rates)
    learned = fit.hyperparameters.rename(index=_UNKNOWNS).rename_axis("unknown")
    report.export("hyperparameters", learned.to_frame("mean"))
    if words.shapes is not None:
        report.layer("rates", summaries.rates_layer(rates, pickups.zones))
    peaks = summaries.zone_peaks(rates)
    peaks = peaks.assign(
        when=peaks["hour_of_week"].map(hour_name) if words.hourly else peaks["day"],
        credible=peaks["rate_low"].map(number) + " to " + peaks["rate_high"].map(number),
        predictive=peaks["count_low"].map(number) + " to " + peaks["count_high"].map(number),
    )
    columns: dict[str, Column | str] = {
        "name": capital(words.zone.one),
        "when": capital(words.period.one),
        "rate": "Average",
        "credible": Column("Range for the average", right=True),
        "predictive": Column(f"Range for one {words.period.one}", right=True),
    }
    caption = (
        f"Each {words.zone.one}’s busiest {words.period.one} over the whole record, in"
        f" {words.counted.many}, with 90% ranges."
    )
    report.table("peaks", peaks, caption, columns, rows=6, main=alone)
    top, effects = (
        peaks.iloc[0],
        fit.hyperparameters.index.str.removeprefix("kappa[").str.rstrip("]")[1:-1],
    )
    report.record(
        peak_rate=top["rate"],
        grouping="both" if len(effects) == 2 else effects[-1],
        weekly_variation=np.any(fit.dispersion),
    )
    if alone:
        by_zone = rates.groupby("zone", sort=False)["pickups"].sum().nlargest(3)
        report.title(f"When and where were the {words.counted.many}?")
        report.finding(
            f"There is {strong('no forecast')}, because the record does not cover each day of"
            f" the week."
        )
        report.finding(
            f"Of {words.counted.count(rates['pickups'].sum())}, the most were at",
            f"{join(f'{words.names[zone]} ({number(count)})' for zone, count in by_zone.items())}.",
        )
        report.finding(
            f"The highest estimated rate is at {strong(words.names[top['zone']])} on"
            f" {top['when']}:",
            f"{number(top['rate'])} per {words.period.one}.",
        )
        report.trust(
            "So short a record cannot test these estimates, and they rest largely on what similar",
            f"{words.zone.many} and {words.period.many} suggest.",
        )
