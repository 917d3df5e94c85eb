"""The answer: the coming days, and how far to trust them."""

from functools import partial

import pandas as pd

from citybook.common.verdicts import CoverageVerdict
from citybook.report import (
    Column,
    Report,
    about,
    capital,
    code,
    date,
    join,
    number,
    percent,
    plural,
    see,
    strong,
)
from citybook.taxi import summaries
from citybook.taxi.evaluation import BacktestVerdict
from citybook.taxi.figures import forecast as figures
from citybook.taxi.figures.words import ZoneWords, day_name, span_name
from citybook.taxi.forecast import DemandForecast
from citybook.taxi.intervals import BUSY
from citybook.taxi.reading import Pickups

_RULES = {
    "model": "this forecast",
    "four_week": "the mean of the last four weeks",
    "last_week": "the same as last week",
}
_MOST_EXPLORED_ROWS = 50_400


def coming_days(report: Report, pickups: Pickups, forecast: DemandForecast | None) -> None:
    """The findings, the main figure and the roster, and the forecast's tables."""
    if forecast is None:
        return
    words, days, total = (
        ZoneWords.of(report, pickups),
        forecast.days.set_index("day"),
        forecast.total,
    )
    many, span = words.counted.many, span_name(days.index[0], days.index[-1])
    recorded, roster = summaries.daily_totals(pickups.weeks), summaries.roster(forecast)
    before, expected = recorded.tail(len(days)), f"{_rounded(total['forecast'])} {many}"
    report.title(f"How many {many} to expect, {span}")
    report.finding(
        f"Expect about {strong(expected)} {'from' if len(days) > 1 else 'on'} {span}.",
        f"Nine times in ten the total would be {_range(total)}.",
        f"The {f'{len(days)} days' if len(days) > 1 else 'day'} before had {number(before.sum())}."
        if before.count() == len(days)
        else "",
    )
    _day_finding(report, forecast)
    _zone_findings(report, words, forecast, roster)
    report.headline(
        "forecast_total",
        total["forecast"],
        f"Forecast total ({many})",
    )
    report.record(forecast_lower=total["lower"], forecast_upper=total["upper"])
    report.figure(
        "forecast",
        figures.outlook(forecast, recorded, words),
        f"{capital(many)} over all {words.zone.many}: each day, recorded and then forecast"
        + (", and below it the forecast for each hour." if words.hourly else "."),
        alt=f"Bars of daily {many}, which end with the forecast for {span} and its ranges.",
        main=True,
    )
    _roster_table(report, words, forecast, roster)
    report.export("forecast", forecast.hours)
    columns: dict[str, Column | str] = {
        "day": Column("Day", format=day_name),
        "forecast": Column("Forecast", format=_rounded),
        "lower": Column("From", format=_rounded),
        "upper": Column("To", format=_rounded),
    }
    report.table(
        "forecast-days",
        days.assign(occasion=forecast.occasions.reindex(days.index, fill_value="")),
        f"{capital(many)} expected each day, with the range that should hold nine times in ten.",
        columns | ({"occasion": "Occasion"} if len(forecast.occasions) else {}),
        rows=14,
    )
    if not report.parameters.holidays:
        report.assume(
            "Public holidays are treated as ordinary days. To allow for them, set",
            f"{code('holidays')} to a country’s code, or to dates.",
        )


def _day_finding(report: Report, forecast: DemandForecast) -> None:
    days, special = forecast.days.set_index("day"), forecast.occasions
    busiest, quietest = days["forecast"].idxmax(), days["forecast"].idxmin()
    named = [
        f"{name.replace('The ', 'the ').replace('A special', 'your special')}"
        f" ({span_name(dates[0], dates[-1])[:-5]})"
        if (dates[-1] - dates[0]).days < len(dates)
        else name.replace("A special date", "your special dates")
        for name, dates in sorted(special.index.groupby(special).items(), key=lambda one: one[1][0])
    ]
    if len(days) > 1 or named:
        report.finding(
            f"The busiest day should be {strong(day_name(busiest))}, with about"
            f" {_rounded(days['forecast'][busiest])} ({_range(days.loc[busiest])}). The quietest"
            f" should be"
            f" {day_name(quietest)}, with about {_rounded(days['forecast'][quietest])}."
            if len(days) > 1
            else "",
            f"The forecast allows for {join(named, most=3)}." if named else "",
        )


