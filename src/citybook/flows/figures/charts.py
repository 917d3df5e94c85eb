"""Charts of predictive checks, of distance decay, of dispersion and of forecasts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from citybook.flows.figures.words import Words
from citybook.flows.gravity import GravityFit
from citybook.flows.outlook import FlowOutlook
from citybook.flows.predictive import (
    PredictiveCheck,
    observed_decay,
    variance_by_mean,
)
from citybook.report import style
from citybook.report.style import as_percent, short_number
from citybook.report.text import about, capital, number

DESTINATIONS = 14
_DATA_GREY = "#C9CDD2"


def checks_figure(checks: Mapping[str, PredictiveCheck], words: Words) -> Figure:
    """A panel for each model's predictive check."""
    figure, axes = style.new_figure(1, len(checks), height=2.5, sharey=True)
    for panel, (name, check) in zip(axes, checks.items(), strict=True):
        shares, position = check.shares, np.arange(len(check.shares))
        panel.bar(position, shares["actual"], color=_DATA_GREY, width=0.9, label="Data")
        panel.fill_between(
            position, shares["low"], shares["high"], color=style.BLUE, alpha=0.3, lw=0
        )
        panel.plot(position, shares["middle"], color=style.BLUE, lw=1, label="Replicates")
        panel.set_title(name)
        panel.set_xticks(position[1::2], map(short_number, shares.index[1::2]))
    axes[0].set_ylabel("Share of pairs")
    axes[0].yaxis.set_major_formatter(as_percent)
    axes[-1].legend(loc="upper right")
    figure.supxlabel(f"{capital(words.trips)} on a pair (the start of each band)", fontsize=8.5)
    return figure


def dispersion_figure(poisson: GravityFit, size: float, words: Words) -> Figure:
    """The variance against the mean, with what each of the two count models implies."""
    figure, axes = style.new_figure(height=2.6, width=4.6)
    groups = variance_by_mean(poisson).query("variance > 1e-6")
    span = groups["mean"] if len(groups) else poisson.solution.mean
    mean = np.geomspace(0.7 * span.min(), 1.4 * span.max(), 60)
    axes.plot(groups["mean"], groups["variance"], "o", color=style.INK, label="Groups of pairs")
    axes.plot(mean, mean + mean**2 / size, color=style.GREEN, label="Negative binomial", zorder=1)
    axes.plot(mean, mean, color=style.GREY, ls="--", label="Poisson", zorder=1)
    axes.set(xscale="log", yscale="log", ylabel="Mean squared error")
    axes.set_xlabel(f"Fitted {words.trips} on a pair")
    axes.legend(loc="upper left")
    return figure


