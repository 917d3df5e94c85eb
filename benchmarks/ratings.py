"""Rater intercepts beside gpboost and lme4, and the selection model beside EM on statsmodels."""

import json
import logging
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import Comparison, Measurement, measure
from citybook.ratings import (
    cross_validate,
    fit_ratings,
    fit_selection,
    run_em,
    simulate_example,
    simulate_rides,
)
from citybook.ratings.simulation import PUBLISHED_COEFFICIENTS

CHAPTER = "missing-ratings"
RIDES, RIDERS, SEED = 25_397, 138, 11
PREDICTORS = list(PUBLISHED_COEFFICIENTS)
FORMULA = "negative ~ " + " + ".join(PREDICTORS)
LME4 = """
suppressMessages(library(lme4))
arguments <- commandArgs(TRUE)
rides <- read.csv(arguments[1])
formula <- as.formula(paste(arguments[2], "+ (1 | rider)"))
time <- system.time(fit <- glmer(formula, rides, binomial, nAGQ = as.integer(arguments[3])))
peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
answer <- c(time[["elapsed"]], as.numeric(gsub("[^0-9]", "", peak)) / 1024, logLik(fit), fixef(fit))
cat(jsonlite::toJSON(unname(answer), digits = 10))
"""


def rated_rides(rows, riders):
    """Every row has its rating, so that each program fits all of them."""
    rides = simulate_rides(rows, riders, seed=SEED)
    return rides[["rider", *PREDICTORS]].assign(negative=rides["true_negative"])


def answer(fit):
    return np.array([fit.log_likelihood, *fit.coefficients["estimate"]])


def ours_intercepts(rows, riders):
    table = rated_rides(rows, riders)
    return lambda: answer(fit_ratings(table, FORMULA, rater="rider"))


def gpboost_intercepts(rows, riders):
    import gpboost

    gpboost.register_logger(logging.getLogger("gpboost"))  # else it prints into the table

    table = rated_rides(rows, riders)
    design = np.column_stack([np.ones(rows), table[PREDICTORS]])
    groups, events = table["rider"].factorize()[0], table["negative"].to_numpy(dtype=float)

    def fit():
        model = gpboost.GPModel(group_data=groups, likelihood="bernoulli_logit")
        model.fit(y=events, X=design)
        coefficients = np.atleast_2d(model.get_coef())[0]
        return np.array([-model.get_current_neg_log_likelihood(), *coefficients])

    return fit


def lme4_intercepts(table, nodes):
    """R times its own fit, so that neither its start nor reading the file counts."""
    with TemporaryDirectory() as folder:
        script, data = Path(folder, "fit.R"), Path(folder, "rides.csv")
        script.write_text(LME4)
        table.to_csv(data, index=False)
        command = ["Rscript", script, data, FORMULA, str(nodes)]
        output = subprocess.run(command, capture_output=True, check=True).stdout
    seconds, megabytes, *result = json.loads(output)
    return Measurement(seconds, megabytes, np.array(result))


def ours_selection(rows):
    table = simulate_example(rows, seed=SEED)
    return lambda: answer(fit_selection(table, "y ~ x", missingness="x + y"))


def statsmodels_em(rows):
    """The same EM, with its matrices built once and each fit started from the last."""
    import statsmodels.api as sm
    from scipy.special import expit

    table = simulate_example(rows, seed=SEED)
    rated, unrated = table.dropna(), table[table["y"].isna()]
    known, unknown = len(rated), len(unrated)
    x = np.concatenate([rated["x"], unrated["x"], unrated["x"]])
    y = np.concatenate([rated["y"], np.ones(unknown), np.zeros(unknown)])
    absent = (np.arange(len(x)) >= known).astype(float)
    terms, reasons = sm.add_constant(x), sm.add_constant(np.column_stack([x, y]))

    def logistic(events, design, weights, start):
        model = sm.GLM(events, design, sm.families.Binomial(), freq_weights=weights)
        return model.fit(start_params=start).params

    def fit():
        beta, alpha = logistic(y[:known], terms[:known], None, None), np.zeros(3)
        previous = -np.inf
        while True:
            joint = expit((2 * y - 1) * (terms @ beta)) * expit(
                (2 * absent - 1) * (reasons @ alpha)
            )
            either = joint[known:].reshape(2, -1).sum(axis=0)
            value = np.log(joint[:known]).sum() + np.log(either).sum()
            if value - previous < 1e-6:
                return np.array([value, *beta])
            weights = np.concatenate([np.ones(known), joint[known:] / np.tile(either, 2)])
            beta, alpha = (
                logistic(y, terms, weights, beta),
                logistic(absent, reasons, weights, alpha),
            )
            previous = value

    return fit


