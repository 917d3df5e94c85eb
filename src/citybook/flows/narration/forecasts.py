"""The period to come, and the tests of the forecast."""

import numpy as np
import pandas as pd

from citybook.flows import summaries
from citybook.flows.drift import realised_drift
from citybook.flows.evaluation import (
    FORECAST,
    LAST,
    FlowScores,
    by_forecast_size,
    judge_backtests,
)
from citybook.flows.figures import charts
from citybook.flows.narration import verdicts
from citybook.flows.narration.data import Narrator, map_note
from citybook.flows.outlook import FlowOutlook
from citybook.report import Column, Noun, about, capital, code, date, number, percent, see

_DAY = Noun("day")


def coming(story: Narrator, forecast: FlowOutlook) -> str:
    """The period that is forecast, in words."""
    if forecast.start is not None and forecast.days:
        return f"the {_DAY.count(forecast.days)} from {date(forecast.start)}"
    words = story.words
    return f"the period after {words.second}" if story.flows.can_test else words.second


def error_decimals(errors: pd.Series) -> int:
    """Enough decimals to tell errors apart that differ by a per cent."""
    return sum(errors.min() < size for size in (1, 100, 1_000))


def outlook(story: Narrator, forecast: FlowOutlook) -> None:
    """Tabulate the places, and let the reader look up any pair."""
    from citybook.flows.figures import explorer

    report, flows, words, when = story.report, story.flows, story.words, coming(story, forecast)
    measured, scenario = forecast.basis == "measured", story.parameters.scenario
    interval = "90% interval" if measured else "assumed interval"
    places = flows.places[["name"]].join(forecast.places)
    report.table(
        "next-period-places",
        places.sort_values("forecast", ascending=False, kind="stable"),
        f"{capital(words.trips)} to expect from each {words.place.one} in {when}, beside its latest"
        " count, scaled to that length if need be.",
        {
            "name": capital(words.place.one),
            "last": Column("Last time", 0),
            "forecast": Column("Forecast", 0),
            "lower": Column(f"{capital(interval)} from", 0),
            "upper": Column("to", 0),
        },
        rows=8,
        main=story.foresees,
    )
    if not story.foresees and not scenario:
        _totals_table(story)
    table = flows.named(flows.pairs[["origin", "destination"]].join(forecast.pairs))
    report.export("next-period", table.drop(columns=["model", "weight", "size", "if_open"]))
    start = story.ends(story.marked.get("", table.loc[~flows.round_trip, "forecast"].idxmax()))
    reach = (
        f"the {number(explorer.MOST_PAIRS)} busiest" if len(table) > explorer.MOST_PAIRS else "all"
    )
    report.figure(
        "forecasts",
        charts.origin_figure(table[table["origin"] == start[0]], words),
        f"Forecasts for {when}, from one origin to its busiest destinations, with the {interval} of"
        f" each. On the web, {reach} pairs can be looked up.",
        alt="A row for each destination, with its forecast and a bar for the interval.",
        interactive=explorer.pair_explorer(table, start, interval, words, story.atlas),
    )
    if len(closed := places.index[places["status"] == "closed"]):
        report.assume(
            f"Taken to have closed, since the {words.trips} there stopped, and so not forecast:",
            f"{words.listed(closed, most=4)}.",
        )
    report.record(closed_places=closed, horizon=forecast.days, drift_basis=forecast.basis)
    if not measured:
        report.assume(
            "The forecast’s intervals are an assumption, that rates typically change by",
            f"{percent(forecast.drift['pair'])} from one period to the next.",
            f"The parameter {code('drift')} sets this figure.",
        )


def _totals_table(story: Narrator) -> None:
    places, words = story.flows.places, story.words
    story.report.table(
        "busiest",
        places[["name", "departures", "arrivals"]]
        .assign(share=places["departures"] / places["departures"].sum())
        .sort_values("departures", ascending=False, kind="stable"),
        f"{capital(words.trips)} from and to each {words.place.one} in {words.first}.",
        {
            "name": capital(words.place.one),
            "departures": Column("From", 0),
            "share": Column("Share of all", 1, percent=True),
            "arrivals": Column("To", 0),
        },
        rows=8,
        main=True,
    )


