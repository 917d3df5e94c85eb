"""The regressions that cannot fail, and the accounts that the identity can keep."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from citybook.compactness.decomposition import split_distance, variance_shares
from citybook.compactness.evaluation import SOURCE_R_SQUARED, judge_shortfall, leading_cause
from citybook.compactness.examples import contrasting_pair
from citybook.compactness.figures.shapes import length, split_figure
from citybook.compactness.indices import leading_index
from citybook.compactness.narration.wording import called, noun
from citybook.compactness.projection import local_shapes
from citybook.compactness.reading import Places
from citybook.compactness.regression import FEWEST_PLACES, Regression
from citybook.report import Column, Report, capital, join, number, percent, see

Fits = Mapping[str, Regression] | None
_DENSITY_MODELS = {  # the outcome, the predictors, and the name under which R² is recorded
    "levels": ("Density", "Population and area", "r2_density_in_levels"),
    "logs": ("Log density", "Log population and log area", "r2_density_in_logs"),
    "population_alone": ("Log density", "Log population", "r2_density_on_population"),
    "area_alone": ("Log density", "Log area", "r2_density_on_area"),
    "population_on_area": ("Log population", "Log area", "r2_population_on_area"),
}
_SLOPES = {"log_population": 0.5, "log_density": -0.5, "log_index": -1}


def density(report: Report, places: pd.DataFrame, fits: Fits) -> None:
    """The regressions among population, area and density."""
    if not fits or not (fits["logs"].identified and fits["levels"].identified):
        return
    count = len(fits["logs"].fitted)
    report.exclude({"places with no population, from the regressions only": len(places) - count})
    table = pd.DataFrame(_DENSITY_MODELS, ["outcome", "predictors", "value"]).T
    table["r_squared"] = pd.Series({model: fit.r_squared for model, fit in fits.items()})
    inflation = {model: fits[model].coefficients["inflation"].max() for model in ("levels", "logs")}
    report.record(**table.set_index("value")["r_squared"])
    report.record(variance_inflation_in_levels=inflation["levels"])
    report.say(
        "Density is population divided by area. As they stand, the two explain",
        f"{percent(fits['levels'].r_squared)} of its variance, but in logarithms they explain all",
        f"of it ({see('tbl-density')}).",
    )
    report.table(
        "density",
        table.drop(columns="value").assign(inflation=pd.Series(inflation)),
        f"Regressions among population, area and density, for {number(count)} places.",
        {
            "outcome": "Outcome",
            "predictors": "Predictors",
            "r_squared": Column("R²", 3),
            "inflation": Column("Variance inflation", 1),
        },
    )
    coefficients = {model: fit.coefficients for model, fit in fits.items()}
    report.export("density-coefficients", pd.concat(coefficients, names=["model"]))


def identity(report: Report, places: pd.DataFrame, fits: Fits) -> None:
    """The regression of distance, with true, rounded, mixed and shuffled predictors."""
    if not fits or not fits["exact"].identified:
        return
    index = leading_index(places)
    versions = {
        "exact": "As measured" if "vertices" in places else "As given",
        "rounded": "Density and index rounded to two digits",
        "mixed": "Proximity in place of cohesion",
        "shuffled": "Populations shuffled",
        "population_alone": "Population alone",
    }
    table = pd.DataFrame({model: fit.coefficients["estimate"] for model, fit in fits.items()}).T
    r2 = table["r_squared"] = pd.Series({model: fit.r_squared for model, fit in fits.items()})
    report.check(
        "The regression finds the identity",
        (table.loc[["exact", "shuffled"], list(_SLOPES)] - _SLOPES).abs().max(axis=None) < 1e-5,
        "Its coefficients are 1/2, −1/2 and −1 to five places, with true or shuffled populations.",
    )
    report.say(
        f"Population, density and {index.name} account for mean distance exactly, and do so just",
        f"as well when the populations are shuffled ({see('tbl-identity')}). The fit follows",
        "from the definitions, and is no evidence about how places work.",
    )
    headings = dict(zip(_SLOPES, ("Population", "Density", "Index"), strict=True))
    report.table(
        "identity",
        table.rename(versions).rename_axis("version"),
        f"The logarithm of the {index.distance_in_words}, regressed on the logarithms of "
        f"population, density and {index.name}: the three coefficients and the fit.",
        {"version": "Version"}
        | {term: Column(heading, 3) for term, heading in headings.items()}
        | {"r_squared": Column("R²", 6)},
    )
    report.record(r2_identity=r2["exact"], r2_mixed=r2.get("mixed"))
    report.record(r2_distance_on_population=r2["population_alone"])
    report.record(**r2[["rounded", "shuffled"]].add_prefix("r2_"))
    report.record(**table.loc["exact", list(_SLOPES)].add_prefix("coefficient_"))


def shortfall(report: Report, fits: Fits) -> None:
    """Whether rounding, or mixing the indices, would explain the source's R²."""
    if not fits or not fits["exact"].identified:
        return
    causes = {"rounded": "Rounding", "mixed": "Mixing the indices"}
    r2 = {cause: fits[model].r_squared for model, cause in causes.items() if model in fits}
    working = [cause.lower() for cause, value in r2.items() if judge_shortfall(value) == "matches"]
    failure = "Both explanations fail" if len(r2) > 1 else "The explanation fails"
    report.say(
        *(f"{cause} gives an R² of {number(value, 4)}." for cause, value in r2.items()),
        f"On these data, {join(working, last='or')} could explain Liu’s {SOURCE_R_SQUARED}."
        if working
        else f"{failure}: on these data we do not get Liu’s {SOURCE_R_SQUARED}.",
    )


