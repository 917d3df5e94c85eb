"""Maps of the main flows and of the places, with a panel for each town."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from citybook.common.arrays import Floats
from citybook.common.geography import LON_LAT, distance_km, mean_position
from citybook.flows.figures.words import Words
from citybook.report import style
from citybook.report.maps import Map, frame_around, towns
from citybook.report.text import capital, number

_LINES, _FEWEST_LINES = 30, 12
_WIDEST, _BEND = 5.0, 0.14


class _View(NamedTuple):
    title: str | None
    ids: pd.Index
    has_lines: bool = True
    has_circles: bool = True


@dataclass(frozen=True)
class Atlas:
    """Draws `places`, which have a `lon` and a `lat` by id, over the shapes of the flows."""

    words: Words
    places: pd.DataFrame
    tiles: str | None = None

    @cached_property
    def points(self) -> gpd.GeoSeries:
        """The places that have a position."""
        placed = self.places.dropna(subset="lon")
        return gpd.GeoSeries.from_xy(placed["lon"], placed["lat"], crs=LON_LAT)

    @cached_property
    def towns(self) -> list[pd.Index]:
        """Each panel's places, less any so remote and so quiet that they would shrink the rest."""
        known = self.words.flows.places.reindex(self.points.index)
        volume = (known["departures"] + known["arrivals"]).fillna(np.inf)
        framed = []
        for ids in towns(self.points):
            points = self.points[ids]
            away = distance_km(*mean_position(points.x, points.y), points.x, points.y)
            remote = (away > 3 * np.quantile(away, 0.75)) & (
                volume[ids] < volume[ids].median() / 20
            )
            framed.append(ids[~remote])
        return framed

    @property
    def lines_each(self) -> int:
        """The most lines on one panel."""
        return max(_LINES // len(self.towns), _FEWEST_LINES)

    @property
    def outside(self) -> int:
        """How many places are on no panel."""
        return len(self.places) - sum(map(len, self.towns))

    def draw(
        self,
        pairs: pd.DataFrame,
        totals: pd.Series,
        titles: tuple[str, str],
        *,
        named: Sequence[str] = (),
        marked: Sequence[tuple[str, str, str]] = (),
    ) -> Figure:
        """Lines for the largest of the pairs' `value`, both ways together, and circles for totals.

        If any value is negative, colour gives the sign. The places in `named`, and the leading
        ones, are labelled. Each of `marked` is a label, an origin and a destination to pick out.
        """
        links = _both_ways(pairs)
        signed = bool((pairs["value"] < 0).any())
        totals = totals.reindex(self.points.index).fillna(0)
        widest, largest = (max(values.abs().max(), 1e-9) for values in (links["value"], totals))
        if signed:  # a change is spread thinly over every pair, which is not worth a line
            links = links[links["value"].abs() > widest / 30]
        area = float(np.clip(7_000 / len(totals), 25, 220)) / largest
        views = self._views(links, totals, [*named, *(end for _, *ends in marked for end in ends)])
        figure, panels = self._panels(views)
        for axes, (title, ids, has_lines, has_circles) in zip(panels, views, strict=True):
            city = self._background(axes, ids, title)
            sizes = totals[ids].sort_values(key=np.abs, ascending=False, kind="stable")
            if has_circles:
                colour = _by_sign(sizes) if signed else style.ORANGE
                looks = {"color": colour, "alpha": 0.6, "edgecolor": "white", "linewidth": 0.4}
                city.points(self.points[sizes.index], s=area * sizes.abs(), zorder=1.5, **looks)
            if not has_lines:
                continue
            top = self._top(links, ids).iloc[::-1]
            if len(top):
                colour = _by_sign(top["value"]) if signed else style.BLUE
                width = 0.3 + _WIDEST * top["value"].abs().to_numpy() / widest
                arcs = self._arcs(top["one"], top["other"])
                city.lines(arcs, color=colour, linewidth=width, alpha=0.7)
            for (_, *ends), dash in zip(marked, ("-", ":"), strict=False):
                if set(ends) <= set(ids):
                    arc = self._arcs(ends[:1], ends[1:])
                    city.lines(arc, color=style.INK, linewidth=1.3, linestyle=dash, zorder=4)
            leading = [*sizes.index[sizes != 0][: 3 if len(self.towns) == 1 else 1]]
            shown = [place for place in dict.fromkeys([*named, *leading]) if place in ids]
            city.points(self.points[shown], s=9, color=style.INK, zorder=5)
            city.labels(self.points[shown], [capital(self.words.place_name(p)) for p in shown])
        neutral = style.GREY if signed else None
        lines = {
            number(key): _key(lw=0.3 + _WIDEST * key / widest, color=neutral or style.BLUE)
            for key in _round_values(widest)
        }
        if signed:
            lines |= {"More": _key(lw=3, color=style.RED), "Fewer": _key(lw=3, color=style.BLUE)}
        for (label, *_), dash in zip(marked, ("-", ":"), strict=False):
            lines[style.label(label, 18)] = _key(lw=1.3, ls=dash, color=style.INK)
        dot = {"ls": "", "marker": "o", "mew": 0, "color": neutral or style.ORANGE}
        circles = {number(k): _key(ms=np.sqrt(area * k), **dot) for k in _round_values(largest)}
        for keys, title, height in zip((lines, circles), titles, ("upper", "lower"), strict=True):
            if keys is lines or totals.any():
                place: Any = {
                    "loc": f"outside right {height}",
                    "alignment": "left",
                    "labelspacing": 0.9,
                }
                figure.legend(keys.values(), keys, title=style.label(title, 18, lines=3), **place)
        return figure

    @cached_property
    def _areas(self) -> gpd.GeoSeries:
        shapes = self.words.flows.shapes
        assert shapes is not None
        return shapes[shapes.geom_type.str.endswith("Polygon").fillna(False).astype(bool)]

    def _extent(self, ids: pd.Index) -> gpd.GeoSeries:
        return pd.concat([self.points[ids], self._areas[self._areas.index.isin(ids)]])

    def _top(self, links: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
        return links[links[["one", "other"]].isin(list(ids)).all(axis=1)].head(self.lines_each)

    def _views(self, links: pd.DataFrame, totals: pd.Series, named: list[str]) -> list[_View]:
        """A town whose main flows crowd into one part gets a closer look at that part."""
        if len(self.towns) > 1:
            views = [_View(self.words.place.count(len(ids)), ids) for ids in self.towns]
            changed = [view for view in views if len(self._top(links, view.ids))]
            return changed if changed and (links["value"] < 0).any() else views
        whole = self.towns[0]
        top = self._top(links, whole)
        busy = whole[whole.isin([*top["one"], *top["other"], *named])]
        if len(busy) < 2 or self._sides(busy).max() > 0.65 * self._sides(whole).max():
            return [_View(None, whole)]
        closer = _View("A closer look", busy, has_circles=False)
        return [_View(f"All {self.words.places}", whole, False), closer][not totals.any() :]

    def _sides(self, ids: pd.Index) -> Floats:
        bounds = frame_around(self._extent(ids), 0.1)[1]
        return np.subtract(bounds[2:], bounds[:2])

    def _panels(self, views: list[_View]) -> tuple[Figure, list[Any]]:
        if len(views) == 1 or len(self.towns) == 1:
            widths = [np.divide(*self._sides(view.ids)) for view in views]
            height = float(np.clip(4.9 / sum(widths), 2.4, 3.6))
            size = {"height": height + 0.25, "width": min(height * sum(widths) + 1.5, style.WIDTH)}
            figure, row = style.new_figure(1, len(views), width_ratios=widths, **size)
            return figure, list(np.ravel(row))
        # The first town, which is the largest, gets the whole height.
        others = len(views) - 1
        rows, columns = min(others, 2), -(-others // 2)
        figure, spare = style.new_figure(height=3.6)
        spare.remove()
        grid = figure.add_gridspec(rows, 1 + columns, width_ratios=[rows * 0.9, *[1] * columns])
        cells = [grid[:, 0], *(grid[n % rows, 1 + n // rows] for n in range(others))]
        return figure, [figure.add_subplot(cell) for cell in cells]

    def _background(self, axes: Any, ids: pd.Index, title: str | None) -> Map:
        margin = 0.04 if len(self._areas) else 0.13
        city = Map(axes, self._extent(ids), title=title, tiles=self.tiles, margin=margin)
        routes = self.words.flows.routes
        if len(self._areas):
            city.context(self._areas, alpha=0.4 if self.tiles else 1)
        elif routes is not None and not self.tiles and (routes.count_coordinates() > 2).any():
            streets = routes.dropna().iloc[:: 1 + len(routes) // 400]  # they sketch the city
            city.lines(streets, color=style.PALE, linewidth=0.8, zorder=0.5, rasterized=True)
        city.points(self.points.drop(self._areas.index, errors="ignore"), s=4, color=style.GREY)
        return city

    def _arcs(self, starts: Sequence[str], ends: Sequence[str]) -> gpd.GeoSeries:
        """Lines that bend a little, so that those along one street do not hide each other."""
        one, other = (shapely.get_coordinates(self.points[list(ids)]) for ids in (starts, ends))
        step, squeeze = other - one, np.cos(np.radians(one[:, 1]))
        step[:, 0] = (step[:, 0] + 180) % 360 - 180
        across = np.column_stack([-step[:, 1] / squeeze, step[:, 0] * squeeze])
        along = np.linspace(0, 1, 12)[:, None, None]
        points = one + along * step + 2 * _BEND * along * (1 - along) * across
        return gpd.GeoSeries(shapely.linestrings(points.swapaxes(0, 1)), crs=LON_LAT)


def _both_ways(pairs: pd.DataFrame) -> pd.DataFrame:
    """The sum of `value` between each two different places, largest in size first."""
    codes, ids = pd.factorize(pd.concat([pairs["origin"], pairs["destination"]]))
    low, high = np.sort(codes.reshape(2, -1), axis=0)
    sums = pairs["value"][low != high].groupby((low * len(ids) + high)[low != high]).sum()
    sums = sums[sums != 0].sort_values(key=np.abs, ascending=False, kind="stable")
    one, other = np.divmod(sums.index.to_numpy(), len(ids))
    return pd.DataFrame({"one": ids[one], "other": ids[other], "value": sums.to_numpy()})


def _by_sign(values: pd.Series) -> list[str]:
    return [style.RED if value > 0 else style.BLUE for value in values]


def _round_values(largest: float) -> list[float]:
    """Two round numbers for a legend, of which the greater is near the largest value."""
    power = 10 ** np.floor(np.log10(largest))
    top = max(step * power for step in (1, 2, 5) if step * power <= largest * (1 + 1e-9))
    return [top, top / 5]


def _key(**looks: Any) -> Line2D:
    return Line2D([], [], alpha=0.7, **looks)
