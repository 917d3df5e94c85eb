"""What only the chapter shows: the hierarchy, its sampler, and the contest between the models."""

from collections.abc import Mapping

import numpy as np

from citybook.common.arrays import Floats
from citybook.report import Column, Report, code, join, math, number, percent, plural, see
from citybook.taxi import summaries
from citybook.taxi.evaluation import Comparison, gain_by_weeks
from citybook.taxi.figures import rates as rate_figures
from citybook.taxi.figures import teaching as figures
from citybook.taxi.figures.words import ZoneWords
from citybook.taxi.fits import Fit
from citybook.taxi.narration.rates import labelled_scores
from citybook.taxi.reading import Pickups
from citybook.taxi.simulation import Calibration, Recovery

_R_HAT = math(r"\hat R")
_RIVALS = {
    "pooled": "the pooled model",
    "unpooled": "the unpooled model",
    "published": "Li’s model",
    "product": "the plain product",
}


def extremes(report: Report, pickups: Pickups, fits: Mapping[str, Fit]) -> None:
    """One zone under each kind of pooling, against the weeks that followed."""
    words, weeks = ZoneWords.of(report, pickups), pickups.weeks
    later = weeks[4 : 2 * len(weeks) // 3] if len(weeks) >= 12 else None
    zone = summaries.busiest_first(weeks)[np.count_nonzero(weeks.total_counts.sum(axis=0)) // 5]
    report.figure(
        "extremes",
        rate_figures.extremes(fits, later, zone, words.per()),
        f"Three estimates of the rate in {words.names.iloc[zone]}, from the first"
        f" {plural(len(weeks[:4]), 'week')}."
        + (f" The grey shape is the mean of the next {len(later)}." if later else ""),
        alt="One zone’s rate through the week: a flat pooled line, an unpooled one and a partly"
        " pooled one.",
    )
    if later:
        miss = {name: number(summaries.distance(fit, later)) for name, fit in fits.items()}
        report.say(
            "Over all zones, the root mean square gap from the later weeks’ means is",
            f"{miss['pooled']} when pooled, {miss['unpooled']} when unpooled and"
            f" {miss['learned']} when partly pooled.",
        )


def hierarchy(report: Report) -> None:
    """The hierarchy as a diagram."""
    report.figure(
        "hierarchy",
        figures.hierarchy(),
        "A corner of Li’s hierarchy. Each arrow leads from a distribution’s parameter to a value"
        " drawn"
        " from it. Only the shaded counts are observed, one for each week.",
        alt="A tree from one group, through two hours and six rates, down to the counts.",
    )


def updating(report: Report) -> None:
    """Prior, likelihood and posterior for a quiet zone and a busy one."""
    report.figure(
        "updating",
        figures.updating(2, 1, [0, 11], 4),
        "A Gamma(2, 1) prior meets four weeks of counts. The posterior lies between the prior"
        " and the"
        " likelihood, which is scaled here to have an area of one.",
        alt="Two panels of three curves. With no pickups the posterior peaks just above zero.",
    )


def gibbs_path(report: Report, rate: Floats, beta: Floats) -> None:
    """The path of the sampler that was built by hand."""
    report.figure(
        "gibbs",
        figures.gibbs_path(rate, beta),
        "Two of the nine unknowns, as the sampler moves. Drawing λ is a step sideways, and"
        " drawing β a"
        " step up or down. The poor start is soon forgotten.",
        alt="A staircase of steps that leads from a distant start into a cloud of later draws.",
    )


def mixing(report: Report, fit: Fit, recovery: Recovery) -> None:
    """Whether Li's chains agree, and find a known truth."""
    worst, covered = fit.convergence["r_hat"].max(), recovery.coverage
    report.say(
        f"On our counts we monitor {len(fit.convergence)} unknowns. The largest {_R_HAT} among"
        f" them is",
        f"{number(worst, 3)}, and the smallest effective sample size is",
        f"{number(fit.convergence['ess'].min(), 0)}, from {number(len(fit.draws))} draws.",
        f"In the simulation, {percent(covered, 1)} of the {number(recovery.rates.size)} true"
        f" rates lie",
        "inside their 90% credible intervals.",
    )
    report.record(largest_r_hat=worst)
    report.diagnose(
        "Chains that disagree", worst > 1.05, f"The largest R-hat is {number(worst, 3)}."
    )
    detail = f"{percent(covered, 1)} of simulated rates lie in their 90% intervals."
    report.check("Known rates are recovered", 0.87 < covered < 0.93, detail)


def calibration(
    report: Report, fixed: Calibration, learned: Calibration, spoilt: Calibration
) -> None:
    """The ranks of the truth under two sound samplers and a spoilt one."""
    panels = {
        "Li’s, α fixed": (fixed, "rate"),
        "Learned rate": (learned, "rate"),
        "Learned k": (learned, "k"),
        "Spoilt": (spoilt, "rate"),
    }
    report.figure(
        "calibration",
        figures.calibration(panels),
        "Ranks of the true value among posterior draws, in simulations. With a correct sampler,"
        " each"
        " bar ends in the grey band 99 times in 100. The spoilt sampler’s rates are too low, so the"
        " truth too often ranks above all its draws.",
        alt="Three roughly level histograms of ranks, and a fourth that piles up at the highest"
        " rank.",
    )
    for name, test, passed in (
        ("Li’s sampler is calibrated", fixed, fixed.p_value > 1e-7),
        ("The learned sampler is calibrated", learned, learned.p_value > 1e-7),
        ("A wrong conditional is caught", spoilt, spoilt.p_value < 1e-4),
    ):
        report.check(name, passed, f"Level ranks: p = {number(test.p_value)}.")


def approximation(report: Report, gap: float, spread: float) -> None:
    """How close the updates come to the sampler."""
    detail = (
        f"On simulated counts, the two estimates of a rate typically differ by {number(gap, 2)}"
        f" posterior"
        f" standard deviations. The ratio of those standard deviations is {number(spread, 2)}."
    )
    report.say(detail)
    report.check("The updates agree with the sampler", gap < 0.3 and 0.8 < spread < 1.25, detail)


def scores(report: Report, comparison: Comparison | None) -> None:
    """The contest between the models of a typical week."""
    if comparison is None:
        return
    chosen, table = comparison.grouping, labelled_scores(comparison)
    report.table(
        "scores",
        table,
        f"Log scores per zone-hour, for models fitted to"
        f" {plural(len(comparison.training), 'week')} and tested"
        f" on the last {len(comparison.weekly.loc[chosen])}. The shortfall is from the chosen"
        f" model, with"
        " its standard error over weeks.",
        {
            "label": "Model",
            "validation": Column("Validation", 4),
            "log_score": Column("Held out", 4),
            "shortfall": Column("Shortfall", 4),
            "std_error": Column("Standard error", 4),
        },
    )
    outcomes = {title: comparison.against(name).outcome for name, title in _RIVALS.items()}
    sentences = {
        "better": "The chosen model beats {}.",
        "worse": "The chosen model loses to {}.",
        "level": "The chosen model is level with {}.",
        "too few": "These weeks cannot separate the chosen model from {}.",
    }
    held_out = table["log_score"]
    report.say(
        f"{see('tbl-scores', start=True)} has the result.",
        *(
            sentence.format(join(title for title in outcomes if outcomes[title] == outcome))
            for outcome, sentence in sentences.items()
            if outcome in outcomes.values()
        ),
        "Li’s model does worse than no pooling at all, but its floor is to blame. With a floor"
        " of 0.5 in"
        f" place of 0.00001, its score goes from {number(held_out['published'], 4)} to"
        f" {number(held_out['raised floor'], 4)}, against the unpooled model’s"
        f" {number(held_out['unpooled'], 4)}."
        if held_out["raised floor"] - held_out["published"]
        > 0.8 * (held_out["unpooled"] - held_out["published"])
        > 0.001
        else "",
        f"The parameter {code('grouping')} made the choice."
        if report.parameters.grouping != "auto"
        else "",
    )


def gain(report: Report, comparison: Comparison | None) -> None:
    """What pooling gains, by the length of the record."""
    if comparison is None:
        return
    gains = gain_by_weeks(comparison, seed=report.parameters.seed)
    leads, most = gains.sub(gains["unpooled"], axis=0), gains.index[-1]
    report.export("gain-by-weeks", gains)
    report.figure(
        "gain",
        rate_figures.gain(gains),
        "How far each model is ahead of the unpooled one on the validation weeks. Li’s may run"
        " off the bottom.",
        alt="Each model’s lead in log score, against the number of weeks fitted.",
    )
    report.say(
        f"In {see('fig-gain')} the partly pooled model leads the unpooled one by"
        f" {number(leads['learned'].iloc[0], 3)}",
        f"with one week of data, and by {number(leads['learned'][most], 3)} with {most}. The"
        f" plain product leads",
        f"by {number(leads['product'].iloc[0], 3)} and {number(leads['product'][most], 3)}.",
        "So on a short record, most of the gain from pooling needs no hierarchy."
        if leads["product"].iloc[0] > 0.8 * leads["learned"].iloc[0] > 0
        else "",
    )


def day_parts(report: Report, pickups: Pickups, fit: Fit) -> None:
    """The spread of one zone's counts, as predicted and as observed."""
    words, focus = ZoneWords.of(report, pickups), report.parameters.focus
    zone = (
        words.names.index.get_loc(words.find(focus))
        if focus
        else summaries.busiest_first(fit.weeks)[0]
    )
    if words.hourly:
        report.figure(
            "day-parts",
            rate_figures.day_parts(summaries.day_part_distribution(fit, zone), words.per()),
            f"How often {words.names.iloc[zone]} has each count, in five parts of the day, as"
            f" predicted (bars)"
            " and as observed (dots). Where they agree, the model has the spread right as well"
            " as the mean.",
            alt="Five histograms of hourly counts, each with dots near the tops of its bars.",
        )