def prediction(report: Report, fits: Fits) -> None:
    """How well population alone predicts a place that the fit has not seen."""
    if not fits or not fits["exact"].identified:
        return
    honest = fits["population_alone"]
    spread = (honest.fitted + honest.residuals).std()
    report.say(
        "When we predict each place’s mean distance from its population, using only the other",
        f"places, we are usually out by a factor of {number(np.exp(honest.prediction_error), 2)}.",
        "Guessing the same distance for every place would be out by a factor of",
        f"{number(np.exp(spread), 2)}.",
    )


def split(report: Report, given: Places, places: pd.DataFrame, sample: pd.DataFrame | None) -> None:
    """From one place's mean distance to another's, one factor at a time."""
    if "area_km2" not in places or len(places) < 2 or "plan" in places:
        return
    index, chosen = leading_index(places), (report.parameters.baseline, report.parameters.compare)
    first, second = contrasting_pair(places, *chosen)
    factors, pair = (
        split_distance(places, first, second),
        places.loc[[first, second], index.distance],
    )
    ratio = pair.iloc[1] / pair.iloc[0]
    report.check(
        "The factors leave nothing over",
        abs(factors.prod() / ratio - 1) < 1e-9,
        f"Their product is {number(factors.prod(), 6)}, and the ratio of the distances is "
        f"{number(ratio, 6)}.",
    )
    table = factors.rename_axis("cause").reset_index()
    report.export("split", table.assign(baseline=first, compared=second))
    report.record(distance_ratio=ratio, **factors.add_prefix("factor_"))
    flats = [] if given.shapes is None else local_shapes(given.shapes.loc[pair.index])
    pool = f"the ten {'largest' if 'population' not in places else 'most populous'}"
    report.figure(
        "split",
        split_figure(factors, pair, flats),
        f"From the {index.distance_in_words} in {called(given, first)} to that in "
        f"{called(given, second)}, one factor at a time."
        + f" These are the shortest and longest among {pool}."
        * (len(places) > 10 and not any(chosen))
        + " The two outlines are at the same scale." * bool(flats),
        alt=f"Bars that step from {length(pair.iloc[0])} to {length(pair.iloc[1])}.",
    )
    (report.finding if any(chosen) or sample is not None or len(places) <= 3 else report.say)(
        f"The {index.distance_in_words} is {length(pair.iloc[1])} in {called(given, second)} and",
        f"{length(pair.iloc[0])} in {called(given, first)}, a ratio of {number(ratio, 2)}.",
        "That is the product of",
        f"{join(f'{number(by, 2)} for {cause}' for cause, by in factors.items())}.",
    )


def shares(
    report: Report, given: Places, places: pd.DataFrame, sample: pd.DataFrame | None
) -> None:
    """How much of the differences in distance goes with size, with density and with shape."""
    pooled = places.drop(columns="population", errors="ignore") if sample is None else sample
    if "area_km2" not in pooled or "plan" in pooled or len(pooled) < FEWEST_PLACES:
        return
    if (parts := variance_shares(pooled)).isna().any():
        return
    report.record(**parts.add_prefix("share_"))
    ordered = parts.sort_values(ascending=False)
    account = (
        f"Among these {noun(given).count(len(pooled))}, the differences in distance divide into "
        f"{join(f'{percent(share)} for {cause}' for cause, share in ordered.items())}."
    )
    if sample is None or parts.min() < 0:
        report.say(account, "A negative share offsets the others." * bool(parts.min() < 0))
        return
    report.finding(
        account,
        "Another list of places, or outlines drawn by another rule, may give another order."
        if leading_cause(sample)
        else f"{capital(join(ordered.index[:2]))} are too close to say which matters more.",
    )
