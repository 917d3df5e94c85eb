"""What was read, how it became rows, and how the variables were scaled."""

import numpy as np
import pandas as pd

from citybook.report import Column, Report, code, emphasis, join, number, plural, see
from citybook.similarity import figures, summaries
from citybook.similarity.scaling import Scaling
from citybook.similarity.sites import Sites
from citybook.similarity.study import Study

_SKETCHES = {
    "quadkeys": (
        figures.nested_keys,
        "Quadkeys at the first three zoom levels. Cell 2 (blue) holds cells 20 to 23, and cell 21 "
        "(yellow) holds cells 210 to 213.",
        "Three squares, cut into 4, 16 and 64 cells. Each cell’s key extends that of its parent.",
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


def data(report: Report, study: Study, sites: Sites) -> None:
    """Where the data come from, what the sites are, and what was left out on the way."""
    report.describe_data()
    report.exclude(study.excluded | sites.excluded)
    report.adjust(study.adjusted)
    sizes = [plural(len(region.source.values), "place") for region in study.regions]
    where = [n if n == at else f"{n} (in {at})" for n, at in sites.about["place"].items()]
    report.say(
        f"The origin has {sizes[0]}, and",
        f"the target has {sizes[1]}." if len(sizes) > 1 else "is also the target.",
        f"We look for twins of {join(where, most=4)}.",
    )


def grid(report: Report, study: Study, sites: Sites) -> None:
    """How the layers were moved, and a map of one variable."""
    if study.radius_km:
        report.say(f"Points are counted within {study.radius_km:g} km of each place.")
    if study.origin.zoom and study.target.zoom:
        mapped = study.values.columns[study.values.notna().any()][0]
        report.figure(
            "grid",
            figures.grid_maps(study, mapped, sites, region_names(report)),
            f"{mapped}, on cells about {number(study.target.side_km, 1)} km wide. Red dots mark "
            "the sites, and blank ground has no value.",
            alt=f"Maps of {mapped}, shaded from pale for low values to dark for high ones.",
        )


def variables(report: Report, study: Study, scaling: Scaling) -> None:
    """The variables that are compared, and how each was treated."""
    table = summaries.describe_variables(study, scaling)
    weights = study.variable_weights(report.parameters.weights)
    table["weight"] = [weights.get(label, 1.0) for label in table.index]
    report.adjust({f"variable left out as {why}: {n}": 1 for n, why in scaling.left_out.items()})
    report.say(
        f"We compare {plural(len(scaling.variables), 'variable')} ({see('tbl-variables')}).",
        *(
            f"{emphasis(label)} looks top-coded, or capped by its publisher: several places have "
            f"exactly {number(ceiling)} and none has more, so they seem more alike than they are."
            for label, ceiling in study.top_coded.items()
        ),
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