def decay_figure(
    fits: Mapping[str, GravityFit],
    table: pd.DataFrame,
    distance: str,
    reference: float,
    words: Words,
) -> Figure:
    """Each fitted decay, over the one that the data show."""
    figure, axes = style.new_figure(height=3.1)
    seen = observed_decay(fits["curved"], table, reference)
    span = seen["distance"] if len(seen) > 1 else pd.Series([reference / 2, reference * 2])
    grid = np.geomspace(0.9 * span.min(), 1.1 * span.max(), 150)
    looks = ((style.ORANGE, "--"), (style.GREEN, ":"), (style.BLUE, "-"))
    for (name, fit), (colour, dash) in zip(fits.items(), looks, strict=True):
        curve = fit.decay_curve(grid, reference=reference).clip(1e-12, 1e12)
        axes.plot(grid, curve, color=colour, ls=dash, label=capital(name))
    axes.plot(
        seen["distance"], seen["ratio"], "o", color=style.INK, label="Data, in bands of distance"
    )
    ratios = np.append(seen["ratio"], 1)
    axes.set(
        yscale="log", ylim=(max(ratios.min(), 1e-12) / 1.8, ratios.max() * 1.8), xlim=(0, None)
    )
    axes.set_xlabel(style.label(words.label(distance), 70))
    axes.set_ylabel(
        style.label(f"{capital(words.trips)}, relative to {words.amount(distance, reference)}", 44)
    )
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def origin_figure(rows: pd.DataFrame, words: Words) -> Figure:
    """The forecasts of one origin's busiest destinations, beside the simple rule and the model."""
    rows = rows.nlargest(DESTINATIONS, "forecast")
    figure, axes = style.new_figure(height=1.1 + 0.18 * len(rows))
    position = -np.arange(len(rows))
    axes.hlines(position, rows["lower"], rows["upper"], color=style.BLUE, alpha=0.3, lw=5)
    axes.plot(rows["forecast"], position, "o", color=style.BLUE, label="Forecast and 90% interval")
    axes.plot(rows["last"], position, "s", color=style.ORANGE, mfc="none", label="Last count")
    axes.plot(rows["model"], position, "D", color=style.GREEN, mfc="none", label="Model alone")
    names = (capital(words.place_name(place)) for place in rows["destination"])
    axes.set_yticks(position, [style.label(name, 34, lines=1) for name in names])
    origin = words.place_name(rows["origin"].iloc[0])
    axes.set(xlabel=capital(words.trips), title=style.label(f"From {origin}", 50, lines=1))
    axes.set_xlim(left=0)
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def outlook_figure(outlook: FlowOutlook, words: Words) -> Figure:
    """The total in each backtest beside what was forecast for it, and then the period to come."""
    figure, axes = style.new_figure(height=2.7)
    coming = pd.DataFrame([outlook.total]).assign(start=outlook.start, days=outlook.days)
    spells = pd.concat([outlook.backtests, coming], ignore_index=True)
    values = spells[["actual", "forecast", "lower", "upper", "last"]]
    per_day = spells["days"].max() > 1.2 * spells["days"].min()
    values = values.div(spells["days"], axis=0) if per_day else values
    position, final = np.arange(len(spells)), values.iloc[-1]
    spread = values["upper"] - values["lower"]
    axes.bar(position, spread, 0.45, values["lower"], color=style.BLUE, alpha=0.25)
    axes.plot(position, values["forecast"], "_", color=style.BLUE, ms=14, mew=2, label="Forecast")
    axes.plot(values["last"], "s", color=style.ORANGE, mfc="none", label="Same as the spell before")
    axes.plot(values["actual"], "o-", color=style.INK, lw=0.8, label="Actual")
    axes.axvline(position[-1] - 0.5, color=style.GREY, lw=0.6, ls="--")
    axes.text(position[-1] + 0.3, final["forecast"], about(final["forecast"], 3), va="center")
    dates = [f"{day.day} {day:%b}\n{day:%Y}" for day in spells["start"]]
    axes.set_xticks(position, dates, fontsize=7.5)
    axes.set(xlim=(-0.6, position[-1] + 0.5 + len(spells) / 18), xlabel="Start of the spell")
    axes.set_ylabel(f"{capital(words.trips)} {'a day' if per_day else 'in the spell'}")
    axes.use_sticky_edges = False
    axes.margins(y=0.15)
    axes.yaxis.set_major_formatter(lambda value, _: number(value))
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def new_places_figure(totals: pd.DataFrame, words: Words) -> Figure:
    """Each hidden place's predicted departures and their interval, against the actual ones."""
    figure, axes = style.new_figure(height=3.0, width=4.6)
    ends = totals[["lower", "upper"]].clip(lower=0.5).to_numpy().T
    axes.vlines(totals["actual"], *ends, color=style.BLUE, alpha=0.25, lw=1.5)
    axes.plot(totals["actual"], totals["forecast"], "o", color=style.BLUE, ms=3)
    axes.set(xscale="log", yscale="log", ylabel="Predicted, with the 90% interval")
    axes.set_xlabel(f"Actual {words.trips} from the {words.place.one}")
    reach = totals["actual"].agg(["min", "max"])
    axes.plot(reach, reach, color=style.INK, lw=0.6)
    return figure


def calibration_figure(bands: pd.DataFrame, words: Words) -> Figure:
    """The forecast's gain and its coverage, for pairs of each size."""
    figure, (gain, cover) = style.new_figure(1, 2, height=2.9)
    position = np.arange(len(bands))
    change = bands["error_ratio"].fillna(1) - 1
    gain.bar(position, change, color=np.where(change < 0, style.BLUE, style.RED), width=0.7)
    gain.axhline(0, color=style.INK, lw=0.6)
    gain.set(title="Error against the last counts", ylabel="Change in RMSE")
    cover.axhline(0.9, color=style.INK, lw=0.6)
    cover.plot(position, bands["covered"], "o-", color=style.BLUE, label="With drift")
    cover.plot(
        position, bands["covered_steady"], "s--", color=style.ORANGE, ms=3, lw=1, label="Without"
    )
    lowest = bands[["covered", "covered_steady"]].min(axis=None)
    cover.set(title="Coverage of 90% intervals", ylabel="Share of pairs covered")
    cover.set_ylim(max(min(lowest - 0.12, 0.6), 0), 1.01)
    cover.legend(loc="lower left")
    for axes in (gain, cover):
        axes.set_xticks(position, [f"{short_number(least)}+" for least in bands.index])
    cover.yaxis.set_major_formatter(as_percent)
    gain.yaxis.set_major_formatter(
        lambda share, _: f"{100 * share:+.3g}%".replace("-", "−") if abs(share) > 1e-9 else "0"
    )
    figure.supxlabel(f"Forecast {words.trips} on a pair", fontsize=8.5)
    return figure
