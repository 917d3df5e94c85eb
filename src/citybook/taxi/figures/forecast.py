"""The coming days in time and on the map, and how earlier forecasts came out."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from citybook.report import capital
from citybook.report.maps import Map, colour_bar, frame_around, towns
from citybook.report.style import BLUE, GREY, INK, ORANGE, RED, SKY, label, new_figure, short_number
from citybook.taxi.figures.words import ZoneWords, day_name
from citybook.taxi.forecast import DemandForecast

DAYS_IN_DETAIL, MOST_BARS = 14, 20
_DAYS_BEFORE, _MOST_LABELS = 21, 3
_HALF_DAY = pd.Timedelta(hours=12)


def outlook(forecast: DemandForecast, recorded: pd.Series, words: ZoneWords) -> Figure:
    """Daily totals, recorded and then forecast, above the forecast for each hour."""
    figure, grid = new_figure(
        1 + words.hourly, 1, height=3.3 if words.hourly else 2.4, squeeze=False
    )
    axes, days, recorded = grid[0, 0], forecast.days.set_index("day"), recorded.tail(_DAYS_BEFORE)
    axes.bar(recorded.index, recorded, 0.8, color="0.78", label="Recorded")
    axes.bar(days.index, days["forecast"], 0.8, color=SKY, label="Forecast")
    axes.vlines(days.index, days["lower"], days["upper"], INK, lw=1, label="Nine times in ten")
    ticks = pd.date_range(
        days.index[0] - pd.Timedelta(days=_DAYS_BEFORE), days.index[-1], freq="7D"
    )
    _date_ticks(axes, ticks[ticks >= recorded.index[0]], weekday=True)
    axes.margins(x=0.01)
    _finish(axes, words.per("day"), legend=True)
    if words.hourly:
        hourly = forecast.by_zone.sum(axis=1).head(24 * DAYS_IN_DETAIL)
        _through_days(grid[1, 0], hourly)
        _finish(grid[1, 0], words.per())
    return figure


def backtest(weeks: pd.DataFrame, missed: pd.DataFrame, words: ZoneWords) -> Figure:
    """Each week's total beside its forecast, above each rule's error in that week."""
    figure, (top, bottom) = new_figure(2, 1, height=3.8, sharex=True)
    ends = (weeks["week"], weeks["lower"], weeks["upper"])
    top.vlines(*ends, SKY, lw=6, alpha=0.7, label="Forecast range")
    top.plot(weeks["week"], weeks["forecast"], "_", color=BLUE, ms=6, label="Forecast")
    top.plot(weeks["week"], weeks["actual"], "o", color=INK, ms=3, label="Recorded")
    if len(missed):
        top.plot(missed["week"], missed["actual"], "X", color=RED, ms=7, mew=0, label="Missed")
    for rule, name, colour, style in (
        ("last_week", "Same as last week", GREY, ":"),
        ("four_week", "Mean of four weeks", ORANGE, "--"),
        ("forecast", "This forecast", BLUE, "-"),
    ):
        error = weeks[f"{rule}_error"] / weeks["zone_hours"]
        bottom.plot(weeks["week"], error, style, marker=".", color=colour, label=name)
    _finish(top, words.per("week"), legend=True, zero=False)
    _finish(bottom, f"Mean miss per {words.zone.one}-{words.period.one}", legend=True)
    _date_ticks(bottom, pd.DatetimeIndex(weeks["week"]))
    bottom.set(xlabel="Week beginning")
    return figure


def maps(totals: pd.Series, shapes: gpd.GeoSeries, words: ZoneWords, title: str) -> Figure:
    """The zones' `totals`, on one scale, with a panel for each town and its busiest zones named."""
    groups = towns(shapes)
    west, south, east, north = frame_around(shapes[groups[0]], 0.05)[1]
    figure, whole = new_figure(height=np.clip(4 * (north - south) / (east - west), 2.8, 3.9))
    whole.remove()
    # The largest town takes the whole of the left side.
    rows, columns = 1 + (len(groups) > 2), len(groups) // 2
    grid = figure.add_gridspec(rows, 1 + columns, width_ratios=[1.8] + [1] * columns)
    cells = [grid[:, 0], *(grid[n % rows, 1 + n // rows] for n in range(len(groups) - 1))]
    panels, leaders = [figure.add_subplot(cell) for cell in cells], totals.nlargest(_MOST_LABELS)
    for axes, group in zip(panels, groups, strict=True):
        city = Map(axes, shapes[group])
        colours = _shade(city, shapes[group], totals[group], totals.max())
        named = group.intersection(leaders.index)
        if axes is panels[0]:
            named = named.union([totals[group].idxmax()])
            _call_outs(city, shapes[named], words.names[named])
        else:
            near = f"Near {words.names[totals[group].idxmax()]}"
            axes.set_title(label(near, 18), fontsize=7, fontweight="normal")
            city.labels(shapes[named], words.names[named], size=6.5)
    colour_bar(colours, panels, title, location="right", ticks=MaxNLocator(5), format="{x:,.10g}")
    return figure


def zone_views(forecast: DemandForecast, words: ZoneWords, zone: str, hour: pd.Timestamp) -> Figure:
    """All zones at one hour, beside one zone through the coming days."""
    figure, (left, right) = new_figure(1, 2, height=3.2, width_ratios=[1, 1.8])
    now, title = forecast.by_zone.loc[hour], words.moment(hour).replace(" at ", ", ")
    if words.shapes is not None:
        shapes = words.shapes[
            next((t for t in towns(words.shapes) if zone in t), words.shapes.index)
        ]
        city = Map(left, shapes, title=label(title, 22))
        colours = _shade(city, shapes, now[shapes.index], now.max())
        city.points(shapes[[zone]], s=90, facecolor="none", edgecolor=RED, linewidth=1.5)
        colour_bar(
            colours, left, label(words.per(), 24), shrink=0.9, aspect=20, ticks=MaxNLocator(3)
        )
    else:
        _bars(left, now[listed_zones(forecast, zone, MOST_BARS)], words, words.per(), zone)
        left.set(title=label(title, 22))
    own = in_detail(forecast).loc[lambda rows: rows["zone"] == zone].set_index("hour")
    right.fill_between(
        own.index, own["lower"], own["upper"], step="mid", color=SKY, alpha=0.35, lw=0
    )
    _through_days(right, own["forecast"])
    right.axvline(hour, color=RED, lw=0.8)
    right.set(title=label(capital(words.names[zone]), 42, lines=1))
    _finish(right, words.per())
    return figure


def in_detail(forecast: DemandForecast) -> pd.DataFrame:
    """The hours of the first two weeks."""
    hours = forecast.hours
    return hours[hours["hour"] < forecast.days["day"].iloc[0] + pd.Timedelta(days=DAYS_IN_DETAIL)]


def listed_zones(forecast: DemandForecast, focus: str, most: int) -> list[str]:
    """The busiest zones, of which the last makes way for the one in focus if need be."""
    busiest = list(forecast.by_zone.sum().nlargest(most).index)
    return busiest if focus in busiest else [*busiest[:-1], focus]


def _call_outs(city: Map, shapes: gpd.GeoSeries, names: pd.Series) -> None:
    """Names beside the map, where they hide nothing, each with a line to its place."""
    spots, line = (
        city.positions(shapes),
        {"arrowstyle": "-", "color": RED, "lw": 0.8, "relpos": (1, 0.5)},
    )
    for rank, which in enumerate(np.argsort(-spots[:, 1])):
        where, text = (-0.03, 0.75 - 0.25 * rank), label(names.iloc[which], 18, lines=3)
        city.axes.annotate(
            text,
            spots[which],
            where,
            textcoords="axes fraction",
            ha="right",
            va="center",
            fontsize=8,
            arrowprops=line,
            zorder=6,
        )


def _bars(axes: Axes, values: pd.Series, words: ZoneWords, title: str, marked: str) -> None:
    axes.barh(range(len(values)), values, color=np.where(values.index == marked, RED, BLUE))
    axes.set_yticks(range(len(values)), [label(n, 18, lines=1) for n in words.names[values.index]])
    axes.set(xlabel=label(title, 22), ylim=(max(len(values), 8), -1))
    axes.xaxis.set(major_formatter=short_number, major_locator=MaxNLocator(3))


def _shade(city: Map, shapes: gpd.GeoSeries, values: pd.Series, most: float) -> Collection:
    look = {"norm": PowerNorm(0.5, 0, max(most, 1e-9)), "edgecolor": "0.5", "linewidth": 0.25}
    if (shapely.get_dimensions(shapes.to_numpy()) == 2).all():
        return city.polygons(shapes, values, **look)
    order = values.sort_values().index
    return city.points(shapes[order], values[order], s=np.clip(4000 / len(shapes), 10, 60), **look)


def _through_days(axes: Axes, values: pd.Series) -> None:
    """A line through the hours, with each day named at its noon."""
    axes.plot(values.index, values, color=BLUE, lw=1.2, marker="." if len(values) < 30 else "")
    days = pd.DatetimeIndex(values.index).normalize().unique()
    shift = _HALF_DAY * int(len(values) > len(days))
    named = days[:: len(days) // 8 + 1]
    axes.set_xticks(named + shift, [f"{day:%a} {day.day}" for day in named])
    axes.set_xlim(days[0] + shift - _HALF_DAY, days[-1] + shift + _HALF_DAY)
    axes.tick_params(axis="x", length=0)
    axes.vlines(
        days[1:] + shift - _HALF_DAY,
        0,
        1,
        "0.9",
        lw=0.6,
        zorder=0,
        transform=axes.get_xaxis_transform(),
    )


def _date_ticks(axes: Axes, days: pd.DatetimeIndex, *, weekday: bool = False) -> None:
    shown = days[:: len(days) // 7 + 1]
    axes.set_xticks(shown, [day_name(day, short=True)[0 if weekday else 4 :] for day in shown])


def _finish(axes: Axes, title: str, *, legend: bool = False, zero: bool = True) -> None:
    axes.set(ylabel=label(title, 18), ylim=(0 if zero else None, None))
    axes.yaxis.set_major_formatter("{x:,.10g}")
    if legend:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0)
