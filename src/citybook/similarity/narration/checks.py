"""The checks of the method, the diagnostics of the data, and the figures for `results.json`."""

from citybook.report import Report, join, number
from citybook.similarity.checks import measure_errors
from citybook.similarity.regions import OVERLAPPING
from citybook.similarity.search import TwinSearch

_CHECKS = {
    "totals": ("Totals on the grid equal those in the files", "The largest relative difference"),
    "areas": ("The pieces add up to the areas", "The relative difference from GEOS and PROJ"),
    "catchments": ("Catchments agree with a direct overlay", "The largest relative difference"),
    "site": ("A site has the rates of its own area", "The largest relative difference"),
    "gap": ("A gap costs what the normal distribution says", "The relative difference"),
    "fall": ("The likelihood never falls", "The largest fall per value"),
    "density": ("The likelihood agrees with the normal density", "The difference per value"),
    "subspace": ("On complete rows PPCA spans PCA’s subspace", "The variance that they differ on"),
    "planted": ("A planted twin ranks first", "Its shortfall from a skill of 1"),
}


def checks(report: Report, search: TwinSearch) -> None:
    """Run the checks, and close the report."""
    study, model = search.study, search.twins.ensemble.model
    errors = measure_errors(search)
    for key, (error, limit) in errors.items():
        # Below 10⁻¹² an error's digits are those of the machine, not of the method.
        size = "below 10⁻¹²" if error < 1e-12 else number(error)
        report.check(_CHECKS[key][0], error < limit, f"{_CHECKS[key][1]} is {size}.")
    if len(study.totals):
        report.export("totals", study.totals.drop(columns="size"))
    piled = join(study.top_coded) or "no variable"
    report.diagnose(
        "A top-coded variable", study.top_coded, f"Values pile up at the top of {piled}."
    )
    if "areas" in errors:
        count = study.adjusted.get(OVERLAPPING, 0)
        report.diagnose(
            "Areas that overlap",
            count,
            f"Areas that overlap another in their layer: {number(count)}.",
        )
    if study.points is not None and study.target.zoom:
        report.diagnose(
            "Points rounded more coarsely than the cells",
            study.rounding_km > study.target.side_km / 4,
            f"Positions are rounded to about {number(study.rounding_km, 1)} km."
            if study.rounding_km
            else "Positions show no coarse rounding.",
        )
    report.record(
        sites=len(search.sites.values),
        variables=len(model.mean),
        components=model.axes.shape[1],
        origin_cells=len(study.origin.cells.values),
        target_cells=len(study.target.cells.values),
        log_likelihood=model.log_likelihood,
        catchment_km=study.catchment_km,
        radius_km=study.radius_km,
        conservation_error=errors.get("totals", [0.0])[0],
        planted_skill=1 - errors["planted"][0],
    )
    report.show_checks()
