"""The checks that close a run."""

import numpy as np
import pandas as pd
import shapely

from citybook.compactness.examples import across_the_range
from citybook.compactness.indices import measure_flat
from citybook.compactness.narration.wording import called
from citybook.compactness.people import NOWHERE, OUTSIDE
from citybook.compactness.reading import Places
from citybook.compactness.simulation import SQUARE, compare_with_sampling, second_opinions
from citybook.report import Report, join, number, percent, plural


def checks(report: Report, given: Places, places: pd.DataFrame) -> None:
    """Test the measures against closed forms, random points and other software, and show all."""
    square = measure_flat(shapely.box(0, 0, 1, 1))
    report.check(
        "A square’s mean distances",
        all(abs(square[kind] / truth - 1) < 1e-9 for kind, truth in SQUARE.items()),
        f"They match the closed forms: {join(number(square[kind], 9) for kind in SQUARE)}.",
    )
    if given.shapes is not None:
        _check_outlines(report, given, places)
    if given.people is not None:
        _check_people(report, given, places)
    report.show_checks()


def _check_people(report: Report, given: Places, places: pd.DataFrame) -> None:
    assert given.people is not None
    read, counted = given.people["people"].sum(), places["people"].sum()
    left_out = sum(places.attrs["excluded"].get(why, 0) for why in (OUTSIDE, NOWHERE))
    slack = 1 + 1e-4 * read
    report.check(
        "Nobody is lost",
        places["people"].max() - slack <= read - left_out <= counted + slack,
        f"Of {number(read, 0)} people, {number(left_out)} are left out. The shapes hold "
        f"{number(counted, 0)}, counting a person in each shape that holds them.",
    )
    peopled = places[places["people"] > 0]
    between, inward = peopled["people_distance_km"], peopled["people_centroid_distance_km"]
    report.check(
        "The people’s two distances agree",
        between.between(0.999 * inward - 1e-6, 2.001 * inward + 1e-6).all(),
        "Geometry puts the distance between people at one to two times that to their centre.",
    )


def _check_outlines(report: Report, given: Places, places: pd.DataFrame) -> None:
    assert given.shapes is not None
    tested = places.loc[across_the_range(places, 3)]
    shapes = given.shapes.loc[tested.index]
    sampled = compare_with_sampling(shapes, tested, seed=report.parameters.seed)
    if len(sampled):
        gap = (sampled["sampled"] - sampled["exact"]).abs()
        report.check(
            "Random points agree",
            (gap <= sampled["allowance"]).all(),
            f"In {plural(sampled['shape'].nunique(), 'place')}, simulated mean distances are "
            f"within {percent((gap / sampled['exact']).max(), 2)} of the exact ones.",
        )
    theirs = second_opinions(shapes)
    misses = (tested[theirs.columns] / theirs - 1).abs().max(axis=1, skipna=False)
    # PROJ may be out by 0.1 m² a vertex, and a sliver feels the slightest bend in its edges.
    rounding = (1e-7 * tested["vertices"] + 1e-5 * tested["perimeter_km"]) / tested["area_km2"]
    report.check(
        "Other software agrees",
        (misses < 1e-3 + tested["projection_error"] + rounding).all(),
        f"In {plural(len(tested), 'place')}, areas, enclosing circles and hulls are within "
        f"{percent(np.ceil(misses.max() * 1e5) / 1e5, 3)} of those from PROJ and GEOS.",
    )
    highest = places[["cohesion", "proximity", "reock", "polsby_popper"]].to_numpy().max()
    report.check(
        "No shape beats the circle",
        highest <= 1 + 1e-5,
        f"The highest score is {number(highest, 4)}.",
    )
    distortion = places["projection_error"].max()
    curved = (
        "The flat map changes no distance by more than "
        f"{percent(max(distortion, 1e-6), 4 if distortion < 0.01 else 1)}, a bound set by "
        f"{called(given, places['projection_error'].idxmax())}."
    )
    report.diagnose("Too large for a flat map", distortion > 0.01, curved)
    if distortion > 0.01:
        report.trust("The Earth’s curvature matters at this size.", curved)