def ours_on_rides(rows, riders, rater):
    table = simulate_rides(rows, riders, seed=SEED)
    return lambda: answer(fit_selection(table, FORMULA, rater=rater))


def agreement(ours, peer, note=""):
    """Peers stop at their own default tolerances, so ours must be close, and no lower."""
    if peer is None:
        return {}
    gain, gap = ours[0] - peer.result[0], np.abs(ours[1:] - peer.result[1:]).max()
    words = f"{note}log-likelihood {gain:+.1e} from the peer's, coefficients within {gap:.0e}"
    return {"agreement": words, "agrees": -1e-3 < gain < 0.5 and gap < 0.05}


def comparisons():
    size, job = (25_000, 500), "Rater intercepts, 25,000 rows and 500 raters"
    table, ours = rated_rides(*size), measure(ours_intercepts, *size, repeats=7)
    # The peers' default is Laplace's approximation. Our time is for 32 nodes, with errors.
    laplace = answer(fit_ratings(table, FORMULA, rater="rider", nodes=1))
    peer = measure(gpboost_intercepts, *size) if find_spec("gpboost") else None
    checked = agreement(laplace, peer, "with one node, ")
    yield Comparison(job, ours, "gpboost (Laplace)", peer, target_speedup=2, **checked)
    for nodes, name, result in ((1, "Laplace", laplace), (25, "25 nodes", ours.result)):
        peer = lme4_intercepts(table, nodes) if shutil.which("Rscript") else None
        checked = agreement(result, peer, "with one node, " * (nodes == 1))
        yield Comparison(job, ours, f"lme4 ({name})", peer, target_speedup=100, **checked)

    ours, peer = measure(ours_selection, 100_000), measure(statsmodels_em, 100_000, repeats=1)
    job, checked = "Selection model and its profile, 100,000 rows", agreement(ours.result, peer)
    yield Comparison(job, ours, "EM on statsmodels", peer, target_speedup=50, **checked)

    million = (1_000_000, 20_000)
    for job, arguments in (
        ("Rater intercepts", (ours_intercepts, *million)),
        ("Selection model", (ours_on_rides, *million, None)),
    ):
        ours = measure(*arguments, repeats=1)
        yield Comparison(f"{job}, a million rows", ours, target_megabytes=1000)


def call_simulate_rides(scale):
    return lambda: len(simulate_rides(RIDES * scale, RIDERS * scale, seed=SEED))


def call_fit_ratings(scale):
    return ours_intercepts(RIDES * scale, RIDERS * scale)


def call_cross_validate(scale):
    table = simulate_rides(RIDES * scale, RIDERS * scale, seed=SEED)
    fit = fit_ratings(table, FORMULA, rater="rider")
    return lambda: cross_validate(fit, table).auc


def call_fit_selection(scale):
    return ours_on_rides(RIDES * scale, RIDERS * scale, None)


def call_fit_selection_with_raters(scale):
    return ours_on_rides(RIDES * scale, RIDERS * scale, "rider")


def call_run_em(scale):
    table = simulate_example(1000 * scale, seed=SEED)
    return lambda: answer(run_em(table, "y ~ x"))


CALLS = {
    "simulate_rides": call_simulate_rides,
    "fit_ratings": call_fit_ratings,
    "cross_validate": call_cross_validate,
    "fit_selection": call_fit_selection,
    "fit_selection(rater=)": call_fit_selection_with_raters,
    "run_em": call_run_em,
}


def chapter_input(scale, folder):
    path = folder / "rides.parquet"
    simulate_rides(RIDES * scale, RIDERS * scale, seed=SEED).to_parquet(path)
    columns = {"rating": "negative", "rater": "rider", "time": "start", "predictors": PREDICTORS}
    return {"data": str(path), **columns}
