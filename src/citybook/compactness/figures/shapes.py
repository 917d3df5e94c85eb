"""Figures that draw the shapes themselves. A `flat` is a polygon in km from its centroid."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from shapely.plotting import patch_from_polygon

from citybook.compactness.outlines import Outlines
from citybook.compactness.shadows import mean_gaps
from citybook.report import number
from citybook.report.style import BLUE, GREEN, GREY, INK, ORANGE, RED, SKY, WIDTH, label, new_figure

LABELS = {
    "cohesion": "Cohesion",
    "proximity": "Proximity",
    "reock": "Reock",
    "convex_hull": "Convex hull",
    "polsby_popper": "Polsby–Popper",
}
COLOURS = {"cohesion": BLUE, "proximity": GREEN, "polsby_popper": ORANGE}
_DETAIL = 400
_TALLEST = 4.2
_MOST_VECTOR_POINTS = 4_000


def length(km: float) -> str:
    """A length in kilometres, or in metres if it is short."""
    return f"{number(km)} km" if km >= 1 else f"{number(km * 1000)} m"


def gallery_figure(flats: Sequence[shapely.Geometry], places: pd.DataFrame) -> Figure:
    """Each shape with its equal-area circle, named and scored, in the order given."""
    columns = len(flats) if len(flats) <= 4 else 3 if len(flats) in (5, 6, 9) else 4
    rows = -(-len(flats) // columns)
    titles = [label(name, 76 // columns) for name in places.index]
    above, below = 0.36 if any("\n" in title for title in titles) else 0.22, 0.42
    side = min(0.94 * WIDTH / columns, 2.8, _TALLEST / rows - above - below)
    step = above + side + below
    figure = _blank_figure(rows * step)
    for order, (flat, (_, place)) in enumerate(zip(flats, places.iterrows(), strict=True)):
        row, column = divmod(order, columns)
        left = (column + 0.5) * WIDTH / columns - side / 2
        axes = _panel(figure, left, (rows - row - 1) * step + below, side, side)
        _draw(axes, flat)
        axes.set_title(titles[order], loc="center", fontsize=8.5, pad=3)
        _underneath(
            axes, f"Cohesion {number(place['cohesion'], 2)}\nRadius {length(place['radius_km'])}"
        )
    return figure


def shadow_figure(flat: shapely.Geometry) -> Figure:
    """A shape, its width along one direction, and the mean gap along every direction."""
    figure = _blank_figure(3.3)
    shape, profile = _panel(figure, 0.65, 1.42, 2.4, 1.6), _panel(figure, 0.65, 0.45, 2.4, 0.87)
    turning = _panel(figure, 3.75, 0.45, 2.0, 2.57)
    _draw(shape, flat, circle=False)
    west, south, east, north = flat.bounds
    # Just off due east, because an edge that runs exactly north has no slope.
    angles = 1e-5 + np.linspace(0, np.pi, 61)
    across, step = np.linspace(west, east, _DETAIL // 2, retstep=True)
    strips = [shapely.clip_by_rect(flat, x - step / 2, south, x + step / 2, north) for x in across]
    profile.fill_between(across, shapely.area(strips) / step, color=SKY, linewidth=0)
    profile.set(xlabel="Position from west to east (km)", ylabel="Width (km)", ylim=(0, None))
    # The shape's panel is 1.5 times as wide as it is tall.
    half = 0.52 * max(east - west, 1.5 * (north - south))
    middle_x, middle_y = (west + east) / 2, (south + north) / 2
    profile.set_xlim(middle_x - half, middle_x + half)
    shape.set(xlim=profile.get_xlim(), ylim=(middle_y - half / 1.5, middle_y + half / 1.5))
    shape.set_title("One shadow")
    gaps = mean_gaps(Outlines.of([flat]), angles)[0]
    average = gaps[:-1].mean()
    turning.plot(np.degrees(angles), gaps, color=BLUE)
    turning.plot(0, gaps[0], "o", color=BLUE, clip_on=False)
    for level, text, colour in ((average, "Average", GREY), (np.pi / 2 * average, "× π/2", RED)):
        turning.axhline(level, color=colour, linewidth=1, linestyle="--")
        turning.text(183, level, f"{text}\n{length(level)}", va="center", fontsize=8)
    turning.set(
        title="Every shadow", xlabel="Direction (degrees from east)", ylabel="Mean gap (km)"
    )
    turning.set(xlim=(0, 180), xticks=range(0, 181, 45), ylim=(0, 1.12 * np.pi / 2 * average))
    return figure


def staircase_figure(town: shapely.Geometry, homes: np.ndarray, counts: np.ndarray) -> Figure:
    """A town's villages, and the shares of its ground and of its people west of each mark."""
    figure, (plan, shares) = new_figure(1, 2, height=2.3, width_ratios=[2, 3])
    west, south, east, north = town.bounds
    plan.add_patch(patch_from_polygon(town, facecolor=SKY, edgecolor=BLUE, linewidth=0.3))
    plan.scatter(*homes.T, s=330 * counts / counts.max(), color=RED, linewidth=0)
    for (x, y), count in zip(homes, counts, strict=True):
        plan.text(x, y + 0.12 + 0.22 * (count / counts.max()) ** 0.5, str(count), ha="center")
    plan.set(aspect="equal", xlabel="km", ylabel="km")
    marks = np.linspace(west, east, _DETAIL)
    ground = (
        shapely.area(shapely.intersection(town, shapely.box(west - 1, south, marks, north)))
        / town.area
    )
    shares.plot(marks, ground, color=BLUE, label="Ground")
    shares.plot(
        marks, (homes[:, 0] < marks[:, None]) @ counts / counts.sum(), color=RED, label="People"
    )
    shares.set(xlabel="Mark on the ruler, from west to east (km)", ylabel="Share behind it, F")
    shares.legend(loc="lower right")
    return figure


