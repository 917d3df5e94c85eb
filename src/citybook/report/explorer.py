"""Interactive figures: Altair panels, menus that choose a row of a table, and that row's numbers.

    zones = Plan(places.geometry)
    now = rows().transform_filter(chosen("hour"))
    Explorer(
        rates,
        {"rate": Column("Pickups an hour", 1)},
        table="rates",
        menus=[Menu("zone", "Zone", names), Menu("hour", "Hour", hour_names)],
        panels=[
            zones.panel(zones.draw(now, "zone").encode(color="rate:Q"), zones.outline("zone")),
            rows().transform_filter(chosen("zone")).mark_point().encode(x="hour:Q", y="rate:Q"),
        ],
    )

A click or tap on a mark sets each menu for which the mark's row has a column. The page gives each
panel its width, so set only a `height`. Give every field its type, as in "rate:Q".
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import altair as alt
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from citybook.report import style
from citybook.report.maps import frame_around, scale_bar
from citybook.report.tables import Column, with_index
from citybook.report.text import to_plain

# Checking each call against the schema takes longer than the statistics. The tests check them.
alt.utils.schemapi.disable_debug_mode()

_MAP_UNITS = 2000  # a map's coordinates are whole numbers, with this many across it


def rows() -> alt.Chart:
    """A chart of the explorer's rows, which the page holds once however many panels use them."""
    return alt.Chart(alt.NamedData(name="rows"))


def chosen(*menus: str) -> str:
    """A Vega expression that is true of the rows that agree with these menus."""
    return " && ".join(f"datum.{menu} == chosen_{menu}" for menu in menus)


def live_title(text: str) -> alt.Title:
    """A panel's title, in which `{menu}` stands for the name of that menu's choice."""
    pieces = text.replace("}", "{").split("{")
    terms = [f"name_{piece}" if n % 2 else json.dumps(piece) for n, piece in enumerate(pieces)]
    return alt.Title(alt.ExprRef(" + ".join(terms)))


@dataclass(frozen=True)
class Menu:
    """Chooses a value of the column `name`. `options` gives each value's words, in order."""

    name: str
    label: str
    options: Mapping[Any, str] | pd.Series
    start: Any = None

    def to_dict(self) -> dict[str, Any]:
        names = pd.Series(self.options, dtype=object).map(to_plain)
        values = names.index.astype(str)
        names = names.where(~names.duplicated(keep=False), names + " (" + values + ")")
        return {
            "name": self.name,
            "label": to_plain(self.label),
            "values": values.tolist(),
            "names": names.tolist(),
            "start": values[0] if self.start is None else str(self.start),
        }


@dataclass(frozen=True)
class Explorer:
    """An interactive figure. The readout shows the `columns` of the row that the menus choose.

    Those columns are the ones of the exported `table`, where the columns in `key`, or else the
    menus, find the same row. Every column of `frame` goes into the page, so pass no others.
    """

    frame: pd.DataFrame
    columns: Mapping[str, Column | str]
    _: KW_ONLY
    table: str
    menus: Sequence[Menu]
    panels: Sequence[Any]
    key: Sequence[str] = ()
    absent: str = "There are no figures for this choice."

    def to_dict(self) -> dict[str, Any]:
        """What the page's script draws from."""
        frame = with_index(self.frame)
        key = list(self.key) or [menu.name for menu in self.menus if menu.name in frame]
        styles = {n: Column(c) if isinstance(c, str) else c for n, c in self.columns.items()}
        return {
            "table": self.table,
            "key": key,
            "absent": self.absent,
            "menus": [menu.to_dict() for menu in self.menus],
            "panels": [panel.to_dict(validate=False) for panel in self.panels],
            "rows": {name: _packed(frame[name], exact=name in key) for name in frame},
            "readout": [
                {"name": name, "heading": to_plain(column.heading)}
                | _packed(pd.Series(column.cells(frame[name])).map(to_plain))
                for name, column in styles.items()
            ],
        }


def _packed(column: pd.Series, *, exact: bool = False) -> dict[str, list[Any]]:
    """Each distinct value once, and each row's place among them. A missing value is at -1."""
    if column.dtype.kind == "f" and not exact:
        column = column.where(np.isfinite(column)).map(lambda value: float(f"{value:.4g}"))
    codes, values = pd.factorize(column)
    plain = values.tolist() if column.dtype.kind in "biuf" else values.astype(str).tolist()
    return {"values": plain, "codes": codes.tolist()}


