"""The models of the first period: the ladder, the decay, the family and places with no history."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from citybook.flows import summaries
from citybook.flows.design import CONSTANT, ROUND_TRIP
from citybook.flows.evaluation import NewPlaceTest, forecast_errors, judge_new_places
from citybook.flows.family import DESTINATION_MASS, ORIGIN_MASS, compare_fits
from citybook.flows.figures import charts
from citybook.flows.gravity import GravityFit
from citybook.flows.multilevel import MultilevelFit
from citybook.flows.narration import verdicts
from citybook.flows.narration.data import Narrator, roughly
from citybook.flows.network import BETWEEN_NETWORKS
from citybook.flows.predictive import PredictiveCheck
from citybook.report import Column, about, capital, join, number, percent, see


def ladder(story: Narrator, checks: Mapping[str, PredictiveCheck]) -> None:
    """Set each model's replicates against the data."""
    words, (line, *_, top) = story.words, checks.values()
    story.report.figure(
        "ladder",
        charts.checks_figure(checks, words),
        f"Predictive checks. Bars show how the pairs divide among bands of counts in {words.first}."
        f" The blue line is the mean of {line.draws} replicates, and its ribbon holds 90% of them.",
        alt="For each model, a histogram of the real counts under a line for the replicates.",
    )
    negative = line.shares.at[-1, "middle"]
    story.report.say(
        f"In {see('fig-ladder')}, a good model’s blue line follows the tops of the bars.",
        f"OLS gives a negative number of {words.trips} to {percent(negative)} of the pairs."
        * bool(negative >= 0.005),
        f"To match the data, {percent(line.mismatch)} of the pairs in one of its replicates would",
        f"have to change band. With fixed effects that share is {percent(top.mismatch, 1)}.",
        f"Two replicates of that model differ by {percent(top.noise, 1)}, so the data",
        "could nearly pass for one of them." if top.looks_alike else "still stand out from them.",
    )


def separation(story: Narrator, gravity: GravityFit) -> None:
    """Name whatever has no finite estimate, and count it."""
    report, flows, words = story.report, story.flows, story.words
    empty = list(flows.places.index[~flows.places["history"]])
    separating = [term for term in gravity.separating if term != BETWEEN_NETWORKS]
    if empty:
        listed = words.listed(empty, noun=False)
        report.assume(
            f"No {words.trips} are recorded in {words.first} at",
            f"{words.place.count(len(empty))}: {listed}.",
        )
    if len(flows.networks) > 1:
        report.assume(
            f"The {words.places} form {len(flows.networks)} networks that no {words.trip.one}",
            "joins, so we predict none between them.",
        )
    for terms, fault in (
        (separating, "separates zeros from the other counts"),
        (gravity.collinear, "repeats what the places and the earlier predictors say"),
    ):
        for term in terms:
            report.assume(f"The predictor “{words.label(term)}” {fault}, so it has no estimate.")
    report.adjust(
        {
            "pairs modelled as zero, since no pair like them had a trip": len(gravity.separated),
            "predictors with no estimate, left out": len(separating) + len(gravity.collinear),
        }
    )
    report.record(separated_pairs=len(gravity.separated), empty_places=empty)


def distances(story: Narrator, fits: Mapping[str | None, GravityFit], best: str | None) -> None:
    """Say which distance fits best."""
    words, named = story.words, {name: fit for name, fit in fits.items() if name}
    for rank, (name, fit) in zip(("first", "second"), named.items(), strict=False):
        row = fit.standardised.loc[name, ["estimate", "model_std_error", "robust_std_error"]]
        parts = (f"{rank}_distance_{p}" for p in ("coefficient", "model_error", "robust_error"))
        story.report.record(**dict(zip(parts, row, strict=True)))
    if best and len(named) > 1:
        deviances = (f"{number(f.deviance, 0)} with {words.name(n)}" for n, f in named.items())
        story.report.say(
            f"The deviance, a measure of misfit, is {join(deviances)}. So we use"
            f" {words.name(best)}."
        )


def decay(story: Narrator, fits: Mapping[str, GravityFit], shape: str) -> None:
    """Draw the three shapes, and read the chosen one and the other predictors."""
    report, flows, words, fit = story.report, story.flows, story.words, fits[shape]
    shapes, effects = compare_fits(fits), summaries.distance_effects(fit, flows)
    report.export("decay", shapes)
    report.record(decay=shape, power_srmse=shapes["srmse"].get("power"))
    if len(effects):
        distance, reference = str(effects.index.name), effects.index[0]
        report.export("distance-effects", effects.rename_axis("distance"))
        report.figure(
            "decay",
            charts.decay_figure(fits, flows.pairs, distance, reference, words),
            f"How {words.trips} change with {words.name(distance)}, between {words.places} that are"
            " equally busy. The vertical scale is logarithmic, so an exponential"
            " decay is straight.",
            alt="Three fitted curves of flow against distance, over points that show the data.",
        )
        why = "as asked" if story.parameters.decay else "which fits best for its complexity"
        report.say(f"We use the {shape} decay, {why}.", distance_effect(story, fit))
    changes = summaries.percentage_changes(fit, flows.pairs)
    steps = [
        "yes, against no" if row.binary else f"+{words.amount(term, row.step)}"
        for term, row in changes.iterrows()
    ]
    table = changes.assign(predictor=changes.index.map(words.heading), per=steps)
    if changes.index.difference([*flows.distances, ROUND_TRIP]).empty:
        report.export("effects-of-predictors", table)
        return
    shown = {"change": "Change", "low": "90% interval from", "high": "to"}
    report.table(
        "effects-of-predictors",
        table,
        f"The change in {words.trips} that goes with a step in each predictor, other things equal.",
        {"predictor": "Predictor", "per": "Step"}
        | {name: Column(title, 1, percent=True, signed=True) for name, title in shown.items()},
    )


