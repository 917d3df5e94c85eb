"""Figures that explain the hierarchy and its sampler, on made-up numbers."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from scipy.special import bdtrik, gammaln

from citybook.common.arrays import Floats
from citybook.report.style import BLUE, GREY, INK, ORANGE, PALE, RED, new_figure
from citybook.taxi.simulation import RANKS, Calibration

_FIRST_SWEEPS = 8


def hierarchy() -> Figure:
    """One group, two of its hours and three zones, with an arrow from each cause to its effect."""
    figure, axes = new_figure(height=2.7)
    zones = [(3.3 * hour + zone, name) for hour in (0, 1) for zone, name in enumerate("ABC")]
    levels = {
        "Group": [(2.65, "b: weekdays at 08:00")],
        "Hour": [(1, "β: Monday 08:00"), (4.3, "β: Tuesday 08:00")],
        "Rate": [(x, f"λ: zone {name}") for x, name in zones],
        "Counts": [(x, "x, x, x, x") for x, _ in zones],
    }
    above: list[tuple[float, str]] = []
    for depth, (title, nodes) in enumerate(levels.items()):
        box = {"boxstyle": "round,pad=0.35", "edgecolor": GREY}
        box["facecolor"] = PALE if title == "Counts" else "white"
        axes.text(-1.35, -depth, title, va="center", fontweight="bold")
        for index, (x, text) in enumerate(nodes):
            axes.text(x, -depth, text, ha="center", va="center", bbox=box)
            if above:
                parent = above[index * len(above) // len(nodes)][0]
                arrow = {"arrowstyle": "->", "color": GREY}
                axes.annotate("", (x, 0.17 - depth), (parent, 0.83 - depth), arrowprops=arrow)
        above = nodes
    axes.set(xlim=(-1.4, 5.9), ylim=(-3.3, 0.3))
    axes.axis("off")
    return figure


def updating(shape: float, rate: float, totals: list[int], exposure: float) -> Figure:
    """A Gamma prior, and the likelihood and posterior of a rate, for each of several totals."""
    figure, row = new_figure(1, len(totals), height=2.2, sharey=True)
    rates = np.linspace(0.005, 6, 300)
    for axes, total in zip(row, totals, strict=True):
        for name, a, b, colour, style in (
            ("Prior", shape, rate, GREY, ":"),
            ("Likelihood", total + 1, exposure, ORANGE, "--"),
            ("Posterior", shape + total, rate + exposure, BLUE, "-"),
        ):
            density = np.exp(a * np.log(b * rates) - b * rates - gammaln(a)) / rates
            axes.plot(rates, density, style, color=colour, label=name)
        axes.set(title=f"{total} pickups in {exposure:g} hours", xlabel="Rate λ, per hour")
    row[0].set(ylabel="Density", ylim=(0, 2.2))
    row[-1].legend()
    return figure


def gibbs_path(rate: Floats, beta: Floats) -> Figure:
    """The first sweeps as a staircase, since each draw moves one unknown, over the later draws."""
    figure, axes = new_figure(height=2.9)
    later = slice(100, 1600)
    axes.scatter(
        rate[later],
        beta[later],
        s=5,
        color=GREY,
        alpha=0.4,
        lw=0,
        label="Later draws",
        rasterized=True,
    )
    first = rate[: _FIRST_SWEEPS + 1], beta[: _FIRST_SWEEPS + 1]
    axes.step(
        *first,
        "o-",
        where="post",
        color=BLUE,
        lw=1.2,
        ms=3,
        label=f"The first {_FIRST_SWEEPS} sweeps",
    )
    axes.annotate(
        "Start", (rate[0], beta[0]), (0, 5), textcoords="offset points", ha="center", color=INK
    )
    axes.set(xlabel="λ for zone C on Monday", ylabel="β for Monday", ylim=(0, 1.15 * beta[0]))
    axes.legend(loc="upper right")
    return figure


def calibration(tests: Mapping[str, tuple[Calibration, str]]) -> Figure:
    """For each title, the ranks of one quantity, over the band that holds 99% of uniform counts."""
    figure, row = new_figure(1, len(tests), height=2.1, sharey=True)
    for axes, (title, (test, quantity)) in zip(row, tests.items(), strict=True):
        band = np.ceil(bdtrik([0.005, 0.995], len(test.ranks), 1 / RANKS))
        axes.axhspan(*band, color=PALE, lw=0)
        colour = RED if test is list(tests.values())[-1][0] else BLUE
        axes.bar(range(RANKS), test.histogram[quantity], 0.7, color=colour)
        axes.set(title=title, xticks=[0, RANKS - 1], xlabel=f"Rank of true {quantity}")
    row[0].set_ylabel("Replicates")
    return figure