def backtests(story: Narrator, forecast: FlowOutlook) -> None:
    """Show each backtest beside the last counts, and say what was learned from them."""
    report, words, tests = story.report, story.words, forecast.backtests
    if (judged := judge_backtests(forecast)) is None:
        return
    report.record(backtests=len(tests), backtest_rmse=judged.rmse, next_drift=forecast.drift)
    report.record(backtest_rmse_last_counts=judged.rmse_last, half_lives=forecast.half_lives)
    report.record(backtest_pair_coverage=judged.pairs.share)
    report.record(backtest_place_coverage=judged.places.share)
    if forecast.start is None:
        report.export("backtests", tests)
        return
    report.figure(
        "outlook",
        charts.outlook_figure(forecast, words),
        f"All {words.trips}. Right of the dashed line is the forecast for"
        f" {coming(story, forecast)}."
        " Left of it are earlier spells, each forecast from what came before. Bars"
        " are 90% intervals.",
        alt="Actual totals of earlier spells against their forecasts, then the forecast to come.",
        main=True,
    )
    report.table(
        "backtests",
        tests,
        f"The backtests. The RMSE is the typical miss on one pair, in {words.trips}. The last two"
        " columns give the coverage of 90% intervals, which the first backtest does not yet have.",
        {
            "start": Column("From", format=date),
            "actual": Column("Actual", 0),
            "forecast": Column("Forecast", 0),
            "rmse": Column("RMSE", 2),
            "rmse_last": Column("RMSE of last counts", 2),
            "pairs_covered": Column("Busy pairs", percent=True),
            "places_covered": Column(capital(words.places), percent=True),
        },
    )
    lives = {
        level: f"halves every {about(days)} days" if np.isfinite(days) else "never fades"
        for level, days in forecast.half_lives.items()
    }
    report.say(
        f"By these tests, an old day’s weight {lives['total']} for the total"
        + ", which also follows its trend." * forecast.trend
        + "." * (not forecast.trend),
        f"It {lives['place']} for the {words.places}’ shares, and {lives['pair']} for the pairs’.",
        f"The drift is {number(forecast.drift['pair'], 2)} on a pair,"
        f" {number(forecast.drift['place'], 2)} at a {words.place.one} and"
        f" {number(forecast.drift['total'], 2)} in total." * (forecast.basis == "measured"),
    )


def scores(story: Narrator, tested: FlowScores) -> None:
    """Tabulate every method's error on counts that it has not seen, and judge the intervals."""
    report, words, errors = story.report, story.words, tested.errors
    rmse, scored, covered = errors["rmse"], int(errors["pairs"].iloc[0]), tested.covered
    against = rmse / rmse.where(rmse > 0)[tested.rule] - 1
    rivals = [f"Fixed effects, {words.name(name)}" for name in story.flows.distances[1:]]
    recorded = {
        "forecast": FORECAST,
        "last_counts": LAST,
        "ols": "OLS",
        "poisson": "Poisson",
        "fixed_effects": "Fixed effects",
        "second_distance": next(iter(rivals), None),
        "curved": "Fixed effects, curved decay",
        "negative_binomial": "Negative binomial",
        "multilevel": "Multilevel",
    }
    report.record(**{f"rmse_{key}": rmse.get(name) for key, name in recorded.items()})
    report.record(gain=-against.get(FORECAST, np.nan), pairs_scored=scored)
    report.record(coverage=covered["fair"], coverage_inclusive=covered["inside"])
    if not scored:
        return
    where = (
        f"in {words.second}, from {words.first} alone"
        if tested.rule == LAST
        else f"on hidden pairs of different {words.places}"
    )
    decimals = error_decimals(rmse)
    report.table(
        "errors",
        errors.assign(against_baseline=against),
        f"Errors {where}, in {words.trips}, over the {number(scored)} pairs that every method can"
        " predict. The RMSE is the root mean squared error.",
        {
            "model": "Method",
            "rmse": Column("RMSE", decimals),
            "mae": Column("Mean absolute error", decimals),
            "against_baseline": Column(
                f"RMSE against {tested.rule.lower()}", 1, percent=True, signed=True
            ),
        },
    )
    if tested.rule == LAST and 0 < rmse[LAST] < rmse.drop([LAST, FORECAST]).min():
        report.say(
            f"No model in {see('tbl-errors')} beats the last counts on its own. What the models",
            "leave out of a pair tends to last, so a forecast must use the pair’s own count.",
        )
    if np.isfinite(covered["fair"]):
        below, above = (round(covered[side], 3) for side in ("below", "above"))
        report.say(
            "A count at the very edge of its 90% interval earns only part of the"
            " credit. On that fair",
            f"scoring the coverage is {percent(1 - below - above, 1)}, with {percent(below, 1)}",
            f"lost below the intervals and {percent(above, 1)} above. They are",
            f"{verdicts.held(tested.every)}. On the busy pairs it is",
            f"{percent(tested.busy.share)}, and they are {verdicts.held(tested.busy)}.",
        )


