"""The typical week: the counts, what each kind of pooling makes of them, and how they vary."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from citybook.report.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PALETTE,
    PURPLE,
    SKY,
    as_percent,
    label,
    new_figure,
)
from citybook.taxi.fits import Fit
from citybook.taxi.summaries import hourly_totals
from citybook.taxi.weeks import DAYS, HOURS, Weeks

MODELS = {
    "pooled": ("Pooled", INK),
    "unpooled": ("Unpooled", ORANGE),
    "published": ("Li’s, as published", GREEN),
    "raised floor": ("Li’s, with a floor of 0.5", GREY),
    "product": ("Zone times hour", PURPLE),
    "learned": ("Partly pooled", BLUE),
}
_MOST_POINTS = 4_000


def daily_patterns(weeks: Weeks, unit: str) -> Figure:
    """Pickups through each day of the week, with weekdays and weekend days side by side."""
    figure, (weekdays, weekend) = new_figure(1, 2, height=2.4, sharex=True, sharey=True)
    hours, days = np.arange(24) + 0.5, hourly_totals(weeks).reshape(7, 24)
    colours = (BLUE, PALETTE[5], PALETTE[2], PALETTE[4], INK, ORANGE, PALETTE[3])
    for day, (totals, colour) in enumerate(zip(days, colours, strict=True)):
        axes = weekdays if day < 5 else weekend
        axes.plot(hours, totals, ".-", color=colour, lw=1.2, ms=2.5, label=DAYS[day][:3])
    weekend.plot(
        hours, pd.DataFrame(days[:5]).mean(), color=GREY, lw=1, ls=":", label="Weekday mean"
    )
    for axes, title in ((weekdays, "Weekdays"), (weekend, "Weekend")):
        axes.set(title=title, xlabel="Hour of the day", xlim=(0, 24), xticks=range(0, 25, 6))
        axes.legend(
            ncols=5,
            loc="upper left",
            handlelength=1,
            columnspacing=0.7,
            handletextpad=0.3,
            borderaxespad=0.1,
        )
    weekdays.set(ylabel=unit, ylim=(0, 1.17 * np.nanmax(days)))
    weekdays.yaxis.set_major_formatter("{x:,.10g}")
    return figure


def extremes(fits: Mapping[str, Fit], later: Weeks | None, zone: int, unit: str) -> Figure:
    """One zone's week under each model, in front of what the later weeks brought."""
    figure, rows = new_figure(len(fits), 1, height=3.9, sharex=True, sharey=True)
    edges = np.arange(HOURS + 1)
    for axes, (name, fit) in zip(rows, fits.items(), strict=True):
        if later is not None:
            means = np.nan_to_num(later.mean_counts[:, zone])
            axes.stairs(means, edges, fill=True, color="0.84", label="Mean of the later weeks")
        rates = np.where(fit.weeks.total_exposure[:, zone] > 0, fit.mean[:, zone], np.nan)
        title, colour = MODELS[name]
        axes.stairs(rates, edges, baseline=None, color=colour, lw=1.2)
        axes.set_title(title, pad=3)
        axes.set(
            xlim=(0, HOURS), xticks=np.arange(12, HOURS, 24), xticklabels=[d[:3] for d in DAYS]
        )
    rows[1].set(ylabel=unit, ylim=(0, None))
    if later is not None:
        rows[0].legend(loc="lower right", bbox_to_anchor=(1, 0.95), borderaxespad=0)
    return figure


def variance_against_mean(spread: pd.DataFrame, dispersion: float, unit: str) -> Figure:
    """Each zone and hour's variance over weeks, as a multiple of its mean."""
    figure, axes = new_figure(height=2.4)
    spread = spread.assign(ratio=spread["variance"] / spread["mean"])
    shown = spread[spread["ratio"] > 0].sort_values("mean")
    shown = shown.iloc[:: len(shown) // _MOST_POINTS + 1]
    axes.scatter(shown["mean"], shown["ratio"], s=5, color=GREY, alpha=0.4, lw=0, rasterized=True)
    means = np.geomspace(0.8 * spread["mean"].min(), 1.25 * spread["mean"].max(), 60)
    axes.plot(means, np.ones_like(means), color=ORANGE, label="Chance alone")
    axes.plot(means, 1 + dispersion * means, "--", color=BLUE, label="With weekly variation")
    axes.set(xscale="log", yscale="log", xlabel=f"{unit}, on average", ylabel="Variance ÷ mean")
    axes.grid(axis="y", color=PALE)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return figure


def gain(scores: pd.DataFrame) -> Figure:
    """Each model's lead over the unpooled one, by the number of weeks fitted."""
    figure, axes = new_figure(height=2.6)
    leads = scores.drop(columns="pooled").sub(scores["unpooled"], axis=0)
    for name, lead in leads.items():
        title, colour = MODELS[str(name)]
        axes.plot(lead, "o-", color=colour, label=title)
    # Li's model can be so far behind that it would flatten the rest.
    rest = leads.drop(columns="published").to_numpy()
    low = max(leads.min(axis=None), rest.min() - np.ptp(rest))
    axes.set_ylim(low - 0.05 * np.ptp(rest) - 1e-6, None)
    axes.set(xscale="log", xlabel="Weeks fitted", ylabel="Log score, less the unpooled")
    axes.set_xticks(scores.index, map(str, scores.index))
    axes.xaxis.set_minor_locator(NullLocator())
    figure.legend(loc="outside right center")
    return figure


def day_parts(shares: pd.DataFrame, unit: str) -> Figure:
    """How often a zone has each count in five parts of the day, predicted and observed."""
    figure, row = new_figure(1, 5, height=2.0, sharex=True, sharey=True)
    for axes, (part, bins) in zip(row, shares.groupby("part"), strict=True):
        edges = np.append(bins["low"], bins["high"].max() + 1) - 0.5
        axes.stairs(bins["predicted"].fillna(0), edges, fill=True, color=SKY)
        axes.plot((bins["low"] + bins["high"]) / 2, bins["observed"], ".", color=INK, ms=3)
        axes.set_title(f"Hours {part}", fontweight="normal")
    row[0].set(ylabel="Share of the hours")
    row[0].yaxis.set_major_formatter(as_percent)
    row[0].xaxis.set_major_locator(MaxNLocator(3, integer=True))
    row[2].set_xlabel(label(unit, 60))
    return figure