def simplification_figure(results: pd.DataFrame, featured: str) -> Figure:
    """One outline at four levels of detail, over every shape's indices at every level."""
    figure = _blank_figure(4.7)
    own = results[results["shape"] == featured]
    stages = own.iloc[np.linspace(0, len(own) - 1, 4).round().astype(int)]
    for order, (_, stage) in enumerate(stages.iterrows()):
        panel = _panel(figure, 0.65 + 1.44 * order, 3.15, 1.3, 1.3)
        _draw(panel, stage["outline"], circle=False, frame=own["outline"].iloc[0])
        title = f"Tolerance {100 * stage['tolerance']:g}%" if stage["tolerance"] else "As given"
        panel.set_title(title, loc="center", fontsize=8.5, pad=2)
        scores = (
            f"{LABELS[name]} {number(stage[name], 2)}" for name in ("cohesion", "polsby_popper")
        )
        _underneath(panel, "\n".join(scores))
    axes, steps = _panel(figure, 0.65, 0.45, 5.62, 2.2), np.arange(len(own))
    for name in ("polsby_popper", "proximity", "cohesion"):
        values = results.pivot(index="tolerance", columns="shape", values=name)
        ratios = values / values.iloc[0]
        axes.plot(steps, ratios, color=COLOURS[name], linewidth=0.6, alpha=0.4)
        dashes = "--" if name == "cohesion" else "-"
        axes.plot(
            steps, ratios.median(axis=1), dashes, color=COLOURS[name], lw=2.2, label=LABELS[name]
        )
    axes.set_xticks(steps, [f"{100 * tolerance:g}%" for tolerance in own["tolerance"]])
    axes.set(
        xlabel="Tolerance (share of the equal-area radius)", ylabel="Index ÷ its value as given"
    )
    axes.set_ylim(min(axes.get_ylim()[0], 0.8), max(axes.get_ylim()[1], 1.3))
    axes.legend(loc="upper left")
    return figure


def yardstick_figure(
    flats: Sequence[shapely.Geometry], places: pd.DataFrame, scores: Sequence[str]
) -> Figure:
    """Each shape with the yardstick of one score drawn on it."""
    side = min(0.9 * WIDTH / len(flats), 1.7)
    figure = _blank_figure(side + 0.65)
    for order, (flat, score) in enumerate(zip(flats, scores, strict=True)):
        axes = _panel(figure, (order + 0.5) * WIDTH / len(flats) - side / 2, 0.4, side, side)
        circle = shapely.minimum_bounding_circle(flat)
        yardstick = {
            "cohesion": shapely.Point(0, 0).buffer(np.sqrt(flat.area / np.pi)),
            "reock": circle.centroid.buffer(shapely.minimum_bounding_radius(flat)),
            "convex_hull": flat.convex_hull,
        }.get(score, shapely.simplify(flat, _span(flat) / _DETAIL))
        _draw(axes, flat, circle=False, frame=circle)
        axes.add_artist(patch_from_polygon(yardstick, fill=False, edgecolor=ORANGE, linewidth=1.2))
        axes.set_title(label(places.index[order], 24, lines=1), loc="center", fontsize=8.5, pad=3)
        named = dict.fromkeys([score, *["cohesion"] * ("cohesion" not in scores)])
        _underneath(
            axes, "\n".join(f"{LABELS[n]} {number(places[n].iloc[order], 2)}" for n in named)
        )
    return figure