def distance_effect(story: Narrator, fit: GravityFit) -> str:
    """The decay at a few distances, with its intervals."""
    words, effects = story.words, summaries.distance_effects(fit, story.flows)
    if effects.empty:
        return ""
    distance, further = str(effects.index.name), effects.iloc[1:]
    if ((further["lower"] <= 1 + 1e-6) & (further["upper"] >= 1 - 1e-6)).all():
        return f"The data show no clear change in {words.trips} with distance."
    each = (
        f"{about(100 * row.ratio)} at {words.amount(distance, far)}"
        f" ({about(100 * row.lower)} to {about(100 * row.upper)})"
        for far, row in further.iterrows()
    )
    return (
        f"For every 100 {words.trips} between two {words.places} that are"
        f" {words.amount(distance, effects.index[0])} apart, equally busy ones have {join(each)}."
    )


def family(story: Narrator, fits: Mapping[str, GravityFit], sized: pd.DataFrame) -> None:
    """Compare the four members, and record their coefficients."""
    report, flows, words = story.report, story.flows, story.words
    form = fits["Unconstrained"].sample.design.decay
    distance = form.terms[0] if form and form.shape != "curved" else None
    terms = {"constant": CONSTANT, "origin_mass": ORIGIN_MASS, "destination_mass": DESTINATION_MASS}
    wanted = terms | {"distance": distance}
    estimates = pd.DataFrame({name: fit.coefficients["estimate"] for name, fit in fits.items()}).T
    members = compare_fits(fits).join(
        estimates.reindex(columns=wanted.values()).set_axis(list(wanted), axis=1)
    )
    if flows.can_test:
        ahead = {name: fit.predict(sized, exposure="next_exposure") for name, fit in fits.items()}
        members["next_rmse"] = forecast_errors(pd.DataFrame(ahead), sized["next_count"])["rmse"]
    masses = join(map(words.name, flows.attributes)) or "the totals of trips"
    columns: dict[str, Column | str] = {
        "model": "Model",
        "origin_mass": Column("Power of origin’s mass", 3),
        "destination_mass": Column("Power of destination’s mass", 3),
        **({"distance": Column("Distance", format=number)} if distance else {}),
        "aic": Column("AIC", 0),
        "srmse": Column("SRMSE", 3),
    }
    report.table(
        "family",
        members,
        f"The four gravity models, with {masses} as masses"
        + (f" and the {form.shape} decay." if form else ".")
        + " AIC measures misfit and charges for each parameter. SRMSE is the root mean squared"
        " error over the mean flow. Lower is better for both.",
        columns,
    )
    if len(flows.attributes.columns):
        lacking = len(flows.pairs) - len(sized)
        report.adjust(
            {"pairs with a missing or zero mass, left out of the table of models": lacking}
        )
    for name, row in members[[*wanted, "aic", "srmse"]].iterrows():
        member = str(name).replace("-", " ").split()[0].lower()
        report.record(**row.dropna().add_prefix(f"{member}_"))


def dispersion(story: Narrator, poisson: GravityFit, negative_binomial: GravityFit) -> None:
    """Show how far the counts scatter."""
    size, ratio = negative_binomial.size, poisson.dispersion
    if not np.isfinite(ratio):
        return
    story.report.figure(
        "dispersion",
        charts.dispersion_figure(poisson, size, story.words),
        "The scatter of the counts about their fitted means, and what each distribution implies.",
        alt="Variance against mean on logarithmic axes, with a line for each distribution.",
    )
    story.report.say(
        f"The Pearson dispersion is {number(ratio, 1)} ({see('fig-dispersion')}).",
        f"The size is {number(size, 1)}, so a pair’s true rate typically strays from the model by"
        f" {percent(size**-0.5)}."
        if size < 1e4
        else "The size is so large that the negative binomial is in effect the Poisson.",
    )


def new_places(story: Narrator, model: MultilevelFit) -> NewPlaceTest:
    """Test the predictions for hidden places, beside the mean of their three nearest."""
    report, flows, words = story.report, story.flows, story.words
    test = judge_new_places(flows, model)
    report.record(new_place_coverage=test.pairs_covered, size=model.size)
    report.record(origin_sd=model.origin_sd, destination_sd=model.destination_sd)
    errors = forecast_errors(test.totals[["forecast", "nearest"]], test.totals["actual"])
    if errors.at["forecast", "pairs"]:
        report.export("new-places", flows.places[["name"]].join(test.totals, how="inner"))
        ours, simple = map(roughly, errors["rmse"])
        report.say(
            f"With its own history hidden, the prediction of a {words.place.one}’s departures",
            f"typically misses by {ours} {words.trips}. The mean of the three nearest",
            f"{words.places} misses by {simple}. {verdicts.gain(test.gain)} The 90% intervals hold",
            f"{percent(test.held.share)} of the totals: they are {verdicts.held(test.held)}.",
        )
    return test


def borrowing(story: Narrator, test: NewPlaceTest) -> None:
    """Draw that test."""
    words = story.words
    if len(test.totals) > 2:
        story.report.figure(
            "new-places",
            charts.new_places_figure(test.totals, words),
            f"{capital(words.trips)} from each {words.place.one}, predicted as if"
            " it had no history."
            " A perfect prediction would lie on the line.",
            alt="Predicted against actual totals on logarithmic axes, each with a long interval.",
        )
