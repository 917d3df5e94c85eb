"""Maps of routes, of volumes, of the places' effects and of a forecast's errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from citybook.common.geography import LON_LAT, distance_km, local_crs, mean_position
from citybook.flows.figures.words import Words, capital
from citybook.flows.multilevel import MultilevelFit
from citybook.flows.network import Flows
from citybook.flows.summaries import place_totals
from citybook.report import style
from citybook.report.maps import Map, colour_bar
from citybook.report.text import join, number

MOST_LINES = 2_000
WORST_PAIRS = 25


@dataclass(frozen=True)
class Atlas:
    """Draws the maps of a set of flows that has positions, all on the same background."""

    flows: Flows
    words: Words
    tiles: str | None = None

    @cached_property
    def core(self) -> pd.Index:
        """The places to frame: all of them, less any so remote that they would shrink the rest."""
        places = self.flows.places.dropna(subset="lon")
        volume = (places["departures"] + places["arrivals"]).to_numpy() + 1e-9
        busiest = places.iloc[np.argsort(-volume, kind="stable")[: max(3, len(places) // 10)]]
        centre = mean_position(busiest["lon"], busiest["lat"])
        away = distance_km(*centre, places["lon"], places["lat"])
        near = away <= 4 * np.quantile(away, 0.8, weights=volume, method="inverted_cdf")
        is_worthwhile = near.sum() > 3 and away.max() > 2 * away[near].max()
        return places.index[near] if is_worthwhile else places.index

    @property
    def outside(self) -> int:
        """How many places lie beyond the usual frame."""
        return int(self.flows.places["lon"].count()) - len(self.core)

    def key(self, sizes: pd.Series) -> str:
        """For a caption, the names of the places that a map of these values numbers."""
        leaders = enumerate(self._leaders(sizes), 1)
        return join(f"{self.words.place_name(place)} ({rank})" for rank, place in leaders)

    def routes(self, featured: Mapping[str, int]) -> Figure:
        """Every route in one panel, and then each featured pair under its title."""
        figure, panels = self._panels(1 + len(featured))
        whole = self._map(panels[0], "All routes", self.flows.places.index)
        pairs = self.flows.pairs
        drawn = (self.flows.routes is not None) | (pairs["count"] > 0)
        rows = pairs.index[drawn & ~self.flows.round_trip]
        lines = self.flows.lines(rows[:: 1 + len(rows) // (2 * MOST_LINES)]).dropna()
        alpha = float(np.clip(4 / np.sqrt(len(lines) + 1), 0.06, 0.8))
        whole.lines(lines, color=style.BLUE, linewidth=0.35, alpha=alpha, rasterized=True)
        for axes, (title, row) in zip(panels[1:], featured.items(), strict=True):
            ends = pd.Index(pairs.loc[row, ["origin", "destination"]])
            city = self._map(axes, style.label(title, 20), self.core.union(ends))
            city.lines(
                self.flows.lines(pd.Index([row])).dropna(), color=style.RED, linewidth=2, zorder=4
            )
            points = self._points(ends)
            city.points(points, s=16, color=style.INK, zorder=5)
            city.labels(points, ["A", "B"][: len(points)])
        return figure

    def volumes(self) -> Figure:
        """The largest flows as lines of proportional width, and the places' totals as circles."""
        figure, (left, right) = self._panels(2, legend=True)
        counts = self.flows.pairs.loc[~self.flows.round_trip, "count"]
        largest = counts[counts > 0].nlargest(MOST_LINES).iloc[::-1]
        lines = self.flows.lines(largest.index).dropna()
        share = (largest[lines.index] / largest.max()).to_numpy()
        colours = [(style.BLUE, alpha) for alpha in 0.08 + 0.8 * share**0.8]
        self._map(left, "Flows").lines(
            lines, color=colours, linewidth=0.1 + 3.5 * share, rasterized=True
        )
        keys = _round_values(largest.max())
        widths = [
            Line2D([], [], color=style.BLUE, lw=0.1 + 3.5 * key / largest.max()) for key in keys
        ]
        _legend(left, widths, keys, f"{capital(self.words.trips)} on a pair")
        totals = place_totals(self.flows, self.flows.pairs[["count"]])["count"]
        city = self._map(right, capital(self.words.places))
        self._circles(city, totals, f"{capital(self.words.trips)} to or from it", style.BLUE)
        self._name(city, totals)
        return figure

    def effects(self, model: MultilevelFit) -> Figure:
        """Each place's multiplier as an origin and as a destination."""
        figure, panels = self._panels(2, legend=True)
        sides = {
            "As an origin": model.origin_effects,
            "As a destination": model.destination_effects,
        }
        reach = np.exp(max(pd.concat(sides).abs().quantile(0.95), np.log(2)))
        colours: dict[str, Any] = {"cmap": style.DIVERGING, "norm": LogNorm(1 / reach, reach)}
        for axes, (title, effects) in zip(panels, sides.items(), strict=True):
            city, points = self._map(axes, title), self._points(effects.index)
            values = np.exp(effects[points.index])
            if self._areas is None:
                drawn = city.points(
                    points, values, s=self._marker, edgecolor=style.GREY, linewidth=0.4, **colours
                )
            else:
                areas = self._areas[points.index]
                drawn = city.polygons(areas, values, edgecolor=style.GREY, linewidth=0.2, **colours)
        step = next((base for base in (2, 3, 10) if reach < base**4), 100)
        ticks = [step**power for power in np.arange(-3.0, 4.0) if 1 / reach <= step**power <= reach]
        title = f"{capital(self.words.trips)}, as a multiple of a typical {self.words.place}’s"
        colour_bar(drawn, panels, title, extend="both")
        scale = figure.axes[-1].xaxis
        scale.set_ticks(
            ticks, [number(t) if t >= 1 else f"1/{number(round(1 / t))}" for t in ticks]
        )
        scale.set_minor_locator(NullLocator())
        return figure

    def errors(self, error: pd.Series) -> Figure:
        """The pairs with the largest errors (actual less predicted), and each place's net error."""
        figure, (left, right) = self._panels(2, legend=True)
        apart = error[~self.flows.round_trip[error.index]]
        lines = self.flows.lines(apart.abs().nlargest(WORST_PAIRS).index[::-1]).dropna()
        worst = apart[lines.index]
        width = 0.4 + 3 * (worst.abs() / max(worst.abs().max(), 1e-9)).to_numpy()
        city = self._map(left, "Largest errors on pairs")
        city.lines(lines, color=_by_sign(worst), linewidth=width, alpha=0.8)
        signs = [Line2D([], [], color=colour, lw=2.5) for colour in (style.RED, style.BLUE)]
        _legend(left, signs, ["More", "Fewer"], f"{capital(self.words.trips)} than predicted")
        net = place_totals(self.flows, error.to_frame("error"))["error"]
        city = self._map(right, f"Net error by {self.words.place}")
        self._circles(city, net, f"{capital(self.words.trips)} more or fewer")
        self._name(city, net)
        return figure

    @cached_property
    def _areas(self) -> gpd.GeoSeries | None:
        shapes = self.flows.shapes
        return (
            shapes
            if shapes is not None and shapes.geom_type.str.endswith("Polygon").all()
            else None
        )

    @property
    def _marker(self) -> float:
        return float(np.clip(2_000 / len(self.core), 4, 50))

    def _points(self, ids: pd.Index) -> gpd.GeoSeries:
        places = self.flows.places.loc[ids].dropna(subset="lon")
        return gpd.GeoSeries.from_xy(places["lon"], places["lat"], crs=LON_LAT)

    def _extent(self, ids: pd.Index) -> gpd.GeoSeries:
        shapes = self._points(ids) if self._areas is None else self._areas[ids]
        if self._streets is None:
            return shapes
        within = self.flows.pairs.loc[self._streets.index, ["origin", "destination"]].isin(
            list(ids)
        )
        return pd.concat([shapes, self._streets[within.all(axis=1)]], ignore_index=True)

    def _panels(self, count: int, *, legend: bool = False) -> tuple[Figure, list[Any]]:
        """Side by side if the city is tall or they are few, and otherwise in two rows."""
        points = self._points(self.core)
        west, south, east, north = (
            self._extent(self.core).to_crs(local_crs(points.x, points.y)).total_bounds
        )
        tallness = float(np.clip((north - south + 1) / (east - west + 1), 0.5, 2.1))
        rows = 2 if count == 4 and tallness < 1.6 else 1
        columns = count // rows
        panel = min(tallness * (style.WIDTH / columns - 0.1), 4.2 if rows == 1 else 2.45)
        width = min(style.WIDTH, columns * max(panel / tallness + 0.2, 2.5 * legend))
        figure, axes = style.new_figure(
            rows, columns, height=rows * (panel + 0.3) + 0.75 * legend, width=width
        )
        # The layout underrates the room that titles need above axes of a fixed shape.
        figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - 0.12 / figure.get_figheight()))
        return figure, list(np.ravel(axes))

    def _map(self, axes: Any, title: str, ids: pd.Index | None = None) -> Map:
        ids = self.core if ids is None else ids
        margin = 0.07 if self._areas is None and self._streets is None else 0.03
        city = Map(axes, self._extent(ids), title=title, tiles=self.tiles, margin=margin)
        if self._areas is not None:
            city.context(self._areas, alpha=0.4 if self.tiles else 1)
            return city
        if self._streets is not None and not self.tiles:
            city.lines(self._streets, color=style.PALE, linewidth=0.8, zorder=0.5, rasterized=True)
        city.points(self._points(self.flows.places.index), s=4, color=style.GREY, zorder=2.5)
        return city

    @cached_property
    def _streets(self) -> gpd.GeoSeries | None:
        """Routes that follow streets sketch the city when there are no zones to do so."""
        routes = self.flows.routes
        if routes is None or not (routes.count_coordinates() > 2).any():
            return None
        return routes.dropna().iloc[:: 1 + len(routes) // 400]

    def _circles(self, city: Map, values: pd.Series, title: str, colour: str | None = None) -> None:
        points = self._points(values.abs().sort_values(ascending=False, kind="stable").index)
        values = values[points.index]
        largest = max(values.abs().max(), 1e-9)
        area = 4 * self._marker / largest
        colours = colour or _by_sign(values)
        city.points(
            points,
            s=area * values.abs(),
            color=colours,
            alpha=0.6,
            edgecolor="white",
            linewidth=0.4,
        )
        keys = _round_values(largest)
        circles = [
            Line2D(
                [],
                [],
                ls="",
                marker="o",
                ms=np.sqrt(area * key),
                mew=0,
                color=colour or style.GREY,
                alpha=0.6,
            )
            for key in keys
        ]
        _legend(city.axes, circles, keys, title)

    def _name(self, city: Map, sizes: pd.Series) -> None:
        points = self._points(self._leaders(sizes))
        city.labels(points, [str(rank + 1) for rank in range(len(points))])

    def _leaders(self, sizes: pd.Series) -> pd.Index:
        return sizes[self.core].abs().nlargest(3).index


def _by_sign(values: pd.Series) -> list[str]:
    return [style.RED if value > 0 else style.BLUE for value in values]


def _round_values(largest: float) -> list[float]:
    """Two round numbers for a legend, of which the greater is near the largest value."""
    power = 10 ** np.floor(np.log10(largest))
    top = max(step * power for step in (1, 2, 5) if step * power <= largest * (1 + 1e-9))
    return [top / 10 if top >= 10 else top / 2, top]


def _legend(axes: Any, handles: Sequence[Line2D], keys: Sequence[Any], title: str) -> None:
    texts = [key if isinstance(key, str) else number(key) for key in keys]
    options = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 2, "title_fontsize": 8}
    axes.legend(handles, texts, title=style.label(title, 36), **options)
