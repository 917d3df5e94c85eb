"""The skill maps as a Vega-Lite specification, with a site selector for each and tooltips."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from citybook.common.arrays import Floats
from citybook.report import style
from citybook.similarity.cells import Cells
from citybook.similarity.figures import layout
from citybook.similarity.figures.charts import MOST_TWINS

Spec = dict[str, Any]

MOST_SITES = 12
_MOST_MARKS = 12_000
_WIDTH, _HEIGHT = 620, 400
_EQUATOR_KM = 40_075.0
_CELL_TIPS = [
    {"field": "name", "title": "Place"},
    {"field": "value", "title": "Skill", "format": ".2f"},
]
_TWIN_TIPS = [
    {"field": "rank", "title": "Rank"},
    {"field": "place", "title": "Place"},
    {"field": "skill", "title": "Skill", "format": ".2f"},
    {"field": "matches", "title": "Matches on"},
    {"field": "differs", "title": "Differs on (sd)"},
]


def skill_explorer(
    target: Cells, skill: pd.DataFrame, listed: pd.DataFrame, sites: Sequence[str]
) -> Spec:
    """One map, or two that zoom together. `listed` is the explained shortlist."""
    sites = list(sites[:MOST_SITES])
    signals = ["site", "other_site"][: len(sites)]
    listed = listed.loc[sites].query(f"rank <= {MOST_TWINS}").reset_index()
    frame = layout.frame_rows(target, skill[sites], listed["cell"])
    ruler = _Ruler(target, frame, _WIDTH // len(signals))
    most = min(_MOST_MARKS // len(sites), 4_000)
    marks = pd.concat(
        ruler.marks(skill[site][skill[site] > 0], most).assign(site=number)
        for number, site in enumerate(sites)
    )
    marks["place"], places = pd.factorize(marks["place"])
    twins = pd.concat(
        ruler.numbered(rows).assign(site=sites.index(site))
        for site, rows in listed.groupby("site", sort=False)
    )
    named = layout.landmarks(target, frame, listed["cell"])
    land = ruler.land()
    selector = {"input": "select", "options": list(range(len(sites))), "labels": sites}
    prompts = ["Left: ", "Right: "] if len(sites) > 1 else ["Site: "]
    selectors = [
        {"name": signal, "value": order, "bind": selector | {"name": prompts[order]}}
        for order, signal in enumerate(signals)
    ]
    views = [f"{signal}_land" for signal in signals]
    panel = _Panel(ruler, layout.top_of_scale(skill[sites]), list(land), list(marks))
    return {
        "datasets": {
            # As CSV, numbers take a third of the room that JSON records do.
            "land": land.round(3).to_csv(index=False, lineterminator="\n"),
            "cells": marks.round(3).to_csv(index=False, lineterminator="\n"),
            "places": [{"key": key, "name": name} for key, name in enumerate(places)],
            "twins": twins.round(3).to_dict("records"),
            "landmarks": ruler.points(named)
            .assign(name=named["place"])
            .round(3)
            .to_dict("records"),
        },
        "params": [
            *selectors,
            {"name": "site_names", "value": [style.label(site, 36, lines=1) for site in sites]},
            {"name": "zoom", "select": "interval", "bind": "scales", "views": views},
        ],
        "hconcat": [panel.spec(signal) for signal in signals],
        "spacing": 12,
        "resolve": {"scale": {"x": "shared", "y": "shared"}},
    }


class _Ruler:
    """Turns rows and cells into kilometres east and north of the middle of a frame."""

    def __init__(self, region: Cells, frame: pd.DataFrame, width: int) -> None:
        self.region, self.pixels = region, np.array([width, _HEIGHT])
        corners = layout.plane(frame, region)
        self.middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
        self.km = _EQUATOR_KM * np.cos(np.radians(frame["lat"].mean()))
        sides = self.km * (np.ptp(corners, axis=0) + 3 * 0.5 ** (region.zoom or 17))
        self.km_per_pixel = 1.15 * (sides / self.pixels).max()

    def points(self, rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self._km(layout.plane(rows, self.region)), rows.index, ["x", "y"])

    def numbered(self, twins: pd.DataFrame) -> pd.DataFrame:
        """One site's twins, with the offset of each one's number in pixels."""
        at = self.points(twins)
        across, up = layout.number_offsets(at.to_numpy() / self.km_per_pixel, 13).T
        return twins[[tip["field"] for tip in _TWIN_TIPS]].join(at).assign(dx=across, dy=-up)

    def marks(self, values: pd.Series, most: int) -> pd.DataFrame:
        """A box for each cell, or a position for each row, with its `value` and `place`."""
        if self.region.zoom:
            cells = layout.coarsened(self.region, values, "max", most)
            return self._boxes(cells, 1).assign(value=cells["value"], place=cells["place"])
        values = values.nlargest(most)[::-1]
        rows = self.region.about.loc[values.index]
        return self.points(rows).assign(value=values, place=rows["place"])

    def land(self) -> pd.DataFrame:
        """The whole region. Cells that follow each other along a row become one box."""
        about = self.region.about
        if not self.region.zoom:
            return self.points(about.iloc[:: len(about) // 3_000 + 1])
        cells = layout.coarsened(self.region, about["covered"], "max", 20_000)
        cells = cells.sort_values(["row", "column"])
        starts = np.flatnonzero((cells["column"].diff() != 1) | (cells["row"].diff() != 0))
        return self._boxes(cells.iloc[starts], np.diff(starts, append=len(cells)))

    def _boxes(self, cells: pd.DataFrame, lengths: Any) -> pd.DataFrame:
        side = 0.5 ** cells["zoom"]
        west = (cells["column"] * side - self.middle[0] + 0.5) % 1 + self.middle[0] - 0.5
        near = np.column_stack([west, cells["row"] * side])
        far = near + np.column_stack([lengths * side, side])
        corners = np.hstack([self._km(near), self._km(far)])
        return pd.DataFrame(corners, cells.index, ["x", "y", "x2", "y2"])

    def _km(self, positions: Floats) -> Floats:
        return (positions - self.middle) * (self.km, -self.km)


class _Panel:
    """One map, of the site that a signal selects."""

    def __init__(self, ruler: _Ruler, top: float, land: list[str], cells: list[str]) -> None:
        self.ruler, self.top = ruler, top
        self.data = {
            name: {
                "name": name,
                "format": {"type": "csv", "parse": dict.fromkeys(fields, "number")},
            }
            for name, fields in (("land", land), ("cells", cells))
        }

    def spec(self, signal: str) -> Spec:
        ruler, chosen = self.ruler, {"filter": f"datum.site == {signal}"}
        reach = ruler.pixels * ruler.km_per_pixel / 2
        axis = {"grid": False, "tickCount": 6, "title": "Kilometres"}
        position = {
            channel: {
                "field": channel,
                "type": "quantitative",
                "axis": axis if channel == "x" else None,
                "scale": {"domain": [-half, half], "nice": False},
            }
            for channel, half in zip("xy", reach, strict=True)
        }
        names = {
            "type": "text",
            "color": layout.LANDMARK_GREY,
            "fontStyle": "italic",
            "fontSize": 10,
        }
        landmarks = {"data": {"name": "landmarks"}, "encoding": {"text": {"field": "name"}}}
        return {
            "width": ruler.pixels[0],
            "height": ruler.pixels[1],
            "title": {"text": {"expr": f"'Twins of ' + site_names[{signal}]"}, "anchor": "start"},
            "encoding": position,
            "layer": [
                *self._ground(signal, chosen),
                landmarks | {"mark": names},
                *self._twins(signal, chosen),
            ],
        }

    def _ground(self, signal: str, chosen: Spec) -> list[Spec]:
        boxes = bool(self.ruler.region.zoom)
        shape: Spec = {"type": "rect"} if boxes else {"type": "circle", "size": 50, "opacity": 1}
        corners = {"x2": {"field": "x2"}, "y2": {"field": "y2"}} if boxes else {}
        shades = [to_hex(shade) for shade in layout.SHADES(np.linspace(0, 1, 7))]
        colour = {
            "field": "value",
            "type": "quantitative",
            "scale": {"domain": [0, self.top], "range": shades},
            "legend": {"orient": "bottom", "title": "Skill (1 is a perfect twin)"},
        }
        place = {"data": {"name": "places"}, "key": "key", "fields": ["name"]}
        land = {
            "name": f"{signal}_land",
            "data": self.data["land"],
            "mark": shape | {"color": style.PALE, "stroke": style.PALE, "strokeWidth": 0.6},
            "encoding": corners,
        }
        cells = {
            "name": f"{signal}_cells",
            "data": self.data["cells"],
            "transform": [chosen, {"lookup": "place", "from": place}],
            "mark": shape,
            "encoding": corners | {"color": colour, "tooltip": _CELL_TIPS},
        }
        return [land, cells]

    def _twins(self, signal: str, chosen: Spec) -> list[Spec]:
        dx, dy = {"expr": "datum.dx"}, {"expr": "datum.dy"}
        rows = {"data": {"name": "twins"}, "transform": [chosen]}
        marked = int(bool(self.ruler.region.zoom))  # a dot would hide the colour of a point
        tips: Spec = {"tooltip": _TWIN_TIPS}
        tie = {"type": "rule", "color": style.RED, "x2Offset": dx, "y2Offset": dy}
        dot = {"type": "circle", "size": 22, "color": style.RED, "stroke": "white", "opacity": 1}
        disc = dot | {
            "size": 220,
            "color": "white",
            "stroke": style.RED,
            "xOffset": dx,
            "yOffset": dy,
        }
        number = {"type": "text", "dx": dx, "dy": dy, "fontSize": 9, "fontWeight": "bold"}
        return [
            rows | {"mark": tie, "encoding": {"x2": {"field": "x"}, "y2": {"field": "y"}}},
            rows | {"mark": dot | {"strokeWidth": 0.6, "opacity": marked}, "encoding": tips},
            rows | {"name": f"{signal}_twins", "mark": disc | {"strokeWidth": 1}, "encoding": tips},
            rows | {"mark": number, "encoding": tips | {"text": {"field": "rank"}}},
        ]
