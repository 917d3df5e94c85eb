"""Maps of streets."""

from collections.abc import Mapping

import geopandas as gpd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from citybook.ratings.figures.league import COLOURS
from citybook.report import capital
from citybook.report.maps import Map, colour_bar
from citybook.report.style import DIVERGING, GREY, INK, label, new_figure


def verdicts(
    layer: gpd.GeoDataFrame,
    named: gpd.GeoDataFrame,
    standings: Mapping[str, str],
    *,
    measure: str,
    is_share: bool,
) -> Figure:
    """Each street's score, and beside it what the data can say of that street."""
    figure, (left, right) = new_figure(1, 2, height=4.2)
    scored = layer.dropna(subset="score")
    width = min(2.2, max(0.5, 35 / len(scored) ** 0.5))
    scores = _base(left, layer, scored, "Score", width)
    typical, (least, most) = scored["typical"].iloc[0], scored["score"].quantile([0.02, 0.98])
    norm = TwoSlopeNorm(typical, min(least, typical - 1e-3), max(most, typical + 1e-3))
    drawn = scores.lines(scored.geometry, scored["score"], cmap=DIVERGING, norm=norm, lw=width)
    scores.points(named.geometry, s=45, facecolor="none", edgecolor=INK, linewidth=1)
    scores.labels(named.geometry, named["label"])
    ticks = {
        "ticks": [norm.vmin, typical, norm.vmax],
        "format": "{x:.0%}" if is_share else "{x:.2f}",
    }
    colour_bar(drawn, left, label(capital(measure), 40), shrink=0.7, extend="both", **ticks)
    city, handles = Map(right, scored.geometry, title="Against the average"), []
    for verdict, words in standings.items():
        if len(streets := layer[layer["verdict"] == verdict]):
            weight = {"above": 1, "below": 1, "few": 0.4}.get(verdict, 0.6) * width
            city.lines(streets.geometry, color=COLOURS[verdict], lw=weight, zorder=2 + weight)
            handles.append(Line2D([], [], color=COLOURS[verdict], lw=weight, label=words))
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "columnspacing": 0.8}
    right.legend(handles=handles, ncols=2, handlelength=1, fontsize=7, **place)
    return figure


def beside_truth(streets: gpd.GeoDataFrame) -> Figure:
    """The `truth`, the plain `average` and the model's `estimate`, each standardised."""
    figure, panels = new_figure(1, 3, height=4.0)
    titles = {"truth": "The truth", "average": "Plain averages", "estimate": "The model"}
    for axes, (column, title) in zip(panels, titles.items(), strict=True):
        values = (streets[column] - streets[column].mean()) / streets[column].std()
        city = _base(axes, streets, streets, title, 2.0)
        drawn = city.lines(streets.geometry, values, cmap=DIVERGING, norm=Normalize(-2, 2), lw=2.0)
    colour_bar(drawn, panels, "Calmer ← standard deviations → more stressful", extend="both")
    return figure


def _base(
    axes: Axes, streets: gpd.GeoDataFrame, extent: gpd.GeoDataFrame, title: str, width: float
) -> Map:
    """A map with every street in grey, which also outlines the pale colours drawn over it."""
    city = Map(axes, extent.geometry, title=title)
    city.lines(streets.geometry, color=GREY, lw=0.4, zorder=1)
    city.lines(extent.geometry, color=GREY, lw=width + 0.6, zorder=1)
    return city
