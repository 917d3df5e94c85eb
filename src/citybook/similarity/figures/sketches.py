"""Two drawings that explain the method, and do not depend on the data."""

from typing import Any

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from citybook.report import style
from citybook.similarity.quadkeys import keys_of

_CORRELATION = 0.9


def nested_keys() -> Figure:
    """The first three zoom levels, following one cell and its children."""
    figure, axes = style.new_figure(height=2.25)
    squares, colours = [], []
    for zoom, left, size in ((1, 0.0, 14), (2, 1.1, 10), (3, 2.2, 6.5)):
        row, column = np.divmod(np.arange(4**zoom), 2**zoom)
        side = 0.5**zoom
        keys = keys_of(column, row, zoom)
        for x, y, key in zip(left + column * side, row * side, keys, strict=True):
            squares.append(Rectangle((x, y), side, side))
            colours.append(
                "#F8DFA8" if key[:2] == "21" else "#CDE6F5" if key[0] == "2" else "white"
            )
            if zoom < 3 or key[0] == "2":
                axes.text(
                    x + side / 2, y + side / 2, key, ha="center", va="center_baseline", size=size
                )
        axes.text(left, -0.04, f"Zoom {zoom}: {4**zoom} cells", size=9, weight="bold")
    axes.add_collection(PatchCollection(squares, facecolor=colours, edgecolor=style.GREY, lw=0.5))
    axes.set(xlim=(-0.01, 3.21), ylim=(1.01, -0.12), aspect="equal")
    axes.set_axis_off()
    return figure


def correlated_cloud() -> Figure:
    """Two points equally far from the middle of a cloud: as given, rotated, and whitened."""
    sds = np.sqrt([1 + _CORRELATION, 1 - _CORRELATION])
    turn = np.array([[1, 1], [-1, 1]]) / np.sqrt(2)
    cloud = np.random.default_rng(0).normal(size=(300, 2)) * sds
    marked = 1.2 * np.eye(2)
    views = (
        ("As given", turn, "First variable (sd)", "Second variable (sd)"),
        ("Rotated", np.eye(2), "First component", "Second component"),
        ("Whitened", np.diag(1 / sds), "First component (sd)", "Second component (sd)"),
    )
    figure, panels = style.new_figure(1, 3, height=2.5)
    for axes, (title, change, across, up) in zip(panels, views, strict=True):
        axes.plot(*(cloud @ change).T, ".", color=style.GREY, markersize=3, alpha=0.45, mew=0)
        points = marked @ change
        radius = float(np.hypot(*points[0]))
        axes.add_artist(Circle((0, 0), radius, fill=False, ls=":", lw=0.9, color=style.INK))
        sides: tuple[dict[str, Any], ...] = (
            {"xytext": (5, -3)},
            {"xytext": (-5, 3), "ha": "right"},
        )
        for name, point, colour, side in zip(
            "AB", points, (style.BLUE, style.RED), sides, strict=True
        ):
            axes.plot([0, point[0]], [0, point[1]], "-o", color=colour, markevery=[1], markersize=5)
            axes.annotate(
                f"{name}: {np.hypot(*point):.1f}",
                point,
                textcoords="offset points",
                color=colour,
                weight="bold",
                bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5},
                **side,
            )
        axes.plot(0, 0, "o", color=style.INK)
        axes.set(xlim=(-4.4, 4.4), ylim=(-4.2, 4.9), aspect="equal", xticks=[-4, 0, 4])
        axes.set(title=title, xlabel=across, ylabel=up, yticks=[-4, 0, 4])
    return figure


def filled_gap() -> Figure:
    """What one known value says about a missing one, and what that does to a distance."""
    random, known, site = np.random.default_rng(0), 1.2, (1.0, 1.0)
    cloud = random.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 300)
    figure, axes = style.new_figure(height=2.9, width=4.6)
    axes.plot(*cloud.T, ".", color=style.GREY, markersize=3, alpha=0.45, mew=0)
    values = np.linspace(-1, 2.9, 80)
    bell = known + 0.9 * np.exp(-(((values - 0.8 * known) / 0.6) ** 2) / 2)
    axes.fill_betweenx(values, known, bell, color=style.BLUE, alpha=0.3, lw=0)
    axes.plot([known, known], [-1, 2.9], color=style.BLUE, lw=1)
    axes.plot(*site, "*", color=style.RED, markersize=10)
    notes = (
        ("The site", site, (-2.2, 1.9), style.RED),
        ("Where the candidate’s\nmissing value may lie", (1.7, 0.5), (1.5, -1.9), style.BLUE),
    )
    for text, point, place, colour in notes:
        line = {"arrowstyle": "-", "color": colour, "lw": 0.7}
        axes.annotate(text, point, place, color=colour, weight="bold", arrowprops=line)
    axes.set(xlabel="Income (sd)", ylabel="Rent (sd)", xlim=(-3, 4.4), ylim=(-3, 3))
    return figure
