"""The three linked views of `results.zone_views`, as a Vega-Lite spec for the web."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.common.arrays import Floats
from citybook.report.style import BLUE, INK, PALE, RED, SKY
from citybook.taxi.figures.axes import PICKUPS
from citybook.taxi.figures.results import MOST_BARS, listed_zones, outlines, zone_title
from citybook.taxi.fits import Fit
from citybook.taxi.summaries import by_hour, day_part_distribution
from citybook.taxi.weeks import DAY_PART, DAY_PARTS, DAYS, HOURS

Spec = dict[str, Any]

MOST_ZONES_SHOWN = 300
_HEIGHT = 420
_PICKED = {"filter": {"param": "picked", "empty": False}}
_AT_HOUR = {"calculate": "datum.rate[hour]", "as": "now"}
_HOUR_TITLE = {
    "text": {"expr": f"{list(DAYS)}[floor(hour / 24)] + ' ' + format(hour % 24, '02') + ':00'"}
}
_TOOLTIP = [
    {"field": "name", "title": "Zone"},
    {"field": "now", "type": "quantitative", "title": PICKUPS},
]


def explorer(fit: Fit, rates: pd.DataFrame, zones: pd.DataFrame, focus: int, hour: int) -> Spec:
    """A slider sets the `hour`, and a click on the map, or on a bar, sets the zone `picked`."""
    mapped = isinstance(zones, gpd.GeoDataFrame)
    listed = listed_zones(fit, focus, MOST_ZONES_SHOWN if mapped else MOST_BARS)
    rate, low, high = (by_hour(rates, name) for name in ("rate", "count_low", "count_high"))
    rows, shares = [], []
    for zone in listed:
        week = {
            "rate": _short(rate[:, zone]),
            "low": _short(low[:, zone]),
            "high": _short(high[:, zone]),
        }
        rows.append({"position": zone, "name": zone_title(zones, zone)} | week)
        bins = day_part_distribution(fit, zone)
        shares.append(
            {"position": zone, "width": bins["high"][0] + 1, "bins": len(bins) // len(DAY_PARTS)}
            | {name: _short(100 * bins[name].round(3)) for name in ("predicted", "observed")}
        )
    pick = {
        "name": "picked",
        "select": {"type": "point", "fields": ["position"], "toggle": False, "clear": False},
        "value": [{"position": focus}],
    }
    most = float(np.nanmax(rate))
    if mapped:
        features = _features(zones)
        rows = [row | features[zone] for row, zone in zip(rows, listed, strict=True)]
        chooser = _map(pick, most, [features[z] for z in sorted({*range(len(zones))} - {*listed})])
    else:
        chooser = _bars(pick, most)
    slider = {"input": "range", "min": 0, "max": HOURS - 1, "step": 1, "name": "Hour of the week"}
    return {
        "datasets": {"zones": rows, "shares": shares},
        "params": [{"name": "hour", "value": hour, "bind": slider}],
        "hconcat": [chooser, {"vconcat": [_week(), _day_parts()]}],
        "spacing": 12,
        "padding": {"left": 5, "top": 5, "right": 15, "bottom": 5},
        "config": {"title": {"anchor": "start", "fontSize": 13}, "axis": {"titleFontWeight": 400}},
    }


def _short(values: Floats) -> list[float | None]:
    """Three significant digits, or whole numbers, keep the page small."""
    return [
        None
        if np.isnan(value)
        else round(value)
        if value >= 100 or value % 1 == 0
        else float(f"{value:.3g}")
        for value in np.asarray(values).tolist()
    ]


def _features(zones: gpd.GeoDataFrame) -> list[Spec]:
    shapes = outlines(zones)
    unit = np.ptp(shapes.total_bounds.reshape(2, 2), axis=0).max() / 2000
    rounded = shapely.transform(shapes.to_numpy(), lambda points: (points / unit).round())
    return [{"type": "Feature", "geometry": shape.__geo_interface__} for shape in rounded]


def _map(pick: Spec, most: float, others: list[Spec]) -> Spec:
    colour = {
        "field": "now",
        "type": "quantitative",
        "title": PICKUPS,
        "scale": {"type": "sqrt", "domain": [0, most], "scheme": "yellowgreenblue"},
        "legend": {
            "orient": "bottom",
            "gradientLength": 190,
            "titleFontWeight": 400,
            "tickCount": 4,
        },
        "condition": {"test": "!isValid(datum.now)", "value": PALE},
    }
    shaded = {
        "name": "places",
        "params": [pick],
        "mark": {
            "type": "geoshape",
            "stroke": "#999",
            "strokeWidth": 0.3,
            "cursor": "pointer",
            "invalid": None,
        },
        "encoding": {"color": colour, "tooltip": _TOOLTIP},
    }
    outline = {"type": "geoshape", "filled": False, "stroke": RED, "strokeWidth": 2}
    rest = (
        [{"data": {"values": others}, "mark": {"type": "geoshape", "fill": PALE}}] if others else []
    )
    return {
        "title": _HOUR_TITLE,
        "width": 215,
        "height": _HEIGHT - 20,
        "projection": {"type": "identity", "reflectY": True},
        "layer": [
            *rest,
            {"data": {"name": "zones"}, "transform": [_AT_HOUR]} | shaded,
            {"data": {"name": "zones"}, "transform": [_PICKED], "mark": outline},
        ],
    }


def _bars(pick: Spec, most: float) -> Spec:
    return {
        "name": "places",
        "title": _HOUR_TITLE,
        "width": 125,
        "height": {"step": _HEIGHT // MOST_BARS},
        "data": {"name": "zones"},
        "transform": [_AT_HOUR],
        "params": [pick],
        "mark": {"type": "bar", "cursor": "pointer"},
        "encoding": {
            "y": {"field": "name", "sort": None, "title": None, "axis": {"labelLimit": 80}},
            "x": _quantity("now", PICKUPS, scale={"domain": [0, most]}),
            "color": {
                "condition": {"param": "picked", "empty": False, "value": RED},
                "value": BLUE,
            },
            "tooltip": _TOOLTIP,
        },
    }


def _week() -> Spec:
    days = {
        "values": list(range(0, HOURS, 24)),
        "labelExpr": f"{[day[:3] for day in DAYS]}[datum.value / 24]",
        "labelAlign": "left",
        "labelOffset": 13,
        "labelFlush": False,
    }
    x = _quantity("at", None, axis=days, scale={"domain": [0, HOURS], "nice": False})
    now = [{"filter": "datum.at == hour"}]
    summary = (
        "datum.name + (isValid(datum.rate) ? ': ' + format(datum.rate, ',') + ' an hour (' "
        "+ format(datum.low, ',') + ' to ' + format(datum.high, ',') + ')' : ': not observed')"
    )
    heading = {"type": "text", "x": 0, "y": -12, "align": "left", "fontSize": 13, "fontWeight": 700}
    band = {"type": "area", "interpolate": "step", "color": SKY, "opacity": 0.35}
    return {
        "width": 350,
        "height": 175,
        "data": {"name": "zones"},
        "transform": [
            _PICKED,
            {"calculate": f"sequence({HOURS})", "as": "at"},
            {"flatten": ["at", "rate", "low", "high"]},
        ],
        "layer": [
            {
                "mark": band,
                "encoding": {"x": x, "y": _quantity("low", PICKUPS), "y2": {"field": "high"}},
            },
            {
                "name": "week",
                "mark": {"type": "line", "color": BLUE, "strokeWidth": 1.5},
                "encoding": {"x": x, "y": _quantity("rate", PICKUPS)},
            },
            {
                "name": "cursor",
                "transform": now,
                "mark": {"type": "rule", "color": RED},
                "encoding": {"x": x},
            },
            {
                "name": "heading",
                "transform": [*now, {"calculate": summary, "as": "summary"}],
                "mark": heading | {"limit": 350},
                "encoding": {"text": {"field": "summary"}},
            },
        ],
    }


def _day_parts() -> Spec:
    x_axis = {"tickCount": 2, "grid": False}
    y_axis = {"tickMinStep": 1, "format": ",d"}
    y = _quantity("bottom", "Pickups in an hour", axis=y_axis, scale={"nice": False, "zero": False})
    in_force = f"datum.part == {[DAY_PARTS[part] for part in DAY_PART[:24]]}[hour % 24]"
    bars = {
        "x": _quantity("predicted", "% of hours", axis=x_axis),
        "x2": {"datum": 0},
        "y": y,
        "y2": {"field": "top"},
        "color": {"condition": {"test": in_force, "value": BLUE}, "value": SKY},
    }
    dots = {"x": _quantity("observed", "% of hours"), "y": y | {"field": "middle"}}
    return {
        "data": {"name": "shares"},
        "transform": [
            _PICKED,
            {"calculate": "sequence(length(datum.predicted))", "as": "row"},
            {"flatten": ["row", "predicted", "observed"]},
            {"calculate": f"{list(DAY_PARTS)}[floor(datum.row / datum.bins)]", "as": "part"},
            {"calculate": "datum.row % datum.bins * datum.width - 0.5", "as": "bottom"},
            {"calculate": "datum.bottom + datum.width", "as": "top"},
            {"calculate": "datum.bottom + datum.width / 2", "as": "middle"},
        ],
        "facet": {"column": {"field": "part", "title": None, "header": {"labelFontSize": 11}}},
        "spacing": 10,
        "resolve": {"scale": {"x": "independent"}},
        "spec": {
            "width": 62,
            "height": 165,
            "layer": [
                {"name": "shares", "mark": "rect", "encoding": bars},
                {
                    "mark": {"type": "circle", "color": INK, "size": 14, "opacity": 1},
                    "encoding": dots,
                },
            ],
        },
    }


def _quantity(field: str, title: str | None, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title} | options
