"""The findings and how far to trust them, the files for further work, and the checks."""

from collections.abc import Mapping

import geopandas as gpd
import numpy as np
import pandas as pd

from citybook.flows import checks as solver
from citybook.flows import summaries
from citybook.flows.evaluation import LAST, FlowScores, judge_backtests
from citybook.flows.family import mass_powers
from citybook.flows.fits import CountFit, FlowFit
from citybook.flows.gravity import GravityFit
from citybook.flows.linear import LinearFit
from citybook.flows.narration import verdicts
from citybook.flows.narration.data import Narrator, roughly
from citybook.flows.narration.forecasts import coming, error_decimals
from citybook.flows.narration.models import distance_effect
from citybook.flows.narration.what_if import scenario_finding
from citybook.flows.outlook import FlowOutlook
from citybook.flows.scenarios import Scenario
from citybook.report import Noun, capital, number, percent

_MOST_MAPPED_PAIRS = 200_000


def answer(
    story: Narrator,
    forecast: FlowOutlook,
    tested: FlowScores,
    chosen: GravityFit,
    family: Mapping[str, GravityFit],
    sized: pd.DataFrame,
    scenario: Scenario | None,
) -> None:
    """The title, the findings, and how far to trust them."""
    report, flows, words = story.report, story.flows, story.words
    if story.foresees:
        report.title(f"How many {words.trips} to expect{story.area}, and where")
        _forecast_findings(story, forecast)
    else:
        report.title(
            f"Where {words.trips} go{story.area}" + ", and what a change would do" * bool(scenario)
        )
        _count_findings(story)
    if scenario:
        report.finding(*scenario_finding(story, scenario))
    report.finding(distance_effect(story, chosen))
    if len(flows.attributes.columns):
        report.finding(*_mass_effects(story, mass_powers(family, sized)))
    _trust_in_backtests(story, forecast)
    _trust_in_scores(story, tested)
    if scenario:
        report.trust(
            "The scenario cannot be tested. Its ranges allow for error in the"
            " model’s estimates, but",
            "not for people who respond in some other way than the model says.",
        )


def _forecast_findings(story: Narrator, forecast: FlowOutlook) -> None:
    report, words, total = story.report, story.words, forecast.total
    measured = forecast.basis == "measured"

    def expected(row: pd.Series) -> str:
        middle, lower, upper = map(roughly, row[["forecast", "lower", "upper"]])
        return middle + f" ({lower} to {upper})" * measured

    report.finding(
        f"Expect about {roughly(total['forecast'])} {words.trips} in {coming(story, forecast)}"
        + f", and nine times in ten between {roughly(total['lower'])} and"
        f" {roughly(total['upper'])}" * measured + ".",
        f"Repeating the last counts would give {roughly(total['last'])}.",
    )
    place = forecast.places["forecast"].idxmax()
    pair = forecast.pairs.loc[~story.flows.round_trip, "forecast"].idxmax()
    report.finding(
        f"The most will start at {words.place_name(place)}:"
        f" {expected(forecast.places.loc[place])}.",
        f"The largest flow will run {words.route(*story.ends(pair))}:",
        f"{expected(forecast.pairs.loc[pair])}.",
    )
    report.headline("forecast", total["forecast"], "Trips forecast")
    report.record(forecast_lower=total["lower"], forecast_upper=total["upper"])


def _count_findings(story: Narrator) -> None:
    report, flows, words = story.report, story.flows, story.words
    departures, between = flows.places["departures"], flows.pairs.loc[~flows.round_trip, "count"]
    staying = 1 - between.sum() / departures.sum()
    report.finding(
        f"There are {words.trip.count(departures.sum())} among"
        f" {words.place.count(len(departures))}",
        f"in {words.first}.",
        f"Of these, {percent(staying)} end where they start." * bool(staying > 0.005),
        f"{capital(words.second)} has no {words.trips} at all, so it can test nothing."
        * flows.has_next,
    )
    report.finding(
        f"The most start at {words.place_name(departures.idxmax())}:"
        f" {number(departures.max(), 0)}.",
        f"The largest flow runs {words.route(*story.ends(between.idxmax()))}:",
        f"{number(between.max(), 0)}.",
    )