def split_figure(
    factors: pd.Series, distances: pd.Series, flats: Sequence[shapely.Geometry] = ()
) -> Figure:
    """The steps from one place's mean distance to another's, beside the two shapes at one scale."""
    figure, unused = new_figure(height=3.2 if flats else 2.4)
    unused.remove()
    panels = figure.subplot_mosaic(
        "ac\nbc" if flats else "c", width_ratios=[1, 2.4] if flats else [1]
    )
    for key, flat, name in zip("ab", flats, distances.index, strict=False):
        _draw(panels[key], flat, span=max(map(_span, flats)))
        panels[key].set_title(label(name, 22), loc="center", fontsize=8.5, pad=2)
    axes = panels["c"]
    levels = distances.iloc[0] * np.cumprod([1, *factors])
    starts, ends = np.array([0, *levels[:-1], 0]), np.array([*levels, levels[-1]])
    rows = np.arange(len(ends))
    colours = [GREY, *(RED if factor > 1 else BLUE for factor in factors), GREY]
    axes.barh(rows, ends - starts, 0.6, starts, color=colours)
    axes.vlines(levels, rows[:-1] - 0.3, rows[1:] + 0.3, color=INK, linewidth=0.6)
    texts = [
        length(levels[0]),
        *(f"× {number(factor, 2)}" for factor in factors),
        length(levels[-1]),
    ]
    for row, edge, text in zip(rows, np.maximum(starts, ends), texts, strict=True):
        axes.annotate(text, (edge, row), (4, 0), textcoords="offset points", va="center")
    first, last = (label(name, 18) for name in distances.index)
    axes.set_yticks(rows, [first, *factors.index.str.capitalize(), last])
    axes.set(xlabel="Mean distance (km)", xlim=(0, 1.2 * levels.max()), ylim=(rows[-1] + 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    return figure


def extent_with_circle(flat: shapely.Geometry) -> np.ndarray:
    """The corners, south-west then north-east, of the box round a shape and its circle."""
    radius = np.sqrt(flat.area / np.pi)
    return np.array([np.minimum(flat.bounds[:2], -radius), np.maximum(flat.bounds[2:], radius)])


def _blank_figure(height: float) -> Figure:
    """Automatic layout clips the titles of panels with a fixed aspect, so these are placed."""
    figure, unused = new_figure(height=height)
    unused.remove()
    figure.set_layout_engine("none")
    return figure


def _panel(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes at a position given in inches."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def _span(flat: shapely.Geometry) -> float:
    return float(np.ptp(extent_with_circle(flat), axis=0).max())


def _draw(
    axes: Axes,
    flat: shapely.Geometry,
    *,
    circle: bool = True,
    frame: shapely.Geometry | None = None,
    span: float | None = None,
) -> None:
    """Draw a shape in a square that fits `frame`, or itself, and is `span` km wide if given."""
    span = 1.04 * (span or _span(frame or flat))
    shown = shapely.orient_polygons(shapely.simplify(flat, span / _DETAIL))
    patch = patch_from_polygon(
        shown, facecolor=SKY, edgecolor=BLUE, linewidth=0.3, joinstyle="round"
    )
    patch.set_rasterized(shapely.get_num_coordinates(shown) > _MOST_VECTOR_POINTS)
    axes.add_artist(patch)
    if circle:
        radius = np.sqrt(flat.area / np.pi)
        axes.add_artist(Circle((0, 0), radius, fill=False, edgecolor=RED, linewidth=1))
        axes.plot(0, 0, "+", color=RED, markersize=4, markeredgewidth=0.8)
    x, y = extent_with_circle(frame or flat).mean(axis=0)
    axes.set(xlim=(x - span / 2, x + span / 2), ylim=(y - span / 2, y + span / 2), aspect="equal")
    axes.set_axis_off()


def _underneath(axes: Axes, text: str) -> None:
    axes.text(0.5, -0.02, text, transform=axes.transAxes, ha="center", va="top", fontsize=7.5)
