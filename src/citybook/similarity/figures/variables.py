"""Figures of the variables and of the model fitted to them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from citybook.common.arrays import Floats
from citybook.report import style
from citybook.report.maps import colour_bar
from citybook.report.style import as_percent, short_number
from citybook.report.text import number
from citybook.similarity.ensemble import Ensemble
from citybook.similarity.figures.parts import MOST_VARIABLES, heat_map, name_rows, slanted
from citybook.similarity.ppca import EXPLAINED, PPCA
from citybook.similarity.scaling import Scaling, quantiles
from citybook.similarity.study import Study

_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)


def spreads(study: Study, scaling: Scaling, names: Sequence[str]) -> Figure:
    """Each region's spread of each variable, as given and standardised, and the share missing."""
    variables = scaling.variables.index[:MOST_VARIABLES]
    figure, (given, standard, missing) = style.new_figure(
        1, 3, height=1.1 + 0.22 * len(variables), sharey=True, width_ratios=(5, 5, 3)
    )
    rows, boxes, shares = np.arange(len(variables)), [], []
    offsets = (-0.18, 0.18) if len(study.regions) == 2 else (0.0,)
    for region, name, offset, colour in zip(
        study.regions, names, offsets, style.PALETTE, strict=False
    ):
        weights = region.weights.to_numpy()
        box = region.values.apply(lambda x, w=weights: quantiles(x.to_numpy(), w, _SHARES))
        boxes.append(box[variables].to_numpy())
        _boxes(given, boxes[-1], rows + offset, colour)
        _boxes(standard, scaling.apply(box)[variables].to_numpy(), rows + offset, colour)
        shares.append(region.missing[variables])
        missing.barh(rows + offset, shares[-1], 0.32, color=colour, label=style.label(name, 40))
    _powers_of_ten(given, np.concatenate(boxes))
    given.set(title="As given", xlabel="Own units (logarithmic)")
    standard.set(title="Standardised", xlabel="Standard deviations")
    standard.axvline(0, color=style.GREY, lw=0.6, zorder=0)
    most = max(0.02, *(share.max() for share in shares))
    missing.set(title="Missing", xlabel="Share of places", xlim=(0, 1.1 * most))
    missing.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    missing.xaxis.set_major_formatter(as_percent)
    for axes in (given, standard, missing):
        name_rows(axes, variables)
        axes.hlines(
            rows[1:] - 0.5, 0, 1, transform=axes.get_yaxis_transform(), color=style.PALE, lw=0.5
        )
    if len(study.regions) == 2:
        figure.legend(loc="outside upper right", ncols=2)
    return figure


def correlations(table: pd.DataFrame) -> Figure:
    """The lower half of a correlation matrix."""
    table = table.iloc[:MOST_VARIABLES, :MOST_VARIABLES]
    lower = table.where(np.tri(len(table), k=-1, dtype=bool)).iloc[1:, :-1]
    width = min(style.WIDTH, 3.2 + 0.4 * len(lower))
    figure, axes = style.new_figure(height=min(4.6, 1.7 + 0.2 * len(lower)), width=width)
    mesh = heat_map(axes, lower, 1, written=0.5 if len(table) > 8 else 0)
    name_rows(axes, lower.index)
    slanted(axes, lower.columns)
    colour_bar(mesh, axes, "Correlation", location="right", aspect=20, shrink=0.8, ticks=[-1, 0, 1])
    return figure


def fit_progress(models: Mapping[str, PPCA]) -> Figure:
    """The log-likelihood from each start, as it is and as its shortfall from the best."""
    figure, (climb, shortfall) = style.new_figure(1, 2, height=2.5)
    best = max(model.log_likelihood for model in models.values())
    for name, model in models.items():
        climb.plot(model.history.iloc[:16], "-o", markersize=2.5, label=name)
        gaps = best - model.history
        shortfall.plot(gaps[gaps > 1e-9 * abs(best)])
    climb.set(title="The first iterations", xlabel="Iteration", ylabel="Log-likelihood")
    climb.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    climb.legend(loc="lower right")
    shortfall.set(title="All of them", xlabel="Iteration", ylabel="Shortfall from the best fit")
    if any(len(line.get_xdata()) for line in shortfall.lines):
        shortfall.set_yscale("log")
    for axes in (climb, shortfall):
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def kept_components(ensemble: Ensemble) -> Figure:
    """The share of the variance in the first components, and the range that members draw from."""
    figure, axes = style.new_figure(height=2.3)
    shares = ensemble.variances / ensemble.variances.sum()
    numbers, fewest = np.arange(1, len(shares) + 1), ensemble.fewest
    axes.axvspan(fewest - 0.5, len(shares) + 0.5, color=style.PALE, lw=0)
    axes.bar(numbers, shares, 0.7, color=style.SKY, label="Each component")
    axes.plot(numbers, shares.cumsum(), "-o", color=style.BLUE, label="Running total")
    axes.axhline(EXPLAINED, color=style.GREY, lw=0.8, ls="--")
    axes.set(xlabel="Component", ylabel="Share of the variance", ylim=(0, 1.05))
    axes.set_xlim(0.5, len(shares) + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    axes.yaxis.set_major_formatter(as_percent)
    axes.legend(loc="center right")
    return figure


def _boxes(axes: Axes, box: Floats, rows: Floats, colour: str) -> None:
    axes.hlines(rows, box[0], box[4], color=colour, lw=0.8)
    axes.hlines(rows, box[1], box[3], color=colour, lw=4)
    axes.plot(box[2], rows, "|", color=style.INK, markersize=4.5, mew=1)


def _powers_of_ten(axes: Axes, values: Floats) -> None:
    """A logarithmic axis that passes through zero, with room for its labels."""
    sizes = np.abs(values[np.abs(values) > 0])
    high = np.log10(sizes.max()) if len(sizes) else 0
    low = np.floor(max(np.log10(sizes.min()) if len(sizes) else 0, high - 8))
    step = max(1, int(np.ceil((high - low + 1) / (2 if np.nanmin(values) < 0 else 3.5))))
    ticks = 10 ** np.arange(np.floor(high), low - 0.5, -step)
    axes.set_xscale("symlog", linthresh=10**low, linscale=0.8 * step)
    ticks = np.concatenate([ticks, [0], -ticks if np.nanmin(values) < 0 else []])
    axes.set_xticks(ticks, [short_number(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