def _mass_effects(story: Narrator, powers: pd.DataFrame) -> list[str]:
    words, names = story.words, story.flows.attributes.columns[[0, -1]]
    growth = 1.1 ** powers[["estimate", "lower", "upper"]] - 1
    ways = ("In all, a", "sends"), ("At equal distances, a", "draws")
    return [
        f"{terms} {words.place.one} with 10% more {words.name(name)} {way}"
        f" {percent(abs(ends[0]), 1)} {'more' if ends[0] >= 0 else 'fewer'} {words.trips}"
        f" ({percent(ends[1], 1, signed=True)} to"
        f" {percent(ends[2], 1, signed=True)})."
        for name, (terms, way), ends in zip(names, ways, growth.to_numpy(), strict=True)
        if np.isfinite(ends).all()
    ]


def _trust_in_backtests(story: Narrator, forecast: FlowOutlook) -> None:
    report, words, tests = story.report, story.words, forecast.backtests
    if (judged := judge_backtests(forecast)) is None:
        report.trust("With one period of counts, no forecast can be tested, so none is a finding.")
        return
    if forecast.days is None:
        if forecast.basis == "measured":
            report.trust(
                "The ranges rest on one change between two periods, and the next may be larger."
            )
        return
    length = round(tests["days"].median())
    report.trust(
        f"We forecast {Noun('earlier spell').count(len(tests))} of"
        f" {Noun('day').count(length)} in the same",
        f"way. The typical miss on a pair was {number(judged.rmse, 2)} {words.trips}, against",
        f"{number(judged.rmse_last, 2)} for repeating the last counts.",
        verdicts.gain(judged.gain),
        f"On the total it was {roughly(judged.total_rmse)}, against",
        f"{roughly(judged.total_rmse_last)}"
        + ", so there the simple rule was closer" * (judged.total_rmse > judged.total_rmse_last)
        + ".",
    )
    if judged.rmse_last > 0:
        saving = 1 - judged.rmse / judged.rmse_last
        report.headline("backtest_gain", saving, "Error saved on the last counts", percent=True)
    if np.isfinite(judged.pairs.share):
        report.trust(
            "In those tests the 90% ranges had a coverage of"
            f" {percent(judged.pairs.share)} on busy pairs",
            f"({verdicts.held(judged.pairs)}) and {percent(judged.places.share)} on {words.places}",
            f"({verdicts.held(judged.places)}). The total was in its range in {judged.totals_held}",
            f"of the {Noun('spell').count(judged.totals_tested)} that had one.",
        )
    report.trust(
        "The forecast knows nothing of seasons, holidays, weather or events.",
        "The record is too short to test one this long, so its ranges are scaled"
        " up from shorter ones." * (forecast.days > 1.2 * length),
    )


def _trust_in_scores(story: Narrator, tested: FlowScores) -> None:
    words, rmse = story.words, tested.errors["rmse"]
    if story.foresees and tested.rule != LAST:
        return
    if not tested.errors["pairs"].iloc[0]:
        story.report.trust(
            "There are too few pairs to tell whether the model or its ranges are right."
        )
        return
    if tested.rule == LAST:
        test, rule = f"Forecasting {words.second} from {words.first}", "repeating the last counts"
    else:
        test, rule = (
            "Predicting pairs that were hidden",
            f"going by the {words.places}’ totals alone",
        )
    ours, simple = rmse[tested.ours], rmse[tested.rule]
    decimals = error_decimals(rmse)
    story.report.trust(
        f"{test}, the typical miss on a pair was {number(ours, decimals)} {words.trips}, against"
        f" {number(simple, decimals)} for {rule}. {verdicts.gain(tested.gain)}"
        if simple > 0
        else f"{test} is no test here, since {rule} is exactly right.",
        f"The 90% ranges had a coverage of {percent(tested.covered['fair'])}"
        f" ({verdicts.held(tested.every)}),"
        f" and {percent(tested.busy.share)} on busy pairs ({verdicts.held(tested.busy)})."
        * bool(simple > 0 and np.isfinite(tested.busy.share)),
    )
    story.report.headline(
        "coverage", tested.covered["fair"], "Coverage of 90% intervals", percent=True
    )