def _zone_findings(
    report: Report, words: ZoneWords, forecast: DemandForecast, roster: pd.DataFrame
) -> None:
    totals, hourly = roster["total"], forecast.by_zone.sum(axis=1)
    leaders = totals[totals > 0].head(3)
    if len(totals) > 1 and len(leaders):
        listed = join(
            f"{words.names[zone]} with {_rounded(total)}" for zone, total in leaders.items()
        )
        report.finding(f"The most {words.counted.many} should be at {listed}.")
    if words.hourly and len(leaders):
        top = forecast.hours.loc[forecast.hours["forecast"].idxmax()]
        report.finding(
            f"The busiest hour should start on {strong(words.moment(hourly.idxmax()))}, with about",
            f"{_rounded(hourly.max())}.",
            f"For one {words.zone.one} the peak is {words.names[top['zone']]} on"
            f" {words.moment(top['hour'])},"
            f" with about {_rounded(top['forecast'])} ({_range(top)})."
            if len(totals) > 1
            else "",
        )
    if len(forecast.closed):
        report.assume(
            f"Taken as closed and forecast at zero, for want of any recent {words.counted.many}:",
            f"{join(words.names[forecast.closed], most=5)}.",
        )
        report.adjust({f"{words.zone.many} taken as closed": len(forecast.closed)})
    if words.hourly and (hours := len(hourly) // len(forecast.days)) < 24:
        report.assume(
            f"The forecast covers the {plural(hours, 'hour')} of the day that were observed."
        )


def _roster_table(
    report: Report, words: ZoneWords, forecast: DemandForecast, roster: pd.DataFrame
) -> None:
    days, hourly = forecast.days["day"], forecast.by_zone.sum(axis=1)
    table = roster.reset_index().assign(zone=lambda t: t["zone"].astype(str))
    table.insert(1, "name", words.names[roster.index].to_numpy())
    if len(table) > 1:
        whole = ["", f"All {words.zone.many}", *roster.iloc[:, :-1].sum(), hourly.idxmax()]
        table = pd.concat([pd.DataFrame([whole], columns=table.columns), table], ignore_index=True)
    busiest = roster["total"].max() / len(days)
    style = _rounded if busiest >= 100 else partial(number, decimals=int(busiest < 10))
    columns: dict[str, Column | str] = {"name": capital(words.zone.one)}
    columns |= {f"{day:%Y-%m-%d}": Column(f"{day:%a} {day.day}", format=style) for day in days[:7]}
    if words.hourly and hourly.sum() < 1e5 * len(days):  # larger numbers leave no room for it
        columns["busiest_hour"] = Column(
            "Peak", format=lambda hour: f"{hour:%a} {hour.day}, {hour:%H}:00"
        )
    caption = f"{capital(words.counted.many)} expected each day, busiest {words.zone.many} first."
    report.table("roster", table, caption, columns, rows=9, main=True)


def zones_and_hours(report: Report, pickups: Pickups, forecast: DemandForecast | None) -> None:
    """The map of the forecast, and the explorer."""
    from citybook.taxi.figures.explorer import explorer

    words, focus = ZoneWords.of(report, pickups), report.parameters.focus
    chosen = focus and words.find(focus)
    if forecast is None:
        return
    totals, zones = forecast.by_zone.sum(), words.zone.many
    if words.shapes is not None:
        title = f"{capital(words.counted.many)} in {plural(len(forecast.days), 'day')}"
        report.figure(
            "maps",
            figures.maps(totals, words.shapes, words, title),
            f"Where the {words.counted.many} are expected, with the busiest {zones} named.",
            alt=f"A map of the {zones}, shaded by their forecast. {words.names[totals.idxmax()]}"
            f" leads.",
        )
    zone, detail = chosen or totals.idxmax(), figures.in_detail(forecast)
    hour = forecast.by_zone.loc[: detail["hour"].max(), zone].idxmax()
    most = _MOST_EXPLORED_ROWS * len(totals) // len(detail)
    report.figure(
        "explorer",
        figures.zone_views(forecast, words, zone, hour),
        f"All {zones} in one {words.period.one}, and one {words.zone.one} through the coming"
        f" days. Its"
        " count should lie in the band nine times in ten."
        + (f" On the web, the {most} busiest can be chosen." if len(totals) > most else ""),
        alt=f"All {zones} on {words.moment(hour)}, beside the forecast for {words.names[zone]}.",
        interactive=explorer(forecast, words, zone, hour, most),
    )


def backtest(
    report: Report,
    pickups: Pickups,
    forecast: DemandForecast | None,
    verdict: BacktestVerdict | None,
) -> None:
    """How the same forecast did in the latest weeks, beside the two simple rules."""
    if forecast is None:
        return
    if verdict is None:
        report.trust(
            "Under three weeks were observed, so the forecast and its ranges are untested."
        )
        return
    words, weeks, errors = ZoneWords.of(report, pickups), forecast.past_weeks, verdict.errors
    cell, shares = f"{words.zone.one}-{words.period.one}", verdict.coverage
    rival = errors["zone_hour"].drop("model").idxmin()
    miss, gain = errors["zone_hour"], verdict.gains[rival]
    report.trust(
        f"We forecast each of the last {plural(len(weeks), 'week')} from the data before it. For"
        f" one",
        f"{words.zone.one} in one {words.period.one}, the average miss was {number(miss['model'])}",
        f"{words.counted.many}. Taking {_RULES['four_week']} missed by"
        f" {number(miss['four_week'])},",
        f"and repeating last week by {number(miss['last_week'])}.",
        {
            "better": f"That is {strong(percent(gain.gain))} less error than the better of those"
            f" rules.",
            "worse": f"So {strong(_RULES[rival])} did better than this forecast.",
            "level": "So the forecast is no more accurate than the better of those rules.",
            "too few": "These weeks cannot tell whether the forecast beats the better of those"
            " rules.",
        }[gain.outcome],
    )
    report.trust(*(_total_missed(errors[total], total) for total in ("day", "week")))
    report.trust(
        "The ranges should hold nine times in ten.",
        _held(shares["days"], "days"),
        _held(shares["busy_hours"], f"busy {cell}s (those forecast at {BUSY} or more)"),
    )
    report.trust(
        _missed_weeks(verdict, forecast),
        "Those weeks had no holiday or special date, so the allowance for one is an untested guess."
        if len(forecast.occasions) and not forecast.past_days["occasion"].str.len().any()
        else "",
        "Days more than a week ahead were not tested." if len(forecast.days) > 7 else "",
    )
    report.figure(
        "backtest",
        figures.backtest(weeks, verdict.missed, words),
        "Each week as it was forecast the evening before it began. Above: its total. Below: the"
        f" average miss for one {words.zone.one} in one {words.period.one}.",
        alt="Weekly totals beside their forecast ranges, and the weekly errors of three rules.",
    )
    report.table(
        "backtest-errors",
        errors.assign(name=[capital(_RULES[rule]) for rule in errors.index]).sort_values(
            "zone_hour"
        ),
        f"The average miss in those {plural(len(weeks), 'week')}, in {words.counted.many}.",
        {
            "name": "Rule",
            "zone_hour": f"One {cell}",
            "day": Column("A day’s total", format=_rounded),
            "week": Column("A week’s total", format=_rounded),
        },
    )
    report.export("backtest-weeks", weeks)
    report.export("backtest-days", forecast.past_days)
    report.diagnose(
        "Weeks whose total was missed",
        len(verdict.missed),
        f"{len(verdict.missed)} of {len(weeks)}, where one in ten is to be expected. See"
        f" {see('fig-backtest')}.",
    )
    report.headline(
        "error_saved",
        verdict.gains["four_week"].gain,
        "Error saved on the four-week mean",
        percent=True,
    )
    report.headline("daily_coverage", shares["days"].share, "Days inside their range", percent=True)
    report.record(
        busy_coverage=shares["busy_hours"].share, **{f"mae_{rule}": v for rule, v in miss.items()}
    )


def powers(report: Report, forecast: DemandForecast | None) -> None:
    """The power that the record gave to each ratio."""
    if forecast is not None:
        table = forecast.powers.rename(index=capital).rename_axis("ratio").to_frame()
        caption = "The power of each ratio, as learned by the end of this record."
        report.table("powers", table, caption, {"ratio": "Ratio", "power": Column("Power", 2)})


def _rounded(count: float) -> str:
    """A forecast or an end of its range, to three figures at most."""
    return (
        about(count, 3)
        if count >= 1000
        else number(count, 0 if count >= 9.95 or count % 1 == 0 else 1)
    )


def _range(row: pd.Series) -> str:
    return f"{_rounded(row['lower'])} to {_rounded(row['upper'])}"


def _total_missed(errors: pd.Series, period: str) -> str:
    rival = errors.drop("model").idxmin()
    ours, theirs = _rounded(errors["model"]), _rounded(errors[rival])
    beaten = errors[rival] < errors["model"] and ours != theirs
    return f"A {period}’s total was missed by {ours} on average" + (
        f", and here {_RULES[rival]} did better, with {theirs}."
        if beaten
        else f", against {theirs} for the better rule."
    )


def _held(verdict: CoverageVerdict, cases: str) -> str:
    if pd.isna(verdict.share):
        return ""
    judgement = {
        "too few": "but that is too few cases to judge them by",
        "too narrow": f"so they are {strong('too narrow')}",
        "too wide": "so they are wider than they need be",
        "about right": "which is about right",
    }
    return f"They held for {percent(verdict.share)} of {cases}, {judgement[verdict.outcome]}."


def _missed_weeks(verdict: BacktestVerdict, forecast: DemandForecast) -> str:
    missed = verdict.missed
    if missed.empty:
        return "No week’s total fell outside its range."
    named = (
        f"the week from {date(week)} ({percent(abs(change))}"
        f" {'below' if change < 0 else 'above'} the forecast)"
        for week, change in zip(missed["week"], missed["change"], strict=True)
    )
    text = f"It {strong('missed')} {join(named, most=4)}."
    if missed["week"].max() == forecast.past_weeks["week"].max():
        text += " The record ends in a missed week, and cannot show whether that change will last."
    return text
