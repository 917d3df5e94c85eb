"""Whether the samplers work, and how well the models forecast."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from scipy.special import bdtrik

from citybook.report.style import BLUE, INK, ORANGE, PALE, RED, SKY, as_percent, label, new_figure
from citybook.taxi.evaluation import Comparison
from citybook.taxi.figures.axes import MODEL_COLOURS, symbol
from citybook.taxi.fits import Fit
from citybook.taxi.simulation import RANKS, Calibration, Recovery

_MOST_TRACE_POINTS = 300


def traces(fit: Fit, quantities: Sequence[str]) -> Figure:
    """The draws of a few quantities in order, with a colour for each chain."""
    figure, row = new_figure(1, len(quantities), height=1.9, sharex=True)
    for axes, quantity in zip(row, quantities, strict=True):
        chains = fit.draws[quantity].unstack("chain").head(_MOST_TRACE_POINTS)
        axes.plot(chains, lw=0.4, alpha=0.8)
        axes.set(title=label(symbol(quantity), 24), xlabel="Draw")
        axes.locator_params(nbins=3)
    row[0].set_ylabel("Value drawn")
    return figure


def recovery(test: Recovery) -> Figure:
    """Histograms of the draws of two rates, two β and two b, each with a line at the truth."""
    figure, grid = new_figure(2, 3, height=3.0)
    for column, name in zip(grid.T, ("rate", "beta", "b"), strict=True):
        names = [quantity for quantity in test.truth.index if quantity.startswith(f"{name}[")]
        for axes, quantity in zip(column, (names[len(names) // 6], names[-6]), strict=True):
            axes.stairs(*np.histogram(test.fit.draws[quantity], 25), fill=True, color=SKY)
            axes.axvline(test.truth[quantity], color=INK)
            axes.set(title=symbol(quantity), yticks=[])
            axes.xaxis.set_major_locator(MaxNLocator(3))
            axes.spines["left"].set_visible(False)
    grid[1, 1].set_xlabel("Value drawn")
    return figure


def calibration(tests: Mapping[str, tuple[Calibration, str]]) -> Figure:
    """For each title, the ranks of one quantity, over the band that holds 99% of uniform counts."""
    figure, row = new_figure(1, len(tests), height=2.1, sharey=True)
    for axes, (title, (test, quantity)) in zip(row, tests.items(), strict=True):
        band = np.ceil(bdtrik([0.005, 0.995], len(test.ranks), 1 / RANKS))
        axes.axhspan(*band, color=PALE, lw=0)
        colour = RED if test is list(tests.values())[-1][0] else BLUE
        axes.bar(range(RANKS), test.histogram[quantity], 0.7, color=colour)
        axes.set(title=title, xticks=[0, RANKS - 1], xlabel=f"Rank of true {symbol(quantity)}")
    row[0].set_ylabel("Replicates")
    return figure


def gain(scores: pd.DataFrame) -> Figure:
    """Log scores by the number of weeks fitted, and the learned model's lead over no pooling."""
    figure, (left, right) = new_figure(1, 2, height=2.8, sharex=True)
    # Where the pooled model is far worse than the rest, it would flatten them.
    others = scores.drop(columns="pooled").to_numpy()
    in_range = scores["pooled"].min() > others.min() - 2 * np.ptp(others)
    for name in scores.columns[0 if in_range else 1 :]:
        left.plot(scores[name], "o-", color=MODEL_COLOURS[name], label=name.capitalize())
    figure.legend(loc="outside upper center", ncols=4)
    right.plot(scores["learned"] - scores["unpooled"], "o-", color=BLUE)
    right.axhline(0, color=ORANGE, lw=1)
    left.set(title="Forecast quality", ylabel="Log score per zone-hour")
    right.set(title="Gain from pooling", ylabel="Learned minus unpooled")
    for axes in (left, right):
        axes.set(xscale="log", xlabel="Weeks fitted")
    left.set_xticks(scores.index, map(str, scores.index))
    left.xaxis.set_minor_locator(NullLocator())
    return figure


def weekly_coverage(comparison: Comparison) -> Figure:
    """Each held-out week's coverage, with weekly variation and without."""
    figure, axes = new_figure(height=2.5)
    default = comparison.grouping
    steady, varying = ("steady", default) if comparison.variation else (default, "varying")
    coverage = comparison.weekly["coverage"]
    axes.axhline(0.9, color=INK, lw=0.8, label="Promised")
    axes.plot(coverage[steady], "o-", color=ORANGE, ms=5, label="Poisson weeks")
    axes.plot(coverage[varying], "o--", color=BLUE, ms=3, label="With weekly variation")
    low = min(coverage[[steady, varying]].min() - 0.03, 0.8)
    weeks, margin = coverage[default].index, pd.Timedelta(days=4)
    axes.set(ylim=(low, 1), xlim=(weeks[0] - margin, weeks[-1] + margin))
    axes.set(ylabel="Counts inside the interval", xlabel="Week beginning")
    axes.yaxis.set_major_locator(MaxNLocator(8, steps=[1, 5, 10]))
    axes.yaxis.set_major_formatter(as_percent)
    ticks = weeks[:: len(weeks) // 8 + 1]
    axes.set_xticks(ticks, [f"{week.day} {week:%b}" for week in ticks])
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)
    return figure