def exports(
    story: Narrator, fits: Mapping[str, FlowFit], tested: FlowScores, forecast: FlowOutlook
) -> None:
    """Write what is for further work. `forecast` is of the second period, if there is one."""
    report, flows, words = story.report, story.flows, story.words
    line = fits["OLS"]
    assert isinstance(line, LinearFit)
    scales = line.scales.join(line.standardised[["estimate", "std_error"]])
    report.export("predictors", scales.assign(predictor=scales.index.map(words.label)))
    report.record(ols_r_squared=line.r_squared, drift=forecast.drift["pair"])
    report.export("coefficients", summaries.all_coefficients(fits))
    ends = flows.pairs[["origin", "destination"]]
    report.export("predictions", flows.named(ends.join(tested.predictions)))
    given = flows.pairs.filter([*ends, "count", "next_count", "exposure", "next_exposure"])
    table = flows.named(given.join(forecast.pairs))
    report.export("forecast", table)
    model = forecast.model
    effects = {
        "origin_effect": model.origin_effects,
        "destination_effect": model.destination_effects,
    }
    places = flows.places.assign(**effects)
    report.export("places", places)
    if not flows.places["history"].all():
        report.export("no-history", summaries.newcomers(flows, forecast.pairs))
    if story.atlas:
        mapped = table.loc[table["forecast"].nlargest(_MOST_MAPPED_PAIRS).index.sort_values()]
        report.layer("forecast", gpd.GeoDataFrame(mapped, geometry=flows.lines(mapped.index)))
        report.layer("places", gpd.GeoDataFrame(places, geometry=flows.shapes))


def checks(
    story: Narrator,
    fits: Mapping[str, FlowFit],
    chosen: GravityFit,
    forecast: FlowOutlook,
    scenario: Scenario | None,
) -> None:
    """Run the checks of the method and the diagnostics of the data, and close the report."""
    report, flows, pairs, words = story.report, story.flows, story.flows.pairs, story.words
    modelled, left_out = pairs.filter(["count", "next_count"]).sum().sum(), flows.trips_left_out
    report.check(
        "Every row and every trip is accounted for",
        flows.rows_used + sum(flows.excluded.values()) == flows.rows_read
        and np.allclose([modelled, flows.record.totals.sum()], flows.trips_read - left_out, 1e-9),
        f"Of {words.trip.count(flows.trips_read)} read, {number(modelled, 0)} are in the table and"
        f" {number(left_out, 0)} were counted as they were left out.",
    )
    solved = [fit for fit in fits.values() if isinstance(fit, CountFit)]
    report.check(
        "Every fit converged, and its flows add up to the data",
        all(fit.converged and solver.total_error(fit) < 1e-4 for fit in solved),
        "Each count model’s total is right to one part in 10,000.",
    )
    report.check(
        "Fitted flows add up to each place’s totals",
        solver.margin_error(chosen, pairs) < 1e-5,
        "They agree to one part in 100,000.",
    )
    report.check(
        "The maximum beats its neighbours",
        solver.room_to_climb(chosen, pairs) < 1e-6,
        "Moving any coefficient a little, up or down, makes the fit worse.",
    )
    report.check(
        "Known coefficients are recovered",
        solver.recovery_error(chosen) < 1e-4,
        "Values planted in counts with no noise, on these pairs, come back to within 0.0001.",
    )
    report.check(
        "The forecast is on the scale of the record",
        solver.is_near_record(forecast, flows),
        "Its rate of trips is within a factor of three of rates that were seen.",
    )
    if scenario:
        report.check(
            "The scenario keeps its totals",
            solver.scenario_error(scenario) < 1e-6,
            "Every total that is held or stated is met to one part in a million.",
        )
    report.record(dispersion=chosen.dispersion)
    if np.isfinite(chosen.dispersion):
        detail = f"Counts vary {number(chosen.dispersion, 1)} times as much as chance alone allows."
        report.diagnose("Overdispersion", chosen.dispersion > 1.25, detail)
    report.show_checks()
