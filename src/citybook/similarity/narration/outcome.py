"""The test of the outcome's forecast, beside the overall mean and a ridge regression."""

import pandas as pd

from citybook.report import Column, Report, about, emphasis, join, number, percent, plural
from citybook.similarity import figures
from citybook.similarity.forecasts import ForecastVerdict, TwinForecast
from citybook.similarity.narration.data import outcome_name, region_names
from citybook.similarity.outcomes import FEWEST_SITES

_METHODS = {
    "predicted": "Twins, weighted and adjusted",
    "plain": "Plain mean of the nearest twins",
    "ridge": "Ridge regression",
    "mean": "Overall mean",
}
_AGAINST_LINE = {
    "better": "Twins beat a straight-line formula, which misses by {}.",
    "worse": "A straight-line formula does better, missing by {}, so prefer it.",
    "level": "A straight-line formula does as well, missing by {}.",
    "too few": "A straight-line formula misses by {}, a difference that could be chance.",
}
_RANGES = {
    "about right": "as they should",
    "too narrow": "so they are too narrow",
    "too wide": "so they are wider than they need be",
    "too few": "too few cases to tell that from nine in ten",
}


def outcome(report: Report, forecast: TwinForecast | None) -> None:
    """How well the outcome was forecast where it is known."""
    if not report.parameters.outcome:
        return
    name = outcome_name(report)
    if forecast is None:
        report.trust(
            f"There is no forecast of {name}: that needs {FEWEST_SITES} sites at which it is "
            "known and varies."
        )
        return
    fit, verdict, transfer = forecast.fit, forecast.verdict, forecast.transfer
    apart = f", with any neighbours within {number(fit.apart_km, 1)} km," if fit.apart_km else ""
    report.trust(
        f"We hid each of {plural(verdict.sites, 'site')} in turn{apart} and forecast its {name}.",
        *_results(verdict),
    )
    tests = {"Left out": verdict}
    if transfer:
        there = report.parameters.target_name or "the target"
        report.trust(
            f"At {plural(transfer.sites, 'place')} in {there} the truth is known too.",
            *_results(transfer),
        )
        tests[region_names(report)[1]] = transfer
    elif forecast.search.study.regions[1:] and verdict.predicts:
        report.assume("The forecasts assume that the candidates behave as the known sites do.")
    table = pd.DataFrame({"method": _METHODS})
    columns: dict[str, Column | str] = {"method": "Forecast"}
    for prefix, (label, test) in zip(("", "target_"), tests.items(), strict=False):
        table[f"{prefix}rmse"], table[f"{prefix}r_squared"] = test.typical_miss, test.r_squared
        columns[f"{prefix}rmse"] = Column(f"{label}: RMSE", format=lambda v: about(v, 3))
        columns[f"{prefix}r_squared"] = Column(f"{label}: R²", 2)
    caption = (
        f"Forecasts of {name}. RMSE is the typical miss. R² is 1 for perfect forecasts, "
        "and 0 for those no better than knowing the average."
    )
    report.table("outcome-test", table, caption, columns)
    heavy = fit.weights[fit.weights > fit.weights.sum() / 10].nlargest(4).index
    report.figure(
        "outcome",
        figures.forecasts(fit.held_out, name),
        "Each site’s outcome against its forecast when left out. A perfect forecast lies "
        "on the line.",
        alt=(
            "Two scatter plots of actual against forecast values, for twins and for "
            "ridge regression."
        ),
    )
    if verdict.predicts and len(heavy):
        report.say(f"The forecast chooses its twins mainly by {join(map(emphasis, heavy))}.")
    report.export("outcomes", fit.held_out)
    report.exclude({f"{reason}, in the forecast": count for reason, count in fit.excluded.items()})
    scores = verdict.r_squared
    report.diagnose(
        "Twins do not predict the outcome",
        not verdict.predicts,
        f"The left-out R² is {number(scores['predicted'], 2)}.",
    )
    report.headline(
        "outcome_r2",
        scores["predicted"],
        f"Share of the variation in {name} that is forecast",
        percent=True,
    )
    report.record(outcome_r2_ridge=scores["ridge"], outcome_r2_mean=scores["mean"])
    report.record(outcome_coverage=verdict.coverage.share, outcome_predicted=bool(verdict.predicts))


def _results(verdict: ForecastVerdict) -> list[str]:
    ours, ridge, mean = (about(verdict.typical_miss[n], 3) for n in ("predicted", "ridge", "mean"))
    line, ahead = verdict.ridge.outcome, verdict.r_squared["predicted"] > verdict.r_squared["ridge"]
    if line == ("worse" if ahead else "better"):  # in most groups, but not overall
        line = "too few"
    misses = f"The typical miss is {ours}, against {mean} for guessing the known sites’ average"
    if not verdict.predicts:
        better = line == "worse" and verdict.r_squared["ridge"] > 0.1
        return [
            f"{misses}. That is no clear gain, so twins have not shown that they predict anything.",
            _AGAINST_LINE[line].format(ridge) if better else "",
        ]
    held = (
        f"The ranges held for {percent(verdict.coverage.share)}, "
        f"{_RANGES[verdict.coverage.outcome]}."
    )
    return [f"{misses}.", _AGAINST_LINE[line].format(ridge), held]
