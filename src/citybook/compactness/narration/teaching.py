"""The figures and tables that only explain the method."""

import numpy as np
import pandas as pd
import shapely

from citybook.compactness.examples import across_the_range
from citybook.compactness.figures import charts, shapes
from citybook.compactness.figures.shapes import length
from citybook.compactness.indices import INDICES, measure_flat
from citybook.compactness.narration.identities import Fits
from citybook.compactness.narration.wording import called
from citybook.compactness.projection import local_shapes
from citybook.compactness.reading import Places
from citybook.compactness.regression import FEWEST_PLACES
from citybook.compactness.simulation import allowance, projection_errors
from citybook.report import Column, Report, number


def circle(report: Report, simulated: pd.DataFrame) -> None:
    """Random distances in a circle, beside the constants that we derived."""
    misses = {each.name: abs(simulated[each.name].mean() - each.constant) for each in INDICES}
    report.check(
        "The circle’s constants",
        all(miss < allowance(simulated[name], 2) for name, miss in misses.items()),
        f"Simulated means are within {number(max(misses.values()), 4)} radii of the formulas.",
    )
    report.figure(
        "circle",
        charts.circle_figure(simulated),
        f"Distances in a circle, from {number(len(simulated))} random pairs of points (shaded) and "
        "from geometry (curves). The dashed means are the numerators of proximity and cohesion.",
        alt="Two histograms under matching curves. Distance to the centre rises in a straight line "
        "to one radius. Distance between two points is a hump that ends at two radii.",
    )


def shadows(report: Report, given: Places, places: pd.DataFrame) -> None:
    """The shadow integral, followed through for one of the places."""
    if given.shapes is None:
        return
    one = places.loc[places.loc[across_the_range(places), "vertices"].idxmax()]
    report.figure(
        "shadows",
        shapes.shadow_figure(*local_shapes(given.shapes.loc[[one.name]])),
        f"Finding the mean distance in {called(given, one.name)}. Left: the outline, north up, "
        "over its width from west to east, which gives one mean gap. Right: the mean gap "
        "in every direction. Their average, times π/2, is the mean distance. In a circle of the "
        f"same area it would be {length(one['mean_distance_km'] * one['cohesion'])}, so cohesion "
        f"is {number(one['cohesion'], 2)}.",
        alt="An outline above a profile of its width, and a smooth curve of gap against direction.",
    )


def staircase(
    report: Report, town: shapely.Geometry, homes: np.ndarray, counts: np.ndarray
) -> None:
    """The share behind each mark, for ground and for people."""
    report.figure(
        "staircase",
        shapes.staircase_figure(town, homes, counts),
        "The town’s villages, and the share of its ground and of its people behind each mark. Only "
        "a share far from both 0 and 1 adds much to the mean gap. The people’s share leaps from "
        "one extreme to the other, so their mean gap is small.",
        alt="An L-shaped town with three dots, beside a rising curve and a staircase.",
    )


def curvature(report: Report) -> None:
    """What the flat map costs."""
    headings = {
        "square": "Error, square",
        "strip": "Error, strip",
        "bound": "Bound on any distance",
    }
    report.table(
        "curvature",
        projection_errors(),
        "The error that the flat map puts into the mean distance between two points, for test "
        "boxes of longitude and latitude at 45° north. The strip is a tenth as wide as it is long.",
        {"length_km": "Length (km)"} | {n: Column(h, 5, percent=True) for n, h in headings.items()},
    )


def simplification(report: Report, given: Places, simpler: pd.DataFrame | None) -> None:
    """Each index as the outlines lose their detail."""
    if simpler is not None:
        featured = simpler.loc[simpler["vertices"].idxmax(), "shape"]
        report.figure(
            "simplification",
            shapes.simplification_figure(simpler, featured),
            f"What simplifying an outline does to each index. Top: {called(given, featured)} at "
            "four levels of detail. Bottom: each outline tested (thin), and their median (thick).",
            alt="Four ever simpler outlines, above each index as a multiple of its first value.",
        )


def agreement(report: Report, places: pd.DataFrame) -> None:
    """Every other score against cohesion."""
    if "cohesion" in places and "proximity" in places and len(places) >= FEWEST_PLACES:
        report.figure(
            "indices",
            charts.indices_figure(places),
            "The other scores against cohesion, with a dot for each place. A score that agreed "
            "with cohesion about the order would give a single rising curve.",
            alt="A scatter for each score against cohesion.",
        )


def fits(report: Report, sample: pd.DataFrame | None, regressions: Fits) -> None:
    """The picture of `regress_density` or of `regress_distance`."""
    if sample is None or not regressions or not all(f.identified for f in regressions.values()):
        return
    if "levels" in regressions:
        report.figure(
            "density",
            charts.density_figure(sample, regressions),
            "Population, area and density in pairs, on logarithmic axes, with the fitted lines. On "
            "the axes, k stands for thousand and m for million.",
            alt="Three scatters with fitted lines, one for each pair of the variables.",
        )
    else:
        report.figure(
            "identity",
            charts.identity_figure(sample, regressions),
            "Each place’s mean distance against its fitted value. Only the last of the three "
            "models could have fitted badly.",
            alt="Three scatters. In the first two, every dot lies on the diagonal.",
        )


def yardsticks(report: Report, shape: shapely.Geometry) -> None:
    """One plane shape, with what each score compares it with."""
    names = ["cohesion", "reock", "convex_hull", "polsby_popper"]
    flat = shapely.transform(shape, lambda points: points - shape.centroid.coords[0])
    report.figure(
        "four-scores",
        shapes.yardstick_figure([flat] * 4, pd.DataFrame([measure_flat(flat)], [""] * 4), names),
        "One shape, and what four scores look at: the circle of equal area, the smallest enclosing "
        "circle, the convex hull and the perimeter.",
        alt="An L-shaped polygon four times, each with a different yardstick drawn on it.",
    )