class Plan:
    """A map of `places`, which are polygons or points indexed by id, over any pale `context`."""

    def __init__(self, places: gpd.GeoSeries, context: gpd.GeoSeries | None = None) -> None:
        self._crs, self._bounds = frame_around(places, 0.05)
        west, south, east, north = self._bounds
        self._metres, self._aspect = (east - west) / _MAP_UNITS, (north - south) / (east - west)
        shapes = self._flat(places)
        self._dimensions = int(shapely.get_dimensions(shapes[~shapely.is_missing(shapes)]).min())
        spots = shapely.point_on_surface(shapes)
        x, y = np.nan_to_num([shapely.get_x(spots), shapely.get_y(spots)]).round().astype(int)
        drawn = self._features(shapes) if self._dimensions else [None] * len(x)
        self._places = [
            {"id": id_, "x": across, "y": down, "shape": shape}
            for id_, across, down, shape in zip(
                places.index.astype(str), x.tolist(), y.tolist(), drawn, strict=True
            )
        ]
        self._context = [] if context is None else self._features(self._flat(context))

    def locate(self, chart: alt.Chart, column: str) -> alt.Chart:
        """The chart with each row at the place whose id is in `column`. Give it any mark."""
        return self._joined(chart, column).encode(longitude="_place.x:Q", latitude="_place.y:Q")

    def draw(self, chart: alt.Chart, column: str, **styles: Any) -> alt.Chart:
        """Each row as its place's shape, or as a dot. Encode a `color` on the result."""
        if self._dimensions:
            look = (
                {"stroke": "white", "strokeWidth": 0.4}
                if self._dimensions == 2
                else {"filled": False}
            )
            shapes = self._joined(chart, column).encode(shape="_place.shape:G")
            return shapes.mark_geoshape(**(look | styles))
        dots = {"size": 90, "opacity": 1, "stroke": style.GREY, "strokeWidth": 0.5}
        return self.locate(chart, column).mark_circle(**(dots | styles))

    def outline(self, menu: str, colour: str = style.RED) -> alt.LayerChart:
        """Mark and name the place that this menu has chosen."""
        one = alt.Chart(alt.NamedData(name="places")).transform_filter(f"datum.id == chosen_{menu}")
        ring = {"stroke": colour, "strokeWidth": 2, "fillOpacity": 0}
        side = f"datum._place.x > {_MAP_UNITS * 2 / 3} ? 'right' : "
        side += f"datum._place.x < {_MAP_UNITS / 3} ? 'left' : 'center'"
        font = {"dy": -14, "fontWeight": "bold", "align": alt.ExprRef(side), "limit": 170}
        name = self.locate(one, "id").encode(text=alt.value(alt.ExprRef(f"name_{menu}")))
        return alt.layer(
            self.draw(one, "id", **ring, **({} if self._dimensions else {"size": 220})),
            name.mark_text(**font, stroke="white", strokeWidth=3, strokeJoin="round"),
            name.mark_text(**font, color=style.INK),
        )

    def panel(self, *layers: Any, title: Any = "") -> alt.LayerChart:
        """The layers as one map, with its scale bar. Its projection never refits."""
        context = alt.Chart(alt.InlineData(values=self._context)).mark_geoshape(
            fill=style.PALE, stroke="white", strokeWidth=0.5, clip=True
        )
        metres, words = scale_bar(self._bounds)
        right, low = 0.96 * _MAP_UNITS, 0.97 * _MAP_UNITS * self._aspect
        ends = {"x": right, "y": low, "left": right - metres / self._metres}
        bar = alt.Chart(alt.InlineData(values=[ends])).encode(longitude="x:Q", latitude="y:Q")
        scale = bar.mark_rule().encode(longitude2="left:Q", latitude2="y:Q")
        label = bar.mark_text(text=words, align="right", dy=-7, fontSize=10)
        return (
            alt.layer(context, *layers, scale, label)
            .project("identity", scale=alt.ExprRef(f"width / {_MAP_UNITS}"), translate=[0, 0])
            .properties(
                title=title, datasets={"places": self._places}, usermeta={"aspect": self._aspect}
            )
        )

    def _joined(self, chart: alt.Chart, column: str) -> alt.Chart:
        places = alt.LookupData(alt.NamedData(name="places"), "id")
        return chart.transform_lookup(column, from_=places, as_="_place").transform_filter(
            "datum._place"
        )

    def _flat(self, shapes: gpd.GeoSeries) -> Any:
        west, _, _, north = self._bounds
        projected = shapes.to_crs(self._crs).to_numpy()
        return shapely.transform(
            projected, lambda xy: (xy - (west, north)) * (1, -1) / self._metres
        )

    @staticmethod
    def _features(shapes: Any) -> list[Any]:
        rounded = shapely.transform(shapely.simplify(shapes, 1.5), np.round)
        texts = shapely.to_geojson(shapely.orient_polygons(rounded))
        return [text and json.loads(text.replace(".0", "")) for text in texts]
