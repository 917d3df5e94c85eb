"""Figures that teach: a diagram, and studies in which the truth is known."""

import pandas as pd
from matplotlib.figure import Figure

from citybook.report.style import BLUE, GREEN, GREY, INK, ORANGE, RED, as_percent, new_figure

METHOD_NAMES = {
    "all data": "All the data",
    "complete cases": "Complete cases",
    "AIC rule": "EM, stopped by the AIC",
    "maximum": "The maximum",
}


def em_path(history: pd.DataFrame, *, stopped: int, maximum: float, share: float) -> Figure:
    """EM's log-likelihood and share by round, with the round at which the AIC rule stops it."""
    figure, (left, right) = new_figure(1, 2, height=2.6, sharex=True)
    panels = (
        (left, "log_likelihood", maximum, "Observed-data log-likelihood"),
        (right, "share", share, "Implied share of events"),
    )
    for axes, column, limit, title in panels:
        axes.axhline(limit, color=GREEN, linewidth=1, label="The maximum, by Newton’s method")
        axes.plot(history.index, history[column], color=BLUE, label="EM")
        axes.plot(stopped, history.loc[stopped, column], "o", color=RED, label="The AIC rule stops")
        axes.set(xlabel="Round of EM", xscale="log", title=title)
    right.yaxis.set_major_formatter(as_percent)
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def why_missing() -> Figure:
    """What may affect whether a rating is missing, in the three classical cases."""
    figure, panels = new_figure(1, 3, height=1.7)
    places = {"Known facts\nx": (0.5, 0.84), "Rating\ny": (0.17, 0.16), "Missing?\nr": (0.83, 0.16)}
    cases = ("Completely at random", "At random", "Not at random")
    for count, (axes, title) in enumerate(zip(panels, cases, strict=True), 1):
        boxes = []
        for words, place in places.items():
            edge = {"boxstyle": "round,pad=0.4", "fc": "white", "ec": INK, "lw": 0.8}
            edge["ls"] = "--" if "Rating" in words else "-"
            boxes.append(axes.text(*place, words, ha="center", va="center", bbox=edge))
        for start, end, colour in ((0, 1, INK), (0, 2, INK), (1, 2, RED))[:count]:
            ends = {"patchA": boxes[start].get_bbox_patch(), "patchB": boxes[end].get_bbox_patch()}
            arrow = {"arrowstyle": "-|>", "color": colour, "lw": 1.3, **ends}
            axes.annotate(
                "", boxes[end].get_position(), boxes[start].get_position(), arrowprops=arrow
            )
        axes.set_title(title, loc="center", pad=10)
        axes.set_axis_off()
    return figure


def against_truth(items: pd.DataFrame) -> Figure:
    """Each item's plain `average`, and its `estimate` with its interval, against its `truth`."""
    figure, (left, right) = new_figure(1, 2, height=2.7, sharex=True)
    sizes = 5 + 45 * items["ratings"] / items["ratings"].max()
    left.scatter(items["truth"], items["average"], sizes, GREY, lw=0)
    right.axline((0, 0), slope=1, color=GREEN, lw=1)
    right.vlines(items["truth"], items["lower"], items["upper"], BLUE, lw=0.6, alpha=0.4)
    right.scatter(items["truth"], items["estimate"], sizes, BLUE, lw=0)
    left.set(title="Plain average (stars)", xlabel="True quality (log odds)")
    right.set(title="Fitted effect, with its 90% interval", xlabel="True quality (log odds)")
    return figure


def stray_trips(results: pd.DataFrame) -> Figure:
    """The selection model's estimates as rows that were never eligible join the unrated ones."""
    figure, (left, right) = new_figure(1, 2, height=2.9, sharex=True)
    kinds = {
        "higher": ("Strays with higher x", RED, "^"),
        "alike": ("Strays like the rest", BLUE, "o"),
        "lower": ("Strays with lower x", ORANGE, "v"),
    }
    for kind, (name, colour, marker) in kinds.items():
        rows = results[results["kind"] == kind]
        left.plot(rows["strays"], rows["intercept"], marker=marker, color=colour, label=name)
        right.plot(rows["strays"], rows["share"], marker=marker, color=colour)
    left.axhline(
        results["complete_cases"].iloc[0], color=GREY, lw=1, ls="--", label="Complete cases"
    )
    left.axhline(0, color=GREEN, linewidth=1, zorder=0, label="Truth")
    right.axhline(results["true_share"].iloc[0], color=GREEN, linewidth=1, zorder=0)
    left.set(title="Estimated intercept (log odds)")
    right.set(title="Estimated share of events")
    right.yaxis.set_major_formatter(as_percent)
    for axes in (left, right):
        axes.set(xlabel="Share of the unrated rows that are strays")
        axes.xaxis.set_major_formatter(as_percent)
    figure.legend(
        loc="outside upper center", ncols=5, columnspacing=0.9, handlelength=1.4, handletextpad=0.4
    )
    return figure