def calibration(story: Narrator, tested: FlowScores, held_out: FlowOutlook | None) -> None:
    """Show how the forecast of the second period did on quiet pairs and on busy ones."""
    report, flows, words = story.report, story.flows, story.words
    if not (
        held_out and np.isfinite(tested.covered["fair"]) and tested.errors.at[LAST, "rmse"] > 0
    ):
        return
    allowed, hindsight = held_out.drift["pair"], realised_drift(flows)
    bands = by_forecast_size(tested, allowed)
    report.export("calibration", bands)
    report.figure(
        "calibration",
        charts.calibration_figure(bands, words),
        f"The forecast of {words.second}, from quiet pairs to busy ones. Left: bars below zero are"
        " gains. Right: fair coverage, with the allowance for drift and without it.",
        alt="Bars of the change in error and lines of coverage, by the size of the forecast.",
    )
    if len(bands) > 1 and bands["error_ratio"].iloc[-1] > 1:
        report.say(
            f"On the {number(bands['pairs'].iloc[-1])} busiest pairs the forecast did worse than",
            f"the last counts ({see('fig-calibration')}). Large counts have little luck to remove.",
        )
    if hindsight:
        report.record(drift_in_hindsight=hindsight.sd)
        report.say(
            f"That forecast allowed for a drift of {number(allowed, 2)}, which was"
            f" {held_out.basis}.",
            f"In hindsight it was {number(hindsight.sd, 2)}, and travel as a whole changed by",
            f"{percent(np.expm1(hindsight.growth), 1, signed=True)}.",
        )


def failures(story: Narrator, tested: FlowScores) -> None:
    """Show where the forecast of the second period went wrong."""
    report, flows, words = story.report, story.flows, story.words
    miss: pd.Series = (tested.actual - tested.tested["forecast"]).dropna()
    if tested.rule != LAST or not (miss.abs() > 0.5).any():
        return
    net = summaries.place_totals(flows, miss.to_frame("error"))["error"]
    worst = net.abs().idxmax()
    if story.atlas:
        errors = flows.pairs.loc[miss.index].assign(value=miss)
        report.figure(
            "failures",
            story.atlas.draw(errors, net, ("Actual less forecast", f"Net at a {words.place.one}")),
            f"The largest errors in {words.second}. Errors that are only luck have"
            " no geography. Where"
            f" they gather, something changed.{map_note(story.atlas)}",
            alt=f"A map of the largest errors, which gather at {words.place_name(worst)}.",
        )
    report.say(
        f"The forecast misses by most at {words.place_name(worst)},",
        f"with {number(abs(net[worst]), 0)} {'more' if net[worst] > 0 else 'fewer'} {words.trips}",
        "to or from it than predicted.",
    )
