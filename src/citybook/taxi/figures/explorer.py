"""The two views of `forecast.zone_views`, linked, for the web."""

from typing import Any

import altair as alt
import pandas as pd

from citybook.report import Column, capital
from citybook.report.explorer import Explorer, Menu, Plan, chosen, live_title, rows
from citybook.report.maps import towns
from citybook.report.style import BLUE, RED, SKY
from citybook.taxi.figures.forecast import MOST_BARS, in_detail, listed_zones
from citybook.taxi.figures.words import ZoneWords, day_name
from citybook.taxi.forecast import DemandForecast


def explorer(
    forecast: DemandForecast, words: ZoneWords, zone: str, hour: pd.Timestamp, most: int
) -> Explorer:
    """Menus choose one of the `most` busiest zones, a day and an hour of it."""
    listed = listed_zones(forecast, zone, most)
    frame = in_detail(forecast).loc[lambda table: table["zone"].isin(listed)]
    days = pd.DatetimeIndex(frame["hour"].dt.normalize().unique())
    frame = frame.assign(day=(frame["hour"] - days[0]).dt.days, clock=frame["hour"].dt.hour)
    menus = [
        Menu("zone", capital(words.zone.one), words.names[listed].sort_values(), zone),
        Menu("day", "Day", dict(enumerate(map(day_name, days))), (hour - days[0]).days),
    ]
    if words.hourly:
        clocks = {clock: f"{clock:02d}:00" for clock in frame["clock"].unique()}
        menus.append(Menu("clock", "Hour", clocks, hour.hour))
    now = chosen(*(menu.name for menu in menus[1:]))
    title = "{day}, {clock}" if words.hourly else "{day}"
    places = _places(rows().transform_filter(now), words, listed, frame["forecast"].max(), title)
    columns = {
        "forecast": Column(words.per(), 2 if frame["forecast"].median() < 10 else 0),
        "lower": Column("Low", 0),
        "upper": Column("High", 0),
    }
    panels = [places[0], _coming_days(now, words, days), *places[1:]]
    return Explorer(
        frame, columns, table="forecast", key=["zone", "hour"], menus=menus, panels=panels
    )


def _places(
    now: alt.Chart, words: ZoneWords, listed: list[str], most: float, title: str
) -> list[Any]:
    """A map of each town at the chosen hour, or bars if there are no shapes."""
    if words.shapes is None:
        known = [{"id": one, "name": words.names[one], "rank": n} for n, one in enumerate(listed)]
        names = alt.LookupData(alt.InlineData(values=known), "id", ["name", "rank"])
        return [
            now.transform_lookup("zone", from_=names)
            .transform_filter(f"datum.rank < {MOST_BARS} || {chosen('zone')}")
            .mark_bar()
            .encode(
                x=alt.X("forecast:Q", title=words.per(), scale=alt.Scale(domain=[0, most])),
                y=alt.Y("name:N", title=None, sort="-x", axis=alt.Axis(labelLimit=110)),
                color=alt.condition(chosen("zone"), alt.value(RED), alt.value(BLUE)),
            )
            .properties(title=live_title(title), height=max(18 * len(listed[:MOST_BARS]), 90))
        ]
    scale = alt.Scale(type="sqrt", domain=[0, most], scheme="yellowgreenblue")
    legend = alt.Legend(orient="bottom", tickCount=3)
    colour = alt.Color("forecast:Q", title=words.per(), scale=scale, legend=legend)
    panels: list[Any] = []
    for town in towns(words.shapes):
        plan, busiest = Plan(words.shapes[town]), next((z for z in listed if z in town), town[0])
        shaded = plan.draw(now, "zone").encode(color=colour.legend(None) if panels else colour)
        heading = f"Near {words.names[busiest]}" if panels else live_title(title)
        panels.append(plan.panel(shaded, plan.outline("zone"), title=heading))
    return panels


def _coming_days(now: str, words: ZoneWords, days: pd.DatetimeIndex) -> Any:
    """The chosen zone's forecast and its interval, with a mark at the chosen hour."""
    names = [f"{day:%a} {day.day}" for day in days]
    axis = alt.Axis(
        values=[day + 0.5 for day in range(len(days))],
        labelExpr=f"{names}[floor(datum.value)]",
        ticks=False,
        grid=False,
        labelOverlap=True,
    )
    place = "datum.day + (datum.clock + 0.5) / 24" if words.hourly else "datum.day + 0.5"
    zone = (
        rows()
        .transform_filter(chosen("zone"))
        .transform_calculate(at=place)
        .encode(
            x=alt.X(
                "at:Q", title=None, axis=axis, scale=alt.Scale(domain=[0, len(days)], nice=False)
            )
        )
    )
    height = alt.Y("forecast:Q", title=words.per())
    band = zone.mark_area(color=SKY, opacity=0.35, interpolate="step")
    return alt.layer(
        band.encode(y=alt.Y("lower:Q", title=words.per()), y2="upper:Q"),
        zone.transform_calculate(room="1.08 * datum.upper")
        .mark_line(opacity=0)
        .encode(y=alt.Y("room:Q", title=words.per())),
        zone.mark_line(color=BLUE, strokeWidth=1.5).encode(y=height),
        zone.transform_filter(now).mark_rule(color=RED),
        zone.mark_rule(strokeWidth=400 / len(days) / (24 if words.hourly else 1), opacity=0),
    ).properties(title=live_title("{zone}"), height=260)
