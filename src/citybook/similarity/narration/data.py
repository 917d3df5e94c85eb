"""What was read, how it became rows, and how the variables were scaled."""

import numpy as np
import pandas as pd

from citybook.inputs.columns import assignments, matching
from citybook.report import Column, Report, code, emphasis, join, number, plural, see
from citybook.similarity import figures, summaries
from citybook.similarity.scaling import Scaling
from citybook.similarity.sites import Sites
from citybook.similarity.study import SiteStudy

_SKETCHES = {
    "quadkeys": (
        figures.nested_keys,
        "Quadkeys at the first three zoom levels. Cell 2 (blue) holds cells 20 to 23, and cell 21 "
        "(yellow) holds cells 210 to 213.",
        "Three squares, cut into 4, 16 and 64 cells. Each cell’s key extends that of its parent.",
    ),
    "gap": (
        figures.filled_gap,
        "A candidate whose income is known and whose rent is not, among simulated places. Its "
        "likeliest rent is close to the site’s, but its true rent is probably some way off.",
        "A tilted cloud of points, with a bell curve standing on a vertical line through it.",
    ),
    "cloud": (
        figures.correlated_cloud,
        "Simulated variables with a correlation of 0.9. The numbers are distances from the centre. "
        "Rotation leaves them as they were. Only whitening shows that B is the stranger point.",
        "A tilted cloud of points, the same cloud turned level, and the same cloud made round.",
    ),
}


def sketch(report: Report, name: str) -> None:
    """A drawing that explains the method, and does not depend on the data."""
    draw, caption, alt = _SKETCHES[name]
    report.figure(name, draw(), caption, alt=alt)


def region_names(report: Report) -> list[str]:
    return [report.parameters.origin_name or "Origin", report.parameters.target_name or "Target"]


def outcome_name(report: Report) -> str:
    labels, column = assignments(report.parameters.labels, "labels"), report.parameters.outcome
    return next((list(labels.values())[at] for at in matching(column, list(labels))), column)


def data(report: Report, study: SiteStudy, sites: Sites) -> None:
    """Where the data come from, what the sites are, and what was left out or assumed."""
    report.describe_data()
    report.exclude(study.excluded | sites.excluded)
    report.adjust(study.adjusted)
    sizes = [plural(len(region.places.values), "place") for region in study.regions]
    pairs = sites.parts[["name", "place"]].to_numpy()
    where = join((name if name == at else f"{name} (in {at})" for name, at in pairs), most=4)
    by_position = report.parameters.site and study.origin.source.has_polygons and len(pairs) == 1
    report.say(
        f"The origin has {sizes[0]}, and",
        f"the target has {sizes[1]}." if len(sizes) > 1 else "is also the target.",
        f"The sites are {where}."
        if len(pairs) > 1
        else f"The site is {'in ' if by_position else ''}{where}.",
        "They are pooled into one profile, the median of each variable."
        if len(pairs) > len(sites.values)
        else "",
    )
    by_areas = any(r.source.has_polygons for r in study.regions) or study.inputs.layers
    report.assume(
        f"Each place is described by the ground within {study.catchment_km:g} km of it, with each "
        "area’s people spread evenly."
        if study.catchment_km and by_areas
        else (
            "A site or address is described by the area that holds it, or the nearest "
            "within about 500 m."
        )
        if by_areas
        else "",
        f"Points are counted within {study.radius_km:g} km." if study.radius_km else "",
    )


def grid(report: Report, study: SiteStudy, sites: Sites) -> None:
    """A map of one variable on the grid."""
    if all(region.zoom and len(region.cells.values) for region in study.regions):
        mapped = study.telling[0]
        report.figure(
            "grid",
            figures.grid_maps(study, mapped, sites, region_names(report)),
            f"{mapped}, on cells about {number(study.target.side_km, 1)} km wide, or on their "
            "parents where they are too many to draw. Stars mark the sites.",
            alt=f"Maps of {mapped}, shaded from pale for low values to dark for high ones.",
        )


def overlay(report: Report, study: SiteStudy, sites: Sites) -> None:
    """One cell's count, worked out piece by piece."""
    if not (found := summaries.cell_pieces(study, sites)):
        return
    (pieces, row), cells = found, study.origin.cells
    column = next(n for n in study.inputs.columns.extensive if n in study.origin.source.values)
    [label] = study.labels([column], "extensive")
    caption = "One cell near a site, outlined in black, and the areas that share it."
    alt = "A square laid over several coloured areas, each darker where it lies inside the square."
    report.figure("pieces", figures.piece_map(pieces, cells.shapes(row)), caption, alt=alt)
    headings: dict[str, Column | str] = {"piece": "Piece", "place": "Area"}
    headings |= {"count": Column("Its count", 0), "area_km2": Column("Its km²", 3)}
    headings |= {"shared_km2": Column("Shared km²", 3), "given": Column("Count given", 0)}
    caption = (
        f"What each area gives of {code(column)}: its count, times the shared km², over its km²."
    )
    report.table("pieces", pd.DataFrame(pieces).drop(columns="geometry"), caption, headings)
    total, km2 = pieces.dropna(subset="given")[["given", "shared_km2"]].sum()
    report.say(
        f"In {see('tbl-pieces')} the pieces add up to {number(total, 0)} on "
        f"{number(km2, 3)} km², or",
        f"{number(total / km2 if km2 else None)} per km². On the grid, that cell’s "
        f"{emphasis(label)} is",
        f"{number(cells.values.loc[row[0], label])}.",
    )


def variables(report: Report, study: SiteStudy, scaling: Scaling) -> None:
    """The variables that are compared, and how each was treated."""
    table = summaries.describe_variables(study, scaling)
    weights = study.variable_weights(report.parameters.weights)
    table["weight"] = [weights.get(label, 1.0) for label in table.index]
    report.adjust({f"variable left out as {why}: {n}": 1 for n, why in scaling.left_out.items()})
    used = scaling.variables.index
    report.assume(f"Places are matched on {plural(len(used), 'variable')}: {join(used, most=20)}.")
    report.say(
        f"We compare {plural(len(used), 'variable')} ({see('tbl-variables')}).",
        *(
            f"{emphasis(name)} is {why}, so it is left out."
            for name, why in scaling.left_out.items()
        ),
    )
    for label, ceiling in study.top_coded.items():
        report.say(
            f"{code(label)} looks top-coded, or capped by its publisher: several places",
            f"have exactly {number(ceiling)} and none has more.",
        )
    names = [f"Median, {n}" for n in region_names(report)] if study.regions[1:] else ["Median"]
    headings: dict[str, Column | str] = {"variable": "Variable"}
    for side, name in zip(("origin", "target"), names, strict=False):
        headings[f"{side}_median"] = Column(name, format=number)
    headings |= {"missing": Column("Missing", 1, percent=True), "scale": "Scale"}
    caption = f"The variables. Set {code('weights')} to make some count for more."
    report.table("variables", table, caption, headings | ({"weight": "Weight"} if weights else {}))


def correlations(report: Report, standard: pd.DataFrame) -> None:
    """The correlations between the standardised variables."""
    table = standard.corr()
    pairs = table.where(np.tri(len(table), k=-1, dtype=bool)).stack().dropna()
    if len(pairs):
        second, first = pairs.abs().idxmax()
        report.figure(
            "correlations",
            figures.correlations(table),
            f"Correlations between the variables. The closest pair is {emphasis(first)} and "
            f"{emphasis(second)}, at {number(pairs[second, first], 2)}.",
            alt="A triangle of squares, red where two variables rise together and blue where not.",
        )
